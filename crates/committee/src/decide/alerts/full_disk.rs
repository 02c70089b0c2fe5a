//! A disk so full that the next build or checkpoint may fail.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Disk, Facts, Remedy};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FullDisk;

fn free_mib(facts: &Facts) -> u64 {
    facts.disk().map_or(0, Disk::free_mib)
}

impl FullDisk {
    pub fn detect(facts: &Facts) -> Option<Self> {
        facts.disk()?;
        Self.why_cleared(facts).is_none().then_some(Self)
    }
}

impl Alert for FullDisk {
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

    fn why_cleared(&self, facts: &Facts) -> Option<&'static str> {
        let has_room = facts.disk().is_some_and(|disk| !disk.is_nearly_full());
        let recovered = has_room.then_some("the disk has room again");
        facts.view.why_halted().or(recovered)
    }

    fn rule_ballot(&self, facts: &Facts) -> BallotReply {
        match facts.disk() {
            Some(_) => {
                BallotReply::approve(format!("measured again: {} MiB free", free_mib(facts)))
            }
            None => BallotReply::abstain("the disk could not be measured again"),
        }
    }
}
