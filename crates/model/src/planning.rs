//! Planning: what a person asks for, what they are asked in return, and the roadmap that may come of it.

mod goal;
mod questions;
mod roadmap;

pub use self::goal::{
    ARCHITECTURE, Chart, Landmark, Part, Request, Response, Start, Venture, Workspace,
};
pub use self::questions::{Choice, Question, chosen};
pub use self::roadmap::{Afterthought, DroppedStory, Milestone, Prd, Roadmap};
