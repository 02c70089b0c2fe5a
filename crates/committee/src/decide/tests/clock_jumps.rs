//! A wall clock that jumps, with the committee up or down.

use jiff::SignedDuration;

use super::*;
use crate::time::Jump;

const HOUR: Duration = Duration::from_hours(1);
const JUMPS: [i64; 4] = [-720, -1, 1, 720];

impl Harness {
    fn set_clock(&mut self, hours: i64) {
        let from = self.now;
        self.now += SignedDuration::from_hours(hours);
        self.committee.shift(Jump { from, to: self.now });
        self.settle();
    }

    fn hours_to_patrols(&self) -> Vec<u64> {
        let due = self
            .supervised()
            .members()
            .into_iter()
            .filter_map(|member| member.next_patrol);
        due.map(|due| between(self.now, due).as_secs() / 3600)
            .collect()
    }
}

#[test]
fn a_stall_takes_as_long_however_often_the_clock_jumps() {
    for hours in JUMPS {
        let mut harness = Harness::new(&[]);
        harness.work();
        harness.wait(STALL);
        harness.behaviour = Behaviour::Nothing;
        for _ in 0..9 {
            harness.wait(STALL / 10);
            harness.set_clock(hours);
        }
        harness.wait(STALL / 10 - SECOND);
        assert_eq!(harness.log(), [], "{hours}");
        harness.wait(SECOND * 2);
        assert_eq!(harness.log(), [("stall", VoteOutcome::Passed)], "{hours}");
    }
}

#[test]
fn work_is_seen_whichever_clock_stamped_it() {
    for hours in JUMPS {
        let mut harness = Harness::new(&[]);
        harness.work();
        harness.behaviour = Behaviour::Nothing;
        harness.wait(STALL / 2);
        for _ in 0..5 {
            harness.reading.last_change = Some(harness.now + SignedDuration::from_hours(hours));
            harness.wait(STALL - SECOND);
        }
        assert_eq!(harness.log(), [], "{hours}");
        harness.wait(STALL / 8);
        assert_eq!(harness.log(), [("stall", VoteOutcome::Passed)], "{hours}");
    }
}

#[test]
fn a_tools_timeout_is_neither_cut_short_nor_drawn_out() {
    for hours in JUMPS {
        let mut harness = Harness::new(&[]);
        harness.work();
        harness.wait(SECOND);
        harness.behaviour = Behaviour::Nothing;
        harness.reading.waits_until = Some(after(harness.now, STALL * 2));
        harness.wait(STALL);
        harness.set_clock(hours);
        harness.wait(STALL * 2 - SECOND);
        assert_eq!(harness.log(), [], "{hours}");
        harness.wait(SECOND * 2);
        assert_eq!(harness.log(), [("stall", VoteOutcome::Passed)], "{hours}");
    }
}

#[test]
fn an_open_vote_and_its_back_off_outlast_a_jump() {
    for hours in JUMPS {
        let mut harness = Harness::new(&Member::ALL);
        harness.work();
        harness.behaviour = Behaviour::Nothing;
        harness.wait(STALL + SECOND);
        harness.set_clock(hours);
        harness.answer(Member::Alpha, Ok(Choice::Reject));
        harness.answer(Member::Beta, Ok(Choice::Reject));
        harness.set_clock(hours);
        harness.wait(STALL - SECOND);
        assert_eq!(harness.log(), [("stall", VoteOutcome::Rejected)], "{hours}");
        harness.wait(SECOND * 2);
        assert_eq!(harness.asked().len(), 3, "{hours}");
    }
}

#[test]
fn the_executors_silence_is_counted_through_a_jump() {
    for hours in JUMPS {
        let mut harness = Harness::new(&[]);
        harness.executor_beats = false;
        harness.wait(SECOND * 30);
        harness.set_clock(hours);
        harness.wait(SECOND * 29);
        assert_eq!(harness.log(), [], "{hours}");
        harness.wait(SECOND * 2);
        assert_eq!(
            harness.log(),
            [("silent-executor", VoteOutcome::Passed)],
            "{hours}"
        );
    }
}

#[test]
fn patrols_fire_once_for_a_jump_ahead_and_keep_their_distance_when_it_is_put_right() {
    for is_down in [false, true] {
        let mut harness = Harness::new(&[]);
        harness.set_clock(720);
        assert_eq!(harness.patrols.len(), 3);
        let before = harness.hours_to_patrols();
        if is_down {
            harness.now -= HOUR * 720;
            harness.restart();
        } else {
            harness.set_clock(-720);
        }
        assert_eq!(harness.hours_to_patrols(), before);
        assert_eq!(harness.patrols.len(), 3);
    }
}

#[test]
fn a_pause_that_was_timed_by_a_wrong_clock_is_still_reviewed() {
    let mut harness = Harness::new(&[]);
    harness.pause(Authority::Committee, Some(after(harness.now, HOUR * 720)));
    harness.wait(HOUR + SECOND);
    assert_eq!(harness.log(), [("pause-review", VoteOutcome::Passed)]);
}
