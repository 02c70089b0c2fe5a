//! One turn of any coding agent, as one stream of events and one outcome.
//!
//! An *adapter* knows one agent: its command line, and what each line of its output means. The *driver* runs
//! any of them in a contained process tree and feeds what it hears to a *transcript*, which keeps the log, the
//! [`Pulse`] and the final message. A turn with no result is then classified as the work's failure or as an outage.
//!
//! Only the driver, its listener, the ACP client and [`probe`] deal with processes. An agent's own files are read
//! only for who pays ([`payer`]) and for what it has spent.

mod adapter;
mod ask;
mod attachment;
mod billing;
mod claim;
mod driver;
mod event;
mod launch;
mod lines;
mod listener;
mod masker;
mod meter;
mod outage;
mod output;
mod pattern;
mod prepare;
mod probe;
mod repeat;
#[cfg(test)]
mod testing;
mod transcript;
mod waits;

use std::path::PathBuf;
use std::time::Duration;

pub use ask::{Answer, Form, ask, lenient};
pub use billing::payer;
pub use claim::{Claim, claim, summary};
pub use driver::run;
use jiff::Timestamp;
pub use outage::retry_at;
pub use probe::probe;
use ralph_model::Env;
use ralph_model::mask::Mask;
use ralph_model::policy::Policy;
use ralph_model::settings::AgentSpec;
use ralph_model::turn::{Allowance, Outage, Usage};
pub use repeat::Repeat;

/// One start of an agent, with a fresh context.
#[derive(Clone, Debug)]
pub struct Turn {
    pub agent: AgentSpec,
    pub prompt: String,
    pub dir: PathBuf,
    /// The operator's environment, which the policy takes values from.
    pub env: Env,
    pub policy: Policy,
    /// The secrets that are kept out of its log and its report.
    pub mask: Mask,
    /// How long a silence the committee ends. If it ends one in which no model had answered, the agent is out.
    pub stall: Duration,
    /// Appended to.
    pub log: PathBuf,
}

/// The signs of life of a turn in flight.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pulse {
    /// A CLI's retry notices are not output.
    pub last_output: Option<Timestamp>,
    /// Present while the latest tool call and its result are the same as the pair before.
    pub repeat: Option<Repeat>,
    /// When the timeout of the tool or background command that it is waiting for runs out.
    pub waits_until: Option<Timestamp>,
    /// The final event has been seen, and the agent is being ended.
    pub finished: bool,
    /// So far, with any earlier asking.
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub ending: Ending,
    /// As far as the agent told, however the turn ended.
    pub usage: Usage,
    pub allowance: Option<Allowance>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Finished {
        /// The last 256 KiB of the final message.
        message: String,
    },
    /// A failure that counts against the work.
    Failed {
        reason: String,
    },
    Out(Outage),
    TimedOut,
    Cancelled,
}
