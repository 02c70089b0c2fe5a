//! Detected gates and setup, from `ralph init` to a finished run.

use crate::support::*;

/// A package whose stand-in npm installs `node_modules`, passes the tests only with it, and fails
/// the linter.
fn package() -> Project {
    let p = Project::new();
    let npm = "#!/bin/sh\ncase $* in\n\
               ci) mkdir node_modules;;\n\
               test) test -d node_modules && test \"$CI\" = true;;\n\
               *) echo 'a.js: unused variable'; exit 1;;\nesac\n";
    p.write_program(p.bin().join("npm"), npm)
        .remove("ralph.yml")
        .write(".gitignore", "node_modules\n");
    p.write(
        "package.json",
        r#"{"scripts": {"lint": "eslint .", "test": "jest"}}"#,
    )
    .write("package-lock.json", "{}");
    p
}

#[test]
fn init_installs_tries_the_gates_and_writes_only_what_a_run_can_pass() {
    let p = package();
    p.write(
        ".gitlab-ci.yml",
        "check:\n  script:\n    - npm test\n    - npx tsc\n",
    );
    let init = p.ok(&["init"]);
    init.says(&[
        "npm ci",
        "unused variable",
        "gate lint is red before any work",
        "no gate covers `npx tsc`",
    ]);
    assert_lacks(
        &init.text(),
        &["no gate covers `npm test`", "gate test is red"],
    );
    assert_has(
        &p.read("ralph.yml"),
        &[
            "\n    command: npm test\n",
            "\n#     command: npm run lint\n",
            "\nsetup: npm ci\n",
        ],
    );
}

#[test]
fn doctor_runs_every_gate_within_its_limit_unless_told_not_to() {
    let p = Project::new();
    p.agent("claim")
        .set(
            "gates",
            ["echo 2 failed; exit 1", "sleep 600", "touch report.xml"].to_vec(),
        )
        .commit("Start");
    p.ok(&["doctor", "--skip-gates"])
        .says(&["not run", "No problems"]);
    assert!(!p.has("report.xml"));
    p.ok(&["doctor", "--gate-timeout", "1s"]).says(&[
        "│ 2 failed",
        "red before any work: it exited with 1",
        "did not end within 1s",
        "wrote to report.xml",
        "1 gate is red",
    ]);
    p.gate("cd . && no-such-linter")
        .ralph(&["doctor"])
        .exits(ERROR)
        .says(&["not installed"]);
}

#[test]
fn with_no_gates_configured_worktrees_are_set_up_and_an_inferred_linter_that_is_red_is_left_out() {
    let p = package();
    p.write("package.json", r#"{"scripts": {"test": "jest"}}"#)
        .write("ruff.toml", "")
        .write("node_modules/a", "");
    p.set("review", false)
        .set("parallel", 2)
        .stories(2)
        .agent("work; claim");
    p.run(&["-m", "1"]).says(&["ruff check", "goes without it"]);
    p.ralph(&["resume"]);
    p.await_state("done");
    assert_eq!(p.marked().len(), 2);
}
