use super::*;

fn named(name: &str) -> RunOptions {
    RunOptions {
        agent: Some(name.into()),
        ..RunOptions::default()
    }
}

#[test]
fn the_default_is_the_first_installed() {
    let project = Project::new()
        .program("../bin/opencode")
        .program("../bin/gemini")
        .file("../bin/codex", "");
    let settings = project.settings();
    assert_eq!(settings.agent, AgentSpec::named("gemini", Protocol::Gemini));
    assert_eq!(
        settings.committee.members,
        Member::ALL
            .map(|member| (member, settings.agent.clone()))
            .into()
    );
    assert_eq!(
        check_installed(&settings, &project.root, &project.env),
        Ok(Vec::new())
    );
}

#[test]
fn a_missing_agent_is_refused_only_when_it_is_needed() {
    let refusal = |project: Project| {
        check_installed(&project.settings(), &project.root, &project.env)
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(Project::new()).contains("npm install -g @anthropic-ai/claude-code"));
    assert!(refusal(Project::with("agent: amp").program("../bin/codex")).contains("--agent codex"));
    assert!(refusal(Project::with("agent: {command: ./run}").file("run", "")).contains("chmod +x"));
    assert!(
        refusal(Project::with("agent: {command: run}").program("run")).contains("write `./run`")
    );
}

#[test]
fn a_missing_fallback_or_member_is_a_warning() {
    let project = Project::with("fallback: codex\ncommittee: {members: {beta: gemini}}")
        .program("../bin/claude");
    let warnings = check_installed(&project.settings(), &project.root, &project.env).unwrap();
    assert!(
        matches!(&warnings[..], [a, b] if a.contains("fallback codex") && b.starts_with("beta will vote by rule"))
    );
}

#[test]
fn a_command_is_split_and_its_program_anchored() {
    let project = Project::with("agent: {command: ./bin/run --as 'a b' $HOME, prompt_flag: -p}");
    let settings = project.settings();
    let program = project.root.join("bin/run");
    assert_eq!(
        settings.agent.command,
        [program.to_str().unwrap(), "--as", "a b", "$HOME"]
    );
    assert_eq!(settings.agent.name.as_str(), "run");
    assert_eq!(settings.agent.protocol, Protocol::Text);
    assert_eq!(
        settings.agent.prompt,
        PromptVia::Argument {
            flag: Some("-p".into())
        }
    );
    assert!(settings.committee.members.is_empty());

    let spaced = Project::with("agent: {command: ./my agent}").program("my agent");
    assert_eq!(
        locate(&spaced.settings().agent, Path::new("/"), &spaced.env),
        Some(spaced.root.join("my agent"))
    );
}

#[test]
fn amp_has_a_protocol_of_its_own() {
    let agent = Project::new().flagged(named("Amp")).agent;
    assert_eq!(agent, AgentSpec::named("amp", Protocol::Amp));
}

#[test]
fn a_model_stays_with_its_own_agent() {
    let project =
        Project::with("agent: {args: --bare}").file(USER_FILE, "agent: {name: codex, model: o9}");
    for agent in [
        project.settings().agent,
        project.flagged(named("codex")).agent,
    ] {
        assert_eq!(
            (agent.name, agent.model, agent.args),
            ("codex".into(), Some("o9".into()), vec!["--bare".into()])
        );
    }
    assert_eq!(
        project.flagged(named("gemini")).agent,
        AgentSpec::named("gemini", Protocol::Gemini)
    );
}

#[test]
fn fallbacks_differ_from_the_agent_and_in_name() {
    let fallback = Project::with("agent: claude\nfallback: [claude, {model: haiku}, codex, codex]")
        .settings()
        .fallback;
    let seen: Vec<_> = fallback
        .iter()
        .map(|agent| (agent.name.as_str(), agent.model.as_deref()))
        .collect();
    assert_eq!(seen, [("claude (2)", Some("haiku")), ("codex", None)]);
}

#[test]
fn members_are_merged_one_by_one() {
    let members = Project::with(
        "agent: codex\ncommittee: {members: {alpha: {agent: rules}, gamma: {agent: {model: small}}}}",
    )
    .file(USER_FILE, "committee: {members: {alpha: gemini, beta: gemini}}")
    .settings()
    .committee
    .members;
    let small = AgentSpec {
        model: Some("small".into()),
        ..AgentSpec::named("codex", Protocol::Codex)
    };
    assert_eq!(
        members,
        [
            (Member::Beta, AgentSpec::named("gemini", Protocol::Gemini)),
            (Member::Gamma, small)
        ]
        .into()
    );
}
