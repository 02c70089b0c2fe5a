//! Continuing a paused, waiting or ended run.

use ralph_model::power::{Authority, Effect, Order};
use ralph_model::status::State;
use ralph_model::{Event, RunId, StoryId, VoteId, text};

use super::{Deed, check, command, fail};
use crate::decide::{Job, Rule, Situation, Slot, handover, lanes, limits, record, start};
use crate::run::{Custody, Life, Pending, Run};
use crate::workflow::Board;

const NOTHING_LEFT: &str = "nothing to do: the run has no work left, and stays as it ended";

pub struct Resume<'a> {
    /// A blocked or dropped story to reopen.
    pub retry: &'a Option<StoryId>,
}

impl Deed for Resume<'_> {
    fn check(&self, run: &Run, _: &Order) -> Result<(), String> {
        match self.retry {
            Some(story)
                if !run
                    .workflow
                    .board()
                    .is_some_and(|board| board.is_given_up(story)) =>
            {
                Err(format!(
                    "`{story}` is no blocked or dropped story; `ralph status` lists those"
                ))
            }
            _ => Ok(()),
        }
    }

    fn carry_out(&self, run: &Run, _: &Situation, pending: &Pending) -> Rule {
        let is_lent = matches!(run.custody, Custody::Released { .. });
        if is_lent && pending.order.by != Authority::Committee && pending.clearance.is_none() {
            return check(run);
        }
        handover::take(run)?;
        if self.retry.is_none() && has_nothing_left(run) {
            return record(Event::Notice {
                text: NOTHING_LEFT.to_owned(),
            });
        }
        // While an agent is at work, nobody can say whose the files are.
        let idle = run.life != Life::Live || run.outages.waiting.is_some();
        if idle && pending.order.by != Authority::Committee && !pending.configured {
            return start(Slot::Run, Job::Configure);
        }
        let retry = self.retry.as_ref();
        let mut reopened: Vec<_> = retry.cloned().into_iter().collect();
        if let Some(why) = why_not_resumable(run) {
            return fail(&pending.order, why);
        }
        if let Life::Ended(ending) = &run.life {
            let blocked = run.workflow.board().into_iter().flat_map(Board::blocked);
            // A stop or a limit says nothing about blocked stories, so they are tried again only when they ended it.
            reopened.extend(
                blocked
                    .filter(|id| ending.state == State::Blocked && Some(*id) != retry)
                    .cloned(),
            );
        }
        record(Event::RunResumed { reopened })
    }

    fn effect(&self, event: &Event, run: &RunId, _: &VoteId) -> Option<Effect> {
        let reopened = match event {
            Event::RunResumed { reopened } => reopened,
            Event::Notice { text } if text == NOTHING_LEFT => {
                return Some(Effect {
                    done: text.clone(),
                    undo: None,
                });
            }
            _ => return None,
        };
        let done = match &reopened.iter().map(StoryId::as_str).collect::<Vec<_>>()[..] {
            [] => "resumed the run".to_owned(),
            stories => format!("resumed the run and reopened {}", text::some_of(stories)),
        };
        // A pause would leave those stories open.
        Some(Effect {
            done,
            undo: command("pause", run).filter(|_| reopened.is_empty()),
        })
    }
}

/// Why a run that has ended would only end again, under its settings.
pub fn why_not_resumable(run: &Run) -> Option<String> {
    let is_at_limit = matches!(&run.life, Life::Ended(ending) if ending.state == State::Limit);
    let spent = limits::overspent(run).filter(|_| is_at_limit)?;
    Some(format!(
        "{spent}; raise the limit in ralph.yml, then resume"
    ))
}

/// Whether it would end at once, just as it has: it is done, or all that is not done was dropped.
fn has_nothing_left(run: &Run) -> bool {
    let Life::Ended(ending) = &run.life else {
        return false;
    };
    let has_blocked_story = run
        .workflow
        .board()
        .is_some_and(|board| board.blocked().next().is_some());
    let mut resumed = run.workflow.clone();
    let reopened = Vec::new();
    resumed.apply(&Event::RunResumed { reopened }, None, &run.settings);
    matches!(ending.state, State::Done | State::Blocked)
        && !has_blocked_story
        && run.failed_repairs.is_empty()
        && resumed.ending() == *ending
        && lanes::wants(&Run {
            workflow: resumed,
            ..run.clone()
        })
        .is_empty()
}
