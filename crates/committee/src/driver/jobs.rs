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
use crate::decide::Mind;
use crate::decide::ballot_count::Stage;
use crate::decide::job::{Absence, Answer, Job, Report};
use crate::decide::supervised_run::Case;
use crate::member::{self, Brief, Business, Summons};
use crate::watch::{FileWatcher, Probe};

/// Enough for a member that ignores SIGTERM to be killed.
const LEAVING_LIMIT: Duration = Duration::from_secs(7);

/// A job's work, which reports nothing if it is called off before it has anything to say.
type Work = Pin<Box<dyn Future<Output = Option<Report>> + Send>>;

pub struct Jobs {
    home: Home,
    owner: Owner,
    watcher: Arc<FileWatcher>,
    probes: BTreeMap<RunId, Arc<Probe>>,
    environments: BTreeMap<RunId, Env>,
    /// A job that was called off stays here until its processes have gone.
    leashes: BTreeMap<(RunId, Job), Leash>,
    tasks: JoinSet<((RunId, Job), Option<Report>)>,
    /// What members' jobs report while they run.
    progress: mpsc::UnboundedReceiver<(RunId, Report)>,
    reporter: mpsc::UnboundedSender<(RunId, Report)>,
}

impl Jobs {
    /// Clears away what an earlier committee left behind.
    pub async fn new(home: Home, mind: &Mind) -> Self {
        let owner = Owner::new(home.root(), DaemonKind::Committee.name());
        owner.sweep().await;
        let clones = member::clones(&home);
        if let Err(error) =
            blocking(move || fs::remove_dir_all(clones).or_else(member::ignore_absence)).await
        {
            tracing::warn!("cannot clear {}: {error}", member::clones(&home).display());
        }
        let (probes, environments, leashes, tasks) = Default::default();
        let (reporter, progress) = mpsc::unbounded_channel();
        let watcher = FileWatcher::new(home.root());
        let mut jobs = Self {
            home,
            owner,
            watcher,
            probes,
            environments,
            leashes,
            tasks,
            progress,
            reporter,
        };
        jobs.read_environments(mind).await;
        jobs
    }

    pub async fn read_environments(&mut self, mind: &Mind) {
        for run in Vec::from_iter(mind.cases().map(|case| case.view.run.clone())) {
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

    pub fn has_members_out(&self) -> bool {
        self.leashes
            .keys()
            .any(|(_, job)| matches!(job, Job::Ballot { .. } | Job::Patrol(_)))
    }

    pub fn reconcile(&mut self, mind: &Mind, now: Timestamp) {
        let wanted = mind.jobs(now);
        self.leashes
            .iter()
            .filter(|(key, _)| !wanted.contains(key))
            .for_each(|(_, leash)| leash.cancel());
        for key in wanted {
            if self.leashes.contains_key(&key) {
                continue;
            }
            let leash = Leash::default();
            if let Some(work) = mind
                .case(&key.0)
                .and_then(|case| self.work(case, &key.1, &leash, now))
            {
                self.leashes.insert(key.clone(), leash);
                self.tasks.spawn(async move { (key, work.await) });
            }
        }
        let is_closed = |run: &RunId| mind.case(run).is_none_or(Case::is_closed);
        self.environments.retain(|run, _| !is_closed(run));
        for (_, probe) in self.probes.extract_if(.., |run, _| is_closed(run)) {
            tokio::task::spawn_blocking(move || drop(probe));
        }
    }

    /// Waits for the next job to finish or report progress. Cancelling this loses nothing.
    pub async fn finished(&mut self) -> Result<(RunId, Option<Report>)> {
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
    pub async fn call_off_all(&mut self) -> Vec<(RunId, Report)> {
        self.leashes.values().for_each(Leash::cancel);
        let mut reports = Vec::new();
        while self.has_members_out()
            && let Ok(Ok((run, report))) = timeout(LEAVING_LIMIT, self.finished()).await
        {
            reports.extend(report.map(|report| (run, report)));
        }
        reports
    }

    fn work(&mut self, case: &Case, job: &Job, leash: &Leash, now: Timestamp) -> Option<Work> {
        let home = self.home.clone();
        let leash = leash.clone();
        Some(match job.clone() {
            Job::Measure => {
                let new_probe = || Arc::new(Probe::new(home, self.watcher.clone()));
                let probe = self
                    .probes
                    .entry(case.view.run.clone())
                    .or_insert_with(new_probe);
                let vitals = probe.clone().measure(&case.view, case.look(now));
                Box::pin(async { Some(Report::Measured(vitals.await)) })
            }
            Job::Ballot {
                vote,
                member,
                round,
            } => {
                let sitting = case.sitting(&vote)?;
                let entry = Box::new(sitting.entry.clone());
                let attempt = entry
                    .subject
                    .as_ref()
                    .and_then(|subject| Some(subject.attempt.as_ref()?.id));
                let answer = ask(
                    self.summons(
                        case,
                        member,
                        Business::Ballot {
                            entry,
                            attempt,
                            round,
                        },
                    )?,
                    leash,
                );
                Box::pin(async move {
                    Some(Report::Voted {
                        vote,
                        member,
                        round,
                        answer: answer.await,
                    })
                })
            }
            Job::Patrol(member) => {
                let errand = case.calendar.diaries.get(&member)?.errand.clone()?;
                let answer = ask(
                    self.summons(case, member, Business::Patrol { errand })?,
                    leash,
                );
                Box::pin(async move {
                    Some(Report::Patrolled {
                        member,
                        answer: answer.await,
                    })
                })
            }
            Job::Restart(vote) => {
                let sitting = case.sitting(&vote)?;
                let Stage::Restarting(decision) = &sitting.stage else {
                    return None;
                };
                let checked = decision.check(now);
                let wedged = sitting.executor;
                Box::pin(async move {
                    let result = match checked {
                        Ok(()) => executor_link::restart(&home, wedged).await,
                        Err(invalid) => Err(format!("the decision was not carried out: {invalid}")),
                    };
                    Some(Report::Restarted { vote, result })
                })
            }
            Job::Deliver(vote) => {
                let Stage::Delivering(decision) = &case.sitting(&vote)?.stage else {
                    return None;
                };
                let request = Decide(Box::new(decision.clone()));
                send(home, request, leash, |refusal| Report::Delivered {
                    vote,
                    refusal,
                })
            }
            Job::Post => send(home, case.outbox.front()?.clone(), leash, |_| {
                Report::Posted
            }),
        })
    }

    fn summons(&self, case: &Case, member: Member, business: Business) -> Option<Summons> {
        let notes = case
            .calendar
            .diaries
            .get(&member)?
            .notes
            .iter()
            .cloned()
            .collect();
        Some(Summons {
            home: self.home.clone(),
            owner: self.owner.clone(),
            progress: self.reporter.clone(),
            agent: case.view.settings.members.get(&member)?.clone(),
            env: self.environments.get(&case.view.run).cloned(),
            brief: Brief {
                member,
                business,
                view: case.view.clone(),
                vitals: case.vitals.clone(),
                notes,
            },
        })
    }
}

/// The member's time limit also ends the git that makes its clone. What cannot be cancelled, such as a read from a
/// dead network disk, is left to finish and clean up by itself.
async fn ask<T: Form>(summons: Summons, leash: Leash) -> Answer<T> {
    let limit = summons.brief.view.settings.ballot;
    let asking = tokio::spawn(async move { leash.scope(summons.ask(leash.clone())).await });
    let why = match timeout(limit.saturating_add(LEAVING_LIMIT), asking).await {
        Ok(Ok(answer)) => return answer,
        Ok(Err(error)) => format!("it could not be asked: {error}"),
        Err(_) => format!("no answer within {}", text::duration(limit)),
    };
    Answer {
        reply: Err(Absence::Failed(why)),
        usage: Usage::default(),
    }
}

fn send(
    home: Home,
    request: impl Request<Response = (), Envelope = ExecutorRequest> + Send + Sync + 'static,
    leash: Leash,
    report: impl FnOnce(Option<String>) -> Report + Send + 'static,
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
