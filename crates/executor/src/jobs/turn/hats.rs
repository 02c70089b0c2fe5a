//! A hat's turn: the notes that it keeps, and what its prompt says beyond any worker's.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use ralph_files::state_files::MEMORIES;
use ralph_model::hats::{COORDINATOR, Hat, Hats, Message};
use ralph_model::settings::AgentSpec;
use ralph_model::{Event, text};
use serde_json::{Value, json};

use crate::blocking;
use crate::decide::{Assignment, Brief};
use crate::jobs::{Context, report_unread, turn};
use crate::workflow::Cue;

/// Where hats keep memories and tasks, and by default their scratchpad.
const NOTES_DIR: &str = ".ralph/agent";
const SCRATCHPAD_BYTES: usize = 10_000;
/// A prompt shows this many of a hat's events, the latest, and their payloads share these bytes.
const MESSAGES_SHOWN: usize = 24;
const PAYLOADS_BYTES: usize = 34_000;

pub async fn turn(
    cx: &Arc<Context>,
    agent: AgentSpec,
    work: Assignment,
    brief: Brief,
) -> Result<Vec<Event>> {
    let before = cx.with_workdir(|cx, workdir| {
        workdir.checkout.leave_alone(&scratchpads(cx))?;
        for folder in scratchpads(cx).iter().filter_map(|file| file.parent()) {
            fs::create_dir_all(cx.dir.join(folder)).ok();
        }
        Ok(stamps(cx))
    });
    let before = before.await?;
    let mut events = turn::implement(cx, agent, work, brief).await?;
    let cx = cx.clone();
    if blocking(move || Ok(stamps(&cx))).await? != before {
        events.insert(0, Event::HatTookNotes);
    }
    Ok(events)
}

fn scratchpads(cx: &Context) -> Vec<PathBuf> {
    cx.settings
        .hats
        .iter()
        .flat_map(Hats::all)
        .filter_map(|hat| hat.scratchpad.clone())
        .collect()
}

/// What tells whether a note has been written.
fn stamps(cx: &Context) -> Vec<(PathBuf, u64, Option<SystemTime>)> {
    let others = fs::read_dir(cx.dir.join(NOTES_DIR))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    // Hats that only remember things have not moved the work on.
    let mut stamps: Vec<_> = others
        .filter(|path| !path.ends_with(MEMORIES))
        .chain(scratchpads(cx).into_iter().map(|file| cx.dir.join(file)))
        .filter_map(|path| {
            path.metadata()
                .ok()
                .map(|file| (path, file.len(), file.modified().ok()))
        })
        .collect();
    stamps.sort();
    stamps
}

/// The `hat` of a prompt.
pub fn described(cx: &Context, hats: &Hats, cue: &Cue) -> Value {
    let hat = hats.get(&cue.hat);
    let unshown = cue.messages.len().saturating_sub(MESSAGES_SHOWN);
    let messages = &cue.messages[unshown..];
    let topics = hats
        .topics_of(hat)
        .map(|topic| json!({ "topic": topic, "leads_to": leads_to(hats, hat, topic) }));
    let scratchpad = hat
        .scratchpad
        .as_ref()
        .map(|path| json!({ "path": path, "text": tail(cx, &cx.dir.join(path)) }));
    let others = hats
        .listed
        .iter()
        .filter(|_| hat.id == COORDINATOR)
        .map(|other| {
            let had = cue.activations.get(&other.id).copied().unwrap_or_default();
            let is_spent = other.max_activations.is_some_and(|most| had >= most);
            json!({ "id": other.id, "description": other.description, "is_spent": is_spent })
        });
    json!({
        "id": hat.id,
        "name": hat.name,
        "description": hat.description,
        "instructions": hat.instructions,
        "is_built_in": hats.is_built_in(hat),
        "others": others.collect::<Vec<_>>(),
        "events": messages.iter().map(|message| event(message, PAYLOADS_BYTES / messages.len())).collect::<Vec<_>>(),
        "earlier_events": unshown,
        "withheld": cue.withheld,
        "trail": cue.trail,
        "topics": topics.collect::<Vec<_>>(),
        "default_publishes": hat.default_publishes,
        "may_complete": hats.may_publish(hat, &hats.promise),
        "still_required": Vec::from_iter(hats.required_events.iter().filter(|topic| !cue.published.contains(*topic))),
        "promised": cue.promised,
        "gated": !hat.skips_gates || cue.promised,
        "inherits_work": cue.inherits_work,
        "scratchpad": scratchpad,
        "specs_dir": hats.specs_dir.as_ref().filter(|dir| cx.dir.join(dir).is_dir()),
    })
}

fn event(message: &Message, bytes: usize) -> Value {
    let Message {
        signal,
        hat,
        gates,
        judges,
    } = message;
    let passed: Vec<_> = gates
        .iter()
        .flat_map(|gates| &gates.passed)
        .chain(judges)
        .collect();
    json!({
        "topic": signal.topic,
        "payload": text::head(&signal.payload, bytes),
        "is_cut": signal.payload.len() > bytes,
        "from": hat,
        "passed": passed,
    })
}

fn leads_to(hats: &Hats, from: &Hat, topic: &str) -> String {
    match hats.reached_by(topic, Some(&from.id)).as_slice() {
        _ if topic == hats.promise => "ends the run as done".to_owned(),
        [] if topic.ends_with(".blocked") => {
            "ends the run as blocked, for a person to look at".to_owned()
        }
        [] => format!("wakes the {COORDINATOR}"),
        takers => format!("wakes {}", text::some_of(takers)),
    }
}

fn tail(cx: &Context, path: &Path) -> Option<String> {
    // Opening a pipe would wait for ever.
    path.is_file()
        .then(|| ralph_files::encoding::read_tail(path, SCRATCHPAD_BYTES))?
        .inspect_err(|error| report_unread(cx, path, error))
        .ok()
}
