//! Whether ten times the size costs no more than ten times as much.

use ralph_ipc::DaemonKind;

use crate::Size;
use crate::history::repeat_run_in_history;
use crate::measure::{Usage, median, time};
use crate::story_time::{instant_project, minimal_agent};
use crate::support::{Project, until};
use crate::table::{Row, millis, number};

/// The highest ratio that passes: ten, plus a margin for noise and for sorting.
const MAX_RATIO: f64 = 13.0;
const TARGET: &str = "13 times";

pub fn notes(size: Size) -> Vec<Row> {
    let agent = r#"sed -i "/\"id\": \"$RALPH_STORY\"/,/notes/s/\"notes\": \"\"/\"notes\": \"did it\"/" prd.json
        echo "$RALPH_STORY" > "$RALPH_STORY.txt"; echo "<promise>COMPLETE</promise>""#;
    vec![row(
        "The journal's size, with a note on each of",
        "stories",
        size.of(50),
        |stories| {
            let p = instant_project(stories);
            p.set("agent", minimal_agent(&p, agent))
                .commit("Set the project up");
            time(&mut p.ralph_command(&["run"]));
            assert_eq!(p.read("prd.json").matches("did it").count(), stories);
            let bytes = p.ok(&["export"]).stdout.len();
            (bytes as f64, format!("{} kB", number(bytes / 1000)))
        },
    )]
}

pub fn new_files(size: Size) -> Vec<Row> {
    vec![row(
        "The executor's CPU time, for a story that adds",
        "files",
        size.of(2_000),
        |files| {
            let p = Project::new();
            // In ten folders, since one of over 10,000 files is taken for installed.
            p.stories(2).agent(&format!(
            "on S2 && hang; for n in $(seq 10); do mkdir out$n; seq -f out$n/%g.txt {} | xargs touch; done; claim",
            files / 10
        ));
            p.start();
            until("the second story", || p.noted("hanging").is_some());
            assert_eq!(p.git(&["ls-files", "out*"]).lines().count(), files);
            let cpu = Usage::of(p.daemon(DaemonKind::Executor))
                .expect("a live executor")
                .cpu;
            (cpu.as_secs_f64(), millis(cpu))
        },
    )]
}

pub fn report(size: Size) -> Vec<Row> {
    vec![row(
        "`report --since` with the daemons down, over",
        "runs",
        size.of(100),
        |runs| {
            let mut p = instant_project(10);
            p.commit("Set the project up");
            time(&mut p.ralph_command(&["run"]));
            p.ok(&["shutdown"]);
            repeat_run_in_history(&mut p, |_| runs);
            let report = p
                .ok(&["report", "--since", "3d", "--json"])
                .json::<serde_json::Value>();
            assert_eq!(report["runs"].as_array().map(Vec::len), Some(runs));
            let took =
                median((0..3).map(|_| time(&mut p.ralph_command(&["report", "--since", "3d"]))));
            (took.as_secs_f64(), millis(took))
        },
    )]
}

/// Compares the cost at the usual size and at ten times that. `measure` returns a cost as a number
/// and as text.
fn row(what: &str, unit: &str, usual: usize, measure: impl Fn(usize) -> (f64, String)) -> Row {
    let [(small, small_in_words), (large, large_in_words)] = [usual, usual * 10].map(measure);
    Row {
        measure: format!("{what} {} and {} {unit}", number(usual), number(usual * 10)),
        result: format!(
            "{small_in_words} and {large_in_words}: {:.1} times",
            large / small
        ),
        target: TARGET,
        is_met: large / small <= MAX_RATIO,
    }
}
