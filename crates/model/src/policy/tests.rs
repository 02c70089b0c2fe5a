use std::path::Path;

use super::*;
use crate::settings::Gate;
use crate::turn::Step;
use crate::{RunId, StepId};

const LIMIT: Duration = Duration::from_mins(1);
const SECRET: &str = "made-up-0123";

/// Decides a policy for a step in `dir`, of a run in `/shop`.
fn decide(operator: &Env, dir: &str, purpose: impl Fn(&StepScope) -> Policy) -> Policy {
    purpose(&StepScope {
        home: Path::new("/r"),
        run: &RunId::from("r-1"),
        step: Step::Gates,
        id: StepId(7),
        project: Path::new("/shop"),
        dir: Path::new(dir),
        operator,
        subject: None,
        attempt: Some(2),
        identity: TurnIdentity {
            settings_file: "/r/it's".into(),
            address: "turn@ralph.invalid".to_owned(),
        },
        heartbeat: None,
    })
}

fn gate(scope: &StepScope) -> Policy {
    Policy::gate(scope, &Gate::new("test", "true"))
}

#[test]
fn a_gate_inherits_nothing_meant_for_ralph_or_another_process() {
    let operator = Env::from_iter([
        ("WATCHDOG_USEC", "1"),
        ("RALPH_STORY", "old"),
        ("RALPH_NOTIFY_URL", SECRET),
        ("KEY", "k"),
    ]);
    let env = decide(&operator, "/shop", gate).environment(&operator);
    let expected = [
        ("CI", "true"),
        ("EDITOR", "true"),
        ("GIT_CONFIG_PARAMETERS", r"'include.path=/r/it'\''s'"),
        ("GIT_EDITOR", "true"),
        ("GIT_SEQUENCE_EDITOR", "true"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("KEY", "k"),
        ("PATH", "/r/bin:/usr/local/bin:/usr/bin:/bin"),
        ("RALPH_ATTEMPT", "2"),
        ("RALPH_BIN", "/r/bin/ralph"),
        ("RALPH_HOME", "/r"),
        ("RALPH_RUN", "r-1"),
        ("RALPH_STEP", "gates"),
        ("RALPH_TURN", "7"),
        ("VISUAL", "true"),
    ];
    assert_eq!(Vec::from_iter(env.iter()), expected);
}

#[test]
fn only_a_daemon_gets_the_forges_token_whatever_the_sandbox_allows() {
    let operator = Env::from_iter([("RALPH_FORGE_TOKEN", SECRET)]);
    let has_token = |policy: Policy| policy.environment(&operator).mask().text(SECRET) != SECRET;
    let permissive = Sandbox {
        secrets: vec!["RALPH_*".into()],
        ..Sandbox::default()
    };
    for policy in [
        decide(&operator, "/shop", gate),
        decide(&operator, "/shop", gate).confined(permissive),
        Policy::agent(Path::new("/shop"), LIMIT),
        Policy::git(Deadline::after(LIMIT)),
        Policy::notifier(),
        Policy::tool(LIMIT),
    ] {
        assert!(!has_token(policy));
    }
    assert!(has_token(Policy::daemon()));
}

#[test]
fn an_agent_does_not_see_an_outer_claude_session() {
    let operator = Env::from_iter([
        ("CLAUDECODE", "1"),
        ("CLAUDE_CODE_OAUTH_TOKEN", "t"),
        ("PWD", "/elsewhere"),
    ]);
    let env = Policy::agent(Path::new("/shop"), LIMIT).environment(&operator);
    assert_eq!(
        Vec::from_iter(env.iter()),
        [("CLAUDE_CODE_OAUTH_TOKEN", "t"), ("PWD", "/shop")]
    );
}

#[test]
fn a_worktree_does_not_use_the_checkouts_virtual_environment() {
    let operator = Env::from_iter([("VIRTUAL_ENV", "/shop/.venv"), ("PATH", "/shop/.venv/bin")]);
    let checkout = decide(&operator, "/shop", gate).environment(&operator);
    assert_eq!(checkout.get("VIRTUAL_ENV"), Some("/shop/.venv"));
    assert_eq!(checkout.get("PATH"), Some("/r/bin:/shop/.venv/bin"));
    let worktree = decide(&operator, "/lane", gate).environment(&operator);
    assert_eq!(worktree.get("VIRTUAL_ENV"), None);
    assert_eq!(
        worktree.get("PATH"),
        Some("/lane/.venv/bin:/r/bin:/shop/.venv/bin")
    );
}

#[test]
fn a_clone_has_the_gates_variables_with_its_own_folders() {
    let operator = Env::from_iter([
        ("VIRTUAL_ENV", "/shop/.venv"),
        ("PATH", "/shop/.venv/bin:/shop-tools"),
        ("PYTHONPATH", "/shop:/lane/src:/opt"),
        ("CARGO_TARGET_DIR", "/builds"),
    ]);
    let mut clone = CloneScope {
        dir: "/clone".into(),
        project: "/shop".into(),
        python_hook: Some("/hook".into()),
        ..CloneScope::default()
    };
    let in_clone = |clone: &CloneScope| Policy::tool(LIMIT).in_clone(clone).environment(&operator);
    let expected = [
        ("CARGO_TARGET_DIR", "/clone/target"),
        ("CI", "true"),
        ("PATH", "/clone/.venv/bin:/shop/.venv/bin:/shop-tools"),
        ("PYTHONPATH", "/hook:/clone:/lane/src:/opt"),
        ("VIRTUAL_ENV", "/clone/.venv"),
    ];
    assert_eq!(Vec::from_iter(in_clone(&clone).iter()), expected);

    clone.worktree = Some("/lane".into());
    let env = in_clone(&clone);
    assert_eq!(env.get("PYTHONPATH"), Some("/hook:/clone:/clone/src:/opt"));
    assert_eq!(env.get("VIRTUAL_ENV"), None);
}

#[test]
fn only_a_checkpoint_keeps_the_users_committer_address() {
    let operator = Env::from_iter([("GIT_COMMITTER_EMAIL", "ada@shop"), ("GIT_DIR", "/other")]);
    let hooks = CommitHookNeeds {
        tools: None,
        mentions_ci: true,
    };
    let commit = decide(&operator, "/shop", |scope| Policy::commit(scope, &hooks));
    let commit = commit.environment(&operator);
    assert_eq!(commit.get("GIT_COMMITTER_EMAIL"), Some("ada@shop"));
    assert_eq!(commit.get("GIT_DIR"), None);
    assert_eq!(commit.get("CI"), None);
    let gate = decide(&operator, "/shop", gate).environment(&operator);
    assert_eq!(gate.get("GIT_COMMITTER_EMAIL"), Some("turn@ralph.invalid"));
}
