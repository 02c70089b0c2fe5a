//! Freezing and cancelling.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use ralph_process::{Exit, Finish, ProcessTree, SpawnError, sample};

use crate::fixture::{Fixture, SCATTER, shell, until};

trials![
    a_forking_tree_freezes_and_thaws,
    a_frozen_tree_still_gets_its_term,
    a_spawn_waits_for_the_thaw,
    cancelling_ends_a_run_and_refuses_the_next,
];

async fn a_forking_tree_freezes_and_thaws(fixture: &Fixture) {
    let tree = fixture
        .spawn(&format!("{SCATTER} while :; do (setsid true &); done"))
        .await;
    let shim = fixture.number("ready").await;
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
        fixture.job_control.freeze().await;
        until(|| !states().contains(['R', 'S'])).await;
        assert!(states().len() >= 5);
        fixture.job_control.thaw().await;
        assert!(!states().contains('T'));
    }
    tree.end().await;
}

async fn a_frozen_tree_still_gets_its_term(fixture: &Fixture) {
    let tree = fixture
        .spawn(&format!("trap 'exit 7' TERM; {SCATTER} wait"))
        .await;
    fixture.number("ready").await;
    fixture.job_control.freeze().await;
    assert_eq!(tree.end().await, Exit::Code(7));
    assert_eq!(fixture.survivors(), []);
}

async fn a_spawn_waits_for_the_thaw(fixture: &Fixture) {
    fixture.job_control.freeze().await;
    let mut waiting = pin!(fixture.spawn("true"));
    assert!(waiting.as_mut().now_or_never().is_none());
    // A spawn that had got through would make this wait, and then be seen.
    fixture.job_control.freeze().await;
    assert!(waiting.as_mut().now_or_never().is_none());
    fixture.job_control.thaw().await;
    assert!(waiting.await.exited().await.success());
}

async fn cancelling_ends_a_run_and_refuses_the_next(fixture: &Fixture) {
    let script = format!("trap 'echo bye; exit' TERM; {SCATTER} wait");
    let cancel = async {
        fixture.number("ready").await;
        fixture.job_control.freeze().await;
        fixture.job_control.cancel();
    };
    let (ran, ()) = tokio::join!(fixture.run(&script, Duration::MAX), cancel);
    assert_eq!(ran, (Finish::Cancelled, "bye\n".into()));
    assert_eq!(fixture.survivors(), []);

    let refused = ProcessTree::spawn(
        &fixture.owner,
        &shell("true", fixture.home()),
        &fixture.job_control,
    )
    .await;
    assert!(matches!(refused, Err(SpawnError::Cancelled)));
    assert_eq!(
        fixture.run("true", Duration::MAX).await.0,
        Finish::Cancelled
    );
}
