//! What agents write down: notes for the people who follow a run, and memories for later turns.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// An agent's reasoning at one point of its turn. Any part may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    pub weighing: String,
    pub options: Vec<String>,
    pub choice: String,
    pub why: String,
    pub next: String,
}

impl Note {
    const MAX_BYTES: usize = 8_000;
    const MAX_OPTIONS: usize = 20;

    /// What it comes to, for where there is room for one line.
    pub fn gist(&self) -> String {
        let parts = [
            ("", &self.weighing),
            ("chose ", &self.choice),
            ("why: ", &self.why),
            ("next: ", &self.next),
        ];
        let said = parts
            .into_iter()
            .filter(|(_, words)| !words.trim().is_empty());
        let gist = said
            .map(|(label, words)| format!("{label}{}", crate::text::line(words, 200)))
            .collect::<Vec<_>>();
        if gist.is_empty() {
            self.options.join(" or ")
        } else {
            gist.join("; ")
        }
    }

    /// The error is for whoever wrote it.
    pub fn check(&self) -> Result<(), String> {
        let parts = || {
            [&self.weighing, &self.choice, &self.why, &self.next]
                .into_iter()
                .chain(&self.options)
        };
        let bytes = parts().map(String::len).sum::<usize>();
        let most = Self::MAX_BYTES;
        if parts().all(|part| part.trim().is_empty()) {
            Err("the note is empty; say what you are weighing".to_owned())
        } else if bytes > most {
            Err(format!(
                "the note has {bytes} bytes, and the limit is {most}; shorten it, or name a file"
            ))
        } else if self.options.len() > Self::MAX_OPTIONS {
            Err(format!(
                "a note takes {} options; list the serious ones",
                Self::MAX_OPTIONS
            ))
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoryKind {
    Pattern,
    Decision,
    Fix,
    Context,
}

impl MemoryKind {
    pub const ALL: [Self; 4] = [Self::Pattern, Self::Decision, Self::Fix, Self::Context];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pattern => "pattern",
            Self::Decision => "decision",
            Self::Fix => "fix",
            Self::Context => "context",
        }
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

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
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

/// Which memories are wanted. An empty list admits all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemoryFilter {
    pub kinds: Vec<MemoryKind>,
    /// Any one will do.
    pub tags: Vec<String>,
    pub recent_days: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemorySettings {
    /// Whether prompts speak of memory, and Ralph writes lessons into it.
    pub enabled: bool,
    pub inject: Inject,
    /// In tokens, for the entries of one prompt.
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

/// What a prompt has of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Inject {
    /// Entries, and the commands.
    Auto,
    /// Only the commands.
    Manual,
    None,
}
