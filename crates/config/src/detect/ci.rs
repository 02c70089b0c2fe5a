//! The checks that a project's continuous integration runs, and which of them no gate covers.

use std::path::Path;

use ralph_model::settings::Gate;
use regex::{Captures, regex};

use super::calls::{self, ShellCall};
use super::folder::Folder;
use crate::yaml::{self, Node, Value};

const FILES: [&str; 9] = [
    ".gitlab-ci.yml",
    ".circleci/config.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    ".travis.yml",
    ".drone.yml",
    ".woodpecker.yml",
    ".woodpecker.yaml",
    "Jenkinsfile",
];
/// The folders in which each YAML file is a pipeline.
const FOLDERS: [&str; 6] = [
    ".github/workflows",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".gitlab/ci",
    ".woodpecker",
    ".buildkite",
];
const MAX_FILES: usize = 100;
/// The most commands that are read from one file.
const MAX_COMMANDS: usize = 1_000;
/// The most values that are tried for one variable of a job's matrix.
const MAX_VARIANTS: usize = 16;

/// GitHub actions that are checks, each with the command that it stands for.
const ACTIONS: [(&str, &str); 10] = [
    ("golangci-lint-action", "golangci-lint run"),
    ("staticcheck-action", "staticcheck ./..."),
    ("pre-commit/action", "pre-commit run --all-files"),
    ("prek-action", "prek run --all-files"),
    ("ruff-action", "ruff check"),
    ("psf/black", "black --check ."),
    ("clippy", "cargo clippy"),
    ("cargo-deny-action", "cargo deny check"),
    ("action-shellcheck", "shellcheck"),
    ("crate-ci/typos", "typos"),
];

/// What a comparison of the gates with the CI found.
#[derive(Debug, Default)]
pub struct Coverage {
    /// How many of the CI's commands are checks.
    pub checks: usize,
    pub uncovered: Vec<CiStep>,
    /// The CI files that could not be read, each with the cause.
    pub unreadable: Vec<String>,
}

/// One line of a CI script.
#[derive(Debug)]
pub struct CiStep {
    pub file: String,
    /// The command as it would be run from the project's root.
    pub command: String,
    calls: Vec<ShellCall>,
}

/// Compares by tool and folder, not by arguments: a gate `pytest` covers `pytest --cov`.
pub fn coverage(root: &Path, gates: &[Gate]) -> Coverage {
    let root = Folder::root(root);
    let gated: Vec<_> = gates
        .iter()
        .flat_map(|gate| calls::of(&root, &gate.command))
        .collect();
    let mut coverage = Coverage::default();
    let mut named = Vec::new();
    for step in steps(&root, &mut coverage.unreadable) {
        let checks = checks(&step.calls);
        coverage.checks += usize::from(!checks.is_empty());
        let is_new = |check: &CiCheck| {
            !gated.iter().any(|call| check.is_run_by(call)) && !named.contains(check)
        };
        let missing: Vec<_> = checks.into_iter().filter(is_new).collect();
        if !missing.is_empty() {
            named.extend(missing);
            coverage.uncovered.push(step);
        }
    }
    coverage
}

/// Whether the CI runs `tool` in `folder`.
pub(super) fn runs(folder: &Folder, tool: &str) -> bool {
    let root = folder.ancestors().last().unwrap_or_else(|| folder.clone());
    let mut calls = steps(&root, &mut Vec::new())
        .into_iter()
        .flat_map(|step| step.calls);
    calls.any(|call| call.reaches(folder) && call.runs(tool))
}

#[derive(PartialEq)]
enum CiCheck {
    Tool(&'static str, Folder),
    /// A command line that only its words show to be a check.
    Other(String),
}

impl CiCheck {
    fn is_run_by(&self, call: &ShellCall) -> bool {
        match self {
            Self::Tool(name, folder) => {
                let overlaps = call.reaches(folder)
                    || call.folder.is_below(folder)
                    || folder.is_below(&call.folder);
                overlaps && call.runs(name)
            }
            Self::Other(line) => *line == normal_line(call),
        }
    }
}

fn normal_line(call: &ShellCall) -> String {
    call.line().replacen(" run ", " ", 1)
}

/// Returns the checks among the calls of one command.
fn checks(calls: &[ShellCall]) -> Vec<CiCheck> {
    let is_check = |call: &&ShellCall| {
        !regex!(r" (--version|--help|--install-types|-DskipTests|-x test|clean|list)$")
            .is_match(&call.line())
    };
    let check_like = regex!(
        r"(?x)^( (tox|nox)(\s|$) | rake$
        | ((npm|pnpm|yarn|bun|make|just|composer|rake|task|deno\stask|(ba)?sh|python3?|node)\s(-\S+\s)*)?
          (\S*[-_:./])?(tests?|lint|check|typecheck|verify|e2e)([-_:.]\S*)?(\s|$) )"
    );
    let is_other = |line: &String| check_like.is_match(line) && !line.starts_with("test ");
    let found: Vec<_> = calls
        .iter()
        .filter(is_check)
        .flat_map(|call| {
            call.tools()
                .map(|tool| CiCheck::Tool(tool.name, call.folder.clone()))
        })
        .collect();
    if found.is_empty() {
        let line = calls.first().map(normal_line).filter(is_other);
        Vec::from_iter(line.map(CiCheck::Other))
    } else {
        found
    }
}

/// Returns every command of every pipeline, and adds the files that cannot be read to
/// `unreadable`.
fn steps(root: &Folder, unreadable: &mut Vec<String>) -> Vec<CiStep> {
    let in_folders = FOLDERS
        .iter()
        .filter_map(|path| root.join(path))
        .flat_map(|folder| {
            let names = folder
                .names()
                .into_iter()
                .filter(|name| regex!(r"\.ya?ml$").is_match(name));
            names.map(move |name| format!("{}/{name}", folder.path()))
        });
    let files = FILES
        .iter()
        .filter(|file| root.has(file))
        .map(|file| (*file).to_owned())
        .chain(in_folders);
    let mut steps = Vec::new();
    for file in files.take(MAX_FILES) {
        let scripts = scripts(root, &file).unwrap_or_else(|cause| {
            unreadable.push(format!("{file}: {cause}"));
            Vec::new()
        });
        let commands = scripts
            .into_iter()
            .flat_map(|(folder, script)| lines(&file, folder, &script));
        steps.extend(commands.take(MAX_COMMANDS));
    }
    steps
}

fn lines(file: &str, mut folder: Folder, script: &str) -> Vec<CiStep> {
    let script = regex!(r"\s*\\\n\s*").replace_all(script, " ");
    let step = |line: &str| {
        let command = folder.command(line.trim());
        let calls;
        (calls, folder) = calls::ending_in(
            &folder,
            &regex!(r"\$\{\{.*?\}\}").replace_all(line, "$$VALUE"),
        );
        CiStep {
            file: file.to_owned(),
            command,
            calls,
        }
    };
    script.lines().take(MAX_COMMANDS).map(step).collect()
}

fn scripts(root: &Folder, file: &str) -> Result<Vec<calls::Script>, String> {
    let text = root.read(file)?;
    if file == "Jenkinsfile" {
        let step =
            regex!(r#"(?s)\bsh[\s(]+(?:script:\s*)?(?:'''(.*?)'''|"""(.*?)"""|'(.*?)'|"(.*?)")"#);
        let scripts = step
            .captures_iter(&text)
            .map(|found| found.extract::<1>().1[0].to_owned());
        return Ok(scripts.map(|script| (root.clone(), script)).collect());
    }
    let mut scripts = Vec::new();
    // What GitLab's tag refers to is read where it is defined.
    for document in regex!(r"(?m)^---\s*$").split(&text.replace("!reference", "")) {
        let pipeline = yaml::parse(document).map_err(|syntax_error| syntax_error.message)?;
        if pipeline.get("on").is_none_or(is_for_changes) {
            collect(&pipeline, root, root, &mut scripts);
        }
    }
    Ok(scripts)
}

/// Whether a workflow with these triggers checks changes, as opposed to releasing or running on a
/// schedule.
fn is_for_changes(triggers: &Node) -> bool {
    let is_listed =
        |event: &str| triggers.get(event).is_some() || triggers.texts().contains(&event);
    let is_for_tags = triggers
        .get("push")
        .is_some_and(|it| it.get("tags").is_some() && it.get("branches").is_none());
    is_listed("push") && !is_for_tags
        || ["pull_request", "merge_group", "workflow_call"]
            .into_iter()
            .any(is_listed)
}

/// Collects the scripts under `node`. CI services differ in how they nest jobs and steps, but agree
/// on what they call a step's commands.
fn collect(node: &Node, root: &Folder, inherited: &Folder, scripts: &mut Vec<calls::Script>) {
    let entries = match &node.value {
        Value::Map(entries) => entries,
        Value::List(items) => {
            return items
                .iter()
                .for_each(|item| collect(item, root, inherited, scripts));
        }
        Value::Null | Value::Text(_) => return,
    };
    let places = [
        Some(node),
        node.get("defaults")
            .and_then(|defaults| defaults.get("run")),
    ]
    .into_iter()
    .flatten();
    let named = places.flat_map(|it| {
        ["working-directory", "working_directory", "workingDirectory"].map(|key| it.get(key))
    });
    let named = named
        .flatten()
        .flat_map(Node::texts)
        .find_map(|path| root.join(path));
    let folder = named
        .filter(|folder| folder.has(""))
        .unwrap_or_else(|| inherited.clone());
    let earlier = scripts.len();
    for yaml::MapEntry { key, node, .. } in entries {
        let text = node.texts().join("\n");
        match key.as_str() {
            "run" | "script" | "command" | "commands" | "bash" if !text.is_empty() => {
                scripts.push((folder.clone(), text))
            }
            "uses" => {
                let action = ACTIONS.iter().find(|(name, _)| text.contains(name));
                scripts.extend(action.map(|(_, command)| (folder.clone(), (*command).to_owned())));
            }
            "with" | "env" | "variables" | "services" => {}
            _ => collect(node, root, &folder, scripts),
        }
    }
    if let Some(matrix) = node
        .get("strategy")
        .and_then(|strategy| strategy.get("matrix"))
    {
        for (folder, script) in scripts.split_off(earlier) {
            for variant in variants(&script, matrix) {
                scripts.push((folder.clone(), variant));
            }
        }
    }
}

/// Returns `script` with the values of `matrix` put in, often enough that each value is there once.
fn variants(script: &str, matrix: &Node) -> Vec<String> {
    let variant = |index: usize| {
        let value = |found: &Captures| {
            let values = matrix.get(&found[1]).map(Node::texts).unwrap_or_default();
            values
                .get(index)
                .or(values.last())
                .map_or(&found[0], |value| value)
                .to_owned()
        };
        regex!(r"\$\{\{\s*matrix\.([\w-]+)\s*\}\}")
            .replace_all(script, value)
            .into_owned()
    };
    let mut variants: Vec<_> = (0..MAX_VARIANTS).map(variant).collect();
    variants.dedup();
    variants
}
