//! Notices changes to the checkout that no turn explains, and builds on them or hands the checkout to the user.
//!
//! The reflog tells who moved a ref. For files there is only the time: a heartbeat runs while a job is at work in the
//! checkout, and what changed while none was is someone else's. A crash is a gap whose start is less sure.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use ralph_config::commit_message::trailer_value;
use ralph_git::{HeartbeatFile, LastActive, OutsideChanges, RefState, Repo};
use ralph_model::event::Dispute;
use ralph_model::plan::Story;
use ralph_model::{Event, Oid, text};

use super::FILES_NAMED;
use super::context::{LaneHandle, RecordedPlan, RunFacts, StepHandle, Workdir, notice};
use super::workdir_use::WorkdirUse;
use crate::guarded_files::GuardedFiles;
use ralph_model::trailers::STORY_TRAILER;

/// Looks after the run's checkout for the length of one job.
#[derive(Clone)]
pub struct CheckoutWatch {
    pub checkout: LaneHandle,
    pub plan: RecordedPlan,
    pub step: StepHandle,
}

/// Why changes are being looked at.
#[derive(PartialEq)]
enum Trigger {
    BeforeJob,
    /// A job could not work around them, so even a new untracked file may be in its way.
    JobFailed,
}

impl CheckoutWatch {
    /// Runs `job` in `lane`, unless someone else has changed the checkout. The events then say what came of that,
    /// and the job is started again if it is still needed.
    pub async fn around(
        &self,
        lane: &LaneHandle,
        usage: WorkdirUse,
        job: impl Future<Output = Result<Vec<Event>>>,
    ) -> Result<Vec<Event>> {
        let result = if lane.is_checkout() && lane.is_owned && usage != WorkdirUse::Unwatched {
            self.watch_files(usage, job).await
        } else {
            job.await
        };
        match result {
            Err(error) if let Some(ralph_git::Error::ChangedByOthers) = error.downcast_ref() => {
                let watch = self.clone();
                let resolved = self.checkout.blocking(move |checkout| {
                    checkout.lock_workdir_unchecked(|it| watch.resolve(it, Trigger::JobFailed))
                });
                resolved.await?.ok_or(error)
            }
            other => other,
        }
    }

    async fn watch_files(
        &self,
        usage: WorkdirUse,
        job: impl Future<Output = Result<Vec<Event>>>,
    ) -> Result<Vec<Event>> {
        let workdir = &self.checkout.workdir;
        let is_alone = workdir.enter();
        let watch = self.clone();
        let found = crate::blocking(move || if is_alone { watch.check() } else { Ok(None) }).await;
        if usage == WorkdirUse::Reads || !matches!(found, Ok(None)) {
            workdir.exit();
            return match found? {
                Some(events) => Ok(events),
                None => job.await,
            };
        }
        self.heartbeat(HeartbeatFile::start).await;
        let result = tokio::select! {
            result = job => result,
            never = self.keep_beating() => match never {},
            never = self.cancel_on_switch() => match never {},
            never = self.keep_noting_removals() => match never {},
        };
        if workdir.exit() {
            self.heartbeat(HeartbeatFile::stop).await;
        }
        result
    }

    async fn keep_beating(&self) -> Infallible {
        loop {
            self.step.job_control.sleep(HeartbeatFile::INTERVAL).await;
            self.heartbeat(HeartbeatFile::beat).await;
        }
    }

    /// Records which of the user's files the step removes, to tell that from the user's own removals after a crash.
    async fn keep_noting_removals(&self) -> Infallible {
        loop {
            self.step.job_control.sleep(HeartbeatFile::INTERVAL).await;
            let noted = self.checkout.blocking(|lane| {
                let noted = lane.workdir.if_open(|it| it.checkout.record_removals());
                Ok(noted.transpose()?)
            });
            if let Err(error) = noted.await {
                let run = &self.checkout.run.id;
                tracing::debug!("run {run} could not note which files are gone: {error:#}");
            }
        }
    }

    /// Cancels the job once the user has switched branches under it, or it would go on working among their files.
    async fn cancel_on_switch(&self) -> Infallible {
        let job_control = &self.step.job_control;
        while !job_control.is_cancelled() {
            job_control.sleep(HeartbeatFile::INTERVAL).await;
            let switched = self.checkout.blocking(|lane| {
                Ok(lane
                    .workdir
                    .if_open(|it| it.checkout.was_switched_by_user()))
            });
            // Whatever is wrong with git is for the next job to find.
            if let Ok(Some(Ok(true))) = switched.await {
                job_control.cancel();
            }
        }
        std::future::pending().await
    }

    /// Writes to the heartbeat. A lost beat can only make the run pause later, so it fails no job.
    async fn heartbeat(&self, write: fn(&HeartbeatFile) -> ralph_git::Result<()>) {
        let written = self
            .checkout
            .blocking(move |lane| Ok(write(&lane.run.heartbeat())?));
        if let Err(error) = written.await {
            tracing::debug!("run {} missed a heartbeat: {error:#}", self.checkout.run.id);
        }
    }

    /// Deals with what has changed since the last job. Returns `None` if the job can go ahead.
    fn check(&self) -> Result<Option<Vec<Event>>> {
        let lane = &self.checkout;
        if lane.run.has_own_worktree() && !lane.is_built() {
            return Ok(None);
        }
        let was_idle = lane
            .run
            .last_active()
            .leaves_a_gap_before(SystemTime::now());
        lane.lock_workdir_unchecked(|workdir| {
            match workdir.checkout.require_own_refs(lane.base()?) {
                Ok(()) if !was_idle || workdir.checkout.is_head_damaged() => Ok(None),
                Ok(()) | Err(ralph_git::Error::ChangedByOthers) => {
                    self.resolve(workdir, Trigger::BeforeJob)
                }
                Err(error) => Err(error.into()),
            }
        })
    }

    /// Builds on the user's changes, or hands the checkout over. Returns `None` if neither is needed.
    fn resolve(&self, workdir: &mut Workdir, trigger: Trigger) -> Result<Option<Vec<Event>>> {
        let lane = &self.checkout;
        let base = lane.base()?;
        let last = lane.run.last_active();
        let since = last.until();
        let setup = if lane.run.has_own_worktree() {
            None
        } else {
            lane.run
                .git_setup(workdir.checkout.repo())
                .changed_after(since)?
        };
        if setup.is_none() {
            self.step.events.send(workdir.restore_git_setup(lane)?);
        }
        if let RefState::Extended(theirs) = workdir.checkout.ref_state(base)?
            && let Some(events) = self.build_on(workdir, &theirs, since)?
        {
            return Ok(Some(events));
        }

        let found = self.changes(workdir, since)?;
        let newer = workdir.newer_guarded_files(lane, since);
        if found.refs == RefState::Own && newer.is_empty() && setup.is_none() {
            if found.files.is_empty() {
                return Ok(None);
            }
            // Unless a turn that was cut short may have made the files, they are the user's, and need no commit.
            let are_users = matches!(last, LastActive::Stopped(_)) || found.are_all_open;
            if found.are_only_untracked && are_users && trigger == Trigger::BeforeJob {
                workdir.checkout.adopt(base, base, &found.tree)?;
                return Ok(None);
            }
        }
        self.hand_over(workdir, &found, newer, setup).map(Some)
    }

    fn changes(&self, workdir: &mut Workdir, since: SystemTime) -> Result<OutsideChanges> {
        let base = self.checkout.base()?;
        let tree = self.checkout.tree.as_ref().unwrap_or(base);
        Ok(workdir.checkout.outside_changes(base, tree, since)?)
    }

    /// Goes on from the user's commit `theirs`. Returns `None` if it has no task file that the run can read.
    fn build_on(
        &self,
        workdir: &mut Workdir,
        theirs: &Oid,
        since: SystemTime,
    ) -> Result<Option<Vec<Event>>> {
        let lane = &self.checkout;
        let base = lane.base()?;
        let repo = workdir.checkout.repo().clone();
        let Ok((mut guarded, committed)) = workdir.guarded.with_commits(&repo, base, theirs) else {
            return Ok(None);
        };
        let mut events = vec![notice(&format!(
            "The run goes on from your commit {}.",
            theirs.short()
        ))];
        events.extend(reopen_unchecked(
            &self.plan,
            &repo,
            base,
            theirs,
            &mut guarded,
        )?);
        // A committed file is rewritten only if it holds nothing else, which an agent or the user may have added.
        let mut unedited = guarded.files_as_in(&repo, theirs)?;
        unedited.extend(guarded.files_as_in(&repo, base)?);
        let mut others = guarded.changed_files();
        others.retain(|path| !(committed.contains(path) && unedited.contains(path)));
        guarded.write_except(&others)?;

        workdir.checkout.catch_up_with(base, theirs)?;
        let tree = self.changes(workdir, since)?.tree;
        events.extend(self.plan.changes(&guarded)?);
        workdir.set_base(lane, theirs.clone(), guarded)?;
        let changes = repo.changes(base, theirs)?.into_iter();
        events.push(Event::CheckoutAdopted {
            base: theirs.clone(),
            tree,
            changed: changes.map(|it| it.path).take(FILES_NAMED).collect(),
        });
        Ok(Some(events))
    }

    /// Leaves the checkout to the user, with the agent's edits to the guarded files undone, so that all the rest is
    /// the user's. `newer` are the guarded files, and `setup` the file of git's, that changed while no job ran.
    fn hand_over(
        &self,
        workdir: &mut Workdir,
        found: &OutsideChanges,
        mut newer: Vec<PathBuf>,
        setup: Option<String>,
    ) -> Result<Vec<Event>> {
        let lane = &self.checkout;
        let repo = workdir.checkout.repo().clone();
        let name = lane.run.rescue_name("found", &self.step.id.to_string());
        let handed = workdir.checkout.hand_over(lane.base()?, found, &name)?;
        workdir.checkout.suspend_step()?;
        let switched = match workdir
            .checkout
            .head()?
            .filter(|_| found.refs != RefState::Own)
        {
            Some(commit) => workdir.guarded.files_as_in(&repo, &commit)?,
            None => Vec::new(),
        };
        workdir
            .guarded
            .write_except(&[&newer[..], &switched[..]].concat())?;
        newer.retain(|path| !switched.contains(path));
        lane.run.git_setup(&repo).note()?;

        let mut files = found.files.clone();
        files.extend(newer.iter().map(|path| path.display().to_string()));
        files.extend(setup);
        let (what, remedy) = explain(&lane.run, &found.refs, &files, &handed.attempt);
        let left = notice(&format!(
            "left {} as it was found, and saved it in {}: {what}",
            lane.dir.display(),
            text::first_few(&handed.saved)
        ));
        files.extend(handed.unchecked);
        files.truncate(FILES_NAMED);
        let dispute = Dispute {
            reason: text::line(&format!("{what}. {remedy}"), 2_000),
            files,
        };
        let released = workdir.release(lane, handed.head, handed.tree, Some(dispute))?;
        Ok(vec![left, released])
    }
}

/// Says what has changed, and what the user can do about it. `agents` are the files that count as the agent's work.
fn explain(
    run: &RunFacts,
    refs: &RefState,
    files: &[String],
    agents: &[String],
) -> (String, String) {
    let mut what = Vec::new();
    let mut remedy = Vec::new();
    if *refs != RefState::Own {
        what.push(match refs {
            RefState::Moved(how) => how.clone(),
            _ => "a new commit leaves the run without a task file that it can read".to_owned(),
        });
        remedy.push(remedy_for_refs(run));
        if !agents.is_empty() {
            let agents = text::first_few(agents);
            remedy.push(format!("The changes to {agents} count as the agent's"));
        }
    }
    if !files.is_empty() {
        let files = text::first_few(files);
        what.push(format!("{files} changed, and no turn explains that"));
        let outcome = match refs {
            RefState::Own => {
                "`ralph resume` takes those changes as yours: edits get a commit of their own, and new files"
            }
            _ => "New files",
        };
        remedy.push(format!(
            "{outcome} stay untracked. Undo any that are an agent's first"
        ));
    }
    (what.join(", and "), remedy.join(". "))
}

pub fn remedy_for_refs(run: &RunFacts) -> String {
    format!(
        "Finish what you are doing, and commit or stash your edits; `ralph resume` then goes on from the branch {} as \
         it is",
        run.origin.branch
    )
}

/// Unmarks each story in flight that has no checkpoint between the commits `base` and `tip`.
///
/// An agent marks its story to claim it, and the user's commit or edit may have taken that mark along.
pub fn reopen_unchecked(
    plan: &RecordedPlan,
    repo: &Repo,
    base: &Oid,
    tip: &Oid,
    guarded: &mut GuardedFiles,
) -> Result<Vec<Event>> {
    let checkpoints = repo.trailers(&format!("{base}..{tip}"), STORY_TRAILER)?;
    let mut events = Vec::new();
    for id in plan.in_flight.iter() {
        let is_done = |stories: &[Story]| stories.iter().any(|it| it.done && it.id == *id);
        let trailer = trailer_value(id.as_str());
        if !is_done(plan.stories())
            && is_done(guarded.stories())
            && checkpoints.iter().all(|(_, story)| *story != trailer)
        {
            guarded.mark(id, false)?;
            events.push(notice(&format!(
                "{id} was marked as done, perhaps by its agent, and stays open until it has passed its checks"
            )));
        }
    }
    Ok(events)
}
