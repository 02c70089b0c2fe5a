//! A plan that agents add to as fast as they work through it. No default limit would ever end such a run.

use ralph_model::vote::Choice;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Motion, Scene};

const TOO_OFTEN: u32 = 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrowingPlan;

fn facts(scene: &Scene) -> String {
    let times = scene.view.outline.growth.times;
    format!("agents have added to the plan {times} times, and it is no nearer its end")
}

impl Alert for GrowingPlan {
    fn raise(scene: &Scene) -> Vec<Self> {
        Vec::from_iter(Self.cleared(scene).is_none().then_some(Self))
    }

    fn trigger(&self) -> &'static str {
        "growing-plan"
    }

    fn motion(&self, scene: &Scene) -> Motion {
        Motion {
            power: scene.view.pause(scene.now),
            reason: facts(scene),
            evidence: json!({ "progress": scene.view.outline.progress() }),
        }
    }

    fn cleared(&self, scene: &Scene) -> Option<&'static str> {
        let is_growing = scene.view.outline.growth.times >= TOO_OFTEN;
        scene
            .view
            .halted()
            .or((!is_growing).then_some("the plan is getting shorter"))
    }

    fn judge(&self, scene: &Scene) -> (Choice, String) {
        (Choice::Approve, format!("counted again: {}", facts(scene)))
    }

    fn is_a_matter_of_judgement(&self) -> bool {
        true
    }
}
