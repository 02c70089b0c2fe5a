//! What a long history costs.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use ralph_ipc::{DaemonKind, Home};
use serde_json::{Value, json};

use crate::Size;
use crate::fault_response::await_precisely;
use crate::measure::{Usage, median, time};
use crate::story_time::instant_project;
use crate::support::{DONE, Project};
use crate::table::{Row, mebibytes, millis, number};

pub fn history(size: Size) -> Vec<Row> {
    let events = size.of(1_000_000);
    let mut p = instant_project(200);
    p.commit("Set the project up");
    time(&mut p.ralph_command(&["run"]));
    p.ok(&["shutdown"]);
    repeat_run_in_history(&mut p, |records| events.div_ceil(records));

    // A live run keeps the daemons up.
    p.stories(1).agent("hang").start().await_note("hanging");
    p.ok(&["pause"]);
    p.ok(&["shutdown"]);
    nix::unistd::sync();

    let rounds = [(); 5].map(|()| measure_round(&p));
    let down = median(rounds.iter().map(|round| round.status_down));
    let up = median(rounds.iter().map(|round| round.status_up));
    let (start, memory) = median(rounds.iter().map(|round| (round.start, round.memory)));

    let stored = format!("with {} events stored", number(events));
    vec![
        Row {
            measure: format!("`status`, {stored}"),
            result: format!(
                "{} with the daemons up, {} with them down",
                millis(up),
                millis(down)
            ),
            target: "50 ms",
            is_met: up.max(down) <= Duration::from_millis(50),
        },
        Row {
            measure: format!("Both daemons' start, {stored}"),
            result: format!("{}; they then hold {}", millis(start), mebibytes(memory)),
            target: "1 s",
            is_met: start <= Duration::from_secs(1),
        },
    ]
}

struct Round {
    /// The time of `ralph status` with the daemons down.
    status_down: Duration,
    /// The time from the executor's start until both daemons listen.
    start: Duration,
    /// The time of `ralph status` with the daemons up.
    status_up: Duration,
    /// The resident bytes of both daemons.
    memory: u64,
}

fn measure_round(p: &Project) -> Round {
    let time_status = || time(&mut p.ralph_command(&["status"]));
    let status_down = time_status();
    let home = Home::at(&p.state);
    let began = Instant::now();
    // As `ralph run` starts it. In the foreground it would wait for someone to start the committee.
    let executor = p.spawn(&mut p.ralph_command(&["daemon", "executor", "--detached"]));
    await_precisely(|| {
        DaemonKind::BOTH
            .into_iter()
            .all(|kind| UnixStream::connect(home.socket(kind)).is_ok())
    });
    let round = Round {
        status_down,
        start: began.elapsed(),
        status_up: time_status(),
        memory: Usage::of_daemons(p).memory,
    };
    p.ok(&["shutdown"]);
    executor.wait().exits(DONE);
    round
}

/// Switches to a state folder that holds many copies of the project's one run. `times` maps the
/// run's number of records to the number of copies.
pub fn repeat_run_in_history(p: &mut Project, times: impl Fn(usize) -> usize) {
    let export = p.ok(&["export"]).stdout;
    let id = p.newest()["id"].take();
    let mut lines = export
        .lines()
        .map(|line| line.parse::<Value>().expect("JSON"));
    let header = lines.next().expect("a header");
    let mut records = Vec::from_iter(lines.filter(|line| line["record"]["run"] == id));

    let mut file = BufWriter::new(File::create(p.scratch("export")).expect("a file"));
    let mut write = |line: &Value| writeln!(file, "{line}").expect("room for the export");
    write(&header);
    let mut seq = 0;
    for run in 0..times(records.len()) {
        for line in &mut records {
            seq += 1;
            line["record"]["seq"] = seq.into();
            line["record"]["run"] = format!("r-{run:08x}").into();
            write(line);
        }
    }
    write(&json!({"end": {"records": seq, "votes": 0, "patrols": 0}}));
    file.flush().expect("room for the export");

    p.state = p.root().join("long history");
    p.env
        .insert("RALPH_HOME".to_owned(), p.state.clone().into());
    time(p.ralph_command(&["import"]).arg(p.scratch("export")));
}
