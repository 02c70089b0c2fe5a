//! Who pays for an agent's turns, and keeping a stray API key from changing that.
//!
//! Each CLI has a module that finds its credentials and ranks them as that CLI does. Only their names leave it.

pub mod claude;
mod codex;
pub mod gemini;
mod opencode;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use ralph_files::encoding;
use ralph_model::Env;
use ralph_model::billing::{Billing, Payer};
use ralph_model::settings::{AgentSpec, Protocol};
use serde_json::Value;

use crate::turn::Turn;

/// An agent, and what it would be started with.
struct AgentSetup<'a> {
    agent: &'a AgentSpec,
    env: &'a Env,
    dir: &'a Path,
}

enum Credentials {
    /// The CLI's own settings say who pays, and no stray variable changes that.
    Settled(Payer),
    Open {
        /// Where a subscription's login is.
        login: Option<String>,
        /// The variables that are set and would be used in place of it, the strongest first.
        keys: Vec<String>,
        /// A variable that must be `true` for the login to be used.
        switch: Option<&'static str>,
    },
}

/// Returns who would pay for a turn of `agent` in `dir`. Blocking.
pub fn payer(agent: &AgentSpec, env: &Env, dir: &Path) -> Payer {
    credentials(agent, env, dir).payer(agent)
}

/// Takes the keys that would outrank a subscription out of the turn's environment, and names them. Blocking.
pub fn enforce(turn: &mut Turn) -> Vec<String> {
    let credentials = credentials(&turn.agent, &turn.env, &turn.dir);
    let payer = credentials.payer(&turn.agent);
    if let Payer::Subscription { .. } = payer
        && let Credentials::Open {
            switch: Some(switch),
            ..
        } = credentials
    {
        turn.policy = turn.policy.clone().set(switch, "true");
    }
    turn.policy = turn.policy.clone().withhold(payer.withheld());
    payer.withheld().to_vec()
}

impl Credentials {
    fn payer(&self, agent: &AgentSpec) -> Payer {
        // A login that is lost in the middle of a run must not hand the bill to a key.
        let began_on_subscription = matches!(agent.payer, Some(Payer::Subscription { .. }));
        let before = began_on_subscription.then_some(Billing::Subscription);
        let (login, keys) = match self {
            Self::Settled(payer) => return payer.clone(),
            Self::Open { login, keys, .. } => (login, keys),
        };
        let subscription = |source: &str| Payer::Subscription {
            source: source.into(),
            withheld: keys.clone(),
        };
        match (agent.billing.or(before), login, keys.first()) {
            (Some(Billing::Api), _, Some(key)) | (None, None, Some(key)) => Payer::ApiKey {
                source: key.clone(),
            },
            (_, Some(login), _) => subscription(login),
            (Some(Billing::Subscription), None, _) => subscription("though Ralph sees no login"),
            (_, None, None) => Payer::Unknown,
        }
    }

    fn open(login: Option<String>, keys: Vec<String>) -> Self {
        Self::Open {
            login,
            keys,
            switch: None,
        }
    }

    fn subscription(source: impl Into<String>) -> Self {
        Self::Settled(Payer::Subscription {
            source: source.into(),
            withheld: Vec::new(),
        })
    }

    fn api_key(source: impl Into<String>) -> Self {
        let source = source.into();
        Self::Settled(Payer::ApiKey { source })
    }

    fn provider(source: impl Into<String>) -> Self {
        let source = source.into();
        Self::Settled(Payer::Provider { source })
    }
}

fn credentials(agent: &AgentSpec, env: &Env, dir: &Path) -> Credentials {
    let cx = &AgentSetup { agent, env, dir };
    match cli_name(agent) {
        "claude" => claude::credentials(cx),
        "codex" => codex::credentials(cx),
        "gemini" => gemini::credentials(cx),
        "opencode" => opencode::credentials(cx),
        _ => Credentials::Settled(Payer::Unknown),
    }
}

/// Returns the first word of the name of the CLI that `agent` runs.
pub fn cli_name(agent: &AgentSpec) -> &str {
    const LAUNCHERS: [&str; 8] = ["npx", "bunx", "pnpx", "pnpm", "yarn", "dlx", "env", "uvx"];
    let program = match agent.protocol {
        // The same CLIs by another route: `claude -p`, `npx @google/gemini-cli --acp`, `codex-acp`.
        Protocol::Text | Protocol::Acp => {
            let words = agent.command.iter();
            let words = words.filter(|word| !word.starts_with('-') && !word.contains('='));
            let mut names = words.filter_map(|word| word.rsplit('/').next());
            names.find(|name| !LAUNCHERS.contains(name))
        }
        protocol => Some(protocol.name()),
    };
    let first = program.and_then(|it| it.split(['-', '@', '.']).next());
    first.unwrap_or_default()
}

/// Who serves an agent's model, as its settings say.
#[derive(Default)]
pub struct Provider {
    /// Empty for the CLI's own vendor.
    pub name: String,
    /// The variables that hold its keys.
    pub keys: Vec<String>,
    pub urls: Vec<String>,
}

/// Returns the provider for a turn of `agent` in `dir`. Blocking.
pub fn provider(agent: &AgentSpec, env: &Env, dir: &Path) -> Provider {
    let cx = &AgentSetup { agent, env, dir };
    // An agent can write the project's settings, so those name no key and no address.
    let dir = Path::new("/dev/null");
    let users = &AgentSetup { agent, env, dir };
    let (mut provider, settings) = match cli_name(agent) {
        "claude" => {
            let settings = claude::settings(users).into_iter();
            (Provider::default(), settings.map(|(_, it)| it).collect())
        }
        "codex" => (Provider::default(), codex::configs(users)),
        "opencode" => (opencode::chosen_provider(cx), opencode::configs(users)),
        _ => (Provider::default(), Vec::new()),
    };
    if let Credentials::Settled(Payer::Provider { source }) = credentials(agent, env, dir) {
        provider.name = source;
    }
    settings.iter().for_each(|it| provider.add_named("", it));
    provider
}

impl Provider {
    /// Adds the keys and addresses that the setting `key` names, or any setting below it.
    fn add_named(&mut self, key: &str, value: &Value) {
        match value {
            // An MCP server's keys are not the model's.
            Value::Object(table) if !key.starts_with("mcp") => {
                table.iter().for_each(|(key, it)| self.add_named(key, it));
            }
            Value::String(text) if key == "env_key" => self.keys.push(text.clone()),
            Value::String(text) => {
                let named = text.split("{env:").skip(1);
                let names = named.filter_map(|rest| Some(rest.split_once('}')?.0.to_owned()));
                self.keys.extend(names);
                if key.to_lowercase().replace('_', "").ends_with("baseurl") {
                    self.urls.push(text.clone());
                }
            }
            _ => {}
        }
    }
}

impl AgentSetup<'_> {
    fn words(&self) -> impl Iterator<Item = &str> {
        self.agent.words().skip(1).map(String::as_str)
    }

    /// Returns what follows each of `flags` on the command line.
    fn values_of(&self, flags: &[&str]) -> Vec<&str> {
        let mut words = self.words();
        let mut values = Vec::new();
        while let Some(word) = words.next() {
            match word.split_once('=') {
                Some((flag, value)) if flags.contains(&flag) => values.push(value),
                None if flags.contains(&word) => values.extend(words.next()),
                _ => {}
            }
        }
        values
    }

    /// Returns those of `names` that are set.
    fn set(&self, names: &[&str]) -> Vec<String> {
        let is_set = |name: &&&str| variable(self.env, name).is_some();
        names.iter().filter(is_set).map(|&it| it.into()).collect()
    }

    /// Returns `path` for people, with `~` for the home folder.
    fn shown(&self, path: &Path) -> String {
        match variable(self.env, "HOME").and_then(|home| path.strip_prefix(home).ok()) {
            Some(inside) => format!("~/{}", inside.display()),
            None => path.display().to_string(),
        }
    }
}

/// Returns a variable's value. All these CLIs take an empty one as not set.
fn variable<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    env.get(name).filter(|value| !value.is_empty())
}

/// Returns the folder that the variable `name` gives, or else `usual` in the home folder.
fn folder(env: &Env, name: &str, usual: &str) -> Option<PathBuf> {
    variable(env, name)
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(variable(env, "HOME")?).join(usual)))
}

/// Reads a file. One that is missing or broken is of no use to a CLI either, so it counts as empty.
fn read(path: &Path) -> String {
    let bytes = path.is_file().then(|| fs::read(path).ok());
    let bytes = bytes.flatten().unwrap_or_default();
    encoding::decode(&bytes).unwrap_or_default().into_owned()
}

/// Parses JSON, with or without comments.
fn parse(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap_or_default()
}

fn read_json(path: &Path) -> Value {
    parse(&read(path))
}

fn is_given(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.is_empty())
}
