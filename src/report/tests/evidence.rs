//! What is kept of claims, reviews and findings, and the verdict that follows from it.

use ralph_model::need::{Need, NeedKind};
use ralph_model::status::{BlockedKind, BlockedWork, StoryCounts};
use ralph_model::turn::Verdict;
use ralph_model::verify::RetryReason;
use ralph_model::vote::{DecidedBy, VoteOutcome};

use super::*;
use crate::inbox::{self, Surroundings};
use crate::report::checks::CheckKind;

fn begun(id: &str, number: u32) -> Event {
    Event::AttemptBegun {
        lane: LANE,
        subject: WorkItem::Story(Story::new(id, "A part")),
        number,
        dir: "/".into(),
    }
}

fn turn(result: TurnResult) -> Event {
    Event::TurnEnded {
        lane: LANE,
        agent: "a".into(),
        result,
        usage: DOLLAR,
        quota_usage: None,
    }
}

fn claimed(summary: &str) -> Event {
    let summary = summary.to_owned();
    turn(TurnResult::Claimed { summary })
}

fn passed_with(concern: &str) -> Event {
    turn(TurnResult::Reviewed(Verdict {
        concerns: vec![concern.to_owned()],
        ..Verdict::new(true, "fine")
    }))
}

fn ended(setback: RetryReason) -> Event {
    Event::AttemptEnded {
        lane: LANE,
        setback: Some(setback),
        failed: true,
    }
}

fn accepted(id: &str) -> Event {
    story(id, "A part", vec![]).pop().unwrap()
}

fn done_run(stories: usize) -> RunStatus {
    RunStatus {
        state: RunState::Done,
        active: vec![],
        blocked: vec![],
        needs: vec![],
        stories: StoryCounts {
            total: stories,
            done: stories,
            blocked: 0,
        },
        ..running()
    }
}

fn patrol(member: Member, trigger: &str, findings: &str, by: DecidedBy) -> PatrolEntry {
    PatrolEntry {
        concerns: Vec::new(),
        at: minute(0),
        run: "r-1".into(),
        member,
        trigger: trigger.into(),
        topic: "the branch".into(),
        findings: findings.into(),
        guidance: None,
        vote: None,
        by,
    }
}

#[test]
fn only_what_was_said_of_the_work_on_the_branch_is_to_be_checked() {
    let reason = || "no".to_owned();
    let history = fold(vec![
        begun("S1", 1),
        claimed("I assumed UNDONE."),
        passed_with("UNDONE"),
        Event::WorkUndone {
            lane: LANE,
            saved: None,
            tree: "tree".into(),
        },
        ended(RetryReason::RolledBack { reason: reason() }),
        begun("S1", 2),
        claimed("I assumed CARRIED."),
        ended(RetryReason::ReviewFailed { reason: reason() }),
        begun("S1", 3),
        Event::RunInterrupted,
        begun("S1", 3),
        claimed("Fixed."),
        passed_with("LAST"),
        accepted("S1"),
    ]);
    let run = done_run(1);
    let report = Report::new(&run, &history, &[], None);
    let checks = Vec::from_iter(report.checks.iter().map(|it| it.text.as_str()));
    assert_eq!(checks, ["LAST", "I assumed CARRIED."]);
    let refused = Vec::from_iter(report.refused.iter().map(|it| it.claim.as_str()));
    assert_eq!(refused, ["I assumed UNDONE.", "I assumed CARRIED."]);
    assert_eq!(report.done[0].evidence.summary, "Fixed.");
    assert_eq!(history.claims.attempts(&"S1".into()), 3);
}

#[test]
fn each_members_last_word_comes_before_other_findings_and_rules_find_nothing() {
    use DecidedBy::{Agent, Rules};
    let patrols = [
        patrol(Member::Alpha, "timer", "slow", Agent),
        patrol(Member::Beta, "final-review", "a gap", Agent),
        patrol(Member::Gamma, "timer", "slow", Agent),
        patrol(Member::Beta, "final-review", "mended", Agent),
        patrol(Member::Gamma, "timer", "measured", Rules),
        patrol(Member::Alpha, "final-review", "No login.", Rules),
    ];
    let found = checks::findings(&patrols);
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (it.kind, it.text.as_str()))),
        [
            (
                CheckKind::Unreviewed,
                "its agent did not read the branch. No login."
            ),
            (CheckKind::FinalReview, "mended"),
            (CheckKind::Finding, "slow"),
            (CheckKind::Finding, "a gap")
        ]
    );
}

#[test]
fn the_verdict_says_whether_to_merge_and_why_not() {
    let history = fold(story("S1", "A part", vec![]));
    let verdict = |run: RunStatus, history, votes| {
        document(&Report::new(&run, history, votes, None))
            .verdict
            .text
    };
    assert!(verdict(done_run(1), &history, &[]).starts_with("Ready to merge"));
    let unverified = RunStatus {
        verified: false,
        ..done_run(1)
    };
    let rejected = [VoteEntry {
        proposer: "beta".into(),
        outcome: VoteOutcome::Rejected,
        ..vote()
    }];
    assert_eq!(
        verdict(unverified, &history, &rejected),
        "Done, but check before you merge: no gate has checked it, 1 rejected proposal."
    );
    let stopped = || RunStatus {
        state: RunState::Stopped,
        ..running()
    };
    assert!(verdict(stopped(), &history, &[]).starts_with("Only partly done: 1 of 4"));
    assert!(verdict(running(), &history, &[]).starts_with("Not finished"));
    let empty = RunHistory::default();
    assert!(verdict(stopped(), &empty, &[]).starts_with("Nothing new to merge"));
}

#[test]
fn the_first_screen_has_24_lines_however_long_the_run() {
    let long = "many words ".repeat(100);
    let events = (0..150).flat_map(|n| {
        let id = format!("S{n}");
        let summary = format!("I assumed {long}");
        [
            begun(&id, 1),
            claimed(&summary),
            passed_with(&long),
            accepted(&id),
        ]
    });
    let history = fold(events.collect());
    for blocked in [0, 1, 2, 3, 50] {
        let ids = || (0..blocked).map(|n| Some(StoryId::from(format!("US-{n}"))));
        let work = |story| BlockedWork {
            story,
            title: long.clone(),
            reason: long.clone(),
            saved: None,
            kind: BlockedKind::Blocked,
        };
        let need = |story| Need {
            kind: NeedKind::Question,
            story,
            text: long.clone(),
            since: minute(0),
            instructions: None,
        };
        let runs = [RunStatus {
            blocked: ids().map(work).collect(),
            needs: ids().map(need).collect(),
            ..done_run(150)
        }];
        let votes = [vote()];
        let report = Report::new(&runs[0], &history, &votes, None)
            .with_inbox(&inbox::items(&runs, &Surroundings::default()));
        let text = strip_ansi_codes(&document(&report).terminal(Some(80))).into_owned();
        let end = text.find("\n\nBlocked\n").or(text.find("\n\nDone\n"));
        let screen = &text[..end.unwrap()];
        let height = |line: &str| line.chars().count().div_ceil(80).max(1);
        assert!(screen.lines().map(height).sum::<usize>() <= 24, "{screen}");
        assert!(screen.contains("150 concerns, 150 assumptions"), "{screen}");
    }
}
