//! What the branch would hold after an order. Nothing is changed here.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use ralph_git::Commit;
use ralph_git::commit_message::Message;
use ralph_model::planning::Workspace;
use ralph_model::{Oid, StoryId, VoteId, text};
use ralph_tasks::TaskFile;

use super::Branch;
use super::commits::{self, Marks, Owners};
use crate::guarded_files::{GuardedFiles, notes_path};
use crate::jobs::commit::RUN_TRAILER;
use crate::jobs::{Context, planning};

const COMMITS_NAMED: usize = 50;

#[derive(Clone)]
pub struct Rewrite {
    pub tree: Oid,
    pub guarded: GuardedFiles,
    pub landing: Landing,
    /// False for a tree that the branch has had before.
    pub needs_gates: bool,
    /// The commits of others that it leaves on the branch, oldest first: `5be1f0a (Subject)`.
    pub kept: Vec<String>,
    /// What a person can do if the gates fail.
    pub remedy: &'static str,
}

#[derive(Clone)]
pub enum Landing {
    /// The branch goes to a commit that exists.
    Move(Oid),
    /// The branch gets one more commit, with this message.
    Commit(String),
}

/// Takes out what Ralph did after `to`. Where others have committed since, their commits stay as they are, and one
/// more commit reverts Ralph's.
pub fn rollback(cx: &Context, branch: &Branch, to: &Oid) -> Result<Rewrite> {
    const REMEDY: &str =
        "roll back to a later checkpoint, or first revert what needs the work that would go";
    let Branch { repo, tip, .. } = branch;
    let owners = Owners::read(cx)?;
    let later = repo.commits(&format!("{to}..{tip}"))?;
    let mut changes = Vec::<(Oid, Oid)>::new();
    let mut marks = Marks::default();
    let mut kept = Vec::new();
    let mut first_parents = HashSet::from([tip]);
    for commit in &later {
        let is_merged_in = !first_parents.contains(&commit.id);
        first_parents.extend(commit.parents.first().filter(|_| !is_merged_in));
        let is_ours = owners.may_take_out(commit, is_merged_in);
        if is_ours {
            marks.remove(commit);
            match (reversal(branch, &owners, commit)?, changes.last_mut()) {
                ((newer, older), Some((_, last))) if *last == newer => *last = older,
                (change, _) => changes.push(change),
            }
        }
        if !is_ours || owners.original_of(commit).is_some() {
            kept.push(text::line(
                &format!("{} ({})", commit.id.short(), commit.subject),
                100,
            ));
        }
    }
    let gained = repo.commits(&format!("{tip}..{to}"))?;
    gained.iter().rev().for_each(|commit| marks.add(commit));

    let is_move = kept.is_empty() && !branch.has_edits()?;
    if is_move {
        changes = vec![(tip.clone(), to.clone())];
    } else if !gained.is_empty() {
        let fork = repo
            .merge_base(tip, to)?
            .context("that commit shares no history with the branch")?;
        changes.push((fork, to.clone()));
    }
    let (tree, mut guarded) = apply(cx, branch, &changes, &marks)?.map_err(|files| {
        anyhow::anyhow!(
            "a person or a newer run has since changed {files}, where this would take work out; {REMEDY}"
        )
    })?;
    reopen_studies(cx, branch, to, &mut guarded)?;
    planning::news(cx, &guarded)
        .with_context(|| format!("the run has no plan to go on with at commit {}", to.short()))?;

    let (landing, needs_gates) = match changes.is_empty() {
        true => (Landing::Move(tip.clone()), false),
        false if is_move => (
            Landing::Move(to.clone()),
            !(is_checkpoint(branch, to)? || is_start(cx, branch, to)?),
        ),
        false => {
            let body =
                format!("This takes out what Ralph did after {to}, and keeps what others did.");
            (
                Landing::Commit(message(
                    cx,
                    "",
                    &format!("roll back to {}", to.short()),
                    &body,
                    &marks,
                )),
                true,
            )
        }
    };
    kept.truncate(COMMITS_NAMED);
    kept.reverse();
    Ok(Rewrite {
        tree,
        guarded,
        landing,
        needs_gates,
        kept,
        remedy: REMEDY,
    })
}

fn is_checkpoint(branch: &Branch, commit: &Oid) -> Result<bool> {
    Ok(!branch
        .repo
        .trailers(&format!("{commit}^!"), RUN_TRAILER)?
        .is_empty())
}

/// Whether `commit` is from before the run's work. The gates may fail there, since that is what the work is for.
fn is_start(cx: &Context, branch: &Branch, commit: &Oid) -> Result<bool> {
    let runs = branch.repo.trailers(commit.as_str(), RUN_TRAILER)?;
    Ok(runs.iter().all(|(_, run)| run != cx.run.as_str())
        && branch.repo.is_ancestor(commit, &branch.tip)?)
}

/// Takes out the checkpoint of one done story.
pub fn revert(cx: &Context, branch: &Branch, story: &StoryId) -> Result<Rewrite> {
    const REMEDY: &str = "drop what needs it first, or use `ralph rollback --to` or `ralph repair`";
    let checkpoint = commits::checkpoint_of(&branch.repo, &branch.tip, story)?;
    let marks = Marks::reopening(story);
    let (tree, guarded) = apply_to_code(
        branch,
        reversal(branch, &Owners::read(cx)?, &checkpoint)?,
        &marks,
    )?
    .map_err(|files| {
        anyhow::anyhow!(
            "later work builds on {story} in {files}, so it cannot be taken out alone; {REMEDY}"
        )
    })?;
    let body = format!("This takes out {}.", checkpoint.id);
    let landing = Landing::Commit(message(cx, story.as_str(), "drop a story", &body, &marks));
    Ok(Rewrite {
        tree,
        guarded,
        landing,
        needs_gates: true,
        kept: Vec::new(),
        remedy: REMEDY,
    })
}

/// Takes back the move from the commit `from` to `base` that `order` made, and keeps all that came after.
/// `with_plan` says whether the plan's files and the notes moved too.
pub fn undo(
    cx: &Context,
    branch: &Branch,
    order: &VoteId,
    [from, base]: [&Oid; 2],
    with_plan: bool,
) -> Result<Rewrite> {
    const REMEDY: &str =
        "take the later work out first, with `ralph rollback --to` or `ralph drop`";
    let Branch { repo, tip, .. } = branch;
    ensure!(
        repo.resolve(from.as_str())?.is_some(),
        "the repository no longer has the commit {}",
        from.short()
    );
    ensure!(
        repo.resolve(base.as_str())?.is_some() && repo.is_ancestor(base, tip)?,
        "the branch has since gone back past {}, where that order left it; undo the later orders first",
        base.short()
    );
    let mut marks = Marks::default();
    repo.commits(&format!("{from}..{base}"))?
        .iter()
        .for_each(|commit| marks.remove(commit));
    repo.commits(&format!("{base}..{from}"))?
        .iter()
        .rev()
        .for_each(|commit| marks.add(commit));
    let stories = branch
        .guarded
        .plan()
        .into_iter()
        .flat_map(|plan| &plan.stories);
    let redone: Vec<_> = stories
        .filter(|story| story.done && marks.of(&story.id) == Some(true))
        .map(|it| it.id.as_str())
        .collect();
    if !redone.is_empty() {
        let redone = text::some_of(&redone);
        let base = base.short();
        bail!(
            "the run has since done {redone} again; to have the first version, `ralph rollback --to {base}` first"
        );
    }

    let change = (base.clone(), from.clone());
    let applied = if with_plan {
        apply(cx, branch, &[change], &marks)?
    } else {
        apply_to_code(branch, change, &marks)?
    };
    let (tree, guarded) = applied.map_err(|files| {
        anyhow::anyhow!("later work has changed {files}, where this would too; {REMEDY}")
    })?;
    planning::news(cx, &guarded).context("the run would have no plan to go on with")?;
    let is_as_left = tip == base && !branch.has_edits()?;
    let landing = match is_as_left && !repo.is_ancestor(from, base)? {
        true => Landing::Move(from.clone()),
        false => {
            let body = format!("This takes back the change from {from} to {base}.");
            Landing::Commit(message(
                cx,
                "",
                &format!("undo the order {order}"),
                &body,
                &marks,
            ))
        }
    };
    Ok(Rewrite {
        tree,
        guarded,
        landing,
        needs_gates: !is_as_left,
        kept: Vec::new(),
        remedy: REMEDY,
    })
}

fn message(cx: &Context, id: &str, title: &str, body: &str, marks: &Marks) -> String {
    let trailers: Vec<_> = marks
        .trailers()
        .chain([(RUN_TRAILER, cx.run.as_str())])
        .collect();
    Message {
        kind: "revert",
        id,
        title,
        body,
        trailers: &trailers,
    }
    .text()
}

/// The change that undoes Ralph's part of `commit`. What a person has amended into it is not in that.
fn reversal(branch: &Branch, owners: &Owners, commit: &Commit) -> Result<(Oid, Oid)> {
    let original = owners
        .original_of(commit)
        .map(|original| branch.repo.resolve(original.as_str()));
    let newer = original
        .transpose()?
        .flatten()
        .unwrap_or_else(|| commit.id.clone());
    let older = match commit.parents.first().filter(|_| newer == commit.id) {
        Some(parent) => parent.clone(),
        None => branch
            .repo
            .resolve(&format!("{newer}^"))?
            .context("a checkpoint has no parent")?,
    };
    Ok((newer, older))
}

/// A tree and Ralph's files to go with it, or else the files that conflict.
type Applied = Result<(Oid, GuardedFiles), String>;

/// Ralph's own files stay as they are, but for `marks`.
fn apply_to_code(branch: &Branch, change: (Oid, Oid), marks: &Marks) -> Result<Applied> {
    let (tree, mut conflicts) = branch.editor().apply(&branch.files, &[change])?;
    conflicts.retain(|path| !branch.is_guarded(path));
    let mut guarded = branch.guarded.clone();
    mark(&mut guarded, marks)?;
    Ok(if conflicts.is_empty() {
        Ok((tree, guarded))
    } else {
        Err(text::some_of(&conflicts))
    })
}

/// The plan's files and the notes move with the code, and keep their uncommitted edits.
fn apply(cx: &Context, branch: &Branch, changes: &[(Oid, Oid)], marks: &Marks) -> Result<Applied> {
    let repo = &branch.repo;
    let ours = &branch.guarded;
    let workspace = cx.origin.input.workspace();
    let notes = notes_path(&cx.origin.input);
    let documents = workspace.map(Workspace::documents).unwrap_or_default();
    // A merge would take lines that were added after the last entry for a conflict with removing that entry.
    let added = ours
        .file(&notes)
        .zip(ours.notes_in(repo, &branch.tip)?)
        .and_then(|(now, then)| now.strip_prefix(&*then));
    let tasks = workspace.map(|workspace| &workspace.tasks);
    // What an attempt has noted in the task file goes with the attempt.
    let edited = documents
        .iter()
        .chain(tasks.filter(|_| !branch.has_attempt))
        .chain(added.is_none().then_some(&notes));
    let edited: Vec<_> = edited
        .filter_map(|path| Some((path.as_path(), ours.file(path)?)))
        .collect();
    let before = branch.editor().with_contents(&branch.files, &edited)?;
    let (tree, mut conflicts) = branch.editor().apply(&before, changes)?;

    let mut guarded = ours.with_plan_moved(repo, &before, &tree)?;
    // While the same PRD is in hand, its markers are all of the task file that has to move.
    let roadmap = workspace.and_then(|workspace| workspace.roadmap.as_ref());
    let tasks = tasks
        .filter(|_| roadmap.is_some_and(|roadmap| guarded.file(roadmap) != ours.file(roadmap)));
    conflicts.retain(|path| {
        !branch.is_guarded(path)
            || documents
                .iter()
                .chain(tasks)
                .any(|it| it == Path::new(path))
    });
    if !conflicts.is_empty() {
        return Ok(Err(text::some_of(&conflicts)));
    }
    if guarded.plan() == ours.plan() {
        mark(&mut guarded, marks)?;
    }
    // After approval only a person changes these, though it is a checkpoint that commits the change.
    let approved = workspace.filter(|_| {
        cx.planning
            .as_ref()
            .is_some_and(|planning| planning.is_approved())
    });
    for path in approved
        .into_iter()
        .flat_map(|workspace| [workspace.vision(), workspace.architecture()])
        .flatten()
    {
        if let Some(theirs) = ours.file(&path).filter(|_| guarded.file(&path).is_some()) {
            guarded.put(&path, Some(theirs.to_vec()))?;
        }
    }
    // If the target has no notes they stay, since they may be older than the run.
    if let Some(moved) = ours.notes_in(repo, &tree)?
        && ours.notes_in(repo, &before)?.as_ref() != Some(&moved)
    {
        let mut joined = [&moved, added.unwrap_or_default()].concat();
        // Older notes may be in UTF-16, to which UTF-8 cannot be appended.
        if joined != moved
            && let Ok(text) = ralph_files::encoding::decode_edited(&moved, &joined)
        {
            joined = text.into_owned().into_bytes();
        }
        guarded.put(&notes, Some(joined))?;
    }
    Ok(Ok((tree, guarded)))
}

fn mark(guarded: &mut GuardedFiles, marks: &Marks) -> Result<()> {
    for story in guarded
        .plan()
        .cloned()
        .iter()
        .flat_map(|plan| &plan.stories)
    {
        if let Some(done) = marks.of(&story.id).filter(|done| *done != story.done) {
            guarded.mark(&story.id, done)?;
        }
    }
    Ok(())
}

/// Reports and winning approaches go with their commits, so a story is studied again.
fn reopen_studies(
    cx: &Context,
    branch: &Branch,
    to: &Oid,
    guarded: &mut GuardedFiles,
) -> Result<()> {
    let Some((path, now)) = cx.origin.input.path().zip(guarded.plan().cloned()) else {
        return Ok(());
    };
    let earlier = branch.repo.blob(to, &path.to_string_lossy())?;
    let Some(Ok(earlier)) = earlier.map(|bytes| TaskFile::parse_as(path, bytes, &now.layout))
    else {
        return Ok(());
    };
    let mut earlier = earlier.plan().clone();
    earlier.stories.retain(|then| {
        now.stories
            .iter()
            .any(|story| story.id == then.id && !story.done)
    });
    guarded.edit_stories(|file| Ok(file.reopen_topics(&earlier)?))
}
