//! A plan that agents add to as fast as they work through it. No default limit would ever end such a run.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Facts, Remedy};

const TOO_OFTEN: u32 = 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrowingPlan;

fn describe(facts: &Facts) -> String {
    let times = facts.view.plan.growth.times;
    format!("agents have added to the plan {times} times, and it is no nearer its end")
}

impl Alert for GrowingPlan {
    fn trigger(&self) -> &'static str {
        "growing-plan"
    }

    fn remedy(&self, facts: &Facts) -> Remedy {
        Remedy {
            power: facts.view.pause(facts.now),
            reason: describe(facts),
            evidence: json!({ "progress": facts.view.plan.progress() }),
        }
    }

    fn why_cleared(&self, facts: &Facts) -> Option<&'static str> {
        let is_growing = facts.view.plan.growth.times >= TOO_OFTEN;
        let recovered = (!is_growing).then_some("the plan is getting shorter");
        facts.view.why_halted().or(recovered)
    }

    fn rule_ballot(&self, facts: &Facts) -> BallotReply {
        BallotReply::approve(format!("counted again: {}", describe(facts)))
    }

    fn needs_judgement(&self) -> bool {
        true
    }
}
