//! The sections for looking things up: tests, waits, notices and cost.

use std::time::Duration;

use ralph_model::StoryId;
use ralph_model::test_results::TestSummary;
use ralph_model::turn::Usage;

use super::document::{Cell, MAX_ROWS, Section};
use crate::render::{Clock, billing, name, only_if, optional, prose, seconds, spend};
use crate::report::history::{ChangeState, TestChange, TimedWait, WaitKind};
use crate::report::{Report, Share};

pub fn sections(report: &Report<'_>, clock: &Clock) -> Vec<Section> {
    let when = |at| Cell::Text(clock.date(at));
    let waits = report.waits.iter().map(|wait| {
        let length = Cell::Text(length(wait, clock));
        [when(wait.from), length, Cell::Text(cause(wait))]
    });
    let notices = report.notices.iter();
    let notices = notices.map(|notice| [when(notice.at), Cell::text(&notice.text)]);
    let others = [
        Section::new("waits", "Waits")
            .columns(&["From", "For", "Why"])
            .latest(waits),
        Section::new("notices", "Notices")
            .columns(&["When", "What"])
            .latest(notices),
    ];
    let sections = tests(report, clock).into_iter().chain(others);
    sections.chain(cost(report)).collect()
}

fn tests(report: &Report<'_>, clock: &Clock) -> [Section; 4] {
    let red = report.still_red;
    let more = red.count.saturating_sub(red.first.len());
    let more = (more > 0).then(|| Cell::Text(format!("and {more} more")));
    let red = red.first.iter().map(|test| Cell::Code(prose(test)));
    let red = red.chain(more).map(|cell| [cell]);
    let flaky = report.flaky.iter().map(|test| [Cell::Code(prose(test))]);
    let results = report.done.iter().flat_map(|done| {
        let story = || Cell::story(done.story.as_ref());
        let rows = done.tests.iter().flat_map(|tests| test_rows(tests));
        rows.map(move |(what, which)| [story(), Cell::Text(what), Cell::text(which)])
    });
    let changes = report.test_changes.iter().map(|change| {
        [
            Cell::Text(clock.date(change.at)),
            Cell::story(change.story.as_ref()),
            Cell::Text(change_state(&change.state)),
            Cell::Text(finding(change)),
        ]
    });
    [
        Section::new("still_red", "Tests that are still red").ranked(red),
        Section::new("flaky", "Flaky tests").ranked(flaky),
        Section::new("test_results", "What the tests did")
            .columns(&["Story", "What", "Which"])
            .latest(results),
        Section::new("test_changes", "Changes to tests")
            .columns(&["When", "Story", "State", "Finding"])
            .latest(changes),
    ]
}

fn cost(report: &Report<'_>) -> [Section; 4] {
    let accounts = report.accounts.iter();
    let accounts = accounts.map(|account| [Cell::Text(billing::account(account))]);
    let mut stories = Vec::from_iter(&report.by_story);
    stories.sort_by_key(|share| share.name.is_none());
    // If some must be left out, they are the cheapest.
    if stories.len() > MAX_ROWS {
        stories.sort_by(|a, b| {
            let effort = |it: &Share<_>| (it.usage.tokens(), it.worked_ms);
            let dearer = b.usage.cost_usd.total_cmp(&a.usage.cost_usd);
            dearer.then(effort(b).cmp(&effort(a)))
        });
    }
    let by_story = stories.into_iter();
    let by_story = by_story.map(|share| costs(share.name.map_or("other", StoryId::as_str), share));
    let by_role = report.by_role.iter().map(|share| costs(share.name, share));
    let by_step = report.by_step.iter().map(|share| costs(share.name, share));
    [
        Section::new("by_story", "Time and cost by story")
            .columns(&["Story", "Steps", "Time", "Cost"])
            .ranked(by_story),
        Section::new("by_role", "Time and cost by role")
            .columns(&["Role", "Turns", "Time", "Cost"])
            .ranked(by_role),
        Section::new("by_step", "Time and cost by step")
            .columns(&["Step", "Steps", "Time", "Cost"])
            .ranked(by_step),
        Section::new("accounts", "Who pays").ranked(accounts),
    ]
}

/// Returns what a story has done to the tests. Those that are red or flaky have sections of their own.
fn test_rows(tests: &TestSummary) -> Vec<(String, String)> {
    let changes = tests
        .changes()
        .filter(|(label, _)| !["flaky", "still red"].contains(label));
    let changes =
        changes.map(|(label, names)| (format!("{} {label}", names.count), format!("{names:.5}")));
    changes
        .chain(
            tests
                .remarks
                .iter()
                .map(|it| ("remark".to_owned(), it.clone())),
        )
        .collect()
}

pub fn change_state(state: &ChangeState) -> String {
    match state {
        ChangeState::Pending => "not committed yet".to_owned(),
        ChangeState::Committed(commit) => format!("in {}", commit.short()),
        ChangeState::Undone => "undone".to_owned(),
    }
}

pub fn finding(change: &TestChange) -> String {
    match &change.tampering {
        Some(tampering) if !tampering.is_suspect() => prose(tampering),
        Some(tampering) => prose(format!("suspect: {tampering}")),
        None => "existing tests or gates were edited; the edits hide nothing".to_owned(),
    }
}

fn length(wait: &TimedWait, clock: &Clock) -> String {
    match wait.to {
        Some(to) => seconds(to.duration_since(wait.from).unsigned_abs()),
        None => format!("{} so far", seconds(clock.since(wait.from))),
    }
}

pub fn cause(TimedWait { kind, reason, .. }: &TimedWait) -> String {
    prose(match kind {
        WaitKind::Agent | WaitKind::Downtime => reason.clone(),
        WaitKind::Person => format!("for you: {reason}"),
        WaitKind::Pause => format!("paused {reason}"),
    })
}

fn costs<K>(label: &str, share: &Share<K>) -> [Cell; 4] {
    [
        name(label),
        share.steps.to_string(),
        match share.worked_ms {
            0 => "-".to_owned(),
            worked_ms => seconds(Duration::from_millis(worked_ms)),
        },
        spend(&share.usage).unwrap_or_else(|| "-".to_owned())
            + &optional(", ", cached(&share.usage)),
    ]
    .map(Cell::Text)
}

/// `75% of input cached`, or `None` if no agent said how much was.
pub fn cached(usage: &Usage) -> Option<String> {
    let percent = (usage.cached_share()? * 100.0).round();
    let is_partial = usage.cache_reported_input_tokens < usage.input_tokens;
    let caveat = only_if(is_partial, ", where reported");
    Some(format!("{percent}% of input cached{caveat}"))
}
