//! What raises a vote and, as much, what does not.

use ralph_model::StepId;
use ralph_model::power::{Action, Effect, Order};

use super::*;

fn working(behaviour: Behaviour, agents: &[Member]) -> Harness {
    let mut harness = Harness::new(agents);
    harness.work();
    harness.behaviour = behaviour;
    harness
}

fn block(harness: &mut Harness, story: &str) {
    let story = Some(story.into());
    let reason = "no key".to_owned();
    harness.emit(Event::WorkBlocked {
        lane: LANE,
        story,
        reason,
        saved: None,
        tree: "t".into(),
    });
}

fn review_time(harness: &Harness) -> Option<Timestamp> {
    let Power::Pause { review_at } = harness.votes[0].power else {
        panic!("no pause")
    };
    review_at
}

#[test]
fn a_stalled_agent_is_killed_at_the_threshold() {
    let mut harness = working(Behaviour::Talking, &[]);
    harness.wait(Duration::from_secs(77));
    harness.behaviour = Behaviour::Nothing;
    harness.wait(STALL - SECOND);
    assert_eq!(harness.log(), []);
    harness.wait(SECOND + SECOND / 10);
    assert_eq!(harness.log(), [("stall", VoteOutcome::Passed)]);
    let proposal = harness.decisions[0].proposal();
    assert_eq!(&proposal.power, &Power::Kill);
    assert_eq!(proposal.attempt, Some(AttemptId(2)));
}

#[test]
fn any_sign_of_life_is_enough() {
    for behaviour in [
        Behaviour::Talking,
        Behaviour::Writing,
        Behaviour::Computing(0.06),
        Behaviour::Starting,
    ] {
        let mut harness = working(behaviour, &[]);
        harness.wait(STALL * 5);
        assert_eq!(harness.log(), []);
    }
}

#[test]
fn earlier_computing_and_an_idle_event_loop_excuse_no_stall() {
    let mut harness = working(Behaviour::Computing(1.0), &[]);
    harness.wait(STALL * 3);
    harness.behaviour = Behaviour::Computing(0.02);
    harness.wait(STALL + STALL / 10);
    assert_eq!(harness.log(), [("stall", VoteOutcome::Passed)]);
}

#[test]
fn gates_and_pauses_are_no_stalls_and_a_resume_restarts_the_clock() {
    let mut harness = working(Behaviour::Nothing, &[]);
    harness.emit(Event::StepStarted {
        lane: LANE,
        step: Step::Gates,
        agent: None,
    });
    harness.wait(STALL * 2);
    harness.work();
    harness.wait(STALL - SECOND);
    harness.pause(operator(), None);
    harness.wait(STALL * 2);
    harness.emit(Event::RunResumed {
        reopened: Vec::new(),
    });
    harness.wait(STALL - SECOND);
    assert_eq!(harness.log(), []);
    harness.wait(SECOND * 2);
    assert_eq!(harness.log(), [("stall", VoteOutcome::Passed)]);
}

#[test]
fn an_agent_that_is_being_killed_is_not_voted_on() {
    let mut harness = working(Behaviour::Nothing, &[]);
    let id = "v-1".into();
    let attempt = Some(AttemptId(2));
    let reason = String::new();
    harness.emit(Event::OrderAccepted(Order {
        id,
        power: Power::Kill,
        attempt,
        by: operator(),
        reason,
        subject: None,
        response: None,
    }));
    harness.wait(STALL * 2);
    assert_eq!(harness.log(), []);
}

#[test]
fn a_stall_that_ends_is_withdrawn() {
    let mut harness = working(Behaviour::Nothing, &Member::ALL);
    harness.wait(STALL + SECOND);
    assert_eq!(harness.asked().len(), 3);
    harness.behaviour = Behaviour::Writing;
    harness.wait(Duration::from_mins(1));
    assert_eq!(
        (harness.log(), harness.asked()),
        (vec![("stall", VoteOutcome::Withdrawn)], vec![])
    );
    assert_eq!(
        harness.votes[0].note.as_deref(),
        Some("the agent is active again")
    );
}

#[test]
fn a_rejected_alert_backs_off_but_never_latches() {
    let mut harness = working(Behaviour::Nothing, &Member::ALL);
    for stalls in [1, 1, 2, 4, 8, 8] {
        harness.wait(STALL * stalls - SECOND);
        assert_eq!(harness.asked(), []);
        harness.wait(SECOND * 2);
        harness.answer(Member::Alpha, Ok(Choice::Reject));
        harness.answer(Member::Beta, Ok(Choice::Reject));
    }
    assert_eq!(harness.log(), [("stall", VoteOutcome::Rejected); 6]);
}

#[test]
fn a_tool_loop_counts_from_the_first_twenty_calls_that_change_nothing() {
    let mut harness = working(Behaviour::Writing, &[]);
    let since = harness.now;
    for (times, expected) in [(20, &[][..]), (40, &[("tool-loop", VoteOutcome::Passed)])] {
        harness.wait(SECOND * 5);
        harness.behaviour = Behaviour::Talking;
        harness.reading.repeats = times;
        harness.emit(Event::TurnRepeating {
            lane: LANE,
            turn: StepId(3),
            call: "ls".into(),
            times,
            since,
        });
        assert_eq!(harness.log(), expected);
    }
}

#[test]
fn three_blocked_stories_pause_the_run_until_it_is_worth_another_try() {
    let mut harness = Harness::new(&[]);
    ["US-1", "US-2", "US-3"]
        .into_iter()
        .for_each(|story| block(&mut harness, story));
    assert_eq!(harness.log(), [("blocked-stories", VoteOutcome::Passed)]);
    harness.pause(Authority::Committee, review_time(&harness));
    harness.wait(STALL * 3 - SECOND);
    assert_eq!(harness.votes.len(), 1);
    harness.wait(SECOND * 2);
    assert_eq!(harness.votes[1].action, Action::Resume);
    assert_eq!(harness.votes[1].outcome, VoteOutcome::Passed);
    harness.emit(Event::RunResumed {
        reopened: Vec::new(),
    });
    harness.wait(STALL * 9);
    assert_eq!(harness.votes.len(), 2);
}

#[test]
fn a_run_with_nothing_left_to_do_is_not_paused() {
    let mut harness = Harness::new(&[]);
    let mut stories = Vec::from_iter((1..=5).map(|n| Story::new(format!("US-{n}"), "")));
    stories[3].depends_on = vec!["US-1".into()];
    stories[4].depends_on = vec!["US-4".into()];
    harness.emit(Event::PlanChanged {
        plan: Plan {
            stories,
            ..Plan::default()
        },
    });
    ["US-1", "US-2", "US-3"]
        .into_iter()
        .for_each(|story| block(&mut harness, story));
    assert_eq!(harness.log(), []);
}

/// Reports a task file with this many stories, of which the last `open` are not done.
fn replan(harness: &mut Harness, stories: usize, open: usize) {
    let story = |n| Story {
        done: n <= stories - open,
        ..Story::new(format!("US-{n}"), "")
    };
    let stories = (1..=stories).map(story).collect();
    harness.emit(Event::PlanChanged {
        plan: Plan {
            stories,
            ..Plan::default()
        },
    });
}

#[test]
fn a_plan_that_grows_as_fast_as_it_is_done_pauses_the_run_until_someone_judges() {
    let mut harness = Harness::new(&[]);
    (6..55).for_each(|stories| replan(&mut harness, stories, 2));
    assert_eq!(harness.log(), []);
    replan(&mut harness, 55, 2);
    assert_eq!(harness.log(), [("growing-plan", VoteOutcome::Passed)]);
    harness.pause(Authority::Committee, review_time(&harness));
    harness.wait(STALL * 9);
    assert!(
        harness.votes.len() > 1
            && harness.votes[1..]
                .iter()
                .all(|vote| vote.outcome != VoteOutcome::Passed)
    );

    harness.emit(Event::RunResumed {
        reopened: Vec::new(),
    });
    let votes = harness.votes.len();
    replan(&mut harness, 56, 2);
    harness.wait(STALL * 9);
    assert_eq!(harness.votes.len(), votes);
}

#[test]
fn a_plan_may_grow_for_as_long_as_it_nears_its_end() {
    let mut harness = Harness::new(&[]);
    replan(&mut harness, 6, 3);
    (0..120).for_each(|turn| replan(&mut harness, 200 + turn, 150 - turn / 3));
    assert_eq!(harness.log(), []);
}

#[test]
fn a_full_disk_pauses_the_run_for_as_long_as_it_is_full() {
    let mut harness = Harness::new(&[]);
    harness.disk.free_bytes = 100 << 20;
    harness.wait(Duration::from_mins(1));
    harness.pause(Authority::Committee, review_time(&harness));
    harness.wait(STALL * 9);
    assert_eq!(harness.log(), [("disk", VoteOutcome::Passed)]);
    harness.disk = ROOMY;
    harness.wait(Duration::from_mins(1));
    assert_eq!(harness.log()[1..], [("pause-review", VoteOutcome::Passed)]);
}

#[test]
fn an_operators_pause_is_never_lifted() {
    let mut harness = Harness::new(&[]);
    harness.pause(operator(), Some(harness.now));
    harness.wait(STALL * 9);
    assert!(
        harness
            .propose(Power::Resume { retry: None })
            .unwrap_err()
            .contains("ralph resume")
    );
    assert_eq!(harness.log(), []);
}

#[test]
fn a_silent_executor_is_restarted_before_it_is_told() {
    let mut harness = Harness::new(&[]);
    harness.executor_beats = false;
    harness.wait(SECOND * 59);
    assert_eq!(harness.log(), []);
    harness.wait(SECOND * 2);
    let vote = harness.votes[0].id.clone();
    assert_eq!(harness.jobs(), vec![Job::Restart(vote.clone())]);
    assert_eq!(harness.decisions.len(), 0);
    let effect = Effect {
        done: "restarted".into(),
        undo: None,
    };
    harness.handle_report(JobReport::Restarted {
        vote,
        result: Ok(effect),
    });
    assert_eq!(
        harness.log(),
        vec![("silent-executor", VoteOutcome::Passed)]
    );
    assert_eq!(harness.decisions.len(), 1);
    assert!(harness.votes[0].applied);
}

#[test]
fn an_executor_that_hangs_from_the_start_is_noticed_and_one_that_is_down_is_not() {
    let mut harness = Harness::new(&[]);
    harness.executor_beats = false;
    harness.crash();
    harness.wait(STALL);
    assert_eq!(harness.log(), []);
    harness
        .committee
        .handle_feed(FeedEvent::Found(ExecutorId(7)), harness.now);
    harness.wait(START_UP + SECOND * 61);
    assert_eq!(harness.log(), [("silent-executor", VoteOutcome::Passed)]);
}

#[test]
fn time_in_which_the_committee_was_stopped_is_no_stall() {
    let mut harness = working(Behaviour::Nothing, &[]);
    harness.now = after(harness.now, Duration::from_hours(1));
    harness.settle();
    harness.wait(STALL - SECOND);
    assert_eq!(harness.log(), []);
}

#[test]
fn old_records_raise_no_alert() {
    let mut harness = Harness::new(&[]);
    let attempt = harness.work();
    harness.crash();
    harness.journal(held(attempt, None));
    harness.journal(Event::AttemptEnded {
        lane: LANE,
        setback: None,
        failed: false,
    });
    harness.journal(Event::RunEnded(Ending {
        state: RunState::Done,
        reason: String::new(),
    }));
    harness.now = after(harness.now, STALL * 2);
    harness.connect();
    assert_eq!(
        (
            harness.log(),
            harness.patrols.len(),
            harness.committee.is_busy()
        ),
        (vec![], 0, false)
    );
}
