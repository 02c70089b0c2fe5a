//! A Python project's virtual environment: running in it, and making another for a worktree.

use std::collections::BTreeSet;

use ralph_shell::quote;
use serde_json::Value;

use super::Project;
use super::runner::TestRunner;
use crate::detect::ecosystems::Install;
use crate::detect::folder::{Folder, strings};

pub enum Environment {
    /// `home` is the project's folder, or the root of its workspace.
    Uv {
        home: Folder,
        is_locked: bool,
    },
    Poetry,
    Pdm,
    Pipenv,
    Hatch,
    /// A plain one, called `name`, in the project's folder or in one above.
    Venv {
        home: Folder,
        name: &'static str,
    },
    /// Whatever `python3` is.
    System,
}

/// Where a tool is declared, if not among the dependencies that every install has.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Optional {
    Group(String),
    Extra(String),
}

impl Environment {
    pub(super) fn of(project: &Project) -> Self {
        let folder = &project.folder;
        let tool = &project.pyproject["tool"];
        let uv = |home: Folder| Self::Uv {
            is_locked: home.has_unignored("uv.lock"),
            home,
        };
        let venv = |home: Folder| {
            let name = [".venv", "venv", "env"]
                .into_iter()
                .find(|it| home.has(&format!("{it}/bin/python")))?;
            Some(Self::Venv { home, name })
        };
        let has_it_as_member = |root: &Folder| {
            folder.matches(
                root,
                strings(&root.toml("pyproject.toml")["tool"]["uv"]["workspace"]["members"]),
            )
        };
        if folder.has("uv.lock") {
            uv(folder.clone())
        } else if folder.has("poetry.lock") {
            Self::Poetry
        } else if folder.has("pdm.lock") {
            Self::Pdm
        } else if folder.has("Pipfile") {
            Self::Pipenv
        } else if let Some(root) = folder.ancestors().find(has_it_as_member) {
            uv(root)
        } else if let Some(own) = venv(folder.clone()) {
            own
        } else if !tool["uv"].is_null() {
            uv(folder.clone())
        } else if !tool["poetry"].is_null() {
            Self::Poetry
        } else if !project.hatch_environments().is_null() {
            Self::Hatch
        } else {
            folder.ancestors().find_map(venv).unwrap_or(Self::System)
        }
    }

    /// Returns what goes before a program's name to run it in the environment that has `tool`.
    fn launcher(&self, project: &Project, tool: Option<&str>) -> String {
        match self {
            Self::Uv { is_locked, .. } => {
                // Otherwise uv may rewrite the lock file, as it does where another index is configured.
                let frozen = if *is_locked { " --frozen" } else { "" };
                let lacks_pytest = tool == Some("pytest") && !self.has_locked(project, "pytest");
                let with = if lacks_pytest { " --with pytest" } else { "" };
                format!(
                    "uv run{frozen}{}{with} ",
                    project.options(tool.as_slice(), "--group", "--extra")
                )
            }
            Self::Poetry => "poetry run ".to_owned(),
            Self::Pdm => "pdm run ".to_owned(),
            Self::Pipenv => "pipenv run ".to_owned(),
            Self::Hatch => match tool.and_then(|tool| project.hatch_environment_with(tool)) {
                Some(name) => format!("hatch run {}:", quote(&name)),
                None => "hatch run ".to_owned(),
            },
            Self::Venv { home, name } => {
                let levels = project.folder.ancestors().count() - home.ancestors().count();
                format!("{}{name}/bin/", "../".repeat(levels))
            }
            Self::System => String::new(),
        }
    }

    fn has_locked(&self, project: &Project, tool: &str) -> bool {
        project
            .folder
            .text("pyproject.toml")
            .contains(&format!("\"{tool}"))
            || matches!(self, Self::Uv { home, .. } if home.text("uv.lock").contains(&format!("name = \"{tool}\"")))
    }

    /// Returns the command that starts a linter or type checker.
    pub(super) fn program(&self, project: &Project, tool: &str) -> String {
        let launcher = self.launcher(project, Some(tool));
        let is_elsewhere =
            matches!(self, Self::Venv { .. }) && !project.folder.has(&format!("{launcher}{tool}"));
        if is_elsewhere {
            tool.to_owned()
        } else {
            format!("{launcher}{tool}")
        }
    }

    pub(super) fn tests(&self, project: &Project, runner: &TestRunner) -> String {
        if matches!(self, Self::Hatch) && !project.hatch_environments()["hatch-test"].is_null() {
            return "hatch test".to_owned();
        }
        // An editable install may point at another checkout. uv and Hatch always install the one at hand.
        let own_code = project
            .import_root()
            .filter(|_| !matches!(self, Self::Uv { .. } | Self::Hatch));
        let own_code = own_code
            .map(|root| format!("PYTHONPATH=\"$PWD/{root}:$PYTHONPATH\" "))
            .unwrap_or_default();
        let launcher = self.launcher(project, runner.package());
        let python = if matches!(self, Self::System) {
            "python3"
        } else {
            "python"
        };
        // `-B` keeps bytecode out of the checkpoints, and stale bytecode out of the verdict.
        let run = |arguments: &String| format!("{own_code}{launcher}{python} -B {arguments}");
        runner
            .arguments()
            .iter()
            .map(run)
            .collect::<Vec<_>>()
            .join(" && ")
    }

    /// Makes the environment, with `tools` in it.
    pub(super) fn install(&self, project: &Project, tools: &[&str]) -> Option<Install> {
        let folder = &project.folder;
        let command = match self {
            Self::Uv { home, is_locked } => {
                let frozen = if *is_locked { " --frozen" } else { "" };
                let is_workspace =
                    !home.toml("pyproject.toml")["tool"]["uv"]["workspace"].is_null();
                let scope = if is_workspace {
                    " --all-packages".to_owned()
                } else {
                    project.options(tools, "--group", "--extra")
                };
                let command = format!("uv sync{frozen}{scope}");
                return Some(Install::new(home, command, Some(".venv")));
            }
            // An environment inside the worktree is removed with it.
            Self::Poetry => format!(
                "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install{}",
                project.options(tools, "--with", "--extras")
            ),
            Self::Pdm => format!(
                "pdm install --frozen-lockfile{}",
                project.options(tools, "-G", "-G")
            ),
            Self::Pipenv if folder.has_unignored("Pipfile.lock") => {
                "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev".to_owned()
            }
            Self::Pipenv => "PIPENV_VENV_IN_PROJECT=1 pipenv install --dev --skip-lock".to_owned(),
            Self::Venv { home, name } => {
                let programs = self.launcher(project, None);
                let target = (home == folder).then_some(*name);
                let command = project.rebuild(programs.trim_end_matches("/bin/"), tools);
                return Some(Install::new(folder, command, target));
            }
            Self::Hatch | Self::System => return None,
        };
        Some(Install::new(folder, command, None))
    }
}

impl Project {
    /// Returns the group or extra that brings `tool`.
    fn optional(&self, tool: &str) -> Option<Optional> {
        let holder = |lists: &Value| {
            let lists = lists
                .as_object()?
                .iter()
                .filter(|(_, list)| requires(list, tool));
            lists
                .map(|(name, _)| name.clone())
                .min_by_key(|name| (name != "dev", !name.starts_with("test")))
        };
        let poetry = || {
            let mut groups = self.pyproject["tool"]["poetry"]["group"]
                .as_object()?
                .iter();
            let found = groups
                .find(|(_, it)| it["optional"] == true && !it["dependencies"][tool].is_null());
            found.map(|(name, _)| name.clone())
        };
        match holder(&self.pyproject["dependency-groups"]).or_else(poetry) {
            Some(group) => Some(Optional::Group(group)),
            None => {
                holder(&self.pyproject["project"]["optional-dependencies"]).map(Optional::Extra)
            }
        }
    }

    /// Returns the options that add what brings `tools` to an install, which has the group `dev`
    /// anyway.
    fn options(&self, tools: &[&str], for_group: &str, for_extra: &str) -> String {
        let optionals: BTreeSet<_> = tools
            .iter()
            .filter_map(|tool| self.optional(tool))
            .collect();
        let option = |optional: &Optional| match optional {
            Optional::Group(name) if name == "dev" => String::new(),
            Optional::Group(name) => format!(" {for_group} {}", quote(name)),
            Optional::Extra(name) => format!(" {for_extra} {}", quote(name)),
        };
        optionals.iter().map(option).collect()
    }

    fn hatch_environments(&self) -> Value {
        match self.folder.toml("hatch.toml")["envs"].clone() {
            Value::Null => self.pyproject["tool"]["hatch"]["envs"].clone(),
            environments => environments,
        }
    }

    fn hatch_environment_with(&self, tool: &str) -> Option<String> {
        let has_tool = |it: &Value| {
            requires(&it["dependencies"], tool) || requires(&it["extra-dependencies"], tool)
        };
        let environments = self.hatch_environments();
        let found = environments
            .as_object()?
            .iter()
            .find(|(_, environment)| has_tool(environment));
        found
            .map(|(name, _)| name.clone())
            .filter(|name| name != "default")
    }

    /// Makes a plain environment like the checkout's at `venv`: with the project's requirements,
    /// the project itself, and those of `tools` that the checkout's has.
    fn rebuild(&self, venv: &str, tools: &[&str]) -> String {
        let files = self.requirement_files();
        let mut arguments: Vec<_> = files
            .iter()
            .map(|file| format!("-r {}", quote(file)))
            .collect();
        let mut extras = BTreeSet::new();
        let mut packages = BTreeSet::new();
        for tool in tools {
            match self.optional(tool) {
                Some(Optional::Extra(name)) => extras.extend([name]),
                Some(Optional::Group(name)) => {
                    packages.extend(strings(&self.pyproject["dependency-groups"][name]).map(quote));
                }
                None if self.folder.has(&format!("{venv}/bin/{tool}")) => {
                    packages.insert((*tool).to_owned());
                }
                None => {}
            }
        }
        if self.folder.has("setup.py") || !self.pyproject["build-system"].is_null() {
            let extras = Vec::from_iter(extras).join(",");
            arguments.push(format!(
                "-e {}",
                quote(format!(".[{extras}]").trim_end_matches("[]"))
            ));
        } else {
            // Such a project may not be installable, though it lists its dependencies.
            let project = &self.pyproject["project"];
            let lists = extras
                .iter()
                .map(|name| &project["optional-dependencies"][name]);
            packages.extend(
                lists
                    .chain([&project["dependencies"]])
                    .flat_map(strings)
                    .map(quote),
            );
        }
        arguments.extend(packages);

        let settings = self.folder.text(&format!("{venv}/pyvenv.cfg"));
        let create;
        let install;
        if settings.contains("\nuv = ") {
            create = format!("uv venv --allow-existing {venv}");
            install = format!("uv pip install --python {venv}/bin/python");
        } else {
            create = format!("python3 -m venv {venv}");
            install = format!("{venv}/bin/python -m pip install");
        }
        if arguments.is_empty() {
            create
        } else {
            format!("{create} && {install} {}", arguments.join(" "))
        }
    }
}

/// Whether a list of requirements has `tool`, or a plugin that brings it, such as `pytest-cov`.
fn requires(list: &Value, tool: &str) -> bool {
    strings(list)
        .filter_map(|requirement| requirement.strip_prefix(tool))
        .any(|rest| !rest.starts_with(char::is_alphanumeric))
}
