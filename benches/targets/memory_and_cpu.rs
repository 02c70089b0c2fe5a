//! Memory and CPU time.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::Size;
use crate::measure::Usage;
use crate::support::{DONE, Project};
use crate::table::{Row, mebibytes, number};

const CLAIM: &str = "<promise>COMPLETE</promise>";

pub fn flood(size: Size) -> Vec<Row> {
    let megabytes = size.of(1_000);
    let words = "all work and no play ".repeat(10);
    let event =
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": words}]}});
    let floods = [
        ("text", format!("yes '{words}'"), "claim".to_owned()),
        (
            "text",
            "tr '\\0' x < /dev/zero".to_owned(),
            "claim".to_owned(),
        ),
        (
            "claude",
            format!("yes '{event}'"),
            format!("finish '{CLAIM}'"),
        ),
    ];
    let peaks = floods.map(|(protocol, source, final_message)| {
        let p = Project::new();
        let body = format!("{source} | head -c {megabytes}000000; echo; work; {final_message}");
        p.stories(1)
            .set("agent", p.script("agent", protocol, &body))
            .commit("Set the project up");
        peak_of_a_run(&p)
    });
    let [lines, line, events] = peaks.map(mebibytes);
    vec![Row {
        measure: format!(
            "Peak memory of any Ralph process while an agent prints {} MB",
            number(megabytes)
        ),
        result: format!("{lines} as lines, {line} as one line, {events} as Claude's events"),
        target: "40 MiB",
        is_met: peaks.iter().all(|peak| *peak <= 40 << 20),
    }]
}

/// Returns the highest peak memory among the daemons, the shims and the command that follows the
/// run.
fn peak_of_a_run(p: &Project) -> u64 {
    let ralph = fs::canonicalize(env!("CARGO_BIN_EXE_ralph")).ok();
    let mut run = p.spawn(&mut p.ralph_command(&["run"]));
    let mut peak = 0;
    loop {
        let has_ended = run.has_ended();
        let ours = p
            .processes()
            .into_iter()
            .filter(|pid| fs::read_link(format!("/proc/{pid}/exe")).ok() == ralph);
        peak = ours
            .filter_map(Usage::of)
            .map(|usage| usage.peak_memory)
            .fold(peak, u64::max);
        if has_ended {
            run.wait().exits(DONE);
            return peak;
        }
        sleep(Duration::from_millis(50));
    }
}

pub fn idle(size: Size) -> Vec<Row> {
    let projects = [(); 2].map(|()| {
        let p = Project::new();
        p.stories(21)
            .agent("work; on S21 && hang; claim")
            .start()
            .await_note("hanging");
        p
    });
    // Self-started daemons stay only for a live run.
    projects[0].ok(&["pause"]);
    let began = Instant::now();
    let before = projects.each_ref().map(Usage::of_daemons);
    sleep(Duration::from_secs(size.of(30) as u64));
    let after = projects.each_ref().map(Usage::of_daemons);
    let window = began.elapsed();

    let row = |(side, state): (usize, &str)| {
        let percent = (after[side].cpu - before[side].cpu).div_duration_f64(window) * 100.0;
        Row {
            measure: format!("Both daemons together, {state}"),
            result: format!("{}, {percent:.2}% of a core", mebibytes(after[side].memory)),
            target: "30 MiB, 0.2%",
            is_met: after[side].memory <= 30 << 20 && percent <= 0.2,
        }
    };
    ["idle", "beside a quiet agent"]
        .into_iter()
        .enumerate()
        .map(row)
        .collect()
}
