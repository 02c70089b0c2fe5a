use super::*;
use crate::detect::ci::coverage;

fn uncovered(files: Files, gates: &[&str]) -> Vec<String> {
    let gates: Vec<_> = gates
        .iter()
        .map(|command| Gate::new("a", *command))
        .collect();
    let coverage = coverage(project(files).path(), &gates);
    assert_eq!(coverage.unreadable, [""; 0]);
    coverage
        .uncovered
        .into_iter()
        .map(|check| check.command)
        .collect()
}

#[test]
fn checks_are_compared_by_tool_and_folder() {
    const WORKFLOW: &str = "
on: {pull_request: }
jobs:
  api:
    defaults: {run: {working-directory: api}}
    steps:
      - uses: astral-sh/ruff-action@v3
      - run: |
          pip install pytest mypy
          uv run --group tests coverage run -m pytest \\
            -k ${{ matrix.part }}
          mypy .
      - run: mypy .
  web:
    strategy: {matrix: {task: [unit, 'format:check']}}
    steps:
      - run: npm ci && npm run build
      - run: npm run ${{ matrix.task }}
      - run: ./scripts/check-licences.sh
      - run: test -e dist
";
    let scripts = r#"{"scripts": {"test": "npm run unit", "unit": "jest", "format:check": "prettier -c .", "build": "vite build"}}"#;
    let release = (
        ".github/workflows/release.yml",
        "on: {push: {tags: ['v*']}}\njobs: {a: {steps: [{run: cargo test}]}}",
    );
    let files = [
        (".github/workflows/ci.yml", WORKFLOW),
        release,
        ("package.json", scripts),
        ("api/a", ""),
        ("b/a", ""),
    ];
    assert_eq!(
        uncovered(
            &files,
            &["npm test", "cd api && python3 -B -m pytest", "cd b && mypy"]
        ),
        [
            "cd api && ruff check",
            "cd api && mypy .",
            "npm run format:check",
            "./scripts/check-licences.sh"
        ]
    );
}

#[test]
fn other_services_are_read_too() {
    for file in [
        (
            ".gitlab-ci.yml",
            "spec: {}\n---\nlint:\n  script:\n    - !reference [.setup, script]\n    - go vet ./...\n",
        ),
        (
            ".circleci/config.yml",
            "jobs: {a: {steps: [checkout, {run: {name: Vet, command: go vet ./...}}]}}",
        ),
        (
            "azure-pipelines.yml",
            "\u{feff}steps:\r\n- script: go vet ./...\r\n",
        ),
        (
            ".woodpecker/a.yaml",
            "steps: [{commands: [go build, go vet ./...]}]",
        ),
        (
            "Jenkinsfile",
            "stage('Vet') { steps { sh 'go vet ./...' } }",
        ),
    ] {
        assert_eq!(
            uncovered(&[file], &["go test ./..."]),
            ["go vet ./..."],
            "{file:?}"
        );
        assert_eq!(
            uncovered(&[file, ("Makefile", "lint:\n\tgo vet .")], &["make lint"]),
            [""; 0],
            "{file:?}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let coverage = coverage(project(&[(".travis.yml", "script: [")]).path(), &[]);
    assert!(
        coverage.unreadable[0].starts_with(".travis.yml: this is not valid YAML"),
        "{coverage:?}"
    );
}
