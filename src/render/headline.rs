//! Which events are shown to someone who follows a run, and in what style.

use console::{Style, style};
use ralph_model::power::Authority;
use ralph_model::query::QueryAnswer;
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
    match event {
        E::AttemptBegun { .. } => Some(plain.bold()),
        E::WorkAccepted { .. } => Some(plain.green()),
        E::HatPublished { .. } => Some(plain.cyan()),
        E::WorkBlocked { .. } | E::StoryDropped { .. } | E::OrderFailed { .. } => Some(plain.red()),
        E::BaselineRan { gates, .. } if gates.failure.is_some() => Some(plain.yellow()),
        E::BaselineRan { gates, .. } | E::GatesRan { gates, .. } => {
            (gates.failure.is_none() && !gates.passed.is_empty()).then_some(plain)
        }
        E::TurnEnded { result, .. } => match result {
            TurnResult::Claimed { .. } | TurnResult::Unfinished { .. } => Some(plain),
            TurnResult::NoVerdict { .. } => Some(plain.yellow()),
            TurnResult::Reviewed(verdict) => verdict.pass.then_some(plain),
            _ => None,
        },
        E::RunPaused { by, .. } => (*by == Authority::Executor).then_some(plain.yellow()),
        E::AttemptEnded {
            setback, failed, ..
        } => match setback {
            Some(RetryReason::Killed { .. } | RetryReason::RolledBack { .. }) => None,
            Some(RetryReason::Conflict { .. }) => Some(plain),
            _ => failed.then_some(plain.yellow()),
        },
        E::ApproachBuilt { entry, .. } => Some(if entry.green { plain } else { plain.yellow() }),
        E::QueryAnswered { answer, .. } => {
            (!matches!(answer, QueryAnswer::Document(_))).then_some(plain)
        }
        E::ProjectAmended { .. } | E::VoteRequested { .. } => Some(plain),
        E::Notice { .. }
        | E::AttemptHeld { .. }
        | E::RunInterrupted
        | E::AgentOut { .. }
        | E::RunWaiting { .. } => Some(plain.yellow()),
        E::ReviewLost { .. } | E::WorktreeRebuilt { .. } => Some(plain.yellow()),
        E::VoteClosed(decision) if decision.outcome() == VoteOutcome::Passed => {
            Some(plain.magenta().bold())
        }
        E::VoteClosed(_) | E::OrderObeyed { .. } | E::GuidanceGiven { .. } => Some(plain.magenta()),
        E::OrderAccepted(order) => (order.by != Authority::Committee).then_some(plain.magenta()),
        E::CheckoutAdopted { changed, .. } => (!changed.is_empty()).then_some(plain),
        E::PlanChanged(_) | E::CommitDeferred { .. } | E::TurnRepeating { .. } => Some(plain),
        E::TurnNoted { .. } => Some(plain.dim()),
        _ => None,
    }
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
