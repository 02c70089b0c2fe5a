//! Makefiles and justfiles. Only the rules and variables behind a gate are restored.

use ralph_files::paths;
use ralph_shell::makefile::{Block, Key, is_justfile, parse};
use regex::regex;

use super::only_gained_sources;
use crate::attempt::{AttemptFiles, Side};
use crate::trace::LazyTrace;
use crate::trace::make::{default_goal, is_makefile};

pub fn shadows_makefile(trace: &LazyTrace, path: &str) -> bool {
    is_makefile(path) && trace.make.preferred.contains(path)
}

/// Returns the file with what the gates use as it was, if that differs.
pub fn restore(attempt: &AttemptFiles, trace: &LazyTrace, path: &str) -> Option<String> {
    let used = is_makefile(path).then(|| &trace.make)?;
    let keys = used.keys.get(path)?;
    let old_text = attempt.text(Side::Before, path);
    let Some(new_text) = attempt.text(Side::After, path) else {
        return old_text;
    };
    let old = parse(path, &old_text.unwrap_or_default());
    let mut new = parse(path, &new_text);
    let mut head = String::new();
    let mut tail = String::new();
    let mut differs = false;

    if let Some(goal) = used.goals.get(path)
        && default_goal(&old) != default_goal(&new)
    {
        differs = true;
        if is_justfile(path) {
            head = format!("_as_before: {goal}\n");
        } else {
            tail = format!(".DEFAULT_GOAL := {goal}\n");
        }
    }
    for key in keys {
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
    let is_lost_include = |block: &&Block| {
        regex!(r"^([-s]?include|import\??) ").is_match(&block.text)
            && new.iter().all(|new| new.text != block.text)
    };
    for lost in old.iter().filter(is_lost_include) {
        let mut files = lost
            .text
            .split_whitespace()
            .filter_map(|file| paths::join(paths::parent(path), file));
        if files.any(|file| used.keys.contains_key(&file)) {
            differs = true;
            tail += &lost.text;
        }
    }
    differs.then(|| head + &new.into_iter().map(|block| block.text).collect::<String>() + &tail)
}
