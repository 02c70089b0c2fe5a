//! Notices, which report a run's events to the user, and Ralph's one HTTP client. Nothing here can change a run.
//!
//! | Module | Its job |
//! |---|---|
//! | `notice` | Selects the records that become notices, and words them. Pure |
//! | `webhook` | Builds each service's request, and reads its response. Pure |
//! | `send` | Sends a notice to one target, and decides when to retry |
//! | `delivery_state` | Stores a run's targets, and how far delivery to each has got |
//! | `peer_down` | Reports that the other daemon is down, which no journal records |
//! | [`http`] | One request, whose errors never hold its address |

mod delivery_state;
mod error;
pub mod http;
mod notice;
mod peer_down;
mod send;
mod webhook;

pub use delivery_state::{DeliveryState, Recipients};
pub use error::SendError;
pub use notice::{Notice, NoticeFilter, questions_and_approvals};
pub use peer_down::report_peer_down;
pub use send::Retries;
