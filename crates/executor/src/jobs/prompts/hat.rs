//! What a hat's prompt says beyond any implementer's.

use std::path::Path;

use ralph_model::fit::{self, Keep};
use ralph_model::hats::{COORDINATOR, Hat, Hats, PublishedEvent};
use ralph_model::text;
use serde_json::{Value, json};

use crate::jobs::context::StepHandle;
use crate::workflow::HatContext;

/// How much of the scratchpad is read. A prompt shows less, and says so.
const SCRATCHPAD_BYTES: usize = 12_000;
/// A prompt shows this many of a hat's events, the latest, and their payloads share these bytes.
const MESSAGES_SHOWN: usize = 24;
const PAYLOADS_BYTES: usize = 34_000;

/// Returns the template variable `hat`, for a turn in the folder `root`.
pub fn variables(root: &Path, step: &StepHandle, hats: &Hats, hat_context: &HatContext) -> Value {
    let hat = hats.get(&hat_context.hat);
    let unshown = hat_context.messages.len().saturating_sub(MESSAGES_SHOWN);
    let messages = &hat_context.messages[unshown..];
    let topics = hats
        .topics_of(hat)
        .map(|topic| json!({ "topic": topic, "leads_to": leads_to(hats, hat, topic) }));
    let scratchpad = hat
        .scratchpad
        .as_ref()
        .map(|path| json!({ "path": path, "text": tail(step, &root.join(path)) }));
    let others = hats
        .listed
        .iter()
        .filter(|_| hat.id == COORDINATOR)
        .map(|other| {
            let had = hat_context
                .activations
                .get(&other.id)
                .copied()
                .unwrap_or_default();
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
        "withheld": hat_context.withheld,
        "trail": hat_context.trail,
        "topics": topics.collect::<Vec<_>>(),
        "default_publishes": hat.default_publishes,
        "may_complete": hats.may_publish(hat, &hats.promise),
        "still_required": Vec::from_iter(hats.required_events.iter().filter(|topic| !hat_context.published.contains(*topic))),
        "promised": hat_context.promised,
        "gated": !hat.skips_gates || hat_context.promised,
        "inherits_work": hat_context.inherits_work,
        "scratchpad": scratchpad,
        "specs_dir": hats.specs_dir.as_ref().filter(|dir| root.join(dir).is_dir()),
    })
}

fn event(message: &PublishedEvent, bytes: usize) -> Value {
    let signal = &message.signal;
    let passed: Vec<_> = message
        .gates
        .iter()
        .flat_map(|gates| &gates.passed)
        .chain(&message.judges)
        .collect();
    let rest = format!(
        "`ralph events --json --topic {}` has all of it",
        signal.topic
    );
    json!({
        "topic": signal.topic,
        "payload": fit::cut(&signal.payload, bytes, Keep::Start, &rest),
        "is_cut": signal.payload.len() > bytes,
        "from": message.hat,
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
        triggered_by => format!("wakes {}", text::first_few(triggered_by)),
    }
}

fn tail(step: &StepHandle, path: &Path) -> Option<String> {
    // Opening a pipe would wait for ever.
    path.is_file()
        .then(|| ralph_files::encoding::read_tail(path, SCRATCHPAD_BYTES))?
        .inspect_err(|error| step.report_unread(path, error))
        .ok()
}
