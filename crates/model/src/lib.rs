//! Ralph's data: ids, events, settings, plans, votes and steps.
//!
//! Everything that derives `Serialize` here is stored or sent, so a field may be added (with a
//! default) but never renamed.

// A new event or power must be classified before it compiles.
#![deny(clippy::wildcard_enum_match_arm)]

pub mod accounts;
mod agent;
pub mod billing;
pub mod decision;
pub mod event;
pub mod failure;
pub mod final_review;
pub mod finish;
pub mod fit;
pub mod fleet;
pub mod forge;
pub mod goal;
pub mod guidance;
pub mod hats;
pub mod hooks;
pub mod hosts;
pub mod ids;
pub mod mask;
pub mod memory;
pub mod need;
pub mod notes;
pub mod notify;
pub mod operator_env;
pub mod plan;
pub mod planning;
pub mod policy;
pub mod power;
pub mod quantity;
pub mod query;
pub mod queue;
pub mod reply;
pub mod revisions;
pub mod sandbox;
pub mod secrets;
pub mod settings;
pub mod standing_guidance;
pub mod status;
pub mod step;
pub mod subject;
pub mod test_results;
pub mod text;
pub mod trailers;
pub mod train;
pub mod tree;
pub mod turn;
pub mod verify;
pub mod vote;
pub mod when;
pub mod work;

pub use event::{Event, Record};
pub use ids::{AttemptId, GuidanceId, ItemId, LaneId, Member, Oid, RunId, StepId, StoryId, VoteId};
pub use operator_env::Env;
pub use settings::Settings;
