//! Running the gates before any work, and ending a run whose gates no turn can fix.

use std::ops::ControlFlow::Continue;

use ralph_model::failure::{Failure, FailureOwner};
use ralph_model::status::RunState;
use ralph_model::verify::{CommandFailure, Symptom};
use ralph_model::{LaneId, text};

use super::{Job, Rule, Situation, Slot, end, start, wait, wait_while};
use crate::run::{Baseline, RedState, Run};

/// The baseline allows new work to begin.
pub fn allows_work(run: &Run, now: &Situation, all_free: bool) -> Rule {
    let when_free = |rule| if all_free { rule } else { wait() };
    let measure = || {
        // What a finishing run measures is a replay, which holds no unchecked turn.
        let before_any_turn = run.spent.turns == 0 || run.workflow.finishing().is_some();
        let job = Job::Baseline { before_any_turn };
        start(Slot::Lane(LaneId::CHECKOUT), job)
    };
    match &run.baseline {
        Baseline::Due | Baseline::Suspect(_) if run.settings.gates.is_empty() => Continue(()),
        Baseline::Due if all_free && run.workflow.may_touch_code() => measure(),
        Baseline::Due => wait_while(now.is_busy(LaneId::CHECKOUT)),
        Baseline::Suspect(_) => when_free(measure()),
        Baseline::Red { failure, .. } if run.baseline.owner() == FailureOwner::Setup => {
            let reason = format!("gate {failure} before any work: {}", setup_remedy(failure));
            when_free(end(RunState::Failed, reason))
        }
        Baseline::Red { failure, .. } if failure.was_red_before => Continue(()),
        Baseline::Red { failure, state, .. } if run.repairs.is_empty() => {
            let how = match state {
                RedState::StillRed | RedState::Fixable => return Continue(()),
                RedState::NotFixed => "before any work, and the first story did not fix it",
                RedState::Broken => "without the blocked story's work too, so no story can pass",
            };
            let remedy = match run.origin.options.worktree {
                true => {
                    "if it passes in your checkout, give the worktree what it lacks with `copy` or `setup`"
                }
                false => "fix that, or change the gate",
            };
            let reason = format!("gate {failure} {how}; {remedy}");
            when_free(end(RunState::Blocked, reason))
        }
        _ => Continue(()),
    }
}

fn setup_remedy(failure: &CommandFailure) -> String {
    match &failure.symptom {
        Some(Symptom::NotInstalled { program }) => {
            format!("`{program}` is not on the PATH; install it, or change the gate in ralph.yml")
        }
        _ => "it may be waiting for input or for changes; make it end, or raise its `timeout`. If \
              the work is to fix a test that hangs, put `timeout 5m` before the command"
            .to_owned(),
    }
}

/// Why a task gets no further turn, if its claims keep failing just as the gates did before it
/// began.
pub fn task_cannot_fix(run: &Run) -> Option<String> {
    let Baseline::Red {
        failure, as_before, ..
    } = &run.baseline
    else {
        return None;
    };
    let claim = Failure::Claim {
        as_before: *as_before,
        attempts: run.settings.limits.attempts,
    };
    (claim.owner() == FailureOwner::Setup).then(|| {
        let claims = text::count(*as_before as usize, "claim", "claims in a row");
        format!(
            "gate {failure} for {claims}, just as it did before the first turn; fix that, or change the gate"
        )
    })
}
