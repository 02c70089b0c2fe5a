//! How Ralph talks to an agent, and the table of agents that have an output format of their own.

use serde::{Deserialize, Serialize};

/// Hands the macro `$make` a row for each such agent, in the order in which Ralph looks for an installed one:
/// its module and type in `ralph-agent`'s `adapter`, and its npm package.
#[macro_export]
macro_rules! native_agents {
    ($make:ident) => {
        $make! {
            claude::Claude, "@anthropic-ai/claude-code";
            codex::Codex, "@openai/codex";
            gemini::Gemini, "@google/gemini-cli";
            opencode::Opencode, "opencode-ai";
            amp::Amp, "@ampcode/cli";
        }
    };
}

macro_rules! protocols {
    ($($name:ident::$variant:ident, $package:literal;)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum Protocol {
            #[default]
            Text,
            Acp,
            $($variant),*
        }

        impl Protocol {
            pub const ALL: &[Self] = &[Self::Text, Self::Acp, $(Self::$variant),*];

            /// In `ralph.yml`. An agent's own protocol has the name of its program.
            pub fn name(self) -> &'static str {
                match self {
                    Self::Text => "text",
                    Self::Acp => "acp",
                    $(Self::$variant => stringify!($name)),*
                }
            }

            /// Of the one agent that speaks it, if it is an agent's own.
            pub fn npm_package(self) -> Option<&'static str> {
                match self {
                    Self::Text | Self::Acp => None,
                    $(Self::$variant => Some($package)),*
                }
            }
        }
    };
}

native_agents!(protocols);

impl Protocol {
    /// A budget can hold only for an agent that does. Its cost is estimated if need be. Amp leaves out what its
    /// subagents use.
    pub fn reports_tokens(self) -> bool {
        !matches!(self, Self::Text | Self::Acp | Self::Amp)
    }
}
