//! What Composer's scripts and Deno's tasks run.

use serde_json::Value;

use super::ShellCall;
use crate::detect::folder::Folder;

pub fn deno_settings(folder: &Folder) -> Option<Value> {
    folder
        .first(&["deno.json", "deno.jsonc"])
        .map(|file| folder.json(file))
}

/// Returns what `deno task` starts.
pub fn deno(call: &ShellCall) -> Vec<String> {
    let operands = ralph_shell::operands(call.arguments(), &[]);
    let (["task", name, ..], Some(settings)) = (&operands[..], deno_settings(&call.folder)) else {
        return Vec::new();
    };
    ralph_shell::task_lines(&settings["tasks"][name])
}

/// Returns what a Composer script runs.
pub fn composer(call: &ShellCall) -> Vec<String> {
    let operands = ralph_shell::operands(call.arguments(), &[]);
    let name = operands
        .into_iter()
        .find(|word| !matches!(*word, "run" | "run-script"))
        .unwrap_or_default();
    ralph_shell::task_lines(&call.folder.json("composer.json")["scripts"][name])
}
