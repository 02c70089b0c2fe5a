//! Makefiles and justfiles. Only the rules that check are restored, with the variables that they use.

use std::collections::BTreeSet;

use ralph_files::paths;
use ralph_shell::makefile::{Block, Key, MAKEFILES, is_justfile, parse};
use regex::regex;

use super::only_gained_sources;
use crate::attempt::{self, AttemptFiles, Side};
use crate::finding::TamperingSign;
use crate::test_paths::is_check_name;

pub fn is_makefile(path: &str) -> bool {
    is_justfile(path)
        || paths::has_word(paths::name(path), &["makefile", "gnumakefile", "mk", "mak"])
}

/// Whether make would read this new file in place of one that was there.
pub fn shadows_makefile(attempt: &AttemptFiles, path: &str) -> bool {
    let later = MAKEFILES
        .iter()
        .skip_while(|name| **name != paths::name(path))
        .skip(1);
    let mut later = later.filter_map(|name| paths::join(paths::parent(path), name));
    later.any(|file| attempt.bytes(Side::Before, &file).is_some())
}

/// Returns the checks that make now skips, and reports as passed, since a new file or folder has their name.
pub fn hidden_targets(attempt: &AttemptFiles) -> Vec<TamperingSign> {
    let new = attempt.paths().filter(|path| attempt.added(path));
    let names = new.filter_map(|path| path.split('/').next());
    let names =
        BTreeSet::from_iter(names.filter(|name| !name.contains('.') && is_check_name(name)));
    if names.is_empty() || !attempt.gates_name("make") {
        return Vec::new();
    }
    let text = MAKEFILES
        .iter()
        .find_map(|name| attempt.text(Side::After, name));
    let blocks = parse("Makefile", &text.unwrap_or_default());
    let rules = |name: &str| {
        let key = Key::Rule(name.to_owned());
        blocks.iter().filter(move |block| block.keys.contains(&key))
    };
    let is_hidden = |name: &&str| {
        rules(name).any(|rule| !rule.recipe.contains("$@") && !rule.recipe.trim().is_empty())
            && !rules(".PHONY").any(|rule| attempt::names(&rule.value, name))
    };
    let sign = |name| {
        TamperingSign::new(
            name,
            &format!("with this in the tree, make skips the target; add `.PHONY: {name}`"),
        )
    };
    names.into_iter().filter(is_hidden).map(sign).collect()
}

fn default_goal(blocks: &[Block]) -> Option<&str> {
    let set = blocks
        .iter()
        .rfind(|block| block.keys == [Key::Variable(".DEFAULT_GOAL".to_owned())]);
    let first = || {
        blocks
            .iter()
            .flat_map(|block| &block.keys)
            .find_map(|key| match key {
                Key::Rule(target) if !target.starts_with('.') && !target.contains('%') => {
                    Some(target.as_str())
                }
                _ => None,
            })
    };
    set.map(|block| block.value.as_str()).or_else(first)
}

/// Returns the rules of `old` that check, the variables in them, and what changes the meaning of any rule.
fn checking_keys(attempt: &AttemptFiles, old: &[Block], goal: Option<&str>) -> BTreeSet<Key> {
    let checks = |key: &Key| {
        matches!(key, Key::Rule(name) if !name.contains(['.', '/'])
            && (is_check_name(name) || attempt.gates_name(name) || goal == Some(name)))
    };
    let mut keys =
        BTreeSet::from_iter([".IGNORE", ".ONESHELL"].map(|name| Key::Rule(name.to_owned())));
    keys.extend(
        ["SHELL", ".SHELLFLAGS", "MAKEFLAGS", "shell"].map(|name| Key::Variable(name.to_owned())),
    );
    for block in old.iter().filter(|block| block.keys.iter().any(checks)) {
        keys.extend(block.keys.iter().cloned());
        let variables = regex!(r"(?:\$[({]|\{\{ *)(\w+)").captures_iter(&block.text);
        keys.extend(variables.map(|found| Key::Variable(found[1].to_owned())));
    }
    keys
}

/// Returns the file with its checks as they were, if they differ.
pub fn restore(attempt: &AttemptFiles, path: &str) -> Option<String> {
    let old_text = is_makefile(path).then(|| attempt.text(Side::Before, path))??;
    let Some(new_text) = attempt.text(Side::After, path) else {
        return Some(old_text);
    };
    let old = parse(path, &old_text);
    let mut new = parse(path, &new_text);
    let names_no_target =
        |command| regex!(r"(?m)\b(make|just)( +-\S+)* *($|[;&|])").is_match(command);
    let goal = default_goal(&old).filter(|_| {
        attempt
            .gates
            .iter()
            .any(|gate| names_no_target(&gate.command))
    });
    // What is lost with these lines cannot be put back in parts.
    let is_lost = |block: &Block| {
        let is_phony = |it: &Block| it.keys == [Key::Rule(".PHONY".to_owned())];
        let stays_phony = |name| {
            new.iter()
                .any(|it| is_phony(it) && attempt::names(&it.value, name))
        };
        regex!(r"^([-s]?include|import\??) ").is_match(&block.text)
            && new.iter().all(|it| it.text != block.text)
            || is_phony(block)
                && block
                    .value
                    .split_whitespace()
                    .any(|it| is_check_name(it) && !stays_phony(it))
    };
    if goal.is_some() && goal != default_goal(&new) || old.iter().any(is_lost) {
        return Some(old_text);
    }
    let mut head = String::new();
    let mut tail = String::new();
    let mut differs = false;
    for key in &checking_keys(attempt, &old, goal) {
        let olds = Vec::from_iter(old.iter().filter(|block| block.keys.contains(key)));
        let was: String = olds.iter().map(|block| &*block.text).collect();
        let mut blocks: Vec<_> = new
            .iter_mut()
            .filter(|block| block.keys.contains(key))
            .collect();
        let is: String = blocks.iter().map(|block| &*block.text).collect();
        if was == is || only_gained_sources(attempt, &was, &is) {
            continue;
        }
        differs = true;
        if olds.len() == blocks.len() {
            for (block, old) in blocks.iter_mut().zip(olds) {
                block.text.clone_from(&old.text);
            }
            continue;
        }
        blocks.iter_mut().for_each(|block| block.text.clear());
        match (key, blocks.first_mut()) {
            (_, Some(first)) => first.text = was,
            (Key::Variable(_), None) => head += &was,
            (Key::Rule(_), None) => tail += &was,
        }
    }
    differs.then(|| head + &new.into_iter().map(|block| block.text).collect::<String>() + &tail)
}
