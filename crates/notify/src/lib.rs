//! Notices: what a person is told of a run, and how it reaches them. Nothing here can touch a run.
//!
//! | Module | Its job |
//! |---|---|
//! | `notice` | Picks the records that a person should hear of, and words them. Pure |
//! | `webhook` | Each service's request, and what its answer means. Pure |
//! | `send` | One try at one target, and when to try again |
//! | `mailbox` | A run's targets, and how far each has been told, on disk |
//! | `lookout` | Notices that the other daemon is missing, which no journal records |
//! | [`http`] | One POST, whose errors never hold its address |

mod delivery_state;
pub mod http;
mod notice;
mod peer_down;
mod send;
mod webhook;

pub use delivery_state::{Audience, Mailbox, save};
pub use notice::{Kind, Notice, Sieve, wanted};
pub use peer_down::look_out;
pub use send::{Failure, Tries};
