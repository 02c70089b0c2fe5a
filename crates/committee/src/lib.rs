//! The God Committee: a daemon that watches every run, and may intervene only by two votes out of three.
//!
//! | Module | Its job |
//! |---|---|
//! | `decide` | Every decision, with no I/O: views of runs, alerts, votes, the patrol schedule |
//! | `driver` | The loop around `decide`, its jobs, and the sockets |
//! | `watch` | Measures processes, files and disks |
//! | `member` | Asks a member's agent, in a throwaway clone |
//! | `preview` | Writes a member's prompt for `ralph prompt` |
//! | `store` | Keeps the cursor, the supervised runs, the vote log and the patrols' records |

mod decide;
mod driver;
mod member;
mod preview;
mod store;
mod time;
mod watch;

pub use driver::serve;
pub use preview::{Previewed, preview};
pub use store::{Archive, Restore};
