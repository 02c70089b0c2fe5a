//! `ralph answer --story`: a blocked story reopens with its draft, while the others go on.

use ralph_ipc::DaemonKind;
use serde_json::{Value, json};

use crate::support::*;

/// S1 asks, and is done once it has both its draft and the answer. Other stories run `others`.
fn asking(stories: usize, others: &str) -> Project {
    let p = Project::new();
    p.write("shared.txt", "old\n").stories(stories).agent(&format!(
        r#"if ! on S1; then {others}; work; claim
        elif asked 'Take B'; then [ -e draft.txt ] && work && claim
        else echo half > draft.txt; echo mine > shared.txt; printf 'There are two ways:\nA) cents\nB) floats\n'; give_up 'A or B?'; fi"#
    ));
    p
}

fn needs(p: &Project) -> Vec<Value> {
    p.newest()["needs"].as_array().unwrap().clone()
}

#[test]
fn a_question_is_notified_whole_and_answered_in_mid_run() {
    for lanes in [1, 2] {
        let p = asking(2, "linger");
        let notices = p.scratch("notices");
        p.set("parallel", lanes)
            .set("notify", format!("cat >> {}", notices.display()));
        let other = p.start_lingering();
        until("the notice", || {
            p.noted("notices")
                .is_some_and(|it| it.contains("ralph answer --story S1"))
        });
        assert_has(&p.await_note("notices"), &["B) floats", "A or B?"]);
        assert_eq!(
            needs(&p)[0]["text"],
            "There are two ways:\nA) cents\nB) floats\n\nA or B?"
        );

        p.ok(&["answer", "--story", "S1", "--detach", "Take B"])
            .says(&["reopened S1 with its draft"]);
        assert!(is_alive(other.pid) && needs(&p).is_empty());
        p.finish().exits(DONE);
        assert_eq!(
            [p.read("draft.txt"), p.read("shared.txt")],
            ["half\n", "mine\n"]
        );
        let last = p
            .calls("implement")
            .into_iter()
            .rfind(|it| it.story == "S1");
        assert_has(
            &last.unwrap().prompt,
            &["Take B", "B) floats", "draft was put back"],
        );
        let entry = p.await_applied("answer");
        assert!(
            entry.reason == "Take B" && !entry.proposer.is_empty(),
            "{entry:?}"
        );
    }
}

#[test]
fn an_answer_continues_an_ended_run_for_that_story_alone_even_after_git_gc() {
    let p = asking(
        3,
        "on S2 && { give_up 'no key'; exit; }; echo theirs > shared.txt",
    );
    p.run(&[]).exits(BLOCKED);
    p.ok(&["shutdown"]);
    p.git(&["gc", "--quiet", "--prune=now"]);
    p.ralph(&["answer", "--story", "S1", "Take B"])
        .exits(BLOCKED);
    assert_eq!(p.turns(), ["S1", "S2", "S3", "S1"]);
    assert_eq!(p.checkpoints(), ["S3", "S1"]);
    assert_eq!(
        [p.read("draft.txt"), p.read("shared.txt")],
        ["half\n", "theirs\n"]
    );
    assert_has(
        &p.turn(4).prompt,
        &["Other work has since changed", "shared.txt"],
    );
}

#[test]
fn an_answer_leaves_a_pause_in_place() {
    let p = asking(2, "linger");
    p.start_lingering();
    p.ok(&["pause"]);
    p.ok(&["answer", "--story", "S1", "Take B"])
        .says(&["still paused"]);
    assert_eq!(p.run_state(), "paused");
    p.ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn an_answer_outlives_a_crash_of_both_daemons() {
    let p = asking(2, "linger");
    p.start_lingering();
    p.ok(&["answer", "--story", "S1", "--detach", "Take B"]);
    p.crash(&DaemonKind::BOTH);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.read("draft.txt"), "half\n");
}

#[test]
fn a_wrong_answer_changes_nothing_and_an_agent_can_give_none() {
    let p = asking(
        4,
        "on S2 || { ralph answer --story S1 --detach 'Take B' 2> $SCRATCH/said; ralph accept S1 2>> $SCRATCH/said; linger; }",
    );
    p.story(4, "dependsOn", json!(["S1"])).start_lingering();
    assert_eq!(p.await_note("said").matches("error:").count(), 2);
    let asked = needs(&p);
    let long = "x".repeat(8_001);
    for (story, text, why) in [
        ("S9", "Take B", "no story"),
        ("S2", "Take B", "is done"),
        ("S3", "Take B", "is not blocked"),
        ("S4", "Take B", "only waits for"),
        ("S1", "\u{1b}[0m", "is empty"),
        ("S1", &long, "8000 bytes"),
    ] {
        p.ralph(&["answer", "--story", story, "--detach", text])
            .exits(ERROR)
            .says(&[why]);
    }
    p.ralph(&["answer", "Take B"])
        .exits(ERROR)
        .says(&["--story"]);
    p.ralph(&["accept", "S1"])
        .exits(ERROR)
        .says(&["no work that was set aside"]);
    p.ralph(&[
        "committee",
        "propose",
        "accept",
        "--story",
        "S1",
        "--reason",
        "why not",
    ])
    .says(&["only a person"]);
    assert_eq!(needs(&p), asked);

    p.ok(&["answer", "--story", "S1", "--detach", "Take B"]);
    p.ralph(&["answer", "--story", "S1", "--detach", "Take A"])
        .exits(ERROR)
        .says(&["answered already"]);
    p.finish().exits(DONE);
    assert!(
        p.calls("implement")
            .iter()
            .all(|it| !it.prompt.contains("Take A"))
    );
}

#[test]
fn guidance_is_in_the_vote_log_with_its_undo() {
    let p = asking(2, "linger");
    p.start_lingering();
    p.ok(&["guide", "--story", "S2", "Use tabs"]);
    let entry = p.await_applied("guide");
    assert_eq!([entry.reason, entry.outcome], ["Use tabs", "override"]);
    p.ok(&["votes", &entry.id])
        .says(&["guidance for S2", "ralph guide --remove"]);
}

#[test]
fn a_question_does_not_clear_a_test_that_failed_before_it() {
    let p = Project::new();
    p.write("tests/test_old.sh", "true\n").write(
        "check.sh",
        "n=0; for file in tests/*.sh; do n=$((n+1)); sh $file && echo \"ok $n - $file\" || { echo \"not ok $n - $file\"; bad=1; }; done; echo 1..$n; exit ${bad:-0}\n",
    );
    p.gate("sh check.sh").stories(1).agent(
        "if first_time red; then work; echo false > tests/test_new.sh; claim
         elif first_time question; then give_up 'A or B?'
         else rm -f tests/test_new.sh; work; claim; fi",
    );
    p.run(&[]).exits(BLOCKED);
    p.ralph(&["answer", "--story", "S1", "A"]).exits(DONE);
    assert_has(&p.await_applied("rollback").reason, &["refused attempt"]);
}

#[test]
fn a_merge_ends_the_chance_to_answer_and_a_task_on_top_of_the_branch_does_not() {
    let p = asking(2, ":");
    p.run(&[]).exits(BLOCKED);
    p.run(&["Fix the typo"]).exits(DONE);
    let command = || p.ok(&["inbox", "--json"]).json::<Value>()[0]["command"].to_string();
    assert_has(&command(), &["ralph answer"]);
    p.git(&["switch", "-q", "main"]);
    p.git(&["merge", "-q", "ralph/work"]);
    assert_has(&command(), &["ralph inbox --dismiss"]);
}
