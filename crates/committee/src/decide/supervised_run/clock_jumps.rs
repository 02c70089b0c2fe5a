//! Keeping a run's waits and due times right when the wall clock jumps.

use jiff::Timestamp;

use super::SupervisedRun;

use crate::decide::run_view::RunPhase;
use crate::time::Jump;

impl SupervisedRun {
    /// Follows a jump of the clock. Every time that a wait is measured from or to must be moved here.
    pub fn shift(&mut self, jump: Jump) {
        let times = self
            .advanced_at
            .iter_mut()
            .chain(self.measurement.as_mut().map(|it| &mut it.at))
            .chain(self.backoffs.iter_mut().map(|it| &mut it.until));
        times.for_each(|time| jump.shift(time));
        self.schedule.shift(jump);
        jump.shift(&mut self.view.remeasure_at);
        for turn in self.view.turns_mut() {
            turn.activity.shift(jump);
            turn.repeat.iter_mut().for_each(|repeat| repeat.shift(jump));
        }
        if let Some(due) = self.review_at_mut() {
            jump.shift_due(due);
        }
        for active in &mut self.votes {
            active.cause.shift(jump);
            for pending in active.pending_mut() {
                jump.shift(&mut pending.from);
            }
        }
        self.must_save();
    }

    /// Follows a clock that was set back while the committee was down.
    pub fn follow_clock_set_back(&mut self, now: Timestamp) {
        if let Some(from) = self.advanced_at.filter(|stored| *stored > now) {
            self.shift(Jump { from, to: now });
        }
    }

    /// Brings forward due times that are later than any that could be set now, as a wrong clock leaves them.
    pub(super) fn cap_due_times(&mut self, now: Timestamp) {
        self.advanced_at = Some(now);
        self.schedule.cap(&self.view.settings, now);
        let latest = self.view.review_time(now);
        if let Some(due) = self.review_at_mut() {
            *due = latest.min(*due);
        }
    }

    fn review_at_mut(&mut self) -> Option<&mut Timestamp> {
        match &mut self.view.phase {
            RunPhase::Paused { review_at, .. } => review_at.as_mut(),
            _ => None,
        }
    }
}
