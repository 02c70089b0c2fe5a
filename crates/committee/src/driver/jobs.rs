//! Keeps the jobs under way the same as those that the mind wants.

use std::collections::BTreeMap;
use std::fs;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use ralph_agent::Form;
use ralph_ipc::request::{Decide, ExecutorRequest, Request};
use ralph_ipc::{DaemonKind, Home, saved_env};
use ralph_model::turn::Usage;
use ralph_model::{Env, Member, RunId, text};
use ralph_process::{Leash, Owner};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::executor_link;
use crate::blocking;
use crate::decide::Committee;
use crate::decide::ballot_count::VoteStage;
use crate::decide::job::{Answer, Job, JobReport, NoAnswer};
use crate::decide::supervised_run::SupervisedRun;
use crate::member::{self, MemberRequest, PromptInput, Purpose};
use crate::watch::{FileWatcher, RunWatcher};

/// Enough for a member that ignores SIGTERM to be killed.
const LEAVING_LIMIT: Duration = Duration::from_secs(7);

/// A job's work, which reports nothing if it is called off before it has anything to say.
type Work = Pin<Box<dyn Future<Output = Option<JobReport>> + Send>>;

pub struct Jobs {
    home: Home,
    owner: Owner,
    watcher: Arc<FileWatcher>,
    run_watchers: BTreeMap<RunId, Arc<RunWatcher>>,
    environments: BTreeMap<RunId, Env>,
    /// A job that was called off stays here until its processes have gone.
    leashes: BTreeMap<(RunId, Job), Leash>,
    tasks: JoinSet<((RunId, Job), Option<JobReport>)>,
    /// What members' jobs report while they run.
    progress: mpsc::UnboundedReceiver<(RunId, JobReport)>,
    reporter: mpsc::UnboundedSender<(RunId, JobReport)>,
}

impl Jobs {
    /// Clears away what an earlier committee left behind.
    pub async fn new(home: Home, committee: &Committee) -> Self {
        let owner = Owner::new(home.root(), DaemonKind::Committee.name());
        owner.sweep().await;
        let clones = member::clones(&home);
        if let Err(error) =
            blocking(move || fs::remove_dir_all(clones).or_else(member::ignore_absence)).await
        {
            tracing::warn!("cannot clear {}: {error}", member::clones(&home).display());
        }
        let (run_watchers, environments, leashes, tasks) = Default::default();
        let (reporter, progress) = mpsc::unbounded_channel();
        let watcher = FileWatcher::new(home.root());
        let mut jobs = Self {
            home,
            owner,
            watcher,
            run_watchers,
            environments,
            leashes,
            tasks,
            progress,
            reporter,
        };
        jobs.read_environments(committee).await;
        jobs
    }

    pub async fn read_environments(&mut self, committee: &Committee) {
        for run in Vec::from_iter(
            committee
                .runs()
                .map(|supervised| supervised.view.run.clone()),
        ) {
            self.read_environment(&run).await;
        }
    }

    /// Keeps a copy for the patrol at the run's end, by when the file has gone.
    pub async fn read_environment(&mut self, run: &RunId) {
        let path = self.home.run_env(run);
        if let Ok(env) = blocking(move || saved_env::load(&path)).await {
            self.environments.insert(run.clone(), env);
        }
    }

    pub fn is_asking_members(&self) -> bool {
        self.leashes
            .keys()
            .any(|(_, job)| matches!(job, Job::Ballot { .. } | Job::Patrol(_)))
    }

    pub fn reconcile(&mut self, committee: &Committee, now: Timestamp) {
        let wanted = committee.jobs(now);
        self.leashes
            .iter()
            .filter(|(key, _)| !wanted.contains(key))
            .for_each(|(_, leash)| leash.cancel());
        for key in wanted {
            if self.leashes.contains_key(&key) {
                continue;
            }
            let leash = Leash::default();
            if let Some(work) = committee
                .supervised(&key.0)
                .and_then(|supervised| self.work(supervised, &key.1, &leash, now))
            {
                self.leashes.insert(key.clone(), leash);
                self.tasks.spawn(async move { (key, work.await) });
            }
        }
        let is_closed = |run: &RunId| {
            committee
                .supervised(run)
                .is_none_or(SupervisedRun::is_closed)
        };
        self.environments.retain(|run, _| !is_closed(run));
        for (_, run_watcher) in self.run_watchers.extract_if(.., |run, _| is_closed(run)) {
            tokio::task::spawn_blocking(move || drop(run_watcher));
        }
    }

    /// Waits for the next job to finish or report progress. Cancelling this loses nothing.
    pub async fn finished(&mut self) -> Result<(RunId, Option<JobReport>)> {
        let joined = tokio::select! {
            // A job's progress must be heard before its end.
            biased;
            Some((run, report)) = self.progress.recv() => return Ok((run, Some(report))),
            Some(joined) = self.tasks.join_next() => joined,
        };
        let (key, report) = joined.context("a job of the committee failed")?;
        self.leashes.remove(&key);
        Ok((key.0, report))
    }

    /// Returns the last reports once every member's processes have gone.
    pub async fn cancel_all(&mut self) -> Vec<(RunId, JobReport)> {
        self.leashes.values().for_each(Leash::cancel);
        let mut reports = Vec::new();
        while self.is_asking_members()
            && let Ok(Ok((run, report))) = timeout(LEAVING_LIMIT, self.finished()).await
        {
            reports.extend(report.map(|report| (run, report)));
        }
        reports
    }

    fn work(
        &mut self,
        supervised: &SupervisedRun,
        job: &Job,
        leash: &Leash,
        now: Timestamp,
    ) -> Option<Work> {
        let home = self.home.clone();
        let leash = leash.clone();
        Some(match job.clone() {
            Job::Measure => {
                let new_watcher = || Arc::new(RunWatcher::new(home, self.watcher.clone()));
                let run_watcher = self
                    .run_watchers
                    .entry(supervised.view.run.clone())
                    .or_insert_with(new_watcher);
                let measurement = run_watcher
                    .clone()
                    .measure(&supervised.view, supervised.look(now));
                Box::pin(async { Some(JobReport::Measured(measurement.await)) })
            }
            Job::Ballot {
                vote,
                member,
                round,
            } => {
                let active = supervised.active_vote(&vote)?;
                let entry = Box::new(active.entry.clone());
                let attempt = entry
                    .subject
                    .as_ref()
                    .and_then(|subject| Some(subject.attempt.as_ref()?.id));
                let answer = ask(
                    self.member_request(
                        supervised,
                        member,
                        Purpose::Ballot {
                            entry,
                            attempt,
                            round,
                        },
                    )?,
                    leash,
                );
                Box::pin(async move {
                    Some(JobReport::Voted {
                        vote,
                        member,
                        round,
                        answer: answer.await,
                    })
                })
            }
            Job::Patrol(member) => {
                let patrol = supervised.schedule.members.get(&member)?.patrol.clone()?;
                let answer = ask(
                    self.member_request(supervised, member, Purpose::Patrol { patrol })?,
                    leash,
                );
                Box::pin(async move {
                    Some(JobReport::Patrolled {
                        member,
                        answer: answer.await,
                    })
                })
            }
            Job::Restart(vote) => {
                let active = supervised.active_vote(&vote)?;
                let VoteStage::Restarting(decision) = &active.stage else {
                    return None;
                };
                let checked = decision.check(now);
                let wedged = active.executor;
                Box::pin(async move {
                    let result = match checked {
                        Ok(()) => executor_link::restart(&home, wedged).await,
                        Err(invalid) => Err(format!("the decision was not carried out: {invalid}")),
                    };
                    Some(JobReport::Restarted { vote, result })
                })
            }
            Job::Deliver(vote) => {
                let VoteStage::Delivering(decision) = &supervised.active_vote(&vote)?.stage else {
                    return None;
                };
                let request = Decide(Box::new(decision.clone()));
                send(home, request, leash, |refusal| JobReport::Delivered {
                    vote,
                    refusal,
                })
            }
            Job::SendUpdate => send(home, supervised.outbox.front()?.clone(), leash, |_| {
                JobReport::UpdateSent
            }),
        })
    }

    fn member_request(
        &self,
        supervised: &SupervisedRun,
        member: Member,
        purpose: Purpose,
    ) -> Option<MemberRequest> {
        let notes = supervised
            .schedule
            .members
            .get(&member)?
            .notes
            .iter()
            .cloned()
            .collect();
        Some(MemberRequest {
            home: self.home.clone(),
            owner: self.owner.clone(),
            progress: self.reporter.clone(),
            agent: supervised.view.settings.members.get(&member)?.clone(),
            env: self.environments.get(&supervised.view.run).cloned(),
            input: PromptInput {
                member,
                purpose,
                view: supervised.view.clone(),
                measurement: supervised.measurement.clone(),
                notes,
            },
        })
    }
}

/// The member's time limit also ends the git that makes its clone. What cannot be cancelled, such as a read from a
/// dead network disk, is left to finish and clean up by itself.
async fn ask<T: Form>(request: MemberRequest, leash: Leash) -> Answer<T> {
    let limit = request.input.view.settings.ballot;
    let asking = tokio::spawn(async move { leash.scope(request.ask(leash.clone())).await });
    let why = match timeout(limit.saturating_add(LEAVING_LIMIT), asking).await {
        Ok(Ok(answer)) => return answer,
        Ok(Err(error)) => format!("it could not be asked: {error}"),
        Err(_) => format!("no answer within {}", text::duration(limit)),
    };
    Answer {
        reply: Err(NoAnswer::Failed(why)),
        usage: Usage::default(),
    }
}

fn send(
    home: Home,
    request: impl Request<Response = (), Envelope = ExecutorRequest> + Send + Sync + 'static,
    leash: Leash,
    report: impl FnOnce(Option<String>) -> JobReport + Send + 'static,
) -> Work {
    Box::pin(async move {
        tokio::select! {
            refusal = executor_link::deliver(&home, &request) => {
                refusal.iter().for_each(|why| tracing::warn!("the executor refused the committee: {why}"));
                Some(report(refusal))
            }
            () = leash.cancelled() => None,
        }
    })
}
