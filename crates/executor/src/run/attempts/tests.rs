use ralph_model::turn::{Usage, Verdict};
use ralph_model::verify::CommandFailure;
use ralph_model::{LaneId, StepId};

use super::*;

const LANE: LaneId = LaneId::CHECKOUT;

impl Attempts {
    fn turn(&mut self, result: TurnResult) -> &mut Self {
        let ended = Event::TurnEnded {
            lane: LANE,
            agent: "a".into(),
            result,
            usage: Usage::default(),
            quota_usage: None,
        };
        self.apply(&ended, AttemptId(1));
        self
    }

    fn claim(&mut self, summary: &str) -> &mut Self {
        let summary = summary.to_owned();
        self.turn(TurnResult::Claimed { summary })
    }

    /// Runs the gate `test`, which fails if any tests are `red`.
    fn gate(&mut self, red: &[&str]) -> &mut Self {
        let failure = CommandFailure {
            tests: red.iter().copied().collect(),
            ..CommandFailure::new("test", "make", "exited with 1", StepId(1))
        };
        let gates = GateRun {
            passed: Vec::from_iter(red.is_empty().then(|| "test".to_owned())),
            failure: (!red.is_empty()).then_some(failure),
            ..GateRun::default()
        };
        self.note_gates(&gates);
        if let Some(failure) = gates.failure {
            self.end(Some(RetryReason::GateFailed(failure)), true);
        }
        self
    }

    fn object(&mut self, reason: &str) -> &mut Self {
        let reason = reason.to_owned();
        self.turn(TurnResult::Reviewed(Verdict::new(false, &reason)));
        self.end(Some(RetryReason::ReviewFailed { reason }), true);
        self
    }

    fn fixed(&self) -> Vec<bool> {
        self.past.iter().map(|past| past.is_fixed).collect()
    }
}

#[test]
fn a_failure_is_fixed_once_its_gate_or_its_tests_pass() {
    let mut attempts = Attempts::default();
    attempts
        .claim("1")
        .gate(&["a", "b"])
        .claim("2")
        .gate(&["b"]);
    assert_eq!(attempts.fixed(), [false, false]);
    attempts.claim("3").gate(&["c"]);
    assert_eq!(attempts.fixed(), [true, true, false]);
    attempts.claim("4").gate(&[]).object("no docs");
    assert_eq!(attempts.fixed(), [true, true, true, false]);
    attempts.note_gates(&GateRun {
        failure: Some(CommandFailure::new(
            "lint",
            "lint",
            "exited with 1",
            StepId(1),
        )),
        ..GateRun::default()
    });
    assert_eq!(attempts.fixed(), [true, true, true, false]);
}

#[test]
fn an_objection_stands_until_a_reviewer_passes_the_work() {
    let mut attempts = Attempts::default();
    attempts
        .claim("1")
        .object("no docs")
        .claim("2")
        .gate(&["a"]);
    assert_eq!(attempts.objections(), ["On attempt 1: no docs"]);
    attempts.end(Some(RetryReason::Unstable { files: vec![] }), true);
    assert!(attempts.objections().is_empty());
}

#[test]
fn a_change_is_described_by_the_turns_that_built_it() {
    let mut attempts = Attempts::default();
    attempts.claim("Hard-coded it").undo();
    attempts.object("cheats");
    attempts.claim("Added the parser").gate(&["a"]);
    attempts.claim("Fixed a typo").gate(&[]).object("no docs");
    attempts.claim("Wrote the docs").gate(&["b"]).claim("Oops");
    assert_eq!(
        attempts.describe_change("Oops"),
        "Added the parser\n\nWrote the docs\n\nIt was then revised to pass the checks."
    );
    assert!(
        attempts
            .summaries("Oops")
            .contains("After attempt 3: Fixed a typo")
    );
    attempts
        .gate(&["b"])
        .claim("Oops\n\n**Whole change:** A parser.");
    assert_eq!(attempts.describe_change(""), "A parser.");
    assert!(!attempts.summaries("").contains("typo"));
}

#[test]
fn only_a_label_begins_the_description_of_the_whole_change() {
    for summary in ["Fix\nwhole change: All", "Fix\n\n## Whole change\n\nAll"] {
        assert_eq!(split_summary(summary), ("Fix", Some("All")));
    }
    for summary in ["Whole change is tested", "任務任務任務任務任", ""] {
        assert_eq!(split_summary(summary), (summary, None));
    }
}

#[test]
fn of_many_attempts_the_first_and_the_latest_are_kept() {
    let mut attempts = Attempts::default();
    for _ in 0..20 {
        attempts.claim("again").gate(&["a"]);
    }
    let numbers = Vec::from_iter(attempts.past.iter().map(|past| past.number));
    assert_eq!(numbers, [1, 14, 15, 16, 17, 18, 19, 20]);
}
