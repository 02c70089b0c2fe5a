//! Proposals, ballots and the tally.
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::power::{Action, Effect, Power, ResponseKind, RollbackTarget};
use crate::subject::VoteSubject;
use crate::{AttemptId, Member, RunId, StoryId, VoteId, text};

/// How many members must agree. There is no smaller quorum, in any emergency.
pub const QUORUM: usize = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub id: VoteId,
    pub run: RunId,
    /// The attempt that it is about, for a power that needs one.
    pub attempt: Option<AttemptId>,
    pub power: Power,
    pub reason: String,
    /// `None` in a proposal that was stored before votes had subjects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<VoteSubject>,
}

impl Proposal {
    /// Whether this is the vote that `attempt` is held for.
    pub fn decides_hold_of(&self, attempt: AttemptId) -> bool {
        self.attempt == Some(attempt)
            && self.power
                == Power::Rollback {
                    to: RollbackTarget::Attempt,
                }
            && self.subject.as_ref().is_none_or(VoteSubject::is_hold)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Choice {
    Approve,
    Reject,
    Abstain,
}

/// Whether a member's agent decided, or its rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecidedBy {
    Agent,
    Rules,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    pub member: Member,
    /// Round 1 is blind; in round 2 each member has read the others' reasons.
    pub round: u8,
    pub vote: Choice,
    pub reason: String,
    pub by: DecidedBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tally {
    Approved,
    Rejected,
    /// No two members agree, so far.
    Split,
}

/// Counts one round's ballots. Only a member's first counts; abstention and absence count for nothing.
fn tally_round(ballots: &[Ballot], round: u8) -> Tally {
    let choice_of = |member| {
        ballots
            .iter()
            .find(|b| b.member == member && b.round == round)
            .map(|b| b.vote)
    };
    let has_quorum = |choice| {
        Member::ALL
            .into_iter()
            .filter(|&m| choice_of(m) == Some(choice))
            .count()
            >= QUORUM
    };
    if has_quorum(Choice::Approve) {
        Tally::Approved
    } else if has_quorum(Choice::Reject) {
        Tally::Rejected
    } else {
        Tally::Split
    }
}

/// Counts a whole vote: the first round that agrees settles it, and rounds are never mixed.
pub fn tally(ballots: &[Ballot]) -> Tally {
    match tally_round(ballots, 1) {
        Tally::Split => tally_round(ballots, 2),
        settled @ (Tally::Approved | Tally::Rejected) => settled,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum VoteOutcome {
    Open,
    Passed,
    Rejected,
    Expired,
    Withdrawn,
    Override,
}

impl FromStr for VoteOutcome {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        text::parse_name(name, Self::VARIANTS, "outcome")
    }
}

/// A vote that cannot end for now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[display("vote {vote} on `{action}` waits for {reason}")]
pub struct VoteWait {
    pub vote: VoteId,
    pub action: Action,
    /// What it waits for, on one line.
    pub reason: String,
}

/// One line of the vote log, as `ralph votes --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VoteEntry {
    pub id: VoteId,
    pub at: Timestamp,
    pub run: RunId,
    pub story: Option<StoryId>,
    /// What the members were shown. An override has one only if it came with what the person saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<VoteSubject>,
    pub action: Action,
    pub power: Power,
    /// Set if the power resumes a run that waits for a response to its plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<ResponseKind>,
    /// A watcher, a member or a user.
    pub proposer: String,
    /// What raised the question, such as `stall`, `patrol` or `operator`.
    pub trigger: String,
    pub reason: String,
    pub evidence: serde_json::Map<String, serde_json::Value>,
    pub ballots: Vec<Ballot>,
    pub outcome: VoteOutcome,
    pub closed_at: Option<Timestamp>,
    /// Whether the power was confirmed to have taken effect.
    pub applied: bool,
    pub effect: Option<Effect>,
    /// Why it was withdrawn, or not applied.
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VoteFilter {
    pub id: Option<VoteId>,
    /// `None` matches every run.
    pub runs: Option<Vec<RunId>>,
    pub action: Option<Action>,
    pub outcome: Option<VoteOutcome>,
    pub since: Option<Timestamp>,
}

impl VoteFilter {
    pub fn admits(&self, entry: &VoteEntry) -> bool {
        self.id.as_ref().is_none_or(|id| *id == entry.id)
            && self
                .runs
                .as_ref()
                .is_none_or(|runs| runs.contains(&entry.run))
            && self.action.is_none_or(|action| action == entry.action)
            && self.outcome.is_none_or(|outcome| outcome == entry.outcome)
            && self.since.is_none_or(|since| since <= entry.at)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn ballot(member: Member, round: u8, vote: Choice) -> Ballot {
        Ballot {
            member,
            round,
            vote,
            reason: String::new(),
            by: DecidedBy::Rules,
        }
    }

    /// All 64 ways in which three members can approve, reject, abstain or stay away.
    fn every_round(round: u8) -> impl Iterator<Item = Vec<Ballot>> {
        const STANCES: [Option<Choice>; 4] = [
            Some(Choice::Approve),
            Some(Choice::Reject),
            Some(Choice::Abstain),
            None,
        ];
        (0..64).map(move |n: usize| {
            let stances = [n % 4, n / 4 % 4, n / 16].map(|digit| STANCES[digit]);
            Member::ALL
                .into_iter()
                .zip(stances)
                .filter_map(|(m, s)| Some(ballot(m, round, s?)))
                .collect()
        })
    }

    fn expected(round: &[Ballot]) -> Tally {
        let votes = |choice| round.iter().filter(|b| b.vote == choice).count();
        match (votes(Choice::Approve), votes(Choice::Reject)) {
            (2 | 3, _) => Tally::Approved,
            (_, 2 | 3) => Tally::Rejected,
            _ => Tally::Split,
        }
    }

    #[test]
    fn ten_of_the_64_rounds_approve_and_ten_reject() {
        let rounds = |result| {
            every_round(1)
                .filter(|round| tally(round) == result)
                .count()
        };
        assert_eq!(
            [Tally::Approved, Tally::Rejected, Tally::Split].map(rounds),
            [10, 10, 44]
        );
    }

    #[test]
    fn over_every_pair_of_rounds_the_first_to_agree_decides() {
        for first in every_round(1) {
            for second in every_round(2) {
                let result = match expected(&first) {
                    Tally::Split => expected(&second),
                    settled @ (Tally::Approved | Tally::Rejected) => settled,
                };
                assert_eq!(tally(&[first.clone(), second].concat()), result);
            }
        }
    }

    #[test]
    fn a_member_who_votes_twice_counts_once() {
        assert_eq!(
            tally(&vec![ballot(Member::Alpha, 1, Choice::Approve); 3]),
            Tally::Split
        );
    }

    #[test]
    fn a_strangers_ballot_cannot_be_read() {
        let json = r#"{"member":"delta","round":1,"vote":"approve","reason":"","by":"agent"}"#;
        assert!(serde_json::from_str::<Ballot>(json).is_err());
        assert!(serde_json::from_str::<Ballot>(&json.replace("delta", "beta")).is_ok());
    }
}
