//! Runs of a single task, which repeat until a claim is accepted.

use crate::support::*;

#[test]
fn a_task_repeats_until_a_claim_passes_the_gates() {
    let p = Project::new();
    p.agent(
        "work; case $(wc -l < work.txt) in
           1) claim ;;
           2) touch broken; echo '<promise>Ta-da (100%)</promise>' ;;
           3) rm broken; echo '<promise>Ta-da (100%)</promise>' ;;
         esac",
    );
    p.run(&["Paint the fence", "--promise", "Ta-da (100%)"])
        .exits(DONE);

    assert_eq!(p.turns().len(), 3);
    assert_has(&p.turn(3).prompt, &["Paint the fence"]);
    assert_eq!(p.branch(), "ralph/paint-the-fence");
    assert!(p.ever_committed("work.txt") && p.uncommitted().is_empty());
}

#[test]
fn a_promise_that_is_echoed_quoted_or_only_on_stderr_is_no_claim() {
    let p = Project::new();
    p.agent(
        r#"work; case $(wc -l < work.txt) in
             1) cat "$PROMPT" ;;
             2) echo "When it works I shall say $(claim), and not before." ;;
             3) claim >&2 ;;
           esac"#,
    );
    p.run(&["-m", "3", "End with\n<promise>COMPLETE</promise>"])
        .exits(LIMIT);
    assert_eq!(p.turns().len(), 3);
    assert!(p.has("work.txt") && !p.ever_committed("work.txt"));
}

#[test]
fn plain_ralph_finds_the_task_file_which_the_agent_cannot_rewrite() {
    let p = Project::new();
    p.write("TASK.md", "Dig a deep well\n")
        .write("PROMPT.md", "Something else\n");
    p.agent("work; echo 'Dig a puddle' > TASK.md; first_time || claim")
        .commit("Start");
    p.ralph(&[]).exits(DONE);
    assert_has(&p.turn(2).prompt, &["Dig a deep well"]);
    assert_eq!(p.read("TASK.md"), "Dig a deep well\n");
}

#[test]
fn a_task_that_is_given_up_keeps_its_work_in_the_tree() {
    let p = Project::new();
    p.agent("work; give_up 'there is no ladder'");
    p.run(&["Clean the gutter"])
        .exits(BLOCKED)
        .says(&["there is no ladder"]);
    assert!(p.has("work.txt"));
}
