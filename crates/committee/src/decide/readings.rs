//! What is measured of a run, and what a series of readings says about a turn.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::StepId;
use serde::{Deserialize, Serialize};

use crate::time::{Jump, after, between};

/// One measurement of a run. It is plain data, so it may be taken on any machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    /// When the measurement began, so everything here is at least this fresh.
    pub at: Timestamp,
    /// A reading of each running turn, or `None` if the executor did not answer.
    pub turns: Option<BTreeMap<StepId, Reading>>,
    /// The fuller of the project's disk and Ralph's own.
    pub disk: Option<Disk>,
}

/// A turn's output, file changes and use of the machine. Other clocks stamped its times; [`ActivityHistory`]
/// converts them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub last_output: Option<Timestamp>,
    /// When the timeout of the tool that the agent is waiting for runs out.
    pub waits_until: Option<Timestamp>,
    /// When a file last changed, or `None` if the files were not checked.
    pub last_change: Option<Timestamp>,
    /// How many times in a row the latest tool call had the same result.
    pub repeats: u32,
    /// CPU time since the turn began, ended children included.
    pub cpu: Duration,
    pub rss_bytes: u64,
    /// A line about each process, for members and users to read.
    pub processes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Disk {
    pub free_bytes: u64,
    pub total_bytes: u64,
}

impl Disk {
    /// Returns how many times over the disk has the room that a run needs.
    pub fn headroom(self) -> u64 {
        let reserve = (self.total_bytes / 20).min(512 << 20);
        self.free_bytes.checked_div(reserve).unwrap_or(u64::MAX)
    }

    pub fn is_nearly_full(self) -> bool {
        self.headroom() == 0
    }

    /// Needs twice the room of [`Self::is_nearly_full`], so that a run does not pause and resume by turns.
    pub fn has_room(self) -> bool {
        self.headroom() >= 2
    }

    pub fn free_mib(self) -> u64 {
        self.free_bytes >> 20
    }
}

/// What a turn's readings have shown so far.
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
    /// The same moment on the committee's clock.
    at: Timestamp,
    /// The latest measurement that showed the stamp.
    checked: Timestamp,
}

impl Stamps {
    fn observe(&mut self, now: Timestamp, reading: &Reading) {
        let has_jumped = self.has_jumped;
        let seen = |stamp, at| Seen {
            stamp,
            at,
            checked: now,
        };
        // A new stamp is trusted if it lies between the last measurement and this one. Any other counts as now.
        let see = |last: Option<Seen>, stamp: Timestamp| {
            let at = match last {
                Some(last) if last.stamp == stamp => last.at,
                Some(last) if stamp < last.checked => now,
                None if has_jumped => now,
                _ => stamp.min(now),
            };
            seen(stamp, at)
        };
        if let Some(stamp) = reading.last_output {
            self.output = Some(see(self.output, stamp));
        }
        if let Some(stamp) = reading.last_change {
            self.change = Some(see(self.change, stamp));
        }
        self.wait = reading
            .waits_until
            .map(|stamp| match (self.wait, self.output) {
                (Some(last), _) if last.stamp == stamp => last,
                // The tool call is output, so one clock stamped both.
                (_, Some(call)) => seen(stamp, after(call.at, between(call.stamp, stamp))),
                (_, None) => seen(stamp, stamp),
            });
    }

    fn shift(&mut self, jump: Jump) {
        self.has_jumped = true;
        let all = [&mut self.output, &mut self.change, &mut self.wait];
        for seen in all.into_iter().flatten() {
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

    /// Returns when the files last changed, if they have been checked.
    pub fn last_change(&self) -> Option<Timestamp> {
        self.stamps.change.map(|seen| seen.at)
    }

    /// Adds a reading. There is none for an agent that is starting or being ended, which is no stall.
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
                self.quiet_since = self.quiet_since.max(at);
                self.cpu = [(at, reading.cpu)].into();
            }
        }
        while let Some(&(next, _)) = self.cpu.get(1)
            && after(next, stall) <= at
        {
            self.cpu.pop_front();
        }
        self.stamps.observe(at, reading);
        let waited = self.waits_until().map(|until| until.min(at));
        for sign in [self.last_output(), self.last_change(), waited] {
            self.quiet_since = self.quiet_since.max(sign.unwrap_or(Timestamp::MIN));
        }
    }

    /// Returns the share of one core that the turn used over the last stall limit.
    pub fn cpu_share(&self, at: Timestamp, reading: &Reading) -> f64 {
        self.cpu.front().map_or(0.0, |&(from, used)| {
            let elapsed = between(from, at).max(Duration::from_millis(1));
            reading.cpu.saturating_sub(used).div_duration_f64(elapsed)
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
