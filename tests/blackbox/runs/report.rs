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
        "Needs a decision",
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
