//! Steps on other machines: the settings, and where a step is.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use http::Uri;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FleetSettings {
    pub temporal: ServerAddress,
    /// The bare git repository that trees and logs travel through: an absolute path, or an address that git takes.
    pub exchange: String,
    /// The silence after which a worker counts as lost.
    pub lost_after: Duration,
}

impl FleetSettings {
    pub const DEFAULT_LOST_AFTER: Duration = Duration::from_secs(60);
}

/// A Temporal server and one of its namespaces, written `[https://]HOST[:PORT][/NAMESPACE]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ServerAddress {
    pub uses_tls: bool,
    pub host: String,
    pub port: u16,
    pub namespace: String,
}

const DEFAULT_PORT: u16 = 7233;
const DEFAULT_NAMESPACE: &str = "default";
const MAX_ADDRESS: usize = 500;

impl ServerAddress {
    pub fn url(&self) -> String {
        let scheme = if self.uses_tls { "https" } else { "http" };
        format!("{scheme}://{}:{}", self.host, self.port)
    }

    fn parse(text: &str) -> Option<Self> {
        let (uses_tls, rest) = match text.split_once("://") {
            Some(("https", rest)) => (true, rest),
            Some(("http", rest)) => (false, rest),
            Some(_) => return None,
            None => (false, text),
        };
        let uri: Uri = format!("http://{rest}").parse().ok()?;
        let host = uri.host().filter(|host| !host.is_empty())?;
        let port = match uri.authority()?.as_str() == host {
            true => DEFAULT_PORT,
            false => uri.port_u16().filter(|port| *port > 0)?,
        };
        let namespace = match uri.path().trim_matches('/') {
            "" => DEFAULT_NAMESPACE,
            name => name,
        };
        (!namespace.contains('/')).then(|| Self {
            uses_tls,
            host: host.to_owned(),
            port,
            namespace: namespace.to_owned(),
        })
    }
}

impl FromStr for ServerAddress {
    type Err = String;

    /// No error repeats the text, which may hold a key.
    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('@') {
            return Err(
                "holds a login; take it out, and put the key in RALPH_FLEET_API_KEY".into(),
            );
        }
        let is_plain = text.len() <= MAX_ADDRESS && !text.contains(['?', '#']);
        Self::parse(text.trim()).filter(|_| is_plain).ok_or_else(|| {
            format!(
                "must be a Temporal server, such as `127.0.0.1:7233` or `https://temporal.example.com:7233/NAMESPACE`, \
                 in at most {MAX_ADDRESS} bytes"
            )
        })
    }
}

impl TryFrom<String> for ServerAddress {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ServerAddress> for String {
    fn from(address: ServerAddress) -> Self {
        address.to_string()
    }
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.uses_tls { "https://" } else { "" };
        write!(f, "{scheme}{}:{}", self.host, self.port)?;
        match self.namespace.as_str() {
            DEFAULT_NAMESPACE => Ok(()),
            namespace => write!(f, "/{namespace}"),
        }
    }
}

/// Where a step of a fleet is, or why it is nowhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum DispatchState {
    /// Every worker is busy.
    Queued,
    Running {
        worker: String,
    },
    /// The worker has been lost, or cannot run the step, which is sent out again.
    Returned {
        worker: String,
        why: String,
    },
    /// It has been ended while the checkout was a person's, so its work so far waits in the exchange.
    Detached,
    /// The server, the exchange or the workers are missing. It goes on once they are back.
    Waiting {
        why: String,
    },
}

impl fmt::Display for DispatchState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queued => write!(f, "waiting for a free worker"),
            Self::Running { worker } => write!(f, "on worker {worker}"),
            Self::Returned { worker, why } => {
                write!(f, "sent out again, since worker {worker} {why}")
            }
            Self::Detached => write!(
                f,
                "ended, and its work so far is fetched when the run goes on"
            ),
            Self::Waiting { why } => write!(f, "waiting, since {why}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_write_it() {
        for (written, shown, url) in [
            ("127.0.0.1:7233", "127.0.0.1:7233", "http://127.0.0.1:7233"),
            (" build ", "build:7233", "http://build:7233"),
            ("http://[::1]:9/default/", "[::1]:9", "http://[::1]:9"),
            (
                "https://a.example/shop.x1",
                "https://a.example:7233/shop.x1",
                "https://a.example:7233",
            ),
        ] {
            let address: ServerAddress = written.parse().unwrap();
            assert_eq!(
                (address.to_string(), address.url()),
                (shown.into(), url.into())
            );
            assert_eq!(shown.parse(), Ok(address));
        }
    }

    #[test]
    fn what_is_no_address_is_refused_and_not_repeated() {
        for written in [
            "",
            ":7233",
            "a:port",
            "a:0",
            "a:70000",
            "grpc://a",
            "a/b/c",
            "a b",
            "a?tls=1",
            "hunter2@a",
        ] {
            let error = written.parse::<ServerAddress>().unwrap_err();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
