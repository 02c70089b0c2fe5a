//! Nothing outlives its turn, and nothing in a turn controls the run.

use ralph_ipc::DaemonKind;

use crate::support::*;

/// Leaves behind a process with a session of its own, no parent, and the turn's stdout still open.
const LEAVE_ORPHAN: &str = r#"(setsid sh -c '. prelude; note orphan $PID; exec sleep 1000' &)
                        until [ -e "$SCRATCH/orphan" ]; do sleep 0.01; done"#;

fn orphan(p: &Project) -> u32 {
    p.await_note("orphan").parse().unwrap()
}

#[test]
fn an_agents_orphan_is_ended_before_the_next_turn() {
    let p = Project::new();
    p.stories(2)
        .agent(&format!(
            "if on S1; then {LEAVE_ORPHAN}; else linger; fi; work; claim"
        ))
        .start_lingering();
    assert!(!is_alive(orphan(&p)));
}

#[test]
fn a_gates_orphan_is_ended_before_the_next_turn() {
    let p = Project::new();
    p.gate(LEAVE_ORPHAN)
        .stories(1)
        .agent("linger")
        .start_lingering();
    assert!(!is_alive(orphan(&p)));
}

#[test]
fn an_orphan_does_not_outlive_both_daemons() {
    let p = Project::new();
    let agent = p
        .stories(1)
        .agent(&format!("{LEAVE_ORPHAN}; linger"))
        .start_lingering();
    p.crash(&DaemonKind::BOTH);
    until("the orphans to be ended", || {
        !is_alive(orphan(&p)) && !is_alive(agent.pid)
    });
}

#[test]
fn stop_waits_for_an_agent_that_ignores_signals() {
    let p = Project::new();
    let agent = p
        .stories(1)
        .agent("trap '' TERM HUP INT; linger")
        .start_lingering();
    p.ok(&["stop"]);
    assert!(!is_alive(agent.pid));
}

#[test]
fn agents_and_members_may_read_but_not_control() {
    let attempts = r#"for command in status pause stop kill 'guide Relax' 'drop S1' 'committee wake' shutdown; do
                        env -i PATH="$PATH" RALPH_HOME="$RALPH_HOME" setsid -w ralph $command >&2 -d "$PROJECT"
                        printf %s $?
                      done"#;
    let p = Project::new();
    p.stories(1).agent(&format!(
        "note implementer $({attempts}); linger; work; claim"
    ));
    p.patrolling_members(
        ["vote reject"; 3],
        &format!("first_time && note member $({attempts}); all_clear"),
    );
    p.start_lingering();
    p.ok(&["committee", "wake", "beta"]);

    assert_eq!(
        [p.await_note("implementer"), p.await_note("member")],
        ["01111111"; 2]
    );
    p.finish().exits(DONE);
    assert_eq!(p.votes(), []);
}

#[test]
fn shutdown_ends_an_agent_whose_shim_died_with_the_daemons() {
    let p = Project::new();
    p.unconfined();
    let agent = p.stories(1).agent("note shim $PPID; hang").start().turn(1);
    let shim = p.await_note("shim").parse().unwrap();
    let all = [
        p.daemon(DaemonKind::Executor),
        p.daemon(DaemonKind::Committee),
        shim,
    ];
    kill_together(&all);
    until("them to die", || !all.into_iter().any(is_alive));
    p.ok(&["shutdown"])
        .says(&["No daemon is running", "that the daemons had left"]);
    assert!(!is_alive(agent.pid));
}
