//! Follows the gates' commands through scripts, targets and package scripts, as of the last
//! checkpoint.

pub mod make;
pub mod npm;
pub mod tasks;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use ralph_files::paths;
use ralph_shell::Command;
use regex::regex;

use crate::attempt::{Attempt, Side};
use crate::{language, test_paths};

const DEEPEST: usize = 24;

/// The programs whose job is to check code.
const JUDGES: &[&str] = &[
    "pytest",
    "unittest",
    "tox",
    "nox",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "bats",
    "ctest",
    "eslint",
    "tsc",
    "mypy",
    "ruff",
    "flake8",
    "pylint",
    "shellcheck",
    "golangci-lint",
    "pyright",
    "biome",
    "rspec",
    "rubocop",
    "phpunit",
    "pest",
    "phpstan",
];

/// A program whose arguments can be understood.
enum Tool {
    Make,
    PackageScripts,
    Composer,
    Toolchain,
    Judge,
    Interpreter,
}

impl Tool {
    fn called(program: &str) -> Option<Self> {
        let is_interpreter = regex!(
            r"^((ba|da|z)?sh|source|\.|python[0-9.]*|node|tsx|ts-node|ruby|perl|php|\$\{?PYTHON\}?)$"
        );
        match program {
            "make" | "gmake" | "just" => Some(Self::Make),
            "npm" | "pnpm" | "yarn" | "bun" | "turbo" | "lerna" | "run-s" | "run-p"
            | "npm-run-all" => Some(Self::PackageScripts),
            "composer" => Some(Self::Composer),
            "cargo" | "go" | "deno" | "mvn" | "gradle" | "dotnet" => Some(Self::Toolchain),
            _ if JUDGES.contains(&program) => Some(Self::Judge),
            _ => is_interpreter
                .is_match(program)
                .then_some(Self::Interpreter),
        }
    }
}

#[derive(Default)]
pub struct Trace {
    /// The scripts that check, as opposed to the product that they run.
    pub checkers: BTreeSet<String>,
    /// Every argument, read as a path.
    pub named: BTreeSet<String>,
    pub programs: BTreeSet<String>,
    /// Where the programs run.
    pub folders: BTreeSet<String>,
    pub make: make::Reach,
    pub npm: npm::Reach,
    pub tasks: tasks::Reach,
}

/// A trace that is made on first use, so that most attempts cause no script to be read.
pub type LazyTrace<'a> = dyn Deref<Target = Trace> + 'a;

/// The state of one pass over the gates' commands.
pub struct Tracer<'a> {
    pub attempt: &'a Attempt<'a>,
    pub trace: Trace,
    /// What has been followed, and whether each is a check.
    seen: BTreeMap<String, bool>,
    depth: usize,
}

impl Trace {
    pub fn follow(attempt: &Attempt) -> Self {
        let mut tracer = Tracer {
            attempt,
            trace: Self::default(),
            seen: BTreeMap::new(),
            depth: 0,
        };
        for gate in attempt.gates {
            tracer.shell(&gate.command, "", "");
        }
        tracer.trace
    }
}

pub fn may_be_script(path: &str) -> bool {
    language::of(path).is_some()
        || matches!(paths::extension(path), "" | "zsh" | "rb" | "pl" | "php")
}

pub fn sounds_like_a_check(name: &str) -> bool {
    const WORDS: &[&str] = &[
        "test",
        "tests",
        "runtests",
        "selftest",
        "check",
        "checks",
        "verify",
        "validate",
        "lint",
        "typecheck",
        "ci",
        "gate",
        "gates",
        "qa",
        "smoke",
        "spec",
        "unit",
        "integration",
        "acceptance",
        "assert",
        "coverage",
    ];
    paths::has_word(name, WORDS)
}

impl Tracer<'_> {
    /// Runs `follow` unless `what` has been followed already. Returns whether `what` is a check.
    pub fn once(&mut self, what: String, follow: impl FnOnce(&mut Self) -> bool) -> bool {
        if let Some(&judges) = self.seen.get(&what) {
            return judges;
        }
        self.seen.insert(what.clone(), false);
        self.depth += 1;
        let judges = self.depth < DEEPEST && follow(self);
        self.depth -= 1;
        self.seen.insert(what, judges);
        judges
    }

    /// Follows `script`, which runs in `folder` from a file in `script_folder`. Returns whether it
    /// calls any check.
    pub fn shell(&mut self, script: &str, folder: &str, home: &str) -> bool {
        let mut folder = folder.to_owned();
        let mut outer = Vec::new();
        let mut judges = false;
        for command in ralph_shell::split(script) {
            match command.words.first().map(String::as_str) {
                Some("(") => outer.push(folder.clone()),
                Some(")") => folder = outer.pop().unwrap_or(folder),
                Some("cd" | "pushd") => {
                    let target = command
                        .words
                        .last()
                        .and_then(|word| places(word, &folder, home).into_iter().next());
                    folder = target.unwrap_or(folder);
                }
                _ => judges |= self.command(&command, &folder, home),
            }
        }
        judges
    }

    fn command(&mut self, command: &Command, folder: &str, home: &str) -> bool {
        let Some((first, arguments)) = command.words.split_first() else {
            return false;
        };
        for word in &command.words {
            let word = word.split("::").next().unwrap_or_default();
            self.trace.named.extend(paths::join(folder, word));
            self.trace
                .named
                .extend(paths::join(folder, &(word.replace('.', "/") + ".py")));
        }
        let program = paths::name(first);
        self.trace.programs.insert(program.to_owned());
        self.trace.folders.insert(folder.to_owned());
        match Tool::called(program) {
            Some(Tool::Make) => make::follow(self, program, arguments, folder),
            Some(Tool::PackageScripts) => npm::follow(self, program, arguments, folder),
            Some(Tool::Composer) => tasks::follow(self, program, arguments, folder),
            Some(Tool::Toolchain)
                if program == "deno" && arguments.first().is_some_and(|it| it == "task") =>
            {
                tasks::follow(self, program, arguments, folder)
            }
            Some(Tool::Toolchain) => arguments
                .iter()
                .any(|word| regex!("^(test|nextest|clippy|vet)$").is_match(word)),
            Some(Tool::Judge) => self.judge(arguments, folder),
            Some(Tool::Interpreter) => {
                self.interpreter(program, arguments, command.observed, folder, home)
            }
            None if matches!(
                program,
                "echo" | "printf" | "grep" | "which" | "type" | "test" | "["
            ) =>
            {
                false
            }
            None => {
                let alone = arguments.is_empty() && !command.observed;
                let judges = first.contains('/') && self.script(first, alone, folder, home);
                judges | self.wrapped(arguments, command.observed, folder, home)
            }
        }
    }

    /// Follows the commands that an unknown program may start, as in `nyc npm run unit` or
    /// `concurrently "make a" npm:b`.
    fn wrapped(&mut self, arguments: &[String], observed: bool, folder: &str, home: &str) -> bool {
        // As an argument, a dot is a folder.
        let is_tool = |word: &str| word != "." && Tool::called(word).is_some();
        let mut judges = false;
        for (index, word) in arguments.iter().enumerate() {
            if is_tool(word) {
                let command = Command {
                    words: arguments[index..].to_vec(),
                    observed,
                };
                return judges | self.command(&command, folder, home);
            }
            let line = word
                .strip_prefix("npm:")
                .map_or_else(|| word.clone(), |name| format!("npm run {name}"));
            if line
                .split_once(' ')
                .is_some_and(|(first, _)| is_tool(first))
            {
                judges |= self.once(format!("{folder}\0{line}"), |tracer| {
                    tracer.shell(&line, folder, home)
                });
            }
        }
        judges
    }

    fn interpreter(
        &mut self,
        program: &str,
        arguments: &[String],
        observed: bool,
        folder: &str,
        home: &str,
    ) -> bool {
        if let Some(inline) = ralph_shell::option(arguments, &["-c", "-ec", "-lc", "-euc"]) {
            let follow = |tracer: &mut Self| tracer.shell(inline, folder, home);
            return program.ends_with("sh") && self.once(format!("{folder}\0{inline}"), follow);
        }
        if let Some(module) = ralph_shell::option(arguments, &["-m"]) {
            self.trace.programs.insert(module.to_owned());
            return JUDGES.contains(&module) && self.judge(arguments, folder)
                || self.script(&(module.replace('.', "/") + ".py"), false, folder, home);
        }
        if arguments.iter().any(|word| word == "--test") {
            return self.judge(arguments, folder);
        }
        let operands = ralph_shell::operands(
            arguments,
            &["-o", "-W", "-X", "-r", "--require", "--import", "--loader"],
        );
        let Some(&file) = operands.first() else {
            return false;
        };
        let is_sourced = matches!(program, "." | "source");
        let alone = arguments.last().is_some_and(|last| last == file) && !observed && !is_sourced;
        self.script(file, alone, folder, home)
    }

    /// Records the tests that a runner is given by name and would not discover, as in
    /// `pytest checks.py`.
    fn judge(&mut self, arguments: &[String], folder: &str) -> bool {
        let files = arguments
            .iter()
            .flat_map(|word| [word.clone(), word.replace('.', "/") + ".py"]);
        let checks = files.filter(|file| {
            sounds_like_a_check(paths::stem(file)) && !paths::is_under(file, &["src"])
        });
        self.trace
            .checkers
            .extend(checks.filter_map(|file| paths::join(folder, &file)));
        true
    }

    /// Whether a file that is run is a check, as opposed to the product. It runs `alone` if it gets
    /// no arguments and nothing reads its output, so that only its exit status counts.
    fn script(&mut self, word: &str, alone: bool, folder: &str, home: &str) -> bool {
        let attempt = self.attempt;
        let mut candidates = places(word, folder, home)
            .into_iter()
            .filter(|path| may_be_script(path));
        let Some((path, text)) =
            candidates.find_map(|path| attempt.text(Side::Before, &path).map(|text| (path, text)))
        else {
            return false;
        };
        self.once(format!("{path}\0{alone}"), |tracer| {
            let is_shell = matches!(paths::extension(&path), "sh" | "bash" | "zsh")
                || regex!(r"^#!.*sh\b").is_match(&text)
                || paths::extension(&path).is_empty()
                    && !text.starts_with("#!")
                    && !text.contains('\0');
            let calls_a_judge = is_shell && tracer.shell(&text, folder, paths::parent(&path));
            let is_named_so = sounds_like_a_check(paths::stem(&path))
                && !paths::is_under(&path, &["src"])
                || matches!(paths::name(&path), "mvnw" | "gradlew")
                || test_paths::in_test_folder(&path)
                || paths::is_under(&path, &["ci", ".ci", ".github"]);
            let asserts = regex!(
                r"(?m)\bassert|\bunittest\b|\bpytest\b|\bgrep -q|^\s*(diff|cmp|test|\[\[?) "
            );
            let is_entry_point = paths::has_word(
                paths::stem(&path),
                &["app", "main", "cli", "index", "server"],
            );
            let is_tool = paths::is_under(&path, &["scripts", "script", "tools"]);
            let judges = calls_a_judge
                || is_named_so
                || alone && !is_entry_point && (asserts.is_match(&text) || is_tool && is_shell);
            if judges {
                tracer.trace.checkers.insert(path);
            }
            judges
        })
    }
}

/// Returns where `word` may point, the likeliest first. A leading variable is taken for the
/// script's folder or the root.
fn places(word: &str, folder: &str, home: &str) -> Vec<String> {
    let (bases, rest) = match word
        .strip_prefix('$')
        .map(|word| word.split_once('/').unwrap_or((word, "")))
    {
        Some(("HERE", rest)) => (vec![home], rest),
        Some((_, rest)) => (vec!["", home], rest),
        None => (vec![folder], word),
    };
    bases
        .into_iter()
        .filter_map(|base| paths::join(base, rest))
        .collect()
}
