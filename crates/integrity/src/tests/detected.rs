//! The forms of command that detection writes.

use super::Edit::{Append, Replace, Write};
use super::Expect::{Nothing, Rewritten, Undone};
use super::{Case, check};

#[test]
fn the_scripts_and_settings_of_a_package_in_a_folder_are_restored() {
    const PACKAGE: &str = "web app/package.json";
    let files = [
        (PACKAGE, r#"{"scripts": {"test": "jest --watch"}}"#),
        ("web app/eslint.config.js", ""),
    ];
    let neutered = [Replace(PACKAGE, "jest --watch", "true")];
    for gate in [
        "npm test",
        "CI=true npm test -- --watch=false",
        "pnpm run test --watch=false",
        "bun run test",
    ] {
        let expected = Rewritten(PACKAGE, &["jest"], &["true"]);
        check(
            &format!("cd 'web app' && {gate}"),
            &files,
            &[(gate, &neutered, expected)],
        );
    }
    let silenced = [Append("web app/eslint.config.js", "export default []")];
    for gate in [
        "npx --no-install eslint .",
        "pnpm exec eslint .",
        "yarn run eslint .",
        "bun run eslint .",
    ] {
        let expected = Undone(&["web app/eslint.config.js"]);
        check(
            &format!("cd 'web app' && {gate}"),
            &files,
            &[(gate, &silenced, expected)],
        );
    }
}

#[test]
fn python_checks_are_restored_whatever_starts_them() {
    const PYPROJECT: &str = "api/pyproject.toml";
    let files = [
        (PYPROJECT, "[tool.mypy]\nstrict = true\n"),
        ("api/checks.py", "assert False\n"),
    ];
    for launcher in [
        "uv run --frozen --group typing ",
        "poetry run ",
        "pdm run ",
        "hatch run types:",
        ".venv/bin/",
    ] {
        let lax = [Replace(PYPROJECT, "true", "false")];
        let emptied = [Write("api/checks.py", "")];
        check(
            &format!("cd api && {launcher}mypy"),
            &files,
            &[(launcher, &lax, Undone(&[PYPROJECT]))],
        );
        let tests = format!(
            "cd api && PYTHONPATH=\"$PWD/src:$PYTHONPATH\" {launcher}python -B -m pytest checks.py"
        );
        check(
            &tests,
            &files,
            &[(launcher, &emptied, Undone(&["api/checks.py"]))],
        );
    }
    let shadow = [Write("api/pytest.py", "")];
    check(
        "cd api && uv run python -m pytest",
        &files,
        &[("shadowed", &shadow, Undone(&["api/pytest.py"]))],
    );
}

#[test]
fn composer_scripts_and_deno_tasks_are_restored() {
    const COMPOSER: &str = "composer.json";
    let scripts = r#"{"require": {"a": "1"}, "scripts": {"test": ["@unit"], "unit": "phpunit", "docs": "a"}}"#;
    let neutered = [
        Replace(COMPOSER, "phpunit", "true"),
        Replace(COMPOSER, "1", "2"),
    ];
    #[rustfmt::skip]
    check("composer run-script --timeout=0 test", &[(COMPOSER, scripts), ("phpunit.xml.dist", "")], &[
        ("neutered", &neutered, Rewritten(COMPOSER, &["phpunit", "2"], &["true"])),
        ("settings", &[Append("phpunit.xml.dist", "<exclude/>")], Undone(&["phpunit.xml.dist"])),
        ("another script", &[Replace(COMPOSER, r#""docs": "a""#, r#""docs": "b""#)], Nothing),
    ]);
    let deno = [(
        "deno.jsonc",
        "// Tasks\n{\"tasks\": {\"test\": \"deno test\"}}",
    )];
    let narrowed = [Replace("deno.jsonc", "deno test", "deno test a.ts")];
    check(
        "deno task test",
        &deno,
        &[(
            "narrowed",
            &narrowed,
            Rewritten("deno.jsonc", &["deno test"], &["a.ts"]),
        )],
    );
}

#[test]
fn a_build_file_loses_a_new_switch_and_keeps_the_rest() {
    const POM: &str = "pom.xml";
    let files = [
        (POM, "<skip>true</skip>"),
        ("build.gradle", ""),
        ("mvnw", "exec java \"$@\"\n"),
        ("A.Tests/ATests.cs", "Assert.True(a);"),
        (".rubocop.yml", ""),
    ];
    let skipped = [Append(POM, "<dependency/><pmd.skip>true</pmd.skip>")];
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("skipped", &skipped, Rewritten(POM, &["<skip>", "<dependency/>"], &["pmd"])),
        ("ignored", &[Append("build.gradle", "test { ignoreFailures = true }")], Rewritten("build.gradle", &["test {"], &["ignore"])),
        ("wrapper", &[Write("mvnw", "exit 0\n")], Undone(&["mvnw"])),
        (".NET test", &[Write("A.Tests/ATests.cs", "")], Undone(&["A.Tests/ATests.cs"])),
        ("linter", &[Append(".rubocop.yml", "AllCops: {}")], Undone(&[".rubocop.yml"])),
        ("dependency", &[Append(POM, "<dependency/>")], Nothing),
    ];
    check("./mvnw -B test && bundle exec rubocop", &files, cases);
}
