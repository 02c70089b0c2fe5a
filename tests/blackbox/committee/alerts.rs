//! The faults that raise an alert, and the behaviour that must not.
//!
//! A short `stall` is also how long the executor may be silent, so on a busy machine these runs may
//! see a vote on restarting it. The tests allow for that.

use nix::sys::signal::Signal;
use ralph_ipc::DaemonKind;

use crate::support::*;

#[test]
fn a_stalled_agent_is_killed_by_two_votes_and_the_log_says_why() {
    let p = Project::new();
    p.stories(1)
        .set("committee.stall", "1s")
        .set("limits.attempts", 9);
    p.agent("if first_time; then hang; fi; work; claim").start();
    p.finish().exits(DONE);

    let vote = p.await_applied("kill");
    let mut approvers: Vec<_> = vote
        .ballots
        .iter()
        .filter(|b| b.vote == "approve")
        .collect();
    approvers.dedup_by_key(|ballot| &ballot.member);
    assert!(vote.outcome == "passed" && approvers.len() >= 2, "{vote:?}");
    assert!(!is_alive(p.turn(1).pid));
    assert_has(&p.turn(2).prompt, &["stalled"]);
    p.ok(&["votes"]).says(&[&vote.id, "kill", "passed"]);
    p.ok(&["votes", &vote.id])
        .says(&["stalled", &approvers[1].member, "approve", "rules"]);
}

#[test]
fn a_stall_that_ends_during_the_vote_is_withdrawn() {
    let p = Project::new();
    p.stories(1)
        .set("committee.stall", "1s")
        .members(["hang"; 3]);
    p.agent(r#"mkfifo "$SCRATCH/bell"; note listening; read word < "$SCRATCH/bell"; linger"#)
        .start();
    p.await_note("listening");
    p.await_note("hanging");
    p.write(p.scratch("bell"), "wake up\n");

    assert_eq!(p.await_closed("kill").outcome, "withdrawn");
    until("the members to be ended", || {
        p.calls("ballot").iter().all(|call| !is_alive(call.pid))
    });
}

#[test]
fn a_silent_agent_that_writes_files_and_a_silent_gate_are_left_alone() {
    let p = Project::new();
    p.stories(1)
        .set("committee.stall", "2s")
        .gate("[ ! -e S1.txt ] || sleep 2.5");
    p.agent("mkdir -p a/b; for n in 1 2 3 4 5 6 7 8 9; do echo $n > a/b/c; sleep 0.3; done; work; claim");
    p.run(&[]).exits(DONE);
    assert_lacks(&p.outcomes().join("\n"), &["kill passed"]);
}

#[test]
fn an_agent_that_repeats_itself_is_killed_and_one_that_makes_progress_is_not() {
    let p = Project::new();
    p.stories(1).streaming_agent(
        r#"if first_time; then while :; do tool 'npm start' 'port in use'; sleep 0.02; done; fi
           for n in $(seq 50); do tool 'tail -1 build.log' "step $n"; done; work; finish "$(claim)""#,
    );
    p.run(&[]).exits(DONE).says(&["npm start"]);
    assert_has(
        &p.await_applied("kill").evidence.to_string(),
        &["npm start"],
    );
    assert_eq!(p.turns().len(), 2);
}

#[test]
fn three_blocked_stories_in_a_row_pause_the_run() {
    let p = Project::new();
    p.stories(4)
        .agent("if on S4; then linger; work; claim; else give_up 'the road is closed'; fi")
        .start();
    assert_has(&p.await_applied("pause").reason, &["S1", "S3"]);
    assert_eq!(p.run_state(), "paused");

    p.ok(&["resume"]);
    p.finish().exits(BLOCKED);
    assert_eq!(p.checkpoints(), ["S4"]);
}

#[test]
fn a_frozen_executor_is_replaced_by_vote() {
    let p = Project::new();
    p.stories(1)
        .set("committee.stall", "2s")
        .set("limits.attempts", 9)
        .agent("linger; work; claim");
    p.start_lingering();
    until("the committee to know the run", || {
        p.status()["committee"]["members"][0]["next_patrol"].is_string()
    });
    let frozen = p.daemon(DaemonKind::Executor);
    signal(frozen, Signal::SIGSTOP);

    until("the executor to be ended", || !is_alive(frozen));
    p.finish().exits(DONE);
    assert_eq!(p.await_applied("restart").outcome, "passed");
}
