//! Results that are indented within groups, each of which ends with a result of its own.

use ralph_model::test_results::{TestRunner, TestStatus};
use regex::regex;

use crate::tally::Tally;

const DEEPEST: usize = 100;

#[derive(Default)]
pub struct Nesting {
    open: Vec<Group>,
    pub tally: Tally,
}

struct Group {
    indent: usize,
    name: String,
    has_tests: bool,
    has_failure: bool,
}

impl Nesting {
    pub fn begin(&mut self, indent: usize, name: &str) {
        self.open.retain(|group| group.indent < indent);
        if self.open.len() < DEEPEST {
            self.open.push(Group {
                indent,
                name: name.to_owned(),
                has_tests: false,
                has_failure: false,
            });
        }
    }

    /// Adds a result. That of a group counts only if the group has failed by itself.
    pub fn end(&mut self, runner: TestRunner, indent: usize, name: &str, mut status: TestStatus) {
        self.open.retain(|group| group.indent <= indent);
        let own = self.open.pop_if(|group| group.indent == indent);
        if own.is_some_and(|group| group.has_tests && (group.has_failure || !status.is_red())) {
            return;
        }
        // Node reports a file as a test only if the file has none, or has not got as far as them.
        if self.open.is_empty() && regex!(r"^\S+\.[cm]?[jt]s$").is_match(name) {
            status = match status {
                TestStatus::Failed => TestStatus::NotLoaded,
                other => other,
            };
        }
        for group in &mut self.open {
            group.has_tests = true;
            group.has_failure |= status.is_red();
        }
        let groups = self.open.iter().map(|group| group.name.as_str());
        self.tally
            .add(runner, &Vec::from_iter(groups.chain([name])), status);
    }
}

/// Returns the width of the line's indentation, and the rest.
pub fn indented(line: &str) -> (usize, &str) {
    let rest = line.trim_start_matches(' ');
    (line.len() - rest.len(), rest)
}
