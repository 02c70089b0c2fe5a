//! Resolves the agents of a run, and gives different agents different names.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use ralph_model::settings::AgentSpec;
use ralph_model::{Env, Member};

use crate::error::Error;
use crate::layer::Seat;
use crate::layer::agent::Draft;

pub struct Agents<'a> {
    /// The run's own agent.
    pub worker: AgentSpec,
    worker_config: Draft,
    /// The agents that have their names already.
    named: Vec<AgentSpec>,
    root: &'a Path,
    env: &'a Env,
}

impl<'a> Agents<'a> {
    pub fn new(worker_config: Draft, root: &'a Path, env: &'a Env) -> Result<Self, Error> {
        let worker = worker_config.spec(root, env)?;
        Ok(Self {
            named: vec![worker.clone()],
            worker,
            worker_config,
            root,
            env,
        })
    }

    /// Resolves an agent. A table with only a `model`, say, means the run's own agent with that
    /// model.
    fn spec(&self, draft: Draft) -> Result<AgentSpec, Error> {
        let below = (!draft.names_a_program()).then(|| self.worker_config.clone());
        draft.over(below).spec(self.root, self.env)
    }

    /// Resolves the fallbacks, without those that repeat an earlier agent. Call it before
    /// [`Self::specialist`].
    pub fn fallbacks(&mut self, drafts: Vec<Draft>) -> Result<Vec<AgentSpec>, Error> {
        for draft in drafts {
            let agent = self.spec(draft)?;
            if !self.named.contains(&agent) {
                self.named.push(agent);
            }
        }
        number_repeats(self.named.iter_mut().map(|agent| &mut agent.name));
        Ok(self.named[1..].to_vec())
    }

    /// Resolves the agent of a role, step or hat, under a name that no other program or account
    /// has.
    pub fn specialist(&mut self, draft: Draft) -> Result<AgentSpec, Error> {
        let mut agent = self.spec(draft)?;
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
    pub fn members(
        &self,
        seats: &BTreeMap<Member, Seat>,
    ) -> Result<BTreeMap<Member, AgentSpec>, Error> {
        let mut members = BTreeMap::new();
        for member in Member::ALL {
            let agent = match seats.get(&member) {
                Some(Seat::Agent(draft)) => self.spec(Draft::clone(draft))?,
                None if self.worker_config.known().is_some() => self.worker.clone(),
                Some(Seat::Rules) | None => continue,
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
