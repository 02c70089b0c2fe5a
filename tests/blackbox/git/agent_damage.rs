//! Agents that damage Ralph's files or the repository. The run repairs that, says so, and loses
//! nothing.

use crate::support::*;

/// Runs two stories, with `damage` at the start of the second's first turn.
fn survives(damage: &str) -> Project {
    survives_in(Project::new(), damage)
}

fn survives_in(p: Project, damage: &str) -> Project {
    p.stories(2).agent(&format!(
        "if on S2 && first_time; then note checkpoint $(git rev-parse HEAD); {damage}; fi; work; claim"
    ));
    p.run(&[]).exits(DONE);

    assert_eq!(p.branch(), "ralph/work");
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert_eq!(p.marked(), ["S1", "S2"]);
    assert!(p.is_on_branch(&p.await_note("checkpoint")));
    assert_eq!(p.git(&["ls-files", "S?.txt"]), "S1.txt\nS2.txt");
    assert_eq!(p.git(&["diff", "main", "--", "ralph.yml"]), "");
    assert_eq!(p.uncommitted(), [""; 0]);
    p
}

#[test]
fn deleted_files_come_back() {
    let p = survives("rm prd.json ralph.yml progress.txt");
    assert_has(&p.notices(), &["prd.json", "ralph.yml", "progress.txt"]);
    assert_has(&p.read("progress.txt"), &["S1.txt", "S2.txt"]);
}

#[test]
fn garbled_files_are_saved_and_put_back() {
    let p = survives(r"printf '\377\000{' > prd.json; echo 'gates: []' > ralph.yml");
    assert!(p.is_saved("ralph.yml"));
}

#[test]
fn a_folder_a_pipe_or_a_link_in_a_files_place_is_cleared_away() {
    let p = survives(
        r#"rm prd.json ralph.yml progress.txt; mkdir -p prd.json/deep; mkfifo ralph.yml
           note elsewhere untouched; ln -s "$SCRATCH/elsewhere" progress.txt"#,
    );
    assert_eq!(p.noted("elsewhere").unwrap(), "untouched");
}

#[test]
fn stale_locks_are_cleared() {
    let p = Project::new();
    p.unconfined();
    let p = survives_in(
        p,
        "touch .git/index.lock .git/HEAD.lock .git/refs/heads/ralph/work.lock",
    );
    assert_has(&p.notices(), &["lock"]);
    assert!(!p.has(".git/index.lock"));
}

#[test]
fn a_garbled_index_is_rebuilt() {
    survives("echo rubbish > .git/index");
}

#[test]
fn work_done_on_another_branch_is_moved_to_the_runs_branch() {
    let p =
        survives("git switch -qc detour; touch souvenir; git add souvenir; git commit -qm Away");
    assert_has(&p.notices(), &["detour"]);
    assert!(p.has("souvenir"));
}

#[test]
fn a_switch_to_main_neither_moves_it_nor_loses_a_story() {
    let p = survives("git switch -q main");
    assert_eq!(p.git(&["rev-list", "--count", "main"]), "1");
}

#[test]
fn a_detached_head_and_a_deleted_branch_are_repaired() {
    survives("git switch -q --detach; git branch -qD ralph/work");
}

#[test]
fn an_agents_own_commits_cannot_pass_for_checkpoints() {
    let p = survives("touch extra; git add extra; git commit -qm Done -m 'Ralph-Story: S2'");
    assert!(p.has("extra"));
}

#[test]
fn an_amended_checkpoint_comes_back_and_the_attempt_goes_to_a_vote() {
    let p = survives("touch sneaky; git add sneaky; git commit -q --amend -m Better");
    assert_eq!(p.await_applied("rollback").outcome, "passed");
    assert!(p.is_saved("sneaky") && !p.has("sneaky"));
}

#[test]
fn lost_history_is_restored_even_if_the_rollback_is_rejected() {
    let p = Project::new();
    p.stories(2)
        .members(["vote reject"; 3])
        .agent("on S2 && git reset -q --hard HEAD^; work; claim");
    p.run(&[]).exits(DONE);
    assert_eq!(p.await_closed("rollback").outcome, "rejected");
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
    assert!(p.has("S1.txt"));
}

#[test]
fn an_agent_cannot_switch_off_its_gates_or_its_limits() {
    let p = Project::new();
    p.stories(1).set("limits.attempts", 2);
    p.agent("printf 'gates: []\\nlimits: {attempts: 9}\\n' > ralph.yml; echo $PID > broken; claim");
    p.run(&[]).exits(BLOCKED);
    assert_eq!(p.turns().len(), 2);
}
