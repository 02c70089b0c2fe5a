use super::*;

#[test]
fn every_key_takes_effect() {
    let claude = AgentSpec {
        model: Some("opus".into()),
        args: vec!["--bare".into()],
        ..AgentSpec::named("claude", Protocol::Claude)
    };
    let opencode = AgentSpec::named("opencode", Protocol::Opencode);
    let test = Gate {
        on_fail: Some("失敗".into()),
        timeout: Duration::from_secs(90),
        retries: 2,
        ..Gate::new("test", "cargo test")
    };
    let settings = Settings {
        agent: claude.clone(),
        fallback: vec![opencode.clone()],
        gates: vec![test, Gate::new("cargo clippy", "cargo clippy")],
        review: false,
        promise: "DONE".into(),
        limits: Limits {
            attempts: 1,
            turns: 2,
            turn: Duration::from_mins(90),
            iterations: Some(3),
            run: Some(Duration::from_hours(48)),
            idle_turns: 4,
            tokens: Some(1_500_000),
            cost_usd: Some(2.5),
            quota: Some(0.8),
            memory: Some(3 << 29),
            processes: Some(500),
            ..Limits::default()
        },
        committee: ralph_model::settings::CommitteeSettings {
            patrol_min: Duration::from_hours(1),
            patrol_max: Duration::from_hours(3),
            stall: Duration::from_millis(500),
            ballot: Duration::from_mins(1),
            final_review: true,
            members: [(Member::Beta, opencode), (Member::Gamma, claude)].into(),
        },
        gates_configured: true,
        setup_detected: true,
        sandbox: Some(Default::default()),
        ..Settings::default()
    };
    assert_eq!(
        Project::with(FULL).plain().unwrap(),
        Resolved {
            settings,
            warnings: Vec::new()
        }
    );
}

#[test]
fn how_a_file_was_saved_makes_no_difference() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let shouted = [
        "agent", "claude", "rules", "false", "limits", "alpha", "1h30m", "name",
    ]
    .iter()
    .fold(
        FULL.replace("idle_turns", "idleTurns")
            .replace("on_fail", "On-Fail"),
        |text, word| text.replace(word, &word.to_uppercase()),
    );
    let variants = [
        format!("\u{feff}{FULL}").into_bytes(),
        FULL.replace('\n', "\r\n").into_bytes(),
        FULL.replace('\n', "\r").into_bytes(),
        FULL.replace('\n', " # why\n\n").into_bytes(),
        format!("---\n{FULL}---\n").into_bytes(),
        utf16(&format!("\u{feff}{FULL}"), u16::to_le_bytes),
        format!("```yaml\n{FULL}```\n").into_bytes(),
        FULL.replace("  ", "\u{a0}\u{a0}")
            .replace("name: claude", "name:\u{a0}claude")
            .into_bytes(),
        utf16(&format!("\u{feff}{FULL}"), u16::to_be_bytes),
        shouted.into_bytes(),
    ];
    for variant in variants {
        let seen = String::from_utf8_lossy(&variant);
        assert_eq!(
            Project::with(&variant).plain(),
            Project::with(FULL).plain(),
            "{seen}"
        );
    }
}

#[test]
fn json_and_anchors_are_yaml_too() {
    let block = "gates:\n  - {command: a, retries: 1}\n  - {command: b, retries: 1}\npromise: OK\n";
    for same in [
        "{\n\"gates\": [{\"command\":\"a\",\"retries\":1}, {\"command\": \"b\", \"retries\": \"1\"},],\n\"promise\": \"OK\"\n}",
        "gates:\n  - &a {command: a, retries: 1}\n  - {<<: *a, command: b}\npromise: 'OK'\n",
    ] {
        assert_eq!(
            Project::with(same).plain().unwrap(),
            Project::with(block).plain().unwrap(),
            "{same}"
        );
    }
}

#[test]
fn saying_nothing_gives_the_defaults() {
    let defaults = Project::new().plain().unwrap();
    assert_eq!(defaults.settings.limits, Limits::for_loops());
    let nulls = "agent:\ngates: ~\npromise: NULL\nlimits:\n  run:\ncommittee: {members: {alpha: {agent: null}}}\n";
    for empty in ["", "\u{feff}", "# nothing\n", "---\n", "{}", nulls] {
        assert_eq!(Project::with(empty).plain().unwrap(), defaults, "{empty}");
    }
    let stories = Project::new()
        .resolve(&RunOptions::default(), RunKind::Stories)
        .unwrap();
    assert_eq!(stories.settings.limits, Limits::default());
}

#[test]
fn flags_beat_the_project_which_beats_the_user_key_by_key() {
    let project = Project::with("promise: P\nlimits: {turns: 2, iterations: 2, cost_usd: none}\n")
        .file(
            USER_FILE,
            "review: no\npromise: U\nlimits: {attempts: 1, turns: 1, iterations: 1, cost_usd: 5}\n",
        );
    let Settings {
        review,
        promise,
        limits,
        ..
    } = project.flagged(RunOptions {
        max_iterations: Some(3),
        ..RunOptions::default()
    });
    assert!(!review);
    assert_eq!(promise.as_str(), "P");
    assert_eq!(
        limits,
        Limits {
            attempts: 1,
            turns: 2,
            iterations: Some(3),
            ..Limits::for_loops()
        }
    );
}

#[test]
fn the_users_file_gives_its_warnings_too() {
    let project = Project::new().file(USER_FILE, "memories: {budget: 9000}");
    let warnings = project.warnings();
    let expected = "config.yml:1: `memories.budget` is held to 4000 tokens";
    assert!(
        matches!(&warnings[..], [only] if only.contains(expected)),
        "{warnings:?}"
    );
}

#[test]
fn xdg_config_home_places_the_users_file() {
    let mut project = Project::new()
        .file(USER_FILE, "promise: HOME")
        .file("xdg/ralph/config.yml", "promise: XDG");
    assert_eq!(project.settings().promise, "HOME");
    project.env.set(
        "XDG_CONFIG_HOME",
        project.root.join("xdg").to_str().unwrap(),
    );
    assert_eq!(project.settings().promise, "XDG");
}

#[test]
fn a_file_that_is_not_read_is_named() {
    let project = Project::new().file("ralph.yaml", "promise: B");
    assert_eq!(project.settings().promise, "B");
    let project = project.file("ralph.yml", "promise: A");
    assert_eq!(project.settings().promise, "A");
    assert_eq!(
        project.warnings(),
        ["ralph.yaml: not read, since ralph.yml is"]
    );
    assert_eq!(
        Project::new().file("Ralph.YML", "").warnings(),
        ["Ralph.YML: not read; rename it ralph.yml"]
    );
}

#[test]
fn one_end_of_the_patrol_range_moves_the_other_default() {
    for (given, hours) in [
        ("{max: 1h}", (1, 1)),
        ("{min: 9h}", (9, 9)),
        ("{min: 3h}", (3, 8)),
    ] {
        let committee = Project::with(format!("committee: {{patrol: {given}}}"))
            .settings()
            .committee;
        let expected = (Duration::from_hours(hours.0), Duration::from_hours(hours.1));
        assert_eq!((committee.patrol_min, committee.patrol_max), expected);
    }
}

#[test]
fn own_prompts_are_read_and_checked() {
    let project = Project::new()
        .file(".ralph/prompts/Review.md", "\u{feff}Be strict.\r\n")
        .file(".ralph/prompts/balot.md", "{% if")
        .file(".ralph/prompts/notes.txt", "");
    assert_eq!(
        project.settings().prompts,
        [("review".to_owned(), "Be strict.\n".to_owned())].into()
    );
    assert_eq!(
        project.warnings(),
        [
            ".ralph/prompts/balot.md: not used, since Ralph has no prompt of this name; did you mean `ballot`?"
        ]
    );
    for (text, expected) in [
        ("a\n{% if %}", ":2: syntax error"),
        ("\n", ": is empty"),
        (&"x".repeat(70_000), ": is over"),
    ] {
        let error = Project::new()
            .file(".ralph/prompts/patrol.md", text)
            .error();
        assert!(
            error.starts_with(&format!(".ralph/prompts/patrol.md{expected}")),
            "{error}"
        );
    }
}

#[test]
fn the_starter_file_changes_nothing_even_with_its_comments_switched_on() {
    let project = Project::new()
        .file("Cargo.toml", "")
        .file("go.mod", "")
        .program("../bin/codex");
    let expected = Settings {
        gates_detected: false,
        gates_configured: true,
        ..project
            .resolve(&RunOptions::default(), RunKind::Stories)
            .unwrap()
            .settings
    };
    let text = project.starter().text();
    let (head, comments) = text.split_at(text.find("\n# review").unwrap());
    for text in [
        text.clone(),
        format!("{head}{}", comments.replace("\n# ", "\n")),
    ] {
        fs::write(project.root.join("ralph.yml"), text).unwrap();
        assert_eq!(
            project
                .resolve(&RunOptions::default(), RunKind::Stories)
                .unwrap()
                .settings,
            expected
        );
    }
    let bare = Project::new();
    assert_eq!(Project::with(bare.starter().text()).plain(), bare.plain());
}

#[test]
fn every_example_of_a_projects_file_loads() {
    for page in [
        include_str!("../../../../docs/configuration.md"),
        include_str!("../../../../docs/from-ralph-any.md"),
    ] {
        let examples: Vec<_> = page
            .split("```yaml\n")
            .skip(1)
            .filter_map(|rest| rest.split("```").next())
            .filter(|example| !example.starts_with("# ~/.config/ralph/config.yml"))
            .collect();
        assert!(!examples.is_empty());
        for example in examples {
            assert_eq!(
                Project::with(example)
                    .plain()
                    .map(|resolved| resolved.warnings),
                Ok(Vec::new()),
                "{example}"
            );
        }
    }
}
