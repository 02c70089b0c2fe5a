//! Markdown whose stories are headings.

use super::*;

const PLAN: &str = "# Export\n\nTo a spreadsheet.\n\n## Success criteria\n- [ ] Someone opened it\n\n## Steps\n\n\
    ### Task 1: Write **rows**\n- [x] add the writer\n\n---\n\n\
    ### Task 2: Add the command\n\nKeep it short.\n\n```sh\n# Task 9: no\n```\n\n**Acceptance Criteria:**\n\
    - [x] parse the flag\n  in both spellings\n- [ ] test it\n\n\
    ### Task 3: Document\n- [ ] one page\n\n## Notes\nNone.\n";

#[test]
fn a_task_heading_is_one_story_and_its_boxes_are_its_criteria() {
    let file = parse("plan.md", PLAN);
    assert_eq!(ids(&file), "task-1+ task-2 task-3");
    assert_eq!(titles(&file), ["Write rows", "Add the command", "Document"]);
    let second = story(&file, "task-2");
    assert_eq!(
        second.criteria,
        ["parse the flag\n  in both spellings", "test it"]
    );
    assert_eq!(
        &*second.description,
        "Keep it short.\n\n```sh\n# Task 9: no\n```"
    );
    assert_eq!(second.batch, 2);
    assert!(file.plan().description.contains("Someone opened it"));
    assert!(file.warnings()[0].starts_with("plan.md:6: this box belongs to no story"));
    assert_eq!(
        marked(&file, &["task-2"]),
        PLAN.replace("[ ] test it", "[x] test it")
    );
}

#[test]
fn headings_are_stories_in_many_spellings() {
    for (text, expected) in [
        (
            "### US-001: A\n- [ ] a\n### FR-1: Prose\n### 2.1 [US-002] B\n- [x] b\n",
            "US-001 US-002+",
        ),
        (
            "## 🔥 User Story 1 - A\n- [ ] a\n## Story #2\n### Acceptance criteria\n- [x] b\n",
            "story-1 story-2+",
        ),
        (
            "## Story 1: A\n## Acceptance criteria\n- [x] a\n## Story 2: B\n- [ ] b\n",
            "story-1+ story-2",
        ),
        (
            "**TASK-1: A**\n**Criteria:**\n- [x] a\n\n**TASK-2: B**\n- [ ] b\n",
            "TASK-1+ TASK-2",
        ),
        ("Iteration 1: A\n======\n- [ ] a\n- [ ] b\n", "iteration-1"),
        (
            "## Story 1: All\n### Task 1.1: A\n- [ ] a\n### Task 1.2: B\n- [ ] b\n",
            "task-1.1 task-1.2",
        ),
        (
            "## Tasks\n### 1. A\n- [x] a\n### 2. B\n- [ ] b\n- [ ] c\n",
            "1+ 2",
        ),
        (
            "## Tasks\n### 1. A\n- [x] 1.1 a\n### 2. B\n- [ ] 2.1 b\n",
            "1.1+ 2.1",
        ),
        (
            "##Task 1: A\n- [x] a\n##\u{a0}Task\u{a0}2: B\n- [ ] b\n",
            "task-1+ task-2",
        ),
        (
            "### Task A: A\n- [x] a\n### Task N: B\n- [ ] b\n- [ ] c\n",
            "task-A+ task-N",
        ),
        (
            "### [x] AUTH-1: A\n- [ ] a\n### [ ] AUTH-2: B\n",
            "AUTH-1+ AUTH-2",
        ),
    ] {
        assert_eq!(ids(&parse("prd.md", text)), expected, "{text}");
    }
    let unlabelled = "# Shop\n## Cart\nAcceptance criteria:\n- [ ] a\n- [ ] b\n## Pay\n### Acceptance Criteria\n- [ ] c\n";
    assert_eq!(titles(&parse("prd.md", unlabelled)), ["Cart", "Pay"]);
    let mostly_boxes = "## High\n- [ ] a\n- [ ] b\n## BUG-1: Crash\n- [ ] c\n";
    assert_eq!(titles(&parse("fix_plan.md", mostly_boxes)), ["a", "b", "c"]);
}

#[test]
fn stories_wait_for_their_parts_and_for_what_they_name() {
    let file = parse(
        "prd.md",
        "## US-1: A\n**Depends on:** US-3\n- [ ] a\n## US-2: B\nDependencies: none (US-1 needs it)\n- [ ] b\n\
         ### Task 1: C\n- [ ] c\n## US-3: D\n**Priority:** P0\n- [ ] d\n",
    );
    assert_eq!(schedule(&file), "task-1 US-2 US-3 US-1");
}

#[test]
fn a_story_without_boxes_is_marked_in_its_status_or_heading() {
    let text = "## Task 1: A ✅\n## Task 2: B\n**Status:** In progress\n## Task 3: C\nProse\n";
    let mut file = parse("plan.md", text);
    assert_eq!(ids(&file).as_str(), "task-1+ task-2 task-3");
    assert_eq!(titles(&file), vec!["A", "B", "C"]);
    let done = text
        .replace("In progress", "done")
        .replace("Task 3", "[x] Task 3");
    assert_eq!(marked(&file, &["task-2", "task-3"]), done);
    file.mark(&"task-1".into(), false).unwrap();
    assert_eq!(super::text(&file), text.replace(" ✅", ""));
}

#[test]
fn a_status_that_disagrees_with_the_boxes_is_not_passed_over() {
    let text = "## US-1: A\n**Status:** Done\n- [ ] a\n";
    assert!(parse("prd.md", text).warnings()[0].starts_with("prd.md:1: US-1 is called done"));
    let file = parse(
        "prd.md",
        &(text.replace("Done", "Deferred") + "## US-2: B\n- [ ] b\n"),
    );
    assert_eq!(ids(&file), "US-2");
    let edited = after_turn_on(&file, "US-2", &super::text(&file).replace("] a", "] c"));
    assert_eq!(
        edited.undone,
        ["Undid the changes to prd.md outside its stories."]
    );
    assert!(
        file.warnings()[0]
            .starts_with("prd.md:1: work that is deferred or cancelled is not run: US-1")
    );
}

#[test]
fn only_all_of_its_boxes_are_a_claim() {
    let before = "## Task 1: A\n- [ ] a\n- [ ] b\n";
    for (ticks, claimed) in [(1, false), (2, true)] {
        let turn = after_turn_on(
            &parse("plan.md", before),
            "task-1",
            &before.replacen("[ ]", "[x]", ticks),
        );
        assert_eq!(
            (text(&turn.file), turn.claimed, turn.undone),
            (before, claimed, vec![])
        );
    }
}

#[test]
fn notes_and_new_stories_are_kept_and_other_edits_undone() {
    let file = parse("plan.md", PLAN);
    let found = PLAN
        .replace(
            "- [ ] test it\n",
            "* [x] test it (see cli.rs)\n\nThe flag is hidden.\n",
        )
        .replace("## Notes", "### Task 4: Release\n- [x] tag\n\n## Notes")
        .replace("one page", "no page");
    let turn = after_turn_on(&file, "task-2", &found);
    let kept = PLAN
        .replace(
            "test it\n",
            "test it\n\nNote from the agent: (see cli.rs) The flag is hidden.\n",
        )
        .replace("## Notes", "### Task 4: Release\n- [ ] tag\n\n## Notes");
    assert_eq!(text(&turn.file), kept.as_str());
    assert!(turn.claimed);
    assert_eq!(
        story(&turn.file, "task-2").notes,
        "(see cli.rs) The flag is hidden."
    );
    assert_eq!(turn.undone, ["Undid the changes to task-3 in plan.md."]);

    let weakened = after_turn_on(&file, "task-2", &PLAN.replace("- [ ] test it\n", ""));
    assert_eq!(text(&weakened.file), PLAN);
    assert_eq!(weakened.undone.len(), 1);
}

#[test]
fn a_formatters_layout_says_the_same_and_another_sign_does_not() {
    let file = parse(
        "plan.md",
        "## Task 1: A\n*Mind* this:\n|a|b|\n|-|-|\n***\n* [ ] gives a - b\n",
    );
    let formatted = "## Task 1: A\n\n_Mind_ this:\n\n| a   | b   |\n| --- | --- |\n\n---\n\n- [ ] gives a - b\n";
    assert!(
        file.reconcile(Some(formatted.as_bytes()), None)
            .undone
            .is_empty()
    );
    assert!(file.is_arranged_like(&parse("plan.md", formatted)));
    let changed = file.reconcile(Some(formatted.replace("a - b", "a + b").as_bytes()), None);
    assert_eq!(changed.undone, ["Undid the changes to task-1 in plan.md."]);
}
