//! Turns the stacked layers into settings: adds the defaults, and makes the checks that span
//! several keys.

mod agents;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::Path;

use jiff::{Timestamp, ZonedDateTime};
use ralph_model::settings::{AgentSpec, CommitteeSettings, Limits, Protocol, Role};
use ralph_model::{Env, Member, Settings, text, when};

use self::agents::Agents;
pub use self::agents::number_repeats;
use crate::RunKind;
use crate::detect::Detected;
use crate::error::{Placed, Result};
use crate::layer::{self, Gates, Layer};
use crate::zone::zone;

pub fn settings(layer: Layer, kind: RunKind, root: &Path, env: &Env) -> Result<Settings> {
    let defaults = Settings::default();
    let mut agents = Agents::new(layer.agent.unwrap_or_default(), root, env)?;
    let fallback = agents.fallbacks(layer.fallback.unwrap_or_default())?;
    let mut roles = BTreeMap::new();
    for (name, role) in layer.roles {
        let role = Role {
            instructions: role.instructions,
            agent: role.agent.map(|it| agents.specialist(it)).transpose()?,
        };
        roles.insert(name, role);
    }
    let mut steps = BTreeMap::new();
    for (step, config) in layer.steps {
        steps.insert(step, agents.specialist(config)?);
    }
    let promise = layer.promise.unwrap_or(defaults.promise);
    let hats = layer
        .hats
        .map(|hats| hats.resolve(&promise, |it| agents.specialist(it)))
        .transpose()?;
    let members = agents.members(&layer.committee.members)?;

    let detected = LazyCell::new(|| Detected::in_project(root));
    let gates_configured = layer.gates.is_some();
    let Gates {
        commands: mut gates,
        mut judges,
    } = layer.gates.unwrap_or_else(|| Gates {
        commands: detected.gates(),
        judges: Vec::new(),
    });
    let gate_names = gates.iter_mut().map(|gate| &mut gate.name);
    number_repeats(gate_names.chain(judges.iter_mut().map(|judge| &mut judge.name)));
    let setup_detected = layer.setup.is_none();
    let setup = layer.setup.unwrap_or_else(|| detected.setup(&gates, env));

    let fleet = layer
        .fleet
        .flatten()
        .map(|it| it.settings(root, env))
        .transpose()?;

    let settings = Settings {
        fallback,
        agent: agents.implementer,
        gates_detected: !gates_configured && !gates.is_empty(),
        gates_configured,
        gates,
        judges,
        commit: layer.commit,
        setup,
        setup_detected,
        copy: layer.copy.unwrap_or_default(),
        parallel: parallel(layer.parallel, fleet.is_some())?.unwrap_or(defaults.parallel),
        fleet,
        allow_files: layer.allow_files.unwrap_or_default(),
        roles,
        steps,
        // Hats review one another.
        review: layer.review.unwrap_or(defaults.review) && hats.is_none(),
        promise,
        hats,
        guardrails: layer.guardrails.unwrap_or_default(),
        hooks: layer.hooks.map(|hooks| hooks.value).unwrap_or_default(),
        sandbox: layer.sandbox.settings(root, env)?,
        limits: limits(&layer.limits, kind),
        committee: committee(layer.committee, members)?,
        memories: layer.memories.settings(),
        finish: layer.finish.flatten(),
        ..defaults
    };
    check_measurable(&layer.limits, &settings).map(|()| settings)
}

fn parallel(given: Option<Placed<u32>>, has_fleet: bool) -> Result<Option<usize>> {
    const ON_ONE_MACHINE: u32 = 32;
    match given {
        Some(Placed { value, place }) if value > ON_ONE_MACHINE && !has_fleet => {
            Err(place.error(format!(
                "`parallel` must be from 1 to {ON_ONE_MACHINE} on one machine; more takes a `fleet`"
            )))
        }
        given => Ok(given.map(|stories| stories.value as usize)),
    }
}

fn active_limit<T>(limit: &Option<Option<Placed<T>>>) -> Option<&Placed<T>> {
    limit.as_ref()?.as_ref()
}

fn limits(given: &layer::LimitsConfig, kind: RunKind) -> Limits {
    let defaults = match kind {
        RunKind::Stories => Limits::default(),
        RunKind::Loop => Limits::for_loops(),
    };
    Limits {
        attempts: given.attempts.unwrap_or(defaults.attempts),
        turns: given.turns.unwrap_or(defaults.turns),
        turn: given.turn.unwrap_or(defaults.turn),
        iterations: given.iterations.unwrap_or(defaults.iterations),
        run: given.run.unwrap_or(defaults.run),
        idle_turns: given.idle_turns.unwrap_or(defaults.idle_turns),
        tokens: active_limit(&given.tokens).map(|limit| limit.value),
        cost_usd: active_limit(&given.cost_usd).map(|limit| limit.value),
        quota: active_limit(&given.quota).map(|limit| limit.value),
        memory: given.memory.flatten(),
        processes: given.processes.flatten(),
        until_as_written: active_limit(&given.until).map(|limit| limit.value.clone()),
        ..defaults
    }
}

/// Returns the instant that `limits.until` names at `asked_at`, or else now. It may have passed.
pub fn until(
    given: &layer::LimitsConfig,
    asked_at: Option<Timestamp>,
    env: &Env,
) -> Result<Option<Timestamp>> {
    let Some(Placed { value, place }) = active_limit(&given.until) else {
        return Ok(None);
    };
    let from = ZonedDateTime::new(asked_at.unwrap_or_else(Timestamp::now), zone(env)?);
    when::parse(value, &from)
        .map(Some)
        .map_err(|cause| place.error(format!("`limits.until` is wrong: {cause}")))
}

/// Returns a warning if an agent's spending escapes `queue.daily`. That limit is not the project's, so it refuses no
/// run.
pub fn unmeasured_by_day(settings: &Settings) -> Option<String> {
    let mut agents = settings.uses().map(|(_, agent)| agent);
    let silent = agents.find(|agent| !agent.protocol.reports_tokens())?;
    (!settings.limits.daily.is_unlimited()).then(|| {
        format!(
            "`queue.daily` cannot count all that {} spends, since it does not report that; bound the run with \
             `limits.iterations` or `limits.run`",
            silent.name
        )
    })
}

fn committee(
    given: layer::CommitteeConfig,
    members: BTreeMap<Member, AgentSpec>,
) -> Result<CommitteeSettings> {
    let defaults = CommitteeSettings::default();
    // The end of the range that is not given makes way for the one that is.
    let (patrol_min, patrol_max) = match (given.patrol_min, given.patrol_max) {
        (Some(min), Some(max)) if min.value > max => {
            let shortest = text::duration(min.value);
            let longest = text::duration(max);
            return Err(min.place.error(format!(
                "`committee.patrol.min` ({shortest}) is above `max` ({longest}); lower the one or \
                 raise the other"
            )));
        }
        (Some(min), max) => (min.value, max.unwrap_or(defaults.patrol_max.max(min.value))),
        (None, Some(max)) => (defaults.patrol_min.min(max), max),
        (None, None) => (defaults.patrol_min, defaults.patrol_max),
    };
    Ok(CommitteeSettings {
        patrol_min,
        patrol_max,
        stall: given.stall.unwrap_or(defaults.stall),
        ballot: given.ballot.unwrap_or(defaults.ballot),
        final_review: given.final_review.unwrap_or(defaults.final_review),
        members,
    })
}

/// Refuses a budget if any agent, even a member's, does not report what it spends.
fn check_measurable(given: &layer::LimitsConfig, settings: &Settings) -> Result<()> {
    let implementers = || std::iter::once(&settings.agent).chain(&settings.fallback);
    let unmeasured = |what: &str| {
        let is_silent = |agent: &AgentSpec| !agent.protocol.reports_tokens();
        let mut members = settings.committee.members.iter();
        let (who, remedy) = if let Some(agent) = implementers().find(|agent| is_silent(agent)) {
            (agent.name.clone(), "set the agent to one that does".into())
        } else if let Some((purpose, agent)) = settings.specialists().find(|(_, it)| is_silent(it))
        {
            let who = format!("the agent of the {purpose}, {},", agent.name);
            (who, "set it to one that does".into())
        } else {
            let (member, agent) = members.find(|(_, it)| is_silent(it))?;
            let who = format!("{member}'s agent, {},", agent.name);
            (who, format!("set {member} to `rules`"))
        };
        Some(format!(
            "the limit cannot hold, since {who} does not report {what}; {remedy}, or the limit to `none`"
        ))
    };
    if let Some(limit) = active_limit(&given.tokens)
        && let Some(cause) = unmeasured("tokens")
    {
        return Err(limit.place.error(format!("`limits.tokens`: {cause}")));
    }
    if let Some(limit) = active_limit(&given.cost_usd)
        && let Some(cause) = unmeasured("its cost")
    {
        return Err(limit.place.error(format!("`limits.cost_usd`: {cause}")));
    }
    if let Some(limit) = active_limit(&given.quota)
        && !implementers()
            .chain(settings.specialists().map(|(_, agent)| agent))
            .any(|agent| agent.protocol == Protocol::Claude)
    {
        return Err(limit.place.error(
            "`limits.quota` needs Claude, the only agent that reports its allowance; \
             use `agent: claude`, or `quota: none`",
        ));
    }
    Ok(())
}
