//! What the mind wants done, and what comes back.

use jiff::Timestamp;
use ralph_agent::{Form, lenient};
use ralph_model::power::Effect;
use ralph_model::turn::{Outage, Usage};
use ralph_model::vote::Choice;
use ralph_model::{Member, StoryId, VoteId};
use serde::{Deserialize, Deserializer};

use super::budget::MemberTurnId;
use super::readings::Measurement;

/// Work on one run. It is wanted until its [`JobReport`] is in, and called off if it stops being wanted before.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Measure,
    /// Ask a member's agent.
    Ballot {
        vote: VoteId,
        member: Member,
        round: u8,
    },
    /// Send a member's agent to look around.
    Patrol(Member),
    Restart(VoteId),
    /// Hand a decision to the executor.
    Deliver(VoteId),
    /// Hand the executor the first thing in the outbox.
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

/// What came of asking a member's agent.
#[derive(Debug)]
pub struct Answer<T> {
    pub reply: Result<T, NoAnswer>,
    pub usage: Usage,
}

#[derive(Debug)]
pub enum NoAnswer {
    Outage(Outage),
    Failed(String),
    /// Its answer was no longer wanted.
    Cancelled,
}

impl NoAnswer {
    /// What is wrong with the agent, if anything is.
    pub fn fault(&self) -> Option<&str> {
        match self {
            Self::Outage(Outage { message: why, .. }) | Self::Failed(why) => Some(why),
            Self::Cancelled => None,
        }
    }
}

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

/// What a look at a run is to cover.
#[derive(Clone, Copy, Debug)]
pub struct MeasureSpec {
    pub at: Timestamp,
    /// Something turns on it, so the files are looked at whatever that costs.
    pub thorough: bool,
}
