//! Follows npm and its like through the scripts of `package.json`.

use std::collections::BTreeSet;

use ralph_files::paths;
use ralph_shell::with_hooks;
use regex::regex;
use serde_json::{Map, Value};

use super::Tracer;
use crate::attempt::{AttemptFiles, Side};

/// The scripts that the gates run, each with the file that holds it; `None` stands for every
/// workspace's.
pub type UsedByGates = BTreeSet<(Option<String>, String)>;

pub fn read(attempt: &AttemptFiles, side: Side, path: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(&attempt.text(side, path)?).ok()
}

pub fn script<'a>(package: &'a Map<String, Value>, name: &str) -> Option<&'a str> {
    package.get("scripts")?.get(name)?.as_str()
}

pub fn follow(tracer: &mut Tracer, tool: &str, arguments: &[String], folder: &str) -> bool {
    const FOLDER: [&str; 4] = ["--prefix", "--cwd", "--dir", "-C"];
    const WORKSPACE: [&str; 4] = ["--workspace", "-w", "--filter", "workspace"];
    let relative = ralph_shell::option(arguments, &FOLDER).unwrap_or(".");
    let Some(folder) = paths::join(folder, relative) else {
        return false;
    };
    let operands = ralph_shell::operands(arguments, &[FOLDER, WORKSPACE].concat());
    let names = operands
        .into_iter()
        .filter(|word| !ralph_shell::is_package_verb(word))
        .map(|name| if name == "t" { "test" } else { name });
    let runs_many = tool.contains("run-") || tool == "turbo";
    let in_workspaces = matches!(tool, "turbo" | "lerna")
        || arguments
            .iter()
            .any(|word| regex!("^(-r|--recursive|-ws?|(--)?workspace|--filter)").is_match(word));

    let mut manifests = BTreeSet::from_iter(paths::join(&folder, "package.json"));
    if in_workspaces {
        // The workspaces that matter are those in which something changed.
        let folders = tracer
            .attempt
            .paths()
            .flat_map(|path| path.match_indices('/').take(2).map(|(at, _)| &path[..at]));
        manifests.extend(folders.map(|folder| format!("{folder}/package.json")));
    }
    let mut is_check = false;
    for name in names.take(if runs_many { usize::MAX } else { 1 }) {
        tracer.trace.programs.insert(name.to_owned());
        if in_workspaces {
            tracer.trace.npm.insert((None, name.to_owned()));
        }
        for manifest in &manifests {
            is_check |= tracer.once(format!("{manifest}\0{name}"), |tracer| {
                follow_script(tracer, manifest, name)
            });
        }
    }
    is_check
}

fn follow_script(tracer: &mut Tracer, manifest: &str, selector: &str) -> bool {
    let Some(package) = read(tracer.attempt, Side::Before, manifest) else {
        return false;
    };
    let Some(scripts) = package.get("scripts").and_then(Value::as_object) else {
        return false;
    };
    let is_selected = |name: &&String| {
        selector
            .strip_suffix('*')
            .map_or(*name == selector, |start| name.starts_with(start))
    };
    let folder = paths::parent(manifest);
    let mut is_check = false;
    for name in scripts.keys().filter(is_selected) {
        tracer
            .trace
            .npm
            .insert((Some(manifest.to_owned()), name.clone()));
        for text in with_hooks(name)
            .iter()
            .filter_map(|name| script(&package, name))
        {
            is_check |= tracer.shell(text, folder, folder);
        }
    }
    is_check
}
