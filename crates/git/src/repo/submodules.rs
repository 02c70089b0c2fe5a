//! Submodules' commits: keeping them, and checking out the ones that a tree names.
//!
//! Each worktree has its own repository for a submodule, which is deleted with it. So every commit that a snapshot
//! names is held by a ref in the *project's* repository for that submodule, where the other worktrees find it. If the
//! project has none, it is made where `git submodule update --init` will look for it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ralph_model::Oid;

use super::Repo;
use crate::command::Git;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::path::{GitPath, fields};

pub(crate) struct Submodule {
    /// From the top of the working tree.
    pub path: GitPath,
    pub commit: Oid,
    /// The git folder of this working tree's repository for it, and of the project's. Neither need exist.
    pub local: PathBuf,
    pub shared: PathBuf,
}

impl Repo {
    /// Lets `git submodule update --init` work in a new worktree at `commit`, even if that names unpushed commits.
    pub fn supply_submodules(&self, commit: &Oid) -> Result<()> {
        if !disk::exists(&self.root.join(".gitmodules")) {
            return Ok(());
        }
        self.update_submodules(commit, &[GitPath::default()])
    }

    /// After a switch from the commit `from`, brings along the submodules that were as it has them.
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

    /// The paths at which `to` names a commit of a submodule that `from` does not.
    pub(crate) fn moved_submodules(&self, from: &Oid, to: &Oid) -> Result<Vec<GitPath>> {
        let edits = self.edits(from, to)?.into_iter();
        Ok(edits
            .filter(|edit| edit.new.as_ref().is_some_and(|new| new.is_submodule()))
            .map(|it| it.path)
            .collect())
    }

    pub(crate) fn update_submodules(&self, treeish: &Oid, paths: &[GitPath]) -> Result<()> {
        let mut pending = self.submodules_at(treeish, paths)?;
        while let Some(submodule) = pending.pop() {
            self.update(&submodule).map_err(|error| {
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

    pub(crate) fn update(
        &self,
        Submodule {
            path,
            commit,
            local,
            shared,
        }: &Submodule,
    ) -> Result<()> {
        let is_shared = || self.has_commit(shared, commit.as_str());
        if !self.is_checked_out(path) {
            let is_needed = local != shared && is_shared()? && self.is_unpushed(shared, commit)?;
            return if is_needed {
                self.transfer(shared, local, commit)
            } else {
                Ok(())
            };
        }
        let head = self.git_within(path, "rev-parse --verify HEAD").oid()?;
        if head == *commit {
            return Ok(());
        }
        self.transfer(local, local, &head)?;
        if !self.has_commit(local, commit.as_str())? {
            match is_shared()? {
                true => self.transfer(shared, local, commit)?,
                false => self
                    .git_within(path, "fetch -q --no-recurse-submodules origin")
                    .oids([commit])
                    .run()?,
            }
        }
        self.git_within(path, "checkout -q --detach --no-overwrite-ignore")
            .oids([commit])
            .run()
    }

    /// The submodules of `treeish` at or below `paths`.
    fn submodules_at(&self, treeish: &Oid, paths: &[GitPath]) -> Result<Vec<Submodule>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let local = self.git_dir.clone();
        let shared = self.project().git_dir.clone();
        let mut found = self.submodules_of(&Submodule {
            path: GitPath::default(),
            commit: treeish.clone(),
            local,
            shared,
        })?;
        found.retain(|it| {
            paths
                .iter()
                .any(|path| path.bytes().is_empty() || it.path.is_within(path))
        });
        Ok(found)
    }

    /// The same with the submodules in those, each after the one that holds it.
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

    /// None if this working tree lacks the parent's commit.
    fn submodules_of(&self, parent: &Submodule) -> Result<Vec<Submodule>> {
        if !parent.path.bytes().is_empty()
            && !self.has_commit(&parent.local, parent.commit.as_str())?
        {
            return Ok(Vec::new());
        }
        let listed = self
            .git_at(&parent.local, "ls-tree -r -z --full-tree")
            .oids([&parent.commit])
            .bytes()?;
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
                true => repo.git_dir_within(&path),
                false => Ok(above.join("modules").join(name)),
            };
            let local = git_dir(self, &parent.local)?;
            let shared = git_dir(self.project(), &parent.shared)?;
            Ok(Submodule {
                path,
                commit,
                local,
                shared,
            })
        };
        links.into_iter().map(describe).collect()
    }

    /// Each submodule's name, by its path. Git keeps its repository under that name.
    fn declared_names(&self, parent: &Submodule) -> Result<BTreeMap<GitPath, GitPath>> {
        let git = self
            .git_at(&parent.local, "config -z --blob")
            .arg(format!("{}:.gitmodules", parent.commit));
        let listed = match git.args(["--get-regexp", r"^submodule\..*\.path$"]).bytes() {
            // The file is missing, or is none that git could go by either.
            Err(Error::Failed { .. }) => Vec::new(),
            listed => listed?,
        };
        let declared = |entry: &[u8]| {
            let (key, path) = entry.split_at(entry.iter().position(|&byte| byte == b'\n')?);
            let name = key.strip_prefix(b"submodule.")?.strip_suffix(b".path")?;
            Some((
                GitPath::new(&path[1..]),
                GitPath::inside(Path::new(""), GitPath::new(name).as_ref())?,
            ))
        };
        Ok(fields(&listed).filter_map(declared).collect())
    }

    /// Gives the repository `to` a ref to `commit`, which `from` has. It is made if it does not exist.
    pub(crate) fn transfer(&self, from: &Path, to: &Path, commit: &Oid) -> Result<()> {
        if from == to {
            return self
                .git_at(to, "update-ref")
                .arg(ref_for(commit))
                .oids([commit])
                .run();
        }
        const FETCH: &str = "-c protocol.file.allow=always -c protocol.version=2 fetch -q --no-tags --no-prune \
                             --no-recurse-submodules --no-write-fetch-head --update-shallow";
        let fetch = |into| {
            self.git_at(into, FETCH)
                .arg(from)
                .arg(format!("+{commit}:{}", ref_for(commit)))
        };
        if disk::exists(to) {
            return fetch(to).run();
        }
        let draft = disk::with_suffix(to, ".ralph-new");
        disk::remove_folder(&draft)?;
        fs::create_dir_all(&draft).at(&draft)?;
        let format = if commit.as_str().len() == 64 {
            "sha256"
        } else {
            "sha1"
        };
        self.program
            .command(&draft, "init -q --bare --object-format")
            .arg(format)
            .run()?;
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
        let ask = || {
            self.git_at(git_dir, "rev-parse -q --verify")
                .arg(format!("{name}^{{commit}}"))
                .answer()
        };
        Ok(disk::exists(git_dir) && ask()?.is_some())
    }

    pub(crate) fn is_unpushed(&self, git_dir: &Path, commit: &Oid) -> Result<bool> {
        let git = self.git_at(git_dir, "rev-list -1").oids([commit]);
        Ok(!git.args(["--not", "--remotes", "--"]).text()?.is_empty())
    }

    pub(crate) fn is_checked_out(&self, submodule: &GitPath) -> bool {
        let own = submodule.join(b".git");
        disk::exists(&self.root.join(&own)) && disk::obstacle_above(&self.root, &own).is_none()
    }

    fn git_dir_within(&self, submodule: &GitPath) -> Result<PathBuf> {
        let line = self
            .git_within(submodule, "rev-parse --absolute-git-dir")
            .bytes()?;
        Ok(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(&line)).into())
    }

    fn project(&self) -> &Self {
        self.project.as_deref().unwrap_or(self)
    }

    /// Git in a submodule that is checked out.
    pub(crate) fn git_within(&self, submodule: &GitPath, words: &'static str) -> Git {
        self.program
            .command(&self.root.join(submodule), words)
            .env("GIT_DIR", ".git")
    }

    /// Git on a repository alone. The working tree that its settings name may be gone.
    pub(crate) fn git_at(&self, git_dir: &Path, words: &'static str) -> Git {
        self.program
            .command(git_dir, words)
            .env("GIT_DIR", git_dir)
            .env("GIT_WORK_TREE", git_dir)
    }
}

pub(crate) fn ref_for(commit: &Oid) -> String {
    format!("refs/ralph/{}", commit.short())
}

/// The commit and the path in an entry of `ls-tree`, if it is a submodule's.
fn gitlink(entry: &[u8]) -> Option<(Oid, GitPath)> {
    let rest = entry.strip_prefix(b"160000 commit ")?;
    let (commit, path) = rest.split_at(rest.iter().position(|&byte| byte == b'\t')?);
    Some((
        str::from_utf8(commit).ok()?.into(),
        GitPath::new(&path[1..]),
    ))
}
