//! The rules and variables of a makefile or a justfile.

use regex::regex;

/// The names of a makefile, in the order in which make tries them.
pub const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
pub const JUSTFILES: &[&str] = &["justfile", "Justfile", ".justfile"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Rule(String),
    Variable(String),
}

/// A line with its continuations and, if it starts a rule, its recipe.
pub struct Block {
    pub keys: Vec<Key>,
    pub text: String,
    /// A variable's value or a rule's prerequisites.
    pub value: String,
    pub recipe: String,
}

pub fn is_justfile(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| JUSTFILES.contains(&name))
        || path.ends_with(".just")
}

pub fn parse(path: &str, text: &str) -> Vec<Block> {
    let mut blocks = Vec::<Block>::new();
    let mut logical = String::new();
    let mut rule: Option<usize> = None;
    for line in text.lines() {
        logical = logical + line + "\n";
        let is_open_define = logical.starts_with("define ") && line.trim() != "endef";
        if line.ends_with('\\') || is_open_define {
            continue;
        }
        let text = std::mem::take(&mut logical);
        let is_recipe = text.starts_with('\t') || is_justfile(path) && text.starts_with(' ');
        if is_recipe && let Some(index) = rule {
            // The comments and conditionals within a recipe are part of it.
            let between: String = blocks.drain(index + 1..).map(|block| block.text).collect();
            blocks[index].text += &(between + &text);
            blocks[index].recipe += text.trim_start_matches(['\t', ' ', '@', '-', '+']);
            continue;
        }
        let block = Block::new(text, is_justfile(path));
        match block.keys.first() {
            Some(Key::Rule(_)) => rule = Some(blocks.len()),
            Some(Key::Variable(_)) => rule = None,
            None => {}
        }
        blocks.push(block);
    }
    blocks
}

impl Block {
    fn new(text: String, is_just: bool) -> Self {
        let line = text.replace("\\\n", " ");
        let assignment = regex!(
            r"(?s)^ *(?:(?:export|override|set) +)*([\w.-]+)\s*[:+?!]*=(.*)|^define +(\S+)(.*)"
        );
        let (keys, value, recipe) = if let Some(found) = assignment.captures(&line) {
            let (_, [name, value]) = found.extract();
            (vec![Key::Variable(name.to_owned())], value, "")
        } else if let Some(found) =
            regex!(r"^@?([^\s#:][^#:]*)::?([^;#]*)(?:;(.*))?").captures(&line)
        {
            let targets = found[1]
                .split_whitespace()
                .take(if is_just { 1 } else { usize::MAX });
            let part = |index| found.get(index).map_or("", |part| part.as_str());
            (
                targets.map(|target| Key::Rule(target.to_owned())).collect(),
                part(2),
                part(3),
            )
        } else {
            (Vec::new(), "", "")
        };
        let recipe = recipe.trim_start_matches([' ', '@', '-']).to_owned() + "\n";
        Self {
            keys,
            value: value.trim().to_owned(),
            recipe,
            text,
        }
    }
}
