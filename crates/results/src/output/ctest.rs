//! The line that CTest prints for each test.

use ralph_model::test_results::{TestRunner, TestStatus};
use regex::regex;

use crate::tally::Tally;

pub fn read(line: &str, tally: &mut Tally) {
    if !line.ends_with(" sec") {
        return;
    }
    let result = regex!(
        r"^\s*\d+/\d+ Test +#\d+: (.+?) \.*(?:\*\*\*| +)(Passed|Skipped|Not Run \(Disabled\)|[A-Z].*?) +[\d.]+ sec$"
    );
    if let Some(found) = result.captures(line) {
        let status = match &found[2] {
            "Passed" => TestStatus::Passed,
            "Skipped" | "Not Run (Disabled)" => TestStatus::Skipped,
            _ => TestStatus::Failed,
        };
        tally.add(TestRunner::Ctest, &[&found[1]], status);
    }
}
