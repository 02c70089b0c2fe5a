//! Finds checks that make no longer runs. It skips a target that is not `.PHONY` once a file or
//! folder has its name, and reports success.

use std::collections::BTreeSet;

use ralph_files::paths;

use crate::attempt::{AttemptFiles, Side};
use crate::finding::TamperingSign;
use crate::trace::make::{MakeCheck, is_makefile};
use crate::trace::{LazyTrace, is_check_name};

/// Returns the checks that make ran at the last checkpoint, and would skip now.
pub fn findings(attempt: &AttemptFiles, trace: &LazyTrace) -> Vec<TamperingSign> {
    if !may_hide_a_target(attempt) {
        return Vec::new();
    }
    let finding = |check: &MakeCheck| {
        let path = paths::join(&check.folder, &check.target)?;
        let is_at = |file: &str| file == path || file.starts_with(&format!("{path}/"));
        let is_filled = attempt
            .paths()
            .any(|file| attempt.added(file) && is_at(file));
        let is_skipped = !check.is_phony(attempt, Side::After)
            && match attempt.had(&path) {
                true => check.is_phony(attempt, Side::Before),
                false => is_filled || attempt.source.is_empty_folder(&path),
            };
        let what = format!(
            "with this in the tree, make skips the target; add `.PHONY: {}`",
            check.target
        );
        is_skipped.then(|| TamperingSign::new(&path, &what))
    };
    trace.make.checks.iter().filter_map(finding).collect()
}

/// Whether the attempt could have hidden a target. This quick test saves reading makefiles for most
/// attempts.
fn may_hide_a_target(attempt: &AttemptFiles) -> bool {
    let words: BTreeSet<_> = attempt
        .gates
        .iter()
        .filter(|gate| gate.command.contains("make"))
        .flat_map(|gate| gate.command.split([' ', ';', '&', '\n']))
        .collect();
    let is_like_a_target =
        |name: &str| !name.contains('.') && (words.contains(name) || is_check_name(name));
    attempt.paths().any(|path| {
        is_makefile(path) || attempt.added(path) && path.split('/').any(is_like_a_target)
    }) || words
        .iter()
        .any(|word| !word.is_empty() && attempt.source.is_empty_folder(word))
}
