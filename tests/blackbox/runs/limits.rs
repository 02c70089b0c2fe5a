//! Each limit is enforced without a vote, and is named when it is reached.

use serde_json::json;

use crate::support::*;

#[test]
fn a_story_gets_only_so_many_turns() {
    let p = Project::new();
    p.stories(2)
        .set("limits.turns", 2)
        .agent("work; on S1 || claim");
    p.run(&[]).exits(BLOCKED).says(&["limits.turns"]);
    assert_eq!(p.turns(), ["S1", "S1", "S2"]);
}

#[test]
fn a_turn_that_never_ends_fails_its_attempt() {
    let p = Project::new();
    p.stories(1)
        .set("limits", json!({"turn": "500ms", "attempts": 1}))
        .agent("linger");
    p.run(&[]).exits(BLOCKED).says(&["limit of 500ms"]);
    assert!(p.all_calls().iter().all(|call| !is_alive(call.pid)));
    assert_eq!(p.votes(), []);
}

#[test]
fn a_gate_that_never_ends_has_failed() {
    let p = Project::new();
    p.set(
        "gates",
        json!([{"command": "[ ! -e S1.txt ] || sleep 1000", "timeout": "500ms"}]),
    );
    p.stories(1).set("limits.attempts", 1).agent("work; claim");
    p.run(&[]).exits(BLOCKED).says(&["timed out after 500ms"]);
}

#[test]
fn the_flag_beats_the_files_iterations_and_resume_renews_them() {
    let p = Project::new();
    p.stories(3)
        .set("limits.iterations", 1)
        .agent("work; claim");
    p.run(&["--max-iterations", "2"])
        .exits(LIMIT)
        .says(&["limits.iterations", "ralph resume"]);
    assert_eq!(p.run_state(), "limit");
    assert_eq!(p.checkpoints().len(), 2);

    p.ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn the_runs_time_is_up_even_in_mid_turn() {
    let p = Project::new();
    p.agent("linger");
    p.run(&["Watch the paint dry", "--timeout", "1"])
        .exits(LIMIT)
        .says(&["limits.run"]);
    assert!(p.all_calls().iter().all(|call| !is_alive(call.pid)));
}

#[test]
fn idle_turns_count_only_in_a_row() {
    let p = Project::new();
    p.set("limits.idle_turns", 2)
        .agent("first_time idle || { first_time busy && work; }; echo Hm.");
    p.run(&["Think hard"])
        .exits(LIMIT)
        .says(&["limits.idle_turns"]);
    assert_eq!(p.turns().len(), 4);
}

#[test]
fn cost_includes_reviews_and_is_not_renewed_by_resume() {
    let p = Project::new();
    p.stories(2).set("review", true).set("limits.cost_usd", 1).streaming_agent(
        r#"if [ $RALPH_STEP = review ]; then finish '{\"verdict\": \"pass\"}' '"total_cost_usd": 0.75'
           else work; finish "$(claim)" '"total_cost_usd": 0.5'; fi"#,
    );
    p.run(&[]).exits(LIMIT).says(&["$1.25", "limits.cost_usd"]);
    assert_eq!(p.turns(), ["S1"]);

    p.ralph(&["resume"]).exits(ERROR).says(&["raise the limit"]);
    p.set("limits.cost_usd", 5).ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn tokens_are_added_up_over_turns() {
    let p = Project::new();
    p.stories(3).set("limits.tokens", "1k");
    p.streaming_agent(
        r#"work; finish "$(claim)" '"usage": {"input_tokens": 400, "output_tokens": 200}'"#,
    );
    p.run(&[])
        .exits(LIMIT)
        .says(&["1200 tokens", "limits.tokens"]);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
}
