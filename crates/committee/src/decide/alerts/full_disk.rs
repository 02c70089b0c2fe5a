//! A disk so full that the next build or checkpoint may fail.

use ralph_model::vote::Choice;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Facts, Remedy};
use crate::decide::readings::Disk;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FullDisk;

fn free_mib(facts: &Facts) -> u64 {
    facts.disk().map_or(0, Disk::free_mib)
}

impl Alert for FullDisk {
    fn raise(facts: &Facts) -> Vec<Self> {
        Vec::from_iter((facts.disk().is_some() && Self.cleared(facts).is_none()).then_some(Self))
    }

    fn trigger(&self) -> &'static str {
        "disk"
    }

    fn remedy(&self, facts: &Facts) -> Remedy {
        Remedy {
            power: facts.view.pause(facts.now),
            reason: format!("the disk is nearly full: {} MiB free", free_mib(facts)),
            evidence: json!(facts.disk()),
        }
    }

    fn cleared(&self, facts: &Facts) -> Option<&'static str> {
        let has_room = facts.disk().is_some_and(|disk| !disk.is_nearly_full());
        facts
            .view
            .why_halted()
            .or(has_room.then_some("the disk has room again"))
    }

    fn rule_ballot(&self, facts: &Facts) -> (Choice, String) {
        match facts.disk() {
            Some(_) => (
                Choice::Approve,
                format!("measured again: {} MiB free", free_mib(facts)),
            ),
            None => (
                Choice::Abstain,
                "the disk could not be measured again".to_owned(),
            ),
        }
    }
}
