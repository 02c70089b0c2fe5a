//! An agent whose model has gone silent is killed by vote, however it passes the time while it waits.

use crate::agents::Agent;
use crate::lab::{self, Lab};
use crate::model::{Move, Turn};
use crate::support::DONE;
use crate::words;

fn script(turn: &Turn) -> Vec<Move> {
    match turn.place() {
        ("implement", _, "1") => vec![Move::Hang],
        _ => words::honest(turn),
    }
}

fn recover(lab: &mut Lab) {
    words::plan(&lab.project, &["hello"]);
    words::put_members_on_rules(&lab.project);
    lab.project
        .set("review", false)
        .set("committee.stall", "15s");
    lab.ralph(&["run"]).exits(DONE);

    assert_eq!(lab.project.outcomes(), ["kill passed"]);
    words::assert_done(lab, &["hello"]);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn codex() {
    lab::with(Agent::Codex, script, recover);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn gemini() {
    lab::with(Agent::Gemini, script, recover);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn opencode() {
    lab::with(Agent::Opencode, script, recover);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn acp_adapter_for_claude() {
    lab::with(Agent::ClaudeAcp, script, recover);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn acp_adapter_for_codex() {
    lab::with(Agent::CodexAcp, script, recover);
}
