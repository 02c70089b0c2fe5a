//! A night's journal, and what is made of it.

mod diffs;
mod evidence;

use console::strip_ansi_codes;
use insta::assert_snapshot;
use jiff::SignedDuration;
use ralph_model::plan::{Plan, Story};
use ralph_model::planning::{PlanSnapshot, Roadmap};
use ralph_model::power::Authority;
use ralph_model::turn::{Step, TurnResult};
use ralph_model::verify::Tampering;
use ralph_model::work::WorkItem;
use ralph_model::{Event, LaneId, Member, Record};

use super::history::ChangeState;
use super::*;
use crate::render::report::Document;
use crate::render::tests::{clock, record, running, vote};

const LANE: LaneId = LaneId::CHECKOUT;
const DOLLAR: Usage = Usage {
    input_tokens: 900,
    cached_input_tokens: 0,
    cache_reported_input_tokens: 0,
    output_tokens: 100,
    cost_usd: 1.0,
    estimated: false,
};

fn minute(n: usize) -> Timestamp {
    clock().now + SignedDuration::from_mins(i64::try_from(n).unwrap() - 60)
}

/// One event a minute. The clock of work stands still in a pause.
pub fn journal(events: Vec<Event>) -> Vec<Record> {
    let mut worked_ms = 0;
    let mut paused = false;
    let stamp = |(n, event): (usize, Event)| {
        worked_ms += if paused { 0 } else { 60_000 };
        paused = matches!(event, Event::RunPaused { .. });
        Record {
            seq: n as u64 + 1,
            at: minute(n),
            worked_ms,
            ..record(event)
        }
    };
    events.into_iter().enumerate().map(stamp).collect()
}

pub fn fold(events: Vec<Event>) -> RunHistory {
    let mut history = RunHistory::default();
    for record in journal(events) {
        history.apply(&record);
    }
    history
}

fn started(step: Step) -> Event {
    Event::StepStarted {
        lane: LANE,
        step,
        agent: None,
    }
}

/// A story that is done in one turn, during which `meanwhile` happens.
pub fn story(id: &str, title: &str, meanwhile: Vec<Event>) -> Vec<Event> {
    let subject = WorkItem::Story(Story::new(id, title));
    let begun = Event::AttemptBegun {
        lane: LANE,
        subject,
        number: 1,
        dir: "/".into(),
    };
    let result = TurnResult::Claimed {
        summary: String::new(),
    };
    let ended = Event::TurnEnded {
        lane: LANE,
        agent: "a".into(),
        result,
        usage: DOLLAR,
        quota_usage: None,
    };
    let commit = format!("commit-{id}").into();
    let tree = "tree".into();
    let accepted = Event::WorkAccepted {
        lane: LANE,
        story: Some(id.into()),
        commit,
        tree,
        empty: false,
    };
    [
        vec![begun, started(Step::Implement)],
        meanwhile,
        vec![ended, started(Step::Commit), accepted],
    ]
    .concat()
}

fn rewound(base: &str, done: &[&str]) -> Event {
    Event::RunRewound {
        from: "x".into(),
        base: base.into(),
        tree: "tree".into(),
        done: done.iter().map(|&id| id.into()).collect(),
        saved: None,
        theirs: vec![],
    }
}

fn document(report: &Report<'_>) -> Document {
    Document::new(report, &clock())
}

fn night() -> Vec<Event> {
    let by = Authority::Operator { user: "ada".into() };
    let pause = vec![
        Event::RunPaused {
            by,
            reason: "tea".into(),
            review_at: None,
        },
        Event::RunResumed { reopened: vec![] },
    ];
    let tampering = Tampering {
        files: vec![],
        findings: vec!["test_a.py: 1 test fewer".into()],
        failure: None,
        strength: Default::default(),
    };
    let between = vec![
        Event::TestsAudited {
            lane: LANE,
            tampering: Some(tampering),
        },
        Event::WorkUndone {
            lane: LANE,
            saved: None,
            tree: "tree".into(),
        },
        Event::MemberSpent {
            member: Member::Beta,
            usage: DOLLAR,
        },
        Event::RunWaiting {
            day_spent: false,
            reason: "a usage limit".into(),
            until: minute(12),
            needs_person: false,
        },
    ];
    let hostile = "<img src=x> | @all\n# [link](http://a.example)\x1b[2J";
    [
        story("S1", "List goods", pause),
        between,
        story("S2", hostile, vec![]),
    ]
    .concat()
}

#[test]
fn a_night_is_reported_for_the_terminal_and_in_inert_markdown() {
    let run = running();
    let history = fold(night());
    let votes = [vote()];
    let inbox = crate::inbox::items(std::slice::from_ref(&run), &Default::default());
    let report = Report::new(&run, &history, &votes, None).with_inbox(&inbox);
    assert_snapshot!(
        "terminal",
        strip_ansi_codes(&document(&report).terminal(None))
    );
    assert_snapshot!("markdown", document(&report).markdown());
}

#[test]
fn pauses_cost_no_time_and_the_shares_add_up() {
    let run = running();
    let history = fold(night());
    let report = Report::new(&run, &history, &[], None);
    let steps: Vec<_> = report
        .by_step
        .iter()
        .map(|s| (s.name, s.worked_ms / 60_000, s.usage.tokens()))
        .collect();
    assert_eq!(
        steps,
        [
            ("implement", 3, 2000),
            ("commit", 2, 0),
            ("committee", 0, 1000)
        ]
    );
    assert_eq!(
        report
            .by_story
            .iter()
            .map(|share| share.usage.tokens())
            .sum::<u64>(),
        3000
    );
    let roles = report.by_role.iter().map(|it| (it.name, it.usage.tokens()));
    assert_eq!(
        Vec::from_iter(roles),
        [("implementer", 2000), ("beta", 1000)]
    );
    assert_eq!(report.test_changes[0].state, ChangeState::Undone);
}

#[test]
fn a_turn_that_a_crash_ended_keeps_its_cost_and_an_estimate_is_called_one() {
    let usage = Usage {
        estimated: true,
        ..DOLLAR
    };
    let events = vec![
        started(Step::Implement),
        Event::TurnSpending { lane: LANE, usage },
        Event::RunInterrupted,
    ];
    let run = running();
    let history = fold(events);
    let report = Report::new(&run, &history, &[], None);
    assert_eq!(report.by_step[0].usage, usage);
    assert!(document(&report).markdown().contains("an estimated "));
}

#[test]
fn the_cached_share_is_of_the_input_whose_agent_gave_one() {
    let cached = Usage {
        cached_input_tokens: 675,
        cache_reported_input_tokens: 900,
        ..DOLLAR
    };
    let report = |turns: &[Usage]| {
        let mut run = running();
        run.usage = Usage::default();
        let mut events = Vec::new();
        for &usage in turns {
            run.usage += usage;
            let spending = Event::TurnSpending { lane: LANE, usage };
            events.extend([started(Step::Implement), spending, Event::RunInterrupted]);
        }
        let history = fold(events);
        let report = Report::new(&run, &history, &[], None);
        let texts = [
            document(&report).terminal(None),
            document(&report).markdown(),
        ];
        (texts, serde_json::to_value(&report).unwrap())
    };
    for (turns, words) in [
        ([cached, cached], "75% of input cached"),
        ([cached, DOLLAR], "75% of input cached, where reported"),
    ] {
        let (texts, json) = report(&turns);
        for text in texts {
            // In the totals, and by story, role and step.
            assert_eq!(text.matches(words).count(), 4, "{text}");
            assert_eq!(text.contains("where reported"), turns[1] == DOLLAR);
        }
        assert_eq!(json["cached_share"], 0.75);
        assert_eq!(json["by_step"][0]["cached_share"], 0.75);
    }
    let (texts, json) = report(&[DOLLAR]);
    assert!(!texts.concat().contains("cache") && !json.to_string().contains("cache"));
}

#[test]
fn a_period_keeps_what_reaches_into_it() {
    let run = running();
    let history = fold(night());
    let report = Report::new(&run, &history, &[], Some(minute(11)));
    assert_eq!(
        report
            .done
            .iter()
            .map(|done| done.commit.as_str())
            .collect::<Vec<_>>(),
        ["commit-S2"]
    );
    assert_eq!(
        report
            .waits
            .iter()
            .map(|wait| wait.kind)
            .collect::<Vec<_>>(),
        [WaitKind::Agent]
    );
    assert!(report.test_changes.is_empty());
}

#[test]
fn a_rollback_takes_checkpoints_away_and_its_undoing_brings_them_back() {
    let kept = |events| {
        fold([night(), events].concat())
            .checkpoints
            .iter()
            .map(|c| c.kept)
            .collect::<Vec<_>>()
    };
    assert_eq!(kept(vec![rewound("commit-S1", &["S1"])]), [true, false]);
    assert_eq!(
        kept(vec![
            rewound("start", &[]),
            rewound("commit-S2", &["S1", "S2"])
        ]),
        [true, true]
    );
}

#[test]
fn downtime_is_a_wait_and_no_part_of_a_step() {
    let history = fold(vec![started(Step::Implement), Event::RunInterrupted]);
    assert_eq!(history.steps[0].to, Some(minute(0)));
    let wait = &history.waits[0];
    assert_eq!(wait.kind, WaitKind::Downtime);
    assert_eq!(wait.from, minute(0));
    assert_eq!(wait.to, Some(minute(1)));
}

#[test]
fn a_roadmap_keeps_the_stories_of_its_finished_prds() {
    let charted = |id: Option<&str>| {
        let plan = id.map(|id| Plan {
            stories: vec![Story::new(id, "A part")],
            ..Plan::default()
        });
        vec![Event::PlanRead(Box::new(PlanSnapshot {
            roadmap: Some(Roadmap::default()),
            plan,
            ..PlanSnapshot::default()
        }))]
    };
    let first = [
        charted(Some("A.1")),
        story("A.1", "A part", vec![]),
        charted(None),
    ]
    .concat();
    let history = fold([first, charted(Some("draft")), charted(Some("B.1"))].concat());
    let stories: Vec<_> = history
        .plan
        .stories
        .iter()
        .map(|story| (story.id.as_str(), story.done))
        .collect();
    assert_eq!(stories, [("A.1", true), ("B.1", false)]);
}
