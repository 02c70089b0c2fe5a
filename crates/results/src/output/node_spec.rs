//! The `spec` reporter of `node --test`, its default from Node 23 on.

use ralph_model::test_results::{TestRunner, TestStatus};
use regex::regex;

use super::nesting::{Nesting, indented};
use crate::tally::Tally;

/// Other runners print such marks too, so results count only once Node's summary follows them.
#[derive(Default)]
pub struct Reader {
    nesting: Nesting,
    /// Whether the failures are being repeated, after a summary.
    is_repeating: bool,
}

impl Reader {
    pub fn read(&mut self, line: &str, tally: &mut Tally) {
        let (indent, rest) = indented(line);
        if rest.starts_with(|first: char| first.is_ascii()) {
            return;
        }
        if line.starts_with("ℹ tests ") {
            return tally.append(std::mem::take(&mut self.nesting).tally);
        }
        if line == "✖ failing tests:" {
            self.is_repeating = true;
        }
        let result = regex!(r"^([✔✖﹣⚠▶]) (.*?)( \([\d.]+ms\))?( # .*)?$");
        let Some(found) = result.captures(rest) else {
            return;
        };
        let status = match (&found[1], found.get(3), found.get(4)) {
            ("✖" | "⚠", ..) if self.is_repeating => return,
            ("▶", None, _) => {
                self.is_repeating = false;
                return self.nesting.begin(indent, &found[2]);
            }
            ("﹣" | "⚠", ..) | (_, _, Some(_)) => TestStatus::Skipped,
            (_, None, _) => return,
            ("✖", ..) => TestStatus::Failed,
            _ => TestStatus::Passed,
        };
        self.is_repeating = false;
        self.nesting
            .end(TestRunner::Node, indent, &found[2], status);
    }
}
