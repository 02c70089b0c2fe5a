//! Why a file stays out of checkpoints.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::path::GitPath;

/// GitHub warns of a larger file, and refuses one of twice the size.
pub(super) const LARGEST_FILE: u64 = 50 << 20;

/// Why something stays out of checkpoints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// The file holds the value of this variable.
    Secret(String),
    PrivateKey,
    Huge {
        bytes: u64,
    },
    Bulk {
        files: usize,
    },
    Cache,
    /// The file was copied or moved from this untracked file of the user's.
    #[serde(rename = "Personal")]
    UserFile(GitPath),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "the value of {name}"),
            Self::PrivateKey => f.write_str("a private key"),
            Self::Huge { bytes } => {
                let size = bytes.div_ceil(1 << 20);
                write!(f, "{size} MiB, where the limit is {}", LARGEST_FILE >> 20)
            }
            Self::Bulk { files } => write!(f, "{files} new files"),
            Self::Cache => f.write_str("a cache"),
            Self::UserFile(source) => write!(f, "the content of the owner's untracked {source}"),
        }
    }
}

/// Returns a description such as `.env (the value of API_KEY)`.
pub fn describe(path: &GitPath, reason: &Reason) -> String {
    format!("{path} ({reason})")
}
