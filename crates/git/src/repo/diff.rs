//! A change as a reviewer should see it: every file listed, and the patches that matter most, within a budget.

mod attributes;
mod changed_file;
mod layout;
mod role;

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::Oid;
use ralph_model::fit::{self, Keep};

use self::attributes::Attributes;
use self::changed_file::{ChangedFile, Patch};
use super::Repo;
use crate::command::Git;
use crate::disk;
use crate::error::Result;
use crate::path::GitPath;

/// How much of git's patches is read at once, beyond the budget, and how often. Together they bound the memory.
const READ_BYTES: usize = 2 << 20;
const READS: usize = 24;
/// How many bytes of paths one command is given.
const PATH_BYTES: usize = 100_000;

impl Repo {
    /// Returns a list of the changed files and then their patches, in at most `bytes` bytes. The `first` paths come
    /// first, then source, tests and the rest. Lock files, generated files and the like are only listed.
    pub fn diff(&self, from: &Oid, to: &Oid, first: &[String], bytes: usize) -> Result<String> {
        let git = self
            .diff_tree(from, to)
            .args(["-z", "--raw", "--numstat", "--"]);
        let mut files = changed_file::parse(&git.bytes()?);
        let attributes = self.attributes_at(from, &files)?;
        let first = BTreeSet::from_iter(first.iter().map(|path| GitPath::parse(path)));
        for file in &mut files {
            file.classify(&first, &attributes);
        }
        layout::sort(&mut files);
        let wanted = layout::candidates(&files, bytes);
        self.read_patches(from, to, &mut files, wanted, bytes)?;
        let short = |oid: &Oid| String::from_iter(oid.as_str().chars().take(12));
        let command = format!("git diff -a {} {}", short(from), short(to));
        Ok(layout::write(&files, &command, bytes))
    }

    /// Returns the patch of every file in the order of their paths, for a person, in at most `bytes` bytes.
    pub fn patch(&self, from: &Oid, to: &Oid, bytes: usize) -> Result<String> {
        let git = self
            .diff_tree(from, to)
            .args(["--stat=160", "--patch", "--"]);
        let output = git.head(bytes.saturating_add(READ_BYTES))?;
        let rest = format!("`git diff {} {}` has all of it", from.short(), to.short());
        Ok(fit::cut(
            &String::from_utf8_lossy(&output),
            bytes,
            Keep::Start,
            &rest,
        ))
    }

    /// Returns the whole patch, binary files included, as `git apply` takes it.
    pub fn whole_patch(&self, from: &Oid, to: &Oid) -> Result<Vec<u8>> {
        self.diff_tree(from, to)
            .args(["--patch", "--binary", "--"])
            .bytes()
    }

    /// Returns the whole patch for a person to read, in which a binary file is only named.
    pub fn readable_patch(&self, from: &Oid, to: &Oid) -> Result<Vec<u8>> {
        self.diff_tree(from, to).args(["--patch", "--"]).bytes()
    }

    /// Returns a line for each changed file, and the totals, in `width` columns.
    pub fn diff_stat(&self, from: &Oid, to: &Oid, width: usize) -> Result<String> {
        self.diff_tree(from, to)
            .arg(format!("--stat={width}"))
            .arg("--")
            .text()
    }

    /// Prepares a comparison that sees no `.gitattributes`, since the work itself could mark its files as binary.
    fn diff_tree(&self, from: &Oid, to: &Oid) -> Git {
        let words = "-c core.attributesFile=/dev/null diff-tree -r -M --no-color --no-ext-diff --no-textconv \
                     --ignore-submodules=none";
        self.program
            .command(&self.git_dir, words)
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", &self.git_dir)
            .env("GIT_INDEX_FILE", self.record_file("no-index"))
            .oids([from, to])
    }

    /// Returns what the `.gitattributes` of `base` say about `files`.
    fn attributes_at(&self, base: &Oid, files: &[ChangedFile]) -> Result<Attributes> {
        const MOST_FILES: usize = 200;
        let mut folders = BTreeSet::from_iter(files.iter().flat_map(|file| file.path.folders()));
        folders.insert(GitPath::default());
        // Looking on disk saves most projects a command. To miss one only shows more of the change.
        let paths = folders.iter().map(|folder| folder.join(b".gitattributes"));
        let present = paths.filter(|path| disk::exists(&self.root.join(path)));
        let present = Vec::from_iter(present.take(MOST_FILES));
        if present.is_empty() {
            return Ok(Attributes::default());
        }
        let git =
            self.git("grep -a -E -z --no-color --no-line-number --no-column --no-textconv -e .");
        let found = git.oids([base]).arg("--").args(present).matches(1 << 20)?;
        let found = String::from_utf8_lossy(&found);
        let prefix = format!("{base}:");
        let lines = found.lines();
        Ok(Attributes::parse(lines.filter_map(|line| {
            line.strip_prefix(&prefix)?.split_once('\0')
        })))
    }

    /// Gives the `wanted` files their patches. One command does it, unless a huge patch hides those after it.
    fn read_patches(
        &self,
        from: &Oid,
        to: &Oid,
        files: &mut [ChangedFile],
        mut wanted: Vec<usize>,
        bytes: usize,
    ) -> Result<()> {
        let limit = READ_BYTES.saturating_add(bytes);
        let mut at_once = wanted.len();
        for _ in 0..READS {
            let mut path_bytes = 0;
            let fits = |&&at: &&usize| {
                let is_first = path_bytes == 0;
                path_bytes += files[at].paths().map(|it| it.bytes().len()).sum::<usize>();
                is_first || path_bytes <= PATH_BYTES
            };
            let asked = Vec::from_iter(wanted.iter().take(at_once).take_while(fits).copied());
            if asked.is_empty() {
                break;
            }
            let git = self.diff_tree(from, to).args(["--patch", "--text", "--"]);
            let paths = asked.iter().flat_map(|&at| files[at].paths());
            let output = git.args(paths).head(limit)?;
            let patches = BTreeMap::from_iter(changed_file::split_patches(&output));
            for &at in &asked {
                let Some(place) = patches.get(&files[at].patch_heading()[..]) else {
                    continue;
                };
                let is_whole = place.end < limit;
                if is_whole || place.len() > bytes {
                    files[at].patch = Some(Patch::new(&output[place.clone()], is_whole));
                }
            }
            // A file that git does not show even by itself is given up.
            wanted.retain(|&at| files[at].patch.is_none() && asked != [at]);
            // Git goes by path, so ask for fewer, lest huge files of little worth use up the reads.
            let is_stuck = asked.iter().all(|&at| files[at].patch.is_none());
            let role = wanted.first().map(|&at| files[at].role);
            let alike = wanted.iter().filter(|&&at| Some(files[at].role) == role);
            at_once = if is_stuck { 1 } else { alike.count() };
        }
        Ok(())
    }
}
