//! Loads the user's file and the project's, and stacks them with the flags.

use std::path::{Path, PathBuf};

use ralph_model::fleet::FleetSettings;
use ralph_model::forge::ForgeSettings;
use ralph_model::notify::NotifyTarget;
use ralph_model::settings::{QueueLimits, RunInput, RunOptions};
use ralph_model::{Env, Settings};

use crate::dialects::Dialect::{self, Native, Orchestrator, RalphAny};
use crate::dialects::{orchestrator, ralph_any};
use crate::error::Result;
use crate::layer::{Layer, hats, notify};
use crate::reader::{ConfigFile, Table};
use crate::{FILES, RunKind, files, flags, installed, prompts, ralph_yml, resolve};

const USER_FILES: [&str; 2] = ["config.yml", "config.yaml"];

/// The user's file and the project's, parsed.
#[derive(Clone, Debug, Default)]
pub struct Config {
    user: Layer,
    project: Layer,
    queue: QueueLimits,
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
    pub fn load(root: &Path, env: &Env) -> Result<Self> {
        Self::load_with(root, None, env)
    }

    /// Works like [`Self::load`], but reads a `chosen` file, which must exist, in place of the one
    /// in `root`.
    pub fn load_with(root: &Path, chosen: Option<&Path>, env: &Env) -> Result<Self> {
        let mut config = Self::of_user(root, env)?;
        let file = match chosen {
            Some(path) => Some(files::named(path, root)?),
            None => files::first(root, Path::new(""), FILES, &mut config.warnings)?,
        };
        if let Some(file) = file {
            config.read_project(&ConfigFile::new(&file.shown, root), &file.text)?;
        }
        Ok(config)
    }

    fn of_user(root: &Path, env: &Env) -> Result<Self> {
        let mut config = Self::default();
        if let Some(dir) = user_dir(env)
            && let Some(file) = files::first(&dir, &dir, USER_FILES, &mut config.warnings)?
        {
            config.read_user(&ConfigFile::new(&file.shown, root), &file.text)?;
        }
        Ok(config)
    }

    pub(crate) fn read_user(&mut self, source: &ConfigFile, text: &str) -> Result<()> {
        let document = source.parse(text)?;
        let mut table = Table::root(source, &document)?;
        self.user = ralph_yml::read(&mut table)?;
        self.queue = table.section("queue", ralph_yml::queue::read)?;
        table.finish()?;
        self.warnings.extend(source.take_warnings());
        Ok(())
    }

    pub(crate) fn read_project(&mut self, source: &ConfigFile, text: &str) -> Result<()> {
        if ralph_any::recognises(text) {
            self.dialect = RalphAny;
        }
        let document = source.parse(&ralph_any::as_yaml(text, self.dialect, source))?;
        let mut table = Table::root(source, &document)?;
        if self.dialect == Native && orchestrator::recognises(&table) {
            self.dialect = Orchestrator;
        }

        // Where two keys mean the same, the one that is read first wins.
        let backend = match self.dialect {
            Orchestrator => orchestrator::flat_backend(&mut table)?,
            Native | RalphAny => None,
        };
        self.project = ralph_yml::read(&mut table)?;
        self.project.agent = self.project.agent.take().or(backend);
        self.project
            .notify
            .iter()
            .flatten()
            .try_for_each(notify::TargetConfig::refuse_written_secrets)?;
        table.end_own_keys();
        ralph_yml::queue::refuse_in_project(&mut table)?;
        ralph_any::read(&mut table, &mut self.project)?;
        orchestrator::read(&mut table, &mut self.project)?;
        match self.dialect {
            Orchestrator | RalphAny => table.finish_leniently()?,
            Native => table.finish()?,
        }
        self.warnings.extend(source.take_warnings());
        Ok(())
    }

    /// Returns the task that the project's file names itself. A file's path is absolute.
    pub fn input(&self) -> Option<RunInput> {
        self.project.input.clone()
    }

    /// Returns the kind of run that the project's file is written for.
    pub fn likely_kind(&self) -> RunKind {
        if self.project.hats.is_some() || self.project.hooks.is_some() {
            RunKind::Loop
        } else {
            RunKind::Stories
        }
    }

    /// Whether the project's file was written for ralph-any.
    pub fn is_ralph_any(&self) -> bool {
        self.dialect == RalphAny
    }

    /// Whether `PROMPT.md` or the like is the prompt of a loop, whatever it looks like.
    pub fn expects_a_prompt(&self) -> bool {
        self.dialect != Native || self.likely_kind() == RunKind::Loop
    }

    /// Returns ralph-any's `working_dir`, made absolute.
    pub fn working_dir(&self) -> Option<&Path> {
        self.project.working_dir.as_deref()
    }

    /// Gives `settings` those command gates of the project's file that they lack, and the `setup` that goes with them.
    /// They take the place of gates that were only detected.
    pub fn add_gates_to(&self, settings: &mut Settings) {
        let own = self.project.gates.iter().flat_map(|gates| &gates.commands);
        let mut added = Vec::from_iter(own.cloned());
        if !added.is_empty() && !settings.gates_configured {
            settings.gates.clear();
            (settings.gates_configured, settings.gates_detected) = (true, false);
        }
        added.retain(|gate| settings.gates.iter().all(|it| it.command != gate.command));
        if added.is_empty() {
            return;
        }
        settings.gates.extend(added);
        resolve::number_repeats(settings.gates.iter_mut().map(|gate| &mut gate.name));
        if let Some(Some(needed)) = &self.project.setup {
            let kept = settings.setup.take();
            settings.setup = Some(match kept {
                Some(kept) if kept != *needed && !settings.setup_detected => {
                    format!("(\n{kept}\n) && (\n{needed}\n)")
                }
                _ => needed.clone(),
            });
            settings.setup_detected = false;
        }
    }

    /// Returns the fleet alone, which is quicker than resolving all the settings.
    pub fn fleet(&self, root: &Path, env: &Env) -> Result<Option<FleetSettings>> {
        let given = self.project.fleet.clone().or(self.user.fleet.clone());
        given.flatten().map(|it| it.settings(root, env)).transpose()
    }

    pub fn forge(&self) -> ForgeSettings {
        let given = self.project.forge.clone().over(self.user.forge.clone());
        ForgeSettings {
            kind: given.kind,
            url: given.url,
            every: given.every.unwrap_or(ForgeSettings::default().every),
        }
    }

    /// Returns where notices go, and a warning for each target that cannot be used. Targets are not
    /// in the [`Settings`], which go in the journal. `env` must have the key file's variables too.
    pub fn notify(&self, env: &Env) -> (Vec<NotifyTarget>, Vec<String>) {
        let mut targets = Vec::new();
        let mut warnings = Vec::new();
        let configured = self.project.notify.as_ref().or(self.user.notify.as_ref());
        for target in configured.into_iter().flatten() {
            match target.resolve(env) {
                Ok(target) if targets.contains(&target) => {}
                Ok(target) => targets.push(target),
                Err(warning) => warnings.push(warning),
            }
        }
        (targets, warnings)
    }

    /// Returns the settings of a run in `root`. No agent need be installed: see
    /// [`crate::check_installed`].
    pub fn settings(
        &self,
        root: &Path,
        options: &RunOptions,
        kind: RunKind,
        env: &Env,
    ) -> Result<Resolved> {
        let mut flags = flags::read(options, root)?;
        if self.dialect == RalphAny && options.command.is_some() {
            ralph_any::keep_command_args(&mut flags, &self.project);
        }
        let defaults = match self.dialect {
            Orchestrator => orchestrator::defaults(kind),
            RalphAny => ralph_any::defaults(kind),
            Native if options.command.is_some() => ralph_any::defaults(kind),
            Native => Layer::default(),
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
        let prompts = prompts::read(root, &mut warnings)?;
        if kind == RunKind::Stories {
            warnings.extend(orchestrator::drop_loop_settings(&mut layer));
        }
        let hats_config = layer.hats.clone();
        let until = resolve::until(&layer.limits, options.asked_at, env)?;
        let mut settings = Settings {
            prompts,
            ..resolve::settings(layer, kind, root, env)?
        };
        settings.limits.until = until;
        settings.limits.daily = self.queue.daily;
        if !self.queue.daily.is_unlimited() {
            // Days are counted in it.
            crate::zone(env)?;
        }
        warnings.extend(resolve::unmeasured_by_day(&settings));
        if let (Some(hats_config), Some(hats)) = (&hats_config, &settings.hats) {
            warnings.extend(hats::lint(hats_config, hats));
        }
        Ok(Resolved { settings, warnings })
    }
}

/// Returns the limits over all projects. Only the user's own file is read.
pub fn queue_limits(env: &Env) -> Result<QueueLimits> {
    Ok(Config::of_user(Path::new("/"), env)?.queue)
}

/// Returns the folder of the user's own configuration.
pub fn user_dir(env: &Env) -> Option<PathBuf> {
    let var = |name| {
        env.get(name)
            .map(Path::new)
            .filter(|path| path.is_absolute())
    };
    var("XDG_CONFIG_HOME")
        .map(|dir| dir.join("ralph"))
        .or_else(|| Some(var("HOME")?.join(".config/ralph")))
}
