//! A disk so full that the next build or checkpoint may fail.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Disk, Facts, Remedy};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FullDisk;

impl Alert for FullDisk {
    fn trigger(&self) -> &'static str {
        "disk"
    }

    fn remedy(&self, facts: &Facts) -> Remedy {
        let free_mib = facts.disk().map_or(0, Disk::free_mib);
        Remedy {
            power: facts.view.pause(facts.now),
            reason: format!("the disk is nearly full: {free_mib} MiB free"),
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
            Some(disk) => {
                BallotReply::approve(format!("measured again: {} MiB free", disk.free_mib()))
            }
            None => BallotReply::abstain("the disk could not be measured again"),
        }
    }
}
