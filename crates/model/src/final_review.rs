//! The committee's review of a whole branch, before its run ends.

use serde::{Deserialize, Serialize};

use crate::{Member, Oid};

/// How often the members read the branch before a run ends. What they ask for in the last round goes to a person.
pub const MAX_ROUNDS: u32 = 3;

/// What `ralph review` is asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewRequest {
    /// A branch, or any other name of a commit.
    pub branch: String,
    /// What it is to be merged into. By default that is the project's trunk.
    pub base: Option<String>,
    /// Whether repairs are voted on and made.
    pub fix: bool,
}

/// The goal of a run that only holds a final review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BranchReview {
    pub branch: String,
    pub base_name: String,
    /// The commit at which the branch left `base_name`.
    pub base: Oid,
    pub tip: Oid,
    pub fix: bool,
    /// What the branch sets out to do, as far as its commits and its task file say.
    pub purpose: String,
}

/// One reading of the branch, from the commit `base` to `tip`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewRound {
    /// It counts from 1 each time that the run is started or resumed from its end.
    pub round: u32,
    pub base: Oid,
    pub tip: Oid,
    /// Whether a proposed repair goes to a vote.
    pub may_repair: bool,
}

/// A repair that a member has asked for, and that no vote has settled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DisputedProposal {
    pub member: Member,
    pub reason: String,
    pub instructions: String,
    /// Why it is unsettled.
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FinalReviewStatus {
    /// The number of the latest round.
    pub rounds: u32,
    /// Whether that round is under way.
    pub open: bool,
}
