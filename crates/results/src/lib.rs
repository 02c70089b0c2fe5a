//! Gets the result of each test that a command runs, without changing what the command means.
//!
//! Some runners print their results, and an [`OutputReader`] picks those out of the command's output. Others are asked
//! through the environment to write them to a folder of Ralph's, or leave reports in the project. A [`Collector`]
//! sets that up before the command, and reads it all afterwards.
//!
//! For a command that failed, [`failures()`] picks out what an agent needs of its output.

mod collector;
mod failures;
mod formats;
mod output;
mod pipes;
mod report_files;
mod request;
mod tally;
#[cfg(test)]
mod tests;

pub use collector::Collector;
pub use failures::{failures, first_failure};
pub use output::{OutputReader, is_passing_line};
pub use request::Request;
