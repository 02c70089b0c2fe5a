//! ralph-orchestrator's lifecycle hooks.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use ralph_model::hooks::{Hook, HookPoint};
use ralph_model::text::{self, shown};

use crate::error::{Placed, Result};
use crate::ralph_yml;
use crate::reader::Field;
use crate::yaml::{MapEntry, Value};

/// The events that can have hooks, in the order in which they happen.
const EVENTS: [(&str, HookPoint); 8] = [
    ("pre.loop.start", HookPoint::Start),
    ("post.loop.start", HookPoint::Start),
    ("pre.iteration.start", HookPoint::Iteration),
    ("post.iteration.start", HookPoint::Iteration),
    ("pre.loop.complete", HookPoint::Complete),
    ("post.loop.complete", HookPoint::Complete),
    ("pre.loop.error", HookPoint::Error),
    ("post.loop.error", HookPoint::Error),
];
const NEVER_HAPPEN: [&str; 4] = [
    "pre.plan.created",
    "post.plan.created",
    "pre.human.interact",
    "post.human.interact",
];
/// Whether each value of `on_error` blocks the run. A blocked run waits for `ralph resume`, so
/// `suspend` is the same.
const BLOCKS: [(&str, bool); 3] = [("warn", false), ("block", true), ("suspend", true)];
const TIMEOUT: Duration = Duration::from_secs(30);

pub fn read(field: &Field) -> Result<Placed<Vec<Hook>>> {
    let mut table = field.table()?;
    let enabled = table.read("enabled", Field::boolean)?;
    let mut defaults = table.open("defaults")?;
    let timeout = defaults
        .read("timeout_seconds", Field::seconds)?
        .unwrap_or(TIMEOUT);
    let mut events = table.open("events")?;
    let mut hooks = Vec::new();
    for (event, moment) in EVENTS {
        for item in events.take(event).iter().flat_map(Field::items) {
            hooks.push(hook(&item, event, moment, timeout)?);
        }
    }
    events.ignore(&NEVER_HAPPEN);
    events.finish()?;
    defaults.finish_leniently()?;
    table.finish_leniently()?;
    if enabled.is_none() && !hooks.is_empty() {
        field.warn("has no effect without `enabled: true`");
    }
    if enabled != Some(true) {
        hooks.clear();
    }
    Ok(field.placed(hooks))
}

fn hook(item: &Field, event: &str, moment: HookPoint, timeout: Duration) -> Result<Hook> {
    let mut table = item.table()?;
    let name = table.read("name", Field::text)?;
    let command = table.read_or_default("command", ralph_yml::command)?;
    let hook = Hook {
        name: text::line(&name.unwrap_or_else(|| command.join(" ")), 60),
        moment,
        event: event.to_owned(),
        command,
        cwd: table.read("cwd", Field::text)?.map(PathBuf::from),
        env: table.read_or_default("env", variables)?,
        blocks: table.read_or_default("on_error", |field| field.choice(&BLOCKS))?,
        timeout: table
            .read("timeout_seconds", Field::seconds)?
            .unwrap_or(timeout),
    };
    table.finish_leniently()?;
    if hook.command.first().is_none_or(String::is_empty) {
        return Err(item.error("has a hook with no `command`; add one"));
    }
    Ok(hook)
}

/// Reads variables as they are written. A `Table` would take `http_proxy` and `HTTP_PROXY` for one
/// key.
fn variables(field: &Field) -> Result<BTreeMap<String, String>> {
    let Value::Map(entries) = &field.node.value else {
        return Err(field.error("must be a table of `NAME: value`"));
    };
    let variable = |MapEntry { key, line, node }: &MapEntry| {
        let refusal = |cause: &str| {
            Field {
                line: *line,
                ..field.clone()
            }
            .error(format!("{cause} {}", shown(key)))
        };
        match &node.value {
            _ if key.is_empty() || key.contains(['=', '\0']) => {
                Err(refusal("cannot have a variable named"))
            }
            Value::Null => Ok((key.clone(), String::new())),
            Value::Text(value) if !value.contains('\0') => Ok((key.clone(), value.clone())),
            _ => Err(refusal(
                "needs plain text, in quotes if it has brackets, for",
            )),
        }
    };
    entries.iter().map(variable).collect()
}
