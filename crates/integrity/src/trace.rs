//! Follows the gates' commands through scripts, targets and package scripts, as of the last
//! checkpoint.

pub mod make;
pub mod npm;
pub mod tasks;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use ralph_files::paths;
use ralph_shell::SimpleCommand;
use regex::regex;

use crate::attempt::{AttemptFiles, Side};
use crate::{language, test_paths};

const MAX_DEPTH: usize = 24;

/// The programs whose job is to check code.
const CHECKERS: &[&str] = &[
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
enum ProgramKind {
    Make,
    PackageScripts,
    Composer,
    Toolchain,
    Checker,
    Interpreter,
}

impl ProgramKind {
    fn called(program: &str) -> Option<Self> {
        let is_interpreter = regex!(
            r"^((ba|da|z)?sh|source|\.|python[0-9.]*|node|tsx|ts-node|ruby|perl|php|\$\{?PYTHON\}?)$"
        );
        Some(match program {
            "make" | "gmake" | "just" => Self::Make,
            "npm" | "pnpm" | "yarn" | "bun" | "turbo" | "lerna" | "run-s" | "run-p"
            | "npm-run-all" => Self::PackageScripts,
            "composer" => Self::Composer,
            "cargo" | "go" | "deno" | "mvn" | "gradle" | "dotnet" => Self::Toolchain,
            _ if CHECKERS.contains(&program) => Self::Checker,
            _ if is_interpreter.is_match(program) => Self::Interpreter,
            _ => return None,
        })
    }
}

#[derive(Default)]
pub struct GateTrace {
    /// The scripts that check, as opposed to the product that they run.
    pub checkers: BTreeSet<String>,
    /// Every argument, read as a path.
    pub named: BTreeSet<String>,
    pub programs: BTreeSet<String>,
    /// Where the programs run.
    pub folders: BTreeSet<String>,
    pub make: make::UsedByGates,
    pub npm: npm::UsedByGates,
    pub tasks: tasks::UsedByGates,
}

/// A trace that is made on first use, so that most attempts cause no script to be read.
pub type LazyTrace<'a> = dyn Deref<Target = GateTrace> + 'a;

/// The state of one pass over the gates' commands.
pub struct Tracer<'a> {
    pub attempt: &'a AttemptFiles<'a>,
    pub trace: GateTrace,
    /// What has been followed, and whether each is a check.
    seen: BTreeMap<String, bool>,
    depth: usize,
}

impl GateTrace {
    pub fn follow(attempt: &AttemptFiles) -> Self {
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

pub fn is_check_name(name: &str) -> bool {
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

fn is_named_as_a_check(path: &str) -> bool {
    is_check_name(paths::stem(path)) && !paths::is_under(path, &["src"])
}

impl Tracer<'_> {
    /// Runs `follow` unless `what` has been followed already. Returns whether `what` is a check.
    pub fn once(&mut self, what: String, follow: impl FnOnce(&mut Self) -> bool) -> bool {
        if let Some(&is_check) = self.seen.get(&what) {
            return is_check;
        }
        self.seen.insert(what.clone(), false);
        self.depth += 1;
        let is_check = self.depth < MAX_DEPTH && follow(self);
        self.depth -= 1;
        self.seen.insert(what, is_check);
        is_check
    }

    /// Follows `script`, which runs in `folder` from a file in `script_folder`. Returns whether it
    /// calls any check.
    pub fn shell(&mut self, script: &str, folder: &str, script_folder: &str) -> bool {
        let mut folder = folder.to_owned();
        let mut outer = Vec::new();
        let mut is_check = false;
        for command in ralph_shell::split(script) {
            match command.words.first().map(String::as_str) {
                Some("(") => outer.push(folder.clone()),
                Some(")") => folder = outer.pop().unwrap_or(folder),
                Some("cd" | "pushd") => {
                    folder = command
                        .words
                        .last()
                        .and_then(|word| places(word, &folder, script_folder).into_iter().next())
                        .unwrap_or(folder);
                }
                _ => is_check |= self.command(&command, &folder, script_folder),
            }
        }
        is_check
    }

    fn command(&mut self, command: &SimpleCommand, folder: &str, script_folder: &str) -> bool {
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
        match ProgramKind::called(program) {
            Some(ProgramKind::Make) => make::follow(self, program, arguments, folder),
            Some(ProgramKind::PackageScripts) => npm::follow(self, program, arguments, folder),
            Some(ProgramKind::Composer) => tasks::follow(self, program, arguments, folder),
            Some(ProgramKind::Toolchain)
                if program == "deno" && arguments.first().is_some_and(|it| it == "task") =>
            {
                tasks::follow(self, program, arguments, folder)
            }
            Some(ProgramKind::Toolchain) => arguments
                .iter()
                .any(|word| regex!("^(test|nextest|clippy|vet)$").is_match(word)),
            Some(ProgramKind::Checker) => self.checker(arguments, folder),
            Some(ProgramKind::Interpreter) => self.interpreter(
                program,
                arguments,
                command.output_is_read,
                folder,
                script_folder,
            ),
            None if matches!(
                program,
                "echo" | "printf" | "grep" | "which" | "type" | "test" | "["
            ) =>
            {
                false
            }
            None => {
                let alone = arguments.is_empty() && !command.output_is_read;
                let is_check =
                    first.contains('/') && self.script(first, alone, folder, script_folder);
                is_check | self.wrapped(arguments, command.output_is_read, folder, script_folder)
            }
        }
    }

    /// Follows the commands that an unknown program may start, as in `nyc npm run unit` or
    /// `concurrently "make a" npm:b`.
    fn wrapped(
        &mut self,
        arguments: &[String],
        output_is_read: bool,
        folder: &str,
        script_folder: &str,
    ) -> bool {
        // As an argument, a dot is a folder.
        let is_tool = |word: &str| word != "." && ProgramKind::called(word).is_some();
        let mut is_check = false;
        for (index, word) in arguments.iter().enumerate() {
            if is_tool(word) {
                let command = SimpleCommand {
                    words: arguments[index..].to_vec(),
                    output_is_read,
                };
                return is_check | self.command(&command, folder, script_folder);
            }
            let line = word
                .strip_prefix("npm:")
                .map_or_else(|| word.clone(), |name| format!("npm run {name}"));
            if line
                .split_once(' ')
                .is_some_and(|(first, _)| is_tool(first))
            {
                is_check |= self.once(format!("{folder}\0{line}"), |tracer| {
                    tracer.shell(&line, folder, script_folder)
                });
            }
        }
        is_check
    }

    fn interpreter(
        &mut self,
        program: &str,
        arguments: &[String],
        output_is_read: bool,
        folder: &str,
        script_folder: &str,
    ) -> bool {
        if let Some(inline) = ralph_shell::option(arguments, &["-c", "-ec", "-lc", "-euc"]) {
            let follow = |tracer: &mut Self| tracer.shell(inline, folder, script_folder);
            return program.ends_with("sh") && self.once(format!("{folder}\0{inline}"), follow);
        }
        if let Some(module) = ralph_shell::option(arguments, &["-m"]) {
            self.trace.programs.insert(module.to_owned());
            return CHECKERS.contains(&module) && self.checker(arguments, folder)
                || self.script(
                    &(module.replace('.', "/") + ".py"),
                    false,
                    folder,
                    script_folder,
                );
        }
        if arguments.iter().any(|word| word == "--test") {
            return self.checker(arguments, folder);
        }
        let operands = ralph_shell::operands(
            arguments,
            &["-o", "-W", "-X", "-r", "--require", "--import", "--loader"],
        );
        let Some(&file) = operands.first() else {
            return false;
        };
        let is_sourced = matches!(program, "." | "source");
        let alone =
            arguments.last().is_some_and(|last| last == file) && !output_is_read && !is_sourced;
        self.script(file, alone, folder, script_folder)
    }

    /// Records the tests that a runner is given by name and would not discover, as in
    /// `pytest checks.py`.
    fn checker(&mut self, arguments: &[String], folder: &str) -> bool {
        let files = arguments
            .iter()
            .flat_map(|word| [word.clone(), word.replace('.', "/") + ".py"]);
        let checks = files.filter(|file| is_named_as_a_check(file));
        self.trace
            .checkers
            .extend(checks.filter_map(|file| paths::join(folder, &file)));
        true
    }

    /// Whether a file that is run is a check, as opposed to the product. It runs `alone` if it gets
    /// no arguments and nothing reads its output, so that only its exit status counts.
    fn script(&mut self, word: &str, alone: bool, folder: &str, script_folder: &str) -> bool {
        let mut candidates = places(word, folder, script_folder)
            .into_iter()
            .filter(|path| may_be_script(path));
        let Some((text, path)) =
            candidates.find_map(|path| Some((self.attempt.text(Side::Before, &path)?, path)))
        else {
            return false;
        };
        self.once(format!("{path}\0{alone}"), |tracer| {
            let is_shell = matches!(paths::extension(&path), "sh" | "bash" | "zsh")
                || regex!(r"^#!.*sh\b").is_match(&text)
                || paths::extension(&path).is_empty()
                    && !text.starts_with("#!")
                    && !text.contains('\0');
            let calls_a_checker = is_shell && tracer.shell(&text, folder, paths::parent(&path));
            let is_named_so = is_named_as_a_check(&path)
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
            let is_check = calls_a_checker
                || is_named_so
                || alone && !is_entry_point && (asserts.is_match(&text) || is_tool && is_shell);
            if is_check {
                tracer.trace.checkers.insert(path);
            }
            is_check
        })
    }
}

/// Returns where `word` may point, the likeliest first. A leading variable is taken for the
/// script's folder or the root.
fn places(word: &str, folder: &str, script_folder: &str) -> Vec<String> {
    let (bases, rest) = match word
        .strip_prefix('$')
        .map(|word| word.split_once('/').unwrap_or((word, "")))
    {
        Some(("HERE", rest)) => (vec![script_folder], rest),
        Some((_, rest)) => (vec!["", script_folder], rest),
        None => (vec![folder], word),
    };
    bases
        .into_iter()
        .filter_map(|base| paths::join(base, rest))
        .collect()
}
