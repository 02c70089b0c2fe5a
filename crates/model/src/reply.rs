//! The JSON objects that agents are asked to reply with.
//!
//! A turn's spec names one by its [`ReplyForm`], so whichever machine runs the turn can tell whether the agent has
//! answered, and ask again if not.

mod lenient;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::vote::Choice;
use crate::{StoryId, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplyForm {
    Review,
    Approaches,
    Ranking,
    PlanReview,
    Planning,
    Ballot,
    Patrol,
}

impl ReplyForm {
    /// Whether `json` is a reply of this form.
    pub fn accepts(self, json: &str) -> bool {
        fn parses<T: JsonReply>(json: &str) -> bool {
            serde_json::from_str::<T>(json).is_ok()
        }
        match self {
            Self::Review => parses::<ReviewReply>(json),
            Self::Approaches => parses::<ApproachesReply>(json),
            Self::Ranking => parses::<RankingReply>(json),
            Self::PlanReview => parses::<PlanReviewReply>(json),
            Self::Planning => parses::<PlanningReply>(json),
            Self::Ballot => parses::<BallotReply>(json),
            Self::Patrol => parses::<PatrolReply>(json),
        }
    }

    /// The key under which the reply judges an implementer's work, if it does. The implementer may have planted
    /// a reply of that form, so one that is also in a file or in a tool's output is taken for a quotation.
    pub fn judgement_key(self) -> Option<&'static str> {
        match self {
            Self::Review => Some("verdict"),
            Self::Ranking => Some("ranking"),
            Self::Planning => Some("criteria"),
            Self::Ballot => Some("vote"),
            Self::Patrol => Some("findings"),
            Self::Approaches | Self::PlanReview => None,
        }
    }
}

/// The type that replies of one form are parsed into.
pub trait JsonReply: DeserializeOwned + Send + 'static {
    const FORM: ReplyForm;
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct ReviewReply {
    #[serde(alias = "Verdict", alias = "VERDICT", deserialize_with = "is_pass")]
    pub verdict: bool,
    #[serde(default, alias = "Reason", alias = "REASON")]
    #[serde(deserialize_with = "lenient::text")]
    pub reason: String,
    #[serde(default, alias = "Concerns", alias = "CONCERNS")]
    #[serde(deserialize_with = "lenient::texts")]
    pub concerns: Vec<String>,
}

impl JsonReply for ReviewReply {
    const FORM: ReplyForm = ReplyForm::Review;
}

/// Returns the concerns of a reviewer or a member as they are stored: a line each, and no more than ten.
pub fn bounded_concerns(concerns: &[String]) -> Vec<String> {
    const MOST: usize = 10;
    let mut kept = Vec::from_iter(concerns.iter().take(MOST).map(|it| text::line(it, 1_000)));
    if let more @ 1.. = concerns.len().saturating_sub(MOST) {
        kept.push(format!("{more} more, which `ralph logs` has"));
    }
    kept
}

fn is_pass<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    lenient::word(deserializer, &[("pass", true), ("fail", false)])
}

#[derive(Deserialize)]
pub struct ApproachesReply {
    pub approaches: Vec<String>,
}

impl JsonReply for ApproachesReply {
    const FORM: ReplyForm = ReplyForm::Approaches;
}

#[derive(Deserialize)]
pub struct RankingReply {
    pub ranking: Vec<String>,
    #[serde(default, deserialize_with = "lenient::text")]
    pub reason: String,
}

impl JsonReply for RankingReply {
    const FORM: ReplyForm = ReplyForm::Ranking;
}

#[derive(Deserialize)]
pub struct PlanReviewReply {
    /// The changes are parsed afterwards, so that the agent can be told what is wrong with one.
    pub changes: Vec<Value>,
}

impl JsonReply for PlanReviewReply {
    const FORM: ReplyForm = ReplyForm::PlanReview;
}

/// An object that is meant as a planning agent's answer, rather than one that is part of it or mentioned after it.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct PlanningReply(pub Value);

impl JsonReply for PlanningReply {
    const FORM: ReplyForm = ReplyForm::Planning;
}

impl TryFrom<Value> for PlanningReply {
    type Error = &'static str;

    fn try_from(object: Value) -> Result<Self, Self::Error> {
        let keys = [
            "questions",
            "milestones",
            "userStories",
            "changes",
            "criteria",
            "unchanged",
        ];
        let is_answer = keys.iter().any(|key| object.get(key).is_some());
        is_answer.then_some(Self(object)).ok_or("no answer")
    }
}

/// A member's ballot, as its agent or its rules give it.
#[derive(Debug, Deserialize)]
pub struct BallotReply {
    #[serde(alias = "Vote", alias = "VOTE", deserialize_with = "choice")]
    pub vote: Choice,
    #[serde(default, alias = "Reason", alias = "REASON")]
    #[serde(deserialize_with = "lenient::text")]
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

impl JsonReply for BallotReply {
    const FORM: ReplyForm = ReplyForm::Ballot;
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
    /// What a person should check, in a final review.
    #[serde(default, deserialize_with = "lenient::texts")]
    pub concerns: Vec<String>,
    pub proposal: Option<PatrolProposal>,
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub guidance: Option<String>,
}

impl JsonReply for PatrolReply {
    const FORM: ReplyForm = ReplyForm::Patrol;
}

/// A proposal in a member's words, which has not been checked yet.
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
