//! A run from start to end: its stories or task, its limits, and what it records.

mod budgets;
mod inbox;
mod limits;
mod memory;
mod outages;
mod parallel;
mod report;
mod roles;
mod shared_limits;
mod stories;
mod stories_and_diff;
mod task_loops;
mod thought_log;
mod train;
mod until;
mod unusual_text;
