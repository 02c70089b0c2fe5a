//! Roadmaps, run through: PRD by PRD, to the check against the vision.

use serde_json::{Value, json};

use crate::support::*;

fn with_roadmap(roadmap: &Value, first: &str) -> Project {
    let p = Project::new();
    p.planner(first)
        .write("project.roadmap.json", format!("{roadmap:#}\n"))
        .write("project.vision.md", VISION);
    p
}

#[test]
fn prds_are_written_in_dependency_order_on_the_code_as_it_is_by_then() {
    let mut roadmap = roadmap_of(&[&["PRD-1", "PRD-2"], &["PRD-3"]]);
    roadmap["milestones"][0]["prds"][0]["dependsOn"] = json!(["PRD-2"]);
    let first = r#"
        [ $RALPH_STEP = prd ] && echo PRD-*.txt >> "$SCRATCH/seen"
        on PRD-2.1 && echo vandalised | tee project.vision.md > project.roadmap.json
        [ $RALPH_STEP = roadmap-review ] && ! first_time && echo '{"changes": [], "reason": "fine"}' && exit"#;
    let p = with_roadmap(&roadmap, first);
    let added = json!({"id": "PRD-4", "title": "More", "description": "What M1 showed."});
    let change = json!({"action": "add", "milestone": "M2", "prd": added, "reason": "WHY-MORE"});
    p.reply(
        "roadmap-review",
        json!({"changes": [change], "reason": "one is missing"}),
    );
    p.write("README.md", "See [the guide](docs/gone.md).\n")
        .set("parallel", 2);
    assert_eq!(
        p.run(&["--dry-run", "--json"]).json::<Value>()["next"],
        "PRD-2"
    );
    p.run(&[]).exits(DONE).says(&[
        "README.md:1 names docs/gone.md",
        "4 of 4 PRDs and 4 of 4 stories done",
    ]);

    assert_eq!(
        p.checkpoints(),
        ["PRD-2.1", "PRD-1.1", "PRD-3.1", "PRD-4.1"]
    );
    assert_has(
        &p.await_note("seen"),
        &["PRD-*.txt\nPRD-2.1.txt\nPRD-1.1.txt PRD-2.1.txt\n"],
    );
    assert_has(
        &p.calls("roadmap-review")[0].prompt,
        &["docs/gone.md", "PRD-3 (open)"],
    );
    assert_has(
        &p.archived("archive", "prd-2", "prd.json"),
        &["\"passes\": true"],
    );
    assert_has(
        &p.read("project.roadmap.json"),
        &["PRD-4: WHY-MORE", "project_completed"],
    );
    assert_eq!(p.read("project.vision.md"), VISION);
    assert!(!p.has("prd.json"));
    assert_eq!(p.uncommitted(), [""; 0]);

    let turns = p.steps().len();
    p.run(&[]).exits(DONE).says(&["is marked completed"]);
    assert_eq!(
        p.steps().len(),
        turns,
        "a finished roadmap has nothing to do"
    );
    let next: Value = p.stories(1).run(&["--dry-run", "--json"]).json();
    assert_eq!(next["next"], "S1", "nor does it hide the work after it");
}

#[test]
fn what_the_vision_lacks_becomes_one_more_prd_and_is_then_reported() {
    let p = with_roadmap(&roadmap_of(&[&["PRD-1"]]), "");
    p.reply("vision-check", findings([true, false]));
    p.run(&[])
        .exits(BLOCKED)
        .says(&["still missing: Notes are found"]);
    assert_eq!(p.turns(), ["PRD-1.1", "PRD-2.1"]);
    assert_has(
        &p.calls("prd")[1].prompt,
        &["Notes are found", "EVIDENCE-2"],
    );
    assert_lacks(&p.calls("vision-check")[0].prompt, &["All about PRD-1"]);
    assert_has(
        &p.read("project.vision-check.md"),
        &["**Met:** Notes are kept", "**Missing:** Notes are found"],
    );
    assert_ne!(p.json("project.roadmap.json")["status"], "completed");

    p.reply("passing", findings([true; 2]));
    p.planner(r#"on PRD-3.1 && cp "$SCRATCH/reply.passing" "$SCRATCH/reply.vision-check""#);
    p.reply("vision-check", findings([true, false]))
        .ok(&["resume"]);
    p.ralph(&["wait"]).exits(DONE);
    assert_eq!(p.turns(), ["PRD-1.1", "PRD-2.1", "PRD-3.1"]);
    assert_eq!(p.json("project.roadmap.json")["status"], "completed");
}

#[test]
fn a_check_that_skips_a_criterion_is_no_pass_but_a_review_may_be_skipped() {
    let p = with_roadmap(&roadmap_of(&[&["PRD-1"]]), "");
    p.set("limits.attempts", 1)
        .reply("roadmap-review", "No comment.");
    p.reply(
        "vision-check",
        json!({"criteria": [{"number": 1, "met": true, "evidence": "seen"}]}),
    );
    p.run(&[]).exits(BLOCKED).says(&[
        "no agent gave a usable review",
        "criterion 2 must be judged",
    ]);
    assert_ne!(p.json("project.roadmap.json")["status"], "completed");
}

#[test]
fn a_blocked_story_holds_up_the_roadmap_until_it_is_dropped() {
    let p = with_roadmap(
        &roadmap_of(&[&["PRD-1", "PRD-2"]]),
        "on PRD-1.1 && give_up impossible && exit",
    );
    p.reply("prd.PRD-1", prd_of(&["PRD-1.1", "PRD-1.2"]));
    p.run(&[])
        .exits(BLOCKED)
        .says(&["in PRD-1, 1 of 2 stories done"]);
    assert_eq!(
        p.newest()["prds"],
        json!({"total": 2, "done": 0, "current": "PRD-1"})
    );

    p.ok(&["drop", "PRD-1.1"]);
    p.ok(&["resume"]);
    p.ralph(&["wait"]).exits(BLOCKED);
    assert_eq!(p.checkpoints(), ["PRD-1.2", "PRD-2.1"]);
    let run = p.newest();
    assert_eq!(run["stories"], json!({"total": 3, "done": 2, "blocked": 1}));
    assert_eq!(run["blocked"][0]["story"], "PRD-1.1");

    p.ralph(&["run"]).exits(BLOCKED).says(&["1 story dropped"]);
    let second = p.newest();
    assert_ne!(second["id"], run["id"]);
    assert_eq!(second["stories"], run["stories"]);
    assert_eq!(second["blocked"][0]["story"], json!("PRD-1.1"));
}

#[test]
fn a_finished_roadmap_is_checked_again_once_its_vision_has_other_words() {
    let p = with_roadmap(&roadmap_of(&[&["PRD-1"]]), "");
    p.run(&[]).exits(DONE);
    p.write("project.vision.md", VISION.replace('\n', "\r\n"))
        .run(&[])
        .exits(DONE);
    assert_eq!(p.calls("vision-check").len(), 1);

    p.write(
        "project.vision.md",
        VISION.replace("Notes are found", "Notes are shared"),
    );
    p.run(&[]).exits(DONE).says(&["the vision has changed"]);
    assert_has(&p.calls("vision-check")[1].prompt, &["Notes are shared"]);
    p.run(&[]).exits(DONE).says(&["is marked completed"]);
    assert_eq!(p.calls("vision-check").len(), 2);
}

#[test]
fn a_rollback_into_an_archived_prd_takes_the_roadmap_back_and_a_persons_edit_is_followed() {
    let p = with_roadmap(&roadmap_of(&[&["PRD-1"], &["PRD-2"]]), "");
    p.reply("prd.PRD-1", prd_of(&["PRD-1.1", "PRD-1.2"]))
        .run(&[])
        .exits(DONE);
    p.ok(&["rollback", "--to", "PRD-1.1"]);
    assert_eq!(p.marked(), ["PRD-1.1"]);
    assert_eq!(p.run_state(), "stopped");
    assert!(!p.has("archive") && !p.has("project.vision-check.md") && p.uncommitted().is_empty());

    p.write(
        "project.roadmap.json",
        p.read("project.roadmap.json").replace("PRD-2", "PRD-3"),
    )
    .ok(&["resume"]);
    p.ralph(&["wait"]).exits(DONE);
    assert_eq!(p.checkpoints(), ["PRD-1.1", "PRD-1.2", "PRD-3.1"]);
}

#[test]
fn the_report_keeps_the_work_of_archived_prds_through_a_rollback() {
    let p = with_roadmap(&roadmap_of(&[&["PRD-1", "PRD-2", "PRD-3"]]), "");
    p.run(&[]).exits(DONE);
    p.ok(&["rollback", "--to", "PRD-2.1"]);
    let report = p.ok(&["report"]).stdout;
    let done = report
        .split("\nDone\n")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap();
    assert_has(done, &["PRD-1.1", "PRD-2.1"]);
    assert_lacks(done, &["PRD-3.1"]);
}

#[test]
fn a_roadmap_with_no_vision_runs_in_a_worktree_and_says_that_it_was_not_checked() {
    let p = with_roadmap(&roadmap_of(&[&["PRD-1"]]), "");
    p.remove("project.vision.md")
        .run(&["--worktree"])
        .exits(DONE)
        .says(&["no success criteria"]);
    assert_eq!(p.branch(), "main");
    assert_eq!(p.uncommitted(), [""; 0]);
    assert_has(
        &p.git(&["show", "ralph/notebook:project.roadmap.json"]),
        &["project_completed"],
    );
    assert_eq!(p.steps(), ["prd", "implement", "roadmap-review"]);
}

#[test]
fn an_aha_loop_workspace_goes_on_from_where_it_was() {
    for (home, tasks, is_ignored) in [
        (".aha-loop/", ".aha-loop", true),
        ("", "scripts/aha-loop", false),
    ] {
        let roadmap = r#"{"version": 1, "projectName": "Old", "status": "in_progress", "currentPRD": "PRD-002",
          "metadata": {"mine": "KEPT"}, "changelog": [],
          "milestones": [{"id": "M1", "title": "First", "status": "in_progress", "completedAt": null, "prds": [
            {"id": "PRD-001", "title": "Done", "status": "completed", "stories": 4, "dependsOn": []},
            {"id": "PRD-002", "title": "Begun", "status": "in_progress", "stories": 2, "dependsOn": ["PRD-001"]},
            {"id": "PRD-3", "title": "Next", "status": "pending", "prdFile": "tasks/prd-next.md", "researchTopics": ["TOPIC"]}
          ]}]}"#;
        let mut begun = prd_of(&["US-001", "US-002"]);
        begun["prdId"] = json!("PRD-002");
        begun["branchName"] = json!("aha-loop/begun");
        begun["userStories"][0]["passes"] = json!(true);
        begun["userStories"][1]["passes"] = json!(false);
        let p = Project::new();
        p.planner("")
            .write(".gitignore", if is_ignored { ".aha-loop/\n" } else { "" });
        p.write(format!("{home}project.roadmap.json"), roadmap)
            .write(format!("{home}project.vision.md"), VISION);
        p.write(format!("{tasks}/prd.json"), begun.to_string())
            .write(format!("{tasks}/config.json"), "{}");
        p.run(&[])
            .exits(DONE)
            .says(&["3 of 3 PRDs and 7 of 7 stories done"]);

        assert_eq!(
            p.steps(),
            [
                "implement",
                "prd",
                "implement",
                "roadmap-review",
                "vision-check"
            ]
        );
        assert_has(&p.calls("prd")[0].prompt, &["tasks/prd-next.md", "TOPIC"]);
        assert_has(
            &p.archived(&format!("{tasks}/archive"), "prd-002", "prd.json"),
            &["US-002"],
        );
        assert_has(
            &p.read(format!("{home}project.roadmap.json")),
            &["{\"mine\": \"KEPT\"}", "project_completed"],
        );
        assert_eq!(p.uncommitted(), [""; 0]);
    }
}

#[test]
fn a_broken_roadmap_starts_no_run() {
    let mut roadmap = roadmap_of(&[&["PRD-1"]]);
    roadmap["milestones"][0]["prds"][0]["dependsOn"] = json!(["PRD-1"]);
    let p = with_roadmap(&roadmap, "");
    p.run(&[])
        .exits(ERROR)
        .says(&["project.roadmap.json:", "cycle"]);
    assert_eq!(p.branch(), "main");
    assert_eq!(p.steps().len(), 0);
}
