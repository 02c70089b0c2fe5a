//! A plan, story by story: order, markers, checkpoints and notes.

use serde_json::json;

use crate::support::*;

#[test]
fn each_story_gets_a_turn_and_a_checkpoint_on_the_plans_branch() {
    let p = Project::new();
    p.stories(3).agent("work; claim");
    p.run(&[]).exits(DONE).says(&["3 of 3"]);

    assert_eq!(p.turns(), ["S1", "S2", "S3"]);
    assert_eq!(p.checkpoints(), ["S1", "S2", "S3"]);
    assert_eq!(p.marked(), ["S1", "S2", "S3"]);
    assert_eq!(p.branch(), "ralph/work");
    assert_eq!(p.git(&["log", "--format=%s", "main"]), "Set the project up");
    assert_eq!(
        p.git(&["show", "--format=", "--name-only", "HEAD^"]),
        "S2.txt\nprd.json\nprogress.txt"
    );
    assert_eq!(p.uncommitted(), [""; 0]);
    assert_eq!(p.votes(), []);
    assert_eq!(
        p.newest()["stories"],
        json!({"total": 3, "done": 3, "blocked": 0})
    );
}

#[test]
fn dependencies_outrank_priority_and_ties_go_as_listed() {
    let p = Project::new();
    p.stories(5).agent("work; claim");
    p.story(1, "dependsOn", json!(["S4", "S3"]))
        .story(2, "priority", 9)
        .story(3, "passes", true);
    p.story(5, "priority", 9);
    p.run(&[]).exits(DONE);
    assert_eq!(p.checkpoints(), ["S4", "S1", "S2", "S5"]);
}

#[test]
fn a_turn_is_told_its_own_story_and_where_it_is() {
    let p = Project::new();
    p.stories(2)
        .story(1, "description", "Grind the beans")
        .story(2, "description", "Boil the water");
    p.agent(r#"on S1 && note place "$PWD $RALPH_RUN $(ralph --version)"; work; claim"#);
    p.run(&[]).exits(DONE);

    let first = p.turn(1);
    assert_has(
        &first.prompt,
        &[
            "Part 1",
            "Grind the beans",
            "there is a file S1.txt",
            "! cat broken",
        ],
    );
    assert_lacks(&first.prompt, &["Boil the water"]);
    assert!(
        !first.prompt.trim_end().ends_with('>'),
        "an agent that echoes its prompt would claim"
    );
    assert_eq!(first.attempt, Some(1));
    let run = p.run_id();
    assert_has(
        &p.await_note("place"),
        &[&format!("{} {run} ralph ", p.dir.display())],
    );
}

#[test]
fn marking_a_story_changes_no_other_byte() {
    let p = Project::new();
    let plan = "{ \"userStories\" :[ // the plan\r\n  {\"id\":\"S1\",\"title\":\"na\\u00efve\",\t\"size\":2.0e0,\
                \"passes\":false,},\r\n]}";
    p.write("prd.json", plan).agent("work; claim");
    p.run(&[]).exits(DONE);
    assert_eq!(p.read("prd.json"), plan.replace("false", "true"));
}

#[test]
fn a_finished_plan_starts_no_agent() {
    let p = Project::new();
    p.stories(1).story(1, "passes", true).agent("work; claim");
    p.run(&[]).exits(DONE);
    assert!(p.all_calls().is_empty());
}

#[test]
fn marking_its_own_story_is_a_claim_and_marking_others_is_undone() {
    let p = Project::new();
    p.stories(2)
        .agent(r#"work; sed -i 's/"passes": false/"passes": true/' prd.json"#);
    p.run(&[]).exits(DONE);
    assert_eq!(p.turns(), ["S1", "S2"]);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert_has(&p.notices(), &["S2"]);
}

#[test]
fn an_agent_may_add_a_story_and_notes_but_not_ease_its_criteria() {
    let p = Project::new();
    p.stories(1).agent(
        r#"on S1 && sed -i -e 's/"notes": ""/"notes": "mind the gap"/' -e 's/there is a file/never mind/' \
               -e 's/"userStories": \[/&{"id": "S9", "title": "Found on the way", "passes": false},/' prd.json
           work; claim"#,
    );
    p.run(&[]).exits(DONE);
    assert_eq!(p.checkpoints(), ["S1", "S9"]);
    assert_has(
        &p.read("prd.json"),
        &["mind the gap", "there is a file S1.txt"],
    );
}

#[test]
fn progress_is_logged_and_patterns_reach_later_turns() {
    let p = Project::new();
    p.write(
        "progress.txt",
        "## Codebase Patterns\n- Money is in cents\n\n---\n## Long ago\n- Stale gossip\n",
    );
    p.stories(2).agent(
        r#"on S1 && sed -i 's/^- Money.*/&\n- Times are in UTC/' progress.txt
           work; echo "Built $RALPH_STORY by hand."; claim"#,
    );
    p.run(&[]).exits(DONE);

    assert_has(&p.turn(1).prompt, &["Money is in cents"]);
    assert_has(
        &p.turn(2).prompt,
        &["Money is in cents", "Times are in UTC"],
    );
    assert_lacks(&p.turn(2).prompt, &["Stale gossip"]);
    let notes = p.git(&["show", "HEAD:progress.txt"]);
    assert_has(
        &notes,
        &[
            "Stale gossip",
            "Built S1 by hand.",
            "Built S2 by hand.",
            "S2.txt",
        ],
    );
    assert_lacks(&notes, &["<promise>"]);
}

#[test]
fn a_project_may_replace_the_prompt_and_its_agent_may_not() {
    let p = Project::new();
    p.write(
        ".ralph/prompts/implement.md",
        "Please do {{ story.id }} now.",
    );
    p.stories(2)
        .agent("echo 'Do as you like.' > .ralph/prompts/implement.md; work; claim");
    p.run(&[]).exits(DONE);
    assert_eq!(p.turn(2).prompt.trim(), "Please do S2 now.");
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
fn a_dry_run_says_what_would_happen_and_does_nothing() {
    let p = Project::new();
    p.stories(3)
        .story(1, "passes", true)
        .story(2, "dependsOn", json!(["S3"]))
        .agent("work; claim");
    let output: serde_json::Value = p.run(&["--dry-run", "--json"]).exits(DONE).json();

    assert_eq!(output["stories"]["total"], json!(3));
    assert_eq!(output["stories"]["done"], json!(1));
    assert_eq!(output["next"], json!("S3"));
    assert_eq!(output["gates"][0]["name"], json!("check"));
    assert!(p.all_calls().is_empty() && !p.state.exists() && p.branch() == "main");
}
