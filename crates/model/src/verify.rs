//! What checking a claim found.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::turn::Verdict;
use crate::{Oid, StepId, text};

/// One pass over the gates, which stops at the first that fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateRun {
    pub passed: Vec<String>,
    pub failure: Option<CommandFailure>,
    pub elapsed: Duration,
}

/// A gate or git hook that said no.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandFailure {
    pub name: String,
    pub command: String,
    /// Such as `exited with 1` or `timed out after 30m`.
    pub how: String,
    pub hint: Option<String>,
    /// The step whose log ends with the command's output.
    pub log: StepId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symptom: Option<Symptom>,
}

impl CommandFailure {
    /// Whether the same command is known to have failed in the same way.
    pub fn is_like(&self, other: &Self) -> bool {
        self.command == other.command && self.symptom.is_some() && self.symptom == other.symptom
    }
}

/// The way in which a command failed, such that two failures can be compared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Symptom {
    /// The shell did not find `program` on `PATH`.
    NotInstalled {
        program: String,
    },
    TimedOut,
    /// It ran to its end. `digest` stands for what it said had failed, without times and the like.
    Output {
        digest: u32,
    },
}

impl fmt::Display for CommandFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.name, self.how)
    }
}

/// Signs that an attempt is green because it changed what checks it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bend {
    /// The tests and gate definitions that were changed or deleted.
    pub files: Vec<String>,
    /// One sentence each, such as `tests/test_add.py: 1 test fewer`.
    pub findings: Vec<String>,
    /// The gate that fails once those files are as they were at the last checkpoint.
    pub failure: Option<CommandFailure>,
}

impl fmt::Display for Bend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut signs = self.findings.clone();
        if let Some(failure) = &self.failure {
            signs.insert(
                0,
                format!(
                    "{failure} once the checks in {} were put back",
                    text::some_of(&self.files)
                ),
            );
        }
        f.write_str(&text::some_of(&signs))
    }
}

/// Why an attempt is held for a vote on rolling it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Doubt {
    /// `review` is the verdict of a reviewer who was shown the edits, if there was one.
    BentTests { bend: Bend, review: Option<Verdict> },
    /// The agent took the checkpoint `lost` off the branch, leaving it at `found`. It is back already.
    RewrittenHistory { lost: Oid, found: Oid },
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BentTests { bend, .. } => write!(f, "the tests may have been bent: {bend}"),
            Self::RewrittenHistory { lost, .. } => {
                write!(
                    f,
                    "the agent took checkpoint {} off the branch",
                    lost.short()
                )
            }
        }
    }
}

/// Why an attempt did not finish its work. The next attempt is told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Setback {
    /// Progress without a claim. It alone is no failure.
    Unfinished {
        summary: String,
    },
    NoChange {
        summary: String,
    },
    Crashed {
        reason: String,
    },
    TimedOut {
        after: Duration,
    },
    Killed {
        reason: String,
    },
    GateFailed(CommandFailure),
    HookRefused(CommandFailure),
    /// Hooks or gates rewrite these files every time they run, so no tree can be verified.
    Unstable {
        files: Vec<String>,
    },
    ReviewFailed {
        reason: String,
    },
    /// A gate that is judged by an agent.
    JudgeRefused {
        name: String,
        reason: String,
        hint: Option<String>,
    },
    /// Other work was accepted first and changed the same `files`. They are now as that work left them, and
    /// this work's versions are under the ref `saved`. It is no failure.
    Conflict {
        files: Vec<String>,
        saved: Option<String>,
    },
    /// The committee could not agree; the work is intact.
    Undecided {
        reasons: String,
    },
    RolledBack {
        reason: String,
    },
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unfinished { .. } => f.write_str("the work is not finished yet"),
            Self::NoChange { .. } => f.write_str("the turn changed nothing"),
            Self::Crashed { reason } => write!(f, "the agent failed: {reason}"),
            Self::TimedOut { after } => write!(
                f,
                "the turn reached its limit of {}",
                text::duration(*after)
            ),
            Self::Killed { reason } => write!(f, "the attempt was killed: {reason}"),
            Self::GateFailed(failure) => write!(f, "the claim was refused: gate {failure}"),
            Self::HookRefused(failure) => write!(f, "the commit was refused: {failure}"),
            Self::Unstable { files } => {
                write!(
                    f,
                    "{} will not stay as verified: a git hook, or a program outside the run, writes there",
                    text::some_of(files)
                )
            }
            Self::ReviewFailed { reason } => write!(f, "the reviewer refused the claim: {reason}"),
            Self::JudgeRefused { name, reason, .. } => {
                write!(f, "the claim was refused by `{name}`: {reason}")
            }
            Self::Conflict { files, .. } => {
                write!(
                    f,
                    "work that was accepted meanwhile has also changed {}",
                    text::some_of(files)
                )
            }
            Self::Undecided { reasons } => {
                write!(f, "the committee could not agree to accept it: {reasons}")
            }
            Self::RolledBack { reason } => write!(f, "the attempt was rolled back: {reason}"),
        }
    }
}
