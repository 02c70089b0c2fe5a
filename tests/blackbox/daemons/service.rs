//! What a service and a package need that takes no systemd. `tests/systemd/run` checks the rest.

use ralph_ipc::DaemonKind;

use crate::support::*;

#[test]
fn each_step_gets_the_environment_file_as_it_is_then() {
    let p = Project::new();
    p.unconfined();
    p.write(
        p.root().join("state/keys.env"),
        "KEY=secret-1\nLANG=secret-2\nsecret-3\n",
    );
    p.stories(2).gate(r#"test -n "$KEY""#);
    p.agent(r#"note $RALPH_STORY "$KEY $LANG"; echo KEY=secret-4 >> "$RALPH_HOME/keys.env"; work; claim"#);
    p.run(&[]).exits(DONE);

    assert_has(&p.await_note("S1"), &["secret-1 C.UTF-8"]);
    assert_has(&p.await_note("S2"), &["secret-4 C.UTF-8"]);
    for output in [
        p.daemon_log(DaemonKind::Executor),
        p.ralph(&["doctor"]).text(),
    ] {
        assert_has(&output, &["keys.env:3"]);
        assert_lacks(&output, &["secret"]);
    }
    assert_lacks(&p.ok(&["events", "--json"]).stdout, &["secret"]);
}

#[test]
fn manual_pages_and_completions_reach_nested_commands() {
    let p = Project::bare("project", "state");
    p.ok(&["man", "pages/man1"]).exits(0);
    assert_has(
        &p.read("pages/man1/ralph-service-install.1"),
        &[".TH", r"\-\-user"],
    );
    for shell in ["bash", "zsh", "fish"] {
        p.ok(&["completions", shell])
            .says(&["rollback", "uninstall"]);
    }
}
