//! Rolling back an attempt. Going back to a checkpoint, or undoing an earlier order, needs only the
//! parent module's `rewrite_history`.

use ralph_model::Event;
use ralph_model::power::{Authority, Order, RollbackTarget};
use ralph_model::verify::RetryReason;

use super::{in_flight, named_attempt};
use crate::decide::{Job, Rule, Situation, Slot, assignment, handover, record, start, wait};
use crate::run::Run;

pub fn validate(run: &Run, order: &Order, to: &RollbackTarget) -> Result<(), String> {
    match (to, named_attempt(run, order)) {
        (RollbackTarget::Checkpoint(_) | RollbackTarget::Before(_), _) => Ok(()),
        (RollbackTarget::Attempt, Some((_, work))) if !work.has_tree() => Err(
            "that agent only looks and answers, so there is nothing to undo; `ralph kill` \
             ends its turn"
                .to_owned(),
        ),
        // The operator may also undo what finished attempts have left in the tree.
        (RollbackTarget::Attempt, Some(_)) if order.by != Authority::Committee => Ok(()),
        (RollbackTarget::Attempt, _) => in_flight(run, order),
    }
}

pub fn undo_attempt(run: &Run, now: &Situation, order: &Order) -> Rule {
    let Some((lane, _)) = named_attempt(run, order) else {
        return wait();
    };
    let has_files = handover::take_lane_with_files(run, now, lane)?;
    let work = assignment(run, lane)?;
    if !has_files {
        return record(Event::WorkUndone {
            lane,
            saved: None,
            tree: work.tree,
        });
    }
    let job = Job::Undo {
        work,
        setback: Some(RetryReason::RolledBack {
            reason: order.signature(),
        }),
        failed: order.by == Authority::Committee,
    };
    start(Slot::Lane(lane), job)
}
