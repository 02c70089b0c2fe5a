use ralph_model::settings::Protocol::{Acp, Claude, Codex, Gemini, Opencode, Text};
use tempfile::TempDir;

use super::*;
use crate::testing;

const SECRET: &str = "made-up-secret";
const CLAUDE_LOGIN: (&str, &str) = (
    ".claude/.credentials.json",
    r#"{"claudeAiOauth": {"accessToken": "made-up-secret"}}"#,
);
const CODEX_LOGIN: (&str, &str) = (
    ".codex/auth.json",
    r#"{"OPENAI_API_KEY": null, "tokens": {}}"#,
);
const OPENCODE_LOGIN: (&str, &str) = (
    ".local/share/opencode/auth.json",
    r#"{"openai": {"type": "oauth"}}"#,
);

/// A turn, with a home that has only `files`.
struct Case {
    turn: Turn,
    _home: TempDir,
}

/// Each of `variables` is `NAME=value`, or the name of a key.
fn case(protocol: Protocol, files: &[(&str, &str)], variables: &str) -> Case {
    let home = tempfile::tempdir().unwrap();
    let mut turn = testing::turn(protocol);
    for (name, text) in files {
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    turn.env = variables
        .split_whitespace()
        .map(|word| word.split_once('=').unwrap_or((word, SECRET)))
        .collect();
    turn.env.set("HOME", home.path().to_str().unwrap());
    turn.dir = home.path().join("project");
    Case { turn, _home: home }
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut AgentSpec)) -> Self {
        change(&mut self.turn.agent);
        self
    }

    fn running(self, command: &str) -> Self {
        self.with(|agent| agent.command = command.split(' ').map(str::to_owned).collect())
    }

    /// Checks the payer's description, and which variables the turn loses.
    #[track_caller]
    fn assert_payer(mut self, expected: &str, withheld: &[&str]) -> Env {
        let Turn {
            agent,
            env: before,
            dir,
            ..
        } = self.turn.clone();
        let description = payer(&agent, &before, &dir).to_string();
        assert!(
            description.contains(expected) && !description.contains(SECRET),
            "{description}"
        );
        assert_eq!(enforce(&mut self.turn), withheld);
        let after = self.turn.policy.environment(&self.turn.env);
        assert!(
            before
                .iter()
                .all(|(name, _)| after.get(name).is_none() == withheld.contains(&name))
        );
        after
    }
}

#[test]
fn a_key_pays_only_if_there_is_no_login_or_it_is_asked_for() {
    let key = "ANTHROPIC_API_KEY";
    let by_key = "billed by use (ANTHROPIC_API_KEY)";
    case(Claude, &[], "").assert_payer("unknown", &[]);
    case(Claude, &[], key).assert_payer(by_key, &[]);
    case(Claude, &[CLAUDE_LOGIN], key)
        .assert_payer("subscription (~/.claude/.credentials.json)", &[key]);
    case(Claude, &[CLAUDE_LOGIN], key)
        .with(|it| it.billing = Some(Billing::Api))
        .assert_payer(by_key, &[]);
    case(Claude, &[], key)
        .with(|it| it.billing = Some(Billing::Subscription))
        .assert_payer("no login", &[key]);
}

#[test]
fn a_run_that_began_on_a_subscription_gets_no_key_when_the_login_is_lost() {
    let began = Payer::Subscription {
        source: String::new(),
        withheld: Vec::new(),
    };
    let mut lost = case(Claude, &[], "ANTHROPIC_API_KEY").with(|agent| agent.payer = Some(began));
    assert_eq!(enforce(&mut lost.turn), ["ANTHROPIC_API_KEY"]);
}

#[test]
fn claudes_credentials_are_ranked_as_it_ranks_them() {
    let key = "ANTHROPIC_API_KEY";
    let token = "ANTHROPIC_AUTH_TOKEN";
    let logged_in = |variables| case(Claude, &[CLAUDE_LOGIN], variables);
    logged_in("ANTHROPIC_API_KEY=").assert_payer("subscription", &[]);
    logged_in("ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN").assert_payer("subscription", &[token, key]);
    logged_in("ANTHROPIC_API_KEY CLAUDE_CONFIG_DIR=/nowhere").assert_payer("API key", &[]);
    logged_in("CLAUDE_CODE_USE_BEDROCK=1").assert_payer("account (CLAUDE_CODE_USE_BEDROCK)", &[]);
    logged_in(key)
        .running("claude --bare")
        .assert_payer("API key", &[]);
    case(Claude, &[], "CLAUDE_CODE_OAUTH_TOKEN ANTHROPIC_API_KEY")
        .assert_payer("(CLAUDE_CODE_OAUTH_TOKEN)", &[key]);
    case(Claude, &[(CLAUDE_LOGIN.0, r#"{"mcpOAuth": {}}"#)], key).assert_payer("API key", &[]);
    case(
        Claude,
        &[(".claude.json", r#"{"primaryApiKey": "made-up-secret"}"#)],
        "",
    )
    .assert_payer("Console", &[]);
    let helper = (
        "project/.claude/settings.json",
        "\u{feff}{\"apiKeyHelper\": \"made-up-secret\"}\r\n",
    );
    case(Claude, &[CLAUDE_LOGIN, helper], "")
        .assert_payer("apiKeyHelper in ~/project/.claude/settings.json", &[]);
}

#[test]
fn a_gateway_keeps_its_key_so_that_the_login_is_not_sent_to_it() {
    let key = "ANTHROPIC_API_KEY";
    let at = |url, key| {
        case(
            Claude,
            &[CLAUDE_LOGIN],
            &format!("ANTHROPIC_BASE_URL={url} {key}"),
        )
    };
    at("https://llm.example/v1", key).assert_payer("gateway", &[]);
    at("https://api.anthropic.com.example", key).assert_payer("gateway", &[]);
    at("http://localhost:4000", "ANTHROPIC_AUTH_TOKEN").assert_payer("gateway", &[]);
    at("https://api.anthropic.com/", key).assert_payer("subscription", &[key]);
    at("http://127.0.0.1:8080", key).assert_payer("subscription", &[key]);
}

#[test]
fn a_cli_is_known_behind_acp_or_as_a_text_agent() {
    let key = "ANTHROPIC_API_KEY";
    for (protocol, command) in [
        (Acp, "npx -y @agentclientprotocol/claude-agent-acp@1"),
        (Text, "/bin/claude -p"),
    ] {
        case(protocol, &[CLAUDE_LOGIN], key)
            .running(command)
            .assert_payer("subscription", &[key]);
    }
    case(Text, &[CLAUDE_LOGIN], key)
        .running("aider --model claude-opus")
        .assert_payer("unknown", &[]);
}

#[test]
fn only_codexs_own_key_outranks_its_login() {
    let key = "CODEX_API_KEY";
    case(Codex, &[CODEX_LOGIN], "OPENAI_API_KEY CODEX_API_KEY")
        .assert_payer("(~/.codex/auth.json)", &[key]);
    case(Codex, &[], key).assert_payer("billed by use (CODEX_API_KEY)", &[]);
    let saved_key = (
        CODEX_LOGIN.0,
        r#"{"auth_mode": "apikey", "OPENAI_API_KEY": "made-up-secret"}"#,
    );
    case(Codex, &[saved_key], "").assert_payer("billed by use (~/.codex/auth.json)", &[]);
    let keyring = (
        ".codex/config.toml",
        "cli_auth_credentials_store = 'keyring'",
    );
    case(Codex, &[keyring], key).assert_payer("keyring", &[key]);

    let files = [
        CODEX_LOGIN,
        (
            ".codex/config.toml",
            "[model_providers.acme]\nenv_key = 'ACME_KEY'",
        ),
    ];
    case(Codex, &files, "ACME_KEY").assert_payer("subscription", &[]);
    case(Codex, &files, "ACME_KEY")
        .running("codex -c model_provider=acme")
        .assert_payer("(ACME_KEY, for", &[]);
}

#[test]
fn gemini_is_told_to_use_its_login_unless_its_settings_choose() {
    let key = "GEMINI_API_KEY";
    let login = (".gemini/oauth_creds.json", "{}");
    let env = case(Gemini, &[login], key).assert_payer("subscription", &[key]);
    assert_eq!(env.get("GOOGLE_GENAI_USE_GCA"), Some("true"));
    for (method, payer) in [
        ("oauth-personal", "subscription"),
        ("gemini-api-key", "use (GEMINI_API_KEY, as"),
    ] {
        let settings =
            format!(r#"{{"security": {{"auth": {{"selectedType": "{method}"}}}}}} // why"#);
        case(Gemini, &[login, (".gemini/settings.json", &settings)], key).assert_payer(payer, &[]);
    }
}

#[test]
fn opencode_gets_a_key_only_for_a_provider_that_was_chosen() {
    let key = "ANTHROPIC_API_KEY";
    let by_key = "billed by use (ANTHROPIC_API_KEY)";
    let on = |model: &str| {
        case(Opencode, &[OPENCODE_LOGIN], key).with(|agent| agent.model = Some(model.into()))
    };
    case(Opencode, &[OPENCODE_LOGIN], key).assert_payer("subscription (openai in", &[key]);
    on("openai/gpt-5.5").assert_payer("subscription", &[]);
    on("anthropic/claude-opus-5").assert_payer(by_key, &[]);
    let chosen = (
        ".config/opencode/opencode.jsonc",
        r#"{"model": "anthropic/claude-opus-5",}"#,
    );
    case(Opencode, &[OPENCODE_LOGIN, chosen], key).assert_payer(by_key, &[]);
    let anthropic = (OPENCODE_LOGIN.0, r#"{"anthropic": {"type": "oauth"}}"#);
    case(Opencode, &[anthropic, chosen], key).assert_payer("subscription", &[key]);
}
