//! Restores the Composer scripts and Deno tasks that a gate reaches. The rest of their file stays.

use crate::attempt::{AttemptFiles, Side};
use crate::trace::LazyTrace;
use crate::trace::tasks::{read, table};

/// Returns the file with the gates' tasks as they were, if they differ.
pub fn restore(attempt: &AttemptFiles, trace: &LazyTrace, path: &str) -> Option<String> {
    let table = table(path)?;
    let old = read(attempt, Side::Before, path)?;
    let mut new = read(attempt, Side::After, path).unwrap_or_default();
    let changed: Vec<_> = trace
        .tasks
        .iter()
        .filter(|(file, _)| file == path)
        .map(|(_, name)| name)
        .filter(|it| !old[table][it].is_null() && old[table][it] != new[table][it])
        .collect();
    if changed.is_empty() {
        return None;
    }
    if !new[table].is_object() {
        return attempt.text(Side::Before, path);
    }

    for name in changed {
        new[table][name] = old[table][name].clone();
    }
    Some(format!("{new:#}\n"))
}
