//! Locked folders, `git gc`, removed worktrees and killed reviewers do not fail a story.

use nix::sys::signal::Signal;

use crate::support::*;

/// Runs `ralph run` subject to file permissions, which root would otherwise bypass.
fn run_unprivileged(p: &Project) -> Output {
    if !nix::unistd::geteuid().is_root() {
        return p.run(&[]);
    }
    assert!(p.link_tool("setpriv"));
    p.commit("Set the project up");
    let args = [
        "--bounding-set=-dac_override,-dac_read_search",
        env!("CARGO_BIN_EXE_ralph"),
        "run",
    ];
    p.spawn(p.command("setpriv").args(args)).wait()
}

#[test]
fn folders_that_an_agent_locks() {
    for parallel in [1, 2] {
        let p = Project::with_one_attempt(3);
        p.write("lib/old.txt", "as it was\n")
            .write("deep/er/old.txt", "as it was\n")
            .set("parallel", parallel);
        p.agent(
            "work
             if on S1; then
                 mkdir new; touch new/file; echo changed | tee lib/old.txt > deep/er/old.txt
                 chmod 555 new lib .; chmod 0 deep/er deep; give_up no; exit
             fi
             if on S2; then mkdir fixtures; touch fixtures/file; chmod 555 fixtures .; fi
             claim",
        );
        run_unprivileged(&p).exits(BLOCKED);
        assert_eq!(p.marked(), ["S2", "S3"]);
        assert!(p.is_saved("new/file") && p.is_saved("deep/er/old.txt") && !p.has("new"));
        assert_eq!(
            p.read("lib/old.txt") + &p.read("deep/er/old.txt"),
            "as it was\nas it was\n"
        );
        assert_eq!(p.uncommitted(), [""; 0]);
    }
}

#[test]
fn git_gc_during_the_gates_and_the_review() {
    for parallel in [1, 2] {
        let mut p = Project::with_one_attempt(2);
        p.env.insert("PROJECT".into(), p.dir.clone().into());
        // Two at once would refuse each other.
        let collect = r#"git -C "$PROJECT" gc -q --prune=now || true"#;
        p.set("parallel", parallel).gate(collect);
        p.reviewed_agent(
            "work; claim",
            &format!("{collect}; git diff >&2 && verdict pass"),
        );
        p.run(&[]).exits(DONE);
        assert_eq!(p.turns().len(), 2);
        assert_eq!(p.checkpoints().len(), 2);
        p.git(&["fsck", "--strict"]);
    }
}

#[test]
fn git_gc_while_the_run_is_paused() {
    let p = Project::with_one_attempt(1);
    p.write("mine.txt", "")
        .agent("work; linger; claim")
        .start_lingering();
    p.ok(&["pause"]);
    p.write("mine.txt", "an edit\n")
        .git(&["gc", "--quiet", "--prune=now"]);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.read("mine.txt"), "an edit\n");
    assert_eq!(
        p.git(&[
            "show",
            "--format=",
            "--name-only",
            "HEAD",
            "--",
            "S1.txt",
            "mine.txt"
        ]),
        "S1.txt"
    );
}

#[test]
fn a_worktree_that_is_removed_comes_back_with_the_work_last_seen() {
    let removals = [
        r#"rm -rf "$PWD""#,
        r#"git worktree remove --force "$PWD""#,
        "rm .git",
    ];
    for (removal, args) in removals.into_iter().zip([&["--worktree"][..], &[], &[]]) {
        let p = Project::with_one_attempt(1);
        p.unconfined();
        p.set("parallel", if args.is_empty() { 2 } else { 1 })
            .set("setup", "echo . >> \"$SCRATCH/setups\"");
        p.agent(&format!(
            "if first_time turn; then echo half > first.txt; exit; fi
             work; if first_time removal; then {removal}; fi; claim"
        ));
        p.run(args).exits(DONE).says(&["made again"]);
        assert_eq!(p.turns().len(), 3, "{removal}");
        assert_eq!(p.git(&["show", "ralph/work:first.txt"]), "half");
        assert_eq!(p.git(&["show", "ralph/work:S1.txt"]).lines().count(), 1);
        assert_eq!(p.noted("setups").unwrap().lines().count(), 2);
        p.assert_no_worktrees();
    }
}

#[test]
fn a_worktree_that_a_crash_left_half_made_is_forgotten() {
    let p = Project::with_one_attempt(1);
    p.agent("linger; work; claim").start_lingering();
    p.end_everything();
    let run = p.state.join("runs").join(p.run_id());
    for (name, place) in [("ours", run.as_path()), ("theirs", p.root())] {
        p.write(
            format!(".git/worktrees/{name}/gitdir"),
            format!("{}/worktree-1/.git\n", place.display()),
        );
        p.write(format!(".git/worktrees/{name}/locked"), "initializing\n");
    }
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert!(!p.has(".git/worktrees/ours") && p.has(".git/worktrees/theirs"));
}

#[test]
fn an_agent_that_always_removes_its_worktree_meets_the_limit() {
    let p = Project::with_one_attempt(1);
    p.unconfined();
    p.agent(r#"rm -rf "$PWD"; claim"#)
        .run(&["--worktree"])
        .exits(BLOCKED)
        .says(&["again and again"]);
    assert_eq!(p.turns().len(), 3);
}

#[test]
fn a_reviewer_that_is_killed_is_asked_again() {
    let p = Project::with_one_attempt(1);
    p.reviewed_agent("work; claim", "linger; verdict pass")
        .start_lingering();
    p.ok(&["kill"]).says(&["reviewer"]);
    signal(p.lingering().pid, Signal::SIGKILL);
    p.lingering();
    p.finish().exits(DONE);
    assert_eq!(p.turns().len(), 1);
    assert_eq!(p.calls("review").len(), 3);
}

#[test]
fn a_reviewer_that_dies_every_time_passes_nothing() {
    let p = Project::with_one_attempt(1);
    p.reviewed_agent("work; claim", "echo looking; kill -9 $$")
        .run(&[])
        .exits(BLOCKED)
        .says(&["no verdict"]);
    assert_eq!(p.calls("review").len(), 3);
}
