//! Keeping the user's ignored files, such as `.env` and a local database, from confined steps.
//!
//! Each mount slows the start of every step, so only folders, large files and likely secrets are made read-only. The
//! other files get a copy, from which they are put back. What builds write is left alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ralph_files::state_files;
use ralph_model::sandbox::Sandbox;
use serde::{Deserialize, Serialize};

use crate::disk::{self, Stamp};
use crate::error::{At, Result};
use crate::gitignore::compile;
use crate::path::{GitPath, summary};
use crate::repo::Repo;
use crate::repo::status::Unindexed;
use crate::tool_output::is_tool_output;

const FOLDER: &str = "ignored";
const PROTECTED: &str = "ignored/protected.json";
const RECORD: &str = "ignored/record.json";
/// Its time is when the run last looked at the files. Whatever has appeared since is the user's.
const LAST_SEEN: &str = "ignored/seen";

const MAX_MOUNTS: usize = 24;
/// A larger file gets a mount, if any is left.
const LARGE_FILE: u64 = 1 << 20;
const MAX_COPIES: usize = 20_000;
const MAX_COPIED_BYTES: u64 = 1 << 30;

/// What builds, tests and agents write, beyond what is recognised as a tool's output. As in `.gitignore`.
const WRITABLE: &str = "\
    build* _build .build cmake-build* bazel-* dist* .dist out .out .output output target bin obj lib libs es esm cjs \
    umd types pkg gen generated __generated__ *.gen.* *.generated.* deps _deps vendor node_modules bower_components \
    jspm_packages .pnp.* .yarn venv .venv* env *.egg *.egg-info site _site public storybook-static zig-out \
    coverage* .coverage* htmlcov cover* *.lcov *.cover reports test-results test-reports playwright-report junit* \
    tmp temp .tmp .temp log logs *.log *.pid *cache* *.tsbuildinfo *.lock *-lock.json *-lock.yaml .hypothesis \
    .benchmarks .angular .astro .docusaurus .expo .vite .vitest .vercel .wrangler .nx .bundle .kotlin .cxx .elixir_ls \
    .bloop .bsp .metals .pixi .pdm-build *.o *.a *.so *.so.* *.d *.class *.jar *.pyc *.beam *.wasm *.map *.test *.out \
    *.prof *.profraw *.gcda *.gcno test*.sqlite* test*.db _ .agent .ralph .opencode .aider* .DS_Store";
/// What is most worth a mount, even under one of those names.
const PRECIOUS: &str = "\
    .env .env.* *.env .envrc *.pem *.key *.p12 *secret* *credential* *.tfstate *.tfvars *.db *.sqlite *.sqlite3 \
    !test*.db !test*.sqlite*";

#[derive(Default, Serialize, Deserialize)]
pub struct IgnoredFiles {
    /// The ignored files and folders that are the user's, rather than the run's.
    users: BTreeSet<GitPath>,
    copies: BTreeMap<GitPath, Copied>,
    copies_made: u64,
}

#[derive(Serialize, Deserialize)]
struct Copied {
    /// The name of the copy.
    number: u64,
    stamp: Option<Stamp>,
}

/// Returns the paths that are read-only for the steps of the checkout that has this `state_dir`.
pub fn protected(state_dir: &Path) -> Result<Vec<PathBuf>> {
    let paths: Option<Vec<PathBuf>> = disk::load_if_present(&state_dir.join(PROTECTED))?;
    Ok(paths.unwrap_or_default())
}

impl IgnoredFiles {
    pub fn load(state_dir: &Path) -> Result<Self> {
        Ok(disk::load_if_present(&state_dir.join(RECORD))?.unwrap_or_default())
    }

    /// Takes the ignored files as the user has left them. Returns a note if some cannot be kept safe.
    pub fn record(
        &mut self,
        repo: &Repo,
        state_dir: &Path,
        found: &Unindexed,
        guarded: &[GitPath],
    ) -> Result<Option<String>> {
        let seen = disk::metadata(&state_dir.join(LAST_SEEN)).and_then(|it| it.modified().ok());
        let is_users = |path: &&GitPath| {
            let made = disk::metadata(&repo.file(path)).and_then(|it| it.created().ok());
            let is_guarded = guarded
                .iter()
                .any(|it| it.is_within(path) || path.is_within(it));
            let is_granted = |it: &Sandbox| it.grants_write(&repo.file(path));
            (self.users.contains(*path) || seen.zip(made).is_none_or(|(seen, made)| made >= seen))
                && !(is_guarded || state_files::include(path))
                && !repo.sandbox().is_some_and(is_granted)
        };
        self.users = found.ignored.iter().filter(is_users).cloned().collect();

        let (mounted, others) = choose_mounts(repo, &self.users, state_dir);
        let repositories = found.repositories.iter().map(|it| it.join(b".git"));
        let mut paths = repo.files(&Vec::from_iter(mounted.into_iter().chain(repositories)));
        paths.retain(|path| path.to_str().is_some());
        disk::create_private_folder(&state_dir.join(FOLDER))?;
        disk::save(&state_dir.join(PROTECTED), &paths)?;

        let uncopied = self.copy_all(repo, state_dir, others)?;
        disk::save(&state_dir.join(RECORD), self)?;
        mark_seen(state_dir)?;
        Ok((!uncopied.is_empty()).then(|| {
            let files = summary(&uncopied);
            format!("There are too many ignored files to protect them all. An agent could delete {files}.")
        }))
    }

    /// Copies the files at and below `pending`, and returns those that there is no room for.
    fn copy_all(
        &mut self,
        repo: &Repo,
        state_dir: &Path,
        mut pending: Vec<GitPath>,
    ) -> Result<Vec<GitPath>> {
        let mut earlier = std::mem::take(&mut self.copies);
        let mut room = MAX_COPIED_BYTES;
        let mut uncopied = Vec::new();
        let mut made = Vec::new();
        while let Some(path) = pending.pop() {
            let file = repo.file(&path);
            let Some(meta) = disk::metadata(&file).filter(|_| disk::is_readable(&file)) else {
                continue;
            };
            if self.copies.len() >= MAX_COPIES || meta.len() > room {
                uncopied.push(path);
            } else if meta.is_dir() {
                let inside = disk::entries(&file)?.into_iter();
                pending.extend(inside.filter_map(|entry| repo.path_of(entry)));
            } else if meta.is_file() || meta.is_symlink() {
                room -= meta.len();
                let stamp = Stamp::of(&file);
                let number = earlier.remove(&path).filter(|it| it.stamp == stamp);
                let number = number.map_or(self.copies_made, |it| it.number);
                if number == self.copies_made {
                    self.copies_made += 1;
                    made.push(copy_of(state_dir, number));
                    copy_with_date(&file, &copy_of(state_dir, number))?;
                }
                self.copies.insert(path, Copied { number, stamp });
            }
        }
        disk::persist(&made).map(|()| uncopied)
    }

    /// Puts back the files that a step has removed, and those that an agent has changed. A file that one of the
    /// project's own commands writes is a build's output from then on. Returns notes for the user.
    pub fn restore(
        &mut self,
        repo: &Repo,
        state_dir: &Path,
        by_agent: bool,
    ) -> Result<Vec<String>> {
        if !disk::exists(&state_dir.join(FOLDER)) {
            return Ok(Vec::new());
        }
        let mut touched = Vec::new();
        for (path, copied) in &self.copies {
            touched.extend((Stamp::of(&repo.file(path)) != copied.stamp).then(|| path.clone()));
        }
        let open = match touched.is_empty() {
            true => BTreeSet::new(),
            false => disk::files_being_written(&repo.root),
        };
        let (mut back, mut replaced, mut rewritten) = (Vec::new(), Vec::new(), Vec::new());
        let mut folder = None;
        for path in &touched {
            let Some(mut copied) = self.copies.remove(path) else {
                continue;
            };
            let (file, copy) = (repo.file(path), copy_of(state_dir, copied.number));
            let differs = !disk::are_alike(&file, &copy);
            let mut keep = |version: &Path| {
                let folder = match &folder {
                    Some(folder) => folder,
                    None => folder.insert(repo.new_quarantine_folder()?),
                };
                disk::copy(version, &folder.join(path))
            };
            let is_blocked = repo.is_folder(path) || repo.obstacle_above(path).is_some();
            if is_blocked || (disk::exists(&file) && (!by_agent || open.contains(&file))) {
                self.users.remove(path);
                if differs {
                    keep(&copy)?;
                    rewritten.push(path);
                }
                continue;
            }
            if differs {
                match disk::metadata(&file) {
                    Some(meta) if meta.is_file() => keep(&file).map(|()| replaced.push(path))?,
                    _ => back.push(path),
                }
                copy_with_date(&copy, &file)?;
            }
            copied.stamp = Stamp::of(&file);
            self.copies.insert(path.clone(), copied);
        }
        if !touched.is_empty() {
            disk::persist(&repo.files(&touched))?;
            disk::save(&state_dir.join(RECORD), self)?;
        }
        mark_seen(state_dir)?;

        let folder = folder.unwrap_or_default();
        let folder = folder.display();
        let notes = [
            (back, "were deleted, and are back.".to_owned()),
            (
                replaced,
                format!(
                    "were changed during a turn, and are as they were. The changed ones are in {folder}."
                ),
            ),
            (
                rewritten,
                format!("were rewritten by a command. The earlier ones are in {folder}."),
            ),
        ];
        let notes = notes.into_iter().filter(|(paths, _)| !paths.is_empty());
        let note = |(paths, what)| format!("Your ignored files {} {what}", summary(paths));
        Ok(notes.map(note).collect())
    }
}

/// Returns those of `paths` that get a mount, and those that get a copy.
fn choose_mounts(
    repo: &Repo,
    paths: &BTreeSet<GitPath>,
    state_dir: &Path,
) -> (Vec<GitPath>, Vec<GitPath>) {
    let [writable, precious] = [WRITABLE, PRECIOUS].map(|list| compile(&list.replace(' ', "\n")));
    // Such a folder may ignore its content file by file, as husky's `_` and a virtual environment do.
    let is_generated = |folder: &GitPath| {
        let is_named = ["_", "tmp", "log", "logs"]
            .map(str::as_bytes)
            .contains(&folder.file_name());
        is_named || is_tool_output(&repo.root, folder)
    };
    let mut wanted = Vec::new();
    let mut others = Vec::new();
    for path in paths {
        let Some(meta) = disk::metadata(&repo.file(path)) else {
            continue;
        };
        let is_precious = !meta.is_dir() && precious.matched(path, false).is_ignore();
        let is_output = writable.matched(path, meta.is_dir()).is_ignore()
            || path.folders().any(|it| is_generated(&it));
        let rank = match () {
            () if meta.is_dir() && is_tool_output(&repo.root, path) => continue,
            () if is_output && !is_precious => continue,
            // Ralph's own state is hidden anyway, and must never be copied.
            () if state_dir.starts_with(repo.file(path)) => Some(0),
            () if meta.is_symlink() || str::from_utf8(path.bytes()).is_err() => None,
            () if meta.is_dir() => Some(1),
            () if meta.len() > LARGE_FILE => Some(2),
            () => is_precious.then_some(3),
        };
        match rank {
            Some(rank) => wanted.push((rank, path.folders().count(), path.clone())),
            None => others.push(path.clone()),
        }
    }
    wanted.sort();
    let mut mounted = Vec::from_iter(wanted.into_iter().map(|(.., path)| path));
    // The last are copied first.
    let mut copied = mounted.split_off(MAX_MOUNTS.min(mounted.len()));
    copied.splice(..0, others);
    (mounted, copied)
}

fn copy_of(state_dir: &Path, number: u64) -> PathBuf {
    state_dir.join(FOLDER).join(number.to_string())
}

/// Build tools go by a file's date.
fn copy_with_date(from: &Path, to: &Path) -> Result<()> {
    disk::copy_unsynced(from, to)?;
    match fs::symlink_metadata(from).at(from)? {
        meta if meta.is_file() => File::open(to)
            .and_then(|copy| copy.set_modified(meta.modified()?))
            .at(to),
        _ => Ok(()),
    }
}

fn mark_seen(state_dir: &Path) -> Result<()> {
    let file = state_dir.join(LAST_SEEN);
    let opened = File::options().append(true).create(true).open(&file);
    opened
        .and_then(|it| it.set_modified(SystemTime::now()))
        .at(&file)
}

impl Repo {
    /// Prepares `state_dir` for confined steps that are part of no run.
    pub fn protect_ignored_files(&self, state_dir: &Path) -> Result<()> {
        let found = self.index().unindexed()?;
        let mut files = IgnoredFiles::default();
        files.record(self, state_dir, &found, &[]).map(drop)
    }

    /// Puts back the ignored files that such steps have removed, and returns notes for the user.
    pub fn restore_ignored_files(&self, state_dir: &Path) -> Result<Vec<String>> {
        IgnoredFiles::load(state_dir)?.restore(self, state_dir, false)
    }
}
