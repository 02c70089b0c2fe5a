//! Stories blocked one after another, which points to a cause outside any of them.

use ralph_model::subject::VoteSubject;
use ralph_model::text;
use ralph_model::vote::Choice;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Facts, Remedy};
use crate::decide::run_view::RunView;

const TOO_MANY: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlockedStories;

fn describe(facts: &Facts) -> String {
    let stories: Vec<_> = facts
        .view
        .blocked_in_a_row
        .iter()
        .map(|(story, _)| story.as_str())
        .collect();
    format!(
        "{} stories in a row were blocked: {}",
        stories.len(),
        text::some_of(&stories)
    )
}

impl Alert for BlockedStories {
    fn raise(facts: &Facts) -> Vec<Self> {
        Vec::from_iter(Self.cleared(facts).is_none().then_some(Self))
    }

    fn trigger(&self) -> &'static str {
        "blocked-stories"
    }

    fn subject(&self, view: &RunView) -> VoteSubject {
        VoteSubject {
            checkpoint: view.base.clone(),
            ..view.subject(None)
        }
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

    fn cleared(&self, facts: &Facts) -> Option<&'static str> {
        if facts.view.blocked_in_a_row.len() < TOO_MANY {
            return Some("the run is making progress again");
        }
        facts
            .view
            .why_halted()
            .or_else(|| (!facts.view.plan.has_work()).then_some("no open story is left"))
    }

    fn rule_ballot(&self, facts: &Facts) -> (Choice, String) {
        (
            Choice::Approve,
            format!("counted again: {}", describe(facts)),
        )
    }
}
