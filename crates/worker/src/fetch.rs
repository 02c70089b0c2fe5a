//! From a ticket to a step that can run: fetches its parcel, and finds it a workspace.

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use ralph_fleet::messages::{Outcome, RemoteStep, Ticket};
use ralph_fleet::{Contents, exchange_error};
use ralph_git::Exchange;
use ralph_model::step::StepAction;
use ralph_model::{Env, text};

use crate::live_step::LiveStep;
use crate::program::{Local, Site};
use crate::step::Step;
use crate::workspace::Purpose;
use crate::workspaces::RunFolder;
use crate::{Machine, Unfit, blocking};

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
        folder: &folder,
    };
    let outcome = step.run(activity).await;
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
    machine.require_room()?;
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
