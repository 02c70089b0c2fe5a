//! Fetches a step's parcel, runs the step, and pushes what came of it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ralph_fleet::messages::{Outcome, Phase, RemoteResult, RemoteStep, Ticket};
use ralph_fleet::{Contents, Files, StepName, exchange_error};
use ralph_git::Exchange;
use ralph_model::step::{StepAction, StepEnding, StepResult};
use ralph_model::turn::OutageKind;
use ralph_model::{Env, Oid, text};
use tokio::time::sleep;

use crate::live_step::LiveStep;
use crate::program::{Local, Site};
use crate::workspace::{Changes, Purpose, Workspace, changes_dependencies};
use crate::workspaces::RunFolder;
use crate::{Machine, Unfit, blocking, lock, measure};

/// With less free space than this, a failure may well be the disk's.
const MIN_FREE_BYTES: u64 = 64 << 20;
/// What a shell exits with if it does not find a program.
const NOT_FOUND: i32 = 127;

/// `activity` is the id of this try, and `log` the file for its output.
pub async fn run(
    machine: &Arc<Machine>,
    ticket: &Ticket,
    activity: &str,
    live: &Arc<LiveStep>,
    log: &Path,
) -> Outcome {
    let outcome = try_to_run(machine, ticket, activity, live, log).await;
    outcome.unwrap_or_else(|error| {
        let why = match error.downcast() {
            Ok(Unfit(why)) => why,
            Err(error) => format!("has failed: {error:#}"),
        };
        let why = machine.env.mask().text(&why).into_owned();
        Outcome::Unfit { why, parcel: None }
    })
}

async fn try_to_run(
    machine: &Arc<Machine>,
    ticket: &Ticket,
    activity: &str,
    live: &Arc<LiveStep>,
    log: &Path,
) -> Result<Outcome> {
    machine.exchanges.allow(&ticket.exchange)?;
    let folder = machine.workspaces.of(ticket);
    let fetch = {
        let (machine, folder, ticket) = (machine.clone(), folder.clone(), ticket.clone());
        blocking(move || fetch(&machine, &folder, &ticket))
    };
    let fetched = tokio::select! {
        fetched = fetch => fetched?,
        () = live.job_control.cancelled() => return Ok(Outcome::Stopped),
    };
    let Fetched { env, history, sent } = match fetched {
        Ok(fetched) => fetched,
        Err(why) => return Ok(Outcome::CutOff { why }),
    };
    let is_own = activity
        .rsplit_once('/')
        .is_some_and(|(name, _)| name == sent.message.name.to_string());
    ensure!(is_own, "the parcel is that of another step");

    let variables = sent.message.spec.policy.environment(&Env::default());
    let about = ["RALPH_STORY", "RALPH_STEP"].map(|name| variables.get(name).unwrap_or_default());
    tracing::info!("{activity} begins: {}", text::line(&about.join(" "), 200));

    let purpose = match sent.message.spec.action {
        StepAction::Turn(_) => Purpose::Agents,
        StepAction::Command(_) => Purpose::Gates,
    };
    let workspace = folder.take(purpose, &sent.message.spec.workspace);
    let caches = folder.dir.join(if purpose == Purpose::Agents {
        "caches-of-agents"
    } else {
        "caches-of-gates"
    });
    let local = Local {
        machine,
        live,
        env,
        workspace: &workspace,
        caches,
        log,
    };
    let step = Step {
        site: Site::new(&sent.message, &ticket.exchange, local),
        workspace: Arc::new(Mutex::new(workspace)),
        sent: Arc::new(sent),
        machine,
        ticket,
        live,
        history,
    };
    let outcome = step.run(activity, log).await;
    if let Some(workspace) = Arc::into_inner(step.workspace).and_then(|it| it.into_inner().ok()) {
        match &outcome {
            Ok(_) if workspace.is_ready() => folder.put_back(workspace),
            _ => ralph_process::blocking(move || workspace.remove()).await,
        }
    }
    outcome
}

struct Fetched {
    /// The worker's environment, with its keys as they are now.
    env: Env,
    history: Exchange,
    sent: Contents<RemoteStep>,
}

/// The inner error says why the exchange has not given the parcel. Blocking.
fn fetch(
    machine: &Machine,
    folder: &RunFolder,
    ticket: &Ticket,
) -> Result<Result<Fetched, String>> {
    require_room(machine)?;
    let env = machine.home.with_keys(&machine.env);
    let history = match folder.fetch(ticket, &env) {
        Ok(Some(history)) => history,
        Ok(None) => {
            let url = &ticket.exchange;
            return Ok(Err(format!(
                "the exchange {url} lacks the step; it must be the same repository on every machine"
            )));
        }
        Err(error) => return Ok(Err(exchange_error(&ticket.exchange, &error))),
    };
    machine.exchanges.keep_to(&ticket.exchange)?;
    machine.exchanges.allow(&ticket.exchange)?;
    let sent = Contents::unpack(&history, &ticket.parcel)?;
    Ok(Ok(Fetched { env, history, sent }))
}

/// Blocking.
fn require_room(machine: &Machine) -> Result<()> {
    let disk = nix::sys::statvfs::statvfs(machine.home.root())?;
    if disk.blocks_available().saturating_mul(disk.fragment_size()) < MIN_FREE_BYTES {
        bail!(Unfit(format!(
            "has a full disk; make room in {}",
            machine.home.root().display()
        )));
    }
    Ok(())
}

/// A step that has its parcel and its workspace.
struct Step<'a> {
    machine: &'a Arc<Machine>,
    ticket: &'a Ticket,
    live: &'a Arc<LiveStep>,
    history: Exchange,
    sent: Arc<Contents<RemoteStep>>,
    site: Site,
    workspace: Arc<Mutex<Workspace>>,
}

impl Step<'_> {
    async fn run(&self, activity: &str, log: &Path) -> Result<Outcome> {
        if !self.prepare().await? {
            return Ok(Outcome::Stopped);
        }
        let (site, sent) = (self.site.clone(), self.sent.clone());
        let named = blocking(move || site.store_named_files(&sent.files)).await?;
        let spec = &self.sent.message.spec;
        let is_turn = matches!(spec.action, StepAction::Turn(_));
        let repo = lock(&self.workspace).repo()?.clone();
        let result = tokio::select! {
            result = self.site.run(spec, &repo, &named) => result?,
            never = measure::keep_measuring(self.live, &self.machine.watcher, &repo, self.ticket.timing), if is_turn => match never {},
        };
        *lock(&self.live.tree) = None;
        let is_cancelled = result.ending == StepEnding::Cancelled;
        if self.live.unwanted.is_cancelled() || (is_cancelled && !is_turn) {
            return Ok(Outcome::Stopped);
        }

        let (machine, ticket, env, log) = (
            self.machine.clone(),
            self.ticket.clone(),
            self.site.env.clone(),
            log.to_owned(),
        );
        let packed = self.with_workspace(move |workspace, sent| {
            if !matches!(result.ending, StepEnding::Finished { .. }) {
                require_room(&machine)?;
            }
            let changes = workspace.collect(&sent.message)?;
            let why_unfit = why_unfit(&result, changes.tree == sent.tree);
            let mut returned = returned(sent, &ticket.parcel, result, changes, &env);
            returned.log = std::fs::read(&log).unwrap_or_default();
            let outbox = workspace.outbox(&ticket.exchange, &ticket.parcel)?;
            let parcel = returned.pack(&outbox, &ticket.parcel)?;
            Ok((outbox, parcel, why_unfit))
        });
        let (outbox, parcel, why_unfit) = packed.await?;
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

    /// Gets the workspace ready, and returns false if the step was cancelled meanwhile.
    async fn prepare(&self) -> Result<bool> {
        let (history, sandbox) = (self.history.clone(), self.site.sandbox.clone());
        let project = self
            .sent
            .message
            .places
            .project
            .file_name()
            .context("the project has no name")?;
        let copies = self.machine.home.worker_copies(&project.to_string_lossy());
        let is_due = self
            .with_workspace(move |it, sent| it.prepare(&history, sent, sandbox.as_ref(), &copies));
        let is_due = is_due.await?;
        self.live.enter(Phase::Running);
        let mut has_setup_failed = false;
        if let Some(setup) = self.sent.message.setup.as_ref().filter(|_| is_due) {
            let repo = lock(&self.workspace).repo()?.clone();
            let result = self.site.run(setup, &repo, &[]).await?;
            let how = match result.ending {
                StepEnding::Finished { .. } => None,
                StepEnding::Cancelled => return Ok(false),
                StepEnding::Failed { reason, .. } => Some(reason),
                StepEnding::Out(outage) => Some(outage.message),
                StepEnding::TimedOut => Some("timed out".to_owned()),
            };
            if let Some(how) = how {
                let (history, sent) = (self.history.clone(), self.sent.clone());
                // If the work has changed the dependencies it may be the cause, and the gates will tell.
                if !blocking(move || changes_dependencies(&history, &sent.message.base, &sent.tree))
                    .await?
                {
                    let output = text::line(&text::tail(&result.last_output, 600), 600);
                    bail!(Unfit(format!(
                        "cannot set the project up: `setup` {how}. It ended: {output}"
                    )));
                }
                has_setup_failed = true;
            }
        }
        let env = self.site.env.clone();
        self.with_workspace(move |it, sent| it.open(sent, &env, has_setup_failed))
            .await?;
        Ok(true)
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

/// Says why `result` may be this machine's fault, so that another should try.
fn why_unfit(result: &StepResult, is_unchanged: bool) -> Option<String> {
    match &result.ending {
        StepEnding::Out(outage) if outage.kind == OutageKind::NeedsPerson && is_unchanged => {
            Some(format!("cannot run the agent: {}", outage.message))
        }
        StepEnding::Failed {
            exit_code: Some(NOT_FOUND),
            ..
        } => {
            let last_line = result
                .last_output
                .trim_end()
                .lines()
                .last()
                .unwrap_or_default();
            Some(format!("lacks a program: {}", text::line(last_line, 300)))
        }
        _ => None,
    }
}

/// Puts together what goes back, with none of the secrets of `env`. It has no log yet.
fn returned(
    sent: &Contents<RemoteStep>,
    parcel: &Oid,
    mut result: StepResult,
    changes: Changes,
    env: &Env,
) -> Contents<RemoteResult> {
    let (mut tree, mut files, mut removed_side_files) =
        (sent.tree.clone(), Files::new(), Vec::new());
    if sent.message.returns_changes {
        tree = changes.tree;
        let side_paths = sent.files.keys().filter(|path| path.is_relative());
        removed_side_files.extend(
            side_paths
                .filter(|path| !changes.side_files.contains_key(*path))
                .cloned(),
        );
        let mask = env.mask();
        for (path, content) in changes.side_files {
            if sent.files.get(&path) != Some(&content) {
                let mut masked = mask.stream();
                files.insert(
                    path,
                    [masked.push(&content).into_owned(), masked.flush()].concat(),
                );
            }
        }
        result.notices.extend(
            changes
                .notes
                .iter()
                .map(|note| format!("On a worker: {note}")),
        );
        if !changes.withheld.is_empty() && matches!(result.ending, StepEnding::Finished { .. }) {
            result.ending = StepEnding::failed(format!(
                "left {}, which no commit may hold, so that stayed on its worker. Code should read secrets from the \
                 environment, and what is generated belongs in .gitignore",
                text::first_few(&changes.withheld)
            ));
        }
    }
    let message = RemoteResult {
        result,
        sent: parcel.clone(),
        sent_tree: sent.tree.clone(),
        removed_side_files,
    };
    Contents {
        message,
        tree,
        files,
        log: Vec::new(),
    }
}
