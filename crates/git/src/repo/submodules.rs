//! Finding submodules, checking out the commits that a tree names, and copying commits between their repositories.
//!
//! Each worktree has its own repository for a submodule, which is deleted with the worktree. So every commit that a
//! snapshot names gets a ref in the *project's* repository for that submodule, where the other worktrees find it.
//! If the project has no such repository, it is made where `git submodule update --init` will look for it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ralph_model::Oid;

use super::Repo;
use super::commits::object_format;
use super::trees::Edit;
use crate::command::Git;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::path::{GitPath, fields, split_path};

/// Copies commits from another repository on this machine, and does nothing more.
pub const FETCH: &str = "-c protocol.file.allow=always -c protocol.version=2 fetch -q --no-tags --no-prune \
                         --no-recurse-submodules --no-write-fetch-head --update-shallow";

pub struct Submodule {
    /// The path from the top of the working tree.
    pub path: GitPath,
    pub commit: Oid,
    /// The git folder of this working tree's repository for the submodule. It need not exist.
    pub local: PathBuf,
    /// The git folder of the project's repository for the submodule. It need not exist.
    pub shared: PathBuf,
}

impl Repo {
    /// Lets `git submodule update --init` work in a new worktree at `commit`, even if that names unpushed commits.
    pub fn supply_submodules(&self, commit: &Oid) -> Result<()> {
        if !self.has_submodules() {
            return Ok(());
        }
        self.update_submodules(commit, &[GitPath::default()])
    }

    pub(crate) fn has_submodules(&self) -> bool {
        disk::exists(&self.file(".gitmodules"))
    }

    /// After a switch from the commit `from`, updates the submodules that were at the commits which it names.
    pub(crate) fn switch_submodules(&self, from: &Oid, to: &Oid) -> Result<()> {
        let mut paths = Vec::new();
        for old in self.submodules_at(from, &self.moved_submodules(from, to)?)? {
            if self.is_checked_out(&old.path)
                && self.git_within(&old.path, "rev-parse HEAD").oid()? == old.commit
            {
                paths.push(old.path);
            }
        }
        self.update_submodules(to, &paths)
    }

    /// Returns the paths at which `to` names a commit of a submodule that `from` does not.
    pub(crate) fn moved_submodules(&self, from: &Oid, to: &Oid) -> Result<Vec<GitPath>> {
        let edits = self.edits(from, to)?.into_iter().filter(Edit::is_submodule);
        Ok(edits.map(|edit| edit.path).collect())
    }

    pub(crate) fn update_submodules(&self, treeish: &Oid, paths: &[GitPath]) -> Result<()> {
        let mut pending = self.submodules_at(treeish, paths)?;
        while let Some(submodule) = pending.pop() {
            self.update_submodule(&submodule).map_err(|error| {
                Error::Submodule(format!(
                    "cannot check out {} in the submodule {}. Commit or stash your changes there, or fetch that \
                     commit, then try again. {error}",
                    submodule.commit.short(),
                    submodule.path
                ))
            })?;
            pending.extend(self.submodules_of(&submodule)?);
        }
        Ok(())
    }

    /// Checks out the submodule's commit. If the submodule is not checked out, only supplies a commit that it could
    /// not fetch.
    pub(crate) fn update_submodule(&self, submodule: &Submodule) -> Result<()> {
        let Submodule {
            path,
            commit,
            local,
            shared,
        } = submodule;
        let is_shared = || self.has_commit(shared, commit.as_str());
        if !self.is_checked_out(path) {
            // A confined step has no credentials with which to fetch it.
            let is_needed =
                || Ok::<_, Error>(self.is_confined() || self.is_unpushed(shared, commit)?);
            if local != shared && is_shared()? && is_needed()? {
                self.transfer(shared, local, commit)?;
            }
            return Ok(());
        }
        let head = self.git_within(path, "rev-parse --verify HEAD").oid()?;
        if head == *commit {
            return Ok(());
        }
        self.transfer(local, local, &head)?;
        let run = |words| self.git_within(path, words).oids([commit]).run();
        if !self.has_commit(local, commit.as_str())? {
            match is_shared()? {
                true => self.transfer(shared, local, commit)?,
                false => run("fetch -q --no-recurse-submodules origin")?,
            }
        }
        run("checkout -q --detach --no-overwrite-ignore")
    }

    /// Returns the submodules of `treeish` at or below `paths`. The empty path stands for all.
    fn submodules_at(&self, treeish: &Oid, paths: &[GitPath]) -> Result<Vec<Submodule>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let mut found = self.submodules_of(&Submodule {
            path: GitPath::default(),
            commit: treeish.clone(),
            local: self.git_dir.clone(),
            shared: self.project().git_dir.clone(),
        })?;
        if !paths.contains(&GitPath::default()) {
            found.retain(|it| paths.iter().any(|path| it.path.is_within(path)));
        }
        Ok(found)
    }

    /// Returns those of [`Self::submodules_at`] and the submodules in them, each after the one that holds it.
    pub(crate) fn submodules_within(
        &self,
        treeish: &Oid,
        paths: &[GitPath],
    ) -> Result<Vec<Submodule>> {
        let mut all = Vec::new();
        let mut pending = self.submodules_at(treeish, paths)?;
        while let Some(submodule) = pending.pop() {
            pending.extend(self.submodules_of(&submodule)?);
            all.push(submodule);
        }
        Ok(all)
    }

    /// Returns the submodules directly in `parent`, or none if this working tree lacks the parent's commit.
    fn submodules_of(&self, parent: &Submodule) -> Result<Vec<Submodule>> {
        if !parent.path.bytes().is_empty()
            && !self.has_commit(&parent.local, parent.commit.as_str())?
        {
            return Ok(Vec::new());
        }
        let git = self.git_at(&parent.local, "ls-tree -r -z --full-tree");
        let listed = git.oids([&parent.commit]).bytes()?;
        let links: Vec<_> = fields(&listed).filter_map(gitlink).collect();
        let names = if links.is_empty() {
            BTreeMap::new()
        } else {
            self.declared_names(parent)?
        };
        let describe = |(commit, below): (Oid, GitPath)| {
            let path = parent.path.join(below.bytes());
            let name = names.get(&below).unwrap_or(&below);
            let git_dir = |repo: &Self, above: &Path| match repo.is_checked_out(&path) {
                true => repo
                    .git_within(&path, "rev-parse --absolute-git-dir")
                    .path(),
                false => Ok(above.join("modules").join(name)),
            };
            Ok(Submodule {
                local: git_dir(self, &parent.local)?,
                shared: git_dir(self.project(), &parent.shared)?,
                path,
                commit,
            })
        };
        links.into_iter().map(describe).collect()
    }

    /// Returns each submodule's name, by its path. Git keeps the submodule's repository under that name.
    fn declared_names(&self, parent: &Submodule) -> Result<BTreeMap<GitPath, GitPath>> {
        let git = self
            .git_at(&parent.local, "config -z --blob")
            .arg(format!("{}:.gitmodules", parent.commit));
        let git = git.args(["--get-regexp", r"^submodule\..*\.path$"]);
        // Git fails if the file is missing, or if it cannot read it either.
        let listed = git.bytes_if_successful()?.unwrap_or_default();
        let declared = |entry: &[u8]| {
            let (key, path) = split_path(entry, b'\n')?;
            let name = key.strip_prefix(b"submodule.")?.strip_suffix(b".path")?;
            let name = GitPath::inside(Path::new(""), GitPath::new(name).as_ref())?;
            Some((path, name))
        };
        Ok(fields(&listed).filter_map(declared).collect())
    }

    /// Gives the repository `to`, which is made if need be, a ref to `commit`, which `from` has.
    pub(crate) fn transfer(&self, from: &Path, to: &Path, commit: &Oid) -> Result<()> {
        let name = ref_for(commit);
        if from == to {
            let git = self.git_at(to, "update-ref");
            return git.args([&name, commit.as_str()]).run();
        }
        let refspec = format!("+{commit}:{name}");
        let fetch = |into| self.git_at(into, FETCH).arg(from).arg(&refspec);
        if disk::exists(to) {
            return fetch(to).run();
        }
        let draft = to.with_added_extension("ralph-new");
        disk::remove_folder(&draft)?;
        disk::create_folder(&draft)?;
        let init = self
            .program
            .command(&draft, "init -q --bare --object-format");
        init.arg(object_format(commit)).run()?;
        self.git_at(&draft, "config core.bare false").run()?;
        if let Some(url) = self.git_at(from, "config remote.origin.url").answer()? {
            self.git_at(&draft, "remote add -- origin").arg(url).run()?;
        }
        fetch(&draft)
            .args(["+refs/remotes/*:refs/remotes/*", "+refs/tags/*:refs/tags/*"])
            .run()?;
        self.git_at(&draft, "update-ref --no-deref HEAD")
            .oids([commit])
            .run()?;
        fs::rename(&draft, to).at(to)
    }

    pub(crate) fn has_commit(&self, git_dir: &Path, name: &str) -> Result<bool> {
        let git = self.git_at(git_dir, "rev-parse -q --verify");
        Ok(disk::exists(git_dir) && git.arg(format!("{name}^{{commit}}")).answer()?.is_some())
    }

    pub(crate) fn is_unpushed(&self, git_dir: &Path, commit: &Oid) -> Result<bool> {
        let git = self.git_at(git_dir, "rev-list -1").oids([commit]);
        Ok(!git.args(["--not", "--remotes", "--"]).text()?.is_empty())
    }

    pub(crate) fn is_checked_out(&self, submodule: &GitPath) -> bool {
        let own = submodule.join(b".git");
        self.exists(&own) && self.obstacle_above(&own).is_none()
    }

    pub fn project(&self) -> &Self {
        self.project.as_deref().unwrap_or(self)
    }

    /// Prepares a command in a submodule that is checked out.
    pub(crate) fn git_within(&self, submodule: &GitPath, words: &'static str) -> Git {
        let git = self.program.command(&self.file(submodule), words);
        git.env("GIT_DIR", ".git")
    }

    /// Prepares a command on a repository alone. The working tree that its settings name may be gone.
    pub(crate) fn git_at(&self, git_dir: &Path, words: &'static str) -> Git {
        let git = self.program.command(git_dir, words);
        git.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", git_dir)
    }

    /// Returns the checked-out submodules that `.gitmodules` declares under `top`, each followed by its own.
    pub(crate) fn checked_out_submodules(&self, top: &GitPath) -> Result<Vec<GitPath>> {
        let declared = disk::read_text(&self.file(top).join(".gitmodules"))?;
        let folder_in = |line: &str| {
            let (_, path) = line
                .split_once('=')
                .filter(|(key, _)| key.trim() == "path")?;
            let path = self.path_of(path.trim().trim_matches('"'))?;
            Some(top.join(path.bytes())).filter(|folder| self.is_checked_out(folder))
        };
        let mut all = Vec::new();
        for folder in declared.lines().filter_map(folder_in) {
            let inner = self.checked_out_submodules(&folder)?;
            all.extend([folder].into_iter().chain(inner));
        }
        Ok(all)
    }
}

pub fn ref_for(commit: &Oid) -> String {
    format!("refs/ralph/{}", commit.short())
}

/// Returns the commit and the path in an entry of `ls-tree`, if the entry is a submodule.
fn gitlink(entry: &[u8]) -> Option<(Oid, GitPath)> {
    let (commit, path) = split_path(entry.strip_prefix(b"160000 commit ")?, b'\t')?;
    Some((str::from_utf8(commit).ok()?.into(), path))
}
