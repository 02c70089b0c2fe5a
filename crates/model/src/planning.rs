//! Planning: what a person asks for, what they are asked in return, and the roadmap that may come of it.

mod goal;
mod questions;
mod roadmap;

pub use self::goal::{
    ARCHITECTURE, PlanFiles, PlanPart, PlanProgress, PlanRequest, PlanResponse, PlanSnapshot,
    PlanningGoal, PlanningStart,
};
pub use self::questions::{Question, QuestionOption, chosen, listed};
pub use self::roadmap::{AddedBy, DroppedStory, Milestone, Prd, Roadmap};
