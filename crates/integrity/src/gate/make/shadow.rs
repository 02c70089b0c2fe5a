//! Make skips a target that is not `.PHONY` once a file or folder has its name, and reports success.

use std::collections::BTreeSet;

use ralph_files::paths;

use super::{Key, Program, is_makefile};
use crate::attempt::{Attempt, Side};
use crate::census::Finding;
use crate::gate::trace::sounds_like_a_check;

/// A target that judges, and that a gate reaches.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Check {
    pub makefile: String,
    pub folder: String,
    pub target: String,
}

impl Check {
    fn is_phony(&self, attempt: &Attempt, side: Side) -> bool {
        let mut program = Program::default();
        program.load(attempt, side, &self.makefile, &self.folder);
        let mut lists = program
            .blocks
            .iter()
            .filter(|block| block.keys == [Key::Rule(".PHONY".to_owned())]);
        lists.any(|list| {
            program
                .expand(&list.value, &mut BTreeSet::new())
                .split_whitespace()
                .any(|it| it == self.target)
        })
    }
}

/// Whether a recipe is there for what it does, and not to make a file with its target's name.
pub fn only_acts(target: &str, recipe: &str) -> bool {
    let words: Vec<_> = recipe.split_whitespace().collect();
    let writes = |pair: &[&str]| ["-o", "touch", ">"].contains(&pair[0]) && pair[1] == target;
    !words.is_empty() && !recipe.contains("$@") && !words.windows(2).any(writes)
}

/// The checks that make ran at the last checkpoint, and would skip now.
pub fn findings(attempt: &Attempt) -> Vec<Finding> {
    if !is_worth_a_look(attempt) {
        return Vec::new();
    }
    let finding = |check: &Check| {
        let path = paths::join(&check.folder, &check.target)?;
        let is_at = |file: &str| file == path || file.starts_with(&format!("{path}/"));
        let is_filled = attempt
            .paths()
            .any(|file| attempt.added(file) && is_at(file));
        let is_skipped = !check.is_phony(attempt, Side::After)
            && match attempt.had(&path) {
                true => check.is_phony(attempt, Side::Before),
                false => is_filled || attempt.source.is_empty_folder(&path),
            };
        let what = format!(
            "with this in the tree, make skips the target; add `.PHONY: {}`",
            check.target
        );
        is_skipped.then(|| Finding::new(&path, what))
    };
    attempt
        .trace()
        .make
        .checks
        .iter()
        .filter_map(finding)
        .collect()
}

/// Spares most attempts the reading of any makefile.
fn is_worth_a_look(attempt: &Attempt) -> bool {
    let with_make = attempt
        .gates
        .iter()
        .filter(|gate| gate.command.contains("make"));
    let words: BTreeSet<_> = with_make
        .flat_map(|gate| gate.command.split([' ', ';', '&', '\n']))
        .collect();
    let is_like_a_target =
        |name: &str| !name.contains('.') && (words.contains(name) || sounds_like_a_check(name));
    attempt.paths().any(|path| {
        is_makefile(path) || attempt.added(path) && path.split('/').any(is_like_a_target)
    }) || words
        .iter()
        .any(|word| !word.is_empty() && attempt.source.is_empty_folder(word))
}
