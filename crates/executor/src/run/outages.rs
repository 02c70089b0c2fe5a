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
    /// Set while the run waits because no agent is available.
    pub waiting: Option<Waiting>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub reason: String,
    pub until: Timestamp,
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

impl Outages {
    pub fn apply(&mut self, event: &Event, quota: Option<f64>) {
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
            Event::RunWaiting { reason, until, .. } => {
                self.waiting = Some(Waiting {
                    reason: reason.clone(),
                    until: *until,
                })
            }
            Event::ClockSetBack { by_ms } => {
                let by = Duration::from_millis(*by_ms);
                let retries = self.agents.values_mut().flat_map(|it| &mut it.retry_at);
                for due in retries.chain(self.waiting.as_mut().map(|it| &mut it.until)) {
                    *due = due.checked_sub(by).unwrap_or(*due);
                }
            }
            // Accepted work needs no agent.
            Event::StepStarted { .. }
            | Event::RunEnded(_)
            | Event::StoryReopened {
                accepted: Some(_), ..
            } => self.waiting = None,
            Event::RunResumed { .. } => *self = Self::default(),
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
            }),
        };
        outages.apply(&Event::ClockSetBack { by_ms: 3_600_000 }, None);
        assert_eq!(
            [
                outages.agents["a"].retry_at,
                outages.waiting.map(|it| it.until)
            ],
            [Some(at(1_400)); 2]
        );
    }
}
