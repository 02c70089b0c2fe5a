//! What becomes of claims, failures, outages and votes.

use jiff::SignedDuration;
use ralph_model::power::Target;
use ralph_model::settings::Limits;
use ralph_model::turn::{Outage, OutageKind, Step};
use ralph_model::verify::Setback;
use ralph_model::vote::Choice::{Abstain, Approve, Reject};

use super::*;

const UNDO: Power = Power::Rollback {
    to: Target::Attempt,
};

fn is_about(job: &Job, story: &str) -> bool {
    matches!(job, Job::Verify(work) if work.subject.name() == story)
}

fn turns(bench: &Bench) -> usize {
    bench.count(|event| {
        matches!(
            event,
            Event::StepStarted {
                step: Step::Implement,
                ..
            }
        )
    })
}

#[test]
fn a_claim_meets_the_gates_and_a_reviewer_before_its_commit() {
    let mut bench = Bench::of(stories(1), settings());
    assert_eq!(bench.play_well().state(), State::Done);
    let step = |event: &Event| {
        if let Event::StepStarted { step, .. } = event {
            Some(step.name())
        } else {
            None
        }
    };
    let steps: Vec<_> = bench.journal.iter().filter_map(step).collect();
    assert_eq!(
        steps,
        ["baseline", "implement", "gates", "review", "commit"]
    );
}

#[test]
fn a_story_that_keeps_failing_is_blocked_with_those_that_need_it_and_the_rest_go_on() {
    let mut plan = stories(3);
    plan[1].depends_on = vec!["S1".into()];
    let mut bench = Bench::of(plan, settings());
    bench.play(|job| {
        Some(if is_about(job, "S1") {
            Luck::RedGate
        } else {
            Luck::Good
        })
    });
    assert_eq!(bench.state(), State::Blocked);
    assert_eq!(bench.accepted(), vec!["S3"]);
    assert_eq!(turns(&bench), 4);

    bench.command(Power::Resume { retry: None }).unwrap();
    assert_eq!(bench.play_well().accepted(), ["S3", "S1", "S2"]);
}

#[test]
fn gates_that_were_red_from_the_start_end_the_run_at_its_first_blocked_story() {
    let mut bench = Bench::of(stories(3), settings());
    bench.play(|_| Some(Luck::RedGate));
    assert_eq!(bench.state(), State::Blocked);
    assert_eq!(turns(&bench), 3);
    assert!(bench.run.status().reason.contains("before any work"));
}

#[test]
fn gates_that_break_in_mid_run_cost_one_story_and_are_measured_again_on_resume() {
    let mut bench = Bench::of(stories(3), settings());
    bench.until_turn().play(|_| Some(Luck::RedGate));
    assert_eq!(bench.state(), State::Blocked);
    assert_eq!(turns(&bench), 3);
    assert!(
        bench
            .run
            .status()
            .reason
            .contains("without the blocked story's work too")
    );

    bench.command(Power::Resume { retry: None }).unwrap();
    assert_eq!(bench.play_well().accepted(), ["S1", "S2", "S3"]);
}

#[test]
fn a_task_gives_up_on_a_gate_that_fails_as_it_did_before_the_first_turn() {
    let mut bench = Bench::new(
        Goal::Task {
            text: "Tidy".into(),
            file: None,
        },
        settings(),
    );
    bench.play(|_| Some(Luck::RedGate));
    assert_eq!(bench.state(), State::Blocked);
    assert_eq!(turns(&bench), 3);
    assert!(
        bench
            .run
            .status()
            .reason
            .contains("just as it did before the first turn")
    );

    bench.command(Power::Resume { retry: None }).unwrap();
    bench.play(|_| Some(Luck::RedGate));
    assert_eq!(turns(&bench), 6);
}

#[test]
fn the_gates_are_tried_in_the_first_worktree_before_any_other_is_made() {
    let mut bench = Bench::of(
        stories(3),
        Settings {
            parallel: 3,
            ..settings()
        },
    );
    bench.play(|job| (!matches!(job, Job::CreateWorktree { .. })).then_some(Luck::Good));
    assert!(matches!(
        Vec::from_iter(bench.jobs.values())[..],
        [Job::CreateWorktree { trial: true, .. }]
    ));
    bench.play(|job| matches!(job, Job::CreateWorktree { trial: true, .. }).then_some(Luck::Good));
    assert_eq!(
        bench
            .jobs
            .values()
            .filter(|job| matches!(job, Job::CreateWorktree { trial: false, .. }))
            .count(),
        2
    );
}

#[test]
fn a_task_that_is_never_finished_ends_at_its_limit() {
    let limits = Limits {
        iterations: Some(4),
        ..Limits::default()
    };
    let mut bench = Bench::new(
        Goal::Task {
            text: "Tidy".into(),
            file: None,
        },
        Settings {
            limits,
            ..settings()
        },
    );
    bench.play(|_| {
        Some(Luck::Turn(TurnResult::Unfinished {
            summary: String::new(),
        }))
    });
    assert_eq!(bench.state(), State::Limit);
    assert_eq!(turns(&bench), 4);
}

#[test]
fn an_outage_is_waited_out_through_a_crash_and_spends_no_attempt() {
    let limits = Limits {
        attempts: 1,
        ..Limits::default()
    };
    let mut bench = Bench::of(
        stories(1),
        Settings {
            limits,
            ..settings()
        },
    );
    let reset = NOW + SignedDuration::from_hours(5);
    let outage = Outage {
        kind: OutageKind::UsageLimit {
            resets_at: Some(reset),
        },
        message: String::new(),
    };
    bench
        .play(|_| Some(Luck::Turn(TurnResult::Out(outage.clone()))))
        .crash();
    assert_eq!(bench.play_well().state(), State::Waiting);
    assert_eq!(turns(&bench), 1);

    bench.now.time = reset + SignedDuration::from_secs(10);
    bench.decide();
    assert_eq!(bench.play_well().state(), State::Done);
}

#[test]
fn a_person_is_told_of_a_passing_error_that_does_not_pass() {
    let mut bench = Bench::of(stories(1), settings());
    let outage = Outage {
        kind: OutageKind::Passing,
        message: String::new(),
    };
    let tells = |event: &Event| matches!(event, Event::AgentOut { outage, .. } if outage.kind == OutageKind::NeedsPerson);
    for errors in 1..=10 {
        bench.play(|_| Some(Luck::Turn(TurnResult::Out(outage.clone()))));
        assert_eq!(
            bench.count(tells),
            usize::from(errors == 10),
            "after {errors}"
        );
        bench.now.time += SignedDuration::from_mins(6);
        bench.decide();
    }
    assert_eq!(bench.play_well().state(), State::Done);
}

#[test]
fn nothing_advances_without_a_committee() {
    let mut bench = Bench::of(stories(1), settings());
    bench.until_turn().now.supervised = false;
    assert_eq!(
        (bench.play_well().state(), bench.accepted()),
        (State::Running, vec![])
    );
    bench.now.supervised = true;
    bench.decide();
    assert_eq!(bench.play_well().state(), State::Done);
}

#[test]
fn bent_tests_wait_for_a_vote_and_only_two_rejections_let_them_in() {
    for (choices, undone, second_turn) in [
        ([Approve, Approve, Reject], 1, true),
        ([Approve, Reject, Reject], 0, false),
        ([Approve, Reject, Abstain], 0, true),
    ] {
        let mut bench = Bench::of(stories(1), settings());
        assert_eq!(bench.play(|_| Some(Luck::BentTests)).accepted(), [""; 0]);
        bench
            .deliver(&bench.vote(UNDO, bench.attempt(), choices))
            .unwrap();
        bench.play_well();
        let rollbacks = bench.count(|event| matches!(event, Event::WorkUndone { .. }));
        assert_eq!(bench.state(), State::Done);
        assert_eq!(rollbacks, undone);
        assert_eq!(turns(&bench) == 2, second_turn);
    }
}

#[test]
fn a_kill_that_comes_late_spares_the_next_attempt() {
    let mut bench = Bench::of(stories(2), settings());
    let first = bench.until_turn().attempt();
    let late = bench.vote(Power::Kill, first, [Approve; 3]);
    bench.finish(Slot::Lane(LaneId::CHECKOUT), &Luck::Good);
    assert!(
        bench
            .until_turn()
            .deliver(&late)
            .unwrap_err()
            .contains("the attempt has ended")
    );
    bench.play_well();
    assert_eq!(
        bench.count(|event| matches!(
            event,
            Event::AttemptEnded {
                setback: Some(Setback::Killed { .. }),
                ..
            }
        )),
        0
    );
}

#[test]
fn the_committee_cannot_lift_an_operators_pause() {
    let mut bench = Bench::of(stories(1), settings());
    bench
        .until_turn()
        .command(Power::Pause { review_at: None })
        .unwrap();
    bench.play_well();
    bench
        .deliver(&bench.vote(Power::Resume { retry: None }, None, [Approve; 3]))
        .unwrap();
    assert_eq!(bench.play_well().state(), State::Paused);
    assert!(bench.now.frozen);
}

#[test]
fn no_more_stories_are_in_hand_than_parallel_allows() {
    let mut bench = Bench::of(
        stories(7),
        Settings {
            parallel: 3,
            ..settings()
        },
    );
    assert_eq!(bench.until_turn().jobs.len(), 3);
    assert_eq!(bench.play_well().state(), State::Done);
    assert_eq!(bench.run.lanes.len(), 4);
}
