//! The procedure of one vote: a blind round, a second on a split, and a decision that only the tally makes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use ralph_ipc::random;
use ralph_model::decision::Decision;
use ralph_model::power::Power;
use ralph_model::revisions::Change;
use ralph_model::turn::Outage;
use ralph_model::vote::{Ballot, Choice, Outcome, Proposal, Voice, VoteEntry};
use ralph_model::{Member, text};
use serde::{Deserialize, Serialize};

use super::alerts::{Cause, Facts};
use super::run_view::RunView;
use super::vote_log;

const REASON_BYTES: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActiveVote {
    pub cause: Cause,
    pub proposal: Proposal,
    /// Its line in the vote log, which holds the ballots.
    pub entry: VoteEntry,
    pub stage: VoteStage,
    /// The executor that was up when the question was asked. A restart ends no other.
    pub executor: Option<u32>,
    /// The members whose agents have replied with something that was no clear ballot.
    #[serde(default)]
    pub unclear: BTreeSet<Member>,
    /// How often the committee has been restarted since.
    #[serde(default)]
    pub restarts: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VoteStage {
    /// `seats` are the members who have yet to vote in this round.
    Voting {
        round: u8,
        #[serde(rename = "seats")]
        pending_ballots: BTreeMap<Member, PendingBallot>,
    },
    /// A restart has passed, and the committee is carrying it out.
    Restarting(Decision),
    Delivering(Decision),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingBallot {
    /// The member votes once the run has been measured at or after this time.
    pub from: Timestamp,
    /// Why its agent is not being asked.
    #[serde(rename = "excuse")]
    pub agent_error: Option<String>,
    pub outages: u32,
    /// The latest of those, for whose end the member waits.
    #[serde(default)]
    pub outage: Option<Outage>,
}

fn round(round: u8, now: Timestamp) -> VoteStage {
    let pending_ballots = Member::ALL.map(|member| {
        (
            member,
            PendingBallot {
                from: now,
                agent_error: None,
                outages: 0,
                outage: None,
            },
        )
    });
    VoteStage::Voting {
        round,
        pending_ballots: pending_ballots.into(),
    }
}

impl ActiveVote {
    pub fn open(cause: Cause, proposer: &str, facts: &Facts, executor: Option<u32>) -> Self {
        let alert = cause.alert();
        let remedy = alert.remedy(facts);
        let proposal = Proposal {
            id: random::vote_id(),
            run: facts.view.run.clone(),
            attempt: alert.attempt(),
            power: remedy.power,
            reason: remedy.reason,
            subject: Some(alert.subject(facts.view)),
        };
        let mut entry = vote_log::entry(&proposal, facts.now, proposer, alert.trigger());
        entry.evidence = remedy.evidence.as_object().cloned().unwrap_or_default();
        entry.evidence.retain(|_, value| !value.is_null());
        Self {
            cause,
            proposal,
            entry,
            stage: round(1, facts.now),
            executor,
            unclear: BTreeSet::new(),
            restarts: 0,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, VoteStage::Voting { .. })
    }

    /// What has happened to its subject since the members were asked.
    pub fn change(&self, view: &RunView) -> Option<Change> {
        let Proposal {
            subject,
            power,
            attempt,
            ..
        } = &self.proposal;
        view.revisions
            .check(subject.as_ref()?, power, *attempt)
            .err()
    }

    /// Whether `other` would put the same question: the same remedy for the same cause.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        let ours = &self.proposal;
        let theirs = &other.proposal;
        let both_pause = matches!(
            (&ours.power, &theirs.power),
            (Power::Pause { .. }, Power::Pause { .. })
        );
        // A watcher's reason holds its latest measurements.
        let same_cause = self.entry.trigger == other.entry.trigger
            && (!matches!(self.cause, Cause::RequestedAction(_)) || ours.reason == theirs.reason);
        same_cause && ours.attempt == theirs.attempt && (both_pause || ours.power == theirs.power)
    }

    /// Who has yet to vote, and in which round.
    pub fn pending_ballots(&self) -> impl Iterator<Item = (u8, Member, &PendingBallot)> {
        let voting = match &self.stage {
            VoteStage::Voting {
                round,
                pending_ballots,
            } => Some((*round, pending_ballots)),
            VoteStage::Restarting(_) | VoteStage::Delivering(_) => None,
        };
        voting.into_iter().flat_map(|(round, pending_ballots)| {
            pending_ballots
                .iter()
                .map(move |(m, pending)| (round, *m, pending))
        })
    }

    /// The seat of a member who has yet to vote in `round`, if that is the round under way.
    pub fn pending_ballot(&mut self, member: Member, in_round: u8) -> Option<&mut PendingBallot> {
        match &mut self.stage {
            VoteStage::Voting {
                round,
                pending_ballots,
            } if *round == in_round => pending_ballots.get_mut(&member),
            _ => None,
        }
    }

    /// Takes a ballot, unless it is late or a member's second.
    pub fn cast(
        &mut self,
        member: Member,
        in_round: u8,
        (vote, reason): (Choice, String),
        by: Voice,
    ) {
        if let VoteStage::Voting {
            round,
            pending_ballots,
        } = &mut self.stage
            && *round == in_round
            && pending_ballots.remove(&member).is_some()
        {
            let reason = text::head(reason.trim(), REASON_BYTES).into_owned();
            self.entry.ballots.push(Ballot {
                member,
                round: in_round,
                vote,
                reason,
                by,
            });
        }
    }

    /// Closes the vote if the ballots decide it, and otherwise starts the second round once all have spoken.
    pub fn count(&mut self, now: Timestamp) {
        let VoteStage::Voting {
            pending_ballots, ..
        } = &self.stage
        else {
            return;
        };
        if let Some(decision) = Decision::reach(&self.proposal, &self.entry.ballots, now) {
            self.entry.outcome = decision.outcome();
            self.entry.closed_at = Some(now);
            self.stage = match (decision.outcome(), &self.proposal.power) {
                (Outcome::Passed, Power::Restart) => VoteStage::Restarting(decision),
                _ => VoteStage::Delivering(decision),
            };
        } else if pending_ballots.is_empty() {
            self.stage = round(2, now);
        }
    }
}
