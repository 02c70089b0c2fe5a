//! What raises a vote and, as much, what does not.

use ralph_model::StepId;
use ralph_model::plan::PlanUpdate;
use ralph_model::power::{Action, Effect, Order};

use super::*;

fn working(doing: Doing, agents: &[Member]) -> Bench {
    let mut bench = Bench::new(agents);
    bench.work();
    bench.doing = doing;
    bench
}

fn block(bench: &mut Bench, story: &str) {
    let story = Some(story.into());
    let reason = "no key".to_owned();
    bench.happen(Event::WorkBlocked {
        lane: LANE,
        story,
        reason,
        saved: None,
        tree: "t".into(),
    });
}

fn review_time(bench: &Bench) -> Option<Timestamp> {
    let Power::Pause { review_at } = bench.votes[0].power else {
        panic!("no pause")
    };
    review_at
}

#[test]
fn a_stall_is_voted_down_at_its_threshold() {
    let mut bench = working(Doing::Talking, &[]);
    bench.wait(Duration::from_secs(77));
    bench.doing = Doing::Nothing;
    bench.wait(STALL - SECOND);
    assert_eq!(bench.log(), []);
    bench.wait(SECOND + SECOND / 10);
    assert_eq!(bench.log(), [("stall", Outcome::Passed)]);
    let proposal = bench.decisions[0].proposal();
    assert_eq!(&proposal.power, &Power::Kill);
    assert_eq!(proposal.attempt, Some(AttemptId(2)));
}

#[test]
fn any_sign_of_life_is_enough() {
    for doing in [
        Doing::Talking,
        Doing::Writing,
        Doing::Computing(0.06),
        Doing::Starting,
    ] {
        let mut bench = working(doing, &[]);
        bench.wait(STALL * 5);
        assert_eq!(bench.log(), []);
    }
}

#[test]
fn earlier_computing_and_an_idle_event_loop_excuse_no_stall() {
    let mut bench = working(Doing::Computing(1.0), &[]);
    bench.wait(STALL * 3);
    bench.doing = Doing::Computing(0.02);
    bench.wait(STALL + STALL / 10);
    assert_eq!(bench.log(), [("stall", Outcome::Passed)]);
}

#[test]
fn gates_and_pauses_are_no_stalls_and_a_resume_restarts_the_clock() {
    let mut bench = working(Doing::Nothing, &[]);
    bench.happen(Event::StepStarted {
        lane: LANE,
        step: Step::Gates,
        agent: None,
    });
    bench.wait(STALL * 2);
    bench.work();
    bench.wait(STALL - SECOND);
    bench.pause(operator(), None);
    bench.wait(STALL * 2);
    bench.happen(Event::RunResumed {
        reopened: Vec::new(),
    });
    bench.wait(STALL - SECOND);
    assert_eq!(bench.log(), []);
    bench.wait(SECOND * 2);
    assert_eq!(bench.log(), [("stall", Outcome::Passed)]);
}

#[test]
fn an_agent_that_is_being_killed_is_not_voted_on() {
    let mut bench = working(Doing::Nothing, &[]);
    let id = "v-1".into();
    let attempt = Some(AttemptId(2));
    let reason = String::new();
    bench.happen(Event::OrderAccepted(Order {
        id,
        power: Power::Kill,
        attempt,
        by: operator(),
        reason,
        subject: None,
    }));
    bench.wait(STALL * 2);
    assert_eq!(bench.log(), []);
}

#[test]
fn a_stall_that_ends_is_withdrawn() {
    let mut bench = working(Doing::Nothing, &Member::ALL);
    bench.wait(STALL + SECOND);
    assert_eq!(bench.asked().len(), 3);
    bench.doing = Doing::Writing;
    bench.wait(Duration::from_mins(1));
    assert_eq!(
        (bench.log(), bench.asked()),
        (vec![("stall", Outcome::Withdrawn)], vec![])
    );
    assert_eq!(
        bench.votes[0].note.as_deref(),
        Some("the agent is active again")
    );
}

#[test]
fn a_rejected_alert_backs_off_but_never_latches() {
    let mut bench = working(Doing::Nothing, &Member::ALL);
    for stalls in [1, 1, 2, 4, 8, 8] {
        bench.wait(STALL * stalls - SECOND);
        assert_eq!(bench.asked(), []);
        bench.wait(SECOND * 2);
        bench.answer(Member::Alpha, Ok(Choice::Reject));
        bench.answer(Member::Beta, Ok(Choice::Reject));
    }
    assert_eq!(bench.log(), [("stall", Outcome::Rejected); 6]);
}

#[test]
fn a_tool_loop_counts_from_the_first_twenty_calls_that_change_nothing() {
    let mut bench = working(Doing::Writing, &[]);
    let since = bench.now;
    for (times, expected) in [(20, &[][..]), (40, &[("tool-loop", Outcome::Passed)])] {
        bench.wait(SECOND * 5);
        bench.doing = Doing::Talking;
        bench.reading.repeats = times;
        bench.happen(Event::TurnRepeating {
            lane: LANE,
            turn: StepId(3),
            call: "ls".into(),
            times,
            since,
        });
        assert_eq!(bench.log(), expected);
    }
}

#[test]
fn three_blocked_stories_pause_the_run_until_it_is_worth_another_try() {
    let mut bench = Bench::new(&[]);
    ["US-1", "US-2", "US-3"]
        .into_iter()
        .for_each(|story| block(&mut bench, story));
    assert_eq!(bench.log(), [("blocked-stories", Outcome::Passed)]);
    bench.pause(Authority::Committee, review_time(&bench));
    bench.wait(STALL * 3 - SECOND);
    assert_eq!(bench.votes.len(), 1);
    bench.wait(SECOND * 2);
    assert_eq!(bench.votes[1].action, Action::Resume);
    assert_eq!(bench.votes[1].outcome, Outcome::Passed);
    bench.happen(Event::RunResumed {
        reopened: Vec::new(),
    });
    bench.wait(STALL * 9);
    assert_eq!(bench.votes.len(), 2);
}

#[test]
fn a_run_with_nothing_left_to_do_is_not_paused() {
    let mut bench = Bench::new(&[]);
    let mut stories = Vec::from_iter((1..=5).map(|n| Story::new(format!("US-{n}"), "")));
    stories[3].depends_on = vec!["US-1".into()];
    stories[4].depends_on = vec!["US-4".into()];
    bench.happen(Event::PlanChanged(PlanUpdate::Whole {
        plan: Plan {
            stories,
            ..Plan::default()
        },
    }));
    ["US-1", "US-2", "US-3"]
        .into_iter()
        .for_each(|story| block(&mut bench, story));
    assert_eq!(bench.log(), []);
}

/// Reports a task file with this many stories, of which the last `open` are not done.
fn replan(bench: &mut Bench, stories: usize, open: usize) {
    let story = |n| Story {
        done: n <= stories - open,
        ..Story::new(format!("US-{n}"), "")
    };
    let stories = (1..=stories).map(story).collect();
    bench.happen(Event::PlanChanged(PlanUpdate::Whole {
        plan: Plan {
            stories,
            ..Plan::default()
        },
    }));
}

#[test]
fn a_plan_that_grows_as_fast_as_it_is_done_pauses_the_run_until_someone_judges() {
    let mut bench = Bench::new(&[]);
    (6..55).for_each(|stories| replan(&mut bench, stories, 2));
    assert_eq!(bench.log(), []);
    replan(&mut bench, 55, 2);
    assert_eq!(bench.log(), [("growing-plan", Outcome::Passed)]);
    bench.pause(Authority::Committee, review_time(&bench));
    bench.wait(STALL * 9);
    assert!(
        bench.votes.len() > 1
            && bench.votes[1..]
                .iter()
                .all(|vote| vote.outcome != Outcome::Passed)
    );

    bench.happen(Event::RunResumed {
        reopened: Vec::new(),
    });
    let votes = bench.votes.len();
    replan(&mut bench, 56, 2);
    bench.wait(STALL * 9);
    assert_eq!(bench.votes.len(), votes);
}

#[test]
fn a_plan_may_grow_for_as_long_as_it_nears_its_end() {
    let mut bench = Bench::new(&[]);
    replan(&mut bench, 6, 3);
    (0..120).for_each(|turn| replan(&mut bench, 200 + turn, 150 - turn / 3));
    assert_eq!(bench.log(), []);
}

#[test]
fn a_full_disk_pauses_the_run_for_as_long_as_it_is_full() {
    let mut bench = Bench::new(&[]);
    bench.disk.free_bytes = 100 << 20;
    bench.wait(Duration::from_mins(1));
    bench.pause(Authority::Committee, review_time(&bench));
    bench.wait(STALL * 9);
    assert_eq!(bench.log(), [("disk", Outcome::Passed)]);
    bench.disk = ROOMY;
    bench.wait(Duration::from_mins(1));
    assert_eq!(bench.log()[1..], [("pause-review", Outcome::Passed)]);
}

#[test]
fn an_operators_pause_is_never_lifted() {
    let mut bench = Bench::new(&[]);
    bench.pause(operator(), Some(bench.now));
    bench.wait(STALL * 9);
    assert!(
        bench
            .propose(Power::Resume { retry: None })
            .unwrap_err()
            .contains("ralph resume")
    );
    assert_eq!(bench.log(), []);
}

#[test]
fn a_silent_executor_is_restarted_before_it_is_told() {
    let mut bench = Bench::new(&[]);
    bench.executor_beats = false;
    bench.wait(SECOND * 59);
    assert_eq!(bench.log(), []);
    bench.wait(SECOND * 2);
    let vote = bench.votes[0].id.clone();
    assert_eq!(bench.jobs(), vec![Job::Restart(vote.clone())]);
    assert_eq!(bench.decisions.len(), 0);
    let effect = Effect {
        done: "restarted".into(),
        undo: None,
    };
    bench.hear(Report::Restarted {
        vote,
        result: Ok(effect),
    });
    assert_eq!(bench.log(), vec![("silent-executor", Outcome::Passed)]);
    assert_eq!(bench.decisions.len(), 1);
    assert!(bench.votes[0].applied);
}

#[test]
fn an_executor_that_is_wedged_from_the_start_is_noticed_and_one_that_is_down_is_not() {
    let mut bench = Bench::new(&[]);
    bench.executor_beats = false;
    bench.crash();
    bench.wait(STALL);
    assert_eq!(bench.log(), []);
    bench.mind.follow(News::Found(7), bench.now);
    bench.wait(START_UP + SECOND * 61);
    assert_eq!(bench.log(), [("silent-executor", Outcome::Passed)]);
}

#[test]
fn the_committees_own_sleep_is_nobodys_silence() {
    let mut bench = working(Doing::Nothing, &[]);
    bench.now = after(bench.now, Duration::from_hours(1));
    bench.settle();
    bench.wait(STALL - SECOND);
    assert_eq!(bench.log(), []);
}

#[test]
fn history_raises_nothing() {
    let mut bench = Bench::new(&[]);
    let attempt = bench.work();
    bench.crash();
    bench.journal(held(attempt, None));
    bench.journal(Event::AttemptEnded {
        lane: LANE,
        setback: None,
        failed: false,
    });
    bench.journal(Event::RunEnded(Ending {
        state: State::Done,
        reason: String::new(),
    }));
    bench.now = after(bench.now, STALL * 2);
    bench.connect();
    assert_eq!(
        (bench.log(), bench.patrols.len(), bench.mind.is_busy()),
        (vec![], 0, false)
    );
}
