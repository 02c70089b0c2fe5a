//! The JSON that `ralph` prints. The shapes are declared again here, so that a change to them fails
//! a test.

use serde::Deserialize;
use serde_json::Value;

use super::{Project, eventually, until};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Vote {
    pub id: String,
    pub at: jiff::Timestamp,
    pub run: String,
    pub action: String,
    pub proposer: String,
    pub reason: String,
    pub evidence: Value,
    pub applied: bool,
    pub outcome: String,
    pub ballots: Vec<Ballot>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Ballot {
    pub member: String,
    pub round: u8,
    pub vote: String,
    pub reason: String,
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Event {
    pub seq: u64,
    pub at: jiff::Timestamp,
    pub topic: String,
    pub payload: String,
    pub story: Option<String>,
    pub data: Value,
}

impl Project {
    #[track_caller]
    pub fn status(&self) -> Value {
        self.ok(&["status", "--json"]).json()
    }

    /// Returns the newest run's part of the status.
    #[track_caller]
    pub fn newest(&self) -> Value {
        self.status()["runs"][0].take()
    }

    #[track_caller]
    pub fn run_id(&self) -> String {
        self.newest()["id"].as_str().expect("a run").to_owned()
    }

    /// Returns why the newest run is in its state.
    #[track_caller]
    pub fn run_reason(&self) -> String {
        self.newest()["reason"].as_str().expect("a run").to_owned()
    }

    #[track_caller]
    pub fn run_state(&self) -> String {
        self.newest()["state"].as_str().expect("a run").to_owned()
    }

    #[track_caller]
    pub fn await_state(&self, state: &str) {
        until(&format!("the run to be {state}"), || {
            self.run_state() == state
        });
    }

    /// Returns the newest run's events that `--topic` selects.
    #[track_caller]
    pub fn events(&self, topic: &str) -> Vec<Event> {
        self.ok(&["events", "--json", "--topic", topic]).json()
    }

    /// Returns the text of the run's `run.notice` events, a line each.
    #[track_caller]
    pub fn notices(&self) -> String {
        self.events("run.notice")
            .into_iter()
            .map(|event| event.payload + "\n")
            .collect()
    }

    #[track_caller]
    pub fn votes(&self) -> Vec<Vote> {
        self.ok(&["votes", "--json"]).json()
    }

    /// Returns the action and outcome of each entry of the vote log, as in `kill passed`.
    #[track_caller]
    pub fn outcomes(&self) -> Vec<String> {
        self.votes()
            .iter()
            .map(|vote| format!("{} {}", vote.action, vote.outcome))
            .collect()
    }

    /// Waits for a vote or override on `action` to close, and returns the first.
    #[track_caller]
    pub fn await_closed(&self, action: &str) -> Vote {
        eventually(&format!("a closed vote on `{action}`"), || {
            self.votes()
                .into_iter()
                .find(|vote| vote.action == action && vote.outcome != "open")
        })
    }

    /// Waits for a vote or override on `action` to take effect, and returns the first.
    #[track_caller]
    pub fn await_applied(&self, action: &str) -> Vote {
        eventually(&format!("`{action}` to be applied"), || {
            self.votes()
                .into_iter()
                .find(|vote| vote.action == action && vote.applied)
        })
    }
}
