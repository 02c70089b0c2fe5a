//! A disk so full that the next build or checkpoint may fail.

use ralph_model::vote::Choice;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Motion, Scene};
use crate::decide::readings::Disk;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FullDisk;

fn free_mib(scene: &Scene) -> u64 {
    scene.disk().map_or(0, Disk::free_mib)
}

impl Alert for FullDisk {
    fn raise(scene: &Scene) -> Vec<Self> {
        Vec::from_iter((scene.disk().is_some() && Self.cleared(scene).is_none()).then_some(Self))
    }

    fn trigger(&self) -> &'static str {
        "disk"
    }

    fn motion(&self, scene: &Scene) -> Motion {
        Motion {
            power: scene.view.pause(scene.now),
            reason: format!("the disk is nearly full: {} MiB free", free_mib(scene)),
            evidence: json!(scene.disk()),
        }
    }

    fn cleared(&self, scene: &Scene) -> Option<&'static str> {
        let has_room = scene.disk().is_some_and(|disk| !disk.is_nearly_full());
        scene
            .view
            .halted()
            .or(has_room.then_some("the disk has room again"))
    }

    fn judge(&self, scene: &Scene) -> (Choice, String) {
        match scene.disk() {
            Some(_) => (
                Choice::Approve,
                format!("measured again: {} MiB free", free_mib(scene)),
            ),
            None => (
                Choice::Abstain,
                "the disk could not be measured again".to_owned(),
            ),
        }
    }
}
