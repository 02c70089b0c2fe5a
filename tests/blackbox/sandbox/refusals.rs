//! When the sandbox is why a step fails, no attempt is spent, and the remedy is named.

use serde_json::json;

use super::with_agent;
use crate::support::*;

#[test]
#[ignore = "needs bubblewrap"]
fn each_kind_names_the_line_that_allows_it() {
    let cases = [
        ("cat ~/fixtures/rows.csv", "read", "~/fixtures/rows.csv"),
        (r#"cat "$HOME/my data/rows""#, "read", "~/my data/rows"),
        ("echo x > ~/fixtures/new", "write", "~/fixtures"),
        ("echo x > data/shop.db", "write", "data"),
        (": ${TEST_DB_PASSWORD:?}", "env", "TEST_DB_PASSWORD"),
    ];
    for (check, key, item) in cases {
        let mut p = with_agent(":");
        p.env.insert("TEST_DB_PASSWORD".into(), "made-up".into());
        p.at_home("fixtures/rows.csv", "1")
            .at_home("my data/rows", "1");
        p.write(".gitignore", "data\n")
            .write("data/shop.db", "rows");
        p.write("check.sh", format!("[ ! -e S1.txt ] || {check}"))
            .gate("sh check.sh");
        p.run(&[])
            .exits(ERROR)
            .says(&[&format!("sandbox: {{{key}: ["), item]);

        p.set(&format!("sandbox.{key}"), json!([item]))
            .ok(&["resume"]);
        p.ralph(&["wait"]).exits(DONE);
        assert_eq!(p.turns(), ["S1"], "{check}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_a_passing_gate_was_refused_too_is_not_blamed() {
    let p = with_agent("touch broken");
    p.at_home(".toolrc", "")
        .gate("cat ~/.toolrc; test ! -e broken");
    p.run(&[]).exits(BLOCKED);
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_is_missing_outside_too_is_the_works_fault() {
    let p = with_agent(":");
    p.gate("test ! -e S1.txt || cat ~/nowhere")
        .run(&[])
        .exits(BLOCKED);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_run_that_is_resumed_without_the_remedy_goes_on() {
    let p = with_agent(":");
    p.at_home("rows", "1")
        .gate("test -e S1.txt || cat ~/rows")
        .run(&[])
        .exits(ERROR);
    p.ok(&["resume"]);
    p.ralph(&["wait"]).exits(DONE);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_turn_that_fails_or_gives_up_for_it_spends_nothing() {
    for body in [
        "cat ~/rows || exit 1",
        "work; cat ~/rows || { give_up 'I cannot read ~/rows'; exit; }",
    ] {
        let p = with_agent(body);
        p.at_home("rows", "1")
            .run(&[])
            .exits(ERROR)
            .says(&["sandbox: {read: [~/rows]}"]);
        p.set("sandbox.read", "~/rows").ok(&["resume"]);
        p.ralph(&["wait"]).exits(DONE);
        assert_eq!(p.turn(2).attempt, Some(1), "{body}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_claim_whose_work_was_meant_for_another_folder_is_not_taken() {
    let p = with_agent(r#"first_time && cd "$PROJECT""#);
    p.set("limits.attempts", 2);
    p.run(&["--worktree"]).exits(DONE);
    assert_has(&p.turn(2).prompt, &["could not write"]);
    assert_has(&p.git(&["show", "ralph/work:S1.txt"]), &["by process"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn doctor_and_ralph_sandbox_show_the_same() {
    let p = with_agent(":");
    p.at_home("rows", "1").gate("cat ~/rows").commit("Start");
    let remedy = ["sandbox: {read: [~/rows]}"];
    p.ralph(&["doctor"]).exits(ERROR).says(&remedy);
    p.ralph(&["sandbox", "--", "cat ~/rows; exit 7"])
        .exits(7)
        .says(&remedy);
    p.set("sandbox.read", "~/rows")
        .ok(&["doctor"])
        .says(&["bubblewrap"]);
    assert_eq!(
        p.ok(&["sandbox", "--", "sh", "-c", "cat ~/rows"]).stdout,
        "1"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_mere_mention_of_a_variable_or_a_stale_temporary_file_is_not_blamed() {
    for said in [
        "ok 1 - fails if GITHUB_TOKEN is missing",
        "  token = env[GITHUB_TOKEN]",
        "no such file: $TMPDIR/report",
    ] {
        let mut p = with_agent(":");
        p.env.insert("GITHUB_TOKEN".into(), "made-up".into());
        p.write(p.root().join("tmp/report"), "stale");
        p.write("check.sh", format!("[ ! -e S1.txt ] || ! echo \"{said}\""))
            .gate("sh check.sh");
        p.run(&[]).exits(BLOCKED);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_link_in_the_project_can_be_allowed_by_its_own_name() {
    let p = with_agent(":");
    std::os::unix::fs::symlink(p.home().join("rows"), p.dir.join("data")).unwrap();
    p.at_home("rows", "1")
        .gate("cat data")
        .set("sandbox.read", "data")
        .run(&[])
        .exits(DONE);
}
