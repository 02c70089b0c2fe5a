//! No known secret gets into anything that Ralph stores, commits or sends.

use ralph_ipc::DaemonKind;
use serde_json::json;

use crate::support::*;

/// Both secrets end in this, so any part that is left of either shows.
const MARK: &str = "-0123456789";
const KEY: &str = "made-up-0123456789";
const ARGUMENT: &str = "also-made-up-0123456789";

/// Shuts the daemons down, and looks in their state, in every commit, and in what commands print.
#[track_caller]
fn assert_nowhere(p: &Project) {
    p.ok(&["shutdown"]);
    let found = p
        .command("grep")
        .args([
            "-Rl",
            "--exclude=keys.env",
            "--exclude-dir=bin",
            "--exclude-dir=guarded",
            "-e",
            MARK,
        ])
        .arg(&p.state)
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    assert_lacks(&p.git(&["log", "--all", "--patch"]), &[MARK]);
    for command in [
        &["events", "--json"][..],
        &["votes", "--json"],
        &["status", "--json"],
    ] {
        assert_lacks(&p.ok(command).text(), &[MARK]);
    }
}

#[test]
fn what_agents_gates_members_and_people_say_is_masked() {
    let p = Project::new();
    p.unconfined();
    p.write(
        p.state.join("keys.env"),
        format!("SHOP_KEY={KEY}\nRALPH_CHAT_TOKEN=chat{KEY}\n"),
    );
    p.stories(2)
        .set("notify", r#"cat >> "$SCRATCH/notices""#)
        .members([r#"vote reject "saw $SHOP_KEY""#; 3]);
    p.gate(r#"echo "gate has $SHOP_KEY"; test -e S1.txt"#).reviewed_agent(
        r#"on S2 && { linger; give_up "$SHOP_KEY is refused"; exit; }
        first_time && { echo a > a.txt; claim; exit; }
        ralph note "weighing $SHOP_KEY"; ralph memory add "use $SHOP_KEY"; ralph tools task add "try $SHOP_KEY"
        echo "and $SHOP_KEY" >> .ralph/agent/memories.md
        cat "$RALPH_HOME/keys.env" >&2; work; echo "I used $SHOP_KEY"; claim"#,
        r#"verdict pass "$SHOP_KEY works""#,
    );
    p.start_lingering();
    p.ok(&["guide", &format!("mind {KEY}")]);
    p.ok(&[
        "committee",
        "propose",
        "stop",
        "--reason",
        &format!("it prints {KEY}"),
    ]);
    assert_has(
        &p.await_closed("stop").ballots[0].reason,
        &["saw REDACTED_SHOP_KEY"],
    );
    p.finish().exits(BLOCKED);

    assert_nowhere(&p);
    assert_has(&p.turn(2).prompt, &["gate has REDACTED_SHOP_KEY"]);
    assert_has(&p.git(&["log"]), &["I used REDACTED_SHOP_KEY"]);
    assert_has(&p.await_note("notices"), &["REDACTED_SHOP_KEY is refused"]);
    assert_has(
        &p.read(".ralph/agent/memories.md"),
        &["use REDACTED_SHOP_KEY", "and REDACTED_SHOP_KEY"],
    );
    assert_has(
        &p.read(".ralph/agent/tasks.jsonl"),
        &["try REDACTED_SHOP_KEY"],
    );
}

#[test]
fn a_key_in_a_command_is_not_stored_and_still_works_after_a_crash_and_on_resume() {
    let p = Project::new();
    p.stories(1)
        .set("limits.attempts", 1)
        .gate(&format!("SHOP_KEY={KEY} printenv-key"));
    p.write_program(
        p.bin().join("printenv-key"),
        "#!/bin/sh\necho \"$SHOP_KEY\" | tee \"$SCRATCH/gate\"\n",
    );
    p.agent(r#"echo "$2" >> "$SCRATCH/keys"; echo "given $2"; linger; noted fixed || give_up no; work; noted fixed && claim; true"#);
    p.set("agent.args", json!(["--api-key", ARGUMENT]))
        .write(".gitignore", "ralph.yml\n");
    p.start_lingering();
    p.crash(&[DaemonKind::Executor]);
    p.turn(2);
    p.finish().exits(BLOCKED);
    assert_nowhere(&p);

    p.note("fixed").remove(p.scratch("gate")).ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.await_note("keys"), [ARGUMENT; 3].join("\n"));
    assert_eq!(p.await_note("gate"), KEY);
    assert_nowhere(&p);
}

#[test]
fn what_an_earlier_release_stored_does_not_leave_in_an_export_or_a_report() {
    let mut p = Project::new();
    p.stories(1)
        .agent("give_up 'FIRST and SECOND are refused'")
        .set("agent.args", json!(["--api-key", "SECOND"]));
    p.set("limits.attempts", 1).run(&[]).exits(BLOCKED);
    p.write(
        "../old",
        p.ok(&["export"])
            .stdout
            .replace("FIRST", KEY)
            .replace("SECOND", ARGUMENT),
    )
    .ok(&["shutdown"]);
    p.state = p.root().join("old state");
    p.env.extend([
        ("RALPH_HOME".to_owned(), p.state.clone().into()),
        ("SHOP_KEY".to_owned(), KEY.into()),
    ]);
    p.ok(&["import", "../old"]);

    for command in [
        &["export"][..],
        &["report", "--markdown"],
        &["report", "--json"],
    ] {
        assert_lacks(&p.ok(command).says(&["are refused"]).text(), &[MARK]);
    }
}

#[test]
fn a_key_on_the_command_line_is_kept_until_the_run_is_done_and_is_asked_for_after_an_import() {
    let mut p = Project::new();
    p.stories(1).write_program(
        p.bin().join("acp"),
        "#!/bin/sh\necho $2 > $SCRATCH/new; mv $SCRATCH/new $SCRATCH/given; sleep 1000\n",
    );
    p.ok(&[
        "run",
        "--detach",
        "--allow-dirty",
        "--command",
        "acp",
        &format!("--command-args=--api-key {KEY}"),
    ]);
    assert_eq!(p.await_note("given"), KEY);
    p.ok(&["stop"]);
    p.remove(p.scratch("given")).ok(&["resume"]);
    assert_eq!(p.await_note("given"), KEY);
    p.ok(&["stop"]);
    p.remove(p.scratch("given")).ok(&["export", "../all"]);
    p.ok(&["shutdown"]);
    assert_lacks(&p.read("../all"), &[MARK]);

    p.state = p.root().join("new state");
    p.env
        .insert("RALPH_HOME".to_owned(), p.state.clone().into());
    p.ok(&["import", "../all"]);
    p.ok(&["resume"]);
    until("the request", || {
        p.newest()["reason"]
            .to_string()
            .contains("set RALPH_SECRET_API_KEY")
    });
    p.env.insert("RALPH_SECRET_API_KEY".to_owned(), KEY.into());
    p.ok(&["resume"]);
    assert_eq!(p.await_note("given"), KEY);
}
