//! What agents learn, across turns, runs, rollbacks and worktrees.

use serde_json::{Value, json};

use crate::support::*;

const FILE: &str = ".ralph/agent/memories.md";

fn remembered(p: &Project) -> Vec<String> {
    let entries: Vec<Value> = p.ok(&["memory", "list", "--json"]).json();
    entries
        .iter()
        .map(|entry| entry["content"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn entries_are_added_found_and_deleted_under_either_name() {
    let p = Project::new();
    p.ok(&["memory", "list"]).says(&["ralph memory add"]);
    p.ralph(&["memory", "delete", "mem-1-abcd"])
        .exits(ERROR)
        .says(&["no memory `mem-1-abcd`", "memory list"]);
    assert!(!p.has(".ralph") && !p.state.exists());

    let id = p.ok(&[
        "tools",
        "memory",
        "add",
        "Pool the connections",
        "-t",
        "fix",
        "--tags",
        "db,speed",
        "--format",
        "quiet",
    ]);
    p.write("src/lib.rs", "")
        .ok(&["-d", "src", "memory", "add", "--force is never needed"]);
    assert_eq!(
        p.ok(&[
            "memory",
            "search",
            "connection",
            "pooling",
            "--format",
            "quiet"
        ])
        .stdout,
        id.stdout
    );
    assert_eq!(
        p.ok(&["memory", "list", "--tags", "DB", "--format", "quiet"])
            .stdout,
        id.stdout
    );
    p.ok(&["memory", "show", id.stdout.trim()]).says(&[
        "fix",
        "[db, speed]",
        "Pool the connections",
    ]);
    assert_lacks(
        &p.ok(&["memory", "prime", "--budget", "30"]).stdout,
        &["Pool"],
    );

    p.ralph(&["memory", "add", " "]).exits(USAGE);
    p.ralph(&["memory", "add", "x", "-t", "gotcha"])
        .exits(USAGE)
        .says(&["pattern, decision, fix and context"]);
    p.ralph(&["memory", "add", &"x".repeat(5_000)])
        .exits(ERROR)
        .says(&["limit is 4000"]);
    p.ok(&["memory", "delete", id.stdout.trim()]);
    assert_eq!(remembered(&p), ["--force is never needed"]);
}

#[test]
fn writers_in_parallel_worktrees_lose_nothing_and_a_tracked_memory_is_committed() {
    let p = Project::new();
    p.ok(&["memory", "init"]);
    p.stories(3).set("parallel", 3).agent(&format!(
        r#"for n in 1 2 3 4; do ralph memory add "$RALPH_STORY says $n" & done; wait
           [ -f .git ] && printf '\n- by hand in %s\n' $RALPH_STORY >> {FILE} && note by_hand
           work; claim"#
    ));
    p.run(&[]).exits(DONE);
    let entries = remembered(&p);
    assert_eq!(
        entries
            .iter()
            .filter(|entry| entry.contains(" says "))
            .count(),
        12,
        "{entries:?}"
    );
    assert!(
        p.noted("by_hand").is_some() && entries.iter().any(|entry| entry.starts_with("by hand")),
        "{entries:?}"
    );
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
fn a_prompt_gets_the_relevant_memories_within_the_budget_and_a_reviewer_gets_none() {
    let p = Project::new();
    let filler: String = (0..3_000)
        .map(|n| format!("- Module m{n} is old\n"))
        .collect();
    p.write(
        FILE,
        format!(
            "## Patterns\n- Invoices round half up\n{filler}## Context\n- Invoices are boring\n"
        ),
    );
    p.set(
        "memories",
        json!({"budget": 200, "filter": {"types": ["pattern"]}}),
    );
    p.stories(1)
        .story(1, "title", "Total an invoice")
        .reviewed_agent("work; claim", "verdict pass");
    p.run(&[]).exits(DONE);

    let prompt = p.turn(1).prompt;
    assert_has(&prompt, &["round half up", "m2999", "ralph memory add"]);
    assert_lacks(&prompt, &["boring"]);
    assert!(
        prompt
            .lines()
            .filter(|line| line.starts_with("mem-"))
            .map(str::len)
            .sum::<usize>()
            <= 800
    );
    assert_lacks(&p.calls("review")[0].prompt, &["round half up"]);
}

#[test]
fn memory_can_be_left_to_the_agent_or_turned_off() {
    for (setting, is_offered) in [(json!({"inject": "manual"}), true), (json!(false), false)] {
        let p = Project::new();
        p.write(FILE, "- Fences need two coats\n")
            .set("memories", setting)
            .set("limits.iterations", 1);
        p.agent("touch broken; claim")
            .run(&["Paint the fence"])
            .exits(LIMIT);
        assert_lacks(&p.turn(1).prompt, &["two coats"]);
        assert_eq!(p.turn(1).prompt.contains("ralph memory"), is_offered);
        assert_eq!(remembered(&p).len(), 1 + usize::from(is_offered));
    }
}

#[test]
fn lessons_and_entries_outlive_rollbacks_and_reach_a_later_run() {
    let p = Project::new();
    p.ok(&["memory", "init"]);
    p.stories(2).agent(
        "if on S2 && first_time; then ralph memory add 'Glue needs a day'; work; linger; fi
         if on S2 && first_time gate; then echo 'WOBBLY leg' > broken; else rm -f broken; fi; work; claim",
    );
    p.start_lingering();
    p.ok(&["rollback", "--attempt", "--reason", "nails split the wood"]);
    p.finish().exits(DONE);
    p.ok(&["rollback", "--to", "S1", "--reason", "the table is too low"]);

    let learnt = [
        "Glue needs a day",
        "nails split the wood",
        "WOBBLY leg",
        "the table is too low",
    ];
    assert_has(&remembered(&p).join("\n"), &learnt);
    p.ralph(&["run"]).exits(DONE);
    assert_has(&p.calls("implement").pop().unwrap().prompt, &learnt);
}

#[test]
fn remembering_is_no_progress_and_dirties_no_tree() {
    let p = Project::new();
    p.set("limits.idle_turns", 2)
        .agent(r#"ralph memory add "Thought $PID"; ralph tools task add "Task $PID""#);
    p.run(&["Think hard"]).exits(LIMIT);
    assert_eq!(remembered(&p).len(), 2);
    assert_eq!(p.turns().len(), 2);
    assert_eq!(p.uncommitted(), [""; 0]);
    assert_has(
        &p.turn(2).prompt,
        &[
            &format!("Thought {}", p.turn(1).pid),
            &format!("Task {}", p.turn(1).pid),
        ],
    );
}

#[test]
fn a_memory_that_an_agent_cleans_away_comes_back() {
    for (is_tracked, damage) in [(false, "git clean -qfdx"), (true, "git reset -q --hard")] {
        let p = Project::new();
        if is_tracked {
            p.ok(&["memory", "init"]);
        }
        p.stories(1)
            .agent(&format!("ralph memory add Precious; {damage}; work; claim"));
        p.run(&[]).exits(DONE);
        assert_eq!(remembered(&p), ["Precious"]);
        assert_eq!(p.ever_committed(FILE), is_tracked);
    }
}

#[test]
fn a_memory_that_cannot_be_read_stops_no_run() {
    let p = Project::new();
    p.write(format!("{FILE}/oops"), "")
        .stories(1)
        .agent("work; claim");
    p.run(&[])
        .exits(DONE)
        .says(&["goes without memories", "not a file"]);
}

#[test]
fn tasks_take_the_flags_that_hats_are_told_to_use() {
    let p = Project::new();
    let task = |args: &[&str]| p.ok(&[&["tools", "task"], args].concat());
    let id = task(&[
        "ensure", "Dig", "--key", "well:dig", "-p", "2", "-d", "Deep", "--format", "quiet",
    ])
    .stdout;
    assert_eq!(
        task(&["ensure", "Dig it", "--key", "well:dig", "--format", "quiet"]).stdout,
        id
    );
    task(&["add", "Draw water", "--blocked-by", id.trim()]);
    assert_eq!(task(&["ready", "--format", "quiet"]).stdout, id);

    task(&["start", id.trim()]);
    let shown: Value = task(&["show", id.trim(), "--format", "json"]).json();
    assert_eq!(shown["title"], "Dig it");
    assert_eq!(shown["description"], "Deep");
    assert_eq!(shown["status"], "in_progress");
    task(&["close", id.trim()]);
    task(&["ready"]).says(&["Draw water"]);
    assert_lacks(&task(&["list", "-d", "1"]).stdout, &["Dig"]);
    let elsewhere = p.home().display().to_string();
    p.ok(&["-d", &elsewhere, "tools", "task", "list", "--all"])
        .says(&["No tasks"]);
    p.ralph(&["tools", "task", "close", "task-1"])
        .exits(ERROR)
        .says(&["no task `task-1`"]);
}
