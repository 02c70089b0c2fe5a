//! What is wrong with a fleet is said in words, and blames no story.

use std::path::Path;

use ralph_fleet::WorkerInfo;
use ralph_fleet::server::Server;
use ralph_model::Env;
use serde_json::json;

use crate::support::*;

#[test]
fn a_server_or_an_exchange_that_cannot_be_reached_starts_no_run() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    p.agent("work; claim")
        .set("fleet.exchange", "../nowhere.git");
    p.run(&[])
        .exits(ERROR)
        .says(&["nowhere.git cannot be used", "bare repository"]);

    let address = &fleet.server.address;
    p.set("fleet.exchange", json!(fleet.exchange))
        .set("fleet.temporal", format!("{address}/shop"));
    p.run(&[])
        .exits(ERROR)
        .says(&["shop", "create that namespace"]);

    fleet.server.kill();
    p.set("fleet.temporal", address.as_str());
    let worker = fleet.worker("a");
    for command in ["run", "doctor", "status"] {
        p.commit("Change the address");
        p.ralph(&[command]).says(&[address, "cannot be reached"]);
    }
    worker
        .wait()
        .exits(ERROR)
        .says(&[address, "cannot be reached"]);
    assert_eq!(p.status()["runs"], json!([]));
}

#[test]
fn a_run_waits_for_a_worker_of_its_own_version() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    p.agent("work; claim")
        .run(&["--detach"])
        .exits(DONE)
        .says(&["no worker is connected"]);
    p.await_state("waiting");
    assert_has(
        &p.run_reason(),
        &["start one with `ralph worker --temporal"],
    );

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let address = fleet.server.address.parse().unwrap();
    let server = runtime
        .block_on(Server::connect(&address, "old:1", &Env::default()))
        .unwrap();
    let old = WorkerInfo {
        name: "old:1".into(),
        version: "0.0.9+1".into(),
        slots: 1,
        busy: 0,
    };
    until("the other version to be named", || {
        runtime.block_on(server.announce(&old, true)).unwrap();
        p.run_reason().contains("old:1 has 0.0.9+1")
    });
    p.ralph(&["doctor"])
        .exits(ERROR)
        .says(&["old:1", "install the same version"]);

    let _worker = fleet.worker("a");
    p.finish().exits(DONE);
    p.ok(&["doctor"]).says(&["of 1 slot busy"]);
}

/// Returns a `PATH` with all of the project's programs but `missing`.
fn path_without(p: &Project, missing: &str) -> String {
    let bin = p.root().join("other-bin");
    std::fs::create_dir(&bin).unwrap();
    for program in std::fs::read_dir(p.bin())
        .unwrap()
        .flatten()
        .filter(|it| it.file_name() != missing)
    {
        std::os::unix::fs::symlink(
            program.path().canonicalize().unwrap(),
            bin.join(program.file_name()),
        )
        .unwrap();
    }
    bin.to_string_lossy().into_owned()
}

#[test]
fn a_worker_without_the_agent_is_named_and_passed_over() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    p.agent("work; claim")
        .set("agent.command", json!(["agent"]));
    let lacking = fleet.worker_with("a", &[], &[("PATH", &path_without(&p, "agent"))]);
    p.start()
        .await_dispatch(&format!(":{} cannot run the agent", lacking.pid()));
    let _fit = fleet.worker("b");
    until("the story", || {
        // If the first has refused three times by now, the run waits as for any agent that is out.
        p.ralph(&["resume"]);
        p.run_state() == "done"
    });
    assert_eq!(p.checkpoints(), ["S1"]);
}

#[test]
fn a_run_stops_when_no_worker_can_do_a_step_and_goes_on_once_one_can() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.write(".gitignore", "local.conf\n")
        .write("local.conf", "here");
    p.set("copy", json!(["local.conf"]))
        .gate("grep there local.conf")
        .agent("work; claim");
    let copies = fleet.state_of("a").join("copy/project");
    p.run(&[])
        .exits(ERROR)
        .says(&["lacks the untracked local.conf"]);
    assert_has(&p.run_reason(), &[&copies.to_string_lossy()]);

    p.write(copies.join("local.conf"), "there");
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.turns(), ["S1"]);
}

#[test]
fn a_worker_takes_steps_only_from_its_own_exchange_and_shares_its_folder_with_no_other() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker_with("a", &["--exchange", "/srv/other.git"], &[]);
    fleet.await_workers(1);
    fleet
        .worker("a")
        .wait()
        .exits(ERROR)
        .says(&["another worker uses"]);
    p.agent("work; claim").run(&[]).exits(ERROR);
    assert_has(
        &p.run_reason(),
        &["only from the exchange /srv/other.git", "--exchange"],
    );
    assert!(p.all_calls().is_empty());
}

#[test]
fn a_project_that_would_not_arrive_whole_is_refused() {
    let p = Project::with_one_attempt(1);
    let _fleet = p.fleet();
    p.agent("work; claim")
        .write(".gitattributes", "*.bin filter=big\n")
        .write("model.bin", "x");
    p.run(&[])
        .exits(ERROR)
        .says(&["model.bin without its filter"]);

    p.remove(".gitattributes");
    let head = p.commit("Store it plainly");
    p.write(Path::new(".git/shallow"), format!("{head}\n"));
    p.ralph(&["run"])
        .exits(ERROR)
        .says(&["git fetch --unshallow"]);
}

#[test]
fn a_gate_that_fails_for_want_of_something_on_its_worker_blames_no_story() {
    let p = Project::with_one_attempt(2);
    let fleet = p.fleet();
    let fit = fleet.worker("a");
    p.gate(r#"[ "$WORKER" = a ] || { echo 'No module named pytest'; exit 1; }"#);
    p.agent("work; linger; claim").start_lingering();
    let lacking = fleet.worker("b");
    signal(fit.pid(), nix::sys::signal::Signal::SIGTERM);
    p.finish().exits(ERROR);
    assert_has(
        &p.run_reason(),
        &[
            &format!(":{} fails `check:", lacking.pid()),
            "(No module named pytest)",
        ],
    );

    fit.wait();
    let _fit = fleet.worker("a");
    fleet.await_workers(2);
    p.ok(&["resume"]);
    p.finish().exits(DONE);
}

#[test]
fn a_baseline_that_is_red_only_on_the_workers_stops_the_run_before_any_turn() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.write(".gitignore", "installed\n").write("installed", "");
    p.gate("cat installed").agent("work; claim");
    p.run(&[]).exits(ERROR);
    assert_has(
        &p.run_reason(),
        &["installed: No such file", "`setup` or `copy`"],
    );
    assert!(p.all_calls().is_empty());
}

#[test]
fn a_setup_that_fails_on_the_works_dependencies_is_the_works_unless_it_fails_without_them() {
    let p = Project::new();
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.stories(2).write("package.json", "one\n");
    p.set(
        "setup",
        "! grep misspelt package.json && [ ! -e $SCRATCH/outage ]",
    );
    p.agent(
        "if on S2; then note outage; echo three; elif first_time; then echo misspelt; else echo two; fi > package.json; claim",
    );
    p.run(&[]).exits(ERROR);

    assert_eq!(p.turns(), ["S1", "S1", "S2"]);
    assert_has(
        &p.calls("implement")[1].prompt,
        &["since `setup` exited with 1", "misspelt"],
    );
    assert_has(&p.run_reason(), &["cannot set the project up"]);
    assert_eq!(p.newest()["stories"]["blocked"], 0);
}

#[test]
fn an_exchange_that_takes_no_push_is_found_before_a_run() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    p.write_program(
        fleet.exchange.join("hooks/pre-receive"),
        "#!/bin/sh\nexit 1\n",
    );
    p.agent("work; claim")
        .run(&[])
        .exits(ERROR)
        .says(&["cannot be used"]);
}
