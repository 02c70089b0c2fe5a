//! A closed vote, which only the tally can build and which whoever acts on it counts again.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Member;
use crate::vote::{Ballot, Outcome, Proposal, Tally, tally};

/// How long after the vote a decision may still be acted on.
const MAX_AGE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    proposal: Proposal,
    ballots: Vec<Ballot>,
    outcome: Outcome,
    at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("its ballots do not add up to `{0}`")]
    Miscounted(Outcome),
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
    pub fn check(&self, now: Timestamp) -> Result<(), Invalid> {
        if outcome_of(&self.ballots) != Some(self.outcome) {
            Err(Invalid::Miscounted(self.outcome))
        } else if now.duration_since(self.at).abs() > MAX_AGE {
            Err(Invalid::Stale(self.at))
        } else if self.proposal.power.needs_attempt() && self.proposal.attempt.is_none() {
            Err(Invalid::NoAttempt)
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

    /// How the vote ended: `Passed`, `Rejected` or `Expired`.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }
}

fn outcome_of(ballots: &[Ballot]) -> Option<Outcome> {
    let voted_in_round_two = |member| ballots.iter().any(|b| b.member == member && b.round == 2);
    match tally(ballots) {
        Tally::Approved => Some(Outcome::Passed),
        Tally::Rejected => Some(Outcome::Rejected),
        Tally::Split => Member::ALL
            .into_iter()
            .all(voted_in_round_two)
            .then_some(Outcome::Expired),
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
        assert_eq!(passed().outcome(), Outcome::Passed);
        assert_eq!(passed().check(NOW), Ok(()));
    }

    #[test]
    fn a_split_expires_only_after_the_second_round() {
        let round = |n| Member::ALL.map(|member| ballot(member, n, Abstain));
        assert_eq!(Decision::reach(&kill(), &round(1), NOW), None);
        let both = [round(1), round(2)].concat();
        assert_eq!(
            Decision::reach(&kill(), &both, NOW).unwrap().outcome(),
            Outcome::Expired
        );
    }

    #[test]
    fn a_forged_or_old_decision_fails_its_check() {
        let alone = Decision {
            ballots: vec![ballot(Member::Alpha, 1, Approve); 2],
            ..passed()
        };
        assert_eq!(alone.check(NOW), Err(Invalid::Miscounted(Outcome::Passed)));
        assert_eq!(
            passed().check(NOW + SignedDuration::from_mins(11)),
            Err(Invalid::Stale(NOW))
        );
        let without_attempt = Decision {
            proposal: Proposal {
                attempt: None,
                ..kill()
            },
            ..passed()
        };
        assert_eq!(without_attempt.check(NOW), Err(Invalid::NoAttempt));
    }
}
