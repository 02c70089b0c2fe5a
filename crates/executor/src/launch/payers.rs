//! Who will pay for each of a run's agents.

use std::path::Path;

use ralph_ipc::home::with_key_file;
use ralph_model::{Env, Settings};

/// Notes it in `settings`. Agents get the variables of `keys.env` too, so those count. Blocking.
pub fn find_payers(settings: &mut Settings, project: &Path, env: &Env) {
    let env = with_key_file(env);
    settings.find_payers(|agent| ralph_agent::payer(agent, &env, project));
}
