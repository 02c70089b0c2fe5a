//! The vote log, as a table and one vote at a time.

use console::style;
use ralph_model::subject::VoteSubject;
use ralph_model::text;
use ralph_model::vote::{Ballot, Choice, Outcome, Voice, VoteEntry};
use serde_json::Value;

use super::{Clock, Table, name, power, prose};

/// Of evidence that is a text, such as a diff, this many lines are shown; `--json` has it all.
const EVIDENCE_LINES: usize = 30;

/// `2-1`: approvals and rejections in the last round.
pub fn count(ballots: &[Ballot]) -> String {
    let last = ballots.iter().map(|ballot| ballot.round).max();
    let votes = |choice| {
        ballots
            .iter()
            .filter(|b| Some(b.round) == last && b.vote == choice)
            .count()
    };
    format!("{}-{}", votes(Choice::Approve), votes(Choice::Reject))
}

pub fn result(vote: &VoteEntry) -> String {
    let count = if vote.ballots.is_empty() {
        String::new()
    } else {
        format!(" {}", count(&vote.ballots))
    };
    let result = format!("{}{count}", vote.outcome);
    match vote.outcome {
        Outcome::Override if !vote.applied && vote.note.is_some() => {
            style(format!("{result}, refused")).red()
        }
        Outcome::Passed | Outcome::Override if !vote.applied => {
            style(format!("{result}, not applied")).red()
        }
        Outcome::Passed => style(result).green(),
        Outcome::Open | Outcome::Override => style(result).yellow(),
        Outcome::Rejected | Outcome::Expired | Outcome::Withdrawn => style(result),
    }
    .to_string()
}

pub fn table(votes: &[VoteEntry], clock: &Clock, width: Option<usize>) -> String {
    let mut table = Table::headed(["WHEN", "VOTE", "ACTION", "OUTCOME", "WHY"]);
    let several_runs = votes.windows(2).any(|pair| pair[0].run != pair[1].run);
    for vote in votes {
        let story = vote
            .story
            .as_ref()
            .map(|story| format!(" {}", text::line(story.as_str(), 20)));
        let attempt = vote
            .subject
            .as_ref()
            .and_then(|subject| subject.attempt.as_ref());
        let attempt = attempt.map(|attempt| format!(" #{}", attempt.number));
        let action = format!(
            "{}{}{}",
            vote.action,
            story.unwrap_or_default(),
            attempt.unwrap_or_default()
        );
        let run = if several_runs {
            format!("[{}] ", vote.run)
        } else {
            String::new()
        };
        let why = text::line(&format!("{run}{}: {}", vote.proposer, vote.reason), 200);
        table.row([
            clock.date(vote.at),
            vote.id.to_string(),
            action,
            result(vote),
            why.trim_end_matches(':').into(),
        ]);
    }
    table.render(width)
}

pub fn detail(vote: &VoteEntry, clock: &Clock, width: Option<usize>) -> String {
    let mut facts = Table::default();
    facts.fact(
        "when",
        format!("{} ({})", clock.date(vote.at), clock.relative(vote.at)),
    );
    let story = vote
        .story
        .as_ref()
        .map(|story| format!(", story {}", name(story.as_str())));
    facts.fact("run", format!("{}{}", vote.run, story.unwrap_or_default()));
    if let Some(subject) = &vote.subject {
        facts.fact("about", about(subject));
    }
    facts.fact(
        "trigger",
        format!(
            "{}, raised by {}",
            name(&vote.trigger),
            name(&vote.proposer)
        ),
    );
    facts.fact("reason", prose(&vote.reason));
    let heading = format!("Vote {}: {}", vote.id, power(&vote.power));
    let mut sections = vec![(heading, facts), ("Evidence".to_owned(), evidence(vote))];
    sections.extend(
        [(1, "blind"), (2, "after reading each other")].map(|(round, manner)| {
            (
                format!("Round {round}, {manner}"),
                ballots(vote.ballots.iter().filter(|ballot| ballot.round == round)),
            )
        }),
    );
    sections.push(("Result".to_owned(), consequences(vote)));
    let filled = sections
        .into_iter()
        .map(|(title, table)| (title, table.render(width)))
        .filter(|(_, body)| !body.is_empty());
    filled
        .map(|(title, body)| format!("{}\n{body}", style(title).bold()))
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// `attempt 2, tree 5be1f0a9c3, as of event 41`
fn about(subject: &VoteSubject) -> String {
    let mut parts = Vec::new();
    if let Some(attempt) = &subject.attempt {
        parts.push(format!(
            "{}attempt {}",
            if attempt.held { "held " } else { "" },
            attempt.number
        ));
        parts.extend(
            attempt
                .tree
                .as_ref()
                .map(|tree| format!("tree {}", tree.short())),
        );
    }
    parts.extend(
        subject
            .checkpoint
            .as_ref()
            .map(|commit| format!("the work up to commit {}", commit.short())),
    );
    if parts.is_empty() {
        parts.push(
            if subject.story.is_some() {
                "the story"
            } else {
                "the run"
            }
            .to_owned(),
        );
    }
    format!("{}, as of event {}", parts.join(", "), subject.seq)
}

/// Each piece of evidence, as a label and printable lines.
pub fn exhibits(vote: &VoteEntry) -> impl Iterator<Item = (String, String)> {
    vote.evidence.iter().filter_map(|(key, value)| {
        let plain = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let text = match value {
            Value::Null => return None,
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join("\n"),
            Value::Object(fields) => {
                let lines = fields
                    .iter()
                    .map(|(name, value)| format!("{name}: {}", plain(value)));
                lines.collect::<Vec<_>>().join("\n")
            }
            other => plain(other),
        };
        Some((name(key.replace('_', " ")), text::printable(&text)))
    })
}

fn evidence(vote: &VoteEntry) -> Table {
    let mut facts = Table::default();
    for (mut label, text) in exhibits(vote) {
        for line in text.lines().take(EVIDENCE_LINES) {
            facts.fact(&std::mem::take(&mut label), text::head(line, 1000));
        }
        if text.lines().count() > EVIDENCE_LINES {
            facts.fact("", "… `--json` has the rest");
        }
    }
    facts
}

pub fn voice(voice: Voice) -> &'static str {
    match voice {
        Voice::Agent => "by agent",
        Voice::Rules => "by rules",
    }
}

fn ballots<'a>(ballots: impl Iterator<Item = &'a Ballot>) -> Table {
    let mut table = Table::default();
    for Ballot {
        member,
        vote,
        by,
        reason,
        ..
    } in ballots
    {
        table.row([
            format!("  {member}"),
            vote.to_string(),
            voice(*by).to_owned(),
            text::line(reason, 4000),
        ]);
    }
    table
}

fn consequences(vote: &VoteEntry) -> Table {
    let mut facts = Table::default();
    let took = vote
        .closed_at
        .filter(|_| !vote.ballots.is_empty())
        .map(|closed| closed.duration_since(vote.at));
    let took = took.map(|took| format!(", after {}", text::duration(took.unsigned_abs())));
    facts.fact("outcome", result(vote) + &took.unwrap_or_default());
    if let Some(note) = &vote.note {
        facts.fact("note", prose(note));
    }
    if let Some(effect) = &vote.effect {
        facts.fact("done", prose(&effect.done));
        facts.fact(
            "undo",
            effect
                .undo
                .as_ref()
                .map_or_else(|| "no command undoes this".to_owned(), prose),
        );
    }
    facts
}
