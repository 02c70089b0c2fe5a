//! Takes an attempt's work out of its lane, having saved it under a ref, and brings such work back.

use anyhow::{Result, bail};
use ralph_git::Repo;
use ralph_model::query::BuiltApproach;
use ralph_model::verify::RetryReason;
use ralph_model::work::{Draft, WorkItem};
use ralph_model::{Event, Oid};

use super::FILES_NAMED;
use super::context::{LaneHandle, Workdir, notices};
use crate::decide::Assignment;
use crate::retention::{APPROACH, ROLLED_BACK};

/// Goes back to the last checkpoint, and ends the attempt.
pub fn undo(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    work: &Assignment,
    setback: Option<RetryReason>,
    failed: bool,
) -> Result<Vec<Event>> {
    let name = lane.run.attempt_ref(work, "undone");
    let mut events = notices(workdir.checkout.stash_in_submodules(&name)?);
    let (saved, tree) = workdir.set_aside(lane, &name, ROLLED_BACK, lane.base()?)?;
    events.push(Event::WorkUndone {
        lane: lane.id,
        saved,
        tree,
    });
    events.push(Event::AttemptEnded {
        lane: lane.id,
        setback,
        failed,
    });
    Ok(events)
}

/// Goes back to the last checkpoint, and gives the work up.
pub fn block(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    work: &Assignment,
    reason: String,
) -> Result<Vec<Event>> {
    let name = lane.run.attempt_ref(work, "blocked");
    let mut events = notices(workdir.checkout.stash_in_submodules(&name)?);
    let subject = "Keep the work of a blocked story";
    let (saved, tree) = workdir.set_aside(lane, &name, subject, lane.base()?)?;
    events.push(Event::WorkBlocked {
        lane: lane.id,
        story: work.subject.story_id().cloned(),
        reason,
        saved,
        tree,
    });
    Ok(events)
}

/// Puts `draft` in place of the lane's work, on top of the lane's base.
pub fn restore(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    work: &Assignment,
    draft: &Draft,
) -> Result<Vec<Event>> {
    let tree = surviving_tree(workdir.checkout.repo(), draft)?;
    let mut events = Vec::new();
    let mut conflicts = Vec::new();
    if let Some(tree) = &tree {
        let name = lane.run.attempt_ref(work, "undone");
        events = notices(workdir.checkout.stash_in_submodules(&name)?);
        let (saved, _) = workdir.set_aside(lane, &name, ROLLED_BACK, lane.base()?)?;
        events.extend(notices(saved.map(|name| {
            format!("the work that the draft replaces is saved as {name}")
        })));
        conflicts = workdir.checkout.replay(&draft.base, tree, lane.base()?)?;
        conflicts.truncate(FILES_NAMED);
        workdir.guarded.write()?;
    }
    events.push(Event::DraftRestored {
        lane: lane.id,
        tree: workdir.checkout.snapshot()?,
        conflicts,
        is_lost: tree.is_none(),
    });
    Ok(events)
}

/// Returns the draft's files, unless git has kept neither them nor their ref.
fn surviving_tree(repo: &Repo, draft: &Draft) -> Result<Option<Oid>> {
    if !repo.has_tree(&draft.base)? {
        return Ok(None);
    } else if repo.has_tree(&draft.tree)? {
        return Ok(Some(draft.tree.clone()));
    }
    let saved = draft.saved.as_ref().map(|name| repo.resolve(name));
    let commit = saved.transpose()?.flatten();
    Ok(commit.map(|it| repo.tree_of(&it)).transpose()?)
}

/// Saves one approach of an exploration for its judges.
pub fn save_approach(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    work: Assignment,
    mut green: bool,
    mut report: String,
) -> Result<Vec<Event>> {
    let WorkItem::Approach { contest, name } = work.subject else {
        bail!("only an approach can be saved for judges")
    };
    let why = format!("approach-{}", work.attempt);
    let ref_name = lane.run.rescue_name(&name, &why);
    let (saved, _) = workdir.set_aside(lane, &ref_name, APPROACH, &work.base)?;
    if saved.is_none() && green {
        green = false;
        report = format!("it changed nothing. {report}");
    }
    let entry = BuiltApproach {
        name,
        green,
        report,
        base: work.base,
        tree: work.tree,
        saved,
    };
    Ok(vec![Event::ApproachBuilt {
        lane: lane.id,
        contest,
        entry,
    }])
}
