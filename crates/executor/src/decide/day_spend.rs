//! What all runs together have spent, and whether that is the day's budget.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use ralph_model::settings::DailyLimits;
use ralph_model::turn::Usage;
use serde::{Deserialize, Serialize};

/// In seconds.
const QUARTER: i64 = 15 * 60;
const DAY: i64 = 96 * QUARTER;
/// More than the longest day has.
const QUARTERS_KEPT: usize = 128;

/// Why no agent's turn starts, and until when.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub reason: String,
    pub until: Timestamp,
}

/// The tokens and dollars of the latest quarters of an hour that had any, by the second at which each began.
///
/// Nothing is booked before the last quarter, and what lies ahead of the clock counts as today's. So setting the
/// clock back grants no second budget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DaySpend(BTreeMap<i64, (u64, f64)>);

fn quarter(at: Timestamp) -> i64 {
    at.as_second().div_euclid(QUARTER) * QUARTER
}

/// Returns the start of the day that `now` is in, and of each later one.
fn midnights(zone: &TimeZone, now: Timestamp) -> impl Iterator<Item = Timestamp> {
    let days = zone.to_datetime(now).date().series(Span::new().days(1));
    days.filter_map(|day| zone.to_timestamp(day.at(0, 0, 0, 0)).ok())
}

impl DaySpend {
    /// Books the change of a run's total. It may fall, when an agent's own price replaces an estimate.
    pub fn book(&mut self, before: Usage, after: Usage, zone: &TimeZone, now: Timestamp) {
        let today = midnights(zone, now).next().unwrap_or(now).as_second();
        let last = self.0.keys().next_back().copied().unwrap_or(i64::MIN);
        let (tokens, cost) = self.0.entry(quarter(now).max(today).max(last)).or_default();
        *tokens = tokens.saturating_add(after.tokens().saturating_sub(before.tokens()));
        *cost += (after.cost_usd - before.cost_usd).max(0.0);

        let mut tokens_back = before.tokens().saturating_sub(after.tokens());
        let mut cost_back = (before.cost_usd - after.cost_usd).max(0.0);
        for (tokens, cost) in self.0.values_mut().rev() {
            (*tokens, tokens_back) = (
                tokens.saturating_sub(tokens_back),
                tokens_back.saturating_sub(*tokens),
            );
            (*cost, cost_back) = ((*cost - cost_back).max(0.0), (cost_back - *cost).max(0.0));
        }
        if self.0.len() > QUARTERS_KEPT {
            self.0.pop_first();
        }
    }

    /// Moves what lies over a day ahead to a day from `now`, so that a clock which was years fast holds no run for
    /// years. Returns whether there was any.
    pub fn catch_up(&mut self, now: Timestamp) -> bool {
        let farthest = quarter(now) + DAY;
        let ahead = self.0.split_off(&(farthest + 1));
        for (more_tokens, more_cost) in ahead.values() {
            let (tokens, cost) = self.0.entry(farthest).or_default();
            *tokens = tokens.saturating_add(*more_tokens);
            *cost += more_cost;
        }
        !ahead.is_empty()
    }

    /// Returns the hold, if today in `zone` has reached one of `limits`.
    pub fn hold(&self, limits: &DailyLimits, zone: &TimeZone, now: Timestamp) -> Option<Hold> {
        let mut midnights = midnights(zone, now);
        let reason = self.reached_since(midnights.next()?, limits)?;
        let renewal = midnights.find(|midnight| self.reached_since(*midnight, limits).is_none());
        Some(Hold {
            reason: format!("the day's budget is spent: {reason}"),
            until: renewal.unwrap_or(Timestamp::MAX),
        })
    }

    fn reached_since(&self, midnight: Timestamp, limits: &DailyLimits) -> Option<String> {
        let spent = self.0.range(midnight.as_second()..).map(|(_, spent)| spent);
        let (tokens, cost) = spent.fold((0_u64, 0.0), |(tokens, cost), more| {
            (tokens.saturating_add(more.0), cost + more.1)
        });
        if let Some(limit) = limits.cost_usd.filter(|limit| cost >= *limit) {
            return Some(format!(
                "today's runs have cost ${cost:.2}, and queue.daily.cost_usd is {limit}"
            ));
        }
        let limit = limits.tokens.filter(|limit| tokens >= *limit)?;
        Some(format!(
            "today's runs have used {tokens} tokens, and queue.daily.tokens is {limit}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dollars(cost_usd: f64) -> Usage {
        Usage {
            cost_usd,
            ..Usage::default()
        }
    }

    fn zone() -> TimeZone {
        TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
    }

    fn spend(spend: &mut DaySpend, cost: f64, at: &str) {
        spend.book(dollars(0.0), dollars(cost), &zone(), at.parse().unwrap());
    }

    /// With ten dollars a day, in central Europe.
    fn held_until(spend: &mut DaySpend, now: &str) -> Option<String> {
        let limits = DailyLimits {
            cost_usd: Some(10.0),
            tokens: None,
        };
        let now = now.parse().unwrap();
        spend.catch_up(now);
        let hold = spend.hold(&limits, &zone(), now)?;
        Some(hold.until.strftime("%FT%H:%MZ").to_string())
    }

    #[test]
    fn a_day_runs_from_midnight_to_midnight_in_the_zone_however_long_it_is() {
        let day = &mut DaySpend::default();
        spend(day, 9.0, "2027-03-27T22:59:59Z");
        spend(day, 9.0, "2027-03-27T23:00Z");
        assert_eq!(held_until(day, "2027-03-28T12:00Z"), None);
        spend(day, 1.0, "2027-03-28T12:00Z");
        let until = held_until(day, "2027-03-28T21:59:59Z").unwrap();
        assert_eq!(until, "2027-03-28T22:00Z");
        assert_eq!(held_until(day, &until), None);
    }

    #[test]
    fn setting_the_clock_back_grants_no_second_budget() {
        let day = &mut DaySpend::default();
        spend(day, 6.0, "2027-01-04T23:30Z");
        spend(day, 4.0, "2027-01-04T22:30Z");
        for now in ["2027-01-04T22:31Z", "2027-01-05T12:00Z"] {
            assert_eq!(held_until(day, now).unwrap(), "2027-01-05T23:00Z");
        }
    }

    #[test]
    fn a_clock_that_was_years_fast_holds_runs_for_two_days_at_most() {
        let day = &mut DaySpend::default();
        spend(day, 10.0, "2037-01-04T12:00Z");
        let until = held_until(day, "2027-01-04T12:00Z").unwrap();
        assert_eq!(until, "2027-01-05T23:00Z");
        assert_eq!(held_until(day, &until), None);
    }

    #[test]
    fn a_price_below_its_estimate_is_taken_back_and_is_no_credit_for_the_next_day() {
        let day = &mut DaySpend::default();
        spend(day, 12.0, "2027-01-04T12:00Z");
        let (at, next_day) = ("2027-01-04T13:00Z", "2027-01-05T01:00Z");
        day.book(dollars(12.0), dollars(9.0), &zone(), at.parse().unwrap());
        assert_eq!(held_until(day, at), None);
        day.book(
            dollars(9.0),
            dollars(5.0),
            &zone(),
            next_day.parse().unwrap(),
        );
        spend(day, 10.0, next_day);
        assert!(held_until(day, next_day).is_some());
    }
}
