//! What the watchers measure, and what a series of measurements says about a turn.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::StepId;
use serde::{Deserialize, Serialize};

use crate::time::{Jump, after, between};

/// One look at a run.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// When the look began, so everything here is at least this fresh.
    pub at: Timestamp,
    /// The agents that are under way, or `None` if the executor did not answer.
    pub turns: Option<BTreeMap<StepId, Reading>>,
    /// The fuller of the project's disk and Ralph's own.
    pub disk: Option<Disk>,
}

/// Its times are stamps of other clocks, which [`ActivityHistory`] puts on the committee's.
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
pub struct ActivityHistory {
    /// The last output, file change or moment within a tool's timeout, or when the clock was started.
    pub quiet_since: Timestamp,
    /// CPU time at moments that reach back just beyond one stall.
    cpu: VecDeque<(Timestamp, Duration)>,
    #[serde(default)]
    stamps: Stamps,
}

/// The latest stamps in a turn's readings. A stamp that differs from the last proves activity, whatever it says.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Stamps {
    output: Option<Seen>,
    change: Option<Seen>,
    wait: Option<Seen>,
    /// The clock has jumped during the turn, so even a stamp with none before it may be wrong.
    has_jumped: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Seen {
    stamp: Timestamp,
    /// What it stands for on the committee's clock.
    at: Timestamp,
    /// The latest look that showed it.
    checked: Timestamp,
}

impl Stamps {
    fn observe(&mut self, now: Timestamp, reading: &Reading) {
        let has_jumped = self.has_jumped;
        // A new stamp is believed if it lies between this look and the last, and otherwise stands for now.
        let see = |last: Option<Seen>, stamp: Timestamp| {
            let at = match last {
                Some(last) if last.stamp == stamp => last.at,
                Some(last) if stamp < last.checked => now,
                None if has_jumped => now,
                _ => stamp.min(now),
            };
            Seen {
                stamp,
                at,
                checked: now,
            }
        };
        self.output = reading
            .last_output
            .map(|stamp| see(self.output, stamp))
            .or(self.output);
        self.change = reading
            .last_change
            .map(|stamp| see(self.change, stamp))
            .or(self.change);
        self.wait = reading.waits_until.map(|stamp| {
            self.wait
                .filter(|last| last.stamp == stamp)
                .unwrap_or_else(|| {
                    // The call is output, so one clock stamped both.
                    let at = self
                        .output
                        .map_or(stamp, |call| after(call.at, between(call.stamp, stamp)));
                    Seen {
                        stamp,
                        at,
                        checked: now,
                    }
                })
        });
    }

    fn shift(&mut self, jump: Jump) {
        self.has_jumped = true;
        for seen in [&mut self.output, &mut self.change, &mut self.wait]
            .into_iter()
            .flatten()
        {
            jump.shift(&mut seen.at);
            jump.shift(&mut seen.checked);
        }
    }
}

impl ActivityHistory {
    pub fn of_new_turn(start: Timestamp) -> Self {
        Self {
            quiet_since: start,
            cpu: [(start, Duration::ZERO)].into(),
            stamps: Stamps::default(),
        }
    }

    pub fn restart(&mut self, now: Timestamp) {
        self.quiet_since = now;
        self.cpu.clear();
    }

    pub fn shift(&mut self, jump: Jump) {
        jump.shift(&mut self.quiet_since);
        self.cpu.iter_mut().for_each(|(at, _)| jump.shift(at));
        self.stamps.shift(jump);
    }

    pub fn last_output(&self) -> Option<Timestamp> {
        self.stamps.output.map(|seen| seen.at)
    }

    /// When the timeout of the tool that the agent is waiting for runs out.
    pub fn waits_until(&self) -> Option<Timestamp> {
        self.stamps.wait.map(|seen| seen.at)
    }

    /// When the files last changed, if they have been looked at.
    pub fn last_change(&self) -> Option<Timestamp> {
        self.stamps.change.map(|seen| seen.at)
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
            _ => {
                (self.quiet_since, self.cpu) =
                    (self.quiet_since.max(at), [(at, reading.cpu)].into())
            }
        }
        while self
            .cpu
            .get(1)
            .is_some_and(|&(next, _)| after(next, stall) <= at)
        {
            self.cpu.pop_front();
        }
        self.stamps.observe(at, reading);
        let waited = self.waits_until().map(|until| until.min(at));
        let activity = [self.last_output(), self.last_change(), waited]
            .into_iter()
            .flatten();
        self.quiet_since = activity.fold(self.quiet_since, Timestamp::max);
    }

    /// The share of one core that the turn used over the last stall's length.
    pub fn cpu_share(&self, at: Timestamp, reading: &Reading) -> f64 {
        self.cpu.front().map_or(0.0, |&(from, used)| {
            reading
                .cpu
                .saturating_sub(used)
                .div_duration_f64(between(from, at).max(Duration::from_millis(1)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_quiet_only_from_the_end_of_its_tools_timeout() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let reading = Reading {
            last_output: Some(at(1)),
            waits_until: Some(at(100)),
            ..Reading::default()
        };
        let mut activity = ActivityHistory::of_new_turn(at(0));
        let quiet_since = [50, 130, 200].map(|now| {
            activity.observe(at(now), Some(&reading), Duration::from_secs(10));
            activity.quiet_since.as_second()
        });
        assert_eq!(quiet_since, [50, 100, 100]);
    }
}
