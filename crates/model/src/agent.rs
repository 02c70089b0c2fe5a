//! How Ralph starts an agent and talks to it.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::billing::{Billing, Payer, Price};

/// The agents' own protocols are in the order in which Ralph looks for an installed agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Protocol {
    #[default]
    Text,
    Acp,
    Claude,
    Codex,
    Gemini,
    Opencode,
    Amp,
}

impl Protocol {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The name in `ralph.yml`. An agent's own protocol has the name of its program.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The package of the one agent that speaks this protocol, if it is an agent's own.
    pub fn npm_package(self) -> Option<&'static str> {
        match self {
            Self::Text | Self::Acp => None,
            Self::Claude => Some("@anthropic-ai/claude-code"),
            Self::Codex => Some("@openai/codex"),
            Self::Gemini => Some("@google/gemini-cli"),
            Self::Opencode => Some("opencode-ai"),
            Self::Amp => Some("@ampcode/cli"),
        }
    }

    /// Whether the agent reports all its tokens, without which no budget can hold. Amp leaves out
    /// what its subagents use.
    pub fn reports_tokens(self) -> bool {
        match self {
            Self::Text | Self::Acp | Self::Amp => false,
            Self::Claude | Self::Codex | Self::Gemini | Self::Opencode => true,
        }
    }
}

/// How to start one agent and talk to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentSpec {
    /// The name that people see. Among a run's agent and its fallbacks, no two are the same.
    pub name: String,
    pub protocol: Protocol,
    /// The program and its first arguments. The protocol adds those that it needs and does not find.
    pub command: Vec<String>,
    pub model: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub prompt: PromptVia,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billing: Option<Billing>,
    /// The price of the tokens for which the agent reports no cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// Who paid when the run was started or resumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payer: Option<Payer>,
}

impl AgentSpec {
    /// The program called `name`, with nothing added.
    pub fn named(name: &str, protocol: Protocol) -> Self {
        Self {
            name: name.to_owned(),
            protocol,
            command: vec![name.to_owned()],
            ..Self::default()
        }
    }

    /// The command, and then the extra arguments.
    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.command.iter().chain(&self.args)
    }
}

/// How a `text` agent gets its prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptVia {
    #[default]
    Stdin,
    /// As the last argument, after `flag` if there is one.
    Argument { flag: Option<String> },
}
