//! Telling of votes, orders and guidance.

use ralph_model::Event;
use ralph_model::decision::Decision;
use ralph_model::notes::Note;
use ralph_model::power::{Authority, Order};
use ralph_model::vote::Ballot;

use super::{Narrator, Telling, sentence};

impl Narrator {
    pub(super) fn oversight(&self, event: &Event) -> Option<Telling> {
        match event {
            Event::VoteClosed(decision) => Some(self.vote(decision)),
            Event::OrderObeyed { order, effect } => {
                let order = self.orders.iter().find(|pending| pending.id == *order)?;
                Some(self.order(order, &effect.done))
            }
            Event::OrderFailed { order, why } => {
                let order = self.orders.iter().find(|pending| pending.id == *order)?;
                Some(self.order(order, &format!("it could not be carried out: {why}")))
            }
            Event::GuidanceGiven { by, text } => Some(
                on_behalf_of(by)
                    .weighing(text)
                    .then("The next turns are given this guidance."),
            ),
            Event::RunPaused {
                by: Authority::Executor,
                reason,
                ..
            } => Some(Telling::of(sentence(&format!(
                "the run is paused: {reason}"
            )))),
            _ => None,
        }
    }

    fn vote(&self, decision: &Decision) -> Telling {
        let proposal = decision.proposal();
        let outcome = decision.outcome();
        let cast = |Ballot {
                        member,
                        round,
                        vote,
                        reason,
                        ..
                    }: &Ballot| {
            format!(
                "\n- {member}, round {round}: {vote}. {}",
                ralph_model::text::line(reason, 1_000)
            )
        };
        let ballots: String = decision.ballots().iter().map(cast).collect();
        Telling {
            task: self.target(&proposal.power, proposal.attempt),
            outcome: format!(
                "Vote {} to {}: {outcome}.\n{ballots}",
                proposal.id,
                proposal.power.action()
            ),
            ..on_behalf_of(&Authority::Committee).weighing(&proposal.reason)
        }
    }

    fn order(&self, order: &Order, outcome: &str) -> Telling {
        let choice = order.power.action().to_string();
        let why = order.reason.clone();
        Telling {
            task: self.target(&order.power, order.attempt),
            note: Note {
                choice,
                why,
                ..Note::default()
            },
            outcome: sentence(outcome),
            ..on_behalf_of(&order.by)
        }
    }
}

fn on_behalf_of(by: &Authority) -> Telling {
    let phase = match by {
        Authority::Operator { .. } => "operator",
        Authority::Committee | Authority::Member(_) => "committee",
        Authority::Executor => "run",
    };
    Telling {
        by: Some(by.to_string()),
        ..Telling::default()
    }
    .in_phase(phase)
}
