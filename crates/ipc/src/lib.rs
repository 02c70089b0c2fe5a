//! The words that Ralph's processes share, and the socket that carries them.
//!
//! The executor and the committee know each other only through this crate. Everything that derives
//! `Serialize` here is stored or sent, so a field may be added (with a default) but never renamed.

pub mod billing;
pub mod daemon;
pub mod decision;
pub mod env;
pub mod event;
pub mod hats;
pub mod home;
pub mod hooks;
pub mod ids;
pub mod inquiry;
pub mod keys;
pub mod mask;
pub mod member_turn;
pub mod notes;
pub mod notify;
pub mod owner;
pub mod plan;
pub mod planning;
pub mod power;
mod protocol;
pub mod request;
pub mod settings;
pub mod socket;
pub mod status;
pub mod subject;
pub mod text;
pub mod turn;
pub mod verify;
pub mod vote;

pub use env::Env;
pub use event::{Event, Record};
pub use home::{Home, Role};
pub use ids::{AttemptId, LaneId, Member, Oid, RunId, StepId, StoryId, VoteId};
pub use settings::Settings;
