//! Throwaway clones, in which reviewers and other agents can look at the work without changing it.

mod lfs;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ralph_model::Oid;

use crate::copy_untracked::Copies;
use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, joined};
use crate::repo::Repo;
use crate::repo::commits::object_format;
use crate::repo::index::SKIP;

impl Repo {
    /// Makes a repository that borrows this one's objects, in place of whatever is at `into`. The clone is at
    /// `base`, has `tree` as its uncommitted work, and has the untracked files that `copy` asks for.
    pub fn throwaway_clone(
        &self,
        into: &Path,
        base: &Oid,
        tree: Option<&Oid>,
        copy: &[String],
    ) -> Result<()> {
        let clone = self.clone_tracked_files(into, base, tree)?;
        Copies::find(self, copy)?.complete(&clone)
    }

    pub(crate) fn clone_tracked_files(
        &self,
        into: &Path,
        base: &Oid,
        tree: Option<&Oid>,
    ) -> Result<Self> {
        let clone = self.empty_clone(into, base)?;
        let work = tree.unwrap_or(base);
        clone.git("update-ref HEAD").oids([base]).run()?;
        self.check_out_in(&clone, base, work)?;
        self.fill_lfs_files(&clone)?;
        if tree.is_some() {
            // With -N, `git diff` shows new files too.
            clone.git("reset -q -N").run()?;
        }
        Ok(clone)
    }

    fn empty_clone(&self, into: &Path, base: &Oid) -> Result<Self> {
        disk::remove_folder(into)?;
        disk::create_folder(into)?;
        let root = into.canonicalize().at(into)?;

        let branch = self.current_branch()?.unwrap_or_else(|| "work".to_owned());
        let init = self
            .program
            .command(&root, "init -q --template= --object-format");
        init.args([object_format(base), "-b", &branch]).run()?;

        let git_dir = root.join(".git");
        let alternates = git_dir.join("objects/info/alternates");
        disk::make_room(&alternates)?;
        let objects = self.common_dir.join("objects");
        disk::write(&alternates, objects.as_os_str().as_bytes())?;
        for shared in ["shallow", "info/exclude"] {
            if self.common_dir.join(shared).is_file() {
                disk::copy_unsynced(&self.common_dir.join(shared), &git_dir.join(shared))?;
            }
        }
        let clone = Self::new(self.program.clone(), root, git_dir.clone(), git_dir);
        for (key, value) in self.clone_settings()? {
            clone.git("config --").args([key, value]).run()?;
        }
        Ok(clone)
    }

    /// Returns a clone's settings: no hooks, the LFS filter, and the remotes that a partial clone fetches from.
    fn clone_settings(&self) -> Result<Vec<(String, String)>> {
        let config = self.config()?;
        let mut settings = vec![("core.hooksPath".to_owned(), "/dev/null".to_owned())];

        let mut inherited =
            Vec::from_iter(self.has_lfs_objects().then(|| "filter.lfs.".to_owned()));
        for remote in config
            .keys()
            .filter_map(|key| key.strip_suffix(".promisor"))
        {
            inherited.push(format!("{remote}."));
            settings.push((format!("{remote}.pushurl"), "/dev/null".to_owned()));
        }
        let is_inherited = |key: &str| inherited.iter().any(|section| key.starts_with(section));
        settings.extend(config.into_iter().filter(|(key, _)| is_inherited(key)));
        Ok(settings)
    }

    /// Writes the files of `work`, less the unchanged ones that a sparse checkout leaves out here.
    fn check_out_in(&self, clone: &Self, base: &Oid, work: &Oid) -> Result<()> {
        let git = |words| clone.git(words).env("GIT_LFS_SKIP_SMUDGE", "1");
        if !self.is_sparse()? {
            return git("read-tree --reset -u").oids([work]).run();
        }
        let absent = &self.index().skipped()? - &self.edited_paths(base, work)?;
        git("read-tree").oids([work]).run()?;
        let files = git("ls-files -z").paths()?.into_iter();
        let (absent, present): (Vec<_>, Vec<_>) = files.partition(|path| absent.contains(path));
        let run_on = |words, paths: Vec<GitPath>| git(words).input(joined(&paths)).run();
        run_on(SKIP, absent)?;
        run_on("checkout-index -u -z --stdin", present)
    }
}
