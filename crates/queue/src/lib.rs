//! Ralph's queue: work that waits for its turn, its time or its issue, and the way from a done run to its base.
//!
//! Each module uses only those above it in this table. The first four do no I/O and read no clock.
//!
//! | Module | Its job |
//! |---|---|
//! | `schedule` | Says when a cron line is next due |
//! | `item` | Has the data that is stored |
//! | `texts` | Words the tasks that come from a forge, and the comments that go to it |
//! | `decide` | Picks the one next action, and says what a job's outcome or an order changes |
//! | `store` | Keeps the items, and the environments that they were added with |
//! | `executor` | Names what the queue needs from the daemon that it lives in |
//! | `jobs` | Does one thing to a run or a forge. Each is safe to repeat |
//! | `driver` | Stores each change, syncs, and only then starts a job |
//! | `handle` | Checks a request, and passes it to the driver |

mod decide;
mod driver;
mod executor;
mod handle;
mod item;
mod jobs;
mod schedule;
mod store;
mod texts;

pub use driver::Driver;
pub use executor::{Executor, Limits};
pub use handle::Queue;
pub use jobs::forge_settings;
pub use schedule::Schedule;
pub use store::{stored_finish, stored_status};
pub use texts::issue_task;
