//! From a paragraph in an empty folder to a green project, and the same with a crash at any step.

use std::fs;

use ralph_ipc::DaemonKind;
use serde_json::{Value, json};

use crate::support::*;

fn empty_folder(first: &str) -> Project {
    let p = Project::bare("notebook", "state");
    p.set("review", false).planner(first);
    p
}

fn assert_no_leftovers(p: &Project) {
    assert_eq!(p.uncommitted(), ["?? ralph.yml"]);
    assert_eq!(p.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(p.git(&["branch", "--format=%(refname:short)"]), p.branch());
}

const AGENT: &str = r#"
    case $RALPH_STEP in
        explore) echo "$RALPH_APPROACH" > storage.txt; claim; exit ;;
        prd) asked "stories of PRD-2" && linger ;;
        review) verdict pass; exit ;;
    esac"#;

#[test]
fn a_paragraph_becomes_a_project() {
    let p = empty_folder(AGENT);
    let mut first = prd_of(&["PRD-1.1"]);
    first["userStories"][0]["researchTopics"] = json!(["how locks work"]);
    let mut last = prd_of(&["PRD-3.1"]);
    last["userStories"][0]["explorationTopics"] =
        json!([{"topic": "storage", "approaches": ["files", "table"]}]);
    let story = json!({"id": "PRD-1.2", "title": "Lock", "acceptanceCriteria": ["it locks"]});
    let change =
        json!({"action": "add", "story": story, "after": "PRD-1.1", "reason": "LOCKS-ARE-NEEDED"});
    p.set("review", true)
        .reply("prd.PRD-1", first)
        .reply("prd.PRD-3", last);
    p.reply("research", "# Locks\nFINDING")
        .reply("judge", json!({"ranking": ["table", "files"]}));
    p.reply(
        "plan-review",
        json!({"changes": [change], "reason": "it needs a lock"}),
    );

    p.ralph(&["plan", "A notebook with tags and search"])
        .exits(NEEDS_YOU)
        .says(&["Question 1?"]);
    p.ralph(&["answer", "1B 3A"])
        .exits(NEEDS_YOU)
        .says(&["project.vision.md", "check: note="]);
    p.reply("vision", "UNCHANGED")
        .reply("architecture", ARCHITECTURE.replace("- check:", "- sound:"));
    p.reply("roadmap", roadmap_of(&[&["PRD-1", "PRD-2"], &["PRD-3"]]));
    p.ralph(&["answer", "TWO-MILESTONES"])
        .exits(NEEDS_YOU)
        .says(&["sound: note=", "0 of 3 PRDs"]);
    assert_has(
        &p.calls("roadmap")[1].prompt,
        &["TWO-MILESTONES", "fancy 1", "All about PRD-1", "- sound:"],
    );
    assert_eq!(
        p.git(&["ls-files"]),
        "project.architecture.md\nproject.roadmap.json\nproject.vision.md"
    );
    assert_eq!(p.read("project.vision.md"), VISION);
    assert_eq!(p.noted("gated"), None);

    p.ok(&["approve", "--detach"]);
    let cut_short = p.lingering();
    assert_eq!(
        p.newest()["active"][0]["title"],
        "writing the stories of PRD-2"
    );
    p.reply("plan-review", json!({"changes": [], "reason": "it stands"}))
        .crash(&DaemonKind::BOTH);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert!(!is_alive(cut_short.pid));

    assert_eq!(
        p.checkpoints(),
        ["PRD-1.1", "PRD-1.2", "PRD-2.1", "PRD-3.1"]
    );
    assert_has(&p.turn(1).prompt, &["FINDING"]);
    assert_has(
        &p.archived("archive", "prd-1", "prd.json"),
        &["LOCKS-ARE-NEEDED"],
    );
    assert_eq!(p.read("storage.txt"), "table\n");
    let counts = [
        "questions",
        "prd",
        "judge",
        "review",
        "roadmap-review",
        "vision-check",
    ]
    .map(|step| p.calls(step).len());
    assert_eq!(counts, [1, 4, 3, 5, 2, 1]);
    assert_eq!(
        p.events("gates.ran").last().unwrap().data["gates"]["passed"],
        json!(["sound"])
    );
    assert_eq!(p.json("project.roadmap.json")["status"], "completed");
    assert_no_leftovers(&p);
    until("patrols for a PRD and a milestone", || {
        let patrols = p
            .ok(&["committee", "status", "--json", "--last", "50"])
            .json::<Value>()["patrols"]
            .take();
        let count = |trigger| {
            patrols
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["trigger"] == trigger)
                .count()
        };
        count("finished") >= 2 && count("milestone") >= 1
    });
}

/// Plans and builds a project whose first check finds a gap, while the executor dies at the `n`th
/// boundary between recording and acting. Returns that boundary's name, or `None` if the run has
/// fewer.
fn crash_at(n: usize) -> Option<String> {
    let p = empty_folder(
        r#"[ $RALPH_STEP = vision-check -a ! -e PRD-2.1.txt ] && cat "$SCRATCH/reply.gap" && exit"#,
    );
    p.reply("gap", findings([true, false]))
        .write("project.vision.md", "OLD");
    p.fail_at(n)
        .ralph(&["plan", "--yes", "A notebook"])
        .exits(DONE);

    assert_eq!(p.checkpoints(), ["PRD-1.1", "PRD-2.1"]);
    assert_eq!(fs::read_dir(p.dir.join("archive")).unwrap().count(), 3);
    assert_eq!(
        p.archived("archive", "before-planning", "project.vision.md"),
        "OLD"
    );
    let roadmap = p.json("project.roadmap.json");
    let logged: Vec<_> = roadmap["changelog"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["action"])
        .collect();
    let round = |end| ["prd_started", "prd_completed", "milestone_completed", end];
    assert_eq!(
        logged,
        [round("prd_added"), round("project_completed")].concat()
    );
    assert!(
        p.steps().len() <= 13,
        "more than one step was repeated: {:?}",
        p.steps()
    );
    assert_no_leftovers(&p);
    p.failed_at()
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build has no fail points")]
fn a_crash_at_a_sample_of_steps_resumes_there() {
    assert!(sweep(14, 37, crash_at).len() >= 2);
}

#[test]
#[ignore = "takes minutes"]
fn a_crash_at_every_step_resumes_there() {
    println!(
        "survived a crash at each of {} boundaries",
        sweep(1, 1, crash_at).len()
    );
}
