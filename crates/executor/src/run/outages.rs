//! Which of a run's agents are unavailable, and when each is tried again.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::Event;
use ralph_model::turn::{Outage, OutageKind, QuotaUsage, TurnResult};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outages {
    /// Each agent that was unavailable in its last turn, by name.
    pub agents: BTreeMap<String, AgentOutage>,
    /// Set while the run waits because no agent is available, or the day's budget is spent.
    pub waiting: Option<Waiting>,
    /// The record of the last resume, which asks for a try in spite of the limits that other runs had met by then.
    pub resumed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub reason: String,
    pub until: Timestamp,
    pub day_spent: bool,
    /// The record that announced it.
    pub seq: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentOutage {
    pub outage: Outage,
    pub in_a_row: u32,
    /// Whether the agent would answer, but has used the share of its allowance in `limits.quota`.
    pub over_quota: bool,
    /// When the agent is tried again, once that has been decided.
    pub retry_at: Option<Timestamp>,
}

impl AgentOutage {
    /// Whether the provider refuses it, and not only this run's `limits.quota`.
    pub fn is_at_usage_limit(&self) -> bool {
        matches!(self.outage.kind, OutageKind::UsageLimit { .. }) && !self.over_quota
    }
}

impl Outages {
    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && self.waiting.is_none()
    }

    pub fn apply(&mut self, event: &Event, seq: u64, quota: Option<f64>) {
        match event {
            Event::TurnEnded {
                agent,
                result,
                quota_usage,
                ..
            } if *result != TurnResult::Cancelled => {
                let earlier = self.agents.remove(agent).map_or(0, |it| it.in_a_row);
                let outage = match result {
                    TurnResult::Out(outage) => Some(outage.clone()),
                    _ => quota_usage.and_then(|quota_usage| quota_outage(quota_usage, quota?)),
                };
                if let Some(outage) = outage {
                    let entry = AgentOutage {
                        outage,
                        in_a_row: earlier + 1,
                        over_quota: !matches!(result, TurnResult::Out(_)),
                        retry_at: None,
                    };
                    self.agents.insert(agent.clone(), entry);
                }
            }
            Event::AgentOut {
                agent, retry_at, ..
            } => {
                if let Some(entry) = self.agents.get_mut(agent) {
                    entry.retry_at = Some(*retry_at);
                }
            }
            Event::RunWaiting {
                reason,
                until,
                day_spent,
                ..
            } => {
                self.waiting = Some(Waiting {
                    reason: reason.clone(),
                    until: *until,
                    day_spent: *day_spent,
                    seq,
                })
            }
            Event::ClockSetBack { by_ms } => {
                let by = Duration::from_millis(*by_ms);
                let retries = self.agents.values_mut().flat_map(|it| &mut it.retry_at);
                // Midnight stays where it is.
                let waiting = self.waiting.as_mut().filter(|it| !it.day_spent);
                for due in retries.chain(waiting.map(|it| &mut it.until)) {
                    *due = due.checked_sub(by).unwrap_or(*due);
                }
            }
            // Accepted work needs no agent.
            Event::StepStarted { .. }
            | Event::FinalReviewBegun(_)
            | Event::RunEnded(_)
            | Event::StoryReopened {
                accepted: Some(_), ..
            } => self.waiting = None,
            Event::RunResumed { .. } => {
                *self = Self {
                    resumed: seq,
                    ..Self::default()
                }
            }
            _ => {}
        }
    }
}

fn quota_outage(quota_usage: QuotaUsage, quota: f64) -> Option<Outage> {
    (quota_usage.used >= quota).then(|| Outage {
        kind: OutageKind::UsageLimit {
            resets_at: quota_usage.resets_at,
        },
        message: format!(
            "{:.0}% of its allowance is used, and limits.quota is {:.0}%",
            quota_usage.used * 100.0,
            quota * 100.0
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_goes_back_with_the_clock() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let outage = Outage {
            kind: OutageKind::Transient,
            message: String::new(),
        };
        let entry = AgentOutage {
            outage,
            in_a_row: 1,
            over_quota: false,
            retry_at: Some(at(5_000)),
        };
        let mut outages = Outages {
            agents: [("a".into(), entry)].into(),
            waiting: Some(Waiting {
                reason: String::new(),
                until: at(5_000),
                day_spent: false,
                seq: 1,
            }),
            resumed: 0,
        };
        outages.apply(&Event::ClockSetBack { by_ms: 3_600_000 }, 2, None);
        assert_eq!(
            [
                outages.agents["a"].retry_at,
                outages.waiting.map(|it| it.until)
            ],
            [Some(at(1_400)); 2]
        );
    }
}
