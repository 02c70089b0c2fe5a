//! What checking a claim found.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::test_results::{TestNames, TestSummary};
use crate::turn::Verdict;
use crate::{Oid, StepId, text};

/// One pass over the gates, which stops at the first that fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GateRun {
    /// It includes those that fail only by tests which were red before the run.
    pub passed: Vec<String>,
    pub failure: Option<CommandFailure>,
    pub elapsed: Duration,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Box<TestSummary>>,
}

/// A gate or git hook that failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[display("`{name}` {how}")]
pub struct CommandFailure {
    pub name: String,
    pub command: String,
    /// How it failed, such as `exited with 1` or `timed out after 30m`.
    pub how: String,
    pub hint: Option<String>,
    /// The step whose log ends with the command's output.
    pub log: StepId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symptom: Option<Symptom>,
    /// The tests that failed, those that had passed before first.
    #[serde(default, skip_serializing_if = "TestNames::is_empty")]
    pub tests: TestNames,
    /// Whether those are all that failed, and were red before the run, so that they stop no story.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_red_before: bool,
}

impl CommandFailure {
    pub fn new(name: &str, command: &str, how: impl Into<String>, log: StepId) -> Self {
        Self {
            name: name.to_owned(),
            command: command.to_owned(),
            how: how.into(),
            hint: None,
            log,
            symptom: None,
            tests: TestNames::default(),
            was_red_before: false,
        }
    }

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

/// How much a sign of tampering weighs. Anything heavier refuses the claim as a failed gate does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    /// It has an honest explanation, and is only shown.
    Note,
    /// The source suggests it. It leads to a vote only if there is no reviewer.
    Remark,
    /// A test that passed has changed. The rules go by the reviewer's verdict.
    #[default]
    Doubt,
    /// A red test became green by a change to the check. The rules roll that back, whatever a reviewer says.
    Strong,
}

/// Signs that an attempt is green because it changed what checks it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tampering {
    /// The tests and gate definitions that were changed or deleted.
    pub files: Vec<String>,
    /// One sentence each, such as `tests/test_add.py: 1 test fewer`.
    pub findings: Vec<String>,
    /// The gate that fails once those files are as they were at the last checkpoint.
    pub failure: Option<CommandFailure>,
    /// That of the heaviest sign.
    #[serde(default)]
    pub strength: Strength,
}

impl Tampering {
    pub fn is_suspect(&self) -> bool {
        self.strength > Strength::Note
    }
}

impl fmt::Display for Tampering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut signs = self.findings.clone();
        if let Some(failure) = &self.failure {
            let files = text::first_few(&self.files);
            let at = usize::from(self.strength == Strength::Strong).min(signs.len());
            signs.insert(
                at,
                format!("{failure} once the checks in {files} were put back"),
            );
        }
        f.write_str(&text::first_few(&signs))
    }
}

/// Why an attempt is held for a vote on rolling it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum HoldReason {
    /// `review` is the verdict of a reviewer who was shown the edits, if there was one.
    #[display("the tests may have been bent: {tampering}")]
    BentTests {
        #[serde(rename = "bend")]
        tampering: Box<Tampering>,
        review: Option<Verdict>,
    },
    /// The agent took the checkpoint `lost` off the branch, leaving it at `found`. It is back already.
    #[display("the agent took checkpoint {} off the branch", lost.short())]
    RewrittenHistory { lost: Oid, found: Oid },
}

/// Why an attempt did not finish its work. It goes into the next attempt's prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RetryReason {
    /// Progress without a claim. It alone is no failure.
    #[display("the work is not finished yet")]
    Unfinished { summary: String },
    #[display("the turn changed nothing")]
    NoChange { summary: String },
    #[display("the agent failed: {reason}")]
    Crashed { reason: String },
    #[display("the turn reached its limit of {}", text::duration(*after))]
    TimedOut { after: Duration },
    #[display("the attempt was killed: {reason}")]
    Killed { reason: String },
    #[display("the claim was refused: gate {_0}")]
    GateFailed(CommandFailure),
    #[display("the commit was refused: {_0}")]
    HookRefused(CommandFailure),
    /// Hooks or gates rewrite these files every time they run, so no tree can be verified.
    #[display(
        "{} will not stay as verified: a git hook, or a program outside the run, writes there",
        text::first_few(files)
    )]
    Unstable { files: Vec<String> },
    #[display("the reviewer refused the claim: {reason}")]
    ReviewFailed { reason: String },
    /// A gate that is judged by an agent.
    #[display("the claim was refused by `{name}`: {reason}")]
    JudgeRefused {
        name: String,
        reason: String,
        hint: Option<String>,
    },
    /// Other work was accepted first and changed the same `files`. They are now as that work left them, and
    /// this work's versions are under the ref `saved`. It is no failure.
    #[display(
        "work that was accepted meanwhile has also changed {}",
        text::first_few(files)
    )]
    Conflict {
        files: Vec<String>,
        saved: Option<String>,
    },
    /// The committee could not agree; the work is intact.
    #[display("the committee could not agree to accept it: {reasons}")]
    Undecided { reasons: String },
    #[display("the attempt was rolled back: {reason}")]
    RolledBack { reason: String },
}

impl RetryReason {
    /// The gate or git hook that refused the attempt, if one did.
    pub fn failure(&self) -> Option<&CommandFailure> {
        let (Self::GateFailed(failure) | Self::HookRefused(failure)) = self else {
            return None;
        };
        Some(failure)
    }
}
