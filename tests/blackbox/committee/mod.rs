//! The committee: its alerts, members and votes, and the overrides that need no vote.

mod alerts;
mod members;
mod overrides;
mod votes;
