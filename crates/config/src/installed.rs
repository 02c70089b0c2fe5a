//! Which agents this machine has.

use std::path::{Path, PathBuf};

use ralph_model::settings::{AgentSpec, Protocol};
use ralph_model::{Env, Settings, policy, text};

use crate::error::{Error, Location, Result};
use crate::layer::agent::{AgentConfig, known, known_agents};

/// Returns the program that would be started for `agent` in `root`.
pub fn locate(agent: &AgentSpec, root: &Path, env: &Env) -> Option<PathBuf> {
    find(agent.command.first()?, root, env)
}

pub fn find(program: &str, root: &Path, env: &Env) -> Option<PathBuf> {
    which::which_in(program, Some(policy::search_path(env)), root).ok()
}

/// Returns the name of the first known agent that this machine has.
pub fn first_installed(root: &Path, env: &Env) -> Option<&'static str> {
    known_agents()
        .map(Protocol::name)
        .find(|name| find(name, root, env).is_some())
}

pub fn default_agent(root: &Path, env: &Env) -> AgentConfig {
    let name = first_installed(root, env).unwrap_or(Protocol::Claude.name());
    AgentConfig::named(name, Location::default())
}

/// Refuses a run whose agent, or that of a role or step, is missing, and warns of a missing
/// fallback or member.
pub fn check_installed(settings: &Settings, root: &Path, env: &Env) -> Result<Vec<String>> {
    let missing = |agent: &AgentSpec| {
        locate(agent, root, env)
            .is_none()
            .then(|| why_missing(agent, root))
    };
    let member_warning = |(member, agent)| {
        missing(agent)
            .map(|why| format!("{member} will vote by rule, since its agent cannot start: {why}"))
    };
    let of_members = settings.committee.members.iter().filter_map(member_warning);
    // Only the committee's agents run here then.
    if settings.fleet.is_some() {
        return Ok(of_members.collect());
    }
    if let Some(why_missing) = missing(&settings.agent) {
        let others = match first_installed(root, env) {
            Some(name) => format!("use {name}, which is installed, with `--agent {name}`"),
            None => "install codex, gemini or opencode".to_owned(),
        };
        let own = "set `agent: {command: [PROGRAM, FLAG]}` in ralph.yml";
        return Err(Error::new(format!(
            "the agent cannot start: {why_missing}. Or {others}, or {own}"
        )));
    }
    for (purpose, agent) in settings.specialists() {
        if let Some(why_missing) = missing(agent) {
            return Err(Error::new(format!(
                "the agent of the {purpose} cannot start: {why_missing}"
            )));
        }
    }
    let mut warnings = Vec::new();
    for agent in &settings.fallback {
        let warning = |why| format!("the fallback {} cannot start: {why}", agent.name);
        warnings.extend(missing(agent).map(warning));
    }
    warnings.extend(of_members);
    Ok(warnings)
}

/// Returns why `agent` was not found, and the remedy.
fn why_missing(agent: &AgentSpec, root: &Path) -> String {
    let program = agent.command.first().map_or("", String::as_str);
    let name = text::line(program, 1000);
    match known(program).and_then(Protocol::npm_package) {
        Some(package) => {
            format!("`{name}` is not on PATH; install it with `npm install -g {package}`")
        }
        None if !root.join(program).is_file() && program.contains('/') => {
            format!("there is no file `{name}`; correct the path")
        }
        None if program.contains('/') => {
            format!("`{name}` is not executable; run `chmod +x` on it")
        }
        None if root.join(program).is_file() => {
            format!("`{name}` is not on PATH; write `./{name}` for the file in the project")
        }
        None => format!("`{name}` is not on PATH; install it"),
    }
}
