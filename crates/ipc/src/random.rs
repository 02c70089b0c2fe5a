//! New ids for runs, votes and the queue's items.

use ralph_model::{ItemId, RunId, VoteId};

pub fn run_id() -> RunId {
    format!("r-{:08x}", rand::random::<u32>()).into()
}

pub fn vote_id() -> VoteId {
    VoteId::from_random(rand::random())
}

pub fn item_id() -> ItemId {
    format!("q-{:010x}", rand::random::<u64>() >> 24).into()
}
