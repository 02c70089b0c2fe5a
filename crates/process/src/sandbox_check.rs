//! Finding out whether this machine can provide a sandbox.

use std::path::Path;
use std::time::Duration;

use ralph_model::Env;
use ralph_model::policy::Policy;
use ralph_model::sandbox::Sandbox;

use crate::outcome::SpawnError;
use crate::program::Program;
use crate::{light, sandbox};

/// Tries out `sandbox` in `dir`, and fails with the remedy if this machine cannot provide it. Blocking.
pub fn check_sandbox(sandbox: &Sandbox, env: &Env, dir: &Path) -> Result<(), SpawnError> {
    let command = sandbox::idle_command(sandbox, env, dir)?;
    let policy = Policy::tool(Duration::from_mins(1));
    let output = light::output(&Program::exec(command, dir, policy, env))?;
    if output.status.success() {
        return Ok(());
    }
    Err(sandbox::unavailable(&String::from_utf8_lossy(
        &output.stderr,
    )))
}
