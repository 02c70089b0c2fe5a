use super::*;

const JEST: &str = r#"{"scripts": {"test": "jest"}, "dependencies": {}}"#;
const TEST: &str = "def test_a(): pass";

#[test]
fn each_project_gets_gates_and_setup_in_its_folder() {
    let files = [
        (
            "backend/pom.xml",
            "<modules><module>core</module></modules>",
        ),
        ("backend/core/pom.xml", ""),
        ("web app/package.json", JEST),
        ("web app/yarn.lock", ""),
        ("web app/android/settings.gradle", ""),
    ];
    assert_eq!(
        detect_gates(project(&files).path()),
        [
            Gate::new("test (backend)", "cd backend && mvn -B test"),
            Gate::new("test (web app)", "cd 'web app' && yarn test")
        ]
    );
    assert_eq!(
        setup(&files),
        "(cd 'web app' && yarn install --frozen-lockfile)"
    );
}

#[test]
fn examples_fixtures_and_other_peoples_code_are_passed_over() {
    let folders = [
        "examples/a",
        "tests/a",
        "a/fixtures",
        "vendor/a",
        "node_modules/a",
        "ignored",
        ".a",
        "sub",
        "a/b/c/d",
    ];
    let manifests = folders.map(|folder| format!("{folder}/package.json"));
    let mut files: Vec<_> = manifests.iter().map(|path| (path.as_str(), JEST)).collect();
    files.extend([(".gitignore", "/ignored\n"), ("sub/.git", "")]);
    assert_eq!(commands(&files), [""; 0]);
}

#[test]
fn what_a_workspace_runs_is_not_run_again() {
    let pnpm = (
        "pnpm-workspace.yaml",
        "packages:\n  - 'apps/*'\n  - '!apps/own'",
    );
    let a = ("apps/a/package.json", JEST);
    let b = ("apps/b/package.json", JEST);
    let root = |test: &str| format!(r#"{{"scripts": {{"test": "{test}"}}}}"#);
    for test in ["pnpm -r test", "turbo run test", "jest", "./in-docker"] {
        assert_eq!(
            commands(&[("package.json", &root(test)), pnpm, a, b]),
            ["pnpm test"],
            "{test}"
        );
    }
    let own = ("apps/own/package.json", JEST);
    let watching = (
        "apps/a/package.json",
        r#"{"scripts": {"test": "jest --watch"}}"#,
    );
    check(&[
        (
            &[
                ("package.json", &root("pnpm --filter ./apps/a test")),
                pnpm,
                a,
                b,
            ],
            &["pnpm test", "cd apps/b && pnpm test"],
        ),
        (
            &[("package.json", &root("jest")), pnpm, own],
            &["pnpm test", "cd apps/own && npm test"],
        ),
        (
            &[("package.json", &root("pnpm -r test")), pnpm, watching],
            &["cd apps/a && pnpm run test --watch=false"],
        ),
        (
            &[
                ("Cargo.toml", "[workspace]\nexclude = ['b']"),
                ("a/Cargo.toml", ""),
                ("b/Cargo.toml", ""),
            ],
            &["cargo test --workspace", "cd b && cargo test"],
        ),
        (
            &[
                ("go.mod", ""),
                ("a/go.mod", ""),
                ("a/a_test.go", ""),
                ("tools/go.mod", ""),
            ],
            &["go test ./...", "cd a && go test ./..."],
        ),
        (
            &[("package.json", &root("node a.js")), ("b/pom.xml", "")],
            &["npm test", "cd b && mvn -B test"],
        ),
        (
            &[("Makefile", "test:\n\tdocker compose run tests"), a, b],
            &["make test"],
        ),
        (
            &[("Makefile", "test:\n\tcd apps/a && npm test"), a, b],
            &["make test", "cd apps/b && npm test"],
        ),
    ]);
    let workspaces = ("package.json", r#"{"workspaces": ["./apps/*"]}"#);
    assert_eq!(
        setup(&[workspaces, ("package-lock.json", ""), a, b]),
        "npm ci"
    );
}

#[test]
fn each_python_test_runs_once() {
    let member = ("api/pyproject.toml", "[tool.ruff]");
    let test = ("api/tests/test_a.py", TEST);
    let workspace = ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['api']");
    let uv = [workspace, ("uv.lock", "name = \"pytest\""), member, test];
    check(&[
        (
            &uv,
            &[
                "cd api && uv run --frozen ruff check --no-fix",
                "cd api && uv run --frozen python -B -m pytest",
            ],
        ),
        (
            &[("ruff.toml", ""), ("tests/test_a.py", TEST), member, test],
            &[
                "ruff check --no-fix",
                "python3 -B -m pytest --ignore=api",
                "cd api && python3 -B -m pytest",
            ],
        ),
        (
            &[
                ("pytest.ini", "[pytest]\ntestpaths =\n  api/tests"),
                ("api/setup.py", ""),
                test,
            ],
            &["python3 -B -m pytest"],
        ),
    ]);
    assert_eq!(setup(&uv), "uv sync --frozen --all-packages");
}
