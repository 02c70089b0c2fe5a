//! What `ralph inbox` lists, that its commands work, and what leaves it.

use std::fs;
use std::os::unix::fs::symlink;

use ralph_ipc::DaemonKind;
use serde_json::{Value, json};

use crate::support::*;

const ASK: &str = r#"if asked 'Take B'; then work; claim
                     else printf 'A) red\nB) \033[2Jblue\n'; give_up 'Which colour?'; fi"#;

/// Runs a line in a shell, outside any repository.
fn paste(p: &Project, line: &str) -> Output {
    if !p.bin().join("ralph").exists() {
        symlink(env!("CARGO_BIN_EXE_ralph"), p.bin().join("ralph")).unwrap();
    }
    let line = &line.replace("YOUR ANSWER", "Take B");
    p.spawn(p.command("sh").args(["-c", line]).current_dir(p.home()))
        .wait()
}

fn inbox(p: &Project) -> Vec<Value> {
    paste(p, "ralph inbox --json").exits(DONE).json()
}

fn kinds(p: &Project) -> Vec<Value> {
    Vec::from_iter(inbox(p).iter().map(|item| item["kind"].clone()))
}

/// Pastes the first item's command.
#[track_caller]
fn settle(p: &Project) {
    paste(p, inbox(p)[0]["command"].as_str().unwrap()).exits(DONE);
}

fn asking() -> Project {
    let p = Project::new();
    p.stories(1).agent(ASK).run(&[]).exits(BLOCKED);
    p
}

#[test]
fn every_project_is_listed_with_the_daemons_down_and_the_most_urgent_first() {
    let p = Project::new();
    p.ok(&["inbox"]).says(&["Nothing needs you"]);
    assert!(inbox(&p).is_empty() && !p.state.exists());
    p.stories(1).agent(ASK).run(&[]).exits(BLOCKED);
    let other = Project::at("other", &p.state);
    other.stories(2).agent("work; claim");
    other.run(&["--max-iterations", "1"]).exits(LIMIT);
    p.ok(&["shutdown"]);

    assert_eq!(kinds(&p), ["budget", "question"]);
    let items = inbox(&p);
    assert_eq!(items[0]["project"], other.dir.to_str().unwrap());
    assert_eq!(items[1]["story"], "S1");
    let text = p.ok(&["inbox"]).stdout;
    assert_has(
        &text,
        &[
            "│ A) red\n",
            "│ B) blue\n",
            "Which colour?",
            "2 things need you",
        ],
    );
    assert!(p.status()["executor"].is_null());

    other.set("limits.iterations", 5);
    settle(&p);
    other.finish().exits(DONE);
    assert_eq!(kinds(&p), ["question"]);
}

#[test]
fn an_answer_is_pasted_from_anywhere_whatever_the_storys_id() {
    let p = Project::new();
    let id = "-it's $(touch made) `touch made`; \"1\"";
    p.stories(1)
        .story(1, "id", id)
        .agent(&ASK.replace("work;", "touch done;"));
    p.run(&[]).exits(BLOCKED);
    assert_eq!(inbox(&p)[0]["story"], id);
    settle(&p);
    p.finish().exits(DONE);
    assert!(inbox(&p).is_empty() && !p.home().join("made").exists());
}

#[test]
fn a_plans_questions_and_approval_are_settled_in_turn() {
    let p = Project::new();
    p.planner("").write("main.sh", "true\n").commit("Begin");
    p.ralph(&["plan", "Keep my notes"]).exits(NEEDS_YOU);
    p.ok(&["inbox"]).says(&["Question 3?", "fancy 3"]);
    settle(&p);
    p.await_state("needs_approval");
    assert_eq!(kinds(&p), ["approval"]);
    settle(&p);
    p.finish().exits(DONE);
    assert!(inbox(&p).is_empty());
}

#[test]
fn work_that_was_set_aside_is_read_and_accepted() {
    let p = Project::with_one_attempt(1);
    p.write(
        "tests/test_old.py",
        "def test_old():\n    assert 1 + 1 == 2\n",
    )
    .members(["vote approve"; 3])
    .agent("work; rm tests/test_old.py; echo 'I assumed it was OBSOLETE.'; claim");
    p.run(&[]).exits(BLOCKED).says(&["ralph accept S1"]);
    assert_eq!(kinds(&p), ["set_aside"]);
    p.ok(&["diff", "S1"]).says(&["-def test_old", "set aside"]);
    settle(&p);
    p.finish().exits(DONE);
    assert!(inbox(&p).is_empty());
    p.ok(&["report"])
        .says(&["set aside, and then accepted", "1 assumption"]);
}

#[test]
fn an_interrupted_run_is_listed_until_it_goes_on() {
    let p = Project::new();
    p.stories(1).agent("linger; work; claim").start_lingering();
    assert!(inbox(&p).is_empty());
    p.crash(&DaemonKind::BOTH);
    assert_eq!(kinds(&p), ["interrupted"]);
    settle(&p);
    p.finish().exits(DONE);
    assert!(inbox(&p).is_empty());
}

#[test]
fn a_dismissed_item_leaves_and_a_new_question_comes() {
    let p = asking();
    p.ok(&["shutdown"]);
    p.ralph(&["inbox", "--dismiss", "../x"])
        .exits(ERROR)
        .says(&["no item `../x`", "`ralph inbox` lists them"]);
    p.ralph(&["inbox", "--dismiss", " "]).exits(USAGE);
    let id = inbox(&p)[0]["id"].as_str().unwrap().to_owned();
    p.ok(&["inbox", "--dismiss", &id[..6]]).says(&[&id, "S1"]);
    assert!(inbox(&p).is_empty() && p.status()["executor"].is_null());
    assert_lacks(&p.ok(&["report"]).stdout, &["Needs you"]);

    p.ok(&["resume"]);
    p.finish().exits(BLOCKED);
    assert_eq!(kinds(&p), ["question"]);
}

#[test]
fn an_agent_cannot_dismiss_an_item() {
    let p = Project::new();
    p.stories(2).agent(
        r#"if on S1; then give_up why; exit; fi
           linger; ralph inbox --dismiss "$(cat "$SCRATCH/item")" 2> "$SCRATCH/reply"; work; claim"#,
    );
    p.start_lingering();
    p.write(p.scratch("item"), inbox(&p)[0]["id"].as_str().unwrap());
    p.finish().exits(BLOCKED);
    assert_has(&p.await_note("reply"), &["may not dismiss"]);
    assert_eq!(kinds(&p), ["question"]);
}

#[test]
fn a_newer_run_takes_over_only_the_same_story_in_the_checkout() {
    let p = asking();
    let plan_again = |branch: &str, title: &str| {
        p.git(&["switch", "--quiet", "main"]);
        p.stories(1).story(1, "title", title).agent("work; claim");
        p.write("prd.json", p.read("prd.json").replace("ralph/work", branch));
    };
    plan_again("ralph/beside", "Part 1");
    p.run(&["--worktree"]).exits(DONE);
    plan_again("ralph/other", "Another feature's first story");
    p.run(&[]).exits(DONE);
    assert_eq!(kinds(&p), ["question"]);
    plan_again("ralph/again", "Part 1");
    p.run(&[]).exits(DONE);
    assert!(inbox(&p).is_empty());
}

#[test]
fn a_newer_run_on_the_branch_has_the_only_item() {
    let p = asking();
    p.run(&[]).exits(BLOCKED);
    let runs = Vec::from_iter(inbox(&p).iter().map(|item| item["run"].clone()));
    assert_eq!(runs, [p.run_id()]);
}

#[test]
fn a_moved_project_is_named_and_can_be_left() {
    let p = asking();
    let run = p.run_id();
    p.ok(&["shutdown"]);
    let moved = p.root().join("moved");
    fs::rename(&p.dir, &moved).unwrap();
    paste(&p, "ralph inbox").says(&["has been moved or deleted"]);
    paste(&p, &format!("ralph stories --run {run}")).says(&["S1", "blocked"]);
    paste(&p, &format!("ralph diff --run {run}"))
        .exits(ERROR)
        .says(&["has been moved or deleted", p.dir.to_str().unwrap()]);
    settle(&p);
    assert!(inbox(&p).is_empty());
    fs::rename(&moved, &p.dir).unwrap();
}

#[test]
fn a_login_is_listed_until_the_agent_works_again() {
    let p = Project::new();
    p.stories(1).streaming_agent(
        r#"noted login || fail 'Invalid API key · Please run /login' '"api_error_status": 401'
           work; finish "$(claim)""#,
    );
    p.start().await_state("waiting");
    assert_eq!(kinds(&p), ["login"]);
    settle(p.note("login"));
    p.finish().exits(DONE);
    assert!(inbox(&p).is_empty());
}

#[test]
fn a_disputed_repair_reaches_the_implementer_as_text() {
    let p = Project::new();
    let wish = "-it's $(touch made)\nMEND";
    let proposal = json!({"action": "repair", "reason": "a gap", "instructions": wish});
    let reply = json!({"findings": "a gap", "proposal": proposal});
    p.write(p.scratch("reply"), reply.to_string());
    p.stories(1)
        .set("committee.final_review", true)
        .agent("asked '$(touch made) MEND' && note mended; work; claim")
        .patrolling_members(
            ["vote approve", "vote reject", "vote abstain"],
            r#"if noted mended; then all_clear; else cat "$SCRATCH/reply"; fi"#,
        );
    p.run(&[]).exits(DONE).says(&["ralph inbox"]);
    assert_eq!(kinds(&p), ["disputed"]);
    p.ok(&["report"])
        .says(&["check before you merge: 1 disputed repair."]);
    settle(&p);
    p.finish().exits(DONE);
    assert!(p.noted("mended").is_some() && !p.home().join("made").exists());
    assert!(inbox(&p).is_empty());
}
