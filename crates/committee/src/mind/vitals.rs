//! What the watchers measure, and what a series of measurements says about a turn.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::StepId;
use serde::{Deserialize, Serialize};

use crate::time::{after, between};

/// One look at a run.
#[derive(Clone, Debug, Serialize)]
pub struct Vitals {
    /// When the look began, so everything here is at least this fresh.
    pub at: Timestamp,
    /// The agents that are under way, or `None` if the executor did not answer.
    pub turns: Option<BTreeMap<StepId, Reading>>,
    /// The fuller of the project's disk and Ralph's own.
    pub disk: Option<Disk>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Reading {
    pub last_output: Option<Timestamp>,
    /// When the timeout of the tool that the agent is waiting for runs out.
    pub waits_until: Option<Timestamp>,
    /// `None` if the files were not looked at.
    pub last_change: Option<Timestamp>,
    pub repeats: u32,
    /// Since the turn began, ended children included.
    pub cpu: Duration,
    pub rss_bytes: u64,
    pub processes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Disk {
    pub free_bytes: u64,
    pub total_bytes: u64,
}

impl Disk {
    /// How many times over the disk has the room that a run needs.
    pub fn headroom(self) -> u64 {
        let reserve = (self.total_bytes / 20).min(512 << 20);
        self.free_bytes.checked_div(reserve).unwrap_or(u64::MAX)
    }

    pub fn is_nearly_full(self) -> bool {
        self.headroom() == 0
    }

    /// Asks for more than [`Self::is_nearly_full`], so that a run does not flap at the line.
    pub fn has_room(self) -> bool {
        self.headroom() >= 2
    }

    pub fn free_mib(self) -> u64 {
        self.free_bytes >> 20
    }
}

/// A turn's signs of life so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signs {
    /// The last output, file change or moment within a tool's timeout, or when the clock was started.
    pub quiet_since: Timestamp,
    /// CPU time at moments that reach back just beyond one stall.
    cpu: VecDeque<(Timestamp, Duration)>,
}

impl Signs {
    pub fn of_new_turn(start: Timestamp) -> Self {
        Self { quiet_since: start, cpu: [(start, Duration::ZERO)].into() }
    }

    pub fn restart(&mut self, now: Timestamp) {
        *self = Self { quiet_since: now, cpu: VecDeque::new() };
    }

    /// `reading` is `None` for an agent that is starting or being ended, which is no stall.
    pub fn observe(&mut self, at: Timestamp, reading: Option<&Reading>, stall: Duration) {
        let Some(reading) = reading else {
            self.quiet_since = self.quiet_since.max(at);
            return;
        };
        match self.cpu.back() {
            Some(&(last, used)) if used <= reading.cpu => {
                if between(last, at) >= stall / 16 {
                    self.cpu.push_back((at, reading.cpu));
                }
            }
            // With nothing to compare with, or a new tree of processes, the count starts here.
            _ => *self = Self { quiet_since: self.quiet_since.max(at), cpu: [(at, reading.cpu)].into() },
        }
        while self.cpu.get(1).is_some_and(|&(next, _)| after(next, stall) <= at) {
            self.cpu.pop_front();
        }
        let waited = reading.waits_until.map(|until| until.min(at));
        let signs = [reading.last_output, reading.last_change, waited].into_iter().flatten();
        self.quiet_since = signs.fold(self.quiet_since, Timestamp::max);
    }

    /// The share of one core that the turn used over the last stall's length.
    pub fn cpu_share(&self, at: Timestamp, reading: &Reading) -> f64 {
        self.cpu.front().map_or(0.0, |&(from, used)| {
            reading.cpu.saturating_sub(used).div_duration_f64(between(from, at).max(Duration::from_millis(1)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_quiet_only_from_the_end_of_its_tools_timeout() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let reading = Reading { last_output: Some(at(1)), waits_until: Some(at(100)), ..Reading::default() };
        let mut signs = Signs::of_new_turn(at(0));
        let quiet_since = [50, 130, 200].map(|now| {
            signs.observe(at(now), Some(&reading), Duration::from_secs(10));
            signs.quiet_since.as_second()
        });
        assert_eq!(quiet_since, [50, 100, 100]);
    }
}
