//! Takes an attempt's work out of its lane, having saved it under a ref.

use anyhow::{Result, bail};
use ralph_model::Event;
use ralph_model::query::BuiltApproach;
use ralph_model::verify::RetryReason;
use ralph_model::work::WorkItem;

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
