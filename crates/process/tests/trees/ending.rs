//! The ways a tree ends while its shim and daemon are well.

use std::time::Duration;

use nix::sys::signal::Signal;
use ralph_model::policy::Policy;
use ralph_process::{Exit, Finish, ProcessTree, is_alive, kill};

use crate::fixture::{Fixture, SCATTER, shell, signal, state, until};

trials![
    the_rest_ends_when_the_program_exits,
    ending_lets_the_program_clean_up,
    what_ignores_term_and_keeps_forking_is_killed,
    dropping_a_tree_ends_it_and_reaps_its_shim,
    term_to_the_shim_ends_the_tree,
    signalling_its_own_group_harms_only_the_program,
    a_process_with_an_odd_name_is_found,
    a_timeout_ends_the_tree,
    the_deadline_holds_though_nobody_waits,
    kill_returns_once_the_process_has_gone,
];

async fn the_rest_ends_when_the_program_exits(fixture: &Fixture) {
    let mut tree = fixture.spawn(SCATTER).await;
    assert!(tree.exited().await.success());
    until(|| fixture.survivors().is_empty()).await;
    assert!(tree.end().await.success());
}

async fn ending_lets_the_program_clean_up(fixture: &Fixture) {
    let tree = fixture
        .spawn(&format!("trap 'sleep 0.05 && exit 7' TERM; {SCATTER} wait"))
        .await;
    fixture.number("ready").await;
    assert_eq!(tree.end().await, Exit::Code(7));
    assert_eq!(fixture.survivors(), []);
}

async fn what_ignores_term_and_keeps_forking_is_killed(fixture: &Fixture) {
    let forks = "while :; do (setsid sleep 600 & echo $! >> pids); sleep 0.05; done";
    let tree = fixture
        .spawn(&format!("trap '' TERM; {SCATTER} {forks}"))
        .await;
    fixture.number("ready").await;
    assert_eq!(tree.end().await, Exit::Signal(9));
    assert_eq!(fixture.survivors(), []);
}

async fn dropping_a_tree_ends_it_and_reaps_its_shim(fixture: &Fixture) {
    let tree = fixture.spawn(&format!("{SCATTER} wait")).await;
    let shim = fixture.number("ready").await;
    drop(tree);
    until(|| state(shim).is_none()).await;
    assert_eq!(fixture.survivors(), []);
}

async fn term_to_the_shim_ends_the_tree(fixture: &Fixture) {
    let mut tree = fixture.spawn(&format!("{SCATTER} wait")).await;
    signal(fixture.number("ready").await, Signal::SIGTERM);
    assert_eq!(tree.exited().await, Exit::Signal(15));
    until(|| fixture.survivors().is_empty()).await;
}

async fn signalling_its_own_group_harms_only_the_program(fixture: &Fixture) {
    let script = format!("{SCATTER} trap '' TERM; kill 0; exit 4");
    assert_eq!(
        fixture.run(&script, Duration::MAX).await.0,
        Finish::Exited(Exit::Code(4))
    );
    assert_eq!(fixture.survivors(), []);
}

async fn a_process_with_an_odd_name_is_found(fixture: &Fixture) {
    let tree = fixture
        .spawn(r"printf ') Z 1 (\377\n' > /proc/$$/comm; echo $$ > pid; read line")
        .await;
    assert!(is_alive(fixture.number("pid").await));
    fixture.job_control.freeze().await;
    assert_eq!(state(fixture.number("pid").await), Some('T'));
    tree.end().await;
}

async fn a_timeout_ends_the_tree(fixture: &Fixture) {
    assert_eq!(
        fixture.run("sleep 600", Duration::from_millis(20)).await.0,
        Finish::TimedOut
    );
    assert_eq!(fixture.job_control.shim(), None);
}

async fn the_deadline_holds_though_nobody_waits(fixture: &Fixture) {
    let mut program = shell("exec sleep 600", fixture.home());
    program.policy = Policy::tool(Duration::from_millis(20));
    let mut tree = ProcessTree::spawn(&fixture.owner, &program, &fixture.job_control)
        .await
        .unwrap();
    until(|| fixture.job_control.shim().is_none()).await;
    assert_eq!(tree.exited().await, Exit::Signal(15));
    assert_eq!(tree.wait().await, Finish::TimedOut);
}

async fn kill_returns_once_the_process_has_gone(fixture: &Fixture) {
    let daemon = fixture.daemon("executor", "echo $PPID > ready; sleep 600");
    let shim = fixture.number("ready").await;
    signal(daemon.0.id(), Signal::SIGSTOP);
    kill(daemon.0.id()).await.unwrap();
    assert!(!is_alive(daemon.0.id()));
    assert_eq!(state(daemon.0.id()), Some('Z'));
    for gone in [daemon.0.id(), 0, u32::MAX] {
        kill(gone).await.unwrap();
    }
    until(|| !is_alive(shim)).await;
}
