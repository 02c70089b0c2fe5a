//! Carrying out the committee's decisions and the operator's overrides.

use std::ops::ControlFlow::Continue;

use ralph_model::power::{Authority, Order, Power};
use ralph_model::vote::Proposal;
use ralph_model::{Event, text};

use super::{Request, Rule, Situation, git_hang, powers, record, validate};
use crate::run::{Life, Pending, Run};

/// Every passed vote is an order, and the first order's deed is done.
pub fn carry_out(run: &Run, now: &Situation) -> Rule {
    if let Some(proposal) = run.orders.passed_votes.front() {
        let Proposal {
            id,
            power,
            attempt,
            reason,
            subject,
            ..
        } = proposal.clone();
        return record(Event::OrderAccepted(Order {
            id,
            power,
            attempt,
            by: Authority::Committee,
            reason,
            subject,
        }));
    }
    // An ending run ends first, so that an order finds it either live or ended.
    let Some(pending) = run
        .orders
        .in_hand()
        .filter(|_| !matches!(run.life, Life::Ending(_)))
    else {
        return Continue(());
    };
    match validate::applies(run, &pending.order) {
        Ok(()) => powers::deed(&pending.order.power).carry_out(run, now, pending),
        Err(why) => powers::fail(&pending.order, why),
    }
}

/// An order whose deed is done is confirmed. By now the run has come to rest, if it is to.
pub fn confirm(run: &Run, now: &Situation) -> Rule {
    match run.orders.queue.front() {
        Some(Pending {
            order,
            effect: Some(effect),
            ..
        }) => record(Event::OrderObeyed {
            order: order.id.clone(),
            effect: git_hang::mention(now, effect.clone()),
        }),
        _ => Continue(()),
    }
}

/// The record of a person's order that was not admitted. It may have been refused for its size.
pub fn refusal(
    Request {
        id,
        mut power,
        user,
        reason,
        ..
    }: Request,
    why: &str,
) -> Event {
    const KEPT: usize = 2_000;
    if let Power::Repair { instructions } = &mut power {
        *instructions = text::head(instructions, KEPT).into_owned();
    }
    Event::OrderRefused {
        order: id,
        power,
        user,
        reason: text::line(&reason, KEPT),
        why: text::line(why, KEPT),
    }
}
