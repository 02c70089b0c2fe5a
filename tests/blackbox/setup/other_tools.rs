//! Projects that were set up for other tools run unchanged.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_snarktank_folder_runs_and_is_archived_for_the_next_feature() {
    let p = Project::new();
    let plan = |feature: &str| {
        format!(
            r#"{{"project": "Shop", "branchName": "ralph/{feature}", "userStories": [
                 {{"id": "US-001", "title": "The {feature}", "priority": 1, "passes": false, "notes": ""}}]}}"#
        )
    };
    p.write("scripts/ralph/prd.json", plan("basket"))
        .agent("work; echo \"Made it on $(git branch --show-current)\"; claim");
    p.run(&[]).exits(DONE);
    assert_has(
        &p.read("scripts/ralph/progress.txt"),
        &["US-001", "ralph/basket"],
    );

    p.write("scripts/ralph/prd.json", plan("checkout"))
        .ralph(&["run"])
        .exits(DONE);
    let archived = |file: &str| {
        p.read(p.git(&[
            "ls-files",
            &format!("scripts/ralph/archive/*-basket/{file}"),
        ]))
    };
    assert_eq!(
        archived("prd.json"),
        plan("basket").replace("false", "true")
    );
    assert_has(&archived("progress.txt"), &["ralph/basket"]);
    assert_lacks(&p.read("scripts/ralph/progress.txt"), &["ralph/basket"]);
    assert_eq!(p.branch(), "ralph/checkout");
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
fn a_ralph_any_project_runs_over_acp_from_its_file_or_its_flags() {
    let p = Project::new();
    p.write_program(p.bin().join("my-acp"), include_str!("acp_agent.sh"));
    p.write(
        "ralph.yml",
        "command: my-acp\ncommand_args: --from 'the file'\nmax_iterations: 1\ntimeout: 600\n",
    );
    p.write("ralph.md", "Feed the cat\n").commit("Start");
    p.ralph(&[]).exits(DONE);
    assert_has(&p.git(&["show", "HEAD:asked.json"]), &["Feed the cat"]);
    assert_eq!(p.await_note("arguments"), "--from the file");

    p.remove("ralph.yml")
        .run(&[
            "Walk the dog",
            "-c",
            "my-acp",
            "--command-args",
            "--flag",
            "-t",
            "600",
        ])
        .exits(DONE);
    assert_has(&p.git(&["show", "HEAD:asked.json"]), &["Walk the dog"]);
    assert_eq!(p.await_note("arguments"), "--flag");
}

#[test]
fn every_command_follows_the_configuration_that_the_environment_names() {
    let mut p = Project::new();
    p.stories(1)
        .agent("work; claim")
        .write("other.yml", p.read("ralph.yml"))
        .remove("ralph.yml");
    p.commit("Start");
    p.env.insert("RALPH_CONFIG".into(), "other.yml".into());
    p.ok(&["doctor"]).says(&["other.yml, from RALPH_CONFIG"]);
    p.ralph(&["run"]).exits(DONE);

    p.env.insert("RALPH_CONFIG".into(), "lost.yml".into());
    for command in [
        &["run"][..],
        &["doctor"],
        &["plan", "A shop"],
        &["explore", "How?"],
        &["notify"],
    ] {
        p.ralph(command).exits(ERROR).says(&["lost.yml"]);
    }
    p.ok(&["init"]).says(&["RALPH_CONFIG", "lost.yml"]);
}

#[test]
fn doctor_checks_the_configuration_of_the_folder_that_it_is_run_in() {
    let p = Project::new();
    p.agent("claim")
        .gate("echo of the package")
        .write("package/ralph.yml", p.read("ralph.yml"));
    p.gate("echo of the root").commit("Start");
    p.ok(&["doctor", "-d", "package"])
        .says(&["package/ralph.yml", "of the package"]);
}

#[test]
fn a_checklist_is_a_plan_whose_boxes_are_ticked_in_place() {
    let p = Project::new();
    let list = "# Chores\r\n\r\n- [x] Sweep\r\n- [ ] Mop\r\n* [ ] Dust\r\n\r\n```\r\n- [ ] Only an example\r\n```\r\n";
    p.write("fix_plan.md", list).agent("work; claim");
    p.run(&["--checklist", "fix_plan.md"]).exits(DONE);
    assert_eq!(p.read("fix_plan.md"), list.replacen("[ ]", "[x]", 2));
    assert_eq!(p.checkpoints().len(), 2);
}

#[test]
fn another_tools_plan_is_found_listed_and_run_in_its_authors_order() {
    let p = Project::new();
    let file = ".kiro/specs/shop/tasks.md";
    let plan = "- [ ] 1. Storage\n- [-] 1.1 Save\n- [x] 2. Screen\n";
    p.write(file, plan).agent("work; claim");
    p.run(&["--dry-run"]).says(&[
        "3 stories in .kiro/specs/shop/tasks.md",
        "1  1.1  Save",
        "2  1    Storage",
    ]);
    let order = json!([{"id": "1.1", "title": "Save", "depends_on": []}, {"id": "1", "title": "Storage", "depends_on": ["1.1"]}]);
    assert_eq!(
        p.run(&["--dry-run", "--json"]).json::<Value>()["order"],
        order
    );
    p.run(&["--dry-run", "-P", file])
        .says(&["the task in .kiro"]);

    p.run(&[]).exits(DONE);
    assert_has(&p.turn(1).prompt, &["story 1.1", "Part of: Storage"]);
    assert_eq!(
        p.read(file),
        plan.replace("[ ]", "[x]").replace("[-]", "[x]")
    );
}

#[test]
fn a_run_stays_with_task_masters_tag_when_the_agent_switches_it() {
    let p = Project::new();
    let task = |id| json!({"id": id, "title": "Work", "status": "pending"});
    let mut tags = json!({"master": {"tasks": [task(1)]}, "hotfix": {"tasks": [task(1), task(2)]}});
    p.write(".taskmaster/tasks/tasks.json", tags.to_string());
    p.write(".taskmaster/state.json", r#"{"currentTag": "hotfix"}"#);
    p.agent("echo '{}' > .taskmaster/state.json; work; claim");
    p.run(&["--dry-run", "-P", ".taskmaster/tasks/tasks.json"])
        .says(&["2 stories"]);
    p.run(&[]).exits(DONE);
    (0..2).for_each(|n| tags["hotfix"]["tasks"][n]["status"] = "done".into());
    assert_eq!(p.read(".taskmaster/tasks/tasks.json"), tags.to_string());
}

#[test]
fn a_prompt_with_boxes_stays_one_task_for_ralph_orchestrator() {
    let p = Project::new();
    p.write("PROMPT.md", "## Steps\n- [ ] Sweep\n- [ ] Mop\n")
        .agent("claim");
    p.run(&["--dry-run"]).says(&["2 stories in PROMPT.md"]);
    p.write(
        "ralph.yml",
        p.read("ralph.yml")
            .replacen('{', r#"{"event_loop": {"max_iterations": 5},"#, 1),
    );
    p.ok(&["run", "--dry-run"]).says(&["the task in PROMPT.md"]);
}

#[test]
fn a_utf16_plan_is_marked_in_its_own_words_and_saved_as_utf8() {
    let p = Project::new();
    let plan = r#"{"Tasks": [{"ID": 1, "Name": "Old", "Status": "completed"}, {"ID": 2, "Name": "Née", "Status": "pending"}]}"#;
    p.write("prd.json", utf16(plan))
        .agent("work; claim")
        .run(&[])
        .exits(DONE);
    assert_eq!(
        std::fs::read(p.dir.join("prd.json")).unwrap(),
        plan.replace("pending", "completed").as_bytes()
    );
    assert_has(&p.turn(1).prompt, &["Née"]);
}

#[test]
fn one_word_is_a_task_only_where_ralph_any_would_take_it() {
    let p = Project::new();
    p.commit("Start");
    p.ralph(&["tidy", "--dry-run"])
        .exits(USAGE)
        .says(&["neither a command nor a file"]);
    p.ok(&["-c", "sh", "tidy", "--dry-run"]).says(&["tidy"]);
    p.write("ralph.yml", "command: sh\n")
        .commit("Use ralph-any");
    p.ok(&["tidy", "--dry-run"]).says(&["tidy"]);
    p.ralph(&["run", "stauts", "--dry-run"])
        .exits(USAGE)
        .says(&["`ralph status`?"]);
}
