//! Restores a gate's settings key by key in TOML and INI files, which also list dependencies.

mod entries;

use ralph_files::paths;
use regex::regex;

use self::entries::SettingsEntry;
use crate::attempt::{AttemptFiles, Side};
use crate::trace::LazyTrace;

/// How a key affects the gates.
#[derive(PartialEq)]
enum KeyEffect {
    /// A setting that tests may need. A new one stays, and a changed one is restored.
    Setup,
    /// A setting that chooses which tests run or what a failure is, so even a new one is removed.
    Narrowing,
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

fn is_run(trace: &LazyTrace, linter: &str) -> bool {
    trace
        .programs
        .iter()
        .chain(&trace.named)
        .any(|word| paths::name(word).starts_with(linter))
}

/// Whether this file is all settings of a linter that a gate runs.
pub fn is_linter_config(trace: &LazyTrace, path: &str) -> bool {
    let name = regex!(
        r"^\.?([a-z0-9]+?)(rc|ignore|\.?config\.\w+|rc\.\w+|([-_]baseline|_todo)?(\.dist)?\.(toml|ini|ya?ml|jsonc?|xml|neon|conf)(\.dist)?)?$"
    );
    let found = name.captures(paths::name(path));
    found.is_some_and(|found| LINTERS.contains(&&found[1]) && is_run(trace, &found[1]))
}

/// Whether this file is all settings of a test runner for Ruby or PHP.
pub fn is_runner_config(path: &str) -> bool {
    regex!(r"^(\.rspec|phpunit(\.dist)?\.xml(\.dist)?)$").is_match(paths::name(path))
}

fn effect(trace: &LazyTrace, path: &str, entry: &SettingsEntry) -> Option<KeyEffect> {
    let table = &entry.section.path;
    let setting = format!("{table}.{}", entry.key.as_ref()?);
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
        return Some(KeyEffect::Narrowing);
    }
    (setup.is_match(&setting) || linter.is_some_and(|linter| is_run(trace, linter)))
        .then_some(KeyEffect::Setup)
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

/// Splits two versions of a file in the same way, so that their entries can be compared.
fn parse_both(path: &str, old: &str, new: &str) -> (Vec<SettingsEntry>, Vec<SettingsEntry>) {
    let is_toml = matches!(paths::extension(path), "toml" | "");
    if is_toml && let Some(both) = entries::from_toml(old).zip(entries::from_toml(new)) {
        return both;
    }
    let continues: fn(&str, &str) -> bool = if is_toml {
        |entry, _| entries::is_unfinished_toml(entry)
    } else {
        |_, line| line.starts_with([' ', '\t'])
    };
    (
        entries::from_lines(old, continues),
        entries::from_lines(new, continues),
    )
}

/// Returns the file with the gates' settings as they were, if they differ.
pub fn restore(attempt: &AttemptFiles, trace: &LazyTrace, path: &str) -> Option<String> {
    let is_new_crate = paths::name(path) == "Cargo.toml" && attempt.added(path);
    if !holds_settings(path) || is_new_crate {
        return None;
    }
    let old_text = attempt.text(Side::Before, path).unwrap_or_default();
    let new_text = attempt.text(Side::After, path);
    let (old, mut new) = parse_both(path, &old_text, new_text.as_deref().unwrap_or_default());
    let affects_gates = |entry: &SettingsEntry| effect(trace, path, entry).is_some();
    if new_text.is_none() {
        return (paths::name(path) != "Cargo.toml" && old.iter().any(affects_gates))
            .then_some(old_text);
    }
    let is_same_key =
        |a: &SettingsEntry, b: &SettingsEntry| a.section == b.section && a.key == b.key;
    let value = |entry: &SettingsEntry| entry.text.replace([' ', '\t', '\n', ',', '\'', '"'], "");

    // A new target of a crate may be set up in any way.
    let is_new_target = |entry: &SettingsEntry| {
        let name = entry.section.name.as_deref();
        attempt
            .paths()
            .any(|file| attempt.added(file) && Some(paths::stem(file)) == name)
    };
    let count = new.len();
    new.retain(|it| {
        effect(trace, path, it) != Some(KeyEffect::Narrowing)
            || is_new_target(it)
            || old.iter().any(|old| is_same_key(old, it))
    });
    let mut differs = new.len() < count;

    for entry in old.iter().filter(|entry| affects_gates(entry)) {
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
