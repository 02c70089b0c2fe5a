//! The files of a git tree, and how they differ between two trees.

/// What a tree holds at a path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Blob {
    /// Nothing, a folder or a submodule.
    #[default]
    Absent,
    TooLarge,
    Content(Vec<u8>),
}

impl Blob {
    /// The most that is read of a file to compare or restore it.
    pub const LARGEST: usize = 64 << 20;

    pub fn content(self) -> Option<Vec<u8>> {
        match self {
            Self::Content(content) => Some(content),
            Self::Absent | Self::TooLarge => None,
        }
    }
}

/// A file in which a project says how it is to be worked on, such as `AGENTS.md`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conventions {
    pub path: String,
    pub text: String,
}

/// How one file differs between two trees. A rename is a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// Has `\xNN` for each byte that is not printable UTF-8. Functions that take a path as text read that back.
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}
