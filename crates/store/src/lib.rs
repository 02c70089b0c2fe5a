//! A durable, ordered, typed log on sled, with tables beside it.
//!
//! Every call blocks. A write is safe once [`Store::sync`] has returned. After a crash, what survives
//! is a prefix of all writes, in order, across the log and the tables. A store that is damaged, or
//! that a newer release wrote, is refused. What an older release wrote is [migrated](migrate).

mod digest;
mod engine;
mod error;
mod folder;
mod inspect;
mod keys;
mod migrations;
mod segment;
mod session;
mod store;
mod streams;
mod table;
mod values;

pub use digest::read_digest;
pub use error::Error;
pub use folder::last_sync;
pub use migrations::{FORMAT, Place, migrate};
pub use store::Store;
pub use table::Table;
