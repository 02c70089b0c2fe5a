//! Facts as the page gets them; `assets/types.d.ts` has the same shapes as types. Sentences and figures come from
//! `render`, and no list is longer than a phone can draw at once. Nothing here does I/O.

mod past;
pub mod plan;
mod queue;

use std::collections::HashMap;
use std::path::Path;

use console::strip_ansi_codes;
use ralph_executor::thoughts::Thought;
use ralph_model::power::{Power, RollbackTarget};
use ralph_model::status::{PatrolEntry, RunStatus};
use ralph_model::turn::Usage;
use ralph_model::vote::VoteEntry;
use ralph_model::{RunId, text};
use serde_json::{Value, json};

pub use self::past::past;
pub use self::queue::queue;
use crate::inbox::Item;
use crate::render::{self, Clock, name, prose};

const ROWS_SHOWN: usize = 200;
const RUNS_SHOWN: usize = 500;
const FINAL_REVIEW: &str = "final-review";

/// Returns each run with the number of its items: first those that have any, in the inbox's order, then the live
/// ones. `runs` are newest first.
pub fn by_attention<'a>(runs: &'a [RunStatus], inbox: &[Item]) -> Vec<(&'a RunStatus, usize)> {
    let mut needs = HashMap::<&RunId, (usize, usize)>::new();
    for (place, item) in inbox.iter().enumerate() {
        if let Some(run) = &item.run {
            needs.entry(run).or_insert((place, 0)).1 += 1;
        }
    }
    let of = |run: &RunStatus| needs.get(&run.id).copied().unwrap_or((usize::MAX, 0));
    let mut sorted = Vec::from_iter(runs);
    sorted.sort_by_key(|run| (of(run).0, run.state.has_ended()));
    sorted.into_iter().map(|run| (run, of(run).1)).collect()
}

pub fn cards(runs: &[RunStatus], inbox: &[Item]) -> Value {
    let shown = by_attention(runs, inbox).into_iter().take(RUNS_SHOWN);
    shown.map(|(run, needs)| card(run, needs)).collect()
}

fn card(run: &RunStatus, needs: usize) -> Value {
    let group = match needs {
        1.. => "needs",
        0 if run.state.has_ended() => "ended",
        0 => "live",
    };
    json!({
        "id": run.id, "title": name(&run.title), "project": folder(&run.project), "state": run.state,
        "group": group, "needs": needs, "progress": render::status::progress(run),
        "spent": render::spend(&run.usage), "started": run.started,
    })
}

fn folder(project: &Path) -> String {
    name(project.file_name().unwrap_or_default().display())
}

pub fn missing_project(project: &Path) -> String {
    let path = render::path(project);
    format!("The project's folder, {path}, has been moved or deleted. Put it back there to go on.")
}

pub fn inbox(runs: &[RunStatus], items: &[Item]) -> Value {
    let shown = items.iter().take(ROWS_SHOWN).map(|item| {
        let run = runs.iter().find(|run| item.is_about(&run.id));
        json!({
            "id": item.id, "run": item.run, "queue_item": item.queue_item,
            "title": item.title, "project": folder(&item.project),
            "story": item.story, "kind": item.kind, "label": item.kind.label(), "text": item.text,
            "since": item.since, "advice": item.advice, "command": item.command,
            "instructions": item.instructions, "missing": item.project_missing.then(|| missing_project(&item.project)),
            "questions": run.map_or(&[][..], |run| &run.questions),
        })
    });
    json!({"items": Value::from_iter(shown), "total": items.len()})
}

/// Returns the last record of each run that has an item, for which an order from the inbox then holds.
pub fn seen(runs: &[RunStatus], items: &[Item]) -> Value {
    let needy = by_attention(runs, items).into_iter();
    let needy = needy.take_while(|(_, needs)| *needs > 0).take(ROWS_SHOWN);
    needy.map(|(run, _)| (run.id.as_str(), run.seq)).collect()
}

pub fn run(run: &RunStatus, inbox: &[Item], is_missing: bool, clock: &Clock) -> Value {
    let activity = |active| render::status::activity(active, clock);
    let now: Vec<_> = run.active.iter().map(activity).collect();
    let needs = inbox.iter().filter(|item| item.is_about(&run.id)).count();
    let usage = &run.usage;
    json!({
        "card": card(run, needs), "seq": run.seq, "reason": render::status::reason(run), "branch": name(&run.branch),
        "verified": run.verified, "confined": run.sandbox.is_some(), "ended": run.state.has_ended(),
        "missing": is_missing.then(|| missing_project(&run.project)), "stories": run.stories,
        "turns": text::count(run.turns as usize, "turn", "turns"), "worked": render::status::worked(run, clock),
        "cost": (usage.cost_usd > 0.0).then(|| dollars(usage)), "estimated": usage.estimated,
        "tokens": (usage.tokens() > 0).then(|| tokens(usage)), "active": run.active, "now": now,
        "questions": run.questions, "to_approve": run.to_approve, "gates_to_approve": run.gates_to_approve,
        "set_aside": Vec::from_iter(run.set_aside.iter().map(|work| &work.story)), "final_review": run.final_review,
    })
}

/// The amount alone. The page says beside it whether it is an estimate.
fn dollars(usage: &Usage) -> String {
    let stated = Usage {
        estimated: false,
        ..*usage
    };
    stated.cost()
}

fn tokens(usage: &Usage) -> String {
    render::tokens(usage.tokens()) + " tokens"
}

pub fn vote_row(vote: &VoteEntry) -> Value {
    // An action may name the story already.
    let story = vote.story.as_ref().filter(|_| vote.power.story().is_none());
    json!({
        "id": vote.id, "at": vote.at, "action": name(render::votes::action(vote)), "story": story,
        "outcome": vote.outcome, "result": strip_ansi_codes(&render::votes::result(vote)),
        "proposer": name(&vote.proposer), "ballots": vote.ballots.len(),
    })
}

pub fn vote(vote: &VoteEntry) -> Value {
    let attempt = vote.subject.iter().filter_map(|it| it.attempt.as_ref());
    let attempt = attempt.map(|attempt| ("attempt".to_owned(), attempt.number.to_string()));
    let evidence = Vec::from_iter(attempt.chain(render::votes::evidence(vote)));
    let can_undo = match &vote.power {
        Power::Rollback { to } => !matches!(to, RollbackTarget::Before(_)),
        power => matches!(power, Power::Drop { .. }),
    };
    json!({
        "row": vote_row(vote), "trigger": name(&vote.trigger), "reason": text::printable(&vote.reason),
        "evidence": evidence, "ballots": vote.ballots, "effect": vote.effect, "note": vote.note,
        "can_undo": can_undo && vote.applied,
    })
}

pub fn thought(thought: &Thought) -> Value {
    let note = &thought.note;
    let lines = |words: &String| text::printable(words.trim());
    json!({
        "seq": thought.seq, "at": thought.at, "task": name(&thought.task), "phase": name(&thought.phase),
        "by": thought.by.as_ref().map(name), "outcome": lines(&thought.outcome),
        "weighing": lines(&note.weighing), "options": Value::from_iter(note.options.iter().map(prose)),
        "choice": lines(&note.choice), "why": lines(&note.why), "next": lines(&note.next),
    })
}

/// Lists those of the final review apart from the rest, each newest first.
pub fn patrols(patrols: &[PatrolEntry]) -> Value {
    let (review, others): (Vec<_>, Vec<_>) = patrols
        .iter()
        .rev()
        .partition(|patrol| patrol.trigger == FINAL_REVIEW);
    let first = |all: &[&PatrolEntry]| json!(all[..all.len().min(ROWS_SHOWN)]);
    json!({"latest": first(&others), "total": others.len(), "final_review": first(&review)})
}
