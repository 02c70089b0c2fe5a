//! The vote log, as a table and one vote at a time.

use console::style;
use ralph_model::subject::VoteSubject;
use ralph_model::vote::{Ballot, Choice, DecidedBy, VoteEntry, VoteOutcome};
use ralph_model::{Oid, text};
use serde_json::Value;

use super::{Clock, Table, name, only_if, optional, power, prose};

/// How many lines of a piece of evidence, such as a diff, are shown; `--json` has it all.
const EVIDENCE_LINES: usize = 30;

/// `2-1`: approvals and rejections in the last round.
pub fn count(ballots: &[Ballot]) -> String {
    let last = ballots.iter().map(|ballot| ballot.round).max();
    let cast = ballots.iter().filter(|ballot| Some(ballot.round) == last);
    let votes = |choice| cast.clone().filter(|ballot| ballot.vote == choice).count();
    format!("{}-{}", votes(Choice::Approve), votes(Choice::Reject))
}

/// Like [`count`], but `None` for an override or a vote that has no ballot yet.
pub fn count_if_cast(vote: &VoteEntry) -> Option<String> {
    (!vote.ballots.is_empty()).then(|| count(&vote.ballots))
}

/// Names what was voted on or ordered, in one word.
pub fn verb(vote: &VoteEntry) -> String {
    vote.response
        .map_or(vote.action.to_string(), |it| it.to_string())
}

/// Describes what was voted on or ordered, with its arguments: `rollback to US-2`, `approve`.
pub fn action(vote: &VoteEntry) -> String {
    vote.response
        .map_or_else(|| power(&vote.power), |it| it.to_string())
}

pub fn result(vote: &VoteEntry) -> String {
    let result = format!("{}{}", vote.outcome, optional(" ", count_if_cast(vote)));
    match vote.outcome {
        VoteOutcome::Override if !vote.applied && vote.note.is_some() => {
            style(format!("{result}, refused")).red()
        }
        VoteOutcome::Passed | VoteOutcome::Override if !vote.applied => {
            style(format!("{result}, not applied")).red()
        }
        VoteOutcome::Passed => style(result).green(),
        VoteOutcome::Open | VoteOutcome::Override => style(result).yellow(),
        VoteOutcome::Rejected | VoteOutcome::Expired | VoteOutcome::Withdrawn => style(result),
    }
    .to_string()
}

pub fn table(votes: &[VoteEntry], clock: &Clock, width: Option<usize>) -> String {
    let mut table = Table::headed(&["WHEN", "VOTE", "ACTION", "OUTCOME", "WHY"]);
    let several_runs = votes.windows(2).any(|pair| pair[0].run != pair[1].run);
    for vote in votes {
        let story = optional(
            " ",
            vote.story.as_ref().map(|id| text::line(id.as_str(), 20)),
        );
        let subject = vote.subject.as_ref();
        let attempt = subject.and_then(|subject| Some(subject.attempt.as_ref()?.number));
        let action = format!("{}{story}{}", verb(vote), optional(" #", attempt));
        let run = format!("[{}] ", vote.run);
        let run = only_if(several_runs, &run);
        let why = text::line(&format!("{run}{}: {}", vote.proposer, vote.reason), 200);
        table.row(&[
            &clock.date(vote.at),
            &vote.id,
            &action,
            &result(vote),
            &why.trim_end_matches(':'),
        ]);
    }
    table.render(width)
}

pub fn detail(vote: &VoteEntry, clock: &Clock, width: Option<usize>) -> String {
    let mut facts = Table::default();
    let when = format!("{} ({})", clock.date(vote.at), clock.relative(vote.at));
    facts.fact("when", when);
    let story = optional(", story ", vote.story.as_ref().map(name));
    facts.fact("run", format!("{}{story}", vote.run));
    facts.facts("about", vote.subject.as_ref().map(about));
    let trigger = name(&vote.trigger);
    let proposer = name(&vote.proposer);
    facts.fact("trigger", format!("{trigger}, raised by {proposer}"));
    facts.fact("reason", prose(&vote.reason));
    let heading = format!("Vote {}: {}", vote.id, action(vote));
    let mut sections = Vec::new();
    for (title, table) in [
        (heading.as_str(), facts),
        ("Evidence", evidence_table(vote)),
        ("Round 1, blind", ballots(vote, 1)),
        ("Round 2, after reading each other", ballots(vote, 2)),
        ("Result", consequences(vote)),
    ] {
        let body = table.render(width);
        if !body.is_empty() {
            sections.push(format!("{}\n{body}", style(title).bold()));
        }
    }
    sections.join("\n\n")
}

/// `attempt 2, tree 5be1f0a9c3, as of event 41`
fn about(subject: &VoteSubject) -> String {
    let mut parts = Vec::new();
    if let Some(attempt) = &subject.attempt {
        let held = only_if(attempt.held, "held ");
        let tree = optional(", tree ", attempt.tree.as_ref().map(Oid::short));
        parts.push(format!("{held}attempt {}{tree}", attempt.number));
    }
    if let Some(commit) = &subject.checkpoint {
        parts.push(format!("the work up to commit {}", commit.short()));
    }
    let about = match subject.story {
        _ if !parts.is_empty() => &parts.join(", "),
        Some(_) => "the story",
        None => "the run",
    };
    format!("{about}, as of event {}", subject.seq)
}

/// Returns each piece of evidence, as a label and printable lines.
pub fn evidence(vote: &VoteEntry) -> impl Iterator<Item = (String, String)> {
    vote.evidence.iter().filter_map(|(key, value)| {
        let plain = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let field = |(name, value)| format!("{name}: {}", plain(value));
        let text = match value {
            Value::Null => return None,
            // An id in the journal, which reads as a count. The subject has the attempt's number.
            Value::Number(_) if key == "attempt" => return None,
            Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join("\n"),
            Value::Object(fields) => Vec::from_iter(fields.iter().map(field)).join("\n"),
            other => plain(other),
        };
        Some((name(key.replace('_', " ")), text::printable(&text)))
    })
}

fn evidence_table(vote: &VoteEntry) -> Table {
    let mut facts = Table::default();
    for (label, text) in evidence(vote) {
        let lines = text.lines().take(EVIDENCE_LINES);
        facts.facts(&label, lines.map(|line| text::head(line, 1000).into()));
        if text.lines().count() > EVIDENCE_LINES {
            facts.fact("", "… `--json` has the rest");
        }
    }
    facts
}

pub fn voice(voice: DecidedBy) -> &'static str {
    match voice {
        DecidedBy::Agent => "by agent",
        DecidedBy::Rules => "by rules",
    }
}

fn ballots(vote: &VoteEntry, round: u8) -> Table {
    let mut table = Table::default();
    for ballot in vote.ballots.iter().filter(|ballot| ballot.round == round) {
        table.row(&[
            &format!("  {}", ballot.member),
            &ballot.vote,
            &voice(ballot.by),
            &text::line(&ballot.reason, 4000),
        ]);
    }
    table
}

fn consequences(vote: &VoteEntry) -> Table {
    let mut facts = Table::default();
    let closed = vote.closed_at.filter(|_| !vote.ballots.is_empty());
    let took = closed.map(|closed| text::duration(closed.duration_since(vote.at).unsigned_abs()));
    facts.fact("outcome", result(vote) + &optional(", after ", took));
    facts.facts("note", vote.note.as_ref().map(prose));
    if let Some(effect) = &vote.effect {
        facts.fact("done", prose(&effect.done));
        let undo = effect.undo.as_deref().unwrap_or("no command undoes this");
        facts.fact("undo", prose(undo));
    }
    facts
}
