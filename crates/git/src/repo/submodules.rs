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
use crate::checkout::Checkout;
use crate::command::Git;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::path::{GitPath, fields};

struct Submodule {
    /// From the top of the working tree.
    path: GitPath,
    commit: Oid,
    /// The git folder of this working tree's repository for it, and of the project's. Neither need exist.
    local: PathBuf,
    shared: PathBuf,
}

impl Checkout {
    /// Holds the commits that the snapshot `tree` names at the `changed` paths, and within those submodules.
    pub(crate) fn hold_submodule_commits(&mut self, tree: &Oid, changed: &[GitPath]) {
        let held = self
            .repo
            .submodules_within(tree, changed)
            .and_then(|submodules| {
                submodules
                    .iter()
                    .try_for_each(|submodule| self.hold(submodule, &submodule.commit))
            });
        // A damaged submodule must not keep the other work from being saved. Its worktree will not be removed.
        if let Err(error) = held {
            self.state
                .screened
                .notes
                .push(format!("Could not keep a submodule's commit: {error}"));
        }
    }

    /// Before a worktree is removed: keeps its submodules' edits, stashes and unpushed commits in the project.
    pub fn save_submodule_work(&mut self, message: &str) -> Result<()> {
        if !disk::exists(&self.repo.root.join(".gitmodules")) {
            return Ok(());
        }
        let stashed = self.stash_in_submodules(message)?;
        if !self.edits_in_submodules()?.is_empty() {
            return Err(Error::Submodule(format!(
                "cannot save the work in a submodule. {}",
                stashed.join(" ")
            )));
        }
        let tree = self.snapshot()?;
        for submodule in self.repo.submodules_within(&tree, &[GitPath::default()])? {
            if !disk::exists(&submodule.local) {
                continue;
            }
            let git = |words| self.repo.git_at(&submodule.local, words).text();
            let tips =
                git("rev-list --no-walk --ignore-missing --branches --glob=refs/ralph HEAD --")?;
            let stashes = git("rev-list --walk-reflogs --ignore-missing refs/stash --")?;
            for commit in tips.lines().chain(stashes.lines()).map(Oid::from) {
                if commit == submodule.commit || self.repo.is_unpushed(&submodule.local, &commit)? {
                    self.hold(&submodule, &commit)?;
                }
            }
        }
        Ok(())
    }

    /// Gives `commit` a ref in the project, and tells the operator if it is nowhere else.
    fn hold(&mut self, submodule: &Submodule, commit: &Oid) -> Result<()> {
        let repo = &self.repo;
        let Submodule {
            path,
            local,
            shared,
            ..
        } = submodule;
        let name = ref_for(commit);
        if repo.has_commit(shared, &name)? || !repo.has_commit(local, commit.as_str())? {
            return Ok(());
        }
        let is_unpushed = repo.is_unpushed(local, commit)?;
        if is_unpushed || local != shared {
            repo.transfer(local, shared, commit)?;
        }
        if is_unpushed {
            let subject = repo
                .git_at(local, "rev-list -1 --no-commit-header --format=%s")
                .oids([commit])
                .text()?;
            self.state.screened.notes.push(format!(
                "The submodule {path} has the commit {} ({}), which is not pushed. It is kept as {name}. Before you \
                 share work that needs it, push it: git --git-dir={} push origin {name}:refs/heads/ralph/{0}",
                commit.short(),
                ralph_model::text::line(&subject, 100),
                ralph_shell::quote(&shared.to_string_lossy()),
            ));
        }
        Ok(())
    }

    /// Takes the submodules from the snapshot `from` to `to`. One that stayed behind would look like work to the
    /// next snapshot, which would then undo the update; so that is an error.
    pub(crate) fn move_submodules(&mut self, from: &Oid, to: &Oid) -> Result<()> {
        let paths = self.repo.moved_submodules(from, to)?;
        let all_or_none = |repo: &Repo| {
            repo.update_submodules(to, &paths)
                .or_else(|error| repo.update_submodules(from, &paths).and(Err(error)))
        };
        if all_or_none(&self.repo).is_ok() {
            return Ok(());
        }
        let stashed =
            self.stash_in_submodules("Keep the edits that were in the way of an update")?;
        self.state.screened.notes.extend(stashed);
        all_or_none(&self.repo)
    }

    /// Takes back each inner submodule that the attempt has moved without a commit in the one around it, which no
    /// stash does. Returns a sentence if that fails.
    pub(crate) fn restore_inner_submodules(&mut self) -> Result<Option<String>> {
        let loose = self.edits_in_submodules()?;
        if loose.is_empty() {
            return Ok(None);
        }
        let tree = self.indexed_tree()?;
        let restored = self
            .repo
            .submodules_within(&tree, &[GitPath::default()])
            .and_then(|submodules| {
                submodules
                    .iter()
                    .filter(|it| loose.contains(&it.path.to_string()))
                    .try_for_each(|submodule| {
                        self.hold(
                            submodule,
                            &self
                                .repo
                                .git_within(&submodule.path, "rev-parse HEAD")
                                .oid()?,
                        )?;
                        self.repo.update(submodule)
                    })
            });
        Ok(restored.err().map(|error| {
            format!("The agent's changes to a submodule are still in the tree: {error}")
        }))
    }

    /// Puts the submodules back where the snapshot `tree` has them, after a command that may have moved them.
    pub fn restore_submodules(&mut self, tree: &Oid) -> Result<()> {
        let now = self.snapshot()?;
        self.move_submodules(&now, tree)?;
        self.snapshot().map(drop)
    }

    /// What `ls-files -o --directory` shows in each submodule. Git shows nothing of one that is not checked out.
    pub(crate) fn untracked_in_submodules(&self) -> Result<Vec<GitPath>> {
        let repo = &self.repo;
        let mut found = Vec::new();
        if !disk::exists(&repo.root.join(".gitmodules")) {
            return Ok(found);
        }
        for Submodule { path, .. } in
            repo.submodules_within(&self.index.write_tree()?, &[GitPath::default()])?
        {
            if repo.is_checked_out(&path) {
                let listed = self
                    .repo
                    .git_within(&path, "ls-files -z -o --directory --exclude-standard")
                    .paths()?;
                found.extend(listed.iter().map(|entry| path.join(entry.bytes())));
            } else {
                let entries = repo
                    .root
                    .join(&path)
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten();
                found.extend(entries.map(|entry| path.join(entry.file_name().as_bytes())));
            }
        }
        Ok(found)
    }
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
    fn moved_submodules(&self, from: &Oid, to: &Oid) -> Result<Vec<GitPath>> {
        let edits = self.edits(from, to)?.into_iter();
        Ok(edits
            .filter(|edit| edit.new.as_ref().is_some_and(|new| new.is_submodule()))
            .map(|it| it.path)
            .collect())
    }

    fn update_submodules(&self, treeish: &Oid, paths: &[GitPath]) -> Result<()> {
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

    fn update(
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
    fn submodules_within(&self, treeish: &Oid, paths: &[GitPath]) -> Result<Vec<Submodule>> {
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
    fn transfer(&self, from: &Path, to: &Path, commit: &Oid) -> Result<()> {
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

    fn has_commit(&self, git_dir: &Path, name: &str) -> Result<bool> {
        let ask = || {
            self.git_at(git_dir, "rev-parse -q --verify")
                .arg(format!("{name}^{{commit}}"))
                .answer()
        };
        Ok(disk::exists(git_dir) && ask()?.is_some())
    }

    fn is_unpushed(&self, git_dir: &Path, commit: &Oid) -> Result<bool> {
        let git = self.git_at(git_dir, "rev-list -1").oids([commit]);
        Ok(!git.args(["--not", "--remotes", "--"]).text()?.is_empty())
    }

    fn is_checked_out(&self, submodule: &GitPath) -> bool {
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
    fn git_within(&self, submodule: &GitPath, words: &'static str) -> Git {
        self.program
            .command(&self.root.join(submodule), words)
            .env("GIT_DIR", ".git")
    }

    /// Git on a repository alone. The working tree that its settings name may be gone.
    fn git_at(&self, git_dir: &Path, words: &'static str) -> Git {
        self.program
            .command(git_dir, words)
            .env("GIT_DIR", git_dir)
            .env("GIT_WORK_TREE", git_dir)
    }
}

fn ref_for(commit: &Oid) -> String {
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
