//! A patch, for a terminal.

use console::style;
use ralph_model::text;

use super::name;
use crate::report::diffs::{Diff, DiffStage};

/// Returns `patch` in git's colours. What a terminal would act on is spelt out, so that a reader sees that it is there.
pub fn coloured(patch: &str) -> String {
    let mut is_in_hunk = false;
    let mut lines = Vec::new();
    for line in patch.lines().map(visible) {
        is_in_hunk = line.starts_with("@@") || is_in_hunk && !line.starts_with("diff ");
        let styled = match line.chars().next() {
            _ if !is_in_hunk => style(line).bold(),
            Some('@') => style(line).cyan(),
            Some('+') => style(line).green(),
            Some('-') => style(line).red(),
            _ => style(line),
        };
        lines.push(styled.to_string());
    }
    lines.join("\n")
}

/// Spells out the characters of a line of code that would not be seen, since they may change what it does.
pub fn visible(line: &str) -> String {
    if text::printable(line) == line {
        return line.to_owned();
    }
    let shown = line.chars().map(|c| match text::printable(&c.to_string()) {
        hidden if hidden.is_empty() => c.escape_default().to_string(),
        shown => shown,
    });
    shown.collect()
}

/// Returns a sentence that says what a story's diff is, unless it is on the branch.
pub fn caption(diff: &Diff) -> Option<String> {
    let what = match diff.stage {
        DiffStage::Committed => return None,
        DiffStage::Draft => "its unfinished work, as it was when Ralph last looked",
        DiffStage::RolledBack => "its checkpoint, which has been taken off the branch",
        DiffStage::Rival => "one of its rival approaches, which is not on the branch",
        DiffStage::Blocked => "its work as it was when it was blocked, which is not on the branch",
        DiffStage::Undone => "work that was set aside or rolled back, and is not on the branch",
    };
    Some(format!("{}: {what}.", name(diff.story.as_ref()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_terminal_would_act_on_is_spelt_out() {
        let patch = "@@ -1 +1 @@\n+\ta\x1b[2Jb\u{202e}任\rc";
        assert_eq!(
            console::strip_ansi_codes(&coloured(patch)),
            "@@ -1 +1 @@\n+\ta\\u{1b}[2Jb\\u{202e}任\\rc"
        );
    }
}
