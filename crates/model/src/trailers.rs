//! The trailers that mark Ralph's commits. Commits outlive releases, so these never change.

/// Names the run that made the commit.
pub const RUN_TRAILER: &str = "Ralph-Run";
/// Names the story whose checkpoint the commit is.
pub const STORY_TRAILER: &str = "Ralph-Story";
/// Names a story whose work the commit takes out.
pub const DROPPED_TRAILER: &str = "Ralph-Dropped";
/// Names a story whose work the commit puts back.
pub const RESTORED_TRAILER: &str = "Ralph-Restored";
