//! The hats as a file describes them, and the event graph that they become.

mod lint;

use std::path::PathBuf;

use ralph_model::hats::{COORDINATOR, Hat, Hats};
use ralph_model::settings::AgentSpec;

pub use self::lint::lint;
use super::agent::AgentConfig;
use crate::error::{Location, Placed, Result};

const STARTING_EVENT: &str = "task.start";

/// Hats as a file describes them.
#[derive(Clone, Debug)]
pub struct HatsConfig {
    pub hats: Vec<(Placed<Hat>, Option<AgentConfig>)>,
    pub starting_event: Option<Placed<String>>,
    pub required_events: Vec<Placed<String>>,
    pub scratchpad: Option<PathBuf>,
    pub specs_dir: Option<PathBuf>,
    /// Where the key `hats` is, for warnings about all the hats.
    pub place: Location,
}

impl HatsConfig {
    /// Builds the event graph, with a coordinator if none is listed. `spec` resolves a hat's own
    /// agent.
    pub fn resolve(
        self,
        promise: &str,
        mut spec: impl FnMut(AgentConfig) -> Result<AgentSpec>,
    ) -> Result<Hats> {
        let mut listed = Vec::new();
        for (Placed { value: mut hat, .. }, agent) in self.hats {
            hat.default_publishes.take_if(|topic| topic == promise);
            hat.agent = agent.map(&mut spec).transpose()?;
            listed.push(hat);
        }
        let required_events: Vec<_> = self
            .required_events
            .into_iter()
            .map(|topic| topic.value)
            .collect();
        let mut publishes = Vec::new();
        let triggers = listed
            .iter()
            .flat_map(|hat| &hat.triggers)
            .chain(&required_events);
        for topic in triggers.map(String::as_str).chain([promise, "*.blocked"]) {
            if !publishes.iter().any(|listed| listed == topic) {
                publishes.push(topic.to_owned());
            }
        }
        let built_in = Hat {
            id: COORDINATOR.into(),
            publishes,
            scratchpad: self.scratchpad,
            ..Hat::default()
        };
        Ok(Hats {
            coordinator: listed
                .iter()
                .find(|hat| hat.id == COORDINATOR)
                .cloned()
                .unwrap_or(built_in),
            listed,
            starting_event: self
                .starting_event
                .map_or_else(|| STARTING_EVENT.into(), |topic| topic.value),
            promise: promise.to_owned(),
            required_events,
            specs_dir: self.specs_dir,
        })
    }

    pub fn unused(&self) -> String {
        self.place.warning(
            "`hats` has no effect on a list of stories; give the run a task, such as PROMPT.md",
        )
    }
}
