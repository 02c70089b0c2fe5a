//! Shims and daemons that are killed or stopped, and telling what is inside a tree.

use std::time::Duration;
use std::{env, process};

use nix::sys::signal::Signal;
use ralph_process::{Exit, Finish, is_alive, is_contained};

use crate::fixture::{BROOD, DAEMON_ARG, World, signal, state, until};

trials![
    a_tree_dies_with_its_daemon,
    a_stopped_shim_wakes_when_its_daemon_dies,
    the_daemon_ends_a_tree_whose_shim_is_killed,
    a_program_may_kill_its_shim_at_once,
    the_daemon_wakes_a_stopped_shim,
    the_daemon_ends_a_tree_that_keeps_its_shim_stopped,
    the_next_daemon_sweeps_up_when_both_are_killed,
    a_sweep_spares_other_daemons_and_its_own_trees,
    only_trees_of_this_home_are_contained,
    another_home_works_inside_a_tree,
];

async fn a_tree_dies_with_its_daemon(world: &World) {
    let daemon = world.daemon("executor", &format!("{BROOD} wait"));
    let shim = world.number("ready").await;
    drop(daemon);
    until(|| !is_alive(shim)).await;
    assert_eq!(world.survivors(), []);
}

async fn stop(pid: u32) {
    signal(pid, Signal::SIGSTOP);
    until(|| state(pid) == Some('T')).await;
}

async fn a_stopped_shim_wakes_when_its_daemon_dies(world: &World) {
    let daemon = world.daemon("executor", &format!("{BROOD} wait"));
    let shim = world.number("ready").await;
    stop(daemon.0.id()).await;
    stop(shim).await;
    drop(daemon);
    until(|| !is_alive(shim)).await;
    assert_eq!(world.survivors(), []);
}

async fn the_daemon_ends_a_tree_whose_shim_is_killed(world: &World) {
    let mut tree = world.spawn(&format!("{BROOD} wait")).await;
    signal(world.number("ready").await, Signal::SIGKILL);
    assert_eq!(tree.exited().await, Exit::Signal(9));
    until(|| world.survivors().is_empty()).await;
}

async fn a_program_may_kill_its_shim_at_once(world: &World) {
    let ran = world
        .run(
            "echo $$ > pids; kill -9 $PPID; exec sleep 600",
            Duration::MAX,
        )
        .await;
    assert_eq!(ran.0, Finish::Exited(Exit::Signal(9)));
    assert_eq!(world.survivors(), []);
}

async fn the_daemon_wakes_a_stopped_shim(world: &World) {
    let ran = world
        .run(
            &format!("kill -STOP $PPID; {BROOD} kill -STOP $PPID; exit 5"),
            Duration::MAX,
        )
        .await;
    assert_eq!(ran.0, Finish::Exited(Exit::Code(5)));
    assert_eq!(world.survivors(), []);
}

async fn the_daemon_ends_a_tree_that_keeps_its_shim_stopped(world: &World) {
    let tree = world
        .spawn(&format!(
            "trap '' TERM; {BROOD} while kill -STOP $PPID; do :; done"
        ))
        .await;
    let shim = world.number("ready").await;
    assert_eq!(tree.end().await, Exit::Signal(9));
    assert_eq!((world.survivors(), state(shim)), (vec![], None));
}

async fn the_next_daemon_sweeps_up_when_both_are_killed(world: &World) {
    let deaf = "(trap '' TERM; exec env -i setsid sleep 600) & echo $! >> pids";
    let daemon = world.daemon("executor", &format!("{deaf} {BROOD} wait"));
    let shim = world.number("ready").await;
    stop(daemon.0.id()).await;
    ralph_process::kill(shim).await.unwrap();
    drop(daemon);

    assert_eq!(world.survivors().len(), 6);
    assert!(
        world
            .pids()
            .into_iter()
            .all(|stray| is_contained(stray, world.home()))
    );
    world.owner.sweep().await;
    assert_eq!(world.survivors(), []);
}

async fn a_sweep_spares_other_daemons_and_its_own_trees(world: &World) {
    let script = |file| format!("echo $$ > {file}; sleep 600");
    let elsewhere = World::new();
    let daemons = [
        world.daemon("executor2", &script("a")),
        elsewhere.daemon("executor", &script("b")),
    ];
    let tree = world.spawn(&script("c")).await;
    let pids = [
        world.number("a").await,
        elsewhere.number("b").await,
        world.number("c").await,
    ];
    world.owner.sweep().await;
    assert_eq!(pids.map(is_alive), [true; 3]);

    drop((daemons, tree));
    until(|| pids.map(is_alive) == [false; 3]).await;
}

async fn only_trees_of_this_home_are_contained(world: &World) {
    let hidden = "(env -i setsid sleep 600 & echo $! >> pids)";
    let daemon = world.daemon("committee", &format!("{hidden} {BROOD} wait"));
    let shim = world.number("ready").await;
    let link = world.home().join("link");
    let elsewhere = World::new();
    std::os::unix::fs::symlink(world.home(), &link).unwrap();
    for pid in world.pids() {
        assert!(is_contained(pid, &link) && !is_contained(pid, elsewhere.home()));
    }
    assert!(
        !is_contained(daemon.0.id(), world.home()) && !is_contained(process::id(), world.home())
    );
    assert!(is_contained(0, world.home()), "there is no telling");

    drop(daemon);
    until(|| !is_alive(shim)).await;
}

async fn another_home_works_inside_a_tree(world: &World) {
    let inner = World::new();
    let exe = env::current_exe().unwrap();
    let home = inner.home().display();
    let tree = world
        .spawn(&format!(
            "'{}' {DAEMON_ARG} '{home}' executor '{BROOD} wait' & echo $! > daemon; wait",
            exe.display()
        ))
        .await;
    let daemon = world.number("daemon").await;
    inner.number("ready").await;
    assert!(is_contained(daemon, world.home()) && !is_contained(daemon, inner.home()));
    assert!(
        inner
            .pids()
            .iter()
            .all(|&pid| is_contained(pid, world.home()) && is_contained(pid, inner.home()))
    );
    tree.end().await;
    assert_eq!(inner.survivors(), []);
}
