//! Claude Code gives a result while a command runs in the background, and goes on when that ends.

use crate::agents::Agent;
use crate::harness::{self, Lab};
use crate::model::{Move, Turn};
use crate::sample_plan;
use crate::support::DONE;

/// Silent for longer than an agent may linger after its result, and than `stall`.
const SLOW_TESTS: &str = "tail -f /dev/null & sleep 12; kill $!";
const SERVER: &str = "tail -f /dev/null";

/// The worker and the reviewer each wait for their tests, and leave a server running when they answer.
fn script(turn: &Turn) -> Vec<Move> {
    let waiting = [
        Move::Background(SERVER.into()),
        Move::Background(SLOW_TESTS.into()),
        Move::Pause("I will be told when the tests end.".into()),
    ];
    waiting
        .into_iter()
        .chain(sample_plan::honest(turn))
        .collect()
}

fn finish_in_one_turn_each(lab: &mut Lab) {
    sample_plan::plan(&lab.project, &["hello"]);
    sample_plan::put_members_on_rules(&lab.project);
    lab.project
        .set("committee.stall", "8s")
        .set("limits.attempts", 1);
    lab.ralph(&["run"]).exits(DONE);

    let turns = lab.model.turns();
    assert_eq!(
        Vec::from_iter(turns.iter().map(|turn| turn.var("RALPH_STEP"))),
        ["implement", "review"]
    );
    assert!(!lab.project.outcomes().contains(&"kill passed".to_owned()));
    sample_plan::assert_done(lab, &["hello"]);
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
