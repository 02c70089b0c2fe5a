//! Keeping a case's waits and due times right when the wall clock jumps.

use jiff::Timestamp;
use ralph_model::power::Power;

use super::{SupervisedRun, Unsaved};
use crate::decide::ballot_count::VoteStage;
use crate::decide::run_view::Phase;
use crate::time::Jump;

impl SupervisedRun {
    /// Every time that a wait is measured from or to must be moved here.
    pub fn shift(&mut self, jump: Jump) {
        self.advanced_at
            .iter_mut()
            .for_each(|time| jump.shift(time));
        self.measurement
            .iter_mut()
            .for_each(|measurement| jump.shift(&mut measurement.at));
        self.backoffs
            .iter_mut()
            .for_each(|backoff| jump.shift(&mut backoff.until));
        self.schedule.shift(jump);
        jump.shift(&mut self.view.remeasure_at);
        for turn in self.view.turns_mut() {
            turn.activity.shift(jump);
            turn.repeat.iter_mut().for_each(|repeat| repeat.shift(jump));
        }
        if let Phase::Paused {
            review_at: Some(due),
            ..
        } = &mut self.view.phase
        {
            jump.shift_due(due);
        }
        for active in &mut self.votes {
            active.cause.alert_mut().shift(jump);
            if let VoteStage::Voting {
                pending_ballots, ..
            } = &mut active.stage
            {
                pending_ballots
                    .values_mut()
                    .for_each(|pending| jump.shift(&mut pending.from));
            }
        }
        self.touch(Unsaved::Decisions);
    }

    /// For a case from the store: the clock may have gone back while the committee was down.
    pub fn reload(&mut self, now: Timestamp) {
        if let Some(stored_at) = self.advanced_at.filter(|stored_at| *stored_at > now) {
            self.shift(Jump {
                from: stored_at,
                to: now,
            });
        }
    }

    /// Brings in due times that are further off than any that could be set now, as a wrong clock leaves them.
    pub(super) fn cap_due_times(&mut self, now: Timestamp) {
        self.advanced_at = Some(now);
        self.schedule.cap(&self.view.settings, now);
        if let Power::Pause {
            review_at: Some(latest),
        } = self.view.pause(now)
            && let Phase::Paused {
                review_at: Some(due),
                ..
            } = &mut self.view.phase
        {
            *due = latest.min(*due);
        }
    }
}
