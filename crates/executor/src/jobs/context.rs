//! The parts that a job may be given. Each job takes only those that it uses.
//!
//! | Part | Lets a job |
//! |---|---|
//! | [`RunFacts`] | Read the run's origin and settings, and find its files in the state folder |
//! | [`LaneHandle`] | Use git in one lane's folder, through its [`Workdir`] |
//! | [`RecordedPlan`] | Compare the plan's files with what the journal says |
//! | [`StepHandle`] | Notice a cancellation, and report events before it ends |
//! | [`Runner`] | Start programs, with the operator's environment |
//!
//! All are cheap to clone, so that blocking work can take them along.

mod lane;
mod recorded_plan;
mod run_facts;
mod runner;
mod step;

pub use self::lane::{LaneHandle, SharedWorkdir, Workdir};
pub use self::recorded_plan::RecordedPlan;
pub use self::run_facts::RunFacts;
pub use self::runner::{PassesOn, Remote, Runner, waive_refusals};
pub use self::step::{EventSender, StepHandle, notice, notices};
