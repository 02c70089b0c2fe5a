//! Undoing an attempt, going back to a checkpoint, or taking back an earlier rollback or drop.

use ralph_model::power::{Authority, Effect, Order, Target};
use ralph_model::verify::Setback;
use ralph_model::{Event, Oid, RunId, VoteId, text};

use super::{Deed, aim, cleared, in_flight, kept, rewrite, undo_command};
use crate::decide::{Job, Rule, Situation, Slot, assignment, handover, record, start, wait};
use crate::run::{Pending, Run};

pub struct Rollback<'a> {
    pub to: &'a Target,
}

impl Deed for Rollback<'_> {
    fn check(&self, run: &Run, order: &Order) -> Result<(), String> {
        match (self.to, aim(run, order)) {
            (Target::Checkpoint(_) | Target::Before(_), _) => Ok(()),
            (Target::Attempt, Some((_, work))) if !work.has_tree() => Err(
                "that agent only looks and answers, so there is nothing to undo; `ralph kill` ends its turn"
                    .to_owned(),
            ),
            // The operator may also undo what finished attempts have left in the tree.
            (Target::Attempt, Some(_)) if order.by != Authority::Committee => Ok(()),
            (Target::Attempt, _) => in_flight(run, order),
        }
    }

    fn carry_out(&self, run: &Run, now: &Situation, pending: &Pending) -> Rule {
        let order = &pending.order;
        match self.to {
            Target::Attempt => {
                let Some((lane, work)) = aim(run, order) else {
                    return wait();
                };
                let has_files = handover::take_lane_with_files(run, now, lane)?;
                let work = assignment(run, lane, work)?;
                if !has_files {
                    return record(Event::WorkUndone {
                        lane,
                        saved: None,
                        tree: work.tree,
                    });
                }
                let setback = Some(Setback::RolledBack {
                    reason: order.signature(),
                });
                start(
                    Slot::Lane(lane),
                    Job::Undo {
                        work,
                        setback,
                        failed: order.by == Authority::Committee,
                    },
                )
            }
            Target::Checkpoint(_) | Target::Before(_) => rewrite(run, now, cleared(run, pending)?),
        }
    }

    fn effect(&self, event: &Event, run: &RunId, order: &VoteId) -> Option<Effect> {
        match (self.to, event) {
            (Target::Attempt, Event::WorkUndone { saved, .. }) => Some(Effect {
                done: format!(
                    "took the work back to the last checkpoint{}",
                    kept(saved.as_deref())
                ),
                undo: saved.as_ref().and(undo_command(order, run)),
            }),
            (
                Target::Checkpoint(_),
                Event::RunRewound {
                    from,
                    base,
                    saved,
                    theirs,
                    ..
                },
            ) => Some(Effect {
                done: moved(from, base, theirs) + &kept(saved.as_deref()),
                undo: undo_command(order, run).filter(|_| from != base || saved.is_some()),
            }),
            (Target::Before(_), Event::OrderUndone { summary, .. }) => Some(Effect {
                done: summary.clone(),
                undo: None,
            }),
            _ => None,
        }
    }
}

fn moved(from: &Oid, base: &Oid, theirs: &[String]) -> String {
    let how = match theirs {
        _ if from == base => {
            format!(
                "left the branch at {}, with no later checkpoint to take out",
                base.short()
            )
        }
        [] => format!("moved the branch from {} to {}", from.short(), base.short()),
        _ => format!(
            "took the later checkpoints out with the commit {}",
            base.short()
        ),
    };
    if theirs.is_empty() {
        how
    } else {
        format!("{how}; kept {}", text::some_of(theirs))
    }
}
