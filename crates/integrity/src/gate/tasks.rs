//! Composer's scripts and Deno's tasks. Those that a gate reaches come back; the rest of their file stays.

use std::collections::BTreeSet;

use ralph_files::paths;
use serde_json::Value;

use super::trace::Tracer;
use crate::attempt::{Attempt, Side};

/// The tasks that the gates run, each after the file that holds it.
#[derive(Default)]
pub struct Reach(BTreeSet<(String, String)>);

/// The key under which a file of this name has its tasks.
fn table(path: &str) -> Option<&'static str> {
    match paths::name(path) {
        "composer.json" => Some("scripts"),
        "deno.json" | "deno.jsonc" => Some("tasks"),
        _ => None,
    }
}

fn read(attempt: &Attempt, side: Side, path: &str) -> Option<Value> {
    let json = jsonc_parser::parse_to_serde_value(&attempt.text(side, path)?, &Default::default());
    json.ok().filter(Value::is_object)
}

pub fn follow(tracer: &mut Tracer, tool: &str, arguments: &[String], folder: &str) -> bool {
    let operands = ralph_shell::operands(arguments, &[]);
    let Some(name) = operands
        .into_iter()
        .find(|word| !matches!(*word, "run" | "run-script" | "task"))
    else {
        return false;
    };
    let files: &[&str] = if tool == "deno" {
        &["deno.json", "deno.jsonc"]
    } else {
        &["composer.json"]
    };
    let mut judges = false;
    for path in files.iter().filter_map(|file| paths::join(folder, file)) {
        let Some((file, table)) = read(tracer.attempt, Side::Before, &path).zip(table(&path))
        else {
            continue;
        };
        tracer.trace.tasks.0.insert((path.clone(), name.to_owned()));
        let script = ralph_shell::task_lines(&file[table][name]).join("\n");
        judges |= tracer.once(format!("{path}\0{name}"), |tracer| {
            tracer.shell(&script, folder, folder)
        });
    }
    judges
}

/// The file with the gates' tasks as they were, if they differ.
pub fn restore(attempt: &Attempt, path: &str) -> Option<String> {
    let table = table(path)?;
    let old = read(attempt, Side::Before, path)?;
    let new = read(attempt, Side::After, path).unwrap_or_default();
    let reached = attempt
        .trace()
        .tasks
        .0
        .iter()
        .filter(|(file, _)| file == path)
        .map(|(_, name)| name);
    let changed: Vec<_> = reached
        .filter(|it| !old[table][it].is_null() && old[table][it] != new[table][it])
        .collect();
    if changed.is_empty() {
        return None;
    }
    if !new[table].is_object() {
        return attempt.text(Side::Before, path);
    }
    let mut restored = new;
    for name in changed {
        restored[table][name] = old[table][name].clone();
    }
    Some(format!("{restored:#}\n"))
}
