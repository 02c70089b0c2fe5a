//! The user's ignored files survive, and builds write their own.

use super::with_agent;
use crate::support::*;

#[test]
#[ignore = "needs bubblewrap"]
fn they_survive_cleaning_and_overwriting_however_many_they_are() {
    let p = with_agent(
        "echo gone | tee .env data/shop.db todo.note; rm -rf data 3.dir; git clean -fdxq",
    );
    let mut files = Vec::from(
        [
            ".env",
            "data/shop.db",
            "todo.note",
            "districts.note",
            "building.dir/plan",
            "tmp/dev.db",
        ]
        .map(String::from),
    );
    files.extend((0..40).flat_map(|n| [format!("src/{n}.note"), format!("{n}.dir/inner/file")]));
    p.write(".gitignore", ".env\ndata/\n*.note\n*.dir/\ntmp/\n")
        .write("src/main", "");
    for file in &files {
        p.write(file, file);
    }
    p.run(&[]).exits(DONE).says(&["were deleted, and are back"]);
    assert_eq!(Vec::from_iter(files.iter().map(|file| p.read(file))), files);
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_agents_change_to_one_is_undone_and_kept() {
    let p = with_agent("echo theirs > todo.note");
    p.write(".gitignore", "*.note\n").write("todo.note", "mine");
    p.run(&[])
        .exits(DONE)
        .says(&["todo.note were changed during a step"]);
    assert_eq!(p.read("todo.note"), "mine");
    let kept = p
        .command("grep")
        .args(["-rl", "theirs", ".git/ralph"])
        .output()
        .unwrap();
    assert!(kept.status.success());
}

#[test]
#[ignore = "needs bubblewrap"]
fn builds_write_their_folders_and_generated_files() {
    let outputs = [
        "target/a",
        "node_modules/a",
        ".venv/a",
        "dist/a",
        "app.log",
        "src/version.py",
    ];
    let build = format!("echo $PID | tee {} made.db", outputs.join(" "));
    let p = with_agent(&build);
    p.write(
        ".gitignore",
        "target\nnode_modules\n.venv\ndist\n*.log\nversion.py\n*.db\n",
    )
    .write("src/main", "");
    for file in outputs {
        p.write(file, "old");
    }
    p.gate(&format!(". prelude; {build}"))
        .agent(&format!("set -e; {build}; linger; work; claim"));
    p.start_lingering();
    // What the run has made does not become the user's while they have the checkout.
    p.ok(&["pause"]);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert!(outputs.iter().all(|file| p.read(file) == p.read("made.db")));
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_moves_with_its_folder_comes_back_and_is_not_committed() {
    let p = with_agent("git mv backend server");
    p.write(".gitignore", "/backend/.env\n/backend/data\n")
        .write("backend/main", "");
    p.write("backend/.env", "mine")
        .write("backend/data/rows", "rows");
    p.run(&[]).exits(DONE).says(&["moved with their folder"]);
    assert_eq!(
        [p.read("backend/.env"), p.read("backend/data/rows")],
        ["mine", "rows"]
    );
    assert_eq!(p.git(&["ls-files", "server", "backend"]), "server/main");
}

#[test]
#[ignore = "needs bubblewrap"]
fn one_that_the_user_replaces_during_a_turn_is_followed_and_still_kept() {
    let p = with_agent("if on S1; then linger; else git clean -fdxq; fi");
    p.stories(2)
        .write(".gitignore", ".env\n")
        .write(".env", "old")
        .start_lingering();
    p.remove(".env").write(".env", "new").finish().exits(DONE);
    assert_eq!(p.read(".env"), "new");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_databases_log_is_neither_deleted_nor_brought_back_nor_committed() {
    let p = with_agent("touch other.db-wal; git clean -fdXq; linger");
    p.write(".gitignore", "dev.db*\nother.db\n");
    p.write("dev.db", "rows")
        .write("dev.db-wal", "newer rows")
        .write("other.db", "")
        .start_lingering();
    assert_eq!(p.read("dev.db-wal"), "newer rows");
    p.remove("dev.db-wal").finish().exits(DONE);
    assert!(!p.has("dev.db-wal") && !p.ever_committed("other.db-wal"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_compiled_program_can_be_built_again() {
    let p = with_agent(":");
    p.write(".gitignore", "/app\n").gate("cp /bin/bash app");
    std::fs::copy("/bin/bash", p.dir.join("app")).unwrap();
    p.run(&[]).exits(DONE);
}

#[test]
#[ignore = "needs bubblewrap"]
fn not_even_a_gate_replaces_one_that_looks_like_a_secret() {
    let p = with_agent(":");
    let files = Vec::from_iter((0..10).map(|n| format!("{n}.env")));
    for file in &files {
        p.write(file, "mine");
    }
    p.write(".gitignore", "*.env\n")
        .gate("echo example | tee *.env; true")
        .run(&[])
        .exits(DONE);
    assert!(files.iter().all(|file| p.read(file) == "mine"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hat_can_write_a_scratchpad_that_an_earlier_run_has_left() {
    for pad in ["pad.md", "pads/pad.md"] {
        let p = Project::new();
        p.confined()
            .write(".gitignore", "pad*\n")
            .write(pad, "old\n");
        p.set("core.scratchpad", pad)
            .set("hats.solo.triggers", "task.start")
            .set("hats.solo.publishes", "LOOP_COMPLETE");
        p.hat_agent(&format!(
            "*) echo new >> {pad}; work; ralph emit LOOP_COMPLETE ;;"
        ));
        p.run(&["Take notes"]).exits(DONE);
        assert_has(&p.read(pad), &["new"]);
    }
}
