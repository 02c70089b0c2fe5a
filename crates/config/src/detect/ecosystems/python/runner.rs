//! Which runner finds all of a Python project's tests.

use std::collections::BTreeSet;

use ralph_files::paths;
use ralph_shell::quote;
use regex::regex;

use super::{MANIFESTS, Project, is_project};
use crate::detect::folder::{Folder, strings};

/// How many test files are read to see whether they need pytest.
const MAX_FILES_READ: usize = 200;

pub enum TestRunner {
    /// Leaves out the projects below, which have gates of their own.
    Pytest {
        ignored: Vec<String>,
    },
    Django,
    /// Discovery enters only packages, so it starts once from each folder that is none.
    Unittest {
        starts: BTreeSet<String>,
    },
}

impl TestRunner {
    /// Returns the package that must be installed for this runner.
    pub fn package(&self) -> Option<&'static str> {
        matches!(self, Self::Pytest { .. }).then_some("pytest")
    }

    /// Returns the interpreter's arguments, for each time that it is run.
    pub fn arguments(&self) -> Vec<String> {
        match self {
            Self::Pytest { ignored } => {
                let options = ignored
                    .iter()
                    .map(|path| format!(" --ignore={}", quote(path)));
                vec![format!("-m pytest{}", options.collect::<String>())]
            }
            Self::Django => vec!["manage.py test".to_owned()],
            Self::Unittest { starts } => {
                let discover = |start: &String| match start.as_str() {
                    "" => "-m unittest discover".to_owned(),
                    start => format!("-m unittest discover -s {}", quote(start)),
                };
                starts.iter().map(discover).collect()
            }
        }
    }
}

pub(super) fn of(project: &Project) -> Option<TestRunner> {
    let folder = &project.folder;
    if folder
        .ancestors()
        .any(|above| Project::read(&above).lists_tests_of(folder))
    {
        return None;
    }
    let nested: Vec<_> = folder
        .with_subprojects()
        .into_iter()
        .skip(1)
        .filter(is_project)
        .collect();
    let is_own = |file: &String| {
        folder
            .join(file)
            .is_some_and(|it| !nested.iter().any(|other| it.is_below(other)))
    };
    // Without a manifest, a script that is named like a test says little.
    let has_manifest = folder.has_any(&MANIFESTS);
    let is_in_usual_place = |file: &String| {
        let top = file.split_once('/').map(|(top, _)| top);
        top.is_none_or(|top| {
            matches!(top, "test" | "tests" | "src") || folder.has(&format!("{top}/__init__.py"))
        })
    };
    let tests = folder
        .files()
        .filter(|file| is_test(paths::name(file)) && is_own(file));
    let tests: Vec<_> = tests
        .filter(|file| has_manifest || is_in_usual_place(file))
        .collect();

    if !project.test_paths().is_empty() {
        return Some(TestRunner::Pytest {
            ignored: Vec::new(),
        });
    }
    let ignored = nested
        .iter()
        .filter_map(|other| other.path_from(folder))
        .map(str::to_owned)
        .collect();
    if project.asks_for_pytest() {
        // The root of a new project has no tests yet.
        (!tests.is_empty() || folder.is_root() && nested.is_empty())
            .then_some(TestRunner::Pytest { ignored })
    } else if folder.text("manage.py").contains("django") {
        Some(TestRunner::Django)
    } else if tests
        .iter()
        .take(MAX_FILES_READ)
        .any(|file| needs_pytest(folder, file))
    {
        Some(TestRunner::Pytest { ignored })
    } else {
        let starts: BTreeSet<_> = tests
            .iter()
            .map(|file| discovery_start(folder, file).to_owned())
            .collect();
        (!starts.is_empty()).then_some(TestRunner::Unittest { starts })
    }
}

impl Project {
    fn asks_for_pytest(&self) -> bool {
        let mut settings = MANIFESTS
            .into_iter()
            .map(str::to_owned)
            .chain(self.requirement_files());
        self.folder.has_any(&[
            "pytest.ini",
            "pytest.toml",
            "conftest.py",
            "tests/conftest.py",
            "test/conftest.py",
        ]) || settings.any(|file| self.folder.text(&file).contains("pytest"))
    }

    /// Returns pytest's `testpaths`.
    fn test_paths(&self) -> Vec<String> {
        let ini = ["pytest.ini", "tox.ini", "setup.cfg"]
            .map(|file| self.folder.text(file))
            .join("\n");
        let pytest = &self.pyproject["tool"]["pytest"];
        let settings = [&pytest["ini_options"]["testpaths"], &pytest["testpaths"]];
        let listed = settings
            .into_iter()
            .flat_map(|paths| strings(paths).chain(paths.as_str()));
        let in_ini = regex!(r"(?m)^testpaths\s*=(.*(?:\n[ \t]+.*)*)")
            .captures(&ini)
            .map(|it| it.extract().1);
        listed
            .chain(in_ini.map(|[paths]| paths))
            .flat_map(str::split_whitespace)
            .map(str::to_owned)
            .collect()
    }

    /// Whether this project's `testpaths` include the tests of a project below.
    fn lists_tests_of(&self, nested: &Folder) -> bool {
        self.test_paths().iter().any(|path| {
            let fixed = self.folder.join(path.split('*').next().unwrap_or_default());
            fixed.is_some_and(|it| it == *nested || it.is_below(nested) || nested.is_below(&it))
        })
    }
}

fn is_test(name: &str) -> bool {
    regex!(r"^(test_.*|.*_test|tests)\.py$").is_match(name)
}

/// Whether `file` has tests that unittest would miss: plain functions and classes, or any in a file
/// that is not named `test*.py`.
fn needs_pytest(folder: &Folder, file: &str) -> bool {
    !paths::name(file).starts_with("test")
        || regex!(r"(?m)pytest|^(async )?def test|^class Test\w*(\((object)?\))?:")
            .is_match(&folder.text(file))
}

/// Returns the nearest folder above `file` that is no package.
fn discovery_start<'a>(folder: &Folder, file: &'a str) -> &'a str {
    let mut start = paths::parent(file);
    while !start.is_empty() && folder.has(&format!("{start}/__init__.py")) {
        start = paths::parent(start);
    }
    start
}
