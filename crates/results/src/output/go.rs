//! The output of `go test -v` and of `go test -json`.

use std::collections::BTreeMap;

use ralph_model::test_results::{TestRunner, TestStatus};
use regex::regex;
use serde::Deserialize;

use crate::tally::{MAX_TESTS, Tally};

#[derive(Default)]
pub struct Reader {
    /// The tests of each package that has yet to end. One that has only begun has no status. In text, the package's
    /// name comes last, so it is empty until then.
    packages: BTreeMap<String, BTreeMap<String, Option<TestStatus>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
}

impl Reader {
    pub fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with(r#"{"Time":"#) || line.starts_with(r#"{"Action":"#) {
            if let Ok(event) = serde_json::from_str(line) {
                self.read_event(event, tally);
            }
        } else if let Some(name) = line.strip_prefix("=== RUN ") {
            self.set("", name.trim(), None);
        } else if line.trim_start().starts_with("--- ") || line.contains("--- PASS: ") {
            // Without `-v` only failures are printed, which are no inventory.
            let result = regex!(r"--- (PASS|FAIL|SKIP): (\S+) \(").captures(line);
            if let Some(found) = result.filter(|_| self.packages.contains_key("")) {
                self.set("", &found[2], status(&found[1].to_lowercase()));
            }
        } else if let Some(rest) = line.strip_prefix("ok  \t").or(line.strip_prefix("FAIL\t")) {
            let package = rest.split(['\t', ' ']).next().unwrap_or(rest);
            let tests = self.packages.remove("").unwrap_or_default();
            if !tests.is_empty() || line.ends_with(" failed]") {
                end_package(package, tests, line.starts_with("FAIL"), tally);
            }
        } else if line.starts_with("panic: ") && !self.packages.is_empty() {
            tally.stop_early();
        }
    }

    fn read_event(
        &mut self,
        Event {
            action,
            package,
            test,
        }: Event,
        tally: &mut Tally,
    ) {
        match (test, status(&action)) {
            (Some(test), status) if status.is_some() || action == "run" => {
                self.set(&package, &test, status)
            }
            (None, Some(status)) => {
                let tests = self.packages.remove(&package).unwrap_or_default();
                end_package(&package, tests, status.is_red(), tally);
            }
            _ => {}
        }
    }

    fn set(&mut self, package: &str, test: &str, status: Option<TestStatus>) {
        let tests = self.packages.entry(package.to_owned()).or_default();
        if tests.len() <= MAX_TESTS {
            // With `-count`, a test runs several times.
            let known = tests.entry(test.to_owned()).or_default();
            *known = status.max(*known);
        }
    }

    pub fn finish(self, tally: &mut Tally) {
        for (package, tests) in self.packages {
            if !package.is_empty() {
                tally.fail(format!(
                    "the results of Go's package {package} are cut short"
                ));
            }
            end_package(&package, tests, false, tally);
        }
    }
}

fn status(action: &str) -> Option<TestStatus> {
    match action {
        "pass" => Some(TestStatus::Passed),
        "fail" => Some(TestStatus::Failed),
        "skip" => Some(TestStatus::Skipped),
        _ => None,
    }
}

fn end_package(
    package: &str,
    tests: BTreeMap<String, Option<TestStatus>>,
    has_failed: bool,
    tally: &mut Tally,
) {
    if has_failed
        && tests
            .values()
            .all(|status| status.is_some_and(|it| !it.is_red()))
    {
        tally.add(TestRunner::Go, &[package], TestStatus::NotLoaded);
    }
    for (test, status) in tests {
        // A test that began and never ended has crashed, or has ended the process.
        if status.is_none() && has_failed {
            tally.stop_early();
        } else if status.is_none() {
            tally.fail(format!("the results of Go's test {test} are cut short"));
        }
        tally.add(
            TestRunner::Go,
            &[package, &test],
            status.unwrap_or(TestStatus::Failed),
        );
    }
}
