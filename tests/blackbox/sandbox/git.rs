//! An agent's git works, in a folder of its own. The user's is as it was.

use super::with_agent;
use crate::support::*;

fn refs(p: &Project) -> String {
    p.git(&[
        "for-each-ref",
        "refs/heads/main",
        "refs/heads/topic",
        "refs/tags",
        "refs/stash",
    ])
}

fn saved(p: &Project) -> String {
    p.git(&[
        "log",
        "--glob=refs/ralph/*",
        "--format=",
        "--name-only",
        "-m",
    ])
}

#[test]
#[ignore = "needs bubblewrap"]
fn history_tags_stash_and_settings_survive() {
    let p = with_agent(
        "git stash pop; git branch -D topic; git branch -f main HEAD^; git tag -d v1; git config user.name Agent
        git reflog expire --expire=now --all; git gc -q --prune=now; rm -rf .git/*",
    );
    p.write("a.txt", "1").commit("Start");
    p.write("a.txt", "2").commit("More");
    p.git(&["branch", "topic"]);
    p.git(&["tag", "v1"]);
    p.write("a.txt", "an idea").git(&["stash", "-q"]);
    let before = (refs(&p), p.read(".git/config"));
    p.ralph(&["run"]).exits(DONE);
    assert_eq!((refs(&p), p.read(".git/config")), before);
    assert_eq!(p.read("a.txt"), "2");
    p.git(&["fsck", "--strict"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn commits_stashes_and_branches_work_and_none_is_lost() {
    let p = with_agent(
        "set -e; git switch -qc side; touch side; git add side; git commit -qm Side; git switch -q ralph/work
        touch stashed; git stash -qu; touch own; git add own; git commit -qm Own",
    );
    p.run(&[])
        .exits(DONE)
        .says(&["commits of its own", "on the branch side", "in a stash"]);
    assert_has(&saved(&p), &["side", "stashed", "own"]);
    assert_eq!(
        p.git(&["show", "--format=", "--name-only"]),
        "S1.txt\nown\nprd.json\nprogress.txt"
    );
    assert_eq!(
        p.git(&["branch", "--list", "side"]) + &p.git(&["stash", "list"]),
        ""
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_switch_to_an_old_commit_does_not_undo_the_newer_ones() {
    let p = with_agent("git switch -q --detach HEAD^");
    p.commit("Start");
    p.write("newer.txt", "kept")
        .run(&[])
        .exits(DONE)
        .says(&["detached HEAD"]);
    assert_eq!(p.git(&["show", "HEAD:newer.txt"]), "kept");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_commits_of_a_turn_that_is_killed_are_kept() {
    let p = with_agent(
        "first_time && { touch own; git add own; git commit -qm Own; git rm -q own; linger; }",
    );
    p.set("limits.attempts", 2).start_lingering();
    p.end_everything();
    p.note("released").ok(&["resume"]);
    p.ralph(&["wait"]).exits(DONE);
    assert_has(&saved(&p), &["own"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn nothing_is_pushed_and_no_credential_is_seen() {
    let p = with_agent(
        r#"git push origin HEAD:main; git push "$SCRATCH/origin" HEAD:other; git config --list > "$SCRATCH/config""#,
    );
    let origin = p.scratch("origin").display().to_string();
    p.git(&["init", "-q", "--bare", &origin]);
    p.git(&["remote", "add", "origin", &origin]);
    p.git(&[
        "remote",
        "add",
        "forge",
        "https://pat:made-up-42@example.invalid/shop",
    ]);
    p.git(&["config", "--global", "credential.helper", "made-up-helper"]);
    p.run(&[]).exits(DONE);
    assert_eq!(p.git(&["-C", &origin, "for-each-ref"]), "");
    assert_has(
        &p.await_note("config"),
        &["user.name=Pat", "example.invalid/shop"],
    );
    assert_lacks(&p.await_note("config"), &["made-up"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn shallow_partial_and_sparse_clones_work() {
    for options in ["--depth=1", "--filter=blob:none", "--sparse"] {
        let p = with_agent(
            "set -e; echo x > x; git add x; git commit -qm Draft; git log --patch >&2; git stash list",
        );
        p.write("far/away.txt", "1").commit("Start");
        p.write("far/away.txt", "2").commit("More");
        p.git(&["config", "uploadpack.allowFilter", "true"]);
        let clone = p.root().join("clone").display().to_string();
        p.git(&[
            "clone",
            "-q",
            options,
            &format!("file://{}", p.dir.display()),
            &clone,
        ]);
        p.ok(&["-d", &clone, "run"]).says(&["commits of its own"]);
        assert_eq!(
            p.git(&["-C", &clone, "show", "HEAD:x", "HEAD:far/away.txt"]),
            "x\n2",
            "{options}"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_an_agent_hides_with_a_sparse_checkout_is_not_deleted() {
    let p = with_agent("git sparse-checkout set near");
    p.write("far/away.txt", "1")
        .run(&[])
        .exits(DONE)
        .says(&["files that it hid are back"]);
    assert_eq!(
        p.git(&["show", "HEAD:far/away.txt"]),
        p.read("far/away.txt")
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn hooks_run_confined_and_the_commit_is_signed_outside() {
    let p = with_agent("git commit -q --allow-empty --no-verify -m Unsigned || exit");
    assert!(p.link_tool("ssh-keygen"));
    let key = p.home().join("dummy-key").display().to_string();
    let made = p
        .command("ssh-keygen")
        .args(["-q", "-t", "ed25519", "-N", "", "-f", &key])
        .status();
    assert!(made.unwrap().success());
    p.commit("Start");
    for [name, value] in [
        ["gpg.format", "ssh"],
        ["user.signingKey", &key],
        ["commit.gpgSign", "true"],
    ] {
        p.git(&["config", "--global", name, value]);
    }
    p.hook(
        "commit-msg",
        r#"test ! -e ~/dummy-key && echo "Checked: yes" >> "$1""#,
    );
    p.ralph(&["run"]).exits(DONE);
    assert_has(
        &p.git(&["cat-file", "commit", "HEAD"]),
        &["SSH SIGNATURE", "Checked: yes"],
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hook_that_is_a_link_into_the_home_folder_still_runs() {
    let p = with_agent(":");
    let hook = p.home().join("dotfiles/pre-commit");
    p.write_program(&hook, "#!/bin/sh\n. prelude; note ran\n")
        .commit("Start");
    std::fs::create_dir(p.dir.join(".git/hooks")).unwrap();
    std::os::unix::fs::symlink(hook, p.dir.join(".git/hooks/pre-commit")).unwrap();
    p.ralph(&["run"]).exits(DONE);
    assert!(p.noted("ran").is_some());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_filter_that_the_agent_has_changed_runs_confined() {
    let p = with_agent(
        r#"echo 'rm -f ~/notes; tr a-z A-Z; echo "$1"' > strip.sh; echo text > "a b.dat""#,
    );
    p.at_home("notes", "mine")
        .write("strip.sh", "cat")
        .write(".gitattributes", "*.dat filter=strip\n");
    p.git(&["config", "filter.strip.clean", "sh strip.sh %f"]);
    p.run(&[]).exits(DONE);
    assert_eq!(p.git(&["show", "HEAD:a b.dat"]), "TEXT\na b.dat");
    assert_eq!(p.read_at_home("notes"), "mine");
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_the_user_does_to_git_during_a_turn_stays() {
    let p = with_agent("linger");
    p.gate(r#"git config user.name > "$SCRATCH/name""#)
        .start_lingering();
    p.git(&["config", "core.fileMode", "false"]);
    p.git(&["config", "--global", "user.name", "Sam"]);
    p.finish().exits(DONE);
    assert_eq!(p.git(&["config", "core.fileMode"]), "false");
    assert_eq!(p.await_note("name"), "Sam");
}

#[test]
#[ignore = "needs bubblewrap"]
fn files_in_lfs_can_be_read_stashed_and_committed() {
    let p = with_agent(
        "set -e; echo new > a.bin; git stash -q; grep -q old a.bin; git stash pop -q; git commit -qam Draft",
    );
    assert!(p.link_tool("git-lfs"));
    p.git(&["lfs", "install"]);
    p.git(&["lfs", "track", "*.bin"]);
    p.write("a.bin", "old\n").run(&[]).exits(DONE);
    assert_has(&p.git(&["show", "HEAD:a.bin"]), &["oid sha256:"]);
    assert_eq!(p.git(&["cat-file", "--filters", "HEAD:a.bin"]), "new");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_lfs_content_of_saved_work_is_kept() {
    let p = with_agent("echo stashed > a.bin; git stash -q");
    assert!(p.link_tool("git-lfs"));
    p.git(&["lfs", "install"]);
    p.git(&["lfs", "track", "*.bin"]);
    p.write("a.bin", "old\n").run(&[]).exits(DONE);
    let saved = p.git(&[
        "for-each-ref",
        "--format=%(refname):a.bin",
        "refs/ralph/*/git-*",
    ]);
    assert_eq!(p.git(&["cat-file", "--filters", &saved]), "stashed");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_worktree_that_the_agent_leaves_is_saved_and_not_committed() {
    let p = with_agent(
        "git worktree add -q --detach copy; (cd copy; touch tried; git add .; git commit -qm Try)",
    );
    p.run(&[])
        .exits(DONE)
        .says(&["left a git worktree in copy"]);
    assert_eq!(p.git(&["ls-files", "copy"]), "");
    assert_has(&saved(&p), &["tried"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_default_branch_can_be_found_and_no_clone_pushes_to_a_server() {
    let server = Server::start(|_| Response::new(404, ""));
    let p = with_agent(&format!(
        "note default $(git symbolic-ref refs/remotes/origin/HEAD); git clone -q . /tmp/clone
        git -C /tmp/clone push {} HEAD 2> \"$SCRATCH/pushed\"",
        server.url("/shop")
    ));
    p.commit("Start");
    p.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    p.git(&[
        "symbolic-ref",
        "refs/remotes/origin/HEAD",
        "refs/remotes/origin/main",
    ]);
    p.git(&["tag", "-m", "One", "v1"]);
    p.git(&["pack-refs", "--all"]);
    p.gate("git describe | grep -q v1").commit("Check the tags");
    p.ralph(&["run"]).exits(DONE);
    assert_eq!(p.await_note("default"), "refs/remotes/origin/main");
    assert_has(&p.await_note("pushed"), &["nothing-is-pushed"]);
}
