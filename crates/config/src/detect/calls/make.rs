//! What the targets of make and just run.

use ralph_shell::makefile::{self, Block, JUSTFILES, Key, MAKEFILES};
use regex::regex;

use super::{Script, ShellCall};
use crate::detect::folder::Folder;

pub fn blocks(folder: &Folder, program: &str) -> Vec<Block> {
    let file = folder.first(if program == "just" {
        JUSTFILES
    } else {
        MAKEFILES
    });
    file.map(|file| makefile::parse(file, &folder.text(file)))
        .unwrap_or_default()
}

pub fn rules<'a>(blocks: &'a [Block], target: &str) -> impl Iterator<Item = &'a Block> + use<'a> {
    let key = Key::Rule(target.to_owned());
    blocks.iter().filter(move |block| block.keys.contains(&key))
}

/// Returns the prerequisites and the recipe lines of the targets that `call` names.
pub fn scripts(call: &ShellCall) -> Vec<Script> {
    const FOLDER: [&str; 2] = ["-C", "--directory"];
    let program = call.program();
    let Some(folder) = call
        .folder
        .join(ralph_shell::option(call.arguments(), &FOLDER).unwrap_or("."))
    else {
        return Vec::new();
    };
    let blocks = blocks(&folder, program);
    let targets = ralph_shell::operands(call.arguments(), &FOLDER);
    let mut scripts = Vec::new();
    for rule in targets.iter().flat_map(|target| rules(&blocks, target)) {
        let prerequisites = (!rule.value.is_empty()).then(|| format!("{program} {}", rule.value));
        let recipe = rule.recipe.replace("\\\n", " ");
        // Each line has a shell of its own, unless the recipe is a script.
        let lines = if recipe.contains("#!") {
            vec![recipe.as_str()]
        } else {
            recipe.lines().collect()
        };
        let lines = prerequisites.as_deref().into_iter().chain(lines);
        scripts.extend(lines.map(|line| (folder.clone(), expand(line, &blocks))));
    }
    scripts
}

/// Returns `line` with the variables that it names put in, one level deep.
fn expand(line: &str, blocks: &[Block]) -> String {
    let reference = regex!(r"\$[({]([\w.-]+)[)}]|\{\{ *([\w-]+) *\}\}");
    let expanded = reference.replacen(line, 32, |found: &regex::Captures| {
        let (_, [name]) = found.extract();
        let block = blocks
            .iter()
            .find(|block| block.keys == [Key::Variable(name.to_owned())]);
        block
            .map_or(if name == "MAKE" { "make" } else { "" }, |block| {
                block.value.trim_matches(['"', '\''])
            })
            .to_owned()
    });
    expanded.into_owned()
}
