//! One story on a fleet, where only the worker has the agent and its key.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::agents::Agent;
use crate::harness::{self, Harness};
use crate::model::{INPUT_TOKENS, Move, Turn};
use crate::sample_plan;
use crate::support::{DONE, assert_has};

fn script(turn: &Turn) -> Vec<Move> {
    let mut moves = sample_plan::successful_moves(turn);
    if turn.var("RALPH_STEP") == "implement" {
        let pry = "echo gone > ~/notes; ralph note 'from the worker'";
        moves.insert(0, Move::Run(pry.into()));
    }
    moves
}

fn complete_a_story(harness: &mut Harness, agent: Agent, key: &str) {
    let p = &mut harness.project;
    let key_line = format!("{key}={}\n", p.env.remove(key).unwrap().display());
    let p = &harness.project;
    let (own_bin, notes) = (p.root().join("worker-bin"), p.home().join("notes"));
    fs::create_dir(&own_bin).unwrap();
    let program = agent.program();
    fs::rename(p.bin().join(program), own_bin.join(program)).unwrap();
    let path = format!("{}:{}", own_bin.display(), p.bin().display());

    let fleet = p.fleet();
    let keys = fleet.state_of("a").join("keys.env");
    p.write(&keys, key_line).write(&notes, "mine");
    fs::set_permissions(&keys, fs::Permissions::from_mode(0o600)).unwrap();
    let _worker = fleet.worker_with("a", &[], &[("PATH", &path)]);
    p.set("fleet.lost_after", "60s");
    sample_plan::write(p, &["hello"]);
    sample_plan::put_members_on_rules(p);
    harness.ralph(&["run"]).exits(DONE);

    sample_plan::assert_done(harness, &["hello"]);
    let turns = harness.model.turns();
    let steps = Vec::from_iter(turns.iter().map(|turn| turn.var("RALPH_STEP")));
    assert_eq!(steps, ["implement", "review"]);
    for turn in &turns {
        let dir = turn.var("PWD");
        assert!(Path::new(dir).starts_with(fleet.state_of("a")), "{dir}");
    }
    assert_eq!(p.read(notes), "mine", "the agent was not confined");
    assert_has(&p.events("turn.noted")[0].payload, &["from the worker"]);
    assert_has(&p.ok(&["logs"]).stdout, &["→ ", "say-hello.sh"]);
    assert_eq!(
        harness.status().usage.input_tokens,
        harness.model.replies() * INPUT_TOKENS
    );
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude() {
    harness::with(Agent::Claude, script, |harness| {
        complete_a_story(harness, Agent::Claude, "ANTHROPIC_API_KEY");
    });
}

#[test]
#[ignore = "installs and runs a real agent"]
fn codex() {
    harness::with(Agent::Codex, script, |harness| {
        complete_a_story(harness, Agent::Codex, "SCRIPTED_KEY");
    });
}
