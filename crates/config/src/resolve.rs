//! From the stacked layers to settings: the defaults, and the checks that span several keys.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use ralph_model::settings::{AgentSpec, CommitteeSettings, Limits, Protocol, Role};
use ralph_model::{Env, Member, Settings, text};

use crate::RunKind;
use crate::detect::Detected;
use crate::error::{Error, Placed};
use crate::layer::agent::Draft;
use crate::layer::{self, Gates, Layer, Seat};

pub fn settings(layer: Layer, kind: RunKind, root: &Path, env: &Env) -> Result<Settings, Error> {
    let defaults = Settings::default();
    let worker = layer.agent.unwrap_or_default();
    let agent = worker.spec(root, env)?;
    // A table with only a `model`, say, means the run's own agent with that model.
    let spec = |draft: Draft| {
        if draft.names_a_program() {
            draft
        } else {
            draft.over(Some(worker.clone()))
        }
        .spec(root, env)
    };

    let fallback = layer
        .fallback
        .into_iter()
        .flatten()
        .map(spec)
        .collect::<Result<_, _>>()?;
    let fallback = distinct(&agent, fallback);
    let mut named: Vec<_> = std::iter::once(&agent).chain(&fallback).cloned().collect();
    let mut specialist = |draft| spec(draft).map(|agent| named_apart(agent, &mut named));
    let mut roles = BTreeMap::new();
    for (
        name,
        layer::Role {
            instructions,
            agent,
        },
    ) in layer.roles
    {
        roles.insert(
            name,
            Role {
                instructions,
                agent: agent.map(&mut specialist).transpose()?,
            },
        );
    }
    let steps = layer
        .steps
        .into_iter()
        .map(|(step, draft)| Ok((step, specialist(draft)?)));
    let steps = steps.collect::<Result<_, Error>>()?;
    let promise = layer.promise.unwrap_or(defaults.promise);
    let hats = layer
        .hats
        .map(|roster| roster.resolve(&promise, &mut specialist))
        .transpose()?;
    let mut members = BTreeMap::new();
    for member in Member::ALL {
        match layer.committee.members.get(&member) {
            Some(Seat::Agent(draft)) => members.insert(member, spec(Draft::clone(draft))?),
            None if worker.known().is_some() => members.insert(member, agent.clone()),
            Some(Seat::Rules) | None => None,
        };
    }

    let detected = LazyCell::new(|| Detected::in_project(root));
    let gates_detected = layer.gates.is_none();
    let Gates {
        commands: mut gates,
        mut judges,
    } = layer.gates.unwrap_or_else(|| Gates {
        commands: detected.gates(),
        judges: Vec::new(),
    });
    let judge_names = judges.iter_mut().map(|judge| &mut judge.name);
    number_repeats(
        gates
            .iter_mut()
            .map(|gate| &mut gate.name)
            .chain(judge_names),
    );
    let setup_detected = layer.setup.is_none();
    let setup = layer.setup.unwrap_or_else(|| detected.setup(&gates, env));

    let settings = Settings {
        fallback,
        agent,
        gates_detected: gates_detected && !gates.is_empty(),
        gates_configured: !gates_detected,
        gates_left_out: Vec::new(),
        gates_gained: Vec::new(),
        gates_pending: Vec::new(),
        gates,
        judges,
        commit: layer.commit,
        setup,
        setup_detected,
        copy: layer.copy.unwrap_or_default(),
        parallel: layer
            .parallel
            .map_or(defaults.parallel, |stories| stories as usize),
        allow_files: layer.allow_files.unwrap_or_default(),
        roles,
        steps,
        // Hats review one another.
        review: layer.review.unwrap_or(defaults.review) && hats.is_none(),
        promise,
        hats,
        guardrails: layer.guardrails.unwrap_or_default(),
        hooks: layer.hooks.map(|hooks| hooks.value).unwrap_or_default(),
        limits: limits(&layer.limits, kind),
        committee: committee(layer.committee, members)?,
        memories: layer.memories.settings(),
        prompts: defaults.prompts,
    };
    check_measurable(&layer.limits, &settings).map(|()| settings)
}

/// Drops a fallback that repeats an agent before it, and tells the rest apart by name.
fn distinct(worker: &AgentSpec, fallback: Vec<AgentSpec>) -> Vec<AgentSpec> {
    let mut agents = vec![worker.clone()];
    for agent in fallback {
        if !agents.contains(&agent) {
            agents.push(agent);
        }
    }
    number_repeats(agents.iter_mut().map(|agent| &mut agent.name));
    agents.split_off(1)
}

/// Gives `agent` a name that no other program or account among `named` has, and adds it to them.
fn named_apart(mut agent: AgentSpec, named: &mut Vec<AgentSpec>) -> AgentSpec {
    let base = agent.name.clone();
    let mut number = 1;
    while named.iter().any(|other| {
        other.name == agent.name
            && (&other.command, other.billing) != (&agent.command, agent.billing)
    }) {
        number += 1;
        agent.name = format!("{base} ({number})");
    }
    named.push(agent.clone());
    agent
}

/// `a`, `a` becomes `a`, `a (2)`.
fn number_repeats<'a>(names: impl Iterator<Item = &'a mut String>) {
    let mut uses = HashMap::new();
    for name in names {
        while let times @ 2.. = *uses
            .entry(name.clone())
            .and_modify(|times| *times += 1)
            .or_insert(1_usize)
        {
            *name = format!("{name} ({times})");
        }
    }
}

fn in_force<T>(limit: &Option<Option<Placed<T>>>) -> Option<&Placed<T>> {
    limit.as_ref()?.as_ref()
}

fn limits(given: &layer::Limits, kind: RunKind) -> Limits {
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
        tokens: in_force(&given.tokens).map(|limit| limit.value),
        cost_usd: in_force(&given.cost_usd).map(|limit| limit.value),
        quota: in_force(&given.quota).map(|limit| limit.value),
    }
}

fn committee(
    given: layer::Committee,
    members: BTreeMap<Member, AgentSpec>,
) -> Result<CommitteeSettings, Error> {
    let defaults = CommitteeSettings::default();
    // The end of the range that is not given makes way for the one that is.
    let (patrol_min, patrol_max) = match (given.patrol_min, given.patrol_max) {
        (Some(min), Some(max)) if min.value > max => {
            let shortest = text::duration(min.value);
            let longest = text::duration(max);
            let cause = format!("`committee.patrol.min` ({shortest}) is above `max` ({longest})");
            return Err(min
                .place
                .error(format!("{cause}; lower the one or raise the other")));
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
        members,
    })
}

/// A budget that some agent spends from unseen is no limit, so it is refused, for members too.
fn check_measurable(given: &layer::Limits, settings: &Settings) -> Result<(), Error> {
    let workers = || std::iter::once(&settings.agent).chain(&settings.fallback);
    let unmeasured = |what: &str, reports: fn(Protocol) -> bool| {
        let worker = workers().find(|agent| !reports(agent.protocol));
        let specialist = settings
            .specialists()
            .find(|(_, agent)| !reports(agent.protocol));
        let member = settings
            .committee
            .members
            .iter()
            .find(|(_, agent)| !reports(agent.protocol));
        let (who, remedy) = match (worker, specialist, member) {
            (Some(agent), ..) => (
                agent.name.clone(),
                "set the agent to one that does".to_owned(),
            ),
            (None, Some((purpose, agent)), _) => (
                format!("the agent of the {purpose}, {},", agent.name),
                "set it to one that does".to_owned(),
            ),
            (None, None, Some((member, agent))) => (
                format!("{member}'s agent, {},", agent.name),
                format!("set {member} to `rules`"),
            ),
            (None, None, None) => return None,
        };
        Some(format!(
            "the limit cannot hold, since {who} does not report {what}; {remedy}, or the limit to `none`"
        ))
    };
    if let Some(limit) = in_force(&given.tokens)
        && let Some(cause) = unmeasured("tokens", Protocol::reports_tokens)
    {
        return Err(limit.place.error(format!("`limits.tokens`: {cause}")));
    }
    if let Some(limit) = in_force(&given.cost_usd)
        && let Some(cause) = unmeasured("its cost", Protocol::reports_tokens)
    {
        return Err(limit.place.error(format!("`limits.cost_usd`: {cause}")));
    }
    if let Some(limit) = in_force(&given.quota)
        && !workers()
            .chain(settings.specialists().map(|(_, agent)| agent))
            .any(|agent| agent.protocol == Protocol::Claude)
    {
        let cause = "`limits.quota` needs Claude, the only agent that reports its allowance";
        return Err(limit
            .place
            .error(format!("{cause}; use `agent: claude`, or `quota: none`")));
    }
    Ok(())
}
