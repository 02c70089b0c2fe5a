//! The items of `sandbox.hosts`.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use http::Uri;
use http::uri::Authority;
use serde::{Deserialize, Serialize};

/// `example.com`, `*.example.com` or an address, with or without a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostPattern {
    /// In lower case. An IPv6 address has its brackets.
    host: String,
    /// `None` stands for any.
    port: Option<u16>,
}

impl HostPattern {
    /// Returns the pattern for just the server of `url`.
    pub fn of_url(url: &str) -> Option<Self> {
        let uri: Uri = url.trim().parse().ok()?;
        let usual_port = match uri.scheme_str()? {
            "http" | "ws" => 80,
            _ => 443,
        };
        Some(Self {
            host: uri.host()?.to_lowercase(),
            port: Some(uri.port_u16().unwrap_or(usual_port)),
        })
    }

    pub fn matches(&self, host: &str, port: u16) -> bool {
        let host = host.trim_end_matches('.').to_lowercase();
        let is_host = match self.host.strip_prefix('*') {
            Some(domain) => host.ends_with(domain),
            None => host == self.host,
        };
        is_host && self.port.is_none_or(|own| own == port)
    }

    /// Returns the host and the port, if they are this machine's own. Such a port is forwarded into the sandbox.
    pub fn loopback(&self) -> Option<(&str, u16)> {
        let port = self.port.filter(|_| self.is_loopback())?;
        Some((self.host.trim_matches(['[', ']']), port))
    }

    fn is_loopback(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost" || address.is_ok_and(|it| it.is_loopback())
    }
}

impl FromStr for HostPattern {
    /// Continues a sentence that begins with the text.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "is not a host; write one like `example.com`, `\"*.example.com\"` or `127.0.0.1:5432`";
        let text = text.to_lowercase();
        let name = text.strip_prefix("*.").unwrap_or(&text);
        let authority: Authority = name.parse().map_err(|_| FORM)?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:[]".contains(c);
        let port = authority.port_u16().filter(|port| *port > 0);
        let has_bad_port = port.is_none() && authority.host() != name;
        if !name.chars().all(is_plain) || authority.host().is_empty() || has_bad_port {
            return Err(FORM);
        }
        let wildcard = &text[..text.len() - name.len()];
        let host = format!("{wildcard}{}", authority.host().trim_end_matches('.'));
        let pattern = Self { host, port };
        match pattern.port {
            None if pattern.is_loopback() => Err("needs a port, as in `127.0.0.1:5432`"),
            Some(..1024) if pattern.is_loopback() => {
                Err("has a port below 1024, which cannot be forwarded; serve it on a higher one")
            }
            _ => Ok(pattern),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(f, "{}:{port}", self.host),
            None => f.write_str(&self.host),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_its_own_host_and_port_alone() {
        let matches = |pattern: &str, host, port| {
            let pattern: HostPattern = pattern.parse().unwrap();
            pattern.matches(host, port)
        };
        assert!(matches("Example.com", "example.COM.", 443));
        assert!(!matches("example.com", "www.example.com", 443));
        assert!(matches("*.example.com", "a.b.example.com", 22));
        assert!(!matches("*.example.com", "badexample.com", 443));
        assert!(!matches("*.example.com", "example.com", 443));
        assert!(!matches("example.com:443", "example.com", 80));
    }

    #[test]
    fn only_a_host_is_taken_for_one() {
        let wrong = "https://example.com example.com/a * a.*.com a@b.com a:0 a:99999 a: :80 localhost 127.0.0.1:80";
        for text in wrong.split(' ').chain(["", "a b"]) {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
        let loopback: HostPattern = "[::1]:5432".parse().unwrap();
        assert_eq!(loopback.loopback(), Some(("::1", 5432)));
        let of_url = HostPattern::of_url("https://ada:pw@LLM.example.com/v1").unwrap();
        assert_eq!(of_url.to_string(), "llm.example.com:443");
    }
}
