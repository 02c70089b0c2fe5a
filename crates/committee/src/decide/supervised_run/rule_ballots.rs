//! When a member votes by rule, and how. Rules never overrule what the member's agent has said.

use jiff::Timestamp;
use ralph_model::reply::BallotReply;
use ralph_model::vote::{Choice, DecidedBy};
use ralph_model::{Member, VoteId};

use super::{Context, SupervisedRun};
use crate::decide::ballot_count::ActiveVote;

impl SupervisedRun {
    /// Returns whether `member` is now to vote on `vote`, or else to patrol, by rule. A turn that is being
    /// cancelled for the budget may still answer, so its end is waited for.
    pub(super) fn goes_by_rule(
        &self,
        member: Member,
        vote: Option<&VoteId>,
        agent_error: Option<&String>,
        from: Timestamp,
    ) -> bool {
        let mut running = self.view.budget.member_turns();
        let is_running = running.any(|turn| turn.member == member && turn.vote.as_ref() == vote);
        !self.has_agent(member, agent_error)
            && self.was_measured_since(from)
            && (agent_error.is_some() || !is_running)
    }

    /// Returns why a member that has an agent goes by rule.
    pub(super) fn why_by_rule(
        &self,
        member: Member,
        agent_error: Option<&String>,
    ) -> Option<String> {
        let has_agent = self.view.settings.members.contains_key(&member);
        let out_of_budget = || self.out_of_budget().filter(|_| has_agent);
        agent_error.cloned().or_else(out_of_budget)
    }

    /// Records that the member's agent gave a reply on `vote` that could not be read as a ballot.
    pub(super) fn note_unclear_reply(&mut self, vote: &VoteId, member: Member) {
        if let Some(index) = self.position(vote) {
            self.votes[index].unclear.insert(member);
            self.must_save();
        }
    }

    pub(super) fn ballot_by_rule(
        &self,
        active: &ActiveVote,
        member: Member,
        agent_error: Option<&String>,
        cx: &Context,
    ) -> BallotReply {
        let mut ballots = active.entry.ballots.iter();
        let own = ballots.find(|ballot| ballot.member == member && ballot.by == DecidedBy::Agent);
        let by_rule = active.cause.alert().rule_ballot(&self.facts(cx));
        let abstain = |why| BallotReply::abstain(format!("{why}, and rules do not overrule it"));
        let mut ballot = match own.map(|first| first.vote) {
            Some(first @ (Choice::Reject | Choice::Abstain)) => {
                BallotReply::new(first, "its ballot of the first round stands")
            }
            _ if active.unclear.contains(&member) => abstain("its reply could not be read"),
            // An approval is not carried over, since the others' reasons might have changed the member's mind.
            Some(Choice::Approve) if by_rule.vote == Choice::Reject => {
                abstain("it approved in the first round")
            }
            _ => by_rule,
        };
        if let Some(why) = self.why_by_rule(member, agent_error) {
            ballot.reason += &format!(" (its agent gave no ballot: {why})");
        }
        ballot
    }
}
