//! The committee: its alerts, members and votes, and the overrides that need no vote.

mod accepting;
mod alerts;
mod answers;
mod branch_review;
mod final_review;
mod members;
mod overrides;
mod votes;
