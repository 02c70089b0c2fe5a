//! How the daemons start, stop and restart each other, and what can be read without them.

use nix::sys::signal::Signal;
use ralph_ipc::DaemonKind;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_committee_restarts_the_executor_and_an_attached_command_follows_the_run_to_its_end() {
    let p = Project::new();
    p.stories(2)
        .set("limits.attempts", 1)
        .agent("if on S2 && first_time; then touch half; linger; fi; work; claim");
    p.commit("Start");
    let watcher = p.spawn(&mut p.ralph_command(&["run"]));
    let agent = p.lingering();
    p.crash(&[DaemonKind::Executor]);

    watcher.wait().exits(DONE).says(&["2 of 2"]);
    assert!(!is_alive(agent.pid) && p.ever_committed("half"));
    assert_eq!(p.turns(), ["S1", "S2", "S2"]);
}

#[test]
fn the_executor_restarts_the_committee_and_an_open_vote_goes_on() {
    let p = Project::new();
    let agent = p
        .members(["linger; vote approve"; 3])
        .stories(1)
        .agent("hang")
        .start()
        .turn(1);
    p.ok(&["committee", "propose", "stop", "--reason", "enough"]);
    let member = p.lingering();
    p.crash(&[DaemonKind::Committee]);
    until("the orphaned member to be ended", || !is_alive(member.pid));
    assert!(is_alive(agent.pid));

    p.finish().exits(STOPPED);
    p.await_applied("stop");
    assert_eq!(p.outcomes(), ["stop passed"]);
}

#[test]
fn no_step_starts_while_the_committee_is_silent_and_status_says_so() {
    let p = Project::new();
    p.stories(1)
        .set("committee.stall", "1s")
        .set("limits.attempts", 9)
        .agent("linger; work; claim");
    p.start_lingering();
    let committee = p.daemon(DaemonKind::Committee);
    signal(committee, Signal::SIGSTOP);
    until("status to say so", || p.run_reason().contains("committee"));
    p.note("released");
    until("the turn to end", || !p.events("turn.ended").is_empty());
    assert_eq!(p.events("gates.ran"), []);

    signal(committee, Signal::SIGCONT);
    p.finish().exits(DONE);
}

#[test]
fn with_both_daemons_dead_a_run_is_interrupted_until_resumed() {
    let p = Project::new();
    p.stories(1).agent("linger; work; claim").start_lingering();
    p.crash(&DaemonKind::BOTH);
    assert_eq!(p.run_state(), "interrupted");
    p.ok(&["status"]).says(&["ralph resume"]);

    p.ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn idle_daemons_exit_and_everything_can_be_read_without_them() {
    let p = Project::new();
    assert_eq!(
        p.status(),
        json!({"runs": [], "queue": [], "pull_requests": [], "executor": null, "committee": null})
    );
    p.stories(1)
        .agent("echo 'Hard at work'; linger; work; claim")
        .start_lingering();
    p.ok(&["kill"]);
    p.finish().exits(DONE);
    until("the daemons to leave", || p.processes().is_empty());

    p.ok(&["logs"]).says(&["Hard at work"]);
    p.ok(&["watch"]).says(&["1 of 1"]);
    assert_eq!(p.outcomes(), ["kill override"]);
    assert_eq!(p.events("work.acc*")[0].story.as_deref(), Some("S1"));
    assert!(p.events("*").is_sorted_by(|a, b| a.seq < b.seq));
    assert_eq!(p.run_state(), "done");
    assert_eq!(p.status()["executor"], Value::Null);
    assert_eq!(p.processes(), [0; 0]);
    p.ok(&["shutdown"]);
}

#[test]
fn one_pair_serves_every_project_and_shutdown_loses_no_run() {
    let p = Project::new();
    let mut other = Project::new();
    other
        .env
        .insert("RALPH_HOME".into(), p.state.clone().into());
    let agents = [&p, &other].map(|project| {
        project
            .stories(1)
            .agent("linger; work; claim")
            .start_lingering()
    });
    assert_eq!(p.status()["executor"], other.status()["executor"]);
    let all: Value = p.ok(&["status", "--all", "--json"]).json();
    assert_eq!(
        [&all, &p.status()].map(|status| status["runs"].as_array().unwrap().len()),
        [2, 1]
    );
    other.ok(&["pause"]);

    p.ok(&["shutdown"]);
    assert!(agents.iter().all(|agent| !is_alive(agent.pid)));
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(other.run_state(), "paused");
    other.ok(&["resume"]);
    other.finish().exits(DONE);
}

#[test]
fn of_runs_started_at_one_moment_in_one_checkout_one_begins() {
    let p = Project::new();
    p.stories(1).agent("linger; work; claim").commit("Start");
    let starts = [(); 4].map(|()| p.spawn(&mut p.ralph_command(&["run", "--detach"])));
    let mut codes = starts.map(|start| start.wait().code.unwrap());
    codes.sort_unstable();
    assert_eq!(codes, [DONE, ERROR, ERROR, ERROR]);
    p.finish().exits(DONE);
}

#[test]
fn a_shutdown_right_after_a_start_leaves_nobody_to_restart_the_other() {
    let p = Project::new();
    p.stories(1).agent("linger").start();
    for _ in 0..3 {
        p.ok(&["shutdown"]);
        assert_eq!(DaemonKind::BOTH.map(|kind| p.daemon_pid(kind)), [None; 2]);
        p.ok(&["resume"]);
    }
}

/// Creates a project with a fake systemd user manager. Its `systemd-run` begins with `prelude`, and
/// notes the options that each daemon is started with.
fn with_user_manager(prelude: &str) -> Project {
    let mut p = Project::new();
    p.write(p.root().join("run/systemd/private"), "");
    p.env
        .insert("XDG_RUNTIME_DIR".into(), p.root().join("run").into());
    p.write_program(p.bin().join("loginctl"), "#!/bin/sh\necho yes\n");
    let script = r#"options=; until [ "$1" = -- ]; do options="$options $1"; shift; done; shift
                    [ "$2" = daemon ] && echo "$options" > "$SCRATCH/scope.$$"; exec "$@""#;
    p.write_program(
        p.bin().join("systemd-run"),
        &format!("#!/bin/sh\n{prelude}\n{script}\n"),
    );
    p
}

#[test]
fn self_started_daemons_each_move_to_a_scope_that_survives_an_oom_kill() {
    let p = with_user_manager("");
    p.stories(1).agent("linger; work; claim").start_lingering();
    for kind in DaemonKind::BOTH {
        let options = p.await_note(&format!("scope.{}", p.daemon(kind)));
        assert_has(
            &options,
            &[
                "--user --scope",
                "OOMPolicy=continue",
                &format!("--unit=ralph-{kind}-"),
            ],
        );
    }
    p.finish().exits(DONE);
}

#[test]
fn an_old_systemd_gives_a_plain_scope_and_a_broken_one_costs_no_run() {
    let p = with_user_manager(
        r#"case "$*" in *OOMPolicy*) exit 1;; *committee*) echo 'Failed to connect to bus' >&2; exit 1;; esac"#,
    );
    p.stories(1).agent("linger; work; claim").start_lingering();
    assert_lacks(
        &p.await_note(&format!("scope.{}", p.daemon(DaemonKind::Executor))),
        &["OOMPolicy"],
    );
    assert_has(
        &p.daemon_log(DaemonKind::Committee),
        &["stays in the cgroup", "Failed to connect to bus"],
    );
    p.finish().exits(DONE);
}

#[test]
fn an_agents_sigterm_is_ignored_and_a_persons_is_obeyed() {
    let p = Project::new();
    p.unconfined();
    let script = r#"until noted daemons; do sleep 0.05; done
                    kill $(cat "$SCRATCH/daemons"); linger"#;
    p.stories(1).agent(script).start();
    let pids = DaemonKind::BOTH.map(|kind| p.daemon(kind));
    until("the committee to be at work", || {
        p.status()["committee"].is_object()
    });
    p.write(p.scratch("daemons.new"), format!("{} {}", pids[0], pids[1]));
    std::fs::rename(p.scratch("daemons.new"), p.scratch("daemons")).unwrap();
    until("both to ignore it", || {
        DaemonKind::BOTH
            .iter()
            .all(|kind| p.daemon_log(*kind).contains("ignored a signal"))
    });
    assert!(pids.into_iter().all(is_alive));

    signal(pids[0], Signal::SIGTERM);
    until("both to leave", || p.processes().is_empty());
}

#[test]
fn daemons_in_the_foreground_serve_a_run_and_stay_until_shutdown() {
    let p = Project::new();
    let daemons =
        DaemonKind::BOTH.map(|kind| p.spawn(&mut p.ralph_command(&["daemon", kind.name()])));
    assert_eq!(
        DaemonKind::BOTH.map(|kind| p.daemon(kind)),
        daemons.each_ref().map(|daemon| daemon.pid())
    );
    p.stories(1).agent("work; claim").run(&[]).exits(DONE);
    // Self-started daemons that have been idle for as long exit by themselves.
    let other = Project::new();
    other.stories(1).agent("work; claim").run(&[]).exits(DONE);
    until("the other pair to leave", || other.processes().is_empty());
    assert!(daemons.iter().all(|daemon| is_alive(daemon.pid())));
    p.ok(&["shutdown"]);
    daemons
        .into_iter()
        .for_each(|daemon| _ = daemon.wait().exits(DONE));
}

#[test]
fn stop_reaches_a_frozen_executor_whose_socket_is_deleted() {
    let p = Project::new();
    let agent = p.stories(1).agent("linger").start_lingering();
    signal(p.daemon(DaemonKind::Executor), Signal::SIGSTOP);
    p.remove(ralph_ipc::Home::at(&p.state).socket(DaemonKind::Executor))
        .ok(&["stop"]);
    assert!(!is_alive(agent.pid));
}
