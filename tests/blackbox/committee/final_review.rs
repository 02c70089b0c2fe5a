//! The final review: before a run ends, each member reads the whole branch.

use ralph_ipc::DaemonKind;
use serde_json::Value;

use crate::support::*;

/// Beta asks for the file `fixed` until it is there.
const UNTIL_FIXED: &str = "if [ $RALPH_MEMBER = beta ] && [ ! -e fixed ]; then propose repair 'Add fixed'; else all_clear; fi";
const IMPLEMENTER: &str = "if asked 'Your job: a repair'; then touch fixed; fi; work; claim";

fn reviewed(ballots: [&str; 3], patrol: &str) -> Project {
    let p = Project::new();
    p.stories(1)
        .agent(IMPLEMENTER)
        .patrolling_members(ballots, patrol);
    p
}

fn needs(p: &Project) -> Vec<Value> {
    p.newest()["needs"].as_array().unwrap().clone()
}

#[test]
fn a_repair_goes_through_a_vote_and_the_gates_and_is_read_again() {
    let p = reviewed(["vote approve"; 3], UNTIL_FIXED);
    p.agent(&format!(
        "asked 'Your job: a repair' && first_time && touch broken || rm -f broken; {IMPLEMENTER}"
    ));
    p.run(&[]).exits(DONE).says(&["final review, round 2"]);
    assert!(p.has("fixed") && !p.ever_committed("broken") && needs(&p).is_empty());
    assert_eq!(p.outcomes(), ["repair passed"]);
    let patrols = p.calls("patrol");
    assert_eq!(patrols.len(), 6);
    assert_has(
        &patrols[0].prompt,
        &["# The final review", "+by process", "Part 1"],
    );
}

#[test]
fn a_member_who_is_never_content_gets_two_repairs_and_then_the_inbox() {
    let p = reviewed(["vote approve"; 3], "propose repair 'Add fixed'");
    p.run(&[]).exits(DONE);
    assert_eq!((p.turns().len(), p.calls("patrol").len()), (3, 9));
    assert_eq!(p.outcomes(), ["repair passed"; 2]);
    let [need] = &needs(&p)[..] else {
        panic!("{:?}", needs(&p))
    };
    assert_eq!(
        [&need["kind"], &need["instructions"]],
        ["disputed", "Add fixed"]
    );

    p.ok(&["repair", "Add\n  fixed"]);
    let [need] = &needs(&p)[..] else {
        panic!("{:?}", needs(&p))
    };
    assert_has(&need["text"].to_string(), &["waits for the run to go on"]);
}

#[test]
fn a_rejection_settles_a_repair_and_a_split_vote_does_not() {
    for (ballots, disputed) in [
        (["vote reject", "vote approve", "vote reject"], 0),
        (["vote reject", "vote approve", "vote abstain"], 1),
    ] {
        let p = reviewed(ballots, UNTIL_FIXED);
        p.run(&[]).exits(DONE);
        assert_eq!((p.turns().len(), needs(&p).len()), (1, disputed));
    }
}

#[test]
fn a_blocked_run_is_reviewed_too_but_not_twice_for_the_same_work() {
    let p = reviewed(["vote approve"; 3], "propose stop 'I am bored'");
    p.stories(2)
        .agent("on S2 && { give_up 'no key'; exit; }; work; claim");
    p.run(&[]).exits(BLOCKED);
    p.ok(&["resume"]);
    p.ralph(&["wait"]).exits(BLOCKED);
    assert_eq!(p.calls("patrol").len(), 3);
    p.await_applied("resume");
    assert_eq!(p.outcomes(), ["resume override"]);
}

#[test]
fn members_who_fail_hold_no_run_up_and_it_can_be_turned_off() {
    let p = reviewed(["vote approve"; 3], "exit 7");
    p.run(&[]).exits(DONE);
    assert_eq!(p.newest()["final_review"]["rounds"], 1);

    let p = reviewed(["vote approve"; 3], UNTIL_FIXED);
    p.set("committee.final_review", false).run(&[]).exits(DONE);
    assert!(p.newest()["final_review"].is_null() && !p.has("fixed"));
}

#[test]
fn a_pause_a_stop_or_a_crash_in_the_review_skips_none_of_it() {
    let interruptions: [fn(&Project); 3] = [
        |p| drop(p.ok(&["pause"])),
        |p| drop(p.ok(&["stop"])),
        |p| p.crash(&DaemonKind::BOTH),
    ];
    for interrupt in interruptions {
        let p = reviewed(
            ["vote approve"; 3],
            &format!("note reading; await_file $SCRATCH/released; {UNTIL_FIXED}"),
        );
        p.start().await_note("reading");
        assert_has(&p.run_reason(), &["final review"]);
        interrupt(&p);
        p.ok(&["resume"]);
        p.finish().exits(DONE);
        assert!(p.has("fixed"));
    }
}

#[test]
fn an_implementer_hears_why_a_checkpoint_was_rolled_back() {
    let p = Project::new();
    p.members(["vote approve 'it hard-codes the rate'"; 3])
        .stories(3);
    p.agent("on S3 && first_time && linger; work; claim")
        .start_lingering();
    p.ok(&[
        "committee",
        "propose",
        "rollback",
        "--to",
        "S1",
        "--reason",
        "S2 is wrong",
    ]);
    p.await_applied("rollback");
    p.finish().exits(DONE);
    assert_eq!(p.turn(4).story, "S2");
    assert_has(
        &p.turn(4).prompt,
        &["S2 is wrong", "it hard-codes the rate"],
    );
}

#[test]
fn a_failed_repair_stands_until_it_is_tried_again() {
    let p = reviewed(["vote approve"; 3], UNTIL_FIXED);
    p.stories(2).agent(&format!(
        "if on S2 && first_time story; then give_up 'A or B?'
         elif asked 'Your job: a repair' && first_time repair; then echo 'C) here D) there'; give_up 'Where?'
         else {IMPLEMENTER}; fi"
    ));
    p.run(&[]).exits(BLOCKED);
    p.set("committee.final_review", false)
        .commit("Review no more");
    p.ralph(&["answer", "--story", "S2", "A"]).exits(BLOCKED);
    p.ok(&["inbox"])
        .says(&["This repair has failed: Add fixed", "C) here"]);
    p.ok(&["resume"]);
    p.ralph(&["wait"]).exits(DONE);
    assert!(p.has("fixed") && needs(&p).is_empty());
}

#[test]
fn a_dispute_outlives_a_round_that_its_member_missed() {
    let p = reviewed(
        ["if asked 'Add fixed' && ! asked 'Proposed by gamma'; then vote approve; else vote abstain; fi";
            3],
        &format!(
            "if [ $RALPH_MEMBER = gamma ]; then [ -e fixed ] && exit 1; propose repair 'Quote the input'; else {UNTIL_FIXED}; fi"
        ),
    );
    p.run(&[]).exits(DONE);
    assert!(p.has("fixed"));
    assert_eq!(needs(&p)[0]["instructions"], "Quote the input");
}

#[test]
fn the_members_read_what_earlier_runs_left_on_the_branch() {
    let p = reviewed(["vote approve"; 3], "all_clear");
    p.stories(2).run(&["-m", "1"]).exits(LIMIT);
    p.run(&[]).exits(DONE);
    assert_has(
        &p.calls("patrol")[0].prompt,
        &["+++ b/S1.txt", "+++ b/S2.txt"],
    );
    p.ok(&["report"])
        .says(&["check before you merge", "the work of an earlier run"]);
    p.ok(&["diff"]).says(&["S1.txt", "S2.txt"]);
}

#[test]
fn an_answer_does_not_wait_for_the_review() {
    let p = reviewed(["vote approve"; 3], "[ -e S2.txt ] || hang; all_clear");
    p.stories(2)
        .agent("on S2 && first_time && { give_up 'A or B?'; exit; }; work; claim");
    p.start().await_note("hanging");
    p.ralph(&["answer", "--story", "S2", "A"])
        .exits(DONE)
        .says(&["put off"]);
    assert_eq!(p.newest()["final_review"]["rounds"], 1);
}

#[test]
fn a_member_that_works_again_leaves_the_inbox() {
    let p = reviewed(
        ["vote approve"; 3],
        "noted login || { echo 'Invalid API key. Please run /login' >&2; exit 1; }; all_clear",
    );
    p.agent("linger; work; claim").start_lingering();
    p.ok(&["committee", "wake"]);
    until("each member's need", || needs(&p).len() == 3);
    p.note("login");
    until("the needs to go", || {
        p.ok(&["committee", "wake"]);
        needs(&p).is_empty()
    });
}
