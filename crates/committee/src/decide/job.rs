//! The jobs that the committee gives its driver, and their reports.

use std::collections::BTreeSet;

use jiff::Timestamp;
use ralph_agent::{Form, lenient};
use ralph_model::power::Effect;
use ralph_model::turn::{Outage, Usage};
use ralph_model::vote::Choice;
use ralph_model::{Member, StepId, StoryId, VoteId};
use serde::{Deserialize, Deserializer};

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
        answer: Answer<BallotReply>,
    },
    Patrolled {
        member: Member,
        answer: Answer<PatrolReply>,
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
pub struct Answer<T> {
    pub reply: Result<T, NoAnswer>,
    pub usage: Usage,
}

impl<T> Answer<T> {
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

/// A member's ballot, as its agent or its rules give it.
#[derive(Debug, Deserialize)]
pub struct BallotReply {
    #[serde(alias = "Vote", alias = "VOTE", deserialize_with = "choice")]
    pub vote: Choice,
    #[serde(
        default,
        alias = "Reason",
        alias = "REASON",
        deserialize_with = "lenient::text"
    )]
    pub reason: String,
}

impl BallotReply {
    pub fn new(vote: Choice, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { vote, reason }
    }

    pub fn approve(reason: impl Into<String>) -> Self {
        Self::new(Choice::Approve, reason)
    }

    pub fn reject(reason: impl Into<String>) -> Self {
        Self::new(Choice::Reject, reason)
    }

    pub fn abstain(reason: impl Into<String>) -> Self {
        Self::new(Choice::Abstain, reason)
    }
}

impl Form for BallotReply {
    const JUDGEMENT: Option<&'static str> = Some("vote");
}

fn choice<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Choice, D::Error> {
    let words = [
        ("approve", Choice::Approve),
        ("reject", Choice::Reject),
        ("abstain", Choice::Abstain),
    ];
    lenient::word(deserializer, &words)
}

#[derive(Debug, Default, Deserialize)]
pub struct PatrolReply {
    #[serde(alias = "Findings", deserialize_with = "lenient::text")]
    pub findings: String,
    pub proposal: Option<PatrolProposal>,
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub guidance: Option<String>,
}

impl Form for PatrolReply {
    const JUDGEMENT: Option<&'static str> = Some("findings");
}

/// A proposal in a member's words, which may make no sense.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct PatrolProposal {
    #[serde(deserialize_with = "lenient::text")]
    pub action: String,
    #[serde(deserialize_with = "lenient::text")]
    pub reason: String,
    pub story: Option<StoryId>,
    /// For `rollback`: a story or commit.
    pub to: Option<String>,
    /// For `repair`.
    pub instructions: Option<String>,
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
