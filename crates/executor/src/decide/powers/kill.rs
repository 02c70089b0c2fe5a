//! Ending one attempt, or only its reviewer.

use ralph_model::Event;
use ralph_model::power::Order;
use ralph_model::verify::RetryReason;

use super::named_attempt;
use crate::decide::{Rule, Situation, handover, record, wait};
use crate::run::{Run, Stage};

pub fn carry_out(run: &Run, now: &Situation, order: &Order) -> Rule {
    let Some((lane, work)) = named_attempt(run, order) else {
        return wait();
    };
    handover::take_lane(run, now, lane)?;
    if let Stage::Reviewing(_) = work.stage {
        return record(Event::ReviewLost {
            lane,
            reason: format!("it was killed {}", order.signature()),
            ordered: true,
        });
    }
    let setback = Some(RetryReason::Killed {
        reason: order.signature(),
    });
    record(Event::AttemptEnded {
        lane,
        setback,
        failed: !work.met_outage,
    })
}
