//! `ralph stories` and `ralph diff`, for work in every state.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// Returns one field of every story.
fn column(p: &Project, field: &str) -> Vec<Value> {
    let rows: Vec<Value> = p.ok(&["stories", "--json"]).json();
    rows.iter().map(|row| row[field].clone()).collect()
}

#[test]
fn stories_and_their_counts_agree_and_each_has_its_own_diff() {
    let p = Project::new();
    p.ok(&["stories"]).says(&["no runs"]);
    p.ralph(&["diff"]).exits(ERROR).says(&["no run"]);
    p.stories(5)
        .story(3, "dependsOn", json!(["S2"]))
        .story(4, "dependsOn", json!(["S3"]))
        .agent(
            "work; rm -f broken; first_time && touch broken
             if on S2; then give_up 'which key?'; else claim; fi",
        );
    let counts = "2 of 5 stories done, 1 blocked, 2 waiting";
    p.run(&[]).exits(BLOCKED);
    p.ok(&["shutdown"]);

    assert_eq!(
        column(&p, "state"),
        ["done", "blocked", "waiting", "waiting", "done"]
    );
    assert_eq!(column(&p, "attempts"), [2, 1, 0, 0, 1]);
    assert_eq!(column(&p, "commit")[4], p.head());
    for command in ["stories", "status", "report"] {
        let text = p.ok(&[command]).says(&[counts, "ralph diff"]).text();
        assert_lacks(&text, &["refs/ralph"]);
    }

    let files = |story: &[&str]| {
        let patch = p.ok(&[&["diff"], story].concat()).stdout;
        ["S1", "S2", "S5"].map(|id| patch.contains(&format!("+++ b/{id}.txt")))
    };
    assert_eq!(files(&[]), [true, false, true]);
    assert_eq!(files(&["S1"]), [true, false, false]);
    assert_eq!(files(&["S2"]), [false, true, false]);
    p.ok(&["diff", "S2", "--stat"]).says(&["S2.txt | 1 +"]);
    let none = p.ok(&["diff", "S3"]);
    assert_eq!(none.says(&["S3 has changed nothing"]).stdout, "");
    p.ralph(&["diff", "S9"])
        .exits(ERROR)
        .says(&["no story `S9`", "ralph stories"]);
    assert!(p.status()["executor"].is_null());
}

#[test]
fn a_piped_diff_is_whole_and_git_applies_it() {
    let p = Project::new();
    p.stories(1).write("old.txt", "one\ntwo\nthree\n").agent(
        r#"seq 300000 > long.txt; printf '\0\1\2' > image.bin; printf 'caf\351\r\n\033[2J' > latin.txt
           mv old.txt new.txt; chmod +x new.txt; claim"#,
    );
    p.run(&[]).exits(DONE);
    let patch = p.ralph_command(&["diff"]).output().unwrap().stdout;
    fs::write(p.scratch("patch"), patch).unwrap();
    p.git(&["switch", "--quiet", "main"]);
    p.git(&["apply", "--index", p.scratch("patch").to_str().unwrap()]);
    assert_eq!(
        p.git(&["write-tree"]),
        p.git(&["rev-parse", "ralph/work^{tree}"])
    );
}

#[test]
fn work_that_has_left_the_branch_is_still_shown() {
    let p = Project::new();
    p.stories(3).agent("work; claim").run(&[]).exits(DONE);
    p.ok(&["rollback", "--to", "S2"]);
    p.ok(&["drop", "S1"]);
    assert_eq!(column(&p, "state"), ["dropped", "done", "open"]);
    for story in ["S1", "S3"] {
        p.ok(&["diff", story])
            .says(&[&format!("+++ b/{story}.txt"), "taken off the branch"]);
    }
    let whole = p.ok(&["diff"]).says(&["+++ b/S2.txt"]).text();
    assert_lacks(&whole, &["+++ b/S1.txt", "+++ b/S3.txt"]);
}

#[test]
fn work_in_flight_is_shown_as_it_was_last_seen() {
    let p = Project::new();
    p.stories(1)
        .agent("if first_time; then linger; touch first; else touch second; hang; fi");
    p.start_lingering();
    assert_eq!(column(&p, "state"), ["running"]);
    p.ok(&["diff", "S1"]).says(&["until its turn ends"]);
    p.note("released").await_note("hanging");
    p.ok(&["diff", "S1"]).says(&["b/first", "unfinished"]);
    p.ok(&["stop"]);
    p.ok(&["diff", "S1"]).says(&["b/first", "b/second"]);
}

#[test]
fn stories_that_are_built_side_by_side_have_only_their_own_files() {
    let p = Project::new();
    p.stories(3)
        .set("parallel", 3)
        .agent("work; meet 3; if on S3; then give_up why; else claim; fi");
    p.run(&[]).exits(BLOCKED);
    for story in ["S1", "S2", "S3"] {
        let stat = p.ok(&["diff", "--stat", story]).stdout;
        let has = |other: &&str| stat.contains(&format!("{other}.txt"));
        assert_eq!(
            Vec::from_iter(["S1", "S2", "S3"].into_iter().filter(has)),
            [story]
        );
    }
}

#[test]
fn work_that_was_pruned_is_said_to_be_gone() {
    let p = Project::new();
    p.stories(1).agent("work; give_up why");
    p.run(&[]).exits(BLOCKED);
    p.git(&["gc", "--quiet", "--prune=now"]);
    p.ok(&["diff", "S1"]).says(&["+++ b/S1.txt"]);
    p.ok(&["gc", "--older-than", "0", "--blocked"]);
    p.git(&["gc", "--quiet", "--prune=now"]);
    p.ralph(&["diff", "S1"])
        .exits(ERROR)
        .says(&["no longer has this work", "ralph gc"]);
}

#[test]
fn a_blocked_storys_patch_has_its_work_alone_and_applies_to_the_checkout() {
    let p = Project::new();
    p.stories(1).agent("work; give_up why").commit("Begin");
    p.git(&["rm", "--quiet", "--cached", "ralph.yml", "prd.json"]);
    p.git(&["commit", "--quiet", "--message", "Track neither"]);
    p.ralph(&["run"]).exits(BLOCKED);
    p.write(p.scratch("patch"), p.ok(&["diff", "S1"]).stdout);
    p.git(&["apply", p.scratch("patch").to_str().unwrap()]);
    assert!(p.has("S1.txt"));
}

#[test]
fn an_attempt_that_was_rolled_back_in_mid_turn_is_shown() {
    let p = Project::new();
    p.stories(1)
        .agent("if first_time; then touch half; linger; else give_up why; fi");
    p.start_lingering();
    p.ok(&["rollback", "--attempt"]);
    p.finish().exits(BLOCKED);
    p.ok(&["diff", "S1"]).says(&["b/half", "rolled back"]);
}
