//! Reads Ralph's own keys, in `ralph.yml` and in the user's file.

mod allow_files;
mod fleet;
mod forge;
pub mod gates;
mod memories;
mod notify;
mod price;
pub mod queue;
mod sandbox;

use std::collections::BTreeMap;
use std::time::Duration;

use ralph_model::Member;
use ralph_model::billing::Billing;
use ralph_model::finish::FinishMode;
use ralph_model::settings::Protocol;

use crate::commit_message;
use crate::error::{Placed, Result};
use crate::layer::agent::{self, AgentConfig, PromptMode};
use crate::layer::{self, CommitteeConfig, Layer, LimitsConfig, RoleConfig, Voter};
use crate::reader::{Field, Table};

/// The steps that can have an agent of their own. `plan` stands for all the steps of planning.
const STEPS: [&str; 7] = [
    "implement",
    "review",
    "research",
    "plan-review",
    "explore",
    "judge",
    "plan",
];
/// With a fleet. One machine takes fewer.
const MAX_PARALLEL: u32 = 1_000;

pub fn read(table: &mut Table) -> Result<Layer> {
    Ok(Layer {
        agent: table.read_or_default("agent", agent_or_auto)?,
        fallback: table.read("fallback", |field| field.each(agent))?,
        gates: table.read("gates", |field| gates::read(field, Table::finish))?,
        review: table.read("review", Field::boolean)?,
        commit: table.read("commit", commit)?,
        setup: table.read("setup", setup)?,
        copy: table.read("copy", Field::texts)?,
        notify: table.read("notify", notify::read)?,
        allow_files: table.read("allow_files", allow_files::read)?,
        parallel: table.read("parallel", |field| {
            Ok(field.placed(field.count_in(1..=MAX_PARALLEL)?))
        })?,
        roles: table.section("roles", roles)?,
        steps: table.read_or_default("steps", steps)?,
        promise: table.read("promise", promise)?,
        sandbox: table.read_or_default("sandbox", sandbox::read)?,
        limits: table.section("limits", limits)?,
        committee: table.section("committee", committee)?,
        memories: table.read_or_default("memories", memories::read)?,
        finish: table.read("finish", finish)?,
        forge: table.section("forge", forge::read)?,
        fleet: table.read("fleet", fleet::read)?,
        ..Layer::default()
    })
}

fn agent_or_auto(field: &Field) -> Result<Option<AgentConfig>> {
    (!field.is(&["auto"])).then(|| agent(field)).transpose()
}

pub fn agent(field: &Field) -> Result<AgentConfig> {
    let config = if field.is_table() {
        agent_table(field)?
    } else {
        AgentConfig::named(&field.text()?, field.place())
    };
    if config.names_a_program() {
        // A misspelt name is refused even while another layer hides it.
        config.words()?;
    } else if config.protocol.is_some() {
        return Err(field.error("has a `protocol` but no program; add `command`"));
    }
    Ok(config)
}

fn agent_table(field: &Field) -> Result<AgentConfig> {
    let mut table = field.table()?;
    let protocols = Vec::from_iter(Protocol::ALL.iter().map(|&it| (it.name(), it)));
    let config = AgentConfig {
        place: field.place(),
        name: table.read("name", Field::text)?,
        command: table.read("command", command)?,
        protocol: table.read("protocol", |field| field.choice(&protocols))?,
        model: table.read("model", |field| Ok(field.placed(field.text()?)))?,
        args: table.read("args", args)?,
        prompt: table.read("prompt", |field| field.choice(&PromptMode::NAMES))?,
        prompt_flag: table.read("prompt_flag", Field::text)?,
        billing: table.read("billing", |field| field.choice(&Billing::NAMES))?,
        price: table.read("price", price::read)?,
    };
    table.finish().map(|()| config)
}

pub fn command(field: &Field) -> Result<Vec<String>> {
    field.words(|line| agent::split_command(line, field.source.root))
}

pub fn args(field: &Field) -> Result<Vec<String>> {
    field.words(agent::split)
}

pub fn promise(field: &Field) -> Result<String> {
    layer::promise(&field.text()?).map_err(|predicate| field.error(predicate))
}

fn commit(field: &Field) -> Result<String> {
    if field.boolean().is_ok() {
        return Err(field.error(
            "is the subject of a checkpoint, such as `\"feat: {{ title }}\"`; Ralph always commits",
        ));
    }
    let template = field.text()?;
    commit_message::check(&template)
        .map(|()| template)
        .map_err(|predicate| field.error(predicate))
}

fn setup(field: &Field) -> Result<Option<String>> {
    if field.is(&["", "false"]) {
        Ok(None)
    } else {
        field.or_none(Field::text)
    }
}

fn finish(field: &Field) -> Result<Option<FinishMode>> {
    if field.boolean() == Ok(false) {
        return Ok(None);
    }
    field.choice(&[
        ("none", None),
        ("merge", Some(FinishMode::Merge)),
        ("pr", Some(FinishMode::Pr)),
    ])
}

fn roles(table: &mut Table) -> Result<BTreeMap<String, RoleConfig>> {
    let role = |(name, field): (&str, Field)| {
        let mut table = field.table()?;
        let role = RoleConfig {
            instructions: table.read("instructions", Field::text)?,
            agent: table.read("agent", agent)?,
        };
        table.finish().map(|()| (name.trim().to_lowercase(), role))
    };
    table.take_all().into_iter().map(role).collect()
}

fn steps(field: &Field) -> Result<BTreeMap<String, AgentConfig>> {
    let mut table = field.table()?;
    let mut steps = BTreeMap::new();
    for step in STEPS {
        if let Some(agent) = table.read(step, agent)? {
            steps.insert(step.to_owned(), agent);
        }
    }
    table.finish().map(|()| steps)
}

fn limits(table: &mut Table) -> Result<LimitsConfig> {
    Ok(LimitsConfig {
        attempts: table.read("attempts", Field::count)?,
        turns: table.read("turns", Field::count)?,
        turn: table.read("turn", Field::duration)?,
        iterations: table.read("iterations", |field| field.or_none(Field::count))?,
        run: table.read("run", |field| field.or_none(Field::duration))?,
        idle_turns: table.read("idle_turns", Field::count)?,
        tokens: table.read("tokens", |field| {
            field.or_none(|field| Ok(field.placed(field.tokens()?)))
        })?,
        cost_usd: table.read("cost_usd", cost)?,
        quota: table.read("quota", |field| {
            field.or_none(|field| Ok(field.placed(field.share()?)))
        })?,
        memory: table.read("memory", |field| field.or_none(Field::memory))?,
        processes: table.read("processes", |field| field.or_none(Field::count))?,
        until: table.read("until", |field| {
            field.or_none(|field| Ok(field.placed(field.text()?)))
        })?,
    })
}

pub fn cost(field: &Field) -> Result<Option<Placed<f64>>> {
    field.or_none(|field| Ok(field.placed(field.dollars()?)))
}

fn committee(table: &mut Table) -> Result<CommitteeConfig> {
    let (patrol_min, patrol_max) = table.section("patrol", |patrol| {
        let min = patrol.read("min", |field| Ok(field.placed(field.duration()?)))?;
        Ok((min, patrol.read("max", Field::duration)?))
    })?;
    Ok(CommitteeConfig {
        patrol_min,
        patrol_max,
        stall: table.read("stall", stall)?,
        ballot: table.read("ballot", Field::duration)?,
        final_review: table.read("final_review", Field::boolean)?,
        members: table.section("members", |members| {
            let mut voters = BTreeMap::new();
            for member in Member::ALL {
                if let Some(voter) = members.read_or_default(member.name(), voter)? {
                    voters.insert(member, voter);
                }
            }
            Ok(voters)
        })?,
    })
}

/// Reads `committee.stall`. It has a minimum because it also paces the daemons' heartbeats.
fn stall(field: &Field) -> Result<Duration> {
    match field.duration()? {
        stall if stall < Duration::from_millis(100) => Err(field.error("must be at least 100ms")),
        stall => Ok(stall),
    }
}

/// Reads a member: `NAME`, `rules`, or a table whose `agent` is either of these or an agent's
/// table.
fn voter(field: &Field) -> Result<Option<Voter>> {
    let voter = |field: &Field| {
        if field.is(&["rules"]) {
            Ok(Voter::Rules)
        } else {
            agent(field).map(|config| Voter::Agent(Box::new(config)))
        }
    };
    if !field.is_table() {
        return voter(field).map(Some);
    }
    let mut table = field.table()?;
    let voter = table.read("agent", voter)?;
    table.finish().map(|()| voter)
}
