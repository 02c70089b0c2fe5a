//! What is in the working tree and in no checkpoint.

use crate::project::{Project, Run, strings};

/// The leftovers that `gate` may have used.
fn suspects(run: &mut Run, gate: &str, copy: &[&str]) -> String {
    run.work();
    let mut leftovers = run.checkout.leftovers(&strings(copy)).unwrap();
    run.sh(gate);
    if leftovers.is_empty() {
        String::new()
    } else {
        run.checkout
            .suspects(&mut leftovers, gate)
            .unwrap()
            .join(" ")
    }
}

#[test]
fn a_leftover_is_suspected_if_it_is_opened_or_named() {
    let mut run =
        Project::after("mkdir -p tools/sub; touch tools/sub/a.cfg helper.py b.dat tools/c.log")
            .take();
    assert_eq!(suspects(&mut run, "cat code .env tool?/*.log", &[]), "");
    assert_eq!(suspects(&mut run, "cat *.dat", &[]), "b.dat");
    assert_eq!(suspects(&mut run, "cat *.dat", &["*.dat"]), "");
    assert_eq!(suspects(&mut run, "test -d tools", &[]), "tools/sub/a.cfg");
    run.turn("echo 'import helper # in private' > main.py");
    assert_eq!(suspects(&mut run, ":", &[]), "helper.py");
}

#[test]
fn empty_folders_and_what_only_an_agents_rule_hides_are_leftovers() {
    let mut run = Project::after("echo .mine >> .git/info/exclude; touch .mine").take();
    run.turn("echo .rc >> .git/info/exclude; touch .rc; mkdir -p out/deep .ralph/agent; echo gen >> .gitignore; touch gen");
    assert_eq!(
        suspects(&mut run, "cat .mine .rc gen; ls out .ralph", &[]),
        ".rc out/deep"
    );
}

#[test]
fn a_replica_has_the_work_and_the_ignored_files_and_no_leftover_or_build_cache() {
    let mut run = Project::after(
        "git update-index --skip-worktree code; echo mine > code; mkdir target; touch target/CACHEDIR.TAG",
    )
    .take();
    run.turn("touch new; mkdir empty");
    let tree = run.checkout.snapshot().unwrap();
    let into = run.root.with_file_name("replica");
    let leftovers = run.checkout.leftovers(&[]).unwrap();
    let seen = |run: &Run| run.sh("cd ../replica; echo $(LC_ALL=C ls -A) $(head -1 code)");
    run.repo()
        .replicate(&into, &run.base, &tree, &leftovers)
        .unwrap();
    assert_eq!(seen(&run), ".env .git .gitignore code new prd.json 1");
    run.repo()
        .replicate_with_leftovers(&into, &run.base, &tree, &leftovers)
        .unwrap();
    assert_eq!(
        seen(&run),
        ".env .git .gitignore code empty new prd.json private.txt mine"
    );
}

#[test]
fn an_agents_edit_to_a_flagged_file_is_work_and_the_flag_stays() {
    for (flag, tag) in [("skip-worktree", "S"), ("assume-unchanged", "h")] {
        let mut run = Project::after(&format!("git update-index --{flag} code prd.json")).take();
        run.turn("echo new > code; echo done > prd.json");
        run.hand_to_user(":");
        assert_eq!(run.work(), "~code");
        run.checkpoint();
        assert_eq!(
            run.sh("git show HEAD:code HEAD:prd.json; git ls-files -v code"),
            format!("new\ndone\n{tag} code")
        );
    }
}

#[test]
fn the_users_hidden_edit_stays_theirs_and_is_saved_if_an_agent_overwrites_it() {
    for (flag, tag) in [("skip-worktree", "S"), ("assume-unchanged", "h")] {
        let mut run =
            Project::after(&format!("git update-index --{flag} code; echo mine > code")).take();
        run.turn("touch new");
        run.checkpoint();
        run.reset();
        assert_eq!(
            run.sh("cat code; git ls-files -v code"),
            format!("mine\n{tag} code")
        );

        run.turn("echo agents > code");
        assert_eq!(
            (run.work(), suspects(&mut run, "cat c*", &[])),
            (String::new(), "code".into())
        );
        let notes = run.checkout.take_notes();
        let saved = notes[0]
            .rsplit_once("saved as ")
            .unwrap()
            .1
            .trim_end_matches('.');
        assert_eq!((notes.len(), run.read(saved)), (1, "mine".into()));
    }
}

#[test]
fn what_an_undone_attempt_had_hidden_is_a_leftover() {
    let mut run = Run::new();
    run.turn("echo gen >> .gitignore; touch gen");
    run.reset();
    assert_eq!(suspects(&mut run, "cat g*", &[]), "gen");
}
