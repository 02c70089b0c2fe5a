//! How long stories take.

use std::fmt::Write;
use std::fs::File;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::Size;
use crate::measure::{median, time};
use crate::support::Project;
use crate::table::{Row, millis, number};

/// An agent that starts no other process, since that would hide Ralph's share of the time.
const AGENT: &str =
    r#"echo "$RALPH_STORY" > "$RALPH_STORY.txt"; echo "<promise>COMPLETE</promise>""#;
const GATE: &str = "test ! -e broken";
const SHELL_LOOP: &str = r#"
for n in $(seq "$1"); do
    RALPH_STORY=S$n agent && sh -c "$2" && git add -A && git commit -qm "S$n" || exit
done"#;

pub fn stories(size: Size) -> Vec<Row> {
    let comparison = Comparison {
        stories: size.of(200),
        files: 0,
        rounds: 3,
    };
    vec![comparison.row(
        format!("Time per story, {} stories", comparison.stories),
        3.0,
        "3 times the shell loop",
    )]
}

pub fn long_plan(size: Size) -> Vec<Row> {
    let comparison = Comparison {
        stories: size.of(2_000),
        files: 0,
        rounds: 1,
    };
    vec![comparison.row(
        format!("Time per story, {} stories", number(comparison.stories)),
        4.0,
        "4 times",
    )]
}

pub fn large_repository(size: Size) -> Vec<Row> {
    let comparison = Comparison {
        stories: 40,
        files: size.of(50_000),
        rounds: 1,
    };
    vec![comparison.row(
        format!("Time per story, among {} files", number(comparison.files)),
        4.0,
        "4 times",
    )]
}

pub fn parallel(_: Size) -> Vec<Row> {
    let row = |kind: &str, gate: &str, least: f64, target| {
        let [alone, together] = [1, 8].map(|slots| {
            let p = project(16, &format!("sleep 2; {AGENT}"));
            p.gate(gate).set("parallel", slots);
            p.commit("Set the project up");
            time_run(&p, 16).as_secs_f64()
        });
        Row {
            measure: format!(
                "16 stories of a 2 s agent and {kind} gate, at `parallel: 8` and at 1"
            ),
            result: format!(
                "{together:.2} s and {alone:.1} s: {:.1} times sooner",
                alone / together
            ),
            target,
            is_met: alone / together >= least,
        }
    };
    vec![
        row("a 2 s", "sleep 2", 4.5, "4.5 times"),
        row("an instant", GATE, 7.0, "7 times"),
    ]
}

pub fn sandbox(size: Size) -> Vec<Row> {
    let stories = size.of(100);
    let row = |ignored: usize| {
        let difference = |_| {
            let [unconfined, confined] = [false, true].map(|it| time_steps(stories, ignored, it));
            confined.saturating_sub(unconfined)
        };
        // A story has two confined steps, its turn and its gate. The baseline is one more.
        let added = median((0..5).map(difference)) / (2 * stories as u32 + 1);
        Row {
            measure: format!(
                "What confinement adds to a step, with {} ignored files",
                number(ignored)
            ),
            result: millis(added),
            target: "15 ms",
            is_met: added <= Duration::from_millis(15),
        }
    };
    vec![row(0), row(1_000)]
}

/// Times a run among `ignored` files, of which none is in an ignored folder and every tenth looks like a secret.
fn time_steps(stories: usize, ignored: usize, is_confined: bool) -> Duration {
    let p = instant_project(stories);
    p.set("sandbox", is_confined)
        .write(".gitignore", "*.note\n*.env\n");
    for n in 0..ignored {
        let extension = if n % 10 == 0 { "env" } else { "note" };
        p.write(format!("src/{}/{n}.{extension}", n / 100), "mine");
    }
    p.commit("Set the project up");
    time_run(&p, stories)
}

/// A project whose agent is instant.
pub fn instant_project(stories: usize) -> Project {
    project(stories, AGENT)
}

fn project(stories: usize, agent: &str) -> Project {
    let p = Project::new();
    p.stories(stories)
        .gate(GATE)
        .set("agent", minimal_agent(&p, agent));
    p
}

/// Writes an agent that, unlike the tests' scripts, keeps no log of its calls.
pub fn minimal_agent(p: &Project, body: &str) -> serde_json::Value {
    let path = p.bin().join("agent");
    p.write_program(&path, &format!("#!/bin/sh\n{body}\n"));
    json!({"command": [path]})
}

/// Times `ralph run` from start to exit, including the daemons' start.
pub fn time_run(p: &Project, stories: usize) -> Duration {
    // Without this, Ralph's first sync would also write the files of the set-up.
    nix::unistd::sync();
    let took = time(&mut p.ralph_command(&["run"]));
    assert_eq!(p.checkpoints().len(), stories);
    took
}

/// Ralph against a shell loop, each in a project of its own.
struct Comparison {
    stories: usize,
    files: usize,
    rounds: usize,
}

impl Comparison {
    fn row(&self, measure: String, most: f64, target: &'static str) -> Row {
        let rounds = Vec::from_iter((0..self.rounds).map(|_| self.round()));
        let [shell, ralph] =
            [0, 1].map(|side| median(rounds.iter().map(|times| times[side])) / self.stories as u32);
        let ratio = ralph.div_duration_f64(shell);
        let result = format!(
            "{} against {}: {ratio:.1} times",
            millis(ralph),
            millis(shell)
        );
        Row {
            measure,
            result,
            target,
            is_met: ratio <= most,
        }
    }

    fn round(&self) -> [Duration; 2] {
        // Both are kept until the end, since a file system is slower just after many files have
        // gone.
        let shell = self.project();
        let ralph = self.project();
        nix::unistd::sync();
        [
            time(shell.command("sh").args([
                "-c",
                SHELL_LOOP,
                "loop",
                &self.stories.to_string(),
                GATE,
            ])),
            time_run(&ralph, self.stories),
        ]
    }

    fn project(&self) -> Project {
        let p = instant_project(self.stories);
        if self.files > 0 {
            add_files(&p, self.files);
        }
        p.commit("Set the project up");
        p
    }
}

/// Commits this many files, a hundred to a folder, packed as after a clone.
fn add_files(p: &Project, files: usize) {
    let mut stream =
        "commit refs/heads/main\ncommitter Pat <pat@example.invalid> 0 +0000\ndata 0\n".to_owned();
    for n in 0..files {
        let text = format!("line {n}\n").repeat(90);
        write!(
            stream,
            "M 644 inline src/{}/{n}.txt\ndata {}\n{text}",
            n / 100,
            text.len()
        )
        .ok();
    }
    let stream =
        File::open(p.write(p.scratch("stream"), stream).scratch("stream")).expect("the stream");
    time(
        p.command("git")
            .args(["fast-import", "--quiet"])
            .stdin(stream),
    );
    p.git(&["reset", "--quiet", "--hard"]);
    // Git reads a file again and again for as long as the index is of the same second.
    sleep(Duration::from_secs(1));
    p.git(&["update-index", "--refresh", "--force-write-index"]);
}
