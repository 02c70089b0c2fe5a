//! A report as sections of rows, laid out for a terminal or as Markdown.

use std::time::Duration;

use console::{strip_ansi_codes, style};
use ralph_model::StoryId;
use ralph_model::status::RunState;
use ralph_model::test_results::TestSummary;
use ralph_model::turn::Usage;

use super::status::RunFlag;
use super::{
    Clock, Table, billing, markdown, name, only_if, optional, path, power, prose, seconds, spend,
    status, votes,
};
use crate::report::history::{ChangeState, TestChange, TimedWait, WaitKind};
use crate::report::{Report, Share};

/// The latest this many rows of a section are shown; `--json` has them all.
const ROWS_SHOWN: usize = 60;

/// One printable line.
enum Cell {
    /// Untrusted text, which is escaped in Markdown.
    Text(String),
    Code(String),
    /// Ralph's own words, with commands in backticks.
    Advice(String),
}

use Cell::{Advice, Code, Text};

struct ReportSection {
    title: &'static str,
    /// Empty for a list of labelled facts.
    columns: &'static [&'static str],
    rows: Vec<Vec<Cell>>,
    footnote: Option<String>,
}

impl ReportSection {
    fn new<const N: usize>(
        title: &'static str,
        columns: &'static [&'static str],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> Self {
        let mut rows: Vec<_> = rows.into_iter().map(Vec::from).collect();
        let left_out = rows.drain(..rows.len().saturating_sub(ROWS_SHOWN)).count();
        Self {
            title,
            columns,
            rows,
            footnote: (left_out > 0)
                .then(|| format!("{left_out} earlier rows are in `ralph report --json`.")),
        }
    }
}

pub fn terminal(report: &Report<'_>, flag: RunFlag, clock: &Clock, width: Option<usize>) -> String {
    let run = style(format!("Run {}", report.run.id)).bold();
    let summary = summary(report, clock).join("\n  ");
    let mut parts = vec![format!("{run}: {}\n  {summary}", name(&report.run.title))];
    for section in sections(report, flag, clock) {
        let mut table = Table::default();
        let mut add_indented = |mut cells: Vec<String>| {
            cells[0].insert_str(0, "  ");
            table.rows.push(cells);
        };
        if !section.columns.is_empty() {
            let dimmed = |title| style(title).dim().to_string();
            add_indented(section.columns.iter().map(dimmed).collect());
        }
        let plain = |(Text(cell) | Code(cell) | Advice(cell)): &Cell| cell.clone();
        for row in &section.rows {
            add_indented(row.iter().map(plain).collect());
        }
        let title = style(section.title).bold();
        let footnote = optional("\n  ", section.footnote);
        parts.push(format!("{title}\n{}{footnote}", table.render(width)));
    }
    parts.join("\n\n")
}

pub fn markdown(report: &Report<'_>, flag: RunFlag, clock: &Clock) -> String {
    let inert = |text: &String| markdown::text(&strip_ansi_codes(text));
    let cell = |cell: &Cell| match cell {
        Text(text) => inert(text),
        Code(code) => markdown::code(code),
        Advice(advice) => strip_ansi_codes(advice).into_owned(),
    };
    let title = inert(&name(&report.run.title));
    let mut parts = vec![format!("## {title} (run {})", report.run.id)];
    parts.extend(summary(report, clock).iter().map(inert));
    for section in sections(report, flag, clock) {
        let mut lines = Vec::new();
        if !section.columns.is_empty() {
            lines.push(format!("| {} |", section.columns.join(" | ")));
            lines.push(format!("|{}", " --- |".repeat(section.columns.len())));
        }
        for row in &section.rows {
            let cells: Vec<_> = row.iter().map(cell).collect();
            lines.push(match section.columns {
                [] => format!("- {}", cells.join(": ")),
                _ => format!("| {} |", cells.join(" | ")),
            });
        }
        parts.push(format!("### {}\n\n{}", section.title, lines.join("\n")));
        parts.extend(section.footnote);
    }
    parts.join("\n\n")
}

fn summary(Report { run, .. }: &Report<'_>, clock: &Clock) -> Vec<String> {
    let unverified = only_if(!run.verified, " · unverified (no gates)");
    let (_, totals) = status::totals_after_reason(run, clock);
    let unconfined = only_if(run.sandbox.is_none(), " · unconfined (no sandbox)");
    let cached = optional(" · ", cached(&run.usage));
    let totals = format!(
        "{totals}{cached} · on {}{unverified}{unconfined}",
        name(&run.branch)
    );
    let mut lines = vec![status::state_with_reason(run), totals];
    for active in &run.active {
        lines.push(format!("now {}", status::activity(active, clock)));
    }
    lines
}

/// Returns the sections that have rows, the most urgent first.
fn sections(report: &Report<'_>, flag: RunFlag, clock: &Clock) -> Vec<ReportSection> {
    let when = |at| Text(clock.date(at));
    let blocked = report.run.blocked.iter().map(|work| {
        let saved = Code(work.saved.as_ref().map(prose).unwrap_or_default());
        let why = Text(format!("{}: {}", name(&work.title), prose(&work.reason)));
        [story(work.story.as_ref()), saved, why]
    });
    let done = report.done.iter().map(|done| {
        let commit = Code(done.commit.short().into());
        let title = Text(name(&done.title) + only_if(done.added_by_agent, " (added by an agent)"));
        [when(done.at), story(done.story.as_ref()), commit, title]
    });
    let open = report.run.added_by_agents.iter().filter(|it| !it.done);
    let added = open.map(|it| [story(Some(&it.story)), Text(name(&it.title))]);
    let red = report.still_red;
    let more = (red.count > red.first.len())
        .then(|| Text(format!("and {} more", red.count - red.first.len())));
    let red = red
        .first
        .iter()
        .map(|test| Code(prose(test)))
        .chain(more)
        .map(|cell| [cell]);
    let flaky = report.flaky.iter().map(|test| [Code(prose(test))]);
    let results = report.done.iter().flat_map(|done| {
        let rows = done.tests.iter().flat_map(|tests| test_rows(tests));
        rows.map(|(what, which)| [story(done.story.as_ref()), Text(what), Text(prose(which))])
    });
    let tests = report.test_changes.iter().map(|change| {
        let state = Text(change_state(&change.state));
        let finding = Text(finding(change));
        [
            when(change.at),
            story(change.story.as_ref()),
            state,
            finding,
        ]
    });
    let votes = report.votes.iter().map(|vote| {
        let id = Code(name(&vote.id));
        let action = Text(name(power(&vote.power)));
        let why = prose(format!("{}: {}", vote.proposer, vote.reason));
        let why = Text(why.trim_end_matches(':').to_owned());
        [when(vote.at), id, action, Text(votes::result(vote)), why]
    });
    let waits = report.waits.iter().map(|wait| {
        let length = Text(length(wait, clock));
        [when(wait.from), length, Text(cause(wait))]
    });
    let notices = report
        .notices
        .iter()
        .map(|notice| [when(notice.at), Text(prose(&notice.text))]);
    let accounts = report
        .accounts
        .iter()
        .map(|account| [Text(billing::account(account))]);
    let by_story = report
        .by_story
        .iter()
        .map(|share| costs(share.name.map_or("other", StoryId::as_str), share));
    let by_step = report.by_step.iter().map(|share| costs(share.name, share));
    let mut sections = vec![
        ReportSection::new("Needs a decision", &[], decisions(report, flag)),
        ReportSection::new("Blocked", &["Story", "Saved as", "Why"], blocked),
        ReportSection::new("Done", &["When", "Story", "Commit", "Title"], done),
        ReportSection::new(
            "Added by an agent, and not done",
            &["Story", "Title"],
            added,
        ),
        ReportSection::new("Tests that are still red", &[], red),
        ReportSection::new("Flaky tests", &[], flaky),
        ReportSection::new("What the tests did", &["Story", "What", "Which"], results),
        ReportSection::new(
            "Changes to tests",
            &["When", "Story", "State", "Finding"],
            tests,
        ),
        ReportSection::new(
            "Votes and overrides",
            &["When", "Vote", "Action", "Outcome", "Why"],
            votes,
        ),
        ReportSection::new("Waits", &["From", "For", "Why"], waits),
        ReportSection::new("Notices", &["When", "What"], notices),
        ReportSection::new("Who pays", &[], accounts),
        ReportSection::new(
            "Time and cost by story",
            &["Story", "Steps", "Time", "Cost"],
            by_story,
        ),
        ReportSection::new(
            "Time and cost by step",
            &["Step", "Steps", "Time", "Cost"],
            by_step,
        ),
    ];
    sections.retain(|section| !section.rows.is_empty());
    sections
}

fn decisions(report: &Report<'_>, flag: RunFlag) -> Vec<[Cell; 2]> {
    let run = report.run;
    let fact = |label: &str, cell| [Text(label.to_owned()), cell];
    let mut rows = Vec::new();
    for (index, question) in run.questions.iter().enumerate() {
        let options = question.options.iter().map(|option| {
            let mark = only_if(option.letter == question.default, "*");
            format!(" {}{mark}) {}", option.letter, option.text)
        });
        let asked = prose(question.text.clone() + &options.collect::<String>());
        rows.push(fact(&format!("question {}", index + 1), Text(asked)));
    }
    for file in &run.to_approve {
        rows.push(fact("plan", Code(path(file))));
    }
    for gate in &run.gates_to_approve {
        rows.push(fact("gate", Code(prose(&gate.command))));
    }
    if run.blocked.iter().any(|work| work.story.is_some()) {
        let advice =
            "`ralph resume --retry STORY` tries a story again, and `ralph drop STORY` gives it up";
        rows.push(fact("blocked work", Advice(advice.to_owned())));
    }
    if report.needs_decision && run.state != RunState::Running {
        rows.extend(status::next(run, flag).map(|next| fact("next", Advice(next))));
    }
    rows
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

fn story(id: Option<&StoryId>) -> Cell {
    Text(id.map_or_else(|| "-".to_owned(), name))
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
        seconds(Duration::from_millis(share.worked_ms)),
        spend(&share.usage).unwrap_or_else(|| "-".to_owned())
            + &optional(", ", cached(&share.usage)),
    ]
    .map(Text)
}

/// `75% of input cached`, or `None` if no agent said how much was.
fn cached(usage: &Usage) -> Option<String> {
    let percent = (usage.cached_share()? * 100.0).round();
    let is_partial = usage.cache_reported_input_tokens < usage.input_tokens;
    let caveat = only_if(is_partial, ", where reported");
    Some(format!("{percent}% of input cached{caveat}"))
}
