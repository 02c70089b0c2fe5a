//! ralph-orchestrator's backends, as agents.

use std::path::Path;

use ralph_model::Env;
use ralph_model::settings::Protocol;
use ralph_model::text::shown;

use crate::error::{Result, normalized};
use crate::layer::agent::{AgentConfig, PromptMode, known_agents};
use crate::reader::{Field, Table};
use crate::{installed, ralph_yml};

/// The backends that Ralph does not know by name, and the command lines that run them unattended.
const OTHER_BACKENDS: [(&str, &str); 6] = [
    ("kiro", "kiro-cli chat --no-interactive --trust-all-tools"),
    ("kiro-acp", "kiro-cli acp"),
    ("forge", "forge"),
    ("copilot", "copilot --allow-all-tools"),
    ("pi", "pi -p --no-session"),
    ("roo", "roo --print --ephemeral"),
];

/// The order in which ralph-orchestrator looks for a backend, unless `agent_priority` gives one.
const PRIORITY: [&str; 11] = [
    "claude", "kiro", "kiro-acp", "gemini", "codex", "forge", "amp", "copilot", "opencode", "pi",
    "roo",
];

/// Reads `cli` or a hat's `backend`, in which `name_key` names the backend.
pub fn agent(field: &Field, name_key: &str) -> Result<Option<AgentConfig>> {
    let mut table = field.table()?;
    let backend = table.take(name_key);
    let name_field = backend.as_ref().unwrap_or(field);
    let mut config = AgentConfig {
        place: name_field.place(),
        command: table.read("command", ralph_yml::command)?,
        args: table.read("args", ralph_yml::args)?,
        ..AgentConfig::default()
    };
    let mode = table.take("prompt_mode");
    let flag = table.take("prompt_flag").filter(|flag| !flag.is(&[""]));
    table.finish_leniently()?;

    let is_hat_command = name_key == "type" && config.command.is_some();
    if backend
        .as_ref()
        .map_or(is_hat_command, |backend| backend.is(&["custom"]))
    {
        if config.command.is_none() {
            let cause = format!("is `custom`, which needs `{}.command`; add it", field.path);
            return Err(name_field.error(cause));
        }
        let mode = mode.map_or(Ok(PromptMode::Argument), |mode| {
            mode.choice(&PromptMode::NAMES)
        })?;
        config.prompt = Some(mode);
        match mode {
            PromptMode::Argument => {
                config.prompt_flag = flag.as_ref().map(Field::text).transpose()?
            }
            PromptMode::Stdin => flag.iter().for_each(Field::warn_ignored),
        }
        return Ok(Some(config));
    }
    match backend {
        Some(backend) if !backend.is(&["auto"]) => config = named(name_of(&backend)?, config),
        // Beside a named backend, which is Claude by default, `command` only replaces the program.
        _ if config.command.is_some() => config.name = Some("claude".to_owned()),
        _ => {}
    }
    mode.iter().chain(&flag).for_each(Field::warn_ignored);
    Ok((config.names_a_program() || config.args.is_some()).then_some(config))
}

/// Returns the backend that `field` names, by its own name or by its product's, such as
/// `claude-code`.
fn name_of(field: &Field) -> Result<&'static str> {
    let names = known_agents().map(Protocol::name).chain(["auto", "custom"]);
    let names: Vec<_> = names
        .chain(OTHER_BACKENDS.map(|(name, _)| name))
        .map(|name| (name, name))
        .collect();
    let written = normalized(field.scalar().unwrap_or_default());
    let product = written.strip_suffix("code").or(written.strip_suffix("cli"));
    names
        .iter()
        .find(|(name, _)| Some(*name) == product)
        .map_or_else(|| field.choice(&names), |(name, _)| Ok(*name))
}

/// Returns `config` as the agent of the backend `name`.
fn named(name: &str, mut config: AgentConfig) -> AgentConfig {
    config.name = Some(name.to_owned());
    if let Some((_, line)) = OTHER_BACKENDS.into_iter().find(|(other, _)| *other == name) {
        let mut words = line.split(' ').map(str::to_owned);
        let program = Vec::from_iter(words.next());
        config.command.get_or_insert(program).extend(words);
        match name {
            "kiro-acp" => config.protocol = Some(Protocol::Acp),
            "forge" | "copilot" => config.prompt_flag = Some("-p".to_owned()),
            _ => config.prompt = Some(PromptMode::Argument),
        }
    }
    config
}

/// Reads a hat's `backend`: a name, `{type, args}` or `{command, args}`.
pub fn hat_backend(field: &Field) -> Result<AgentConfig> {
    let inherited = AgentConfig::at(field.place());
    if field.is_table() {
        Ok(agent(field, "type")?.unwrap_or(inherited))
    } else if field.is(&["auto", "custom"]) {
        Ok(inherited)
    } else {
        Ok(named(name_of(field)?, inherited))
    }
}

/// Returns the old flat `agent`, if it names a backend that Ralph's own `agent` would refuse.
pub fn flat_backend(table: &mut Table) -> Result<Option<AgentConfig>> {
    let is_other = |field: &Field| field.is(&OTHER_BACKENDS.map(|(name, _)| name));
    table
        .take_if("agent", is_other)
        .as_ref()
        .map(hat_backend)
        .transpose()
}

/// Returns the backends that `auto` chooses from, if `agent_priority` orders them or `adapters`
/// turns one off.
pub fn priority(table: &mut Table) -> Result<Option<Vec<AgentConfig>>> {
    let mut disabled = Vec::new();
    let mut place = None;
    for (name, field) in table.open("adapters")?.take_all() {
        let mut adapter = field.table()?;
        if adapter.read("enabled", Field::boolean)? == Some(false) {
            disabled.push(normalized(name));
            place = Some(field.place());
        }
        adapter.finish_leniently()?;
    }
    let mut names = Vec::new();
    for item in table.take("agent_priority").iter().flat_map(Field::items) {
        place = Some(item.place());
        match name_of(&item) {
            Ok(name) if PRIORITY.contains(&name) => names.push(name),
            _ => item.warn(format!(
                "has {}, which is no backend here",
                shown(&item.text()?)
            )),
        }
    }
    let Some(place) = place else { return Ok(None) };
    if names.is_empty() {
        names.extend(PRIORITY);
    }
    names.retain(|name| !disabled.contains(&normalized(name)));
    if names.is_empty() {
        return Err(
            place.error("`adapters` turns off every backend of `agent_priority`; enable one")
        );
    }
    let config = |name| named(name, AgentConfig::at(place.clone()));
    Ok(Some(names.into_iter().map(config).collect()))
}

/// Returns the first of `priority` that is installed. If none is, returns the first, so that the
/// error names an agent that the user asked for.
pub fn first_installed(priority: &[AgentConfig], root: &Path, env: &Env) -> Option<AgentConfig> {
    let is_installed = |config: &&AgentConfig| {
        config
            .spec(root, env)
            .is_ok_and(|agent| installed::locate(&agent, root, env).is_some())
    };
    priority
        .iter()
        .find(is_installed)
        .or(priority.first())
        .cloned()
}
