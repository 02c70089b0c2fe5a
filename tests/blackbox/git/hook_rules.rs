//! Checkpoints in a repository whose hooks have rules of their own.

use crate::support::*;

#[test]
fn a_hook_that_refuses_the_subject_stops_the_run_and_the_remedy_costs_no_turn() {
    let p = Project::new();
    p.stories(2).agent("work; echo 'Built it.'; claim");
    p.hook(
        "commit-msg",
        r#"grep -q '^SHOP-' "$1" || { echo 'name a ticket'; exit 1; }"#,
    );
    p.run(&[]).exits(ERROR).says(&[
        "commit-msg hook",
        "feat: part 1 (S1)",
        "commit: ",
        "name a ticket",
    ]);

    p.set("commit", "SHOP-7 {{ title }}").ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.turns(), ["S1", "S2"]);
    assert_eq!(
        p.git(&["log", "-1", "--format=%s%n%b"])
            .lines()
            .take(2)
            .collect::<Vec<_>>(),
        ["SHOP-7 Part 2", "  Built it."]
    );
    assert_eq!(p.checkpoints(), ["S1", "S2"]);
}

#[test]
fn a_summary_that_a_hook_refuses_is_left_out() {
    let p = Project::new();
    p.stories(1).agent("work; echo 'WIP no more.'; claim");
    p.hook("commit-msg", r#"! grep WIP "$1""#);
    p.run(&[]).exits(DONE);
    assert_eq!(p.turns(), ["S1"]);
}

#[test]
fn a_hook_that_fails_without_the_work_too_blames_no_story() {
    for (body, turns) in [("no-such-linter", 1), ("echo 'wrong branch'; exit 1", 2)] {
        let p = Project::new();
        p.stories(2).agent("work; claim");
        p.hook("pre-commit", body);
        p.run(&[]).exits(ERROR).says(&["without the agent's work"]);
        assert_eq!(p.turns().len(), turns, "{body}");
        assert_eq!(p.marked().len(), 0, "{body}");
        assert!(p.has("S1.txt"), "the work is back in the tree");
    }
}

#[test]
fn a_hook_that_refuses_the_work_is_the_agents_to_satisfy() {
    let p = Project::new();
    p.stories(2)
        .set("limits.attempts", 2)
        .agent("work; on S1 && touch untidy; first_time || date >> CHANGES; claim");
    p.hook("pre-commit", "test -e CHANGES || exit 3; test ! -e untidy");
    p.hook("post-commit", r#"echo ran >> "$SCRATCH/after""#);
    p.run(&[]).exits(BLOCKED);
    assert_eq!(p.turns(), ["S1", "S1", "S2"]);
    assert_eq!(p.checkpoints(), ["S2"]);
    assert_eq!(p.noted("after").unwrap(), "ran");
}

#[test]
fn a_formatter_may_lay_out_the_task_file_as_an_agent_or_as_a_hook() {
    const FORMAT: &str = r"sed -i 's/^  */\t/' prd.json";
    for (agent, fix) in [(FORMAT, ":"), (":", FORMAT)] {
        let p = Project::new();
        p.stories(1).agent(&format!("work; {agent}; claim"));
        p.hook(
            "pre-commit",
            &format!("if grep -q '^ ' prd.json; then {fix}; exit 1; fi"),
        );
        p.run(&[]).exits(DONE);
        assert_eq!(p.turns(), ["S1"]);
        assert_eq!(p.marked(), ["S1"]);
        assert_eq!(p.git(&["status", "--porcelain", "prd.json"]), "");
    }
}

#[test]
fn hooks_get_ci_unless_they_would_skip_their_checks_for_it() {
    for (first_line, seen) in [("", "true"), (r#"[ -n "$CI" ] && exit 0"#, "unset")] {
        let p = Project::new();
        p.stories(1).agent("work; claim");
        p.write_program(
            p.bin().join("tests"),
            "#!/bin/sh\necho \"${CI:-unset}\" > \"$SCRATCH/ci\"\n",
        );
        // Ralph reads the hook's text, so this one goes without the prelude.
        p.write_program(
            ".git/hooks/pre-commit",
            &format!("#!/bin/sh\n{first_line}\ntests\n"),
        );
        p.run(&[]).exits(DONE);
        assert_eq!(p.noted("ci").unwrap(), seen);
    }
}

#[test]
fn a_message_hook_that_the_work_broke_gives_the_agent_one_try() {
    for (second_turn, code) in [("git checkout rules", DONE), ("date > more", ERROR)] {
        let p = Project::new();
        p.write("rules", "").stories(1);
        p.agent(&format!(
            "work; if first_time; then rm rules; else {second_turn}; fi; claim"
        ));
        p.hook("commit-msg", "cat rules");
        p.hook("post-commit", r#"echo ran >> "$SCRATCH/after""#);
        p.run(&[]).exits(code);
        assert_eq!(p.turns(), ["S1", "S1"]);
        assert_eq!(p.noted("after").as_deref(), (code == DONE).then_some("ran"));
    }
}

#[test]
fn a_formatter_may_lay_out_the_file_of_a_single_task_but_not_reword_it() {
    for (edit, left) in [
        ("s/^[*]  /- /", "- Keep wishes\n"),
        ("s/Keep/Drop/", "*  Keep wishes\n"),
    ] {
        let p = Project::new();
        p.write("PROMPT.md", "*  Keep wishes\n")
            .agent(&format!("sed -i '{edit}' PROMPT.md; touch made; claim"));
        p.run(&["-P", "PROMPT.md"]).exits(DONE);
        assert_eq!(p.read("PROMPT.md"), left);
    }
}

#[test]
fn a_secret_in_a_task_reaches_neither_the_subject_nor_the_branch() {
    let mut p = Project::new();
    p.env.insert("SHOP_KEY".to_owned(), "made-up-0123".into());
    p.agent("touch made; claim")
        .run(&["Pay with made-up-0123"])
        .exits(DONE);
    assert_eq!(
        p.git(&["log", "-1", "--format=%s"]),
        "feat: pay with REDACTED_SHOP_KEY"
    );
    assert_eq!(p.branch(), "ralph/pay-with-shop-key");
}
