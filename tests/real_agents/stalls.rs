//! An agent whose model has gone silent is killed by vote, however it passes the time while it
//! waits.

use crate::agents::Agent;
use crate::harness::{self, Harness};
use crate::model::{Move, Turn};
use crate::sample_plan;
use crate::support::DONE;

fn script(turn: &Turn) -> Vec<Move> {
    match turn.position() {
        ("implement", _, "1") => vec![Move::Hang],
        _ => sample_plan::successful_moves(turn),
    }
}

fn recover(harness: &mut Harness) {
    sample_plan::write(&harness.project, &["hello"]);
    sample_plan::put_members_on_rules(&harness.project);
    harness
        .project
        .set("review", false)
        .set("committee.stall", "15s");
    harness.ralph(&["run"]).exits(DONE);

    assert_eq!(harness.project.outcomes(), ["kill passed"]);
    sample_plan::assert_done(harness, &["hello"]);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn codex() {
    harness::with(Agent::Codex, script, recover);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn gemini() {
    harness::with(Agent::Gemini, script, recover);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn opencode() {
    harness::with(Agent::Opencode, script, recover);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn acp_adapter_for_claude() {
    harness::with(Agent::ClaudeAcp, script, recover);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn acp_adapter_for_codex() {
    harness::with(Agent::CodexAcp, script, recover);
}
