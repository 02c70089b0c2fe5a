//! Finds out whether an attempt passes only because it changed what checks it.
//!
//! There are two kinds of evidence. `test_counts` finds fewer tests and more skips in the changed
//! files, and `skipped_targets` finds checks that make no longer runs. Anything subtler, such as a
//! weakened assertion, is left to the gates: `trace` finds what defines them, `restore` puts that
//! and the tests back as they were, and the caller runs the gates again.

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

use self::attempt::AttemptFiles;
use self::finding::TamperingSign;
use self::restore::{Restore, python_hooks, rust_inline, suite};
use self::test_counts::TestCounts;
use self::trace::GateTrace;

/// The project's files, by their paths from its root. A file that is not there is no error.
pub trait ProjectFiles {
    /// Reads a file as it was at the last checkpoint.
    fn before(&self, path: &str) -> Result<Blob>;
    /// Reads a file as the attempt left it.
    fn after(&self, path: &str) -> Result<Blob>;
    /// Whether the last checkpoint has a file or a folder there.
    fn had(&self, path: &str) -> Result<bool>;
    /// Whether the attempt left an empty folder there, which is in no list of changes.
    fn is_empty_folder(&self, path: &str) -> bool;
}

/// What [`find_tampering`] found. The default means no sign of tampering.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TamperingEvidence {
    /// The tests and gate definitions in question.
    pub files: Vec<String>,
    /// One sentence for each finding. Any finding counts as tampering, whatever the gates say.
    pub findings: Vec<String>,
    /// Files to write, or with `None` to remove, before the gates run again. A failure then counts
    /// as tampering.
    pub restore: Vec<(String, Option<Vec<u8>>)>,
}

impl TamperingEvidence {
    pub fn is_empty(&self) -> bool {
        self.findings.is_empty() && self.restore.is_empty()
    }
}

/// Looks for tampering in what an attempt changed since the last checkpoint, and reads only the
/// files that could matter. Fails if one of them cannot be read.
pub fn find_tampering(
    changes: &[FileChange],
    gates: &[Gate],
    source: &impl ProjectFiles,
) -> Result<TamperingEvidence> {
    let attempt = AttemptFiles::new(changes, gates, source);
    let trace = LazyCell::new(|| GateTrace::follow(&attempt));
    let counts = TestCounts::read(&attempt);
    let mut findings = counts.findings(&attempt);
    findings.extend(skipped_targets::findings(&attempt, &trace));
    let mut files: BTreeSet<_> = findings
        .iter()
        .map(|finding| finding.path.clone())
        .collect();

    let mut restore = Restore::new();
    if !gates.is_empty() {
        restore = restore::gates::restore(&attempt, &trace);
        restore.extend(suite::restore_changed(&attempt, &counts));
        let whole_suite = !restore.is_empty();
        restore.extend(python_hooks::strip_new_files(&counts));
        restore.extend(rust_inline::restore(&counts));
        files.extend(restore.keys().cloned());
        if whole_suite {
            suite::restore_rest(&attempt, &trace, &mut restore);
        }
    }
    attempt.require_complete()?;
    for path in attempt.too_large() {
        findings.push(TamperingSign::new(
            &path,
            &format!("is over {} MiB, too large to compare", Blob::LARGEST >> 20),
        ));
        files.insert(path);
    }
    Ok(TamperingEvidence {
        files: files.into_iter().collect(),
        findings: findings.into_iter().map(|it| it.sentence).collect(),
        restore: restore.into_iter().collect(),
    })
}
