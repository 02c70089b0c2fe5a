//! The wait of a run that may start no agent's turn.

use jiff::Timestamp;
use ralph_model::Event;

use super::{Rule, Situation, record, wait_while};
use crate::run::{Run, Waiting};

/// Returns the wait on record, unless its time has come or its cause may have gone.
pub fn current<'a>(run: &'a Run, now: &Situation) -> Option<&'a Waiting> {
    let waiting = run.outages.waiting.as_ref()?;
    let agents = run.settings.uses().map(|(_, agent)| agent);
    let mut lifts = agents.filter_map(|agent| now.usage_limits.lifted_by(agent));
    let is_over = now.time >= waiting.until
        || run.settings.limits.has_until_passed(now.time)
        || (waiting.day_spent && now.day_spent.is_none())
        || lifts.any(|seq| seq > waiting.seq);
    (!is_over).then_some(waiting)
}

/// A wait that ends by `until` is on record. Lanes may be waiting for different things, and the run's wait is the
/// shortest of theirs.
pub fn announce<T>(
    run: &Run,
    now: &Situation,
    reason: String,
    until: Timestamp,
    needs_person: bool,
) -> Rule<T> {
    wait_while(current(run, now).is_some_and(|it| it.until <= until))?;
    record(Event::RunWaiting {
        reason,
        until,
        needs_person,
        day_spent: now.day_spent.is_some(),
    })
}
