//! `ralph review`: the final review, of any branch.

use crate::support::*;

/// A branch `feature` with one commit of a person's, which is checked out. Beta wants the file `fixed` on it.
fn with_feature() -> Project {
    let p = Project::new();
    p.agent("touch fixed; claim").patrolling_members(
        ["vote approve"; 3],
        "if [ $RALPH_MEMBER = beta ] && [ -e tax.sh ] && [ ! -e fixed ]; then propose repair 'Add fixed'; else all_clear; fi",
    );
    p.commit("Start");
    p.git(&["switch", "-qc", "feature"]);
    p.write("tax.sh", "echo 30\n").commit("Add the tax");
    p
}

fn refs_and_files(p: &Project) -> [String; 3] {
    [
        &["for-each-ref"][..],
        &["status", "--short", "--branch"],
        &["worktree", "list"],
    ]
    .map(|args| p.git(args))
}

#[test]
fn without_fix_it_reports_and_changes_nothing() {
    let p = with_feature();
    p.write("tax.sh", "echo uncommitted\n");
    let before = refs_and_files(&p);
    p.ok(&["review"]).says(&[
        "against main",
        "all is well",
        "A repair that is asked for",
        "--fix",
    ]);
    assert_eq!(refs_and_files(&p), before);
    assert!(p.turns().is_empty() && p.votes().is_empty());
    assert_eq!(p.ok(&["inbox", "--json"]).stdout.trim(), "[]");
    let prompt = &p.calls("patrol")[0].prompt;
    assert_has(prompt, &["Add the tax", "+echo 30"]);
    assert_lacks(prompt, &["echo uncommitted"]);
    p.ok(&["report"]).says(&["1 disputed repair"]);
    p.ralph(&["repair", "Add fixed"])
        .exits(ERROR)
        .says(&["--fix"]);
}

#[test]
fn with_fix_the_repair_lands_on_the_branch_whether_or_not_it_is_checked_out() {
    for checked_out in ["feature", "main"] {
        let p = with_feature();
        p.git(&["switch", "-q", checked_out]);
        p.ok(&["review", "feature", "--fix"]);
        assert_eq!(
            p.git(&[
                "diff",
                "--name-only",
                "main",
                "feature",
                "--",
                "fixed",
                "tax.sh"
            ]),
            "fixed\ntax.sh"
        );
        assert_eq!(
            (p.branch().as_str(), p.uncommitted().len()),
            (checked_out, 0)
        );
        assert_eq!(p.outcomes(), ["repair passed"]);
        p.assert_no_worktrees();
    }
}

#[test]
fn a_review_hides_neither_the_run_that_it_is_of_nor_its_questions() {
    let p = Project::new();
    p.members(["vote reject"; 3]).stories(2);
    p.agent("on S2 && first_time && { give_up 'A or B?'; exit; }; work; claim");
    p.run(&[]).exits(BLOCKED);
    p.ok(&["review"]);
    assert_has(&p.calls("patrol")[3].prompt, &["there is a file S2.txt"]);
    p.ok(&["inbox"]).says(&["A or B?"]);
    p.ralph(&["answer", "--story", "S2", "B"]).exits(DONE);
}

#[test]
fn what_cannot_be_reviewed_is_refused_with_a_remedy() {
    let p = with_feature();
    let tip = p.head();
    for (args, why) in [
        (&["nowhere"][..], "no branch"),
        (&["--base", "nowhere"], "--base"),
        (&["--base", "feature"], "nothing to review"),
        (&["main"], "name that with --base"),
        (&[&tip, "--fix"], "no local branch"),
    ] {
        p.ralph(&[&["review"], args].concat())
            .exits(ERROR)
            .says(&[why]);
    }
    for member in ["alpha", "beta", "gamma"] {
        p.set(&format!("committee.members.{member}"), "rules");
    }
    p.ralph(&["review"])
        .exits(ERROR)
        .says(&["committee.members"]);
    assert_eq!(p.status()["runs"], serde_json::json!([]));
}

#[test]
fn orders_go_to_the_live_run_and_not_to_a_review_beside_it() {
    let p = Project::new();
    p.patrolling_members(["vote reject"; 3], "hang").stories(2);
    let agent = p.agent("on S2 && linger; work; claim").start_lingering();
    let run = p.run_id();
    let review = p.spawn(&mut p.ralph_command(&["review"]));
    p.await_note("hanging");
    p.ok(&["stop"]).says(&[&run]);
    assert!(!is_alive(agent.pid));
    p.ok(&["stop"]);
    review.wait().exits(STOPPED);
}

#[test]
fn orders_go_to_a_review_that_has_fixed_another_branch_than_the_last_runs() {
    let p = with_feature();
    p.git(&["switch", "-q", "main"]);
    p.stories(1).run(&[]).exits(DONE);
    p.git(&["switch", "-q", "feature"]);
    p.ok(&["review", "--fix"]);
    p.ok(&["repair", "More tax"]);
    assert_eq!(p.events("repair").len(), 2);
}
