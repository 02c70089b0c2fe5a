//! Follows Composer's scripts and Deno's tasks.

use std::collections::BTreeSet;

use ralph_files::paths;
use serde_json::Value;

use super::Tracer;
use crate::attempt::{AttemptFiles, Side};

/// The tasks that the gates run, each after the file that holds it.
pub type UsedByGates = BTreeSet<(String, String)>;

/// Returns the key under which a file of this name has its tasks.
pub fn table(path: &str) -> Option<&'static str> {
    match paths::name(path) {
        "composer.json" => Some("scripts"),
        "deno.json" | "deno.jsonc" => Some("tasks"),
        _ => None,
    }
}

pub fn read(attempt: &AttemptFiles, side: Side, path: &str) -> Option<Value> {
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
    let mut is_check = false;
    for path in files.iter().filter_map(|file| paths::join(folder, file)) {
        let Some((file, table)) = read(tracer.attempt, Side::Before, &path).zip(table(&path))
        else {
            continue;
        };
        tracer.trace.tasks.insert((path.clone(), name.to_owned()));
        let script = ralph_shell::task_lines(&file[table][name]).join("\n");
        is_check |= tracer.once(format!("{path}\0{name}"), |tracer| {
            tracer.shell(&script, folder, folder)
        });
    }
    is_check
}
