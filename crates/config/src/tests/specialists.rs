use ralph_model::settings::Judge;

use super::*;

#[test]
fn judges_are_set_apart_from_commands() {
    let yml = "gates:\n- {name: ux, judge: Errors name a remedy, on_fail: Reword}\n- {name: ux, command: make}";
    let settings = Project::with(yml).settings();
    assert_eq!(settings.gates, [Gate::new("ux", "make")]);
    let criterion = "Errors name a remedy".to_owned();
    let on_fail = Some("Reword".to_owned());
    assert_eq!(
        settings.judges,
        [Judge {
            name: "ux (2)".to_owned(),
            criterion,
            on_fail
        }]
    );
}

#[test]
fn roles_and_steps_merge_with_the_users_key_by_key() {
    let user =
        "setup: npm ci\nparallel: 32\nroles: {QA: {instructions: Break it}}\nsteps: {plan: codex}";
    let yml = "agent: gemini\nroles: {qa: {agent: {model: flash}}}\nsteps: {planReview: claude, plan: {model: o9}}";
    let settings = Project::with(yml).file(USER_FILE, user).settings();
    assert_eq!(settings.setup.as_deref(), Some("npm ci"));
    assert_eq!(settings.parallel, 32);
    assert_eq!(
        settings.roles["qa"].instructions.as_deref(),
        Some("Break it")
    );
    let shown =
        |(purpose, agent): (_, &AgentSpec)| format!("{purpose}: {} {:?}", agent.name, agent.model);
    assert_eq!(
        settings.specialists().map(shown).collect::<Vec<_>>(),
        [
            r#"role qa: gemini Some("flash")"#,
            r#"step plan: codex Some("o9")"#,
            "step plan-review: claude None"
        ]
    );
    assert_eq!(
        Project::with("setup: none")
            .file(USER_FILE, user)
            .settings()
            .setup,
        None
    );
}

#[test]
fn only_another_command_needs_another_name() {
    let yml = "agent: {command: sh a}\nsteps: {review: {command: sh b}, judge: {command: sh b}, plan: {args: x}}";
    let steps = Project::with(yml).settings().steps;
    assert_eq!(
        ["review", "judge", "plan"].map(|step| &steps[step].name),
        ["sh (2)", "sh (2)", "sh"]
    );
}

#[test]
fn a_missing_specialist_stops_the_run() {
    let project = Project::with("agent: claude\nsteps: {review: codex}").program("../bin/claude");
    let error = check_installed(&project.settings(), &project.root, &project.env)
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("the agent of the step review cannot start: `codex` is not on PATH"),
        "{error}"
    );
}

#[test]
fn mistakes_are_refused() {
    for (yml, cause) in [
        ("steps: {reveiw: codex}", "did you mean `review`?"),
        ("parallel: 0", "from 1 to 1000"),
        ("parallel: 33", "from 1 to 32"),
        (
            "roles: {qa: {instruction: x}}",
            "did you mean `instructions`?",
        ),
        ("roles: {qa: codex}", "`roles.qa` must be a table"),
        (
            "gates: [{judge: x, command: y}]",
            "both `command` and `judge`",
        ),
        ("gates: [{judge: x, retries: 1}]", "are for commands"),
        ("gates: [{judge: true}]", "must say what is to hold"),
        (
            "limits: {cost_usd: 5}\nroles: {qa: {agent: amp}}",
            "role qa, amp, does not report its cost",
        ),
        (
            "agent: {name: codex, price: {input: 1}}",
            "needs `input` and `output`",
        ),
        (
            "agent: {name: codex, price: {input: -1, output: 1}}",
            "from 0 to 10000",
        ),
        ("agent: {name: codex, billing: free}", "subscription"),
    ] {
        let error = Project::with(yml).error();
        assert!(
            error.starts_with("ralph.yml:1: ") && error.contains(cause),
            "{error}"
        );
    }
}
