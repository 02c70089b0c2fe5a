//! Telling the ignored files that are worth keeping from what builds write, and choosing which get a mount.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use crate::disk;
use crate::gitignore::compile_lists;
use crate::path::GitPath;
use crate::repo::Repo;
use crate::tool_output::is_tool_output;

const MAX_MOUNTS: usize = 24;
/// A small file is safe with its copy, so it gets a mount only while there are fewer than this.
const FEW_MOUNTS: usize = 4;
const LARGE_FILE: u64 = 1 << 20;
/// How far into a folder of [`SCRATCH`] precious files are looked for, in levels and in entries.
const SEARCHED: (usize, usize) = (2, 500);

/// What package managers install. These lists are as in `.gitignore`.
pub const PACKAGES: &str = "\
    node_modules bower_components/ jspm_packages/ .pnp.* vendor/ deps/ .venv*/ *.egg *.egg-info/";
/// What builds write, and other programs then use.
pub const BUILT: &str = "\
    build/ _build/ dist/ dist-*/ .dist/ bin/ lib/ libs/ es/ esm/ cjs/ umd/ types/ pkg/ gen/ generated/ __generated__/ \
    *.gen.* *.generated.* *.so *.so.* *.wasm";
/// What else builds, tests and agents write, beyond what is recognised as a tool's output.
const OUTPUT: &str = "\
    build-*/ build_*/ .build/ cmake-build*/ bazel-* .out/ .output/ target/ obj/ _deps/ .yarn/ _site/ storybook-static/ \
    zig-out/ coverage/ coverage-*/ htmlcov/ cover/ test-results/ test-reports/ playwright-report/ log/ logs/ cache/ \
    .*cache *_cache/ *-cache/ .hypothesis/ .benchmarks/ .angular/ .astro/ .docusaurus/ .expo/ .vite/ .vitest/ .vercel/ \
    .wrangler/ .nx/ .bundle/ .kotlin/ .cxx/ .elixir_ls/ .bloop/ .bsp/ .metals/ .pixi/ .pdm-build/ _/ .agent/ .ralph/ \
    .opencode/ .aider* .coverage* coverage.* *.lcov *.cover junit*.xml *.log *.pid *.cache *.tsbuildinfo *.lock \
    *-lock.json *-lock.yaml *.o *.a *.class *.jar *.pyc *.beam *.js.map *.css.map *.out *.prof *.profraw *.gcda *.gcno \
    test*.sqlite* test*.db* .DS_Store";
/// Folders that builds write, and that people keep things in too.
const SCRATCH: &str = "tmp/ temp/ .tmp/ .temp/ out/ output/ public/ site/ reports/";
pub const DATABASES: &str = "*.db *.sqlite *.sqlite3 *.duckdb !test*";
/// What a database keeps beside its file. An old copy of one would undo the database's newer rows.
pub const SIDE_FILES: [&str; 4] = ["-wal", "-shm", "-journal", ".wal"];
pub const PRECIOUS: &str = "\
    .env .env.* *.env .envrc *.pem *.key *.p12 *secret* *credential* *.tfstate *.tfvars uploads/ .git/";

/// Why a path deserves a mount, the best reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// It holds Ralph's own state, which must never be copied.
    State,
    /// A program of the user's may be writing it, so no copy can stand in for it.
    Live,
    Folder,
    Large,
    Precious,
}

#[derive(Default)]
pub struct Plan {
    pub mounted: Vec<GitPath>,
    /// The last are copied first. A small file that is mounted is among them, since a mount is lost when an editor
    /// replaces the file.
    pub copied: Vec<GitPath>,
}

pub struct Classifier<'a> {
    repo: &'a Repo,
    output: Gitignore,
    scratch: Gitignore,
    databases: Gitignore,
    precious: Gitignore,
    being_written: BTreeSet<PathBuf>,
}

impl<'a> Classifier<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self {
            repo,
            output: compile_lists(&[PACKAGES, BUILT, OUTPUT]),
            scratch: compile_lists(&[SCRATCH]),
            databases: compile_lists(&[DATABASES]),
            precious: compile_lists(&[PRECIOUS]),
            being_written: disk::files_being_written(&repo.root),
        }
    }

    pub fn is_database(&self, path: &GitPath) -> bool {
        self.databases.matched(path, false).is_ignore()
    }

    /// Whether putting back an earlier copy of the file could do harm.
    pub fn is_live(&self, path: &GitPath) -> bool {
        let is_side_file = SIDE_FILES
            .iter()
            .any(|it| path.bytes().ends_with(it.as_bytes()));
        is_side_file || self.being_written.contains(&self.repo.file(path))
    }

    pub fn plan(&self, ignored: &BTreeSet<GitPath>, state_dir: &Path) -> Plan {
        let mut wanted = Vec::new();
        let mut plan = Plan::default();
        for path in ignored.iter().flat_map(|path| self.worth_keeping(path)) {
            let Some(meta) = disk::metadata(&self.repo.file(&path)) else {
                continue;
            };
            match self.reason_to_mount(&path, &meta, state_dir) {
                Some(reason) => wanted.push((reason, path.folders().count(), path)),
                None => plan.copied.push(path),
            }
        }
        wanted.sort();
        for (reason, _, path) in wanted {
            let most = if reason == Reason::Precious {
                FEW_MOUNTS
            } else {
                MAX_MOUNTS
            };
            let has_room = plan.mounted.len() < most;
            plan.copied
                .extend((!has_room || reason == Reason::Precious).then(|| path.clone()));
            plan.mounted.extend(has_room.then_some(path));
        }
        plan
    }

    /// Returns `path` itself, nothing if builds write it, or what is precious in a folder that they share.
    fn worth_keeping(&self, path: &GitPath) -> Vec<GitPath> {
        let file = self.repo.file(path);
        let is_folder = disk::is_folder(&file);
        // Such a folder may ignore its content file by file, as husky's `_` and a virtual environment do.
        let is_generated = |folder: GitPath| {
            let names = ["_", "tmp", "log", "logs"].map(str::as_bytes);
            names.contains(&folder.file_name()) || is_tool_output(&self.repo.root, &folder)
        };
        if is_folder && is_tool_output(&self.repo.root, path) {
            Vec::new()
        } else if self.scratch.matched(path, is_folder).is_ignore() {
            self.precious_in(path)
        } else if self.output.matched(path, is_folder).is_ignore()
            || (!self.is_precious(path, is_folder) && path.folders().any(is_generated))
            || is_compiled(&file)
        {
            Vec::new()
        } else {
            vec![path.clone()]
        }
    }

    pub fn is_precious(&self, path: &GitPath, is_folder: bool) -> bool {
        self.precious.matched(path, is_folder).is_ignore() || (!is_folder && self.is_database(path))
    }

    fn precious_in(&self, folder: &GitPath) -> Vec<GitPath> {
        let (levels, entries) = SEARCHED;
        let mut found = Vec::new();
        let mut level = vec![folder.clone()];
        for _ in 0..levels {
            let inside = level
                .iter()
                .flat_map(|it| self.repo.file(it).read_dir())
                .flatten();
            let inside = inside
                .take(entries)
                .filter_map(|it| self.repo.path_of(it.ok()?.path()));
            let is_precious = |path: &GitPath| self.is_precious(path, self.repo.is_folder(path));
            let (precious, others): (Vec<_>, Vec<_>) = inside.partition(is_precious);
            found.extend(precious);
            level = others;
            level
                .retain(|it| self.repo.is_folder(it) && !self.output.matched(it, true).is_ignore());
        }
        found
    }

    fn reason_to_mount(&self, path: &GitPath, meta: &Metadata, state_dir: &Path) -> Option<Reason> {
        if state_dir.starts_with(self.repo.file(path)) {
            Some(Reason::State)
        } else if meta.is_symlink() || str::from_utf8(path.bytes()).is_err() {
            None
        } else if meta.is_dir() {
            Some(Reason::Folder)
        } else if self.is_live(path) || self.is_database(path) {
            Some(Reason::Live)
        } else if meta.len() > LARGE_FILE {
            Some(Reason::Large)
        } else {
            self.is_precious(path, false).then_some(Reason::Precious)
        }
    }
}

fn is_compiled(file: &Path) -> bool {
    let mut start = [0; 4];
    let mut read = || File::open(file)?.read_exact(&mut start);
    file.is_file() && disk::is_executable(file) && read().is_ok() && start == *b"\x7fELF"
}
