use ralph_model::plan::Detail;
use serde_json::json;

use super::*;

fn pairs(details: &[Detail]) -> Vec<(&str, &str)> {
    details.iter().map(|it| (&*it.name, &*it.text)).collect()
}

fn of_plan(file: &TaskFile) -> Vec<(&str, &str)> {
    pairs(&file.plan().details)
}

fn of_story<'a>(file: &'a TaskFile, id: &str) -> Vec<(&'a str, &'a str)> {
    pairs(&story(file, id).details)
}

fn all_details(file: &TaskFile) -> Vec<Vec<(&str, &str)>> {
    let stories = file.plan().stories.iter().map(|it| pairs(&it.details));
    stories.chain([of_plan(file)]).collect()
}

fn revised(file: &TaskFile, changes: serde_json::Value) -> TaskFile {
    let changes: Vec<Revision> = serde_json::from_value(changes).unwrap();
    file.revise(&changes, Timestamp::UNIX_EPOCH).unwrap().file
}

const SHOP: &str = r#"{
  "$schema": "prd.schema.json", "project": "Shop", "title": "The corner shop", "name": "Shop",
  "description": "Sells goods", "overview": "For one street", "branchName": "cart", "prdId": "P-1",
  "createdAt": "2026-01-02", "status": "in_progress", "risks": [], "owner": null,
  "constraints": ["No new crates", {"id": "C-2", "priority": 1, "hard": false}],
  "metadata": {"updated": "2026-01-02T03:04:05Z", "audience": "clerks"},
  "requirements": ["Prices are in cents"],
  "qualityGates": {"lint": "make lint"},
  "userStories": [
    {"id": "A", "title": "Cart", "passes": false, "notes": "", "updatedAt": "2026-01-02",
     "technicalNotes": "Use a map", "reply": {"status": 201, "fields": ["id", "createdAt"]}},
    {"id": "B", "title": "Pay", "passes": false, "files": [""]}
  ]
}"#;

#[test]
fn a_plan_and_its_stories_keep_the_keys_that_ralph_does_not_read() {
    let file = prd(SHOP);
    assert_eq!(
        of_plan(&file),
        [
            ("title", "The corner shop"),
            ("overview", "For one street"),
            (
                "constraints",
                "- No new crates\n- id: C-2\n  priority: 1\n  hard: false"
            ),
            ("metadata", "audience: clerks"),
            ("requirements", "- Prices are in cents"),
            ("qualityGates", "lint: make lint"),
        ]
    );
    assert_eq!(
        of_story(&file, "A"),
        [
            ("technicalNotes", "Use a map"),
            ("reply", "status: 201\nfields:\n  - id\n  - createdAt"),
        ]
    );
    assert_eq!(of_story(&file, "B"), []);
}

#[test]
fn a_known_key_is_a_detail_where_its_value_is_not_read() {
    let file = prd(r#"[{"id": "A", "title": "First"}, {
        "id": "B", "key": "SHOP-7", "title": "Pay", "passes": false, "state": "Ohio", "completed": "2026-01-02",
        "userStory": {"as": "a clerk"}, "role": ["web", "api"], "parallel_group": "left",
        "dependsOn": [{"id": "A", "why": "its table"}],
        "researchTopics": ["Fees", {"topic": "Tax", "context": "Two rates"}],
        "tests": [{"file": "pay.rs", "assertions": ["It adds up"]}, {"text": "Refuse", "status": 402, "retry": false, "done": false}]
    }]"#);
    assert_eq!(
        of_story(&file, "B"),
        [
            ("key", "SHOP-7"),
            ("state", "Ohio"),
            ("userStory", "as: a clerk"),
            ("role", "- web\n- api"),
            ("parallel_group", "left"),
            ("dependsOn", "- id: A\n  why: its table"),
            ("researchTopics", "- topic: Tax\n  context: Two rates"),
            ("tests", "- file: pay.rs"),
        ]
    );
    assert_eq!(
        story(&file, "B").criteria,
        ["It adds up", "Refuse; status: 402; retry: false"]
    );
}

#[test]
fn a_story_is_told_of_its_groups_and_the_plan_of_those_without_stories() {
    let file = parse(
        "tasks.yaml",
        "team: Tills\nprd:\n  phases:\n    - name: Sell\n      status: pending\n      epics:\n        cart:\n          \
         limit: 9\n          tasks:\n            - id: A\n              title: Add\n    - name: Ship\n      tasks:\n        \
         - id: B\n          title: Pack\n      after: Sell\n    - name: Later\n  style: |\n    Short\n    Plain\n",
    );
    assert_eq!(
        of_plan(&file),
        [
            ("team", "Tills"),
            ("phases", "- name: Later"),
            ("style", "Short\nPlain")
        ]
    );
    assert_eq!(
        of_story(&file, "A"),
        [("Belongs to", "phase: name: Sell\nepic:\n  cart\n  limit: 9")]
    );
    assert_eq!(
        of_story(&file, "B"),
        [("Belongs to", "phase:\n  name: Ship\n  after: Sell")]
    );
}

#[test]
fn neither_a_copy_of_the_stories_nor_another_tag_is_a_detail() {
    let list = json!([{"id": "A", "title": "Add", "passes": false}]);
    let copied = prd(&json!({"stories": list, "userStories": list}).to_string());
    assert_eq!(of_plan(&copied), []);

    let tasks = json!([{"id": 1, "title": "Add", "status": "pending", "complexity": 3}]);
    let metadata =
        json!({"created": "2026-01-02T03:04:05.678Z", "description": "Main", "taskCount": 1});
    let tagged = json!({"rules": "Be brief", "master": {"tasks": tasks, "metadata": metadata}, "later": {"tasks": tasks}});
    let file = prd(&tagged.to_string());
    assert_eq!(of_plan(&file), [("rules", "Be brief")]);
    assert_eq!(of_story(&file, "1"), [("complexity", "3")]);
}

#[test]
fn a_beads_issue_is_told_of_its_epic_and_its_loose_links() {
    let link = |kind, other| json!({"issue_id": "b-2", "depends_on_id": other, "type": kind});
    let epic = json!({"id": "b-1", "title": "Tills", "description": "All offline", "status": "open", "notes": "Begun"});
    let child = json!({
        "id": "b-2", "title": "Scan", "status": "open", "labels": ["ui"], "content_hash": "9f", "created_at": "2026-01-02T03:04:05+01:00",
        "dependencies": [link("parent-child", "b-1"), link("related", "b-9")],
    });
    let file = parse("issues.jsonl", &format!("{epic}\n{child}\n"));
    assert_eq!(
        of_story(&file, "b-2"),
        [
            ("labels", "- ui"),
            ("dependencies", "- related: b-9"),
            (
                "Belongs to",
                "epic:\n  title: Tills\n  description: All offline"
            ),
        ]
    );
}

const CHECKLIST: &str = "---\nowner: Tills\n---\n# Shop\nSells goods.\n\n## High priority\n- [ ] A-1: Add\n  In a map.\n  \
    - [ ] A-2: Count\n\n## Payment\nCash only.\n\n### Limits\nUp to 90.\n\n### Tasks\n- [ ] A-3: Pay\n\nThen close the till.\n\n\
    ## Out of scope\n- [ ] Refunds\n\n### Ever\n```\n# cards\n```\n\n## Low priority\n- [ ] A-4: Print\n\n---\nKeep it small.\n";

#[test]
fn a_checklist_keeps_the_text_around_its_boxes() {
    let file = parse("fix_plan.md", CHECKLIST);
    assert_eq!(file.plan().description, "Sells goods.");
    assert_eq!(
        of_plan(&file),
        [
            ("Front matter", "owner: Tills"),
            (
                "Out of scope",
                "- [ ] Refunds\n\n### Ever\n```\n# cards\n```"
            ),
            ("Low priority", "Keep it small."),
        ]
    );
    assert_eq!(of_story(&file, "A-1"), []);
    assert_eq!(
        of_story(&file, "A-2"),
        [("Belongs to", "A-1: Add\nIn a map.")]
    );
    let payment = "Payment\nCash only.\n\n### Limits\nUp to 90.\nTasks\nThen close the till.";
    assert_eq!(of_story(&file, "A-3"), [("Belongs to", payment)]);
}

const SECTIONS: &str = "# Shop\n\n## Carts\n### US-1: Add\n- [ ] It counts\n\n## Glossary\nA till holds cash.\n\n\
    ## US-2: Pay\nStatus: todo (after the audit)\n\n## Non-goals\nRefunds.\n";

#[test]
fn a_plan_of_headings_keeps_the_sections_that_are_no_stories() {
    let file = parse("prd.md", SECTIONS);
    assert_eq!(
        of_plan(&file),
        [
            ("Glossary", "A till holds cash."),
            ("Non-goals", "Refunds.")
        ]
    );
    assert_eq!(of_story(&file, "US-1"), [("Belongs to", "Carts")]);
    assert_eq!(of_story(&file, "US-2"), [("Status", "(after the audit)")]);
}

#[test]
fn a_long_introduction_goes_on_in_a_detail() {
    let lines = String::from_iter((0..1000).map(|n| format!("Rule {n:04}.\n")));
    let file = parse("plan.md", &format!("# Shop\n{lines}- [ ] Add\n"));
    let [("Description, continued", rest)] = of_plan(&file)[..] else {
        panic!("{:?}", of_plan(&file));
    };
    for line in lines.lines() {
        assert!(
            file.plan().description.contains(line) != rest.contains(line),
            "{line}"
        );
    }
}

#[test]
fn marks_notes_and_the_change_log_leave_the_details_as_they_were() {
    for (name, source, own, old, new) in [
        (
            "prd.json",
            SHOP,
            "A",
            r#""notes": """#,
            r#""notes": "Easy""#,
        ),
        (
            "fix_plan.md",
            CHECKLIST,
            "A-1",
            "A-1: Add",
            "A-1: Add — note: Easy",
        ),
        (
            "prd.md",
            SECTIONS,
            "US-1",
            "It counts\n",
            "It counts\nEasy\n",
        ),
    ] {
        let file = parse(name, source);
        let mut later = after_turn_on(&file, own, &source.replace(old, new)).file;
        assert_eq!(story(&later, own).notes, "Easy");
        later
            .add_criterion(
                &own.into(),
                "It is fast",
                "Asked for",
                Timestamp::UNIX_EPOCH,
            )
            .unwrap();
        later.note_exploration(&own.into(), "A map won").unwrap();
        let ids = Vec::from_iter(file.plan().stories.iter().map(|it| it.id.as_str()));
        let done = parse(name, &marked(&later, &ids));
        assert_eq!(all_details(&done), all_details(&file), "{name}");
    }
}

#[test]
fn an_agents_edit_to_a_detail_is_undone_and_reported() {
    for (name, source, own, old, undone) in [
        (
            "prd.json",
            SHOP,
            "A",
            "No new crates",
            "outside its stories",
        ),
        ("prd.json", SHOP, "A", "Use a map", "the changes to A"),
        ("prd.json", SHOP, "A", "201", "the changes to A"),
        (
            "fix_plan.md",
            CHECKLIST,
            "A-3",
            "Cash only",
            "outside its stories",
        ),
        ("prd.md", SECTIONS, "US-2", "Refunds", "outside its stories"),
    ] {
        let turn = after_turn_on(&parse(name, source), own, &source.replace(old, "500"));
        assert_eq!(text(&turn.file), source);
        assert!(
            turn.undone.concat().contains(undone),
            "{old}: {:?}",
            turn.undone
        );
    }
}

#[test]
fn a_review_keeps_details_and_every_part_of_a_split_inherits_them() {
    let yaml = "rule: Be brief\ntasks:\n  - id: A\n    title: Cart\n    hint: Use a map\n  - id: B\n    title: Pay\n";
    for file in [prd(SHOP), parse("tasks.yaml", yaml)] {
        let parts = json!([{"title": "Add", "size": 1}, {"title": "Remove", "size": 2, "files": ["cart.rs"]}]);
        let new = revised(
            &file,
            json!([
                {"action": "modify", "storyId": "A", "title": "Basket", "technicalNotes": "Anything", "reason": "Clearer"},
                {"action": "split", "storyId": "A", "stories": parts, "reason": "Large"},
                {"action": "add", "id": "C", "title": "Print", "paper": "A6", "after": "B", "reason": "Missing"},
            ]),
        );
        let inherited = of_story(&file, "A");
        assert_eq!(of_plan(&new), of_plan(&file));
        assert_eq!(
            of_story(&new, "A"),
            [&inherited[..], &[("size", "1")]].concat()
        );
        assert_eq!(
            of_story(&new, "A.2"),
            [&[("size", "2"), ("files", "- cart.rs")], &inherited[..]].concat()
        );
        assert_eq!(of_story(&new, "C"), [("paper", "A6")]);
    }
}

#[test]
fn a_huge_text_is_cut_and_is_not_copied_whole_to_every_story() {
    let huge = "A rule of the house.\n".repeat(20_000);
    let tasks = Vec::from_iter((1..MAX_STORIES).map(|n| json!({"id": n, "title": "Add"})));
    let json = json!({"rules": huge, "epics": [{"name": "All", "rules": huge, "tasks": tasks}]});
    let boxes = "- [ ] Add\n".repeat(MAX_STORIES - 1);
    let markdown = format!("- [ ] Begin\n## All\n{huge}{boxes}## Rules\n{huge}");
    for file in [prd(&json.to_string()), parse("plan.md", &markdown)] {
        let details = all_details(&file).concat();
        assert_eq!(details.len(), MAX_STORIES);
        assert!(
            details
                .iter()
                .all(|(_, text)| text.contains("A rule") && text.contains("[Cut: "))
        );
        assert!(details.iter().map(|(_, text)| text.len()).sum::<usize>() < 4 << 20);
    }
}
