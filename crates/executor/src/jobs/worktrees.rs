//! Worktrees: making them buildable, putting work in them, and leaving none behind.

pub mod dependencies;
pub mod rebuild;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use ralph_git::{Checkout, Copies, Repo};
use ralph_model::policy::Policy;
use ralph_model::turn::Step;
use ralph_model::{Event, LaneId, Oid};
use ralph_process::Program;

use super::command::{self, Ran};
use super::config_version::Reading;
use super::workdir::{Workdir, saved_guarded_files};
use super::{Context, notices, secrets, unless_absent};
use crate::blocking;
use crate::decide::{Assignment, Fault};
use crate::guarded_files::GuardedFiles;

pub async fn furnish(cx: &Arc<Context>, work: Assignment) -> Result<Vec<Event>> {
    let shared = cx.clone();
    let base = work.base.clone();
    let (guarded, is_new) = blocking(move || {
        let cx = &shared;
        // Git does not expect two worktrees to be added at once, and a landing may be rewriting these files.
        cx.checkout.workdir.excluding(|| {
            let guarded = saved_guarded_files(&cx.in_checkout())
                .or_else(|_| GuardedFiles::read(&cx.checkout.dir, &cx.origin.guarded()));
            let guarded = guarded?.rooted_at(&cx.dir);
            let is_new = !is_built(cx);
            if is_new {
                build(cx, &base)?;
                guarded.write()?;
            }
            Ok((guarded, is_new))
        })
    })
    .await?;
    if is_new && !set_up(cx).await? {
        return Ok(Vec::new());
    }
    let cx = cx.clone();
    blocking(move || {
        let mut checkout = if is_new { take(&cx)? } else { cleared(&cx)? };
        let is_in_place = checkout.head()?.as_ref() == Some(&work.base)
            && checkout.snapshot()? == checkout.repo().tree_of(&work.base)?;
        if !is_in_place {
            checkout.reset(&work.base)?;
        }
        if work.tree != work.base {
            checkout.replay(&work.base, &work.tree, &work.base)?;
        }
        guarded.write()?;
        if cx.lane != LaneId::CHECKOUT {
            checkout.reserve_paths_of(&cx.in_checkout().checkout_state())?;
        }
        // The files of a story that is landing are untracked for a moment.
        let mut events = cx
            .checkout
            .workdir
            .excluding(|| copy_untracked(&cx, &mut checkout))?;
        let tree = checkout.snapshot()?;
        cx.workdir
            .put(Workdir::new(&cx, checkout, guarded, work.base.clone())?);
        events.push(Event::WorktreeCreated {
            lane: cx.lane,
            base: work.base,
            tree,
        });
        Ok(events)
    })
    .await
}

/// Whether the lane has a worktree that was set up to the end.
pub fn is_built(cx: &Context) -> bool {
    built_marker(cx).exists() && ralph_git::is_worktree(&cx.dir)
}

/// The file that is there once `setup` has run, and holds the commit that it last ran on.
pub fn built_marker(cx: &Context) -> PathBuf {
    cx.state_dir().join("built")
}

pub fn note_built(cx: &Context) -> Result<()> {
    Ok(fs::write(
        built_marker(cx),
        cx.base.as_ref().map_or("", Oid::as_str),
    )?)
}

/// Makes the lane's worktree and its branch afresh.
pub fn build(cx: &Context, commit: &Oid) -> Result<()> {
    let repo = add_worktree(cx, commit)?;
    if cx.lane != LaneId::CHECKOUT {
        repo.delete_branch(&cx.branch())?;
    }
    Ok(())
}

/// Makes the lane's worktree at `commit`, with the untracked files that `setup` may need. Returns the project.
pub fn add_worktree(cx: &Context, commit: &Oid) -> Result<Repo> {
    let repo = project(cx)?;
    forget(cx)?;
    repo.add_worktree(&cx.dir, commit)?;
    let worktree = repo.open_worktree(&cx.dir)?;
    worktree.supply_submodules(commit)?;
    Copies::with_hooks(&repo, &cx.settings.copy)?.bring_to(&worktree)?;
    Ok(repo)
}

/// Removes what is known of the lane's worktree, which then counts as not built.
fn forget(cx: &Context) -> Result<()> {
    let marker = built_marker(cx);
    let state = cx.checkout_state();
    unless_absent(fs::remove_file(&marker), &marker)?;
    unless_absent(fs::remove_dir_all(&state), &state)
}

/// Gives a worktree those of the project's hooks and other wanted files that it lacks, and keeps them all out of
/// its checkpoints. Does nothing in the project itself.
pub fn copy_untracked(cx: &Context, checkout: &mut Checkout) -> Result<Vec<Event>> {
    if cx.dir == cx.origin.project {
        return Ok(Vec::new());
    }
    let project = project(cx)?;
    let copies = Copies::with_hooks(&project, &cx.settings.copy)?;
    checkout.leave_alone(&copies.files())?;
    copies.bring_to(checkout.repo())?;
    Ok(notices(copies.over_limit()))
}

/// Runs `setup` in a new worktree. False if the job was cancelled.
pub async fn set_up(cx: &Context) -> Result<bool> {
    let Some(command) = &cx.settings.setup else {
        return Ok(true);
    };
    let policy = Policy::setup(&cx.scope(Step::Setup, None));
    let program = Program::script(command, &cx.dir, policy, &cx.operator_env);
    match command::run_one(cx, &program, &format!("setup: {command}")).await? {
        Ran::Passed => Ok(true),
        Ran::Cancelled => Ok(false),
        Ran::Failed(how) => {
            let said = command::last_words(cx).await?;
            Err(Fault::of_tooling(format!(
                "`setup` {how} in a new worktree; fix it in ralph.yml. It ended: {said}"
            )))
        }
    }
}

/// Takes a worktree that has just been set up, so that what `setup` made counts as nobody's work.
pub fn take(cx: &Context) -> Result<Checkout> {
    let repo = open(cx)?;
    let guarded_paths = cx.origin.guarded().paths();
    // The run's settings come from the files as they are before its branch is checked out.
    let is_first = cx.lane == LaneId::CHECKOUT && Reading::last(cx).is_none();
    let launched_with = is_first.then(|| Reading::now(cx)).transpose()?;
    let (mut checkout, _) =
        Checkout::take(repo, &cx.checkout_state(), &cx.branch(), guarded_paths)?;
    if let Some(launched_with) = launched_with {
        Reading::now(cx)?
            .with_contents_of(&launched_with)
            .save(cx)?;
    }
    if cx.dir != cx.origin.project {
        checkout.note_setup_output()?;
    }
    secrets::configure(cx, &mut checkout)?;
    note_built(cx)?;
    Ok(checkout)
}

/// The lane's worktree, with whatever abandoned work it holds saved.
fn cleared(cx: &Context) -> Result<Checkout> {
    let mut checkout = cx.workdir.take_checkout(cx)?;
    save_leftovers(cx, &mut checkout)?;
    Ok(checkout)
}

fn save_leftovers(cx: &Context, checkout: &mut Checkout) -> Result<Option<String>> {
    let committed = checkout
        .head()?
        .map(|head| checkout.repo().tree_of(&head))
        .transpose()?;
    if committed == Some(secrets::last_snapshot(cx, checkout)?) {
        return Ok(None);
    }
    let name = cx.rescue_name("lane", &format!("{}-{}", cx.lane, cx.step));
    Ok(Some(
        checkout.rescue(&name, "Keep the work that was in a worktree")?,
    ))
}

pub fn dismantle(cx: &Context) -> Result<Vec<Event>> {
    let mut saved = None;
    let mut events = Vec::new();
    if is_built(cx) {
        let mut checkout = cx.workdir.take_checkout(cx)?;
        saved = save_leftovers(cx, &mut checkout)?;
        events = notices(checkout.hidden_sources()?);
        checkout.save_personal()?;
        checkout.save_submodule_work("Keep the edits that were in a worktree")?;
        events.extend(notices(checkout.take_notes()));
    }
    let repo = project(cx)?;
    forget(cx)?;
    repo.remove_worktree(&cx.dir)?;
    repo.unpin(&cx.branch())?;
    if cx.lane != LaneId::CHECKOUT {
        repo.delete_branch(&cx.branch())?;
    }
    events.push(Event::WorktreeRemoved {
        lane: cx.lane,
        saved,
    });
    Ok(events)
}

pub fn rebase(cx: &Context, workdir: &mut Workdir, work: &Assignment) -> Result<Vec<Event>> {
    let tip = cx.checkout.tip()?;
    let conflicts = workdir.checkout.replay(&work.base, &work.tree, tip)?;
    let name = cx.rescue_name(work.subject.name(), &format!("conflict-{}", work.attempt));
    let save = || {
        workdir.checkout.repo().save_tree(
            &name,
            &work.tree,
            &work.base,
            "Keep work that met a conflict",
        )
    };
    let saved = (!conflicts.is_empty()).then(save).transpose()?;
    workdir.keep(cx, tip.clone(), workdir.guarded.clone())?;
    Ok(vec![Event::WorkRebased {
        lane: cx.lane,
        base: tip.clone(),
        tree: workdir.checkout.snapshot()?,
        conflicts,
        saved,
    }])
}

/// The lane's working tree: the project itself, or a worktree of it.
pub fn open(cx: &Context) -> Result<Repo> {
    let project = project(cx)?;
    Ok(if cx.dir == cx.origin.project {
        project
    } else {
        project.open_worktree(&cx.dir)?
    })
}

fn project(cx: &Context) -> Result<Repo> {
    Ok(Repo::open(&cx.origin.project, &cx.operator_env)?)
}
