//! Finding other tools' plans, and telling a plan from one task.

use super::*;

fn write(root: &Path, file: &str, text: &str) -> PathBuf {
    let path = root.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path
}

/// Each file's name, its text, and what it holds or why it is refused.
const FILES: &[(&str, &str, &str)] = &[
    ("TASK.md", "PROSE", "task"),
    ("TASK.md", "- Fast\n- Small\n", "task"),
    (
        "TASK.md",
        "# Export\nPROSE## Acceptance criteria\n- [ ] a\n- [ ] b\n",
        "task",
    ),
    (
        "PROMPT.md",
        "PROSE```\n- [ ] an example\n```\n## Task 1\nPROSE",
        "task",
    ),
    ("notes.md", "- [ ] Sweep\n- [ ] Mop\n", "stories"),
    ("TASK.md", "PROSE## Tasks\n- [ ] a\n- [ ] b\n", "stories"),
    (
        "PROMPT.md",
        "# Build a todo app\nPROSE## Requirements\n- [ ] a\n- [ ] b\n",
        "task",
    ),
    (
        "PROMPT_plan.md",
        "PROSE## Steps\n1. Pick a line like\n   - [ ] a\n",
        "task",
    ),
    (
        "PROMPT.md",
        "Do the first line with\n[ ] in plan.md.\n",
        "task",
    ),
    (
        "TASK.md",
        "# Goal\nExport\n# Acceptance criteria\n- [ ] a\n- [ ] b\n",
        "task",
    ),
    (
        "TASK.md",
        "# SHOP-12: Export\nPROSE- [x] Reproduced\n",
        "task",
    ),
    (
        "TASK.md",
        "PROSE| Feature | Status |\n|-|-|\n| a | ✅ |\n| b | ✅ |\n",
        "task",
    ),
    (
        "export.md",
        "## Acceptance criteria\n### Speed\n- [ ] a\n### Looks\n- [ ] b\n",
        "task",
    ),
    (
        "export.md",
        "## Acceptance criteria\n### AC-1: A\n- [ ] a\n### AC-2: B\n- [ ] b\n",
        "task",
    ),
    (
        "plan.md",
        "PROSE<success_criteria>\n- [ ] a\n- [ ] b\n</success_criteria>\n",
        "task",
    ),
    ("plan.md", "PROSE- [ ] a\n- [ ] b\n", "stories"),
    (
        "prd.md",
        "## Stories and acceptance criteria\n### Cart\n- [ ] a\n### Pay\n- [ ] b\n",
        "stories",
    ),
    (
        "TASK.md",
        "PROSE## Shop\n- [ ] a\n## Till\n- [ ] b\n",
        ":3: the boxes from here on",
    ),
    (
        "plan.md",
        "PROSEPROSE## Afterwards\n- [ ] a\n",
        ":4: the boxes from here on",
    ),
    (
        "plan.md",
        "PROSE## Phase 1\nPROSE## Phase 2\nPROSE",
        ":2: this list may be",
    ),
    (
        "plan.md",
        "PROSE```\n{\"passes\": false},\n{\"passes\": false}\n```\n",
        ":3: this list may be",
    ),
    (
        "plan.md",
        "PROSEPROSEPROSEPROSE## Progress\n- [ ] Step 1: a\n",
        "stories",
    ),
    (
        "plans/export.md",
        "PROSEPROSEPROSEPROSE## Files\n- a\n- b\n- c\n- d\n",
        "task",
    ),
    (
        "plans/export.md",
        "PROSEPROSEPROSEPROSE## Steps\n1. a\n2. b\n",
        ":6: this list may be",
    ),
    (
        "tasks.md",
        "## Acceptance criteria\n- [ ] a\n",
        ":2: the boxes from here on",
    ),
    (
        "plan.md",
        "## Success criteria\nELEVEN_BOXES",
        ":2: the boxes from here on",
    ),
    ("tasks.txt", "Sweep\nMop\n", ":1: this list may be"),
    (
        "work.md",
        "PROSE- ✅ Sweep\n- ⬜ Mop\n",
        ":2: this list may be",
    ),
    (
        "work.md",
        "PROSE- US-1: Sweep\n- US-2: Mop\n",
        ":2: this list may be",
    ),
    (
        "work.md",
        "PROSE| Sweep | [x] |\n| Mop | [ ] |\n",
        ":2: this list may be",
    ),
    (
        "work.md",
        "PROSE| ID | Task |\n|-|-|\n",
        ":2: stories are not read from a table",
    ),
    (
        "plan.md",
        "## Task 1\n- [ ] a\n```\n## Task 2\n- [ ] b\n",
        ":3: this code fence",
    ),
    (
        "search.md",
        "## Filter by criteria\n- [ ] By date\n- [ ] By owner\n",
        "stories",
    ),
    ("fix_plan.md", "PROSE- [ ] a\n", "stories"),
    ("export.md", "## Task 1: a\nPROSE## Task 2: b\n", "stories"),
    ("tasks.yaml", "- title: a\n", "stories"),
    (
        "TASK.md",
        "PROSE- [ ] a\n- [ ] b\n",
        ":2: the boxes from here on",
    ),
    (
        "todo.txt",
        "Today:\n- Sweep\n- Mop\n",
        ":2: this list may be",
    ),
    (
        "shop.md",
        "PROSEPROSE## User Stories\n### Cart\nPROSE### Pay\n",
        ":4: this list may be",
    ),
    ("work.md", "[ ] Sweep\n[ ] Mop\n", ":1: this list may be"),
    ("work.md", "PROSE```\n- [ ] a\n", ":2: this code fence"),
    (
        "work.md",
        "PROSE\n| Task | Status |\n|-|-|\n| a | todo |\n",
        ":3: stories are not read from a table",
    ),
    (
        "prd.txt",
        r#"{"tasks": [{"title": "a"}]}"#,
        ":1: these are stories",
    ),
    (
        "list",
        "tasks:\n- title: a\n  done: no\n",
        ":2: these are stories",
    ),
    (
        "tasks.csv",
        "title,status\n",
        ":1: stories are not read from .csv",
    ),
    ("api.yml", "openapi: 3.1.0\n", ":1: no stories found"),
];

#[test]
fn a_file_that_may_be_a_list_is_never_one_task() {
    let root = tempfile::tempdir().unwrap();
    let prose = "Make the export work for every kind of account that we have.\n";
    for &(name, text, expected) in FILES {
        let text = text
            .replace("PROSE", prose)
            .replace("ELEVEN_BOXES", &"- [ ] a\n".repeat(11));
        match holds_stories(&write(root.path(), name, &text)) {
            Ok(holds) => assert_eq!(
                if holds { "stories" } else { "task" },
                expected,
                "{name}: {text}"
            ),
            Err(error) => {
                let error = error.to_string();
                assert!(
                    error.contains(&format!("{name}{expected}")) && error.ends_with("`-P`."),
                    "{text}: {error}"
                );
            }
        }
    }
}

#[test]
fn another_tools_plan_is_taken_if_it_is_the_only_open_one_and_else_named() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    write(root, "tasks.yaml", "kind: Task\n");
    write(root, "specs/001-old/tasks.md", "- [x] T001 a\n");
    assert_eq!(discover(root), None);
    assert!(why_no_task_file(root).ends_with("says why:\n  tasks.yaml\n  specs/001-old/tasks.md"));

    let new = write(root, "specs/002-new/tasks.md", "- [ ] T001 a\n");
    assert_eq!(
        (discover(root), other_plans_warning(root, &new)),
        (Some("specs/002-new/tasks.md".into()), None)
    );

    for plan in ["- [ ] a\n", "- [ ] a\n- [~] a mistake\n"] {
        write(root, ".ralph/fix_plan.md", plan);
        assert_eq!(discover(root), None);
    }
    assert!(
        why_no_task_file(root)
            .ends_with("`ralph run`:\n  .ralph/fix_plan.md\n  specs/002-new/tasks.md")
    );

    let prompt = write(root, "PROMPT.md", "Work\n");
    assert_eq!(discover(root), Some("PROMPT.md".into()));
    assert!(
        other_plans_warning(root, &prompt)
            .unwrap()
            .contains(".ralph/fix_plan.md")
    );
}
