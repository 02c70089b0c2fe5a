//! Bringing a done run's work to its base.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::status::RunStatus;
use crate::{Oid, RunId};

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

impl FinishRequest {
    /// Asks for all the work of `run`.
    pub fn of(run: &RunStatus, mode: FinishMode, onto: impl Into<String>) -> Self {
        Self {
            run: run.id.clone(),
            title: run.title.clone(),
            branch: run.branch.clone(),
            task_file: run.task_file.clone(),
            since: run.start.clone(),
            onto: onto.into(),
            mode,
        }
    }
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
