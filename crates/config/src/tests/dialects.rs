use super::*;

#[test]
fn ralph_anys_lines_are_split_at_the_first_colon() {
    let project = Project::with(
        "# mine\ncommand:gemini\ncommand_args: --acp -m 'a b'\nmax_iterations: 2\ntimeout: 3600\n\
         promise: \"Done\" #1\nprompt: Fix: issue #12 {now}\nworking_dir: ./app\n",
    );
    let Settings {
        agent,
        promise,
        limits,
        committee,
        ..
    } = project.settings();
    let args = ["--acp", "-m", "a b"].map(String::from).into();
    assert_eq!(
        agent,
        AgentSpec {
            args,
            ..AgentSpec::named("gemini", Protocol::Acp)
        }
    );
    assert_eq!(promise, "\"Done\" #1");
    assert_eq!(limits.iterations, Some(2));
    assert_eq!(limits.run, Some(Duration::from_hours(1)));
    assert!(committee.members.is_empty());
    assert_eq!(
        project.config().input(),
        Some(RunInput::Text("Fix: issue #12 {now}".into()))
    );
    assert_eq!(
        project.config().working_dir(),
        Some(project.root.join("app").as_path())
    );
}

#[test]
fn ralph_anys_defaults_apply_to_its_projects_only() {
    let essentials = |s: Settings| (s.agent.name, s.promise, s.limits.iterations, s.limits.run);
    let its = |agent: &str| {
        (
            agent.into(),
            "任務完成！🥇".into(),
            Some(10),
            Some(Duration::from_mins(30)),
        )
    };
    assert_eq!(
        essentials(Project::with("prompt: Do it").settings()),
        its("claude-code-acp")
    );
    let by_flag = RunOptions {
        command: Some("gemini".into()),
        ..RunOptions::default()
    };
    assert_eq!(
        essentials(Project::new().flagged(by_flag.clone())),
        its("gemini")
    );

    let ours = (
        "claude".into(),
        "OK".into(),
        Some(150),
        Some(Duration::from_hours(4)),
    );
    assert_eq!(
        essentials(Project::with("promise: \"OK\" # ours").settings()),
        ours
    );
    assert_eq!(
        Project::new()
            .resolve(&by_flag, RunKind::Stories)
            .unwrap()
            .settings
            .limits,
        Limits::default()
    );
}

#[test]
fn ralph_anys_flags_beat_its_keys_one_by_one() {
    let project = Project::with("command: a\ncommand_args: --file\n");
    let agent = project
        .flagged(RunOptions {
            command: Some("b".into()),
            ..RunOptions::default()
        })
        .agent;
    assert_eq!([agent.command, agent.args].concat(), ["b", "--file"]);
    let agent = project
        .flagged(RunOptions {
            command_args: Some("--flag".into()),
            ..RunOptions::default()
        })
        .agent;
    assert_eq!([agent.command, agent.args].concat(), ["a", "--flag"]);
}

#[test]
fn a_flat_file_can_grow_our_keys() {
    let project = Project::with(
        "command: a\nprompt: |\n  One\n  Two\ntimeout: 60\ngates:\n  - command: make\nlimits:\n  run: 2h\n",
    );
    let settings = project.settings();
    assert_eq!(settings.gates, vec![Gate::new("make", "make")]);
    assert_eq!(settings.limits.run, Some(Duration::from_hours(2)));
    assert_eq!(
        project.config().input(),
        Some(RunInput::Text("One\nTwo".into()))
    );
    assert!(
        matches!(&project.warnings()[..], [only] if only.starts_with("ralph.yml:5: `timeout` has no effect"))
    );
    assert!(
        Project::with("command: a\ntimeuot: 60")
            .error()
            .ends_with("did you mean `timeout`?")
    );
}

#[test]
fn ralph_anys_prompt_may_name_a_file() {
    let project = Project::with("prompt: docs/task.md");
    assert_eq!(
        project.config().input(),
        Some(RunInput::Prompt(project.root.join("docs/task.md")))
    );
    let sentence = Project::with("prompt: Tidy README.md");
    assert_eq!(
        sentence.config().input(),
        Some(RunInput::Text("Tidy README.md".into()))
    );
}

#[test]
fn the_orchestrators_keys_are_used_or_named() {
    let project = Project::with(
        "cli:\n  backend: custom\n  command: agent\n  args: [--yes]\n  prompt_flag: -p\n  idle_timeout_secs: 30\n\
         event_loop:\n  prompt_file: GOAL.md\n  max_iterations: 7\n  max_runtime_seconds: 60\n  starting_event: go\n\
         backpressure:\n  gates:\n    - {name: test, command: make, on_fail: Look}\n\
         core: {specs_dir: specs}\nhats:\n  builder: {triggers: [go]}\nverbose: true\nreview: false\nmax_runtime: 120\n",
    );
    let Resolved { settings, warnings } = project.plain().unwrap();
    let prompt = PromptVia::Argument {
        flag: Some("-p".into()),
    };
    assert_eq!(
        settings.agent,
        AgentSpec {
            args: vec!["--yes".into()],
            prompt,
            ..AgentSpec::named("agent", Protocol::Text)
        }
    );
    assert_eq!(
        settings.gates,
        [Gate {
            on_fail: Some("Look".into()),
            ..Gate::new("test", "make")
        }]
    );
    assert_eq!(settings.promise.as_str(), "LOOP_COMPLETE");
    assert!(!settings.review);
    assert_eq!(settings.limits.iterations, Some(7));
    assert_eq!(settings.limits.run, Some(Duration::from_mins(2)));
    assert_eq!(
        project.config().input(),
        Some(RunInput::Prompt(project.root.join("GOAL.md")))
    );
    let named: Vec<_> = warnings
        .iter()
        .filter_map(|warning| warning.split('`').nth(1))
        .collect();
    let expected = [
        "cli.idle_timeout_secs",
        "event_loop.max_runtime_seconds",
        "verbose",
        "LOOP_COMPLETE",
    ];
    assert_eq!(named, expected);
}

#[test]
fn the_orchestrators_old_flat_file_loads() {
    let project = Project::with(
        "agent: auto\nagent_priority: [claude]\nprompt_file: P.md\nmax_iterations: 5\nmax_cost: 2.5\nverbose: false\n",
    );
    let Resolved { settings, warnings } = project.plain().unwrap();
    assert_eq!(settings.limits.iterations, Some(5));
    assert_eq!(settings.limits.cost_usd, Some(2.5));
    assert_eq!(settings.promise.as_str(), "LOOP_COMPLETE");
    assert_eq!(warnings.len(), 1);
}

#[test]
fn the_orchestrators_backends_become_agents() {
    let agent = Project::with("cli: {backend: Codex, command: /opt/codex}")
        .settings()
        .agent;
    assert_eq!(
        (agent.protocol, agent.command),
        (Protocol::Codex, vec!["/opt/codex".into()])
    );
    assert_eq!(
        Project::with("cli: {backend: auto}")
            .program("../bin/gemini")
            .settings()
            .agent
            .name,
        "gemini"
    );

    let kiro = Project::with("cli:\n  backend: kiro");
    assert_eq!(kiro.settings().agent.command[..2], ["kiro-cli", "chat"]);
    assert_eq!(
        kiro.flagged(RunOptions {
            agent: Some("codex".into()),
            ..RunOptions::default()
        })
        .agent
        .name,
        "codex"
    );
    assert!(
        Project::with("cli: {backend: custom}")
            .error()
            .contains("needs `cli.command`")
    );
    assert!(
        Project::with("event_loop: {max_iteratoins: 3}")
            .error()
            .ends_with("did you mean `max_iterations`?")
    );
}

#[test]
fn ralph_anys_stray_lines_and_repeated_keys_are_passed_over_with_a_warning() {
    let project = Project::with(
        "---\nMy settings\ncommand: a\nmax_iterations: 3\nprompt: Fix these\n- the parser\ncolour: blue\n\
         max_iterations: 4\ngates:\n- make\ncommand_args: [\n  -x\n]\n",
    );
    let Resolved { settings, warnings } = project.plain().unwrap();
    assert_eq!(settings.limits.iterations, Some(4));
    assert_eq!(settings.agent.args, vec!["-x".to_owned()]);
    assert_eq!(settings.gates, [Gate::new("make", "make")]);
    assert_eq!(
        project.config().input(),
        Some(RunInput::Text("Fix these".into()))
    );
    let expected = [
        "ralph.yml:2: this line has no effect, since it is not `key: value`",
        "ralph.yml:4: `max_iterations` has no effect, since line 8 sets it again",
        "ralph.yml:6: this line has no effect, since it is not `key: value`",
        "ralph.yml:7: `colour` has no effect here",
    ];
    assert_eq!(warnings, expected);
    assert!(
        Project::with("command: a\nreview: true\nreview: false")
            .error()
            .contains("already set")
    );
}

#[test]
fn a_number_that_no_run_reaches_is_no_limit() {
    for yml in [
        "event_loop: {max_runtime_seconds: 999999999, max_iterations: 4294967295}",
        "max_runtime: 18446744073709551615\nmax_iterations: 9999999999",
        "command: a\ntimeout: 999999999\nmax_iterations: 9999999999",
    ] {
        let limits = Project::with(yml).settings().limits;
        assert_eq!((limits.run, limits.iterations), (None, None), "{yml}");
    }
    let hats = Project::with("hats: {a: {triggers: [go], timeout: 999999999}}")
        .settings()
        .hats
        .unwrap();
    assert_eq!(hats.listed[0].timeout, Some(Duration::from_hours(365 * 24)));
}

#[test]
fn auto_follows_the_orchestrators_priority_and_adapters() {
    let chosen = |yml: &str| {
        let project = Project::with(yml)
            .program("../bin/claude")
            .program("../bin/gemini");
        project.program("../bin/kiro-cli").settings().agent.name
    };
    assert_eq!(
        chosen("agent: auto\nagent_priority: [qchat, codex, gemini, claude]"),
        "gemini"
    );
    assert_eq!(
        chosen("cli: {backend: auto}\nadapters: {claude: {enabled: false, timeout: 300}}"),
        "kiro"
    );
    assert_eq!(
        chosen("agent_priority: [codex, claude]\nadapters: {claude: {enabled: false}}"),
        "codex"
    );
    assert_eq!(
        chosen("cli: {backend: claude}\nagent_priority: [gemini]"),
        "claude"
    );
    let none = Project::with("agent_priority: [claude]\nadapters: {claude: {enabled: false}}");
    assert!(none.error().ends_with("enable one"));
}

#[test]
fn a_backend_may_be_named_as_its_users_name_it() {
    for (yml, program) in [
        ("cli: {backend: claude-code}", "claude"),
        ("cli: {backend: gemini-cli}", "gemini"),
        ("cli: {backend: opencode}", "opencode"),
        ("agent: copilot\ncheckpoint_interval: 5", "copilot"),
    ] {
        assert_eq!(
            Project::with(yml).settings().agent.command[0],
            program,
            "{yml}"
        );
    }
}

#[test]
fn a_hats_args_are_its_backend_args() {
    let project =
        Project::with("hats: {a: {triggers: [go], backend: opencode, args: [--agent, b]}}");
    assert_eq!(
        project.settings().hats.unwrap().listed[0]
            .agent
            .as_ref()
            .unwrap()
            .args,
        ["--agent", "b"]
    );
    assert!(
        Project::with("hats: builtin:review")
            .error()
            .contains("`ralph init --preset`")
    );
}

#[test]
fn backpressure_may_be_the_list_of_gates_itself() {
    let project = Project::with(
        "event_loop: {prompt: Do it, prompt_file: ''}\nbackpressure:\n- {name: lint, command: make, message: Look}",
    );
    assert_eq!(project.settings().gates, [Gate::new("lint", "make")]);
    assert_eq!(
        project.warnings(),
        ["ralph.yml:3: `backpressure.message` has no effect here"]
    );
}

#[test]
fn a_hooks_folder_and_variables_are_taken_as_written() {
    let with = |keys: &str| {
        Project::with(format!(
            "hooks: {{enabled: true, events: {{pre.loop.start: [{{command: a, {keys}}}]}}}}"
        ))
    };
    let hook = with("cwd: tools, env: {no_proxy: ' a', NO_PROXY: 1.10, EMPTY: }")
        .settings()
        .hooks
        .remove(0);
    assert_eq!(hook.cwd, Some("tools".into()));
    let env: Vec<_> = hook
        .env
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    assert_eq!(env, ["EMPTY=", "NO_PROXY=1.10", "no_proxy= a"]);
    for (keys, cause) in [
        ("env: [A=1]", "`NAME: value`"),
        ("env: {A=1: b}", "`A=1`"),
        ("env: {A: [b]}", "plain text"),
    ] {
        assert!(with(keys).error().contains(cause), "{keys}");
    }
}
