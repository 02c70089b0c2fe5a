//! A run's saved environment, and keeping its secrets out of the journal. Every call blocks.

use std::{fs, io};

use jiff::tz::TimeZone;
use ralph_config::Config;
use ralph_files::json;
use ralph_ipc::Home;
use ralph_ipc::home::with_key_file;
use ralph_ipc::keys::KeyFile;
use ralph_model::event::Launch;
use ralph_model::mask::Mask;
use ralph_model::operator_env::missing_secret;
use ralph_model::secrets::SecretValue;
use ralph_model::settings::RunOptions;
use ralph_model::status::RunState;
use ralph_model::{Env, Event, LaneId, RunId, Settings};

use crate::launch;
use crate::run::{Lifecycle, Run};

pub struct RunEnv {
    home: Home,
    run: RunId,
    /// The operator's variables, and one for each secret that is written out in the run's
    /// configuration.
    variables: Env,
    mask: Mask,
    zone: TimeZone,
}

impl RunEnv {
    /// Saves the environment of a new run, and returns its `launch` as the journal may hold it.
    pub fn create(
        home: &Home,
        run: &RunId,
        operator: &Env,
        mut launch: Launch,
    ) -> io::Result<Launch> {
        let mut this = Self::new(home, run, operator.clone());
        let options = launch.options.clone();
        let typed = (options.command.clone(), options.command_args.clone());
        (launch.options.command, launch.options.command_args) =
            this.extract(options.secrets(), typed);
        let typed: Env = this.variables.added_secrets().collect();
        launch.settings = this.configure(&options, launch.settings);

        fs::create_dir_all(home.logs(run))?;
        if typed != Env::default() {
            json::save_private(&home.typed_secrets(run), &typed)?;
        }
        json::save_private(&home.run_env(run), &this.variables)?;
        Ok(this.mask.record(launch))
    }

    pub fn load(home: &Home, run: &Run) -> Self {
        // An ended run has no environment any more, yet a rollback needs git.
        let variables = home.load_run_env(&run.id).unwrap_or_else(|_| {
            let typed: Env = json::load(&home.typed_secrets(&run.id)).unwrap_or_default();
            ralph_process::current_env()
                .iter()
                .chain(typed.iter())
                .collect()
        });
        let mut this = Self::new(home, &run.id, variables);
        this.recover_secrets(run);
        this
    }

    fn new(home: &Home, run: &RunId, variables: Env) -> Self {
        let mut this = Self {
            home: home.clone(),
            run: run.clone(),
            zone: zone_of(&variables),
            variables,
            mask: Mask::default(),
        };
        this.read_keys();
        this
    }

    pub fn variables(&self) -> &Env {
        &self.variables
    }

    pub fn mask(&self) -> &Mask {
        &self.mask
    }

    /// The operator's time zone, in which days are counted.
    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// Takes the environment that the run is resumed with.
    pub fn replace(&mut self, run: &Run, operator: &Env) {
        self.variables = self
            .variables
            .added_secrets()
            .chain(operator.iter())
            .collect();
        self.zone = zone_of(&self.variables);
        self.recover_secrets(run);
        self.save();
    }

    /// Reads the key file again, so that its current secrets are masked.
    pub fn read_keys(&mut self) {
        self.mask = KeyFile::read(&self.home.keys())
            .under(&self.variables)
            .mask();
    }

    /// `event` as the journal may hold it.
    pub fn without_secrets(&mut self, run: &Run, event: Event) -> Event {
        let Event::RunConfigured { settings } = event else {
            return self.mask.event(event);
        };
        let settings = Box::new(self.configure(&run.origin.options, *settings));
        self.save();
        Event::RunConfigured { settings }
    }

    /// Deletes the saved environment and the caches of an inactive run. Secrets from the command line and the
    /// tests' results are stored nowhere else, so they stay until the run is done.
    pub fn remove(&self, run: &Run) {
        fs::remove_file(self.home.run_env(&self.run)).ok();
        ralph_git::remove_folder(&self.home.sandbox_files(&self.run)).ok();
        ralph_git::remove_folder(&self.home.parcels(&self.run)).ok();
        ralph_git::forget_packages(&self.home.checkout_state(&self.run, LaneId::CHECKOUT)).ok();
        if matches!(&run.lifecycle, Lifecycle::Ended(ending) if ending.state == RunState::Done) {
            fs::remove_file(self.home.typed_secrets(&self.run)).ok();
            fs::remove_dir_all(self.home.test_results(&self.run)).ok();
        }
    }

    /// Takes the secrets out of `settings`, and learns those of the webhooks, which no settings
    /// hold.
    fn configure(&mut self, options: &RunOptions, mut settings: Settings) -> Settings {
        let root = launch::project_root(&options.dir);
        // The configuration was just read for these settings. If that fails now, no webhook is
        // used either.
        let config = Config::load_with(&root, options.config.as_deref(), &self.variables).ok();
        let notify = config.map(|config| config.notify(&with_key_file(&self.variables)));
        for target in notify.into_iter().flat_map(|(targets, _)| targets) {
            for secret in target.secrets() {
                self.variables.add_secret("WEBHOOK", secret);
            }
        }
        let secrets = settings.secrets();
        self.variables.extract_hidden_gates(&mut settings);
        self.extract(secrets, settings)
    }

    fn extract<T: serde::Serialize + serde::de::DeserializeOwned>(
        &mut self,
        own: Vec<SecretValue>,
        value: T,
    ) -> T {
        let known = KeyFile::read(&self.home.keys())
            .under(&self.variables)
            .secrets();
        let value = self
            .variables
            .extract_secrets(&own.into_iter().chain(known).collect(), value);
        self.read_keys();
        value
    }

    /// Reads the secrets in the run's settings from its configuration again, since they are deleted
    /// with its environment when it ends.
    fn recover_secrets(&mut self, run: &Run) {
        let origin = &run.origin;
        let mut settings = self
            .variables
            .restore_secrets(Settings::clone(&run.settings));
        if missing_secret(&serde_json::json!(settings).to_string()).is_some() {
            match launch::resolve_again(
                &origin.project,
                &origin.options,
                &origin.input,
                &settings,
                &self.variables,
            ) {
                Ok(resolved) => settings = resolved.settings,
                Err(error) => {
                    let id = &run.id;
                    tracing::warn!("cannot read the secrets in the settings of run {id}: {error:#}")
                }
            }
        }
        self.configure(&origin.options, settings);
    }

    fn save(&self) {
        if let Err(error) = json::save_private(&self.home.run_env(&self.run), &self.variables) {
            tracing::warn!(
                "the environment of run {} will not survive a restart: {error}",
                self.run
            );
        }
    }
}

/// A `TZ` that names no zone means UTC, as it does to other programs. With a limit that needs the zone, it was refused
/// when the configuration was read.
fn zone_of(variables: &Env) -> TimeZone {
    ralph_config::zone(variables).unwrap_or(TimeZone::UTC)
}
