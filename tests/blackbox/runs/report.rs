//! What `ralph report` prints in each format.

use serde_json::Value;

use crate::support::*;

#[test]
fn a_report_lists_what_is_done_and_blocked_with_the_daemons_down() {
    let p = Project::new();
    p.stories(2)
        .agent("if on S2; then give_up 'ask @all for a <b>key</b>'; else work; claim; fi");
    p.ok(&["report"]).says(&["no runs"]);
    p.run(&[]).exits(BLOCKED);
    p.ralph(&["shutdown"]).exits(DONE);

    let commit = p.git(&["log", "--format=%H", "--grep=Ralph-Story: S1"]);
    p.ok(&["report"]).says(&[
        "Only partly done: 1 of 2 stories done, 1 blocked. 1 thing needs you.",
        "--story S2",
        &commit[..10],
        "ask @all for a <b>key</b>",
        "implement",
    ]);
    let markdown = p.ok(&["report", "--markdown"]).stdout;
    assert_has(&markdown, &["### Done", "### Blocked", r"\<b\>key"]);
    assert_lacks(&markdown, &["@all"]);

    let run = |since| {
        p.ok(&["report", "--json", "--since", since])
            .json::<Value>()["runs"][0]
            .take()
    };
    assert_eq!(run("12h")["done"][0]["commit"], commit);
    let later = run("2999-01-01");
    assert!(
        later["done"][0].is_null() && later["needs_decision"] == true,
        "{later}"
    );
    assert_eq!(later["blocked"][0]["story"], "S2");
    assert!(p.status()["executor"].is_null());
}

#[test]
fn every_form_has_what_was_refused_noticed_and_assumed() {
    let p = Project::new();
    p.stories(2)
        .story(2, "role", "qa")
        .set("committee.final_review", true)
        .reviewed_agent(
            r#"work; rm -f broken
               if first_time; then touch broken; echo "BOAST"; fi
               if on S2; then ralph note "I guessed NOTED" >&2; printf 'PREAMBLE\n\nAssumption: CAVEAT\n'; fi; claim"#,
            r#"echo '{"verdict": "pass", "reason": "FINE", "concerns": ["CONCERN"]}'"#,
        )
        .patrolling_members(
            ["vote reject"; 3],
            r#"echo "{\"findings\": \"FOUND-BY-$RALPH_MEMBER\", \"proposal\": null}""#,
        );
    p.run(&[]).exits(DONE);

    let verdict = "Done, but check before you merge: 2 concerns, 2 assumptions.";
    for form in [&[][..], &["--markdown"], &["--json"]] {
        p.ok(&[&["report"], form].concat()).says(&[
            verdict,
            "Claims that were refused",
            "BOAST",
            "FINE",
            "CONCERN",
            "CAVEAT",
            "NOTED",
            "FOUND-BY-alpha",
            "FOUND-BY-gamma",
            "implementer (qa)",
            "reviewer",
        ]);
    }
    assert_eq!(p.ok(&["report"]).stdout.lines().nth(1), Some(verdict));
    let run = p.ok(&["report", "--json"]).json::<Value>()["runs"][0].take();
    assert_eq!(run["verdict"]["kind"], "check");
    assert_eq!(run["done"][1]["summary"], "PREAMBLE\n\nAssumption: CAVEAT");
    assert_eq!(run["refused"][0]["story"], "S1");

    // What was said of work that has left the branch needs no checking.
    p.ok(&["drop", "S2"]);
    let report = p.ok(&["report"]).stdout;
    assert_has(
        &report,
        &["1 of 2 stories done, 1 dropped", "undo: ralph undo"],
    );
    assert_lacks(&report, &["CAVEAT", "NOTED"]);
}

#[test]
fn a_reviews_report_and_diff_are_of_the_branch_that_it_read() {
    let p = Project::new();
    p.agent("exit 1")
        .members(["vote approve"; 3])
        .commit("Begin");
    p.git(&["switch", "--quiet", "--create", "feature"]);
    p.write("mine.txt", "by hand\n").commit("Add a file");
    p.ok(&["review"]);
    let run = p.run_id();
    let report = p.ok(&["report", "--run", &run]).stdout;
    assert_has(&report, &["Reviewed, and no repair", "alpha: all is well"]);
    assert_lacks(&report, &["stories", "checkpoint"]);
    p.ok(&["diff", "--run", &run]).says(&["+by hand"]);
}

#[test]
fn a_members_concern_or_a_later_commit_keeps_a_branch_from_being_ready() {
    let verdict = |p: &Project| {
        p.ok(&["report", "--json"]).json::<Value>()["runs"][0]["verdict"]["kind"].take()
    };
    let p = Project::new();
    p.stories(1)
        .agent("work; claim")
        .members(["vote reject"; 3]);
    p.run(&[]).exits(DONE);
    assert_eq!(verdict(&p), "ready");
    p.write("broken", "").commit("Mine");
    assert_eq!(verdict(&p), "check");

    let p = Project::new();
    let worried =
        r#"echo '{"findings": "read it all", "concerns": ["login.sh trusts its input"]}'"#;
    p.stories(1)
        .agent("work; claim")
        .patrolling_members(["vote reject"; 3], worried);
    p.run(&[]).exits(DONE);
    assert_eq!(verdict(&p), "check");
    p.ok(&["report"]).says(&["login.sh trusts its input"]);
}

#[test]
fn a_repair_that_was_reverted_beside_a_persons_commit_is_not_reported_as_done() {
    let p = Project::new();
    p.stories(2).agent("work; claim").run(&[]).exits(DONE);
    p.ok(&["repair", "Tidy up"]);
    p.ralph(&["run", "--continue"]).exits(DONE);
    p.write("mine", "").commit("Mine");
    p.ok(&["rollback", "--to", "S1"]);
    let report: Value = p.ok(&["report", "--json"]).json();
    assert_eq!(report["runs"][0]["done"].as_array().unwrap().len(), 1);
}
