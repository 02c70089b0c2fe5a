//! Runs a step on this machine: one turn of any coding agent, or one of the user's commands. See [`run_step`].
//!
//! An *adapter* knows one agent: its command line, and what each line of its output means. The *driver* starts any
//! of them in a contained process tree. The *output reader* feeds the output to a *transcript*, which keeps the log,
//! the readings and the final message. A turn with no result is then classified as the work's failure or an outage.
//!
//! An agent's own files are read only for who pays ([`payer`]) and for what it has spent.

mod adapter;
mod ask;
mod billing;
mod claim;
mod command;
mod confine;
mod driver;
mod event;
mod failed_output;
pub mod hidden_files;
mod json_lines;
mod json_reply;
mod launch;
mod masker;
mod outage;
mod output_reader;
mod plain_output;
mod prepare;
mod probe;
mod prompt_files;
mod refusals;
mod repeated_calls;
mod session_files;
mod step;
#[cfg(test)]
mod testing;
mod tokens;
mod tool_timeouts;
mod transcript;
mod turn;
mod usage;

pub use billing::payer;
pub use claim::{Claim, claim, summary, whole_message};
pub use command::{HEADING_MARK, last_output};
pub use failed_output::{failures_in, first_failure_in};
pub use outage::retry_at;
pub use probe::probe;
pub use refusals::Traces;
pub use step::run_step;
