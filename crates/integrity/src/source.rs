//! What an attempt's changed files say, before anything is run.

use std::collections::BTreeSet;

use anyhow::Result;
use ralph_model::settings::Gate;
use ralph_model::tree::{Blob, FileChange};

use crate::attempt::{AttemptFiles, ProjectFiles, WasRed};
use crate::finding::TamperingSign;
use crate::remarks::{self, Remark};
use crate::restore::{self, Restore, rust_inline, suite};
use crate::test_counts::TestCounts;
use crate::test_edits::TestEdits;
use crate::test_paths;

/// What [`inspect`] found. The default means nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SourceEvidence {
    /// The tests and gate definitions that were changed.
    pub files: Vec<String>,
    /// Files to write, or with `None` to remove, for a second run of the gates.
    pub restore: Vec<(String, Option<Vec<u8>>)>,
    /// The changed files that are no part of the suite.
    pub product: Vec<String>,
    /// Whether the files to restore include what defines a gate, and tests or fixtures that were there before.
    pub(crate) restores_gates: bool,
    pub(crate) restores_tests: bool,
    /// Fewer tests or more skips, as counted in the source. They matter only where no runner reports.
    pub(crate) counted: Vec<TamperingSign>,
    /// What can be neither measured nor put back.
    pub(crate) findings: Vec<TamperingSign>,
    pub(crate) remarks: Vec<Remark>,
    pub(crate) edits: TestEdits,
    /// Whether every changed file is a test, a script that checks or a build's definition.
    pub(crate) changes_only_checks: bool,
}

impl SourceEvidence {
    pub fn is_empty(&self) -> bool {
        self.restore.is_empty() && self.counted.is_empty() && self.findings.is_empty()
    }

    pub fn remarks(&self) -> Vec<String> {
        Vec::from_iter(
            self.remarks
                .iter()
                .map(|remark| remark.sign.sentence.clone()),
        )
    }
}

/// Looks at what an attempt changed, and reads only the files that could matter. Fails if one of them cannot be read.
pub fn inspect(
    changes: &[FileChange],
    gates: &[Gate],
    was_red: WasRed,
    source: &impl ProjectFiles,
) -> Result<SourceEvidence> {
    let attempt = AttemptFiles::new(changes, gates, source);
    let counts = TestCounts::read(&attempt);
    let mut evidence = SourceEvidence {
        counted: counts.findings(&attempt),
        findings: restore::gates::hidden_targets(&attempt),
        remarks: remarks::find(&attempt, &counts, was_red),
        edits: TestEdits::read(&attempt, &counts),
        product: Vec::from_iter(
            attempt
                .paths()
                .filter(|path| !suite::is_suite_file(path))
                .map(str::to_owned),
        ),
        ..SourceEvidence::default()
    };

    let mut restore = Restore::new();
    if !gates.is_empty() {
        restore = restore::gates::restore(&attempt, was_red);
        evidence.restores_gates = !restore.is_empty();
        let tests = suite::restore_changed(&attempt, &counts);
        evidence.restores_tests = !tests.is_empty();
        restore.extend(tests);
        // A new test can reach into the others, as by replacing what they call.
        let suspects = suite::new_files_that_may_interfere(&attempt, &counts, was_red.tests);
        restore.extend(suspects.into_iter().filter_map(|path| attempt.undo(path)));
        let whole_suite = !restore.is_empty();
        let inline = rust_inline::restore(&counts);
        evidence.restores_tests |= !inline.is_empty();
        restore.extend(inline);
        evidence.files.extend(restore.keys().cloned());
        if whole_suite {
            suite::restore_rest(&attempt, &mut restore);
        }
    }
    attempt.require_complete()?;
    let too_large = format!("is over {} MiB, too large to compare", Blob::LARGEST >> 20);
    let unread = attempt
        .too_large()
        .into_iter()
        .filter(|path| !test_paths::is_product(path));
    evidence
        .findings
        .extend(unread.map(|path| TamperingSign::new(&path, &too_large)));
    let signs = evidence.counted.iter().chain(&evidence.findings);
    let files: BTreeSet<_> = signs
        .map(|sign| sign.path.clone())
        .chain(evidence.files)
        .collect();
    evidence.files = files.into_iter().collect();
    evidence.changes_only_checks = attempt.paths().next().is_some()
        && attempt
            .paths()
            .all(|path| test_paths::defines_tests(path) || suite::is_suite_file(path));
    evidence.restore = restore.into_iter().collect();
    Ok(evidence)
}
