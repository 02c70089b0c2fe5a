//! Freezing and cancelling.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use ralph_process::{Exit, Finish, SpawnError, Tree, sample};

use crate::fixture::{BROOD, World, shell, until};

trials![
    a_forking_tree_freezes_and_thaws,
    a_frozen_tree_still_gets_its_term,
    a_spawn_waits_for_the_thaw,
    cancelling_ends_a_run_and_refuses_the_next,
];

async fn a_forking_tree_freezes_and_thaws(world: &World) {
    let tree = world
        .spawn(&format!("{BROOD} while :; do (setsid true &); done"))
        .await;
    let shim = world.number("ready").await;
    let states = || {
        String::from_iter(
            sample(shim)
                .unwrap()
                .processes
                .iter()
                .map(|process| process.state),
        )
    };
    for _ in 0..20 {
        world.leash.freeze().await;
        until(|| !states().contains(['R', 'S'])).await;
        assert!(states().len() >= 5);
        world.leash.thaw().await;
        assert!(!states().contains('T'));
    }
    tree.end().await;
}

async fn a_frozen_tree_still_gets_its_term(world: &World) {
    let tree = world
        .spawn(&format!("trap 'exit 7' TERM; {BROOD} wait"))
        .await;
    world.number("ready").await;
    world.leash.freeze().await;
    assert_eq!(tree.end().await, Exit::Code(7));
    assert_eq!(world.survivors(), []);
}

async fn a_spawn_waits_for_the_thaw(world: &World) {
    world.leash.freeze().await;
    let mut waiting = pin!(world.spawn("true"));
    assert!(waiting.as_mut().now_or_never().is_none());
    // A spawn that had got through would make this wait, and then show on the leash.
    world.leash.freeze().await;
    assert!(waiting.as_mut().now_or_never().is_none());
    world.leash.thaw().await;
    assert!(waiting.await.exited().await.success());
}

async fn cancelling_ends_a_run_and_refuses_the_next(world: &World) {
    let script = format!("trap 'echo bye; exit' TERM; {BROOD} wait");
    let cancel = async {
        world.number("ready").await;
        world.leash.freeze().await;
        world.leash.cancel();
    };
    let (ran, ()) = tokio::join!(world.run(&script, Duration::MAX), cancel);
    assert_eq!(ran, (Finish::Cancelled, "bye\n".into()));
    assert_eq!(world.survivors(), []);

    let refused = Tree::spawn(&world.owner, &shell("true", world.home()), &world.leash).await;
    assert!(matches!(refused, Err(SpawnError::Cancelled)));
    assert_eq!(world.run("true", Duration::MAX).await.0, Finish::Cancelled);
}
