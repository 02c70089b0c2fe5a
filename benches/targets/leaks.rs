//! Whether the daemons grow with the work that they have done.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Size;
use crate::measure::Usage;
use crate::story_time::minimal_agent;
use crate::support::{DONE, Project, Running, until};
use crate::table::{Row, mebibytes, number};

const WAVES: usize = 4;
const STORIES: usize = 3;
const TARGET: &str = "all finish; flat";

pub fn runs(size: Size) -> Vec<Row> {
    let count = size.of(50);
    let mut p = Project::new();
    // A live run keeps the same daemons up from one wave to the next.
    p.stories(1).agent("hang").start().await_note("hanging");
    p.ok(&["pause"]);
    let agent = p.script(
        "implementer",
        "text",
        "until noted go; do sleep 0.5; done; work; claim",
    );

    let waves = Vec::from_iter((0..WAVES).map(|wave| {
        let projects = Vec::from_iter((0..count).map(|n| {
            p.dir = p.root().join(format!("project-{wave}-{n}"));
            fs::create_dir(&p.dir).expect("a folder");
            p.git(&["init", "--quiet", "--template="]);
            p.stories(STORIES)
                .set("agent", agent.clone())
                .set("review", false)
                .gate("true")
                .commit("Begin");
            p.dir.clone()
        }));
        all_at_once(&p, &projects)
    }));
    vec![growth(
        format!("{count} runs at once, {WAVES} times over: the second time and the last"),
        waves[1],
        waves[WAVES - 1],
    )]
}

/// Runs all the projects to their ends, with their first agents alive together. Returns the
/// daemons' peak use.
fn all_at_once(p: &Project, projects: &[PathBuf]) -> Usage {
    let calls = || p.noted("calls").unwrap_or_default().lines().count();
    let before = calls();
    let runs = Vec::from_iter(
        projects
            .iter()
            .map(|dir| p.spawn(p.ralph_command(&["run"]).current_dir(dir))),
    );
    until("every run's agent", || calls() == before + projects.len());
    let held = Usage::of_daemons(p);
    p.note("go");
    let most = runs
        .into_iter()
        .flat_map(|run| follow(p, run))
        .fold(held, Usage::max);
    assert_eq!(calls(), before + projects.len() * STORIES);
    p.remove(p.scratch("go"));
    most
}

pub fn turns(size: Size) -> Vec<Row> {
    let turns = size.of(10_000);
    let p = Project::new();
    let agent = format!(
        r#"echo "$RALPH_ATTEMPT" > count; [ "$RALPH_ATTEMPT" -lt {turns} ] || echo "<promise>COMPLETE</promise>""#
    );
    p.set("agent", minimal_agent(&p, &agent))
        .set("limits.iterations", turns)
        .commit("Set the project up");
    let began = Instant::now();
    let samples = follow(
        &p,
        p.spawn(&mut p.ralph_command(&["run", "Count as far as you can"])),
    );
    let took = began.elapsed().as_secs();
    assert_eq!(p.newest()["turns"], turns);

    let quarters = samples.chunks(samples.len().div_ceil(4));
    let most = Vec::from_iter(
        quarters.map(|quarter| quarter.iter().copied().fold(Usage::default(), Usage::max)),
    );
    let measure = format!(
        "{} turns in one run, in {took} s: the second quarter and the last",
        number(turns)
    );
    vec![growth(measure, most[1], most[most.len() - 1])]
}

/// Samples the daemons until `run` is done.
fn follow(p: &Project, mut run: Running<'_>) -> Vec<Usage> {
    let mut samples = Vec::new();
    while !run.has_ended() {
        samples.push(Usage::of_daemons(p));
        sleep(Duration::from_millis(100));
    }
    run.wait().exits(DONE);
    samples
}

fn growth(measure: String, early: Usage, late: Usage) -> Row {
    let describe = |usage: Usage| {
        format!(
            "{}, {} descriptors, {} threads",
            mebibytes(usage.memory),
            usage.descriptors,
            usage.threads
        )
    };
    // Pools and caches come and go, and a sample may or may not catch them.
    let is_flat = |of: fn(Usage) -> u64| of(late) <= of(early) + of(early) / 5;
    Row {
        measure,
        result: format!("{}; then {}", describe(early), describe(late)),
        target: TARGET,
        is_met: is_flat(|it| it.memory) && is_flat(|it| it.descriptors) && is_flat(|it| it.threads),
    }
}
