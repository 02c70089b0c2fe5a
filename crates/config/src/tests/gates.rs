use super::*;

fn detected(files: &[(&str, &str)]) -> Vec<String> {
    let project = files.iter().fold(Project::new(), |project, (path, text)| {
        project.file(path, text)
    });
    detect_gates(&project.root)
        .into_iter()
        .map(|gate| gate.command)
        .collect()
}

#[test]
fn gates_are_detected_only_when_absent() {
    let settings = Project::new().file("Cargo.toml", "[package]").settings();
    assert_eq!(settings.gates, vec![Gate::new("test", "cargo test")]);
    assert!(settings.gates_detected);
    let settings = Project::with("gates: []")
        .file("Cargo.toml", "[package]")
        .settings();
    assert_eq!(settings.gates, Vec::new());
    assert!(!settings.gates_detected);
}

#[test]
fn a_planned_project_keeps_its_architectures_gates_for_later_work() {
    let with = |architecture| {
        detected(&[
            ("Cargo.toml", "[package]"),
            ("project.architecture.md", architecture),
        ])
    };
    assert_eq!(with("## Gates\n- all: `make check`\n"), ["make check"]);
    assert_eq!(with("## Stack\nRust\n"), ["cargo test"]);
}

#[test]
fn gates_of_one_name_are_told_apart() {
    let gates = Project::with("gates: [a, a (2), {name: a, command: true}]")
        .settings()
        .gates;
    assert_eq!(
        gates,
        [
            Gate::new("a", "a"),
            Gate::new("a (2)", "a (2)"),
            Gate::new("a (2) (2)", "true")
        ]
    );
}

#[test]
fn setup_is_detected_only_when_absent() {
    let setup = |yml: &str| {
        let project = Project::with(yml).file("package.json", r#"{"scripts": {"test": "jest"}}"#);
        project.file("package-lock.json", "{}").settings().setup
    };
    assert_eq!(setup("").as_deref(), Some("npm ci"));
    assert_eq!(setup("setup: make deps").as_deref(), Some("make deps"));
    assert_eq!(setup("setup: none"), None);
    assert_eq!(
        setup("gates: [cargo test]"),
        None,
        "npm is neither installed nor needed"
    );
}

#[test]
fn the_starter_file_keeps_any_folders_name_and_shows_what_was_left_out() {
    let package = r#"{"scripts": {"lint": "eslint .", "test": "jest"}, "dependencies": {}}"#;
    let project = Project::new().file("it's: a #1 \"app\"/package.json", package);
    let detected = project.settings();
    let mut starter = project.starter();
    let written = |starter: &Starter| Project::with(starter.text()).settings();
    assert_eq!(written(&starter).gates, detected.gates.clone());
    assert_eq!(written(&starter).setup, detected.setup);

    starter.leave_out(&detected.gates[0]);
    assert_eq!(written(&starter).gates, detected.gates[1..]);
    starter.leave_out(&detected.gates[1]);
    assert!(written(&starter).gates_configured && written(&starter).gates.is_empty());
    assert!(starter.text().contains("npm run lint"));
}

#[test]
fn a_red_test_leaves_nothing_undone_only_if_its_runner_comes_last() {
    let dir = tempfile::tempdir().unwrap();
    let files = [
        (
            "package.json",
            r#"{"scripts": {"test": "eslint . && jest", "all": "node --test && node --check cli.js"}}"#,
        ),
        (
            "Makefile",
            "one:\n\tpytest\n\techo done\ntwo:\n\tpytest a\n\tpytest b\n",
        ),
        ("check.sh", "pytest\nruff check\n"),
        ("own.sh", "for file in tests/*; do sh $file; done\n"),
    ];
    for (name, text) in files {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let ends = |command| detect::ends_with_its_tests(dir.path(), command);
    for command in [
        "python3 -m pytest -q",
        "uv run pytest",
        "npm test",
        "make one",
        "sh own.sh",
        "cmake -B b && ctest",
    ] {
        assert!(ends(command), "{command}");
    }
    for command in [
        "pytest && ruff check",
        "npm run all",
        "make two",
        "./check.sh",
        "mvn verify",
        "sh own.sh && mypy",
    ] {
        assert!(!ends(command), "{command}");
    }
}
