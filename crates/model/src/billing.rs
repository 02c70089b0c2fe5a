//! Who pays for an agent's turns, and what its tokens cost.

use serde::{Deserialize, Serialize};

/// Who the user wants to pay: an agent's `billing`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Billing {
    Subscription,
    Api,
}

impl Billing {
    pub const NAMES: [(&str, Self); 2] = [("subscription", Self::Subscription), ("api", Self::Api)];
}

/// Who does pay. A `source` names a variable, a file or a setting, and never holds its value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Payer {
    /// The agent does not get the variables in `withheld`, since it would use them in place of the login.
    #[display("a subscription ({source})")]
    Subscription {
        source: String,
        withheld: Vec<String>,
    },
    #[display("an API key, billed by use ({source})")]
    ApiKey { source: String },
    /// A cloud account, a gateway or a local server.
    #[display("another provider's account ({source})")]
    Provider { source: String },
    #[display("unknown: Ralph knows of no login or key for it")]
    Unknown,
}

impl Payer {
    /// The `billing` setting that asks for this payer.
    pub(crate) fn billing(&self) -> Option<Billing> {
        match self {
            Self::Subscription { .. } => Some(Billing::Subscription),
            Self::ApiKey { .. } | Self::Provider { .. } => Some(Billing::Api),
            Self::Unknown => None,
        }
    }

    pub fn withheld(&self) -> &[String] {
        if let Self::Subscription { withheld, .. } = self {
            withheld
        } else {
            &[]
        }
    }
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Input that is read from the provider's cache.
    pub cached: f64,
}

impl Price {
    /// Makes a price whose cached input costs the usual tenth of `input`.
    pub const fn new(input: f64, output: f64) -> Self {
        Self {
            input,
            output,
            cached: input / 10.0,
        }
    }
}
