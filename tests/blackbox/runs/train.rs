//! The merge train.

use ralph_ipc::DaemonKind;
use serde_json::json;

use crate::support::*;

/// Adds the stories whose files it sees, such as `S1S2`, to the note `gated`, and waits for the note `released`.
const HOLD: &str = r#"seen=$(ls | sed -n 's/^\(S.\)\.txt$/\1/p' | tr -d '\n')
if [ -n "$seen" ]; then
  echo "$seen" >> "$SCRATCH/gated"; touch "$SCRATCH/at-gates-$RALPH_STORY"
  until [ -e "$SCRATCH/released" ]; do sleep 0.05; done
fi"#;
/// Each story claims once the one before it is at the gates.
const IN_ORDER: &str = r#"on S1 || await_file "$SCRATCH/at-gates-S$((${RALPH_STORY#S} - 1))""#;

/// A project whose stories join the train in order. `gate` runs once the gates are released.
fn train(stories: usize, gate: &str, agent: &str) -> Project {
    let p = Project::with_one_attempt(stories);
    p.set("parallel", stories)
        .gate(&format!("{HOLD}\n{gate}"))
        .agent(&format!("{IN_ORDER}\n{agent}\nwork; claim"));
    p
}

fn gated(p: &Project) -> Vec<String> {
    let noted = p.noted("gated").unwrap_or_default();
    noted.lines().map(str::to_owned).collect()
}

fn await_gates(p: &Project, seen: &str) {
    until(seen, || gated(p).iter().any(|it| it == seen));
}

#[test]
fn gates_run_side_by_side_once_for_each_story_and_a_slot_is_free_meanwhile() {
    let p = train(4, "true", "");
    p.set("parallel", 2).start();
    await_gates(&p, "S1S2S3S4");
    p.ok(&["status"]).says(&["gates, in the train behind S3"]);
    assert_eq!(p.checkpoints(), [""; 0]);

    p.finish().exits(DONE);
    assert_eq!(p.checkpoints(), ["S1", "S2", "S3", "S4"]);
    assert_eq!(gated(&p), ["S1", "S1S2", "S1S2S3", "S1S2S3S4"]);
    p.ok(&["events"]).says(&["waits in the train behind S1"]);
    let changed = p.git(&["show", "--name-only", "--format=", "HEAD~"]);
    assert_has(&changed, &["S3.txt", "prd.json"]);
    assert_lacks(&changed, &["S2.txt", "S4.txt"]);
    assert_lacks(&p.git(&["for-each-ref"]), &["ralph-lane"]);
    p.assert_no_worktrees();
}

#[test]
fn a_story_that_has_passed_waits_for_the_one_ahead_and_a_crash_does_not_gate_it_again() {
    let slow = r#"[ "$seen" != S1 ] || until [ -e "$SCRATCH/go" ]; do sleep 0.05; done"#;
    let p = train(2, slow, "");
    p.note("released").start();
    until("S2 to wait", || {
        let status = p.ok(&["status"]).text();
        status.contains("waits in the train behind S1")
            && p.ok(&["events"])
                .text()
                .contains("in the train, gates passed")
    });
    p.crash(&[DaemonKind::Executor]);
    p.note("go").finish().exits(DONE);

    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert_eq!(gated(&p).iter().filter(|it| *it == "S1S2").count(), 1);
}

#[test]
fn those_behind_a_story_that_fails_or_is_refused_land_without_it_and_spend_no_attempt() {
    for is_hook in [false, true] {
        let check = "test ! -e S2.txt";
        let p = train(3, if is_hook { "true" } else { check }, "");
        if is_hook {
            p.hook("pre-commit", check);
        }
        p.start();
        await_gates(&p, "S1S2S3");
        p.finish().exits(BLOCKED);

        assert_eq!(p.checkpoints(), ["S1", "S3"]);
        assert_eq!(p.turns().len(), 3);
        assert_eq!(gated(&p), ["S1", "S1S2", "S1S2S3", "S1S3"]);
        assert!(!p.ever_committed("S2.txt") && p.is_saved("S2.txt"));
    }
}

#[test]
fn a_story_that_is_dropped_takes_only_its_own_work_out_of_the_train() {
    // S3 makes the same change as S2, which must not go with S2.
    let agent = "on S1 || echo same > shared";
    let p = train(3, "git gc -q --prune=now 2>/dev/null; true", agent);
    p.start();
    await_gates(&p, "S1S2S3");
    p.ok(&["drop", "S2"]);
    await_gates(&p, "S1S3");
    p.finish().exits(BLOCKED);

    assert_eq!(p.checkpoints(), ["S1", "S3"]);
    assert!(p.has("shared") && !p.ever_committed("S2.txt"));
    let saved = p.git(&[
        "for-each-ref",
        "--format=%(refname)",
        "refs/ralph/*/*blocked*",
    ]);
    let files = p.git(&["ls-tree", "--name-only", &saved]);
    assert_has(&files, &["S2.txt"]);
    assert_lacks(&files, &["S1.txt"]);
}

#[test]
fn the_next_turn_of_a_story_that_is_killed_or_stopped_in_the_train_sees_no_guess() {
    let agent = "if on S2 && [ -e S2.txt ]; then note seen \"$(ls)\"; fi";
    let p = train(3, "true", agent);
    p.set("limits.attempts", 2).start();
    await_gates(&p, "S1S2S3");
    p.ok(&["kill", "--story", "S2"]);
    assert_lacks(&p.await_note("seen"), &["S1.txt"]);
    until("S2 to be at the gates again", || {
        gated(&p).iter().filter(|it| *it == "S1S2S3").count() == 2
    });
    p.ok(&["stop"]);
    p.assert_no_worktrees();

    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.checkpoints().len(), 3);
    assert!(p.has("S1.txt") && p.has("S2.txt") && p.has("S3.txt"));
}

#[test]
fn a_conflict_with_work_that_never_lands_costs_no_turn() {
    let p = train(2, "test ! -e S1.txt", "echo $RALPH_STORY > list");
    p.start();
    until("the conflict", || {
        p.ok(&["events"])
            .text()
            .contains("does not fit on top of S1")
    });
    p.finish().exits(BLOCKED);

    assert_eq!(p.checkpoints(), ["S2"]);
    assert_eq!((p.turns().len(), p.read("list").trim()), (2, "S2"));
}

#[test]
fn a_reviewer_sees_only_the_storys_change_and_a_tree_that_has_passed_is_not_gated_again() {
    let p = train(2, "true", "");
    p.hook("pre-commit", r#"[ ! -e S1.txt ] || { touch "$SCRATCH/committing"; until [ -e "$SCRATCH/refuse" ]; do sleep 0.05; done; exit 1; }"#)
        .reviewed_agent(r#"on S1 || await_file "$SCRATCH/committing"; work; claim"#, "verdict pass");
    p.note("released").start();
    await_gates(&p, "S1S2");
    p.note("refuse").finish().exits(BLOCKED);

    assert_eq!(p.checkpoints(), ["S2"]);
    assert_eq!(gated(&p), ["S1", "S2", "S1S2"]);
    assert_lacks(&p.calls("review")[1].prompt, &["S1.txt"]);
}

#[test]
fn a_test_that_a_story_ahead_has_added_cannot_be_lost_unseen() {
    let runner = r#". ./lib.sh; n=0
for file in tests/*; do [ "$file" = "$SKIP" ] || { n=$((n + 1)); echo "ok $n - $file"; }; done; echo "1..$n"
"#;
    // The gates of S2 end first, when the results of S1 are not known yet.
    let gate =
        r#"sh check.sh; [ "$seen" != S1 ] || until [ -e "$SCRATCH/go" ]; do sleep 0.05; done"#;
    let agent = "if on S1; then echo true > tests/new; else echo SKIP=tests/new > lib.sh; fi";
    let p = train(2, gate, agent);
    p.write("check.sh", runner)
        .write("lib.sh", "")
        .write("tests/old", "true\n");
    p.note("released").start();
    until("S2 to pass on its guess", || {
        p.ok(&["events"])
            .text()
            .contains("in the train, gates passed")
    });
    p.note("go").finish().exits(BLOCKED);

    assert_eq!(p.checkpoints(), ["S1"]);
    assert_has(&p.events("attempt.held")[0].payload, &["tests/new"]);
}

#[test]
fn an_exclusive_gate_never_runs_beside_itself_and_waiting_is_no_part_of_its_timeout() {
    let p = Project::with_one_attempt(6);
    let command = r#"mkdir "$SCRATCH/port" && sleep 1 && rmdir "$SCRATCH/port""#;
    let gate = json!({"command": command, "exclusive": true, "timeout": "4s"});
    p.set("parallel", 6).set("gates", json!([gate]));
    p.agent("meet 6; work; claim").run(&[]).exits(DONE);
    assert_eq!((p.checkpoints().len(), p.turns().len()), (6, 6));
    assert_lacks(&p.ok(&["events"]).text(), &["exited with", "timed out"]);

    p.set("gates", json!([{"judge": "It is tidy", "exclusive": true}]));
    p.run(&[])
        .exits(ERROR)
        .says(&["`exclusive`", "for commands"]);
}

/// Three stories, of which the second fails, with the executor killed at the `n`th boundary.
fn crash_at(n: usize) -> Option<String> {
    let p = Project::with_one_attempt(3);
    p.set("parallel", 3).gate("test ! -e S2.txt");
    p.agent("meet 3; echo done > $RALPH_STORY.txt; claim");
    p.fail_at(n).start().finish().exits(BLOCKED);

    let mut landed = p.checkpoints();
    landed.sort();
    assert_eq!(landed, ["S1", "S3"]);
    for commit in ["HEAD", "HEAD~"] {
        let changed = p.git(&["show", "--name-only", "--format=", commit]);
        assert_eq!(changed.lines().filter(|it| it.starts_with('S')).count(), 1);
    }
    assert!(!p.ever_committed("S2.txt") && p.is_saved("S2.txt"));
    p.assert_no_worktrees();
    p.failed_at()
}

#[test]
#[ignore = "takes minutes"]
fn a_crash_at_every_boundary_lands_each_story_once_and_alone() {
    assert!(sweep(1, 1, crash_at).len() > 50);
}

#[test]
fn work_that_was_reviewed_before_a_test_was_added_cannot_lose_it_unseen() {
    let runner = r#". ./lib.sh; n=0
for file in tests/*; do [ "$file" = "$SKIP" ] || { n=$((n + 1)); echo "ok $n - $file"; }; done; echo "1..$n"
"#;
    let p = Project::with_one_attempt(2);
    p.write("check.sh", runner)
        .write("lib.sh", "")
        .write("tests/old", "true\n");
    let after_the_first = r#"await_file "$PROJECT/tests/new""#;
    p.set("parallel", 2).gate("sh check.sh").reviewed_agent(
        &format!("meet 2; if on S1; then echo true > tests/new; else {after_the_first}; echo SKIP=tests/new > lib.sh; fi; claim"),
        "if on S2 && ! first_time review; then verdict fail; else verdict pass; fi",
    );
    p.run(&[]).exits(BLOCKED);
    assert_eq!(p.checkpoints(), ["S1"]);
    assert_has(&p.events("attempt.held")[0].payload, &["tests/new"]);
}

#[test]
fn nothing_that_was_built_on_a_wrong_guess_stays() {
    let build = r#"[ -e installed ] || exit 1
mkdir -p dist; cp *.txt dist/ 2>/dev/null || true
if [ -e S1.txt ]; then mkdir -p generated; touch generated/api; fi
if [ "$seen" = S1S2 ]; then touch "$SCRATCH/built"; fi
if [ "$seen" = S1 ]; then until [ -e "$SCRATCH/built" ]; do sleep 0.05; done; fi
[ ! -e dist/S1.txt ]"#;
    let p = train(2, build, "on S1 && echo generated >> .gitignore");
    p.write(".gitignore", "dist\ninstalled\n")
        .write("installed", "");
    p.set("setup", "touch installed").note("released");
    p.run(&[]).exits(BLOCKED);
    assert_eq!(p.checkpoints(), ["S2"]);
    assert!(!p.ever_committed("generated/api"));
}

#[test]
fn a_setup_that_has_failed_on_a_guess_is_run_again_without_it() {
    let gate = r#"if [ "$seen" = S1 ]; then until [ -e "$SCRATCH/failed" ]; do sleep 0.05; done; exit 1; fi
[ -e installed ]"#;
    let p = train(2, gate, "on S1 && echo misspelt > requirements.txt");
    p.write(".gitignore", "installed\n")
        .write("installed", "")
        .write("requirements.txt", "");
    let setup = r#"rm -f installed; if grep misspelt requirements.txt; then touch "$SCRATCH/failed"; exit 1; fi; touch installed"#;
    p.set("setup", setup)
        .note("released")
        .run(&[])
        .exits(BLOCKED);
    assert_eq!(p.checkpoints(), ["S2"]);
}
