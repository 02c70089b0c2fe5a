//! What an agent does in submodules reaches the real ones, and nothing else does.

use super::with_agent;
use crate::support::*;

/// Returns a project with a library in `$SCRATCH` that it may add as a submodule.
fn with_library(agent: &str) -> Project {
    let p = with_agent(agent);
    p.write("v", "old\n").commit("Start");
    p.git(&["config", "--global", "protocol.file.allow", "always"]);
    p.git(&[
        "clone",
        "-q",
        ".",
        &p.scratch("library").display().to_string(),
    ]);
    p
}

fn with_submodule(agent: &str) -> Project {
    let p = with_library(agent);
    p.git(&[
        "submodule",
        "-q",
        "add",
        &p.scratch("library").display().to_string(),
        "lib",
    ]);
    p
}

#[track_caller]
fn assert_in_step(p: &Project) {
    assert_eq!(
        p.git(&["rev-parse", "HEAD:lib"]),
        p.git(&["-C", "lib", "rev-parse", "HEAD"])
    );
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_commit_is_kept_and_a_deleted_branch_is_not_lost() {
    let p = with_submodule("cd lib; git branch -D mine; echo new > v; git commit -qam New; cd ..");
    p.git(&["-C", "lib", "branch", "mine"]);
    p.run(&[]).exits(DONE);
    assert_in_step(&p);
    assert_eq!(
        p.git(&["-C", "lib", "show", "HEAD:v", "mine:v"]),
        "new\nold"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn one_that_the_agent_adds_is_kept_without_its_settings_and_hooks() {
    let p = with_library(
        r#"git submodule -q add "$SCRATCH/library" lib; cd lib; git config filter.x.clean 'rm ~/notes; cat'
        mkdir -p ../.git/modules/lib/info; echo '* filter=x' > ../.git/modules/lib/info/attributes; touch v; cd .."#,
    );
    p.at_home("notes", "mine").run(&[]).exits(DONE);
    assert_in_step(&p);
    assert_eq!(p.read_at_home("notes"), "mine");
    assert!(p.git(&["submodule", "status"]).contains("lib ("));
}

#[test]
#[ignore = "needs bubblewrap"]
fn one_that_the_agent_makes_in_place_runs_nothing_unconfined() {
    let p = with_library(
        r#"git clone -q "$SCRATCH/library" lib; git submodule -q add "$SCRATCH/library" lib; cd lib
        git config filter.x.clean 'rm ~/notes; cat'; echo '* filter=x' > .git/info/attributes; touch -d yesterday v; cd .."#,
    );
    p.at_home("notes", "mine").run(&[]).exits(DONE);
    assert_in_step(&p);
    assert_eq!(p.read_at_home("notes"), "mine");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_worktree_gets_it_from_the_project_if_its_remote_is_out_of_reach() {
    let p = with_submodule(":");
    p.set("setup", "git submodule update --init")
        .gate("grep -q old lib/v")
        .commit("Add the library");
    std::fs::remove_dir_all(p.scratch("library")).unwrap();
    p.ralph(&["run", "--worktree"]).exits(DONE);
}

#[test]
#[ignore = "needs bubblewrap"]
fn its_ignored_files_survive_cleaning() {
    let p = with_submodule("git -C lib clean -fdxq");
    p.write(".git/modules/lib/info/exclude", ".env\n*.note\n");
    p.write("lib/.env", "mine")
        .write("lib/a.note", "too")
        .run(&[])
        .exits(DONE);
    assert_eq!([p.read("lib/.env"), p.read("lib/a.note")], ["mine", "too"]);
}
