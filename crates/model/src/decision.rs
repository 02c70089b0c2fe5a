//! A closed vote, which only the tally can build and which whoever acts on it counts again.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::vote::{Ballot, Choice, Proposal, Tally, VoteOutcome, tally};
use crate::{Member, text};

/// How long after the vote a decision may still be acted on.
const MAX_AGE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    proposal: Proposal,
    ballots: Vec<Ballot>,
    outcome: VoteOutcome,
    at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidDecision {
    #[error("its ballots do not add up to `{0}`")]
    Miscounted(VoteOutcome),
    #[error("it was made at {0} and has expired")]
    Stale(Timestamp),
    #[error("it names no attempt")]
    NoAttempt,
}

impl Decision {
    /// The decision that `ballots` make, or `None` while the vote is still open.
    pub fn reach(proposal: &Proposal, ballots: &[Ballot], now: Timestamp) -> Option<Self> {
        let outcome = outcome_of(ballots)?;
        Some(Self {
            proposal: proposal.clone(),
            ballots: ballots.to_vec(),
            outcome,
            at: now,
        })
    }

    /// Checks a decision that came from elsewhere. That it is used only once is the caller's to check.
    pub fn check(&self, now: Timestamp) -> Result<(), InvalidDecision> {
        if outcome_of(&self.ballots) != Some(self.outcome) {
            Err(InvalidDecision::Miscounted(self.outcome))
        } else if now.duration_since(self.at).abs() > MAX_AGE {
            Err(InvalidDecision::Stale(self.at))
        } else if self.proposal.power.needs_attempt() && self.proposal.attempt.is_none() {
            Err(InvalidDecision::NoAttempt)
        } else {
            Ok(())
        }
    }

    pub fn proposal(&self) -> &Proposal {
        &self.proposal
    }

    pub fn ballots(&self) -> &[Ballot] {
        &self.ballots
    }

    /// The reasons of those who approved in the last round, a line each.
    pub fn reasons_for(&self) -> Vec<String> {
        let last = self.ballots.iter().map(|ballot| ballot.round).max();
        let ballots = self.ballots.iter();
        ballots
            .filter(|it| Some(it.round) == last && it.vote == Choice::Approve)
            .map(|it| {
                format!(
                    "{} voted for that: {}",
                    it.member,
                    text::line(&it.reason, 1_000)
                )
            })
            .collect()
    }

    /// How the vote ended: `Passed`, `Rejected` or `Expired`.
    pub fn outcome(&self) -> VoteOutcome {
        self.outcome
    }
}

fn outcome_of(ballots: &[Ballot]) -> Option<VoteOutcome> {
    let voted_in_round_two = |member| ballots.iter().any(|b| b.member == member && b.round == 2);
    match tally(ballots) {
        Tally::Approved => Some(VoteOutcome::Passed),
        Tally::Rejected => Some(VoteOutcome::Rejected),
        Tally::Split => Member::ALL
            .into_iter()
            .all(voted_in_round_two)
            .then_some(VoteOutcome::Expired),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AttemptId;
    use crate::power::Power;
    use crate::vote::Choice::{Abstain, Approve};
    use crate::vote::tests::ballot;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn kill() -> Proposal {
        let id = "v-1".into();
        let run = "r-1".into();
        let reason = "stalled".into();
        Proposal {
            id,
            run,
            attempt: Some(AttemptId(7)),
            power: Power::Kill,
            reason,
            subject: None,
        }
    }

    fn passed() -> Decision {
        let ballots = [
            ballot(Member::Alpha, 1, Approve),
            ballot(Member::Gamma, 1, Approve),
        ];
        Decision::reach(&kill(), &ballots, NOW).unwrap()
    }

    #[test]
    fn two_approvals_decide_without_the_third() {
        assert_eq!(passed().outcome(), VoteOutcome::Passed);
        assert_eq!(passed().check(NOW), Ok(()));
    }

    #[test]
    fn a_split_expires_only_after_the_second_round() {
        let round = |n| Member::ALL.map(|member| ballot(member, n, Abstain));
        assert_eq!(Decision::reach(&kill(), &round(1), NOW), None);
        let both = [round(1), round(2)].concat();
        assert_eq!(
            Decision::reach(&kill(), &both, NOW).unwrap().outcome(),
            VoteOutcome::Expired
        );
    }

    #[test]
    fn a_forged_or_old_decision_fails_its_check() {
        let alone = Decision {
            ballots: vec![ballot(Member::Alpha, 1, Approve); 2],
            ..passed()
        };
        assert_eq!(
            alone.check(NOW),
            Err(InvalidDecision::Miscounted(VoteOutcome::Passed))
        );
        assert_eq!(
            passed().check(NOW + SignedDuration::from_mins(11)),
            Err(InvalidDecision::Stale(NOW))
        );
        let without_attempt = Decision {
            proposal: Proposal {
                attempt: None,
                ..kill()
            },
            ..passed()
        };
        assert_eq!(without_attempt.check(NOW), Err(InvalidDecision::NoAttempt));
    }
}
