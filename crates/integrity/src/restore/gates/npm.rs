//! Restores the gates' scripts in `package.json`, and the settings of JavaScript runners.

use std::sync::LazyLock;

use ralph_files::paths;
use ralph_shell::with_hooks;
use regex::{Regex, regex};
use serde_json::{Map, Value};

use crate::attempt::{AttemptFiles, Side};
use crate::code::{self, Code};
use crate::language;
use crate::trace::LazyTrace;
use crate::trace::npm::{read, script};

/// The keys of `package.json` that are a runner's settings.
const RUNNERS: [&str; 5] = ["jest", "mocha", "ava", "c8", "nyc"];

/// The settings that choose which tests run, or what a failure is. New ones of any other kind are
/// just setup.
const NARROWING: &str = "testPathIgnorePatterns|modulePathIgnorePatterns|testMatch|testRegex|testNamePattern|roots|\
    testRunner|runner|testResultsProcessor|testFailureExitCode|dangerouslyIgnoreUnhandledErrors|\
    include|exclude|ignore|spec|grep|fgrep|invert|dry-run|dryRun|pass-on-failing-test-suite";

pub fn is_runner_config(path: &str) -> bool {
    regex!(
        r"^((jest|vitest|ava|playwright)(\.\w+)?\.(config|workspace)\.\w+|karma\.conf\.\w+|\.(mocharc|c8rc|nycrc)(\.\w+)?)$"
    )
    .is_match(paths::name(path))
}

/// Returns the file with what defines a gate as it was, if that differs.
pub fn restore(attempt: &AttemptFiles, trace: &LazyTrace, path: &str) -> Option<String> {
    let is_vite = paths::stem(path) == "vite.config";
    if paths::name(path) == "package.json" && !attempt.added(path) {
        restore_package(attempt, trace, path)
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
            disable_narrowing(&new)
        })
        .filter(|text| *text != new)
    } else {
        None
    }
}

/// Prefixes the narrowing keys with `_` so that runners ignore them, whether this is JSON, YAML or
/// a program.
fn disable_narrowing(settings: &str) -> String {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(
            r#"(?m)((?:^|[\s{{,])["']?)({NARROWING})(["']?\s*:)"#
        ))
        .expect("a valid pattern")
    });
    KEY.replace_all(settings, "${1}_$2$3").into()
}

/// Restores only the `test` part of Vite's settings, since the rest builds the product.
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
        None => disable_narrowing(new.get(span.clone()).unwrap_or_default()),
    };
    code::splice(new, vec![(span, replacement)])
}

fn restore_package(attempt: &AttemptFiles, trace: &LazyTrace, path: &str) -> Option<String> {
    let old = read(attempt, Side::Before, path)?;
    let used_names = trace
        .npm
        .iter()
        .filter(|(file, _)| file.as_deref().is_none_or(|file| file == path));
    // What `npm init` leaves is there to be replaced.
    let is_real =
        |name: &&String| script(&old, name).is_some_and(|text| !text.contains("no test specified"));
    let names: Vec<_> = used_names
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
