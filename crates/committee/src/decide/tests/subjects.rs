//! What a vote is about, and what becomes of it when that changes.

use ralph_model::Member::{Alpha, Beta};
use ralph_model::power::RollbackTarget;
use ralph_model::subject::ShownAttempt;
use ralph_model::vote::Choice::{Approve, Reject};
use ralph_model::vote::VoteOutcome::{Open, Passed, Rejected, Withdrawn};

use super::*;

const UNDO: Power = Power::Rollback {
    to: RollbackTarget::Attempt,
};

fn working() -> (Harness, AttemptId) {
    let mut harness = Harness::new(&Member::ALL);
    harness.emit(Event::RunPrepared {
        dir: "/".into(),
        base: "c".into(),
        tree: "t".into(),
    });
    let attempt = harness.work();
    (harness, attempt)
}

fn drop_first() -> Power {
    Power::Drop {
        story: "US-1".into(),
        criterion: None,
    }
}

fn accept(harness: &mut Harness, story: &str) {
    let (story, commit, tree) = (Some(story.into()), story.into(), "t".into());
    harness.emit(Event::WorkAccepted {
        lane: LANE,
        story,
        commit,
        tree,
        empty: false,
    });
}

fn outcomes(harness: &Harness) -> Vec<VoteOutcome> {
    harness.votes.iter().map(|entry| entry.outcome).collect()
}

fn note(harness: &Harness, index: usize) -> &str {
    harness.votes[index].note.as_deref().unwrap()
}

#[test]
fn a_request_is_voted_on_again_for_a_new_tree_and_its_ballots_do_not_carry_over() {
    let (mut harness, id) = working();
    harness.propose(Power::Kill).unwrap();
    harness.answer(Alpha, Ok(Approve));
    harness.emit(Event::AttemptSnapshotted {
        lane: LANE,
        tree: "new".into(),
        marked_done: false,
        hold_reason: None,
        needs_only_gates: false,
    });
    harness.answer(Beta, Ok(Approve));

    assert_eq!(outcomes(&harness), [Withdrawn, Open]);
    assert_eq!(
        note(&harness, 0),
        format!(
            "the attempt has moved on; asked again as {}",
            harness.votes[1].id
        )
    );
    let subject = harness.votes[1].subject.clone().unwrap();
    let attempt = ShownAttempt {
        id,
        number: 1,
        lane: LANE,
        tree: Some("new".into()),
        held: false,
    };
    assert_eq!(
        (subject.story, subject.attempt),
        (Some("US-1".into()), Some(attempt))
    );
}

#[test]
fn a_held_attempt_gets_a_vote_of_its_own() {
    let (mut harness, attempt) = working();
    harness.emit(held(attempt, None));
    let on_pace = harness.propose(UNDO).unwrap();
    for member in [Alpha, Beta] {
        harness.handle_report(ballot(on_pace.clone(), member, 1, Ok(Reject)));
    }
    assert_eq!(
        harness.log(),
        [("bent-tests", Open), ("operator", Rejected)]
    );
    assert!(!harness.decisions[0].proposal().decides_hold_of(attempt));
}

#[test]
fn a_vote_to_drop_a_story_is_withdrawn_once_it_is_done() {
    let (mut harness, _) = working();
    harness.propose(drop_first()).unwrap();
    accept(&mut harness, "US-1");
    assert_eq!(outcomes(&harness), [Withdrawn]);
    assert!(note(&harness, 0).starts_with("the story has been finished"));
}

#[test]
fn quick_attempts_do_not_outpace_a_drop_nor_quick_stories_a_stop() {
    let next_attempt: fn(&mut Harness) = |harness| _ = harness.work();
    let next_story: fn(&mut Harness) = |harness| accept(harness, "US-2");
    for (power, move_on) in [(drop_first(), next_attempt), (Power::Stop, next_story)] {
        let (mut harness, _) = working();
        harness.propose(power).unwrap();
        (0..10).for_each(|_| move_on(&mut harness));
        harness.answer(Alpha, Ok(Approve));
        move_on(&mut harness);
        harness.answer(Beta, Ok(Approve));
        assert_eq!(outcomes(&harness), [Withdrawn, Withdrawn, Passed]);
    }
}

#[test]
fn a_rollback_never_takes_a_checkpoint_that_no_member_saw() {
    let (mut harness, _) = working();
    harness
        .propose(Power::Rollback {
            to: RollbackTarget::Checkpoint("c".into()),
        })
        .unwrap();
    ["US-1", "US-2", "US-3", "US-4"]
        .into_iter()
        .for_each(|story| accept(&mut harness, story));
    assert_eq!(outcomes(&harness), [Withdrawn; 3]);
    assert!(note(&harness, 2).contains("an operator can give the order"));
}

#[test]
fn a_vote_to_restart_is_withdrawn_when_the_executor_is_replaced() {
    let (mut harness, _) = working();
    harness.propose(Power::Restart).unwrap();
    harness
        .committee
        .handle_feed(FeedEvent::Found(ExecutorId(8)), harness.now);
    harness.settle();
    assert_eq!(outcomes(&harness), vec![Withdrawn]);
    assert_eq!(note(&harness, 0), "another executor has been started");
}
