//! The output of Rust's test harness, as `cargo test` and nextest print it.

use std::collections::BTreeMap;

use ralph_model::test_results::{TestCounts, TestRunner, TestStatus};
use regex::regex;

use crate::tally::{MAX_TESTS, Tally};

#[derive(Default)]
pub struct Reader {
    /// The test program that Cargo has last named.
    target: String,
    /// That program's run, from `running 3 tests` to its summary.
    run: Option<Run>,
    /// Whether Cargo has stopped at a failed program, as it does without `--no-fail-fast`.
    has_stopped: bool,
    /// Nextest repeats its failures, and prints the harness's output only for those.
    nextest: BTreeMap<(String, String), TestStatus>,
    harness: Tally,
}

#[derive(Default)]
struct Run {
    tests: BTreeMap<String, TestStatus>,
    /// Whether the failed tests' own output has begun, in which anything may stand.
    is_in_failures: bool,
    /// The names below the latest `failures:`. The last such list is the harness's.
    listed: Vec<String>,
}

impl Reader {
    pub fn read(&mut self, line: &str, tally: &mut Tally) {
        let trimmed = line.trim_start();
        if trimmed.starts_with("Running ") || trimmed.starts_with("Doc-tests ") {
            let target =
                regex!(r"^Running .*/([^/]+)-[0-9a-f]{16}(?:\.exe)?[)`]?$|^(Doc-tests \S+)$");
            if let Some(found) = target.captures(trimmed) {
                self.abandon_run();
                found.extract::<1>().1[0].clone_into(&mut self.target);
            }
        } else if line.starts_with("running ") && regex!(r"^running \d+ tests?$").is_match(line) {
            if self.run.as_ref().is_none_or(|run| !run.is_in_failures) {
                self.abandon_run();
                self.run = Some(Run::default());
            }
        } else if line.starts_with("test result: ") {
            self.end_run(line);
        } else if line.starts_with("error: test failed, to rerun")
            || line.starts_with("error: doctest failed, to")
        {
            self.has_stopped = true;
        } else if line.starts_with("error: ")
            && regex!(r"^error: \d+ targets? failed").is_match(line)
        {
            self.has_stopped = false;
        } else if line.len() > trimmed.len() && trimmed.contains(" [") && self.read_nextest(trimmed)
        {
        } else if trimmed.contains(" not run due to ") && !self.nextest.is_empty() {
            tally.stop_early();
        } else if let Some(run) = &mut self.run {
            run.read(line);
        }
    }

    fn read_nextest(&mut self, line: &str) -> bool {
        let result = regex!(
            r"^(?:TRY \d+ )?(PASS|LEAK|FAIL|TIMEOUT|ABORT|SIG[A-Z]+) \[ *[\d.]+s\] (?:\(.*?\) )?(\S+) (\S+)$"
        );
        let Some((_, [word, target, test])) = result.captures(line).map(|it| it.extract()) else {
            return false;
        };
        let key = (target.to_owned(), test.to_owned());
        let status = match (word, self.nextest.get(&key)) {
            ("PASS" | "LEAK", Some(TestStatus::Failed)) => TestStatus::Flaky,
            ("PASS" | "LEAK", _) => TestStatus::Passed,
            _ => TestStatus::Failed,
        };
        if self.nextest.len() <= MAX_TESTS {
            self.nextest.insert(key, status);
        }
        true
    }

    fn end_run(&mut self, line: &str) {
        let summary = regex!(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored");
        let Some((_, counts)) = summary.captures(line).map(|it| it.extract()) else {
            return;
        };
        let Some(mut run) = self.run.take() else {
            return;
        };
        let [passed, failed, skipped] = counts.map(|count| count.parse().unwrap_or(0));
        run.tests
            .extend(run.listed.drain(..).map(|name| (name, TestStatus::Failed)));
        // A test may print what looks like a result.
        run.tests.retain(|_, status| failed > 0 || !status.is_red());
        let named = TestCounts::of(run.tests.values().copied());
        self.harness.add_unnamed(
            TestRunner::Libtest,
            TestCounts {
                passed,
                failed,
                skipped,
            }
            .less(named),
        );
        self.add(run);
    }

    fn abandon_run(&mut self) {
        if let Some(run) = self.run.take() {
            let target = if self.target.is_empty() {
                "a test program"
            } else {
                &self.target
            };
            self.harness
                .fail(format!("the results of {target} are cut short"));
            self.add(run);
        }
    }

    fn add(&mut self, run: Run) {
        for (name, status) in run.tests {
            // A doctest is named after its line, which any edit above it moves.
            let name = regex!(r" ?\(line \d+\)").replace(&name, "");
            self.harness
                .add(TestRunner::Libtest, &[self.target.as_str(), &name], status);
        }
    }

    pub fn finish(mut self, tally: &mut Tally) {
        self.abandon_run();
        if self.has_stopped {
            tally.stop_early();
        }
        if self.nextest.is_empty() {
            tally.append(self.harness);
        }
        for ((target, test), status) in self.nextest {
            tally.add(TestRunner::Libtest, &[target, test], status);
        }
    }
}

impl Run {
    fn read(&mut self, line: &str) {
        if line == "failures:" {
            self.is_in_failures = true;
            self.listed.clear();
        } else if self.tests.len() + self.listed.len() > MAX_TESTS {
        } else if self.is_in_failures {
            self.listed
                .extend(line.strip_prefix("    ").map(str::to_owned));
        } else if line.starts_with("test ") {
            let result = regex!(
                r"^test (.+?)(?: - (?:should panic|compile(?: fail)?))? \.\.\. (ok$|FAILED|ignored)"
            );
            if let Some((_, [name, word])) = result.captures(line).map(|it| it.extract()) {
                let status = match word {
                    "ok" => TestStatus::Passed,
                    "ignored" => TestStatus::Skipped,
                    _ => TestStatus::Failed,
                };
                self.tests.insert(name.to_owned(), status);
            }
        }
    }
}
