//! How Ralph's processes reach each other: the socket, its requests and the state folder.

pub mod alarm;
pub mod daemon;
pub mod home;
pub mod keys;
pub mod member_turn;
pub mod random;
pub mod request;
pub mod socket;

pub use home::{DaemonKind, Home};
