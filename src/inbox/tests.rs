//! What the inbox lists, in which order, and what leaves it.

use jiff::SignedDuration;
use ralph_model::Env;
use ralph_model::queue::{QueueNeed, QueueStatus};
use serde_json::json;

use super::takeover::{Stories, runs_to_read};
use super::*;
use crate::render::queue::tests as queued;
use crate::render::tests::running;

fn need(kind: NeedKind, story: Option<&str>, minutes_ago: i64) -> Need {
    Need {
        kind,
        story: story.map(StoryId::from),
        text: "Which one?\nA) red\nB) blue".to_owned(),
        since: running().updated - SignedDuration::from_mins(minutes_ago),
        instructions: None,
    }
}

fn ended(id: &str, needs: Vec<Need>) -> RunStatus {
    RunStatus {
        id: id.into(),
        state: RunState::Blocked,
        needs,
        ..running()
    }
}

fn asking() -> RunStatus {
    ended("r-1", vec![need(NeedKind::Question, Some("US-2"), 5)])
}

fn plain(runs: &[RunStatus]) -> Vec<Item> {
    items(runs, &Surroundings::default())
}

#[test]
fn the_most_urgent_come_first_and_then_the_oldest() {
    let elsewhere = |project: &str, run| RunStatus {
        project: project.into(),
        ..run
    };
    let interrupted = RunStatus {
        state: RunState::Interrupted,
        ..ended("r-3", vec![need(NeedKind::Question, Some("US-9"), 1)])
    };
    let needs = vec![
        need(NeedKind::Login, None, 0),
        need(NeedKind::Blocked, Some("US-1"), 90),
    ];
    let runs = [
        elsewhere("/a", interrupted),
        elsewhere("/b", ended("r-2", needs)),
        asking(),
    ];
    let commands = Vec::from_iter(plain(&runs).into_iter().map(|item| item.command));
    assert_eq!(
        commands,
        [
            "ralph resume --run r-2",
            "ralph resume --run r-3",
            "ralph answer --run r-1 --story US-2 --detach 'YOUR ANSWER'",
            "ralph answer --run r-3 --story US-9 --detach 'YOUR ANSWER'",
            "ralph answer --run r-2 --story US-1 --detach 'YOUR ANSWER'",
        ]
    );
}

#[test]
fn a_dismissed_item_stays_away_until_its_story_has_a_new_need() {
    let around = Surroundings {
        dismissed: HashSet::from([plain(&[asking()])[0].id.clone()]),
        ..Surroundings::default()
    };
    let later = RunStatus {
        seq: 99,
        ..asking()
    };
    assert_eq!(items(&[later], &around), []);
    let again = ended("r-1", vec![need(NeedKind::Question, Some("US-2"), 4)]);
    assert_eq!(items(&[again], &around).len(), 1);
}

#[test]
fn a_newer_plan_on_the_branch_takes_over_but_a_task_or_another_project_does_not() {
    let newer = || ended("r-2", vec![]);
    let left = |newer| plain(&[newer, asking()]).len();
    assert_eq!(left(newer()), 0);
    let task = RunStatus {
        stories: Default::default(),
        ..newer()
    };
    let other_project = RunStatus {
        project: "/b".into(),
        ..newer()
    };
    let ended_before_the_need = RunStatus {
        updated: running().updated - SignedDuration::from_mins(6),
        ..newer()
    };
    assert_eq!(
        [task, other_project, ended_before_the_need].map(left),
        [1; 3]
    );
}

#[test]
fn a_review_takes_over_only_from_a_review() {
    let left = |is_review| {
        let older = RunStatus {
            stories: Default::default(),
            is_review,
            ..ended("r-1", vec![need(NeedKind::Disputed, None, 5)])
        };
        let newer = RunStatus {
            is_review: true,
            ..ended("r-2", vec![])
        };
        plain(&[newer, older]).len()
    };
    assert_eq!([false, true].map(left), [1, 0]);
}

#[test]
fn on_another_branch_the_same_story_must_be_done_and_in_the_checkout() {
    let left = |title: &str, in_worktree| {
        let newer = RunStatus {
            branch: "ralph/other".into(),
            in_worktree,
            ..ended("r-2", vec![])
        };
        let runs = [newer, asking()];
        let done = Stories::new(HashSet::from([("US-2".into(), title.to_owned())]));
        let read = runs_to_read(&runs).into_iter();
        let around = Surroundings {
            done: read.map(|run| (run.id.clone(), done.clone())).collect(),
            ..Surroundings::default()
        };
        items(&runs, &around).len()
    };
    assert_eq!(left("Take payments", false), 0);
    assert_eq!(left("Another plan's second story", false), 1);
    assert_eq!(left("Take payments", true), 1);
}

#[test]
fn secrets_are_masked_before_they_are_quoted() {
    let secret = "made-up'key-4f9a81c2d7e6";
    let env = Env::from_iter([("SHOP_TOKEN", secret)]);
    let around = Surroundings {
        mask: env.secrets().into_iter().collect(),
        ..Surroundings::default()
    };
    let disputed = Need {
        text: format!("It logs\x1b[2J {secret}"),
        instructions: Some(format!("Remove\n{secret}")),
        ..need(NeedKind::Disputed, None, 0)
    };
    let item = items(&[ended("r-1", vec![disputed])], &around).remove(0);
    assert_eq!(item.text, "It logs REDACTED_SHOP_TOKEN");
    assert_eq!(
        item.command,
        "ralph repair --run r-1 'Remove REDACTED_SHOP_TOKEN' && ralph resume --run r-1"
    );
}

fn queue_with(needs: Vec<QueueNeed>) -> QueueStatus {
    QueueStatus {
        items: vec![queued::item(1)],
        pull_requests: vec![queued::pull()],
        needs,
        needs_daemons: true,
    }
}

#[test]
fn the_queues_needs_come_last_and_its_standstill_with_the_interruptions() {
    use QueueNeedKind::{Failing, FollowUpsSpent, Stranded, Untrusted};
    let kinds = [Failing, Stranded, FollowUpsSpent, Untrusted].into_iter();
    let status = queue_with(kinds.map(|kind| queued::need(1, kind)).collect());
    let needs = [NeedKind::Member, NeedKind::Pause, NeedKind::Setup].map(|it| need(it, None, 0));
    let mut all = queue::items(&status, Some(running().updated), &Surroundings::default());
    all.extend(plain(&[ended("r-1", needs.into())]));
    sort(&mut all);
    assert_eq!(
        json!(Vec::from_iter(all.iter().map(|item| item.kind))),
        json!([
            "setup",
            "interrupted",
            "pause",
            "member",
            "failing",
            "stranded",
            "follow_ups_spent",
            "untrusted"
        ])
    );
    assert_eq!(all[1].command, "ralph queue resume");
    assert!(all[1].text.ends_with("with 1 item and 1 pull request."));
    assert!(
        all[4..7]
            .iter()
            .all(|it| it.command == "ralph queue resume q-1")
    );
    assert_eq!(all[7].command, commands::dismiss(&all[7].id));
}

#[test]
fn a_queue_that_is_empty_or_served_needs_nobody() {
    let around = Surroundings::default();
    let down_since = Some(running().updated);
    assert_eq!(
        queue::items(&QueueStatus::default(), down_since, &around),
        []
    );
    assert_eq!(queue::items(&queue_with(Vec::new()), None, &around), []);
}

#[test]
fn a_dismissed_failure_stays_away_whatever_its_cause_but_each_untrusted_issue_counts() {
    let left = |kind| {
        let first = queued::need(1, kind);
        let second = QueueNeed {
            text: "Something else".to_owned(),
            ..first.clone()
        };
        let listed = queue::items(&queue_with(vec![first]), None, &Surroundings::default());
        let around = Surroundings {
            dismissed: listed.into_iter().map(|item| item.id).collect(),
            ..Surroundings::default()
        };
        queue::items(&queue_with(vec![second]), None, &around).len()
    };
    assert_eq!(
        [QueueNeedKind::Failing, QueueNeedKind::Untrusted].map(left),
        [0, 1]
    );
}

#[test]
fn a_need_of_the_queue_is_masked_and_offers_removal_if_its_project_has_gone() {
    let secret = "made-up-key-4f9a81c2d7e6";
    let failing = QueueNeed {
        text: format!("It said\x1b[2J {secret}"),
        ..queued::need(1, QueueNeedKind::Failing)
    };
    let env = Env::from_iter([("SHOP_TOKEN", secret)]);
    let around = Surroundings {
        mask: env.secrets().into_iter().collect(),
        missing_projects: HashSet::from([failing.project.clone()]),
        ..Surroundings::default()
    };
    let item = queue::items(&queue_with(vec![failing]), None, &around).remove(0);
    assert_eq!(item.text, "It said REDACTED_SHOP_TOKEN");
    assert_eq!(item.command, "ralph queue remove q-1");
}
