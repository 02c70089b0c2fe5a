//! Claude Code gives a result while a command runs in the background, and goes on when that ends.

use crate::agents::Agent;
use crate::harness::{self, Harness};
use crate::model::{Move, Turn};
use crate::sample_plan;
use crate::support::DONE;

/// A command that is silent for longer than `stall`, and longer than an agent may stay alive after
/// its result.
const SLOW_TESTS: &str = "tail -f /dev/null & sleep 12; kill $!";
const SERVER: &str = "tail -f /dev/null";

/// The implementer and the reviewer each wait for their tests, and leave a server running when they
/// answer.
fn script(turn: &Turn) -> Vec<Move> {
    let waiting = [
        Move::Background(SERVER.into()),
        Move::Background(SLOW_TESTS.into()),
        Move::Pause("I will be told when the tests end.".into()),
    ];
    waiting
        .into_iter()
        .chain(sample_plan::successful_moves(turn))
        .collect()
}

fn finish_in_one_turn_each(harness: &mut Harness) {
    sample_plan::write(&harness.project, &["hello"]);
    sample_plan::put_members_on_rules(&harness.project);
    harness
        .project
        .set("committee.stall", "8s")
        .set("limits.attempts", 1);
    harness.ralph(&["run"]).exits(DONE);

    let turns = harness.model.turns();
    assert_eq!(
        Vec::from_iter(turns.iter().map(|turn| turn.var("RALPH_STEP"))),
        ["implement", "review"]
    );
    assert!(
        !harness
            .project
            .outcomes()
            .contains(&"kill passed".to_owned())
    );
    sample_plan::assert_done(harness, &["hello"]);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude() {
    harness::with(Agent::Claude, script, finish_in_one_turn_each);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn acp_adapter_for_claude() {
    harness::with(Agent::ClaudeAcp, script, finish_in_one_turn_each);
}
