//! Budgets within a turn, and which login or key is billed.

use serde_json::json;

use crate::support::*;

/// One model call of 100,000 tokens, in Claude Code's stream.
const SPEND: &str = r#"echo '{"type":"assistant","message":{"usage":{"input_tokens":100000}}}'"#;

#[test]
fn lanes_are_cut_short_at_their_shared_budget_and_resume_with_their_files() {
    let p = Project::new();
    p.stories(2).set("parallel", 2).set(
        "limits",
        json!({"tokens": "200k", "attempts": 1, "turns": 1}),
    );
    p.streaming_agent(&format!(
        r#"if [ -e $RALPH_STORY.txt ]; then finish "$(claim)"; else work; meet 2; {SPEND}; linger; fi"#
    ));
    p.run(&[])
        .exits(LIMIT)
        .says(&["200000 tokens", "limits.tokens"]);
    assert!(p.all_calls().iter().all(|call| !is_alive(call.pid)));

    p.set("limits.tokens", "1M").ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.turns().len(), 4);
}

#[test]
fn a_review_is_cut_short_by_an_estimate_that_is_called_one() {
    let p = Project::new();
    p.stories(1)
        .set("review", true)
        .set("limits.cost_usd", 1)
        .streaming_agent(&format!(
            r#"if [ $RALPH_STEP = review ]; then {SPEND}; linger; else work; finish "$(claim)"; fi"#
        ));
    p.run(&[]).exits(LIMIT).says(&["limits.cost_usd"]);
    for command in ["status", "report"] {
        p.ok(&[command]).says(&["an estimated $1.50"]);
    }
    assert_eq!(p.newest()["usage"]["estimated"], true);
}

#[test]
fn a_stray_key_reaches_only_the_agent_that_asks_for_it() {
    let p = Project::new();
    p.write(
        p.state.join("keys.env"),
        "CLAUDE_CODE_OAUTH_TOKEN=made-up-login\nANTHROPIC_API_KEY=made-up-key\n",
    );
    p.stories(1).set("review", true).set("steps.review.billing", "api").streaming_agent(
        r#"note $RALPH_STEP "${ANTHROPIC_API_KEY-none}"
           if [ $RALPH_STEP = review ]; then finish '{\"verdict\": \"pass\"}'; else work; finish "$(claim)"; fi"#,
    );
    p.run(&[]).exits(DONE);
    assert_eq!(p.await_note("implement"), "none");
    assert_eq!(p.await_note("review"), "made-up-key");
    for command in [&["report"][..], &["run", "--dry-run"]] {
        let output = p.ok(command).text();
        assert_has(
            &output,
            &[
                "subscription (CLAUDE_CODE_OAUTH_TOKEN)",
                "withholds ANTHROPIC_API_KEY",
            ],
        );
        assert_has(
            &output,
            &["(step review): an API key, billed by use (ANTHROPIC_API_KEY)"],
        );
        assert_lacks(&output, &["made-up"]);
    }
}

#[test]
fn a_resume_after_a_lost_login_does_not_switch_billing_to_a_key() {
    let p = Project::new();
    let key = "ANTHROPIC_API_KEY=made-up-key\n";
    let keys = p.state.join("keys.env");
    p.write(
        &keys,
        format!("{key}CLAUDE_CODE_OAUTH_TOKEN=made-up-login\n"),
    );
    p.stories(1).streaming_agent(
        r#"noted again || fail 'Who are you?' '"api_error_status": 401'
           note key "${ANTHROPIC_API_KEY-none}"; work; finish "$(claim)""#,
    );
    p.start();
    eventually("the run to wait", || p.events("run.waiting").pop());
    p.write(&keys, key);
    p.note("again").ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.await_note("key"), "none");
}
