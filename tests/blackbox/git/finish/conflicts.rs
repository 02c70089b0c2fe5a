//! What a replay leaves for the agent: conflicts, and gates that are red only on the base.

use super::*;

const CLASH: &str = "test ! -e S1.txt || test ! -e clash || test -e fixed";

#[test]
fn a_conflict_is_resolved_in_its_own_commit_and_markers_are_refused() {
    let p = Project::new();
    done(
        &p,
        "note saw \"$(cat shared.txt)\"; echo learnt >> progress.txt
        first_time || printf 'theirs\\nwork\\n' > shared.txt; claim",
    );
    p.write("shared.txt", "theirs\n").commit("Their work");
    p.ok(MERGE);

    assert_eq!(
        p.noted("saw").unwrap().trim(),
        "<<<<<<< base\ntheirs\n=======\nwork\n>>>>>>> work"
    );
    let turns = p.calls("implement");
    assert_eq!(turns.len(), 4);
    assert_has(
        &turns[2].prompt,
        &["resolve its conflicts", "shared.txt", "(S1)"],
    );
    assert_has(&turns[3].prompt, &["conflict markers in shared.txt"]);
    assert_eq!(subjects(&p, "main")[2..], subjects(&p, "ralph/work")[1..]);
    assert_eq!(p.git(&["show", "main^:shared.txt"]), "theirs\nwork");
    assert_lacks(&p.git(&["log", "-p", "main"]), &["<<<<<<<", "progress.txt"]);
    assert_nothing_is_left(&p);
    p.ok(MERGE).says(&["nothing to do"]);
}

#[test]
fn a_conflict_that_is_resolved_to_nothing_still_counts_as_merged() {
    let p = Project::new();
    p.write("shared.txt", "start\n")
        .agent("if first_time; then echo work; else echo theirs; fi > shared.txt; claim");
    p.run(&["Do the work"]).exits(DONE);
    p.git(&["switch", "-q", "main"]);
    let main = p.write("shared.txt", "theirs\n").commit("Their work");
    for _ in 0..2 {
        p.ok(MERGE).says(&["nothing to do"]);
    }
    assert_eq!((main_tip(&p), p.turns().len()), (main, 2));
}

#[test]
fn a_conflict_that_is_given_up_is_blocked_and_can_be_resumed() {
    let p = Project::new();
    done(
        &p,
        "if noted able; then grep -q '<<<' shared.txt && echo both > shared.txt; claim; else give_up 'Which one?'; fi",
    );
    let main = p.write("shared.txt", "theirs\n").commit("Their work");
    p.ralph(MERGE)
        .exits(BLOCKED)
        .says(&["main was not moved", "shared.txt"]);
    assert_eq!(main_tip(&p), main);
    p.ok(&["inbox"]).says(&["Which one?"]);

    p.note("able").ok(&["resume"]);
    p.ok(&["wait"]);
    assert_eq!(p.read("shared.txt"), "both\n");
    assert_nothing_is_left(&p);
}

#[test]
fn a_conflict_in_the_configuration_is_left_to_a_person() {
    let p = Project::new();
    done(&p, "claim");
    p.git(&["switch", "-q", "ralph/work"]);
    p.set("limits.attempts", 4).commit("More attempts");
    p.git(&["switch", "-q", "main"]);
    let main = p.set("limits.attempts", 2).commit("Fewer attempts");
    p.ralph(MERGE)
        .exits(BLOCKED)
        .says(&["ralph.yml", "yourself"]);
    assert_eq!((main_tip(&p), p.turns().len()), (main, 2));
}

#[test]
fn red_gates_are_fixed_in_a_commit_of_their_own() {
    let p = Project::new();
    done(
        p.gate(CLASH),
        "touch fixed; echo learnt >> progress.txt; echo 'Ask @ada'; claim",
    );
    p.write("clash", "").commit("Their work");
    p.ok(MERGE);
    assert_has(
        &p.calls("implement")[2].prompt,
        &["they fail now", "test -e fixed"],
    );
    assert_eq!(
        p.git(&["show", "--name-only", "--format=", "main"]),
        "fixed"
    );
    assert_has(&p.git(&["log", "-1", "main"]), &["fix: ", "@\u{200b}ada"]);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
}

#[test]
fn gates_that_stay_red_leave_the_base_where_it_is() {
    let p = Project::new();
    done(
        p.gate(CLASH).set("limits.attempts", 2),
        "work; noted able && touch fixed; claim",
    );
    let main = p.write("clash", "").commit("Their work");
    p.ralph(MERGE)
        .exits(BLOCKED)
        .says(&["main was not moved", "2 attempts failed"]);
    assert_eq!((main_tip(&p), p.turns().len()), (main, 4));
    assert_eq!(p.uncommitted(), [""; 0]);
    p.ok(&["report"]).says(&["S2"]);
    p.ok(&["inbox"]).says(&["main was not moved"]);

    p.note("able").ok(MERGE);
    assert_eq!(p.ok(&["inbox", "--json"]).stdout.trim(), "[]");
}

#[test]
fn a_test_cannot_be_removed_to_make_the_base_green() {
    let p = Project::new();
    p.write(
        "tests/test_it.sh",
        format!("test_it() {{\n  {CLASH}\n}}\ntest_it\n"),
    )
    .gate("for test in tests/*.sh; do test ! -e $test || sh $test || exit; done")
    .set("limits.attempts", 1);
    done(&p, "rm tests/test_it.sh; claim");
    let main = p.write("clash", "").commit("Their work");
    p.ralph(MERGE).exits(BLOCKED);
    assert_eq!(main_tip(&p), main);
    assert_eq!(p.events("work.undone").len(), 1);
}
