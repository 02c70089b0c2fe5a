//! The user's ignored files survive, and builds write their own.

use super::with_agent;
use crate::support::*;

#[test]
#[ignore = "needs bubblewrap"]
fn they_survive_cleaning_and_overwriting_however_many_they_are() {
    let p = with_agent(
        "echo gone | tee .env data/shop.db todo.note; rm -rf data 3.dir; git clean -fdxq",
    );
    let mut files = Vec::from([".env", "data/shop.db", "todo.note"].map(String::from));
    files.extend((0..40).flat_map(|n| [format!("src/{n}.note"), format!("{n}.dir/inner/file")]));
    p.write(".gitignore", ".env\ndata/\n*.note\n*.dir/\n")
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
        .says(&["todo.note were changed during a turn"]);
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
