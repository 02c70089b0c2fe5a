//! Makes the parcel that a worker needs for a step. It blocks.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ralph_agent::hidden_files;
use ralph_files::state_files::NOTES_DIR;
use ralph_fleet::messages::{Places, RemoteStep};
use ralph_fleet::{Contents, Files, StepName, side_files};
use ralph_git::{Copies, Exchange, Repo};
use ralph_ipc::request::SharedFileKind;
use ralph_model::policy::HEARTBEAT_VARIABLE;
use ralph_model::step::{StepAction, StepSpec};
use ralph_model::{Env, Oid, text};

use super::{PassesOn, Remote};
use crate::failure::SetupError;
use crate::guarded_files::notes_path;
use crate::jobs::context::{Runner, Workdir};

/// A worker that has so many of the files under `copy` is taken to have them all.
const COPIES_CHECKED: usize = 20;

pub struct Packed {
    pub name: StepName,
    /// Has `parcel`, which is on top of `base`.
    pub exchange: Exchange,
    pub parcel: Oid,
    pub base: Oid,
}

impl Runner {
    /// Packs the job's program of this `number`, in a repository at `folder`.
    pub(super) fn pack(
        &self,
        remote: &Remote,
        spec: StepSpec,
        number: u32,
        folder: &Path,
    ) -> Result<Packed> {
        let is_turn = matches!(spec.action, StepAction::Turn(_));
        let (repo, base, tree) = match remote.files.clone() {
            Some((base, tree)) => (self.handle.project_repo()?, base, tree),
            None => self.with_open_workdir(|workdir| {
                let tree = workdir.checkout.snapshot()?;
                // The agent would not find these files, and so could not deal with them.
                if is_turn {
                    workdir.checkout.quarantine()?;
                }
                Ok((workdir.checkout.repo().clone(), workdir.base(), tree))
            })?,
        };
        // A turn's result says which tree it began with, so it serves even if some of its changes are here already.
        let part = match &spec.action {
            StepAction::Turn(_) => number.to_string(),
            action => {
                let input = serde_json::to_vec(&(action, &base, &tree))?;
                format!("{number}-{:016x}", text::digest(&input))
            }
        };
        let name = StepName {
            run: self.run.id.clone(),
            step: remote.first,
            part,
        };
        let passes_on = match (remote.passes_on, &remote.tip) {
            (PassesOn::These, _) => Some(tree.clone()),
            // The base may be a guess of the merge train's, or behind the tip.
            (PassesOn::Checkpoint, Some(tip)) if *tip != base => repo.merge_base(&base, tip)?,
            (PassesOn::Checkpoint, _) => Some(base.clone()),
            (PassesOn::Unknown, _) => None,
        };
        let contents = Contents {
            files: self
                .files_beside(&spec.workspace, is_turn)
                .map_err(|error| SetupError(format!("{error:#}")))?,
            message: RemoteStep {
                passes_on,
                ..self.remote_step(name.clone(), spec, &base, &repo, remote)?
            },
            tree,
            log: Vec::new(),
        };
        let exchange = Exchange::beside(&repo, folder, &remote.fleet.settings.exchange, &base)?;
        exchange.remember(&base)?;
        let parcel = contents.pack(&exchange, std::slice::from_ref(&base))?;
        Ok(Packed {
            name,
            exchange,
            parcel,
            base,
        })
    }

    /// The job may have moved the workdir past the lane's base, and locking it as usual would undo that.
    pub(super) fn with_open_workdir<T>(
        &self,
        work: impl Fn(&mut Workdir) -> Result<T>,
    ) -> Result<T> {
        let open = self.handle.workdir.if_open(&work);
        open.unwrap_or_else(|| self.handle.lock_workdir(work))
    }

    fn remote_step(
        &self,
        name: StepName,
        spec: StepSpec,
        base: &Oid,
        repo: &Repo,
        remote: &Remote,
    ) -> Result<RemoteStep> {
        let (run, env) = (&self.run, &self.operator_env);
        let for_worker = |mut spec: StepSpec| {
            spec.policy = spec.policy.withhold([HEARTBEAT_VARIABLE]);
            spec.policy.resources = run.settings.limits.resources();
            spec.without_secrets(&mut Env::clone(env))
        };
        let mut sandbox = run.sandbox();
        if let Some(sandbox) = &mut sandbox {
            hidden_files::hide(sandbox, &run.settings.gates, &run.origin.project, env);
        }
        let mut copies = Copies::find(repo.project(), &run.settings.copy)?.named_files();
        copies.truncate(COPIES_CHECKED);
        Ok(RemoteStep {
            name,
            branch: run.origin.branch.clone(),
            passes_on: None,
            side_paths: self.side_paths(matches!(spec.action, StepAction::Turn(_))),
            setup: self.setup_spec(&spec.workspace).map(for_worker),
            spec: for_worker(spec),
            sandbox,
            base: base.clone(),
            returns_changes: remote.files.is_none(),
            copies,
            allow_files: run.settings.allow_files.clone(),
            places: Places {
                project: run.origin.project.clone(),
                state: run.home.root().to_owned(),
                checkout_state: self.handle.checkout_state(),
                user_home: env.get("HOME").map(PathBuf::from),
            },
        })
    }

    /// Returns the files and folders that agents read and write, and that no snapshot has as they are. The configuration
    /// is not among them, since it may hold secrets. Gates get only what a checkpoint would have.
    pub(super) fn side_paths(&self, is_turn: bool) -> Vec<PathBuf> {
        let origin = &self.run.origin;
        let mut paths = origin.guarded().plan_paths();
        paths.push(notes_path(&origin.input));
        if is_turn {
            paths.push(NOTES_DIR.into());
            paths.extend(self.run.settings.scratchpads());
        }
        paths.retain(|path| path.is_relative());
        paths
    }

    /// Reads the side files in `dir`, and the logs that the prompt names.
    fn files_beside(&self, dir: &Path, is_turn: bool) -> Result<Files> {
        let mut files = side_files::read(dir, &self.side_paths(is_turn))?;
        if !is_turn {
            return Ok(files);
        }
        let shared = SharedFileKind::ALL.map(|file| PathBuf::from(file.path()));
        files.extend(side_files::read(&self.run.origin.project, &shared)?);
        // Retention may have removed a log.
        let logs = self
            .shown
            .iter()
            .filter_map(|it| Some((it.path.clone(), fs::read(&it.path).ok()?)));
        files.extend(logs);
        Ok(files)
    }
}
