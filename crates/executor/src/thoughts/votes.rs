//! Entries about votes, orders and guidance.

use ralph_model::decision::Decision;
use ralph_model::power::Authority;
use ralph_model::{Event, VoteId, text};

use super::{Narrator, ThoughtDraft, sentence};

impl Narrator {
    pub(super) fn describe_intervention(&self, event: &Event) -> Option<ThoughtDraft> {
        match event {
            Event::VoteClosed(decision) => Some(self.vote(decision)),
            Event::OrderObeyed { order, effect } => self.order(order, &effect.done),
            Event::OrderFailed { order, why } => {
                self.order(order, &format!("it could not be carried out: {why}"))
            }
            // An order's entry has its reason already.
            Event::GuidanceGiven(guidance) if guidance.order.is_none() => Some(
                on_behalf_of(&guidance.by)
                    .weighing(&guidance.text)
                    .then("The next turns are given this guidance."),
            ),
            Event::RunPaused { by, reason, .. } if *by == Authority::Executor => {
                let outcome = sentence(&format!("the run is paused: {reason}"));
                Some(ThoughtDraft::of(outcome))
            }
            _ => None,
        }
    }

    fn vote(&self, decision: &Decision) -> ThoughtDraft {
        let proposal = decision.proposal();
        let outcome = decision.outcome();
        let mut ballots = String::new();
        for ballot in decision.ballots() {
            let reason = text::line(&ballot.reason, 1_000);
            ballots += &format!(
                "\n- {}, round {}: {}. {reason}",
                ballot.member, ballot.round, ballot.vote
            );
        }
        let action = proposal.power.action();
        ThoughtDraft {
            task: self.target(&proposal.power, proposal.attempt),
            outcome: format!("Vote {} to {action}: {outcome}.\n{ballots}", proposal.id),
            ..on_behalf_of(&Authority::Committee).weighing(&proposal.reason)
        }
    }

    fn order(&self, id: &VoteId, outcome: &str) -> Option<ThoughtDraft> {
        let order = self.orders.iter().find(|pending| pending.id == *id)?;
        Some(ThoughtDraft {
            task: self.target(&order.power, order.attempt),
            note: ThoughtDraft::choosing(order.power.action().name(), &order.reason).note,
            outcome: sentence(outcome),
            ..on_behalf_of(&order.by)
        })
    }
}

fn on_behalf_of(by: &Authority) -> ThoughtDraft {
    let phase = match by {
        Authority::Operator { .. } => "operator",
        Authority::Committee | Authority::Member(_) => "committee",
        Authority::Executor => "run",
    };
    ThoughtDraft {
        by: Some(by.to_string()),
        ..ThoughtDraft::default()
    }
    .in_phase(phase)
}
