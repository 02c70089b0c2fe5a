//! The orders that a run has been given, and how far each has come.

use std::collections::{BTreeSet, VecDeque};

use ralph_model::goal::Goal;
use ralph_model::power::{Authority, Effect, Order, OrderCheck, Power};
use ralph_model::revisions::Revisions;
use ralph_model::vote::{Proposal, VoteOutcome, VoteWait};
use ralph_model::{Event, Record, VoteId};
use serde::{Deserialize, Serialize};

use super::order_effect::effect_of;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Orders {
    /// Passed votes that have yet to become orders.
    pub passed_votes: VecDeque<Proposal>,
    /// The accepted orders, which are carried out one at a time, from the front.
    pub queue: VecDeque<PendingOrder>,
    /// Every vote that has closed, so that none is used twice.
    pub used: BTreeSet<VoteId>,
    /// What the subjects of orders are checked against.
    pub revisions: Revisions,
    /// The vote that the committee cannot end for now.
    pub wait: Option<VoteWait>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingOrder {
    pub order: Order,
    /// For `resume`: whether the configuration has been read again.
    pub configured: bool,
    /// What the order's latest check found.
    pub clearance: Option<OrderCheck>,
    /// Set by the event that carries the order out, so that a crash can neither repeat nor lose it.
    pub effect: Option<Effect>,
}

impl PendingOrder {
    /// Moves the order's subject on with the run, except past changes that the order did not cause.
    /// Carrying out an order first ends turns, records their work and blocks stories, and none of
    /// that makes it an order about something else.
    fn keep_subject_current(&mut self, record: &Record, before: &Revisions) {
        let Order {
            subject: Some(subject),
            power,
            attempt,
            by,
            ..
        } = &mut self.order
        else {
            return;
        };
        let is_foreign = match &record.event {
            // A commit that is under way cannot be cancelled.
            Event::WorkAccepted { .. } => true,
            // No member has seen a person's edits.
            Event::CheckoutAdopted { .. }
            | Event::PlanChanged { .. }
            | Event::PlanEdited(_)
            | Event::PlanRead(_) => *by == Authority::Committee,
            _ => false,
        };
        if !is_foreign && before.check(subject, power, *attempt).is_ok() {
            subject.seq = record.seq;
        }
    }
}

impl Orders {
    pub fn new(goal: &Goal) -> Self {
        Self {
            revisions: Revisions::new(goal),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.passed_votes.is_empty() && self.queue.is_empty()
    }

    /// The order that is being carried out, unless it has had its effect already.
    pub fn current_order(&self) -> Option<&PendingOrder> {
        self.queue
            .front()
            .filter(|pending| pending.effect.is_none())
    }

    pub fn apply(&mut self, record: &Record) {
        if let Some(pending) = self.queue.front_mut() {
            pending.keep_subject_current(record, &self.revisions);
        }
        self.revisions.apply(record);
        let event = &record.event;
        match event {
            Event::VoteWaiting { wait } => self.wait.clone_from(wait),
            Event::VoteClosed(decision) => {
                let proposal = decision.proposal();
                self.wait.take_if(|wait| wait.vote == proposal.id);
                let fresh = self.used.insert(proposal.id.clone());
                // The committee has carried out a restart itself by the time that it is recorded.
                if fresh
                    && decision.outcome() == VoteOutcome::Passed
                    && proposal.power != Power::Restart
                {
                    self.passed_votes.push_back(proposal.clone());
                }
            }
            Event::OrderAccepted(order) => {
                self.passed_votes.retain(|proposal| proposal.id != order.id);
                self.queue.push_back(PendingOrder {
                    order: order.clone(),
                    configured: false,
                    clearance: None,
                    effect: None,
                });
            }
            Event::OrderObeyed { order, .. } | Event::OrderFailed { order, .. } => {
                self.queue.retain(|pending| pending.order.id != *order);
            }
            _ if let Some(pending) = self.queue.front_mut()
                && pending.effect.is_none() =>
            {
                pending.configured |= matches!(event, Event::RunConfigured { .. });
                if let Event::OrderChecked { clearance, .. } = event {
                    pending.clearance = Some(clearance.clone());
                }
                pending.effect = effect_of(&pending.order, event, &record.run);
            }
            _ => {}
        }
    }
}
