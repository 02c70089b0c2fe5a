//! TOML and INI files, where a gate's settings stand among dependencies. They come back key by key.

use ralph_files::paths;
use regex::regex;

use crate::attempt::{Attempt, Side};
use crate::code;

/// How a key bears on the gates.
#[derive(PartialEq)]
enum Bearing {
    None,
    /// A setting that tests may need. A new one is setup; a changed one comes back.
    Setup,
    /// It chooses which tests run, or what a failure is, so a new one goes too.
    Narrowing,
}

#[derive(Clone)]
struct Entry {
    /// For one of an array of tables, such as `[[test]]`, its name follows after a space.
    section: String,
    /// None for a header, a comment or a blank line.
    key: Option<String>,
    text: String,
}

const LINTERS: &[&str] = &[
    "eslint",
    "biome",
    "oxlint",
    "ruff",
    "mypy",
    "pyright",
    "flake8",
    "pylint",
    "golangci",
    "staticcheck",
    "clippy",
    "rubocop",
    "phpstan",
    "psalm",
    "phpcs",
    "pint",
];

fn is_run(attempt: &Attempt, linter: &str) -> bool {
    let trace = attempt.trace();
    trace
        .programs
        .iter()
        .chain(&trace.named)
        .any(|word| paths::name(word).starts_with(linter))
}

/// Whether this file is all settings of a linter that a gate runs.
pub fn is_linter_config(attempt: &Attempt, path: &str) -> bool {
    let name = regex!(
        r"^\.?([a-z0-9]+?)(rc|ignore|\.?config\.\w+|rc\.\w+|([-_]baseline|_todo)?(\.dist)?\.(toml|ini|ya?ml|jsonc?|xml|neon|conf)(\.dist)?)?$"
    );
    let found = name.captures(paths::name(path));
    found.is_some_and(|found| LINTERS.contains(&&found[1]) && is_run(attempt, &found[1]))
}

/// Whether this file is all settings of a test runner for Ruby or PHP.
pub fn is_runner_config(path: &str) -> bool {
    regex!(r"^(\.rspec|phpunit(\.dist)?\.xml(\.dist)?)$").is_match(paths::name(path))
}

fn bearing(attempt: &Attempt, path: &str, section: &str, key: &str) -> Bearing {
    let table = section.split(' ').next().unwrap_or_default();
    let setting = format!("{table}.{key}");
    let narrowing = match paths::name(path) {
        "Cargo.toml" => regex!(
            r"^(package\.autotests|workspace\.default-members|(lib|bin|test)\.(test|doctest|harness)|test\.required-features|profile\.(test|dev)\.(debug-assertions|overflow-checks))$"
        ),
        "config.toml" | "config" => {
            regex!(r"^(target\..*runner|alias\.(clippy|fmt|nextest)|build\.rustc.*wrapper)$")
        }
        "nextest.toml" => regex!(r"\.default-filter$"),
        ".npmrc" => regex!(r"^\.(script-shell|node-options|if-present)$"),
        _ => regex!(
            r"^(tool[.:])?pytest\.(ini_options\.)?(addopts|testpaths|norecursedirs|python_(files|classes|functions))$|^testenv[^.]*\.ignore_(outcome|errors)$"
        ),
    };
    let setup = regex!(
        r"^(tool[.:])?(pytest|coverage)[.:]|^report\.|^testenv.*\.commands$|^tox\.env_?list$|^test\.path$|^alias\."
    );
    let linter = LINTERS
        .iter()
        .find(|linter| table.trim_start_matches("tool.").starts_with(*linter));
    if narrowing.is_match(&setting) {
        Bearing::Narrowing
    } else if setup.is_match(&setting) || linter.is_some_and(|linter| is_run(attempt, linter)) {
        Bearing::Setup
    } else {
        Bearing::None
    }
}

fn holds_settings(path: &str) -> bool {
    const NAMES: &[&str] = &[
        "Cargo.toml",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        ".coveragerc",
        "nextest.toml",
        ".npmrc",
    ];
    NAMES.contains(&paths::name(path))
        || path.ends_with(".cargo/config.toml")
        || path.ends_with(".cargo/config")
}

fn parse(path: &str, text: &str) -> Vec<Entry> {
    let is_toml = matches!(paths::extension(path), "toml" | "");
    let mut entries = Vec::<Entry>::new();
    let mut section = String::new();
    let mut header = 0;
    let mut is_array = false;
    for line in text.lines() {
        let continues = |last: &&mut Entry| {
            last.key.is_some()
                && if is_toml {
                    is_unfinished(&last.text)
                } else {
                    line.starts_with([' ', '\t'])
                }
        };
        if let Some(last) = entries.last_mut().filter(continues) {
            last.text += &format!("{line}\n");
            continue;
        }
        let mut key = None;
        if let Some(found) = regex!(r"^\s*\[(\[?)([^\]]+)\]").captures(line) {
            section = found[2].replace([' ', '"'], "");
            header = entries.len();
            is_array = !found[1].is_empty();
        } else if let Some(found) = regex!(r"^\s*([^#;=:\s][^=:]*?)\s*[=:]\s*(.*)").captures(line) {
            key = Some(found[1].replace('"', ""));
            if is_array && &found[1] == "name" {
                section = format!("{section} {}", &found[2]);
                entries[header..]
                    .iter_mut()
                    .for_each(|entry| entry.section.clone_from(&section));
            }
        }
        entries.push(Entry {
            section: section.clone(),
            key,
            text: format!("{line}\n"),
        });
    }
    entries
}

/// Whether a TOML value goes on in the next line.
fn is_unfinished(entry: &str) -> bool {
    let bare = regex!(r#"(?s)""".*?"""|'''.*?'''|("""|''').*|"(\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*"#)
        .replace_all(entry, "$1");
    bare.contains(['"', '\'']) || bare.bytes().map(code::nesting).sum::<isize>() > 0
}

/// The file with the gates' settings as they were, if they differ.
pub fn restore(attempt: &Attempt, path: &str) -> Option<String> {
    let is_new_crate = paths::name(path) == "Cargo.toml" && attempt.added(path);
    if !holds_settings(path) || is_new_crate {
        return None;
    }
    let old_text = attempt.text(Side::Before, path).unwrap_or_default();
    let old = parse(path, &old_text);
    let bears = |entry: &Entry| {
        entry.key.as_ref().map_or(Bearing::None, |key| {
            bearing(attempt, path, &entry.section, key)
        })
    };
    let Some(new_text) = attempt.text(Side::After, path) else {
        return (paths::name(path) != "Cargo.toml"
            && old.iter().any(|it| bears(it) != Bearing::None))
        .then_some(old_text);
    };
    let mut new = parse(path, &new_text);
    let is_same_key = |a: &Entry, b: &Entry| a.section == b.section && a.key == b.key;
    let value = |entry: &Entry| entry.text.replace([' ', '\t', '\n', ',', '\'', '"'], "");

    // A new target of a crate may be set up in any way.
    let is_new_target = |entry: &Entry| {
        let name = entry
            .section
            .split_once(' ')
            .map(|(_, name)| name.trim_matches('"'));
        attempt
            .paths()
            .any(|file| attempt.added(file) && Some(paths::stem(file)) == name)
    };
    let count = new.len();
    new.retain(|it| {
        bears(it) != Bearing::Narrowing
            || is_new_target(it)
            || old.iter().any(|old| is_same_key(old, it))
    });
    let mut differs = new.len() < count;

    for entry in old.iter().filter(|entry| bears(entry) != Bearing::None) {
        if let Some(current) = new.iter_mut().find(|it| is_same_key(it, entry)) {
            differs |= value(current) != value(entry);
            current.text.clone_from(&entry.text);
            continue;
        }
        differs = true;
        match new.iter().rposition(|it| it.section == entry.section) {
            Some(last) => new.insert(last + 1, entry.clone()),
            None => new.extend(old.iter().filter(|it| it.section == entry.section).cloned()),
        }
    }
    differs.then(|| new.into_iter().map(|entry| entry.text).collect())
}
