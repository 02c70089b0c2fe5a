//! Checks that a run's fleet can be reached, and that its project can travel there.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use ralph_fleet::server;
use ralph_git::Repo;
use ralph_ipc::home::with_key_file;
use ralph_model::Env;
use ralph_model::fleet::FleetSettings;
use tokio::runtime::Handle;

/// How long a server that is just starting is waited for.
const STARTUP: Duration = Duration::from_secs(5);

/// Returns a warning if no worker would take the steps. Call it off the runtime.
pub fn require_reachable(
    fleet: &FleetSettings,
    project: &Path,
    env: &Env,
) -> Result<Option<String>> {
    let (env, began) = (with_key_file(env), Instant::now());
    let is_passing =
        |error: &anyhow::Error| error.downcast_ref().is_some_and(server::Error::may_pass);
    loop {
        match Handle::current().block_on(ralph_fleet::check(fleet, project, &env)) {
            Err(error) if is_passing(&error) && began.elapsed() < STARTUP => {
                std::thread::sleep(STARTUP / 20)
            }
            checked => {
                let why = ralph_fleet::why_none_fits(&checked?, &fleet.temporal);
                return Ok(why.map(|why| format!("steps will wait, since {why}")));
            }
        }
    }
}

pub fn require_portable(repo: &Repo) -> Result<()> {
    match repo.why_it_cannot_travel()? {
        Some(why) => bail!("this project cannot run on a fleet: {why}"),
        None => Ok(()),
    }
}
