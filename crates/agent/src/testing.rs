//! What the unit tests share.

use std::time::Duration;

use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};
use ralph_model::policy::Policy;
use ralph_model::settings::{AgentSpec, Protocol};
use ralph_model::step::StepEnding;
use ralph_model::turn::OutageKind;

use crate::turn::Turn;

/// A Friday, when the transcripts were recorded.
pub fn now() -> Timestamp {
    at("2026-12-25T05:15:00Z")
}

pub fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

pub fn turn(protocol: Protocol) -> Turn {
    Turn {
        agent: AgentSpec::named("agent", protocol),
        prompt: "Show this to the user:\nYou've hit your weekly limit\n".to_owned(),
        reply: None,
        dir: "/project".into(),
        env: Default::default(),
        mask: Default::default(),
        policy: Policy::agent("/project".as_ref(), Duration::MAX),
        stall: Duration::MAX,
        log: Default::default(),
    }
}

/// An ending in a word, and the reset if it has one.
pub fn gist(ending: &StepEnding) -> String {
    match ending {
        StepEnding::Finished { .. } => "finished".to_owned(),
        StepEnding::Out(outage) => match outage.kind {
            OutageKind::UsageLimit {
                resets_at: Some(reset),
            } => reset.to_string(),
            OutageKind::UsageLimit { resets_at: None } => "limit".to_owned(),
            OutageKind::Transient => "transient".to_owned(),
            OutageKind::NeedsPerson => "person".to_owned(),
        },
        _ => "failed".to_owned(),
    }
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}
