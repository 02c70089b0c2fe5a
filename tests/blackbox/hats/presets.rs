//! Each preset of `ralph init --preset` runs to its end.

use crate::support::*;

/// Runs the preset as it is written, with the agent and the gate from the user's own configuration.
fn run(preset: &str, cases: &str) -> Project {
    let p = Project::new();
    for (key, value) in p.hat_agent(cases).json("ralph.yml").as_object().unwrap() {
        p.set_user_key(key, value.clone());
    }
    p.remove("ralph.yml");
    p.ok(&["init", "--preset", preset]);
    p.ok(&["run", "--dry-run"]).says(&["still the outline"]);
    let dry = p
        .write("PROMPT.md", "Mend the roof\n")
        .ok(&["run", "--dry-run"]);
    assert_lacks(
        &dry.says(&["Event graph", "LOOP_COMPLETE ─▶ done"]).text(),
        &["warning"],
    );
    p.run(&[]).exits(DONE);
    assert_eq!(p.uncommitted(), [""; 0]);
    p
}

#[test]
fn build() {
    let p = run(
        "build",
        "builder:*) work; ralph emit review.ready ;;
         critic:*) ralph emit review.passed; first_time || ralph emit LOOP_COMPLETE ;;",
    );
    assert_eq!(p.hat_turns(), "builder critic builder critic");
    assert_eq!(p.events("work.accepted").len(), 2);
}

#[test]
fn test_first() {
    let p = run(
        "test-first",
        "tester:*) touch broken test.txt; ralph emit test.failing ;;
         builder:*) rm broken; work; ralph emit test.passing ;;
         critic:*) ralph emit LOOP_COMPLETE ;;",
    );
    assert_eq!(p.hat_turns(), "tester builder critic");
    assert!(p.ever_committed("test.txt") && !p.ever_committed("broken"));
}

#[test]
fn debug() {
    let p = run(
        "debug",
        "investigator:*) touch broken; ralph emit bug.reproduced ;;
         fixer:*) if first_time; then ralph emit cause.doubted; else rm broken; work; ralph emit fix.ready; fi ;;
         verifier:*) ralph emit LOOP_COMPLETE ;;",
    );
    assert_eq!(
        p.hat_turns(),
        "investigator fixer investigator fixer verifier"
    );
}

#[test]
fn research() {
    let p = run(
        "research",
        "researcher:*) echo $PID >> RESEARCH.md; ralph emit report.ready ;;
         sceptic:*) if first_time; then ralph emit report.questioned; else ralph emit LOOP_COMPLETE; fi ;;",
    );
    assert_eq!(p.hat_turns(), "researcher sceptic researcher sceptic");
    assert!(p.ever_committed("RESEARCH.md"));
}
