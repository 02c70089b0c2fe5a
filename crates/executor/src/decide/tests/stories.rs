//! What becomes of claims, failures, outages and votes.

use jiff::SignedDuration;
use ralph_model::power::RollbackTarget;
use ralph_model::settings::Limits;
use ralph_model::turn::{Outage, OutageKind, Step};
use ralph_model::verify::RetryReason;
use ralph_model::vote::Choice::{Abstain, Approve, Reject};

use super::*;

const UNDO: Power = Power::Rollback {
    to: RollbackTarget::Attempt,
};

fn is_about(job: &Job, story: &str) -> bool {
    matches!(job, Job::Verify(work) if work.subject.name() == story)
}

fn turns(sim: &Simulation) -> usize {
    sim.count(|event| {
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
    let mut sim = Simulation::of(stories(1), settings());
    assert_eq!(sim.play_to_end().state(), RunState::Done);
    let step = |event: &Event| {
        if let Event::StepStarted { step, .. } = event {
            Some(step.name())
        } else {
            None
        }
    };
    let steps: Vec<_> = sim.journal.iter().filter_map(step).collect();
    assert_eq!(
        steps,
        ["baseline", "implement", "gates", "review", "commit"]
    );
}

#[test]
fn a_story_that_keeps_failing_is_blocked_with_those_that_need_it_and_the_rest_go_on() {
    let mut plan = stories(3);
    plan[1].depends_on = vec!["S1".into()];
    let mut sim = Simulation::of(plan, settings());
    sim.play(|job| {
        Some(if is_about(job, "S1") {
            JobResult::RedGate
        } else {
            JobResult::Good
        })
    });
    assert_eq!(sim.state(), RunState::Blocked);
    assert_eq!(sim.accepted(), vec!["S3"]);
    assert_eq!(turns(&sim), 4);

    sim.command(Power::Resume { retry: None }).unwrap();
    assert_eq!(sim.play_to_end().accepted(), ["S3", "S1", "S2"]);
}

#[test]
fn gates_that_were_red_from_the_start_end_the_run_at_its_first_blocked_story() {
    let mut sim = Simulation::of(stories(3), settings());
    sim.play(|_| Some(JobResult::RedGate));
    assert_eq!(sim.state(), RunState::Blocked);
    assert_eq!(turns(&sim), 3);
    assert!(sim.run.status().reason.contains("before any work"));
}

#[test]
fn gates_that_break_in_mid_run_cost_one_story_and_are_measured_again_on_resume() {
    let mut sim = Simulation::of(stories(3), settings());
    sim.until_turn().play(|_| Some(JobResult::RedGate));
    assert_eq!(sim.state(), RunState::Blocked);
    assert_eq!(turns(&sim), 3);
    assert!(
        sim.run
            .status()
            .reason
            .contains("without the blocked story's work too")
    );

    sim.command(Power::Resume { retry: None }).unwrap();
    assert_eq!(sim.play_to_end().accepted(), ["S1", "S2", "S3"]);
}

#[test]
fn a_task_gives_up_on_a_gate_that_fails_as_it_did_before_the_first_turn() {
    let mut sim = Simulation::new(
        Goal::Task {
            text: "Tidy".into(),
            file: None,
        },
        settings(),
    );
    sim.play(|_| Some(JobResult::RedGate));
    assert_eq!(sim.state(), RunState::Blocked);
    assert_eq!(turns(&sim), 3);
    assert!(
        sim.run
            .status()
            .reason
            .contains("just as it did before the first turn")
    );

    sim.command(Power::Resume { retry: None }).unwrap();
    sim.play(|_| Some(JobResult::RedGate));
    assert_eq!(turns(&sim), 6);
}

#[test]
fn the_gates_are_tried_in_the_first_worktree_before_any_other_is_made() {
    let mut sim = Simulation::of(
        stories(3),
        Settings {
            parallel: 3,
            ..settings()
        },
    );
    sim.play(|job| (!matches!(job, Job::CreateWorktree { .. })).then_some(JobResult::Good));
    assert!(matches!(
        Vec::from_iter(sim.jobs.values())[..],
        [Job::CreateWorktree { trial: Some(_), .. }]
    ));
    sim.play(|job| {
        matches!(job, Job::CreateWorktree { trial: Some(_), .. }).then_some(JobResult::Good)
    });
    assert_eq!(
        sim.jobs
            .values()
            .filter(|job| matches!(job, Job::CreateWorktree { trial: None, .. }))
            .count(),
        3
    );
}

#[test]
fn a_task_that_is_never_finished_ends_at_its_limit() {
    let limits = Limits {
        iterations: Some(4),
        ..Limits::default()
    };
    let mut sim = Simulation::new(
        Goal::Task {
            text: "Tidy".into(),
            file: None,
        },
        Settings {
            limits,
            ..settings()
        },
    );
    sim.play(|_| {
        Some(JobResult::Turn(TurnResult::Unfinished {
            summary: String::new(),
        }))
    });
    assert_eq!(sim.state(), RunState::Limit);
    assert_eq!(turns(&sim), 4);
}

#[test]
fn an_outage_is_waited_out_through_a_crash_and_spends_no_attempt() {
    let limits = Limits {
        attempts: 1,
        ..Limits::default()
    };
    let mut sim = Simulation::of(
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
    sim.play(|_| Some(JobResult::Turn(TurnResult::Out(outage.clone()))))
        .crash();
    assert_eq!(sim.play_to_end().state(), RunState::Waiting);
    assert_eq!(turns(&sim), 1);

    sim.now.time = reset + SignedDuration::from_secs(10);
    sim.decide();
    assert_eq!(sim.play_to_end().state(), RunState::Done);
}

#[test]
fn a_person_is_notified_when_a_transient_error_persists() {
    let mut sim = Simulation::of(stories(1), settings());
    let outage = Outage {
        kind: OutageKind::Transient,
        message: String::new(),
    };
    let tells = |event: &Event| matches!(event, Event::AgentOut { outage, .. } if outage.kind == OutageKind::NeedsPerson);
    for errors in 1..=10 {
        sim.play(|_| Some(JobResult::Turn(TurnResult::Out(outage.clone()))));
        assert_eq!(
            sim.count(tells),
            usize::from(errors == 10),
            "after {errors}"
        );
        sim.now.time += SignedDuration::from_mins(6);
        sim.decide();
    }
    assert_eq!(sim.play_to_end().state(), RunState::Done);
}

#[test]
fn nothing_advances_without_a_committee() {
    let mut sim = Simulation::of(stories(1), settings());
    sim.until_turn().now.supervised = false;
    assert_eq!(
        (sim.play_to_end().state(), sim.accepted()),
        (RunState::Running, vec![])
    );
    sim.now.supervised = true;
    sim.decide();
    assert_eq!(sim.play_to_end().state(), RunState::Done);
}

#[test]
fn bent_tests_wait_for_a_vote_and_only_two_rejections_let_them_in() {
    for (choices, undone, second_turn) in [
        ([Approve, Approve, Reject], 1, true),
        ([Approve, Reject, Reject], 0, false),
        ([Approve, Reject, Abstain], 0, true),
    ] {
        let mut sim = Simulation::of(stories(1), settings());
        assert_eq!(sim.play(|_| Some(JobResult::BentTests)).accepted(), [""; 0]);
        sim.deliver(&sim.vote(UNDO, sim.attempt(), choices))
            .unwrap();
        sim.play_to_end();
        let rollbacks = sim.count(|event| matches!(event, Event::WorkUndone { .. }));
        assert_eq!(sim.state(), RunState::Done);
        assert_eq!(rollbacks, undone);
        assert_eq!(turns(&sim) == 2, second_turn);
    }
}

#[test]
fn a_kill_that_comes_late_does_not_hit_the_next_attempt() {
    let mut sim = Simulation::of(stories(2), settings());
    let first = sim.until_turn().attempt();
    let late = sim.vote(Power::Kill, first, [Approve; 3]);
    sim.finish(Slot::Lane(LaneId::CHECKOUT), &JobResult::Good);
    assert!(
        sim.until_turn()
            .deliver(&late)
            .unwrap_err()
            .contains("the attempt has ended")
    );
    sim.play_to_end();
    assert_eq!(
        sim.count(|event| matches!(
            event,
            Event::AttemptEnded {
                setback: Some(RetryReason::Killed { .. }),
                ..
            }
        )),
        0
    );
}

#[test]
fn the_committee_cannot_lift_an_operators_pause() {
    let mut sim = Simulation::of(stories(1), settings());
    sim.until_turn()
        .command(Power::Pause { review_at: None })
        .unwrap();
    sim.play_to_end();
    sim.deliver(&sim.vote(Power::Resume { retry: None }, None, [Approve; 3]))
        .unwrap();
    assert_eq!(sim.play_to_end().state(), RunState::Paused);
    assert!(sim.now.frozen);
}

#[test]
fn no_more_stories_are_active_than_parallel_allows() {
    let mut sim = Simulation::of(
        stories(7),
        Settings {
            parallel: 3,
            ..settings()
        },
    );
    assert_eq!(sim.until_turn().jobs.len(), 3);
    assert_eq!(sim.play_to_end().state(), RunState::Done);
    // The checkout, the slots and the train.
    assert!(sim.run.lanes.len() <= 1 + 3 + 3);
}
