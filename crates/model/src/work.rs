//! The piece of work that a lane is doing.

use serde::{Deserialize, Serialize};

use crate::finish::FinishWork;
use crate::hats::Activation;
use crate::plan::Story;
use crate::query::{BuiltApproach, ExplorationQuestion, Query};
use crate::{Oid, StoryId};

/// Uncommitted work: the files of `tree`, on top of the commit `base`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub base: Oid,
    pub tree: Oid,
    /// The ref that has the same work. No ref leads to `tree` itself, so `git gc` may remove that.
    pub saved: Option<String>,
}

/// What a lane works on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkItem {
    Story(Story),
    /// The run's one task.
    Task,
    /// One hat's part of that task.
    Hat(Activation),
    /// Work that the committee or the operator asked for.
    Repair {
        instructions: String,
    },
    /// One of an exploration's approaches.
    Approach {
        contest: ExplorationQuestion,
        name: String,
    },
    /// The approach that won, to be merged.
    Winner {
        contest: ExplorationQuestion,
        entry: BuiltApproach,
    },
    /// What keeps another run's work off its base.
    Finish(FinishWork),
    #[serde(rename = "inquiry")]
    Query(Query),
}

impl WorkItem {
    /// The story, if the work is the story itself.
    pub fn story(&self) -> Option<&Story> {
        let Self::Story(story) = self else {
            return None;
        };
        Some(story)
    }

    pub fn story_id(&self) -> Option<&StoryId> {
        self.story().map(|story| &story.id)
    }

    /// The id of the hat whose turn it is.
    pub fn hat(&self) -> Option<&str> {
        if let Self::Hat(activation) = self {
            Some(&activation.hat)
        } else {
            None
        }
    }

    /// The story that the work is, or prepares.
    pub fn serves(&self) -> Option<&StoryId> {
        match self {
            Self::Approach { contest, .. } | Self::Winner { contest, .. } => contest.story.as_ref(),
            Self::Query(query) => query.story(),
            Self::Story(story) => Some(&story.id),
            Self::Task | Self::Hat(_) | Self::Repair { .. } | Self::Finish(_) => None,
        }
    }

    /// Whether both are the same piece of work, though a story's wording may have changed.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Story(ours), Self::Story(theirs)) => ours.id == theirs.id,
            // One hat works at a time, and a rollback may hand its work back to an earlier one.
            (Self::Hat(_), Self::Hat(_)) => true,
            _ => self == other,
        }
    }

    /// The name of the work in messages.
    pub fn name(&self) -> &str {
        match self {
            Self::Story(story) => story.id.as_str(),
            Self::Task => "the task",
            Self::Hat(activation) => &activation.hat,
            Self::Repair { .. } => "the repair",
            Self::Finish(FinishWork::Conflict(_)) => "the conflict",
            Self::Finish(FinishWork::RedGates) => "the fix",
            Self::Approach { name, .. }
            | Self::Winner {
                entry: BuiltApproach { name, .. },
                ..
            } => name,
            Self::Query(query) => query.step().name(),
        }
    }

    /// What is being done, for people; a task's title is its run's.
    pub fn title(&self) -> Option<String> {
        Some(match self {
            Self::Story(story) => story.title.clone(),
            Self::Task => return None,
            Self::Hat(Activation { hat, topics }) => {
                format!("{hat}, on {}", crate::text::first_few(topics))
            }
            Self::Repair { instructions } => format!("repair: {instructions}"),
            Self::Approach { contest, name } => format!("{}: building {name}", contest.question),
            Self::Winner { contest, entry } => {
                format!("{}: merging {}", contest.question, entry.name)
            }
            Self::Finish(work) => work.title().to_owned(),
            Self::Query(query) => query.title(),
        })
    }
}
