//! What a hat loop adds to the work of a lane: letting a turn's events out, and passing them round.

use std::ops::ControlFlow::Continue;

use ralph_model::hats::Signal;
use ralph_model::plan::Subject;
use ralph_model::status::State;
use ralph_model::turn::Step;
use ralph_model::{Event, LaneId, StepId, text};

use super::{Rule, Situation, end, record};
use crate::run::{Run, Stage};

const LANE: LaneId = LaneId::CHECKOUT;

/// Nothing waits to be published, and a finished turn that needs no further check has been handed on.
pub fn advance(run: &Run, now: &Situation) -> Rule {
    let Some((relay, hats)) = run.hats() else {
        return Continue(());
    };
    if let Some((message, fate)) = relay.next_publication(hats) {
        return record(Event::HatPublished { message, fate });
    } else if now.is_busy(LANE) {
        return Continue(());
    }
    match run.work_in(LANE).map(|work| (&work.subject, &work.stage)) {
        Some((Subject::Hat(activation), Stage::Verifying(_))) => match relay.implied(hats) {
            Some(signal) => record(Event::HatEmitted {
                hat: activation.hat.clone(),
                signal,
            }),
            None if relay.needs_gates(hats) => Continue(()),
            None => record(Event::HatHandedOn { lane: LANE }),
        },
        Some((Subject::Hat(_), Stage::Reviewing { .. } | Stage::Committing(_)))
            if !relay.needs_checkpoint() =>
        {
            record(Event::HatHandedOn { lane: LANE })
        }
        None | Some((Subject::Hat(_), Stage::Between)) if run.repairs.is_empty() => {
            let Some(reason) = relay.idleness(run.settings.limits.idle_turns) else {
                return Continue(());
            };
            let setback = run.work_in(LANE).and_then(|work| work.setback.as_ref());
            end(
                State::Limit,
                reason
                    + &setback
                        .map(|setback| format!("; last, {setback}"))
                        .unwrap_or_default(),
            )
        }
        _ => Continue(()),
    }
}

/// The record of what was emitted during the step `turn`, by a process that takes itself for the hat `claimed`.
pub fn admit_signal(
    run: &Run,
    turn: StepId,
    claimed: Option<&str>,
    signal: Signal,
) -> Result<Event, String> {
    let Some((relay, hats)) = run.hats() else {
        return Err(format!(
            "this run has no hats, so nothing listens for events; once the work is done, end your final message with \
             <promise>{}</promise>",
            run.settings.promise
        ));
    };
    let step = run.checkout().and_then(|lane| lane.step.as_ref());
    let is_live = step.is_some_and(|started| started.id == turn && started.step == Step::Hat);
    let Some(hat) = run
        .work_in(LANE)
        .and_then(|work| work.subject.hat())
        .filter(|_| is_live)
    else {
        return Err(
            "only a hat can emit, during its own turn; a gate, a hook or a judge cannot".to_owned(),
        );
    };
    if let Some(claimed) = claimed.filter(|claimed| *claimed != hat) {
        let shown = text::line(claimed, 64);
        let cause = match hats.all().any(|known| known.id == claimed) {
            true => format!("it is not the turn of `{shown}`"),
            false => format!("there is no hat `{shown}`"),
        };
        return Err(format!(
            "{cause}; this turn is that of `{hat}`, so leave RALPH_HAT as it was"
        ));
    }
    relay.admit(hats, &signal)?;
    Ok(Event::HatEmitted {
        hat: hat.to_owned(),
        signal,
    })
}
