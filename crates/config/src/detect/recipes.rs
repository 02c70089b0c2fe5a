//! just and make, which fill in what no ecosystem has a check for.

use ralph_shell::makefile;
use ralph_shell::makefile::{Block, JUSTFILES, Key, MAKEFILES};
use regex::regex;

use super::calls::{self, Call, Script};
use super::folder::Folder;
use super::{Found, Kind};

pub(super) fn fill_gaps(folder: &Folder, found: &mut Found) {
    for program in ["just", "make"] {
        let blocks = blocks(folder, program);
        for kind in Kind::ALL {
            let last_resort = (kind == Kind::Test).then_some(&"check");
            let names = kind.script_names().iter().chain(last_resort);
            let names = names.filter(|name| {
                rules(&blocks, name).any(|rule| program == "make" || is_callable(rule))
            });
            let mut commands = names.map(|name| format!("{program} {name}"));
            if !found.has(kind)
                && let Some(command) = commands.find(|command| calls::is_fit(folder, command))
            {
                found.add(kind, command);
            }
        }
    }
}

fn blocks(folder: &Folder, program: &str) -> Vec<Block> {
    let file = folder.first(if program == "just" {
        JUSTFILES
    } else {
        MAKEFILES
    });
    file.map(|file| makefile::parse(file, &folder.text(file)))
        .unwrap_or_default()
}

fn rules<'a>(blocks: &'a [Block], target: &str) -> impl Iterator<Item = &'a Block> + use<'a> {
    let key = Key::Rule(target.to_owned());
    blocks.iter().filter(move |block| block.keys.contains(&key))
}

/// Whether a just recipe can be run without arguments.
fn is_callable(recipe: &Block) -> bool {
    regex!(r#"^\S+?(\s+(\*\$?[\w-]+|[+*$]*[\w-]+=("[^"]*"|'[^']*'|[^\s:]+)))*\s*:"#)
        .is_match(&recipe.text)
}

/// The prerequisites and the recipe lines of the targets that `call` names.
pub fn scripts(call: &Call) -> Vec<Script> {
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

/// `line` with the variables that it names put in, one level deep.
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
