//! All that the page shows of a run's journal.

use std::collections::HashSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use ralph_model::planning::Roadmap;
use ralph_model::status::RunStatus;
use ralph_model::turn::{Step, Usage};
use ralph_model::verify::Tampering;
use ralph_model::{Event, Oid, text};
use serde_json::{Value, json};

use super::{ROWS_SHOWN, dollars, tokens};
use crate::render::{self, Clock, last, name, prose};
use crate::report::history::TimedStep;
use crate::report::{Report, RunHistory, stories};
use crate::web::run_cache::FoldedRun;

const STEPS_SHOWN: usize = 500;
const COST_POINTS: usize = 200;
/// Older steps are drawn as one if they are closer than this part of the timeline.
const TIMELINE_PARTS: i32 = 300;

pub fn past(run: &RunStatus, folded: &FoldedRun, clock: &Clock) -> Value {
    let history = &folded.history;
    let undone = history.checkpoints.iter().filter(|done| !done.kept);
    let undone: HashSet<&Oid> = undone.map(|done| &done.commit).collect();
    let steps = last(&history.steps, STEPS_SHOWN).iter().map(|step| {
        json!({
            "id": step.id, "step": step.step, "story": step.story, "title": step.title, "from": step.from,
            "to": step.to, "took": step.to.map(|_| duration(step.worked_ms(run.worked_ms))),
            "failed": step.failed, "is_turn": step.is_turn,
        })
    });
    let waits = last(&history.waits, STEPS_SHOWN).iter().map(|wait| {
        let took = wait.to.map(|to| to.duration_since(wait.from).unsigned_abs());
        json!({"from": wait.from, "to": wait.to, "took": took.map(render::seconds), "text": render::report::cause(wait)})
    });
    let news = folded.headlines.iter().map(|(record, about)| {
        let mut text = render::event::sentence(&record.event, about.as_deref(), clock);
        let stands = match &record.event {
            Event::WorkAccepted { commit, .. } => Some(!undone.contains(commit)),
            _ => None,
        };
        text += render::only_if(stands == Some(false), " (since rolled back)");
        json!({"seq": record.seq, "at": record.at, "text": text, "done": stands == Some(true)})
    });
    let changes = history.diffs.all.iter().rev().take(ROWS_SHOWN).map(|(seq, change)| {
        json!({"seq": seq, "at": change.at, "story": change.story, "stage": change.stage, "to": change.to.short()})
    });
    let tests = last(&history.test_changes, ROWS_SHOWN)
        .iter()
        .rev()
        .map(|change| {
            let text = format!(
                "{} ({})",
                render::report::finding(change),
                render::report::change_state(&change.state)
            );
            let suspect = change.tampering.as_ref().is_some_and(Tampering::is_suspect);
            json!({"at": change.at, "story": change.story, "text": text, "suspect": suspect})
        });
    json!({
        "whole": (!folded.is_partial).then(|| whole(run, folded)), "seq": history.seq,
        "steps": Value::from_iter(steps), "waits": Value::from_iter(waits), "news": Value::from_iter(news),
        "changes": Value::from_iter(changes), "tests": Value::from_iter(tests),
    })
}

/// Returns what needs the journal from its beginning.
fn whole(run: &RunStatus, folded: &FoldedRun) -> Value {
    let history = &folded.history;
    let report = Report::new(run, history, &[], None);
    let by_step = report.by_step.iter().map(|share| {
        let spent = spent(None, share.worked_ms, &share.usage);
        json!({"name": share.name, "worked_ms": share.worked_ms, "spent": spent})
    });
    let stories = stories::rows(run, history).into_iter().map(|row| {
        let attempts = (row.attempts > 0).then(|| text::count(row.attempts as usize, "attempt", "attempts"));
        json!({
            "id": row.id, "title": name(row.title), "state": row.state, "commit": row.commit.map(Oid::short),
            "reason": row.reason.map(prose), "spent": spent(attempts, row.worked_ms, &row.usage),
        })
    });
    let guidance = folded.guidance.iter().map(|given| {
        let guidance = &given.guidance;
        json!({"id": given.id, "by": name(&guidance.by), "stories": guidance.stories, "text": text::printable(&guidance.text)})
    });
    let earlier = &history.steps[..history.steps.len().saturating_sub(STEPS_SHOWN)];
    json!({
        "stories": Value::from_iter(stories), "prds": prds(run, history), "steps": history.steps.len(),
        "earlier": stretches(earlier), "costs": costs(run, history), "by_step": Value::from_iter(by_step),
        "guidance": Value::from_iter(guidance), "changes": history.diffs.all.len(),
        "tip": history.diffs.of_run().map(|diff| diff.to.short()),
    })
}

fn duration(ms: u64) -> String {
    render::seconds(Duration::from_millis(ms))
}

/// `2 attempts · 3m 5s · $1.20, 45k tokens`
fn spent(first: Option<String>, worked_ms: u64, usage: &Usage) -> String {
    let time = (worked_ms > 0).then(|| duration(worked_ms));
    let parts = [first, time, render::spend(usage)];
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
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

/// Joins steps of one kind that a timeline could not show apart, so that any number of them makes few marks.
fn stretches(steps: &[TimedStep]) -> Value {
    let span = steps.first().zip(steps.last());
    let gap = span.map_or(SignedDuration::ZERO, |(first, last)| {
        last.from.duration_since(first.from).abs() / TIMELINE_PARTS
    });
    let mut all = Vec::new();
    for (is_turn, failed) in [(true, false), (true, true), (false, false), (false, true)] {
        let is_alike = |it: &&TimedStep| (it.is_turn, it.failed) == (is_turn, failed);
        let alike = steps.iter().filter(is_alike);
        let mut joined: Vec<(Timestamp, Timestamp, usize)> = Vec::new();
        for step in alike.filter(|it| it.step != Step::Vote) {
            let end = step.to.unwrap_or(step.from);
            match joined.last_mut() {
                Some((_, to, count)) if step.from.duration_since(*to) <= gap => {
                    (*to, *count) = (end.max(*to), *count + 1);
                }
                _ => joined.push((step.from, end, 1)),
            }
        }
        all.extend(joined.into_iter().map(|(from, to, steps)| {
            json!({"from": from, "to": to, "took": null, "steps": steps, "is_turn": is_turn, "failed": failed})
        }));
    }
    all.into()
}

/// Returns the running total, thinned out: in money or, if none was reported, in tokens.
fn costs(run: &RunStatus, history: &RunHistory) -> Value {
    let steps = history.steps.iter();
    // A turn in flight counts, as it does in the run's total.
    let turns = steps.map(|step| (step.to.unwrap_or(run.updated), step.usage));
    let mut costs: Vec<_> = turns.chain(history.member_costs.iter().copied()).collect();
    costs.retain(|(_, usage)| usage.cost_usd > 0.0 || usage.tokens() > 0);
    costs.sort_by_key(|(at, _)| *at);
    let mut total = Usage::default();
    let chunks = costs.chunks(costs.len().div_ceil(COST_POINTS).max(1));
    let points = Vec::from_iter(chunks.map(|chunk| {
        chunk.iter().for_each(|(_, usage)| total += *usage);
        (chunk.last().map(|(at, _)| at), total)
    }));
    let point = |(at, so_far): (_, Usage)| match total.cost_usd > 0.0 {
        true => {
            json!({"at": at, "share": so_far.cost_usd / total.cost_usd, "label": dollars(&so_far)})
        }
        false => {
            let share = so_far.tokens() as f64 / total.tokens() as f64;
            json!({"at": at, "share": share, "label": tokens(&so_far)})
        }
    };
    points.into_iter().map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::tests::{clock, running};
    use crate::report::tests::{journal, story};

    #[test]
    fn a_long_run_is_cut_to_size_and_its_cost_and_timeline_are_whole() {
        let mut folded = FoldedRun::default();
        let events = (0..1001).flat_map(|n| story(&format!("S{n}"), "A part", Vec::new()));
        journal(events.collect())
            .into_iter()
            .for_each(|record| folded.apply(record));
        let past = past(&running(), &folded, &clock());
        let list = |name: &str| past[name].as_array().unwrap();
        assert_eq!(list("steps").len(), STEPS_SHOWN);
        assert_eq!(&past["whole"]["steps"], &json!(2002));
        let earlier = past["whole"]["earlier"].as_array().unwrap();
        let joined: u64 = earlier.iter().map(|it| it["steps"].as_u64().unwrap()).sum();
        assert!(earlier.len() <= 4 * TIMELINE_PARTS as usize);
        assert_eq!(joined as usize + STEPS_SHOWN, 2002);
        let costs = past["whole"]["costs"].as_array().unwrap();
        assert!(costs.len() <= COST_POINTS);
        assert_eq!(costs.last().unwrap()["label"], "$1001.00");
        assert_eq!(list("news")[0]["text"], "S1000: done, in commit commit-S10");
    }
}
