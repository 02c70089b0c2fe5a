//! Submodules' commits, across worktrees.

use ralph_model::Oid;

use crate::project::{Project, Run};

const INIT: &str = "git submodule -q update --init --recursive";
const FIX: &str =
    "(cd lib/inner; echo fixed > code; git commit -qam Inner); git -C lib commit -qam Outer";

/// With the submodule `lib`, whose name is `the lib`, and `lib/inner` in that.
fn nested(then: &str) -> Project {
    Project::after(&format!(
        "git config --global protocol.file.allow always; git clone -q . ../inner; git clone -q . ../outer
        (cd ../outer; git remote remove origin; git submodule -q add ../inner inner; git commit -qm Inner)
        git submodule -q add --name 'the lib' ../outer lib; git commit -qm Lib; {INIT}; {then}"
    ))
}

/// Commits [`FIX`] in a worktree, and removes that.
fn fixed_in_a_worktree(project: Project, then: &str) -> (Run, Oid, String) {
    let repo = project.repo();
    let root = project.root.clone();
    let mut lane = project.take_worktree(&[]);
    lane.turn(&format!("{INIT}; {FIX}"));
    lane.checkpoint();
    lane.sh(then);
    lane.checkout.save_submodule_work("Kept").unwrap();
    let commit = lane.base.clone();
    let notes = lane.checkout.take_notes().join("\n");
    repo.remove_worktree(&lane.root).unwrap();
    lane.root = root;
    (lane, commit, notes)
}

#[test]
fn commits_outlive_their_worktree_even_if_the_project_never_had_the_submodule() {
    for before in [":", "git submodule -q deinit --all; rm -r .git/modules"] {
        let (run, commit, notes) =
            fixed_in_a_worktree(nested(before), "echo draft > lib/inner/new");
        assert_eq!(notes.matches("is not pushed").count(), 3, "{notes}");
        run.sh(&format!(
            "git checkout -q {commit}; {INIT}; git submodule -q foreach --recursive git gc -q --prune=now"
        ));
        assert_eq!(run.read("lib/inner/code"), "fixed");
        let drafts = "for ref in $(git for-each-ref --format='%(refname)'); do git show $ref^3:new 2>/dev/null || :; done";
        assert_eq!(run.sh(&format!("cd lib/inner; {drafts}")), "draft");
        for (_, command) in notes
            .lines()
            .filter_map(|note| note.split_once("push it: "))
        {
            run.sh(command);
        }
    }
}

#[test]
fn a_new_worktree_can_check_out_commits_that_are_not_pushed() {
    let (run, commit, _) = fixed_in_a_worktree(nested(":"), ":");
    let dir = run.root.with_file_name("second");
    run.repo().add_worktree(&dir, &commit).unwrap();
    run.repo()
        .open_worktree(&dir)
        .unwrap()
        .supply_submodules(&commit)
        .unwrap();
    assert_eq!(
        run.sh(&format!("cd ../second; {INIT}; cat lib/inner/code")),
        "fixed"
    );
}

#[test]
fn the_checkout_follows_an_update_there_and_back_or_says_why_it_cannot() {
    let (mut run, commit, _) = fixed_in_a_worktree(nested(":"), ":");
    let start = run.rev("main");
    run.sh("rm -r ~/state");
    // The run's branch is at the update, so taking the checkout is a switch.
    (run.checkout, run.base) = run.try_take().unwrap();
    assert_eq!(
        (run.work(), run.read("lib/inner/code")),
        (String::new(), "fixed".into())
    );
    run.base = start;
    run.reset();
    assert_eq!(
        (run.work(), run.read("lib/inner/code")),
        (String::new(), "1 2 3 4 5 6 7 8 9".into())
    );

    run.hand_to_user("echo mine > lib/inner/code");
    let refusal = run.checkout.reset(&commit).unwrap_err().to_string();
    assert!(
        refusal.contains("in the submodule lib/inner. Commit or stash"),
        "{refusal}"
    );
    assert_eq!(
        (run.work(), run.read("lib/inner/code")),
        (String::new(), "mine".into())
    );
}

#[test]
fn files_in_a_submodule_that_is_not_checked_out_are_leftovers() {
    let mut run = nested("git submodule -q deinit --all").take();
    run.turn("touch lib/stub");
    let mut leftovers = run.checkout.leftovers(&[]).unwrap();
    assert_eq!(
        run.checkout
            .suspects(&mut leftovers, "test -e lib/stub")
            .unwrap(),
        ["lib/stub"]
    );
}

#[test]
fn a_commit_in_an_inner_submodule_alone_is_kept_and_taken_out_with_the_attempt() {
    let mut run = nested("echo mine > lib/inner/prd.json").take();
    run.turn("cd lib/inner; echo fixed > code; git commit -qm Inner code");
    run.checkout.stash_in_submodules("Blocked").unwrap();
    assert!(run.checkout.edits_in_submodules().unwrap().is_empty());
    assert_eq!(
        run.sh("cd lib/inner; git log -1 --format=%s --glob=refs/ralph; head -qn1 code prd.json"),
        "Inner\n1\nmine"
    );
}
