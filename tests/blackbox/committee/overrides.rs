//! The operator's overrides, and changes that the user makes to the checkout meanwhile.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

fn is_frozen(pid: u32) -> bool {
    // A shell that was stopped between starting a command and its exec waits for it,
    // uninterruptibly.
    let pid = real_pid(pid).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.contains("State:\tT") || status.contains("State:\tD")
}

#[test]
fn pause_freezes_the_agent_and_the_same_turn_goes_on_after_resume() {
    let p = Project::new();
    let agent = p.stories(1).agent("linger; work; claim").start_lingering();
    p.ok(&["pause", "--reason", "tea time"])
        .says(&["ralph resume"]);
    assert!(is_frozen(agent.pid));
    assert_eq!(p.run_state(), "paused");
    p.ok(&["status"]).says(&["tea time"]);
    p.ralph(&["run"]).exits(ERROR).says(&["one run at a time"]);

    p.ok(&["resume"]);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.turns(), ["S1"]);
    p.await_applied("resume");
    assert_eq!(p.outcomes(), ["pause override", "resume override"]);
    assert_eq!(p.await_applied("pause").reason, "tea time");
}

#[test]
fn paused_time_is_not_working_time() {
    let p = Project::new();
    p.stories(1).agent("linger").start_lingering();
    p.ok(&["pause"]);
    let worked = p.newest()["worked_ms"].clone();
    p.ok(&["guide", "This is recorded, with the time worked so far."]);
    p.ok(&["shutdown"]);
    assert_eq!(p.newest()["worked_ms"], worked);
}

#[test]
fn kill_ends_the_attempt_and_the_next_goes_on_from_its_files() {
    let p = Project::new();
    p.stories(1)
        .agent("if first_time; then touch half; linger; fi; work; claim");
    let agent = p.start_lingering();
    p.ok(&["kill", "--reason", "barking up the wrong tree"])
        .says(&["the run goes on"]);
    assert!(!is_alive(agent.pid));

    p.finish().exits(DONE);
    assert_has(&p.turn(2).prompt, &["barking up the wrong tree"]);
    assert!(p.ever_committed("half"));
}

#[test]
fn ctrl_c_stops_the_run_but_a_closed_terminal_does_not() {
    let p = Project::new();
    p.stories(1).agent("linger").commit("Start");
    // The tests themselves may be under `nohup`, and an ignored signal is inherited.
    let terminal =
        p.spawn(
            p.command("env")
                .args(["--default-signal", env!("CARGO_BIN_EXE_ralph"), "run"]),
        );
    let agent = p.lingering();
    signal(terminal.pid(), Signal::SIGHUP);
    assert_eq!(terminal.wait().code, None);
    assert!(p.run_state() == "running" && is_alive(agent.pid));
    p.ok(&["stop"]);
    p.ralph(&["wait"]).exits(STOPPED);

    let terminal = p.spawn(&mut p.ralph_command(&["run"]));
    let agent = p.lingering();
    signal(terminal.pid(), Signal::SIGINT);
    terminal.wait().exits(130).says(&["ralph resume"]);
    assert!(p.run_state() == "stopped" && !is_alive(agent.pid));
}

#[test]
fn what_a_person_does_during_a_pause_survives_the_attempts_rollback() {
    let p = Project::new();
    p.write("readme", "old")
        .stories(1)
        .agent("if first_time; then touch junk; linger; fi; work; claim");
    p.start_lingering();
    p.ok(&["pause"]);
    p.write("committed", "mine").git(&["add", "committed"]);
    p.git(&["commit", "--quiet", "-m", "My own fix"]);
    let fix = p.head();
    p.write("readme", "new").write("scribble", "mine");
    p.ok(&["resume"]);

    p.ok(&["rollback", "--attempt"]).says(&["refs/ralph/"]);
    p.finish().exits(DONE);
    assert!(p.is_on_branch(&fix) && p.is_saved("junk") && !p.has("junk"));
    assert_eq!(
        ["committed", "readme", "scribble"].map(|file| p.read(file)),
        ["mine", "new", "mine"]
    );
}

#[test]
fn a_stopped_run_takes_up_a_persons_changes_to_the_plan_and_settings() {
    let p = Project::new();
    p.stories(3)
        .set("limits.attempts", 1)
        .agent("touch half; linger; work; claim")
        .start_lingering();
    p.ok(&["stop"]);
    p.story(2, "passes", true)
        .story(3, "title", "A better idea")
        .gate(r#"touch "$SCRATCH/new-gate""#);

    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.turns(), ["S1", "S1", "S3"], "a stop is no failure");
    assert_has(&p.turn(3).prompt, &["A better idea"]);
    assert!(p.noted("new-gate").is_some() && p.ever_committed("half"));
}

#[test]
fn a_mistake_made_during_a_pause_refuses_resume_and_is_not_overwritten() {
    let p = Project::new();
    p.write("readme", "old")
        .stories(1)
        .agent("linger; work; claim")
        .start_lingering();
    p.ok(&["pause"]);
    let head = p.write("readme", "half done").head();
    for (file, mistake) in [
        ("prd.json", "{\"userStories\": ["),
        ("ralph.yml", "reveiw: true"),
    ] {
        let good = p.read(file);
        p.write(file, mistake)
            .ralph(&["resume"])
            .exits(ERROR)
            .says(&[file]);
        assert_eq!(p.run_state(), "paused");
        assert_eq!(p.read(file).as_str(), mistake);
        assert_eq!(p.head(), head, "a refused resume commits nothing");
        p.write(file, good);
    }
    p.ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn a_rollback_reopens_later_stories_and_can_itself_be_undone() {
    let p = Project::new();
    p.stories(3).agent("work; claim").run(&[]).exits(DONE);
    let tip = p.head();
    let rolled = p.ok(&["rollback", "--to", "S1"]);
    assert_eq!(p.marked(), ["S1"]);
    assert!(p.is_saved("S3.txt") && !p.has("S2.txt") && p.uncommitted().is_empty());
    p.ralph(&["wait"]).exits(STOPPED);

    let undo = rolled.stdout.split_once("To undo: ralph ").unwrap().1;
    p.ok(&undo.split_whitespace().collect::<Vec<_>>());
    assert_eq!(p.head(), tip);
    assert_eq!(p.marked().len(), 3);

    p.ok(&["rollback", "--to", "HEAD^"]);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.turns(), ["S1", "S2", "S3", "S3"]);
    assert_eq!(p.checkpoints(), ["S1", "S2", "S3"]);
}

#[test]
fn a_rollback_leaves_a_paused_run_paused() {
    let p = Project::new();
    let agent = p
        .stories(2)
        .agent("work; on S2 && linger; claim")
        .start_lingering();
    p.ok(&["pause"]);
    p.ok(&["rollback", "--to", "main"]);
    assert!(p.run_state() == "paused" && !is_alive(agent.pid));
    assert!(p.marked().is_empty() && p.is_saved("S1.txt") && p.is_saved("S2.txt"));

    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
}

#[test]
fn a_story_can_be_dropped_before_during_or_after_its_turn() {
    let p = Project::new();
    p.stories(4)
        .agent("work; on S2 && linger; claim")
        .start_lingering();
    for story in ["S3", "S2"] {
        p.ok(&["drop", story]);
    }
    p.ralph(&["wait"]).exits(BLOCKED);
    assert_eq!(p.turns(), ["S1", "S2", "S4"]);
    assert!(p.is_saved("S2.txt") && !p.has("S2.txt"));

    p.ok(&["drop", "S1", "--reason", "nobody wants it"]);
    assert_eq!(p.marked(), ["S4"]);
    assert!(!p.has("S1.txt") && p.has("S4.txt") && p.uncommitted().is_empty());

    p.ok(&["resume", "--retry", "S3"]);
    p.finish().exits(BLOCKED);
    assert_eq!(p.marked(), ["S3", "S4"]);
}

#[test]
fn a_repair_comes_before_the_next_story_under_the_same_gates() {
    let p = Project::new();
    p.stories(2).agent(
        "linger; work
         if asked 'Oil the hinges'; then if first_time; then touch broken; else rm broken; fi; fi; claim",
    );
    p.start_lingering();
    p.ok(&["repair", "Oil the hinges"]);
    p.ok(&["guide", "Use brass screws"]);
    p.finish().exits(DONE);

    assert_eq!(p.turns(), ["S1", "", "", "S2"]);
    assert_has(&p.git(&["log", "--format=%s"]), &["oil the hinges"]);
    assert_has(&p.turn(4).prompt, &["Use brass screws"]);
    assert!(!p.ever_committed("broken"));
}

#[test]
fn an_override_that_makes_no_sense_is_refused_and_disturbs_nothing() {
    let p = Project::new();
    p.ralph(&["pause"]).exits(ERROR);
    let agent = p.stories(2).agent("linger; work; claim").start_lingering();
    let refused: [(&[&str], &str); 4] = [
        (&["drop", "S9"], "S9"),
        (&["kill", "--story", "S2"], "no attempt"),
        (&["resume", "--retry", "S2"], "S2"),
        (&["stop", "--run", "r-nonesuch"], "r-nonesuch"),
    ];
    for (args, cause) in refused {
        p.ralph(args).exits(ERROR).says(&[cause]);
        assert!(is_alive(agent.pid), "{args:?} ended the turn");
    }
    until("the log to have the refusals", || {
        p.ok(&["votes"]).stdout.matches("override, refused").count() == 3
    });
    p.finish().exits(DONE);
    p.ralph(&["pause"]).exits(ERROR).says(&["has ended"]);
    assert_eq!(p.newest()["turns"], json!(2));
}

#[test]
fn a_rollback_to_an_unknown_target_does_not_end_the_turn() {
    let p = Project::new();
    let agent = p.stories(2).agent("linger").start_lingering();
    for target in ["S2", "S9"] {
        p.ralph(&["rollback", "--to", target])
            .exits(ERROR)
            .says(&[target]);
        assert!(is_alive(agent.pid), "{target}");
    }
}

#[test]
fn a_vote_to_roll_back_to_an_unknown_target_does_not_end_the_turn_or_the_run() {
    let p = Project::new();
    let agent = p
        .stories(1)
        .agent("linger")
        .members(["vote approve"; 3])
        .start_lingering();
    p.ok(&[
        "committee",
        "propose",
        "rollback",
        "--to",
        "no-such-thing",
        "--reason",
        "lost",
    ]);
    until("the order to fail", || !p.events("order.failed").is_empty());
    assert!(is_alive(agent.pid) && p.run_state() == "running");
}

#[test]
fn resuming_a_run_with_nothing_left_does_not_end_it_again() {
    let p = Project::new();
    p.stories(1).agent("work; claim").run(&[]).exits(DONE);
    assert_lacks(
        &p.ok(&["resume"]).says(&["nothing to do"]).text(),
        &["ralph watch"],
    );
    assert_eq!(p.events("run.ended").len(), 1);
    assert_eq!(p.run_state(), "done");

    p.stories(2).story(1, "passes", true).ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.turns(), ["S1", "S2"]);
}

#[test]
fn a_story_that_done_work_needs_cannot_be_dropped() {
    let p = Project::new();
    p.stories(2)
        .story(2, "dependsOn", json!(["S1"]))
        .agent("work; claim")
        .run(&[])
        .exits(DONE);
    p.ralph(&["drop", "S1"])
        .exits(ERROR)
        .says(&["drop S2 first"]);
    p.ok(&["drop", "S2"]);
    p.ok(&["drop", "S1"]);
    p.ok(&["status"]).says(&["--retry"]);
    assert!(!p.has("S1.txt"));
}
