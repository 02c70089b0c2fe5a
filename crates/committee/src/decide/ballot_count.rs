//! Taking and counting the ballots of one vote: a blind round, a second on a split, and the decision.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use ralph_model::decision::Decision;
use ralph_model::power::Power;
use ralph_model::reply::BallotReply;
use ralph_model::turn::Outage;
use ralph_model::vote::{Ballot, DecidedBy, Proposal, VoteEntry, VoteOutcome};
use ralph_model::{Member, VoteId, text};
use serde::{Deserialize, Serialize};

use super::alerts::{Cause, Facts};
use super::vote_log;

const REASON_BYTES: usize = 2000;

/// Tells one start of the executor from the next. Only the driver knows that it is a process id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecutorId(pub u32);

/// A vote that is open, or whose decision the executor does not have yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActiveVote {
    pub cause: Cause,
    pub proposal: Proposal,
    /// The vote's entry in the log, which holds the ballots.
    pub entry: VoteEntry,
    pub stage: VoteStage,
    /// The executor that was up when the vote opened. A restart kills no other.
    pub executor: Option<ExecutorId>,
    /// The members whose agents have replied with something that was no clear ballot.
    #[serde(default)]
    pub unclear: BTreeSet<Member>,
    /// How often the committee has been restarted during the vote.
    #[serde(default)]
    pub restarts: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VoteStage {
    Voting {
        round: u8,
        #[serde(rename = "seats")]
        pending: BTreeMap<Member, PendingBallot>,
    },
    /// A restart has passed, and the committee is carrying it out.
    Restarting(Decision),
    Delivering(Decision),
}

/// A member who has yet to vote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingBallot {
    /// The member votes once the run has been measured at or after this time.
    pub from: Timestamp,
    /// How the member's agent failed, if it did. The member then votes by rule.
    #[serde(rename = "excuse")]
    pub agent_error: Option<String>,
    pub outages: u32,
    /// The latest outage, whose end the member waits for.
    #[serde(default)]
    pub outage: Option<Outage>,
}

fn new_round(round: u8, now: Timestamp) -> VoteStage {
    let pending = PendingBallot {
        from: now,
        agent_error: None,
        outages: 0,
        outage: None,
    };
    VoteStage::Voting {
        round,
        pending: Member::ALL.map(|member| (member, pending.clone())).into(),
    }
}

impl ActiveVote {
    pub fn open(
        id: VoteId,
        cause: Cause,
        proposer: &str,
        facts: &Facts,
        executor: Option<ExecutorId>,
    ) -> Self {
        let alert = cause.alert();
        let remedy = alert.remedy(facts);
        let proposal = Proposal {
            id,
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
            stage: new_round(1, facts.now),
            executor,
            unclear: BTreeSet::new(),
            restarts: 0,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, VoteStage::Voting { .. })
    }

    /// Returns whether `other` proposes the same remedy for the same cause.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        let ours = &self.proposal;
        let theirs = &other.proposal;
        let both_pause = matches!(
            (&ours.power, &theirs.power),
            (Power::Pause { .. }, Power::Pause { .. })
        );
        // A detected alert's reason holds its latest measurements, so it is not compared.
        let same_cause = self.entry.trigger == other.entry.trigger
            && (!matches!(self.cause, Cause::Requested(_)) || ours.reason == theirs.reason);
        same_cause && ours.attempt == theirs.attempt && (both_pause || ours.power == theirs.power)
    }

    /// Returns the round, the member and the state of each ballot that is still to come.
    pub fn pending(&self) -> Vec<(u8, Member, &PendingBallot)> {
        let VoteStage::Voting { round, pending } = &self.stage else {
            return Vec::new();
        };
        Vec::from_iter(pending.iter().map(|(member, it)| (*round, *member, it)))
    }

    pub fn pending_mut(&mut self) -> impl Iterator<Item = &mut PendingBallot> {
        let ballots = match &mut self.stage {
            VoteStage::Voting { pending, .. } => Some(pending),
            _ => None,
        };
        ballots.into_iter().flat_map(BTreeMap::values_mut)
    }

    /// Returns who has yet to vote, if `in_round` is the round under way.
    pub fn pending_in(&mut self, in_round: u8) -> Option<&mut BTreeMap<Member, PendingBallot>> {
        match &mut self.stage {
            VoteStage::Voting { round, pending } if *round == in_round => Some(pending),
            _ => None,
        }
    }

    /// Takes a ballot, unless it is late or a member's second.
    pub fn cast(&mut self, member: Member, round: u8, reply: BallotReply, by: DecidedBy) {
        if let Some(pending) = self.pending_in(round)
            && pending.remove(&member).is_some()
        {
            let reason = text::head(reply.reason.trim(), REASON_BYTES).into_owned();
            self.entry.ballots.push(Ballot {
                member,
                round,
                vote: reply.vote,
                reason,
                by,
            });
        }
    }

    /// Closes the vote if the ballots decide it, and otherwise starts the second round once all have voted.
    pub fn count(&mut self, now: Timestamp) {
        let VoteStage::Voting { pending, .. } = &self.stage else {
            return;
        };
        if let Some(decision) = Decision::reach(&self.proposal, &self.entry.ballots, now) {
            self.entry.outcome = decision.outcome();
            self.entry.closed_at = Some(now);
            self.stage = match (decision.outcome(), &self.proposal.power) {
                (VoteOutcome::Passed, Power::Restart) => VoteStage::Restarting(decision),
                _ => VoteStage::Delivering(decision),
            };
        } else if pending.is_empty() {
            self.stage = new_round(2, now);
        }
    }
}
