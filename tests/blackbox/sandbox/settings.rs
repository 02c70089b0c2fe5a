//! Turning the sandbox on and off, and what is refused before a run starts.

use serde_json::{Value, json};

use super::with_agent;
use crate::support::*;

#[test]
#[ignore = "needs bubblewrap"]
fn it_is_on_with_no_key_and_leaves_nothing_in_the_project() {
    let p = Project::with_one_attempt(1);
    p.remove(p.home().join(".config/ralph/config.yml"))
        .at_home("notes", "mine");
    let script = "rm -f ~/notes; touch S1.txt; echo '<promise>COMPLETE</promise>'";
    p.set("agent", json!({"command": ["sh", "-c", script]}))
        .run(&[])
        .exits(DONE);
    assert_eq!(
        (&*p.read_at_home("notes"), &p.newest()["sandbox"]),
        ("mine", &json!("bubblewrap"))
    );
    assert_eq!(p.git(&["status", "--porcelain", "--ignored"]), "!! logs/");
}

#[test]
fn where_it_cannot_work_no_run_starts_and_the_cause_has_its_remedy() {
    let p = with_agent(":");
    std::fs::remove_file(p.bin().join("bwrap")).ok();
    p.run(&[])
        .exits(ERROR)
        .says(&["install the package `bubblewrap`", "sandbox: false"]);
    let refusing = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n";
    p.write_program(p.bin().join("bwrap"), refusing);
    p.ralph(&["run"])
        .exits(ERROR)
        .says(&["uid map", "sandbox: false"]);
    p.ralph(&["doctor"]).exits(ERROR).says(&["uid map"]);
    assert!(p.turns().is_empty());

    p.ok(&["run", "--no-sandbox"]).says(&["unconfined"]);
    assert_eq!(p.newest()["sandbox"], Value::Null);
    for command in ["status", "report"] {
        p.ok(&[command]).says(&["unconfined"]);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn if_it_stops_working_the_run_stops_and_never_goes_on_unconfined() {
    let p = with_agent("linger");
    p.start_lingering();
    p.remove(p.bin().join("bwrap"));
    p.finish().exits(ERROR);
    p.ok(&["status"]).says(&["bubblewrap"]);
    assert!(p.link_tool("bwrap"));
    p.ok(&["resume"]);
    p.ralph(&["wait"]).exits(DONE);
    assert_eq!(p.turns(), ["S1"]);
}

#[test]
fn a_run_that_was_begun_unconfined_goes_on_so() {
    let p = with_agent("linger; cat ~/notes > seen");
    p.unconfined().at_home("notes", "mine").start_lingering();
    p.ok(&["stop"]);
    p.confined().ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.read("seen"), "mine");
}

#[test]
fn a_path_that_is_missing_or_would_expose_ralph_is_an_error() {
    let p = with_agent(":");
    std::os::unix::fs::symlink(&p.state, p.home().join("link")).unwrap();
    p.write(p.state.join("runs/x"), "");
    let cases = [
        (json!({"read": "~/nowhere"}), "does not exist"),
        (json!({"read": [p.root()]}), "would expose Ralph's state"),
        (json!({"read": "~/link/runs"}), "would expose Ralph's state"),
        (
            json!({"write": "~/.config"}),
            "would expose Ralph's settings",
        ),
        (json!({"env": "TOKEN=made-up"}), "no value"),
        (json!({"hosts": "https://example.com"}), "is not a host"),
        (json!("maybe"), "must be `true`, `false`, or a table"),
    ];
    for (sandbox, why) in cases {
        p.set("sandbox", sandbox).run(&[]).exits(ERROR).says(&[why]);
    }
    assert!(p.turns().is_empty());
}
