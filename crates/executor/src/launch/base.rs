//! What a run with `--base` starts from: that commit, and the plan that it has.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ralph_git::Repo;
use ralph_model::plan::Layout;
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::{Env, Oid, text};
use ralph_tasks::roadmap;
use tempfile::TempDir;

use crate::guarded_files::committed;
use crate::run::{GuardedPaths, InputFile};
use crate::write_file;

/// The most bytes in the name of a base or a branch.
pub const LONGEST_NAME: usize = 1_000;

pub struct Base {
    pub name: String,
    pub commit: Oid,
}

/// A folder with a base's plan where the project has it, and the input that names the plan there.
pub struct BasePlan {
    pub input: RunInput,
    pub root: PathBuf,
    _folder: TempDir,
}

/// Returns the name of the local branch that `name` may stand for.
pub fn as_branch(name: &str) -> &str {
    name.strip_prefix("refs/heads/").unwrap_or(name)
}

/// Opens the repository in which `--base` is looked for.
pub fn open(project: &Path, env: &Env) -> Result<Repo> {
    ensure!(
        ralph_git::find_root(project).is_some(),
        "{} is not a git repository, so it has no base to start from; leave out --base",
        project.display()
    );
    Ok(Repo::open(project, env)?)
}

/// Whether a run whose `--base` is at `start` takes the plan in `file` from there, and not from the checkout.
pub fn has_the_plan(
    repo: &Repo,
    options: &RunOptions,
    start: Option<&Oid>,
    file: &Path,
) -> Result<bool> {
    let Some((name, start)) = options.base.as_ref().zip(start) else {
        return Ok(false);
    };
    Ok(matches!(options.input, RunInput::Plan { .. })
        || (repo.current_branch()?.as_deref() != Some(as_branch(name))
            && repo.holds(start, &file.to_string_lossy())?))
}

impl Base {
    pub fn find(repo: &Repo, name: &str) -> Result<Self> {
        let shown = text::line(name, 200);
        ensure!(
            !name.starts_with('-')
                && name.len() <= LONGEST_NAME
                && !name.contains(char::is_control),
            "`{shown}` cannot be the name of a base; give --base a branch, a tag or a commit"
        );
        let commit = repo.resolve(name)?.with_context(|| {
            format!("there is no branch, tag or commit `{shown}` to use as the base; `git branch --all` lists the branches")
        })?;
        let name = name.to_owned();
        Ok(Self { name, commit })
    }

    /// Copies out the plan that `input`, typed in `dir`, stands for, if the run is to take it from here.
    pub fn plan(
        &self,
        repo: &Repo,
        options: &RunOptions,
        input: &RunInput,
        dir: &Path,
    ) -> Result<Option<BasePlan>> {
        let (named, as_input): (_, fn(PathBuf) -> RunInput) = match input {
            RunInput::File(file) => (Some(dir.join(file)), RunInput::File),
            RunInput::Prompt(file) => (Some(dir.join(file)), RunInput::Prompt),
            RunInput::Checklist(file) => (Some(dir.join(file)), RunInput::Checklist),
            RunInput::Discover => (super::discover(dir, repo.root()), RunInput::File),
            _ => return Ok(None),
        };
        let candidates = match named {
            Some(path) => Vec::from_iter(inside(repo.root(), &path)),
            None => ralph_tasks::usual_files().collect(),
        };
        for file in candidates {
            if has_the_plan(repo, options, Some(&self.commit), &file)? {
                let folder = self.copy_plan(repo, &file)?;
                return Ok(Some(BasePlan {
                    input: as_input(file),
                    root: folder.path().canonicalize()?,
                    _folder: folder,
                }));
            }
        }
        Ok(None)
    }

    fn copy_plan(&self, repo: &Repo, file: &Path) -> Result<TempDir> {
        let input = match roadmap::is_roadmap(file) {
            true => InputFile::Planned(roadmap::workspace_around(repo.root(), file)),
            false => InputFile::Task(file.to_owned()),
        };
        let scope = GuardedPaths {
            input,
            layout: Layout::Plain,
            config: None,
        };
        let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
        for path in repo.files_under(&self.commit, &scope.plan_paths())? {
            if let Some(bytes) = committed(repo, &self.commit, path.as_ref())? {
                write_file(&folder.path().join(path), bytes)?;
            }
        }
        Ok(folder)
    }
}

/// Returns `path` from `root`, if it is in there. It need not exist.
fn inside(root: &Path, path: &Path) -> Option<PathBuf> {
    let real = path.ancestors().find_map(|above| {
        let rest = path.strip_prefix(above).ok()?;
        Some(above.canonicalize().ok()?.join(rest))
    })?;
    Some(real.strip_prefix(root).ok()?.components().collect())
}
