//! Takes the checkout for a run, leaves it to the user, and takes it back.

use anyhow::{Context, Result};
use ralph_git::Repo;
use ralph_model::event::Dispute;
use ralph_model::settings::RunInput;
use ralph_model::{Env, Event, Oid, StepId, StoryId, text};
use ralph_tasks::progress;

use super::context::{LaneHandle, RecordedPlan, Runner, Workdir, notices};
use super::{FILES_NAMED, finish, memory, outside_changes, snapshot, worktrees};
use crate::decide::Consent;
use crate::failure::SetupError;
use crate::guarded_files::GuardedFiles;
use crate::launch;
use crate::run::InputFile;

/// Takes the checkout, on the run's branch.
pub async fn prepare(lane: &LaneHandle, runner: &Runner, plan: RecordedPlan) -> Result<Vec<Event>> {
    lane.blocking(catch_up).await?;
    if lane.run.has_own_worktree() {
        lane.blocking(build_own_worktree).await?;
        worktrees::set_up(runner).await?;
    }
    let env = runner.operator_env.clone();
    lane.blocking(move |lane| take(lane, &plan, &env)).await
}

/// Brings a new run's branch up to date, since it may have been merged long ago. With `--base` it is made here.
fn catch_up(lane: &LaneHandle) -> Result<()> {
    let origin = &lane.run.origin;
    // A branch that is reviewed is the user's own.
    let is_review = matches!(origin.options.input, RunInput::Review(_));
    if lane.base.is_some() || is_review || ralph_git::find_root(&origin.project).is_none() {
        return Ok(());
    }
    let repo = lane.project_repo()?;
    let start = match (&origin.options.base, &origin.start) {
        (Some(_), Some(start)) => {
            repo.create_branch(&origin.branch, start)?;
            Some(start.clone())
        }
        (Some(_), None) => None,
        (None, _) => repo.head()?,
    };
    Ok(start.map_or(Ok(()), |start| repo.catch_up(&origin.branch, &start))?)
}

/// Reads the plan that a new run with `--base` takes along from the checkout, if it takes any.
fn plan_to_take_along(lane: &LaneHandle) -> Result<Option<GuardedFiles>> {
    let origin = &lane.run.origin;
    let is_new = origin.options.base.is_some() && lane.base.is_none();
    let Some(file) = origin.input.main_file().filter(|_| is_new) else {
        return Ok(None);
    };
    let project = lane.project_repo()?;
    let tip = project.tip(&origin.branch)?;
    let has_its_own = match &tip {
        Some(tip) if origin.start.as_ref() != Some(tip) => {
            project.holds(tip, &file.to_string_lossy())?
        }
        _ => launch::has_the_plan(&project, &origin.options, tip.as_ref(), file)?,
    };
    let read = || GuardedFiles::read(&origin.project, &origin.guarded());
    let guarded = (!has_its_own).then(read).transpose()?;
    Ok(guarded.map(|it| it.rooted_at(&lane.dir)))
}

/// Makes the worktree from the run's branch if that exists, else from the project as it is committed.
fn build_own_worktree(lane: &LaneHandle) -> Result<()> {
    let origin = &lane.run.origin;
    let project = lane.project_repo()?;
    let existing = project.resolve(&format!("refs/heads/{}", origin.branch))?;
    let start = match (&existing, origin.finish().and(lane.base.as_ref())) {
        // A finishing run's branch goes with its worktree.
        (Some(tip), _) | (None, Some(tip)) => tip.clone(),
        (None, None) => project
            .start_point(&origin.branch, &origin.guarded().paths())?
            .context("--worktree needs a commit to start from; make one first")?,
    };
    worktrees::add(lane, &lane.project_repo()?, &start)?;
    if origin.options.base.is_some() && lane.base.is_none() {
        plan_to_take_along(lane)?.map_or(Ok(()), |plan| plan.write_plan())?;
    } else if existing.is_none() || lane.found_guarded().is_err() {
        let in_project = |_| GuardedFiles::read(&origin.project, &origin.guarded());
        let guarded = lane.saved_guarded().or_else(in_project)?;
        guarded.rooted_at(&lane.dir).write()?;
    }
    Ok(())
}

fn take(lane: &LaneHandle, plan: &RecordedPlan, env: &Env) -> Result<Vec<Event>> {
    let run = &lane.run;
    let mut messages = Vec::new();
    if ralph_git::find_root(&lane.dir).is_none() {
        messages.push(format!("made {} a git repository", lane.dir.display()));
        Repo::init(&lane.dir, env)?;
    }
    lock_checkout(lane)?;
    let mut taken_along = None;
    if !run.has_own_worktree() {
        messages.extend(repeat_preflight(lane)?);
        taken_along = plan_to_take_along(lane)?;
    }
    let mut checkout = worktrees::take(lane, lane.repo()?)?;
    taken_along.map_or(Ok(()), |plan| plan.write_plan())?;
    let mut events = worktrees::copy_untracked(lane, &run.settings.copy, &mut checkout)?;
    run.git_setup(checkout.repo()).note()?;
    // In a worktree, what is uncommitted is `setup`'s doing.
    let subject = "chore: keep the changes that were uncommitted when the run began";
    if !run.has_own_worktree() && checkout.commit_pending(subject)?.is_some() {
        messages.push("committed the uncommitted changes first".to_owned());
    }
    if let InputFile::Stories(file) = &run.origin.input {
        let today = jiff::ZonedDateTime::now().date();
        let repo = checkout.repo();
        let committed = |revision: &str| {
            repo.blob(&repo.resolve(revision).ok()??, file.to_str()?)
                .ok()?
        };
        let archived =
            progress::archive_if_new_branch(&lane.dir, file, &run.origin.branch, today, committed)?;
        if let Some(folder) = archived.folder {
            messages.push(format!(
                "archived the last branch's notes in {}",
                folder.display()
            ));
        }
        if !archived.touched.is_empty() {
            checkout.commit_pending("chore: archive the previous branch's notes")?;
        }
    }

    let base = checkout.head()?.context("the run's branch has no commit")?;
    let guarded = lane.found_guarded()?;
    if run.has_own_worktree() && lane.base.is_none() {
        let copy = finish::taken_plan(&run.home, &run.id);
        std::fs::create_dir_all(&copy)
            .with_context(|| format!("cannot make {}", copy.display()))?;
        guarded.clone().rooted_at(&copy).write_plan()?;
    }
    let conventions = run.home.conventions(&run.id);
    lane.project_repo()?
        .keep_untracked_conventions(&base, &conventions)?;
    events.extend(notices(messages));
    // The branch may have been there already, with stories done on it.
    events.extend(plan.changes(&guarded)?);
    events.push(Event::RunPrepared {
        dir: lane.dir.clone(),
        base: base.clone(),
        tree: checkout.snapshot()?,
    });
    lane.open_workdir(checkout, guarded, base)?;
    Ok(events)
}

/// Checks again what the preflight did, since a crash may have come between. Returns messages for the operator.
fn repeat_preflight(lane: &LaneHandle) -> Result<Vec<String>> {
    let repo = lane.repo()?;
    let origin = &lane.run.origin;
    let inherited = launch::require_committed(&repo, &origin.guarded(), origin.options.allow_dirty)
        .map_err(|refusal| SetupError(format!("{refusal:#}")))?;
    let mut messages = Vec::from_iter(inherited.map(|work| {
        let files = text::first_few(&work.files());
        format!(
            "run {} left unfinished work in {files}; it is committed only with work that passes the gates",
            work.run
        )
    }));
    if origin.options.allow_dirty
        && let Some(scaffold) = launch::scaffold(&repo, &origin.guarded(), &origin.options)?
    {
        scaffold.stage(&repo)?;
    }
    // A new branch starts from `HEAD`, and so has its commits.
    let branch = format!("refs/heads/{}", origin.branch);
    if repo.resolve(&branch)?.is_some() {
        messages.extend(repo.save_detached_head()?);
    }
    Ok(messages)
}

/// Takes the run up again after the executor was away.
pub fn recover(lane: &LaneHandle) -> Result<Vec<Event>> {
    let run_dir = lane.run.home.run(&lane.run.id);
    lane.project_repo()?.forget_unfinished_worktrees(&run_dir)?;
    lock_checkout(lane)?;
    Ok(Vec::new())
}

/// Keeps the runs of other state folders out of the project's checkout, until this one has ended.
fn lock_checkout(lane: &LaneHandle) -> Result<()> {
    if lane.run.has_own_worktree() {
        return Ok(());
    }
    launch::lock_checkout(&lane.repo()?, &lane.run.home, &lane.run.id)
}

/// Leaves the checkout to the user, and records how it is left. `story` is the one being worked on there.
pub fn release(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    plan: &RecordedPlan,
    step: StepId,
    story: Option<&StoryId>,
) -> Result<Vec<Event>> {
    // A frozen agent's edits to these must not pass for the user's on resuming.
    let mut events = workdir.restore_git_setup(lane)?;
    let inspection = workdir.guarded.inspect(story);
    events.extend(snapshot::restore_guarded(
        lane, workdir, plan, step, inspection,
    )?);
    let head = workdir.checkout.head()?;
    let head = head.map_or_else(|| lane.base().cloned(), Ok)?;
    let tree = workdir.checkout.snapshot()?;
    workdir.checkout.edits_in_submodules()?;
    workdir.checkout.refresh_guarded()?;
    workdir.checkout.unpin_if_committed()?;
    events.extend(notices(workdir.checkout.describe_ignored_sources()?));
    events.push(workdir.release(lane, head, tree, None)?);
    Ok(events)
}

/// Takes the checkout back, with what the user has done since it was left at `head` and `tree`.
pub fn adopt(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    plan: &RecordedPlan,
    head: Oid,
    tree: Oid,
    consent: Consent,
) -> Result<Vec<Event>> {
    lock_checkout(lane)?;
    let base = lane.base()?;
    if consent == Consent::None
        && let Some(what) = workdir.checkout.obstacle_to_adopting(base, &head)?
    {
        let dispute = Some(Dispute {
            reason: format!("{what}. {}", outside_changes::remedy_for_refs(&lane.run)),
            files: Vec::new(),
        });
        return Ok(vec![Event::CheckoutReleased {
            head,
            tree,
            dispute,
        }]);
    }
    let mut adopted = workdir.checkout.adopt(base, &head, &tree)?;
    // A frozen step is about to go on.
    if lane.workdir.has_jobs() {
        workdir.checkout.heartbeat().start()?;
    }
    let repo = workdir.checkout.repo();
    lane.run.git_setup(repo).note()?;
    let mut guarded = lane.found_guarded()?;
    let mut events = notices(adopted.notes);
    if consent == Consent::AfterDispute {
        let tip = &adopted.base;
        events.extend(outside_changes::reopen_unchecked(
            plan,
            repo,
            base,
            tip,
            &mut guarded,
        )?);
        guarded.write()?;
    }
    events.extend(plan.changes(&guarded)?);
    workdir.set_base(lane, adopted.base.clone(), guarded)?;
    memory::adopt(&lane.run);
    adopted.changed.truncate(FILES_NAMED);
    events.push(Event::CheckoutAdopted {
        base: adopted.base,
        tree: adopted.tree,
        changed: adopted.changed,
    });
    Ok(events)
}
