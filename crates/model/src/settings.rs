//! The configuration in force for a run, with every default filled in.
//!
//! `ralph-config` makes it from flags and files. It is recorded in the journal, so it holds no secret.

mod queue;
mod sandbox;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::queue::{DailyLimits, QueueLimits};
pub use self::sandbox::{ResourceLimits, SandboxKind, SandboxSettings};
use crate::Member;
pub use crate::agent::{AgentSpec, PromptVia, Protocol};
use crate::final_review::ReviewRequest;
use crate::finish::FinishMode;
use crate::finish::FinishRequest;
use crate::fleet::FleetSettings;
use crate::hats::{Hat, Hats};
use crate::hooks::Hook;
use crate::memory::MemorySettings;
use crate::plan::Topic;
use crate::turn::{Step, Usage};
use crate::work::WorkItem;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub agent: AgentSpec,
    /// The agents that are used, in order, while those before them are unavailable.
    pub fallback: Vec<AgentSpec>,
    pub gates: Vec<Gate>,
    /// Whether the gates were detected from the project's files rather than configured.
    pub gates_detected: bool,
    /// Whether the configuration has `gates:`, which then outranks a project's architecture.
    pub gates_configured: bool,
    /// The names of the detected linters that the run goes without, since they failed before any work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates_left_out: Vec<String>,
    /// The names of the detected gates that the run has gained since it began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates_gained: Vec<String>,
    /// The commands of the gates that were detected since it began, and have yet to pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates_pending: Vec<String>,
    /// The gates that no command can check. They come after the others.
    pub judges: Vec<Judge>,
    pub review: bool,
    /// The template of a checkpoint's subject, in place of Ralph's own.
    pub commit: Option<String>,
    /// A shell command that makes a fresh worktree buildable.
    pub setup: Option<String>,
    /// Whether the configuration has no `setup:`, so that it follows the project's files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub setup_detected: bool,
    /// Patterns, as in `.gitignore`, of the ignored files that worktrees and reviewers need.
    pub copy: Vec<String>,
    /// How many stories are worked on at once.
    pub parallel: usize,
    /// Patterns, as in `.gitignore`, of what may be committed although it looks like a secret, bulk or a cache.
    pub allow_files: Vec<String>,
    /// The roles, by their names in lower case.
    pub roles: BTreeMap<String, Role>,
    /// The agents that take a step in place of the run's, by the step's name.
    pub steps: BTreeMap<String, AgentSpec>,
    pub promise: String,
    /// If set, a task is worked on by hats.
    pub hats: Option<Hats>,
    /// Rules for every working turn.
    pub guardrails: Vec<String>,
    pub hooks: Vec<Hook>,
    pub limits: Limits,
    /// `None` leaves the run unconfined, as a run that was stored without it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxSettings>,
    pub committee: CommitteeSettings,
    pub memories: MemorySettings,
    /// The text of each `.ralph/prompts/NAME.md`, by `NAME`.
    pub prompts: BTreeMap<String, String>,
    /// What becomes of the work once the run is done. `None` leaves it on its branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish: Option<FinishMode>,
    /// `None` runs every step on this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet: Option<FleetSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            agent: AgentSpec::named("claude", Protocol::Claude),
            fallback: Vec::new(),
            gates: Vec::new(),
            gates_detected: false,
            gates_configured: false,
            gates_left_out: Vec::new(),
            gates_gained: Vec::new(),
            gates_pending: Vec::new(),
            judges: Vec::new(),
            review: true,
            commit: None,
            setup: None,
            setup_detected: false,
            copy: Vec::new(),
            parallel: 1,
            allow_files: Vec::new(),
            roles: BTreeMap::new(),
            steps: BTreeMap::new(),
            promise: "COMPLETE".to_owned(),
            hats: None,
            guardrails: Vec::new(),
            hooks: Vec::new(),
            limits: Limits::default(),
            sandbox: None,
            committee: CommitteeSettings::default(),
            memories: MemorySettings::default(),
            prompts: BTreeMap::new(),
            finish: None,
            fleet: None,
        }
    }
}

impl Settings {
    pub fn sandbox_kind(&self) -> Option<SandboxKind> {
        self.sandbox.as_ref().map(|_| SandboxKind::Bubblewrap)
    }

    /// The files in which hats keep their notes.
    pub fn scratchpads(&self) -> Vec<PathBuf> {
        let hats = self.hats.iter().flat_map(Hats::all);
        hats.filter_map(|hat| hat.scratchpad.clone()).collect()
    }

    /// The agent that reviews claims first, if any does.
    pub fn reviewer(&self) -> Option<&AgentSpec> {
        let own = self.steps.get(Step::Review.name());
        self.review.then(|| own.unwrap_or(&self.agent))
    }

    pub fn leave_out(&mut self, gate: &str) {
        self.gates.retain(|kept| kept.name != gate);
        self.gates_left_out.push(gate.to_owned());
    }

    /// The hat that does the work on `subject`, if one does.
    pub fn hat_for(&self, subject: &WorkItem) -> Option<&Hat> {
        Some(self.hats.as_ref()?.get(subject.hat()?))
    }

    /// How long a working turn on `subject` may take.
    pub fn turn_limit(&self, subject: &WorkItem) -> Duration {
        self.hat_for(subject)
            .and_then(|hat| hat.timeout)
            .unwrap_or(self.limits.turn)
    }

    /// The agents of roles, steps and hats, each with what it is for: `role qa`, `step review`.
    pub fn specialists(&self) -> impl Iterator<Item = (String, &AgentSpec)> {
        let roles = self
            .roles
            .iter()
            .filter_map(|(name, role)| Some((format!("role {name}"), role.agent.as_ref()?)));
        let hats = self.hats.iter().flat_map(Hats::all);
        let hats = hats.filter_map(|hat| Some((format!("hat {}", hat.id), hat.agent.as_ref()?)));
        let steps = self.steps.iter();
        let steps = steps.map(|(name, agent)| (format!("step {name}"), agent));
        roles.chain(steps).chain(hats)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    /// Instructions that replace the built-in ones.
    pub instructions: Option<String>,
    pub agent: Option<AgentSpec>,
}

/// A gate that asks a fresh agent whether `criterion` holds of the work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judge {
    pub name: String,
    pub criterion: String,
    pub on_fail: Option<String>,
}

/// A shell command that must succeed before work is accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub name: String,
    pub command: String,
    pub on_fail: Option<String>,
    pub timeout: Duration,
    pub retries: u32,
    #[serde(default, skip_serializing_if = "ReportSource::is_automatic")]
    pub report: ReportSource,
    /// Whether its command and its output are kept from agents.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// Whether it never runs beside itself, or another such gate of the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exclusive: bool,
}

/// Where the results of a gate's tests come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReportSource {
    /// The runners that Ralph knows are asked for them.
    #[default]
    Automatic,
    /// The files that match this pattern, from the project's root.
    Files(String),
    /// Only the exit code counts.
    None,
}

impl ReportSource {
    fn is_automatic(&self) -> bool {
        *self == Self::Automatic
    }
}

impl Gate {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);
    /// The variable that every gate gets. Without it, test runners wait for changes or for a key.
    pub const CI: (&str, &str) = ("CI", "true");

    pub fn new(name: impl Into<String>, command: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            command: command.into(),
            on_fail: None,
            timeout: Self::DEFAULT_TIMEOUT,
            retries: 0,
            report: ReportSource::Automatic,
            hidden: false,
            exclusive: false,
        }
    }

    /// Returns the command, or what agents are told in its place.
    pub fn shown_command(&self) -> &str {
        if self.hidden {
            "(hidden)"
        } else {
            &self.command
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// Failures per story.
    pub attempts: u32,
    /// Turns per story, failed or not.
    pub turns: u32,
    pub turn: Duration,
    pub iterations: Option<u32>,
    pub run: Option<Duration>,
    pub idle_turns: u32,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// The share of a subscription's allowance, from 0 to 1, at which the run waits for its reset.
    pub quota: Option<f64>,
    /// In bytes, for the process tree of one step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processes: Option<u32>,
    /// No step starts after this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The words that `until` was worked out from, such as `Mon 07:00`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until_as_written: Option<String>,
    /// `queue.daily`, which the run shares with all others.
    #[serde(skip_serializing_if = "DailyLimits::is_unlimited")]
    pub daily: DailyLimits,
}

impl Default for Limits {
    /// The defaults of a story run.
    fn default() -> Self {
        Self {
            attempts: 3,
            turns: 12,
            turn: Duration::from_hours(1),
            iterations: None,
            run: None,
            idle_turns: 5,
            tokens: None,
            cost_usd: None,
            quota: None,
            memory: None,
            processes: None,
            until: None,
            until_as_written: None,
            daily: DailyLimits::default(),
        }
    }
}

impl Limits {
    pub fn resources(&self) -> ResourceLimits {
        ResourceLimits {
            memory: self.memory,
            processes: self.processes,
        }
    }

    pub fn has_until_passed(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    /// Which budget `usage` has reached, if any.
    pub fn exceeded_budget(&self, usage: Usage) -> Option<String> {
        if let Some(limit) = self.cost_usd.filter(|limit| usage.cost_usd >= *limit) {
            let cost = usage.cost();
            return Some(format!(
                "it has cost {cost}, and limits.cost_usd is {limit}"
            ));
        }
        let tokens = usage.tokens();
        let limit = self.tokens.filter(|limit| tokens >= *limit)?;
        Some(format!(
            "it has used {tokens} tokens, and limits.tokens is {limit}"
        ))
    }

    /// The defaults of a loop, which has no list of stories to bound it.
    pub fn for_loops() -> Self {
        Self {
            iterations: Some(150),
            run: Some(Duration::from_hours(4)),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommitteeSettings {
    pub patrol_min: Duration,
    pub patrol_max: Duration,
    pub stall: Duration,
    pub ballot: Duration,
    /// Whether the members read the whole branch before a run ends. A run that 0.1.0 began goes without.
    #[serde(default)]
    pub final_review: bool,
    /// A member that is not listed votes by rule.
    pub members: BTreeMap<Member, AgentSpec>,
}

impl Default for CommitteeSettings {
    fn default() -> Self {
        Self {
            patrol_min: Duration::from_hours(2),
            patrol_max: Duration::from_hours(8),
            stall: Duration::from_mins(10),
            ballot: Duration::from_mins(5),
            final_review: true,
            members: BTreeMap::new(),
        }
    }
}

impl CommitteeSettings {
    /// How long a member has to read a whole branch.
    pub fn final_review_limit(&self) -> Duration {
        self.ballot.saturating_mul(4)
    }

    /// Whether a run ends with a final review. Rules read no code, so it takes a member with an agent.
    pub fn has_final_review(&self) -> bool {
        self.final_review && !self.members.is_empty()
    }

    /// How long a daemon may be silent before the other treats it as hung.
    pub fn silence(&self) -> Duration {
        self.stall.min(Duration::from_mins(1))
    }
}

/// What the operator typed to start a run. It is kept, so that flags still beat files on `resume`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    /// The absolute directory that the command was meant for. Relative paths here start from it.
    pub dir: PathBuf,
    pub input: RunInput,
    /// An absolute path, to be read in place of the project's `ralph.yml`.
    pub config: Option<PathBuf>,
    pub agent: Option<String>,
    /// ralph-any's `--command`: an ACP agent.
    pub command: Option<String>,
    /// ralph-any's `--command-args`, not yet split.
    pub command_args: Option<String>,
    pub max_iterations: Option<u32>,
    pub timeout: Option<Duration>,
    pub promise: Option<String>,
    pub allow_dirty: bool,
    /// Work in a worktree of the run's own, and leave the project's checkout alone.
    pub worktree: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_sandbox: bool,
    /// Where a new branch starts, in place of the checkout's `HEAD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The branch to work on, in place of the plan's or of one that is named after the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Take a number after the plan's branch if that exists, and do not go on with it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub new_branch: bool,
    /// The task has text from a forge, so the run is confined whatever the configuration says.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_forge: bool,
    /// The number of the issue that the task is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<u64>,
    /// The moment from which `limits.until` is counted, if that is not the run's start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_at: Option<Timestamp>,
}

impl RunOptions {
    /// Returns what a later run on the same work goes by: the configuration, the agent and the confinement.
    pub fn for_later_run(self) -> Self {
        Self {
            dir: self.dir,
            config: self.config,
            agent: self.agent,
            command: self.command,
            command_args: self.command_args,
            promise: self.promise,
            no_sandbox: self.no_sandbox,
            from_forge: self.from_forge,
            issue: self.issue,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunInput {
    /// The first of the usual files that exists.
    #[default]
    Discover,
    Text(String),
    /// Stories or one task, whichever the file holds.
    File(PathBuf),
    /// One task, whatever the file looks like.
    Prompt(PathBuf),
    /// A Markdown file whose checkboxes are stories.
    Checklist(PathBuf),
    /// Something to be planned first: a whole `project`, or else a feature unless the project is empty.
    /// `yes` takes the default answers and approves the plan. `source` is the file that `text` is from.
    Plan {
        text: String,
        source: Option<PathBuf>,
        project: bool,
        yes: bool,
    },
    Explore(Topic),
    Review(ReviewRequest),
    /// Another run's work, to be brought to its base.
    Finish(FinishRequest),
}

impl RunInput {
    /// Whether the run does work of its own, as opposed to reviewing or finishing other work.
    pub fn is_own_work(&self) -> bool {
        !matches!(self, Self::Review(_) | Self::Finish(_))
    }
}
