//! Which of a run's agents are out, and until when.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::Event;
use ralph_model::turn::{Allowance, Outage, OutageKind, TurnResult};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agents {
    /// By name, each agent whose last turn did not find it available.
    pub absent: BTreeMap<String, Absence>,
    /// Why and until when the run waits, if it does.
    pub waiting: Option<(String, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Absence {
    pub outage: Outage,
    pub in_a_row: u32,
    /// The agent would answer, but the rest of its allowance is its owner's.
    pub rationed: bool,
    /// `None` until it has been decided.
    pub retry_at: Option<Timestamp>,
}

impl Agents {
    pub fn apply(&mut self, event: &Event, quota: Option<f64>) {
        match event {
            Event::TurnEnded {
                result: TurnResult::Cancelled,
                ..
            } => {}
            Event::TurnEnded {
                agent,
                result,
                allowance,
                ..
            } => {
                let earlier = self
                    .absent
                    .remove(agent)
                    .map_or(0, |absence| absence.in_a_row);
                let (outage, rationed) = match result {
                    TurnResult::Out(outage) => (Some(outage.clone()), false),
                    _ => (
                        allowance
                            .zip(quota)
                            .and_then(|(allowance, quota)| over(allowance, quota)),
                        true,
                    ),
                };
                if let Some(outage) = outage {
                    let absence = Absence {
                        outage,
                        in_a_row: earlier + 1,
                        rationed,
                        retry_at: None,
                    };
                    self.absent.insert(agent.clone(), absence);
                }
            }
            Event::AgentOut {
                agent, retry_at, ..
            } => {
                if let Some(absence) = self.absent.get_mut(agent) {
                    absence.retry_at = Some(*retry_at);
                }
            }
            Event::RunWaiting { reason, until, .. } => {
                self.waiting = Some((reason.clone(), *until))
            }
            Event::ClockSetBack { by_ms } => {
                let retries = self
                    .absent
                    .values_mut()
                    .filter_map(|absence| absence.retry_at.as_mut());
                for due in retries.chain(self.waiting.as_mut().map(|(_, until)| until)) {
                    *due = due
                        .checked_sub(Duration::from_millis(*by_ms))
                        .unwrap_or(*due);
                }
            }
            Event::StepStarted { .. } | Event::RunEnded(_) => self.waiting = None,
            Event::RunResumed { .. } => *self = Self::default(),
            _ => {}
        }
    }
}

fn over(allowance: Allowance, quota: f64) -> Option<Outage> {
    (allowance.used >= quota).then(|| Outage {
        kind: OutageKind::UsageLimit {
            resets_at: allowance.resets_at,
        },
        message: format!(
            "{:.0}% of its allowance is used, and limits.quota is {:.0}%",
            allowance.used * 100.0,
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
            kind: OutageKind::Passing,
            message: String::new(),
        };
        let absence = Absence {
            outage,
            in_a_row: 1,
            rationed: false,
            retry_at: Some(at(5_000)),
        };
        let mut agents = Agents {
            absent: [("a".into(), absence)].into(),
            waiting: Some((String::new(), at(5_000))),
        };
        agents.apply(&Event::ClockSetBack { by_ms: 3_600_000 }, None);
        assert_eq!(
            [
                agents.absent["a"].retry_at,
                agents.waiting.map(|(_, until)| until)
            ],
            [Some(at(1_400)); 2]
        );
    }
}
