//! The files that say what to do and what has been learnt. Every call that touches a file blocks.
//!
//! | Module | Its job |
//! |---|---|
//! | `task_file` | Reads, marks and revises a plan's stories, in JSON, YAML or Markdown |
//! | `discover` | Finds the task file when a run is given none |
//! | [`roadmap`] | A planned project's vision, architecture and roadmap |
//! | [`progress`], [`memory`], [`agent_tasks`] | The notes that agents leave for later turns |
//! | `syntax` | Parses and edits JSON, YAML and Markdown, and knows nothing of stories |

pub mod agent_tasks;
mod cycle;
mod discover;
mod edit;
mod error;
mod input;
pub mod memory;
pub mod progress;
pub mod roadmap;
mod syntax;
mod task_file;

pub use self::discover::{
    discover, is_usual_file, other_plans_warning, usual_files, why_no_task_file,
};
pub use self::error::Error;
pub use self::input::read_text;
pub use self::task_file::{
    Reconciled, Removal, Revised, Revision, TaskFile, has_same_wording, holds_stories, is_json,
    is_named_as_a_task,
};
