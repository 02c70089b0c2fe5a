//! A repository, and where its parts are.

pub(crate) mod blob;
mod config;
pub(crate) mod hooks;
mod in_progress;
pub(crate) mod index;
pub(crate) mod locks;
mod object_cache;
pub(crate) mod reflog;
pub(crate) mod refs;
mod submodules;
pub(crate) mod tree_editor;
pub(crate) mod trees;
mod worktrees;

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_files::state_files;
use ralph_model::Env;

use self::config::ConfigCache;
use self::object_cache::Memo;
use crate::command::{Git, Program};
use crate::error::{At, Error, Result};
use crate::path::{GitPath, fields, names};
use crate::tool_output::is_byproduct_folder;
use crate::{disk, find_root};

#[derive(Clone, Debug)]
pub struct Repo {
    pub(crate) program: Program,
    pub(crate) root: PathBuf,
    /// This working tree's own `HEAD` and index.
    pub(crate) git_dir: PathBuf,
    /// The objects, refs and configuration, which linked worktrees share.
    pub(crate) common_dir: PathBuf,
    /// The checkout that this is one of Ralph's worktrees of.
    pub(crate) project: Option<Arc<Repo>>,
    pub(crate) config: Arc<ConfigCache>,
    pub(crate) memo: Arc<Memo>,
}

impl Repo {
    pub fn open(root: &Path, env: &Env) -> Result<Self> {
        let program = Program::find(env)?;
        let root = root.canonicalize().at(root)?;
        if find_root(&root).as_ref() != Some(&root) {
            return Err(Error::NotARepository(root));
        }
        // Git finds the repository by itself this once, so that it checks who owns it.
        let locate = |what| -> Result<PathBuf> {
            let line = program
                .command(&root, "rev-parse --path-format=absolute")
                .arg(what)
                .bytes()?;
            Ok(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(&line)).into())
        };
        let git_dir = locate("--git-dir")?;
        let is_linked = git_dir.join("commondir").exists();
        let common_dir = if is_linked {
            locate("--git-common-dir")?
        } else {
            git_dir.clone()
        };
        let mut repo = Self {
            program,
            root,
            git_dir,
            common_dir,
            project: None,
            config: Arc::default(),
            memo: Arc::default(),
        };
        repo.program.hooks_off = repo.hooks_off_by_name()?;
        Ok(repo)
    }

    /// Opens a worktree of this checkout, whose commits run the hooks that a commit here would.
    pub fn open_worktree(&self, dir: &Path) -> Result<Self> {
        Ok(Self {
            project: Some(Arc::new(self.clone())),
            ..Self::open(dir, &self.program.env)?
        })
    }

    pub fn init(root: &Path, env: &Env) -> Result<Self> {
        Program::find(env)?.command(root, "init -q").run()?;
        Self::open(root, env)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn files(&self, paths: &[GitPath]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.root.join(path)).collect()
    }

    /// The repository is named outright: were `.git` deleted, git would find one further up.
    pub(crate) fn git(&self, words: &'static str) -> Git {
        self.program
            .command(&self.root, words)
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", &self.root)
    }

    /// The files in the index, by their full paths.
    pub fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.files(&self.git("ls-files -z").paths()?))
    }

    /// Tracked files with uncommitted changes.
    pub fn dirty_files(&self) -> Result<Vec<String>> {
        self.require_no_operation()?;
        Ok(names(
            self.dirty_paths()?
                .iter()
                .filter(|path| !state_files::include(path)),
        ))
    }

    /// The same, with the untracked files and folders that are neither ignored nor a tool's byproducts.
    pub fn changed_or_new_files(&self) -> Result<Vec<String>> {
        let status = self
            .git("status --porcelain -z -unormal --no-renames")
            .bytes()?;
        let paths: Vec<_> = fields(&status)
            .filter_map(|entry| entry.get(3..))
            .map(GitPath::new)
            .collect();
        Ok(names(paths.iter().filter(|path| {
            !is_byproduct_folder(&self.root.join(path))
        })))
    }

    /// Has git ignore these files in every worktree, through a list that is never committed.
    pub(crate) fn exclude(&self, paths: &[&str]) -> Result<()> {
        let file = self.common_dir.join("info/exclude");
        let listed = String::from_utf8_lossy(&disk::read_if_present(&file)?.unwrap_or_default())
            .into_owned();
        let patterns = paths.iter().map(|path| format!("/{path}\n"));
        let missing: String = patterns
            .filter(|pattern| !listed.contains(pattern))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        fs::create_dir_all(self.common_dir.join("info")).at(&file)?;
        let mut list = fs::File::options()
            .append(true)
            .create(true)
            .open(&file)
            .at(&file)?;
        list.write_all(format!("\n# Kept by Ralph\n{missing}").as_bytes())
            .at(&file)?;
        list.sync_data().at(&file)
    }

    pub(crate) fn dirty_paths(&self) -> Result<Vec<GitPath>> {
        let status = self
            .git("status --porcelain -z -uno --no-renames --ignore-submodules=dirty")
            .bytes()?;
        Ok(fields(&status)
            .filter_map(|entry| entry.get(3..))
            .map(GitPath::new)
            .collect())
    }
}
