//! What people are shown, pinned; and sample facts for other modules' tests.

use console::strip_ansi_codes;
use insta::assert_snapshot;
use jiff::SignedDuration;
use ralph_model::decision::Decision;
use ralph_model::event::Launch;
use ralph_model::goal::Goal;
use ralph_model::need::{Need, NeedKind};
use ralph_model::plan::{Plan, Story};
use ralph_model::power::{Action, Effect, Power};
use ralph_model::query::ExplorationQuestion;
use ralph_model::settings::{Gate, RunOptions};
use ralph_model::status::{
    ActiveStep, BlockedWork, MemberStatus, RunState, RunStatus, StoryCounts,
};
use ralph_model::turn::{Step, TurnResult};
use ralph_model::verify::{CommandFailure, RetryReason};
use ralph_model::vote::{Ballot, Choice, DecidedBy, Proposal, VoteEntry, VoteOutcome};
use ralph_model::work::WorkItem;
use ralph_model::{AttemptId, Event, LaneId, Member, Record, Settings, StepId};

use super::*;
use crate::render::status::RunFlag;
use crate::report::Lanes;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const MINUTE_AGO: Timestamp = Timestamp::constant(1_799_999_940, 0);
const HOSTILE: &str = "red\x1b[31m\x1b]0;title\x07\r\nline";

pub fn clock() -> Clock {
    Clock {
        now: NOW,
        zone: TimeZone::UTC,
    }
}

pub fn record(event: Event) -> Record {
    Record {
        seq: 1,
        at: MINUTE_AGO,
        run: "r-1".into(),
        worked_ms: 0,
        event,
    }
}

fn ballot(member: Member, round: u8, vote: Choice, by: DecidedBy) -> Ballot {
    Ballot {
        member,
        round,
        vote,
        by,
        reason: format!("{member}'s reason"),
    }
}

/// A vote on a kill, on which alpha and beta agree by rule.
pub fn kill_vote(choice: Choice) -> Event {
    let id = "v-1".into();
    let run = "r-1".into();
    let reason = "stalled".into();
    let proposal = Proposal {
        id,
        run,
        attempt: Some(AttemptId(1)),
        power: Power::Kill,
        reason,
        subject: None,
    };
    let ballots =
        [Member::Alpha, Member::Beta].map(|member| ballot(member, 1, choice, DecidedBy::Rules));
    Event::VoteClosed(Box::new(Decision::reach(&proposal, &ballots, NOW).unwrap()))
}

pub fn running() -> RunStatus {
    let story = Some("US-3".into());
    let title = "Add a filter".into();
    let active = ActiveStep {
        behind: None,
        dispatch: None,
        story,
        title,
        step: Step::Implement,
        since: MINUTE_AGO,
        attempt: Some(2),
        role: None,
        agent: None,
        log: None,
    };
    let reason = "it needs a key".into();
    let saved = Some("refs/ralph/r-1/us-2".into());
    RunStatus {
        sandbox: Some(ralph_model::settings::SandboxKind::Bubblewrap),
        in_worktree: false,
        first_seq: 1,
        worktree: None,
        id: "r-1".into(),
        project: "/home/a/shop".into(),
        branch: "ralph/shop".into(),
        title: "Shop".into(),
        state: RunState::Running,
        reason: String::new(),
        active: vec![active],
        stories: StoryCounts {
            total: 4,
            done: 1,
            blocked: 1,
        },
        blocked: vec![BlockedWork {
            story: Some("US-2".into()),
            title: "Take payments".into(),
            reason,
            saved,
            kind: Default::default(),
        }],
        needs: vec![Need {
            kind: NeedKind::Question,
            story: Some("US-2".into()),
            text: "Which key?".into(),
            since: MINUTE_AGO,
            instructions: None,
        }],
        set_aside: Vec::new(),
        final_review: None,
        base: None,
        start: None,
        task_file: None,
        finish: None,
        finish_by: None,
        is_review: false,
        only_reads: false,
        added_by_agents: Vec::new(),
        questions: Vec::new(),
        to_approve: Vec::new(),
        gates_to_approve: Vec::new(),
        prds: None,
        verified: true,
        turns: 5,
        usage: Usage {
            input_tokens: 40_000,
            output_tokens: 5_000,
            cost_usd: 1.5,
            ..Usage::default()
        },
        started: MINUTE_AGO,
        updated: MINUTE_AGO,
        worked_ms: 600_000,
        seq: 40,
    }
}

pub fn vote() -> VoteEntry {
    use Choice::*;
    use DecidedBy::*;
    use Member::*;
    let evidence = serde_json::json!({"quiet_for": "10m", "processes": ["sh", "sleep"], "cpu": 0});
    VoteEntry {
        id: "v-0123456789".into(),
        at: MINUTE_AGO,
        run: "r-1".into(),
        story: Some("US-3".into()),
        subject: None,
        action: Action::Kill,
        power: Power::Kill,
        response: None,
        proposer: "process watcher".into(),
        trigger: "stall".into(),
        reason: "no sign of work for 10m".into(),
        evidence: serde_json::from_value(evidence).unwrap(),
        ballots: vec![
            ballot(Alpha, 1, Approve, Agent),
            ballot(Beta, 1, Reject, Agent),
            ballot(Gamma, 1, Abstain, Rules),
            ballot(Alpha, 2, Approve, Agent),
            ballot(Beta, 2, Approve, Agent),
        ],
        outcome: VoteOutcome::Passed,
        closed_at: Some(MINUTE_AGO + SignedDuration::from_secs(42)),
        applied: true,
        effect: Some(Effect {
            done: "ended attempt 2 of US-3".into(),
            undo: Some("ralph resume".into()),
        }),
        note: None,
    }
}

fn opening(settings: Settings) -> String {
    let plan = Plan {
        stories: vec![Story::new("US-1", "List goods")],
        ..Plan::default()
    };
    let launch = Launch {
        project: "/home/a/shop".into(),
        branch: "ralph/shop".into(),
        options: RunOptions::default(),
        settings,
        goal: Goal::Stories {
            file: "prd.json".into(),
            plan,
        },
        warnings: vec!["ralph.yml:3: `tui` has no effect here".into()],
        nothing_to_do: false,
        earlier: None,
        base: None,
        start: None,
    };
    strip_ansi_codes(&launch::opening("Run r-1", &launch, Some(80))).into_owned()
}

#[test]
fn the_opening_names_the_rules_in_force() {
    let gates = vec![
        Gate::new("lint", "cargo clippy"),
        Gate::new("test", "cargo test"),
    ];
    assert_snapshot!(
        "opening",
        opening(Settings {
            gates,
            gates_detected: true,
            sandbox: Some(ralph_model::settings::SandboxSettings {
                read: vec!["/srv/rows".into()],
                env: vec!["PGPASSWORD".into()],
                ..Default::default()
            }),
            ..Settings::default()
        })
    );
    assert!(opening(Settings::default()).contains("unverified"));
    assert!(opening(Settings::default()).contains("unconfined"));
}

#[test]
fn a_run_is_shown_story_by_story_without_its_bookkeeping() {
    let lane = LaneId::CHECKOUT;
    let story = Story::new("US-1", "List goods");
    let name = "test".into();
    let command = "cargo test".into();
    let how = "exited with 101".into();
    let setback = Some(RetryReason::GateFailed(CommandFailure {
        name,
        command,
        how,
        hint: None,
        log: StepId(4),
        symptom: None,
        tests: Default::default(),
        was_red_before: false,
    }));
    let result = TurnResult::Claimed {
        summary: "Some prose.\nAll tests pass.".into(),
    };
    let events = [
        Event::AttemptBegun {
            lane,
            subject: WorkItem::Story(story.clone()),
            number: 1,
            dir: "/p".into(),
        },
        Event::StepStarted {
            lane,
            step: Step::Implement,
            agent: Some("claude".into()),
        },
        Event::TurnEnded {
            lane,
            agent: "claude".into(),
            result,
            usage: running().usage,
            quota_usage: None,
        },
        Event::AttemptEnded {
            lane,
            setback,
            failed: true,
        },
        kill_vote(Choice::Approve),
        Event::WorkAccepted {
            lane,
            story: Some(story.id),
            commit: "0123456789abc".into(),
            tree: "t".into(),
            empty: false,
        },
    ];
    let mut lanes = Lanes::default();
    let tell = |record: Record| {
        headline(
            &record,
            lanes.label(&record.event).as_deref(),
            &clock(),
            None,
        )
    };
    let lines: Vec<_> = events.into_iter().map(record).filter_map(tell).collect();
    assert_snapshot!("headlines", strip_ansi_codes(&lines.join("\n")));
}

#[test]
fn rivals_that_work_at_once_are_distinguished() {
    let lane = LaneId::CHECKOUT;
    let mut lanes = Lanes::default();
    for (story, label) in [(Some("US-1".into()), "US-1, sqlite"), (None, "sqlite")] {
        let contest = ExplorationQuestion {
            story,
            question: "Which store?".into(),
        };
        let subject = WorkItem::Approach {
            contest,
            name: "sqlite".into(),
        };
        lanes.label(&Event::AttemptBegun {
            lane,
            subject,
            number: 1,
            dir: "/p".into(),
        });
        let gates = Event::StepStarted {
            lane,
            step: Step::Gates,
            agent: None,
        };
        assert_eq!(lanes.label(&gates).as_deref(), Some(label));
    }
}

#[test]
fn the_last_lines_say_what_is_blocked_and_how_to_go_on() {
    let run = RunStatus {
        state: RunState::Blocked,
        reason: "1 story is blocked".into(),
        active: Vec::new(),
        ..running()
    };
    assert_snapshot!(
        "summary",
        strip_ansi_codes(&status::summary(&run, RunFlag::Include, &clock(), None))
    );
}

#[test]
fn the_vote_log_is_a_table_and_a_vote_is_shown_in_full() {
    let proposer = "ada".into();
    let reason = "lunch".into();
    let ballots = Vec::new();
    let pause = VoteEntry {
        action: Action::Pause,
        outcome: VoteOutcome::Override,
        story: None,
        proposer,
        reason,
        ballots,
        ..vote()
    };
    let log = [
        vote(),
        pause,
        VoteEntry {
            applied: false,
            ..vote()
        },
    ];
    assert_snapshot!(
        "votes",
        strip_ansi_codes(&votes::table(&log, &clock(), None))
    );
    assert_snapshot!(
        "vote",
        strip_ansi_codes(&votes::detail(&vote(), &clock(), None))
    );
}

#[test]
fn members_show_their_patrols_and_their_errors() {
    let next_patrol = Some(NOW + SignedDuration::from_mins(150));
    let alpha = MemberStatus {
        name: Member::Alpha,
        backend: "rules".into(),
        unreachable: None,
        last_patrol: None,
        next_patrol,
    };
    let backend = "codex".into();
    let unreachable = Some("not logged in".into());
    let beta = MemberStatus {
        name: Member::Beta,
        backend,
        unreachable,
        last_patrol: Some(MINUTE_AGO),
        next_patrol,
    };
    assert_snapshot!(
        "members",
        strip_ansi_codes(&committee::members(&[alpha, beta], &clock(), None))
    );
}

#[test]
fn untrusted_text_cannot_control_the_terminal() {
    let hostile = || HOSTILE.to_owned();
    let blocked = vec![BlockedWork {
        kind: Default::default(),
        story: Some(HOSTILE.into()),
        title: hostile(),
        reason: hostile(),
        saved: Some(hostile()),
    }];
    let run = RunStatus {
        title: hostile(),
        branch: hostile(),
        reason: hostile(),
        project: HOSTILE.into(),
        blocked,
        ..running()
    };
    let evidence = [(hostile(), HOSTILE.into())].into_iter().collect();
    let vote = VoteEntry {
        proposer: hostile(),
        reason: hostile(),
        note: Some(hostile()),
        evidence,
        ..vote()
    };
    for shown in [
        status::summary(&run, RunFlag::Omit, &clock(), None),
        status::list(&[run], status::RunListing::AllProjects, &clock(), None),
        votes::detail(&vote, &clock(), None),
        votes::table(&[vote], &clock(), None),
        event::sentence(&Event::Notice { text: hostile() }, Some(HOSTILE), &clock()),
    ] {
        assert!(
            shown.contains("red")
                && !shown.contains("red\x1b[31m")
                && !shown.contains(['\x07', '\r']),
            "{shown:?}"
        );
    }
}

#[test]
fn tokens_are_rounded_to_the_nearest() {
    assert_eq!(
        [9_999, 61_499, 61_600, 9_999_499, 9_999_500].map(tokens),
        ["9999", "61k", "62k", "9999k", "10M"]
    );
}
