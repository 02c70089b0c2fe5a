//! The operator's environment, which agents and gates get and no journal or log does.

mod command_secrets;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use self::command_secrets::in_command;
pub use self::command_secrets::missing_secret;
use crate::mask::Mask;
use crate::secrets::{SECRET_PREFIX, SecretValue, secrets_of};

/// Values may be keys, so `Debug` never shows them.
#[derive(Clone, derive_more::Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[debug("Env({} variables)", _0.len())]
pub struct Env(BTreeMap<String, String>);

impl Env {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.0.retain(|name, _| keep(name));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The secrets in it, longest first, so that replacing them in order leaves no part of one.
    pub fn secrets(&self) -> Vec<SecretValue> {
        let mut secrets: Vec<_> = self
            .iter()
            .flat_map(|(name, value)| secrets_of(name, value))
            .collect();
        // A part of the working folder's path, as `SONAR_PROJECT_KEY` often is, is a name.
        secrets.retain(|secret| {
            self.get("PWD")
                .is_none_or(|dir| !dir.contains(&secret.value))
        });
        // Of two names for one value, the operator's own comes first.
        secrets.sort_by_key(|secret| {
            (
                Reverse(secret.value.len()),
                secret.name.starts_with(SECRET_PREFIX),
            )
        });
        secrets
    }

    pub fn mask(&self) -> Mask {
        self.secrets().into_iter().collect()
    }

    /// `text` with each variable's name in place of its secret.
    pub fn name_secrets_in(&self, text: &str) -> String {
        self.secrets().iter().fold(text.to_owned(), |text, secret| {
            text.replace(&secret.value, &secret.name)
        })
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_is_a_secret_and_the_name_of_the_working_folder_is_none() {
        assert_eq!(
            Env::from_iter([("RALPH_NOTIFY_TEAM", "https://example.invalid/t0k")])
                .mask()
                .text("https://example.invalid/t0k"),
            "REDACTED_RALPH_NOTIFY_TEAM"
        );
        assert_eq!(
            Env::from_iter([("PROJECT_KEY", "shop-api2"), ("PWD", "/srv/shop-api2/web")]).secrets(),
            []
        );
    }

    #[test]
    fn a_secret_is_never_shown() {
        let env = Env::from_iter([("A_KEY", "made-up-1"), ("B_KEY", "made-up-12")]);
        assert_eq!(
            format!("{:?}", env.secrets()),
            "[the value of B_KEY, the value of A_KEY]"
        );
    }
}
