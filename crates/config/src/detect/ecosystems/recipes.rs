//! just and make, which fill in what no ecosystem has a check for.

use ralph_shell::makefile::Block;
use regex::regex;

use super::{Folder, Suggestions};
use crate::detect::calls::make::{blocks, rules};
use crate::detect::{CheckKind, calls};

pub fn fill_gaps(folder: &Folder, found: &mut Suggestions) {
    for program in ["just", "make"] {
        let blocks = blocks(folder, program);
        for kind in CheckKind::ALL {
            let last_resort = (kind == CheckKind::Test).then_some(&"check");
            let names = kind.script_names().iter().chain(last_resort);
            let names = names.filter(|name| {
                rules(&blocks, name).any(|rule| program == "make" || is_callable(rule))
            });
            let mut commands = names.map(|name| format!("{program} {name}"));
            if !found.has(kind)
                && let Some(command) = commands.find(|command| calls::is_suitable(folder, command))
            {
                found.add(kind, command);
            }
        }
    }
}

/// Whether a just recipe can be run without arguments.
fn is_callable(recipe: &Block) -> bool {
    regex!(r#"^\S+?(\s+(\*\$?[\w-]+|[+*$]*[\w-]+=("[^"]*"|'[^']*'|[^\s:]+)))*\s*:"#)
        .is_match(&recipe.text)
}
