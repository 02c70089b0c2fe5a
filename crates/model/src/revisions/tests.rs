use jiff::Timestamp;

use super::*;
use crate::power::Authority;
use crate::subject::ShownAttempt;
use crate::verify::GateRun;

const LANE: LaneId = LaneId::CHECKOUT;

fn plan(edit: impl FnOnce(&mut Vec<Story>)) -> Plan {
    let mut stories = vec![Story::new("A", "first"), Story::new("B", "second")];
    edit(&mut stories);
    Plan {
        stories,
        ..Plan::default()
    }
}

/// Checks `subject`, which is of record 2, once `events` have followed that.
fn check(subject: &VoteSubject, power: &Power, events: Vec<Event>) -> Result<(), SubjectChange> {
    let mut revisions = Revisions::new(&Goal::Stories {
        file: "prd.json".into(),
        plan: plan(|_| {}),
    });
    for (event, seq) in [settled(LANE)].into_iter().chain(events).zip(2..) {
        revisions.apply(&Record {
            seq,
            at: Timestamp::UNIX_EPOCH,
            run: "r-1".into(),
            worked_ms: 0,
            event,
        });
    }
    revisions.check(subject, power, None)
}

fn settled(lane: LaneId) -> Event {
    Event::AttemptSnapshotted {
        lane,
        tree: "t".into(),
        marked_done: false,
        hold_reason: None,
        needs_only_gates: false,
    }
}

fn accepted(story: &str) -> Event {
    Event::WorkAccepted {
        lane: LANE,
        story: Some(story.into()),
        commit: "c".into(),
        tree: "t".into(),
        empty: false,
    }
}

fn adopted(changed: &[&str]) -> Event {
    Event::CheckoutAdopted {
        base: "c".into(),
        tree: "t".into(),
        changed: changed.iter().map(|&f| f.into()).collect(),
    }
}

fn drop_a(criterion: Option<&str>, events: Vec<Event>) -> Result<(), SubjectChange> {
    check(
        &VoteSubject::at(2),
        &Power::Drop {
            story: "A".into(),
            criterion: criterion.map(Into::into),
        },
        events,
    )
}

#[test]
fn a_story_changes_with_its_own_status_and_wording_only() {
    let edited = |edit: fn(&mut Vec<Story>)| vec![Event::PlanChanged { plan: plan(edit) }];
    assert_eq!(drop_a(None, vec![accepted("B"), settled(LANE)]), Ok(()));
    assert_eq!(drop_a(None, edited(|all| all[1].title.push('!'))), Ok(()));
    assert_eq!(drop_a(None, edited(|all| all[0].notes.push('!'))), Ok(()));
    assert_eq!(
        drop_a(None, edited(|all| all[0].criteria.push("x".into()))),
        Err(SubjectChange::StoryDetails)
    );
    assert_eq!(
        drop_a(Some("y"), edited(|all| all[0].criteria.push("x".into()))),
        Ok(())
    );
    assert_eq!(
        drop_a(None, edited(|all| all[0].done = true)),
        Err(SubjectChange::StoryStatus)
    );
    assert_eq!(
        drop_a(None, edited(Vec::clear)),
        Err(SubjectChange::StoryStatus)
    );
    assert_eq!(
        drop_a(None, vec![accepted("A")]),
        Err(SubjectChange::StoryStatus)
    );
}

#[test]
fn a_story_of_the_next_prd_is_another_story_whatever_its_id() {
    let snapshot = |prd: Option<&str>| {
        let plan = Some(plan(|_| {}));
        let prd = prd.map(Into::into);
        vec![Event::PlanRead(Box::new(PlanSnapshot {
            roadmap: None,
            plan,
            prd,
            has_criteria: false,
        }))]
    };
    assert_eq!(drop_a(None, snapshot(None)), Ok(()));
    assert_eq!(
        drop_a(None, snapshot(Some("P-2"))),
        Err(SubjectChange::StoryStatus)
    );
}

#[test]
fn an_attempt_changes_with_its_own_lane_only() {
    let attempt = ShownAttempt {
        id: AttemptId(1),
        number: 1,
        lane: LANE,
        tree: Some("t".into()),
        held: false,
    };
    let subject = VoteSubject {
        attempt: Some(attempt),
        ..VoteSubject::at(2)
    };
    let kill = |event| check(&subject, &Power::Kill, vec![event]);
    let gates_ran = |tree: &str| {
        let gates = GateRun {
            passed: Vec::new(),
            failure: None,
            elapsed: std::time::Duration::ZERO,
            tests: Default::default(),
        };
        Event::GatesRan {
            lane: LANE,
            gates,
            tree: tree.into(),
            touches_tests: false,
        }
    };
    assert_eq!(
        [settled(LaneId(1)), gates_ran("t"), adopted(&[])].map(kill),
        [Ok(()); 3]
    );
    assert_eq!(
        [settled(LANE), gates_ran("u"), adopted(&["a.py"])].map(kill),
        [Err(SubjectChange::Tree); 3]
    );
    assert_eq!(kill(accepted("A")), Err(SubjectChange::AttemptEnded));
}

#[test]
fn a_person_names_only_the_record_that_they_saw() {
    let seen = VoteSubject::at(2);
    let kill = |attempt| Revisions::default().check(&seen, &Power::Kill, Some(AttemptId(attempt)));
    assert_eq!([2, 3].map(kill), [Ok(()), Err(SubjectChange::AttemptEnded)]);

    let rewind = Power::Rollback {
        to: RollbackTarget::Checkpoint("A".into()),
    };
    assert_eq!(check(&seen, &rewind, vec![settled(LANE)]), Ok(()));
    assert_eq!(
        check(&seen, &rewind, vec![accepted("B")]),
        Err(SubjectChange::Checkpoint)
    );

    let paused = || {
        vec![Event::RunPaused {
            by: Authority::Committee,
            reason: String::new(),
            review_at: None,
        }]
    };
    assert_eq!(
        check(&seen, &Power::Resume { retry: None }, paused()),
        Err(SubjectChange::Halted)
    );
    assert_eq!(check(&seen, &Power::Stop, paused()), Ok(()));
    assert_eq!(
        check(
            &seen,
            &Power::Stop,
            vec![Event::RunResumed {
                reopened: Vec::new()
            }]
        ),
        Err(SubjectChange::Resumed)
    );
}

#[test]
fn an_edit_to_the_plan_counts_as_the_whole_plan_would() {
    let plan = |stories: &[Story]| Plan {
        stories: stories.to_vec(),
        ..Plan::default()
    };
    let [a, b, c, d] = ["A", "B", "C", "D"].map(|id| Story::new(id, "A story"));
    let old = plan(&[a.clone(), b.clone(), c]);
    let new = plan(&[
        Story { done: true, ..a },
        Story {
            title: "Reworded".into(),
            ..b
        },
        d,
    ]);
    let after = |event: Event| {
        let mut revisions = Revisions::new(&Goal::Stories {
            file: "prd.json".into(),
            plan: old.clone(),
        });
        revisions.note_changes(&event, 7);
        revisions
    };
    let edit = PlanEdit::between(&old, &new).unwrap();
    assert_eq!(
        after(Event::PlanEdited(edit)),
        after(Event::PlanChanged { plan: new })
    );
}
