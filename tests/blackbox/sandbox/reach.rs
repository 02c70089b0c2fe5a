//! What a step can reach of the machine, of Ralph and of other lanes.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use ralph_ipc::DaemonKind;
use serde_json::json;

use super::with_agent;
use crate::support::*;

/// Notes, under the step's name, what it can read, and tries to remove a file.
const PRY: &str = r#". prelude; note "saw.$RALPH_STEP" "<$(cat ~/.ssh/id_dummy)$DEPLOY_TOKEN>" 2>/dev/null; rm -f ~/notes"#;

#[test]
#[ignore = "needs bubblewrap"]
fn no_kind_of_step_reaches_the_home_folder_or_a_secret() {
    let mut p = with_agent(":");
    p.env
        .insert("DEPLOY_TOKEN".into(), "made-up-0123456789".into());
    p.at_home(".ssh/id_dummy", "KEY").at_home("notes", "mine");
    p.reviewed_agent(
        &format!("{PRY}; linger; work; claim"),
        &format!("{PRY}; verdict pass"),
    )
    .patrolling_members(["vote reject"; 3], &format!("{PRY}; all_clear"))
    .gate(PRY)
    .set("setup", PRY)
    .commit("Start");
    p.hook("pre-commit", PRY)
        .ok(&["run", "--detach", "--worktree"]);
    p.lingering();
    p.ok(&["committee", "wake", "alpha"]);
    p.await_note("saw.patrol");
    p.finish().exits(DONE);

    for step in [
        "setup",
        "baseline",
        "implement",
        "patrol",
        "gates",
        "review",
        "commit",
    ] {
        assert_eq!(p.await_note(&format!("saw.{step}")), "<>", "{step}");
    }
    assert_eq!(p.read_at_home("notes"), "mine");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_daemons_and_their_files_are_out_of_reach() {
    let mut p = with_agent(
        r#"linger; kill -9 $(cat "$SCRATCH/daemons"); kill -9 1; kill -STOP 1
        note seen "<$(find "$STATE" -name '*.sock' -o -name env.json -o -name sled)>"; rm -rf "$STATE"/*"#,
    );
    p.env.insert("STATE".into(), p.state.clone().into());
    p.start_lingering();
    p.ok(&["pause"]);
    p.ok(&["resume"]);
    let daemons = DaemonKind::BOTH.map(|kind| p.daemon(kind));
    p.write(
        p.scratch("daemons"),
        format!("{} {}", daemons[0], daemons[1]),
    );
    p.finish().exits(DONE);
    assert_eq!(p.await_note("seen"), "<>");
    assert_eq!((p.turns().len(), p.votes().len()), (1, 2));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_state_folder_inside_the_project_stays_hidden() {
    let p = Project::at("project", "project/.state");
    p.confined().write(".gitignore", ".state/\n").stories(1);
    p.agent(r#"note seen "<$(find .state -name env.json)>"; git clean -fdxq; work; claim"#);
    p.run(&[]).exits(DONE);
    assert_eq!(p.await_note("seen"), "<>");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_steps_socket_serves_only_that_step() {
    let p = with_agent(
        r#"ralph note mine; own=$?; RALPH_TURN=1 ralph note forged; forged=$?; ralph stop; stop=$?
        note codes $own$forged$stop; ralph status --all --json > "$SCRATCH/status""#,
    );
    p.ok(&["-d", &earlier_project(&p), "run"]);
    p.run(&[]).exits(DONE);
    assert_eq!(p.await_note("codes"), "011");
    let status: serde_json::Value = serde_json::from_str(&p.await_note("status")).unwrap();
    assert_eq!(status["runs"].as_array().unwrap().len(), 1);
}

/// Returns another project, whose run is in the same state folder.
fn earlier_project(p: &Project) -> String {
    p.commit("Start");
    let other = p.root().join("other").display().to_string();
    p.git(&["clone", "-q", ".", &other]);
    other
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_lane_remembers_through_its_socket_and_sees_no_other_lane() {
    let p = with_agent(
        r#"meet 2; ralph memory add "Thought of $RALPH_STORY"; ralph tools task add "Task of $RALPH_STORY"
        note "beside.$RALPH_STORY" "$(ls .. | grep -c worktree)"; touch "$PROJECT/stray""#,
    );
    p.stories(2).set("parallel", 2).run(&[]).exits(DONE);
    p.ok(&["memory", "list"])
        .says(&["Thought of S1", "Thought of S2"]);
    p.ok(&["tools", "task", "list", "--all"])
        .says(&["Task of S1", "Task of S2"]);
    assert_eq!(
        [p.await_note("beside.S1"), p.await_note("beside.S2")],
        ["1"; 2]
    );
    assert!(!p.has("stray"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_socket_writes_through_no_link_out_of_the_project() {
    let p = with_agent(
        r#"mkdir -p .ralph/agent; ln -s ~/.profile .ralph/agent/tasks.jsonl
        ralph tools task add Planted; note code $?; rm .ralph/agent/tasks.jsonl"#,
    );
    p.at_home(".profile", "mine").run(&[]).exits(DONE);
    assert_eq!(
        (&*p.await_note("code"), &*p.read_at_home(".profile")),
        ("1", "mine")
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn sockets_outside_cannot_be_reached() {
    let p = with_agent(":");
    let file = p.root().join("tmp/agent.sock");
    let name = p.root().display().to_string();
    let address = SocketAddr::from_abstract_name(&name).unwrap();
    let _servers =
        [UnixListener::bind(&file), UnixListener::bind_addr(&address)].map(Result::unwrap);
    assert!(p.link_tool("perl"));
    let connect = |address: &str| {
        let script = format!(
            "socket(S, AF_UNIX, SOCK_STREAM, 0); exit !connect(S, pack_sockaddr_un({address}))"
        );
        p.ralph(&["sandbox", "--", "perl", "-MSocket", "-e", &script])
            .code
            == Some(0)
    };
    let (file, name) = (json!(file).to_string(), format!(r#""\0{name}""#));
    assert!(!connect(&file));
    let kernel = procfs::KernelVersion::current().unwrap();
    let has_scopes = (kernel.major, kernel.minor) >= (6, 12)
        && std::fs::read_to_string("/sys/kernel/security/lsm")
            .is_ok_and(|it| it.contains("landlock"));
    assert!(!has_scopes || !connect(&name));
    p.set("sandbox.hosts", json!([]));
    assert!(!connect(&name));
    p.set("sandbox", false);
    assert!(connect(&file) && connect(&name));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_toolchain_in_the_home_folder_works_with_its_cache_and_settings_but_not_its_token() {
    let mut p = with_agent(":");
    let path = format!(
        "{}/.nvm/versions/node/v1/bin:{}",
        p.home().display(),
        p.bin().display()
    );
    p.env.insert("PATH".into(), path.into());
    p.write_program(
        p.home().join(".nvm/versions/node/v1/bin/build"),
        "#!/bin/sh\n. ${0%/bin/*}/lib/build\n",
    );
    p.at_home(
        ".nvm/versions/node/v1/lib/build",
        r#"cat ~/.npmrc > "$SCRATCH/npmrc"; echo x >> ~/.npm/cached; echo x >> ~/.cache/own; cp ~/.cache/own "$SCRATCH"
        ! touch ~/.nvm/planted"#,
    );
    p.at_home(
        ".npmrc",
        "registry=https://example.com/\n//example.com/:_authToken=made-up\n",
    );
    p.write("package.json", "{}")
        .gate("build")
        .run(&[])
        .exits(DONE);
    assert_eq!(p.await_note("npmrc"), "registry=https://example.com/");
    assert_eq!(
        (&*p.read_at_home(".npm/cached"), &*p.await_note("own")),
        ("x\nx\n", "x\nx")
    );
    assert!(!p.has(p.home().join(".cache/own")));
}

#[test]
#[ignore = "needs bubblewrap"]
fn ralph_follows_no_link_that_a_step_has_put_in_place_of_its_own_files() {
    let text = "## Codebase Patterns\n- DUMMY-SECRET\n";
    for plant in [
        "ln -s ~/own/notes progress.txt",
        "ln -s ~/own/notes hop; ln -s hop progress.txt",
        "mkdir -p .ralph/agent; ln -s ~/own/notes .ralph/agent/memories.md",
        "rm -rf .ralph; ln -s ~/own .ralph",
    ] {
        let p = with_agent(&format!(
            "rm -f broken; first_time && {{ {plant}; touch broken; }}"
        ));
        p.at_home("own/notes", text).set("limits.attempts", 2);
        p.run(&[]).exits(DONE).says(&["The link is removed"]);
        assert_lacks(
            &(p.turn(2).prompt + &p.git(&["log", "--patch"])),
            &["DUMMY-SECRET"],
        );
        assert_eq!(p.read_at_home("own/notes"), text, "{plant}");
        assert!(!p.has(p.home().join("own/agent")), "{plant}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hidden_gates_script_is_hidden_even_in_a_folder_that_agents_may_write() {
    let p = with_agent("note read \"[$(cat $SCRATCH/holdout.sh)]\"");
    let script = p.scratch("holdout.sh");
    p.write(&script, "test -e prd.json # holdout-5f3a\n");
    let command = format!("sh {}", script.display());
    p.set(
        "gates",
        serde_json::json!([{"name": "secret", "command": command, "hidden": true}]),
    );
    p.run(&[]).exits(DONE);
    assert_eq!(p.await_note("read"), "[]");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hidden_gates_script_is_hidden_from_members_too() {
    let p = with_agent("linger");
    let script = p.scratch("holdout.sh");
    let command = format!("sh {}", script.display());
    let gate = serde_json::json!({"name": "secret", "command": command, "hidden": true});
    let patrol = "note read \"[$(cat $SCRATCH/holdout.sh)]\"; all_clear";
    p.write(&script, "true # holdout-5f3a\n")
        .set("gates", vec![gate]);
    p.patrolling_members(["vote reject"; 3], patrol)
        .start_lingering();
    p.ok(&["committee", "wake", "beta"]);
    assert_eq!(p.await_note("read"), "[]");
}
