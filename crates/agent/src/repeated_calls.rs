//! Counting how often an agent has made the same call and got the same result.

use std::collections::VecDeque;

use jiff::Timestamp;
use ralph_model::step::RepeatedCall;

use crate::event::{Call, Fingerprint};

/// Calls that may await their results at once. Some never get one.
const OPEN_CALLS: usize = 256;

#[derive(Default)]
pub struct Repeats {
    open: VecDeque<Call>,
    streak: Option<(Fingerprint, RepeatedCall)>,
}

impl Repeats {
    pub fn called(&mut self, call: Call) {
        if self.open.len() == OPEN_CALLS {
            self.open.pop_front();
        }
        self.open.push_back(call);
    }

    pub fn returned(&mut self, id: &str, output: Fingerprint, now: Timestamp) {
        let Some(call) = self
            .open
            .iter()
            .rposition(|call| call.id == id)
            .and_then(|at| self.open.remove(at))
        else {
            self.streak = None;
            return;
        };
        let pair = Fingerprint::of((call.input, output));
        match &mut self.streak {
            Some((last, repeat)) if *last == pair => repeat.times = repeat.times.saturating_add(1),
            streak => {
                *streak = Some((
                    pair,
                    RepeatedCall {
                        call: call.label,
                        times: 1,
                        since: now,
                    },
                ))
            }
        }
    }

    pub fn current(&self) -> Option<&RepeatedCall> {
        self.streak
            .as_ref()
            .map(|(_, repeat)| repeat)
            .filter(|repeat| repeat.times > 1)
    }
}
