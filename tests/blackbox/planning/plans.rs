//! `ralph plan`: questions, revisions and approval, and what becomes of bad replies and older
//! files.

use serde_json::json;

use crate::support::*;

/// A repository with code, so that a feature is planned.
fn with_code(first: &str) -> Project {
    let p = Project::new();
    p.write("src/main.sh", "true\n")
        .planner(first)
        .commit("Begin");
    p
}

#[test]
fn a_feature_is_asked_about_planned_and_left_alone_until_it_is_approved() {
    let p = with_code("[ $RALPH_STEP = implement ] || touch scribbled");
    p.gate("touch \"$SCRATCH/gated\"").commit("Gate");
    p.ralph(&["plan", "Add tags"]).exits(NEEDS_YOU).says(&[
        "Question 3?",
        "A* plain 1",
        "ralph answer",
    ]);
    assert_eq!(p.newest()["questions"][1]["options"][1]["text"], "fancy 2");

    p.ralph(&["approve"])
        .exits(ERROR)
        .says(&["questions are open"]);
    p.ralph(&["resume"]).exits(ERROR).says(&["ralph answer"]);
    p.ralph(&["answer", "1A 2Z"])
        .exits(ERROR)
        .says(&["question 2 has the options A to B"]);
    p.ok(&["stop"]);
    p.ralph(&["answer", "1A"])
        .exits(ERROR)
        .says(&["it is stopped"]);
    p.ok(&["resume"]);
    p.ralph(&["wait"]).exits(NEEDS_YOU);
    p.ok(&["shutdown"]);
    p.ralph(&["answer", "2B, and OFFLINE"])
        .exits(NEEDS_YOU)
        .says(&["needs_approval", "prd.json", "ralph approve"]);
    assert_has(
        &p.calls("prd")[0].prompt,
        &[
            "Add tags",
            "They chose: fancy 2",
            "default: plain 3",
            "OFFLINE",
        ],
    );
    assert_eq!(p.git(&["diff", "--name-only", "main"]), "prd.json");
    assert!(p.noted("gated").is_none() && p.uncommitted().is_empty());

    p.story(2, "title", "BY-HAND");
    p.ralph(&["approve"]).exits(DONE);
    assert_eq!(p.branch(), "ralph/add-tags");
    assert_eq!(p.checkpoints(), ["US-1", "US-2"]);
    assert_has(&p.turn(2).prompt, &["BY-HAND"]);
    assert!(p.uncommitted().is_empty() && !p.has("scribbled"));
    p.ralph(&["approve"]).exits(ERROR).says(&["not waiting"]);
}

#[test]
fn yes_goes_from_a_file_in_an_empty_folder_to_the_end() {
    let p = Project::bare("project", "state");
    p.set("review", false)
        .planner("")
        .write("idea.md", "# A notebook\n\nWith SEARCH.\n");
    p.ralph(&["plan", "--yes", "idea.md"])
        .exits(DONE)
        .says(&["1 of 1 PRD done"]);
    let steps = [
        "questions",
        "vision",
        "architecture",
        "roadmap",
        "prd",
        "implement",
        "roadmap-review",
        "vision-check",
    ];
    assert_eq!(p.steps(), steps);
    assert_has(
        &p.calls("vision")[0].prompt,
        &["With SEARCH", "default: plain 1"],
    );
    assert_has(
        &p.turn(1).prompt,
        &["project.architecture.md", "test ! -e broken"],
    );
    assert!(p.noted("gated").is_some());
}

#[test]
fn a_broken_edit_is_refused_with_its_line_and_the_plan_goes_on_waiting() {
    let p = with_code("");
    p.ralph(&["plan", "Add tags"]).exits(NEEDS_YOU);
    p.ralph(&["answer", "defaults"]).exits(NEEDS_YOU);
    let good = p.read("prd.json");
    p.write("prd.json", "{\n\n  \"userStories\": [oops\n")
        .ralph(&["approve"])
        .exits(ERROR)
        .says(&["prd.json:3"]);
    assert_has(&p.read("prd.json"), &["oops"]);
    p.remove("prd.json")
        .ralph(&["approve"])
        .exits(ERROR)
        .says(&["prd.json is missing"]);
    p.ralph(&["resume"]).exits(ERROR).says(&["not approved"]);
    assert_eq!(p.run_state(), "needs_approval");
    assert_eq!(p.turns().len(), 0);
    p.write("prd.json", good).ralph(&["approve"]).exits(DONE);
}

#[test]
fn the_gates_that_are_approved_are_the_architectures_as_it_was_edited() {
    let p = Project::bare("project", "state");
    p.set("review", false).planner("").write(
        "project.architecture.md",
        "## Gates\n- an older, broken one\n",
    );
    p.ralph(&["plan", "A notebook"]).exits(NEEDS_YOU);
    p.ralph(&["answer", "defaults"]).exits(NEEDS_YOU);
    assert_eq!(p.newest()["gates_to_approve"][0]["name"], "check");

    p.write("project.architecture.md", "## Gates\n- mine\n");
    p.ralph(&["approve"])
        .exits(ERROR)
        .says(&["project.architecture.md:2", "no gate"]);
    p.write(
        "project.architecture.md",
        "## Gates\n- mine: `date > \"$SCRATCH/mine\"; touch cache`\n",
    );
    p.ralph(&["approve"]).exits(DONE);
    assert!(p.noted("mine").is_some() && p.noted("gated").is_none());
    assert_has(
        &p.git(&["show", "HEAD:project.architecture.md"]),
        &["- mine:"],
    );
}

#[test]
fn a_bad_plan_is_asked_for_again_with_its_errors_and_replaces_nothing() {
    let p = with_code("");
    p.ralph(&["plan", "Add tags"]).exits(NEEDS_YOU);
    p.ralph(&["answer", "1A"]).exits(NEEDS_YOU);
    p.story(1, "title", "BY-HAND");
    let edited = p.read("prd.json");
    let mut bad = prd_of(&["US-1"]);
    bad["userStories"][0]["dependsOn"] = json!(["GHOST"]);
    p.reply("prd", bad)
        .ralph(&["answer", "SMALLER"])
        .exits(BLOCKED)
        .says(&["3 attempts failed", "GHOST"]);
    assert_eq!(p.read("prd.json"), edited);
    let asked = p.calls("prd");
    assert_has(&asked[1].prompt, &["SMALLER", "BY-HAND"]);
    assert_has(&asked[2].prompt, &["was refused", "GHOST"]);

    p.reply("prd", prd_of(&["US-9"])).ok(&["resume"]);
    p.ralph(&["wait"]).exits(NEEDS_YOU);
    assert_eq!(p.json("prd.json")["userStories"][0]["id"], "US-9");
    assert_eq!(p.archived("archive", "before-planning", "prd.json"), edited);
}

#[test]
fn older_files_are_copied_before_a_plan_replaces_them_and_none_of_them_is_run() {
    let p = with_code("");
    let mut old_prd = prd_of(&["OLD"]);
    old_prd["prdId"] = json!("PRD-1");
    p.write("project.vision.md", "OLD VISION").commit("Dream");
    let untracked = [
        ("project.architecture.md", "## Gates\n- no gate".to_owned()),
        ("project.roadmap.json", "{ torn".to_owned()),
        ("prd.json", old_prd.to_string()),
    ];
    untracked
        .iter()
        .for_each(|(file, text)| _ = p.write(file, text));
    p.ralph(&["plan", "--project", "--yes", "A notebook"])
        .exits(DONE)
        .says(&["as it was is kept as archive/"]);

    for (file, text) in untracked
        .into_iter()
        .chain([("project.vision.md", "OLD VISION".to_owned())])
    {
        assert_eq!(p.archived("archive", "before-planning", file), text);
    }
    assert_eq!(p.turns(), ["PRD-1.1"]);
    assert_eq!(
        p.noted("gated"),
        None,
        "the configured gates outrank the architecture's"
    );
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
fn planning_has_its_own_agent_shows_in_status_and_can_be_killed() {
    let p = with_code("");
    let strong = p.script(
        "strong",
        "text",
        "first_time && linger; cat \"$SCRATCH/reply.$RALPH_STEP\"",
    );
    p.set("steps.plan", strong)
        .ok(&["plan", "--yes", "--detach", "Add tags"]);
    let stuck = p.lingering();
    assert_eq!(p.newest()["active"][0]["step"], "questions");
    p.ok(&["kill"]);
    assert!(!is_alive(stuck.pid));
    p.ralph(&["wait"]).exits(DONE);
    assert_eq!(p.calls("questions").len(), 2);
    assert_eq!(p.steps(), ["implement"; 2]);
}

#[test]
fn the_committee_ends_a_planner_that_hangs() {
    let p = with_code("[ $RALPH_STEP = prd ] && first_time && hang");
    p.set("committee.stall", "2s")
        .ralph(&["plan", "--yes", "Add tags"])
        .exits(DONE);
    assert_eq!(p.await_applied("kill").outcome, "passed");
    assert_has(&p.calls("prd")[1].prompt, &["the attempt was killed"]);
}

#[test]
fn a_plain_run_does_not_bypass_approval() {
    let p = with_code("");
    p.ralph(&["plan", "Add some notes"]);
    p.ralph(&["answer", "defaults"]);
    p.ralph(&["run"])
        .exits(ERROR)
        .says(&["not approved", "ralph approve"]);
    assert_eq!(p.turns(), [""; 0]);
}
