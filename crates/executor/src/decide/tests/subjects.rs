//! A decision or an order acts on what was seen, however late it comes.

use ralph_model::power::RollbackTarget;
use ralph_model::vote::Choice::{Approve, Reject};
use ralph_model::vote::VoteWait;

use super::*;

const UNDO: Power = Power::Rollback {
    to: RollbackTarget::Attempt,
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

fn order_as_of(sim: &mut Simulation, seq: u64, power: Power) -> Result<(), String> {
    let id = format!("o-{}", sim.run.seq).into();
    let user = "pat".into();
    let subject = Some(VoteSubject::at(seq));
    let request = Override {
        via: None,
        id,
        power,
        story: None,
        user,
        reason: String::new(),
        response: None,
        subject,
    };
    validate_override(&sim.run, request)?
        .into_iter()
        .for_each(|order| sim.record(Event::OrderAccepted(order)));
    sim.decide();
    Ok(())
}

fn obeyed(sim: &Simulation) -> usize {
    sim.count(|event| matches!(event, Event::OrderObeyed { .. }))
}

#[test]
fn only_its_own_vote_releases_a_held_attempt() {
    let mut sim = Simulation::of(stories(1), settings());
    let attempt = sim.until_turn().attempt();
    let on_pace = sim.vote(UNDO, attempt, [Reject; 3]);
    sim.play(|_| Some(JobResult::BentTests));
    sim.deliver(&on_pace).unwrap();

    let on_the_same_tree = sim.vote(UNDO, attempt, [Reject; 3]);
    let mut subject = on_the_same_tree.proposal().subject.clone().unwrap();
    subject.attempt.as_mut().unwrap().held = false;
    sim.deliver(&about(&on_the_same_tree, Some(subject)))
        .unwrap();
    assert_eq!(sim.play_to_end().accepted(), [""; 0]);

    sim.deliver(&sim.vote(UNDO, attempt, [Reject; 3])).unwrap();
    assert_eq!(sim.play_to_end().accepted(), ["S1"]);
}

#[test]
fn a_vote_on_an_earlier_hold_does_not_release_a_later_one() {
    let mut sim = Simulation::of(stories(1), settings());
    let attempt = sim.play(|_| Some(JobResult::BentTests)).attempt();
    let late = sim.vote(UNDO, attempt, [Reject; 3]);
    let base = sim.run.checkout().unwrap().base.clone();
    sim.record(Event::CheckoutAdopted {
        base,
        tree: "edited".into(),
        changed: vec!["tests/a.py".into()],
    });
    sim.decide();
    assert_eq!(sim.play(|_| Some(JobResult::BentTests)).attempt(), attempt);
    assert!(
        sim.deliver(&late)
            .unwrap_err()
            .contains("the attempt has moved on")
    );
    assert_eq!(sim.play_to_end().accepted(), [""; 0]);
}

#[test]
fn a_journal_from_before_subjects_releases_its_holds_as_it_did() {
    let mut sim = Simulation::of(stories(1), settings());
    let attempt = sim.play(|_| Some(JobResult::BentTests)).attempt();
    sim.record(Event::VoteClosed(Box::new(about(
        &sim.vote(UNDO, attempt, [Reject; 3]),
        None,
    ))));
    sim.decide();
    assert_eq!(sim.play_to_end().accepted(), ["S1"]);
}

#[test]
fn a_drop_does_not_hit_a_story_that_was_finished_meanwhile() {
    let mut sim = Simulation::of(stories(2), settings());
    sim.until_turn();
    let late = sim.vote(drop_first(), None, [Approve; 3]);
    sim.finish(CHECKOUT, &JobResult::Good);
    assert!(
        sim.until_turn()
            .deliver(&late)
            .unwrap_err()
            .contains("the story has been finished")
    );
}

#[test]
fn a_drop_does_not_hit_a_story_whose_commit_was_under_way() {
    let mut sim = Simulation::of(stories(2), settings());
    sim.play(|job| (!matches!(job, Job::Commit { .. })).then_some(JobResult::Good));
    sim.deliver(&sim.vote(drop_first(), None, [Approve; 3]))
        .unwrap();
    // The commit was made before its job heard that it was cancelled.
    sim.now.jobs.get_mut(&CHECKOUT).unwrap().cancelled = false;
    assert_eq!(obeyed(sim.play_to_end()), 0);
    assert_eq!(sim.accepted(), vec!["S1", "S2"]);
}

#[test]
fn what_an_order_does_on_its_way_does_not_void_it() {
    for power in [Power::Kill, UNDO, drop_first()] {
        let mut sim = Simulation::of(stories(2), settings());
        let attempt = sim.until_turn().attempt();
        sim.deliver(&sim.vote(power, attempt, [Approve; 3]))
            .unwrap();
        sim.crash();
        assert_eq!(obeyed(sim.play_to_end()), 1, "{:#?}", sim.journal);
    }
}

#[test]
fn an_order_behind_another_is_checked_when_its_turn_comes() {
    let mut sim = Simulation::of(stories(2), settings());
    let attempt = sim.until_turn().attempt();
    sim.command(Power::Kill).unwrap();
    sim.deliver(&sim.vote(drop_first(), attempt, [Approve; 3]))
        .unwrap();
    assert_eq!(obeyed(sim.play_to_end()), 1);
    assert_eq!(sim.accepted(), vec!["S1", "S2"]);
}

#[test]
fn a_persons_order_hits_the_attempt_that_they_saw_and_no_later_one() {
    let mut sim = Simulation::of(stories(2), settings());
    let seen = sim.until_turn().run.seq;
    sim.finish(CHECKOUT, &JobResult::Good);
    order_as_of(&mut sim, seen, Power::Kill).unwrap();
    assert_eq!(obeyed(sim.until_turn()), 1);

    let records = sim.run.seq;
    assert!(
        order_as_of(&mut sim, seen, Power::Kill)
            .unwrap_err()
            .contains("the attempt has ended")
    );
    assert_eq!(sim.run.seq, records);
}

#[test]
fn a_voted_restart_is_recorded_and_is_no_order() {
    let mut sim = Simulation::of(stories(1), settings());
    sim.until_turn();
    sim.deliver(&sim.vote(Power::Restart, None, [Approve; 3]))
        .unwrap();
    assert!(matches!(sim.journal.last(), Some(Event::VoteClosed(_))));
}

#[test]
fn a_run_says_what_its_vote_waits_for_and_can_be_resumed() {
    let mut sim = Simulation::of(stories(1), settings());
    sim.play(|_| Some(JobResult::BentTests));
    let wait = VoteWait {
        vote: "v-1".into(),
        action: UNDO.action(),
        reason: "gamma".into(),
    };
    sim.record(Event::VoteWaiting { wait: Some(wait) });
    let status = sim.run.status();
    assert_eq!(status.state, RunState::Waiting);
    assert_eq!(&*status.reason, "vote v-1 on `rollback` waits for gamma");

    sim.command(Power::Resume { retry: None }).unwrap();
    assert_eq!(
        sim.count(|event| matches!(event, Event::RunResumed { .. })),
        1
    );
    sim.record(Event::VoteWaiting { wait: None });
    assert_eq!(sim.state(), RunState::Running);
}
