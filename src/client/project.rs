//! The project that a command was given in: its root, its configuration, and the options of a run.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ralph_config::{Config, Resolved};
use ralph_git::Repo;
use ralph_ipc::home::with_key_file;
use ralph_model::settings::RunOptions;
use ralph_model::status::RunStatus;
use ralph_model::{Env, Oid, text};

use super::Client;
use crate::output;

impl Client {
    /// Returns the root of the current project.
    pub async fn project(&self) -> Result<PathBuf> {
        self.blocking(|client| {
            let root = ralph_executor::project_root(&client.dir);
            ralph_executor::require_utf8(&root).map(|()| root)
        })
        .await
    }

    /// Returns the project of the `working_dir` that the ralph.yml in `root` names, if it names one.
    pub(super) async fn configured_project(&self, root: PathBuf) -> Result<Option<PathBuf>> {
        self.blocking(move |client| {
            let config = client.config(&root).ok();
            let dir = config.as_ref().and_then(Config::working_dir);
            Ok(dir.map(ralph_executor::project_root))
        })
        .await
    }

    /// Returns the commit that the run's branch is at, unless the branch or the project has gone.
    pub async fn branch_tip(&self, run: &RunStatus) -> Result<Option<Oid>> {
        let (project, branch) = (run.project.clone(), format!("refs/heads/{}", run.branch));
        self.blocking(move |client| match ralph_git::find_root(&project) {
            Some(root) if root == project => Ok(Repo::open(&root, &client.env)?.resolve(&branch)?),
            _ => Ok(None),
        })
        .await
    }

    /// Returns the variables for a run's agents and gates. Warns of those that cannot be passed on.
    pub(super) fn env_for_run(&self) -> Result<Env> {
        let dropped = ralph_executor::non_utf8_variables(std::env::vars_os())?;
        if !dropped.is_empty() {
            let names = text::first_few(&dropped);
            output::warning(format!(
                "agents and gates do not get {names}, which is not UTF-8"
            ));
        }
        Ok(self.env.clone())
    }

    /// Resolves the settings of a run that is started here with no flags.
    pub async fn settings(&self) -> Result<Resolved> {
        let root = self.project().await?;
        self.blocking(move |client| {
            let config = client.config(&root)?;
            let env = with_key_file(&client.env);
            Ok(config.settings(&root, &client.options(), config.likely_kind(), &env)?)
        })
        .await
    }

    /// Returns the options of a run that is started here with no flags.
    pub fn options(&self) -> RunOptions {
        let named = self.env.get("RALPH_CONFIG").filter(|file| !file.is_empty());
        let config = named.map(|file| self.locate(Path::new(file)));
        RunOptions {
            dir: self.dir.clone(),
            config,
            ..RunOptions::default()
        }
    }

    /// Loads the configuration that such a run would read. Blocking.
    pub fn config(&self, root: &Path) -> Result<Config> {
        let chosen = self.chosen_config(root);
        Ok(Config::load_with(root, chosen.as_deref(), &self.env)?)
    }

    /// Returns the configuration's file, unless that is the one in the project's root. Blocking.
    pub fn chosen_config(&self, root: &Path) -> Option<PathBuf> {
        let named = self.options().config;
        named.or_else(|| ralph_config::file_in_subfolder(&self.dir, root))
    }

    /// Returns the full path of a file that was named from the working folder, or else from the shell's.
    pub fn locate(&self, file: &Path) -> PathBuf {
        let in_dir = self.dir.join(file);
        let found = in_dir.canonicalize().or_else(|_| file.canonicalize());
        found.unwrap_or(in_dir)
    }
}
