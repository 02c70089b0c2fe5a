//! Resolves the agents of a run, and gives different agents different names.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use ralph_model::settings::AgentSpec;
use ralph_model::{Env, Member};

use crate::error::Result;
use crate::layer::Voter;
use crate::layer::agent::AgentConfig;

pub struct Agents<'a> {
    /// The run's own agent.
    pub implementer: AgentSpec,
    implementer_config: AgentConfig,
    /// The agents that have their names already.
    named: Vec<AgentSpec>,
    root: &'a Path,
    env: &'a Env,
}

impl<'a> Agents<'a> {
    pub fn new(implementer_config: AgentConfig, root: &'a Path, env: &'a Env) -> Result<Self> {
        let implementer = implementer_config.spec(root, env)?;
        Ok(Self {
            named: vec![implementer.clone()],
            implementer,
            implementer_config,
            root,
            env,
        })
    }

    /// Resolves an agent. A table with only a `model`, say, means the run's own agent with that
    /// model.
    fn spec(&self, mut config: AgentConfig) -> Result<AgentSpec> {
        if !config.names_a_program() {
            config = config.over(self.implementer_config.clone());
        }
        config.spec(self.root, self.env)
    }

    /// Resolves the fallbacks, without those that repeat an earlier agent. Call it before
    /// [`Self::specialist`].
    pub fn fallbacks(&mut self, configs: Vec<AgentConfig>) -> Result<Vec<AgentSpec>> {
        for config in configs {
            let agent = self.spec(config)?;
            if !self.named.contains(&agent) {
                self.named.push(agent);
            }
        }
        number_repeats(self.named.iter_mut().map(|agent| &mut agent.name));
        Ok(self.named[1..].to_vec())
    }

    /// Resolves the agent of a role, step or hat, under a name that no other program or account
    /// has.
    pub fn specialist(&mut self, config: AgentConfig) -> Result<AgentSpec> {
        let mut agent = self.spec(config)?;
        let base = agent.name.clone();
        let mut number = 1;
        while self.named.iter().any(|other| {
            other.name == agent.name
                && (other.command != agent.command || other.billing != agent.billing)
        }) {
            number += 1;
            agent.name = format!("{base} ({number})");
        }
        self.named.push(agent.clone());
        Ok(agent)
    }

    /// Returns the agent of each member that does not vote by rule.
    pub fn members(&self, voters: &BTreeMap<Member, Voter>) -> Result<BTreeMap<Member, AgentSpec>> {
        let mut members = BTreeMap::new();
        for member in Member::ALL {
            let agent = match voters.get(&member) {
                Some(Voter::Agent(config)) => self.spec(AgentConfig::clone(config))?,
                None if self.implementer_config.known().is_some() => self.implementer.clone(),
                Some(Voter::Rules) | None => continue,
            };
            members.insert(member, agent);
        }
        Ok(members)
    }
}

/// Numbers each repeated name, so that `a`, `a` becomes `a`, `a (2)`.
pub fn number_repeats<'a>(names: impl Iterator<Item = &'a mut String>) {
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
