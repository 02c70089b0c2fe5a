//! What a run is asked to achieve.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::final_review::BranchReview;
use crate::finish::FinishGoal;
use crate::plan::{Plan, Topic};
use crate::planning::{PlanningGoal, PlanningStart};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// The stories of a task file, whose path is relative to the project's root.
    Stories { file: PathBuf, plan: Plan },
    /// One task, worked on until the agent keeps its promise.
    Task { text: String, file: Option<PathBuf> },
    /// One question, settled by building rival approaches.
    Explore(Topic),
    /// A plan that is to be written and then run, or a roadmap that is there already.
    Planned(Box<PlanningGoal>),
    /// The members' review of a branch that exists already.
    Review(Box<BranchReview>),
    /// Another run's work, replayed on its base and checked there.
    Finish(Box<FinishGoal>),
}

impl Goal {
    /// The file that the goal came from, relative to the project's root.
    pub fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::Stories { file, .. } => Some(file),
            Self::Task { file, .. } => file.as_ref(),
            Self::Explore(_) | Self::Review(_) | Self::Finish(_) => None,
            Self::Planned(goal) => Some(goal.workspace.main_file()),
        }
    }

    pub fn review(&self) -> Option<&BranchReview> {
        let Self::Review(review) = self else {
            return None;
        };
        Some(review)
    }

    /// The stories that it starts with.
    pub fn plan(&self) -> Option<&Plan> {
        match self {
            Self::Stories { plan, .. } => Some(plan),
            Self::Planned(goal) if let PlanningStart::Roadmap(snapshot) = &goal.start => {
                snapshot.plan.as_ref()
            }
            Self::Planned(_)
            | Self::Task { .. }
            | Self::Explore(_)
            | Self::Review(_)
            | Self::Finish(_) => None,
        }
    }
}
