//! Who will pay for each of a run's agents.

use std::path::Path;

use ralph_ipc::Home;
use ralph_ipc::keys::Keys;
use ralph_model::{Env, Settings};

/// Notes it in `settings`. Agents get the variables of `keys.env` too, so those count. Blocking.
pub fn find_payers(settings: &mut Settings, project: &Path, env: &Env) {
    let env = Home::locate(env)
        .map(|home| Keys::read(&home.keys()))
        .unwrap_or_default()
        .under(env);
    settings.find_payers(|agent| ralph_agent::payer(agent, &env, project));
}
