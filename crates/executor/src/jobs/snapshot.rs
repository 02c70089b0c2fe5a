//! Puts a lane in order after a turn, and records the tree that the turn has left.

use anyhow::Result;
use ralph_integrity::WasRed;
use ralph_model::verify::HoldReason;
use ralph_model::{Event, Oid, StepId, text};

use super::context::{LaneHandle, RecordedPlan, Workdir, notice, notices};
use super::gates::test_audit;
use super::{memory, redact};
use crate::decide::Assignment;
use crate::guarded_files::Inspection;

pub fn snapshot(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    plan: &RecordedPlan,
    step: StepId,
    work: &Assignment,
) -> Result<Vec<Event>> {
    let base = lane.base()?;
    workdir.checkout.unlock_guarded()?;
    let mut events = workdir.restore_git_setup(lane)?;
    // Read before git is repaired, which may replace these files.
    let inspection = workdir.guarded.inspect(work.subject.story_id());
    let marked_done = inspection.marked_done;
    events.extend(restore_guarded(lane, workdir, plan, step, inspection)?);
    let name = lane.run.attempt_ref(work, "git");
    let repaired = workdir.checkout.repair(base, &name)?;
    if !repaired.notes.is_empty() {
        workdir.guarded.write()?;
    }
    events.extend(notices(repaired.notes));
    events.extend(memory::collect_after_turn(lane, workdir.checkout.repo()));
    events.extend(redact::memory(&lane.run, &mut workdir.checkout));
    let hold_reason = repaired
        .rewritten
        .map(|found| HoldReason::RewrittenHistory {
            lost: base.clone(),
            found,
        });
    let mut tree = workdir.checkout.snapshot()?;
    let absorbed = workdir.checkout.absorb_repositories()?;
    if !absorbed.is_empty() {
        tree = workdir.checkout.snapshot()?;
    }
    events.extend(notices(absorbed));
    events.push(Event::AttemptSnapshotted {
        lane: lane.id,
        needs_only_gates: needs_only_gates(lane, workdir, &tree)?,
        tree,
        marked_done,
        hold_reason,
    });
    Ok(events)
}

/// Whether a claim of `tree` in a worktree would meet no judge or reviewer, and leaves the checks as they were.
fn needs_only_gates(lane: &LaneHandle, workdir: &Workdir, tree: &Oid) -> Result<bool> {
    let settings = &lane.run.settings;
    if lane.is_checkout() || settings.review || !settings.judges.is_empty() {
        return Ok(false);
    }
    let (repo, gates) = (workdir.checkout.repo(), &settings.gates);
    Ok(test_audit::inspect(repo, gates, WasRed::default(), lane.base()?, tree)?.is_empty())
}

/// Undoes what a turn may not do to the guarded files, and keeps the rest.
pub fn restore_guarded(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    plan: &RecordedPlan,
    step: StepId,
    Inspection {
        amended, undone, ..
    }: Inspection,
) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    let touched = amended.is_some() || !undone.is_empty();
    if !undone.is_empty() {
        let name = lane.run.rescue_name("files", &step.to_string());
        let why = "Keep an agent's edits to Ralph's files";
        let saved = workdir.checkout.rescue(&name, why)?;
        let undone: Vec<_> = undone.iter().map(|it| it.trim_end_matches('.')).collect();
        let undone = text::first_few(&undone);
        events.push(notice(&format!(
            "put Ralph's files back: {undone}; saved as {saved}"
        )));
    }
    if let Some(mut guarded) = amended {
        redact::guarded_files(&mut workdir.checkout, &mut guarded)?;
        workdir.set_base(lane, lane.base()?.clone(), guarded)?;
    }
    if touched {
        workdir.guarded.write()?;
    }
    // Another lane's changes to the plan come with its commit.
    if lane.is_checkout() {
        events.extend(plan.changed_by_agents(&workdir.guarded));
    }
    Ok(events)
}
