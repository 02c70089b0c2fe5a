//! Turns flags and configuration files into the settings of a run.
//!
//! | Module | Job |
//! |---|---|
//! | `load` | Finds the files and stacks them with the flags |
//! | `yaml`, `reader` | Parse YAML, and read its values with their lines |
//! | `ralph_yml`, `dialects`, `flags` | Read Ralph's keys, other tools' keys and the flags |
//! | `layer` | What one of those sources sets |
//! | `resolve` | Adds the defaults, and makes the checks that span several keys |
//! | `detect` | Finds gates and a setup command in the project's own files |
//! | `starter`, `presets` | The files that `ralph init` writes |
//! | `prompts` | Reads the project's own prompts |
//! | `zone` | Finds the user's time zone |
//! | `commit_message` | Writes the message of a commit |
//!
//! To add a key, give it a field in `Layer`, read it in `ralph_yml` and use it in `resolve`.

pub mod commit_message;
pub mod detect;
mod dialects;
mod error;
mod files;
mod flags;
mod installed;
mod keys;
mod layer;
mod load;
mod presets;
mod prompts;
mod ralph_yml;
mod reader;
mod resolve;
mod starter;
#[cfg(test)]
mod tests;
mod yaml;
mod zone;

use std::path::{Path, PathBuf};

pub use ralph_briefing::PROMPTS_DIR;

pub use self::detect::detect_gates;
pub use self::error::Error;
pub use self::installed::{check_installed, locate};
pub use self::keys::keys;
pub use self::load::{Config, Resolved, queue_limits, user_dir};
pub use self::presets::{PRESETS, Preset};
pub use self::prompts::read as read_prompts;
pub use self::starter::Starter;
pub use self::zone::zone;

/// The project's file is the first of these that exists.
pub const FILES: [&str; 2] = ["ralph.yml", "ralph.yaml"];

/// Returns the configuration file in `dir`, if `dir` is a folder below the repository's root and
/// has one.
pub fn file_in_subfolder(dir: &Path, root: &Path) -> Option<PathBuf> {
    let dir = dir.canonicalize().ok().filter(|dir| dir != root)?;
    FILES
        .iter()
        .map(|name| dir.join(name))
        .find(|file| file.is_file())
}

/// The kind of a run, which decides its default limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    Stories,
    Loop,
}
