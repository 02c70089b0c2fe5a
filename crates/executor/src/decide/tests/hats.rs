//! Who gets the next turn in a hat loop, and when the gates stand in the way.

use ralph_model::hats::{COORDINATOR, Hat, Hats, Signal};
use ralph_model::power::Target;

use super::*;
use crate::decide::admit_signal;

const CHECKOUT: Slot = Slot::Lane(LaneId::CHECKOUT);

/// What a turn does to the checkout.
#[derive(Clone, Copy, PartialEq)]
enum Deed {
    Nothing,
    Notes,
    Work,
    /// Work that the gates refuse.
    Breaks,
    /// Nothing, while the gates refuse what is there.
    LeavesBroken,
}
use Deed::{Breaks, LeavesBroken, Notes, Nothing, Work};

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

fn wearing(listed: impl Into<Vec<Hat>>) -> Bench {
    requiring("", listed)
}

fn requiring(required: &str, listed: impl Into<Vec<Hat>>) -> Bench {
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
    let mut bench = Bench::new(
        Goal::Task {
            text: "A task".into(),
            file: None,
        },
        settings,
    );
    bench.until_turn();
    bench
}

impl Bench {
    /// The hat whose turn it is, and the topics that it was given.
    fn on_stage(&self) -> String {
        match self.jobs.get(&CHECKOUT) {
            Some(Job::Turn { work, .. }) => work.subject.title().unwrap(),
            _ => self.state().to_string(),
        }
    }

    fn emit(&mut self, topic: &str, payload: &str) -> Result<(), String> {
        let turn = self.run.checkout().unwrap().step.as_ref().unwrap().id;
        let emitted = admit_signal(&self.run, turn, None, Signal::new(topic, payload))?;
        self.record(emitted);
        Ok(())
    }

    /// Plays the turn out, and says who is next.
    fn take_turn(&mut self, deed: Deed, topics: &str) -> String {
        self.end_turn(
            deed,
            topics,
            TurnResult::Unfinished {
                summary: String::new(),
            },
        )
    }

    fn end_turn(&mut self, deed: Deed, topics: &str, result: TurnResult) -> String {
        words(topics)
            .iter()
            .for_each(|topic| self.emit(topic, "").unwrap());
        if deed == Notes {
            self.record(Event::HatTookNotes);
        }
        self.finish(CHECKOUT, &Luck::Turn(result));
        if !matches!(deed, Work | Breaks) {
            let lane = LaneId::CHECKOUT;
            let tree = self.run.checkout().unwrap().tree.clone();
            self.jobs.clear();
            self.now.jobs.clear();
            self.record(Event::AttemptSnapshotted {
                lane,
                tree,
                marked_done: false,
                doubt: None,
            });
            self.decide();
        }
        let luck = if matches!(deed, Breaks | LeavesBroken) {
            Luck::RedGate
        } else {
            Luck::Good
        };
        self.play(|job| (!matches!(job, Job::Turn { .. })).then(|| luck.clone()))
            .on_stage()
    }

    fn resumed(&mut self) -> String {
        self.command(Power::Resume { retry: None }).unwrap();
        self.until_turn().on_stage()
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
    let mut bench = wearing([builder(), critic("critic")]);
    assert_eq!(bench.on_stage(), "builder, on start");
    assert_eq!(bench.take_turn(Work, "ready"), "critic, on ready");
    assert_eq!(bench.take_turn(Nothing, "rejected"), "builder, on rejected");
    assert_eq!(bench.gate_runs(), 1);
    assert_eq!(bench.commits(), 1);
    bench.take_turn(Work, "ready");
    assert_eq!(bench.take_turn(Nothing, "DONE"), "done");
    assert_eq!(bench.gate_runs(), 3);
    assert_eq!(bench.commits(), 2);
}

#[test]
fn red_gates_withhold_events_even_from_a_turn_that_only_says_them_again() {
    let mut bench = wearing([builder(), critic("critic")]);
    assert_eq!(bench.take_turn(Breaks, "ready"), "builder, on start");
    assert_eq!(bench.take_turn(LeavesBroken, "ready"), "builder, on start");
    assert_eq!(bench.take_turn(Work, "ready"), "critic, on ready");
    assert_eq!(
        bench.count(|event| matches!(event, Event::HatPublished { .. })),
        2
    );
}

#[test]
fn a_hat_can_skip_the_gates_but_its_promise_cannot() {
    let tester = Hat {
        skips_gates: true,
        ..hat("tester", "start rejected", "ready DONE")
    };
    let mut bench = wearing([tester, critic("critic")]);
    assert_eq!(bench.take_turn(Breaks, "ready"), "critic, on ready");
    assert_eq!(bench.take_turn(LeavesBroken, "DONE"), "critic, on ready");
    assert_eq!(
        bench.take_turn(LeavesBroken, "rejected"),
        "tester, on rejected"
    );
    assert_eq!(bench.take_turn(Breaks, "DONE"), "tester, on rejected");
    assert_eq!(bench.take_turn(Work, "DONE").as_str(), "done");
    assert_eq!(bench.commits(), 1);
}

#[test]
fn several_hats_on_a_topic_each_get_a_turn_and_any_can_keep_the_run_going() {
    let play = |first, second| {
        let mut bench = wearing([builder(), critic("critic"), critic("ux")]);
        bench.take_turn(Work, "ready");
        assert_eq!(bench.take_turn(Nothing, first), "ux, on ready");
        bench.take_turn(Nothing, second)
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
    let spent = Hat {
        max_activations: Some(1),
        ..builder()
    };
    let deaf = hat("builder", "start", "ready");
    for (builder, next) in [
        (spent, "coordinator, on builder.exhausted"),
        (deaf, "coordinator, on rejected"),
    ] {
        for [first, second] in [["DONE", "rejected"], ["rejected", "DONE"]] {
            let mut bench = wearing([builder.clone(), critic("critic"), critic("ux")]);
            bench.take_turn(Work, "ready");
            bench.take_turn(Nothing, first);
            assert_eq!(bench.take_turn(Nothing, second), next, "{first}, {second}");
        }
    }
}

#[test]
fn a_pattern_wakes_other_hats_but_not_its_own() {
    let mut bench = wearing([
        hat("a", "start *", "x.done"),
        hat("b", "*.done", "y"),
        hat("c", "x", ""),
    ]);
    assert_eq!(bench.take_turn(Work, "x.done"), "b, on x.done");
    assert_eq!(bench.take_turn(Work, "y"), "a, on y");
}

#[test]
fn the_coordinator_takes_what_no_hat_does() {
    let mut bench = wearing([builder(), critic("critic")]);
    assert_eq!(bench.take_turn(Work, "other"), "coordinator, on other");
    assert_eq!(bench.take_turn(Nothing, "ready"), "critic, on ready");
    assert_eq!(
        wearing([critic("critic")]).on_stage(),
        "coordinator, on start"
    );
}

#[test]
fn a_silent_hat_gets_its_default_or_else_a_reminder() {
    let mut bench = wearing([
        Hat {
            default_publishes: Some("ready".into()),
            ..builder()
        },
        critic("critic"),
    ]);
    assert_eq!(bench.take_turn(Work, ""), "critic, on ready");
    assert_eq!(
        bench.take_turn(Nothing, ""),
        "critic, on ready, task.resume"
    );
    assert_eq!(bench.take_turn(Work, ""), "critic, on ready, task.resume");
    assert_eq!(bench.take_turn(Nothing, ""), "coordinator, on task.resume");
}

#[test]
fn the_promise_as_a_last_line_counts_only_from_a_hat_that_may_publish_it() {
    let promised = || TurnResult::Unfinished {
        summary: "All good.\nDONE".into(),
    };
    let mut bench = wearing([builder(), critic("critic")]);
    assert_eq!(
        bench.end_turn(Work, "ready", promised()),
        "critic, on ready"
    );
    assert_eq!(bench.end_turn(Nothing, "", promised()), "done");
}

#[test]
fn the_promise_waits_for_the_required_events() {
    let mut bench = requiring(
        "passed",
        [hat("builder", "start passed", "ready"), critic("critic")],
    );
    bench.take_turn(Work, "ready");
    assert!(
        bench
            .emit("DONE", "")
            .unwrap_err()
            .contains("until passed has been published")
    );
    assert_eq!(bench.take_turn(Nothing, "passed DONE"), "done");
}

#[test]
fn a_hat_that_has_had_all_its_turns_is_reported_instead() {
    let once = |hat| Hat {
        max_activations: Some(1),
        ..hat
    };
    let mut bench = wearing([
        once(builder()),
        critic("critic"),
        once(hat("heir", "*.exhausted", "ready")),
    ]);
    bench.take_turn(Breaks, "ready");
    bench.take_turn(Work, "ready");
    assert_eq!(
        bench.take_turn(Nothing, "rejected"),
        "heir, on builder.exhausted"
    );
    bench.take_turn(Work, "ready");
    assert_eq!(
        bench.take_turn(Nothing, "rejected"),
        "coordinator, on builder.exhausted"
    );
}

#[test]
fn giving_up_needs_no_green_gates_but_going_on_does() {
    let mut bench = wearing([builder(), critic("critic")]);
    assert_eq!(bench.take_turn(Breaks, "ready build.blocked"), "blocked");
    assert_eq!(bench.gate_runs(), 0);
    assert_eq!(bench.resumed().as_str(), "builder, on start");
    assert_eq!(bench.take_turn(LeavesBroken, "ready"), "builder, on start");

    let mut taken = wearing([builder(), hat("helper", "*.blocked", "")]);
    assert_eq!(
        taken.take_turn(Nothing, "build.blocked"),
        "helper, on build.blocked"
    );
}

/// How many turns two hats get, each taken by `turn`, of at most 20.
fn ping_pong(turn: impl Fn(&mut Bench, usize, &str) -> String) -> (usize, Bench) {
    let mut bench = wearing([builder(), critic("critic")]);
    let last = (1..=20).find(|n| turn(&mut bench, *n, ["rejected", "ready"][n % 2]) == "limit");
    (last.unwrap_or(20), bench)
}

#[test]
fn ping_pong_ends_at_idle_turns_unless_there_is_progress() {
    let (turns, mut bench) = ping_pong(|bench, _, topic| bench.take_turn(Nothing, topic));
    assert_eq!(turns, 5);
    assert!(bench.run.status().reason.contains("builder, critic"));
    assert_eq!(bench.resumed(), "critic, on ready");

    let working = |bench: &mut Bench, n, topic: &str| {
        bench.take_turn([Work, Nothing][usize::from(n % 5 > 0)], topic)
    };
    assert_eq!(ping_pong(working).0, 20);
}

#[test]
fn notes_are_progress_only_with_news_and_news_only_with_notes() {
    let telling = |deed| {
        move |bench: &mut Bench, n: usize, topic: &str| {
            bench.emit(topic, &format!("finding {n}")).unwrap();
            bench.take_turn(deed, "")
        }
    };
    assert_eq!(ping_pong(telling(Notes)).0, 20);
    assert_eq!(ping_pong(telling(Nothing)).0, 5);
    assert_eq!(
        ping_pong(|bench, _, topic| bench.take_turn(Notes, topic)).0,
        7
    );
}

#[test]
fn a_long_line_of_hats_that_only_read_is_not_idle() {
    let critics = (1..=8).map(|n| critic(&format!("c{n}")));
    let mut bench = wearing([builder()].into_iter().chain(critics).collect::<Vec<_>>());
    bench.take_turn(Work, "ready");
    assert_eq!(
        (1..=8)
            .map(|_| bench.take_turn(Nothing, "DONE"))
            .collect::<Vec<_>>()[6..],
        ["c8, on ready", "done"]
    );
}

#[test]
fn a_rollback_takes_back_the_events_that_told_of_the_work() {
    let tester = Hat {
        skips_gates: true,
        ..hat("tester", "start", "rejected")
    };
    let mut bench = wearing([tester, hat("builder", "rejected", "ready")]);
    assert_eq!(bench.take_turn(Work, "rejected"), "builder, on rejected");
    bench
        .command(Power::Rollback {
            to: Target::Attempt,
        })
        .unwrap();
    bench.finish(CHECKOUT, &Luck::Good);
    assert_eq!(bench.until_turn().on_stage(), "tester, on start");
}

#[test]
fn a_turn_that_is_cut_short_has_said_nothing() {
    let mut bench = wearing([builder(), critic("critic")]);
    bench.emit("ready", "").unwrap();
    bench.crash();
    assert_eq!(bench.until_turn().on_stage(), "builder, on start");
    assert_eq!(
        bench.end_turn(Work, "ready", TurnResult::TimedOut),
        "builder, on start"
    );
    assert_eq!(bench.take_turn(Work, "other"), "coordinator, on other");
}

#[test]
fn a_crash_after_any_record_publishes_each_event_once() {
    let mut whole = wearing([builder(), critic("critic"), critic("ux")]);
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
        let mut bench = Bench {
            run,
            now: situation(),
            jobs: BTreeMap::new(),
            journal: vec![first.event],
        };
        whole.journal[1..kept]
            .iter()
            .for_each(|event| bench.record(event.clone()));
        bench.crash();
        assert_eq!(bench.until_turn().on_stage(), "critic, on ready");
        assert_eq!(
            bench.count(|event| matches!(event, Event::HatPublished { .. })),
            3
        );
    }
}

#[test]
fn a_refusal_says_what_to_do_instead() {
    let mut bench = wearing([builder(), critic("critic")]);
    let mut refusal = |topic, payload: &str| bench.emit(topic, payload).unwrap_err();
    assert!(refusal("DONE", "").contains("its topics are `ready`, `*.blocked`, `other`"));
    assert!(refusal("*.blocked", "").contains("name one topic"));
    assert!(refusal("ready", &"x".repeat(40_000)).contains("put the details in a file"));
    assert_eq!(
        (0..20)
            .filter(|n| bench.emit("ready", &n.to_string()).is_ok())
            .count(),
        16
    );
    assert!(admit_signal(&bench.run, StepId(1), None, Signal::new("ready", "")).is_err());
}
