//! Bringing a done run's work to its base.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Oid, RunId, text};

/// How finished work leaves its branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum FinishMode {
    /// The local base moves to the checked commit.
    Merge,
    /// The checked commit is pushed, and a pull request is opened for it.
    Pr,
}

/// What a run that finishes another is asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FinishRequest {
    /// The run whose work it is, with its title and its branch.
    pub run: RunId,
    pub title: String,
    pub branch: String,
    /// The file that the run's work came from. Ralph's notes are beside it.
    pub task_file: Option<PathBuf>,
    /// The branch's commits after this one are replayed. By default, all that `onto` lacks.
    pub since: Option<Oid>,
    /// For a merge, the name of a local branch. For a pull request, any name of a commit.
    pub onto: String,
    pub mode: FinishMode,
}

/// How a run that finishes another stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FinishStatus {
    /// The run whose work it is.
    pub run: RunId,
    pub mode: FinishMode,
    /// Set once it is done, unless the work added nothing.
    pub commit: Option<Oid>,
}

/// The goal of a run that finishes another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FinishGoal {
    pub request: FinishRequest,
    /// False if `onto` has all the work already.
    pub has_work: bool,
}

impl FinishGoal {
    /// What the run is for, as agents are told.
    pub fn purpose(&self) -> String {
        let FinishRequest {
            title,
            branch,
            onto,
            ..
        } = &self.request;
        format!(
            "Put the finished work of the branch {branch} on top of {onto}, so that what each has done is kept and \
             the checks pass. That work is: {title}"
        )
    }
}

/// The two ends of a replay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// The tip of the branch whose work it is.
    pub tip: Oid,
    /// The commit that the work is put on.
    pub onto: Oid,
}

/// A commit that changes what the base has changed too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub commit: Oid,
    pub subject: String,
    pub files: Vec<String>,
}

/// A replay that has come as far as a conflict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoppedReplay {
    pub replay: Replay,
    /// The last commit that it has made.
    pub parent: Oid,
    pub conflict: Conflict,
    /// The commits after the conflict's, oldest first.
    pub left: Vec<Oid>,
}

/// What a replay leaves for an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FinishWork {
    Conflict(Conflict),
    RedGates,
}

impl FinishWork {
    pub fn title(&self) -> &'static str {
        match self {
            Self::Conflict(_) => "Resolve the conflicts with the base",
            Self::RedGates => "Make the gates pass on the base",
        }
    }
}

/// How far a run that finishes another has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FinishProgress {
    #[display(
        "commit {} conflicts with the base in {}",
        _0.conflict.commit.short(),
        text::first_few(&_0.conflict.files)
    )]
    Stopped(StoppedReplay),
    /// All the work is on the base, as `commit` with `tree`.
    #[display("all the work is replayed, as commit {}", commit.short())]
    Replayed {
        replay: Replay,
        commit: Oid,
        tree: Oid,
    },
    #[display("the base has moved meanwhile")]
    BaseMoved,
    /// A person must do something before it can go on.
    #[display("{reason}")]
    Obstructed { reason: String },
    /// The checked `commit` is merged, or is kept for a pull request.
    #[display("finished with commit {}", commit.short())]
    Delivered { commit: Oid },
    #[display("the work adds nothing to the base")]
    NothingToAdd,
}
