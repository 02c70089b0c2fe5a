//! What one source of settings sets, and how it overrides another.

pub mod agent;
pub mod fleet;
pub mod hats;
pub mod memories;
pub mod notify;
pub mod sandbox;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use ralph_model::Member;
use ralph_model::finish::FinishMode;
use ralph_model::forge::ForgeKind;
use ralph_model::hooks::Hook;
use ralph_model::settings::{Gate, Judge, RunInput};

use self::agent::AgentConfig;
use self::hats::HatsConfig;
use self::memories::MemoriesConfig;
use self::sandbox::SandboxConfig;
use crate::error::Placed;

/// What one source sets. `None` leaves a value to the layers below.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub agent: Option<AgentConfig>,
    /// What to choose from, if no layer names an agent.
    pub agent_priority: Option<Vec<AgentConfig>>,
    pub fallback: Option<Vec<AgentConfig>>,
    pub gates: Option<Gates>,
    pub review: Option<bool>,
    pub commit: Option<String>,
    /// An inner `None` lifts the command that a lower layer sets.
    pub setup: Option<Option<String>>,
    pub copy: Option<Vec<String>>,
    pub notify: Option<Vec<notify::TargetConfig>>,
    pub allow_files: Option<Vec<String>>,
    pub parallel: Option<Placed<u32>>,
    pub roles: BTreeMap<String, RoleConfig>,
    pub steps: BTreeMap<String, AgentConfig>,
    pub promise: Option<String>,
    pub hats: Option<HatsConfig>,
    pub guardrails: Option<Vec<String>>,
    pub hooks: Option<Placed<Vec<Hook>>>,
    pub sandbox: SandboxConfig,
    pub limits: LimitsConfig,
    pub committee: CommitteeConfig,
    pub memories: MemoriesConfig,
    /// An inner `None` lifts the mode that a lower layer sets.
    pub finish: Option<Option<FinishMode>>,
    pub forge: ForgeConfig,
    /// An inner `None` lifts the fleet that a lower layer sets.
    pub fleet: Option<Option<fleet::FleetConfig>>,
    pub input: Option<RunInput>,
    pub working_dir: Option<PathBuf>,
}

/// The items of `gates`, split into commands and judges.
#[derive(Clone, Debug, Default)]
pub struct Gates {
    pub commands: Vec<Gate>,
    pub judges: Vec<Judge>,
}

#[derive(Clone, Debug)]
pub struct RoleConfig {
    pub instructions: Option<String>,
    pub agent: Option<AgentConfig>,
}

/// The limits that one source sets. An inner `None` lifts a limit of a lower layer.
#[derive(Clone, Debug, Default)]
pub struct LimitsConfig {
    pub attempts: Option<u32>,
    pub turns: Option<u32>,
    pub turn: Option<Duration>,
    pub iterations: Option<Option<u32>>,
    pub run: Option<Option<Duration>>,
    pub idle_turns: Option<u32>,
    pub tokens: Option<Option<Placed<u64>>>,
    pub cost_usd: Option<Option<Placed<f64>>>,
    pub quota: Option<Option<Placed<f64>>>,
    pub memory: Option<Option<u64>>,
    pub processes: Option<Option<u32>>,
    /// As it was written, since what it means depends on when a run starts.
    pub until: Option<Option<Placed<String>>>,
}

#[derive(Clone, Debug, Default)]
pub struct ForgeConfig {
    pub kind: Option<ForgeKind>,
    pub url: Option<String>,
    pub every: Option<Duration>,
}

#[derive(Clone, Debug, Default)]
pub struct CommitteeConfig {
    pub patrol_min: Option<Placed<Duration>>,
    pub patrol_max: Option<Duration>,
    pub stall: Option<Duration>,
    pub ballot: Option<Duration>,
    pub final_review: Option<bool>,
    pub members: BTreeMap<Member, Voter>,
}

/// What casts a member's ballots.
#[derive(Clone, Debug)]
pub enum Voter {
    Rules,
    Agent(Box<AgentConfig>),
}

impl Layer {
    pub fn over(self, below: Self) -> Self {
        Self {
            agent_priority: self.agent_priority.or(below.agent_priority),
            fallback: self.fallback.or(below.fallback),
            gates: self.gates.or(below.gates),
            review: self.review.or(below.review),
            commit: self.commit.or(below.commit),
            setup: self.setup.or(below.setup),
            copy: self.copy.or(below.copy),
            notify: self.notify.or(below.notify),
            allow_files: self.allow_files.or(below.allow_files),
            parallel: self.parallel.or(below.parallel),
            promise: self.promise.or(below.promise),
            hats: self.hats.or(below.hats),
            guardrails: self.guardrails.or(below.guardrails),
            hooks: self.hooks.or(below.hooks),
            finish: self.finish.or(below.finish),
            forge: self.forge.over(below.forge),
            fleet: self.fleet.or(below.fleet),
            input: self.input.or(below.input),
            working_dir: self.working_dir.or(below.working_dir),
            agent: agent_over(self.agent, below.agent),
            roles: each_over(self.roles, below.roles, |role, below| RoleConfig {
                instructions: role.instructions.or(below.instructions),
                agent: agent_over(role.agent, below.agent),
            }),
            steps: each_over(self.steps, below.steps, AgentConfig::over),
            sandbox: self.sandbox.over(below.sandbox),
            limits: self.limits.over(below.limits),
            committee: self.committee.over(below.committee),
            memories: self.memories.over(below.memories),
        }
    }
}

impl LimitsConfig {
    fn over(self, below: Self) -> Self {
        Self {
            attempts: self.attempts.or(below.attempts),
            turns: self.turns.or(below.turns),
            turn: self.turn.or(below.turn),
            iterations: self.iterations.or(below.iterations),
            run: self.run.or(below.run),
            idle_turns: self.idle_turns.or(below.idle_turns),
            tokens: self.tokens.or(below.tokens),
            cost_usd: self.cost_usd.or(below.cost_usd),
            quota: self.quota.or(below.quota),
            memory: self.memory.or(below.memory),
            processes: self.processes.or(below.processes),
            until: self.until.or(below.until),
        }
    }
}

impl ForgeConfig {
    pub fn over(self, below: Self) -> Self {
        Self {
            kind: self.kind.or(below.kind),
            url: self.url.or(below.url),
            every: self.every.or(below.every),
        }
    }
}

impl CommitteeConfig {
    fn over(self, below: Self) -> Self {
        let members = each_over(self.members, below.members, |voter, below| {
            match (voter, below) {
                (Voter::Agent(agent), Voter::Agent(below)) => {
                    Voter::Agent(Box::new(agent.over(*below)))
                }
                (voter, _) => voter,
            }
        });
        Self {
            patrol_min: self.patrol_min.or(below.patrol_min),
            patrol_max: self.patrol_max.or(below.patrol_max),
            stall: self.stall.or(below.stall),
            ballot: self.ballot.or(below.ballot),
            final_review: self.final_review.or(below.final_review),
            members,
        }
    }
}

fn agent_over(agent: Option<AgentConfig>, below: Option<AgentConfig>) -> Option<AgentConfig> {
    match (agent, below) {
        (Some(agent), Some(below)) => Some(agent.over(below)),
        (agent, below) => agent.or(below),
    }
}

/// Returns the entries of both maps. `over` joins those that share a key.
fn each_over<K: Ord, V>(
    above: BTreeMap<K, V>,
    mut all: BTreeMap<K, V>,
    over: fn(V, V) -> V,
) -> BTreeMap<K, V> {
    for (key, value) in above {
        let value = match all.remove(&key) {
            Some(below) => over(value, below),
            None => value,
        };
        all.insert(key, value);
    }
    all
}

/// Accepts only a phrase that an agent can repeat inside the tag. The error continues a sentence
/// about the key.
pub fn promise(text: &str) -> Result<String, String> {
    const MAX_BYTES: usize = 1000;
    let phrase = text.trim();
    if phrase.is_empty() {
        Err("is empty; give a phrase such as COMPLETE".to_owned())
    } else if phrase.len() > MAX_BYTES || phrase.contains(char::is_control) {
        Err(format!("must be one line of at most {MAX_BYTES} bytes"))
    } else if phrase.to_lowercase().contains("promise>") {
        Err("holds the tag; give only the phrase that goes inside `<promise>`".to_owned())
    } else {
        Ok(phrase.to_owned())
    }
}
