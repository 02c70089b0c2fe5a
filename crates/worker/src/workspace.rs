//! A folder that steps run in: a clone of the project, with what `setup` and builds have left. All of it blocks.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ralph_files::paths::lists_dependencies;
use ralph_fleet::messages::RemoteStep;
use ralph_fleet::{Contents, Files, side_files};
use ralph_git::{Checkout, Exchange, Repo};
use ralph_ipc::Home;
use ralph_model::sandbox::Sandbox;
use ralph_model::{Env, Oid};

use crate::Unfit;

/// The name under `refs/ralph/` for what an agent leaves in stashes and commits of its own.
pub const SAVED: &str = "left-on-a-worker";

/// No agent ever runs where gates do, so no file that a commit would lack can make them pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Agents,
    Gates,
}

pub struct Workspace {
    dir: PathBuf,
    pub purpose: Purpose,
    /// The executor's folder that its last step was for.
    pub last_lane: PathBuf,
    state: State,
}

enum State {
    New,
    /// It has the files of `tree`, committed, and `setup` is to run.
    SettingUp {
        repo: Box<Repo>,
        tree: Oid,
    },
    Ready {
        checkout: Box<Checkout>,
        /// The tree that `setup` has last run on, unless it failed.
        set_up_on: Option<Oid>,
    },
}

/// What a step has left.
pub struct Changes {
    pub tree: Oid,
    pub side_files: Files,
    /// What no commit may hold, and `tree` therefore lacks.
    pub withheld: Vec<String>,
    pub notes: Vec<String>,
    /// The refs that the notes name, and their commits.
    pub saved: Vec<(String, Oid)>,
}

impl Workspace {
    pub fn new(dir: PathBuf, purpose: Purpose) -> Self {
        Self {
            dir,
            purpose,
            last_lane: PathBuf::new(),
            state: State::New,
        }
    }

    /// The folder with the project's files.
    pub fn work(&self) -> PathBuf {
        self.dir.join("work")
    }

    /// What stands for the executor's state folder.
    pub fn home(&self) -> Home {
        Home::at(self.dir.join("home"))
    }

    pub fn checkout_state(&self) -> PathBuf {
        self.dir.join("checkout")
    }

    pub fn repo(&self) -> Result<&Repo> {
        match &self.state {
            State::New => bail!("the workspace has no repository"),
            State::SettingUp { repo, .. } => Ok(repo),
            State::Ready { checkout, .. } => Ok(checkout.repo()),
        }
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready { .. })
    }

    fn checkout(&mut self) -> Result<&mut Checkout> {
        match &mut self.state {
            State::Ready { checkout, .. } => Ok(checkout),
            _ => bail!("the workspace has not been set up"),
        }
    }

    /// Brings the step's tree here, and returns whether `setup` is due. [`Self::open`] follows in either case. `copies`
    /// is the folder with this worker's untracked files for the project.
    pub fn prepare(
        &mut self,
        history: &Exchange,
        sent: &Contents<RemoteStep>,
        sandbox: Option<&Sandbox>,
        copies: &Path,
    ) -> Result<bool> {
        let (step, tree) = (&sent.message, &sent.tree);
        if let Some(missing) = step.copies.iter().find(|it| !copies.join(it).exists()) {
            bail!(Unfit(format!(
                "lacks the untracked {}, which does not travel; put a copy in {}",
                missing.display(),
                copies.display()
            )));
        }
        // What `setup` adds to a folder whose work is committed is plainly its own.
        let committed = || history.commit(tree, std::slice::from_ref(&step.base));
        let repo = match &mut self.state {
            State::Ready {
                checkout,
                set_up_on,
            } if checkout.repo().sandbox() == sandbox => {
                let is_stale = |earlier| changes_dependencies(history, earlier, tree);
                if step.setup.is_none() || !set_up_on.as_ref().map_or(Ok(true), is_stale)? {
                    return Ok(false);
                }
                let commit = committed()?;
                checkout.load(&commit, &commit)?;
                checkout.repo().clone()
            }
            _ => {
                let repo = history
                    .repo()
                    .workspace_clone(&self.work(), &committed()?)?;
                history.fetch_refs(&step.name.project_refs(), &repo)?;
                self.home()
                    .link_binary()
                    .context("cannot put `ralph` on agents' PATH")?;
                repo.confined(sandbox.cloned())?
            }
        };
        repo.add_copies(copies)?;
        ralph_git::remove_folder(&self.checkout_state())?;
        let tree = tree.clone();
        self.state = State::SettingUp {
            repo: Box::new(repo),
            tree,
        };
        Ok(step.setup.is_some())
    }

    /// Makes the folder just as the executor has it.
    pub fn open(
        &mut self,
        sent: &Contents<RemoteStep>,
        env: &Env,
        has_setup_failed: bool,
    ) -> Result<()> {
        let step = &sent.message;
        if let State::SettingUp { repo, tree } = &self.state {
            let (checkout, _) = Checkout::take(
                Repo::clone(repo),
                &self.checkout_state(),
                &step.branch,
                step.side_paths.clone(),
            )?;
            checkout.record_setup_output()?;
            self.state = State::Ready {
                checkout: Box::new(checkout),
                set_up_on: (!has_setup_failed).then(|| tree.clone()),
            };
        }
        let checkout = self.checkout()?;
        checkout.screen_with(env, &step.allow_files)?;
        checkout.load(&step.base, &sent.tree)?;
        if !step.returns_changes {
            checkout.show_new_files(&sent.tree)?;
        }
        checkout.take_notes();

        let work = self.work();
        let found = side_files::read(&work, &step.side_paths)?;
        for path in found.keys().filter(|path| !sent.files.contains_key(*path)) {
            side_files::write(&work, path, None)?;
        }
        for (path, content) in sent.files.iter().filter(|(path, _)| path.is_relative()) {
            if found.get(path) != Some(content) {
                side_files::write(&work, path, Some(content))?;
            }
        }
        Ok(())
    }

    /// Undoes what the step has done to git, and records what it has done to the files. `has_notices` says whether
    /// its result has any.
    pub fn collect(&mut self, step: &RemoteStep, has_notices: bool) -> Result<Changes> {
        let side_files = side_files::read(&self.work(), &step.side_paths)?;
        let purpose = self.purpose;
        let checkout = self.checkout()?;
        let mut notes = Vec::new();
        if purpose == Purpose::Agents {
            notes = checkout.repair(&step.base, SAVED)?.notes;
        }
        let mut tree = checkout.snapshot()?;
        if purpose == Purpose::Agents {
            notes.extend(checkout.absorb_repositories()?);
            tree = checkout.snapshot()?;
        } else {
            checkout.exempt_nested_repos()?;
            checkout.ignore_withheld_output()?;
        }
        notes.extend(checkout.take_notes());
        Ok(Changes {
            tree,
            side_files,
            withheld: checkout.withheld(),
            // Nothing is saved without a note.
            saved: match notes.is_empty() && !has_notices {
                true => Vec::new(),
                false => checkout.repo().take_saved_work(SAVED)?,
            },
            notes,
        })
    }

    /// Makes the repository in which the step's result is packed.
    pub fn outbox(&self, url: &str, example: &Oid) -> Result<Exchange> {
        Ok(Exchange::beside(
            self.repo()?,
            &self.dir.join("outbox"),
            url,
            example,
        )?)
    }

    pub fn remove(self) {
        if let Err(error) = ralph_git::remove_folder(&self.dir) {
            tracing::warn!("cannot remove a workspace: {error}");
        }
    }
}

/// Whether the two trees may need other packages installed.
pub fn changes_dependencies(history: &Exchange, from: &Oid, to: &Oid) -> Result<bool> {
    let changes = history.repo().changes(from, to)?;
    Ok(changes.iter().any(|it| lists_dependencies(&it.path)))
}
