//! Python projects: their linters, type checkers and test runner.

mod environment;
mod runner;

use regex::regex;
use serde_json::Value;

use self::environment::Environment;
use super::CheckKind::{self, Lint, Test, Types};
use super::{Folder, Suggestions};

const MANIFESTS: [&str; 8] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "Pipfile",
    "manage.py",
    "tox.ini",
    "pytest.ini",
];

struct Checker {
    kind: CheckKind,
    /// The tool's name, which is also that of its section in the files that tools share.
    name: &'static str,
    /// The files that hold only this tool's settings.
    files: &'static [&'static str],
    arguments: &'static str,
    /// Whether the tool must be given the paths to check.
    needs_paths: bool,
}

#[rustfmt::skip]
const CHECKERS: [Checker; 8] = [
    Checker { kind: Types, name: "mypy", files: &["mypy.ini", ".mypy.ini"], arguments: "", needs_paths: true },
    Checker { kind: Types, name: "pyright", files: &["pyrightconfig.json"], arguments: "", needs_paths: false },
    Checker { kind: Types, name: "basedpyright", files: &[], arguments: "", needs_paths: false },
    Checker { kind: Types, name: "ty", files: &["ty.toml"], arguments: " check", needs_paths: false },
    Checker { kind: Types, name: "pyrefly", files: &["pyrefly.toml"], arguments: " check", needs_paths: false },
    // `fix = true` in its settings would have it rewrite files.
    Checker { kind: Lint, name: "ruff", files: &["ruff.toml", ".ruff.toml"], arguments: " check --no-fix", needs_paths: false },
    Checker { kind: Lint, name: "flake8", files: &[".flake8"], arguments: "", needs_paths: true },
    Checker { kind: Lint, name: "pylint", files: &["pylintrc", ".pylintrc"], arguments: "", needs_paths: true },
];

pub fn detect(folder: &Folder) -> Option<Suggestions> {
    if !folder.is_root() && !is_project(folder) {
        return None;
    }
    let project = Project::read(folder);
    let environment = Environment::of(&project);
    let mut found = Suggestions::default();
    let mut tools = Vec::new();
    for checker in CHECKERS
        .iter()
        .filter(|checker| project.configures(checker))
    {
        // Ruff goes by the nearest settings, so one run covers the projects below.
        if checker.name == "ruff"
            && folder
                .ancestors()
                .any(|above| Project::read(&above).configures(checker))
        {
            continue;
        }
        let paths = if checker.needs_paths && !project.names_paths_for(checker) {
            project.sources()
        } else {
            String::new()
        };
        let program = environment.program(&project, checker.name);
        found.add(
            checker.kind,
            format!("{program}{}{paths}", checker.arguments),
        );
        tools.push(checker.name);
    }
    if let Some(runner) = runner::of(&project) {
        found.add(Test, environment.tests(&project, &runner));
        tools.extend(runner.package());
    }
    found.install = environment.install(&project, &tools);
    Some(found)
}

fn is_project(folder: &Folder) -> bool {
    // A package may have a `setup.py` or a list of requirements for reasons of its own.
    folder.has_any(&MANIFESTS)
        && (!folder.has("__init__.py") || folder.has_any(&["pyproject.toml", "manage.py"]))
}

struct Project {
    folder: Folder,
    pyproject: Value,
}

impl Project {
    fn read(folder: &Folder) -> Self {
        Self {
            folder: folder.clone(),
            pyproject: folder.toml("pyproject.toml"),
        }
    }

    fn configures(&self, checker: &Checker) -> bool {
        let header = format!("[{}]", checker.name);
        !self.pyproject["tool"][checker.name].is_null()
            || self.folder.has_any(checker.files)
            || ["setup.cfg", "tox.ini"]
                .iter()
                .any(|file| self.folder.text(file).contains(&header))
    }

    /// Whether the settings say what to check, which only mypy's can.
    fn names_paths_for(&self, checker: &Checker) -> bool {
        let in_ini = |file: &&str| {
            regex!(r"(?m)^\[mypy\]\n([^\[\n].*\n|\n)*?(files|packages|modules)\s*=")
                .is_match(&self.folder.text(file))
        };
        let in_pyproject = |key: &&str| !self.pyproject["tool"]["mypy"][key].is_null();
        checker.name == "mypy"
            && (["files", "packages", "modules"].iter().any(in_pyproject)
                || checker.files.iter().chain(&["setup.cfg"]).any(in_ini))
    }

    /// Returns the folder that its packages are imported from, unless that is the project's own.
    fn import_root(&self) -> Option<&'static str> {
        let manifests = ["pyproject.toml", "setup.py", "setup.cfg"]
            .map(|file| self.folder.text(file))
            .concat();
        ["src", "lib", "python"].into_iter().find(|name| {
            let is_declared = ["\"", "'"]
                .iter()
                .any(|quote| manifests.contains(&format!("{quote}{name}{quote}")));
            let holds_python = |root: Folder| {
                !root.has("__init__.py") && root.files().any(|it| it.ends_with(".py"))
            };
            (*name == "src" || is_declared) && self.folder.join(name).is_some_and(holds_python)
        })
    }

    /// Returns the product's code, as arguments.
    fn sources(&self) -> String {
        if let Some(root) = self.import_root() {
            return format!(" {root}");
        }
        let is_package = |name: &String| {
            regex!(r"^\w+$").is_match(name)
                && !matches!(name.as_str(), "test" | "tests" | "docs" | "examples")
                && self.folder.has(&format!("{name}/__init__.py"))
        };
        let packages = self.folder.names().into_iter().filter(is_package);
        let packages: String = packages
            .map(|name| format!(" {}", ralph_shell::quote(&name)))
            .collect();
        if packages.is_empty() {
            " .".to_owned()
        } else {
            packages
        }
    }

    /// Returns the project's requirements files, without those that only build documents.
    fn requirement_files(&self) -> Vec<String> {
        let nested = self
            .folder
            .join("requirements")
            .map(|folder| folder.names())
            .unwrap_or_default();
        let files = self
            .folder
            .names()
            .into_iter()
            .chain(nested.iter().map(|name| format!("requirements/{name}")));
        let for_checks = regex!(
            r"^((dev|tests?)[-_]requirements|requirements([-_./](base|common|dev\w*|local|test\w*|lint|typing))?)\.txt$"
        );
        files.filter(|file| for_checks.is_match(file)).collect()
    }
}
