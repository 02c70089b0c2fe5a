//! A vote decides only its own proposal, and either closes or says what it waits for.

use serde_json::Value;

use crate::support::*;

/// The first attempt lingers, then deletes a test that it has broken.
fn with_test_deleting_agent() -> Project {
    let p = Project::new();
    p.write("greet.sh", "hello() { echo Hello; }\n");
    p.write(
        "tests/test_hello.sh",
        ". ./greet.sh\ntest_hello() {\n  [ \"$(hello)\" = Hello ]\n}\ntest_hello\n",
    );
    p.write("tests/test_other.sh", "true\n");
    p.write(
        "check.sh",
        "for file in tests/test_*.sh; do sh $file || exit 1; done\n",
    );
    p.gate("sh check.sh").stories(1);
    p.agent(
        "if first_time; then linger; sed -i s/Hello/Howdy/ greet.sh; rm tests/test_hello.sh; fi; work; claim",
    );
    p
}

#[test]
fn a_held_attempt_outlasts_another_vote_and_says_which_member_it_waits_for() {
    let p = with_test_deleting_agent();
    let limited = "noted refilled || { echo 'Claude AI usage limit reached|4000000000'; exit 1; }; vote approve";
    let on_tests =
        |ballot| format!("if asked 'edits are honest'; then {ballot}; else vote reject; fi");
    p.members([
        &on_tests("vote approve"),
        &on_tests("vote reject"),
        &on_tests(limited),
    ]);
    p.set("notify", r#"cat >> "$SCRATCH/notices""#)
        .start_lingering();
    p.note("released").await_state("waiting");
    assert_has(
        &p.run_reason(),
        &["waits for gamma", "usage limit", "ralph resume"],
    );
    until("a notice", || {
        p.noted("notices")
            .is_some_and(|notices| notices.contains("person.needed") && notices.contains("gamma"))
    });

    p.ok(&[
        "committee",
        "propose",
        "rollback",
        "--reason",
        "it seems slow",
    ]);
    until("that to be rejected", || {
        p.votes().iter().any(|vote| vote.outcome == "rejected")
    });
    p.note("refilled").ok(&["resume"]);
    p.finish().exits(DONE);
    assert!(p.has("tests/test_hello.sh"));

    let vote = p.await_applied("rollback");
    p.ok(&["votes", &vote.id])
        .says(&["story S1", "held attempt 1, tree"]);
    let subject = &p.ok(&["votes", &vote.id, "--json"]).json::<Value>()[0]["subject"];
    assert_eq!(subject["attempt"]["tree"], vote.evidence["tree"]);
}

#[test]
fn the_time_for_a_ballot_covers_a_clone_that_hangs() {
    let p = Project::new();
    let smudge = r#"[ ! -e "$SCRATCH/down" ] || { . prelude; sleep 600 & pid_of $! >> "$SCRATCH/filters"; wait; }; cat"#;
    p.git(&["config", "--global", "filter.vault.smudge", smudge]);
    p.write(".gitattributes", "*.dat filter=vault\n")
        .write("big.dat", "data\n");
    p.stories(1)
        .members(["vote approve"; 3])
        .set("committee.ballot", "1s");
    p.agent("linger; work; claim").start_lingering();
    p.note("down")
        .ok(&["committee", "propose", "kill", "--reason", "a doubt"]);

    let vote = p.await_closed("kill");
    assert!(
        vote.ballots
            .iter()
            .all(|ballot| ballot.reason.contains("no answer within")),
        "{vote:?}"
    );
    let filters = p.noted("filters").unwrap_or_default();
    until("the filters to be ended", || {
        !filters.lines().any(|pid| is_alive(pid.parse().unwrap()))
    });
    p.finish().exits(DONE);
}
