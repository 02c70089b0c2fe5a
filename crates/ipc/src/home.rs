//! Where everything is under `$RALPH_HOME`.

use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use ralph_files::json;
use ralph_model::sandbox::{INNER_HOME, Mount, MountKind, Sandbox, place};
use ralph_model::secrets::SecretValue;
use ralph_model::{Env, LaneId, RunId, StepId, text};
use serde::{Deserialize, Serialize};

use crate::keys::KeyFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum DaemonKind {
    Executor,
    Committee,
}

impl DaemonKind {
    pub const BOTH: [Self; 2] = [Self::Executor, Self::Committee];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self(root.into())
    }

    /// `$RALPH_HOME`, else `$XDG_STATE_HOME/ralph`, else `~/.local/state/ralph`.
    pub fn locate(env: &Env) -> io::Result<Self> {
        let var = |name| {
            env.get(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let root = var("RALPH_HOME")
            .or_else(|| Some(var("XDG_STATE_HOME")?.join("ralph")))
            .or_else(|| Some(var("HOME")?.join(".local/state/ralph")))
            .ok_or_else(|| {
                io::Error::other("there is no place for Ralph's state: set HOME or RALPH_HOME")
            })?;
        std::path::absolute(root).map(Self)
    }

    /// What a confined step has in place of the state folder.
    pub fn in_sandbox() -> Self {
        Self::at(INNER_HOME)
    }

    /// Makes the folder if need be, and closes it to everyone else.
    pub fn create(&self) -> io::Result<()> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)?;
        fs::set_permissions(&self.0, fs::Permissions::from_mode(0o700))
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    /// A daemon's own folder, which holds its database.
    pub fn store(&self, kind: DaemonKind) -> PathBuf {
        self.0.join(kind.name())
    }

    pub fn socket(&self, kind: DaemonKind) -> PathBuf {
        self.0.join(format!("{kind}.sock"))
    }

    pub fn lock(&self, kind: DaemonKind) -> PathBuf {
        self.0.join(format!("{kind}.lock"))
    }

    /// The log of a self-started daemon.
    pub fn daemon_log(&self, kind: DaemonKind) -> PathBuf {
        self.0.join(format!("{kind}.log"))
    }

    /// A folder for agents' `PATH`, holding `ralph`.
    pub fn bin(&self) -> PathBuf {
        ralph_model::policy::bin_folder(&self.0)
    }

    /// Puts `ralph` in [`Self::bin`], as a link to this process's own image, which an upgrade cannot take away. Blocking.
    pub fn link_binary(&self) -> io::Result<()> {
        let link = self.bin().join("ralph");
        fs::create_dir_all(self.bin())?;
        fs::remove_file(&link).ok();
        symlink(format!("/proc/{}/exe", std::process::id()), link)
    }

    /// The key file, which the operator edits.
    pub fn keys(&self) -> PathBuf {
        self.0.join("keys.env")
    }

    /// The cache of `ralph source`.
    pub fn sources(&self) -> PathBuf {
        self.0.join("sources")
    }

    /// In a sandbox: the real [`Self::sources`], read-only.
    pub fn shared_sources(&self) -> PathBuf {
        self.0.join("shared-sources")
    }

    /// The environments that the queue's items were added with.
    pub fn queue_envs(&self) -> PathBuf {
        self.0.join("queue")
    }

    /// What `ralph worker` keeps. It empties the folder when it starts.
    pub fn workspaces(&self) -> PathBuf {
        self.0.join("workspaces")
    }

    /// The untracked files that a worker gives to the steps of the project whose folder has this `name`.
    pub fn worker_copies(&self, name: &str) -> PathBuf {
        self.0.join("copy").join(name)
    }

    /// The folder for the repositories in which a run's parcels are made and received.
    pub fn parcels(&self, run: &RunId) -> PathBuf {
        self.run(run).join("parcels")
    }

    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    pub fn run(&self, run: &RunId) -> PathBuf {
        self.runs().join(run.as_str())
    }

    /// The operator's environment, kept until the run ends.
    pub fn run_env(&self, run: &RunId) -> PathBuf {
        self.run(run).join("env.json")
    }

    /// Reads the file at [`Self::run_env`]. Blocking.
    pub fn load_run_env(&self, run: &RunId) -> io::Result<Env> {
        json::load(&self.run_env(run))
    }

    /// The secrets in `--command` and `--command-args`, kept until the run is done.
    pub fn typed_secrets(&self, run: &RunId) -> PathBuf {
        self.run(run).join("secrets.json")
    }

    /// The runs that have a folder. Blocking.
    pub fn run_ids(&self) -> impl Iterator<Item = RunId> {
        let folders = fs::read_dir(self.runs()).into_iter().flatten().flatten();
        folders.filter_map(|folder| folder.file_name().into_string().ok().map(RunId::from))
    }

    /// Every secret that is known here: in `env`, in the key file and in the runs' environments. Blocking.
    pub fn secrets(&self, env: &Env) -> Vec<SecretValue> {
        let runs = self.run_ids();
        let saved = runs.flat_map(|run| [self.run_env(&run), self.typed_secrets(&run)]);
        let saved = saved.filter_map(|file| json::load::<Env>(&file).ok());
        [KeyFile::read(&self.keys()).under(env)]
            .into_iter()
            .chain(saved)
            .flat_map(|env| env.secrets())
            .collect()
    }

    pub fn logs(&self, run: &RunId) -> PathBuf {
        self.run(run).join("logs")
    }

    /// The caches and sockets of a run's confined steps, kept until the run ends.
    pub fn sandbox_files(&self, run: &RunId) -> PathBuf {
        self.run(run).join("sandbox")
    }

    /// Adds to `sandbox` the caches that last as long as `folder` does: `~/.cache` for the tools that Ralph does not
    /// know, and that of `ralph source`. Blocking.
    pub fn add_caches(&self, sandbox: &mut Sandbox, folder: &Path, env: &Env) -> io::Result<()> {
        let inner = Self::in_sandbox();
        let usual =
            place("$XDG_CACHE_HOME", env).filter(|it| it.parent().is_some_and(Path::is_dir));
        for (name, path) in [("cache", usual), ("sources", Some(inner.sources()))] {
            let own = folder.join(name);
            fs::create_dir_all(&own).map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("cannot make {}: {error}", own.display()),
                )
            })?;
            sandbox.show(path.map(|path| Mount::new(path, MountKind::WriteTo(own))));
        }
        let shared = MountKind::ReadFrom(self.sources());
        sandbox.show([Mount::new(inner.shared_sources(), shared)]);
        Ok(())
    }

    /// The folder for the logs of the members' turns on a run.
    pub fn member_logs(&self, run: &RunId) -> PathBuf {
        self.run(run).join("committee")
    }

    /// Returns the folder with the results of the run's tests, a file for each tree.
    pub fn test_results(&self, run: &RunId) -> PathBuf {
        self.run(run).join("test-results")
    }

    /// The run's copies of the conventions that git does not track.
    pub fn conventions(&self, run: &RunId) -> PathBuf {
        self.run(run).join("conventions")
    }

    /// That folder, or the `project` itself if the run has not been started, as for `ralph prompt`.
    pub fn conventions_or(&self, run: &RunId, project: &Path) -> PathBuf {
        match self.run(run).exists() {
            true => self.conventions(run),
            false => project.to_owned(),
        }
    }

    /// Returns the folder with the latest output of each hidden gate.
    pub fn hidden_logs(&self, run: &RunId) -> PathBuf {
        self.run(run).join("hidden-gates")
    }

    /// The folder for Ralph's records of a lane's files.
    pub fn lane_state(&self, run: &RunId, lane: LaneId) -> PathBuf {
        self.run(run).join(format!("lane-{lane}"))
    }

    /// Git's part of [`Self::lane_state`]: a private index, and copies of a person's untracked files.
    pub fn checkout_state(&self, run: &RunId, lane: LaneId) -> PathBuf {
        self.lane_state(run, lane).join("checkout")
    }

    /// A step's output, as plain text of bounded size.
    pub fn step_log(&self, run: &RunId, step: StepId) -> PathBuf {
        self.logs(run).join(format!("{step}.log"))
    }

    /// The prompt of a step's agent.
    pub fn step_prompt(&self, run: &RunId, step: StepId) -> PathBuf {
        self.logs(run).join(format!("{step}.prompt.md"))
    }

    /// The operator's environment over the key file as it is now. Blocking.
    pub fn with_keys(&self, operator: &Env) -> Env {
        let keys = KeyFile::read(&self.keys());
        keys.mistakes
            .iter()
            .for_each(|mistake| tracing::warn!("{mistake}"));
        keys.under(operator)
    }

    /// A copy of the project's memory, from which it is put back if one of the run's agents removes it.
    pub fn memories_backup(&self, run: &RunId) -> PathBuf {
        self.run(run).join("memories.md")
    }

    /// The file that the `logs/ai-thoughts.md` of the project at `root` links to.
    pub fn thought_log(&self, root: &Path) -> PathBuf {
        let name = text::slug(&root.file_name().unwrap_or_default().to_string_lossy());
        self.0.join(format!(
            "thoughts/{name}-{:016x}.md",
            text::digest(root.as_os_str().as_encoded_bytes())
        ))
    }

    /// The answer that an agent gave in a step, kept for as long as the run is.
    pub fn answer(&self, run: &RunId, step: StepId) -> PathBuf {
        self.run(run).join("answers").join(step.to_string())
    }

    /// The worktree of a lane other than the checkout, or of a run that has a checkout of its own.
    pub fn worktree(&self, run: &RunId, lane: LaneId) -> PathBuf {
        self.run(run).join(format!("worktree-{lane}"))
    }

    /// The throwaway clone of a lane's read-only agent.
    pub fn review_clone(&self, run: &RunId, lane: LaneId) -> PathBuf {
        self.run(run).join(format!("review-{lane}"))
    }
}

/// `env` over the key file of the state folder that `env` names, if it names one. Blocking.
pub fn with_key_file(env: &Env) -> Env {
    let keys = Home::locate(env).map(|home| KeyFile::read(&home.keys()));
    keys.unwrap_or_default().under(env)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_variable_places_the_home() {
        let locate = |vars: &[(&str, &str)]| {
            Home::locate(&vars.iter().copied().collect()).map(|home| home.0)
        };
        assert_eq!(
            locate(&[("HOME", "/u"), ("RALPH_HOME", "")]).unwrap(),
            Path::new("/u/.local/state/ralph")
        );
        assert_eq!(
            locate(&[("HOME", "/u"), ("XDG_STATE_HOME", "/s")]).unwrap(),
            Path::new("/s/ralph")
        );
        assert_eq!(
            locate(&[("XDG_STATE_HOME", "/s"), ("RALPH_HOME", "/r")]).unwrap(),
            Path::new("/r")
        );
        assert!(locate(&[]).is_err());
    }
}
