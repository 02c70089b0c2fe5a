//! A state folder as format 1 has it, which every later release must open.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_ipc::DaemonKind;
use serde_json::Value;

use crate::support::*;

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1")
}

fn copy_stores(p: &Project, from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for role in DaemonKind::BOTH {
        assert!(
            p.command("cp")
                .arg("-R")
                .arg(from.join(role.name()))
                .arg(to)
                .status()
                .unwrap()
                .success()
        );
    }
}

/// Whether `new` says all that `old` does. Later releases may add fields.
fn upholds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old
            .iter()
            .all(|(key, old)| new.get(key).is_some_and(|new| upholds(new, old))),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| upholds(new, old))
        }
        _ => new == old,
    }
}

#[track_caller]
fn assert_is_whole(p: &Project) {
    let old = p.read(fixture().join("export.jsonl"));
    let new = p.ok(&["export"]).stdout;
    // An import adds to a live run's records, and so changes the counts on the last line.
    let kept = old.lines().count() - 1;
    assert!(new.lines().count() > kept);
    for (new, old) in new.lines().zip(old.lines()).take(kept).skip(1) {
        assert!(
            upholds(&new.parse().unwrap(), &old.parse().unwrap()),
            "{old}\nhas become\n{new}"
        );
    }

    let status: Value = p.ok(&["status", "--all", "--json"]).json();
    let runs = status["runs"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| &run["state"])),
        ["paused", "blocked", "done"]
    );
    // The daemons' own tables are read only once they have to do with a run.
    for run in runs.iter().map(|run| run["id"].as_str().unwrap()) {
        p.ok(&["guide", "--run", run, "Mind the gap"]);
        p.daemon(DaemonKind::Committee);
        p.ok(&["committee", "status", "--run", run]);
    }
    p.ok(&["stop", "--run", runs[0]["id"].as_str().unwrap()]);
    let votes: Vec<Vote> = p.ok(&["votes", "--all", "--json"]).json();
    let outcomes = Vec::from_iter(
        votes
            .iter()
            .map(|vote| format!("{} {}", vote.action, vote.outcome)),
    );
    assert_eq!(
        outcomes,
        [
            "kill passed",
            "stop rejected",
            "pause override",
            "stop override"
        ]
    );
    assert_lacks(&p.daemon_log(DaemonKind::Committee), &["error:"]);
}

#[test]
fn its_stores_open_whole() {
    let p = Project::new();
    copy_stores(&p, &fixture(), &p.state);
    assert_is_whole(&p);
}

#[test]
fn its_export_is_imported_whole() {
    let p = Project::new();
    p.ok(&["import", &fixture().join("export.jsonl").to_string_lossy()]);
    assert_is_whole(&p);
}

#[test]
#[ignore = "rewrites the fixture, which must not change once its format has been released"]
fn make_the_fixture() {
    let p = Project::new();
    p.stories(2)
        .members(["vote approve", "vote approve", "vote approve"]);
    p.reviewed_agent(
        "first_time && linger; work; on S2 && first_time 2 && touch broken || rm -f broken; claim",
        "verdict pass",
    );
    p.start_lingering();
    p.ok(&["committee", "wake", "alpha"]);
    until("a patrol", || {
        p.ok(&["export"]).stdout.contains(r#"{"patrol":"#)
    });
    p.ok(&[
        "committee",
        "propose",
        "kill",
        "--reason",
        "It is going nowhere",
    ]);
    p.applied("kill");
    p.finish().exits(DONE);

    p.stories(2)
        .set("review", false)
        .agent("work; if on S2; then give_up 'there is no key'; else claim; fi");
    p.set("parallel", 2).run(&[]).exits(BLOCKED);

    p.remove(p.scratch("released"))
        .set("parallel", 1)
        .stories(2)
        .agent("work; on S2 && linger; claim");
    p.members(["vote reject", "vote reject", "vote reject"])
        .start_lingering();
    p.ok(&["guide", "Keep it small"]);
    p.ok(&["committee", "propose", "stop", "--reason", "It is late"]);
    p.closed("stop");
    p.ok(&["pause", "--reason", "Lunch"]);
    p.applied("pause");
    p.ok(&["shutdown"]);

    fs::remove_dir_all(fixture()).ok();
    copy_stores(&p, &p.state, &fixture());
    for role in DaemonKind::BOTH {
        for spare in ["reserve", "digest"] {
            fs::remove_file(fixture().join(role.name()).join(spare)).ok();
        }
    }
    p.write(fixture().join("export.jsonl"), p.ok(&["export"]).stdout);
}
