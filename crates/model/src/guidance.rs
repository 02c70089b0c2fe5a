//! What a person or a member tells a run's agents.

use serde::{Deserialize, Serialize};

use crate::power::Authority;
use crate::{StoryId, VoteId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guidance {
    pub by: Authority,
    pub text: String,
    /// With none, it is for the whole run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stories: Vec<StoryId>,
    /// Whether the attempts in flight that it is for start again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub now: bool,
    /// The order that it came with. If that fails or is undone, the guidance goes too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<GuidingOrder>,
    /// Its entry in the vote log, if a person gave it by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<VoteId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GuidingOrder {
    pub id: VoteId,
    pub occasion: Occasion,
    /// The questions that an answer is to, with the options that it names. An agent wrote them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub questions: String,
}

/// What a person was doing when they gave a reason or an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    #[strum(to_string = "answering the planner")]
    Answer,
    #[strum(to_string = "answering why the work was blocked")]
    Unblock,
    #[strum(to_string = "having blocked work tried again")]
    Retry,
    #[strum(to_string = "ending an attempt")]
    Kill,
    #[strum(to_string = "rolling work back")]
    Rollback,
}

impl Guidance {
    /// Guidance for the whole run, from its next turns on.
    pub fn new(by: Authority, text: impl Into<String>) -> Self {
        Self {
            by,
            text: text.into(),
            stories: Vec::new(),
            now: false,
            order: None,
            entry: None,
        }
    }

    pub fn is_owners(&self) -> bool {
        matches!(self.by, Authority::Operator { .. })
    }

    /// Whether it is for work on `story`, or for work that is no story's.
    pub fn is_for(&self, story: Option<&StoryId>) -> bool {
        self.stories.is_empty() || story.is_some_and(|story| self.stories.contains(story))
    }

    pub fn occasion(&self) -> Option<Occasion> {
        self.order.as_ref().map(|order| order.occasion)
    }

    pub(crate) fn repeats(&self, other: &Self) -> bool {
        // Otherwise an order that fails would take the earlier words with it.
        (&self.by, &self.text, &self.stories, &self.order)
            == (&other.by, &other.text, &other.stories, &other.order)
    }
}
