//! The deadline, the day's budget, and usage limits that other runs have met.

use jiff::SignedDuration;
use ralph_model::settings::{AgentSpec, Protocol};
use ralph_model::turn::{Outage, OutageKind};

use super::*;
use crate::decide::{Hold, Sighting, UsageLimits};

fn in_hours(hours: i64) -> Timestamp {
    NOW + SignedDuration::from_hours(hours)
}

fn play_until_a_turn(sim: &mut Simulation) {
    sim.play(|job| (!matches!(job, Job::Turn { .. })).then_some(JobResult::Good));
}

fn agent_at_work(sim: &Simulation) -> Option<&str> {
    sim.jobs.values().find_map(|job| match job {
        Job::Turn { agent, .. } => Some(agent.name.as_str()),
        _ => None,
    })
}

fn with_deadline(count: usize) -> Simulation {
    let mut settings = settings();
    settings.limits.until = Some(in_hours(1));
    Simulation::of(stories(count), settings)
}

/// Returns what is known once the run `r-other` has met Claude's limit, with the record `seq`.
fn met_by_another(seq: u64) -> UsageLimits {
    let mut other = Simulation::of(stories(1), settings());
    other.run.id = "r-other".into();
    let outage = Outage {
        kind: OutageKind::UsageLimit {
            resets_at: Some(in_hours(2)),
        },
        message: "no more".into(),
    };
    other.play(|job| match job {
        Job::Turn { .. } => Some(JobResult::Turn(TurnResult::Out(outage.clone()))),
        _ => Some(JobResult::Good),
    });
    let mut sightings = other.journal.iter();
    let sighting = sightings.find_map(|event| Sighting::of(&other.run, event, NOW));
    let mut limits = UsageLimits::default();
    assert!(limits.apply(sighting.unwrap(), seq));
    limits
}

#[test]
fn a_turn_goes_on_past_the_deadline_and_no_step_follows_it() {
    let mut sim = with_deadline(1);
    play_until_a_turn(&mut sim);
    sim.now.time = in_hours(1);
    sim.decide();
    assert!(sim.now.jobs.values().all(|job| !job.cancelled));
    let before = sim.journal.len();
    sim.play(|_| Some(JobResult::Good));
    let is_step = |event: &Event| matches!(event, Event::StepStarted { .. });
    assert!(!sim.journal[before..].iter().any(is_step));
    assert_eq!(sim.run.status().state, RunState::Limit);
}

#[test]
fn a_run_whose_last_step_ends_after_the_deadline_is_done() {
    let mut sim = with_deadline(1);
    sim.play(|job| (!matches!(job, Job::Commit { .. })).then_some(JobResult::Good));
    sim.now.time = in_hours(1);
    sim.play(|_| Some(JobResult::Good));
    assert_eq!(sim.run.status().state, RunState::Done);
}

#[test]
fn the_days_budget_cuts_a_turn_short_and_the_run_goes_on_the_next_day() {
    let mut sim = Simulation::of(stories(1), settings());
    play_until_a_turn(&mut sim);
    sim.now.day_spent = Some(Hold {
        reason: "spent".into(),
        until: in_hours(5),
    });
    sim.decide();
    assert!(sim.now.jobs.values().all(|job| job.cancelled));
    sim.play(|job| match job {
        Job::Turn { .. } => Some(JobResult::Turn(TurnResult::Cancelled)),
        _ => Some(JobResult::Good),
    });
    assert_eq!(sim.run.status().state, RunState::Waiting);
    assert!(sim.run.work().all(|(_, work)| work.failures == 0));

    (sim.now.time, sim.now.day_spent) = (in_hours(5), None);
    sim.decide();
    sim.play(|_| Some(JobResult::Good));
    assert_eq!(sim.run.status().state, RunState::Done);
}

#[test]
fn another_runs_limit_holds_only_the_same_model_with_the_same_payer() {
    let claude = settings().agent;
    let other_model = AgentSpec {
        model: Some("sonnet".into()),
        ..claude.clone()
    };
    let other_payer = AgentSpec {
        payer: Some(ralph_model::billing::Payer::ApiKey {
            source: "KEY".into(),
        }),
        ..claude.clone()
    };
    for (agent, at_work) in [
        (claude, "codex"),
        (other_model, "claude"),
        (other_payer, "claude"),
    ] {
        let settings = Settings {
            agent,
            fallback: vec![AgentSpec::named("codex", Protocol::Codex)],
            ..settings()
        };
        let mut sim = Simulation::of(stories(1), settings);
        sim.now.usage_limits = met_by_another(1);
        play_until_a_turn(&mut sim);
        assert_eq!(agent_at_work(&sim), Some(at_work));
    }
}

#[test]
fn a_run_waits_for_another_runs_limit_until_the_reset_or_its_own_deadline() {
    for (mut sim, state) in [
        (Simulation::of(stories(1), settings()), RunState::Done),
        (with_deadline(1), RunState::Limit),
    ] {
        sim.now.usage_limits = met_by_another(1);
        play_until_a_turn(&mut sim);
        assert_eq!(agent_at_work(&sim), None);
        assert!(sim.run.status().reason.contains("as run r-other has found"));
        sim.now.time = in_hours(if state == RunState::Done { 3 } else { 1 });
        sim.decide();
        sim.play(|_| Some(JobResult::Good));
        assert_eq!(sim.run.status().state, state);
    }
}

#[test]
fn only_a_turn_that_began_after_the_limit_lifts_it() {
    let mut sim = Simulation::of(stories(1), settings());
    play_until_a_turn(&mut sim);
    let working = sim.run.clone();
    sim.play(|_| Some(JobResult::Good));
    for (met, lifts) in [(working.seq - 1, true), (working.seq + 1, false)] {
        let mut events = sim.journal.iter();
        let answer = events.find_map(|event| Sighting::of(&working, event, NOW));
        assert_eq!(met_by_another(met).apply(answer.unwrap(), 99), lifts);
    }
}
