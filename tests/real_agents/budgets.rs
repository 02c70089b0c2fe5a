//! What a subagent spends is counted as it works, and a stray key does not take a subscription's
//! place.

use crate::agents::Agent;
use crate::harness::{self, Harness};
use crate::model::{INPUT_TOKENS, Move, OUTPUT_TOKENS, Turn};
use crate::sample_plan;
use crate::support::{DONE, LIMIT, assert_has};

const SUBAGENT_PROMPT: &str = "Keep yourself busy";
const CALLS_ALLOWED: u64 = 8;

/// Only the subagent makes enough calls to reach the budget.
fn delegating(turn: &Turn) -> Vec<Move> {
    if turn.prompt.contains(SUBAGENT_PROMPT) && !turn.prompt.contains("say-hello.sh") {
        (0..25)
            .map(|n| Move::Run(format!("sleep 1; echo {n} > draft")))
            .collect()
    } else {
        vec![Move::Delegate(SUBAGENT_PROMPT.into()), Move::Hang]
    }
}

fn stop_a_subagent(harness: &mut Harness) {
    sample_plan::write(&harness.project, &["hello"]);
    sample_plan::put_members_on_rules(&harness.project);
    harness.project.set(
        "limits.tokens",
        CALLS_ALLOWED * (INPUT_TOKENS + OUTPUT_TOKENS),
    );
    harness
        .ralph(&["run"])
        .exits(LIMIT)
        .says(&["limits.tokens"]);

    let usage = harness.status().usage;
    let replies = harness.model.replies();
    assert!(replies < 2 * CALLS_ALLOWED, "{replies} calls were made");
    // The call that hangs may be missing, and so may the one that was cut off.
    assert!(
        (replies - 2..=replies).contains(&(usage.input_tokens / INPUT_TOKENS)),
        "{replies}: {usage:?}"
    );
    assert!(usage.cost_usd > 0.0 && harness.project.has("draft"));
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude() {
    harness::with(Agent::Claude, delegating, stop_a_subagent);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn codex() {
    harness::with(Agent::Codex, delegating, stop_a_subagent);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn gemini() {
    harness::with(Agent::Gemini, delegating, stop_a_subagent);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn opencode() {
    harness::with(Agent::Opencode, delegating, stop_a_subagent);
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude_keeps_to_its_subscription() {
    let script = |turn: &Turn| {
        [
            vec![Move::Run("echo key=${ANTHROPIC_API_KEY-none}".into())],
            sample_plan::successful_moves(turn),
        ]
        .concat()
    };
    harness::with(Agent::ClaudeSubscriber, script, |harness| {
        harness
            .project
            .env
            .insert("ANTHROPIC_API_KEY".into(), "stray".into());
        sample_plan::write(&harness.project, &["hello"]);
        sample_plan::put_members_on_rules(&harness.project);
        harness.project.set("review", false);
        harness
            .ralph(&["run"])
            .exits(DONE)
            .says(&["withholds ANTHROPIC_API_KEY"]);
        assert_has(&harness.model.turns()[0].results[0], &["key=none"]);
    });
}
