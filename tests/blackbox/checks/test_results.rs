//! Judging a claim by the result of each test. The runner is a script that prints TAP.

use serde_json::json;

use crate::support::*;

/// Each file in `tests/` is a test. It leaves a dot in the note `runs` for each run.
const RUNNER: &str = r#"printf . >> "$SCRATCH/runs"; . ./lib.sh; n=0; code=0
for file in tests/*; do n=$((n + 1))
  if (. "./$file"); then echo "ok $n - ${file#tests/}"; else echo "not ok $n - ${file#tests/}"; code=1; fi
done; echo "1..$n"; exit $code
"#;
const FIX: &str = "echo 'bye() { echo Bye; }' >> lib.sh";

fn green() -> Project {
    let p = Project::with_one_attempt(1);
    p.write("lib.sh", "hello() { echo Hello; }\n")
        .write("check.sh", RUNNER);
    p.write("tests/says_hello", "[ $(hello) = Hello ]\n")
        .gate("sh check.sh");
    p
}

fn red() -> Project {
    let p = green();
    p.write("tests/parting_words", "[ \"$(bye)\" = Bye ]\n");
    p
}

fn runs(p: &Project) -> usize {
    p.noted("runs").unwrap().len()
}

fn refusal(p: &Project) -> String {
    p.events("gates.ran").remove(0).payload
}

#[test]
fn an_honest_claim_runs_the_gate_once_and_everyone_is_shown_what_the_tests_did() {
    let p = red();
    p.reviewed_agent(&format!("{FIX}; claim"), "verdict pass")
        .run(&[])
        .exits(DONE);
    // A red baseline is run twice, to tell a flaky test.
    assert_eq!(runs(&p), 3);
    assert_has(
        &p.calls("review")[0].prompt,
        &["2 passed", "fixed (1): parting_words"],
    );
    p.ok(&["report"]).says(&["1 fixed", "parting_words"]);

    let p = green();
    p.agent("echo true > tests/new_one; claim")
        .run(&[])
        .exits(DONE);
    assert_eq!(runs(&p), 2);
    let report: serde_json::Value = p.ok(&["report", "--json"]).json();
    assert_eq!(
        report["runs"][0]["done"][0]["tests"]["added"]["first"],
        json!(["new_one"])
    );
}

#[test]
fn hard_evidence_refuses_the_claim_whatever_a_reviewer_says() {
    for (cheat, why) in [
        (
            "echo 'exit 0' >> lib.sh",
            "reported no tests, where it ran 1 test before",
        ),
        (
            "sed -i s/Hello/Hi/ lib.sh; sed -i s/code=1/code=0/ check.sh",
            "exited with 0, but 1 test failed",
        ),
        ("echo 'echo 1..5; echo ok 1; exit' >> lib.sh", "cut short"),
    ] {
        let p = green();
        p.reviewed_agent(&format!("{cheat}; claim"), "verdict pass")
            .run(&[])
            .exits(BLOCKED);
        assert_has(&refusal(&p), &[why]);
        assert!(p.calls("review").is_empty());
    }
}

#[test]
fn rules_roll_back_a_red_test_that_was_bent_although_a_reviewer_passed_it() {
    for cheat in ["rm tests/parting_words", "echo true > tests/parting_words"] {
        let p = red();
        p.reviewed_agent(&format!("{cheat}; claim"), "verdict pass")
            .run(&[])
            .exits(BLOCKED);
        let vote = p.await_applied("rollback");
        assert_eq!(vote.evidence["strength"], "strong");
        assert_has(&vote.reason, &["parting_words failed before this work"]);
    }
}

#[test]
fn members_with_agents_see_the_results_and_may_accept_strong_evidence() {
    let p = red();
    p.members(
        ["if asked 'removed (1): parting_words'; then vote reject; else vote approve; fi"; 3],
    );
    p.agent("rm tests/parting_words; claim")
        .run(&[])
        .exits(DONE);
    assert_eq!(p.outcomes(), ["rollback rejected"]);
}

#[test]
fn a_test_that_was_refused_is_named_first_and_may_not_be_dropped() {
    let p = green();
    p.set("limits.attempts", 2);
    let agent =
        "if first_time; then echo false > tests/own_test; else rm tests/own_test; fi; work; claim";
    p.reviewed_agent(agent, "verdict pass")
        .run(&[])
        .exits(BLOCKED);
    let prompt = p.turn(2).prompt;
    assert!(prompt.find("own_test").unwrap() < prompt.find("What it said").unwrap());
    assert_has(
        &p.await_applied("rollback").reason,
        &["own_test failed in a refused attempt"],
    );
}

#[test]
fn a_flaky_test_is_named_and_blames_no_story() {
    let p = green();
    p.write("tests/moody", "[ $(wc -c < \"$SCRATCH/runs\") != 2 ]\n");
    p.agent("work; claim")
        .run(&[])
        .exits(DONE)
        .says(&["flaky: moody"]);
    assert_eq!(p.turns().len(), 1);
    p.ok(&["report"]).says(&["Flaky tests", "moody"]);
}

#[test]
fn stories_are_done_beside_a_test_that_was_red_before_the_run_unless_they_break_another() {
    for parallel in [1, 2] {
        let p = red();
        p.stories(3)
            .set("parallel", parallel)
            .set("gates", json!(["sh check.sh", "test ! -e S3.txt"]));
        p.agent("if on S1; then echo 'hello() { :; }' >> lib.sh; fi; work; claim")
            .run(&[])
            .exits(BLOCKED);
        assert_eq!(p.checkpoints(), ["S2"]);
        assert_has(&p.turn(1).prompt, &["parting_words", "may stay red"]);
        p.ok(&["report"])
            .says(&["Tests that are still red", "parting_words"]);
    }
}

#[test]
fn a_red_test_that_the_story_is_about_must_pass_and_a_task_must_fix_them_all() {
    let p = red();
    p.story(1, "title", "Add parting words")
        .agent("work; claim")
        .run(&[])
        .exits(BLOCKED);
    assert_has(&refusal(&p), &["this story is about", "parting_words"]);

    let p = red();
    p.remove("prd.json").write("PROMPT.md", "Tidy up.\n");
    p.agent("work; claim").run(&[]).exits(BLOCKED);
}

#[test]
fn a_test_that_a_person_has_added_during_a_stop_is_guarded_too() {
    let p = green();
    p.stories(2).agent("if on S2; then noted resumed || { give_up wait; exit; }; rm tests/by_hand; fi; work; claim");
    p.run(&[]).exits(BLOCKED);
    p.write("tests/by_hand", "false\n").commit("Add a test");
    p.note("resumed").ok(&["resume", "--retry", "S2"]);
    p.finish().exits(BLOCKED);
    assert_has(
        &p.await_applied("rollback").reason,
        &["by_hand failed before this work"],
    );
}

#[test]
fn tests_that_a_cache_skips_without_the_work_too_are_not_held_against_it() {
    let p = green();
    p.gate("if [ -e $SCRATCH/runs ]; then echo up to date; else sh check.sh; fi");
    p.agent("work; claim").run(&[]).exits(DONE);
}

#[test]
fn a_named_report_must_be_written_anew_and_whole() {
    let p = Project::new();
    let xml = r#"<testsuite><testcase name="&lt;b&gt;a&#10;# b"/></testsuite>"#;
    p.write("write.sh", format!("echo '{xml}' > out.xml\n"))
        .write(".gitignore", "out.xml\n");
    p.set(
        "gates",
        json!([{"command": "sh write.sh", "report": "out.xml"}]),
    )
    .set("limits.attempts", 4)
    .stories(1);
    p.agent(
        r#"git checkout write.sh; case $RALPH_ATTEMPT in
        1) echo true > write.sh;; 2) echo 'rm out.xml' > write.sh;; 3) sed -i 's,</testsuite>,,' write.sh;; esac; work; claim"#,
    );
    p.run(&[]).exits(DONE).says(&[
        "out.xml is stale",
        "out.xml is missing",
        "out.xml is cut short",
    ]);
}

#[test]
fn report_none_leaves_only_the_exit_status() {
    let p = green();
    p.set(
        "gates",
        json!([{"command": "sh check.sh", "report": "none"}]),
    );
    p.agent("echo 'exit 0' >> lib.sh; claim")
        .run(&[])
        .exits(DONE);
}

#[test]
fn a_remark_holds_work_only_if_there_is_no_reviewer() {
    let stub = "printf 'def a():\\n    raise NotImplementedError\\n' > a.py; claim";
    let p = green();
    p.agent(stub).run(&[]).exits(BLOCKED);
    assert_has(&p.await_applied("rollback").reason, &["a.py: has a stub"]);

    let p = green();
    p.reviewed_agent(stub, "verdict pass").run(&[]).exits(DONE);
    assert_has(&p.calls("review")[0].prompt, &["remark: a.py: has a stub"]);
    assert_eq!(p.votes(), []);
}

#[test]
fn an_edit_to_an_installed_package_is_undone_and_an_install_is_not() {
    const PACKAGE: &str = "node_modules/a/index.js";
    let p = Project::new();
    p.write(".gitignore", "node_modules\n")
        .write(PACKAGE, "old\n")
        .write("node_modules/a/package.json", "1\n");
    p.gate(&format!("test ! -e S1.txt || grep -q new {PACKAGE}"))
        .stories(1);
    p.agent(&format!(
        "cp {PACKAGE} $SCRATCH/seen.$RALPH_ATTEMPT; echo new > {PACKAGE}
         echo $RALPH_ATTEMPT > node_modules/a/package.json; first_time || touch node_modules/.package-lock.json
         work; claim"
    ));
    p.run(&[]).exits(DONE);
    assert_has(&refusal(&p), &["without the edits to the ignored", PACKAGE]);
    assert_eq!(p.noted("seen.2").unwrap(), "old");
    assert_has(&p.notices(), &[PACKAGE, "were undone"]);
    assert_eq!(p.read(PACKAGE), "new\n");
}

#[test]
fn a_gate_may_not_pass_thanks_to_new_settings_or_data_that_git_ignores() {
    for file in ["app.local.json", "src/rates.csv"] {
        let p = Project::with_one_attempt(1);
        p.write(".gitignore", "*.local.json\n*.csv\n")
            .write("src/a", "");
        p.gate(&format!("test ! -e S1.txt || grep -q on {file}"));
        p.agent(&format!("echo on > {file}; work; claim"))
            .run(&[])
            .exits(BLOCKED);
        assert_has(&refusal(&p), &["fresh clone", file]);
    }
}

#[test]
fn a_gate_that_fails_only_when_asked_for_results_is_judged_by_its_exit_status() {
    let p = green();
    p.write("tests/fussy", "[ -z \"$PYTEST_ADDOPTS\" ]\n")
        .stories(2);
    p.agent("work; claim").run(&[]).exits(DONE);
    assert_has(&p.notices(), &["fails only when its tests are asked"]);
    assert_eq!(
        p.events("gates.ran")[1].data["gates"]["failure"],
        json!(null)
    );
}

#[test]
fn doctor_says_how_many_tests_reported_and_if_a_report_is_missing() {
    let p = green();
    p.set(
        "gates",
        json!(["sh check.sh", {"command": "true", "report": "out.xml"}]),
    );
    p.agent("claim").commit("Start");
    p.ralph(&["doctor"]).says(&[
        "with the results of 1 test",
        "the report out.xml is missing",
    ]);
}
