//! Which event completes an order, and how its effect and its undo command are worded.

use ralph_model::power::{Effect, Order, Power, RollbackTarget};
use ralph_model::verify::RetryReason;
use ralph_model::{Event, Oid, RunId, StoryId, text};

/// What `order` has achieved, if `event` is the one that completes it.
pub fn effect_of(order: &Order, event: &Event, run: &RunId) -> Option<Effect> {
    let undo = format!("undo {}", order.id);
    let effect = |done: &str, undo: Option<&str>| {
        let done = done.to_owned();
        let undo = undo.map(|words| format!("ralph {words} --run {run}"));
        Some(Effect { done, undo })
    };
    match &order.power {
        Power::Pause { .. } => match event {
            Event::RunPaused { .. } => effect("paused the run", Some("resume")),
            _ => None,
        },
        Power::Stop => match event {
            Event::RunEnding(_) => effect("stopped the run", Some("resume")),
            _ => None,
        },
        Power::Repair { .. } => match event {
            Event::RepairQueued { .. } => {
                effect("queued the repair, which comes before the next story", None)
            }
            _ => None,
        },
        Power::Resume { .. } => match event {
            Event::ResumeSkipped {} => effect(
                "nothing to do: the run has no work left, and stays as it ended",
                None,
            ),
            Event::RunResumed { reopened } if reopened.is_empty() => {
                effect("resumed the run", Some("pause"))
            }
            // A pause would leave the stories open, so it is no undo.
            Event::RunResumed { reopened } => {
                let stories =
                    text::first_few(&Vec::from_iter(reopened.iter().map(StoryId::as_str)));
                effect(&format!("resumed the run and reopened {stories}"), None)
            }
            _ => None,
        },
        Power::Kill => match event {
            Event::AttemptEnded {
                setback: Some(RetryReason::Killed { .. }),
                ..
            } => effect(
                "ended the attempt and all its processes; the run goes on, from the tree as it was left",
                None,
            ),
            Event::ReviewLost { ordered: true, .. } => effect(
                "ended the reviewer and all its processes; the work stays as it is",
                None,
            ),
            _ => None,
        },
        Power::Rollback { to } => match (to, event) {
            (RollbackTarget::Attempt, Event::WorkUndone { saved, .. }) => {
                let done =
                    "took the work back to the last checkpoint".to_owned() + &saved_as(saved);
                effect(&done, saved.is_some().then_some(undo.as_str()))
            }
            (
                RollbackTarget::Checkpoint(_),
                Event::RunRewound {
                    from,
                    base,
                    saved,
                    theirs,
                    ..
                },
            ) => {
                let done = describe_rewind(from, base, theirs) + &saved_as(saved);
                effect(
                    &done,
                    (from != base || saved.is_some()).then_some(undo.as_str()),
                )
            }
            (RollbackTarget::Before(_), Event::OrderUndone { summary, .. }) => {
                effect(summary, None)
            }
            _ => None,
        },
        Power::Drop { criterion, .. } => match event {
            Event::ProjectAmended { summary, .. } if criterion.is_some() => {
                effect(summary, Some(&undo))
            }
            Event::StoryDropped { story, saved, .. } => {
                effect(&format!("dropped {story}{}", saved_as(saved)), Some(&undo))
            }
            _ => None,
        },
        Power::Answer { .. } | Power::Accept { .. } => effect(&describe_reopening(event)?, None),
        Power::Restart | Power::Guide { .. } => None,
    }
}

fn describe_reopening(event: &Event) -> Option<String> {
    let Event::StoryReopened {
        story,
        draft,
        accepted,
    } = event
    else {
        return None;
    };
    Some(match (accepted, draft) {
        (Some(_), _) => {
            format!("accepted the work on {story}, which is committed if the gates pass")
        }
        (None, Some(_)) => format!("reopened {story} with its draft and the answer"),
        (None, None) => format!("reopened {story} with the answer"),
    })
}

fn saved_as(saved: &Option<String>) -> String {
    let clause = saved.as_ref().map(|name| format!("; saved as {name}"));
    clause.unwrap_or_default()
}

/// `theirs` are the commits that others made after the rollback's target.
fn describe_rewind(from: &Oid, base: &Oid, theirs: &[String]) -> String {
    let to = base.short();
    let mut done = match theirs {
        _ if from == base => {
            format!("left the branch at {to}, with no later checkpoint to take out")
        }
        [] => format!("moved the branch from {} to {to}", from.short()),
        _ => format!("took the later checkpoints out with the commit {to}"),
    };
    if !theirs.is_empty() {
        done += &format!("; kept {}", text::first_few(theirs));
    }
    done
}
