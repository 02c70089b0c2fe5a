//! Hats: roles that an agent takes in turn, each triggered by the events that others publish.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agent::AgentSpec;
use crate::verify::GateRun;

/// The hat that gets the events that trigger no other. A project's hat of this id replaces the built-in one.
pub const COORDINATOR: &str = "coordinator";
/// What Ralph publishes when a turn has left nobody with anything to do.
pub const RESUME: &str = "task.resume";
pub const MAX_PAYLOAD: usize = 32 << 10;
/// The most events that a hat may emit in one turn.
pub const MAX_EVENTS: usize = 16;
const MAX_TOPIC: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hats {
    /// The configured hats, in the order in which they take turns on one event.
    pub listed: Vec<Hat>,
    pub coordinator: Hat,
    pub starting_event: String,
    /// The run's promise, which here is a topic.
    pub promise: String,
    /// The promise is refused until each of these has been published.
    pub required_events: Vec<String>,
    pub specs_dir: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hat {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    /// Topic patterns, like `publishes`.
    pub triggers: Vec<String>,
    pub publishes: Vec<String>,
    pub instructions: String,
    /// The topic that is published for a turn that emits nothing.
    pub default_publishes: Option<String>,
    pub max_activations: Option<u32>,
    /// Whether its changes are handed on without the gates, and so without a checkpoint.
    pub skips_gates: bool,
    pub agent: Option<AgentSpec>,
    /// The time limit of the hat's turns, in place of `limits.turn`.
    pub timeout: Option<Duration>,
    /// The hat's notes, relative to the project.
    pub scratchpad: Option<PathBuf>,
}

/// A hat's turn, and the topics that triggered it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activation {
    pub hat: String,
    pub topics: Vec<String>,
}

/// An event that a hat emits with `ralph emit`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HatEvent {
    pub topic: String,
    pub payload: String,
}

/// An emitted event that has been published to the other hats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublishedEvent {
    #[serde(flatten)]
    pub signal: HatEvent,
    /// The hat that emitted the event, or `None` if Ralph did.
    pub hat: Option<String>,
    /// The result of the gates on the tree that the hat left, if they ran.
    pub gates: Option<GateRun>,
    /// The judges that passed that tree.
    pub judges: Vec<String>,
}

/// Where a published event goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Routing {
    /// Each of `hats` gets a turn on it. Those in `exhausted` would, but have had all their turns.
    Delivered {
        hats: Vec<String>,
        exhausted: Vec<String>,
    },
    /// The last hat goes again, on the events that it had.
    Again { hat: String },
    /// The event is the promise, and the run ends unless a hat that is still to have its turn finds more to do.
    Completes,
    /// The event is the promise, but `hat` has been given more to do meanwhile.
    Overtaken { hat: String },
    /// The run ends as blocked.
    Blocks,
    /// The event triggers no hat, because the run is ending or others have work already.
    Noted,
}

impl Hats {
    /// Every hat, the coordinator last unless it is listed.
    pub fn all(&self) -> impl Iterator<Item = &Hat> {
        self.listed
            .iter()
            .chain(Some(&self.coordinator).filter(|hat| self.is_built_in(hat)))
    }

    pub fn is_built_in(&self, hat: &Hat) -> bool {
        self.listed.iter().all(|listed| listed.id != hat.id)
    }

    /// The hat called `id`. The work of one that has been removed falls to the coordinator.
    pub fn get(&self, id: &str) -> &Hat {
        self.listed
            .iter()
            .find(|hat| hat.id == id)
            .unwrap_or(&self.coordinator)
    }

    /// The hats that `topic` triggers. A hat triggers itself only by naming the topic, never through a `*`.
    pub fn triggered_by<'a>(
        &'a self,
        topic: &'a str,
        from: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Hat> {
        self.listed.iter().filter(move |hat| {
            let is_own = from == Some(&hat.id);
            hat.triggers.iter().any(|trigger| {
                if is_own {
                    trigger == topic
                } else {
                    fits(trigger, topic)
                }
            })
        })
    }

    /// The ids of the hats that something which fits `pattern` may trigger.
    pub fn reached_by<'a>(&'a self, pattern: &'a str, from: Option<&'a str>) -> Vec<&'a str> {
        if !pattern.contains('*') {
            return self
                .triggered_by(pattern, from)
                .map(|hat| hat.id.as_str())
                .collect();
        }
        let reached = self
            .listed
            .iter()
            .filter(|hat| hat.triggers.iter().any(|on| overlap(on, pattern)));
        reached.map(|hat| hat.id.as_str()).collect()
    }

    /// Whether the hat `from` says that the work cannot go on, and no hat takes that up.
    pub fn is_dead_end(&self, event: &HatEvent, from: &str) -> bool {
        event.topic.ends_with(".blocked")
            && self.triggered_by(&event.topic, Some(from)).next().is_none()
    }

    /// The patterns that `hat` may publish.
    pub fn topics_of<'a>(&'a self, hat: &'a Hat) -> impl Iterator<Item = &'a String> {
        hat.publishes
            .iter()
            .filter(move |topic| self.may_publish(hat, topic))
    }

    /// Whether `hat` may publish `topic`. The built-in coordinator may not publish another hat's required event.
    pub fn may_publish(&self, hat: &Hat, topic: &str) -> bool {
        let is_required_of_another = || {
            self.required_events
                .iter()
                .any(|required| required == topic)
                && self.listed.iter().any(|other| other.publishes(topic))
        };
        hat.publishes(topic) && !(self.is_built_in(hat) && is_required_of_another())
    }
}

impl Hat {
    pub fn publishes(&self, topic: &str) -> bool {
        self.publishes.iter().any(|pattern| fits(pattern, topic))
    }
}

impl HatEvent {
    pub fn new(topic: impl Into<String>, payload: impl Into<String>) -> Self {
        Self {
            topic: topic.into(),
            payload: payload.into(),
        }
    }
}

/// Whether `topic` fits `pattern`. `*` alone fits every topic; otherwise it stands for one whole segment.
pub fn fits(pattern: &str, topic: &str) -> bool {
    pattern == "*" || segments_agree(pattern, topic, |own, given| own == "*" || own == given)
}

/// Whether some topic fits both patterns.
pub fn overlap(one: &str, other: &str) -> bool {
    let agree = |ours: &str, theirs: &str| ours == "*" || theirs == "*" || ours == theirs;
    one == "*" || other == "*" || segments_agree(one, other, agree)
}

fn segments_agree(one: &str, other: &str, agree: impl Fn(&str, &str) -> bool) -> bool {
    let mut pairs = one.split('.').zip(other.split('.'));
    one.split('.').count() == other.split('.').count() && pairs.all(|(a, b)| agree(a, b))
}

/// Says what is wrong with a pattern, if anything is.
pub fn check_pattern(pattern: &str) -> Result<(), &'static str> {
    if pattern.len() > MAX_TOPIC {
        Err("it is over 200 bytes; details belong in the payload")
    } else if pattern.contains(|c: char| c.is_whitespace() || c.is_control() || c == ',') {
        Err("it has a space or a comma in it; write words joined by dots, such as `build.done`")
    } else if pattern.split('.').any(str::is_empty) {
        Err("a segment is empty; write words joined by dots, such as `build.done`")
    } else if pattern
        .split('.')
        .any(|segment| segment != "*" && segment.contains(['*', '?', '[', '{', '|']))
    {
        Err("the only wildcard is a `*` that stands for a whole segment, as in `build.*`")
    } else {
        Ok(())
    }
}

/// Says what is wrong with a topic, if anything is.
pub fn check_topic(topic: &str) -> Result<(), &'static str> {
    check_pattern(topic)?;
    if topic.contains('*') {
        Err("it has a `*`; name one topic, such as `build.done`")
    } else {
        Ok(())
    }
}

pub fn check_payload(payload: &str) -> Result<(), &'static str> {
    if payload.len() > MAX_PAYLOAD {
        Err("the payload is over 32 KiB; put the details in a file, and name that in a shorter one")
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_everything_or_one_segment() {
        for pattern in ["*", "build.done", "build.*", "*.done", "*.*"] {
            assert!(
                fits(pattern, "build.done") && check_pattern(pattern).is_ok(),
                "{pattern}"
            );
        }
        for pattern in ["build", "build.done.*", "*.*.*", "test.*"] {
            assert!(!fits(pattern, "build.done"), "{pattern}");
        }
        assert!(
            overlap("build.*", "*.done") && overlap("a.b.c", "*") && !overlap("build.*", "test.*")
        );
    }

    #[test]
    fn other_wildcards_are_refused() {
        for pattern in [
            "",
            "build.",
            "build*",
            "**",
            "a b",
            "a,b",
            "build.{a|b}",
            "a\x1b",
        ] {
            assert!(check_pattern(pattern).is_err(), "{pattern}");
        }
        assert!(check_topic("build.*").is_err() && check_topic("构建.完成").is_ok());
    }
}
