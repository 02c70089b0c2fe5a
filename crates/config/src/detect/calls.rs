//! All that a command runs, through the project's package scripts, tasks, targets and shell
//! scripts.

pub mod make;
mod package_scripts;
pub mod tasks;

use std::collections::BTreeSet;

use ralph_files::paths;
use regex::regex;

use super::CheckKind;
use super::folder::Folder;
use super::tools::{self, KnownTool};

/// How many scripts one command is followed through, and how deep.
const MAX_SCRIPTS: usize = 500;
const MAX_DEPTH: usize = 12;

/// One simple command.
#[derive(Clone, Debug, PartialEq)]
pub struct ShellCall {
    pub folder: Folder,
    /// The program and its arguments, without any wrapper that only starts it.
    pub words: Vec<String>,
}

/// A piece of shell, and where it runs.
pub type Script = (Folder, String);

impl ShellCall {
    pub fn program(&self) -> &str {
        self.words
            .first()
            .map_or("", |program| paths::name(program))
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Returns the program without its folder, and its arguments.
    pub fn line(&self) -> String {
        self.arguments()
            .iter()
            .fold(self.program().to_owned(), |line, word| line + " " + word)
    }

    pub fn tools(&self) -> impl Iterator<Item = &'static KnownTool> + use<> {
        tools::run_by(&self.line())
    }

    /// Whether this call runs a script in each package of a workspace.
    pub fn is_task_runner(&self) -> bool {
        matches!(self.program(), "turbo" | "nx" | "lerna")
    }

    pub fn is_check(&self) -> bool {
        self.tools().next().is_some()
    }

    pub fn runs(&self, tool: &str) -> bool {
        self.tools().any(|known| known.name == tool)
    }

    pub fn is_of(&self, kind: CheckKind) -> bool {
        self.tools().any(|tool| tool.kind == kind)
    }

    /// Whether this call runs in `folder`, or is given a path in it.
    pub fn reaches(&self, folder: &Folder) -> bool {
        let line = self.line();
        let included = regex!(r" --(ignore|exclude|deselect)[\w-]*[ =]\S+").replace_all(&line, "");
        let mut paths = included
            .split(' ')
            .skip(1)
            .filter_map(|word| self.folder.join(word.rsplit('=').next()?));
        self.folder == *folder || paths.any(|path| path == *folder || path.is_below(folder))
    }

    /// Whether this call cannot be a gate, since it rewrites files or waits for changes.
    pub fn is_unsuitable(&self) -> bool {
        let line = self.line();
        tools::rewrites(&line) || tools::watches(&line)
    }

    /// Returns the scripts that this call starts.
    fn scripts(&self) -> Vec<Script> {
        let file = |path: &str| self.folder.text(path);
        let scripts = match self.program() {
            "make" | "gmake" | "just" => return make::scripts(self),
            "composer" => tasks::composer(self),
            "deno" => tasks::deno(self),
            "sh" | "bash" => match ralph_shell::option(self.arguments(), &["-c", "-ec"]) {
                Some(inline) => vec![inline.to_owned()],
                None => Vec::from_iter(
                    ralph_shell::operands(self.arguments(), &["-o"])
                        .into_iter()
                        .next()
                        .map(file),
                ),
            },
            program if program.ends_with(".sh") => vec![file(&self.words[0])],
            _ => return package_scripts::scripts(self),
        };
        scripts
            .into_iter()
            .map(|script| (self.folder.clone(), script))
            .collect()
    }
}

/// Returns the calls of `command`, each followed by those that it leads to.
pub fn of(folder: &Folder, command: &str) -> Vec<ShellCall> {
    ending_in(folder, command).0
}

/// Returns the calls of `command`, and the folder that the shell is left in.
pub fn ending_in(folder: &Folder, command: &str) -> (Vec<ShellCall>, Folder) {
    let mut collector = CallCollector::default();
    let folder = collector.follow(folder.clone(), command, 0);
    (collector.calls, folder)
}

/// Whether the command with these `calls` starts a script, and `others` include all that the
/// script runs.
pub fn is_run_by(calls: &[ShellCall], others: &[ShellCall]) -> bool {
    calls.len() > 1 && calls[1..].iter().all(|call| others.contains(call))
}

pub fn is_suitable(folder: &Folder, command: &str) -> bool {
    !of(folder, command).iter().any(ShellCall::is_unsuitable)
}

#[derive(Default)]
struct CallCollector {
    calls: Vec<ShellCall>,
    seen: BTreeSet<(String, String)>,
}

impl CallCollector {
    fn follow(&mut self, mut folder: Folder, script: &str, depth: usize) -> Folder {
        let mut outer = Vec::new();
        for ralph_shell::SimpleCommand { words, .. } in ralph_shell::split(script) {
            match words.first().map(String::as_str) {
                None => {}
                Some("(") => outer.push(folder.clone()),
                Some(")") => folder = outer.pop().unwrap_or(folder),
                Some("cd" | "pushd") => {
                    let target = words.last().and_then(|path| folder.join(path));
                    folder = target.filter(|target| target.has("")).unwrap_or(folder);
                }
                Some(_) => {
                    let folder = folder.clone();
                    let words = without_interpreter(words);
                    self.call(ShellCall { folder, words }, depth);
                }
            }
        }
        folder
    }

    fn call(&mut self, call: ShellCall, depth: usize) {
        let scripts = if depth < MAX_DEPTH {
            call.scripts()
        } else {
            Vec::new()
        };
        self.calls.push(call);
        for (folder, script) in scripts {
            if self.seen.len() < MAX_SCRIPTS
                && self.seen.insert((folder.path().to_owned(), script.clone()))
            {
                self.follow(folder, &script, depth + 1);
            }
        }
    }
}

/// Removes a program that only starts another, as in `python -m pytest`, `nyc mocha` and
/// `php vendor/bin/phpunit`.
fn without_interpreter(mut words: Vec<String>) -> Vec<String> {
    loop {
        let program = words.first().map_or("", |program| paths::name(program));
        let rest = words.get(1..).unwrap_or_default();
        let after = |mark: &str| rest.iter().position(|word| word == mark).map(|at| at + 1);
        let operand = || rest.iter().position(|word| !word.starts_with('-'));
        let start = match program {
            "php" | "nyc" | "c8" => operand(),
            "dotenv" | "dotenvx" => after("--"),
            "node" => operand().filter(|at| rest[*at].contains("node_modules/")),
            "sh" => operand().filter(|at| matches!(paths::name(&rest[*at]), "gradlew" | "mvnw")),
            _ if regex!(r"^(python[0-9.]*|coverage)$").is_match(program) => after("-m"),
            _ => None,
        };
        match start.filter(|start| *start < rest.len()) {
            Some(start) => drop(words.drain(..=start)),
            None => return words,
        }
    }
}
