//! The gates and the setup command that a project's own files suggest.
//!
//! Detection only reads files, so it gives the same gates on every machine.

mod calls;
pub mod ci;
mod ecosystems;
mod folder;
mod kind;
mod package_json;
#[cfg(test)]
mod tests;
mod tools;

use std::path::{Path, PathBuf};

use ralph_model::Env;
use ralph_model::planning::ARCHITECTURE;
use ralph_model::settings::Gate;
use ralph_tasks::roadmap;
use regex::regex;

use self::calls::ShellCall;
use self::ecosystems::{ECOSYSTEMS, Install, Suggestions, recipes};
use self::folder::Folder;
use self::kind::CheckKind;
use crate::installed;

/// Returns the gates for a project that configures none.
pub fn detect_gates(root: &Path) -> Vec<Gate> {
    Detected::in_project(root).gates()
}

/// Whether a failed test in `command` leaves nothing else undone: it starts one runner at most, and then nothing that
/// could fail the gate.
pub fn ends_with_its_tests(root: &Path, command: &str) -> bool {
    const HARMLESS: &str = ": [ [[ cat echo exit kill popd printf return rm set tail tee test true";
    let calls = calls::of(&Folder::root(root), command);
    let is_test = |call: &ShellCall| call.is_of(CheckKind::Test);
    let Some(first) = calls.iter().position(is_test) else {
        return !calls.iter().any(ShellCall::is_check);
    };
    let is_harmless = |call: &ShellCall| HARMLESS.split(' ').any(|it| it == call.program());
    calls[first]
        .tools()
        .all(|tool| tool.kind == CheckKind::Test)
        && calls[first + 1..].iter().all(is_harmless)
}

/// A command with the folder that it runs in.
struct DetectedCheck {
    folder: Folder,
    kind: CheckKind,
    command: String,
    calls: Vec<ShellCall>,
}

impl DetectedCheck {
    fn new(folder: &Folder, kind: CheckKind, command: String) -> Self {
        Self {
            calls: calls::of(folder, &command),
            folder: folder.clone(),
            kind,
            command,
        }
    }

    /// Whether this check, of a folder further up, does the job of `other`. A recipe that calls no
    /// known tool, such as one that tests in a container, is taken to check everything.
    fn includes(&self, other: &Self) -> bool {
        let is_recipe = self
            .calls
            .first()
            .is_some_and(|call| matches!(call.program(), "make" | "just"));
        let is_opaque =
            is_recipe && self.kind == other.kind && !self.calls.iter().any(ShellCall::is_check);
        let repeats = |call: &ShellCall| {
            let is_shared = |name| other.calls.iter().any(|call| call.runs(name));
            call.reaches(&other.folder)
                && call
                    .tools()
                    .any(|tool| tool.kind == other.kind && is_shared(tool.name))
        };
        other.folder.is_below(&self.folder)
            && (is_opaque
                || calls::is_run_by(&other.calls, &self.calls)
                || self.calls.iter().any(repeats))
    }

    /// Returns a name such as `lint`, with the folder unless it is the root, and with the tool if
    /// `is_ambiguous`.
    fn name(&self, is_ambiguous: bool) -> String {
        let tool = self
            .calls
            .iter()
            .flat_map(ShellCall::tools)
            .find(|tool| tool.kind == self.kind);
        let program = || self.calls.first().map_or("", ShellCall::program);
        let tool = is_ambiguous.then(|| tool.map_or_else(program, |tool| tool.name));
        let details: Vec<_> = [self.folder.path()]
            .into_iter()
            .chain(tool)
            .filter(|it| !it.is_empty())
            .collect();
        match details[..] {
            [] => self.kind.name().to_owned(),
            _ => format!("{} ({})", self.kind.name(), details.join(", ")),
        }
    }
}

/// All that was found in a project.
pub struct Detected {
    root: PathBuf,
    /// The gates of a planned project's architecture, which replace `checks`.
    planned: Vec<Gate>,
    checks: Vec<DetectedCheck>,
    installs: Vec<Install>,
    missing: Option<String>,
}

impl Detected {
    pub fn in_project(root: &Path) -> Self {
        let top = Folder::root(root);
        let planned =
            roadmap::gates(Path::new(ARCHITECTURE), &top.text(ARCHITECTURE)).unwrap_or_default();
        let mut detected = Self {
            root: root.to_owned(),
            planned,
            checks: Vec::new(),
            installs: Vec::from_iter(submodules(&top)),
            missing: None,
        };
        for folder in top.with_subprojects() {
            detected.add(&folder);
        }
        detected.missing = in_sequence(
            detected
                .installs
                .iter()
                .filter(|it| it.is_done() == Some(false)),
        );
        detected
    }

    fn add(&mut self, folder: &Folder) {
        let mut all = Suggestions::default();
        for found in ECOSYSTEMS.iter().filter_map(|detect| detect(folder)) {
            // A manifest that nothing checks and nobody has installed, such as a website's Gemfile, is not needed.
            let is_needed =
                |install: &Install| !found.checks.is_empty() || install.is_done() == Some(true);
            let install = found
                .install
                .filter(|install| is_needed(install) && !self.installs.contains(install));
            self.installs.extend(install);
            all.checks.extend(found.checks);
        }
        if folder.is_root() {
            recipes::fill_gaps(folder, &mut all);
        }
        all.checks.sort_by_key(|(kind, _)| *kind);
        for (kind, command) in all.checks {
            let check = DetectedCheck::new(folder, kind, command);
            if !self.checks.iter().any(|earlier| earlier.includes(&check)) {
                self.checks.push(check);
            }
        }
    }

    pub fn gates(&self) -> Vec<Gate> {
        if !self.planned.is_empty() {
            return self.planned.clone();
        }
        let gate = |check: &DetectedCheck| {
            let alike = self
                .checks
                .iter()
                .filter(|it| it.kind == check.kind && it.folder == check.folder);
            Gate::new(
                check.name(alike.count() > 1),
                check.folder.command(&check.command),
            )
        };
        self.checks.iter().map(gate).collect()
    }

    fn linter(&self, gate: &Gate) -> Option<&DetectedCheck> {
        let mut linters = self
            .checks
            .iter()
            .filter(|check| self.planned.is_empty() && check.kind != CheckKind::Test);
        linters.find(|check| check.folder.command(&check.command) == gate.command)
    }

    /// Whether `gate` is a detected linter or type checker.
    pub fn is_linter(&self, gate: &Gate) -> bool {
        self.linter(gate).is_some()
    }

    /// Whether `gate` is a linter or type checker that only a settings file suggests, and no script
    /// of the project runs.
    pub fn is_inferred_linter(&self, gate: &Gate) -> bool {
        self.linter(gate)
            .and_then(|check| check.calls.first())
            .is_some_and(ShellCall::is_check)
    }

    /// Returns the command that installs a fresh worktree's dependencies. It leaves out a package
    /// manager that this machine lacks, unless one of `gates` needs it too.
    pub fn setup(&self, gates: &[Gate], env: &Env) -> Option<String> {
        let is_usable = |install: &&Install| {
            let program = install
                .command
                .split(' ')
                .find(|word| !word.contains('='))
                .unwrap_or_default();
            let calls_it = |gate: &Gate| gate.command.split(' ').any(|word| word == program);
            installed::find(program, &self.root, env).is_some() || gates.iter().any(calls_it)
        };
        in_sequence(self.installs.iter().filter(is_usable))
    }

    /// Returns the command that installs what the checkout itself is seen to lack.
    pub fn missing_dependencies(&self) -> Option<&str> {
        self.missing.as_deref()
    }
}

fn in_sequence<'a>(installs: impl Iterator<Item = &'a Install>) -> Option<String> {
    let step = |install: &Install| match install.folder.command(&install.command) {
        command if install.folder.is_root() => command,
        command => format!("({command})"),
    };
    Some(installs.map(step).collect::<Vec<_>>().join(" && ")).filter(|command| !command.is_empty())
}

/// Checks out the submodules that the checkout has.
fn submodules(root: &Folder) -> Option<Install> {
    let text = root.text(".gitmodules");
    let paths = regex!(r#"(?m)^\s*path\s*=\s*"?(.+?)"?\s*$"#).captures_iter(&text);
    let present: Vec<_> = paths
        .filter(|path| root.has(&format!("{}/.git", &path[1])))
        .map(|path| ralph_shell::quote(&path[1]))
        .collect();
    let command = format!(
        "git submodule update --init --recursive -- {}",
        present.join(" ")
    );
    (!present.is_empty()).then(|| Install::new(root, command, None))
}
