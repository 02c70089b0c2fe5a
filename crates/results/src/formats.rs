//! Reports that are read whole: JUnit XML, RSpec's JSON, and the lines that Ralph's hooks write.

use junit_parser::TestSuite;
use ralph_model::test_results::{TestRunner, TestStatus};
use serde::Deserialize;

use crate::tally::Tally;

/// The parser recurses for each suite within a suite.
const DEEPEST: usize = 100;

/// What is wrong with a report. It follows the report's name in a sentence.
pub type Defect = String;

pub fn junit(xml: &str, runner: TestRunner, tally: &mut Tally) -> Result<(), Defect> {
    if depth(xml) > DEEPEST {
        return Err(format!("has suites that are more than {DEEPEST} deep"));
    }
    let suites = junit_parser::from_reader(xml.as_bytes()).map_err(|error| {
        let is_unfinished = xml.contains("<testsuite") && !xml.trim_end().ends_with("testsuites>");
        match is_unfinished && !xml.trim_end().ends_with("testsuite>") {
            true => "is cut short".to_owned(),
            false => format!("is not JUnit XML ({error})"),
        }
    })?;
    tally.add_unnamed(runner, Default::default());
    suites
        .suites
        .iter()
        .for_each(|suite| add_suite(suite, runner, tally));
    Ok(())
}

fn depth(xml: &str) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    for tag in xml.split('<') {
        if tag.starts_with("/testsuite") {
            depth = depth.saturating_sub(1);
        } else if tag.starts_with("testsuite") && !tag.trim_end().ends_with("/>") {
            depth += 1;
            deepest = deepest.max(depth);
        }
    }
    deepest
}

fn add_suite(suite: &TestSuite, runner: TestRunner, tally: &mut Tally) {
    for case in &suite.cases {
        let status = match &case.status {
            junit_parser::TestStatus::Error(error) if error.message == "collection failure" => {
                TestStatus::NotLoaded
            }
            junit_parser::TestStatus::Error(_) | junit_parser::TestStatus::Failure(_) => {
                TestStatus::Failed
            }
            junit_parser::TestStatus::Skipped(_) => TestStatus::Skipped,
            junit_parser::TestStatus::Success if case.reruns.is_empty() => TestStatus::Passed,
            junit_parser::TestStatus::Success => TestStatus::Flaky,
        };
        let group = case.classname.as_ref().unwrap_or(&suite.name);
        tally.add(runner, &[group, &case.original_name], status);
    }
    suite
        .suites
        .iter()
        .for_each(|inner| add_suite(inner, runner, tally));
}

/// Reads the reports of any number of runs of pytest, one after the other.
pub fn pytest(stream: &str, tally: &mut Tally) -> Result<(), Defect> {
    let mut reports = stream.split_inclusive("</testsuites>");
    reports.try_for_each(|report| junit(report, TestRunner::Pytest, tally))
}

/// Reads the reports of any number of runs of RSpec.
pub fn rspec(stream: &str, tally: &mut Tally) -> Result<(), Defect> {
    #[derive(Deserialize)]
    struct Report {
        #[serde(default)]
        examples: Vec<Example>,
        summary: Option<Summary>,
    }
    #[derive(Deserialize)]
    struct Example {
        file_path: String,
        full_description: String,
        status: String,
    }
    #[derive(Deserialize)]
    struct Summary {
        #[serde(default)]
        errors_outside_of_examples_count: usize,
    }

    for report in serde_json::Deserializer::from_str(stream).into_iter() {
        let Report { examples, summary } = report.map_err(json_defect)?;
        tally.add_unnamed(TestRunner::Rspec, Default::default());
        for example in examples {
            let status = match &*example.status {
                "passed" => TestStatus::Passed,
                "pending" => TestStatus::Skipped,
                _ => TestStatus::Failed,
            };
            let file = example.file_path.trim_start_matches("./");
            tally.add(
                TestRunner::Rspec,
                &[file, &example.full_description],
                status,
            );
        }
        if summary.is_some_and(|it| it.errors_outside_of_examples_count > 0) {
            tally.add(
                TestRunner::Rspec,
                &["errors outside of examples"],
                TestStatus::NotLoaded,
            );
        }
    }
    Ok(())
}

/// Reads what `hooks/` have written: for each run of a runner, one JSON object.
pub fn hook_runs(stream: &str, tally: &mut Tally) -> Result<(), Defect> {
    #[derive(Deserialize)]
    struct Run {
        runner: TestRunner,
        tests: Vec<(Vec<String>, TestStatus)>,
        stopped_early: bool,
    }

    for run in serde_json::Deserializer::from_str(stream).into_iter() {
        let run: Run = run.map_err(json_defect)?;
        tally.add_unnamed(run.runner, Default::default());
        for (name, status) in run.tests {
            tally.add(run.runner, &name, status);
        }
        if run.stopped_early {
            tally.stop_early();
        }
    }
    Ok(())
}

fn json_defect(error: serde_json::Error) -> Defect {
    match error.is_eof() {
        true => "is cut short".to_owned(),
        false => format!("is malformed ({error})"),
    }
}
