//! Memories, which agents write down for later turns: their kinds and settings.
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum MemoryKind {
    Pattern,
    Decision,
    Fix,
    Context,
}

impl MemoryKind {
    pub const ALL: [Self; 4] = [Self::Pattern, Self::Decision, Self::Fix, Self::Context];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The heading that entries of this kind stand under.
    pub fn section(self) -> &'static str {
        match self {
            Self::Pattern => "Patterns",
            Self::Decision => "Decisions",
            Self::Fix => "Fixes",
            Self::Context => "Context",
        }
    }
}

impl FromStr for MemoryKind {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let is_meant = |kind: &Self| {
            [kind.name(), kind.section()]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(word.trim()))
        };
        Self::ALL
            .into_iter()
            .find(is_meant)
            .ok_or("the types are pattern, decision, fix and context")
    }
}

/// Selects memories. An empty list matches all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemoryFilter {
    pub kinds: Vec<MemoryKind>,
    /// A memory matches if it has any of these.
    pub tags: Vec<String>,
    pub recent_days: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemorySettings {
    /// Whether prompts speak of memory, and Ralph writes lessons into it.
    pub enabled: bool,
    pub inject: Inject,
    /// The most tokens that the entries in one prompt may take.
    pub budget: u32,
    pub filter: MemoryFilter,
}

impl MemorySettings {
    pub const MAX_BUDGET: u32 = 4_000;
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self {
            enabled: true,
            inject: Inject::Auto,
            budget: 1_000,
            filter: MemoryFilter::default(),
        }
    }
}

/// How much of the memory goes into a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Inject {
    /// Entries, and the commands.
    Auto,
    /// Only the commands.
    Manual,
    None,
}
