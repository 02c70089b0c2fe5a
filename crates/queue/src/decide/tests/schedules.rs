//! Schedules, over weeks of simulated time.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::Schedule;
use crate::item::Recurring;

const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";
const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

impl Sim {
    fn add_schedule(&mut self, cron: &str) {
        let schedule = Recurring {
            cron: cron.to_owned(),
            zone: BERLIN.to_owned(),
            due: Schedule::new(cron, BERLIN)
                .unwrap()
                .next_after(self.world.now),
            planned_at: self.world.now,
            last_due: None,
            task: None,
        };
        self.add(cron, Kind::Schedule(schedule));
    }

    /// Goes to `time`, runs all that is due, and returns the titles of those tasks.
    fn run_all_at(&mut self, time: Timestamp, end: RunState) -> Vec<String> {
        self.world.now = time;
        self.decide();
        let mut titles = Vec::new();
        while let Some(id) = self.world.jobs.keys().next().cloned() {
            titles.push(self.state.get(&id).unwrap().title.clone());
            self.run(id.as_str(), end);
        }
        titles
    }
}

type Matches = fn(DateTime) -> bool;

/// Each line, with the local minutes that it names.
const LINES: [(&str, Matches); 5] = [
    ("30 2 * * *", |it| (it.hour(), it.minute()) == (2, 30)),
    ("0 3 * * *", |it| (it.hour(), it.minute()) == (3, 0)),
    ("59 1 * * 0", |it| {
        (it.hour(), it.minute(), it.weekday().to_sunday_zero_offset()) == (1, 59, 0)
    }),
    ("15 */2 * * *", |it| it.hour() % 2 == 0 && it.minute() == 15),
    ("0 0 1 * *", |it| {
        (it.day(), it.hour(), it.minute()) == (1, 0, 0)
    }),
];

/// Walks the month by the minute: a line is due when the clocks first reach or pass a minute that it names.
fn expected(from: Timestamp, to: Timestamp) -> Vec<(Timestamp, String)> {
    let zone = TimeZone::posix(BERLIN).unwrap();
    let (mut now, mut reached) = (from, zone.to_datetime(from));
    let mut due = Vec::new();
    while now < to {
        now += MINUTE;
        while reached < zone.to_datetime(now) {
            reached += MINUTE;
            let named = LINES.iter().filter(|(_, matches)| matches(reached));
            due.extend(named.map(|(cron, _)| (now, (*cron).to_owned())));
        }
    }
    due.sort();
    due
}

#[test]
fn a_month_over_each_change_of_summer_time_fires_each_time_exactly_once() {
    for (seed, from) in [(1, "2027-03-15T00:00:00Z"), (2, "2027-10-15T00:00:00Z")] {
        let mut random = StdRng::seed_from_u64(seed);
        let (from, to) = (time(from), time(from) + 31 * DAY);
        let mut sim = Sim::at(from);
        LINES.iter().for_each(|(cron, _)| sim.add_schedule(cron));
        let mut fired = Vec::new();
        while let Some(due) = wake_at(&sim.state, &sim.world).filter(|due| *due <= to) {
            // The alarm rings early, then on time, and then the clock is set back.
            let back = MINUTE * random.random_range(1..600);
            for time in [due - 2 * SECOND, due, due - back, due] {
                let titles = sim.run_all_at(time, RunState::Done);
                fired.extend(titles.into_iter().map(|title| (time, title)));
            }
        }
        fired.sort();
        assert_eq!(fired, expected(from, to));
        assert_eq!(
            fired
                .iter()
                .filter(|(_, cron)| cron == "30 2 * * *")
                .count(),
            31
        );
    }
}

#[test]
fn times_that_were_missed_run_once() {
    let mut sim = Sim::new();
    sim.add_schedule("30 2 * * *");
    let back_up = time("2027-01-09T01:31:00Z");
    assert_eq!(sim.run_all_at(back_up, RunState::Done).len(), 1);
    assert_eq!(
        sim.status().items[0].next,
        Some(time("2027-01-10T01:30:00Z"))
    );
    for time in [back_up - HOUR, back_up] {
        assert_eq!(sim.run_all_at(time, RunState::Done).len(), 0);
    }
}

#[test]
fn a_clock_that_was_years_ahead_does_not_silence_a_schedule() {
    let mut sim = Sim::new();
    sim.add_schedule("30 2 * * *");
    let true_time = sim.world.now;
    assert_eq!(
        sim.run_all_at(true_time + 999 * DAY, RunState::Done).len(),
        1
    );
    assert_eq!(sim.run_all_at(true_time, RunState::Done).len(), 0);
    assert_eq!(
        sim.status().items[0].next,
        Some(time("2027-01-03T01:30:00Z"))
    );
}

#[test]
fn a_schedule_has_one_run_at_a_time_and_one_row() {
    let mut sim = Sim::new();
    sim.world.limits.runs = 5;
    sim.add_schedule("* * * * *");
    sim.wait(MINUTE);
    let first = sim.newest();
    sim.succeed(&first);
    sim.wait(HOUR);
    assert_eq!(
        (sim.rows(), sim.newest()),
        (vec!["* * * * * running".to_owned()], first.clone())
    );
    sim.set_run(&first, RunState::Done);
    sim.run(&sim.newest(), RunState::Done);
    assert_eq!(
        (sim.rows(), sim.made.len()),
        (vec!["* * * * * scheduled".to_owned()], 2)
    );
}

#[test]
fn a_schedule_whose_runs_keep_failing_backs_off_until_one_is_done() {
    let mut sim = Sim::new();
    sim.add_schedule("* * * * *");
    let start = sim.world.now;
    let failed = (1..=60).filter(|minute| {
        !sim.run_all_at(start + MINUTE * *minute, RunState::Blocked)
            .is_empty()
    });
    assert_eq!(Vec::from_iter(failed), [1, 6, 16, 36]);
    assert_eq!(sim.needs(), [QueueNeedKind::Failing]);
    assert_eq!(sim.run_all_at(start + 2 * HOUR, RunState::Done).len(), 1);
    assert_eq!(sim.needs(), []);
}
