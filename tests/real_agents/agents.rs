//! The real agents, and what points each at the scripted model.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::Project;

const DUMMY_KEY: &str = "dummy";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    /// Claude Code with a subscription, the only login for which it reports when a limit resets.
    ClaudeSubscriber,
    Codex,
    Gemini,
    Opencode,
    ClaudeAcp,
    CodexAcp,
}

/// Where `install.sh` links the tests' own copies, and Node.
pub fn programs() -> PathBuf {
    installation().join("bin")
}

pub fn installation() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("agents")
}

impl Agent {
    pub const ALL: [Self; 7] = [
        Self::Claude,
        Self::ClaudeSubscriber,
        Self::Codex,
        Self::Gemini,
        Self::Opencode,
        Self::ClaudeAcp,
        Self::CodexAcp,
    ];

    pub fn program(self) -> &'static str {
        match self {
            Self::Claude | Self::ClaudeSubscriber => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::ClaudeAcp => "claude-agent-acp",
            Self::CodexAcp => "codex-acp",
        }
    }

    pub fn install(self) {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_agents/install.sh");
        let status = Command::new(script)
            .arg(installation())
            .arg(self.program())
            .status();
        assert!(
            status.expect("install.sh starts").success(),
            "{} could not be installed",
            self.program()
        );
    }

    /// Makes this the project's agent, with the model at `url`.
    pub fn configure(self, project: &mut Project, url: &str) {
        let variables = match self {
            Self::Claude => claude(url, "ANTHROPIC_API_KEY"),
            Self::ClaudeSubscriber => claude(url, "CLAUDE_CODE_OAUTH_TOKEN"),
            Self::ClaudeAcp => claude_acp(url, project),
            Self::Codex => codex(url, project),
            Self::CodexAcp => codex_acp(url, project),
            Self::Gemini => gemini(url, project),
            Self::Opencode => opencode(url),
        };
        project.env.extend(
            variables
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value.into())),
        );
        project
            .env
            .insert("SHELL".to_owned(), project.bin().join("bash").into());
        let setting = match self {
            Self::ClaudeAcp | Self::CodexAcp => {
                json!({"command": self.program(), "protocol": "acp"})
            }
            // Unless a model is named, Gemini CLI first asks a model which one to use.
            Self::Gemini => json!({"name": "gemini", "model": "gemini-2.5-pro"}),
            _ => json!(self.program()),
        };
        project.set("agent", setting);
    }
}

fn claude(url: &str, key: &'static str) -> Vec<(&'static str, String)> {
    vec![
        ("ANTHROPIC_BASE_URL", url.into()),
        (key, DUMMY_KEY.into()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
        // To get a suggestion, the adapter would send each finished conversation again.
        ("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false".into()),
    ]
}

/// Selects the adapter's `default` mode, in which it asks Ralph about each command. In `auto` mode
/// it would ask a model.
fn claude_acp(url: &str, project: &Project) -> Vec<(&'static str, String)> {
    let settings = json!({"permissions": {"defaultMode": "default"}});
    project.write(
        project.home().join(".claude/settings.json"),
        settings.to_string(),
    );
    claude(url, "ANTHROPIC_API_KEY")
}

fn codex(url: &str, project: &Project) -> Vec<(&'static str, String)> {
    let settings = format!(
        r#"
        model = "scripted"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false

        [model_providers.scripted]
        name = "scripted"
        base_url = "{url}/v1"
        env_key = "SCRIPTED_KEY"
        wire_api = "responses"
        "#
    );
    project.write(project.home().join(".codex/config.toml"), settings);
    vec![("SCRIPTED_KEY", DUMMY_KEY.into())]
}

/// The adapter's sandbox and its login shell would each hide `ralph` from commands.
fn codex_acp(url: &str, project: &Project) -> Vec<(&'static str, String)> {
    let mut variables = codex(url, project);
    variables.push(("INITIAL_AGENT_MODE", "agent-full-access".into()));
    variables.push((
        "CODEX_CONFIG",
        json!({"allow_login_shell": false}).to_string(),
    ));
    variables
}

fn gemini(url: &str, project: &Project) -> Vec<(&'static str, String)> {
    let settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": false},
        "privacy": {"usageStatisticsEnabled": false},
    });
    project.write(
        project.home().join(".gemini/settings.json"),
        settings.to_string(),
    );
    vec![
        ("GOOGLE_GEMINI_BASE_URL", url.into()),
        ("GEMINI_API_KEY", DUMMY_KEY.into()),
    ]
}

fn opencode(url: &str) -> Vec<(&'static str, String)> {
    let settings = json!({
        "autoupdate": false,
        "share": "disabled",
        "model": "anthropic/claude-sonnet-4-5",
        "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1"), "apiKey": DUMMY_KEY}}},
    });
    vec![
        ("OPENCODE_CONFIG_CONTENT", settings.to_string()),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
        ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1".into()),
        ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1".into()),
    ]
}
