//! A run's latest events, as members read them.

use ralph_model::power::Authority;
use ralph_model::train::TrainProgress;
use ralph_model::turn::TurnResult;
use ralph_model::{Event, Record, StoryId, text};

/// Returns `record` as one line of a member's prompt, unless it would only be noise there.
pub fn describe(record: &Record) -> Option<String> {
    let what = match &record.event {
        Event::RunCreated(_)
        | Event::RunPrepared { .. }
        | Event::RunConfigured { .. }
        | Event::PlanRead(_)
        | Event::StepStarted { .. }
        | Event::AttemptSnapshotted { .. }
        | Event::AttemptEnded { setback: None, .. }
        | Event::TestsAudited { .. }
        | Event::WorktreeCreated { .. }
        | Event::WorktreeRemoved { .. }
        | Event::CheckoutReleased { .. }
        | Event::HatEmitted { .. }
        | Event::HatHandedOn { .. }
        | Event::HatTookNotes
        | Event::OrderChecked { .. }
        | Event::DraftRestored { .. }
        | Event::RunEnding(_)
        | Event::FinalReviewEnded { .. }
        | Event::FinalReviewCancelled {}
        | Event::MemberBack { .. }
        | Event::VoteWaiting { .. }
        | Event::TurnSpending { .. }
        | Event::MemberSpent { .. } => return None,
        // The prompt has the owner's guidance that stands, and must not show what has been removed.
        Event::GuidanceRemoved { .. } => return None,
        Event::GuidanceGiven(guidance) if guidance.is_owners() => return None,
        Event::GuidanceGiven(guidance) => format!("{} advised: {}", guidance.by, guidance.text),
        Event::PlanChanged { .. } | Event::PlanEdited(_) => "the plan was changed".to_owned(),
        Event::FinalReviewBegun(begun) => {
            format!("round {} of the final review began", begun.round)
        }
        Event::StoryReopened {
            story,
            accepted: Some(_),
            ..
        } => {
            format!("the owner accepted the work on {story}, with its changes to tests")
        }
        Event::StoryReopened { story, .. } => format!("the owner answered {story}"),
        Event::CheckoutAdopted { changed, .. } if changed.is_empty() => return None,
        Event::RunEnded(ending) => format!("the run ended as {}: {}", ending.state, ending.reason),
        Event::RunResumed { .. } => "the run was resumed".to_owned(),
        Event::WorkBlocked { story, reason, .. } => {
            format!("{} was blocked: {reason}", work(story.as_ref()))
        }
        Event::OrderAccepted(order) => {
            let by = match order.by {
                Authority::Operator { .. } => "the owner".to_owned(),
                ref other => other.to_string(),
            };
            format!("{by} ordered `{}`: {}", order.power.action(), order.reason)
        }
        Event::OrderObeyed { effect, .. } => format!("that order {}", effect.done),
        Event::StoryAdded { story, .. } => format!("an agent added the story {story}"),
        Event::AttemptBegun {
            subject, number, ..
        } => format!("attempt {number} at {} began", subject.name()),
        Event::TurnEnded { result, .. } => turn(result)?,
        Event::BaselineRan { gates, .. } => match &gates.failure {
            Some(failure) => format!("before any work, gate {failure}"),
            None => "before any work, the gates passed".to_owned(),
        },
        // The end of the attempt says what has failed.
        Event::GatesRan { gates, .. } if gates.failure.is_some() => return None,
        Event::GatesRan { .. } => "the gates passed".to_owned(),
        Event::TrainAdvanced { progress, .. } => match progress {
            TrainProgress::Joined {
                behind: Some(ahead),
            } => format!("the work waits in the merge train, behind {ahead}"),
            _ => return None,
        },
        Event::AttemptHeld { hold_reason, .. } => format!("the attempt is held: {hold_reason}"),
        Event::AttemptEnded {
            setback: Some(setback),
            ..
        } => format!("the attempt ended: {setback}"),
        Event::WorkAccepted { story, commit, .. } => {
            format!(
                "{} was committed as {}",
                work(story.as_ref()),
                commit.short()
            )
        }
        // Without its ballots, which would sway the next blind round.
        Event::VoteClosed(decision) => {
            let action = decision.proposal().power.action();
            format!("a vote on `{action}` closed: {}", decision.outcome())
        }
        event => {
            let json = serde_json::to_value(event).ok()?;
            format!("{} {}", json["topic"].as_str()?, json["data"])
        }
    };
    // Lanes beside the checkout take turns in this list.
    let lane = record.event.lane().filter(|lane| lane.0 > 0);
    let lane = lane
        .map(|lane| format!("lane {lane}: "))
        .unwrap_or_default();
    Some(format!("{:.0} {lane}{}", record.at, text::line(&what, 300)))
}

fn work(story: Option<&StoryId>) -> &str {
    story.map_or("the work", StoryId::as_str)
}

fn turn(result: &TurnResult) -> Option<String> {
    Some(match result {
        TurnResult::Claimed { summary } => format!("the implementer claimed to be done: {summary}"),
        TurnResult::Unfinished { summary } => {
            format!("the implementer stopped unfinished: {summary}")
        }
        TurnResult::GaveUp { reason, .. } => format!("the implementer gave up: {reason}"),
        TurnResult::Reviewed(it) if it.pass => format!("a reviewer passed it: {}", it.reason),
        TurnResult::Reviewed(it) => format!("a reviewer failed it: {}", it.reason),
        TurnResult::NoVerdict { reason } => format!("an agent gave no answer: {reason}"),
        TurnResult::Out(outage) => format!("the agent was unavailable: {}", outage.message),
        TurnResult::Cancelled => "the turn was cut short".to_owned(),
        // The next event says as much.
        TurnResult::Answered | TurnResult::Crashed { .. } | TurnResult::TimedOut => return None,
    })
}
