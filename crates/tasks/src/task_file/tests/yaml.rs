//! Stories in YAML.

use serde_json::json;

use super::revising::revise;
use super::*;

const TASKS: &str = "\
# A list
project: Shop
tasks:
  - id: 1.10 # not 1.1
    title: Café
    completed: false # yet
    parallel_group: 2

  # The second
  - id: B
    title: 'Print: all' # quoted
    depends_on: [1.10] # first
    description: |
      As a table.

  - {id: C, title: Flow}
  - id: D
    title: Empty
    completed:
    criteria:
    - Returns: 200
# The end
";

#[test]
fn a_list_is_read_like_json_and_marked_in_place() {
    for (newline, indent) in [("\n", "\n  "), ("\r\n", "\r\n")] {
        let dress = |text: &str| {
            text.replace("\n  ", "\0")
                .replace('\n', newline)
                .replace('\0', indent)
        };
        let file = parse("tasks.yaml", &dress(TASKS));
        assert_eq!(ids(&file).as_str(), "1.10 B C D");
        assert_eq!(titles(&file), vec!["Café", "Print: all", "Flow", "Empty"]);
        assert_eq!(story(&file, "1.10").batch, 2);
        assert_eq!(&*story(&file, "B").description, "As a table.");
        assert_eq!(story(&file, "B").depends_on, ["1.10".into()]);
        assert_eq!(story(&file, "D").criteria, ["Returns: 200"]);
        let done = TASKS
            .replace("completed: false", "completed: true")
            .replace("table.\n", "table.\n    completed: true\n")
            .replace("Flow}", "Flow, \"completed\": true}")
            .replace("completed:\n", "completed: true\n");
        assert_eq!(marked(&file, &["1.10", "B", "C", "D"]), dress(&done));
    }
}

#[test]
fn a_marker_keeps_its_words_and_quotes() {
    for (before, after) in [
        ("status: todo", "status: done"),
        ("status: 'pending'  # soon", "status: 'completed'  # soon"),
        ("status: \"open\" # now", "status: \"done\" # now"),
        ("done: no", "done: yes"),
        ("tags: [a] # one", "tags: [a] # one\n  completed: true"),
    ] {
        let file = parse("tasks.yml", &format!("- id: A\n  title: a\n  {before}"));
        assert_eq!(
            marked(&file, &["A"]),
            format!("- id: A\n  title: a\n  {after}")
        );
    }
}

#[test]
fn notes_and_new_stories_are_kept_from_a_file_in_another_layout() {
    let before = "tasks:\n    - id: A\n      title: a # mine\n      completed: false\n# The end\n";
    let found = "tasks:\n- completed: true\n  id: A\n  notes: 'In: cents'\n  title: a\n- {id: M, title: m, completed: true}\n";
    let turn = after_turn_on(&parse("tasks.yaml", before), "A", found);
    let added = "      notes: \"In: cents\"\n    - id: M\n      title: m\n      completed: false\n# The end";
    assert_eq!(text(&turn.file), before.replace("# The end", added));
    assert_eq!(
        (turn.claimed, turn.added, turn.undone),
        (true, vec!["M".into()], vec![])
    );
}

#[test]
fn a_plan_review_edits_it_in_its_own_style() {
    let changes = json!([
        {"action": "modify", "storyId": "B", "description": "One\nTwo: three", "acceptanceCriteria": ["fits"], "reason": "r"},
        {"action": "add", "story": {"id": "E", "title": "# Last"}, "before": "B", "reason": "r"},
        {"action": "reorder", "storyId": "D", "before": "1.10", "reason": "r"},
    ]);
    let file = revise(&parse("tasks.yaml", TASKS), changes).unwrap().file;
    assert_eq!(ids(&file).as_str(), "D 1.10 E B C");
    assert_eq!(&*story(&file, "E").title, "# Last");
    assert_eq!(&*story(&file, "B").description, "One\nTwo: three");
    assert_eq!(&story(&file, "B").criteria[..], &["fits".to_owned()][..]);
    assert!(
        ["# not 1.1", "# The second", "# The end"]
            .iter()
            .all(|comment| text(&file).contains(comment))
    );
}

#[test]
fn mistakes_are_refused_with_their_line() {
    for (text, message) in [
        ("tasks:\n  - title: a: b\n", ":2: invalid YAML"),
        (
            "tasks:\n  - title: a\n    title: b\n",
            ":3: duplicate key `title`",
        ),
        ("- title: a\n---\n- title: b\n", ":3: a second document"),
        (
            "- title: a\n  done: &no false\n- title: b\n  done: *no\n",
            ":4: an alias",
        ),
        (
            "- id:\u{a0}1\n  title: a\n",
            ":1: invalid YAML: this line has a no-break space",
        ),
        ("- title: !important a\n", ":1: YAML drops"),
        (
            "# Words\ntasks:\n  - Parse\n",
            ":2: no stories found. List them under `tasks:`",
        ),
        ("- title: a\n\0- title: b\n", ": line 2 has a zero byte"),
        (&"- ".repeat(70), ":1: the nesting is over"),
    ] {
        let refusal = refusal("tasks.yaml", text);
        assert!(
            refusal.starts_with(&format!("tasks.yaml{message}")),
            "{text}\n{refusal}"
        );
    }
}
