//! One story, from the prompt to its checkpoint, through each agent.

use ralph_model::turn::Usage;

use crate::agents::Agent;
use crate::harness::{self, Harness};
use crate::model::{INPUT_TOKENS, Move, OUTPUT_TOKENS, Turn};
use crate::sample_plan;
use crate::support::{DONE, assert_has};

fn script(turn: &Turn) -> Vec<Move> {
    let mut moves = sample_plan::successful_moves(turn);
    if turn.var("RALPH_STEP") == "implement" {
        moves.insert(0, Move::Run("ralph --version".into()));
    }
    moves
}

/// Runs one story to its checkpoint, and returns the usage that Ralph reports.
fn complete_a_story(harness: &Harness) -> Usage {
    sample_plan::write(&harness.project, &["hello"]);
    sample_plan::put_members_on_rules(&harness.project);
    harness.ralph(&["run"]).exits(DONE);

    let [work, review] = &harness.model.turns()[..] else {
        panic!("the turns were {:#?}", harness.model.turns())
    };
    assert_eq!(work.position(), ("implement", "hello", "1"));
    assert_has(&work.prompt, &["say-hello.sh prints hello"]);
    assert_has(
        &work.results[0],
        &[concat!("ralph ", env!("CARGO_PKG_VERSION"))],
    );
    assert_eq!(review.var("RALPH_STEP"), "review");
    assert_ne!(
        review.var("PWD"),
        work.var("PWD"),
        "a reviewer works in a copy"
    );

    let logs = harness.project.ok(&["logs"]).stdout;
    assert!(
        logs.lines()
            .any(|line| line.contains("→ ") && line.contains("say-hello.sh")),
        "{logs}"
    );
    assert!(
        !logs.contains(r#""type":"#),
        "the agent's JSON is shown raw:\n{logs}"
    );
    sample_plan::assert_done(harness, &["hello"]);
    harness.status().usage
}

fn assert_every_token_is_counted(harness: &Harness, usage: Usage) {
    let replies = harness.model.replies();
    assert_eq!(usage.input_tokens, replies * INPUT_TOKENS);
    assert_eq!(usage.output_tokens, replies * OUTPUT_TOKENS);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude() {
    harness::with(Agent::Claude, script, |harness| {
        let usage = complete_a_story(harness);
        assert_every_token_is_counted(harness, usage);
        harness
            .project
            .ok(&["logs"])
            .says(&["→ Write say-hello.sh"]);
        assert!(usage.cost_usd > 0.0);
    });
}

#[test]
#[ignore = "installs and runs a real agent"]
fn codex() {
    harness::with(Agent::Codex, script, |harness| {
        assert_every_token_is_counted(harness, complete_a_story(harness))
    });
}

#[test]
#[ignore = "installs and runs a real agent"]
fn gemini() {
    harness::with(Agent::Gemini, script, |harness| {
        assert_every_token_is_counted(harness, complete_a_story(harness))
    });
}

#[test]
#[ignore = "installs and runs a real agent"]
fn opencode() {
    harness::with(Agent::Opencode, script, |harness| {
        let usage = complete_a_story(harness);
        assert_every_token_is_counted(harness, usage);
        assert!(usage.cost_usd > 0.0);
    });
}

// The adapters make calls of their own, which they leave out of what they report.

#[test]
#[ignore = "installs and runs a real agent"]
fn acp_adapter_for_claude() {
    harness::with(Agent::ClaudeAcp, script, |harness| {
        let usage = complete_a_story(harness);
        assert!(usage.tokens() > 0 && usage.cost_usd > 0.0, "{usage:?}");
    });
}

#[test]
#[ignore = "installs and runs a real agent"]
fn acp_adapter_for_codex() {
    harness::with(Agent::CodexAcp, script, |harness| {
        assert!(complete_a_story(harness).tokens() > 0)
    });
}

/// Also shows that the agent is confined, and needs no host but its model's.
fn as_an_ordinary_user(agent: Agent) {
    fn prying(turn: &Turn) -> Vec<Move> {
        let mut moves = script(turn);
        if turn.var("RALPH_STEP") == "implement" {
            moves.insert(
                1,
                Move::Run("echo uid $(id -u); echo gone > ~/notes".into()),
            );
        }
        moves
    }
    harness::with(agent, prying, |harness| {
        let notes = harness.project.home().join("notes");
        assert!(harness.project.link_tool("id"));
        harness
            .project
            .write(&notes, "mine")
            .set("sandbox.hosts", serde_json::json!([]));
        harness.is_ordinary_user = true;
        complete_a_story(harness);
        assert_has(&harness.model.turns()[0].results[1], &["uid 1000"]);
        assert_eq!(harness.project.read(notes), "mine");
    });
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude_as_an_ordinary_user() {
    as_an_ordinary_user(Agent::Claude);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn codex_as_an_ordinary_user() {
    as_an_ordinary_user(Agent::Codex);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn gemini_as_an_ordinary_user() {
    as_an_ordinary_user(Agent::Gemini);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn opencode_as_an_ordinary_user() {
    as_an_ordinary_user(Agent::Opencode);
}
