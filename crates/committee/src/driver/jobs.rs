//! Starts and cancels jobs, so that the running ones are those that the committee lists.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use ralph_ipc::request::{Decide, Request};
use ralph_ipc::{DaemonKind, Home};
use ralph_model::reply::JsonReply;
use ralph_model::{Env, Member, RunId, text};
use ralph_process::{JobControl, TreeOwner, blocking};
use ralph_watch::FileWatcher;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{RunTask, executor_link};
use crate::decide::Committee;
use crate::decide::ballot_count::VoteStage;
use crate::decide::job::{Job, JobReport, MemberAnswer};
use crate::decide::supervised_run::SupervisedRun;
use crate::member::{self, MemberRequest, PromptInput, TurnPurpose};
use crate::watch::RunWatcher;

/// Enough for a member that ignores SIGTERM to be killed.
const EXIT_LIMIT: Duration = Duration::from_secs(7);

pub struct Jobs {
    home: Home,
    owner: TreeOwner,
    watcher: Arc<FileWatcher>,
    run_watchers: BTreeMap<RunId, Arc<RunWatcher>>,
    environments: BTreeMap<RunId, Env>,
    /// A cancelled job stays here until its processes have gone.
    running: BTreeMap<(RunId, Job), JobControl>,
    tasks: JoinSet<((RunId, Job), Option<JobReport>)>,
    /// What members' jobs report while they run.
    progress: mpsc::UnboundedReceiver<(RunId, JobReport)>,
    reporter: mpsc::UnboundedSender<(RunId, JobReport)>,
}

impl Jobs {
    /// Ends the processes and deletes the clones that an earlier committee left behind.
    pub async fn new(home: Home, committee: &Committee) -> Self {
        let owner = TreeOwner::new(home.root(), DaemonKind::Committee.name());
        owner.sweep().await;
        let clones = member::clones(&home);
        if let Err(error) = tokio::fs::remove_dir_all(&clones).await
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!("cannot clear {}: {error}", clones.display());
        }

        let (reporter, progress) = mpsc::unbounded_channel();
        let mut jobs = Self {
            watcher: FileWatcher::new(home.root()),
            home,
            owner,
            run_watchers: BTreeMap::new(),
            environments: BTreeMap::new(),
            running: BTreeMap::new(),
            tasks: JoinSet::new(),
            progress,
            reporter,
        };
        jobs.read_environments(committee).await;
        jobs
    }

    pub async fn read_environments(&mut self, committee: &Committee) {
        for run in committee.runs() {
            self.read_environment(&run.view.run).await;
        }
    }

    /// Reads the run's environment. The copy is for the patrol at the run's end, by when the file has gone.
    pub async fn read_environment(&mut self, run: &RunId) {
        let home = self.home.clone();
        let id = run.clone();
        if let Ok(env) = blocking(move || home.load_run_env(&id)).await {
            self.environments.insert(run.clone(), env);
        }
    }

    pub fn is_asking_members(&self) -> bool {
        let mut jobs = self.running.keys();
        jobs.any(|(_, job)| matches!(job, Job::Ballot { .. } | Job::Patrol(_)))
    }

    pub fn reconcile(&mut self, committee: &Committee, now: Timestamp) {
        let listed = committee.jobs(now);
        for (key, job_control) in &self.running {
            if !listed.contains(key) {
                job_control.cancel();
            }
        }
        for key in listed {
            let (id, job) = &key;
            let job_control = JobControl::default();
            if !self.running.contains_key(&key)
                && let Some(run) = committee.run(id)
                && let Some(task) = self.task(run, job, job_control.clone(), now)
            {
                self.running.insert(key.clone(), job_control);
                self.tasks.spawn(async move { (key, task.await) });
            }
        }
        let is_closed = |run: &RunId| committee.run(run).is_none_or(SupervisedRun::is_closed);
        self.environments.retain(|run, _| !is_closed(run));
        for (_, run_watcher) in self.run_watchers.extract_if(.., |run, _| is_closed(run)) {
            tokio::task::spawn_blocking(move || drop(run_watcher));
        }
    }

    /// Waits for the next job to finish or report progress. Cancelling this loses nothing.
    pub async fn next_report(&mut self) -> Result<(RunId, Option<JobReport>)> {
        let joined = tokio::select! {
            // A job's progress must be reported before its end.
            biased;
            Some((run, report)) = self.progress.recv() => return Ok((run, Some(report))),
            Some(joined) = self.tasks.join_next() => joined,
        };
        let (key, report) = joined.context("a job of the committee failed")?;
        self.running.remove(&key);
        Ok((key.0, report))
    }

    /// Cancels every job, and returns the last reports once every member's processes have gone.
    pub async fn cancel_all(&mut self) -> Vec<(RunId, JobReport)> {
        self.running.values().for_each(JobControl::cancel);
        let mut reports = Vec::new();
        while self.is_asking_members()
            && let Ok(Ok((run, report))) = timeout(EXIT_LIMIT, self.next_report()).await
        {
            reports.extend(report.map(|report| (run, report)));
        }
        reports
    }

    /// Returns the future that does `job`. It reports nothing if it is cancelled before it has a result.
    fn task(
        &mut self,
        run: &SupervisedRun,
        job: &Job,
        job_control: JobControl,
        now: Timestamp,
    ) -> Option<RunTask<Option<JobReport>>> {
        let home = self.home.clone();
        Some(match job.clone() {
            Job::Measure => {
                let new = || Arc::new(RunWatcher::new(home, self.watcher.clone()));
                let watcher = self.run_watchers.entry(run.view.run.clone());
                let watcher = watcher.or_insert_with(new).clone();
                let measurement = watcher.measure(&run.view, run.measure_spec(now));
                Box::pin(async { Some(JobReport::Measured(measurement.await)) })
            }
            Job::Ballot {
                vote,
                member,
                round,
            } => {
                let entry = Box::new(run.active_vote(&vote)?.entry.clone());
                let request =
                    self.member_request(run, member, TurnPurpose::Ballot { entry, round })?;
                Box::pin(async move {
                    let answer = ask(request, job_control).await;
                    Some(JobReport::Voted {
                        vote,
                        member,
                        round,
                        answer,
                    })
                })
            }
            Job::Patrol(member) => {
                let patrol = run.schedule.members.get(&member)?.patrol.clone()?;
                let request = self.member_request(run, member, TurnPurpose::Patrol(patrol))?;
                Box::pin(async move {
                    let answer = ask(request, job_control).await;
                    Some(JobReport::Patrolled { member, answer })
                })
            }
            Job::Restart(vote) => {
                let active = run.active_vote(&vote)?;
                let VoteStage::Restarting(decision) = &active.stage else {
                    return None;
                };
                let checked = decision.check(now);
                let hung = active.executor;
                Box::pin(async move {
                    let result = match checked {
                        Ok(()) => executor_link::restart(&home, hung).await,
                        Err(invalid) => Err(format!("the decision was not carried out: {invalid}")),
                    };
                    Some(JobReport::Restarted { vote, result })
                })
            }
            Job::Deliver(vote) => {
                let VoteStage::Delivering(decision) = &run.active_vote(&vote)?.stage else {
                    return None;
                };
                let request = Decide(Box::new(decision.clone()));
                let report = |refusal| JobReport::Delivered { vote, refusal };
                Box::pin(async { send(home, request, job_control).await.map(report) })
            }
            Job::SendUpdate => {
                let sent = send(home, run.outbox.front()?.clone(), job_control);
                Box::pin(async { sent.await.map(|_| JobReport::UpdateSent) })
            }
        })
    }

    fn member_request(
        &self,
        run: &SupervisedRun,
        member: Member,
        purpose: TurnPurpose,
    ) -> Option<MemberRequest> {
        Some(MemberRequest {
            home: self.home.clone(),
            owner: self.owner.clone(),
            progress: self.reporter.clone(),
            agent: run.view.settings.members.get(&member)?.clone(),
            env: self.environments.get(&run.view.run).cloned(),
            input: PromptInput {
                member,
                purpose,
                view: run.view.clone(),
                measurement: run.measurement.clone(),
                notes: run.schedule.members.get(&member)?.notes.clone().into(),
            },
        })
    }
}

/// Asks a member. Its time limit also ends the git that makes its clone. What cannot be cancelled, such as a
/// read from a dead network disk, is left to finish and clean up by itself.
async fn ask<T: JsonReply>(request: MemberRequest, job_control: JobControl) -> MemberAnswer<T> {
    let limit = request.input.view.settings.ballot;
    let asking =
        tokio::spawn(async move { job_control.scope(request.ask(job_control.clone())).await });
    let why = match timeout(limit.saturating_add(EXIT_LIMIT), asking).await {
        Ok(Ok(answer)) => return answer,
        Ok(Err(error)) => format!("it could not be asked: {error}"),
        Err(_) => format!("no answer within {}", text::duration(limit)),
    };
    MemberAnswer::failed(why)
}

/// Returns the executor's refusal if there is one, or `None` if the job is cancelled first.
async fn send(
    home: Home,
    request: impl Request<Response = ()>,
    job_control: JobControl,
) -> Option<Option<String>> {
    tokio::select! {
        refusal = executor_link::deliver(&home, &request) => Some(refusal),
        () = job_control.cancelled() => None,
    }
}
