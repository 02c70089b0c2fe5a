//! What Ralph itself writes into a project: reports, comparisons, and changes to the plan.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use ralph_config::prompt::Template;
use ralph_git::commit_message::Message;
use ralph_model::power::Power;
use ralph_model::{Event, StepId, StoryId, text};
use ralph_tasks::{Removal, Revision};

use super::commit::RUN_TRAILER;
use super::workdir::Workdir;
use super::{Context, planning, research_files, snapshot};
use crate::guarded_files::GuardedFiles;
use crate::workflow::{Amendment, Comparison};

const COMPARISON: Template = Template {
    name: "comparison",
    text: include_str!("prompts/comparison.md"),
};

/// A commit of Ralph's own, ready to be made.
pub struct Draft {
    pub story: Option<StoryId>,
    /// It heads the commit, and is what the operator is told.
    pub summary: String,
    /// By path from the project's root.
    pub documents: Vec<(PathBuf, Vec<u8>)>,
    pub guarded: GuardedFiles,
}

pub fn amend(cx: &Context, workdir: &mut Workdir, amendment: Amendment) -> Result<Vec<Event>> {
    let mut draft = Draft {
        story: None,
        summary: String::new(),
        documents: Vec::new(),
        guarded: workdir.guarded.clone(),
    };
    let mut events = Vec::new();
    match amendment {
        Amendment::Planning(writing) => return planning::write(cx, workdir, draft, writing),
        Amendment::Research { story, report } => {
            let path = research_files::research(&cx.origin.input, &story);
            draft
                .guarded
                .edit_stories(|file| Ok(file.note_research(&story)?))?;
            draft.summary = format!("wrote {}", path.display());
            draft.story = Some(story);
            draft.documents = vec![(path, answer(cx, report)?.into())];
        }
        Amendment::Comparison {
            comparison,
            settles,
        } => compare(cx, &mut draft, &comparison, settles)?,
        Amendment::Revision { story, changes } => {
            events = revise(
                &mut draft,
                &serde_json::from_str::<Vec<Revision>>(&answer(cx, changes)?)?,
            )?;
            draft.story = Some(story);
        }
        Amendment::DropCriterion {
            story,
            criterion,
            reason,
        } => {
            draft.guarded.edit_stories(|file| {
                Ok(file.remove_criterion(&story, &criterion, &reason, Timestamp::now())?)
            })?;
            draft.summary = format!("dropped from {story} the criterion: {criterion}");
        }
    }
    events.extend(commit(cx, workdir, draft)?);
    Ok(events)
}

pub fn answer(cx: &Context, step: StepId) -> Result<String> {
    let path = cx.shared.home.answer(&cx.run, step);
    fs::read_to_string(&path)
        .with_context(|| format!("cannot read an agent's answer in {}", path.display()))
}

fn compare(cx: &Context, draft: &mut Draft, comparison: &Comparison, settles: bool) -> Result<()> {
    let path = research_files::comparison(&cx.origin.input, &comparison.contest);
    let outcome = comparison
        .winner
        .as_ref()
        .map_or("no approach passed".to_owned(), |name| {
            format!("{name} won")
        });
    draft.summary = format!("{outcome}; the comparison is in {}", path.display());
    draft.story.clone_from(&comparison.contest.story);
    if let Some(story) = draft.story.as_ref().filter(|_| settles) {
        draft
            .guarded
            .edit_stories(|file| Ok(file.note_exploration(story, &draft.summary)?))?;
    }
    draft.documents.push((
        path,
        COMPARISON.render(&Default::default(), comparison)?.into(),
    ));
    Ok(())
}

/// Applies a plan review, and returns the petitions for what it may not do by itself.
fn revise(draft: &mut Draft, changes: &[Revision]) -> Result<Vec<Event>> {
    let mut drops = Vec::new();
    draft.guarded.edit_stories(|file| {
        draft.summary = match file.revise(changes, Timestamp::now()) {
            Ok(revised) if revised.applied.is_empty() => {
                drops = revised.drops;
                "the plan stands".to_owned()
            }
            Ok(revised) => {
                *file = revised.file;
                drops = revised.drops;
                format!("changed the plan: {}", text::some_of(&revised.applied))
            }
            Err(why) => format!("the plan stands, as it has changed since its review: {why}"),
        };
        Ok(())
    })?;
    let petition = |Removal {
                        story,
                        criterion,
                        reason,
                    }| Event::VoteRequested {
        power: Power::Drop { story, criterion },
        reason: text::line(&reason, 2_000),
    };
    Ok(drops.into_iter().map(petition).collect())
}

/// Commits `draft` and nothing else. Work that is in the tree stays there, uncommitted.
pub fn commit(cx: &Context, workdir: &mut Workdir, draft: Draft) -> Result<Vec<Event>> {
    let Draft {
        story,
        summary,
        documents,
        guarded,
    } = super::secrets::redact_draft(workdir, draft)?;
    let parent = cx.base()?;
    let work = workdir.checkout.snapshot()?;
    let name = cx.rescue_name("amendment", &cx.step.to_string());
    let has_work = work != workdir.checkout.repo().tree_of(parent)?;
    if has_work {
        workdir.set_aside(
            cx,
            &name,
            "Keep the work that was in flight when the plan was amended",
            parent,
        )?;
    }
    for (path, text) in &documents {
        let is_committed = workdir
            .checkout
            .repo()
            .blob(parent, &path.to_string_lossy())?
            .is_some();
        let path = cx.dir.join(path);
        let kept = write(&path, text, is_committed)
            .with_context(|| format!("cannot write {}", path.display()))?;
        kept.map_or(Ok(()), |kept| workdir.checkout.note_renamed(&path, &kept))?;
    }
    guarded.write()?;
    let message = Message {
        kind: "docs",
        id: "",
        title: &summary,
        body: "",
        trailers: &[(RUN_TRAILER, cx.run.as_str())],
    }
    .text();
    let base = workdir
        .checkout
        .commit_all(&message, &guarded.committed_paths())?;
    if has_work {
        workdir.checkout.replay(parent, &work, &base)?;
    }
    let plan = snapshot::plan_change(cx, &guarded);
    workdir.keep(cx, base.clone(), guarded)?;
    let summary = text::line(&summary, 2_000);
    let tree = workdir.checkout.snapshot()?;
    Ok([Event::ProjectAmended {
        story,
        summary,
        base,
        tree,
    }]
    .into_iter()
    .chain(plan)
    .collect())
}

/// A file that git does not have is never overwritten: it is kept beside the new one, and that name is returned.
fn write(path: &Path, text: &[u8], is_committed: bool) -> std::io::Result<Option<PathBuf>> {
    let mut kept = None;
    if !is_committed && fs::read(path).is_ok_and(|old| old != text) {
        kept = (1..)
            .map(|n| path.with_added_extension(format!("{n}.old")))
            .find(|name| !name.exists());
        kept.iter().try_for_each(|name| fs::rename(path, name))?;
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // It may be a link to somewhere else.
    fs::remove_file(path).ok();
    fs::write(path, text).map(|()| kept)
}
