//! What patches add and remove, in a form that is the same after a squash or a rebase.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use ralph_model::text;

/// A line of a file, or a fact such as its mode, as digests.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Line {
    file: u64,
    text: u64,
}

/// The lines that are added (`true`) and removed (`false`), wherever in their files they are.
#[derive(Default)]
pub struct Changes(HashSet<(Line, bool)>);

impl Changes {
    /// Returns the changes of one patch. A line that only moves is no change.
    pub fn net(patch: &[u8]) -> Self {
        let mut balance = HashMap::<_, i64>::new();
        for (line, is_added) in lines(patch) {
            *balance.entry(line).or_default() += if is_added { 1 } else { -1 };
        }
        balance.retain(|_, sum| *sum != 0);
        let changes = balance.into_iter().map(|(line, sum)| (line, sum > 0));
        Self(changes.collect())
    }

    /// Returns the changes that any of several patches makes, even if a later one undoes them.
    pub fn all(patches: &[u8]) -> Self {
        Self(lines(patches).collect())
    }

    pub fn without(mut self, files: &[impl AsRef<Path>]) -> Self {
        let header = |file: &Path| {
            text::digest(format!("diff --git a/{0} b/{0}", file.display()).as_bytes())
        };
        let files: Vec<_> = files.iter().map(|file| header(file.as_ref())).collect();
        self.0.retain(|(line, _)| !files.contains(&line.file));
        self
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether there are any changes, and `other` makes them all.
    pub fn are_among(&self, other: &Self) -> bool {
        !self.0.is_empty() && self.0.is_subset(&other.0)
    }
}

/// Reads the output of `git diff-tree --patch --full-index`.
fn lines(patch: &[u8]) -> impl Iterator<Item = (Line, bool)> {
    let mut file = 0;
    let mut new_blob = &patch[..0];
    let mut is_in_hunk = false;
    patch.split(|&byte| byte == b'\n').filter_map(move |row| {
        let starts = |start: &str| row.starts_with(start.as_bytes());
        let (text, is_added) = match row {
            [b'+', text @ ..] if is_in_hunk => (text, true),
            [b'-', text @ ..] if is_in_hunk => (text, false),
            _ if starts("Binary files ") => (new_blob, true),
            _ if starts("new ") || starts("deleted ") => (row, true),
            _ => {
                if starts("diff --git ") {
                    file = text::digest(row);
                    is_in_hunk = false;
                } else if starts("index ") {
                    new_blob = row.split(|byte| b". ".contains(byte)).nth(3).unwrap_or(row);
                }
                is_in_hunk |= starts("@@");
                return None;
            }
        };
        let text = text::digest(text);
        Some((Line { file, text }, is_added))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(file: &str, rows: &str) -> String {
        format!(
            "diff --git a/{file} b/{file}\nindex 01..02 100644\n--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n{rows}"
        )
    }

    fn is_among(one: &str, several: &str) -> bool {
        Changes::net(one.as_bytes()).are_among(&Changes::all(several.as_bytes()))
    }

    #[test]
    fn a_change_is_recognised_in_several_steps_and_after_it_was_overwritten() {
        let steps = [
            patch("a", "-1\n+2\n"),
            patch("a", "-2\n+3\n"),
            patch("a", "-3\n+4\n"),
        ]
        .concat();
        assert!(is_among(&patch("a", "-1\n-}\n+}\n+3\n"), &steps));
        assert!(!is_among(&patch("a", "-1\n+5\n"), &steps));
        assert!(!is_among(&patch("b", "-1\n+3\n"), &steps));
        assert!(!is_among("", &steps));
    }

    #[test]
    fn a_binary_file_is_known_by_its_new_content() {
        let binary = |blobs| {
            format!("diff --git a/a b/a\nindex {blobs} 100644\nBinary files a/a and b/a differ\n")
        };
        assert!(is_among(&binary("01..03"), &binary("02..03")));
        assert!(!is_among(&binary("01..03"), &binary("01..02")));
    }
}
