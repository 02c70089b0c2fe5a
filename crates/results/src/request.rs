//! How runners are asked for their results: by variables that add to the user's own, and that other programs ignore.

use std::path::Path;

use ralph_files::encoding;
use ralph_model::Env;
use ralph_model::sandbox::place;
use regex::regex;

/// The files of the folder that runners report to.
pub const HOOKS: [(&str, &str); 3] = [
    ("node.cjs", include_str!("hooks/node.cjs")),
    ("sitecustomize.py", include_str!("hooks/sitecustomize.py")),
    ("functions.sh", include_str!("hooks/functions.sh")),
];
pub const HOOK_RUNS: &str = "runs.json";
/// pytest expands the variable only where one of its own tests has started it, and so such runs report elsewhere.
pub const PYTEST_PIPE: &str = "pytest$PYTEST_CURRENT_TEST";
pub const GO_SETTINGS: &str = "go.env";
pub const RSPEC_PIPE: &str = "rspec.json";

/// Unlike `-v`, this means nothing to `go build`.
const GO_VERBOSE: &str = "-test.v=true";
const PYTEST_SETTINGS: [&str; 6] = [
    "pyproject.toml",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "setup.cfg",
    "tox.ini",
];
const JVM_FILES: [&str; 5] = [
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
];
const SETTINGS_BYTES: usize = 256 << 10;

/// What a command is given so that its runners report.
#[derive(Debug, Default, PartialEq)]
pub struct Request {
    pub variables: Vec<(&'static str, String)>,
    /// Shell commands to put before the user's.
    pub prelude: String,
}

/// What the command and the project's settings say already. Ralph overrides none of it.
#[derive(Default)]
pub struct OwnSettings {
    /// Where pytest has been told to write its report.
    pub pytest_report: Option<String>,
    pub has_rspec_output: bool,
    pub may_use_jvm: bool,
    pub runs_gradle: bool,
    /// What `go env -w` has stored, with the flag that has `go test` name each test.
    pub go_settings: String,
    /// The command, and the makefiles and scripts that it may run. They may give a variable a value only if it has none.
    scripts: String,
}

impl OwnSettings {
    /// Looks in `root`, and in the folders that `script` changes to. Blocking.
    pub fn read(script: &str, root: &Path, env: &Env) -> Self {
        let entered = regex!(r#"\bcd +['"]?([\w./-]+)"#).captures_iter(script);
        let folders = Vec::from_iter(
            [String::new()]
                .into_iter()
                .chain(entered.map(|it| format!("{}/", &it[1]))),
        );
        let read = |file: &Path| match file.is_file() {
            true => encoding::read_head(file, SETTINGS_BYTES).unwrap_or_default(),
            false => String::new(),
        };
        let settings = |folder: &str, names: &[&str], variable| {
            let files = names.iter().map(|name| read(&root.join(folder).join(name)));
            let typed = [script, env.get(variable).unwrap_or_default()].map(str::to_owned);
            Vec::from_iter(typed.into_iter().chain(files)).join("\n")
        };
        let pytest_report = folders.iter().rev().find_map(|folder| {
            let settings = settings(folder, &PYTEST_SETTINGS, "PYTEST_ADDOPTS");
            let found =
                regex!(r#"--junit-?xml[=\s"',]+(?:\./)?([^\s"',;&|]+)"#).captures(&settings)?;
            Some(format!("{folder}{}", &found[1]))
        });
        let has_rspec_output = folders.iter().any(|folder| {
            let settings = settings(folder, &[".rspec", ".rspec-local"], "SPEC_OPTS");
            regex!(r"(^|\s)(--out|-o)\b").is_match(&settings)
        });
        let has_jvm_file = |folder: &String| {
            JVM_FILES
                .iter()
                .any(|name| root.join(folder).join(name).exists())
        };
        let go_settings = place("$GOENV", env).or_else(|| place("$XDG_CONFIG_HOME/go/env", env));
        let go_settings = go_settings.map(|file| read(&file)).unwrap_or_default();
        let go_flags = go_settings
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("GOFLAGS="));
        let go_flags = format!("GOFLAGS={} {GO_VERBOSE}", go_flags.unwrap_or_default());
        let others = go_settings
            .lines()
            .filter(|line| !line.starts_with("GOFLAGS="));
        let named = regex!(r"[\w./-]+\.sh\b")
            .find_iter(script)
            .map(|it| it.as_str());
        let scripts = Vec::from_iter(
            ["Makefile", "makefile", "GNUmakefile", "package.json"]
                .into_iter()
                .chain(named),
        );
        Self {
            pytest_report,
            has_rspec_output,
            runs_gradle: regex!(r"\bgradlew?\b.*\b(\w*[tT]est|check|build)\b").is_match(script),
            may_use_jvm: regex!(r"\b(mvn|gradle)").is_match(script)
                || folders.iter().any(has_jvm_file),
            go_settings: Vec::from_iter(others.chain([go_flags.as_str(), ""])).join("\n"),
            scripts: folders
                .iter()
                .map(|folder| settings(folder, &scripts, ""))
                .collect(),
        }
    }
}

impl Request {
    /// `folder` is where the command finds [`HOOKS`] and the pipes, and `env` is what it would get otherwise.
    pub(crate) fn new(script: &str, folder: &str, own: &OwnSettings, env: &Env) -> Self {
        let given = |name| env.get(name).filter(|value| !value.is_empty());
        let quoted = |word: String| {
            shlex::try_quote(&word)
                .map(String::from)
                .unwrap_or_default()
        };
        let extended = |name, separator: &str, more: String| {
            (
                name,
                given(name).map_or(more.clone(), |value| format!("{value}{separator}{more}")),
            )
        };
        let python_path =
            given("PYTHONPATH").map_or(folder.to_owned(), |rest| format!("{folder}:{rest}"));
        let mut variables = vec![
            // A file only gives Go its defaults, and a makefile that passes on `$(GOFLAGS)` does not see them.
            match given("GOFLAGS") {
                Some(_) => extended("GOFLAGS", " ", GO_VERBOSE.to_owned()),
                None => ("GOENV", format!("{folder}/{GO_SETTINGS}")),
            },
            extended(
                "NODE_OPTIONS",
                " ",
                format!("--require {:?}", format!("{folder}/node.cjs")),
            ),
            ("PYTHONPATH", python_path),
        ];
        if own.pytest_report.is_none() {
            variables.push(extended(
                "PYTEST_ADDOPTS",
                " ",
                format!(
                    "-o junit_family=xunit1 {}",
                    quoted(format!("--junitxml={folder}/{PYTEST_PIPE}"))
                ),
            ));
        }
        if !own.has_rspec_output {
            let pipe = quoted(format!("{folder}/{RSPEC_PIPE}"));
            variables.push(extended(
                "SPEC_OPTS",
                " ",
                format!("--format progress --format json --out {pipe}"),
            ));
        }

        let is_used_as_a_default = |name: &str| {
            let forms = [
                format!("{name} ?="),
                format!("{name}?="),
                format!("${{{name}:-"),
                format!("${{{name}:="),
                format!("${{{name}-"),
            ];
            forms.iter().any(|form| own.scripts.contains(form))
                || name == "GOFLAGS" && own.scripts.contains("$(GOFLAGS)")
        };
        variables.retain(|(name, _)| !is_used_as_a_default(name));

        let wants_functions =
            regex!(r"\bcargo +(\+\S+ +)?test\b|\bPYTHONPATH=.*\bunittest\b").is_match(script);
        // In the background, a function would get the signals that are meant for its program.
        let has_background = regex!(r"[^&>]&([^&>]|$)").is_match(script);
        let prelude = match wants_functions && !has_background {
            true => format!(
                "ralph_hooks={}; . \"$ralph_hooks/functions.sh\"; ",
                quoted(folder.to_owned())
            ),
            false => String::new(),
        };
        Self { variables, prelude }
    }
}
