//! Replays another run's work in this run's worktree, and delivers it once it has been checked.

mod gates;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ralph_config::commit_message::CommitMessage;
use ralph_files::state_files;
use ralph_git::{MergeOutcome, Picked, Replayer, Repo};
use ralph_ipc::Home;
use ralph_model::finish::{
    Conflict, FinishMode, FinishProgress, FinishRequest, Replay, StoppedReplay,
};
use ralph_model::hats::Hats;
use ralph_model::trailers::{RUN_TRAILER, STORY_TRAILER};
use ralph_model::{Env, Event, LaneId, Oid, RunId, Settings, text};
use ralph_tasks::progress;

use super::base_gates;
use super::context::{LaneHandle, Workdir, notice};
use crate::guarded_files::is_under;
use crate::retention::ROLLED_BACK;
use crate::workflow::{FinishStep, ReplayFrom};
use crate::{failpoint, launch};

/// Returns the folder with the plan's files as `run`, in a worktree, began with them. They may be in no commit.
pub fn taken_plan(home: &Home, run: &RunId) -> PathBuf {
    home.lane_state(run, LaneId::CHECKOUT).join("taken-plan")
}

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
    let is_of_branch = from == ReplayFrom::Branch;
    let (replay, mut tip, commits) = starting_point(lane, &replayer, request, from)?;
    let mut events = Vec::new();
    if is_of_branch {
        events.extend(dropped_changes(&replayer, request, &commits, &replay.onto)?);
    }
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
        events.push(check_out(lane, workdir, &replay, &partial, &marked)?);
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
        events.push(Event::FinishAdvanced { progress });
        return Ok(events);
    }
    events.push(check_out(lane, workdir, &replay, &tip, &tip)?);
    let tree = repo.tree_of(&tip)?;
    let progress = if tree == repo.tree_of(&replay.onto)? {
        repo.mark_finished(&lane.run.id, &replay.tip, &replay.onto)?;
        FinishProgress::NothingToAdd
    } else {
        match base_gates::read(lane, env) {
            Ok(config) => {
                events.extend(gates::choose(lane, env, config.as_ref())?);
                FinishProgress::Replayed {
                    replay,
                    commit: tip,
                    tree,
                }
            }
            Err(error) => FinishProgress::Obstructed {
                reason: format!(
                    "its own gates are not known, since its committed configuration cannot be read: {error:#}"
                ),
            },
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
    let afresh = |tip, onto: Oid, commits| -> Result<_> {
        let commits = replayer.join_up_to_merge(commits, &onto)?;
        Ok((
            Replay {
                tip,
                onto: onto.clone(),
            },
            onto,
            commits,
        ))
    };
    let again = |earlier: Replay, result: &Oid| {
        let onto = launch::onto(repo, request)?;
        let commits = repo.commits_after(result, [&earlier.onto, &onto])?;
        afresh(earlier.tip, onto, commits)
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
            afresh(tip, onto, commits)?
        }
        ReplayFrom::Result(earlier) => again(earlier, lane.base()?)?,
        ReplayFrom::Rewritten { replay, tree } => {
            let message = CommitMessage {
                kind: "chore",
                id: "",
                title: "Keep what the gates wrote",
                body: "",
                trailers: &[(RUN_TRAILER, lane.run.id.as_str())],
            };
            again(
                replay,
                &replayer.commit_of(&tree, lane.base()?, &message.text())?,
            )?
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

/// Returns a notice if work without stories has changed a file of the base's that is taken for Ralph's notes.
fn dropped_changes(
    replayer: &Replayer<'_>,
    request: &FinishRequest,
    commits: &[Oid],
    onto: &Oid,
) -> Result<Option<Event>> {
    let repo = replayer.repo;
    let Some((first, last)) = commits.first().zip(commits.last()) else {
        return Ok(None);
    };
    let Some(start) = repo.resolve(&format!("{first}^"))? else {
        return Ok(None);
    };
    if !repo
        .trailers(&format!("{start}..{last}"), STORY_TRAILER)?
        .is_empty()
    {
        return Ok(None);
    }
    let mut files = Vec::new();
    for change in repo.changes(&start, last)? {
        let path = Path::new(&change.path);
        let is_ralphs = state_files::include(path) || path.starts_with(state_files::NOTES_DIR);
        if (replayer.is_left_out)(path) && !is_ralphs && repo.holds(onto, &change.path)? {
            files.push(change.path);
        }
    }
    let FinishRequest { branch, onto, .. } = request;
    Ok((!files.is_empty()).then(|| {
        notice(&format!(
            "the work's changes to {} are left out, since Ralph keeps notes there; if {onto} needs them, take them \
             from {branch}",
            text::first_few(&files)
        ))
    }))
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
    if workdir.has_work(lane)?
        && workdir.checkout.snapshot()? != workdir.checkout.repo().tree_of(work)?
    {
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

fn deliver(
    lane: &LaneHandle,
    request: &FinishRequest,
    replay: &Replay,
    commit: Oid,
) -> Result<FinishProgress> {
    let project = lane.project_repo()?;
    project.mark_finished(&lane.run.id, &replay.tip, &commit)?;
    match request.mode {
        FinishMode::Merge => merge(lane, project, request, &replay.onto, commit),
        FinishMode::Pr => Ok(FinishProgress::Delivered { commit }),
    }
}

/// Moves the base from `from` to `commit`, unless something is in the way.
fn merge(
    lane: &LaneHandle,
    project: Repo,
    request: &FinishRequest,
    from: &Oid,
    commit: Oid,
) -> Result<FinishProgress> {
    let onto = &request.onto;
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
    let taken = taken_plan(&lane.run.home, &request.run);
    let outcome = repo.fast_forward(onto, from, &commit, &taken)?;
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
