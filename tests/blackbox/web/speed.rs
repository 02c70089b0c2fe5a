//! Measures how fast the page loads a long run, for docs/performance.md.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Site;
use super::chromium::Chromium;
use crate::support::*;

const EVENTS: usize = 100_000;
const STORIES: usize = 1_000;
const VOTES: usize = 1_000;
const LOADS: usize = 5;

/// The lines of an export of a real run: a failed attempt, a passed one, and a vote.
fn sample(p: &Project) -> Vec<Value> {
    let usage =
        r#"'"total_cost_usd": 0.05, "usage": {"input_tokens": 9000, "output_tokens": 700}'"#;
    p.stories(STORIES)
        .members(["vote reject"; 3])
        .streaming_agent(&format!(
            "if on S2; then linger; fi; work; rm -f broken; if first_time; then seq 50 > broken; fi
         finish '<promise>COMPLETE</promise>' {usage}"
        ));
    p.start_lingering();
    p.ok(&["committee", "propose", "kill", "--reason", "a bad feeling"]);
    p.await_closed("kill");
    let export = p.ok(&["export"]).stdout;
    p.ok(&["stop"]);
    p.ok(&["shutdown"]);
    export
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The sample with its attempts repeated for every story, an event every two seconds, and its vote
/// repeated.
fn stretched(sample: &[Value]) -> String {
    let records: Vec<_> = sample
        .iter()
        .filter_map(|line| line.get("record"))
        .collect();
    let is_begun = |place: &usize| records[*place]["event"]["topic"] == "attempt.begun";
    let begun: Vec<_> = (0..records.len()).filter(is_begun).collect();
    let failed = &records[begun[0]..begun[1]];
    let passed = &records[begun[1]..begun[2]];
    let story = [
        &failed.repeat((EVENTS / STORIES - passed.len()).div_ceil(failed.len())),
        passed,
    ]
    .concat();
    let about = |n| {
        story
            .iter()
            .map(move |record| record.to_string().replace("\"S1\"", &format!("\"S{n}\"")))
    };
    let all = records[..begun[0]]
        .iter()
        .map(ToString::to_string)
        .chain((1..=STORIES).flat_map(about));

    let began = Timestamp::now() - SignedDuration::from_secs(2 * EVENTS as i64);
    let at = |place: usize| began + SignedDuration::from_secs(2 * place as i64);
    let records = all.take(EVENTS).enumerate().map(|(place, record)| {
        let mut record: Value = serde_json::from_str(&record).unwrap();
        record["seq"] = json!(place + 1);
        record["at"] = json!(at(place));
        record["worked_ms"] = json!(2000 * place);
        json!({"record": record})
    });
    let votes = (0..VOTES).map(|n| {
        let mut line = sample
            .iter()
            .find(|line| line.get("vote").is_some())
            .unwrap()
            .clone();
        line["vote"]["id"] = json!(format!("v-{n:010}"));
        line["vote"]["at"] = json!(at(n * EVENTS / VOTES));
        line
    });
    let end = json!({"end": {"records": EVENTS, "votes": VOTES, "patrols": 0}});
    let lines = [sample[0].clone()]
        .into_iter()
        .chain(votes)
        .chain(records)
        .chain([end]);
    lines.map(|line| format!("{line}\n")).collect()
}

/// Milliseconds from the start of navigation to the controls, the count of votes, the timeline, and
/// the rest.
fn load(browser: &Chromium<'_>, site: &Site<'_>) -> [u64; 4] {
    browser.open("about:blank");
    browser.open(&site.address);
    let times = browser.evaluate(&format!(
        "Promise.all([
            () => document.querySelector('#controls button'),
            () => document.querySelector('.figures')?.textContent.includes('Votes{VOTES}'),
            () => document.querySelector('.timeline rect'),
            () => document.querySelector('.curve'),
        ].map(async (isThere) => {{
            do await new Promise(requestAnimationFrame); while (!isThere());
            return Math.round(performance.now());
        }}))"
    ));
    serde_json::from_value(times).unwrap()
}

#[test]
#[ignore = "a measurement, which needs Chromium"]
fn a_long_run_is_usable_within_a_second() {
    let p = Project::new();
    let export = stretched(&sample(&p));
    std::fs::remove_dir_all(&p.state).unwrap();
    p.write(p.scratch("export"), export)
        .ok(&["import", p.scratch("export").to_str().unwrap()]);

    let browser = Chromium::start(&p);
    let mut slowest = 0;
    let mut report = |case: String, loads: &[[u64; 4]]| {
        let [controls, votes, timeline, all] = [0, 1, 2, 3].map(|part| {
            let mut times: Vec<_> = loads.iter().map(|load| load[part]).collect();
            times.sort_unstable();
            times[LOADS / 2]
        });
        println!(
            "{case}: controls {controls} ms, votes {votes} ms, timeline {timeline} ms, all {all} ms"
        );
        slowest = slowest.max(controls);
    };
    for daemons in ["down", "up"] {
        let loads = [(); LOADS].map(|()| {
            let site = Site::serve(&p, &[]);
            [load(&browser, &site), load(&browser, &site)]
        });
        report(
            format!("daemons {daemons}, first visit"),
            &loads.map(|[first, _]| first),
        );
        report(
            format!("daemons {daemons}, later visit"),
            &loads.map(|[_, later]| later),
        );
        // The run is paused already, so this only starts the daemons.
        p.ok(&["pause"]);
    }
    assert!(slowest <= 1000);
}
