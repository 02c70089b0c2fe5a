//! A run keeps the user's ignored files, untracked files, uncommitted changes and secrets safe.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn what_was_ignored_is_neither_committed_nor_removed_whatever_becomes_of_gitignore() {
    let p = Project::new();
    p.write(".gitignore", ".env\ncache/\n")
        .write(".env", "KEY=1")
        .write("cache/big", "data");
    p.stories(2).set("limits.attempts", 1);
    p.agent("rm .gitignore; git add -A; work; on S1 && touch broken; claim");
    p.run(&[]).exits(BLOCKED);

    assert_eq!(p.checkpoints(), ["S2"]);
    for file in [".env", "cache/big"] {
        assert!(
            p.has(file) && !p.ever_committed(file) && !p.is_saved(file),
            "{file}"
        );
    }
}

/// Runs the project beside the user's untracked `draft.md`, and asserts that the file is neither
/// changed nor committed.
fn run_beside_a_draft(p: &Project, code: i32) {
    p.commit("Start");
    p.write("draft.md", "Dear diary\n")
        .ralph(&["run"])
        .exits(code)
        .says(&["your untracked files: draft.md"]);
    assert!(!p.ever_committed("draft.md"));
    p.git(&["switch", "-q", "main"]);
    assert_eq!(p.read("draft.md").trim(), "Dear diary");
}

#[test]
fn an_agents_edit_of_an_untracked_file_is_undone_and_costs_its_claim_once() {
    for parallel in [1, 2] {
        let p = Project::new();
        p.stories(1)
            .set("parallel", parallel)
            .agent("work; echo more >> draft.md; claim");
        run_beside_a_draft(&p, DONE);
        assert_has(&p.turn(1).prompt, &["their owner's", "```\ndraft.md"]);
        assert_has(
            &p.turn(2).prompt,
            &[
                "changes to the owner's untracked draft.md",
                "have been undone",
            ],
        );
    }
}

#[test]
fn no_story_is_done_thanks_to_an_edit_of_an_untracked_file() {
    let p = Project::new();
    p.stories(1)
        .set("limits.attempts", 2)
        .gate("[ ! -e S1.txt ] || grep -q more draft.md");
    p.agent("work; echo more >> draft.md; claim");
    run_beside_a_draft(&p, BLOCKED);
}

#[test]
fn what_gates_and_hooks_do_to_an_untracked_file_is_undone() {
    let p = Project::new();
    p.stories(1)
        .set("limits.attempts", 1)
        .gate("echo checked >> draft.md")
        .agent("work; claim");
    p.write(
        ".git/hooks/pre-commit",
        "#!/bin/sh\n[ ! -e draft.md ] || echo tidy > draft.md; git add -A\n",
    );
    std::fs::set_permissions(
        p.dir.join(".git/hooks/pre-commit"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    run_beside_a_draft(&p, DONE);
}

#[test]
fn what_a_person_makes_beside_lanes_stays_where_they_put_it() {
    let p = Project::new();
    p.stories(1)
        .set("parallel", 2)
        .agent("linger; work; claim")
        .commit("Start");
    p.write("old.md", "first").ok(&["run", "--detach"]);
    p.lingering();
    p.write("old.md", "second")
        .write("new.md", "new")
        .git(&["init", "-q", "side"]);
    p.finish().exits(DONE);
    assert_eq!(p.read("old.md"), "second");
    assert_eq!(p.read("new.md"), "new");
    assert!(p.has("side/.git") && !p.ever_committed("new.md"));
}

#[test]
fn gc_removes_refused_work_and_keeps_the_only_copy_of_the_rest() {
    let p = Project::new();
    p.stories(1).set("parallel", 2);
    p.agent("if first_time; then touch refused; else touch draft; note again yes; fi; linger")
        .start_lingering();
    p.ok(&["rollback", "--attempt"]);
    p.await_note("again");
    p.ok(&["stop"]);
    assert!(p.is_saved("refused") && p.is_saved("draft"));

    p.ok(&["gc", "--older-than", "0", "--blocked"]).says(&[
        "which was refused",
        "in a worktree",
        "--all",
    ]);
    assert!(!p.is_saved("refused") && p.is_saved("draft"));
    p.ok(&["gc", "--older-than", "0", "--all"])
        .says(&["the only copy"]);
    assert!(!p.is_saved("draft"));
}

#[test]
fn uncommitted_changes_refuse_a_run_unless_they_may_be_committed_first() {
    let p = Project::new();
    p.write("poem.txt", "Roses").stories(1).agent("work; claim");
    let start = p.commit("Start");
    p.write("poem.txt", "Violets")
        .story(1, "title", "Edited, and no obstacle");
    assert_lacks(
        &p.ralph(&["run"])
            .exits(ERROR)
            .says(&["poem.txt", "--allow-dirty"])
            .text(),
        &["prd.json"],
    );

    p.ralph(&["run", "--allow-dirty"]).exits(DONE);
    assert_eq!(p.git(&["show", "HEAD^:poem.txt"]), "Violets");
    assert_eq!(p.git(&["rev-parse", "main"]), start);
}

#[test]
fn the_operators_environment_reaches_the_agent_and_is_not_kept() {
    let mut p = Project::new();
    p.env.insert("API_KEY".into(), "first-made-up-key".into());
    p.passing(&["API_KEY"])
        .stories(1)
        .agent(r#"note key "$API_KEY"; linger; work; claim"#)
        .start_lingering();
    assert_eq!(p.await_note("key"), "first-made-up-key");
    p.ok(&["stop"]);

    p.env.insert("API_KEY".into(), "second-made-up-key".into());
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.await_note("key"), "second-made-up-key");

    p.ok(&["shutdown"]);
    let found = p
        .command("grep")
        .args(["-rlF", "made-up-key"])
        .args([&p.state, &p.dir])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    assert_eq!(
        p.state.metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
}

#[test]
fn an_empty_folder_and_a_person_without_a_git_identity_just_work() {
    let p = Project::bare("new", "state");
    p.remove(p.home().join(".gitconfig"))
        .stories(1)
        .set("review", false)
        .agent("work; claim");
    p.ralph(&["run"]).exits(DONE);
    assert_eq!(p.checkpoints(), ["S1"]);
}

#[test]
fn a_repository_without_a_commit_just_works() {
    let p = Project::new();
    p.stories(1)
        .agent("work; claim")
        .write(".env", "A=1")
        .write(".gitignore", "target");
    p.ralph(&["run"]).exits(DONE);
    assert_eq!(p.checkpoints(), ["S1"]);
    assert_eq!(p.git(&["log", "-1", "--format=%an"]), "Pat");
    assert!(!p.ever_committed(".env"));
}

#[test]
fn a_project_that_is_all_untracked_refuses_a_run_unless_it_may_be_committed_first() {
    for has_a_readme in [false, true] {
        let p = Project::new();
        if has_a_readme {
            p.write("README.md", "Hello").commit("Start");
        }
        p.stories(1).agent("work; echo more >> src/main.js; claim");
        p.write("package.json", "{}")
            .write("src/main.js", "")
            .write(".gitignore", "dist");
        p.write(".env", "A=1").write("node_modules/a.js", "");
        p.ralph(&["run"])
            .exits(ERROR)
            .says(&["git add -- .gitignore package.json src &&", "--allow-dirty"]);

        p.ralph(&["run", "--allow-dirty"]).exits(DONE);
        assert_eq!(p.git(&["show", "HEAD^:src/main.js"]), "");
        assert_eq!(p.git(&["show", "HEAD:src/main.js"]), "more");
        assert!(p.ever_committed(".gitignore") && !p.ever_committed(".env"));
        assert!(!p.ever_committed("node_modules/a.js"));
    }
}

#[test]
fn caches_stay_out_of_checkpoints_and_what_else_the_gates_write_is_named() {
    let p = Project::new();
    p.stories(1)
        .gate("mkdir -p __pycache__; date > __pycache__/a.pyc; echo 1 > deps.lock")
        .agent("work; claim");
    p.run(&[])
        .exits(DONE)
        .says(&["the gates wrote to deps.lock;"]);

    assert!(p.ever_committed("deps.lock") && !p.ever_committed("__pycache__/a.pyc"));
}

#[test]
fn a_run_in_worktrees_warns_of_dependencies_that_nothing_installs_there() {
    let p = Project::new();
    p.stories(1)
        .agent("work; claim")
        .write(".gitignore", "node_modules\n")
        .write("node_modules/a.js", "");
    let warns = |flags: &[&str]| {
        p.run(&[&["--dry-run"], flags].concat())
            .text()
            .contains("no node_modules")
    };
    assert!(!warns(&[]) && warns(&["--worktree"]));
    p.set("parallel", 2);
    assert!(warns(&[]));
    p.set("setup", "npm ci");
    assert!(!warns(&[]));
}

const SECRET: &str = "made-up-0123456789";

/// A project whose runs get `SHOP_KEY` from the environment file.
fn with_a_secret() -> Project {
    let p = Project::new();
    p.write(p.state.join("keys.env"), format!("SHOP_KEY={SECRET}\n"));
    p.passing(&["SHOP_KEY"]);
    p
}

#[test]
fn a_claim_with_a_secret_is_refused_and_ralphs_own_files_are_redacted() {
    let p = with_a_secret();
    p.stories(1).gate(r#"echo "$SHOP_KEY" > report.txt"#).agent(
        r#"work; if first_time; then echo "$SHOP_KEY" > .env; else echo .env > .gitignore; fi
        printf '## Codebase Patterns\n- Use %s\n' "$SHOP_KEY" > progress.txt
        sed -i "s/\"notes\": \"\"/\"notes\": \"$SHOP_KEY\"/" prd.json; echo "I used $SHOP_KEY"; claim"#,
    );
    p.run(&[])
        .exits(DONE)
        .says(&[".env (the value of SHOP_KEY)", "report.txt", "allow_files"]);

    let prompt = p.turn(2).prompt;
    let history = p.git(&["log", "--all", "--patch"]);
    assert_has(
        &prompt,
        &[
            "would include .env (the value of SHOP_KEY)",
            "none of your work there:\n\n```\nreport.txt",
        ],
    );
    assert_has(
        &history,
        &[
            "I used REDACTED_SHOP_KEY",
            "- Use REDACTED_SHOP_KEY",
            r#""REDACTED_SHOP_KEY""#,
        ],
    );
    assert_lacks(&[p.notices(), prompt, history].concat(), &[SECRET]);
    assert!(p.read(".env").contains(SECRET));
}

#[test]
fn a_huge_file_blocks_only_its_own_story_and_outlives_its_worktree() {
    let p = Project::new();
    p.stories(2).set("parallel", 2).set("limits.attempts", 1);
    p.agent("work; on S1 && dd of=dump.bin bs=1M seek=51 count=0 2> /dev/null; claim");
    p.run(&[])
        .exits(BLOCKED)
        .says(&["dump.bin (51 MiB", ".git/ralph/withheld"]);

    assert_eq!(p.checkpoints(), ["S2"]);
    assert!(!p.is_saved("dump.bin") && p.is_saved("S1.txt"));
    let kept = p
        .command("find")
        .args([".git/ralph/withheld", "-name", "dump.bin"])
        .output()
        .unwrap();
    assert!(!kept.stdout.is_empty());
}

#[test]
fn uncommitted_changes_with_a_secret_are_committed_only_if_they_are_allowed() {
    let p = with_a_secret();
    p.write("settings.txt", "key=")
        .stories(1)
        .agent("work; claim")
        .commit("Start");
    p.write("settings.txt", format!("key={SECRET}"));
    let run = || p.ralph(&["run", "--allow-dirty"]);
    run()
        .exits(ERROR)
        .says(&["settings.txt (the value of SHOP_KEY)", "allow_files"]);

    p.set("allow_files", true);
    run()
        .exits(ERROR)
        .says(&["ralph.yml:", "must be a list of patterns"]);
    p.set("allow_files", "./settings.txt");
    run().exits(DONE);
    assert_has(&p.git(&["show", "HEAD:settings.txt"]), &[SECRET]);
}
