//! Git for confined steps.
//!
//! A step gets a *private* git folder in place of the real one, and one for each submodule. It borrows the real
//! objects, and has copies of the refs, the index and the hooks, but no stash and no credentials. Afterwards it is
//! *collected*: its refs are read as data, and the commits that they name are fetched. Git never runs on it outside
//! the sandbox, since its configuration is the step's.

mod collect;
mod filters;
pub mod ignored_files;
mod links;
mod private_folder;
mod private_refs;
mod settings;
mod submodules;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use ralph_model::sandbox::{Mount, Sandbox};
use serde::{Deserialize, Serialize};

pub use self::collect::{Left, Position};
use self::links::OwnFiles;
use self::private_folder::PrivateFolder;
use crate::disk;
use crate::error::{At, Result};
use crate::repo::Repo;

/// In a checkout's state folder. It has a folder for each step that has yet to be collected.
const STEPS: &str = "private-git";
const MANIFEST: &str = "manifest.json";

/// Keeps a step's private git folders from being collected, until it is dropped.
pub struct PrivateGit {
    lock: File,
    /// The private `config` file.
    config: PathBuf,
}

impl Drop for PrivateGit {
    /// Closing the file is not enough: a program that another thread is starting has a copy of it until its `exec`.
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    /// The name under `refs/ralph/` for what the step leaves in its stash and on its branches.
    rescue_name: String,
    own_files: OwnFiles,
    project: PrivateFolder,
    submodules: Vec<PrivateFolder>,
}

impl Repo {
    /// Adds to `sandbox` what a step in this working tree needs, and protects the user's ignored files. Once the result
    /// is dropped, call [`Self::collect_private_git`] with the same `state_dir`.
    pub fn confine_step(
        &self,
        sandbox: &mut Sandbox,
        state_dir: &Path,
        guarded: &[PathBuf],
        rescue_name: &str,
    ) -> Result<PrivateGit> {
        let steps = state_dir.join(STEPS);
        disk::create_private_folder(&steps)?;
        let dir = tempfile::tempdir_in(&steps).at(&steps)?.keep();
        let lock = File::open(&dir).at(&dir)?;
        lock.lock().at(&dir)?;

        let settings = self.settings_for_steps()?;
        let mut mounts = settings.mounts(&self.program.env);
        mounts.extend(self.project.iter().map(|it| Mount::read(&it.root)));
        mounts.extend(self.linked_hooks()?.into_iter().map(Mount::read));
        let project = PrivateFolder::create(self, dir.join("0"), &settings, &mut mounts)?;
        let mut submodules = Vec::new();
        for (number, real) in (1..).zip(self.submodule_repos()?) {
            let place = dir.join(format!("{number}"));
            let settings = real.settings_for_steps()?;
            submodules.push(PrivateFolder::create(&real, place, &settings, &mut mounts)?);
        }
        let config = project.common_dir.join("config");
        let manifest = Manifest {
            rescue_name: rescue_name.to_owned(),
            own_files: OwnFiles::before_step(self, guarded),
            project,
            submodules,
        };
        // It is not synced, as nothing in the folder is.
        let file = dir.join(MANIFEST);
        let json = serde_json::to_vec(&manifest).map_err(Into::into);
        json.and_then(|json| fs::write(&file, json)).at(&file)?;

        ignored_files::mark_step(state_dir)?;
        sandbox.protect(ignored_files::protected(state_dir)?);
        sandbox.protect(Some(self.file(".git")).filter(|it| it.is_file()));
        sandbox.show(mounts);
        Ok(PrivateGit { lock, config })
    }

    /// Adds to `sandbox` what a step in a [throwaway clone](Self::throwaway_clone) of this working tree needs.
    pub fn confine_step_in_clone(&self, sandbox: &mut Sandbox) -> Result<()> {
        let mut mounts = self.settings_for_steps()?.mounts(&self.program.env);
        let roots = self.project.iter().map(|it| &it.root).chain([&self.root]);
        let stores = ["objects", "lfs/objects"].map(|name| self.common_dir.join(name));
        mounts.push(Mount::hidden(&self.common_dir));
        mounts.extend(roots.chain(&stores).map(Mount::read));
        mounts.extend(self.alternates()?.into_iter().map(Mount::read));
        sandbox.show(mounts);
        Ok(())
    }

    /// Turns on the hooks that installing the project's dependencies has turned on in `private`, as husky does, unless
    /// there are hooks already.
    pub fn keep_installed_hooks(&self, private: &PrivateGit) -> Result<()> {
        let git = self.git("config --no-includes --file").arg(&private.config);
        match git.arg("core.hooksPath").answer()? {
            Some(folder) if self.path_of(&folder).is_some() && !self.has_hooks()? => {
                self.git("config --local core.hooksPath").arg(folder).run()
            }
            _ => Ok(()),
        }
    }

    /// Returns the object folders of the remotes on this machine that a partial clone fetches from. They are borrowed
    /// from instead, since a step cannot see them.
    fn local_promisors(&self) -> Result<Vec<PathBuf>> {
        let settings = self.all_settings()?;
        let remotes = settings
            .iter()
            .filter_map(|it| it.key.strip_suffix(".promisor"));
        let url_of = |remote| {
            settings
                .iter()
                .find(|it| it.key.strip_suffix(".url") == Some(remote))
        };
        let urls = remotes.filter_map(url_of);
        let folders = urls.map(|url| self.file(url.value.trim_start_matches("file://")));
        let stores = folders.flat_map(|it| [it.join(".git/objects"), it.join("objects")]);
        Ok(stores.filter(|it| it.join("pack").is_dir()).collect())
    }

    /// Returns the other repositories' object folders that this one borrows from.
    fn alternates(&self) -> Result<Vec<PathBuf>> {
        /// Git follows no longer chain.
        const MAX_DEPTH: usize = 5;
        let mut all = Vec::new();
        let mut pending = vec![(self.common_dir.join("objects"), 0)];
        while let Some((objects, depth)) = pending.pop() {
            let listed = disk::read_text(&objects.join("info/alternates"))?;
            let lines = listed.lines().filter(|line| !line.is_empty());
            for other in lines.filter_map(|line| objects.join(line).canonicalize().ok()) {
                pending.extend((depth < MAX_DEPTH).then(|| (other.clone(), depth + 1)));
                all.push(other);
            }
        }
        Ok(all)
    }

    /// Returns the hooks folder and the hooks that are links. Git would skip a hook that leads nowhere.
    fn linked_hooks(&self) -> Result<Vec<PathBuf>> {
        let folder = self.common_dir.join("hooks");
        let mut hooks = match folder.is_dir() {
            true => disk::entries(&folder)?,
            false => Vec::new(),
        };
        hooks.push(folder);
        // A step can change a file in the working tree, and so where a link there leads.
        let target = |hook: &PathBuf| {
            let next = hook.parent()?.join(fs::read_link(hook).ok()?);
            let folder = next.parent()?.canonicalize().ok()?;
            (!folder.starts_with(&self.root)).then_some(folder.join(next.file_name()?))
        };
        Ok(hooks.iter().filter_map(target).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_is_over_can_be_collected_though_a_child_has_a_copy_of_its_lock() {
        let dir = tempfile::tempdir().unwrap();
        let lock = File::open(&dir).unwrap();
        lock.lock().unwrap();
        let _inherited = lock.try_clone().unwrap();
        let config = PathBuf::new();
        drop(PrivateGit { lock, config });
        File::open(&dir).unwrap().try_lock().unwrap();
    }
}
