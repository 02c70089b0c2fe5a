//! The sections that are enough to decide whether to merge. They fit on one screen, however long the run.

use ralph_model::need::NeedKind;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::test_results::TestSummary;
use ralph_model::text;
use ralph_model::vote::VoteOutcome;

use super::document::{Cell, Row, Section};
use super::{details, outcome, verdict};
use crate::inbox::commands::Commands;
use crate::inbox::{Item, Kind};
use crate::render::status::{self, RunFlag};
use crate::render::{Clock, name, only_if, optional};
use crate::report::Report;

/// How many needs and checks the first screen has room for.
const ENTRIES: usize = 3;
/// About two lines of a narrow terminal, beside a label.
const GIST_BYTES: usize = 115;
const COMMAND_BYTES: usize = 140;
/// With more rows than this before it, the list of what to check is off the first screen.
const SHORT_RUN: usize = 3;

pub fn sections(report: &Report<'_>, clock: &Clock) -> Vec<Section> {
    let needs = report.inbox.iter().map(|item| need(report.run, item));
    let needs = Section::new("needs_you", "Needs you").first(ENTRIES, "ralph inbox", needs);
    let is_long = report.done.len() + report.refused.len() > SHORT_RUN;
    let room = if is_long {
        ENTRIES - needs.rows.len()
    } else {
        0
    };
    // What is disputed is among the needs already.
    let is_new = |text: &String| report.inbox.iter().all(|item| item.text != *text);
    let checks = report.checks.iter().filter(|check| is_new(&check.text));
    let checks = checks.take(room).map(|it| outcome::check(it, GIST_BYTES));
    vec![
        needs,
        Section::new("glance", "At a glance").ranked(glance(report, clock)),
        Section::new("check_first", "Check first").ranked(checks),
    ]
}

fn need(run: &RunStatus, item: &Item) -> Row {
    let mut blocked = run.blocked.iter();
    // A question is at the end of the agent's message, and is the story's reason.
    let work = blocked.find(|work| work.story.is_some() && work.story == item.story);
    let gist = match (&item.story, work) {
        _ if item.project_missing => "the project's folder has been moved or deleted".to_owned(),
        (Some(story), Some(work)) if item.kind == Kind::Run(NeedKind::Question) => {
            format!("{story}: {}", work.reason)
        }
        (Some(story), _) => format!("{story}: {}", item.text),
        (None, _) => item.text.clone(),
    };
    let command = match item.command.len() {
        ..=COMMAND_BYTES => Cell::Command(item.command.clone()),
        _ => Cell::advice("`ralph inbox` has the command"),
    };
    let gist = Cell::Text(text::line(&gist, GIST_BYTES));
    Row::fact(&item.kind.label(), gist).with("", [command])
}

fn glance(report: &Report<'_>, clock: &Clock) -> Vec<Row> {
    let run = report.run;
    let ralph = Commands::naming(&run.id);
    let state = text::line(&state(run, clock), GIST_BYTES);
    let unverified = only_if(!run.verified, ", unverified (no gates)");
    let unconfined = only_if(run.sandbox.is_none(), ", unconfined (no sandbox)");
    let branch = format!("{}{unverified}{unconfined}", name(&run.branch));
    let to_check = verdict::counts(&report.checks).map(|(_, words)| words);
    let cached = optional(" · ", details::cached(&run.usage));
    let facts = [
        ("state", state),
        ("branch", branch),
        ("evidence", evidence(report).join("; ")),
        ("to check", Vec::from_iter(to_check).join(", ")),
        ("committee", committee(report).join(", ")),
        ("cost", status::time_and_cost(run, clock) + &cached),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
    let mut rows = Vec::from_iter(facts.map(|(label, value)| Row::fact(label, Cell::text(value))));
    let next = match run.state {
        _ if !report.inbox.is_empty() => None,
        RunState::Done => {
            let is_left = run.finish_by.is_none() && run.finish.is_none() && !run.is_review;
            let finish = only_if(is_left, ", and `ralph finish` brings them to the base");
            Some(format!(
                "`{}` shows the changes{finish}",
                ralph.plain("diff")
            ))
        }
        _ => status::next(run, RunFlag::Include),
    };
    rows.extend(next.map(|next| Row::fact("next", Cell::advice(&next))));
    rows
}

fn state(run: &RunStatus, clock: &Clock) -> String {
    let Some((active, others)) = run.active.split_first() else {
        return status::state_with_reason(run);
    };
    let more = (!others.is_empty()).then(|| format!("{} more", others.len()));
    let now = status::activity(active, clock) + &optional(", and ", more);
    format!("{}; now {now}", status::state_with_reason(run))
}

/// Sums up what speaks for the checkpoints that are on the branch.
fn evidence(report: &Report<'_>) -> Vec<String> {
    let history = report.history;
    let kept = Vec::from_iter(history.checkpoints.iter().filter(|done| done.kept));
    let mut parts = Vec::new();
    if let Some(last) = kept.last() {
        let gated = kept.iter().filter(|it| !it.evidence.gates.is_empty());
        let reviewed = kept.iter().filter(|it| !it.evidence.reviews.is_empty());
        let checkpoints = text::count(kept.len(), "checkpoint", "checkpoints");
        let [gated, reviewed] = [gated.count(), reviewed.count()].map(|count| match count {
            0 => "none".to_owned(),
            _ if count == kept.len() => "all".to_owned(),
            _ => count.to_string(),
        });
        parts.push(format!(
            "{checkpoints}: {gated} passed gates, {reviewed} reviewed"
        ));
        let tests = last.tests.as_deref().and_then(TestSummary::totals);
        parts.extend(tests.map(|totals| format!("tests: {totals}")));
    }
    let refused = Some(history.claims.refused.len()).filter(|&count| count > 0);
    parts.extend(refused.map(|count| text::count(count, "claim refused", "claims refused")));
    parts
}

fn committee(report: &Report<'_>) -> Vec<String> {
    let votes = |outcomes: &[VoteOutcome], one, many| {
        let votes = report.votes.iter();
        let count = votes.filter(|it| outcomes.contains(&it.outcome)).count();
        (count > 0).then(|| text::count(count, one, many))
    };
    let failed = [VoteOutcome::Rejected, VoteOutcome::Expired];
    let review = report.run.final_review.as_ref().map(|review| {
        let rounds = text::count(review.rounds as usize, "round", "rounds");
        format!(
            "{rounds} of final review{}",
            only_if(review.open, " so far")
        )
    });
    let parts = [
        votes(&[VoteOutcome::Passed], "vote passed", "votes passed"),
        votes(&failed, "vote failed", "votes failed"),
        votes(&[VoteOutcome::Open], "vote is open", "votes are open"),
        review,
    ];
    parts.into_iter().flatten().collect()
}
