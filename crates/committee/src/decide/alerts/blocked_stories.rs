//! Stories blocked one after another, which points to a cause outside any of them.

use ralph_model::subject::VoteSubject;
use ralph_model::text;
use ralph_model::vote::Choice;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, Motion, Scene};
use crate::decide::run_view::View;

const TOO_MANY: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlockedStories;

fn facts(scene: &Scene) -> String {
    let stories: Vec<_> = scene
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
    fn raise(scene: &Scene) -> Vec<Self> {
        Vec::from_iter(Self.cleared(scene).is_none().then_some(Self))
    }

    fn trigger(&self) -> &'static str {
        "blocked-stories"
    }

    fn subject(&self, view: &View) -> VoteSubject {
        VoteSubject {
            checkpoint: view.base.clone(),
            ..view.subject(None)
        }
    }

    fn motion(&self, scene: &Scene) -> Motion {
        let latest = scene.view.blocked_in_a_row.iter().rev().take(10).rev();
        let blocked: Vec<_> = latest
            .map(|(story, reason)| format!("{story}: {reason}"))
            .collect();
        Motion {
            power: scene.view.pause(scene.now),
            reason: facts(scene),
            evidence: json!({ "blocked": blocked }),
        }
    }

    fn cleared(&self, scene: &Scene) -> Option<&'static str> {
        if scene.view.blocked_in_a_row.len() < TOO_MANY {
            return Some("the run is making progress again");
        }
        scene
            .view
            .halted()
            .or_else(|| (!scene.view.outline.has_work()).then_some("no open story is left"))
    }

    fn judge(&self, scene: &Scene) -> (Choice, String) {
        (Choice::Approve, format!("counted again: {}", facts(scene)))
    }
}
