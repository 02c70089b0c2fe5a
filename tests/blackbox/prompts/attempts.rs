//! What a retry learns from the attempts before it, and what is kept of them afterwards.

use crate::support::*;

/// Attempts 1 and 2 fail the gate, attempt 3 fails its review, and attempt 4 passes.
fn after_four_attempts() -> Project {
    let p = Project::new();
    p.stories(2).set("limits.attempts", 4).reviewed_agent(
        r#"work; case $RALPH_STORY-$RALPH_ATTEMPT in
            S1-1) echo 'error: FIRST-FAULT' > broken; echo 'Built the table.' ;;
            S1-2) printf 'error: SECOND-FAULT\n1 check failed\n' > broken; echo 'Tried glue.' ;;
            S1-3) rm broken; echo 'Used screws.' ;;
            S1-4) echo 'Sanded it.' ;;
        esac; claim"#,
        "if first_time; then verdict fail SPLINTERS; else verdict pass; fi",
    );
    p.run(&[]).exits(DONE);
    p
}

#[test]
fn a_retry_gets_every_earlier_attempt_but_no_failure_that_has_been_fixed() {
    let p = after_four_attempts();
    let told = [
        "Built the table.",
        "FIRST-FAULT",
        "Tried glue.",
        "SECOND-FAULT",
    ];
    assert_has(&p.turn(3).prompt, &told);
    assert_has(
        &p.turn(4).prompt,
        &["Tried glue.", "Used screws.", "SPLINTERS"],
    );
    assert_has(&p.calls("review")[1].prompt, &["On attempt 3: SPLINTERS"]);
    for turn in [4, 5] {
        assert_lacks(&p.turn(turn).prompt, &["-FAULT"]);
    }
    assert_lacks(&p.calls("review")[2].prompt, &["SPLINTERS"]);
}

#[test]
fn a_lesson_has_the_fault_and_its_cure_and_the_commit_describes_the_change() {
    let p = after_four_attempts();
    let memory = p.read(".ralph/agent/memories.md");
    let lessons = [
        "SECOND-FAULT. What cured it: Used screws.",
        "SPLINTERS. What cured it: Sanded it.",
    ];
    assert_has(&memory, &lessons);
    assert_lacks(&memory, &["Tried glue", "1 check failed"]);

    let message = p.git(&["log", "-1", "--format=%b", "HEAD^"]);
    assert_has(&message, &["Built the table.", "Sanded it."]);
    assert_lacks(&message, &["Tried glue."]);
}

#[test]
fn a_later_turn_may_describe_the_whole_change_itself() {
    let p = Project::new();
    p.stories(1).agent(
        r"work; if first_time; then echo 'Laid bricks.'; exit; fi
          asked 'Whole change:' && printf 'Fixed a typo.\n\nWhole change: A brick wall.\n'; claim",
    );
    p.run(&[]).exits(DONE);
    let message = p.git(&["log", "-1", "--format=%b"]);
    assert!(
        message.trim().starts_with("A brick wall.\n\nRalph-"),
        "{message}"
    );
}

#[test]
fn a_lesson_without_a_cure_goes_once_the_story_is_done() {
    let p = Project::with_one_attempt(1);
    p.agent("work; first_time && echo 'error: LOOSE' > broken; claim");
    p.run(&[]).exits(BLOCKED);
    assert_has(
        &p.read(".ralph/agent/memories.md"),
        &["LOOSE. Nothing has cured it yet."],
    );
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_has(&p.turn(2).prompt, &["LOOSE", "set aside"]);
    assert_lacks(
        &p.read(".ralph/agent/memories.md"),
        &["Nothing has cured it"],
    );
}

#[test]
fn a_gate_that_was_red_before_the_run_is_not_mentioned_once_it_passes() {
    let p = Project::new();
    p.stories(1).write("broken", "OLD-FAULT").reviewed_agent(
        "rm -f broken; work; claim",
        "if first_time; then verdict fail; else verdict pass; fi",
    );
    p.run(&[]).exits(DONE);
    assert_has(&p.turn(1).prompt, &["OLD-FAULT"]);
    assert_lacks(&p.turn(2).prompt, &["OLD-FAULT", "were failing before"]);
}

#[test]
fn an_early_failure_is_shown_whole_and_the_full_log_can_be_read() {
    let p = Project::new();
    p.stories(1).agent(
        r#"work; if first_time; then
            { printf 'FAIL: test_cart\nTraceback (most recent call last):\n  File "cart.py", line 3\nValueError: EARLY\n\n'
              seq -f 'src/file%g.py    100%%' 20000; } > broken
        else
            rm broken; note lines "$(grep -c src/file "$(sed -n 's/.*the full log is `\(.*\)`.*/\1/p' "$PROMPT")")"
        fi; claim"#,
    );
    p.run(&[]).exits(DONE);
    assert_has(
        &p.turn(2).prompt,
        &["FAIL: test_cart\nTraceback", "line 3\nValueError: EARLY"],
    );
    assert_eq!(p.await_note("lines"), "20000");
}

#[test]
fn an_implementer_that_was_stopped_by_vote_gets_the_members_reasons() {
    let p = Project::new();
    p.stories(1)
        .members(["vote approve IN-CIRCLES"; 3])
        .agent("first_time && hang; work; claim");
    p.start().await_note("hanging");
    p.ok(&["committee", "propose", "kill", "--reason", "a bad feeling"]);
    assert_has(&p.turn(2).prompt, &["voted for that: IN-CIRCLES"]);
}

#[test]
fn the_cure_is_the_turn_after_which_the_gate_passed() {
    let p = Project::new();
    p.stories(1).agent(
        r"work; case $RALPH_ATTEMPT in
            1) printf 'Testing\n── Failure (tax.R:3): ODD-SHAPE ──\n1 failed\n' > broken; claim ;;
            2) echo 'Waited longer, in vain.' ;;
            3) rm broken; echo 'Rounded it.'; claim ;;
        esac",
    );
    p.run(&[]).exits(DONE);
    assert_has(&p.turn(2).prompt, &["ODD-SHAPE"]);
    assert_has(
        &p.read(".ralph/agent/memories.md"),
        &["What cured it: Rounded it."],
    );
}
