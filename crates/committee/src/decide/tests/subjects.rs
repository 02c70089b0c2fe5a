//! What a vote is about, and what becomes of it when that changes.

use ralph_model::Member::{Alpha, Beta};
use ralph_model::power::Target;
use ralph_model::subject::ShownAttempt;
use ralph_model::vote::Choice::{Approve, Reject};
use ralph_model::vote::Outcome::{Open, Passed, Rejected, Withdrawn};

use super::*;

const UNDO: Power = Power::Rollback {
    to: Target::Attempt,
};

fn working() -> (Bench, AttemptId) {
    let mut bench = Bench::new(&Member::ALL);
    bench.happen(Event::RunPrepared {
        dir: "/".into(),
        base: "c".into(),
        tree: "t".into(),
    });
    let attempt = bench.work();
    (bench, attempt)
}

fn drop_first() -> Power {
    Power::Drop {
        story: "US-1".into(),
        criterion: None,
    }
}

fn accept(bench: &mut Bench, story: &str) {
    let (story, commit, tree) = (Some(story.into()), story.into(), "t".into());
    bench.happen(Event::WorkAccepted {
        lane: LANE,
        story,
        commit,
        tree,
        empty: false,
    });
}

fn outcomes(bench: &Bench) -> Vec<Outcome> {
    bench.votes.iter().map(|entry| entry.outcome).collect()
}

fn note(bench: &Bench, index: usize) -> &str {
    bench.votes[index].note.as_deref().unwrap()
}

#[test]
fn a_claim_is_asked_again_about_a_new_tree_and_its_ballots_do_not_carry_over() {
    let (mut bench, id) = working();
    bench.propose(Power::Kill).unwrap();
    bench.answer(Alpha, Ok(Approve));
    bench.happen(Event::AttemptSnapshotted {
        lane: LANE,
        tree: "new".into(),
        marked_done: false,
        doubt: None,
    });
    bench.answer(Beta, Ok(Approve));

    assert_eq!(outcomes(&bench), [Withdrawn, Open]);
    assert_eq!(
        note(&bench, 0),
        format!(
            "the attempt has moved on; asked again as {}",
            bench.votes[1].id
        )
    );
    let subject = bench.votes[1].subject.clone().unwrap();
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
    let (mut bench, attempt) = working();
    bench.happen(held(attempt, None));
    let on_pace = bench.propose(UNDO).unwrap();
    for member in [Alpha, Beta] {
        bench.hear(ballot(on_pace.clone(), member, 1, Ok(Reject)));
    }
    assert_eq!(bench.log(), [("bent-tests", Open), ("operator", Rejected)]);
    assert!(!bench.decisions[0].proposal().decides_hold_of(attempt));
}

#[test]
fn a_vote_to_drop_a_story_is_withdrawn_once_it_is_done() {
    let (mut bench, _) = working();
    bench.propose(drop_first()).unwrap();
    accept(&mut bench, "US-1");
    assert_eq!(outcomes(&bench), [Withdrawn]);
    assert!(note(&bench, 0).starts_with("the story has been finished"));
}

#[test]
fn quick_attempts_do_not_outpace_a_drop_nor_quick_stories_a_stop() {
    let next_attempt: fn(&mut Bench) = |bench| _ = bench.work();
    let next_story: fn(&mut Bench) = |bench| accept(bench, "US-2");
    for (power, move_on) in [(drop_first(), next_attempt), (Power::Stop, next_story)] {
        let (mut bench, _) = working();
        bench.propose(power).unwrap();
        (0..10).for_each(|_| move_on(&mut bench));
        bench.answer(Alpha, Ok(Approve));
        move_on(&mut bench);
        bench.answer(Beta, Ok(Approve));
        assert_eq!(outcomes(&bench), [Withdrawn, Withdrawn, Passed]);
    }
}

#[test]
fn a_rollback_never_takes_a_checkpoint_that_no_member_saw() {
    let (mut bench, _) = working();
    bench
        .propose(Power::Rollback {
            to: Target::Checkpoint("c".into()),
        })
        .unwrap();
    ["US-1", "US-2", "US-3", "US-4"]
        .into_iter()
        .for_each(|story| accept(&mut bench, story));
    assert_eq!(outcomes(&bench), [Withdrawn; 3]);
    assert!(note(&bench, 2).contains("an operator can give the order"));
}

#[test]
fn a_vote_to_restart_goes_with_its_executor() {
    let (mut bench, _) = working();
    bench.propose(Power::Restart).unwrap();
    bench.mind.follow(News::Found(8), bench.now);
    bench.settle();
    assert_eq!(outcomes(&bench), vec![Withdrawn]);
    assert_eq!(note(&bench, 0), "another executor has been started");
}
