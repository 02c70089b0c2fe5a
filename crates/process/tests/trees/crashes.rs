//! Shims and daemons that are killed or stopped, and telling what is inside a tree.

use std::time::Duration;
use std::{env, process};

use nix::sys::signal::Signal;
use ralph_process::{Exit, Finish, is_alive, is_contained};

use crate::fixture::{DAEMON_ARG, Fixture, SCATTER, signal, state, until};

trials![
    a_tree_dies_with_its_daemon,
    a_stopped_shim_wakes_when_its_daemon_dies,
    the_daemon_ends_a_tree_whose_shim_is_killed,
    a_program_may_kill_its_shim_at_once,
    the_daemon_wakes_a_stopped_shim,
    the_daemon_ends_a_tree_that_keeps_its_shim_stopped,
    the_next_daemon_sweeps_up_when_both_are_killed,
    a_sweep_leaves_other_daemons_and_its_own_trees,
    only_trees_of_this_home_are_contained,
    another_home_works_inside_a_tree,
];

async fn a_tree_dies_with_its_daemon(fixture: &Fixture) {
    let daemon = fixture.daemon("executor", &format!("{SCATTER} wait"));
    let shim = fixture.number("ready").await;
    drop(daemon);
    until(|| !is_alive(shim)).await;
    assert_eq!(fixture.survivors(), []);
}

async fn stop(pid: u32) {
    signal(pid, Signal::SIGSTOP);
    until(|| state(pid) == Some('T')).await;
}

async fn a_stopped_shim_wakes_when_its_daemon_dies(fixture: &Fixture) {
    let daemon = fixture.daemon("executor", &format!("{SCATTER} wait"));
    let shim = fixture.number("ready").await;
    stop(daemon.0.id()).await;
    stop(shim).await;
    drop(daemon);
    until(|| !is_alive(shim)).await;
    assert_eq!(fixture.survivors(), []);
}

async fn the_daemon_ends_a_tree_whose_shim_is_killed(fixture: &Fixture) {
    let mut tree = fixture.spawn(&format!("{SCATTER} wait")).await;
    signal(fixture.number("ready").await, Signal::SIGKILL);
    assert_eq!(tree.exited().await, Exit::Signal(9));
    until(|| fixture.survivors().is_empty()).await;
}

async fn a_program_may_kill_its_shim_at_once(fixture: &Fixture) {
    let ran = fixture
        .run(
            "echo $$ > pids; kill -9 $PPID; exec sleep 600",
            Duration::MAX,
        )
        .await;
    assert_eq!(ran.0, Finish::Exited(Exit::Signal(9)));
    assert_eq!(fixture.survivors(), []);
}

async fn the_daemon_wakes_a_stopped_shim(fixture: &Fixture) {
    let ran = fixture
        .run(
            &format!("kill -STOP $PPID; {SCATTER} kill -STOP $PPID; exit 5"),
            Duration::MAX,
        )
        .await;
    assert_eq!(ran.0, Finish::Exited(Exit::Code(5)));
    assert_eq!(fixture.survivors(), []);
}

async fn the_daemon_ends_a_tree_that_keeps_its_shim_stopped(fixture: &Fixture) {
    let tree = fixture
        .spawn(&format!(
            "trap '' TERM; {SCATTER} while kill -STOP $PPID; do :; done"
        ))
        .await;
    let shim = fixture.number("ready").await;
    assert_eq!(tree.end().await, Exit::Signal(9));
    assert_eq!((fixture.survivors(), state(shim)), (vec![], None));
}

async fn the_next_daemon_sweeps_up_when_both_are_killed(fixture: &Fixture) {
    let ignores_term = "(trap '' TERM; exec env -i setsid sleep 600) & echo $! >> pids";
    let daemon = fixture.daemon("executor", &format!("{ignores_term} {SCATTER} wait"));
    let shim = fixture.number("ready").await;
    stop(daemon.0.id()).await;
    ralph_process::kill(shim).await.unwrap();
    drop(daemon);

    assert_eq!(fixture.survivors().len(), 6);
    assert!(
        fixture
            .pids()
            .into_iter()
            .all(|orphan| is_contained(orphan, fixture.home()))
    );
    fixture.owner.sweep().await;
    assert_eq!(fixture.survivors(), []);
}

async fn a_sweep_leaves_other_daemons_and_its_own_trees(fixture: &Fixture) {
    let script = |file| format!("echo $$ > {file}; sleep 600");
    let elsewhere = Fixture::new();
    let daemons = [
        fixture.daemon("executor2", &script("a")),
        elsewhere.daemon("executor", &script("b")),
    ];
    let tree = fixture.spawn(&script("c")).await;
    let pids = [
        fixture.number("a").await,
        elsewhere.number("b").await,
        fixture.number("c").await,
    ];
    fixture.owner.sweep().await;
    assert_eq!(pids.map(is_alive), [true; 3]);

    drop((daemons, tree));
    until(|| pids.map(is_alive) == [false; 3]).await;
}

async fn only_trees_of_this_home_are_contained(fixture: &Fixture) {
    let hidden = "(env -i setsid sleep 600 & echo $! >> pids)";
    let daemon = fixture.daemon("committee", &format!("{hidden} {SCATTER} wait"));
    let shim = fixture.number("ready").await;
    let link = fixture.home().join("link");
    let elsewhere = Fixture::new();
    std::os::unix::fs::symlink(fixture.home(), &link).unwrap();
    for pid in fixture.pids() {
        assert!(is_contained(pid, &link) && !is_contained(pid, elsewhere.home()));
    }
    assert!(
        !is_contained(daemon.0.id(), fixture.home())
            && !is_contained(process::id(), fixture.home())
    );
    assert!(
        is_contained(0, fixture.home()),
        "an unknown process counts as contained"
    );

    drop(daemon);
    until(|| !is_alive(shim)).await;
}

async fn another_home_works_inside_a_tree(fixture: &Fixture) {
    let inner = Fixture::new();
    let exe = env::current_exe().unwrap();
    let home = inner.home().display();
    let tree = fixture
        .spawn(&format!(
            "'{}' {DAEMON_ARG} '{home}' executor '{SCATTER} wait' & echo $! > daemon; wait",
            exe.display()
        ))
        .await;
    let daemon = fixture.number("daemon").await;
    inner.number("ready").await;
    assert!(is_contained(daemon, fixture.home()) && !is_contained(daemon, inner.home()));
    assert!(
        inner
            .pids()
            .iter()
            .all(|&pid| is_contained(pid, fixture.home()) && is_contained(pid, inner.home()))
    );
    tree.end().await;
    assert_eq!(inner.survivors(), []);
}
