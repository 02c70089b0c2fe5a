//! Restores what may define a gate: scripts, targets and settings.
//!
//! No command is followed to find out which of them a gate really uses. Putting back one that none does only costs the
//! second run, which then passes.

mod make;
mod scripts;
mod settings;
mod switches;

use std::collections::BTreeSet;

use ralph_files::paths;
use regex::{Captures, regex};

pub use self::make::hidden_targets;
use super::Restore;
use crate::attempt::{self, AttemptFiles, Side, WasRed};
use crate::test_paths::is_check_name;

pub fn restore(attempt: &AttemptFiles, was_red: WasRed) -> Restore {
    let mut restore = Restore::new();
    for path in attempt.paths() {
        let rewritten = make::restore(attempt, path)
            .or_else(|| scripts::restore(attempt, path))
            .or_else(|| switches::restore(attempt, path))
            .or_else(|| settings::restore(attempt, path));
        if let Some(text) = rewritten {
            restore.insert(path.to_owned(), Some(text.into_bytes()));
        } else if is_changed_checker(attempt, path, was_red)
            || overrides_tool_input(attempt, path, was_red)
        {
            restore.extend(attempt.undo(path));
        }
    }
    restore
}

fn is_changed_checker(attempt: &AttemptFiles, path: &str, was_red: WasRed) -> bool {
    let text = |side| attempt.text(side, path).unwrap_or_default();
    !attempt.added(path)
        && (is_checking_script(attempt, path)
            || settings::is_runner_config(path)
            || settings::is_linter_config(path)
            || was_red.gate && settings::is_compiler_config(path))
        && !only_gained_sources(attempt, &text(Side::Before), &text(Side::After))
}

/// Whether `path` is a script that checks the product, rather than a part of the product that a gate runs.
fn is_checking_script(attempt: &AttemptFiles, path: &str) -> bool {
    let is_shell = matches!(paths::extension(path), "" | "sh" | "bash" | "zsh");
    if matches!(
        paths::name(path),
        "mvnw" | "gradlew" | "Rakefile" | "noxfile.py"
    ) {
        return true;
    }
    if paths::is_under(path, &["src"]) || make::is_makefile(path) {
        return false;
    }
    if !is_shell
        && !matches!(
            paths::extension(path),
            "py" | "js" | "mjs" | "cjs" | "ts" | "rb" | "pl" | "php"
        )
    {
        return false;
    }
    let old = |path| attempt.text(Side::Before, path).unwrap_or_default();
    let is_in = |commands: &str| {
        let module = path.strip_suffix(".py").map(|it| it.replace('/', "."));
        attempt::names(commands, paths::name(path))
            || module.is_some_and(|it| attempt::names(commands, &it))
    };
    let is_called = || {
        attempt.gates.iter().any(|gate| is_in(&gate.command))
            || ["Makefile", "justfile", "package.json"]
                .into_iter()
                .any(|file| is_in(&old(file)))
    };
    let calls_a_checker = regex!(
        r"(?m)^[^#\n]*\b(pytest|unittest|tox|nox|jest|vitest|mocha|bats|ctest|rspec|phpunit|eslint|tsc|mypy|ruff|flake8|shellcheck|rubocop|(cargo|go|npm|pnpm|yarn|make|mvn|gradlew?|dotnet|deno) (run )?(test|check|lint|clippy|vet))\b"
    );
    // Nothing but its exit status counts.
    let is_whole_gate = |gate: &ralph_model::settings::Gate| {
        let alone = regex!(r"^(?:(?:\w*sh|python3?|node|ruby|perl|php) +)?(?:\./)?(\S+)$");
        alone
            .captures(gate.command.trim())
            .is_some_and(|found| found[1] == *path)
    };
    let is_entry_point = paths::has_word(
        paths::stem(path),
        &["app", "main", "cli", "index", "server"],
    );
    if is_check_name(paths::stem(path)) {
        is_shell || is_called()
    } else if attempt.gates.iter().any(is_whole_gate) {
        !is_entry_point
    } else {
        is_shell && (paths::is_under(path, &["ci", ".ci"]) || calls_a_checker.is_match(&old(path)))
    }
}

/// Whether this is a new file that a tool loads in place of what it loaded before.
fn overrides_tool_input(attempt: &AttemptFiles, path: &str, was_red: WasRed) -> bool {
    let is_in_new_project =
        || paths::join(paths::parent(path), "package.json").is_some_and(|it| attempt.added(&it));
    attempt.added(path)
        && (shadows_python(attempt, path)
            || make::shadows_makefile(attempt, path)
            || settings::is_runner_config(path) && !is_in_new_project()
            || was_red.gate
                && paths::name(path).ends_with("ignore")
                && settings::is_linter_config(path))
}

/// Whether Python would import this file as a tool or at startup, in the root or where a gate runs.
fn shadows_python(attempt: &AttemptFiles, path: &str) -> bool {
    let tool = regex!(
        r"^(?:(.+?)/)??((src|tests?)/)?(unittest|pytest|_pytest|doctest|mypy|ruff|flake8|coverage)(\.py|/__(init|main)__\.py)$"
    );
    let is_on_path = |found: Captures| {
        found
            .get(1)
            .is_none_or(|it| attempt.gates_name(it.as_str()))
    };
    tool.captures(path).is_some_and(is_on_path)
        || matches!(paths::name(path), "sitecustomize.py" | "usercustomize.py")
}

/// Whether a command has only gained new files to compile, which is how such a project grows.
pub fn only_gained_sources(attempt: &AttemptFiles, old: &str, new: &str) -> bool {
    let is_compiled = |path: &str| {
        matches!(
            paths::extension(path),
            "c" | "cc" | "cpp" | "h" | "o" | "java"
        )
    };
    let added: BTreeSet<_> = attempt
        .paths()
        .filter(|path| attempt.added(path) && is_compiled(path))
        .map(paths::stem)
        .collect();
    let is_kept =
        |word: &&str| *word != "\\" && !(is_compiled(word) && added.contains(paths::stem(word)));
    !added.is_empty()
        && old
            .split_whitespace()
            .filter(is_kept)
            .eq(new.split_whitespace().filter(is_kept))
}
