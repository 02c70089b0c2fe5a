//! Questions that a run puts to an agent, in a throwaway clone, and what comes back.

use serde::{Deserialize, Serialize};

use crate::planning::{PlanPart, Question};
use crate::turn::Step;
use crate::{Oid, StepId, StoryId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    Research {
        story: StoryId,
    },
    /// Which competing approaches to build.
    Approaches(ExplorationQuestion),
    /// One of the three judges' rankings. `entries` are in the order in which this judge sees them.
    Judge {
        contest: ExplorationQuestion,
        seat: usize,
        entries: Vec<BuiltApproach>,
    },
    PlanReview {
        story: StoryId,
    },
    Planning(PlanPart),
}

impl Query {
    pub fn step(&self) -> Step {
        match self {
            Self::Research { .. } => Step::Research,
            Self::Approaches(_) => Step::Approaches,
            Self::Judge { .. } => Step::Judge,
            Self::PlanReview { .. } => Step::PlanReview,
            Self::Planning(part) => part.step(),
        }
    }

    /// The story that the query is for.
    pub fn story(&self) -> Option<&StoryId> {
        match self {
            Self::Research { story } | Self::PlanReview { story } => Some(story),
            Self::Approaches(contest) | Self::Judge { contest, .. } => contest.story.as_ref(),
            Self::Planning(_) => None,
        }
    }

    /// What is being done, for people.
    pub fn title(&self) -> String {
        match self {
            Self::Research { .. } => "research".to_owned(),
            Self::Approaches(contest) => format!("finding approaches to {}", contest.question),
            Self::Judge { contest, seat, .. } => {
                format!("judge {} on {}", seat + 1, contest.question)
            }
            Self::PlanReview { .. } => "plan review".to_owned(),
            Self::Planning(part) => part.title(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueryAnswer {
    /// A text that is too long for the journal, at `Home::answer`.
    Document(StepId),
    Approaches(Vec<String>),
    /// A judge's ranking, best first.
    Ranking {
        ranking: Vec<String>,
        reason: String,
    },
    /// What a planner wants to know from a person.
    Questions(Vec<Question>),
    /// A draft needs no change for the revision that was asked for.
    Unchanged,
    /// No usable answer came, in as many attempts as a story has.
    Nothing {
        reason: String,
    },
}

/// One exploration: a question, for a story or by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExplorationQuestion {
    pub story: Option<StoryId>,
    pub question: String,
}

/// What came of building one approach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuiltApproach {
    pub name: String,
    /// Whether it passed the gates.
    pub green: bool,
    /// The agent's report on the approach, or why it was given up.
    pub report: String,
    /// The work is `tree`, on top of the commit `base`, and is under the ref `saved`.
    pub base: Oid,
    pub tree: Oid,
    pub saved: Option<String>,
}
