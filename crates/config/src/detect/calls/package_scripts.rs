//! Which packages' scripts a command starts.

use regex::{Regex, regex};

use super::{Script, ShellCall};
use crate::detect::package_json::{NodePackage, members};

/// Returns the package scripts that `call` starts, or the program that it has a package manager
/// start.
pub fn scripts(call: &ShellCall) -> Vec<Script> {
    const FOLDER: &[&str] = &["--prefix", "--cwd", "--dir", "-C"];
    const FILTER: &[&str] = &["--workspace", "--filter", "-F", "workspace"];
    let program = call.program();
    let arguments = call.arguments();
    let runs_many = call.is_task_runner()
        || matches!(program, "run-s" | "run-p" | "npm-run-all" | "concurrently");
    if !runs_many && !matches!(program, "npm" | "pnpm" | "yarn" | "bun") {
        return Vec::new();
    }
    let filters = [FILTER, if program == "npm" { &["-w"] } else { &[] }].concat();
    let operands = ralph_shell::operands(arguments, &[FOLDER, &filters].concat());
    let is_buns_runner = program == "bun" && operands.first() == Some(&"test");
    let folder = call
        .folder
        .join(ralph_shell::option(arguments, FOLDER).unwrap_or("."));
    let Some(folder) = folder.filter(|_| !is_buns_runner) else {
        return Vec::new();
    };
    let names = operands
        .into_iter()
        .filter(|word| !ralph_shell::is_package_verb(word))
        .take(if runs_many { usize::MAX } else { 1 });

    let filter = ralph_shell::option(arguments, &filters);
    let is_recursive = arguments
        .iter()
        .any(|it| regex!("^(-r|--recursive|-ws|(--)?workspaces)$").is_match(it));
    let packages = if call.is_task_runner() || is_recursive || filter.is_some() {
        members(&folder, filter)
    } else {
        Vec::from_iter(NodePackage::read(&folder))
    };
    let mut scripts = Vec::new();
    for name in names {
        let count = scripts.len();
        scripts.extend(
            packages
                .iter()
                .flat_map(|package| package.scripts_called(name)),
        );
        if scripts.len() > count {
            continue;
        }
        if program == "concurrently" {
            scripts.push((folder.clone(), name.to_owned()));
        } else if matches!(program, "pnpm" | "yarn" | "bun") {
            let words = arguments
                .iter()
                .skip_while(|word| *word != name)
                .map(|word| ralph_shell::quote(word));
            scripts.push((folder.clone(), words.collect::<Vec<_>>().join(" ")));
        }
    }
    scripts
}

impl NodePackage {
    /// Returns the scripts that `selector` names, with their `pre` and `post` scripts. It is a
    /// name, a prefix with `*`, or pnpm's `/pattern/`.
    fn scripts_called(&self, selector: &str) -> Vec<Script> {
        let selector = selector.trim_start_matches("npm:");
        let pattern = selector
            .strip_prefix('/')
            .and_then(|rest| Regex::new(rest.strip_suffix('/')?).ok());
        let is_selected = |name: &&String| match (&pattern, selector.split_once('*')) {
            (Some(pattern), _) => pattern.is_match(name),
            (None, Some((prefix, _))) => name.starts_with(prefix),
            (None, None) => *name == selector,
        };
        let names = self.manifest["scripts"]
            .as_object()
            .into_iter()
            .flat_map(|it| it.keys())
            .filter(is_selected);
        let names = names.flat_map(|name| ralph_shell::with_hooks(name));
        names
            .filter_map(|name| Some((self.folder.clone(), self.script(&name)?.to_owned())))
            .collect()
    }
}
