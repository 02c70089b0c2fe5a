//! Restarting the executor, which the committee does itself.

use ralph_model::power::Effect;
use ralph_model::{Event, RunId, VoteId};

use super::{Deed, fail};
use crate::decide::{Rule, Situation};
use crate::run::{Pending, Run};

pub struct Restart;

impl Deed for Restart {
    fn carry_out(&self, _: &Run, _: &Situation, pending: &Pending) -> Rule {
        fail(
            &pending.order,
            "only the committee can restart the executor".to_owned(),
        )
    }

    fn effect(&self, _: &Event, _: &RunId, _: &VoteId) -> Option<Effect> {
        None
    }
}
