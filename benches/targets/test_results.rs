//! What it costs to judge a claim by the results of a very large suite.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ralph_integrity::{Earlier, Facts, SourceEvidence, weigh};
use ralph_model::test_results::{TestReport, TestStatus};
use serde_json::json;

use crate::Size;
use crate::measure::{median, time};
use crate::support::Project;
use crate::table::{Row, millis, number};

const STORIES: usize = 5;

pub fn compare(size: Size) -> Vec<Row> {
    let tests = size.of(100_000);
    let row = |measure: String, took: Duration| Row {
        measure,
        result: millis(took),
        target: "1 s",
        is_met: took < Duration::from_secs(1),
    };
    let added = run_time(tests, None).saturating_sub(run_time(tests, Some("none")));
    vec![
        row(
            format!(
                "Comparing {} results with as many, a tenth of them moved",
                number(tests)
            ),
            weighing_time(tests),
        ),
        row(
            "Reading, storing and comparing as many, for each run of the gates".to_owned(),
            added / (STORIES as u32 + 1),
        ),
    ]
}

fn weighing_time(tests: usize) -> Duration {
    let report = |moved_to: &str| {
        let name = |n| {
            format!(
                "tests.{}.test_part_{}::test_case_{n}",
                if n % 10 == 0 { moved_to } else { "unit" },
                n / 50
            )
        };
        TestReport {
            tests: (0..tests).map(|n| (name(n), TestStatus::Passed)).collect(),
            ..TestReport::default()
        }
    };
    let facts = Facts {
        earlier: Earlier::Accepted,
        before: &report("old"),
        after: &report("new"),
        source: &SourceEvidence::default(),
        second_run: None,
        on_old_code: None,
        job: "",
    };
    median((0..5).map(|_| {
        let began = Instant::now();
        assert_eq!(weigh(black_box(&facts)), None);
        began.elapsed()
    }))
}

/// Times a run whose gate prints TAP, with this value of `report`.
fn run_time(tests: usize, report: Option<&str>) -> Duration {
    let p = Project::new();
    let lines =
        (1..=tests).map(|n| format!("ok {n} - tests.unit.test_part_{}::test_case_{n}\n", n / 50));
    p.write(
        p.scratch("results"),
        format!("1..{tests}\n{}", lines.collect::<String>()),
    );
    p.set(
        "gates",
        json!([{"command": "cat $SCRATCH/results", "report": report}]),
    );
    p.stories(STORIES).agent("work; claim").commit("Start");
    time(&mut p.ralph_command(&["run"]))
}
