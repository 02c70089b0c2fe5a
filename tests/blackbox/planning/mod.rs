//! Planning, roadmaps, research and exploration.

mod plans;
mod research_and_exploration;
mod roadmaps;
mod whole_project;
