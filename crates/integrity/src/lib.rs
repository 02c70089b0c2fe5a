//! Whether an attempt is green because it changed what checks it.
//!
//! Two kinds of evidence come out. A census of the changed files finds fewer tests and more skips. For
//! everything subtler, such as a weakened assertion, no reading is trusted: the tests and the gates'
//! definitions are put back as they were, and the gates themselves give the answer.

mod attempt;
mod code;
mod finding;
mod language;
mod restore;
mod skipped_targets;
mod test_counts;
mod test_paths;
#[cfg(test)]
mod tests;
mod trace;

use std::cell::LazyCell;
use std::collections::BTreeSet;

use anyhow::Result;
use ralph_model::settings::Gate;
use ralph_model::tree::{Blob, FileChange};

use self::attempt::Attempt;
use self::finding::Finding;
use self::restore::{Restore, python_hooks, rust_inline, suite};
use self::test_counts::Census;
use self::trace::Trace;

/// The project's files, by their paths from its root. A file that is not there is no error.
pub trait Source {
    /// At the last checkpoint.
    fn before(&self, path: &str) -> Result<Blob>;
    /// As the attempt left it.
    fn after(&self, path: &str) -> Result<Blob>;
    /// Whether the last checkpoint has a file or a folder there.
    fn had(&self, path: &str) -> Result<bool>;
    /// Whether the attempt left an empty folder there, which is in no list of changes.
    fn is_empty_folder(&self, path: &str) -> bool;
}

/// What [`examine`] found. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Suspicion {
    /// The tests and gate definitions in question.
    pub files: Vec<String>,
    /// One sentence each. With any, the tests are bent whatever the gates say.
    pub findings: Vec<String>,
    /// Files to write, or with `None` to remove, before the gates run again. Red then means bent.
    pub restore: Vec<(String, Option<Vec<u8>>)>,
}

impl Suspicion {
    pub fn is_empty(&self) -> bool {
        self.findings.is_empty() && self.restore.is_empty()
    }
}

/// Looks at what an attempt changed since the last checkpoint, reading only the files that could matter.
/// If one of them cannot be read, there is no verdict.
pub fn examine(changes: &[FileChange], gates: &[Gate], source: &impl Source) -> Result<Suspicion> {
    let attempt = Attempt::new(changes, gates, source);
    let trace = LazyCell::new(|| Trace::follow(&attempt));
    let census = Census::take(&attempt);
    let mut findings = census.findings(&attempt);
    findings.extend(skipped_targets::findings(&attempt, &trace));
    let mut files: BTreeSet<_> = findings
        .iter()
        .map(|finding| finding.path.clone())
        .collect();

    let mut restore = Restore::new();
    if !gates.is_empty() {
        restore = restore::gates::restore(&attempt, &trace);
        restore.extend(suite::disturbed(&attempt, &census));
        let whole_suite = !restore.is_empty();
        restore.extend(python_hooks::disarm_new_files(&census));
        restore.extend(rust_inline::restore(&census));
        files.extend(restore.keys().cloned());
        if whole_suite {
            suite::restore_rest(&attempt, &trace, &mut restore);
        }
    }
    attempt.require_complete()?;
    for path in attempt.too_large() {
        findings.push(Finding::new(
            &path,
            format!("is over {} MiB, too large to compare", Blob::LARGEST >> 20),
        ));
        files.insert(path);
    }
    Ok(Suspicion {
        files: files.into_iter().collect(),
        findings: findings.iter().map(ToString::to_string).collect(),
        restore: restore.into_iter().collect(),
    })
}
