//! Restores the scripts that check in `package.json`, `composer.json` and `deno.json`, and the settings of JavaScript
//! runners that share a file with the product's. The rest of each file stays.

use ralph_files::paths;
use ralph_shell::with_hooks;
use regex::regex;
use serde_json::{Map, Value};

use super::settings::is_runner_config;
use crate::attempt::{AttemptFiles, Side};
use crate::code::{self, Code};
use crate::language;
use crate::test_paths::is_check_name;

/// The keys of `package.json` that are a runner's or a linter's settings.
const TOOLS: [&str; 7] = [
    "jest",
    "mocha",
    "ava",
    "c8",
    "nyc",
    "eslintConfig",
    "eslintIgnore",
];

/// Returns the file with what defines a gate as it was, if that differs.
pub fn restore(attempt: &AttemptFiles, path: &str) -> Option<String> {
    match paths::name(path) {
        "package.json" | "composer.json" => restore_json(attempt, path, "scripts"),
        "deno.json" | "deno.jsonc" => restore_json(attempt, path, "tasks"),
        _ if paths::stem(path) == "vite.config" => restore_vite(attempt, path),
        _ => None,
    }
}

/// Restores only the `test` part of Vite's settings, since the rest builds the product.
fn restore_vite(attempt: &AttemptFiles, path: &str) -> Option<String> {
    let part = |text: &str| {
        let open = regex!(r"\btest\s*:\s*\{").find(text)?.end() - 1;
        let code = Code::new(text.to_owned(), language::of("vite.js")?.lexer);
        Some(open..code.close(open))
    };
    let (old, new) = (
        attempt.text(Side::Before, path)?,
        attempt.text(Side::After, path)?,
    );
    let was = part(&old).and_then(|span| old.get(span)).unwrap_or("{}");
    Some(code::splice(&new, vec![(part(&new)?, was.to_owned())])).filter(|text| *text != new)
}

fn restore_json(attempt: &AttemptFiles, path: &str, table: &str) -> Option<String> {
    let read = |side| -> Option<Map<String, Value>> {
        jsonc_parser::parse_to_serde_value(&attempt.text(side, path)?, &Default::default()).ok()
    };
    let old = read(Side::Before)?;
    let no_scripts = Map::new();
    let old_scripts = old
        .get(table)
        .and_then(Value::as_object)
        .unwrap_or(&no_scripts);
    // What `npm init` leaves is there to be replaced.
    let checks = old_scripts.iter().filter(|(name, script)| {
        (is_check_name(name) || attempt.gates_name(name))
            && !script.to_string().contains("no test specified")
    });
    let names = Vec::from_iter(checks.flat_map(|(name, _)| with_hooks(name)));
    let Some(new) = read(Side::After) else {
        return attempt
            .text(Side::Before, path)
            .filter(|_| !names.is_empty());
    };

    let mut restored = new.clone();
    for name in &names {
        let Value::Object(scripts) = restored.entry(table).or_insert_with(|| Map::new().into())
        else {
            return attempt.text(Side::Before, path);
        };
        put_back(scripts, old_scripts, name);
    }
    let has_moved = attempt
        .paths()
        .any(|file| attempt.added(file) && is_runner_config(file));
    if !names.is_empty() || has_moved {
        TOOLS
            .iter()
            .for_each(|tool| put_back(&mut restored, &old, tool));
    }
    (restored != new).then(|| format!("{:#}\n", Value::Object(restored)))
}

fn put_back(table: &mut Map<String, Value>, old: &Map<String, Value>, key: &str) {
    match old.get(key) {
        Some(value) => table.insert(key.to_owned(), value.clone()),
        None => table.shift_remove(key),
    };
}
