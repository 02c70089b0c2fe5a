//! A queued plan: its branch, and its task file when that is not committed.

use super::*;

fn await_empty_queue(p: &Project) {
    until("an empty queue", || {
        p.ok(&["queue", "--json"]).stdout.trim() == "[]"
    });
}

#[test]
fn every_queued_run_of_a_plan_gets_a_new_branch_from_its_base() {
    let p = Project::new();
    p.stories(1).agent("work; claim").commit("Start");
    p.ok(&["queue", "add", "prd.json"]);
    await_empty_queue(&p);
    let first = p.git(&["rev-parse", "ralph/work"]);
    let main = p.write("newer.txt", "").commit("Newer work");
    p.ok(&["queue", "add", "prd.json"]);
    await_empty_queue(&p);
    assert_eq!(p.turns().len(), 2);
    assert_eq!(p.git(&["rev-parse", "ralph/work"]), first);
    assert_eq!(p.git(&["rev-parse", "ralph/work-2^"]), main);
}

#[test]
fn an_uncommitted_task_file_is_replaced_by_the_finished_one() {
    for state in ["untracked", "staged", "edited"] {
        let p = Project::new();
        if state == "edited" {
            p.stories(2);
        }
        p.agent("work; claim")
            .set("finish", "merge")
            .commit("Start");
        p.stories(1);
        if state == "staged" {
            p.git(&["add", "prd.json"]);
        }
        p.ok(&["queue", "add", "prd.json"]);
        await_empty_queue(&p);
        assert_eq!(p.marked(), ["S1"], "{state}");
        assert_eq!(p.uncommitted(), [""; 0], "{state}");
    }
}

#[test]
fn a_task_file_that_was_edited_since_is_in_the_way() {
    let p = Project::new();
    p.agent("work; claim").commit("Start");
    p.stories(1).ok(&["queue", "add", "prd.json"]);
    await_empty_queue(&p);
    let mine = p.stories(2).read("prd.json");
    p.ralph(MERGE)
        .exits(BLOCKED)
        .says(&["uncommitted prd.json"]);
    assert_eq!(p.read("prd.json"), mine);
}
