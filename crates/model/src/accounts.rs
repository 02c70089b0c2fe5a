//! Who pays for each of a run's agents.

use serde::Serialize;

use crate::agent::AgentSpec;
use crate::billing::{Billing, Payer};
use crate::{Settings, text};

/// Who pays for one of a run's agents.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Account {
    pub agent: String,
    /// What the agent is used as, such as `agent`, `fallback`, `step review` or `alpha`.
    pub used_as: Vec<String>,
    pub billing: Option<Billing>,
    pub payer: Payer,
}

impl Account {
    /// Whether `billing` asks for something other than what will happen.
    pub fn billing_differs(&self) -> bool {
        self.billing.is_some() && self.billing != self.payer.billing()
    }
}

impl AgentSpec {
    /// Returns a name that is the same for agents that run the same program and model, with the same payer. A limit
    /// may be one model's alone, so another model has another allowance.
    pub fn allowance(&self) -> String {
        let payer = self.payer.as_ref().unwrap_or(&Payer::Unknown).to_string();
        let words = Vec::from_iter(self.words());
        let identity = serde_json::json!([self.protocol, words, self.model, payer]);
        format!("{:016x}", text::digest(identity.to_string().as_bytes()))
    }
}

impl Settings {
    /// Sets the payer of every agent.
    pub fn find_payers(&mut self, payer: impl Fn(&AgentSpec) -> Payer) {
        let roles = self
            .roles
            .values_mut()
            .filter_map(|role| role.agent.as_mut());
        let hats = self
            .hats
            .iter_mut()
            .flat_map(|hats| hats.listed.iter_mut().chain([&mut hats.coordinator]));
        let specialists = roles
            .chain(self.steps.values_mut())
            .chain(hats.filter_map(|hat| hat.agent.as_mut()));
        let implementers = [&mut self.agent].into_iter().chain(&mut self.fallback);
        for agent in implementers.chain(specialists) {
            // On a fleet that is each worker's own login or key. This machine's would have a worker withhold its key.
            agent.payer = self.fleet.is_none().then(|| payer(agent));
        }
        for agent in self.committee.members.values_mut() {
            agent.payer = Some(payer(agent));
        }
    }

    /// Copies the payer that the run's `earlier` settings had for each agent that has not been changed.
    pub fn inherit_payers(&mut self, earlier: &Self) {
        self.find_payers(|agent| {
            let is_same = |it: &&AgentSpec| {
                AgentSpec {
                    payer: it.payer.clone(),
                    ..agent.clone()
                } == **it
            };
            let same = earlier.uses().map(|(_, agent)| agent).find(is_same);
            same.and_then(|it| it.payer.clone())
                .unwrap_or(Payer::Unknown)
        });
    }

    /// Each use of an agent, by the name that people see.
    pub fn uses(&self) -> impl Iterator<Item = (String, &AgentSpec)> {
        let fallback = self
            .fallback
            .iter()
            .map(|agent| ("fallback".to_owned(), agent));
        let members = self
            .committee
            .members
            .iter()
            .map(|(member, agent)| (member.to_string(), agent));
        let implementers = [("agent".to_owned(), &self.agent)]
            .into_iter()
            .chain(fallback);
        implementers.chain(self.specialists()).chain(members)
    }

    /// Lists one account for each agent whose payer is set, however many uses the agent has.
    pub fn accounts(&self) -> Vec<Account> {
        let mut accounts = Vec::<Account>::new();
        for (used_as, agent) in self.uses() {
            let Some(payer) = &agent.payer else { continue };
            let is_same = |it: &&mut Account| {
                it.agent == agent.name && it.billing == agent.billing && it.payer == *payer
            };
            match accounts.iter_mut().find(is_same) {
                Some(account) => account.used_as.push(used_as),
                None => accounts.push(Account {
                    agent: agent.name.clone(),
                    used_as: vec![used_as],
                    billing: agent.billing,
                    payer: payer.clone(),
                }),
            }
        }
        accounts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Member;
    use crate::fleet::FleetSettings;

    #[test]
    fn on_a_fleet_this_machines_login_pays_only_for_the_members() {
        let mut settings = Settings {
            fleet: Some(FleetSettings {
                temporal: "build".parse().unwrap(),
                exchange: "/srv/x.git".into(),
                lost_after: FleetSettings::DEFAULT_LOST_AFTER,
            }),
            ..Settings::default()
        };
        let member = settings.agent.clone();
        settings.committee.members.insert(Member::Alpha, member);
        settings.find_payers(|_| Payer::Subscription {
            source: "a login".into(),
            withheld: vec!["SHOP_API_KEY".into()],
        });
        assert_eq!(settings.agent.payer, None);
        assert_eq!(settings.accounts()[0].used_as, ["alpha"]);
    }
}
