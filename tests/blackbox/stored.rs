//! Exports, imports, stores that are refused, and retention.

use std::fs;

use nix::sys::signal::Signal;
use ralph_ipc::DaemonKind;
use serde_json::{Value, json};

use crate::support::*;

/// S1 is done, S2 blocked with its work saved, and the daemons are down.
fn blocked() -> Project {
    let p = Project::new();
    p.stories(2).set("limits.attempts", 1);
    p.agent("echo the agent speaks; work; if on S2 && ! noted fixed; then give_up 'no key'; else claim; fi");
    p.run(&[]).exits(BLOCKED);
    p.ok(&["shutdown"]);
    p
}

fn move_home(p: &mut Project) {
    p.ok(&["shutdown"]);
    p.state = p.root().join("new state");
    p.env
        .insert("RALPH_HOME".to_owned(), p.state.clone().into());
}

/// An export without its header, which has the time.
fn exported(p: &Project) -> Vec<String> {
    p.ok(&["export"])
        .stdout
        .lines()
        .skip(1)
        .map(str::to_owned)
        .collect()
}

fn saved_refs(p: &Project) -> String {
    p.git(&["for-each-ref", "--format=%(refname)", "refs/ralph/"])
}

#[test]
fn an_import_does_not_replace_a_queue_and_an_export_says_that_it_lacks_it() {
    let p = Project::new();
    p.agent("work; claim").commit("Start");
    p.ok(&["queue", "add", "Do it later", "--at", "in 2h"]);
    p.ok(&["shutdown"]);
    let file = p.scratch("export.jsonl");
    let file = file.to_str().unwrap();
    p.ok(&["export", file]).says(&["the queue is not exported"]);
    p.ralph(&["import", file])
        .exits(ERROR)
        .says(&["has a queue"]);
    p.ok(&["queue"]).says(&["Do it later"]);
}

#[test]
fn an_ended_run_moves_to_another_home_and_is_resumed_there() {
    let mut p = blocked();
    let before = exported(&p);
    let status = p.newest();
    p.ok(&["export", "../all.jsonl"]);
    p.ralph(&["export", "../all.jsonl"])
        .exits(ERROR)
        .says(&["exists already"]);
    p.ralph(&["import", "../all.jsonl"])
        .exits(ERROR)
        .says(&["holds runs or votes already"]);

    move_home(&mut p);
    p.ok(&["import", "../all.jsonl"]);
    assert_eq!(exported(&p), before);
    assert_eq!(p.newest(), status);

    p.note("fixed")
        .write("mine.txt", "not for git")
        .ok(&["resume", "--retry", "S2"]);
    p.ralph(&["wait"]).exits(DONE);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert_eq!(p.git(&["status", "--porcelain"]), "?? mine.txt");
    assert_eq!(p.outcomes(), ["resume override"]);
}

#[test]
fn a_run_that_is_exported_live_arrives_paused() {
    let mut p = Project::new();
    p.stories(2)
        .agent("work; on S2 && linger; claim")
        .write("mine.txt", "");
    p.git(&["add", "prd.json", "ralph.yml"]);
    p.git(&["commit", "-qm", "Set the project up"]);
    p.ok(&["run", "--detach"]);
    p.lingering();
    p.ok(&["export", "../all.jsonl"]);
    p.ok(&["stop"]);

    move_home(&mut p);
    p.ok(&["import", "../all.jsonl"]).says(&["now paused"]);
    assert_eq!(p.run_state(), "paused");
    p.note("released").ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert_eq!(p.git(&["ls-files", "mine.txt"]), "");
}

#[test]
fn an_answer_that_was_yet_to_be_written_moves_with_its_run() {
    let mut p = Project::new();
    p.stories(1)
        .story(1, "researchTopics", json!(["Is it lazy?"]));
    p.agent(r#"case $RALPH_STEP in research) echo "It is lazy." ;; plan-review) echo '{"changes": []}' ;; *) work; claim ;; esac"#);
    let start = p.commit("Set the agent up");
    p.run(&[]).exits(DONE);
    // As it would have been just after the answer came.
    let whole = p.ok(&["export"]).stdout;
    let lines = Vec::from_iter(
        whole
            .lines()
            .filter(|line| !line.starts_with(r#"{"patrol""#)),
    );
    let answer = lines
        .iter()
        .position(|line| line.starts_with(r#"{"answer""#))
        .unwrap();
    let end = json!({"end": {"records": answer - 1, "votes": 0, "patrols": 0, "answers": 1}});
    p.git(&["reset", "--quiet", "--hard", &start]);

    move_home(&mut p);
    p.write(
        "../early",
        format!("{}\n{end}\n", lines[..=answer].join("\n")),
    )
    .ok(&["import", "../early"])
    .says(&["1 answer,"]);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.read("research/S1-research.md").trim(), "It is lazy.");
    assert_eq!(p.calls("research").len(), 1);
}

#[test]
fn an_export_that_is_killed_leaves_nothing() {
    let p = Project::new();
    p.stories(1).agent("hang").start().await_note("hanging");
    let folder = p.root().join("backups");
    let committee = p.daemon(DaemonKind::Committee);
    fs::create_dir(&folder).unwrap();
    signal(committee, Signal::SIGSTOP);
    let mut export = p.spawn(&mut p.ralph_command(&["export", "../backups/all.jsonl"]));
    let files = format!("/proc/{}/fd", export.pid());
    let is_export = |file: fs::DirEntry| {
        file.path()
            .read_link()
            .is_ok_and(|target| target.starts_with(&folder))
    };
    until("the unnamed file", || {
        fs::read_dir(&files)
            .into_iter()
            .flatten()
            .flatten()
            .any(is_export)
            || export.has_ended()
    });
    if !export.has_ended() {
        signal(export.pid(), Signal::SIGKILL);
    }
    until("its end", || export.has_ended());
    signal(committee, Signal::SIGCONT);
    assert_eq!(folder.read_dir().unwrap().count(), 0);
}

#[test]
fn a_note_in_a_story_costs_the_journal_only_that_story() {
    let p = Project::new();
    p.stories(3).agent(r#"sed -i "/\"id\": \"$RALPH_STORY\"/,/notes/s/\"notes\": \"\"/\"notes\": \"did it\"/" prd.json; work; claim"#);
    p.run(&[])
        .exits(DONE)
        .says(&["the task file was edited: changed S2"]);
    let edited = p
        .events("plan")
        .into_iter()
        .map(|event| event.data["changed"].as_array().map(Vec::len));
    assert_eq!(edited.collect::<Vec<_>>(), [Some(1); 3]);
}

#[test]
fn a_faulty_export_is_refused_with_its_place_and_leaves_nothing() {
    let mut p = blocked();
    let whole = p.ok(&["export"]).stdout;
    let lines = Vec::from_iter(whole.lines());
    let run = p.newest()["id"].as_str().unwrap().to_owned();
    let last = lines.len();
    let without = |n: usize| [&lines[..n - 1], &lines[n..]].concat().join("\n");
    let created = lines
        .iter()
        .position(|line| line.contains("run.created"))
        .unwrap()
        + 1;
    move_home(&mut p);
    for (text, line, cause) in [
        (String::new(), 1, "not what `ralph export` writes"),
        (
            whole.replacen(r#""version":"#, r#""version":9"#, 1),
            1,
            "upgrade Ralph",
        ),
        (
            whole.replacen("run.created", "run.dreamt", 1),
            created,
            "unknown variant",
        ),
        (
            whole.replace(&run, "../../elsewhere"),
            created,
            "not a run's id",
        ),
        (without(created + 1), created + 1, "missing or out of order"),
        (without(last - 1), last - 1, "should hold"),
        (without(last), last - 1, "cut short"),
        (whole.repeat(2), last + 1, "after the export's end"),
    ] {
        p.write("../bad", text)
            .ralph(&["import", "../bad"])
            .exits(ERROR)
            .says(&[&format!("bad:{line}:"), cause]);
        assert!(
            fs::read_dir(&p.state)
                .into_iter()
                .flatten()
                .all(|entry| entry.unwrap().path().is_file())
        );
    }
    p.write(
        "../good",
        format!("\u{feff}{}", whole.replace('\n', "\r\n")),
    )
    .ok(&["import", "../good"]);
    assert_eq!(p.run_state(), "blocked");
}

#[test]
fn a_newer_or_damaged_store_is_refused_and_left_as_it_is() {
    let p = blocked();
    for role in DaemonKind::BOTH {
        let store = p.state.join(role.name());
        for (file, bytes, advice) in [
            (
                "format",
                b"ralph store format 99\n".to_vec(),
                "upgrade Ralph",
            ),
            ("sled/db", vec![0x5a; 4096], "is damaged"),
        ] {
            let intact = fs::read(store.join(file)).unwrap();
            p.write(store.join(file), &bytes);
            for command in ["status", "votes", "export", "run", "resume"] {
                p.ralph(&[command])
                    .exits(ERROR)
                    .says(&[&store.to_string_lossy(), advice]);
            }
            p.ralph(&["daemon", role.name()]).exits(65).says(&[advice]);
            assert_eq!(fs::read(store.join(file)).unwrap(), bytes);
            p.write(store.join(file), intact);
        }
    }
    assert_eq!(p.run_state(), "blocked");
}

#[test]
fn a_daemon_does_not_keep_restarting_one_whose_store_is_refused() {
    for role in DaemonKind::BOTH {
        let p = Project::new();
        p.stories(1).agent("linger").start_lingering();
        let waiting = p.spawn(&mut p.ralph_command(&["wait"]));
        p.daemon(role);
        p.write(
            p.state.join(role.name()).join("format"),
            "ralph store format 99\n",
        )
        .crash(&[role]);
        waiting.wait().exits(ERROR).says(&["upgrade Ralph"]);
        until("both daemons to go", || {
            DaemonKind::BOTH
                .into_iter()
                .all(|role| p.daemon_pid(role).is_none())
        });
        assert_eq!(p.daemon_log(role).matches("upgrade Ralph").count(), 1);
    }
}

#[test]
fn gc_removes_what_is_old_and_a_blocked_storys_work_only_when_told() {
    let p = blocked();
    let saved = saved_refs(&p);
    let events = exported(&p);
    p.ok(&["gc"]).says(&["Nothing is old enough"]);
    p.ralph(&["gc", "--older-than", "30"])
        .exits(USAGE)
        .says(&["`30d`"]);
    p.ok(&["gc", "--older-than", "0", "--blocked", "--dry-run"])
        .says(&["Would remove output", &saved]);
    p.ok(&["logs"]).says(&["the agent speaks"]);

    p.git(&["update-ref", "refs/ralph/r-stranger/work", "HEAD"]);
    p.ok(&["gc", "--older-than", "0"])
        .says(&["Removed output", "S2 is still blocked"]);
    assert_lacks(&p.ok(&["logs"]).text(), &["the agent speaks"]);
    assert_has(&saved_refs(&p), &[&saved]);
    p.ok(&["gc", "--older-than", "0", "--blocked"])
        .says(&["the only copy of the work on S2"]);
    assert_eq!(saved_refs(&p), "refs/ralph/r-stranger/work");
    assert_eq!(exported(&p), events);

    p.note("fixed").ok(&["resume", "--retry", "S2"]);
    p.ralph(&["wait"]).exits(DONE);
}

#[test]
fn gc_leaves_a_live_run_alone() {
    let p = Project::new();
    p.stories(1)
        .agent("work; noted released || note gc \"$(ralph gc 2>&1)\"; linger; claim")
        .start_lingering();
    assert_has(&p.await_note("gc"), &["may not remove"]);
    p.ok(&["rollback", "--attempt"]);
    p.ok(&["gc", "--older-than", "0", "--blocked"])
        .says(&["Nothing"]);
    assert_has(&saved_refs(&p), &["undone"]);
}

#[test]
fn the_executor_removes_old_output_and_bounds_its_own_log_unasked() {
    let mut p = blocked();
    let run = p.newest()["id"].as_str().unwrap().to_owned();
    let aged = p
        .ok(&["export"])
        .stdout
        .lines()
        .map(|line| {
            let mut line: Value = serde_json::from_str(line).unwrap();
            line.pointer_mut("/record/at")
                .into_iter()
                .for_each(|at| *at = "2020-01-01T00:00:00Z".into());
            format!("{line}\n")
        })
        .collect::<String>();
    move_home(&mut p);
    p.write("../aged", aged).ok(&["import", "../aged"]);
    let output = p.state.join(format!("runs/{run}/logs/1.log"));
    p.git(&["update-ref", &format!("refs/ralph/{run}/unused"), "HEAD"]);
    p.write(&output, "old")
        .write(p.state.join("executor.log"), "talk\n".repeat(1 << 20));

    p.stories(3)
        .story(3, "title", "More")
        .agent("linger")
        .start_lingering();
    until("the old ref to go", || {
        p.daemon_log(DaemonKind::Executor).contains("unused")
    });
    assert!(!p.has(output) && p.has(p.state.join("executor.log.old")));
    assert_lacks(&p.daemon_log(DaemonKind::Executor), &["talk"]);
    assert_lacks(&saved_refs(&p), &["unused"]);
    assert_has(&saved_refs(&p), &["blocked"]);
}
