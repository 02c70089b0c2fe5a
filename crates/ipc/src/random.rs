//! New ids for runs and votes.

use ralph_model::{RunId, VoteId};

pub fn run_id() -> RunId {
    format!("r-{:08x}", rand::random::<u32>()).into()
}

pub fn vote_id() -> VoteId {
    VoteId::from_random(rand::random())
}
