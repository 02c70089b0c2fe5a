use super::*;

fn checklist(text: &str) -> TaskFile {
    parse("fix_plan.md", text)
}

#[test]
fn only_checkboxes_in_prose_are_stories() {
    let file = checklist(
        "# Shop\n- a bullet\n- [x](link)\n- [1] a source\n- [ ]\n* [X] star\n1. [ ] number\n+ [] tight\n\
         ````md\n```\n- [ ] fenced\n````\n~~~\n- [ ] fenced\n~~~\n<!--\n- [ ] hidden\n-->\n> - [ ] quoted\n\
         ```inline``` code\n- [/] started",
    );
    assert_eq!(titles(&file), ["star", "number", "tight", "started"]);
    assert_eq!(
        file.plan()
            .stories
            .iter()
            .filter(|story| story.done)
            .count(),
        1
    );
    assert_eq!(file.plan().name.as_deref(), Some("Shop"));
}

#[test]
fn priority_comes_from_the_headings() {
    let file = checklist(
        "## Optional\n- [ ] f\n## Low Priority\n- [ ] e\n## High scores\n- [ ] d\n## 🔥 Phase 9 (priority: high)\n\
         - [ ] b\n### Details\n- [ ] c\n# P0: Security\n- [ ] a\n",
    );
    assert_eq!(titles(&file), ["a", "b", "c", "d", "e", "f"]);
}

#[test]
fn a_box_waits_for_the_boxes_nested_in_it() {
    let file = checklist(
        "- [ ] US-1: Login\n  with a form\n  - [ ] Hash\n\t\t- salted\n  - [x] Store\n - [ ] Logout\n",
    );
    let [login, hash, store, logout] = &file.plan().stories[..] else {
        panic!("{:?}", titles(&file))
    };
    assert_eq!(login.id.as_str(), "US-1");
    assert_eq!(login.description.as_str(), "with a form");
    assert_eq!(login.depends_on, [hash.id.clone(), store.id.clone()]);
    assert_eq!(hash.description, "Part of: US-1: Login\n- salted");
    assert_eq!(logout.description, "");
}

#[test]
fn a_note_on_the_line_does_not_change_the_id() {
    let id = |line: &str| checklist(line).plan().stories[0].id.clone();
    for note in [
        " ✅ 12 tests",
        " - done",
        "\u{a0}-\u{a0}done\u{a0}in a1",
        " (completed 2026-01-02)",
        " — Done in a1b2c3",
        " -- note: slow",
    ] {
        assert_eq!(
            id(&format!("- [x] Add a filter{note}")),
            id("- [ ] Add a filter"),
            "{note}"
        );
    }
    for title in [
        "Add a filter - completed items are hidden",
        "Show what is done",
        "Log in (done-for-you plan)",
    ] {
        assert_eq!(titles(&checklist(&format!("- [ ] {title}"))), [title]);
    }
}

#[test]
fn a_tick_is_the_files_own() {
    let mut file = checklist("- [X] a\r\n- [] b\r\n- [ ] c");
    for (title, done) in [("b", true), ("c", true), ("a", false)] {
        file.mark(&id_of(&file, title), done).unwrap();
    }
    assert_eq!(text(&file), "- [ ] a\r\n- [X] b\r\n- [X] c");
}

#[test]
fn mistakes_are_named_with_their_line() {
    assert!(refusal("plan.md", "# Plan\n- prose\n").starts_with("plan.md:1: no stories found"));
    assert!(
        refusal("plan.md", "- [ ] a\n- [-] b\n")
            .starts_with("plan.md:2: the box `[-]` says neither")
    );
    assert!(refusal("plan.md", "\n```\n- [ ] a\n").starts_with("plan.md:2: this code fence"));
    assert!(
        checklist("- [ ] a\n[ ] b\n").warnings()[0]
            .starts_with("fix_plan.md:2: this box is not read")
    );
    assert!(
        checklist("- [ ] a\n```\n- [ ] b\n").warnings()[0]
            .starts_with("fix_plan.md:2: this code fence")
    );
}

#[test]
fn lists_and_fences_may_be_indented_loosely() {
    let file = checklist(
        "Intro\n\n    - [ ] a\n\n- [ ] b\n      ```\n- [ ] no\n```\n- ```\n  - [ ] no\n  ```\n\
         <details>\n• [ ] c\n</details>\n",
    );
    assert_eq!(
        (titles(&file), file.warnings()),
        (vec!["a", "b", "c"], &[][..])
    );
}

#[test]
fn a_file_that_is_sorted_by_priority_or_phase_keeps_its_order() {
    for text in [
        "## Setup\n- [ ] a\n## Priority 1\n- [ ] b\n## Priority 5\n- [ ] c\n## Discovered\n- [ ] d\n",
        "## Phase 1\n- [ ] a\n## Phase 2 (Priority: P3)\n- [ ] b\n## Phase 3 (Priority: P1)\n- [ ] c\n- [ ] d\n",
    ] {
        assert_eq!(titles(&checklist(text)), ["a", "b", "c", "d"]);
    }
}

#[test]
fn what_is_out_of_scope_is_not_built() {
    let file =
        checklist("## Tasks\n- [ ] a\n## Validation\n- [ ] b\n## Out of scope (v1)\n- [ ] c\n");
    assert_eq!(titles(&file), ["a", "b"]);
    assert!(file.warnings()[0].starts_with("fix_plan.md:6: this box belongs to no story"));
}

const SPEC_KIT: &str = "---\ndescription: A list\n---\n# Tasks: Lending\n\nFor the library.\n\n## Phase 1: Setup\n\
    - [X] T001 Folders\n- [ ] T002 [P] Lint\n- [ ] T003 [P] Format\n\
    ## Phase 2: User Story 1 (Priority: P1)\n- [ ] T004 [P] [US1] Form\n- [ ] **T005** Store (depends on T002, T004)\n\
    ## Validation Checklist\n- [ ] Each task names a file\n";

#[test]
fn spec_kits_numbers_are_ids_and_its_parallel_marks_are_batches() {
    let file = checklist(SPEC_KIT);
    assert_eq!(ids(&file), "T001+ T002 T003 T004 T005");
    assert_eq!(
        file.plan()
            .stories
            .iter()
            .map(|story| story.batch)
            .collect::<Vec<_>>(),
        [1, 2, 2, 3, 4]
    );
    assert_eq!(file.plan().name.as_deref(), Some("Tasks: Lending"));
    assert_eq!(&*file.plan().description, "For the library.");
    assert_eq!(&*story(&file, "T002").title, "Lint");
    assert_eq!(
        &*story(&file, "T002").description,
        "Part of: Phase 1: Setup"
    );
    assert_eq!(story(&file, "T004").title, "Form");
    assert_eq!(
        story(&file, "T005").depends_on,
        ["T002".into(), "T004".into()]
    );
    assert!(file.warnings()[0].starts_with("fix_plan.md:16: this box belongs to no story"));
    assert_eq!(
        marked(&file, &["T003"]),
        SPEC_KIT.replace("[ ] T003", "[X] T003")
    );
}

#[test]
fn a_numbered_parent_waits_for_its_parts_however_they_are_indented() {
    let text = "- [ ] 1. Storage\n\n- [-] 1.1 Save\n  - _Requirements: 2_\n- [ ]* 1.2 Test\n- [ ] 2. Screen\n  - [ ] 2.1 List\n\
                - [x] 2.1 List again\n- [ ] 10 more icons\n";
    let file = checklist(text);
    assert_eq!(
        schedule(&file),
        format!("1.1 1.2 1 2.1 2 {}", id_of(&file, "10 more icons"))
    );
    assert_eq!(story(&file, "2.1-2").title, "List again");
    assert_eq!(
        marked(&file, &["1.1", "1.2"]),
        text.replace("[-]", "[x]").replace("[ ]*", "[x]*")
    );
    assert_eq!(
        schedule(&checklist("- [ ] 1.0 Storage\n- [ ] 1.1 Save\n")),
        "1.1 1.0"
    );
    assert!(
        refusal("tasks.md", "- [ ] 1.1 Save\n- [-] 1.2 Load\n")
            .starts_with("tasks.md:2: the box `[-]`")
    );
}

#[test]
fn a_run_that_began_with_every_box_as_a_story_keeps_those_stories() {
    let stored: Plan = serde_json::from_str(r#"{"name": null, "stories": []}"#).unwrap();
    let text = "### Task 1: Rows\n- [x] T001 Write\n- [ ] 1.1 Test\n";
    let file = TaskFile::parse_as(Path::new("plan.md"), text.into(), &stored.layout).unwrap();
    assert_eq!(
        ids(&file),
        format!(
            "{}+ {}",
            outline::derive_id("T001 Write"),
            outline::derive_id("1.1 Test")
        )
    );
    let text = "## Out of scope\n- [ ] b\n## High\n- [ ] a\n## Low\n- [ ] c\n";
    let file = TaskFile::parse_as(Path::new("plan.md"), text.into(), &stored.layout).unwrap();
    assert_eq!(titles(&file), ["a", "b", "c"]);
}

#[test]
fn a_formatter_changes_nothing_and_a_new_heading_does_not_change_the_layout() {
    let file = checklist("* [ ] 1.1 Save\n  in *one*\n  file\n* [ ] 1.2 Load\n");
    let turn = after_turn_on(
        &file,
        "1.2",
        "- [ ] 1.1 Save\n      in _one_ file\n\n- [x] 1.2 Load\n",
    );
    assert_eq!(
        (text(&turn.file), turn.claimed, turn.undone),
        (text(&file), true, vec![])
    );

    let turn = after_turn_on(
        &file,
        "1.2",
        &format!("## Task 1: All\n{}- [x] 1.3 Drop\n", text(&file)),
    );
    assert_eq!(ids(&turn.file), "1.1 1.2 1.3");
    assert_eq!(
        turn.undone,
        ["Undid the changes to fix_plan.md outside its stories."]
    );
}
