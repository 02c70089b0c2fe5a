use std::fs;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// In Aha Loop's shape, with a comment and tabs to show that edits are splices.
const UNDER_WAY: &str = "{
\t// Agreed in May.
\t\"projectName\": \"Notes\", \"status\": \"in_progress\", \"currentPRD\": null,
\t\"metadata\": {\"owner\": \"é\"},
\t\"milestones\": [
\t\t{\"id\": \"M1\", \"title\": \"Core\", \"status\": \"in_progress\", \"prds\": [
\t\t\t{\"id\": \"A\", \"title\": \"Store\", \"status\": \"completed\", \"stories\": 4},
\t\t\t{\"id\": \"B\", \"title\": \"Search\", \"status\": \"pending\", \"dependsOn\": [\"C\"]},
\t\t\t{\"id\": \"C\", \"title\": \"Index\", \"prdFile\": \"tasks/c.md\", \"depends_on\": [\"A\"]}
\t\t]},
\t\t{\"id\": \"M2\", \"title\": \"Polish\", \"prds\": []}
\t]
}";

fn parse(text: &str) -> Result<RoadmapFile, String> {
    RoadmapFile::parse(Path::new(FILE), text.as_bytes()).map_err(|error| error.to_string())
}

fn next(file: &RoadmapFile) -> Option<&str> {
    file.roadmap().next_prd().map(|prd| prd.id.as_str())
}

fn outline(id: &str, needs: &[&str]) -> Value {
    json!({"id": id, "title": "T", "description": "D", "dependsOn": needs})
}

#[test]
fn prds_come_in_dependency_order_and_are_marked_in_place() {
    let mut file = parse(UNDER_WAY).unwrap();
    for id in ["C", "B"] {
        assert_eq!(next(&file), Some(id));
        assert_eq!(file.roadmap().milestone_to_review(), None);
        file.begin(id, 2, NOW).unwrap();
        assert_eq!(
            file.current_prd(json!({"prdId": id}).to_string().as_bytes())
                .unwrap()
                .stories,
            2
        );
        file.finish(id, 2, Path::new("archive/x"), NOW).unwrap();
        assert!(
            file.current_prd(json!({"prdId": id}).to_string().as_bytes())
                .is_none()
        );
    }
    assert_eq!(file.roadmap().milestone_to_review().unwrap().id, "M1");

    let text = String::from_utf8(file.bytes()).unwrap();
    assert_eq!(parse(&text).unwrap().roadmap(), file.roadmap());
    for kept in UNDER_WAY.lines().filter(|line| {
        ["//", "metadata", "Store", "M2"]
            .iter()
            .any(|w| line.contains(w))
    }) {
        assert!(text.contains(kept), "{kept} is not in {text}");
    }
}

#[test]
fn each_mistake_in_a_roadmap_has_its_line() {
    for (from, to, error) in [
        ("\"id\": \"B\"", "\"id\": \"A\"", ":8: duplicate id `A`"),
        ("\"id\": \"M2\"", "\"id\": \"M1\"", ":11: duplicate id `M1`"),
        (
            "[\"C\"]",
            "[\"Z\"]",
            ":8: `B` depends on the unknown PRD `Z`",
        ),
        (
            "[\"A\"]",
            "[\"B\"]",
            ":8: the dependencies form a cycle: `B` → `C` → `B`",
        ),
        ("[\"C\"]", "\"C\"", ":8: `dependsOn` is no list"),
        ("\"id\": \"C\", ", "", ":9: this PRD has no id"),
        ("\"milestones\"", "\"phases\"", ": the roadmap has no PRDs"),
        ("\"Core\",", "\"Core\"", ":6: invalid JSON"),
    ] {
        let found = parse(&UNDER_WAY.replace(from, to)).unwrap_err();
        assert!(found.starts_with(&format!("{FILE}{error}")), "{found}");
    }
}

#[test]
fn a_review_may_add_and_reword_what_is_to_come_and_nothing_else() {
    let mut file = parse(UNDER_WAY).unwrap();
    let check = |file: &RoadmapFile, finished: &str, change: Value| {
        reply::review(&json!({"changes": [change], "reason": "r"}), file, finished)
    };
    let add = |milestone: Value, prd: Value| json!({"action": "add", "milestone": milestone, "prd": prd, "reason": "r"});
    for (change, error) in [
        (
            json!({"action": "remove", "id": "B", "reason": "r"}),
            "unknown variant",
        ),
        (
            json!({"action": "modify", "id": "A", "title": "New", "reason": "r"}),
            "not a PRD that is still to come",
        ),
        (
            json!({"action": "modify", "id": "C", "dependsOn": ["B"], "reason": "r"}),
            "cycle",
        ),
        (
            add(json!("M1"), outline("D", &[])),
            "not a milestone that is still to come",
        ),
        (add(json!("M2"), outline("A", &[])), "duplicate id"),
    ] {
        let found = check(&file, "M1", change).unwrap_err();
        assert!(found.contains(error), "{found}");
    }

    for (finished, change) in [
        ("M1", add(json!("M2"), outline("D", &["A"]))),
        ("M2", add(Value::Null, outline("E", &[]))),
    ] {
        let review = check(&file, finished, change).unwrap();
        file.review(finished, &review, NOW).unwrap();
    }
    let ids = |id| {
        file.roadmap()
            .milestone(id)
            .unwrap()
            .prds
            .iter()
            .map(|prd| &*prd.id)
            .collect::<Vec<_>>()
    };
    assert_eq!(ids("M2"), vec!["D"]);
    assert_eq!(ids("M3"), vec!["E"]);
    assert!(
        check(&file, "M3", add(Value::Null, outline("F", &[])))
            .unwrap_err()
            .contains("an addition itself")
    );
}

#[test]
fn what_is_missing_becomes_one_more_prd() {
    let mut file = parse(UNDER_WAY).unwrap();
    assert!(!file.roadmap().has_gap_milestone());
    let id = file.add_prd_for_gaps(&["It exports".into()], NOW).unwrap();
    assert_eq!(file.roadmap().prd(&id).unwrap().description, "- It exports");
    assert!(file.roadmap().has_gap_milestone());
}

#[test]
fn questions_are_counted_and_lettered() {
    let asked = |count, default: &str| {
        let question = json!({"question": "Where\nto?", "options": ["A) Here", "B.C. Place"], "default": default});
        reply::questions(&json!({"questions": vec![question; count]}))
    };
    let first = asked(3, "b").unwrap().remove(0);
    let options: Vec<_> = first
        .options
        .iter()
        .map(|option| (option.letter, &*option.text))
        .collect();
    assert_eq!(&*first.text, "Where to?");
    assert_eq!(options, vec![('A', "Here"), ('B', "B.C. Place")]);
    assert_eq!(first.default, 'B');
    assert!(asked(2, "A").is_err() && asked(6, "A").is_err() && asked(3, "C").is_err());
}

#[test]
fn a_proposed_prd_is_open_whatever_it_says_and_is_checked_like_any_task_file() {
    let story = |id: &str, needs: &[&str]| json!({"id": id, "title": "T", "acceptanceCriteria": ["c"], "dependsOn": needs, "passes": true});
    let check = |stories: Vec<Value>| {
        reply::prd(
            &json!({"project": "P", "description": "D", "userStories": stories}),
            "ralph/p",
            Some("A"),
        )
    };
    let file = check(vec![story("A.1", &[]), story("A.2", &["A.1"])]).unwrap();
    assert!(file.plan().stories.iter().all(|story| !story.done) && file.warnings().is_empty());
    assert_eq!(prd_id(file.bytes()).as_deref(), Some("A"));
    assert_eq!(file.plan().branch.as_deref(), Some("ralph/p"));
    for (stories, error) in [
        (vec![], "1 to 30 stories"),
        (vec![story("US-1", &[])], "must begin with `A.`"),
        (vec![story("A.1", &[]), story("A.1", &[])], "duplicate id"),
        (vec![story("A.1", &["A.9"])], "unknown story"),
        (
            vec![json!({"id": "A.1", "title": "T"})],
            "missing field `acceptanceCriteria`",
        ),
    ] {
        let found = check(stories).unwrap_err();
        assert!(found.contains(error), "{found}");
    }
}

#[test]
fn a_proposed_roadmap_is_checked_like_any_other() {
    let check = |prds: Vec<Value>| {
        reply::roadmap(
            &json!({"projectName": "P", "milestones": [{"id": "M1", "title": "T", "prds": prds}]}),
            "b",
        )
    };
    assert_eq!(
        next(&check(vec![outline("B", &["A"]), outline("A", &[])]).unwrap()),
        Some("A")
    );
    assert!(
        check(vec![outline("A", &["A"])])
            .unwrap_err()
            .contains("cycle")
    );
    assert!(check(vec![outline("two words", &[])]).is_err() && check(vec![]).is_err());
}

#[test]
fn a_document_is_taken_out_of_its_wrapping_and_must_have_its_sections() {
    let document = "# P\n\n## Technology Stack\nsh\n```\n# Gates\n```\n## 2. Architecture Decisions\n### One\n\
                    Alternatives: none\n## Gates\nRun in order.\n- **test**: `sh t.sh`\n* odd: `` echo `x` `` (slow)\n";
    let wrapped = format!("Here it is:\n\n````markdown\n{document}````\nAnything else?");
    assert_eq!(reply::architecture(&wrapped).unwrap(), document);
    let found = gates(Path::new("a.md"), document).unwrap();
    assert_eq!(
        found
            .iter()
            .map(|gate| (&*gate.name, &*gate.command))
            .collect::<Vec<_>>(),
        [("test", "sh t.sh"), ("odd", "echo `x`")]
    );

    let unquoted = document.replace("`sh t.sh`", "sh t.sh");
    assert!(
        gates(Path::new("a.md"), &unquoted)
            .unwrap_err()
            .to_string()
            .starts_with("a.md:13: this is no gate")
    );
    let fenced = gates(Path::new("a.md"), "## Gates\n\n```sh\nmake test\n```\n");
    assert!(fenced.unwrap_err().to_string().contains("lists no gate"));
    assert!(reply::architecture(&document.replace("Alternatives", "Others")).is_err());
    assert!(
        reply::vision(document)
            .unwrap_err()
            .contains("`## Success Criteria`")
    );
    assert!(reply::vision("").is_err());
}

#[test]
fn every_success_criterion_is_found_and_must_be_judged() {
    let vision = "# V\r\n## Success Criteria\r\nAll of:\r\n- [x] One\r\n  that wraps\r\n### Later\r\n2. Two\r\n## Non-Goals\r\n- Three";
    let criteria = success_criteria(vision);
    assert_eq!(criteria, ["One that wraps", "Two"]);
    let mixed = "## Success Criteria\n- One\n\nIt must also\nexport PDF.\n";
    assert_eq!(success_criteria(mixed), ["One", "It must also export PDF."]);
    assert_eq!(
        success_criteria("## Success criteria\n\nIt works.\n\n---\n"),
        ["It works."]
    );

    let judged = |numbers: &[usize]| {
        let each: Vec<_> = numbers
            .iter()
            .map(|n| json!({"number": n, "met": *n == 1, "evidence": "seen"}))
            .collect();
        reply::findings(&json!({"criteria": each}), &criteria)
    };
    assert_eq!(
        judged(&[2, 1])
            .unwrap()
            .iter()
            .map(|finding| finding.met)
            .collect::<Vec<_>>(),
        [true, false]
    );
    assert!(judged(&[1]).unwrap_err().contains("criterion 2") && judged(&[1, 1, 2]).is_err());
}

#[test]
fn only_references_that_lead_nowhere_are_stale() {
    let root = tempfile::tempdir().unwrap();
    let readme = "[ok](docs/a%20b.md#top) [web](https://x.test/y) [here](#top) `src/main.rs:3` `and/or` `out/x`\n\
                  [gone](docs/old.md) and `src/old.rs`, but not `src/*.rs` or `[x](y.md)`\n```\n[x](y.md)\n```\n[r]: lost.md\n";
    for (path, text) in [
        ("README.md", readme),
        ("docs/a b.md", "[up](../README.md) [root](/src/main.rs)"),
        ("src/main.rs", ""),
        (".gitignore", "out\n"),
        ("out/log", ""),
        ("project.architecture.md", "`src/future.rs`"),
    ] {
        fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
        fs::write(root.path().join(path), text).unwrap();
    }
    let found: Vec<_> = stale_references(root.path())
        .into_iter()
        .map(|stale| (stale.line, stale.target))
        .collect();
    assert_eq!(
        found,
        [
            (2, "docs/old.md".into()),
            (2, "src/old.rs".into()),
            (6, "lost.md".to_owned())
        ]
    );
}

#[test]
fn documents_are_not_code() {
    let root = tempfile::tempdir().unwrap();
    let add = |file: &str| {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
        has_code(root.path())
    };
    for file in [
        "README",
        "LICENSE-MIT",
        "idea.txt",
        "docs/spec.md",
        "ralph.yml",
        ".gitignore",
        "archive/a/prd.json",
    ] {
        assert!(!add(file), "{file}");
    }
    assert!(add("main.py"));
}

#[test]
fn a_planners_further_fields_are_kept_unless_they_would_steer_the_run() {
    let story = json!({
        "id": "A", "title": "Add", "acceptanceCriteria": ["It counts"],
        "technicalNotes": "Use a map", "notes": "See the till", "done": true, "parallel_group": 2,
    });
    let mut proposed = json!({
        "project": "P", "description": "D", "userStories": [story], "stories": [story],
        "outOfScope": ["Refunds"], "branchName": "main", "prdId": "other",
    });
    let file = reply::prd(&proposed, "ralph/p", None).unwrap();
    let (plan, story) = (file.plan(), &file.plan().stories[0]);
    let details = plan.details.iter().chain(&story.details);
    assert_eq!(
        Vec::from_iter(details.map(|it| (&*it.name, &*it.text))),
        [("outOfScope", "- Refunds"), ("technicalNotes", "Use a map")]
    );
    assert_eq!(
        (&*story.notes, story.done, story.batch),
        ("See the till", false, 0)
    );
    assert_eq!(
        (plan.branch.as_deref(), prd_id(file.bytes())),
        (Some("ralph/p"), None)
    );
    assert!(file.warnings().is_empty());

    proposed["master"] = json!({"tasks": [{"title": "Other", "status": "done"}]});
    let refusal = reply::prd(&proposed, "ralph/p", None).unwrap_err();
    assert!(refusal.contains("only under `userStories`"), "{refusal}");
}
