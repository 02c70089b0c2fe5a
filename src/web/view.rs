//! Facts as the page gets them; `assets/state.js` has the same shapes as types. Sentences come from
//! `render`, and no list is longer than a phone can draw at once. Nothing here does I/O.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use console::strip_ansi_codes;
use ralph_executor::thoughts::Thought;
use ralph_model::planning::Roadmap;
use ralph_model::status::{PatrolEntry, RunStatus};
use ralph_model::turn::Usage;
use ralph_model::verify::Tampering;
use ralph_model::vote::VoteEntry;
use ralph_model::{Event, text};
use serde_json::{Value, json};

use super::run_cache::FoldedRun;
use crate::render::{self, Clock, last, name, prose};
use crate::report::{Report, RunHistory, Share};

const STEPS_SHOWN: usize = 500;
const ROWS_SHOWN: usize = 200;
const COST_POINTS: usize = 200;

pub fn card(run: &RunStatus) -> Value {
    let project = run.project.file_name().unwrap_or_default().display();
    json!({
        "id": run.id, "title": name(&run.title), "project": name(project), "state": run.state,
        "progress": render::status::progress(run), "started": run.started,
    })
}

pub fn run(run: &RunStatus, clock: &Clock) -> Value {
    let activity = |active| render::status::activity(active, clock);
    let now: Vec<_> = run.active.iter().map(activity).collect();
    json!({
        "card": card(run), "seq": run.seq, "reason": prose(&run.reason), "branch": name(&run.branch), "verified": run.verified,
        "confined": run.sandbox.is_some(), "ended": run.state.has_ended(), "stories": run.stories, "turns": run.turns, "usage": run.usage,
        "worked": render::status::worked(run, clock), "active": run.active, "now": now,
        "questions": run.questions, "to_approve": run.to_approve, "gates_to_approve": run.gates_to_approve,
    })
}

pub fn vote_row(vote: &VoteEntry) -> Value {
    json!({
        "id": vote.id, "at": vote.at, "action": name(render::power(&vote.power)), "story": vote.story,
        "outcome": vote.outcome, "result": strip_ansi_codes(&render::votes::result(vote)),
        "proposer": name(&vote.proposer), "ballots": vote.ballots.len(),
    })
}

pub fn vote(vote: &VoteEntry) -> Value {
    let evidence: Vec<_> = render::votes::evidence(vote).collect();
    json!({
        "row": vote_row(vote), "trigger": name(&vote.trigger), "reason": text::printable(&vote.reason),
        "evidence": evidence, "ballots": vote.ballots, "effect": vote.effect, "note": vote.note,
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

/// Newest first.
pub fn patrols(patrols: &[PatrolEntry]) -> Value {
    json!(patrols.iter().rev().take(ROWS_SHOWN).collect::<Vec<_>>())
}

/// Returns all that comes from the run's journal.
pub fn past(run: &RunStatus, folded: &FoldedRun, clock: &Clock) -> Value {
    let history = &folded.history;
    let report = Report::new(run, history, &[], None);
    let steps = last(&history.steps, STEPS_SHOWN);
    let waits = last(&history.waits, STEPS_SHOWN)
        .iter()
        .map(|wait| json!({"from": wait.from, "to": wait.to, "text": render::report::cause(wait)}));
    let news = folded.headlines.iter().map(|(record, about)| {
        let text = render::event::sentence(&record.event, about.as_deref(), clock);
        json!({"at": record.at, "text": text, "done": matches!(record.event, Event::WorkAccepted { .. })})
    });
    let changes = folded.changes.all.iter().rev().take(ROWS_SHOWN).map(|(seq, change)| {
        json!({"seq": seq, "at": change.at, "story": change.story, "stage": change.stage, "to": change.to.short()})
    });
    let tests = last(&history.test_changes, ROWS_SHOWN).iter().rev().map(|change| {
        let text = format!("{} ({})", render::report::finding(change), render::report::change_state(&change.state));
        json!({"at": change.at, "story": change.story, "text": text, "suspect": change.tampering.as_ref().is_some_and(Tampering::is_suspect)})
    });
    let by_step = report.by_step.iter().map(
        |share| json!({"name": share.name, "worked_ms": share.worked_ms, "spent": spent(share)}),
    );
    let whole = (!folded.is_partial).then(|| {
        json!({
            "stories": stories(&report, history), "steps": history.steps.len(), "costs": costs(history),
            "by_step": Value::from_iter(by_step), "prds": prds(run, history),
        })
    });
    json!({
        "whole": whole, "seq": history.seq, "steps": steps,
        "waits": Value::from_iter(waits), "news": Value::from_iter(news), "changes": Value::from_iter(changes),
        "tests": Value::from_iter(tests),
    })
}

fn spent<K>(share: &Share<K>) -> String {
    let time =
        (share.worked_ms > 0).then(|| text::duration(Duration::from_millis(share.worked_ms)));
    let parts: Vec<_> = time
        .into_iter()
        .chain(render::spend(&share.usage))
        .collect();
    parts.join(" · ")
}

fn stories(report: &Report<'_>, history: &RunHistory) -> Value {
    let run = report.run;
    let commits: HashMap<_, _> = report
        .done
        .iter()
        .map(|it| (it.story.as_ref(), &it.commit))
        .collect();
    let blocked: HashMap<_, _> = run
        .blocked
        .iter()
        .map(|it| (it.story.as_ref(), it))
        .collect();
    let active: HashSet<_> = run.active.iter().map(|it| it.story.as_ref()).collect();
    let shares: HashMap<_, _> = report.by_story.iter().map(|it| (it.name, it)).collect();
    let rows = history.plan.stories.iter().map(|story| {
        let id = Some(&story.id);
        let state = match story.done {
            true => "done",
            false if blocked.contains_key(&id) => "blocked",
            false if active.contains(&id) => "running",
            false => "open",
        };
        json!({
            "id": story.id, "title": name(&story.title), "state": state,
            "commit": commits.get(&id).map(|commit| commit.short()),
            "reason": blocked.get(&id).map(|work| prose(&work.reason)),
            "spent": shares.get(&id).map(|share| spent(share)),
        })
    });
    rows.collect()
}

fn prds(run: &RunStatus, history: &RunHistory) -> Value {
    let current = run.prds.as_ref().and_then(|prds| prds.current.as_ref());
    let rows = history.roadmap.iter().flat_map(Roadmap::prds).map(|prd| {
        let state = match prd.done {
            true => "done",
            false if current == Some(&prd.id) => "begun",
            false => "open",
        };
        json!({"id": name(&prd.id), "title": name(&prd.title), "state": state})
    });
    rows.collect()
}

/// Returns the running total, thinned out. The last point is always there.
fn costs(history: &RunHistory) -> Value {
    let steps = history.steps.iter();
    let turns = steps.filter_map(|step| Some((step.to?, step.usage)));
    let mut costs: Vec<_> = turns.chain(history.member_costs.iter().copied()).collect();
    costs.retain(|(_, usage)| *usage != Usage::default());
    costs.sort_by_key(|(at, _)| *at);
    let mut total = Usage::default();
    let points = costs.chunks(costs.len().div_ceil(COST_POINTS).max(1)).map(|chunk| {
        chunk.iter().for_each(|(_, usage)| total += *usage);
        json!({"at": chunk.last().map(|(at, _)| at), "usd": total.cost_usd, "tokens": total.tokens()})
    });
    points.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::tests::{clock, running};
    use crate::report::tests::{journal, story};

    #[test]
    fn a_long_run_is_cut_to_size_and_its_cost_is_whole() {
        let mut folded = FoldedRun::default();
        let events = (0..1001).flat_map(|n| story(&format!("S{n}"), "A part", Vec::new()));
        journal(events.collect())
            .into_iter()
            .for_each(|record| folded.apply(record));
        let past = past(&running(), &folded, &clock());
        let list = |name: &str| past[name].as_array().unwrap();
        assert_eq!(list("steps").len(), STEPS_SHOWN);
        assert_eq!(&past["whole"]["steps"], &json!(2002));
        let costs = past["whole"]["costs"].as_array().unwrap();
        assert!(costs.len() <= COST_POINTS);
        assert_eq!(costs.last().unwrap()["usd"], 1001.0);
        assert_eq!(list("news")[0]["text"], "S1000: done, in commit commit-S10");
    }
}
