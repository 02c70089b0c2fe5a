//! A step as data: what to run, the readings that it gives while it runs, and its result.
//!
//! A step is an agent's turn or one of the user's commands, such as a gate. All three parts can be serialised.
//! `ralph_agent::run_step` runs a spec on this machine, whether that is the executor's or a worker's.

mod secrets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::policy::Policy;
use crate::reply::{JsonReply, ReplyForm};
use crate::sandbox::SandboxRefusal;
use crate::settings::{AgentSpec, Gate, ReportSource};
use crate::test_results::TestReport;
use crate::turn::{Outage, QuotaUsage, Usage};

/// All that it takes to run a step, but for the operator's environment.
///
/// After [`without_secrets`](Self::without_secrets) it has only the names of secrets, and the machine that runs it
/// takes their values from its own copy of that environment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepSpec {
    pub action: StepAction,
    /// The folder that the step runs in, with the files that it is to see.
    pub workspace: PathBuf,
    /// The environment, the sandbox and the limits of each program that the step starts.
    pub policy: Policy,
    /// The file that the step's output is appended to, with secrets masked.
    pub log: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepAction {
    Turn(TurnSpec),
    Command(CommandSpec),
}

/// One start of an agent, with a fresh context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnSpec {
    pub agent: AgentSpec,
    pub prompt: String,
    /// The JSON that the agent must reply with, if any. An agent that does not is started once more.
    pub reply: Option<ReplyForm>,
    /// The silence after which the committee ends a turn. If no model had answered by then, the agent is out.
    pub stall: Duration,
}

/// A gate, a hook, `setup` or `git commit`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandSpec {
    /// The line above the command's output in the log.
    pub heading: String,
    pub invocation: Invocation,
    /// Variables of this command alone. They outrank the policy.
    pub variables: BTreeMap<String, String>,
    /// How many more times the command is run while it fails.
    pub retries: u32,
    /// Whether a try that runs out of time is retried too.
    pub retries_timeouts: bool,
    /// Where the results of its tests come from.
    pub report: ReportSource,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Invocation {
    /// Shell text that the user wrote. It stops at the first line that fails.
    Script(String),
    /// An argument vector, which no shell sees.
    Exec(Vec<String>),
}

impl Invocation {
    /// Returns the command as one text, to be searched rather than run.
    pub fn text(&self) -> String {
        match self {
            Self::Script(script) => script.clone(),
            Self::Exec(argv) => argv.join(" "),
        }
    }
}

impl CommandSpec {
    /// A command that is tried once.
    pub fn new(heading: String, invocation: Invocation) -> Self {
        Self {
            heading,
            invocation,
            variables: BTreeMap::new(),
            retries: 0,
            retries_timeouts: true,
            report: ReportSource::None,
        }
    }

    pub fn gate(gate: &Gate) -> Self {
        let heading = format!("{}: {}", gate.name, gate.command);
        Self {
            retries: gate.retries,
            report: gate.report.clone(),
            ..Self::new(heading, Invocation::Script(gate.command.clone()))
        }
    }
}

/// The signs of life of a running turn. A command gives none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepReading {
    /// When the agent last wrote or did something. A retry notice counts as neither.
    pub last_output: Option<Timestamp>,
    /// Present while the latest tool call and its result are the same as the pair before.
    pub repeat: Option<RepeatedCall>,
    /// When the tool or background command that the agent is waiting for will time out.
    pub waits_until: Option<Timestamp>,
    /// Whether the agent has sent its final event, and is being ended.
    pub finished: bool,
    /// What the step has used so far.
    pub usage: Usage,
}

/// What a turn's processes have done, as measured on their own machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeReading {
    /// When a file last changed, or `None` if the files were not checked.
    pub last_change: Option<Timestamp>,
    /// CPU time since the turn began, ended children included.
    pub cpu: Duration,
    pub rss_bytes: u64,
    /// A line about each process, for members and users to read.
    pub processes: Vec<String>,
}

/// A tool call that an agent has made several times in a row, with the same result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepeatedCall {
    pub call: String,
    pub times: u32,
    /// When the first of the calls returned.
    pub since: Timestamp,
}

/// What came of a step. Every process that it started has gone, and its changes are in its workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepResult {
    pub ending: StepEnding,
    /// What an agent used over all its starts, as far as it reported, however it ended.
    pub usage: Usage,
    pub quota_usage: Option<QuotaUsage>,
    /// How long the last try took.
    pub elapsed: Duration,
    /// The end of the output of a step that did not finish, up to 256 KiB: what a failed command's last try wrote, or
    /// the last message of an agent that was to reply with JSON, less what it echoed of the prompt.
    pub last_output: String,
    /// Whether an agent finished a message in which the JSON reply could not be found.
    pub was_unclear: bool,
    /// What the step was seen to want, and the sandbox kept from it. It may have done well without.
    pub refusals: Vec<SandboxRefusal>,
    /// Whether it was seen to try to write where the sandbox does not let it, even if it did not say where.
    pub was_denied_write: bool,
    /// What the operator should know of the step, in sentences.
    pub notices: Vec<String>,
    /// What the test runners of a command's last try reported.
    pub tests: TestReport,
}

impl StepResult {
    /// The result of a step that used nothing and left no output.
    pub fn new(ending: StepEnding, elapsed: Duration) -> Self {
        Self {
            ending,
            usage: Usage::default(),
            quota_usage: None,
            elapsed,
            last_output: String::new(),
            was_unclear: false,
            refusals: Vec::new(),
            was_denied_write: false,
            notices: Vec::new(),
            tests: TestReport::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepEnding {
    /// A command exited with 0, or an agent ended its turn.
    Finished {
        /// An agent's JSON reply, or else the last 256 KiB of its final message. A command has none.
        message: String,
    },
    /// A failure that counts against the work.
    Failed {
        reason: String,
        /// The code that a command exited with, unless a signal killed it.
        exit_code: Option<i32>,
    },
    Out(Outage),
    TimedOut,
    Cancelled,
}

impl StepEnding {
    /// The failure of a turn.
    pub fn failed(reason: impl Into<String>) -> Self {
        Self::Failed {
            reason: reason.into(),
            exit_code: None,
        }
    }

    /// Returns the final message, or else this ending, which is then never [`Self::Finished`].
    pub fn into_message(self) -> Result<String, Self> {
        let Self::Finished { message } = self else {
            return Err(self);
        };
        Ok(message)
    }

    /// Like [`Self::into_message`], for a turn whose spec asked for `T::FORM`.
    pub fn into_reply<T: JsonReply>(self) -> Result<T, Self> {
        serde_json::from_str(&self.into_message()?)
            .map_err(|error| Self::failed(format!("the reply cannot be read: {error}")))
    }
}
