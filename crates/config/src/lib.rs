//! From flags and configuration files to the [`Settings`] of a run.
//!
//! Each source becomes a [`Layer`] of optional values, and `resolve` stacks the layers. To add a key,
//! give it a field in [`Layer`], read it in `native` and use it in `resolve`.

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
pub mod prompt;
mod ralph_yml;
mod reader;
mod resolve;
mod starter;
#[cfg(test)]
mod tests;
mod yaml;

use std::path::{Path, PathBuf};

pub use self::detect::detect_gates;
pub use self::error::Error;
pub use self::installed::{check_installed, locate};
pub use self::keys::keys;
pub use self::load::{Config, Resolved};
pub use self::presets::{PRESETS, Preset};
pub use self::starter::Starter;

/// The project's file is the first of these that exists.
pub const FILES: [&str; 2] = ["ralph.yml", "ralph.yaml"];
pub const PROMPTS_DIR: &str = prompt::DIR;

/// In one folder of a larger repository, a configuration in that folder is the one that is meant.
pub fn at_hand(dir: &Path, root: &Path) -> Option<PathBuf> {
    let dir = dir.canonicalize().ok().filter(|dir| dir != root)?;
    FILES
        .iter()
        .map(|name| dir.join(name))
        .find(|file| file.is_file())
}

/// The two kinds of run have different default limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    Stories,
    Loop,
}
