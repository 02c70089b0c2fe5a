//! When a member goes by rule, and how. Rules stand in for an agent that is silent, never for one that has spoken.

use jiff::Timestamp;
use ralph_model::vote::{Choice, Voice};
use ralph_model::{Member, VoteId};

use super::{Context, SupervisedRun, Unsaved};
use crate::decide::ballot_count::ActiveVote;

impl SupervisedRun {
    /// Whether it is time for `member` to vote on `vote`, or else to patrol, by rule. An agent that the budget is
    /// cutting short may yet have answered, so that is waited for.
    pub(super) fn goes_by_rule(
        &self,
        member: Member,
        vote: Option<&VoteId>,
        agent_error: Option<&String>,
        from: Timestamp,
    ) -> bool {
        let is_running = self
            .view
            .budget
            .member_turns()
            .any(|turn| turn.member == member && turn.vote.as_ref() == vote);
        !self.has_agent(member, agent_error)
            && self.was_measured_since(from)
            && (agent_error.is_some() || !is_running)
    }

    /// Why a member that has an agent goes by rule.
    pub(super) fn why_by_rule(&self, member: Member, given: Option<&String>) -> Option<String> {
        given.cloned().or_else(|| {
            self.view
                .settings
                .members
                .get(&member)
                .and(self.out_of_budget())
        })
    }

    /// The member's agent has said something about `vote` that could not be read as a ballot.
    pub(super) fn note_unclear_reply(&mut self, vote: &VoteId, member: Member) {
        if let Some(active) = self
            .votes
            .iter_mut()
            .find(|active| active.proposal.id == *vote)
        {
            active.unclear.insert(member);
            self.touch(Unsaved::Decisions);
        }
    }

    pub(super) fn ballot_by_rule(
        &self,
        active: &ActiveVote,
        member: Member,
        agent_error: Option<&String>,
        cx: &Context,
    ) -> (Choice, String) {
        let own = active
            .entry
            .ballots
            .iter()
            .find(|ballot| ballot.member == member && ballot.by == Voice::Agent);
        let abstain = |why: &str| {
            (
                Choice::Abstain,
                format!("{why}, and rules do not overrule it"),
            )
        };
        let (vote, mut reason) = match (
            own.map(|first| first.vote),
            active.cause.alert().rule_ballot(&self.facts(cx)),
        ) {
            (Some(first @ (Choice::Reject | Choice::Abstain)), _) => {
                (first, "its ballot of the first round stands".to_owned())
            }
            _ if active.unclear.contains(&member) => abstain("its reply could not be read"),
            // An approval is not repeated for it, since the others' reasons might have changed its mind.
            (Some(Choice::Approve), (Choice::Reject, _)) => {
                abstain("it approved in the first round")
            }
            (_, by_rule) => by_rule,
        };
        reason.extend(
            self.why_by_rule(member, agent_error)
                .map(|why| format!(" (its agent gave no ballot: {why})")),
        );
        (vote, reason)
    }
}
