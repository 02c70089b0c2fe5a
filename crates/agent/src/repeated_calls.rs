//! Counting how often an agent has made the same call and got the same result.

use std::collections::VecDeque;

use jiff::Timestamp;
use ralph_model::step::RepeatedCall;

use crate::event::{Call, Fingerprint};

/// Calls that may await their results at once. Some never get one.
const OPEN_CALLS: usize = 256;

#[derive(Default)]
pub struct RepeatCounter {
    open: VecDeque<Call>,
    streak: Option<(Fingerprint, RepeatedCall)>,
}

impl RepeatCounter {
    pub fn called(&mut self, call: Call) {
        if self.open.len() == OPEN_CALLS {
            self.open.pop_front();
        }
        self.open.push_back(call);
    }

    pub fn returned(&mut self, id: &str, output: Fingerprint, now: Timestamp) {
        let at = self.open.iter().rposition(|call| call.id == id);
        let Some(call) = at.and_then(|at| self.open.remove(at)) else {
            self.streak = None;
            return;
        };
        let pair = Fingerprint::of((call.input, output));
        match &mut self.streak {
            Some((last, repeat)) if *last == pair => repeat.times = repeat.times.saturating_add(1),
            streak => {
                let first = RepeatedCall {
                    call: call.label,
                    times: 1,
                    since: now,
                };
                *streak = Some((pair, first));
            }
        }
    }

    pub fn current(&self) -> Option<&RepeatedCall> {
        let (_, repeat) = self.streak.as_ref()?;
        (repeat.times > 1).then_some(repeat)
    }
}
