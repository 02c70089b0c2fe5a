//! What a program that Ralph starts is given and allowed.
//!
//! A [`Policy`] is plain data and holds no secret's value, so it can be stored or sent. It has one constructor
//! for each purpose, such as [`Policy::gate`] or [`Policy::git`]. `ralph_process` starts nothing without a policy,
//! and enforces every field.

mod clones;
mod environments;
mod relocation;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::clones::CloneScope;
pub use self::environments::{
    CommitHookNeeds, HEARTBEAT_VARIABLE, MemberScope, StepScope, TurnIdentity, bin_folder,
};
pub use self::relocation::Relocation;
use crate::Env;
use crate::sandbox::{INNER_HOME, Sandbox, matches};
use crate::settings::ResourceLimits;

/// Where programs are looked for when there is no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// Git's settings for one process and its children. Not `GIT_CONFIG_KEY_0`: some agents keep names with `KEY`
/// from their shells, and git would then fail.
const GIT_SETTINGS: &str = "GIT_CONFIG_PARAMETERS";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Policy {
    /// Applied in order to the operator's environment. A variable that no rule names is inherited.
    env: Vec<EnvRule>,
    pub deadline: Deadline,
    /// `None` runs the program with all of the user's rights. It takes a shim.
    pub sandbox: Option<Sandbox>,
    /// They take a shim too.
    pub resources: ResourceLimits,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EnvRule {
    /// Removes these variables. A name that ends in `*` is a prefix.
    Withhold(Vec<String>),
    Set {
        name: String,
        value: String,
    },
    /// Like `Set`, but only if the variable is set already.
    Replace {
        name: String,
        value: String,
    },
    /// Puts a folder first in a variable's list.
    Prepend {
        name: String,
        folder: String,
    },
    /// Moves the paths in a variable that are under one of the folders `from` to the folder `to`.
    Move {
        name: String,
        from: Vec<String>,
        to: String,
    },
    PrependPath(String),
    AppendPath(String),
    /// Adds `key=value` to the settings of every git that the program starts.
    GitSetting(String),
}

/// How long a program may run. Time in which it is frozen does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deadline {
    pub total: Duration,
    /// How long a program with no shim may make no progress: it computes nothing, waits for no disk, and its tree
    /// writes nothing. Under a shim, stalls are for the committee to judge.
    pub stall: Duration,
}

impl Deadline {
    pub const fn after(total: Duration) -> Self {
        Self {
            total,
            stall: total,
        }
    }

    /// The deadline for cleaning up while somebody waits: a sixtieth of each limit, but no less than 5 s.
    #[must_use]
    pub fn hurried(self) -> Self {
        let shorten = |limit: Duration| (limit / 60).max(Duration::from_secs(5)).min(limit);
        Self {
            total: shorten(self.total),
            stall: shorten(self.stall),
        }
    }
}

impl Policy {
    /// The whole environment of a program under this policy, with values from `given`.
    pub fn environment(&self, given: &Env) -> Env {
        let mut env = given.clone();
        if let Some(sandbox) = &self.sandbox {
            let withheld = sandbox.withheld(given);
            env.retain(|name| !withheld.contains(&name));
        }
        for rule in &self.env {
            rule.apply(&mut env);
        }
        env
    }

    /// Confines the program. Its `ralph` then reaches only the socket that `sandbox` has in [`INNER_HOME`].
    pub fn confined(self, sandbox: Sandbox) -> Self {
        let sandbox = Some(sandbox);
        Self { sandbox, ..self }.with_home(Path::new(INNER_HOME))
    }

    /// Sets a variable. The value must not be a secret.
    pub fn set(self, name: &str, value: impl Into<String>) -> Self {
        self.with(EnvRule::Set {
            name: name.to_owned(),
            value: value.into(),
        })
    }

    /// Keeps variables from the program. A name that ends in `*` is a prefix.
    pub fn withhold(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(EnvRule::Withhold(
            names.into_iter().map(Into::into).collect(),
        ))
    }

    fn set_if_some(self, name: &str, value: Option<impl Into<String>>) -> Self {
        match value {
            Some(value) => self.set(name, value),
            None => self,
        }
    }

    fn with(mut self, rule: EnvRule) -> Self {
        self.env.push(rule);
        self
    }
}

impl EnvRule {
    fn apply(&self, env: &mut Env) {
        match self {
            Self::Withhold(patterns) => {
                env.retain(|name| !patterns.iter().any(|pattern| matches(pattern, name)));
            }
            Self::Replace { name, .. } if env.get(name).is_none() => {}
            Self::Set { name, value } | Self::Replace { name, value } => env.set(name, value),
            Self::Prepend { name, folder } => match env.get(name).filter(|it| !it.is_empty()) {
                Some(rest) => env.set(name, format!("{folder}:{rest}")),
                None => env.set(name, folder),
            },
            Self::Move { name, from, to } => {
                if let Some(list) = env.get(name) {
                    env.set(name, clones::moved(name, list, from, to));
                }
            }
            Self::PrependPath(folder) => env.set("PATH", format!("{folder}:{}", search_path(env))),
            Self::AppendPath(folder) => env.set("PATH", format!("{}:{folder}", search_path(env))),
            Self::GitSetting(setting) => {
                let earlier = env.get(GIT_SETTINGS).unwrap_or_default();
                let settings = format!("{earlier} '{}'", setting.replace('\'', r"'\''"));
                env.set(GIT_SETTINGS, settings.trim_start());
            }
        }
    }
}

/// The `PATH` of `env`, or the default one.
pub fn search_path(env: &Env) -> &str {
    env.get("PATH").unwrap_or(DEFAULT_PATH)
}
