//! What the user is doing meanwhile: uncommitted work, a rebase, another run, and new commits on the base.

use super::*;

#[test]
fn uncommitted_work_is_spared() {
    let p = Project::new();
    p.write("edited.txt", "1\n").write("staged.txt", "1\n");
    done(&p, "claim");
    p.write("edited.txt", "2\n")
        .write("staged.txt", "2\n")
        .write("new.txt", "2\n");
    p.git(&["add", "staged.txt"]);
    let before = p.uncommitted();
    p.ok(MERGE);
    assert!(p.has("S2.txt"));
    assert_eq!(p.uncommitted(), before);
}

#[test]
fn files_in_the_way_change_nothing_until_they_are_moved() {
    let p = Project::new();
    done(&p, "claim");
    let main = main_tip(&p);
    p.write(
        ".git/info/exclude",
        p.read(".git/info/exclude") + "S2.txt\n",
    );
    let mine = ["S1.txt", "S2.txt", "shared.txt"];
    mine.iter().for_each(|file| _ = p.write(file, "mine\n"));
    p.ralph(MERGE)
        .exits(BLOCKED)
        .says(&mine)
        .says(&["ralph resume"]);
    assert_eq!(main_tip(&p), main);
    assert_eq!(mine.map(|file| p.read(file)), ["mine\n"; 3]);
    assert!(p.marked().is_empty());

    p.remove("S1.txt")
        .remove("S2.txt")
        .git(&["restore", "shared.txt"]);
    p.ok(&["resume"]);
    p.ok(&["wait"]);
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
fn a_base_that_is_checked_out_in_another_worktree_is_updated_there() {
    let p = Project::new();
    done(&p, "claim");
    p.git(&["switch", "-q", "ralph/work"]);
    let other = p.root().join("other");
    let place = other.to_str().unwrap();
    p.git(&["worktree", "add", "-q", place, "main"]);
    p.ok(MERGE);
    assert!(other.join("S2.txt").exists());
    assert_eq!(p.git(&["-C", place, "status", "--short"]), "");
    assert_eq!(p.branch(), "ralph/work");
}

#[test]
fn a_base_that_is_being_rebased_or_merged_into_is_left_alone() {
    for (begin, operation) in [
        (
            &[
                "-c",
                "sequence.editor=echo break >",
                "rebase",
                "-qi",
                "HEAD",
            ][..],
            "a rebase",
        ),
        (
            &["merge", "-q", "--no-ff", "--no-commit", "side"],
            "a merge",
        ),
    ] {
        let p = Project::new();
        done(&p, "claim");
        p.git(&["switch", "-qc", "side"]);
        p.write("side.txt", "side\n").commit("Side");
        p.git(&["switch", "-q", "main"]);
        let main = main_tip(&p);
        p.git(begin);
        p.ralph(MERGE)
            .exits(BLOCKED)
            .says(&[operation, "in progress"]);
        assert_eq!(main_tip(&p), main);
    }
}

#[test]
fn a_base_that_a_live_run_has_is_left_alone() {
    let p = Project::new();
    done(&p, "linger; work; claim");
    let run = p.run_id();
    p.ok(&["run", "Do other work", "--detach"]);
    p.lingering();
    let busy = p.branch();
    let tip = p.head();
    p.ralph(&["finish", "--merge", "--run", &run, "--base", &busy])
        .exits(BLOCKED)
        .says(&["another run has"]);
    assert_eq!(p.head(), tip);
}

/// Has the gates wait, once, when they see both the work and `theirs.txt`.
fn with_lingering_gates() -> Project {
    let p = Project::new();
    let scratch = p.scratch("");
    p.gate(&format!(
        "hold() {{ touch {0}/gating; until [ -e {0}/released ]; do sleep 0.05; done; }}; \
         test ! -e S1.txt || {{ test ! -e theirs.txt || hold; test ! -e clash; }}",
        scratch.display()
    ));
    p
}

#[test]
fn a_base_that_moves_meanwhile_is_replayed_on_and_checked_again() {
    for (file, exit) in [("later.txt", DONE), ("clash", BLOCKED)] {
        let p = with_lingering_gates();
        done(&p, "give_up 'it clashes'");
        p.write("theirs.txt", "theirs\n").commit("Their work");
        p.ok(&["finish", "--merge", "--detach"]);
        until("the gates", || p.scratch("gating").exists());
        p.ralph(MERGE).exits(ERROR).says(&["already"]);
        let later = p.write(file, "").commit("Later work");
        p.finish().exits(exit);
        assert!(p.is_on_branch(&later));
        assert_eq!(p.has("S1.txt"), exit == DONE);
        assert_eq!(p.uncommitted(), [""; 0]);
    }
}
