//! Stories blocked one after another, which points to a cause outside any of them.

use ralph_model::subject::VoteSubject;
use ralph_model::text;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Facts, Remedy, RunView};

const TOO_MANY: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlockedStories;

fn describe(facts: &Facts) -> String {
    let blocked = &facts.view.blocked_in_a_row;
    let ids = Vec::from_iter(blocked.iter().map(|(story, _)| story.as_str()));
    let listed = text::first_few(&ids);
    format!("{} stories in a row were blocked: {listed}", ids.len())
}

impl Alert for BlockedStories {
    fn trigger(&self) -> &'static str {
        "blocked-stories"
    }

    fn subject(&self, view: &RunView) -> VoteSubject {
        view.subject_at_checkpoint()
    }

    fn remedy(&self, facts: &Facts) -> Remedy {
        let latest = facts.view.blocked_in_a_row.iter().rev().take(10).rev();
        let blocked: Vec<_> = latest
            .map(|(story, reason)| format!("{story}: {reason}"))
            .collect();
        Remedy {
            power: facts.view.pause(facts.now),
            reason: describe(facts),
            evidence: json!({ "blocked": blocked }),
        }
    }

    fn why_cleared(&self, facts: &Facts) -> Option<&'static str> {
        if facts.view.blocked_in_a_row.len() < TOO_MANY {
            return Some("the run is making progress again");
        }
        let no_work = (!facts.view.plan.has_work()).then_some("no open story is left");
        facts.view.why_halted().or(no_work)
    }

    fn rule_ballot(&self, facts: &Facts) -> BallotReply {
        BallotReply::approve(format!("counted again: {}", describe(facts)))
    }
}
