//! Who does which work, and gates that are judges.

use serde_json::json;

use crate::support::*;

#[test]
fn a_role_picks_instructions_and_agent_and_a_step_picks_its_agent() {
    let p = Project::new();
    p.stories(3)
        .story(1, "role", "Translator")
        .story(2, "role", "qa")
        .set("review", true)
        .agent("work; claim");
    p.set("roles.translator.instructions", "Keep every placeholder.");
    p.set(
        "roles.translator.agent",
        p.script("linguist", "text", "work; claim"),
    );
    p.set("steps.review", p.script("cheap", "text", "verdict pass"));
    p.run(&[]).exits(DONE);

    let who = |step| {
        p.calls(step)
            .into_iter()
            .map(|call| call.script)
            .collect::<Vec<_>>()
    };
    assert_eq!(who("implement"), ["linguist", "agent", "agent"]);
    assert_eq!(who("review"), ["cheap"; 3]);
    assert_has(&p.turn(1).prompt, &["Keep every placeholder."]);
    assert_has(
        &p.turn(2).prompt,
        &[
            "Test what the criteria promise, from outside, as a user would: the usual case, the edges, and bad input",
        ],
    );
    assert_lacks(&p.turn(3).prompt, &["Keep every placeholder."]);
}

#[test]
fn a_judge_refuses_a_claim_in_a_story_run_and_in_a_task_loop() {
    for task in [&[][..], &["Improve the messages"]] {
        let p = Project::new();
        let judge = json!({"name": "ux", "judge": "errors name a remedy", "on_fail": "see STYLE"});
        p.stories(1).set(
            "gates",
            json!([judge, {"name": "check", "command": "true"}]),
        );
        p.agent(
            "if [ $RALPH_STEP = implement ]; then work; claim
            elif first_time; then verdict fail 'one says only oops'; else verdict pass; fi",
        );
        p.run(task).exits(DONE).says(&["ux", "one says only oops"]);

        assert_has(
            &p.calls("review")[0].prompt,
            &["errors name a remedy", "by process"],
        );
        assert_has(&p.turn(2).prompt, &["one says only oops", "see STYLE"]);
        assert_eq!(p.events("work.accepted").len(), 1);
    }
}
