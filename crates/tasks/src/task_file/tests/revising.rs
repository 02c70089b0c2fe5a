use ralph_model::plan::{Story, Topic};
use serde_json::{Value, json};

use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;
const PLAN: &str = r#"{"userStories": [
  {"id": "A", "title": "a", "acceptanceCriteria": ["a1"], "priority": 1, "passes": true},
  {"id": "C", "title": "c", "dependsOn": ["The b"], "priority": 3, "passes": false},
  {"id": "B", "title": "The b", "acceptanceCriteria": ["b1", "b2", "b3"], "dependsOn": ["A"], "priority": 2,
   "role": "QA", "researchTopics": ["r"], "notes": "n", "passes": false}
]}"#;

pub(super) fn revise(file: &TaskFile, mut changes: Value) -> Result<Revised, String> {
    for change in changes
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .filter(|change| change.is_object())
    {
        change
            .as_object_mut()
            .unwrap()
            .entry("reason")
            .or_insert("why".into());
    }
    file.revise(
        &serde_json::from_value::<Vec<Revision>>(changes).unwrap(),
        NOW,
    )
}

fn story<'a>(file: &'a TaskFile, id: &str) -> &'a Story {
    file.plan()
        .stories
        .iter()
        .find(|story| story.id.as_str() == id)
        .unwrap()
}

fn removal(story: &str, criterion: Option<&str>) -> Removal {
    Removal {
        story: story.into(),
        criterion: criterion.map(str::to_owned),
        reason: "why".to_owned(),
    }
}

#[test]
fn topics_are_open_until_they_are_noted() {
    let many: Vec<_> = (0..12).map(|n| n.to_string()).collect();
    let topics = json!(["cache", {"topic": "store", "approaches": ["a", "A ", "b"]}, {"topic": "n", "approaches": many}]);
    let stories = json!([{"id": 1, "title": "t", "researchTopics": "r", "researchCompleted": false,
        "explorationTopics": topics, "explorationResult": null, "learnings": "l"}]);
    let mut file = prd(&stories.to_string());
    let id = "1".into();
    let Story {
        research,
        exploration,
        ..
    } = story(&file, "1");
    assert_eq!(research, &["r"]);
    assert_eq!(
        exploration[0],
        Topic {
            question: "cache".to_owned(),
            approaches: Vec::new()
        }
    );
    assert_eq!(exploration[1].approaches, ["a", "b"]);
    assert_eq!(exploration[2].approaches, many[..10]);

    file.note_research(&id).unwrap();
    file.note_exploration(&id, "\"b\" won").unwrap();
    assert_eq!(
        story(&file, "1"),
        &Story {
            notes: "\"b\" won\nl".to_owned(),
            ..Story::new("1", "t")
        }
    );
    assert!(
        file.note_research(&"2".into())
            .unwrap_err()
            .to_string()
            .contains("no story `2`")
    );
}

#[test]
fn an_agent_cannot_skip_its_research() {
    let found = PLAN.replace(r#""notes""#, r#""researchCompleted": true, "notes""#);
    assert_eq!(
        text(
            &prd(PLAN)
                .reconcile(Some(found.as_bytes()), Some(&"B".into()))
                .file
        ),
        PLAN
    );
}

#[test]
fn what_is_added_reads_like_the_rest() {
    let old = "{\n\t\"tasks\": [\n\t\t// first\n\t\t{\"id\": 1, \"name\": \"a\", \"depends_on\": [], \
               \"steps\": [{\"text\": \"s\", \"done\": true}], \"status\": \"done\"}\n\t]\n}\n";
    let new = json!({"id": "2", "title": "b", "acceptanceCriteria": ["t"], "dependsOn": [1], "researchTopics": ["x"]});
    let Revised { file, applied, .. } =
        revise(&prd(old), json!([{"action": "added", "story": new}])).unwrap();
    assert_eq!(applied, ["Added 2: why."]);
    let added = "},\n\t\t{\"id\": 2, \"name\": \"b\", \"steps\": [{\"text\": \"t\", \"done\": false}], \
                 \"depends_on\": [1], \"status\": \"todo\"}\n\t],\n\t\"change_log\": [\n\t\t{\n\
                 \t\t\t\"timestamp\": \"1970-01-01T00:00:00Z\",\n\t\t\t\"story_id\": 2,\n\
                 \t\t\t\"action\": \"added\",\n\t\t\t\"reason\": \"why\"\n\t\t}\n\t]";
    assert_eq!(text(&file), old.replace("}\n\t]", added));
}

#[test]
fn nothing_is_taken_away_without_a_vote() {
    let changes = json!([
        {"action": "modify", "story": "b", "title": "New", "acceptance_criteria": ["b1.", "b3", "b4"]},
        {"action": "remove", "storyId": "C"},
        {"action": "removed", "id": "C"},
    ]);
    let Revised {
        mut file,
        applied,
        drops,
        ..
    } = revise(&prd(PLAN), changes).unwrap();
    assert_eq!(ids(&file), "A+ B C".to_owned());
    assert_eq!(titles(&file), vec!["a", "New", "c"]);
    assert_eq!(story(&file, "B").criteria, ["b1", "b2", "b3", "b4"]);
    assert_eq!(applied, ["Modified B: why."]);
    assert_eq!(drops, [removal("B", Some("b2")), removal("C", None)]);

    for _ in 0..2 {
        file.remove_criterion(&"B".into(), "b2", "voted", NOW)
            .unwrap();
    }
    assert!(text(&file).contains(r#"["b1", "b3", "b4"]"#));
    assert_eq!(text(&file).matches("voted").count(), 1);
}

#[test]
fn a_split_keeps_every_criterion_and_dependant() {
    for (first, id) in [(Value::Null, "B"), ("B1".into(), "B1")] {
        let parts = json!([{"id": first, "acceptanceCriteria": ["b2"]}, {"title": "y", "acceptanceCriteria": ["b1"]}]);
        let Revised { file, drops, .. } = revise(
            &prd(PLAN),
            json!([{"action": "split", "storyId": "B", "stories": parts}]),
        )
        .unwrap();
        assert_eq!(ids(&file), format!("A+ {id} B.2 C"));
        assert_eq!(story(&file, id).criteria, ["b2", "b3"]);
        assert_eq!(drops, [removal(id, Some("b3"))]);
        assert_eq!(story(&file, "C").depends_on, [id.into(), "B.2".into()]);
        let criteria = vec!["b1".to_owned()];
        let depends_on = vec!["A".into()];
        let expected = Story {
            criteria,
            depends_on,
            role: Some("qa".to_owned()),
            ..Story::new("B.2", "y")
        };
        assert_eq!(story(&file, "B.2"), &expected);
    }
}

#[test]
fn a_story_may_depend_on_one_that_a_later_change_adds() {
    let changes = json!([
        {"action": "add", "story": {"id": "X", "title": "x", "dependsOn": ["Y"]}},
        {"action": "add", "story": {"id": "Y", "title": "y"}, "before": "B"},
        {"action": "reorder", "storyId": "C", "after": "A"},
    ]);
    assert_eq!(
        ids(&revise(&prd(PLAN), changes).unwrap().file),
        "A+ C Y B X"
    );
}

#[test]
fn a_bad_change_is_explained() {
    for (change, cause) in [
        (json!("tidy up"), "change 1: it has no `action`"),
        (json!({"action": "merge"}), "`merge` is none of"),
        (
            json!({"action": "remove", "storyId": "B", "reason": " "}),
            "no `reason`",
        ),
        (json!({"action": "remove", "storyId": "Z"}), "no story `Z`"),
        (
            json!({"action": "modify", "storyId": "A", "title": "x"}),
            "`A` is done",
        ),
        (json!({"action": "modify", "storyId": "B"}), "no `title`"),
        (
            json!({"action": "modify", "storyId": "B", "dependsOn": ["C"]}),
            "cycle",
        ),
        (
            json!({"action": "modify", "storyId": "B", "dependsOn": ["Z"]}),
            "unknown story `Z`",
        ),
        (
            json!({"action": "add", "story": {"id": "A", "title": "x"}}),
            "`A` is taken",
        ),
        (json!({"action": "add", "story": {"id": "X"}}), "no `title`"),
        (
            json!({"action": "split", "storyId": "B", "stories": [{}]}),
            "at least two",
        ),
        (
            json!({"action": "reorder", "storyId": "B", "after": "B"}),
            "itself",
        ),
    ] {
        let error = revise(&prd(PLAN), json!([change])).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
