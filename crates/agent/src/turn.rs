//! A turn as this machine starts it: its spec, with the values of its secrets.

use std::path::PathBuf;
use std::time::Duration;

use ralph_model::Env;
use ralph_model::mask::Mask;
use ralph_model::policy::Policy;
use ralph_model::reply::ReplyForm;
use ralph_model::settings::AgentSpec;
use ralph_model::step::{StepSpec, TurnSpec};

/// The fields that are not described here are those of [`StepSpec`] and [`TurnSpec`].
#[derive(Clone, Debug)]
pub struct Turn {
    pub agent: AgentSpec,
    pub prompt: String,
    pub reply: Option<ReplyForm>,
    pub stall: Duration,
    pub dir: PathBuf,
    pub policy: Policy,
    pub log: PathBuf,
    /// The operator's environment, which the policy takes values from.
    pub env: Env,
    /// The secrets that are kept out of the log and the result.
    pub mask: Mask,
}

impl Turn {
    pub fn new(spec: &StepSpec, turn: &TurnSpec, env: &Env) -> Self {
        Self {
            agent: env.restore_secrets(turn.agent.clone()),
            prompt: turn.prompt.clone(),
            reply: turn.reply,
            stall: turn.stall,
            dir: spec.workspace.clone(),
            policy: spec.policy.clone(),
            log: spec.log.clone(),
            env: env.clone(),
            mask: env.mask(),
        }
    }
}
