//! Entries about hats, which emit events and make no claims, and about lifecycle hooks.

use ralph_model::hats::{PublishedEvent, Routing};
use ralph_model::turn::TurnResult;
use ralph_model::{Event, text};

use super::{LaneTask, ThoughtDraft, sentence};

pub(super) fn phase(hat: &str) -> String {
    format!("hat {hat}")
}

pub(super) fn describe(event: &Event, current: Option<&LaneTask>) -> Option<ThoughtDraft> {
    match event {
        Event::TurnEnded {
            agent,
            result: TurnResult::Claimed { summary } | TurnResult::Unfinished { summary },
            ..
        } if current.is_some_and(|current| current.hat.is_some()) => {
            let outcome = if summary.is_empty() {
                "The turn ended with no message."
            } else {
                ""
            };
            Some(ThoughtDraft {
                by: Some(agent.clone()),
                ..ThoughtDraft::of(outcome).weighing(summary)
            })
        }
        Event::HatPublished { message, routing } => Some(published(message, routing)),
        Event::HooksRan {
            blocker: Some(failure),
            ..
        } => Some(ThoughtDraft::of(sentence(&format!("the hook {failure}"))).in_phase("hook")),
        _ => None,
    }
}

fn published(
    PublishedEvent { signal, hat, .. }: &PublishedEvent,
    routing: &Routing,
) -> ThoughtDraft {
    let next = match routing {
        Routing::Delivered { hats, .. } if hats.is_empty() => {
            "No hat is left to take it.".to_owned()
        }
        Routing::Delivered { hats, .. } => format!("It goes to {}.", text::first_few(hats)),
        Routing::Again { hat } => format!("It goes back to {hat}."),
        Routing::Completes => "The run ends, unless a hat finds more to do.".to_owned(),
        Routing::Overtaken { hat } => format!("The run goes on, because {hat} has more to do."),
        Routing::Blocks => "The run waits for a person.".to_owned(),
        Routing::Noted => String::new(),
    };
    ThoughtDraft::of(format!("Published `{}`.", signal.topic))
        .in_phase(&hat.as_deref().map_or_else(|| "run".to_owned(), phase))
        .weighing(&text::head(&signal.payload, 2_000))
        .then(&next)
}
