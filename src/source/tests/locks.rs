use super::*;

/// The package and the other versions, or the error.
fn chosen_in(root: &Path, dir: &str, request: &str, only: Option<Ecosystem>) -> String {
    match choose(&request.parse().unwrap(), only, root, &root.join(dir)) {
        Ok(Selection {
            package, others, ..
        }) => format!("{} {}", package.key(), others.join(" "))
            .trim()
            .to_owned(),
        Err(error) => error.to_string(),
    }
}

fn chosen(file: &str, text: &str, request: &str) -> String {
    chosen_in(project(&[(file, text)]).path(), "", request, None)
}

#[test]
fn cargo_gives_the_version_that_the_project_depends_on() {
    let registry = "source = 'registry+x/crates.io-index'";
    let lock = format!(
        "[[package]]\nname = 'app'\nversion = '0.1.0'\ndependencies = ['a_b 1.9.0', 'fork']\n\
         [[package]]\nname = 'a_b'\nversion = '1.9.0'\n{registry}\n\
         [[package]]\nname = 'a_b'\nversion = '2.0.0'\n{registry}\n\
         [[package]]\nname = 'fork'\nversion = '1.0.0'\nsource = 'git+x'\n\
         [[package]]\nname = 'odd'\nversion = '../1'\n{registry}\n"
    );
    let chosen = |request| chosen("Cargo.lock", &lock, request);
    assert_eq!(chosen("A-b"), "cargo-a_b@1.9.0 2.0.0");
    assert_eq!(chosen("a_b@2"), "cargo-a_b@2.0.0");
    assert_eq!(chosen("a_b@v3.0.0"), "cargo-a_b@3.0.0");
    assert!(chosen("a_b@3").contains("whole version"));
    assert!(chosen("fork").contains("from a path, a repository"));
    assert!(chosen("odd").contains("is no release"));
    assert!(chosen("other").contains("give a version: `other@VERSION`"));
}

#[test]
fn every_node_lock_file_reads_alike() {
    let npm_1 = r#"{"dependencies": {"fork": {"version": "git+x"},
        "@s/a": {"version": "1.0.0"}, "b": {"version": "1.0.0", "dependencies": {"@s/a": {"version": "2.0.0"}}}}}"#;
    let npm_3 = r#"{"packages": {"": {}, "node_modules/fork": {"version": "1.0.0", "resolved": "git+x"},
        "node_modules/@s/a": {"version": "1.0.0"}, "node_modules/b/node_modules/@s/a": {"version": "2.0.0"}}}"#;
    let pnpm_9 = "importers:\n  .:\n    dependencies:\n      '@s/a':\n        specifier: ^1\n        version: 1.0.0(p@3.0.0)\n\n\
        packages:\n\n  '@s/a@1.0.0':\n    resolution: {}\n  '@s/a@2.0.0': {}\n  fork@file:x:\n    version: 1.0.0\n";
    let pnpm_5 = "dependencies:\n  '@s/a': 1.0.0_p@3.0.0\npackages:\n  /@s/a/1.0.0_p@3.0.0:\n  /@s/a/2.0.0:\n  /fork/file:x:\n";
    let yarn = "__metadata:\n  version: 8\n\n\"@s/a@npm:^0.9, @s/a@npm:^1\":\n  version: 1.0.0\n\n\"@s/a@npm:^2\":\n  version: 2.0.0\n\n\
        \"app@workspace:.\":\n  version: 0.0.0\n  dependencies:\n    \"@s/a\": \"npm:^1\"\n\"fork@user/fork\":\n  version: 1.0.0\n";
    let npm = "package-lock.json";
    let pnpm = "pnpm-lock.yaml";
    for (file, text) in [
        (npm, npm_1),
        (npm, npm_3),
        (pnpm, pnpm_9),
        (pnpm, pnpm_5),
        ("yarn.lock", yarn),
    ] {
        assert_eq!(chosen(file, text, "@s/a"), "npm-@s+a@1.0.0 2.0.0", "{text}");
        assert!(chosen(file, text, "fork").contains("from a path"), "{text}");
    }
}

#[test]
fn a_pnpm_lock_file_is_read_as_yaml() {
    let chosen = |text: &str| chosen("pnpm-lock.yaml", text, "a");
    let reformatted = "---\npackages: {pnpm@10.0.0: {}}\n---\nimporters:\r\n    .: {devDependencies: {a: {version: 1.0.0}}}\r\n\
        packages:\r\n    a@1.0.0: {} # ours\r\n    \"a@2.0.0\": {}\r\n";
    assert_eq!(chosen(reformatted), "npm-a@1.0.0 2.0.0");
    assert!(chosen("packages:\n<<<<<<< ours\n  a@1.0.0: {}\n").contains("cannot read"));
    assert!(chosen(&"- ".repeat(100)).contains("levels deep"));
}

#[test]
fn the_highest_version_counts_where_nothing_marks_a_direct_dependency() {
    let yarn = "# yarn lockfile v1\r\n\r\na@^1.9, \"a@>=1 <2\":\r\n  version \"1.9.0\"\r\n\r\n\"b@npm:a@^1.10\":\r\n  version \"1.10.0\"\r\n";
    assert_eq!(chosen("yarn.lock", yarn, "a"), "npm-a@1.10.0 1.9.0");
}

#[test]
fn with_yarn_1_the_manifests_say_which_version_is_the_projects_own() {
    let lock = ["a", "@s/b", "c"].map(|name| {
        format!(
            "\"{name}@^0.9\", \"{name}@^1\":\n  version \"1.0.0\"\n\n\"{name}@^2\":\n  version \"2.0.0\"\n\n"
        )
    });
    for workspaces in [r#"["packages/*"]"#, r#"{"packages": ["./packages/**/"]}"#] {
        let manifest = format!(
            "\u{feff}{{\"dependencies\": {{\"a\": \"^1\"}}, \"workspaces\": {workspaces}}}"
        );
        let root = project(&[
            ("yarn.lock", &lock.concat()),
            ("package.json", &manifest),
            (
                "packages/web/package.json",
                r#"{"devDependencies": {"@s/b": "^1"}}"#,
            ),
            (
                "packages/web/node_modules/x/package.json",
                r#"{"dependencies": {"c": "^1"}}"#,
            ),
            (
                "examples/old/package.json",
                r#"{"dependencies": {"c": "^1"}}"#,
            ),
        ]);
        let chosen = ["a", "@s/b", "c"].map(|request| chosen_in(root.path(), "", request, None));
        assert_eq!(
            chosen,
            [
                "npm-a@1.0.0 2.0.0",
                "npm-@s+b@1.0.0 2.0.0",
                "npm-c@2.0.0 1.0.0"
            ]
        );
    }
}

#[test]
fn python_names_match_however_they_are_spelt() {
    let package = "[[package]]\nname = 'a-b'\nversion = '1.2'\n";
    for (file, text) in [
        ("uv.lock", format!("{package}source = {{registry = 'x'}}")),
        (
            "poetry.lock",
            format!("{package}[package.dependencies]\nc = '*'"),
        ),
        (
            "requirements.txt",
            "# a-b==0.1\n-r x.txt\nA.b[c] == 1.2 \\\n  --hash=sha256:00\n".to_owned(),
        ),
        (
            "requirements/dev.txt",
            "a_b==1.2; python_version == '3.9'".to_owned(),
        ),
    ] {
        assert_eq!(chosen(file, &text, "A_B"), "pip-a-b@1.2", "{file}");
    }
    assert!(
        chosen(
            "uv.lock",
            &format!("{package}source = {{git = 'x'}}"),
            "a-b"
        )
        .contains("from a path")
    );
    assert!(chosen("requirements.txt", "a>=1\na==1.*", "a").contains("no lock file"));
}

#[test]
fn the_nearest_lock_file_counts_and_doubt_is_refused() {
    let root = project(&[
        ("requirements.txt", "a==1\nb==1"),
        ("yarn.lock", "b@1:\n  version \"1.0.0\""),
        ("Cargo.lock", "<<<<<<< ours"),
        ("services/api/requirements.txt", "a==2\nc==2"),
    ]);
    let chosen = |dir, request, only| chosen_in(root.path(), dir, request, only);
    assert_eq!(chosen("", "a", None), "pip-a@1");
    assert_eq!(chosen("services/api", "a", None), "pip-a@2");
    assert_eq!(chosen("", "c", None), "pip-c@2");
    assert!(chosen("", "b", None).ends_with("add `--from npm` or `--from pip`"));
    assert_eq!(chosen("", "b", Some(Ecosystem::Npm)), "npm-b@1.0.0");
    assert!(chosen("", "d", None).contains("Cargo.lock: TOML parse error at line 1"));
    assert!(chosen("", "d@1.0.0", None).contains("--from cargo"));
}
