//! Runs a step in its workspace, and pushes what came of it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ralph_fleet::messages::{Outcome, Phase, RemoteStep, Ticket};
use ralph_fleet::{Contents, StepName, exchange_error};
use ralph_git::Exchange;
use ralph_model::step::{StepAction, StepEnding, StepResult};
use ralph_model::{Oid, text};
use tokio::time::sleep;

use crate::live_step::LiveStep;
use crate::program::Site;
use crate::returned::{last_line, returned, why_unfit};
use crate::workspace::{Workspace, changes_dependencies};
use crate::workspaces::RunFolder;
use crate::{Machine, Unfit, blocking, lock, measure};

/// A step that has its parcel and its workspace.
#[derive(Clone)]
pub struct Step<'a> {
    pub machine: &'a Arc<Machine>,
    pub ticket: &'a Ticket,
    pub live: &'a Arc<LiveStep>,
    pub folder: &'a RunFolder,
    pub history: Exchange,
    pub sent: Arc<Contents<RemoteStep>>,
    pub site: Site,
    pub workspace: Arc<Mutex<Workspace>>,
}

/// How far a step has got.
enum Ran {
    /// It was cancelled, and has nothing to show.
    Not,
    /// A gate was not run, since `setup` has failed with this result.
    OnlySetup(StepResult),
    Whole(StepResult),
}

impl Step<'_> {
    pub async fn run(&self, activity: &str) -> Result<Outcome> {
        let (result, has_setup_failed) = match self.execute().await? {
            Ran::Not => return Ok(Outcome::Stopped),
            Ran::OnlySetup(result) => (result, true),
            Ran::Whole(result) => (result, false),
        };
        let failure =
            matches!(result.ending, StepEnding::Failed { .. }).then(|| last_line(&result));
        let (outbox, parcel, why_unfit) = self.pack(result).await?;
        if let Some(failure) = failure
            && !self.is_works_failure(failure, has_setup_failed).await?
        {
            return Ok(Outcome::Stopped);
        }
        tokio::select! {
            () = self.push(outbox, &parcel, activity) => {}
            () = self.live.unwanted.cancelled() => return Ok(Outcome::Stopped),
            () = sleep_after(self.live, self.ticket.timing.lease()) => return Ok(Outcome::Stopped),
        }
        Ok(match why_unfit {
            Some(why) => Outcome::Unfit {
                why,
                parcel: Some(parcel),
            },
            None => Outcome::Done { parcel },
        })
    }

    async fn execute(&self) -> Result<Ran> {
        let spec = &self.sent.message.spec;
        let is_turn = matches!(spec.action, StepAction::Turn(_));
        match self.prepare().await? {
            Some(setup) if setup.ending == StepEnding::Cancelled => return Ok(Ran::Not),
            // An agent can put that right.
            Some(setup) if !is_turn => return Ok(Ran::OnlySetup(setup)),
            _ => {}
        }
        let (site, sent) = (self.site.clone(), self.sent.clone());
        let named = blocking(move || site.store_named_files(&sent.files)).await?;
        let repo = lock(&self.workspace).repo()?.clone();
        let measuring =
            measure::keep_measuring(self.live, &self.machine.watcher, &repo, self.ticket.timing);
        let result = tokio::select! {
            result = self.site.run(spec, &repo, &named) => result?,
            never = measuring, if is_turn => match never {},
        };
        *lock(&self.live.tree) = None;
        if let (StepAction::Command(gate), StepEnding::Finished { .. }) =
            (&spec.action, &result.ending)
        {
            lock(&self.folder.passed).insert(gate.invocation.text());
        }
        let is_void = self.live.unwanted.is_cancelled()
            || (result.ending == StepEnding::Cancelled && !is_turn);
        Ok(if is_void {
            Ran::Not
        } else {
            Ran::Whole(result)
        })
    }

    /// Gets the workspace ready. Returns the result of `setup` if that has not passed and the work may be why, or if it
    /// was cancelled.
    async fn prepare(&self) -> Result<Option<StepResult>> {
        let step = &self.sent.message;
        let (history, sandbox) = (self.history.clone(), self.site.sandbox.clone());
        let project = step
            .places
            .project
            .file_name()
            .context("the project has no name")?;
        let copies = self.machine.home.worker_copies(&project.to_string_lossy());
        let is_due = self
            .with_workspace(move |it, sent| it.prepare(&history, sent, sandbox.as_ref(), &copies));
        let is_due = is_due.await?;
        self.live.enter(Phase::Running);
        let mut failed = None;
        if let Some(setup) = step.setup.as_ref().filter(|_| is_due) {
            let repo = lock(&self.workspace).repo()?.clone();
            let mut result = self.site.run(setup, &repo, &[]).await?;
            let how = match &result.ending {
                StepEnding::Finished { .. } => None,
                StepEnding::Cancelled => return Ok(Some(result)),
                StepEnding::Failed { reason, .. } => Some(reason.clone()),
                StepEnding::Out(outage) => Some(outage.message.clone()),
                StepEnding::TimedOut => Some("timed out".to_owned()),
            };
            if let Some(how) = how {
                let (history, tree) = (self.history.clone(), self.sent.tree.clone());
                let before = step.passes_on.clone().unwrap_or_else(|| step.base.clone());
                if !blocking(move || changes_dependencies(&history, &before, &tree)).await? {
                    let output = text::line(&text::tail(&result.last_output, 600), 600);
                    bail!(Unfit(format!(
                        "cannot set the project up: `setup` {how}. It ended: {output}"
                    )));
                }
                result.ending = StepEnding::Failed {
                    reason: format!(
                        "was not run, since `setup` {how} with the work's dependencies"
                    ),
                    exit_code: Some(1),
                };
                failed = Some(result);
            }
        }
        let (env, has_failed) = (self.site.env.clone(), failed.is_some());
        self.with_workspace(move |it, sent| it.open(sent, &env, has_failed))
            .await?;
        Ok(failed)
    }

    /// Returns the repository with the parcel of `result`, that parcel, and why another worker should try.
    async fn pack(&self, result: StepResult) -> Result<(Exchange, Oid, Option<String>)> {
        let (machine, ticket, site) =
            (self.machine.clone(), self.ticket.clone(), self.site.clone());
        self.with_workspace(move |workspace, sent| {
            if !matches!(result.ending, StepEnding::Finished { .. }) {
                machine.require_room()?;
            }
            let changes = workspace.collect(&sent.message, !result.notices.is_empty())?;
            let why_unfit = why_unfit(&sent.message, &result, changes.tree == sent.tree);
            let mut returned = returned(sent, &ticket.parcel, result, changes, &site.env);
            returned.log = std::fs::read(&site.log).unwrap_or_default();
            let saved = returned
                .message
                .saved
                .iter()
                .map(|(_, commit)| commit.clone());
            let parents = Vec::from_iter([ticket.parcel.clone()].into_iter().chain(saved));
            let outbox = workspace.outbox(&ticket.exchange, &ticket.parcel)?;
            let parcel = returned.pack(&outbox, &parents)?;
            Ok((outbox, parcel, why_unfit))
        })
        .await
    }

    /// Fails unless this machine can pass the gate that has just ended with `last_words`. If it has yet to show that, the
    /// gate is run on files that are known to pass. Returns false if that is cancelled.
    async fn is_works_failure(
        &self,
        mut last_words: String,
        has_setup_failed: bool,
    ) -> Result<bool> {
        let step = &self.sent.message;
        let (StepAction::Command(gate), Some(known)) = (&step.spec.action, &step.passes_on) else {
            return Ok(true);
        };
        if *known != self.sent.tree {
            // A registry that was there earlier may be down now.
            if !has_setup_failed && lock(&self.folder.passed).contains(&gate.invocation.text()) {
                return Ok(true);
            }
            match self.run_on(known).await? {
                Ran::Not => return Ok(false),
                Ran::Whole(control) if matches!(control.ending, StepEnding::Finished { .. }) => {
                    return Ok(true);
                }
                Ran::Whole(control) | Ran::OnlySetup(control) => last_words = last_line(&control),
            }
        }
        bail!(Unfit(format!(
            "fails `{}` on files that pass it elsewhere ({last_words}); give it the program, the variable or the files \
             that it lacks, such as with `setup` or `copy`",
            text::line(&gate.heading, 200)
        )))
    }

    /// Runs the step on `commit` in place of its own files, and out of its log.
    async fn run_on(&self, commit: &Oid) -> Result<Ran> {
        let (history, id) = (self.history.clone(), commit.clone());
        let tree = blocking(move || Ok(history.repo().tree_of(&id)?)).await?;
        let mut control = self.clone();
        control.site.log = self.machine.workspaces.new_log();
        control.sent = Arc::new(Contents {
            message: RemoteStep {
                base: commit.clone(),
                ..self.sent.message.clone()
            },
            tree,
            files: self.sent.files.clone(),
            log: Vec::new(),
        });
        let ran = control.execute().await;
        tokio::fs::remove_file(&control.site.log).await.ok();
        ran
    }

    /// Keeps trying, since the step's work would otherwise be lost.
    async fn push(&self, outbox: Exchange, parcel: &Oid, activity: &str) {
        loop {
            let (outbox, parcel, name) = (
                outbox.clone(),
                parcel.clone(),
                StepName::result_ref(activity),
            );
            let Err(error) = ralph_process::blocking(move || outbox.push(&parcel, &name)).await
            else {
                return;
            };
            let why = exchange_error(&self.ticket.exchange, &error);
            self.live.enter(Phase::CutOff { why });
            sleep(Duration::from_secs(2)).await;
        }
    }

    async fn with_workspace<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Workspace, &Contents<RemoteStep>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (workspace, sent) = (self.workspace.clone(), self.sent.clone());
        blocking(move || work(&mut lock(&workspace), &sent)).await
    }
}

/// Returns `time` after the step has been cancelled.
async fn sleep_after(live: &LiveStep, time: Duration) {
    live.job_control.cancelled().await;
    sleep(time).await;
}
