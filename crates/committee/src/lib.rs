//! The God Committee: a daemon that watches every run, and may intervene only by two votes out of three.
//!
//! | Module | Its job |
//! |---|---|
//! | `decide` | Decides everything, purely: views of runs, alerts, votes, the patrol calendar |
//! | `driver` | The loop around it, and the sockets |
//! | `watch` | Measures processes, files and disks |
//! | `member` | Asks a member's agent, in a throwaway clone |
//! | `store` | The store: cursor, cases, the vote log, patrol records |

mod decide;
mod driver;
mod member;
mod store;
mod time;
mod watch;

pub use driver::serve;
use ralph_process::blocking;
pub use store::{Archive, Restore};
