//! The usage limits that runs have met, which every run that shares the agent waits out.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ralph_model::settings::AgentSpec;
use ralph_model::turn::{Outage, TurnResult};
use ralph_model::{Event, RunId, StepId};
use serde::{Deserialize, Serialize};

use crate::run::Run;

/// The latest news of each [allowance](AgentSpec::allowance) that has ever been at its limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UsageLimits(BTreeMap<String, Standing>);

/// Each `seq` is that of the record which told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Standing {
    Met { seq: u64, limit: MetLimit },
    Lifted { seq: u64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetLimit {
    pub by: RunId,
    pub outage: Outage,
    pub retry_at: Timestamp,
    at: Timestamp,
}

/// What an event says of an allowance.
pub struct Sighting {
    allowance: String,
    what: Seen,
}

enum Seen {
    Limit(MetLimit),
    /// A model has answered the turn that began with this record.
    Answer(StepId),
}

impl Sighting {
    /// `run` has yet to fold `event` in.
    pub fn of(run: &Run, event: &Event, now: Timestamp) -> Option<Self> {
        let (name, what) = match event {
            Event::AgentOut {
                agent,
                outage,
                retry_at,
            } if run.outages.agents.get(agent)?.is_at_usage_limit() => {
                let limit = MetLimit {
                    by: run.id.clone(),
                    outage: outage.clone(),
                    retry_at: *retry_at,
                    at: now,
                };
                (agent, Seen::Limit(limit))
            }
            Event::TurnEnded {
                lane,
                agent,
                result,
                ..
            } if is_an_answer(result) => {
                let step = run.lanes.get(lane)?.step.as_ref()?;
                (agent, Seen::Answer(step.id))
            }
            _ => return None,
        };
        let (_, agent) = run.settings.uses().find(|(_, it)| it.name == *name)?;
        let allowance = agent.allowance();
        Some(Self { allowance, what })
    }
}

fn is_an_answer(result: &TurnResult) -> bool {
    use TurnResult::{Answered, Claimed, GaveUp, Reviewed, Unfinished};
    matches!(
        result,
        Claimed { .. } | Unfinished { .. } | GaveUp { .. } | Reviewed(_) | Answered
    )
}

impl UsageLimits {
    /// Takes in what the record `seq` says, and returns whether that is news.
    pub fn apply(&mut self, Sighting { allowance, what }: Sighting, seq: u64) -> bool {
        let standing = match (what, self.0.get(&allowance)) {
            (Seen::Limit(limit), _) => Standing::Met { seq, limit },
            // A turn that began before the limit was met may have made its last call before then too.
            (Seen::Answer(begun), Some(Standing::Met { seq: met, .. })) if begun.0 > *met => {
                Standing::Lifted { seq }
            }
            (Seen::Answer(_), _) => return false,
        };
        self.0.insert(allowance, standing);
        true
    }

    /// Returns the limit that another run has met on `agent`, unless `run` has been resumed since. If the clock has
    /// gone back past the meeting, the time of the next try means nothing.
    pub(super) fn met_by_another(
        &self,
        run: &Run,
        agent: &AgentSpec,
        now: Timestamp,
    ) -> Option<&MetLimit> {
        let Standing::Met { seq, limit } = self.0.get(&agent.allowance())? else {
            return None;
        };
        let is_news = limit.by != run.id && *seq > run.outages.resumed;
        (is_news && (limit.at..limit.retry_at).contains(&now)).then_some(limit)
    }

    /// Returns the record that lifted the last limit on `agent`, if one has.
    pub(super) fn lifted_by(&self, agent: &AgentSpec) -> Option<u64> {
        match self.0.get(&agent.allowance())? {
            Standing::Lifted { seq } => Some(*seq),
            Standing::Met { .. } => None,
        }
    }
}
