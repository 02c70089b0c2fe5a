//! Carrying over what a confined step has done in submodules.
//!
//! A snapshot records the commit that each submodule is at, so the real repositories follow the private ones after
//! every step. No branch of theirs is ever deleted or moved backwards.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::private_folder::PrivateFolder;
use super::settings::entry_text;
use super::{Manifest, ignored_files};
use crate::disk;
use crate::error::{At, Result};
use crate::path::GitPath;
use crate::repo::Repo;
use crate::repo::config::settings_from;
use crate::repo::ref_names::branch_ref;
use crate::repo::submodules::ref_for;

/// The settings that a repository which a step has made may keep. None of them runs a program or names a folder.
const HARMLESS: &str = concat!(
    r"^(core\.(repositoryformatversion|filemode|logallrefupdates)|extensions\.(objectformat|refstorage)",
    r"|remote\..*\.(url|fetch|promisor|partialclonefilter)|branch\..*\.(remote|merge)|submodule\..*\.(url|active))$"
);

impl Repo {
    /// Returns the repositories of this working tree's submodules, checked out or not, each after those around it.
    pub(crate) fn submodule_repos(&self) -> Result<Vec<Self>> {
        let unused = repositories_in(&self.git_dir.join("modules"));
        let mut roots = BTreeMap::from_iter(unused.into_iter().map(|it| (it.clone(), it)));
        for root in self.files(&self.checked_out_submodules(&GitPath::default())?) {
            let git_dir = git_dir_of(&root).filter(|it| is_repository(it));
            roots.extend(git_dir.map(|git_dir| (git_dir, root)));
        }
        let open = |(git_dir, root)| self.open_submodule(git_dir, root);
        Ok(roots.into_iter().map(open).collect())
    }

    /// Returns what the checked-out submodules ignore, by paths from the top of this working tree.
    pub(crate) fn ignored_in_submodules(&self) -> Result<Vec<GitPath>> {
        let mut all = Vec::new();
        for submodule in self.submodule_repos()? {
            if submodule.root != submodule.git_dir {
                let ignored = submodule.index().unindexed()?.ignored;
                all.extend(self.paths_of(&submodule.files(&ignored)));
            }
        }
        Ok(all)
    }

    fn open_submodule(&self, git_dir: PathBuf, root: PathBuf) -> Self {
        Self::new(self.program.clone(), root, git_dir.clone(), git_dir)
    }

    pub(super) fn collect_submodules(&self, manifest: &Manifest, state_dir: &Path) -> Result<()> {
        self.take_new_submodules(&manifest.project)?;
        for private in &manifest.submodules {
            let git_dir = &private.real_git_dir;
            if is_repository(git_dir) {
                let real = self.open_submodule(git_dir.clone(), git_dir.clone());
                real.take_new_submodules(private)?;
                real.follow(private)?;
            }
        }
        let protected = ignored_files::protected(state_dir)?;
        for root in self.files(&self.checked_out_submodules(&GitPath::default())?) {
            if !protected
                .iter()
                .any(|users| root.join(".git").starts_with(users))
            {
                self.check_link(&root, manifest)?;
            }
        }
        Ok(())
    }

    /// Moves the repositories that the step has cloned into `private` to this one.
    fn take_new_submodules(&self, private: &PrivateFolder) -> Result<()> {
        let modules = private.git_dir.join("modules");
        let found = match private.holds(&modules) {
            true => repositories_in(&modules),
            false => Vec::new(),
        };
        found.iter().try_for_each(|it| self.disarm(it))?;
        for made in &found {
            let name = made.strip_prefix(&private.git_dir).unwrap_or(made);
            let place = self.git_dir.join(name);
            // One within another has moved with it.
            if disk::exists(made) && !disk::exists(&place) {
                disk::rename(made, &place)?;
            }
        }
        if !found.is_empty() {
            self.register_submodules(&private.common_dir.join("config"))?;
        }
        Ok(())
    }

    /// Copies what `git submodule init` has added to the configuration `file`.
    fn register_submodules(&self, file: &Path) -> Result<()> {
        for (key, value) in self.harmless_settings(file)? {
            let known = || self.git("config --get --").arg(&key).answer();
            if key.starts_with("submodule.") && known()?.is_none() {
                self.git("config --local --").args([&key, &value]).run()?;
            }
        }
        Ok(())
    }

    fn harmless_settings(&self, file: &Path) -> Result<Vec<(String, String)>> {
        if !disk::metadata(file).is_some_and(|meta| meta.is_file()) {
            return Ok(Vec::new());
        }
        let git = self.git("config -z --no-includes --file").arg(file);
        match settings_from(git.args(["--get-regexp", HARMLESS])) {
            Err(crate::Error::Failed { .. }) => Ok(Vec::new()),
            other => other,
        }
    }

    /// Takes out of a repository that a step has made all that would make git run a program or look elsewhere.
    fn disarm(&self, git_dir: &Path) -> Result<()> {
        let config = git_dir.join("config");
        let settings = self.harmless_settings(&config)?;
        let mut names = vec!["config", "config.worktree", "commondir", "hooks"];
        let has_own_info = ["objects", "objects/info"].map(|it| disk::is_folder(&git_dir.join(it)));
        names.extend((has_own_info == [true; 2]).then_some("objects/info/alternates"));
        for path in names.into_iter().map(|name| git_dir.join(name)) {
            match disk::is_folder(&path) {
                true => disk::remove_folder(&path)?,
                false => disk::remove(&path)?,
            }
        }
        let entries = settings.iter().map(|(key, value)| entry_text(key, value));
        disk::write(&config, String::from_iter(entries))
    }

    /// Brings this submodule's refs and index to where the step has left those of `private`.
    fn follow(&self, private: &PrivateFolder) -> Result<()> {
        let mut is_stale =
            !disk::exists(&self.index().file) && disk::exists(&private.git_dir.join("index"));
        if let Some(refs) = private.refs() {
            private.move_lfs_objects(self)?;
            let stashes = refs.stashes.iter().map(|commit| (ref_for(commit), commit));
            let changed = refs.changed.iter().map(|(name, it)| (name.clone(), it));
            for (name, commit) in changed.chain(stashes) {
                if name.starts_with("refs/tags/") || !private.fetch(self, commit)? {
                    continue;
                }
                let may_move = match self.read_ref(&name)? {
                    Some(old) if !name.starts_with("refs/remotes/") => {
                        self.is_ancestor(&old, commit)?
                    }
                    _ => true,
                };
                // The name may be in the way of another ref's.
                if !may_move || self.set_ref(&name, commit).is_err() {
                    self.set_ref(&ref_for(commit), commit)?;
                }
            }
            let has_moved = (&refs.branch, &refs.head) != (&private.branch, &private.head);
            if let Some(head) = refs.head.as_ref().filter(|_| has_moved)
                && private.fetch(self, head)?
            {
                match &refs.branch {
                    Some(name) if self.read_ref(&branch_ref(name))?.as_ref() == Some(head) => {
                        self.attach_head(name)?;
                    }
                    _ => self.set_ref("HEAD", head)?,
                }
                is_stale |= refs.head != private.head;
            }
        }
        match self.head()? {
            Some(head) if is_stale => self.index().read(&head),
            _ => Ok(()),
        }
    }

    /// Makes it safe to run git in the submodule at `root`, whose `.git` the step may have made or changed.
    fn check_link(&self, root: &Path, manifest: &Manifest) -> Result<()> {
        let link = root.join(".git");
        let git_dir = git_dir_of(root);
        let mut known = manifest.submodules.iter();
        match known.find(|it| Some(&it.real_git_dir) == git_dir.as_ref()) {
            Some(known) if known.root == root => Ok(()),
            // The submodule has moved, and its settings name the old place.
            Some(known) => {
                let git = self.git("config --file");
                let git = git.arg(known.real_git_dir.join("config"));
                git.args(["--unset", "core.worktree"])
                    .bytes_if_successful()
                    .map(drop)
            }
            None if disk::is_folder(&link) => self.disarm(&link),
            None if git_dir.is_some_and(|it| self.is_module(&it)) => Ok(()),
            None => fs::remove_file(&link).at(&link),
        }
    }

    fn is_module(&self, git_dir: &Path) -> bool {
        let modules = repositories_in(&self.git_dir.join("modules"));
        modules.iter().any(|module| module == git_dir)
    }
}

fn is_repository(folder: &Path) -> bool {
    disk::exists(&folder.join("HEAD")) && disk::is_folder(&folder.join("objects"))
}

/// Returns the real path of the git folder that the `.git` in `root` is or names.
fn git_dir_of(root: &Path) -> Option<PathBuf> {
    let own = root.join(".git");
    let text = disk::read_text(&own).ok()?;
    let git_dir = match text.strip_prefix("gitdir: ") {
        Some(named) => root.join(named.trim_end_matches(['\n', '\r'])),
        None => own,
    };
    git_dir.canonicalize().ok()
}

/// Returns the git folders under a `modules` folder, each before those in it.
fn repositories_in(modules: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![modules.to_owned()];
    while let Some(folder) = pending.pop() {
        if is_repository(&folder) && disk::is_folder(&folder) {
            pending.push(folder.join("modules"));
            found.push(folder);
        } else if disk::is_folder(&folder) {
            pending.extend(disk::entries(&folder).unwrap_or_default());
        }
    }
    found
}
