//! What a run is asked to achieve.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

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
}

impl Goal {
    /// The file that the goal came from, relative to the project's root.
    pub fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::Stories { file, .. } => Some(file),
            Self::Task { file, .. } => file.as_ref(),
            Self::Explore(_) => None,
            Self::Planned(goal) => Some(goal.workspace.main_file()),
        }
    }

    /// The stories that it starts with.
    pub fn plan(&self) -> Option<&Plan> {
        match self {
            Self::Stories { plan, .. } => Some(plan),
            Self::Planned(goal) if let PlanningStart::Roadmap(snapshot) = &goal.start => {
                snapshot.plan.as_ref()
            }
            Self::Planned(_) | Self::Task { .. } | Self::Explore(_) => None,
        }
    }
}
