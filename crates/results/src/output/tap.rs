//! The Test Anything Protocol, which `node --test`, bats and many small scripts print.

use ralph_model::test_results::{TestRunner, TestStatus};
use regex::regex;

use super::nesting::{Nesting, indented};
use crate::tally::Tally;

/// Any program may print `ok`, so results count only if there is a plan or a version line.
#[derive(Default)]
pub struct Reader {
    nesting: Nesting,
    versions: usize,
    plans: usize,
    /// The tests that the plans announce, and those that have come, without subtests.
    planned: usize,
    seen: usize,
    /// The indentation of the details that are being skipped.
    details: Option<usize>,
    has_bailed_out: bool,
}

impl Reader {
    pub fn read(&mut self, line: &str) {
        let (indent, rest) = indented(line);
        if let Some(details) = self.details.take()
            && indent >= details
        {
            self.details = Some(details).filter(|_| indent > details || rest != "...");
        } else if rest == "---" && indent > 0 {
            self.details = Some(indent);
        } else if let Some(name) = rest.strip_prefix("# Subtest: ") {
            self.nesting.begin(indent, &unescaped(name));
        } else if rest.starts_with("ok") || rest.starts_with("not ok") {
            self.read_result(indent, rest);
        } else if line.starts_with("TAP version ") {
            self.versions += 1;
        } else if line.starts_with("Bail out!") {
            self.has_bailed_out = true;
        } else if let Some(plan) = line.strip_prefix("1..")
            && let Some(Ok(count)) = plan.split(' ').next().map(str::parse)
        {
            self.plans += 1;
            self.planned = self.planned.saturating_add(count);
        }
    }

    fn read_result(&mut self, indent: usize, line: &str) {
        let result = regex!(
            r"^(not )?ok(?: (\d+))?(?: -)?(?: ([^\s#].*?))??( # *(?i:skip|todo)\b.*| # time=.*)?$"
        );
        let Some(found) = result.captures(line) else {
            return;
        };
        let is_skipped = found
            .get(4)
            .is_some_and(|it| !it.as_str().contains("# time="));
        let status = match found.get(1) {
            _ if is_skipped => TestStatus::Skipped,
            Some(_) => TestStatus::Failed,
            None => TestStatus::Passed,
        };
        self.seen += usize::from(indent == 0);
        let numbered = || format!("test {}", found.get(2).map_or("", |it| it.as_str()));
        let name = found
            .get(3)
            .map_or_else(numbered, |it| unescaped(it.as_str()));
        self.nesting.end(TestRunner::Tap, indent, &name, status);
    }

    pub fn finish(self, tally: &mut Tally) {
        if self.versions == 0 && (self.plans == 0 || self.seen == 0) {
            return;
        }
        tally.append(self.nesting.tally);
        if self.seen < self.planned {
            tally.fail(format!(
                "the TAP results are cut short, after {} of {} tests",
                self.seen, self.planned
            ));
        } else if self.plans < self.versions || self.has_bailed_out {
            tally.fail("the TAP results are cut short".to_owned());
        }
    }
}

fn unescaped(name: &str) -> String {
    name.replace(r"\#", "#").replace(r"\\", r"\")
}
