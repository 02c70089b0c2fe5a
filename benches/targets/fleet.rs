//! Steps on workers, through a real Temporal server.

mod simulated_workers;

use std::thread::sleep;
use std::time::{Duration, Instant};

use ralph_ipc::DaemonKind;

use self::simulated_workers::SimulatedWorkers;
use crate::Size;
use crate::fault_response::{end_a_stall, worst_of};
use crate::measure::{Usage, median, time};
use crate::story_time::{instant_project, time_run};
use crate::support::Project;
use crate::table::{Row, mebibytes, millis, number};

pub fn story(size: Size) -> Vec<Row> {
    let stories = size.of(50);
    let [here, remote] = [false, true].map(|has_fleet| {
        let p = instant_project(stories);
        let fleet = has_fleet.then(|| p.fleet());
        let _worker = fleet.as_ref().map(|fleet| fleet.worker("a"));
        p.commit("Set the project up");
        time_run(&p, stories) / stories as u32
    });
    vec![Row {
        measure: "What a fleet adds to a story of one turn and one gate".to_owned(),
        result: format!(
            "{}: {} against {}",
            millis(remote.saturating_sub(here)),
            millis(remote),
            millis(here)
        ),
        target: "none",
        is_met: true,
    }]
}

pub fn stall(size: Size) -> Vec<Row> {
    // From 50 s on, heartbeats are as far apart as they ever are.
    let row = |(seconds, tries)| {
        let tries = size.of(tries);
        let worst = worst_of(tries, || {
            let p = Project::new();
            let fleet = p.fleet();
            let _worker = fleet.worker("a");
            p.set("fleet.lost_after", "60s");
            end_a_stall(&p, Duration::from_secs(seconds))
        });
        Row {
            measure: format!(
                "From a stall threshold of {seconds} s to a dead process tree on a worker; worst of {tries}"
            ),
            result: millis(worst),
            target: "2 s",
            is_met: worst <= Duration::from_secs(2),
        }
    };
    [(2, 5), (50, 3)].map(row).into()
}

pub fn steps(size: Size) -> Vec<Row> {
    let steps = size.of(1_000);
    let p = instant_project(steps);
    let fleet = p.fleet();
    let workers = SimulatedWorkers::start(&fleet.server.address);
    // With no gate there is no baseline, so every step is a turn.
    p.set("gates", serde_json::json!([]))
        .set("fleet.lost_after", "30m")
        .set("parallel", steps);
    p.commit("Set the project up");
    nix::unistd::sync();

    let began = Instant::now();
    p.ok(&["run", "--detach"]);
    let daemons = DaemonKind::BOTH.map(|kind| p.daemon(kind));
    let usage = || daemons.map(|pid| Usage::of(pid).expect("a daemon that has not restarted"));
    let status = || time(&mut p.ralph_command(&["status"]));
    let (mut first, mut peak, mut slowest) = (None, Usage::default(), Duration::ZERO);
    while workers.steps() < steps {
        assert!(
            began.elapsed() < Duration::from_mins(15),
            "only {} steps are in flight",
            workers.steps()
        );
        slowest = slowest.max(status());
        for _ in 0..20 {
            first = first.or((workers.steps() > 0).then(|| began.elapsed()));
            peak = peak.max(usage()[0]);
            sleep(Duration::from_millis(100));
        }
    }
    let ramp = began.elapsed();

    // This spreads the heartbeats out, and idle threads end after ten seconds.
    workers.begin_beating();
    sleep(Duration::from_secs(15));
    let (since, before, beats) = (Instant::now(), usage(), workers.beats());
    sleep(Duration::from_secs(size.of(30) as u64));
    let (window, after) = (since.elapsed(), usage());
    let rate = (workers.beats() - beats) as f64 / window.as_secs_f64();
    let usual = median((0..5).map(|_| status()));
    let run = p.newest();
    let active = run["active"].as_array().expect("a list").iter();
    let running = active.filter(|it| it["dispatch"]["state"] == "running");
    assert_eq!((running.count(), workers.steps()), (steps, steps));
    assert_eq!(p.outcomes(), [""; 0]);
    p.end_everything();

    let cost = |side: usize| {
        let percent = (after[side].cpu - before[side].cpu).div_duration_f64(window) * 100.0;
        format!("{}, {percent:.1}% of a core", holdings(after[side]))
    };
    let steps = number(steps);
    let rows = [
        (
            format!("The executor, with {steps} turns in flight and {rate:.0} heartbeats a second"),
            cost(0),
        ),
        ("The committee beside it".to_owned(), cost(1)),
        (
            format!("From `ralph run` until the first is in flight, and all {steps}"),
            format!(
                "{:.1?} and {ramp:.0?}; the executor holds at most {}",
                first.unwrap_or(ramp),
                holdings(peak)
            ),
        ),
        (
            "`status` with all in flight, and the slowest until then".to_owned(),
            format!("{} and {}", millis(usual), millis(slowest)),
        ),
    ];
    let row = |(measure, result)| Row {
        measure,
        result,
        target: "none",
        is_met: true,
    };
    rows.map(row).into()
}

fn holdings(usage: Usage) -> String {
    format!(
        "{}, {} threads, {} descriptors",
        mebibytes(usage.memory),
        usage.threads,
        usage.descriptors
    )
}
