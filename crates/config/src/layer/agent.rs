//! An agent as the layers describe it, and the [`AgentSpec`] that it resolves to.

use std::path::{Path, PathBuf};

use ralph_model::Env;
use ralph_model::billing::{Billing, Price};
use ralph_model::settings::{AgentSpec, PromptVia, Protocol};
use ralph_model::text::{self, shown};

use crate::error::{Location, Placed, Result, nearest};

/// Returns the agents that can be asked for by name. Each has a protocol of its own, named after
/// its program.
pub fn known_agents() -> impl Iterator<Item = Protocol> {
    Protocol::ALL
        .iter()
        .copied()
        .filter(|protocol| protocol.npm_package().is_some())
}

pub fn known(name: &str) -> Option<Protocol> {
    known_agents().find(|known| known.name().eq_ignore_ascii_case(name))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptMode {
    Stdin,
    Argument,
}

impl PromptMode {
    pub const NAMES: [(&str, Self); 3] = [
        ("stdin", Self::Stdin),
        ("argument", Self::Argument),
        ("arg", Self::Argument),
    ];
}

#[derive(Clone, Debug, Default)]
pub struct AgentConfig {
    pub place: Location,
    /// A known agent, or any label for `command`.
    pub name: Option<String>,
    pub command: Option<Vec<String>>,
    pub protocol: Option<Protocol>,
    pub model: Option<Placed<String>>,
    pub args: Option<Vec<String>>,
    pub prompt: Option<PromptMode>,
    pub prompt_flag: Option<String>,
    pub billing: Option<Billing>,
    pub price: Option<Price>,
}

impl AgentConfig {
    /// Returns a description that leaves everything to the layers below.
    pub fn at(place: Location) -> Self {
        Self {
            place,
            ..Self::default()
        }
    }

    pub fn named(name: &str, place: Location) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..Self::at(place)
        }
    }

    pub fn acp(command: Vec<String>, place: Location) -> Self {
        Self {
            command: Some(command),
            protocol: Some(Protocol::Acp),
            ..Self::at(place)
        }
    }

    pub fn known(&self) -> Option<Protocol> {
        known(self.name.as_deref()?)
    }

    pub fn names_a_program(&self) -> bool {
        self.name.is_some() || self.command.is_some()
    }

    /// Takes what it lacks from `below`, unless that is another agent, whose model and flags would
    /// not suit.
    pub fn over(self, below: Self) -> Self {
        let is_same = match (&self.name, &self.command) {
            (Some(name), _) => below
                .name
                .as_ref()
                .is_some_and(|other| other.eq_ignore_ascii_case(name)),
            (None, Some(_)) => self.command == below.command,
            (None, None) => true,
        };
        if !is_same {
            return self;
        }
        // Another model has another price.
        let keeps_price = self.model.is_none() || below.model.is_none();
        let keeps_flag = self.prompt != Some(PromptMode::Stdin);
        Self {
            billing: self.billing.or(below.billing),
            name: self.name.or(below.name),
            command: self.command.or(below.command),
            protocol: self.protocol.or(below.protocol),
            model: self.model.or(below.model),
            args: self.args.or(below.args),
            place: self.place,
            price: self.price.or(below.price.filter(|_| keeps_price)),
            prompt: self
                .prompt
                .or(below.prompt.filter(|_| self.prompt_flag.is_none())),
            prompt_flag: self
                .prompt_flag
                .or(below.prompt_flag.filter(|_| keeps_flag)),
        }
    }

    /// Returns the program and its first arguments, as written.
    pub fn words(&self) -> Result<Vec<String>> {
        let words = self
            .command
            .clone()
            .or_else(|| Some(vec![self.known()?.name().to_owned()]));
        words.ok_or_else(|| {
            self.place
                .error(unknown_name(self.name.as_deref().unwrap_or_default()))
        })
    }

    pub fn spec(&self, root: &Path, env: &Env) -> Result<AgentSpec> {
        let mut command = self.words()?;
        let Some(program) = command.first_mut().filter(|program| !program.is_empty()) else {
            return Err(self
                .place
                .error("the agent's command is empty; name the program to run"));
        };
        let known = self.known();
        let label = known.map(Protocol::name).or(self.name.as_deref());
        let name = text::line(label.or(program.rsplit('/').next()).unwrap_or_default(), 60);
        *program = absolute_program(program, root, env).map_err(|cause| self.place.error(cause))?;

        let protocol = self.protocol.or(known).unwrap_or_default();
        let takes_no_model = match protocol {
            Protocol::Text => Some("a `text` agent; put the agent's own flag for it in `args`"),
            Protocol::Amp => Some("which chooses its own; put `--mode` in `args`"),
            _ => None,
        };
        if let Some((model, why)) = self.model.as_ref().zip(takes_no_model) {
            return Err(model
                .place
                .error(format!("`model` cannot be passed to {name}, {why}")));
        }
        Ok(AgentSpec {
            prompt: self
                .prompt_via(protocol)
                .map_err(|cause| self.place.error(cause))?,
            name,
            protocol,
            command,
            model: self.model.clone().map(|model| model.value),
            args: self.args.clone().unwrap_or_default(),
            billing: self.billing,
            price: self.price,
            payer: None,
        })
    }

    fn prompt_via(&self, protocol: Protocol) -> Result<PromptVia, &'static str> {
        match (self.prompt, self.prompt_flag.clone()) {
            (None | Some(PromptMode::Stdin), None) => Ok(PromptVia::Stdin),
            _ if protocol != Protocol::Text => Err(
                "only a `text` agent takes its prompt as an argument; remove `prompt` and `prompt_flag`",
            ),
            (Some(PromptMode::Stdin), Some(_)) => {
                Err("`prompt_flag` needs `prompt: argument`, not `stdin`")
            }
            (_, flag) => Ok(PromptVia::Argument { flag }),
        }
    }
}

fn unknown_name(name: &str) -> String {
    let names: Vec<_> = known_agents().map(Protocol::name).collect();
    let remedy = match nearest(name, &[&names[..], &["rules"]].concat()) {
        Some("rules") if name.eq_ignore_ascii_case("rules") => {
            "only a committee member votes by rule".to_owned()
        }
        Some(near) => format!("did you mean `{near}`?"),
        None => format!(
            "use one of {}, or `agent: {{command: [PROGRAM, FLAG]}}`",
            names.join(", ")
        ),
    };
    format!(
        "{} is not an agent that Ralph knows by name; {remedy}",
        shown(name)
    )
}

/// Makes a program's relative path absolute. Reviewers and members work in clones, where it would
/// mean another file, or none.
fn absolute_program(program: &str, root: &Path, env: &Env) -> Result<String, String> {
    if !program.contains('/') {
        return Ok(program.to_owned());
    }
    let path = match (program.strip_prefix("~/"), env.get("HOME")) {
        (Some(rest), Some(home)) => Path::new(home).join(rest),
        _ => root.join(program),
    };
    path.components()
        .collect::<PathBuf>()
        .into_os_string()
        .into_string()
        .map_err(|_| {
            format!(
                "the full path of {} is not UTF-8; put the program on PATH and name it alone",
                shown(program)
            )
        })
}

/// Splits `line` as a shell would, with nothing expanded. The error continues a sentence about the
/// key.
pub fn split(line: &str) -> Result<Vec<String>, String> {
    shlex::split(line)
        .ok_or_else(|| "ends inside quotes or after a backslash; close or remove them".to_owned())
}

/// Works like [`split`], but keeps the path of an existing file whole, even with spaces in it.
pub fn split_command(line: &str, root: &Path) -> Result<Vec<String>, String> {
    if line.contains('/') && root.join(line).is_file() {
        Ok(vec![line.to_owned()])
    } else {
        split(line)
    }
}
