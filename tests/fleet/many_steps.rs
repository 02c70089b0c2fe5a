//! Far more steps at once than one machine would have.

use ralph_ipc::DaemonKind;
use serde_json::json;

use crate::support::*;

const STORIES: usize = 80;
/// The executor needs about half of these, however many lanes it has.
const DESCRIPTORS: usize = 256;
/// Notes how many pushes are under way, and lasts long enough for others to begin.
const HOOK: &str = r#"#!/bin/sh
mkdir -p "$0.d/$$" && ls "$0.d" | wc -l >> "$0.counts"
sleep 0.3
rmdir "$0.d/$$"
"#;

#[test]
fn lanes_take_turns_at_git_and_at_the_exchange_even_when_all_resume_at_once() {
    let p = Project::with_one_attempt(STORIES);
    let fleet = p.fleet();
    let hook = fleet.exchange.join("hooks/pre-receive");
    p.write_program(&hook, HOOK).agent("work; claim");
    p.set("gates", json!([])).set("parallel", STORIES);
    p.commit("Set the project up");
    let limited = format!("ulimit -n {DESCRIPTORS}; exec \"$0\" run --detach");
    let mut start = p.command("sh");
    p.spawn(start.args(["-c", &limited, env!("CARGO_BIN_EXE_ralph")]))
        .wait()
        .exits(DONE);

    let mut waiting = 0;
    for round in 1..=2 {
        while waiting < round * STORIES {
            let before = waiting;
            until("more steps to wait for a worker", || {
                waiting = p.dispatches().matches("no worker is connected").count();
                waiting > before
            });
        }
        if round == 1 {
            p.crash(&[DaemonKind::Executor]);
        }
    }
    assert_lacks(&p.daemon_log(DaemonKind::Executor), &["failed"]);
    let counts = p.read(hook.with_extension("counts"));
    let most = counts.lines().map(|it| it.trim().parse::<usize>().unwrap());
    assert!((2..=8).contains(&most.max().unwrap()), "{counts}");
}

#[test]
fn a_run_that_is_stopped_makes_no_more_worktrees() {
    let stories = 200;
    let p = Project::with_one_attempt(stories);
    let _fleet = p.fleet();
    p.set("gates", json!([])).set("parallel", stories);
    p.agent("work; claim").start();
    until("every lane to want a worktree", || {
        p.newest()["active"].as_array().unwrap().len() == stories
    });
    p.ok(&["stop"]);
    assert!(p.events("lane.furnished").len() < stories);
    p.assert_no_worktrees();
}
