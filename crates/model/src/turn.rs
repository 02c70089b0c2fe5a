//! How an agent's turn ended, and what it cost.
use std::ops::AddAssign;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A stretch of a run that takes time and has output. For an agent it is `RALPH_STEP`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    Baseline,
    /// The command that makes a fresh worktree buildable.
    Setup,
    Questions,
    Vision,
    Architecture,
    Roadmap,
    Prd,
    RoadmapReview,
    VisionCheck,
    Research,
    Approaches,
    Explore,
    Judge,
    PlanReview,
    Implement,
    Hat,
    /// The lifecycle hooks of one hook point.
    Hook,
    Gates,
    /// The gates once more, with the tests as they were at the last checkpoint.
    Audit,
    Review,
    /// A claim that is held until the committee has voted.
    Vote,
    /// Finished work that waits in the merge train.
    Train,
    Commit,
    Patrol,
    Ballot,
}

impl Step {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// The input that was read from the provider's cache.
    #[serde(skip_serializing_if = "is_zero")]
    pub cached_input_tokens: u64,
    /// The input of which the agent said how much was read from the cache, even if that was none.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_reported_input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: f64,
    /// Whether some of it is Ralph's estimate, because the agent gave no price, or no count either.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// What this has beyond `part`.
    #[must_use]
    pub fn beyond(self, part: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(part.input_tokens),
            cached_input_tokens: self
                .cached_input_tokens
                .saturating_sub(part.cached_input_tokens),
            cache_reported_input_tokens: self
                .cache_reported_input_tokens
                .saturating_sub(part.cache_reported_input_tokens),
            output_tokens: self.output_tokens.saturating_sub(part.output_tokens),
            cost_usd: (self.cost_usd - part.cost_usd).max(0.0),
            estimated: self.estimated,
        }
    }

    /// The share of the input that was read from the cache, from 0 to 1. Input without that figure does not count.
    pub fn cached_share(&self) -> Option<f64> {
        let reported = self.cache_reported_input_tokens;
        (reported > 0).then(|| self.cached_input_tokens.min(reported) as f64 / reported as f64)
    }

    /// `$1.20`, or `an estimated $1.20`.
    pub fn cost(&self) -> String {
        let prefix = if self.estimated { "an estimated " } else { "" };
        format!("{prefix}${:.2}", self.cost_usd)
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_input_tokens = self
            .cached_input_tokens
            .saturating_add(more.cached_input_tokens);
        self.cache_reported_input_tokens = self
            .cache_reported_input_tokens
            .saturating_add(more.cache_reported_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost_usd += more.cost_usd;
        self.estimated |= more.estimated;
    }
}

/// A failure that is not the story's fault, and so spends no attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    /// Stored under another name, because [`TurnResult`] puts its own `kind` beside these fields.
    #[serde(rename = "cause")]
    pub kind: OutageKind,
    /// The agent's own words, on one line.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutageKind {
    UsageLimit {
        resets_at: Option<Timestamp>,
    },
    /// An overloaded server, a dropped connection, a short rate limit.
    #[serde(rename = "passing")]
    Transient,
    /// An expired login, no credit, a program that has gone.
    NeedsPerson,
}

/// The fullest window of a subscription's allowance, as an agent reported it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuotaUsage {
    /// The share that is used, from 0 to 1.
    pub used: f64,
    pub resets_at: Option<Timestamp>,
}

/// How a turn ended. Texts are clipped; the whole output is in the step's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TurnResult {
    Claimed {
        summary: String,
    },
    Unfinished {
        summary: String,
    },
    GaveUp {
        /// On one line.
        reason: String,
        /// The agent's whole final message, which may list the options of a question.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        message: String,
    },
    Reviewed(Verdict),
    /// A query was answered, and the answer is in the next event.
    Answered,
    /// An agent that was only to answer failed, ran out of time, or twice gave no answer that could be read.
    NoVerdict {
        reason: String,
    },
    Crashed {
        reason: String,
    },
    TimedOut,
    Out(Outage),
    /// Ended by an order or by a limit of the run.
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub pass: bool,
    pub reason: String,
    /// Remarks that do not block the work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<String>,
}

impl Verdict {
    /// A verdict without concerns.
    pub fn new(pass: bool, reason: impl Into<String>) -> Self {
        Self {
            pass,
            reason: reason.into(),
            concerns: Vec::new(),
        }
    }
}
