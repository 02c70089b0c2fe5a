//! When the members read the whole branch. The committee holds the review, and the run waits for it.

use std::ops::ControlFlow::Continue;

use ralph_model::Event;
use ralph_model::final_review::{DisputedProposal, MAX_ROUNDS, ReviewRound};
use ralph_model::status::RunState;

use super::{Rule, record, wait_while};
use crate::run::Run;

/// No round is under way. So the branch stays as the members see it, and their repairs wait until all are voted on.
pub fn is_over(run: &Run) -> Rule {
    wait_while(run.final_review.open.is_some() && run.settings.committee.has_final_review())
}

/// The members have read all the work of a run that is about to end in `state`.
pub fn covers_all_work(run: &Run, state: RunState) -> Rule {
    let review = &run.final_review;
    let is_due = review.has_unread_work
        && run.settings.committee.has_final_review()
        && matches!(state, RunState::Done | RunState::Blocked);
    let Some((base, checkout)) = review.base.clone().zip(run.checkout()).filter(|_| is_due) else {
        return Continue(());
    };
    let round = review.rounds + 1;
    record(Event::FinalReviewBegun(ReviewRound {
        round,
        base,
        tip: checkout.base.clone(),
        may_repair: round < MAX_ROUNDS,
    }))
}

/// The record of the end of the round that the record `begun` began.
pub fn validate_review_end(
    run: &Run,
    begun: u64,
    disputed: Vec<DisputedProposal>,
) -> Result<Event, String> {
    if run.final_review.open != Some(begun) {
        return Err("that round of the final review is over already".to_owned());
    }
    Ok(Event::FinalReviewEnded { disputed })
}
