//! Who gets the next turn in a hat loop, and when the gates stand in the way.

use ralph_model::hats::{COORDINATOR, Hat, HatEvent, Hats};
use ralph_model::power::RollbackTarget;

use super::*;
use crate::decide::validate_emit;

const CHECKOUT: Slot = Slot::Lane(LaneId::CHECKOUT);

/// What a turn does to the checkout.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Nothing,
    Notes,
    Work,
    /// Work that the gates refuse.
    Breaks,
    /// Nothing, while the gates refuse what is there.
    LeavesBroken,
}
use Change::{Breaks, LeavesBroken, Notes, Nothing, Work};

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn hat(id: &str, triggers: &str, publishes: &str) -> Hat {
    Hat {
        id: id.into(),
        triggers: words(triggers),
        publishes: words(publishes),
        ..Hat::default()
    }
}

fn builder() -> Hat {
    hat("builder", "start rejected", "ready *.blocked other")
}

fn critic(id: &str) -> Hat {
    hat(id, "ready", "rejected passed DONE")
}

fn with_hats(listed: impl Into<Vec<Hat>>) -> Simulation {
    requiring("", listed)
}

fn requiring(required: &str, listed: impl Into<Vec<Hat>>) -> Simulation {
    let hats = Hats {
        listed: listed.into(),
        coordinator: hat(COORDINATOR, "", "*"),
        starting_event: "start".into(),
        promise: "DONE".into(),
        required_events: words(required),
        specs_dir: None,
    };
    let settings = Settings {
        hats: Some(hats),
        review: false,
        promise: "DONE".into(),
        ..settings()
    };
    let mut sim = Simulation::new(
        Goal::Task {
            text: "A task".into(),
            file: None,
        },
        settings,
    );
    sim.until_turn();
    sim
}

impl Simulation {
    /// The hat whose turn it is, and the topics that it was given.
    fn current_hat(&self) -> String {
        match self.jobs.get(&CHECKOUT) {
            Some(Job::Turn { work, .. }) => work.subject.title().unwrap(),
            _ => self.state().to_string(),
        }
    }

    fn emit(&mut self, topic: &str, payload: &str) -> Result<(), String> {
        let turn = self.run.checkout().unwrap().step.as_ref().unwrap().id;
        let emitted = validate_emit(&self.run, turn, None, HatEvent::new(topic, payload))?;
        self.record(emitted);
        Ok(())
    }

    /// Plays the turn out, and says who is next.
    fn take_turn(&mut self, change: Change, topics: &str) -> String {
        self.end_turn(
            change,
            topics,
            TurnResult::Unfinished {
                summary: String::new(),
            },
        )
    }

    fn end_turn(&mut self, change: Change, topics: &str, result: TurnResult) -> String {
        words(topics)
            .iter()
            .for_each(|topic| self.emit(topic, "").unwrap());
        if change == Notes {
            self.record(Event::HatTookNotes);
        }
        self.finish(CHECKOUT, &JobResult::Turn(result));
        if !matches!(change, Work | Breaks) {
            let lane = LaneId::CHECKOUT;
            let tree = self.run.checkout().unwrap().tree.clone();
            self.jobs.clear();
            self.now.jobs.clear();
            self.record(Event::AttemptSnapshotted {
                lane,
                tree,
                marked_done: false,
                hold_reason: None,
                needs_only_gates: false,
            });
            self.decide();
        }
        let result = if matches!(change, Breaks | LeavesBroken) {
            JobResult::RedGate
        } else {
            JobResult::Good
        };
        self.play(|job| (!matches!(job, Job::Turn { .. })).then(|| result.clone()))
            .current_hat()
    }

    fn resumed(&mut self) -> String {
        self.command(Power::Resume { retry: None }).unwrap();
        self.until_turn().current_hat()
    }

    fn gate_runs(&self) -> usize {
        self.count(|event| matches!(event, Event::GatesRan { .. }))
    }

    fn commits(&self) -> usize {
        self.count(|event| matches!(event, Event::WorkAccepted { .. }))
    }
}

#[test]
fn a_change_is_checked_and_committed_and_so_is_the_promise_checked() {
    let mut sim = with_hats([builder(), critic("critic")]);
    assert_eq!(sim.current_hat(), "builder, on start");
    assert_eq!(sim.take_turn(Work, "ready"), "critic, on ready");
    assert_eq!(sim.take_turn(Nothing, "rejected"), "builder, on rejected");
    assert_eq!(sim.gate_runs(), 1);
    assert_eq!(sim.commits(), 1);
    sim.take_turn(Work, "ready");
    assert_eq!(sim.take_turn(Nothing, "DONE"), "done");
    assert_eq!(sim.gate_runs(), 3);
    assert_eq!(sim.commits(), 2);
}

#[test]
fn red_gates_withhold_events_even_from_a_turn_that_only_says_them_again() {
    let mut sim = with_hats([builder(), critic("critic")]);
    assert_eq!(sim.take_turn(Breaks, "ready"), "builder, on start");
    assert_eq!(sim.take_turn(LeavesBroken, "ready"), "builder, on start");
    assert_eq!(sim.take_turn(Work, "ready"), "critic, on ready");
    assert_eq!(
        sim.count(|event| matches!(event, Event::HatPublished { .. })),
        2
    );
}

#[test]
fn a_hat_can_skip_the_gates_but_its_promise_cannot() {
    let tester = Hat {
        skips_gates: true,
        ..hat("tester", "start rejected", "ready DONE")
    };
    let mut sim = with_hats([tester, critic("critic")]);
    assert_eq!(sim.take_turn(Breaks, "ready"), "critic, on ready");
    assert_eq!(sim.take_turn(LeavesBroken, "DONE"), "critic, on ready");
    assert_eq!(
        sim.take_turn(LeavesBroken, "rejected"),
        "tester, on rejected"
    );
    assert_eq!(sim.take_turn(Breaks, "DONE"), "tester, on rejected");
    assert_eq!(sim.take_turn(Work, "DONE").as_str(), "done");
    assert_eq!(sim.commits(), 1);
}

#[test]
fn several_hats_on_a_topic_each_get_a_turn_and_any_can_keep_the_run_going() {
    let play = |first, second| {
        let mut sim = with_hats([builder(), critic("critic"), critic("ux")]);
        sim.take_turn(Work, "ready");
        assert_eq!(sim.take_turn(Nothing, first), "ux, on ready");
        sim.take_turn(Nothing, second)
    };
    for (first, second) in [
        ("DONE", "DONE"),
        ("DONE", ""),
        ("DONE", "passed"),
        ("passed", "DONE"),
        ("", "DONE"),
    ] {
        assert_eq!(play(first, second), "done", "{first}, {second}");
    }
    for (first, second) in [
        ("DONE", "rejected"),
        ("rejected", "DONE"),
        ("rejected", "rejected"),
    ] {
        assert_eq!(
            play(first, second),
            "builder, on rejected",
            "{first}, {second}"
        );
    }
}

#[test]
fn an_objection_that_no_hat_can_take_goes_to_the_coordinator_despite_a_promise() {
    let exhausted = Hat {
        max_activations: Some(1),
        ..builder()
    };
    let unsubscribed = hat("builder", "start", "ready");
    for (builder, next) in [
        (exhausted, "coordinator, on builder.exhausted"),
        (unsubscribed, "coordinator, on rejected"),
    ] {
        for [first, second] in [["DONE", "rejected"], ["rejected", "DONE"]] {
            let mut sim = with_hats([builder.clone(), critic("critic"), critic("ux")]);
            sim.take_turn(Work, "ready");
            sim.take_turn(Nothing, first);
            assert_eq!(sim.take_turn(Nothing, second), next, "{first}, {second}");
        }
    }
}

#[test]
fn a_pattern_wakes_other_hats_but_not_its_own() {
    let mut sim = with_hats([
        hat("a", "start *", "x.done"),
        hat("b", "*.done", "y"),
        hat("c", "x", ""),
    ]);
    assert_eq!(sim.take_turn(Work, "x.done"), "b, on x.done");
    assert_eq!(sim.take_turn(Work, "y"), "a, on y");
}

#[test]
fn the_coordinator_takes_what_no_hat_does() {
    let mut sim = with_hats([builder(), critic("critic")]);
    assert_eq!(sim.take_turn(Work, "other"), "coordinator, on other");
    assert_eq!(sim.take_turn(Nothing, "ready"), "critic, on ready");
    assert_eq!(
        with_hats([critic("critic")]).current_hat(),
        "coordinator, on start"
    );
}

#[test]
fn a_silent_hat_gets_its_default_or_else_a_reminder() {
    let mut sim = with_hats([
        Hat {
            default_publishes: Some("ready".into()),
            ..builder()
        },
        critic("critic"),
    ]);
    assert_eq!(sim.take_turn(Work, ""), "critic, on ready");
    assert_eq!(sim.take_turn(Nothing, ""), "critic, on ready, task.resume");
    assert_eq!(sim.take_turn(Work, ""), "critic, on ready, task.resume");
    assert_eq!(sim.take_turn(Nothing, ""), "coordinator, on task.resume");
}

#[test]
fn the_promise_as_a_last_line_counts_only_from_a_hat_that_may_publish_it() {
    let promised = || TurnResult::Unfinished {
        summary: "All good.\nDONE".into(),
    };
    let mut sim = with_hats([builder(), critic("critic")]);
    assert_eq!(sim.end_turn(Work, "ready", promised()), "critic, on ready");
    assert_eq!(sim.end_turn(Nothing, "", promised()), "done");
}

#[test]
fn the_promise_waits_for_the_required_events() {
    let mut sim = requiring(
        "passed",
        [hat("builder", "start passed", "ready"), critic("critic")],
    );
    sim.take_turn(Work, "ready");
    assert!(
        sim.emit("DONE", "")
            .unwrap_err()
            .contains("until passed has been published")
    );
    assert_eq!(sim.take_turn(Nothing, "passed DONE"), "done");
}

#[test]
fn a_hat_that_has_had_all_its_turns_is_reported_instead() {
    let once = |hat| Hat {
        max_activations: Some(1),
        ..hat
    };
    let mut sim = with_hats([
        once(builder()),
        critic("critic"),
        once(hat("heir", "*.exhausted", "ready")),
    ]);
    sim.take_turn(Breaks, "ready");
    sim.take_turn(Work, "ready");
    assert_eq!(
        sim.take_turn(Nothing, "rejected"),
        "heir, on builder.exhausted"
    );
    sim.take_turn(Work, "ready");
    assert_eq!(
        sim.take_turn(Nothing, "rejected"),
        "coordinator, on builder.exhausted"
    );
}

#[test]
fn giving_up_needs_no_green_gates_but_going_on_does() {
    let mut sim = with_hats([builder(), critic("critic")]);
    assert_eq!(sim.take_turn(Breaks, "ready build.blocked"), "blocked");
    assert_eq!(sim.gate_runs(), 0);
    assert_eq!(sim.resumed().as_str(), "builder, on start");
    assert_eq!(sim.take_turn(LeavesBroken, "ready"), "builder, on start");

    let mut taken = with_hats([builder(), hat("helper", "*.blocked", "")]);
    assert_eq!(
        taken.take_turn(Nothing, "build.blocked"),
        "helper, on build.blocked"
    );
}

/// How many turns two hats get, each taken by `turn`, of at most 20.
fn ping_pong(turn: impl Fn(&mut Simulation, usize, &str) -> String) -> (usize, Simulation) {
    let mut sim = with_hats([builder(), critic("critic")]);
    let last = (1..=20).find(|n| turn(&mut sim, *n, ["rejected", "ready"][n % 2]) == "limit");
    (last.unwrap_or(20), sim)
}

#[test]
fn ping_pong_ends_at_idle_turns_unless_there_is_progress() {
    let (turns, mut sim) = ping_pong(|sim, _, topic| sim.take_turn(Nothing, topic));
    assert_eq!(turns, 5);
    assert!(sim.run.status().reason.contains("builder, critic"));
    assert_eq!(sim.resumed(), "critic, on ready");

    let working = |sim: &mut Simulation, n, topic: &str| {
        sim.take_turn([Work, Nothing][usize::from(n % 5 > 0)], topic)
    };
    assert_eq!(ping_pong(working).0, 20);
}

#[test]
fn notes_are_progress_only_with_news_and_news_only_with_notes() {
    let emitting = |change| {
        move |sim: &mut Simulation, n: usize, topic: &str| {
            sim.emit(topic, &format!("finding {n}")).unwrap();
            sim.take_turn(change, "")
        }
    };
    assert_eq!(ping_pong(emitting(Notes)).0, 20);
    assert_eq!(ping_pong(emitting(Nothing)).0, 5);
    assert_eq!(ping_pong(|sim, _, topic| sim.take_turn(Notes, topic)).0, 7);
}

#[test]
fn a_long_line_of_hats_that_only_read_is_not_idle() {
    let critics = (1..=8).map(|n| critic(&format!("c{n}")));
    let mut sim = with_hats([builder()].into_iter().chain(critics).collect::<Vec<_>>());
    sim.take_turn(Work, "ready");
    assert_eq!(
        (1..=8)
            .map(|_| sim.take_turn(Nothing, "DONE"))
            .collect::<Vec<_>>()[6..],
        ["c8, on ready", "done"]
    );
}

#[test]
fn a_rollback_takes_back_the_events_about_the_work() {
    let tester = Hat {
        skips_gates: true,
        ..hat("tester", "start", "rejected")
    };
    let mut sim = with_hats([tester, hat("builder", "rejected", "ready")]);
    assert_eq!(sim.take_turn(Work, "rejected"), "builder, on rejected");
    sim.command(Power::Rollback {
        to: RollbackTarget::Attempt,
    })
    .unwrap();
    sim.finish(CHECKOUT, &JobResult::Good);
    assert_eq!(sim.until_turn().current_hat(), "tester, on start");
}

#[test]
fn a_turn_that_is_cut_short_publishes_nothing() {
    let mut sim = with_hats([builder(), critic("critic")]);
    sim.emit("ready", "").unwrap();
    sim.crash();
    assert_eq!(sim.until_turn().current_hat(), "builder, on start");
    assert_eq!(
        sim.end_turn(Work, "ready", TurnResult::TimedOut),
        "builder, on start"
    );
    assert_eq!(sim.take_turn(Work, "other"), "coordinator, on other");
}

#[test]
fn a_crash_after_any_record_publishes_each_event_once() {
    let mut whole = with_hats([builder(), critic("critic"), critic("ux")]);
    whole.take_turn(Work, "ready other");
    let accepted = whole
        .journal
        .iter()
        .position(|event| matches!(event, Event::WorkAccepted { .. }))
        .unwrap();
    for kept in accepted + 1..whole.journal.len() {
        let Event::RunCreated(launch) = &whole.journal[0] else {
            panic!("a journal begins with its run")
        };
        let first = Record {
            seq: 1,
            at: NOW,
            run: "r-1".into(),
            worked_ms: 0,
            event: whole.journal[0].clone(),
        };
        let run = Run::new(&first, launch);
        let mut sim = Simulation {
            frozen: Vec::new(),
            run,
            now: situation(),
            jobs: BTreeMap::new(),
            journal: vec![first.event],
        };
        whole.journal[1..kept]
            .iter()
            .for_each(|event| sim.record(event.clone()));
        sim.crash();
        assert_eq!(sim.until_turn().current_hat(), "critic, on ready");
        assert_eq!(
            sim.count(|event| matches!(event, Event::HatPublished { .. })),
            3
        );
    }
}

#[test]
fn a_refusal_says_what_to_do_instead() {
    let mut sim = with_hats([builder(), critic("critic")]);
    let mut refusal = |topic, payload: &str| sim.emit(topic, payload).unwrap_err();
    assert!(refusal("DONE", "").contains("its topics are `ready`, `*.blocked`, `other`"));
    assert!(refusal("*.blocked", "").contains("name one topic"));
    assert!(refusal("ready", &"x".repeat(40_000)).contains("put the details in a file"));
    assert_eq!(
        (0..20)
            .filter(|n| sim.emit("ready", &n.to_string()).is_ok())
            .count(),
        16
    );
    assert!(validate_emit(&sim.run, StepId(1), None, HatEvent::new("ready", "")).is_err());
}
