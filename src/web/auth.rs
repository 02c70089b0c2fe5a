//! A request is accepted if it has the token, names this machine, and comes from no other site.
//!
//! The token is never a cookie. Cookies ignore ports, so an agent's own server on this machine would be
//! sent it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri, header};
use subtle::ConstantTimeEq;

/// This is not `Debug`, so that the token cannot end up in a log.
pub struct Auth {
    token: String,
    listening: SocketAddr,
    /// In lower case.
    names: Vec<String>,
}

/// Parses a name for `--allow-host`.
pub fn host_name(text: &str) -> Result<String, &'static str> {
    host_of(text).ok_or("give the name alone, such as ralph.example.org")
}

fn host_of(authority: &str) -> Option<String> {
    let host = authority
        .parse::<Authority>()
        .ok()?
        .host()
        .to_ascii_lowercase();
    (!authority.contains('@')).then_some(host)
}

impl Auth {
    pub fn new(listening: SocketAddr, names: Vec<String>) -> Self {
        Self {
            token: format!("{:032x}", rand::random::<u128>()),
            listening,
            names,
        }
    }

    /// Returns the page's address, with the token.
    pub fn address(&self) -> String {
        let mut address = self.listening;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}/?token={}", self.token)
    }

    pub fn has_token(&self, uri: &Uri) -> bool {
        let mut pairs = uri.query().unwrap_or_default().split('&');
        let offered = pairs.find_map(|pair| pair.strip_prefix("token="));
        offered.is_some_and(|offered| offered.as_bytes().ct_eq(self.token.as_bytes()).into())
    }

    /// `Host` keeps out a site whose name was pointed at this machine, and `Origin` any other site's scripts.
    /// The port in `Host` is free, since a tunnel may change it.
    pub fn check_names(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let text = |name| Some(headers.get(name)?.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !host_of(host).is_some_and(|name| self.answers_to(&name)) {
            return Err(
                "This is not a name of this machine. `ralph web --allow-host NAME` adds one.",
            );
        }
        let Some(origin) = text(header::ORIGIN) else {
            return Ok(());
        };
        let (_, origin) = origin.split_once("://").unwrap_or_default();
        // A proxy may have put its own `Host` in place of the one that the browser sent.
        if origin.eq_ignore_ascii_case(host)
            || host_of(origin).is_some_and(|name| self.names.contains(&name))
        {
            Ok(())
        } else {
            Err("Requests from other sites are refused.")
        }
    }

    fn answers_to(&self, name: &str) -> bool {
        let is_ours = |ip: IpAddr| ip.is_loopback() || !self.listening.ip().is_loopback();
        name == "localhost"
            || self.names.iter().any(|allowed| allowed == name)
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_ours)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn auth(listening: &str) -> Auth {
        Auth::new(
            listening.parse().unwrap(),
            vec![host_name("Proxy.example").unwrap()],
        )
    }

    fn admits(auth: &Auth, host: &str, origin: Option<&str>) -> bool {
        let headers = [(header::HOST, Some(host)), (header::ORIGIN, origin)];
        let given = headers
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?.parse().unwrap())));
        auth.check_names(&given.collect()).is_ok()
    }

    #[test]
    fn only_the_whole_token_is_accepted() {
        let other = auth("127.0.0.1:80");
        let auth = auth("127.0.0.1:80");
        let opens = |address: &str| auth.has_token(&address.parse().unwrap());
        let address = auth.address();
        assert!(opens(&address));
        for wrong in [
            "/",
            "/?token=",
            &address[..address.len() - 1],
            &format!("{address}0"),
            &other.address(),
        ] {
            assert!(!opens(wrong), "{wrong}");
        }
    }

    #[test]
    fn the_host_is_this_machine_or_a_name_that_was_allowed() {
        let local = auth("127.0.0.1:80");
        for host in [
            "127.0.0.1:80",
            "localhost:9000",
            "[::1]:80",
            "proxy.example",
        ] {
            assert!(admits(&local, host, None), "{host}");
        }
        for host in [
            "",
            "other.example",
            "localhost.other.example",
            "a@localhost",
            "192.0.2.1",
        ] {
            assert!(!admits(&local, host, None), "{host}");
        }
        assert!(admits(&auth("0.0.0.0:80"), "192.0.2.1", None));
        assert!(!admits(&auth("0.0.0.0:80"), "other.example", None));
    }

    #[test]
    fn the_origin_is_the_page_itself() {
        let from = |origin| admits(&auth("127.0.0.1:80"), "localhost:80", Some(origin));
        assert!(from("http://localhost:80") && from("https://proxy.example"));
        assert!(!from("http://localhost:3000") && !from("https://other.example") && !from("null"));
    }
}
