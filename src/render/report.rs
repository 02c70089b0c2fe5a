//! A report as sections of rows, laid out for a terminal or as Markdown.

use std::time::Duration;

use console::{strip_ansi_codes, style};
use ralph_model::StoryId;
use ralph_model::status::State;

use super::{
    Clock, Table, billing, markdown, name, path, power, prose, seconds, spend, status, votes,
};
use crate::report::history::{Fate, TestChange, Wait, WaitKind};
use crate::report::{Report, Share};

/// The latest this many rows of a section are shown; `--json` has them all.
const ROWS_SHOWN: usize = 60;

/// Every text in it is one printable line.
enum Cell {
    /// It may be anyone's words.
    Text(String),
    Code(String),
    /// Ralph's own words, with commands in backticks.
    Advice(String),
}

use Cell::{Advice, Code, Text};

struct Section {
    title: &'static str,
    /// Empty for a list of labelled facts.
    columns: &'static [&'static str],
    rows: Vec<Vec<Cell>>,
    left_out: usize,
}

impl Section {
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
            left_out,
        }
    }

    fn footnote(&self) -> Option<String> {
        (self.left_out > 0).then(|| {
            format!(
                "{} earlier rows are in `ralph report --json`.",
                self.left_out
            )
        })
    }
}

/// `named` says whether commands must name the run, because it is not this project's newest.
pub fn terminal(report: &Report<'_>, named: bool, clock: &Clock, width: Option<usize>) -> String {
    let heading = format!(
        "{}: {}",
        style(format!("Run {}", report.run.id)).bold(),
        name(&report.run.title)
    );
    let mut parts = vec![format!(
        "{heading}\n  {}",
        summary(report, clock).join("\n  ")
    )];
    for section in sections(report, named, clock) {
        let mut table = Table::default();
        let indented = |mut cells: Vec<String>| {
            cells[0].insert_str(0, "  ");
            cells
        };
        if !section.columns.is_empty() {
            table.row(indented(
                section
                    .columns
                    .iter()
                    .map(|title| style(title).dim().to_string())
                    .collect(),
            ));
        }
        for row in &section.rows {
            table.row(indented(
                row.iter()
                    .map(|(Text(cell) | Code(cell) | Advice(cell))| cell.clone())
                    .collect(),
            ));
        }
        let footnote = section
            .footnote()
            .map(|note| format!("\n  {note}"))
            .unwrap_or_default();
        parts.push(format!(
            "{}\n{}{footnote}",
            style(section.title).bold(),
            table.render(width)
        ));
    }
    parts.join("\n\n")
}

pub fn markdown(report: &Report<'_>, named: bool, clock: &Clock) -> String {
    let inert = |text: &String| markdown::text(&strip_ansi_codes(text));
    let cell = |cell: &Cell| match cell {
        Text(text) => inert(text),
        Code(code) => markdown::code(code),
        Advice(advice) => strip_ansi_codes(advice).into_owned(),
    };
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut parts = vec![format!(
        "## {} (run {})",
        inert(&name(&report.run.title)),
        report.run.id
    )];
    parts.extend(summary(report, clock).iter().map(inert));
    for section in sections(report, named, clock) {
        let rows = section
            .rows
            .iter()
            .map(|row| row.iter().map(cell).collect::<Vec<_>>());
        let lines: Vec<_> = if section.columns.is_empty() {
            rows.map(|cells| format!("- {}", cells.join(": ")))
                .collect()
        } else {
            let titles = section.columns.iter().map(ToString::to_string).collect();
            [titles, vec!["---".to_owned(); section.columns.len()]]
                .into_iter()
                .chain(rows)
                .map(line)
                .collect()
        };
        parts.push(format!("### {}\n\n{}", section.title, lines.join("\n")));
        parts.extend(section.footnote());
    }
    parts.join("\n\n")
}

fn summary(Report { run, .. }: &Report<'_>, clock: &Clock) -> Vec<String> {
    let unverified = if run.verified {
        ""
    } else {
        " · unverified (no gates)"
    };
    let totals = format!(
        "{} · on {}{unverified}",
        status::totals(run, clock),
        name(&run.branch)
    );
    let now = run
        .active
        .iter()
        .map(|active| format!("now {}", status::activity(active, clock)));
    [status::standing(run), totals]
        .into_iter()
        .chain(now)
        .collect()
}

/// Those that have something to say, the most pressing first.
fn sections(report: &Report<'_>, named: bool, clock: &Clock) -> Vec<Section> {
    let when = |at| Text(clock.date(at));
    let blocked = report.run.blocked.iter().map(|work| {
        let saved = Code(work.saved.as_ref().map(prose).unwrap_or_default());
        [
            story(work.story.as_ref()),
            saved,
            Text(format!("{}: {}", name(&work.title), prose(&work.reason))),
        ]
    });
    let done = report.done.iter().map(|done| {
        [
            when(done.at),
            story(done.story.as_ref()),
            Code(done.commit.short().into()),
            Text(name(&done.title)),
        ]
    });
    let tests = report.test_changes.iter().map(|change| {
        [
            when(change.at),
            story(change.story.as_ref()),
            Text(fate(&change.fate)),
            Text(finding(change)),
        ]
    });
    let votes = report.votes.iter().map(|vote| {
        let why = prose(format!("{}: {}", vote.proposer, vote.reason));
        let why = Text(why.trim_end_matches(':').to_owned());
        let action = Text(name(power(&vote.power)));
        [
            when(vote.at),
            Code(name(vote.id.as_str())),
            action,
            Text(votes::result(vote)),
            why,
        ]
    });
    let waits = report.waits.iter().map(|wait| {
        [
            when(wait.from),
            Text(length(wait, clock)),
            Text(cause(wait)),
        ]
    });
    let notices = report
        .notices
        .iter()
        .map(|notice| [when(notice.at), Text(prose(&notice.text))]);
    let by_story = report.by_story.iter().map(|share| {
        costs(
            share
                .name
                .map_or_else(|| Text("other".to_owned()), |id| story(Some(id))),
            share,
        )
    });
    let by_step = report
        .by_step
        .iter()
        .map(|share| costs(Text(share.name.to_owned()), share));
    let all = [
        Section::new("Needs a decision", &[], decisions(report, named)),
        Section::new("Blocked", &["Story", "Saved as", "Why"], blocked),
        Section::new("Done", &["When", "Story", "Commit", "Title"], done),
        Section::new(
            "Changes to tests",
            &["When", "Story", "Fate", "Finding"],
            tests,
        ),
        Section::new(
            "Votes and overrides",
            &["When", "Vote", "Action", "Outcome", "Why"],
            votes,
        ),
        Section::new("Waits", &["From", "For", "Why"], waits),
        Section::new("Notices", &["When", "What"], notices),
        Section::new(
            "Who pays",
            &[],
            report
                .accounts
                .iter()
                .map(|account| [Text(billing::account(account))]),
        ),
        Section::new(
            "Time and cost by story",
            &["Story", "Steps", "Time", "Cost"],
            by_story,
        ),
        Section::new(
            "Time and cost by step",
            &["Step", "Steps", "Time", "Cost"],
            by_step,
        ),
    ];
    all.into_iter()
        .filter(|section| !section.rows.is_empty())
        .collect()
}

fn decisions(
    &Report {
        run,
        needs_decision,
        ..
    }: &Report<'_>,
    named: bool,
) -> Vec<[Cell; 2]> {
    let fact = |label: &str, cell| [Text(label.to_owned()), cell];
    let mut rows = Vec::new();
    for (index, question) in run.questions.iter().enumerate() {
        let options = question.options.iter().map(|option| {
            let mark = if option.letter == question.default {
                "*"
            } else {
                ""
            };
            format!(" {}{mark}) {}", option.letter, option.text)
        });
        let asked = prose(question.text.clone() + &options.collect::<String>());
        rows.push(fact(&format!("question {}", index + 1), Text(asked)));
    }
    rows.extend(
        run.to_approve
            .iter()
            .map(|file| fact("plan", Code(path(file)))),
    );
    rows.extend(
        run.gates_to_approve
            .iter()
            .map(|gate| fact("gate", Code(prose(&gate.command)))),
    );
    if run.blocked.iter().any(|work| work.story.is_some()) {
        let advice =
            "`ralph resume --retry STORY` tries a story again, and `ralph drop STORY` gives it up";
        rows.push(fact("blocked work", Advice(advice.to_owned())));
    }
    if needs_decision && run.state != State::Running {
        rows.extend(status::next(run, named).map(|next| fact("next", Advice(next))));
    }
    rows
}

fn story(id: Option<&StoryId>) -> Cell {
    Text(id.map_or_else(|| "-".to_owned(), |id| name(id.as_str())))
}

pub fn fate(fate: &Fate) -> String {
    match fate {
        Fate::Pending => "not committed yet".to_owned(),
        Fate::Committed(commit) => format!("in {}", commit.short()),
        Fate::Undone => "undone".to_owned(),
    }
}

pub fn finding(change: &TestChange) -> String {
    match &change.suspicion {
        Some(bend) => prose(format!("suspect: {bend}")),
        None => "existing tests or gates were edited; the edits hide nothing".to_owned(),
    }
}

fn length(wait: &Wait, clock: &Clock) -> String {
    match wait.to {
        Some(to) => seconds(to.duration_since(wait.from).unsigned_abs()),
        None => format!("{} so far", seconds(clock.since(wait.from))),
    }
}

pub fn cause(Wait { kind, reason, .. }: &Wait) -> String {
    prose(match kind {
        WaitKind::Agent | WaitKind::Downtime => reason.clone(),
        WaitKind::Person => format!("for you: {reason}"),
        WaitKind::Pause => format!("paused {reason}"),
    })
}

fn costs<K>(name: Cell, share: &Share<K>) -> [Cell; 4] {
    let time = seconds(Duration::from_millis(share.worked_ms));
    let cost = spend(&share.usage);
    [
        name,
        Text(share.steps.to_string()),
        Text(time),
        Text(cost.unwrap_or_else(|| "-".to_owned())),
    ]
}
