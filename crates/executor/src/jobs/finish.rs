//! Replays another run's work in this run's worktree, and delivers it once it has been checked.

use std::path::Path;

use anyhow::{Context, Result};
use ralph_files::state_files;
use ralph_git::{MergeOutcome, Picked, Replayer, Repo};
use ralph_model::finish::{
    Conflict, FinishMode, FinishProgress, FinishRequest, Replay, StoppedReplay,
};
use ralph_model::hats::Hats;
use ralph_model::{Env, Event, Oid, Settings, text};
use ralph_tasks::progress;

use super::configure::keep_gates;
use super::context::{LaneHandle, Workdir};
use crate::guarded_files::is_under;
use crate::retention::ROLLED_BACK;
use crate::workflow::{FinishStep, ReplayFrom};
use crate::{failpoint, launch};

pub fn carry_out(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    env: &Env,
    step: FinishStep,
) -> Result<Vec<Event>> {
    let request = lane
        .run
        .origin
        .finish()
        .context("this run finishes no other")?;
    match step {
        FinishStep::Replay(from) => replay(lane, workdir, env, request, from),
        FinishStep::Deliver { replay, commit } => {
            let progress = deliver(lane, request, &replay, commit)?;
            Ok(vec![Event::FinishAdvanced { progress }])
        }
    }
}

/// Replays commits up to the first that conflicts, and puts the result in the worktree.
fn replay(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    env: &Env,
    request: &FinishRequest,
    from: ReplayFrom,
) -> Result<Vec<Event>> {
    let repo = lane.project_repo()?;
    let archived = archived_task_file(&repo, request)?;
    let is_archive = |path: &Path| archived.is_some_and(|it| progress::is_archive_of(it, path));
    let replayer = Replayer {
        repo: &repo,
        scratch: &lane.state_dir(),
        is_left_out: &|path| is_note(request, &lane.run.settings, path) || is_archive(path),
    };
    let (replay, mut tip, commits) = starting_point(lane, &replayer, request, from)?;
    for (index, commit) in commits.iter().enumerate() {
        let (files, partial, marked) = match replayer.pick(commit, &tip)? {
            Picked::Tip(new) => {
                tip = new;
                continue;
            }
            Picked::Conflict {
                files,
                partial,
                marked,
            } => (files, partial, marked),
        };
        let guarded = lane.run.origin.guarded().paths();
        if let Some(file) = files.iter().find(|file| is_under(&guarded, file)) {
            let FinishRequest { branch, onto, .. } = request;
            let reason = format!(
                "both sides have changed {file}, which no agent may; rebase {branch} on {onto} yourself, then run \
                 `ralph finish` again"
            );
            let progress = FinishProgress::Obstructed { reason };
            return Ok(vec![Event::FinishAdvanced { progress }]);
        }
        let moved = check_out(lane, workdir, &replay, &partial, &marked)?;
        let subject = repo
            .commits(&format!("{commit}^!"))?
            .pop()
            .map(|it| it.subject);
        let progress = FinishProgress::Stopped(StoppedReplay {
            replay,
            parent: tip,
            conflict: Conflict {
                commit: commit.clone(),
                subject: text::line(&subject.unwrap_or_default(), 200),
                files,
            },
            left: commits[index + 1..].to_vec(),
        });
        return Ok(vec![moved, Event::FinishAdvanced { progress }]);
    }
    let mut events = vec![check_out(lane, workdir, &replay, &tip, &tip)?];
    let tree = repo.tree_of(&tip)?;
    let progress = if tree == repo.tree_of(&replay.onto)? {
        repo.mark_finished(&lane.run.id, &replay.tip, &replay.onto)?;
        FinishProgress::NothingToAdd
    } else {
        events.extend(detect_gates(lane, env)?);
        let commit = tip;
        FinishProgress::Replayed {
            replay,
            commit,
            tree,
        }
    };
    events.push(Event::FinishAdvanced { progress });
    Ok(events)
}

/// Returns the replay, the commit that it has come to, and the commits that are left.
fn starting_point(
    lane: &LaneHandle,
    replayer: &Replayer<'_>,
    request: &FinishRequest,
    from: ReplayFrom,
) -> Result<(Replay, Oid, Vec<Oid>)> {
    let repo = replayer.repo;
    let afresh = |tip, onto: Oid, commits| {
        (
            Replay {
                tip,
                onto: onto.clone(),
            },
            onto,
            commits,
        )
    };
    Ok(match from {
        ReplayFrom::Branch => {
            let branch = &request.branch;
            let onto = launch::onto(repo, request)?;
            let tip = repo.tip(branch)?;
            let tip = tip.with_context(|| {
                format!("the branch {branch} has gone; make it again, then resume")
            })?;
            let commits = repo.commits_to_replay(branch, request.since.as_ref(), &onto)?;
            afresh(tip, onto, commits)
        }
        ReplayFrom::Result(earlier) => {
            let onto = launch::onto(repo, request)?;
            let commits = repo.commits_after(lane.base()?, [&earlier.onto, &onto])?;
            afresh(earlier.tip, onto, commits)
        }
        ReplayFrom::Conflict(mut stopped) => {
            stopped.left.insert(0, stopped.conflict.commit);
            (stopped.replay, stopped.parent, stopped.left)
        }
        ReplayFrom::Resolution(stopped) => {
            let tip =
                replayer.pick_resolved(&stopped.conflict.commit, &stopped.parent, lane.base()?)?;
            (stopped.replay, tip, stopped.left)
        }
    })
}

/// Whether Ralph keeps `path` for itself, so that it is no part of the work.
fn is_note(request: &FinishRequest, settings: &Settings, path: &Path) -> bool {
    let task_file = request.task_file.as_deref();
    let mut hats = settings.hats.iter().flat_map(Hats::all);
    state_files::include(path)
        || path.starts_with(state_files::NOTES_DIR)
        || [None, task_file]
            .into_iter()
            .any(|it| path == state_files::progress_beside(it))
        || hats.any(|hat| hat.scratchpad.as_deref() == Some(path))
}

/// Returns the task file, if its notes are archived beside it. A roadmap's archive holds plans, which are the user's.
fn archived_task_file<'a>(repo: &Repo, request: &'a FinishRequest) -> Result<Option<&'a Path>> {
    let Some((file, tip)) = request.task_file.as_deref().zip(repo.tip(&request.branch)?) else {
        return Ok(None);
    };
    let record = progress::last_branch_file(file);
    Ok(repo.holds(&tip, &record.to_string_lossy())?.then_some(file))
}

/// Moves the worktree to `commit`, with the files of `work`.
fn check_out(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    replay: &Replay,
    commit: &Oid,
    work: &Oid,
) -> Result<Event> {
    if workdir.has_work(lane)? {
        let name = lane.run.rescue_name("replay", lane.base()?.short());
        workdir.checkout.rescue(&name, ROLLED_BACK)?;
    }
    workdir.checkout.reset(commit)?;
    if work != commit {
        workdir.checkout.replay(commit, work, commit)?;
    }
    failpoint::pass("replayed");
    workdir.set_base(lane, commit.clone(), lane.found_guarded()?)?;
    Ok(Event::ProjectAmended {
        story: None,
        summary: format!("replayed the work on commit {}", replay.onto.short()),
        base: commit.clone(),
        tree: workdir.checkout.snapshot()?,
    })
}

/// Finds the gates of a project that configures none. The work may have brought some that the checkout lacks.
fn detect_gates(lane: &LaneHandle, env: &Env) -> Result<Option<Event>> {
    let (origin, old) = (&lane.run.origin, &*lane.run.settings);
    if old.gates_configured {
        return Ok(None);
    }
    let mut found =
        launch::resolve_again(&lane.dir, &origin.options, &origin.input, old, env)?.settings;
    launch::apply_roadmaps_gates(&mut found, &lane.dir)?;
    if found.gates.is_empty() {
        return Ok(None);
    }
    let mut settings = old.clone();
    keep_gates(&found, &mut settings);
    if old.setup.is_none() || old.setup_detected {
        (settings.setup, settings.setup_detected) = (found.setup, found.setup_detected);
    }
    Ok(lane.run.settings_changed(settings))
}

fn deliver(
    lane: &LaneHandle,
    request: &FinishRequest,
    replay: &Replay,
    commit: Oid,
) -> Result<FinishProgress> {
    let project = lane.project_repo()?;
    project.mark_finished(&lane.run.id, &replay.tip, &commit)?;
    match request.mode {
        FinishMode::Merge => merge(lane, project, &request.onto, &replay.onto, commit),
        FinishMode::Pr => Ok(FinishProgress::Delivered { commit }),
    }
}

/// Moves the branch `onto` from `from` to `commit`, unless something is in the way.
fn merge(
    lane: &LaneHandle,
    project: Repo,
    onto: &str,
    from: &Oid,
    commit: Oid,
) -> Result<FinishProgress> {
    let obstructed = |what: String| {
        let reason = format!("{what}, then `ralph resume --run {}`", lane.run.id);
        FinishProgress::Obstructed { reason }
    };
    let mut repo = project;
    if let Some(place) = repo.checkout_of(onto)? {
        repo = lane.open_repo(&place)?;
        let is_a_runs =
            launch::live_holder(&repo)?.is_some() || place.starts_with(lane.run.home.runs());
        if is_a_runs && repo.tip(onto)?.as_ref() == Some(from) {
            let place = place.display();
            return Ok(obstructed(format!(
                "it is checked out in {place}, which another run has; let that run finish"
            )));
        }
    }
    failpoint::pass("merging");
    let outcome = repo.fast_forward(onto, from, &commit)?;
    failpoint::pass("merged");
    Ok(match outcome {
        MergeOutcome::Merged => FinishProgress::Delivered { commit },
        MergeOutcome::Moved => FinishProgress::BaseMoved,
        MergeOutcome::InProgress(operation) => obstructed(format!(
            "a {operation} is in progress on it; finish or abort that"
        )),
        MergeOutcome::InTheWay(files) => obstructed(format!(
            "that would overwrite the uncommitted {} in {}; commit, stash or move that",
            text::first_few(&files),
            repo.root().display()
        )),
    })
}
