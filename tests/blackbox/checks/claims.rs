//! How gates and reviewers check a claim, and what the next attempt's prompt says.

use serde_json::json;

use crate::support::*;

#[test]
fn a_story_that_keeps_failing_is_set_aside_and_only_its_dependants_wait() {
    let p = Project::new();
    p.stories(3)
        .story(2, "dependsOn", json!(["S1"]))
        .set("limits.attempts", 2);
    p.agent("work; on S1 && echo $PID > broken; claim");
    p.run(&[])
        .exits(BLOCKED)
        .says(&["S1", "`check`", "refs/ralph/", "ralph resume"]);

    assert_eq!(p.turns(), ["S1", "S1", "S3"]);
    assert_eq!(p.turn(2).attempt, Some(2));
    assert_eq!(p.marked(), ["S3"]);
    assert!(p.is_saved("S1.txt") && !p.has("S1.txt") && !p.ever_committed("broken"));
    assert_eq!(
        p.newest()["stories"],
        json!({"total": 3, "done": 1, "blocked": 1})
    );
}

#[test]
fn gates_stop_at_the_first_failure_whose_output_and_hint_are_fed_back() {
    let p = Project::new();
    let last = r#"echo $RALPH_ATTEMPT >> "$SCRATCH/last-gate""#;
    p.set(
        "gates",
        json!([{"command": "! cat broken >&2", "on_fail": "Look under the sofa"}, last]),
    );
    p.stories(1).agent(
        "if first_time; then work; echo 'keys are missing' > broken; else rm broken; fi; claim",
    );
    p.run(&[]).exits(DONE);

    assert_has(
        &p.turn(2).prompt,
        &["keys are missing", "Look under the sofa"],
    );
    assert_eq!(
        p.noted("last-gate").unwrap(),
        "\n2",
        "the baseline and the second attempt get that far"
    );
    assert!(
        p.ever_committed("S1.txt"),
        "the second attempt goes on from the first one's tree"
    );
}

#[test]
fn a_flaky_gate_is_tried_again_if_it_says_so() {
    let p = Project::new();
    let flaky = r#"! { [ -e S1.txt ] && mkdir "$SCRATCH/flaked"; }"#;
    p.set("gates", json!([{"command": flaky, "retries": 1}]))
        .stories(1)
        .agent("work; claim");
    p.run(&[]).exits(DONE);
    assert!(p.scratch("flaked").exists());
    assert_eq!(p.turns(), ["S1"]);
}

#[test]
fn unfinished_turns_are_no_failures_but_crashes_and_idle_ones_are() {
    let p = Project::new();
    p.stories(3).set("limits.attempts", 1).agent(
        "case $RALPH_STORY in
           S1) work; if first_time; then echo 'The roof is next.'; else claim; fi ;;
           S2) work; claim; exit 7 ;;
           S3) echo 'I had a look.' ;;
         esac",
    );
    p.run(&[])
        .exits(BLOCKED)
        .says(&["exited with 7", "changed nothing"]);
    assert_eq!(p.turns(), ["S1", "S1", "S2", "S3"]);
    assert_has(&p.turn(2).prompt, &["The roof is next."]);
    assert_eq!(p.checkpoints(), ["S1"]);
}

#[test]
fn an_agent_that_gives_up_is_believed_at_once_and_resume_tries_again() {
    let p = Project::new();
    p.stories(2)
        .agent("work; if on S1 && ! noted key; then give_up 'the till is locked'; else claim; fi");
    p.run(&[]).exits(BLOCKED).says(&["the till is locked"]);
    assert_eq!(p.turns(), ["S1", "S2"]);
    assert!(p.is_saved("S1.txt"));

    p.note("key").ok(&["resume"]).says(&["S1"]);
    p.finish().exits(DONE);
    assert_eq!(p.checkpoints(), ["S2", "S1"]);
}

#[test]
fn a_reviewer_sees_the_work_in_a_copy_and_its_refusal_is_fed_back() {
    let p = Project::new();
    p.stories(1).reviewed_agent(
        "echo 'a thatched roof' >> S1.txt; claim",
        r#"note seen "$(cat S1.txt)"; rm S1.txt; touch graffiti; git commit -qam Mine; git branch stray
           if first_time; then echo 'Hm.'; verdict fail 'it leaks'; else verdict pass; fi"#,
    );
    p.run(&[]).exits(DONE);

    assert_has(
        &p.calls("review")[0].prompt,
        &["there is a file S1.txt", "a thatched roof"],
    );
    assert_has(&p.turn(2).prompt, &["it leaks"]);
    assert_eq!(p.noted("seen").unwrap(), p.git(&["show", "HEAD:S1.txt"]));
    assert!(!p.has("graffiti"));
    assert_eq!(
        p.git(&["branch", "--format=%(refname:short)"]),
        "main\nralph/work"
    );
}

#[test]
fn a_review_without_a_verdict_is_asked_for_once_more_and_is_never_a_pass() {
    let p = Project::new();
    p.stories(2).set("limits.attempts", 1);
    p.reviewed_agent(
        "work; claim",
        "if on S1 || first_time; then echo 'LGTM, pass!'; else verdict pass; fi",
    );
    p.run(&[]).exits(BLOCKED);
    let reviewed: Vec<_> = p
        .calls("review")
        .into_iter()
        .map(|call| call.story)
        .collect();
    assert_eq!(reviewed, ["S1", "S1", "S2", "S2"]);
    assert_eq!(p.checkpoints(), ["S2"]);
}

#[test]
fn a_red_baseline_is_shown_to_the_first_turn_which_may_fix_it() {
    let p = Project::new();
    p.write("broken", "a fuse has blown")
        .stories(2)
        .agent("rm -f broken; work; claim");
    p.run(&[]).exits(DONE).says(&["`check` exited with 1"]);
    assert_has(&p.turn(1).prompt, &["a fuse has blown"]);
    assert_lacks(&p.turn(2).prompt, &["a fuse has blown"]);
}

#[test]
fn a_baseline_that_stays_red_costs_one_story_and_not_all() {
    let p = Project::new();
    p.write("broken", "")
        .stories(3)
        .set("limits.attempts", 1)
        .agent("work; claim");
    p.run(&[]).exits(BLOCKED).says(&["before any work"]);
    assert_eq!(p.turns(), ["S1"]);
}

#[test]
fn a_run_without_gates_is_called_unverified() {
    let p = Project::new();
    p.stories(1).set("gates", json!([])).agent("work; claim");
    assert_has(
        &p.run(&[]).exits(DONE).text().to_lowercase(),
        &["unverified"],
    );
    assert_has(&p.ok(&["status"]).stdout.to_lowercase(), &["unverified"]);
}
