//! A repository and its working tree. The child modules read and write its parts.

pub mod blob;
pub mod commits;
pub mod config;
mod diff;
mod files;
mod filters;
pub mod hooks;
pub mod in_progress;
pub mod index;
pub mod locks;
mod object_cache;
pub mod ref_names;
pub mod reflog;
pub mod refs;
pub mod remotes;
pub mod status;
pub mod submodules;
pub mod tree_editor;
pub mod trees;
pub mod worktrees;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_model::Env;

use self::config::ConfigCache;
use self::object_cache::ObjectCache;
use crate::command::{Git, GitBinary};
use crate::error::{At, Error, Result};

#[derive(Clone, Debug)]
pub struct Repo {
    pub(crate) program: GitBinary,
    pub(crate) root: PathBuf,
    /// Holds this working tree's own `HEAD` and index.
    pub(crate) git_dir: PathBuf,
    /// Holds the objects, refs and configuration, which linked worktrees share.
    pub(crate) common_dir: PathBuf,
    /// The project's repository, if this is one of Ralph's worktrees.
    pub(crate) project: Option<Arc<Repo>>,
    config: Arc<ConfigCache>,
    pub(crate) objects: Arc<ObjectCache>,
}

impl Repo {
    pub fn open(root: &Path, env: &Env) -> Result<Self> {
        let program = GitBinary::find(env)?;
        let root = root.canonicalize().at(root)?;
        if find_root(&root).as_ref() != Some(&root) {
            return Err(Error::NotARepository(root));
        }
        // Git finds the repository by itself this once, so that it checks who owns it.
        let locate = |option| {
            let git = program.command(&root, "rev-parse --path-format=absolute");
            git.arg(option).path()
        };
        let git_dir = locate("--git-dir")?;
        let is_linked = git_dir.join("commondir").exists();
        let common_dir = if is_linked {
            locate("--git-common-dir")?
        } else {
            git_dir.clone()
        };
        let mut repo = Self::new(program, root, git_dir, common_dir);
        repo.program.hooks_off = repo.hooks_off_by_name()?;
        Ok(repo)
    }

    pub(crate) fn new(
        program: GitBinary,
        root: PathBuf,
        git_dir: PathBuf,
        common_dir: PathBuf,
    ) -> Self {
        Self {
            objects: ObjectCache::of(&common_dir),
            program,
            root,
            git_dir,
            common_dir,
            project: None,
            config: Arc::default(),
        }
    }

    /// Opens a worktree of this checkout, whose commits run the hooks that a commit here would.
    pub fn open_worktree(&self, dir: &Path) -> Result<Self> {
        let worktree = Self {
            project: Some(Arc::new(self.clone())),
            ..Self::open(dir, &self.program.env)?
        };
        worktree.confined(self.program.sandbox.as_deref().cloned())
    }

    pub fn init(root: &Path, env: &Env) -> Result<Self> {
        GitBinary::find(env)?.command(root, "init -q").run()?;
        Self::open(root, env)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Prepares a command. It names the repository, since git would find one further up if `.git` were deleted.
    pub(crate) fn git(&self, words: &'static str) -> Git {
        let git = self.program.command(&self.root, words);
        git.env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", &self.root)
    }

    pub(crate) fn lfs_objects(&self) -> PathBuf {
        self.common_dir.join("lfs/objects")
    }

    pub(crate) fn has_lfs_objects(&self) -> bool {
        self.lfs_objects().is_dir()
    }

    /// Returns the path of a record about this working tree that runs with any state folder must see.
    pub fn record_file(&self, name: &str) -> PathBuf {
        self.git_dir.join("ralph").join(name)
    }
}

/// Returns the canonical top of the working tree that `dir` is in.
pub fn find_root(dir: &Path) -> Option<PathBuf> {
    let is_root = |dir: &&Path| dir.join(".git/objects").is_dir() || dir.join(".git").is_file();
    let dir = dir.canonicalize().ok()?;
    dir.ancestors().find(is_root).map(Path::to_owned)
}
