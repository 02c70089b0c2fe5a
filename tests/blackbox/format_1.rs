//! State folders that the first release wrote, which every later one must open, import and resume.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use assert_json_diff::assert_json_include;
use flate2::read::GzDecoder;
use ralph_ipc::DaemonKind;
use ralph_store::Store;
use serde_json::Value;

use crate::support::*;

/// Stores with ended runs and a paused one, whose project was not kept.
const FIRST: &str = "format-1";
/// A whole state folder with its projects, which its README describes.
const LIVE: &str = "format-1-live";

/// The projects of the runs in [`LIVE`] that were at work, and of those that waited for a person.
const WORKING: [&str; 7] = [
    "stories",
    "held",
    "lanes",
    "task",
    "hats",
    "planning",
    "exploration",
];
const WAITING: [&str; 2] = ["paused", "approval"];

/// Finishes any step of those runs at the first try.
const AGENT: &str = r#"case $RALPH_STEP in
    hat) ralph emit LOOP_COMPLETE ;;
    review) verdict pass ;;
    judge) echo '{"ranking": ["b", "a"], "reason": "simpler"}' ;;
    roadmap-review) echo '{"changes": [], "reason": "on course"}' ;;
    vision-check) echo '{"criteria": [{"number": 1, "met": true, "evidence": "seen"}, {"number": 2, "met": true, "evidence": "seen"}]}' ;;
    *) work; claim ;;
esac"#;
const MEMBER: &str = r#"if [ $RALPH_STEP = ballot ]; then reply=$(vote reject); else reply=$(all_clear); fi
    finish "$(echo "$reply" | sed 's/"/\\"/g')""#;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

fn export_of(name: &str) -> String {
    fs::read_to_string(fixture(name).join("export.jsonl")).unwrap()
}

/// Returns a project whose state folder is a copy of the fixture's.
fn unpack(name: &str) -> Project {
    let p = Project::new();
    if name == LIVE {
        let archive = File::open(fixture(LIVE).join("state.tar.gz")).unwrap();
        tar::Archive::new(GzDecoder::new(archive))
            .unpack(p.root())
            .unwrap();
    } else {
        let mut copy = p.command("cp");
        assert!(
            copy.arg("-R")
                .arg(fixture(name))
                .arg(&p.state)
                .status()
                .unwrap()
                .success()
        );
    }
    p
}

fn import(p: &Project, export: &str) {
    fs::remove_dir_all(&p.state).unwrap();
    p.write("../export.jsonl", export)
        .ok(&["import", "../export.jsonl"]);
}

/// Returns an export's records, votes or patrols, oldest first.
fn lines_of(export: &str, kind: &str) -> Vec<Value> {
    let lines = export
        .lines()
        .map(|line| line.parse::<Value>().unwrap()[kind].take());
    let mut lines = Vec::from_iter(lines.filter(Value::is_object));
    lines.sort_by_key(|line| (line["seq"].as_u64(), line["at"].to_string()));
    lines
}

/// Returns the stored statuses of the runs that need no driver.
fn resting_statuses(p: &Project) -> Vec<Value> {
    let store = Store::open_existing(&p.state.join("executor"))
        .unwrap()
        .unwrap();
    let live = store.table::<()>("live").keys("").unwrap();
    let mut statuses: Vec<Value> = store.table("resting").values("").unwrap();
    statuses.retain(|status| live.iter().all(|run| status["id"] != **run));
    statuses
}

/// An export decodes every value and encodes it again, so a field that is dropped or renamed shows.
#[track_caller]
fn assert_holds_all_of(p: &Project, released: &str, statuses: &[Value]) {
    let export = p.ok(&["export"]).stdout;
    for kind in ["record", "vote", "patrol"] {
        let old = lines_of(released, kind);
        let new = lines_of(&export, kind);
        assert!(!old.is_empty() && new.len() >= old.len(), "{kind}");
        for (new, mut old) in new.into_iter().zip(old) {
            if old["outcome"] == "open" || (old["outcome"] == "passed" && old["applied"] == false) {
                assert_has(new["note"].as_str().unwrap(), &["an earlier version"]);
                old["note"] = new["note"].clone();
            }
            if old["outcome"] == "open" {
                old["outcome"] = "withdrawn".into();
                old["closed_at"] = old["at"].clone();
            }
            assert_json_include!(actual: new, expected: old);
        }
    }

    let status: Value = p.ok(&["status", "--all", "--json"]).json();
    let runs = status["runs"].as_array().unwrap();
    let records = lines_of(released, "record");
    let created = records
        .iter()
        .filter(|record| record["event"]["topic"] == "run.created");
    let newest_first = Vec::from_iter(created.rev().map(|record| &record["run"]));
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| &run["id"])),
        newest_first
    );
    assert!(!statuses.is_empty());
    for old in statuses {
        assert_json_include!(actual: runs.iter().find(|run| run["id"] == old["id"]), expected: old);
    }
}

/// Copies the stores' JSON through `edit`. The runs name the folder where the fixture was made.
fn edit_stores(p: &Project, edit: impl Fn(&str) -> String) {
    let edit = |value: &Value| edit(&value.to_string()).parse::<Value>().unwrap();
    for daemon in DaemonKind::BOTH {
        let dir = p.state.join(daemon.name());
        let aside = p.root().join(daemon.name());
        fs::rename(&dir, &aside).unwrap();
        let old = Store::open_existing(&aside).unwrap().unwrap();
        let new = Store::open(&dir).unwrap();
        while new.last_seq() < old.last_seq() {
            for record in old.read::<Value>(None, new.last_seq(), usize::MAX).unwrap() {
                new.append(record["run"].as_str().unwrap(), |_| edit(&record))
                    .unwrap();
            }
        }
        for name in [
            "snapshots",
            "resting",
            "live",
            "closed",
            "marks",
            "votes",
            "patrols",
        ] {
            for key in old.table::<Value>(name).keys("").unwrap() {
                let value = old.table(name).get(&key).unwrap().unwrap();
                new.table(name).put(&key, &edit(&value)).unwrap();
            }
        }
    }
}

/// Passes the text files under `dir` through `edit`.
fn edit_files(dir: &Path, edit: &impl Fn(&str) -> String) {
    for path in dir.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            edit_files(&path, edit);
        } else if let Ok(text) = fs::read_to_string(&path)
            && edit(&text) != text
        {
            fs::write(&path, edit(&text)).unwrap();
        }
    }
}

/// Returns [`LIVE`] with its agents, and the edit that makes its paths those of the new place.
fn unpack_with_agents() -> (Project, impl Fn(&str) -> String) {
    let p = unpack(LIVE);
    let root = p.root().to_str().unwrap().to_owned();
    let relocate = move |text: &str| text.replace("/tmp/ralph-fixture", &root);
    edit_files(p.root(), &relocate);
    p.script("agent", "text", AGENT);
    p.script("member", "claude", MEMBER);
    (p, relocate)
}

#[track_caller]
fn ok_in(p: &Project, project: &str, args: &[&str]) -> Output {
    p.ok(&[&["--working-dir", &format!("../{project}")], args].concat())
}

#[track_caller]
fn finish_every_run(p: &Project) {
    ok_in(p, "paused", &["resume"]);
    ok_in(p, "approval", &["approve", "--detach"]);
    for project in WORKING.into_iter().chain(WAITING) {
        ok_in(p, project, &["wait"]);
    }

    let mut turns = p.turns();
    turns.sort();
    assert_eq!(
        turns,
        ["", "PRD-2.1", "S2", "S2", "S2", "S3", "S3", "US-1"],
        "no work is done twice"
    );
    assert_eq!(["hat", "explore"].map(|step| p.calls(step).len()), [1, 1]);
    assert_eq!(
        p.git(&["-C", "../stories", "status", "--porcelain"]),
        "?? mine.txt"
    );
    let votes: Vec<Vote> = ok_in(p, "held", &["votes", "--json"]).json();
    let rollbacks = votes.iter().filter(|vote| vote.action == "rollback");
    assert_eq!(
        Vec::from_iter(rollbacks.map(|vote| &vote.outcome)),
        ["withdrawn", "rejected"]
    );
    for daemon in DaemonKind::BOTH {
        assert_lacks(&p.daemon_log(daemon), &["ERROR"]);
    }
}

#[test]
fn the_live_fixture_has_every_released_kind_of_event() {
    let records = lines_of(&export_of(LIVE), "record");
    let topics = BTreeSet::from_iter(
        records
            .iter()
            .map(|record| record["event"]["topic"].as_str()),
    );
    assert_eq!(topics.len(), 54);
}

#[test]
fn stores_open_whole_and_reading_leaves_their_format() {
    for name in [FIRST, LIVE] {
        let p = unpack(name);
        assert_holds_all_of(&p, &export_of(name), &resting_statuses(&p));
        for daemon in DaemonKind::BOTH {
            assert_eq!(
                p.read(p.state.join(daemon.name()).join("format")),
                "ralph store format 1\n"
            );
        }
    }
}

#[test]
fn exports_are_imported_whole_and_fold_to_the_same_statuses() {
    for name in [FIRST, LIVE] {
        let p = unpack(name);
        let statuses = resting_statuses(&p);
        import(&p, &export_of(name));
        assert_holds_all_of(&p, &export_of(name), &statuses);
    }
}

#[test]
fn daemons_write_to_the_released_files() {
    let p = unpack(FIRST);
    let status: Value = p.ok(&["status", "--all", "--json"]).json();
    let runs = Vec::from_iter(
        status["runs"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|run| run["id"].as_str()),
    );
    for run in &runs {
        p.ok(&["guide", "--run", run, "Mind the gap"]);
        p.daemon(DaemonKind::Committee);
        p.ok(&["committee", "status", "--run", run]);
    }
    p.ok(&["stop", "--run", runs[0]]);
    p.ok(&["shutdown"]);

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
            "guide override",
            "guide override",
            "guide override",
            "stop override"
        ]
    );
    assert_holds_all_of(&p, &export_of(FIRST), &resting_statuses(&p));
    for daemon in DaemonKind::BOTH {
        assert_lacks(&p.daemon_log(daemon), &["ERROR"]);
        assert_ne!(
            p.read(p.state.join(daemon.name()).join("format")),
            "ralph store format 1\n"
        );
    }
}

#[test]
fn the_first_fixtures_paused_run_goes_on_in_a_project_that_stands_in_for_its_own() {
    let p = unpack(FIRST);
    let base = p
        .stories(2)
        .agent("work; claim")
        .commit("Set the project up");
    p.git(&["switch", "--quiet", "--create", "ralph/work"]);
    let checkpoint = p
        .write("S1.txt", "")
        .story(1, "passes", true)
        .commit("Finish S1");
    let tree = p.git(&["rev-parse", "HEAD^{tree}"]);
    let export = export_of(FIRST)
        .replace("/tmp/ralph-test-TzC7hF", p.root().to_str().unwrap())
        .replace("9bc9798a1b7e4b59ab2a5dacc77b70d123724a72", &base)
        .replace("446b7417898e82a5b703d8d356c1264280e6317e", &checkpoint)
        .replace("08a01bc423e54dede9553372005033d2b5580280", &tree)
        .replace("f5836822ca40d56da5eec7507cbe4bbb75572bee", &tree);
    import(&p, &export);

    p.ok(&["resume"]);
    p.ralph(&["wait"]).exits(DONE);
    assert_eq!(p.turns(), ["S2"]);
    assert_has(&p.turn(1).prompt, &["Keep it small"]);
}

#[test]
fn live_runs_go_on_to_their_ends_and_the_outbox_is_delivered() {
    let (p, relocate) = unpack_with_agents();
    edit_stores(&p, relocate);
    finish_every_run(&p);

    ok_in(&p, "task", &["events", "--topic", "guidance"]).says(&["Take smaller steps"]);
    let votes: Vec<Vote> = ok_in(&p, "task", &["votes", "--json"]).json();
    assert!(
        votes[0].action == "repair" && !votes[0].applied,
        "{votes:?}"
    );
    assert!(
        p.has("../lanes/S3.txt") && p.read("../lanes/S3.txt").lines().count() == 2,
        "a lane's work is kept"
    );
    for daemon in DaemonKind::BOTH {
        assert_lacks(&p.daemon_log(daemon), &["WARN"]);
    }
}

#[test]
fn imported_runs_go_on_to_their_ends() {
    let (p, relocate) = unpack_with_agents();
    import(&p, &relocate(&export_of(LIVE)));
    for project in WORKING {
        ok_in(&p, project, &["resume"]);
    }
    finish_every_run(&p);
}
