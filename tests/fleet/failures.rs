//! Workers, the server and the executor go away. Each story has one attempt, so none may be spent.

use nix::sys::signal::Signal;
use ralph_ipc::DaemonKind;

use crate::support::*;

#[test]
fn a_lost_worker_is_no_stall_and_its_late_result_is_ignored() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let first = fleet.worker("a");
    p.set("committee.stall", "3s");
    p.agent("echo $WORKER > S1.txt; [ $WORKER = b ] || linger; until noted late; do echo .; sleep 0.1; done; claim");
    p.start_lingering();
    signal(first.pid(), Signal::SIGSTOP);
    let _second = fleet.worker("b");
    p.turn(2);
    p.note("released");
    signal(first.pid(), Signal::SIGCONT);
    p.note("late").finish().exits(DONE);

    assert_eq!(p.git(&["show", "HEAD:S1.txt"]), "b");
    assert_eq!(p.outcomes(), [""; 0]);
    assert_has(&p.dispatches(), &[&format!(":{} was lost", first.pid())]);
}

#[test]
fn a_worker_that_is_stopped_hands_its_work_on() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let first = fleet.worker("a");
    p.agent("echo $WORKER >> S1.txt; [ $WORKER = b ] || linger; claim");
    p.start_lingering();
    signal(first.pid(), Signal::SIGTERM);
    first.wait().exits(DONE);
    fleet.await_workers(0);
    let _second = fleet.worker("b");
    p.finish().exits(DONE);
    assert_eq!(p.git(&["show", "HEAD:S1.txt"]), "a\nb");
}

#[test]
fn a_worker_that_loses_the_server_ends_its_steps_and_the_run_goes_on_when_that_is_back() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.agent("work; linger; claim");
    let turn = p.start_lingering();
    fleet.server.kill();
    until("the agent to be ended", || !is_alive(turn.pid));
    p.await_state("waiting");
    assert_has(
        &p.run_reason(),
        &[&fleet.server.address, "cannot be reached"],
    );
    fleet.server.restart();
    p.finish().exits(DONE);
    assert_eq!(p.turns(), ["S1", "S1"]);
}

#[test]
fn a_step_outlasts_a_short_absence_of_the_server_and_of_the_exchange() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.set("fleet.lost_after", "2m").agent("work; linger; claim");
    p.start_lingering();
    fleet.server.kill();
    fleet.server.restart();
    let away = p.root().join("away");
    std::fs::rename(&fleet.exchange, &away).unwrap();
    p.note("released").await_dispatch("cannot be used");
    std::fs::rename(&away, &fleet.exchange).unwrap();
    p.finish().exits(DONE);
    assert_eq!(p.turns(), ["S1"]);
}

#[test]
fn an_executor_that_restarts_attaches_to_its_turn_and_to_its_gate() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    let held = "echo . >> $SCRATCH/second; [ ! -e S1.txt ] || { . prelude; note gating; await_file $SCRATCH/open; }";
    p.set(
        "gates",
        serde_json::json!(["echo . >> $SCRATCH/first", held]),
    );
    p.set("limits.tokens", 10_000).streaming_agent(
        r#"echo '{"type":"assistant","message":{"id":"m1","content":[{"type":"text","text":"said-before"}],"usage":{"input_tokens":700,"output_tokens":0}}}'
           work; linger; ralph note 'noted after the crash'
           finish '<promise>COMPLETE</promise>' '"usage":{"input_tokens":1000,"output_tokens":0}'"#,
    );
    p.start_lingering();
    until("the spending", || !p.events("turn.spending").is_empty());
    for crashes in 1..=2 {
        p.crash(&[DaemonKind::Executor]);
        until("the restart", || {
            p.events("run.interrupted").len() == crashes
        });
        p.note("released").await_note("gating");
    }
    p.note("open").finish().exits(DONE);

    assert_eq!(p.turns(), ["S1"]);
    // Once for the baseline, and once for the claim.
    assert_eq!(
        [p.await_note("first"), p.await_note("second")],
        [".\n.", ".\n."]
    );
    assert_eq!(p.newest()["usage"]["input_tokens"], 1000);
    assert_eq!(p.events("turn.noted").len(), 1);
    p.ok(&["logs", "--step", "implement"])
        .says(&["said-before"]);
}

#[test]
fn a_turn_that_no_restarted_executor_wants_is_ended_and_its_work_kept() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.set("fleet.lost_after", "2m").agent("work; linger; claim");
    let turn = p.start_lingering();
    p.crash(&DaemonKind::BOTH);
    assert!(is_alive(turn.pid));
    p.ok(&["stop"]);
    assert!(!is_alive(turn.pid) && p.has("S1.txt"));
}

#[test]
fn a_paused_turns_work_outlasts_whatever_ends_it() {
    let endings: [fn(&Project); 4] = [
        |p| _ = p.ok(&["stop"]),
        |p| _ = p.ok(&["kill"]),
        |p| _ = p.ok(&["shutdown"]),
        |p| {
            p.crash(&DaemonKind::BOTH);
            p.ok(&["guide", "Use nails"]);
        },
    ];
    for end in endings {
        let p = Project::new();
        let fleet = p.fleet();
        let _worker = fleet.worker("a");
        p.stories(1).agent("first_time && work && linger; claim");
        p.start_lingering();
        p.ok(&["pause"]);
        end(&p);
        p.ok(&["resume"]);
        p.finish().exits(DONE);
        assert!(p.ever_committed("S1.txt"));
        assert_eq!((p.turns().len(), p.notices()), (2, String::new()));
    }
}

#[test]
fn work_that_cannot_be_fetched_is_not_given_up_in_silence() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.agent("work; linger; claim").start_lingering();
    p.await_dispatch("on worker");
    fleet.server.kill();
    p.ok(&["stop"]);
    assert_has(&p.notices(), &["what it had done is not here"]);
}
