//! How Ralph talks to an agent.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

/// The agents' own protocols are in the order in which Ralph looks for an installed agent.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "lowercase")]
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
