//! What runs on workers, and what travels with it.

use serde_json::json;

use crate::support::*;

const ON_A_WORKER: &str = r#"[ -n "$WORKER" ] || exit 1"#;

#[test]
fn turns_gates_and_reviews_run_on_workers_and_hooks_and_hidden_gates_stay_here() {
    let p = Project::with_one_attempt(3);
    let fleet = p.fleet();
    let _workers = [fleet.worker("a"), fleet.worker("b")];
    p.set("parallel", 2).reviewed_agent(
        &format!("{ON_A_WORKER}; on S3 || meet 2; work; claim"),
        &format!("{ON_A_WORKER}; git diff HEAD | grep -q 'by process' && touch by-reviewer && verdict pass"),
    );
    let hidden = json!({"name": "holdout", "command": r#"[ -z "$WORKER" ]"#, "hidden": true});
    p.set("gates", json!([ON_A_WORKER, hidden]));
    p.hook("pre-commit", r#"[ -z "$WORKER" ] && note hooked"#);
    p.run(&[]).exits(DONE);

    assert_eq!((p.checkpoints().len(), p.calls("review").len()), (3, 3));
    assert!(p.noted("hooked").is_some() && !p.ever_committed("by-reviewer"));
    p.assert_no_worktrees();
    let refs = || {
        p.git(&[
            "-C",
            &fleet.exchange.to_string_lossy(),
            "for-each-ref",
            "refs/ralph/steps",
        ])
    };
    until("the parcels to be deleted", || refs().is_empty());
}

#[test]
fn every_kind_of_change_arrives_and_the_next_attempt_starts_from_it() {
    let p = Project::new();
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.stories(1)
        .write("old", "1")
        .write("becomes-folder", "1")
        .write("becomes-file/x", "1")
        .write("run.sh", "1");
    p.agent(
        r#"if first_time; then
             rm -r old becomes-folder becomes-file; mkdir becomes-folder; echo 2 > becomes-folder/x; echo 2 > becomes-file
             chmod +x run.sh; ln -s run.sh link; printf '\377\0\r\n' > 'odd "name" é'; echo the-plank-is-loose > broken
             git add -A; git commit -qm mine; echo 'learnt: nails' >> progress.txt
           else
             asked the-plank-is-loose && grep -q nails progress.txt && [ -x run.sh ] && rm broken
           fi; claim"#,
    );
    p.run(&[]).exits(DONE);

    assert_eq!(p.turns(), ["S1", "S1"]);
    assert_has(
        &p.git(&[
            "-c",
            "core.quotePath=false",
            "ls-tree",
            "-r",
            "--format=%(objectmode) %(objectsize) %(path)",
            "HEAD",
        ]),
        &[
            "100644 2 becomes-file\n",
            "2 becomes-folder/x",
            "120000 6 link",
            "100755 1 run.sh",
            "100644 4 \"odd",
        ],
    );
    assert!(!p.has("old") && p.read("progress.txt").contains("learnt: nails"));
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
fn gates_see_nothing_that_a_commit_would_lack_and_setup_follows_the_dependencies() {
    let p = Project::new();
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.stories(1)
        .write(".gitignore", "installed\ncrutch\n")
        .write("package.json", "one\n");
    p.set("setup", r#"[ -n "$WORKER" ] && cp package.json installed"#);
    p.gate("cmp package.json installed && { [ ! -e S1.txt ] || [ -e crutch ] || [ -e proper ]; }");
    p.agent("work; echo two > package.json; if first_time; then touch crutch; else touch proper; fi; claim");
    p.run(&[]).exits(DONE);
    assert_eq!(p.turns(), ["S1", "S1"]);
    assert!(p.ever_committed("proper"));
}

#[test]
fn what_a_gate_rewrites_is_committed() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.gate("[ ! -e S1.txt ] || echo formatted > S1.txt")
        .agent("work; claim");
    p.run(&[]).exits(DONE);
    assert_eq!(p.git(&["show", "HEAD:S1.txt"]), "formatted");
}

#[test]
fn hats_emit_and_keep_their_notes_from_worker_to_worker() {
    let p = Project::new();
    let fleet = p.fleet();
    let first = fleet.worker("a");
    p.write("PROMPT.md", "Build a shed\n")
        .set("event_loop.starting_event", "build.start");
    p.set(
        "hats.builder",
        json!({"triggers": "build.start", "publishes": "review.ready"}),
    );
    p.set(
        "hats.critic",
        json!({"triggers": "review.ready", "publishes": "LOOP_COMPLETE"}),
    );
    p.agent(
        r#"if [ $RALPH_HAT = builder ]; then
             work; mkdir -p .ralph/agent; echo oak > .ralph/agent/scratchpad.md
             ralph emit no.such.topic 2> "$SCRATCH/refusal"; ralph emit review.ready 'it stands'
           elif [ $WORKER = a ]; then hang
           else grep -q oak .ralph/agent/scratchpad.md && asked 'it stands' && ralph emit LOOP_COMPLETE; fi"#,
    );
    p.start().await_note("hanging");
    drop(first);
    let _second = fleet.worker("b");
    p.finish().exits(DONE);
    assert_has(&p.await_note("refusal"), &["no.such.topic"]);
    assert_eq!(p.calls("hat").len(), 3);
}

#[test]
fn what_lanes_remember_at_once_is_all_kept() {
    let p = Project::with_one_attempt(2);
    let fleet = p.fleet();
    let _worker = fleet.worker_with("a", &["--slots", "2"], &[]);
    p.ok(&["memory", "add", "known before"]);
    p.set("parallel", 2).agent(
        r#"meet 2; ralph memory add "learnt in $RALPH_STORY" && ralph memory list > seen &&
           grep -q 'known before' seen && grep -q "learnt in" seen && rm seen && work && claim"#,
    );
    p.run(&[]).exits(DONE);
    let memories = p.ok(&["memory", "list"]).text();
    for text in ["known before", "learnt in S1", "learnt in S2"] {
        assert_eq!(memories.matches(text).count(), 1, "{memories}");
    }
}

#[test]
fn a_workers_file_never_replaces_an_untracked_one_of_the_users() {
    let p = Project::new();
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.stories(1).write(".gitignore", "*.env\n");
    p.agent("[ ! -e notes ] && work; first_time && echo theirs | tee notes > my.env; claim");
    p.commit("Set the project up");
    p.write("notes", "mine").write("my.env", "mine");
    p.ralph(&["run"]).exits(DONE);

    assert_eq!([p.read("notes"), p.read("my.env")], ["mine", "mine"]);
    assert_has(
        &p.calls("implement")[1].prompt,
        &["notes, where the owner has untracked files"],
    );
    assert!(!p.ever_committed("notes"));
}

#[test]
fn output_can_be_followed_and_a_flood_arrives_whole() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let worker = fleet.worker("a");
    p.agent("echo said-there; linger; seq 200000; work; claim");
    p.start_lingering();
    let follower = p.spawn(&mut p.ralph_command(&["logs", "--follow"]));
    until("the agent's output", || {
        follower.stdout().contains("said-there")
    });
    let name = format!(":{}", worker.pid());
    until("a busy worker", || {
        p.ok(&["status"]).text().contains("1 of 1 slot busy")
    });
    p.ok(&["status"])
        .says(&["implement, for", "on worker", &name]);
    p.finish().exits(DONE);

    let log = p.ok(&["logs", "--step", "implement"]).stdout;
    let numbers = Vec::from_iter(log.lines().filter_map(|line| line.parse::<u32>().ok()));
    assert!(
        numbers.iter().copied().eq(1..=200_000),
        "{} numbers",
        numbers.len()
    );
    assert_eq!(log.matches("said-there").count(), 1);
}

#[test]
fn hooks_here_get_the_packages_that_an_agent_has_added_there() {
    for parallel in [1, 2] {
        let p = Project::with_one_attempt(1);
        let fleet = p.fleet();
        let _worker = fleet.worker("a");
        p.write(".gitignore", "installed\n")
            .write("package.json", "one\n")
            .write("installed", "one\n");
        p.set("parallel", parallel)
            .set("setup", "cp package.json installed");
        p.hook("pre-commit", "cmp package.json installed");
        p.agent("echo two | tee installed > package.json; claim");
        p.run(&[]).exits(DONE);
    }
}

#[test]
fn gates_find_the_tags_the_base_branch_and_the_project_by_its_full_path() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.commit("Begin");
    p.git(&["tag", "--annotate", "--message", "One", "v1.0"]);
    let gate = format!(
        "git describe && git diff --check main && [ {} -ef . ]",
        p.dir.display()
    );
    p.gate(&gate).agent("work; claim").run(&[]).exits(DONE);
}

#[test]
fn what_an_agent_leaves_on_a_branch_of_its_own_is_saved_in_the_project() {
    let p = Project::with_one_attempt(1);
    let fleet = p.fleet();
    let _worker = fleet.worker("a");
    p.confined().agent(
        "git switch -qc side; echo x > aside; git add aside; git commit -qm aside; git switch -q -; work; claim",
    );
    p.run(&[]).exits(DONE);
    let notices = p.notices();
    let saved = notices
        .split("saved in ")
        .nth(1)
        .and_then(|it| it.lines().next());
    let file = format!("{}:aside", saved.unwrap().trim_end_matches('.'));
    assert_eq!(p.git(&["show", &file]), "x");
}
