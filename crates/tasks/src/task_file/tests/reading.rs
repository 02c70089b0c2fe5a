use super::*;

#[test]
fn stories_are_found_in_every_container() {
    let list = r#"[{"id": "A", "title": "a", "passes": true}, {"id": "B", "title": "b", "passes": false}]"#;
    for shape in [
        "LIST",
        "```json\nLIST\n```\n",
        r#"{"userStories": LIST}"#,
        r#"{"User_Stories": LIST}"#,
        r#"{"features": LIST}"#,
        r#"{"items": LIST}"#,
        r#"{"phases": LIST}"#,
        r#"{"prd": {"tasks": LIST}}"#,
        r#"{"phases": [{"name": "empty", "tasks": []}, {"status": "done", "tasks": LIST}]}"#,
        r#"{"phases": {"one": {"tasks": LIST}}}"#,
        r#"{"milestones": [{"epics": [{"stories": LIST}]}]}"#,
        r#"{"features": [{"name": "f", "status": "open", "userStories": LIST}]}"#,
        r#"{"userStories": [{"title": "unmarked", "tasks": LIST}]}"#,
        r#"{"phases": {"one": "Prose"}, "gates": [{"stories": ["A"]}], "stories": LIST}"#,
        r#"{"milestones": [{"status": "open", "stories": ["A"]}], "tasks": LIST}"#,
        r#"{"userStories": [], "tasks": LIST}"#,
        r#"{"userStories": LIST, "stories": LIST}"#,
        r#"{"tasks": {"A": {"title": "a", "done": true}, "B": {"title": "b"}}}"#,
        r#"{"A": {"title": "a", "done": true}, "B": {"title": "b", "done": false}}"#,
    ] {
        assert_eq!(ids(&prd(&shape.replace("LIST", list))), "A+ B", "{shape}");
    }
}

#[test]
fn keys_may_differ_from_story_to_story() {
    let file = prd(
        r#"{"projectName": "Shop", "branch_name": "ralph/cart", "projectDescription": "Sells", "tasks": [
          {"ID": 1, "name": "Cart", "details": "Holds goods", "acceptance_criteria": ["adds"], "Notes": "n"},
          {"id": "2", "story": "Pay", "steps": ["card", {"text": "cash", "completed": true}], "depends_on": [1.0, null]},
          {"taskId": "c", "description": "Ship", "test": {"id": "t", "assertions": ["sent"]}, "blockedBy": "1, Pay"},
          {"id": "d", "title": "Undo", "acceptance": [{"given": "paid", "then": "refund"}], "deps": [{"id": "C"}]},
          {"id": "e", "title": "Mail", "passes": false, "tasks": [{"title": "draft", "done": true}], "deps": "none"}
        ]}"#,
    );
    let plan = file.plan();
    assert_eq!(plan.name.as_deref(), Some("Shop"));
    assert_eq!(plan.branch.as_deref(), Some("ralph/cart"));
    assert_eq!(plan.description, "Sells");
    let row = |story: &ralph_model::plan::Story| {
        let others: Vec<_> = story.depends_on.iter().map(StoryId::as_str).collect();
        let criteria = story.criteria.join(",");
        let others = others.join(",");
        format!(
            "{}|{}|{}|{criteria}|{}|{others}",
            story.id, story.title, story.description, story.notes
        )
    };
    assert_eq!(
        plan.stories.iter().map(row).collect::<Vec<_>>(),
        [
            "1|Cart|Holds goods|adds|n|",
            "2|Pay||card,cash||1",
            "c|Ship||sent||1,2",
            "d|Undo||given: paid; then: refund||c",
            "e|Mail||draft||"
        ]
    );
}

#[test]
fn work_goes_by_priority_and_then_as_listed() {
    let file = prd(
        r#"[{"id": "none"}, {"id": "ten", "priority": "10"}, {"id": "low", "priority": "Low"},
            {"id": "two", "priority": 2}, {"id": "medium", "priority": "medium"}, {"id": "half", "priority": 1.5},
            {"id": "high", "priority": "HIGH"}, {"id": "p0", "priority": "P0-Critical"},
            {"id": "odd", "priority": "soonish"}]"#,
    );
    assert_eq!(ids(&file), "p0 high half two medium low ten none odd");
    assert!(file.warnings()[0].starts_with("prd.json:4: the priority of odd is not understood"));
}

#[test]
fn derived_ids_depend_on_the_title_alone() {
    let before = prd(
        r#"[{"story": "Build the API client for GitHub"}, {"story": "任務"}, {"story": "任務"}]"#,
    );
    let after = prd(
        r#"[{"story": "Build the API client for GitLab"}, {"story": "任務", "passes": true, "notes": "n"},
            {"story": "任務"}, {"story": "Build the API client for GitHub"}]"#,
    );
    // They are in users' commits, so they must never change.
    assert_eq!(
        ids(&before),
        "build-the-api-client-ec6d work-095e work-095e-2"
    );
    let kept = |id| after.position(id).is_ok();
    assert!(before.plan().stories.iter().all(|story| kept(&story.id)));
}

#[test]
fn what_is_ambiguous_gives_a_warning_with_its_line() {
    let file = prd(r#"{"qualityGates": {"test": "make test"},
            "features": [{"name": "Prose"}],
            "tasks": [{"id": "A", "passes": false, "completed": true}]}"#);
    assert_eq!(ids(&file), "A");
    assert_eq!(
        file.warnings(),
        [
            "prd.json:2: `features` is not run, since the stories are taken from `tasks`. Move there what should be run.",
            "prd.json:3: the markers of A disagree, and `passes` counts. Change it if it is wrong.",
            "prd.json:1: the checks in `qualityGates` are not run. List the commands under `gates` in ralph.yml.",
        ]
    );
}

#[test]
fn mistakes_are_refused_with_their_line() {
    for (text, message) in [
        (" \n", ": the file is empty"),
        ("// later\n", ": the file is empty"),
        (
            "{\"userStories\": [\n{\"id\": 1 \"title\": 2}]}",
            ":2: invalid JSON at column 9: expected comma",
        ),
        ("[{\"id\": 1}\n{\"id\": 2}]", ":1: invalid JSON"),
        ("{\n\"userStories\": []}", ":2: no stories found"),
        (
            r#"{"userStories": [], "archive": {"tasks": [{"id": 1, "passes": true}]}}"#,
            ":1: no stories found",
        ),
        (
            r#"{"userStories": [], "features": [{"name": "Prose"}]}"#,
            ":1: no stories found",
        ),
        (
            r#"{"project": {"name": "Shop", "status": "done"}}"#,
            ":1: no stories found",
        ),
        (
            r#"{"milestones": [{"id": "M1", "status": "pending", "prds": []}]}"#,
            ":1: no stories found",
        ),
        ("42", ":1: no stories found"),
        ("[{\"id\": 1},\n\"prose\"]", ":2: this story has no title"),
        (
            "[{\"id\": 1},\r{\"id\": \"1\"}]",
            ":2: duplicate id `1`: line 1 has it too",
        ),
        (
            "[{\"passes\": true,\n\"passes\": false}]",
            ":2: duplicate key `passes`",
        ),
        ("[{\"id\": 1,\n\"ID\": 2}]", ":2: duplicate key `ID`"),
        ("[{\"id\": [1]}]", ":1: this id cannot be used"),
        (
            "{\"tasks\": [{\"id\": 1}],\n\"userStories\": [{\"id\": 2}]}",
            ":2: both `tasks` and `userStories` hold",
        ),
        (
            "[{\"id\": 1,\n\"status\": \"skipped\"}]",
            ":2: `status` is `\"skipped\"`, which says neither",
        ),
        (
            r#"[{"id": 1, "passes": "partly", "status": "done"}]"#,
            ":1: `passes` is `\"partly\"`",
        ),
        (
            "[{\"id\": 1, \"passes\": 0},\n{\"id\": 2, \"passes\": 1}]",
            ":2: `passes` is 1, which may mean",
        ),
        (
            r#"[{"id": 1, "dependsOn": true}]"#,
            ":1: these dependencies are not story ids",
        ),
        (
            "[{\"id\": \"US-001\"},\n{\"id\": \"US-002\", \"dependsOn\": [\"US-01\"]}]",
            ":2: `US-002` depends on the unknown story `US-01`. Did you mean `US-001`?",
        ),
        (
            r#"[{"id": "A", "deps": ["A"]}]"#,
            ":1: the dependencies form a cycle: `A` → `A`",
        ),
        (
            "[{\"id\": \"A\", \"deps\": \"B\"},\n{\"id\": \"B\", \"deps\": \"C\"}, {\"id\": \"C\", \"deps\": \"B\"}]",
            ":2: the dependencies form a cycle: `B` → `C` → `B`",
        ),
    ] {
        let refusal = refusal("prd.json", text);
        assert!(
            refusal.starts_with(&format!("prd.json{message}")),
            "{text}\n{refusal}"
        );
    }
}

#[test]
fn limits_hold_exactly() {
    let chain = |length: usize| {
        let links: String = (1..length)
            .map(|n| format!(r#"{{"id":{n},"deps":{}}},"#, n + 1))
            .collect();
        format!(r#"[{links}{{"id":{length}}}]"#)
    };
    assert_eq!(prd(&chain(MAX_STORIES)).plan().stories.len(), MAX_STORIES);
    assert!(refusal("prd.json", &chain(MAX_STORIES + 1)).contains("limit of 10000 stories"));
    assert!(
        refusal("plan.md", &"- [ ] a\n".repeat(MAX_STORIES + 1)).starts_with("plan.md:10001: ")
    );
    assert!(refusal("prd.json", &" ".repeat(MAX_BYTES + 1)).contains("limit of 8 MiB"));
    for depth in [65, 100_000] {
        let nested = "[".repeat(depth) + &"]".repeat(depth);
        assert!(refusal("prd.json", &nested).contains("limit of 64 levels"));
    }
}
