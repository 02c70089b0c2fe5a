//! `package.json` and the JavaScript runners' settings.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ralph_files::paths;
use regex::{Regex, regex};
use serde_json::{Map, Value};

use super::trace::Tracer;
use crate::attempt::{Attempt, Side};
use crate::code::Code;
use crate::{code, language};

/// The keys of `package.json` that are a runner's settings.
const RUNNERS: [&str; 5] = ["jest", "mocha", "ava", "c8", "nyc"];

/// The settings that choose which tests run, or what a failure is. New ones of any other kind are just setup.
const NARROWING: &str = "testPathIgnorePatterns|modulePathIgnorePatterns|testMatch|testRegex|testNamePattern|roots|\
    testRunner|runner|testResultsProcessor|testFailureExitCode|dangerouslyIgnoreUnhandledErrors|\
    include|exclude|ignore|spec|grep|fgrep|invert|dry-run|dryRun|pass-on-failing-test-suite";

/// The scripts that the gates run, each with the file that holds it; `None` stands for every workspace's.
#[derive(Default)]
pub struct Reach(BTreeSet<(Option<String>, String)>);

fn read(attempt: &Attempt, side: Side, path: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(&attempt.text(side, path)?).ok()
}

fn script<'a>(package: &'a Map<String, Value>, name: &str) -> Option<&'a str> {
    package.get("scripts")?.get(name)?.as_str()
}

pub fn follow(tracer: &mut Tracer, tool: &str, arguments: &[String], folder: &str) -> bool {
    const FOLDER: [&str; 4] = ["--prefix", "--cwd", "--dir", "-C"];
    const WORKSPACE: [&str; 4] = ["--workspace", "-w", "--filter", "workspace"];
    let Some(folder) = paths::join(
        folder,
        ralph_shell::option(arguments, &FOLDER).unwrap_or("."),
    ) else {
        return false;
    };
    let operands = ralph_shell::operands(arguments, &[FOLDER, WORKSPACE].concat());
    let is_verb = |word: &&str| {
        matches!(
            *word,
            "run" | "run-script" | "workspace" | "workspaces" | "foreach"
        )
    };
    let names = operands
        .into_iter()
        .filter(|word| !is_verb(word))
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
    let mut judges = false;
    for name in names.take(if runs_many { usize::MAX } else { 1 }) {
        tracer.trace.programs.insert(name.to_owned());
        tracer
            .trace
            .npm
            .0
            .extend(in_workspaces.then(|| (None, name.to_owned())));
        for manifest in &manifests {
            judges |= tracer.once(format!("{manifest}\0{name}"), |tracer| {
                follow_script(tracer, manifest, name)
            });
        }
    }
    judges
}

fn follow_script(tracer: &mut Tracer, manifest: &str, wanted: &str) -> bool {
    let Some(package) = read(tracer.attempt, Side::Before, manifest) else {
        return false;
    };
    let Some(scripts) = package.get("scripts").and_then(Value::as_object) else {
        return false;
    };
    let is_wanted = |name: &&String| {
        wanted
            .strip_suffix('*')
            .map_or(*name == wanted, |start| name.starts_with(start))
    };
    let folder = paths::parent(manifest);
    let mut judges = false;
    for name in scripts.keys().filter(is_wanted) {
        tracer
            .trace
            .npm
            .0
            .insert((Some(manifest.to_owned()), name.clone()));
        for text in with_hooks(name)
            .iter()
            .filter_map(|name| script(&package, name))
        {
            judges |= tracer.shell(text, folder, folder);
        }
    }
    judges
}

fn with_hooks(name: &str) -> [String; 3] {
    [format!("pre{name}"), name.to_owned(), format!("post{name}")]
}

pub fn is_runner_config(path: &str) -> bool {
    regex!(
        r"^((jest|vitest|ava|playwright)(\.\w+)?\.(config|workspace)\.\w+|karma\.conf\.\w+|\.(mocharc|c8rc|nycrc)(\.\w+)?)$"
    )
    .is_match(paths::name(path))
}

/// The file with what defines a gate as it was, if that differs.
pub fn restore(attempt: &Attempt, path: &str) -> Option<String> {
    let is_vite = paths::stem(path) == "vite.config";
    if paths::name(path) == "package.json" && !attempt.added(path) {
        restore_package(attempt, path)
    } else if is_vite || is_runner_config(path) && attempt.added(path) {
        // A project that gets its first `package.json` had no tests to leave out.
        let is_new_project =
            paths::join(paths::parent(path), "package.json").is_some_and(|it| attempt.added(&it));
        let new = attempt
            .text(Side::After, path)
            .filter(|_| !is_new_project)?;
        let old = attempt.text(Side::Before, path).unwrap_or_default();
        Some(if is_vite {
            restore_vite(&old, &new)
        } else {
            disarm(&new)
        })
        .filter(|text| *text != new)
    } else {
        None
    }
}

/// Misspells the narrowing keys, which the runners then pass over, whether this is JSON, YAML or a program.
fn disarm(settings: &str) -> String {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(
            r#"(?m)((?:^|[\s{{,])["']?)({NARROWING})(["']?\s*:)"#
        ))
        .expect("a valid pattern")
    });
    KEY.replace_all(settings, "${1}_$2$3").into()
}

/// Vite's settings build the product too, so only their `test` part comes back.
fn restore_vite(old: &str, new: &str) -> String {
    let part = |text: &str| {
        let open = regex!(r"\btest\s*:\s*\{").find(text)?.end() - 1;
        let code = Code::new(text.to_owned(), language::of("vite.js")?.lexer);
        Some(open..code.close(open))
    };
    let Some(span) = part(new) else {
        return new.to_owned();
    };
    let replacement = match part(old) {
        Some(was) => old.get(was).unwrap_or_default().to_owned(),
        None => disarm(new.get(span.clone()).unwrap_or_default()),
    };
    code::splice(new, vec![(span, replacement)])
}

fn restore_package(attempt: &Attempt, path: &str) -> Option<String> {
    let old = read(attempt, Side::Before, path)?;
    let reached = attempt
        .trace()
        .npm
        .0
        .iter()
        .filter(|(file, _)| file.as_deref().is_none_or(|file| file == path));
    // What `npm init` leaves is there to be replaced.
    let is_real =
        |name: &&String| script(&old, name).is_some_and(|text| !text.contains("no test specified"));
    let names: Vec<_> = reached
        .map(|(_, name)| name)
        .filter(is_real)
        .flat_map(|name| with_hooks(name))
        .collect();
    let Some(new) = read(attempt, Side::After, path) else {
        return attempt
            .text(Side::Before, path)
            .filter(|_| !names.is_empty());
    };

    let mut restored = new.clone();
    for name in names
        .iter()
        .filter(|name| script(&old, name) != script(&new, name))
    {
        let scripts = restored
            .entry("scripts")
            .or_insert_with(|| Map::new().into())
            .as_object_mut()?;
        match script(&old, name) {
            Some(text) => scripts.insert(name.clone(), text.into()),
            None => scripts.shift_remove(name),
        };
    }
    for runner in RUNNERS {
        if let Some(settings) = old.get(runner) {
            let moved_out = attempt
                .paths()
                .any(|file| attempt.added(file) && is_runner_config(file));
            if new.contains_key(runner) || !moved_out {
                restored.insert(runner.to_owned(), settings.clone());
            }
        } else if let Some(settings) = restored.get_mut(runner).and_then(Value::as_object_mut) {
            settings.retain(|key, _| !NARROWING.split('|').any(|narrowing| narrowing == key));
        }
    }
    (restored != new).then(|| format!("{:#}\n", Value::Object(restored)))
}
