//! Reports that a command leaves in the project. Only what it has just written is read. All of this blocks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, WalkBuilder};
use nix::fcntl::OFlag;
use ralph_files::encoding;
use ralph_model::test_results::TestRunner;
use ralph_model::text;

use crate::formats::{self, Defect};
use crate::output::OutputReader;
use crate::tally::Tally;

/// The largest report that is read.
pub const MAX_BYTES: usize = 64 << 20;
const MAX_FILES: usize = 20_000;
/// No report is looked for in these, unless a pattern names them.
const NOT_SEARCHED: [&str; 5] = [".git", "node_modules", ".venv", ".gradle", "__pycache__"];
/// Nor in these, by Maven and Gradle.
const NOT_JVM_OUTPUT: [&str; 4] = ["src", "classes", "test-classes", "intermediates"];
const JVM_REPORTS: [&str; 2] = [
    "**/{surefire,failsafe}-reports/TEST-*.xml",
    "**/test-results/**/TEST-*.xml",
];

/// A file's inode, and the time of its last change, which no program can set.
type Stamp = (u64, i64, i64);

pub struct ReportFiles {
    root: PathBuf,
    /// The folder below which all the files are, and how far below at most.
    start: PathBuf,
    depth: Option<usize>,
    patterns: GlobSet,
    skipped: &'static [&'static str],
    runner: TestRunner,
    before: BTreeMap<PathBuf, Stamp>,
}

impl ReportFiles {
    /// Notes the files that match `pattern`, or are in a folder that does, before the command runs.
    pub fn matching(root: &Path, pattern: &str, runner: TestRunner) -> io::Result<Self> {
        let is_plain = |part: &&str| !part.contains(['*', '?', '[', '{', '\\']);
        let start: PathBuf = pattern.split('/').take_while(is_plain).collect();
        let is_deep = pattern.contains("**") || pattern.contains('{');
        let depth = pattern.split('/').count() - start.components().count() + 1;
        let patterns = [pattern, &format!("{pattern}/*.{{xml,tap,json}}")];
        let mut files = Self::new(root, &patterns, runner)?;
        (files.start, files.depth) = (root.join(start), (!is_deep).then_some(depth));
        files.before = files.list();
        Ok(files)
    }

    /// Notes the reports of Maven and Gradle. If Gradle is to run, it removes Gradle's, which would otherwise skip
    /// tests that it has run before.
    pub fn of_jvm(root: &Path, runs_gradle: bool) -> io::Result<Self> {
        let mut files = Self::new(root, &JVM_REPORTS, TestRunner::Junit)?;
        files.skipped = &NOT_JVM_OUTPUT;
        files.before = files.list();
        let is_gradles = |file: &&PathBuf| {
            let mut folders = file.ancestors().take(5);
            runs_gradle
                && file.with_file_name("binary").is_dir()
                && folders.any(|it| it.ends_with("build/test-results"))
        };
        files
            .before
            .keys()
            .filter(is_gradles)
            .try_for_each(fs::remove_file)?;
        Ok(files)
    }

    fn new(root: &Path, patterns: &[&str], runner: TestRunner) -> io::Result<Self> {
        let globs = patterns
            .iter()
            .map(|it| GlobBuilder::new(it).literal_separator(true).build());
        let globs = globs.collect::<Result<Vec<_>, _>>();
        Ok(Self {
            root: root.to_owned(),
            start: root.to_owned(),
            depth: None,
            patterns: globs.and_then(GlobSet::new).map_err(io::Error::other)?,
            skipped: &[],
            runner,
            before: BTreeMap::new(),
        })
    }

    /// Returns the files that match. It follows no link, which could lead to what the command itself may not read.
    fn list(&self) -> BTreeMap<PathBuf, Stamp> {
        let mut above = self.start.ancestors().take_while(|it| *it != self.root);
        if above.any(Path::is_symlink) {
            return BTreeMap::new();
        }
        let skipped = self.skipped;
        let is_searched = move |entry: &DirEntry| {
            let mut names = NOT_SEARCHED.iter().chain(skipped);
            !names.any(|name| entry.file_name() == *name)
        };
        let mut walk = WalkBuilder::new(&self.start);
        walk.standard_filters(false)
            .max_depth(self.depth)
            .filter_entry(is_searched);
        let stamp = |entry: DirEntry| {
            let path = entry.path().strip_prefix(&self.root).ok();
            path.filter(|path| self.patterns.is_match(path))?;
            let meta = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((
                entry.into_path(),
                (meta.ino(), meta.ctime(), meta.ctime_nsec()),
            ))
        };
        walk.build()
            .flatten()
            .filter_map(stamp)
            .take(MAX_FILES + 1)
            .collect()
    }

    /// Adds the reports that have been written since. Fails if there are none.
    pub fn read_new(&self, tally: &mut Tally) -> Result<(), Defect> {
        let mut files = self.list();
        if files.len() > MAX_FILES {
            tally.fail(format!("there are more than {MAX_FILES} reports"));
        }
        let has_any = !files.is_empty();
        files.retain(|file, stamp| self.before.get(file) != Some(stamp));
        for file in files.keys() {
            let read = read(file).and_then(|bytes| parse(&bytes, self.runner, tally));
            if let Err(defect) = read {
                let name = file.strip_prefix(&self.root).unwrap_or(file);
                tally.fail(format!(
                    "the report {} {defect}",
                    text::line(&name.to_string_lossy(), 200)
                ));
            }
        }
        match (files.is_empty(), has_any) {
            (false, _) => Ok(()),
            (true, true) => Err("is stale: this run did not write it".to_owned()),
            (true, false) => Err("is missing".to_owned()),
        }
    }
}

/// Reads a plain file, up to a little over [`MAX_BYTES`].
pub fn read(file: &Path) -> Result<Vec<u8>, Defect> {
    let mut bytes = Vec::new();
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let opened = File::options()
        .read(true)
        .custom_flags(flags.bits())
        .open(file);
    let read = opened.and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("cannot be read ({error})"))?;
    Ok(bytes)
}

pub fn as_text(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>, Defect> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("is over {} MiB", MAX_BYTES >> 20));
    }
    Ok(encoding::decode_lossy(bytes))
}

fn parse(bytes: &[u8], runner: TestRunner, tally: &mut Tally) -> Result<(), Defect> {
    let text = as_text(bytes)?;
    match text.trim_start().chars().next() {
        None => return Err("is empty".to_owned()),
        Some('<') => return formats::junit(&text, runner, tally),
        Some(_) => {}
    }
    let (mut reader, mut own) = (OutputReader::default(), Tally::default());
    reader.push(text.as_bytes());
    reader.finish(&mut own);
    if !own.has_any() {
        return Err(
            "is not JUnit XML, TAP, or the output of `go test -json`, libtest or unittest"
                .to_owned(),
        );
    }
    tally.append(own);
    Ok(())
}
