//! Which events are shown to someone who follows a run, and in what style.

use console::{Style, style};
use ralph_model::finish::FinishProgress;
use ralph_model::fleet::DispatchState;
use ralph_model::power::Authority;
use ralph_model::query::QueryAnswer;
use ralph_model::train::TrainProgress;
use ralph_model::turn::TurnResult;
use ralph_model::verify::RetryReason;
use ralph_model::vote::VoteOutcome;
use ralph_model::{Event, Record};

use super::Clock;
use super::event::sentence;
use super::table::hang;

/// Returns `None` for an event that is bookkeeping, or that another event reports.
fn style_of(event: &Event) -> Option<Style> {
    use Event as E;
    let plain = Style::new();
    Some(match event {
        E::AttemptBegun { .. } | E::FinalReviewBegun(_) => plain.bold(),
        E::WorkAccepted { .. } => plain.green(),
        E::HatPublished { .. } => plain.cyan(),
        E::TurnNoted { .. } => plain.dim(),
        E::WorkBlocked { .. } | E::StoryDropped { .. } | E::OrderFailed { .. } => plain.red(),
        E::BaselineRan { gates, .. } if gates.failure.is_some() => plain.yellow(),
        E::BaselineRan { gates, .. } | E::GatesRan { gates, .. }
            if gates.failure.is_none() && !gates.passed.is_empty() =>
        {
            plain
        }
        E::TurnEnded { result, .. } => match result {
            TurnResult::Claimed { .. } | TurnResult::Unfinished { .. } => plain,
            TurnResult::NoVerdict { .. } => plain.yellow(),
            TurnResult::Reviewed(verdict) if verdict.pass => plain,
            _ => return None,
        },
        E::AttemptEnded {
            setback, failed, ..
        } => match setback {
            Some(RetryReason::Killed { .. } | RetryReason::RolledBack { .. }) => return None,
            Some(RetryReason::Conflict { .. }) => plain,
            _ => failed.then_some(plain.yellow())?,
        },
        E::TrainAdvanced { progress, .. } => match progress {
            TrainProgress::Joined { behind: Some(_) } | TrainProgress::Conflicted { .. } => plain,
            TrainProgress::Gated(gated) if gated.gates.failure.is_some() => plain,
            _ => return None,
        },
        E::FinishAdvanced {
            progress: FinishProgress::Stopped(_) | FinishProgress::BaseMoved,
        } => plain.yellow(),
        E::ApproachBuilt { entry, .. } if entry.green => plain,
        E::QueryAnswered { answer, .. } if !matches!(answer, QueryAnswer::Document(_)) => plain,
        E::CheckoutAdopted { changed, .. } if !changed.is_empty() => plain,
        E::StepDispatched {
            dispatch: DispatchState::Returned { .. } | DispatchState::Waiting { .. },
            ..
        }
        | E::ProjectAmended { .. }
        | E::VoteRequested { .. }
        | E::PlanChanged { .. }
        | E::PlanEdited(_)
        | E::StoryAdded { .. }
        | E::DraftRestored { .. }
        | E::FinalReviewEnded { .. }
        | E::FinalReviewCancelled {}
        | E::CommitDeferred { .. }
        | E::TurnRepeating { .. } => plain,
        E::RunPaused {
            by: Authority::Executor,
            ..
        }
        | E::ApproachBuilt { .. }
        | E::Notice { .. }
        | E::AttemptHeld { .. }
        | E::RunInterrupted
        | E::AgentOut { .. }
        | E::RunWaiting { .. }
        | E::ReviewLost { .. }
        | E::WorktreeRebuilt { .. } => plain.yellow(),
        E::VoteClosed(decision) if decision.outcome() == VoteOutcome::Passed => {
            plain.magenta().bold()
        }
        E::VoteClosed(_) | E::OrderObeyed { .. } | E::GuidanceRemoved { .. } => plain.magenta(),
        // An order's line has its reason already.
        E::GuidanceGiven(guidance) if guidance.order.is_none() => plain.magenta(),
        E::OrderAccepted(order) if order.by != Authority::Committee => plain.magenta(),
        _ => return None,
    })
}

pub fn has_headline(event: &Event) -> bool {
    style_of(event).is_some()
}

/// Returns the line that `run` and `watch` show for a record, if any.
pub fn headline(
    record: &Record,
    about: Option<&str>,
    clock: &Clock,
    width: Option<usize>,
) -> Option<String> {
    let sentence = style_of(&record.event)?.apply_to(sentence(&record.event, about, clock));
    let time = format!("{}  ", style(clock.time(record.at)).dim());
    Some(hang(&time, &sentence.to_string(), width))
}
