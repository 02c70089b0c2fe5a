//! The committee's and the operator's powers over steps on workers.

use crate::support::*;

fn is_stopped(pid: u32) -> bool {
    let stat =
        real_pid(pid).and_then(|pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).ok());
    // A shell that waits for a child which is stopped before its `exec` cannot be stopped itself.
    stat.is_some_and(|stat| stat.contains(") T ") || stat.contains(") D "))
}

#[test]
fn a_stall_is_killed_and_silent_work_is_not() {
    let p = Project::new();
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.stories(1).set("committee.stall", "3s");
    p.agent("first_time && hang; for n in $(seq 16); do echo $n > S1.txt; sleep 0.5; done; claim");
    p.run(&[]).exits(DONE);
    assert_eq!(p.outcomes(), ["kill passed"]);
    assert!(!is_alive(p.await_note("hanging").parse().unwrap()));
}

#[test]
fn a_loop_is_seen() {
    let p = Project::new();
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.stories(1).set("committee.stall", "3s").streaming_agent(
        "if first_time; then while :; do tool ls same; sleep 0.02; done; fi; work; finish '<promise>COMPLETE</promise>'",
    );
    p.run(&[]).exits(DONE);
    assert_eq!(p.outcomes(), ["kill passed"]);
    assert!(!p.events("turn.repeating").is_empty());
}

#[test]
fn a_pause_freezes_the_agent_and_a_persons_edits_meanwhile_are_kept() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.write("shared", "old\n").write("mine", "old\n");
    p.agent("first_time && echo agent > shared; work; linger; claim");
    let turn = p.start_lingering();
    p.ok(&["pause"]);
    assert!(is_stopped(turn.pid));
    p.write("shared", "person\n").write("mine", "person\n");
    p.ok(&["resume"]);
    p.finish().exits(DONE);

    assert_eq!([p.read("shared"), p.read("mine")], ["person\n", "person\n"]);
    let notices = p.notices();
    let saved = notices
        .split("versions are in ")
        .nth(1)
        .and_then(|it| it.lines().next())
        .unwrap();
    assert_eq!(
        p.read(format!("{}/shared", saved.trim_end_matches('.'))),
        "agent\n"
    );
}

#[test]
fn a_step_that_waits_for_a_worker_does_not_start_while_the_run_is_paused() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    p.gate("touch $SCRATCH/gated").agent("work; claim").start();
    p.await_dispatch("no worker is connected");
    p.ok(&["pause"]);
    let _worker = fleet.worker("a");
    fleet.await_workers(1);
    let open = fleet
        .server
        .cli(&["activity", "list", "--query", "ExecutionStatus = 'Running'"]);
    assert_lacks(&open.unwrap(), &["ralph-step"]);
    assert_eq!(p.noted("gated"), None);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn kill_rollback_and_stop_end_the_agent_and_lose_none_of_its_work() {
    let p = Project::new();
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.stories(1)
        .agent("echo x > by-$(ls $SCRATCH | grep -c prompt); linger; claim");
    let first = p.start_lingering();
    p.ok(&["kill"]);
    assert!(!is_alive(first.pid));
    let second = p.lingering();
    p.ok(&["rollback", "--attempt"]);
    assert!(!is_alive(second.pid) && p.is_saved("by-1") && p.is_saved("by-2"));
    let third = p.lingering();
    p.ok(&["stop"]);
    assert!(!is_alive(third.pid) && p.has("by-3") && !p.has("by-2"));
}

#[test]
fn the_turns_time_limit_holds() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.set("limits.turn", "2s").agent("linger");
    p.run(&[]).exits(BLOCKED).says(&["2s"]);
}
