//! Undoing an attempt, or going back to a checkpoint.

use ralph_ipc::power::{Authority, Effect, Order, Target};
use ralph_ipc::verify::Setback;
use ralph_ipc::{Event, RunId, text};

use super::{Deed, aim, command, in_flight, kept, seize_all, signed};
use crate::decide::{Job, Rule, Situation, Slot, attempt, custody, record, start, wait};
use crate::run::{Pending, Run};

pub struct Rollback<'a> {
    pub to: &'a Target,
}

impl Deed for Rollback<'_> {
    fn check(&self, run: &Run, order: &Order) -> Result<(), String> {
        match (self.to, aim(run, order)) {
            (Target::Checkpoint(_), _) => Ok(()),
            (Target::Attempt, Some((_, work))) if !work.has_tree() => Err(
                "that agent only looks and answers, so there is nothing to undo; `ralph kill` ends its turn"
                    .to_owned(),
            ),
            // The operator may also undo what finished attempts have left in the tree.
            (Target::Attempt, Some(_)) if order.by != Authority::Committee => Ok(()),
            (Target::Attempt, _) => in_flight(run, order),
        }
    }

    fn carry_out(&self, run: &Run, now: &Situation, Pending { order, .. }: &Pending) -> Rule {
        match self.to {
            Target::Attempt => {
                let Some((lane, work)) = aim(run, order) else { return wait() };
                let has_files = custody::seize_files(run, now, lane)?;
                let work = attempt::assignment(run, lane, work)?;
                if !has_files {
                    return record(Event::Undone { lane, saved: None, tree: work.tree });
                }
                let setback = Some(Setback::RolledBack { reason: signed(order) });
                start(Slot::Lane(lane), Job::Undo { work, setback, failed: order.by == Authority::Committee })
            }
            Target::Checkpoint(target) => {
                seize_all(run, now)?;
                custody::dismantle_all(run)?;
                start(Slot::Run, Job::Rewind { target: target.clone() })
            }
        }
    }

    fn effect(&self, event: &Event, run: &RunId) -> Option<Effect> {
        match (self.to, event) {
            (Target::Attempt, Event::Undone { saved, .. }) => Some(Effect {
                done: format!("took the work back to the last checkpoint{}", kept(saved.as_deref())),
                undo: saved.as_ref().map(|name| format!("git restore --source={name} -- :/")),
            }),
            (Target::Checkpoint(_), Event::Rewound { from, base, saved, theirs, .. }) => Some(Effect {
                done: format!(
                    "moved the branch from {} to {}{}{}",
                    from.short(),
                    base.short(),
                    kept(saved.as_deref()),
                    lost(theirs)
                ),
                undo: command(&format!("rollback --to {}", from.short()), run),
            }),
            _ => None,
        }
    }
}

fn lost(commits: &[String]) -> String {
    if commits.is_empty() {
        return String::new();
    }
    format!("; `git cherry-pick` brings back what a person committed: {}", text::some_of(commits))
}
