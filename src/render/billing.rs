//! Who pays for an agent.

use ralph_model::accounts::Account;
use ralph_model::billing::{Billing, Payer};

use super::{name, prose};

/// `claude (agent, alpha): a subscription (…)`, and what the user may want to change about that.
pub fn account(account: &Account) -> String {
    let Account { billing, payer, .. } = account;
    let advice = match (billing, payer.withheld()) {
        (Some(_), _) if *payer == Payer::Unknown => "; so `billing` has no effect".to_owned(),
        (Some(Billing::Api), _) if account.billing_differs() => {
            "; `billing` asks for an API key, but there is none that the agent would use".to_owned()
        }
        (Some(Billing::Subscription), _) if account.billing_differs() => {
            "; `billing` asks for the subscription, but that setting outranks it".to_owned()
        }
        (_, []) => String::new(),
        (_, keys) => format!(
            "; Ralph withholds {} from it, unless ralph.yml gives the agent `billing: api`",
            keys.join(" and ")
        ),
    };
    let agent = name(&account.agent);
    let uses = name(account.used_as.join(", "));
    prose(format!("{agent} ({uses}): {payer}{advice}"))
}
