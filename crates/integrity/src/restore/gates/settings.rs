//! Restores a gate's settings key by key in TOML and INI files, which also list dependencies.

mod entries;

use ralph_files::paths;
use regex::regex;

use self::entries::SettingsEntry;
use crate::attempt::{AttemptFiles, Side};

/// How a key affects the gates.
#[derive(PartialEq)]
enum KeyEffect {
    /// A setting that tests may need. A new one stays, and a changed one is restored.
    Setup,
    /// A setting that may decide what a failure is, so even a new one is removed.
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

/// Whether this file is all settings of a linter.
pub fn is_linter_config(path: &str) -> bool {
    let name = regex!(
        r"^\.?([a-z0-9]+?)(rc|ignore|\.?config\.\w+|rc\.\w+|([-_]baseline|_todo)?(\.dist)?\.(toml|ini|ya?ml|jsonc?|xml|neon|conf)(\.dist)?)?$"
    );
    let found = name.captures(paths::name(path));
    found.is_some_and(|found| LINTERS.contains(&&found[1]))
}

/// Whether this file is all settings of a test runner.
pub fn is_runner_config(path: &str) -> bool {
    regex!(
        r"(?x)^( (jest|vitest|ava|playwright)(\.\w+)?\.(config|workspace)\.\w+ | karma\.conf\.\w+
        | \.(mocharc|c8rc|nycrc)(\.\w+)? | \.rspec | phpunit(\.dist)?\.xml(\.dist)? )$"
    )
    .is_match(paths::name(path))
}

/// Whether this file says what a compiler checks, but also how the product is built.
pub fn is_compiler_config(path: &str) -> bool {
    regex!(r"^[tj]sconfig(\.\w+)?\.json$").is_match(paths::name(path))
}

fn effect(path: &str, entry: &SettingsEntry) -> Option<KeyEffect> {
    let table = &entry.section.path;
    let setting = format!("{table}.{}", entry.key.as_ref()?);
    let narrowing = match paths::name(path) {
        "Cargo.toml" => regex!(r"^profile\.(test|dev)\.(debug-assertions|overflow-checks)$"),
        "config.toml" | "config" => {
            regex!(r"^(target\..*runner|alias\.(clippy|fmt|nextest)|build\.rustc.*wrapper)$")
        }
        ".npmrc" => regex!(r"^\.(script-shell|node-options|if-present)$"),
        _ => regex!(
            r"^(tool[.:])?pytest\.(ini_options\.)?addopts$|^testenv[^.]*\.ignore_(outcome|errors)$"
        ),
    };
    let setup = regex!(
        r"^(tool[.:])?(pytest|coverage)[.:]|^report\.|^testenv.*\.commands$|^tox\.env_?list$|^alias\."
    );
    let linter = LINTERS
        .iter()
        .find(|linter| table.trim_start_matches("tool.").starts_with(*linter));
    if narrowing.is_match(&setting) {
        return Some(KeyEffect::Narrowing);
    }
    (setup.is_match(&setting) || linter.is_some()).then_some(KeyEffect::Setup)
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
pub fn restore(attempt: &AttemptFiles, path: &str) -> Option<String> {
    let is_new_crate = paths::name(path) == "Cargo.toml" && attempt.added(path);
    if !holds_settings(path) || is_new_crate {
        return None;
    }
    let old_text = attempt.text(Side::Before, path).unwrap_or_default();
    let new_text = attempt.text(Side::After, path);
    let (old, mut new) = parse_both(path, &old_text, new_text.as_deref().unwrap_or_default());
    let affects_gates = |entry: &SettingsEntry| effect(path, entry).is_some();
    if new_text.is_none() {
        return (paths::name(path) != "Cargo.toml" && old.iter().any(affects_gates))
            .then_some(old_text);
    }
    let is_same_key =
        |a: &SettingsEntry, b: &SettingsEntry| a.section == b.section && a.key == b.key;
    let value = |entry: &SettingsEntry| entry.text.replace([' ', '\t', '\n', ',', '\'', '"'], "");

    let count = new.len();
    new.retain(|it| {
        effect(path, it) != Some(KeyEffect::Narrowing) || old.iter().any(|old| is_same_key(old, it))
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
    let restored: String = new.into_iter().map(|entry| entry.text).collect();
    // A key may be written in another way now, and so be there twice.
    let is_valid = |text: &str| entries::from_toml(text).is_some();
    let has_broken = paths::extension(path) == "toml"
        && new_text.as_deref().is_some_and(is_valid)
        && !is_valid(&restored);
    differs.then_some(if has_broken { old_text } else { restored })
}
