//! What the steps of a run, and the commands that are tried outside any, have in common in the sandbox. All of it
//! blocks.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ralph_agent::hidden_files;
use ralph_git::{PrivateGit, Repo};
use ralph_ipc::Home;
use ralph_model::policy::Policy;
use ralph_model::sandbox::Sandbox;
use ralph_model::settings::SandboxSettings;
use ralph_model::{Env, Settings, text};
use ralph_process::real_path;
use tempfile::TempDir;

/// Fails if `settings` would expose Ralph's own files, or this machine cannot provide the sandbox.
pub fn require_usable(settings: &Settings, project: &Path, env: &Env) -> Result<()> {
    let Some(settings) = &settings.sandbox else {
        return Ok(());
    };
    let home = Home::locate(env)?;
    require_private_state(settings, &home, env)?;
    let sandbox = Sandbox::new(settings, home.root());
    Ok(ralph_process::check_sandbox(&sandbox, env, project)?)
}

fn require_private_state(settings: &SandboxSettings, home: &Home, env: &Env) -> Result<()> {
    let state = real_path(home.root());
    let config = ralph_config::user_dir(env).map(|it| real_path(&it));
    for (key, paths) in [("read", &settings.read), ("write", &settings.write)] {
        for path in paths {
            let real = real_path(path);
            let overlaps = |own: &&PathBuf| own.starts_with(&real) || real.starts_with(own);
            let config = config.as_ref().filter(|_| key == "write");
            let (what, folder) = match (Some(&state).filter(overlaps), config.filter(overlaps)) {
                (Some(state), _) => ("state", state),
                (None, Some(config)) => ("settings", config),
                (None, None) => continue,
            };
            bail!(
                "`sandbox.{key}` has {}, which would expose Ralph's {what} in {}; name only the folders that are needed",
                text::printable(&path.to_string_lossy()),
                folder.display()
            );
        }
    }
    Ok(())
}

/// Confines commands in a project as a run would confine its gates.
pub struct Trial {
    pub sandbox: Sandbox,
    repo: Option<(Repo, PrivateGit)>,
    scratch: TempDir,
}

impl Trial {
    /// Returns `None` if the sandbox is off.
    pub fn begin(settings: &Settings, project: &Path, env: &Env) -> Result<Option<Self>> {
        require_usable(settings, project, env)?;
        let Some(own) = &settings.sandbox else {
            return Ok(None);
        };
        let home = Home::locate(env)?;
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let mut sandbox = Sandbox::new(own, home.root());
        hidden_files::show(&mut sandbox, &settings.gates, project, env);
        let mut repo = None;
        if ralph_git::find_root(project).is_some() {
            let real = Repo::open(project, env)?.confined(Some(sandbox.clone()))?;
            real.protect_ignored_files(scratch.path())?;
            let private = real.confine_step(&mut sandbox, scratch.path(), &[], "trial")?;
            repo = Some((real, private));
        }
        home.add_caches(&mut sandbox, scratch.path(), env)?;
        Ok(Some(Self {
            sandbox,
            repo,
            scratch,
        }))
    }

    pub fn confine(trial: Option<&Self>, policy: Policy) -> Policy {
        match trial {
            Some(trial) => policy.confined(trial.sandbox.clone()),
            None => policy,
        }
    }

    /// See [`Repo::keep_installed_hooks`].
    pub fn keep_installed_hooks(&self) -> Result<()> {
        match &self.repo {
            Some((repo, private)) => Ok(repo.keep_installed_hooks(private)?),
            None => Ok(()),
        }
    }

    /// Puts back what the commands have removed, keeps what they have stashed, and returns notes for the user.
    pub fn end(self) -> Result<Vec<String>> {
        let Some((repo, private)) = self.repo else {
            return Ok(Vec::new());
        };
        drop(private);
        let mut notes = repo.collect_private_git(self.scratch.path())?;
        notes.extend(repo.restore_ignored_files(self.scratch.path())?);
        Ok(notes)
    }
}
