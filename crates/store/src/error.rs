//! What can go wrong, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use crate::FORMAT;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another process has the store open; try again in a moment")]
    Busy,
    #[error(
        "the store in {} has format {found}, and this Ralph knows only up to {FORMAT}; \
         it was left as it is: upgrade Ralph, or set RALPH_HOME to another folder",
        dir.display()
    )]
    Newer { dir: PathBuf, found: u32 },
    #[error(
        "the store in {} is damaged: {cause}; restore it from a backup, or move RALPH_HOME aside and \
         start afresh (`ralph import` brings back an export). Work in git is not affected",
        dir.display()
    )]
    Damaged { dir: PathBuf, cause: String },
    #[error("cannot read {what} of the store in {}: {cause}; a newer Ralph may have written it", dir.display())]
    Undecodable {
        dir: PathBuf,
        what: String,
        cause: serde_json::Error,
    },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Whether the disk is full. Nothing is lost, and the store works again once there is room.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Io(cause) if is_disk_full(cause))
    }

    /// Whether the store was refused, so that trying again is of no use.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Newer { .. } | Self::Damaged { .. } | Self::Undecodable { .. }
        )
    }

    /// Adds the place and the remedy to an I/O error, on its way out of the crate.
    pub(crate) fn at(self, dir: &Path) -> Self {
        let Self::Io(cause) = self else { return self };
        let remedy = if is_disk_full(&cause) {
            "; the disk is full, so free some space"
        } else {
            ""
        };
        let message = format!("cannot use the store in {}: {cause}{remedy}", dir.display());
        Self::Io(io::Error::new(cause.kind(), message))
    }
}

fn is_disk_full(cause: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}
