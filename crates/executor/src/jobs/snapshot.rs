//! Putting the checkout in order after a turn, and taking work out of it.

use anyhow::{Result, bail};
use ralph_model::plan::PlanUpdate;
use ralph_model::query::Entry;
use ralph_model::verify::{Doubt, Setback};
use ralph_model::work::Subject;
use ralph_model::{Event, LaneId, text};

use super::workdir::Workdir;
use super::{Context, handover, memory, notices, secrets};
use crate::decide::Assignment;
use crate::guarded_files::{GuardedFiles, Inspection};
use crate::retention::{APPROACH, ROLLED_BACK};

/// How many files an event lists.
pub const FILES_NAMED: usize = 50;

pub fn settle(cx: &Context, workdir: &mut Workdir, work: &Assignment) -> Result<Vec<Event>> {
    let base = cx.base()?;
    workdir.checkout.unlock_guarded()?;
    let mut events = handover::guard_git_setup(cx, workdir)?;
    // Read before git is repaired, which may replace these files.
    let inspection = workdir.guarded.inspect(work.subject.story_id());
    let (undone, marked_done) = put_back(cx, workdir, inspection)?;
    events.extend(undone);
    let repaired = workdir.checkout.repair(
        base,
        &cx.rescue_name(work.subject.name(), &format!("git-{}", work.attempt)),
    )?;
    if !repaired.notes.is_empty() {
        workdir.guarded.write()?;
    }
    events.extend(notices(repaired.notes));
    events.extend(memory::mend(cx, workdir.checkout.repo()));
    events.extend(secrets::redact_memory(cx, &mut workdir.checkout));
    let doubt = repaired.rewritten.map(|found| Doubt::RewrittenHistory {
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
        lane: cx.lane,
        tree,
        marked_done,
        doubt,
    });
    Ok(events)
}

/// Undoes what a turn may not do to Ralph's files, and keeps the rest. Also says whether it marked its story.
pub fn put_back(
    cx: &Context,
    workdir: &mut Workdir,
    inspection: Inspection,
) -> Result<(Vec<Event>, bool)> {
    let Inspection {
        amended,
        marked_done,
        undone,
    } = inspection;
    let mut events = Vec::new();
    let touched = amended.is_some() || !undone.is_empty();
    if !undone.is_empty() {
        let name = cx.rescue_name("files", &cx.step.to_string());
        let saved = workdir
            .checkout
            .rescue(&name, "Keep an agent's edits to Ralph's files")?;
        let undone: Vec<_> = undone
            .iter()
            .map(|sentence| sentence.trim_end_matches('.'))
            .collect();
        events = notices([format!(
            "put Ralph's files back: {}; saved as {saved}",
            text::some_of(&undone)
        )]);
    }
    if let Some(mut guarded) = amended {
        secrets::redact_guarded(&mut workdir.checkout, &mut guarded)?;
        workdir.keep(cx, cx.base()?.clone(), guarded)?;
    }
    if touched {
        workdir.guarded.write()?;
    }
    // Another lane's changes to the plan come with its commit.
    events.extend(plan_change(cx, &workdir.guarded).filter(|_| cx.lane == LaneId::CHECKOUT));
    Ok((events, marked_done))
}

/// Tells the journal of a task file that says something else than it does.
pub fn plan_change(cx: &Context, guarded: &GuardedFiles) -> Option<Event> {
    let known = cx.plan.as_deref()?;
    guarded
        .plan()
        .filter(|plan| *plan != known)
        .map(|plan| Event::PlanChanged(PlanUpdate::Whole { plan: plan.clone() }))
}

pub fn undo(
    cx: &Context,
    workdir: &mut Workdir,
    work: &Assignment,
    setback: Option<Setback>,
    failed: bool,
) -> Result<Vec<Event>> {
    let name = cx.rescue_name(work.subject.name(), &format!("undone-{}", work.attempt));
    let mut events = notices(workdir.checkout.stash_in_submodules(&name)?);
    let (saved, tree) = workdir.set_aside(cx, &name, ROLLED_BACK, cx.base()?)?;
    events.push(Event::WorkUndone {
        lane: cx.lane,
        saved,
        tree,
    });
    events.push(Event::AttemptEnded {
        lane: cx.lane,
        setback,
        failed,
    });
    Ok(events)
}

pub fn park(
    cx: &Context,
    workdir: &mut Workdir,
    work: &Assignment,
    reason: String,
) -> Result<Vec<Event>> {
    let name = cx.rescue_name(work.subject.name(), &format!("blocked-{}", work.attempt));
    let mut events = notices(workdir.checkout.stash_in_submodules(&name)?);
    let (saved, tree) =
        workdir.set_aside(cx, &name, "Keep the work of a blocked story", cx.base()?)?;
    events.push(Event::WorkBlocked {
        lane: cx.lane,
        story: work.subject.story_id().cloned(),
        reason,
        saved,
        tree,
    });
    Ok(events)
}

pub fn shelve(
    cx: &Context,
    workdir: &mut Workdir,
    work: Assignment,
    green: bool,
    report: String,
) -> Result<Vec<Event>> {
    let Subject::Approach { contest, name } = work.subject else {
        bail!("only an approach can be shelved")
    };
    let kept_as = cx.rescue_name(&name, &format!("approach-{}", work.attempt));
    let (saved, _) = workdir.set_aside(cx, &kept_as, APPROACH, &work.base)?;
    let (green, report) = match saved {
        None if green => (false, format!("it changed nothing. {report}")),
        _ => (green, report),
    };
    let entry = Entry {
        name,
        green,
        report,
        base: work.base,
        tree: work.tree,
        saved,
    };
    Ok(vec![Event::ApproachBuilt {
        lane: cx.lane,
        contest,
        entry,
    }])
}
