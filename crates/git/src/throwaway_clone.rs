//! Throwaway clones, in which reviewers and other agents look at the work and can change nothing.

mod lfs;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use ralph_model::Oid;

use crate::copy_untracked::Copies;
use crate::disk;
use crate::error::{At, Result};
use crate::path::joined;
use crate::repo::Repo;
use crate::repo::index::Index;

impl Repo {
    /// Makes a repository that borrows this one's objects, in place of whatever is at `into`. It is at `base`,
    /// with `tree` as its uncommitted work, and has the untracked files that `copy` asks for.
    pub fn throwaway_clone(
        &self,
        into: &Path,
        base: &Oid,
        tree: Option<&Oid>,
        copy: &[String],
    ) -> Result<()> {
        let clone = self.empty_clone(into, base)?;
        let work = tree.unwrap_or(base);
        clone.git("update-ref HEAD").oids([base]).run()?;
        self.check_out_in(&clone, base, work)?;
        self.fill_lfs_files(&clone)?;
        if tree.is_some() {
            // With -N, `git diff` shows new files too.
            clone.git("reset -q -N").run()?;
        }
        Copies::find(self, copy)?.write(&clone).map(drop)
    }

    fn empty_clone(&self, into: &Path, base: &Oid) -> Result<Self> {
        disk::remove_folder(into)?;
        fs::create_dir_all(into).at(into)?;
        let root = into.canonicalize().at(into)?;
        let format = if base.as_str().len() == 64 {
            "sha256"
        } else {
            "sha1"
        };
        let branch = self.current_branch()?.unwrap_or_else(|| "work".to_owned());
        self.program
            .command(&root, "init -q --template= --object-format")
            .args([format, "-b", &branch])
            .run()?;

        let git_dir = root.join(".git");
        let alternates = git_dir.join("objects/info/alternates");
        disk::make_room(&alternates)?;
        fs::write(
            &alternates,
            self.common_dir.join("objects").as_os_str().as_bytes(),
        )
        .at(&alternates)?;
        for shared in ["shallow", "info/exclude"] {
            if self.common_dir.join(shared).is_file() {
                disk::copy_unsynced(&self.common_dir.join(shared), &git_dir.join(shared))?;
            }
        }
        let clone = Self {
            program: self.program.clone(),
            root,
            common_dir: git_dir.clone(),
            git_dir,
            project: None,
            config: Arc::default(),
            memo: Arc::default(),
        };
        for (key, value) in self.clone_settings()? {
            clone.git("config --").args([key, value]).run()?;
        }
        Ok(clone)
    }

    /// No hooks, the LFS filter, and the remotes from which a partial clone fetches what it lacks.
    fn clone_settings(&self) -> Result<Vec<(String, String)>> {
        let config = self.config()?;
        let mut settings = vec![("core.hooksPath".to_owned(), "/dev/null".to_owned())];
        let promisors = config
            .keys()
            .filter_map(|key| key.strip_suffix(".promisor"));
        let mut inherited =
            Vec::from_iter(self.has_lfs_objects().then(|| "filter.lfs.".to_owned()));
        for remote in promisors {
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
        let mut absent: BTreeSet<_> = Index::real(self).skipped()?;
        for edit in self.edits(base, work)? {
            absent.remove(&edit.path);
        }
        git("read-tree").oids([work]).run()?;
        let (absent, present): (Vec<_>, Vec<_>) = git("ls-files -z")
            .paths()?
            .into_iter()
            .partition(|path| absent.contains(path));
        git("update-index --skip-worktree -z --stdin")
            .input(joined(&absent))
            .run()?;
        git("checkout-index -u -z --stdin")
            .input(joined(&present))
            .run()
    }
}
