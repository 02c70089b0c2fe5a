//! `ralph accept`: a person takes work that was refused over its changes to tests.

use crate::support::*;

const CHECK: &str =
    "for file in tests/test_*.sh; do sh $file || exit 1; done; ! cat broken 2>/dev/null\n";

/// The first attempt at S1 deletes a test, and is rolled back by rule. Every other turn runs `others`.
fn with_deleted_test(stories: usize, others: &str) -> Project {
    let p = Project::new();
    for name in ["old", "kept"] {
        p.write(
            format!("tests/test_{name}.sh"),
            format!("test_{name}() {{\n  true\n}}\ntest_{name}\n"),
        );
    }
    p.write("check.sh", CHECK)
        .gate("sh check.sh")
        .set("limits.attempts", 1);
    p.stories(stories).agent(&format!(
        "if on S1 && first_time; then rm tests/test_old.sh; echo 'Dropped the old API.'; else {others}; fi; work; claim"
    ));
    p
}

fn need_kinds(p: &Project) -> Vec<String> {
    let needs = p.newest()["needs"].take();
    let kinds = needs
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["kind"].as_str().unwrap());
    kinds.map(str::to_owned).collect()
}

#[test]
fn accepted_work_is_committed_on_top_of_later_stories_with_no_turn_and_no_vote() {
    for lanes in [1, 2] {
        let p = with_deleted_test(2, ":");
        p.set("parallel", lanes).run(&[]).exits(BLOCKED);
        assert_eq!(need_kinds(&p), ["set_aside"]);
        p.ok(&["shutdown"]);
        p.git(&["gc", "--quiet", "--prune=now"]);

        p.ok(&["accept", "S1", "--reason", "the API is gone"])
            .says(&["S1 is done, in commit", "2 of 2"]);
        assert_eq!(p.checkpoints(), ["S2", "S1"]);
        assert_eq!(p.marked(), ["S1", "S2"]);
        assert!(p.has("S2.txt") && !p.has("tests/test_old.sh") && p.uncommitted().is_empty());
        assert_has(
            &p.git(&["log", "-1"]),
            &["Accepted by", "the API is gone", "Dropped the old API."],
        );
        p.await_applied("accept");
        assert_eq!(p.outcomes(), ["rollback passed", "accept override"]);
        assert_eq!((p.turns().len(), need_kinds(&p).len()), (2, 0));
        p.ralph(&["accept", "S1"]).exits(ERROR).says(&["is done"]);
    }
}

#[test]
fn the_gates_must_still_pass() {
    let p = with_deleted_test(
        2,
        "echo '[ -e tests/test_old.sh ]' > tests/test_needs_old.sh",
    );
    p.run(&[]).exits(BLOCKED);
    let head = p.head();
    p.ralph(&["accept", "S1"])
        .exits(ERROR)
        .says(&["was not committed", "gate `check`"]);
    p.ralph(&["wait"]).exits(BLOCKED);
    assert_eq!((p.head(), p.turns().len()), (head, 2));
    assert!(p.has("tests/test_old.sh") && p.uncommitted().is_empty());
    assert_eq!(need_kinds(&p), ["blocked"]);
}

#[test]
fn work_that_conflicts_with_a_later_story_is_not_taken_in_part() {
    let p = with_deleted_test(2, "echo theirs > S1.txt");
    p.run(&[]).exits(BLOCKED);
    p.ralph(&["accept", "S1"])
        .exits(ERROR)
        .says(&["was not committed", "S1.txt"]);
    p.ralph(&["wait"]).exits(BLOCKED);
    assert!(p.has("tests/test_old.sh") && p.checkpoints() == ["S2"]);
}

#[test]
fn accepting_ends_the_attempt_that_was_to_replace_the_work_and_saves_its_files() {
    let p = with_deleted_test(1, "touch second-try; linger");
    let second = p.set("limits.attempts", 3).start_lingering();
    p.ok(&["accept", "S1"]).says(&["S1 is done"]);
    assert!(!is_alive(second.pid) && !p.has("tests/test_old.sh"));
    assert!(p.is_saved("second-try") && !p.has("second-try"));
    assert_eq!(p.run_state(), "done");
}

#[test]
fn accepted_work_waits_for_the_story_in_flight() {
    let p = with_deleted_test(2, "linger");
    let other = p.start_lingering();
    p.ok(&["accept", "S1"]).says(&["as soon as"]);
    p.ralph(&["accept", "S1"])
        .exits(ERROR)
        .says(&["accepted already"]);
    assert!(is_alive(other.pid));
    p.finish().exits(DONE);
    assert_eq!(p.checkpoints(), ["S2", "S1"]);
}

fn accept_with_a_crash_at(boundary: usize) -> Option<String> {
    let p = with_deleted_test(2, ":");
    p.run(&[]).exits(BLOCKED);
    p.ok(&["shutdown"]);
    p.fail_at(boundary).ok(&["accept", "S1"]);
    p.ralph(&["wait"]).exits(DONE);
    assert_eq!(p.checkpoints(), ["S2", "S1"]);
    assert!(!p.has("tests/test_old.sh") && p.uncommitted().is_empty() && p.turns().len() == 2);
    p.failed_at()
}

#[test]
fn a_crash_loses_no_acceptance() {
    assert!(sweep(2, 7, accept_with_a_crash_at).len() > 1);
}

#[test]
#[ignore = "takes minutes"]
fn a_crash_at_every_boundary_loses_no_acceptance() {
    assert!(sweep(1, 1, accept_with_a_crash_at).len() > 10);
}

#[test]
fn a_reviewers_objection_is_shown_before_and_after_the_work_is_accepted() {
    let p = with_deleted_test(1, ":");
    p.reviewed_agent(
        "rm tests/test_old.sh; claim",
        "verdict fail 'it logs the password'",
    );
    p.run(&[]).exits(BLOCKED);
    p.ok(&["inbox"]).says(&[
        "tests/test_old.sh",
        "The reviewer failed it: it logs the password",
    ]);
    p.write("check.sh", CHECK.to_owned() + "# mine\n");
    p.ok(&["accept", "S1"])
        .says(&["it logs the password", "Your own changes to check.sh"]);
    p.ok(&["report"]).says(&[
        "check before you merge",
        "suspect test change",
        "it logs the password",
    ]);
}

#[test]
fn an_answer_tells_the_agent_where_refused_work_is() {
    for tries_to_accept in [false, true] {
        let p = with_deleted_test(2, "echo theirs > S1.txt");
        p.run(&[]).exits(BLOCKED);
        if tries_to_accept {
            p.ralph(&["accept", "S1"]).exits(ERROR);
            p.ralph(&["wait"]).exits(BLOCKED);
        }
        p.ralph(&["answer", "--story", "S1", "Keep the test"]);
        let prompt = p.turn(3).prompt;
        assert_has(&prompt, &["git show refs/ralph/", "s1-undone"]);
        assert_lacks(&prompt, &["None", "Its agent gave up"]);
    }
}

#[test]
fn a_later_draft_and_the_work_that_was_set_aside_each_have_their_diff() {
    let p = with_deleted_test(1, "touch draft; give_up 'A or B?'; exit");
    p.set("limits.attempts", 3).run(&[]).exits(BLOCKED);
    assert_eq!(need_kinds(&p), ["question", "set_aside"]);
    assert_lacks(
        &p.ok(&["diff", "S1"]).says(&["b/draft"]).stdout,
        &["test_old"],
    );
    assert_lacks(
        &p.ok(&["diff", "--set-aside", "S1"])
            .says(&["test_old"])
            .stdout,
        &["b/draft"],
    );
}
