//! What a confined member has for running the gates in its clone.

use super::with_agent;
use crate::support::*;

#[test]
#[ignore = "needs bubblewrap"]
fn a_member_has_the_runs_cache_and_can_only_read_a_linked_package() {
    let p = with_agent("echo warm > ~/.cache/tool; linger");
    let library = p.home().join("library");
    p.at_home("library/index.js", "shared\n")
        .write(".gitignore", "node_modules\n")
        .write("node_modules/own.js", "")
        .set("sandbox.read", vec![library.display().to_string()]);
    std::os::unix::fs::symlink(library, p.dir.join("node_modules/library")).unwrap();
    let ballot = r#"echo spoilt | tee node_modules/library/index.js "$PROJECT/node_modules/own.js" >&2
        note seen "$(cat ~/.cache/tool node_modules/library/index.js)"; vote reject"#;
    p.members([ballot; 3]).start_lingering();
    p.ok(&["committee", "propose", "kill", "--reason", "a doubt"]);
    p.await_closed("kill");
    assert_eq!(p.await_note("seen"), "warm\nshared");
    assert_eq!(p.read("node_modules/own.js"), "");
    p.note("released").finish().exits(DONE);
}
