//! From flags and configuration files to the [`Settings`] of a run.
//!
//! Each source becomes a [`Layer`] of optional values, and `resolve` stacks the layers. To add a key,
//! give it a field in [`Layer`], read it in `native` and use it in `resolve`.

mod agent;
mod allow_files;
pub mod commit_message;
pub mod detect;
mod error;
mod field;
mod files;
mod hats;
mod hooks;
mod installed;
mod keys;
mod layer;
mod memories;
mod native;
mod notify;
mod orchestrator;
mod presets;
mod price;
pub mod prompt;
mod ralph_any;
mod resolve;
mod starter;
mod table;
#[cfg(test)]
mod tests;
mod yaml;

use ralph_model::notify::Target;
use ralph_model::settings::{Input, RunOptions};
use ralph_model::{Env, Settings};
use std::path::{Path, PathBuf};

pub use self::detect::detect_gates;
pub use self::error::Error;
pub use self::installed::{check_installed, locate};
pub use self::keys::keys;
use self::layer::Layer;
pub use self::presets::{PRESETS, Preset};
pub use self::starter::Starter;
use self::table::{Source, Table};

/// The project's file is the first of these that exists.
pub const FILES: [&str; 2] = ["ralph.yml", "ralph.yaml"];
pub const PROMPTS_DIR: &str = prompt::DIR;

/// In one folder of a larger repository, a configuration in that folder is the one that is meant.
pub fn at_hand(dir: &Path, root: &Path) -> Option<PathBuf> {
    let dir = dir.canonicalize().ok().filter(|dir| dir != root)?;
    FILES
        .iter()
        .map(|name| dir.join(name))
        .find(|file| file.is_file())
}

/// The two kinds of run have different default limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    Stories,
    Loop,
}

/// The tool that a project was set up for, whose defaults it relies on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Dialect {
    #[default]
    Native,
    RalphAny,
    Orchestrator,
}

/// The user's file and the project's, parsed.
#[derive(Clone, Debug, Default)]
pub struct Config {
    user: Layer,
    project: Layer,
    dialect: Dialect,
    warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub settings: Settings,
    pub warnings: Vec<String>,
}

impl Config {
    /// Reads the user's file and the one in `root`. Neither need exist.
    pub fn load(root: &Path, env: &Env) -> Result<Self, Error> {
        Self::load_with(root, None, env)
    }

    /// The same, but a `chosen` file is read in place of the one in `root`, and must exist.
    pub fn load_with(root: &Path, chosen: Option<&Path>, env: &Env) -> Result<Self, Error> {
        let mut config = Self::default();
        if let Some(dir) = user_dir(env)
            && let Some(file) = files::first(
                &dir,
                &dir,
                ["config.yml", "config.yaml"],
                &mut config.warnings,
            )?
        {
            config.read_user(&Source::new(&file.shown, root), &file.text)?;
        }
        let file = match chosen {
            Some(path) => Some(files::named(path, root)?),
            None => files::first(root, Path::new(""), FILES, &mut config.warnings)?,
        };
        if let Some(file) = file {
            config.read_project(&Source::new(&file.shown, root), &file.text)?;
        }
        Ok(config)
    }

    fn read_user(&mut self, source: &Source, text: &str) -> Result<(), Error> {
        let document =
            yaml::parse(text).map_err(|fault| source.place(fault.line).error(fault.message))?;
        let mut table = Table::root(source, &document)?;
        self.user = native::read(&mut table)?;
        table.finish()
    }

    fn read_project(&mut self, source: &Source, text: &str) -> Result<(), Error> {
        let is_ralph_any = ralph_any::recognises(text);
        let document = yaml::parse(&ralph_any::as_yaml(text, is_ralph_any, source))
            .map_err(|fault| source.place(fault.line).error(fault.message))?;
        let mut table = Table::root(source, &document)?;
        if is_ralph_any {
            self.dialect = Dialect::RalphAny;
        } else if orchestrator::recognises(&table) {
            self.dialect = Dialect::Orchestrator;
        }

        // Where two keys mean the same, the one that is read first wins.
        let backend = match self.dialect {
            Dialect::Orchestrator => orchestrator::flat_backend(&mut table)?,
            Dialect::Native | Dialect::RalphAny => None,
        };
        self.project = native::read(&mut table)?;
        self.project.agent = self.project.agent.take().or(backend);
        self.project
            .notify
            .iter()
            .flatten()
            .try_for_each(notify::Draft::check_fit_for_project)?;
        table.end_own_keys();
        ralph_any::read(&mut table, &mut self.project)?;
        orchestrator::read(&mut table, &mut self.project)?;
        match self.dialect {
            Dialect::Orchestrator | Dialect::RalphAny => table.finish_leniently()?,
            Dialect::Native => table.finish()?,
        }
        self.warnings.extend(source.take_warnings());
        Ok(())
    }

    /// The task that the project's file names itself. A file's path is absolute.
    pub fn input(&self) -> Option<Input> {
        self.project.input.clone()
    }

    /// The kind of run that the project's file is written for.
    pub fn likely_kind(&self) -> RunKind {
        if self.project.hats.is_some() || self.project.hooks.is_some() {
            RunKind::Loop
        } else {
            RunKind::Stories
        }
    }

    /// Whether the project's file was written for ralph-any.
    pub fn is_ralph_any(&self) -> bool {
        self.dialect == Dialect::RalphAny
    }

    /// Whether `PROMPT.md` or the like is the prompt of a loop, whatever it looks like.
    pub fn expects_a_prompt(&self) -> bool {
        self.dialect != Dialect::Native || self.likely_kind() == RunKind::Loop
    }

    /// ralph-any's `working_dir`, made absolute.
    pub fn working_dir(&self) -> Option<&Path> {
        self.project.working_dir.as_deref()
    }

    /// Who is told of a run, and a warning for each who cannot be. It is no part of the [`Settings`], which
    /// go in the journal. `env` must have the key file's variables too.
    pub fn notify(&self, env: &Env) -> (Vec<Target>, Vec<String>) {
        let mut targets = Vec::new();
        let mut warnings = Vec::new();
        let Some(drafts) = self.project.notify.as_ref().or(self.user.notify.as_ref()) else {
            return (targets, warnings);
        };
        for draft in drafts {
            match draft.resolve(env) {
                Ok(target) if targets.contains(&target) => {}
                Ok(target) => targets.push(target),
                Err(warning) => warnings.push(warning),
            }
        }
        (targets, warnings)
    }

    /// What is in force for a run in `root`. No agent need be installed: see [`check_installed`].
    pub fn settings(
        &self,
        root: &Path,
        options: &RunOptions,
        kind: RunKind,
        env: &Env,
    ) -> Result<Resolved, Error> {
        let mut flags = Layer::from_flags(options, root)?;
        if self.dialect == Dialect::RalphAny && options.command.is_some() {
            ralph_any::keep_command_args(&mut flags, &self.project);
        }
        let defaults = match self.dialect {
            Dialect::Orchestrator => orchestrator::defaults(kind),
            Dialect::RalphAny => ralph_any::defaults(kind),
            Dialect::Native if options.command.is_some() => ralph_any::defaults(kind),
            Dialect::Native => Layer::default(),
        };
        let preferred = orchestrator::first_installed(
            self.project.agent_priority.as_deref().unwrap_or_default(),
            root,
            env,
        );
        let agent = preferred.unwrap_or_else(|| installed::default_agent(root, env));
        let base = Layer {
            agent: Some(agent),
            ..Layer::default()
        };
        let mut layer = [defaults, self.user.clone(), self.project.clone(), flags]
            .into_iter()
            .fold(base, |below, layer| layer.over(below));

        let mut warnings = [self.warnings.clone(), self.notify(env).1].concat();
        let prompts = files::prompts(root, &mut warnings)?;
        if kind == RunKind::Stories {
            warnings.extend(orchestrator::drop_what_needs_a_loop(&mut layer));
        }
        let roster = layer.hats.clone();
        let settings = Settings {
            prompts,
            ..resolve::settings(layer, kind, root, env)?
        };
        warnings.extend(
            roster
                .iter()
                .zip(&settings.hats)
                .flat_map(|(roster, hats)| hats::lint(roster, hats)),
        );
        Ok(Resolved { settings, warnings })
    }
}

fn user_dir(env: &Env) -> Option<PathBuf> {
    let var = |name| {
        env.get(name)
            .map(Path::new)
            .filter(|path| path.is_absolute())
    };
    var("XDG_CONFIG_HOME")
        .map(|dir| dir.join("ralph"))
        .or_else(|| Some(var("HOME")?.join(".config/ralph")))
}
