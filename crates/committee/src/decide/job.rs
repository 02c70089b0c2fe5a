//! The jobs that the committee gives its driver, and their reports.

use std::collections::BTreeSet;

use jiff::Timestamp;
use ralph_model::power::Effect;
use ralph_model::reply::{BallotReply, PatrolReply};
use ralph_model::turn::{Outage, Usage};
use ralph_model::{Member, StepId, VoteId};

use super::budget::MemberTurnId;
use super::readings::Measurement;

/// Work on one run. It is listed until its [`JobReport`] arrives, and is cancelled if it leaves the list
/// before.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Measure,
    /// Ask a member's agent for its ballot.
    Ballot {
        vote: VoteId,
        member: Member,
        round: u8,
    },
    /// Ask a member's agent for a patrol.
    Patrol(Member),
    Restart(VoteId),
    /// Send a decision to the executor.
    Deliver(VoteId),
    /// Send the first update in the outbox to the executor.
    SendUpdate,
}

#[derive(Debug)]
pub enum JobReport {
    Measured(Measurement),
    /// What a member's turn has used so far. Its report is still to come.
    Spending {
        member_turn: MemberTurnId,
        usage: Usage,
    },
    /// A member's agent said something that may have been meant as a ballot. Its report is still to come.
    Unclear {
        vote: VoteId,
        member: Member,
    },
    Voted {
        vote: VoteId,
        member: Member,
        round: u8,
        answer: MemberAnswer<BallotReply>,
    },
    Patrolled {
        member: Member,
        answer: MemberAnswer<PatrolReply>,
    },
    Restarted {
        vote: VoteId,
        result: Result<Effect, String>,
    },
    /// `refusal` is the executor's reason for not taking it.
    Delivered {
        vote: VoteId,
        refusal: Option<String>,
    },
    UpdateSent,
}

/// The result of asking a member's agent.
#[derive(Debug)]
pub struct MemberAnswer<T> {
    pub reply: Result<T, NoAnswer>,
    pub usage: Usage,
}

impl<T> MemberAnswer<T> {
    pub fn failed(why: String) -> Self {
        Self {
            reply: Err(NoAnswer::Failed(why)),
            usage: Usage::default(),
        }
    }
}

/// Why a member's agent gave no answer.
#[derive(Debug)]
pub enum NoAnswer {
    Outage(Outage),
    Failed(String),
    /// The answer was no longer needed.
    Cancelled,
}

impl NoAnswer {
    /// Returns what is wrong with the agent, if anything is.
    pub fn fault(&self) -> Option<&str> {
        match self {
            Self::Outage(Outage { message: why, .. }) | Self::Failed(why) => Some(why),
            Self::Cancelled => None,
        }
    }
}

/// What a measurement of a run is to cover.
#[derive(Debug)]
pub struct MeasureSpec {
    pub at: Timestamp,
    /// Whether a vote depends on the measurement, so that files are scanned whatever that costs.
    pub thorough: bool,
    /// The turns whose readings are to say when their files last changed.
    pub check_files: BTreeSet<StepId>,
}
