//! Puts together what a checkpoint holds: the verified work, the marked task file, the notes and the memory.

use anyhow::Result;
use ralph_files::state_files;
use ralph_git::Repo;
use ralph_model::work::WorkItem;
use ralph_model::{Event, Oid, text};
use ralph_tasks::progress::{self, ProgressEntry};

use super::message;
use crate::decide::Assignment;
use crate::guarded_files::{GuardedFiles, is_under, notes_path};
use crate::jobs::context::{LaneHandle, RecordedPlan, StepHandle, Workdir, notice};
use crate::jobs::{FILES_NAMED, memory, redact};

/// A commit that is ready to be made.
pub struct Staged {
    pub message: String,
    pub has_hooks: bool,
    pub is_signed: bool,
    pub guarded: GuardedFiles,
    /// The events that record what the lane's agents have added to the plan.
    pub replanned: Vec<Event>,
    pub tree: Oid,
    /// Whether the work changes none of the project's own files.
    pub empty: bool,
}

pub fn stage(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    main: &LaneHandle,
    plan: &RecordedPlan,
    step: &StepHandle,
    work: &Assignment,
    summary: &str,
) -> Result<Staged> {
    let files = changed_files(lane, workdir.checkout.repo(), lane.base()?, &work.tree)?;
    let mut guarded = if lane.is_checkout() {
        workdir.guarded.clone()
    } else {
        // The checkout's files, with what the lane's agents were allowed to change in theirs.
        let current = main.lock_workdir(|main| Ok(main.guarded.clone()))?;
        let current = current.rooted_at(&lane.dir);
        workdir.guarded.write()?;
        let amended = current.inspect(work.subject.story_id()).amended;
        amended.unwrap_or(current)
    };
    let checkout = &mut workdir.checkout;
    redact::guarded_files(checkout, &mut guarded)?;
    for file in memory::for_checkpoint(lane) {
        checkout.redact_shared(&lane.run.origin.project, &file)?;
    }
    // A commit's message loses its escape sequences, which could join the halves of a secret.
    let mut summary = text::printable(summary);
    checkout.redact_text("the agent's summary", &mut summary)?;

    let replanned = plan.changed_by_agents(&guarded);
    if let WorkItem::Story(story) = &work.subject {
        guarded.mark(&story.id, true)?;
        let entry = ProgressEntry {
            date: jiff::ZonedDateTime::now().datetime(),
            id: story.id.as_str(),
            title: &story.title,
            summary: &summary,
            files: &files,
        };
        match progress::append(guarded.notes.as_deref().unwrap_or_default(), &entry) {
            Ok(notes) => guarded.notes = Some(notes.into_bytes()),
            Err(error) => {
                let file = notes_path(&lane.run.origin.input);
                let text = format!("{} gets no entry for {}: {error}", file.display(), story.id);
                step.events.send([notice(&text)]);
            }
        }
    }
    let tree = stage_with(lane, workdir, &guarded)?;
    Ok(Staged {
        message: message::of(&lane.run, &work.subject, &summary)?,
        has_hooks: workdir.checkout.has_hooks(),
        is_signed: workdir.checkout.signs_commits(),
        guarded,
        replanned,
        tree,
        empty: files.is_empty(),
    })
}

/// Stages the `guarded` files as a hook has formatted them, if that is all that it changed in the tree `staged`.
pub fn restage(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    guarded: &GuardedFiles,
    staged: &Oid,
) -> Result<Option<(GuardedFiles, Oid)>> {
    let Some(guarded) = guarded.as_formatted() else {
        return Ok(None);
    };
    if !changed_since(lane, workdir, staged)?.is_empty() {
        return Ok(None);
    }
    let tree = stage_with(lane, workdir, &guarded)?;
    Ok(Some((guarded, tree)))
}

pub fn stage_with(lane: &LaneHandle, workdir: &mut Workdir, guarded: &GuardedFiles) -> Result<Oid> {
    guarded.write()?;
    let paths = [guarded.committed_paths(), memory::for_checkpoint(lane)].concat();
    Ok(workdir.checkout.stage(&paths)?)
}

/// Takes a snapshot, and returns the first of the files in which it differs from `tree`, Ralph's own aside.
pub fn changed_since(lane: &LaneHandle, workdir: &mut Workdir, tree: &Oid) -> Result<Vec<String>> {
    let now = workdir.checkout.snapshot()?;
    changed_files(lane, workdir.checkout.repo(), tree, &now)
}

/// Returns the first of the files that differ between two trees, Ralph's own aside.
pub fn changed_files(lane: &LaneHandle, repo: &Repo, from: &Oid, to: &Oid) -> Result<Vec<String>> {
    if from == to {
        return Ok(Vec::new());
    }
    let guarded = lane.run.origin.guarded().paths();
    let paths = repo.changes(from, to)?.into_iter().map(|it| it.path);
    let paths = paths.filter(|path| !is_under(&guarded, path) && !state_files::include(path));
    Ok(paths.take(FILES_NAMED).collect())
}
