//! The files of beads and Task Master.

use serde_json::{Value, json};

use super::*;

/// An issue, with links such as `("blocks", "a")`.
fn issue(id: &str, status: &str, links: &[(&str, &str)]) -> Value {
    let links = links
        .iter()
        .map(|(kind, other)| json!({"issue_id": id, "depends_on_id": other, "type": kind}));
    json!({"id": id, "title": id, "status": status, "issue_type": "task", "dependencies": links.collect::<Vec<_>>()})
}

fn beads(issues: &[Value]) -> TaskFile {
    parse(
        "issues.jsonl",
        &issues
            .iter()
            .map(|issue| format!("{issue}\n"))
            .collect::<String>(),
    )
}

#[test]
fn an_epic_waits_for_its_children_and_they_for_its_blockers() {
    let file = beads(&[
        issue("epic", "open", &[("blocks", "base"), ("blocks", "two")]),
        issue(
            "one",
            "open",
            &[
                ("parent-child", "epic"),
                ("blocks", "two"),
                ("blocks", "epic"),
            ],
        ),
        issue(
            "two",
            "in_progress",
            &[("parent-child", "epic"), ("related", "one")],
        ),
        issue(
            "base",
            "open",
            &[
                ("discovered-from", "one"),
                ("blocks", "external:other:thing"),
            ],
        ),
    ]);
    assert_eq!(schedule(&file), "base two one epic");
    assert_eq!(story(&file, "one").description, "Part of: epic");
    assert_eq!(
        marked(&file, &["two"]),
        text(&file).replace("in_progress", "closed")
    );
}

#[test]
fn issues_go_by_priority_and_then_by_age() {
    let dated = |id, priority, hour| json!({"id": id, "title": id, "status": "open", "priority": priority, "created_at": format!("2026-01-02T{hour}")});
    let file = beads(&[
        dated("a", 2, "09:00:00Z"),
        dated("b", 2, "10:00:00.5+02:00"),
        dated("c", 0, "23:00:00Z"),
    ]);
    assert_eq!(schedule(&file), "c b a");
}

#[test]
fn deferred_work_holds_up_what_waits_for_it_and_deleted_work_does_not() {
    let file = beads(&[
        json!({"_type": "memory", "key": "k", "value": "v"}),
        issue("gone", "tombstone", &[]),
        issue(
            "free",
            "open",
            &[("blocks", "gone"), ("parent-child", "epic")],
        ),
        issue("later", "deferred", &[("parent-child", "epic")]),
        issue("waits", "open", &[("blocks", "later")]),
        issue("epic", "open", &[]),
        issue("was", "closed", &[("blocks", "later")]),
    ]);
    assert_eq!(ids(&file), "free was+");
    assert!(
        file.warnings()[0].starts_with("issues.jsonl:4: work that is deferred"),
        "{:?}",
        file.warnings()
    );
    let woken = after_turn_on(&file, "free", &text(&file).replace("deferred", "open"));
    assert_eq!((text(&woken.file), woken.added), (text(&file), vec![]));
}

#[test]
fn closing_an_issue_is_a_claim_and_a_new_issue_gets_a_line() {
    let file = beads(&[issue("a", "open", &[])]);
    let mut closed = issue("a", "closed", &[]);
    closed["closed_at"] = "2026-01-02T03:04:05Z".into();
    closed["notes"] = "Easy".into();
    let new = issue("b", "open", &[("discovered-from", "a")]);
    let turn = after_turn_on(&file, "a", &format!("{closed}\n{new}\n"));
    assert_eq!(
        text(&turn.file),
        format!(
            "{}{new}\n",
            text(&file).replace("[]}", r#"[],"notes":"Easy"}"#)
        )
    );
    assert_eq!((turn.claimed, turn.undone), (true, vec![]));

    let mut stamped = issue("a", "open", &[]);
    stamped["closed_at"] = closed["closed_at"].clone();
    assert!(!file.is_arranged_like(&beads(&[stamped])));
}

#[test]
fn a_bad_line_is_refused_by_its_number() {
    assert!(refusal("issues.jsonl", "[\n]").contains("name in .json"));
    let refusal = refusal(
        "issues.jsonl",
        "{\"id\": \"a\", \"title\": \"a\"}\n# Ours\n<<<<<<< HEAD\n",
    );
    assert!(
        refusal.starts_with("issues.jsonl:3: invalid JSON at column 1"),
        "{refusal}"
    );
}

#[test]
fn a_run_takes_task_masters_current_tag_and_keeps_it() {
    let task = |id, status, others: Value| json!({"id": id, "title": "t", "status": status, "dependencies": others});
    let tasks = json!({
        "master": {"tasks": [task(1, "pending", json!([]))], "metadata": {}},
        "hotfix": {"tasks": [
            task(1, "pending", json!(["2.1", 3])), task(2, "review", json!([])), task(3, "cancelled", json!([])),
            task(4, "deferred", json!([])), task(5, "pending", json!([4])),
        ]},
    });
    let root = tempfile::tempdir().unwrap();
    let path = Path::new(".taskmaster/tasks/tasks.json");
    fs::create_dir_all(root.path().join(".taskmaster/tasks")).unwrap();
    fs::write(root.path().join(path), format!("{tasks:#}")).unwrap();
    let read = |state: &str| {
        fs::write(root.path().join(".taskmaster/state.json"), state).unwrap();
        TaskFile::read(root.path(), path).map_err(|error| error.to_string())
    };
    assert_eq!(ids(&read("{}").unwrap()), "1");
    assert!(
        read(r#"{"currentTag": "old"}"#)
            .unwrap_err()
            .contains("no tag `old`, only `master`")
    );
    assert!(
        read("{")
            .unwrap_err()
            .contains("state.json should say which tag")
    );

    let file = read("\u{feff}{\"currentTag\": \"hotfix\"}").unwrap();
    assert_eq!(schedule(&file).as_str(), "2 1");
    assert_eq!(file.plan().name.as_deref(), Some("hotfix"));
    assert!(file.warnings()[0].contains("not the open tasks of `master`"));
    assert_eq!(marked(&file, &["2"]), text(&file).replace("review", "done"));
    let turn = after_turn_on(&file, "1", &text(&file).replacen("pending", "done", 1));
    assert_eq!(
        (turn.claimed, turn.undone.len()),
        (false, 1),
        "that was the other tag's task 1"
    );
}

#[test]
fn an_empty_tag_names_those_with_open_tasks() {
    let text =
        r#"{"master": {"tasks": []}, "hotfix": {"tasks": [{"title": "a", "status": "pending"}]}}"#;
    assert!(refusal("tasks.json", text).contains("not the open tasks of `hotfix`"));
}
