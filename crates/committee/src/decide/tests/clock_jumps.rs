//! A wall clock that jumps, with the committee up or down.

use jiff::SignedDuration;

use super::*;
use crate::time::Jump;

const HOUR: Duration = Duration::from_hours(1);
const JUMPS: [i64; 4] = [-720, -1, 1, 720];

impl Bench {
    fn set_clock(&mut self, hours: i64) {
        let from = self.now;
        self.now += SignedDuration::from_hours(hours);
        self.mind.shift(Jump { from, to: self.now });
        self.settle();
    }

    fn hours_to_patrols(&self) -> Vec<u64> {
        let due = self
            .case()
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
        let mut bench = Bench::new(&[]);
        bench.work();
        bench.wait(STALL);
        bench.doing = Doing::Nothing;
        for _ in 0..9 {
            bench.wait(STALL / 10);
            bench.set_clock(hours);
        }
        bench.wait(STALL / 10 - SECOND);
        assert_eq!(bench.log(), [], "{hours}");
        bench.wait(SECOND * 2);
        assert_eq!(bench.log(), [("stall", Outcome::Passed)], "{hours}");
    }
}

#[test]
fn work_is_seen_whichever_clock_stamped_it() {
    for hours in JUMPS {
        let mut bench = Bench::new(&[]);
        bench.work();
        bench.doing = Doing::Nothing;
        bench.wait(STALL / 2);
        for _ in 0..5 {
            bench.reading.last_change = Some(bench.now + SignedDuration::from_hours(hours));
            bench.wait(STALL - SECOND);
        }
        assert_eq!(bench.log(), [], "{hours}");
        bench.wait(STALL / 8);
        assert_eq!(bench.log(), [("stall", Outcome::Passed)], "{hours}");
    }
}

#[test]
fn a_tools_timeout_is_neither_cut_short_nor_drawn_out() {
    for hours in JUMPS {
        let mut bench = Bench::new(&[]);
        bench.work();
        bench.wait(SECOND);
        bench.doing = Doing::Nothing;
        bench.reading.waits_until = Some(after(bench.now, STALL * 2));
        bench.wait(STALL);
        bench.set_clock(hours);
        bench.wait(STALL * 2 - SECOND);
        assert_eq!(bench.log(), [], "{hours}");
        bench.wait(SECOND * 2);
        assert_eq!(bench.log(), [("stall", Outcome::Passed)], "{hours}");
    }
}

#[test]
fn an_open_vote_and_its_back_off_outlast_a_jump() {
    for hours in JUMPS {
        let mut bench = Bench::new(&Member::ALL);
        bench.work();
        bench.doing = Doing::Nothing;
        bench.wait(STALL + SECOND);
        bench.set_clock(hours);
        bench.answer(Member::Alpha, Ok(Choice::Reject));
        bench.answer(Member::Beta, Ok(Choice::Reject));
        bench.set_clock(hours);
        bench.wait(STALL - SECOND);
        assert_eq!(bench.log(), [("stall", Outcome::Rejected)], "{hours}");
        bench.wait(SECOND * 2);
        assert_eq!(bench.asked().len(), 3, "{hours}");
    }
}

#[test]
fn the_executors_silence_is_counted_through_a_jump() {
    for hours in JUMPS {
        let mut bench = Bench::new(&[]);
        bench.executor_beats = false;
        bench.wait(SECOND * 30);
        bench.set_clock(hours);
        bench.wait(SECOND * 29);
        assert_eq!(bench.log(), [], "{hours}");
        bench.wait(SECOND * 2);
        assert_eq!(
            bench.log(),
            [("silent-executor", Outcome::Passed)],
            "{hours}"
        );
    }
}

#[test]
fn patrols_fire_once_for_a_jump_ahead_and_keep_their_distance_when_it_is_put_right() {
    for is_down in [false, true] {
        let mut bench = Bench::new(&[]);
        bench.set_clock(720);
        assert_eq!(bench.patrols.len(), 3);
        let before = bench.hours_to_patrols();
        if is_down {
            bench.now -= HOUR * 720;
            bench.restart();
        } else {
            bench.set_clock(-720);
        }
        assert_eq!(bench.hours_to_patrols(), before);
        assert_eq!(bench.patrols.len(), 3);
    }
}

#[test]
fn a_pause_that_was_timed_by_a_wrong_clock_is_still_reviewed() {
    let mut bench = Bench::new(&[]);
    bench.pause(Authority::Committee, Some(after(bench.now, HOUR * 720)));
    bench.wait(HOUR + SECOND);
    assert_eq!(bench.log(), [("pause-review", Outcome::Passed)]);
}
