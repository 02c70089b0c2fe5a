//! A decision or an order acts on what was seen, however late it comes.

use ralph_model::power::Target;
use ralph_model::vote::Choice::{Approve, Reject};
use ralph_model::vote::Wait;

use super::*;

const UNDO: Power = Power::Rollback {
    to: Target::Attempt,
};
const CHECKOUT: Slot = Slot::Lane(LaneId::CHECKOUT);

fn drop_first() -> Power {
    Power::Drop {
        story: "S1".into(),
        criterion: None,
    }
}

/// `decision`, but about `subject`.
fn about(decision: &Decision, subject: Option<VoteSubject>) -> Decision {
    Decision::reach(
        &Proposal {
            subject,
            ..decision.proposal().clone()
        },
        decision.ballots(),
        NOW,
    )
    .unwrap()
}

fn order_as_of(bench: &mut Bench, seq: u64, power: Power) -> Result<(), String> {
    let id = format!("o-{}", bench.run.seq).into();
    let user = "pat".into();
    let subject = Some(VoteSubject::at(seq));
    let request = Request {
        id,
        power,
        story: None,
        user,
        reason: String::new(),
        response: None,
        subject,
    };
    admit_override(&bench.run, request)?
        .into_iter()
        .for_each(|order| bench.record(Event::OrderAccepted(order)));
    bench.decide();
    Ok(())
}

fn obeyed(bench: &Bench) -> usize {
    bench.count(|event| matches!(event, Event::OrderObeyed { .. }))
}

#[test]
fn only_its_own_vote_releases_a_held_attempt() {
    let mut bench = Bench::of(stories(1), settings());
    let attempt = bench.until_turn().attempt();
    let on_pace = bench.vote(UNDO, attempt, [Reject; 3]);
    bench.play(|_| Some(Luck::BentTests));
    bench.deliver(&on_pace).unwrap();

    let on_the_same_tree = bench.vote(UNDO, attempt, [Reject; 3]);
    let mut subject = on_the_same_tree.proposal().subject.clone().unwrap();
    subject.attempt.as_mut().unwrap().held = false;
    bench
        .deliver(&about(&on_the_same_tree, Some(subject)))
        .unwrap();
    assert_eq!(bench.play_well().accepted(), [""; 0]);

    bench
        .deliver(&bench.vote(UNDO, attempt, [Reject; 3]))
        .unwrap();
    assert_eq!(bench.play_well().accepted(), ["S1"]);
}

#[test]
fn a_vote_on_an_earlier_hold_does_not_release_a_later_one() {
    let mut bench = Bench::of(stories(1), settings());
    let attempt = bench.play(|_| Some(Luck::BentTests)).attempt();
    let late = bench.vote(UNDO, attempt, [Reject; 3]);
    let base = bench.run.checkout().unwrap().base.clone();
    bench.record(Event::CheckoutAdopted {
        base,
        tree: "edited".into(),
        changed: vec!["tests/a.py".into()],
    });
    bench.decide();
    assert_eq!(bench.play(|_| Some(Luck::BentTests)).attempt(), attempt);
    assert!(
        bench
            .deliver(&late)
            .unwrap_err()
            .contains("the attempt has moved on")
    );
    assert_eq!(bench.play_well().accepted(), [""; 0]);
}

#[test]
fn a_journal_from_before_subjects_releases_its_holds_as_it_did() {
    let mut bench = Bench::of(stories(1), settings());
    let attempt = bench.play(|_| Some(Luck::BentTests)).attempt();
    bench.record(Event::VoteClosed(Box::new(about(
        &bench.vote(UNDO, attempt, [Reject; 3]),
        None,
    ))));
    bench.decide();
    assert_eq!(bench.play_well().accepted(), ["S1"]);
}

#[test]
fn a_drop_spares_a_story_that_was_finished_meanwhile() {
    let mut bench = Bench::of(stories(2), settings());
    bench.until_turn();
    let late = bench.vote(drop_first(), None, [Approve; 3]);
    bench.finish(CHECKOUT, &Luck::Good);
    assert!(
        bench
            .until_turn()
            .deliver(&late)
            .unwrap_err()
            .contains("the story has been finished")
    );
}

#[test]
fn a_drop_spares_a_story_whose_commit_was_under_way() {
    let mut bench = Bench::of(stories(2), settings());
    bench.play(|job| (!matches!(job, Job::Commit { .. })).then_some(Luck::Good));
    bench
        .deliver(&bench.vote(drop_first(), None, [Approve; 3]))
        .unwrap();
    // The commit was made before its job heard that it was cancelled.
    bench.now.jobs.get_mut(&CHECKOUT).unwrap().cancelled = false;
    assert_eq!(obeyed(bench.play_well()), 0);
    assert_eq!(bench.accepted(), vec!["S1", "S2"]);
}

#[test]
fn what_an_order_does_on_its_way_does_not_void_it() {
    for power in [Power::Kill, UNDO, drop_first()] {
        let mut bench = Bench::of(stories(2), settings());
        let attempt = bench.until_turn().attempt();
        bench
            .deliver(&bench.vote(power, attempt, [Approve; 3]))
            .unwrap();
        bench.crash();
        assert_eq!(obeyed(bench.play_well()), 1, "{:#?}", bench.journal);
    }
}

#[test]
fn an_order_behind_another_is_checked_when_its_turn_comes() {
    let mut bench = Bench::of(stories(2), settings());
    let attempt = bench.until_turn().attempt();
    bench.command(Power::Kill).unwrap();
    bench
        .deliver(&bench.vote(drop_first(), attempt, [Approve; 3]))
        .unwrap();
    assert_eq!(obeyed(bench.play_well()), 1);
    assert_eq!(bench.accepted(), vec!["S1", "S2"]);
}

#[test]
fn a_persons_order_hits_the_attempt_that_they_saw_and_no_later_one() {
    let mut bench = Bench::of(stories(2), settings());
    let seen = bench.until_turn().run.seq;
    bench.finish(CHECKOUT, &Luck::Good);
    order_as_of(&mut bench, seen, Power::Kill).unwrap();
    assert_eq!(obeyed(bench.until_turn()), 1);

    let records = bench.run.seq;
    assert!(
        order_as_of(&mut bench, seen, Power::Kill)
            .unwrap_err()
            .contains("the attempt has ended")
    );
    assert_eq!(bench.run.seq, records);
}

#[test]
fn a_voted_restart_is_recorded_and_is_no_order() {
    let mut bench = Bench::of(stories(1), settings());
    bench.until_turn();
    bench
        .deliver(&bench.vote(Power::Restart, None, [Approve; 3]))
        .unwrap();
    assert!(matches!(bench.journal.last(), Some(Event::VoteClosed(_))));
}

#[test]
fn a_run_says_what_its_vote_waits_for_and_can_be_resumed() {
    let mut bench = Bench::of(stories(1), settings());
    bench.play(|_| Some(Luck::BentTests));
    let wait = Wait {
        vote: "v-1".into(),
        action: UNDO.action(),
        reason: "gamma".into(),
    };
    bench.record(Event::VoteWaiting { wait: Some(wait) });
    let status = bench.run.status();
    assert_eq!(status.state, State::Waiting);
    assert_eq!(&*status.reason, "vote v-1 on `rollback` waits for gamma");

    bench.command(Power::Resume { retry: None }).unwrap();
    assert_eq!(
        bench.count(|event| matches!(event, Event::RunResumed { .. })),
        1
    );
    bench.record(Event::VoteWaiting { wait: None });
    assert_eq!(bench.state(), State::Running);
}
