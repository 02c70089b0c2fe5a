//! When the members read the whole branch. The committee holds the review, and the run waits for it.

use std::ops::ControlFlow::Continue;

use ralph_model::final_review::{DisputedProposal, MAX_ROUNDS, ReviewRound};
use ralph_model::status::RunState;
use ralph_model::{Event, Member};

use super::{Rule, Situation, limits, record, wait};
use crate::run::Run;

fn is_on(run: &Run) -> bool {
    // The members have read the work of a run that is being finished.
    let is_new_work = run.workflow.finishing().is_none();
    (is_new_work && run.settings.committee.has_final_review()) || run.workflow.review().is_some()
}

/// No round is under way. So the branch stays as the members see it, and their repairs wait until all are voted on.
pub fn is_over(run: &Run) -> Rule {
    let Some((_, tip)) = &run.final_review.open else {
        return Continue(());
    };
    let has_moved = run.checkout().is_some_and(|checkout| checkout.base != *tip);
    if has_moved || !is_on(run) || !run.workflow.wants(&[], 1).is_empty() {
        return record(Event::FinalReviewCancelled {});
    }
    wait()
}

/// The members have read all the work of a run that is about to end in `state`.
pub fn covers_all_work(run: &Run, now: &Situation, state: RunState) -> Rule {
    let review = &run.final_review;
    let is_due =
        review.has_unread_work && is_on(run) && matches!(state, RunState::Done | RunState::Blocked);
    let asked_for = run.workflow.review().map(|review| &review.tip);
    let tip = run.checkout().map(|checkout| &checkout.base).or(asked_for);
    let Some((base, tip)) = review.base.clone().zip(tip.cloned()).filter(|_| is_due) else {
        return Continue(());
    };
    limits::day(run, now)?;
    let round = review.rounds + 1;
    record(Event::FinalReviewBegun(ReviewRound {
        round,
        base,
        tip,
        may_repair: round < MAX_ROUNDS && !run.workflow.only_reads(),
    }))
}

/// The record of the end of the round that the record `begun` began.
pub fn validate_review_end(
    run: &Run,
    begun: u64,
    readers: Vec<Member>,
    disputed: Vec<DisputedProposal>,
) -> Result<Event, String> {
    if run
        .final_review
        .open
        .as_ref()
        .is_none_or(|(seq, _)| *seq != begun)
    {
        return Err("that round of the final review is over already".to_owned());
    }
    Ok(Event::FinalReviewEnded { readers, disputed })
}
