//! Follows `make` and `just` through their rules and variables.

use std::collections::{BTreeMap, BTreeSet};

use ralph_files::paths;
use ralph_shell::makefile::{Block, JUSTFILES, Key, MAKEFILES, is_justfile, parse};
use regex::regex;

use super::{Tracer, is_check_name};
use crate::attempt::{AttemptFiles, Side};

const MAX_RECIPE_BYTES: usize = 1 << 16;

/// What the gates use.
#[derive(Default)]
pub struct UsedByGates {
    /// For each file, the rules and variables that matter in it.
    pub keys: BTreeMap<String, BTreeSet<Key>>,
    /// For each file that is run without a target, the target that this means.
    pub goals: BTreeMap<String, String>,
    /// The files that would be preferred to those in use, if they existed.
    pub preferred: BTreeSet<String>,
    pub checks: BTreeSet<MakeCheck>,
}

pub fn is_makefile(path: &str) -> bool {
    is_justfile(path)
        || paths::has_word(
            paths::name(path),
            &["makefile", "gnumakefile", "mk", "mak", "make"],
        )
}

pub fn default_goal(blocks: &[Block]) -> Option<String> {
    let set = blocks
        .iter()
        .rfind(|block| block.keys == [Key::Variable(".DEFAULT_GOAL".to_owned())]);
    set.map(|block| block.value.clone()).or_else(|| {
        blocks
            .iter()
            .flat_map(|block| &block.keys)
            .find_map(|key| match key {
                Key::Rule(target) if !target.starts_with('.') && !target.contains('%') => {
                    Some(target.clone())
                }
                _ => None,
            })
    })
}

/// A makefile with all that it includes, and what is found to matter in them.
#[derive(Default)]
struct Makefile {
    files: Vec<String>,
    blocks: Vec<Block>,
    keys: BTreeSet<Key>,
    visited: BTreeMap<String, bool>,
    /// The targets that are checks and make no file.
    checks: Vec<String>,
}

impl Makefile {
    fn load(&mut self, attempt: &AttemptFiles, side: Side, path: &str, folder: &str) {
        if self.files.iter().any(|file| file == path) {
            return;
        }
        self.files.push(path.to_owned());
        for block in parse(path, &attempt.text(side, path).unwrap_or_default()) {
            let list = regex!(r"^(?:[-s]?include|import\??) +(.*)")
                .captures(&block.text)
                .map(|found| self.expand(&found[1], &mut BTreeSet::new()))
                .unwrap_or_default();
            for file in list
                .split_whitespace()
                .filter_map(|file| paths::join(folder, file.trim_matches(['"', '\''])))
            {
                self.load(attempt, side, &file, folder);
            }
            self.blocks.push(block);
        }
    }

    fn defining(&self, key: &Key) -> impl Iterator<Item = &Block> {
        self.blocks
            .iter()
            .filter(move |block| block.keys.contains(key))
    }

    fn expand(&self, text: &str, used: &mut BTreeSet<Key>) -> String {
        let reference = regex!(r"\$[({]([\w.-]+)[)}]|\{\{ *([\w-]+) *\}\}");
        let mut text = text.to_owned();
        for _ in 0..8 {
            let mut room = MAX_RECIPE_BYTES;
            let expanded = reference.replace_all(&text, |found: &regex::Captures| {
                let (_, [name]) = found.extract();
                let key = Key::Variable(name.to_owned());
                let value = self
                    .defining(&key)
                    .map(|block| block.value.trim_matches('"'))
                    .collect::<Vec<_>>()
                    .join(" ");
                used.insert(key);
                room = room.saturating_sub(value.len());
                match name {
                    "MAKE" => "make".to_owned(),
                    "CURDIR" => ".".to_owned(),
                    _ if room == 0 => String::new(),
                    _ => value,
                }
            });
            text = expanded.into_owned();
        }
        text.replace("$$", "$")
    }

    /// Follows a target, and returns whether it is a check. Its rules are recorded if it is one or
    /// a gate `asked` for it, but not if it only builds the product.
    fn follow(&mut self, tracer: &mut Tracer, target: &str, asked: bool, folder: &str) -> bool {
        let key = Key::Rule(target.to_owned());
        if !asked && let Some(&is_check) = self.visited.get(target) {
            return is_check;
        }
        self.visited.insert(target.to_owned(), false);
        let rules: Vec<_> = self
            .defining(&key)
            .map(|block| (block.value.clone(), block.recipe.clone()))
            .collect();
        let mut used = BTreeSet::from([key]);
        let mut is_check = is_check_name(target) && !target.contains(['.', '/']);
        for (prerequisites, recipe) in &rules {
            for prerequisite in self.expand(prerequisites, &mut used).split_whitespace() {
                is_check |=
                    self.visited.len() < 256 && self.follow(tracer, prerequisite, false, folder);
            }
            for line in self.expand(recipe, &mut used).replace("\\\n", " ").lines() {
                is_check |= tracer.shell(line, folder, folder);
            }
        }
        if !rules.is_empty() && (asked || is_check) {
            self.keys.extend(used);
        }
        if is_check
            && rules
                .iter()
                .any(|(_, recipe)| makes_no_file(target, recipe))
        {
            self.checks.push(target.to_owned());
        }
        self.visited.insert(target.to_owned(), is_check);
        is_check
    }
}

pub fn follow(tracer: &mut Tracer, tool: &str, arguments: &[String], folder: &str) -> bool {
    const FOLDER: [&str; 2] = ["-C", "--directory"];
    const FILE: [&str; 3] = ["-f", "--file", "--justfile"];
    let attempt = tracer.attempt;
    let relative = ralph_shell::option(arguments, &FOLDER).unwrap_or(".");
    let Some(folder) = paths::join(folder, relative) else {
        return false;
    };
    let usual = if tool == "just" { JUSTFILES } else { MAKEFILES };
    let names = ralph_shell::option(arguments, &FILE).map_or(usual.to_vec(), |file| vec![file]);
    let files: Vec<_> = names
        .iter()
        .filter_map(|name| paths::join(&folder, name))
        .collect();
    let Some(index) = files
        .iter()
        .position(|file| attempt.bytes(Side::Before, file).is_some())
    else {
        return false;
    };
    let file = &files[index];

    tracer.once(format!("{file}\0{arguments:?}"), |tracer| {
        let mut makefile = Makefile::default();
        makefile.load(attempt, Side::Before, file, &folder);
        let operands = ralph_shell::operands(arguments, &[&FOLDER[..], &FILE].concat());
        let mut targets: Vec<_> = operands
            .into_iter()
            .filter(|word| !word.contains('=') && word.parse::<u32>().is_err())
            .map(str::to_owned)
            .collect();
        if targets.is_empty()
            && let Some(goal) = default_goal(&makefile.blocks)
        {
            tracer.trace.make.goals.insert(file.clone(), goal.clone());
            targets.push(goal);
        }
        let mut is_check = false;
        for target in &targets {
            is_check |= makefile.follow(tracer, target, true, &folder);
        }
        if makefile.keys.is_empty() {
            return is_check;
        }
        let switches = [
            "SHELL",
            ".SHELLFLAGS",
            "MAKEFLAGS",
            "PYTEST_ADDOPTS",
            "GOFLAGS",
            "shell",
        ];
        makefile
            .keys
            .extend(switches.map(|name| Key::Variable(name.to_owned())));
        makefile
            .keys
            .extend([".IGNORE", ".ONESHELL"].map(|name| Key::Rule(name.to_owned())));
        // A new or changed fragment may be included by a pattern, or by a new line.
        let fragments = attempt
            .paths()
            .filter(|path| matches!(paths::extension(path), "mk" | "just"));
        let used = &mut tracer.trace.make;
        for path in makefile
            .files
            .into_iter()
            .chain(fragments.map(String::from))
        {
            let keys = used.keys.entry(path).or_default();
            keys.extend(makefile.keys.iter().cloned());
        }
        if tool != "just" {
            let check = |target| MakeCheck {
                makefile: file.clone(),
                folder: folder.clone(),
                target,
            };
            used.checks.extend(makefile.checks.into_iter().map(check));
        }
        used.preferred.extend(files[..index].to_vec());
        is_check
    })
}

/// A target that is a check, and that a gate reaches.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct MakeCheck {
    pub makefile: String,
    pub folder: String,
    pub target: String,
}

impl MakeCheck {
    pub fn is_phony(&self, attempt: &AttemptFiles, side: Side) -> bool {
        let mut makefile = Makefile::default();
        makefile.load(attempt, side, &self.makefile, &self.folder);
        makefile
            .blocks
            .iter()
            .filter(|block| block.keys == [Key::Rule(".PHONY".to_owned())])
            .any(|list| {
                makefile
                    .expand(&list.value, &mut BTreeSet::new())
                    .split_whitespace()
                    .any(|it| it == self.target)
            })
    }
}

/// Whether a recipe is there for what it does, and not to make a file with its target's name.
fn makes_no_file(target: &str, recipe: &str) -> bool {
    let words: Vec<_> = recipe.split_whitespace().collect();
    let writes = |pair: &[&str]| ["-o", "touch", ">"].contains(&pair[0]) && pair[1] == target;
    !words.is_empty() && !recipe.contains("$@") && !words.windows(2).any(writes)
}
