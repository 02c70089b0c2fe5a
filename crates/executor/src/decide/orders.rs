//! Carrying out the committee's decisions and the operator's overrides.

use std::ops::ControlFlow::Continue;

use ralph_model::power::{Authority, Order, Power};
use ralph_model::{Event, text};

use super::{Override, Rule, Situation, fail_order, powers, record, validate};
use crate::run::{Lifecycle, PendingOrder, Run};

/// Every passed vote has become an order, and the first order has had its effect.
pub fn carry_out(run: &Run, now: &Situation) -> Rule {
    if let Some(proposal) = run.orders.passed_votes.front().cloned() {
        return record(Event::OrderAccepted(Order {
            id: proposal.id,
            power: proposal.power,
            attempt: proposal.attempt,
            by: Authority::Committee,
            reason: proposal.reason,
            subject: proposal.subject,
            response: None,
        }));
    }
    // An ending run ends first, so that an order finds it either live or ended.
    let is_ending = matches!(run.lifecycle, Lifecycle::Ending(_));
    let Some(pending) = run.orders.current_order().filter(|_| !is_ending) else {
        return Continue(());
    };
    match validate::applies(run, &pending.order) {
        Ok(()) => powers::carry_out(run, now, pending),
        Err(why) => fail_order(&pending.order, &why),
    }
}

/// An order that has had its effect is confirmed. This rule comes after the handover, so a run that
/// was paused or stopped has released its checkout by now.
pub fn confirm(run: &Run, now: &Situation) -> Rule {
    match run.orders.queue.front() {
        Some(PendingOrder {
            order,
            effect: Some(effect),
            ..
        }) => {
            let mut effect = effect.clone();
            if let Some(hang) = &now.hang {
                effect.done += &format!(", and left the checkout as it is: {hang}");
            }
            record(Event::OrderObeyed {
                order: order.id.clone(),
                effect,
            })
        }
        _ => Continue(()),
    }
}

/// The record of a person's order that was refused. Its texts are cut, since their size may be the
/// reason.
pub fn refusal(mut request: Override, why: &str) -> Event {
    const KEPT: usize = 2_000;
    if let Power::Repair { instructions } = &mut request.power {
        *instructions = text::head(instructions, KEPT).into_owned();
    }
    Event::OrderRefused {
        reason: request.logged_reason(),
        order: request.id,
        power: request.power,
        user: request.user,
        why: text::line(why, KEPT),
    }
}
