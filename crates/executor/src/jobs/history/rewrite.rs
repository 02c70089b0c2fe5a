//! Works out what the branch would hold after an order, changing nothing.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ralph_config::commit_message::CommitMessage;
use ralph_git::Commit;
use ralph_model::planning::PlanFiles;
use ralph_model::power::OrderScope;
use ralph_model::{Event, Oid, StoryId, VoteId, text};
use ralph_tasks::TaskFile;

use super::branch::Branch;
use super::commits::{self, CommitOwners, Marks};
use crate::guarded_files::{GuardedFiles, notes_path};
use crate::store::Journal;
use ralph_model::trailers::RUN_TRAILER;

const COMMITS_NAMED: usize = 50;

/// What an order comes to, on the branch as it stands.
pub enum Outcome {
    /// No file changes, so this event is all of it.
    Recorded(Box<Event>),
    /// Files change that no gate has to see: uncommitted work, or the plan.
    Files(OrderScope),
    Branch(Box<Rewrite>),
}

pub struct Rewrite {
    pub scope: OrderScope,
    /// The commit that a rollback goes to.
    pub target: Option<Oid>,
    pub tree: Oid,
    pub guarded: GuardedFiles,
    pub update: BranchUpdate,
    /// False for a tree that the branch has had before.
    pub needs_gates: bool,
    /// The commits of others that it leaves on the branch, oldest first: `5be1f0a (Subject)`.
    pub kept: Vec<String>,
    /// What the user can do if the gates fail.
    pub remedy: &'static str,
}

pub enum BranchUpdate {
    /// The branch goes to a commit that exists.
    Move(Oid),
    /// The branch gets one more commit, with this message.
    Commit(String),
}

/// Takes out what Ralph did after `to`. Where others have committed since, their commits stay as they are, and one
/// more commit reverts Ralph's.
pub fn rollback(journal: &Journal, branch: &Branch, to: &Oid) -> Result<Rewrite> {
    const REMEDY: &str =
        "roll back to a later checkpoint, or first revert what needs the work that would go";
    let Branch { repo, tip, .. } = branch;
    let owners = CommitOwners::read(journal, &branch.run)?;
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
            let named = format!("{} ({})", commit.id.short(), commit.subject);
            kept.push(text::line(&named, 100));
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
    let (tree, mut guarded) = apply(branch, &changes, &marks)?.map_err(|files| {
        anyhow!(
            "a person or a newer run has since changed {files}, where this would take work out; {REMEDY}"
        )
    })?;
    reopen_research(branch, to, &mut guarded)?;
    let readable = branch.plan.documents_changed(&guarded);
    readable
        .with_context(|| format!("the run has no plan to go on with at commit {}", to.short()))?;

    let mut needs_gates = !changes.is_empty();
    let update = if changes.is_empty() {
        BranchUpdate::Move(tip.clone())
    } else if is_move {
        needs_gates = !(is_checkpoint(branch, to)? || is_start(branch, to)?);
        BranchUpdate::Move(to.clone())
    } else {
        let title = format!("roll back to {}", to.short());
        let body = format!("This takes out what Ralph did after {to}, and keeps what others did.");
        new_commit(branch, "", &title, &body, &marks)
    };
    kept.truncate(COMMITS_NAMED);
    kept.reverse();
    Ok(Rewrite {
        scope: OrderScope::Run,
        target: Some(to.clone()),
        tree,
        guarded,
        update,
        needs_gates,
        kept,
        remedy: REMEDY,
    })
}

fn is_checkpoint(branch: &Branch, commit: &Oid) -> Result<bool> {
    let runs = branch.repo.trailers(&format!("{commit}^!"), RUN_TRAILER)?;
    Ok(!runs.is_empty())
}

/// Whether `commit` is from before the run's work. The gates may fail there, since that is what the work is for.
fn is_start(branch: &Branch, commit: &Oid) -> Result<bool> {
    let runs = branch.repo.trailers(commit.as_str(), RUN_TRAILER)?;
    Ok(runs.iter().all(|(_, run)| run != branch.run.id.as_str())
        && branch.repo.is_ancestor(commit, &branch.tip)?)
}

/// Takes out the checkpoint of one done story.
pub fn revert(journal: &Journal, branch: &Branch, story: &StoryId) -> Result<Rewrite> {
    const REMEDY: &str = "drop what needs it first, or use `ralph rollback --to` or `ralph repair`";
    let checkpoint = commits::checkpoint_of(&branch.repo, &branch.tip, story)?;
    let marks = Marks::reopening(story);
    let owners = CommitOwners::read(journal, &branch.run)?;
    let change = reversal(branch, &owners, &checkpoint)?;
    let (tree, guarded) = apply_to_code(branch, change, &marks)?.map_err(|files| {
        anyhow!(
            "later work builds on {story} in {files}, so it cannot be taken out alone; {REMEDY}"
        )
    })?;
    let body = format!("This takes out {}.", checkpoint.id);
    let update = new_commit(branch, story.as_str(), "drop a story", &body, &marks);
    Ok(Rewrite {
        scope: OrderScope::Branch,
        target: None,
        tree,
        guarded,
        update,
        needs_gates: true,
        kept: Vec::new(),
        remedy: REMEDY,
    })
}

/// Takes back the move from the commit `from` to `base` that `order` made, and keeps all that came after.
/// The plan's files and the notes move too if `scope` is the whole run.
pub fn undo(
    branch: &Branch,
    order: &VoteId,
    [from, base]: [&Oid; 2],
    scope: OrderScope,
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
    for commit in repo.commits(&format!("{from}..{base}"))? {
        marks.remove(&commit);
    }
    for commit in repo.commits(&format!("{base}..{from}"))?.iter().rev() {
        marks.add(commit);
    }
    let stories = branch.guarded.stories().iter();
    let redone: Vec<_> = stories
        .filter(|story| story.done && marks.of(&story.id) == Some(true))
        .map(|it| it.id.as_str())
        .collect();
    if !redone.is_empty() {
        let redone = text::first_few(&redone);
        let base = base.short();
        bail!(
            "the run has since done {redone} again; to have the first version, `ralph rollback --to {base}` first"
        );
    }

    let change = (base.clone(), from.clone());
    let applied = if scope == OrderScope::Run {
        apply(branch, &[change], &marks)?
    } else {
        apply_to_code(branch, change, &marks)?
    };
    let (tree, guarded) = applied.map_err(|files| {
        anyhow!("later work has changed {files}, where this would too; {REMEDY}")
    })?;
    let readable = branch.plan.documents_changed(&guarded);
    readable.context("the run would have no plan to go on with")?;
    let is_as_left = tip == base && !branch.has_edits()?;
    let update = if is_as_left && !repo.is_ancestor(from, base)? {
        BranchUpdate::Move(from.clone())
    } else {
        let title = format!("undo the order {order}");
        let body = format!("This takes back the change from {from} to {base}.");
        new_commit(branch, "", &title, &body, &marks)
    };
    Ok(Rewrite {
        scope,
        target: None,
        tree,
        guarded,
        update,
        needs_gates: !is_as_left,
        kept: Vec::new(),
        remedy: REMEDY,
    })
}

fn new_commit(branch: &Branch, id: &str, title: &str, body: &str, marks: &Marks) -> BranchUpdate {
    let mut trailers: Vec<_> = marks.trailers().collect();
    trailers.push((RUN_TRAILER, branch.run.id.as_str()));
    let message = CommitMessage {
        kind: "revert",
        id,
        title,
        body,
        trailers: &trailers,
    };
    BranchUpdate::Commit(message.text())
}

/// Returns the change that undoes Ralph's part of `commit`, which leaves out what the user has amended into it.
fn reversal(branch: &Branch, owners: &CommitOwners, commit: &Commit) -> Result<(Oid, Oid)> {
    let repo = &branch.repo;
    let original = match owners.original_of(commit) {
        Some(original) => repo.resolve(original.as_str())?,
        None => None,
    };
    let newer = original.unwrap_or_else(|| commit.id.clone());
    let older = match commit.parents.first().filter(|_| newer == commit.id) {
        Some(parent) => Some(parent.clone()),
        None => repo.resolve(&format!("{newer}^"))?,
    };
    Ok((newer, older.context("a checkpoint has no parent")?))
}

/// A tree and Ralph's files to go with it, or else the files that conflict.
type Applied = Result<(Oid, GuardedFiles), String>;

/// Applies `change` to the code. The guarded files stay as they are, but for `marks`.
fn apply_to_code(branch: &Branch, change: (Oid, Oid), marks: &Marks) -> Result<Applied> {
    let (tree, conflicts) = branch.apply(&branch.files, change)?;
    let mut guarded = branch.guarded.clone();
    mark(&mut guarded, marks)?;
    Ok(if conflicts.is_empty() {
        Ok((tree, guarded))
    } else {
        Err(text::first_few(&conflicts))
    })
}

/// Applies `changes` to the code, the plan's files and the notes, which keep their uncommitted edits.
fn apply(branch: &Branch, changes: &[(Oid, Oid)], marks: &Marks) -> Result<Applied> {
    let repo = &branch.repo;
    let ours = &branch.guarded;
    let workspace = branch.run.origin.input.workspace();
    let notes = notes_path(&branch.run.origin.input);
    let documents = workspace.map(PlanFiles::documents).unwrap_or_default();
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
    let is_moving = |path: &Path| documents.iter().chain(tasks).any(|it| it == path);
    conflicts.retain(|path| !branch.is_guarded(path) || is_moving(Path::new(path)));
    if !conflicts.is_empty() {
        return Ok(Err(text::first_few(&conflicts)));
    }
    if guarded.plan() == ours.plan() {
        mark(&mut guarded, marks)?;
    }
    // After approval only the user changes these, though it is a checkpoint that commits the change.
    let approved = branch.plan.planning.iter().filter(|it| it.is_approved());
    let approved = approved.flat_map(|it| [it.workspace.vision(), it.workspace.architecture()]);
    for path in approved.flatten() {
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
    for story in guarded.stories().to_owned() {
        if let Some(done) = marks.of(&story.id).filter(|done| *done != story.done) {
            guarded.mark(&story.id, done)?;
        }
    }
    Ok(())
}

/// Has open stories researched and explored again, since reports and winning approaches go with their commits.
fn reopen_research(branch: &Branch, to: &Oid, guarded: &mut GuardedFiles) -> Result<()> {
    let Some((path, now)) = branch.run.origin.input.path().zip(guarded.plan().cloned()) else {
        return Ok(());
    };
    let earlier = branch.repo.blob(to, &path.to_string_lossy())?;
    let Some(Ok(earlier)) = earlier.map(|bytes| TaskFile::parse_as(path, bytes, &now.layout))
    else {
        return Ok(());
    };
    let mut earlier = earlier.plan().clone();
    earlier
        .stories
        .retain(|story| now.stories.iter().any(|it| it.id == story.id && !it.done));
    guarded.edit_stories(|file| Ok(file.reopen_topics(&earlier)?))
}
