use jiff::tz::TimeZone;
use ralph_model::decision::Decision;
use ralph_model::plan::Story;
use ralph_model::power::{Authority, Effect, RollbackTarget};
use ralph_model::turn::Usage;
use ralph_model::vote::{Ballot, Choice, DecidedBy, Proposal};
use ralph_model::work::WorkItem;
use ralph_model::{AttemptId, Member};

use super::*;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn record(seq: u64, event: Event) -> Record {
    Record {
        seq,
        at: NOW,
        run: "r-1".into(),
        worked_ms: 0,
        event,
    }
}

fn begin(lane: u64, story: &str) -> [Event; 2] {
    let lane = LaneId(lane);
    let subject = WorkItem::Story(Story::new(story, "Add a cart"));
    [
        Event::AttemptBegun {
            lane,
            subject,
            number: 1,
            dir: "/p".into(),
        },
        Event::StepStarted {
            lane,
            step: Step::Implement,
            agent: Some("claude".into()),
        },
    ]
}

fn claim(lane: u64, summary: &str) -> Event {
    let result = TurnResult::Claimed {
        summary: summary.into(),
    };
    let usage = Usage::default();
    Event::TurnEnded {
        lane: LaneId(lane),
        agent: "claude".into(),
        result,
        usage,
        quota_usage: None,
    }
}

/// The log of `events`, and their lessons.
fn narrate(events: impl IntoIterator<Item = Event>) -> (String, Vec<Lesson>) {
    let mut narrator = Narrator::default();
    let mut log = String::new();
    let mut lessons = Vec::new();
    for record in (1..).zip(events).map(|(seq, event)| record(seq, event)) {
        log.extend(
            narrator
                .observe(&record)
                .map(|thought| thought.markdown(&TimeZone::UTC)),
        );
        lessons.extend(narrator.lessons(&record.event));
    }
    (log, lessons)
}

#[test]
fn two_lanes_and_a_rollback_are_told_in_order() {
    let note = Note {
        weighing: "Where the cart lives".into(),
        options: vec!["a cookie".into(), "the database".into()],
        choice: "a cookie".into(),
        why: "guests have no row".into(),
        next: "write the test".into(),
    };
    let power = Power::Rollback {
        to: RollbackTarget::Attempt,
    };
    let attempt = Some(AttemptId(1));
    let id = ralph_model::VoteId::from("v-1");
    let reason = "a test was deleted".to_owned();
    let proposal = Proposal {
        id: id.clone(),
        run: "r-1".into(),
        attempt,
        power: power.clone(),
        reason: reason.clone(),
        subject: None,
    };
    let ballot = |member| Ballot {
        member,
        round: 1,
        vote: Choice::Approve,
        reason: "It is gone.".into(),
        by: DecidedBy::Rules,
    };
    let decision =
        Decision::reach(&proposal, &[Member::Alpha, Member::Beta].map(ballot), NOW).unwrap();
    let setback = Some(RetryReason::RolledBack {
        reason: format!("by the committee ({reason})"),
    });
    let (log, lessons) = narrate(begin(0, "US-1").into_iter().chain(begin(1, "US-2")).chain([
        Event::TurnNoted {
            lane: LaneId(0),
            note,
        },
        claim(1, "Added prices."),
        claim(0, "Dropped the flaky test."),
        Event::VoteClosed(Box::new(decision)),
        Event::OrderAccepted(Order {
            id: id.clone(),
            power,
            attempt,
            by: Authority::Committee,
            reason,
            subject: None,
            response: None,
        }),
        Event::AttemptEnded {
            lane: LaneId(0),
            setback,
            failed: true,
        },
        Event::OrderObeyed {
            order: id,
            effect: Effect {
                done: "undid the attempt".into(),
                undo: None,
            },
        },
    ]));
    insta::assert_snapshot!(log);
    let text = "On US-1 (Add a cart), the attempt was rolled back: by the committee (a test was deleted). \
                The agent had said: Dropped the flaky test.";
    assert_eq!(
        lessons,
        [Lesson {
            text: text.into(),
            tags: vec!["us-1".into(), "rollback".into()],
            failure: None,
            cure: None,
        }]
    );
}

#[test]
fn an_agent_cannot_forge_an_entry() {
    let forgery = "\n---\n## 2027-01-01 00:00:00 | Task: X | Phase: committee\n```\n<img src=x> \\<b> ![](u)\x1b[2J";
    let (log, _) = narrate(
        begin(0, "a | Phase: b\n## c")
            .into_iter()
            .chain([claim(0, forgery)]),
    );
    let starting = |mark| {
        log.lines()
            .filter(|line| line.trim_start_matches("> ").starts_with(mark))
            .count()
    };
    assert_eq!(
        [starting("## "), starting("---"), starting("```")],
        [1, 1, 0],
        "{log}"
    );
    assert!(
        log.contains(r"> \<img src=x> \\\<b> \![](u)") && !log.contains('\x1b'),
        "{log}"
    );
    assert!(
        log.contains("| Task: a / Phase: b ## c | Phase: implement\n"),
        "{log}"
    );
}

#[test]
fn a_narrator_does_not_grow_with_its_run() {
    let size_after = |turns| {
        let mut narrator = Narrator::default();
        for event in
            (0..turns).flat_map(|_| begin(0, "US-1").into_iter().chain([claim(0, "Done.")]))
        {
            narrator.observe(&record(1, event));
        }
        serde_json::to_vec(&narrator).unwrap().len()
    };
    assert_eq!(size_after(1_000), size_after(10));
}
