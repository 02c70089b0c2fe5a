//! Which proxy a request goes through. ureq would read this process's variables, which under systemd are
//! not the operator's, and its `NO_PROXY` has no networks, ports or subdomains of a bare name.

use std::net::IpAddr;

use ipnet::IpNet;
use ralph_model::Env;
use ralph_model::notify::Address;
use ureq::Proxy;

/// A proxy, and the variable that names it. Its address may hold a password, so messages give the variable.
pub struct NamedProxy {
    pub proxy: Proxy,
    pub variable: String,
}

pub fn choose(address: &Address, env: &Env) -> Result<Option<NamedProxy>, String> {
    let is_exempt = |(_, list): (String, &str)| {
        list.split(|c: char| c == ',' || c.is_whitespace())
            .any(|entry| exempts(entry, address))
    };
    if address.is_loopback() || variable(env, "no_proxy").is_some_and(is_exempt) {
        return Ok(None);
    }
    let specific = if address.is_https() {
        "https_proxy"
    } else {
        "http_proxy"
    };
    let Some((variable, value)) = variable(env, specific).or_else(|| variable(env, "all_proxy"))
    else {
        return Ok(None);
    };
    match Proxy::new(value) {
        Ok(proxy) => Ok(Some(NamedProxy { proxy, variable })),
        Err(_) => Err(format!(
            "{variable} is not a proxy's address; write one like http://HOST:3128 or socks5h://HOST:1080"
        )),
    }
}

/// The name and value of a variable that is not empty. Lower case wins, as it does for curl.
fn variable<'a>(env: &'a Env, name: &str) -> Option<(String, &'a str)> {
    [name.to_owned(), name.to_uppercase()]
        .into_iter()
        .find_map(|name| {
            let value = env.get(&name)?.trim();
            (!value.is_empty()).then_some((name, value))
        })
}

/// Whether one entry of `NO_PROXY` covers `address`. No name is resolved.
fn exempts(entry: &str, address: &Address) -> bool {
    let host = address.host();
    let ip = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip.is_some_and(|ip| network.contains(&ip));
    }
    let (pattern, port) = match entry.rsplit_once(':') {
        Some((pattern, port)) if entry.parse::<IpAddr>().is_err() && !entry.ends_with(']') => {
            (pattern, Some(port))
        }
        _ => (entry, None),
    };
    let covers_host = match (pattern, ip) {
        ("*", _) => true,
        (_, Some(ip)) => pattern.trim_matches(['[', ']']).parse() == Ok(ip),
        (_, None) => {
            let domain = pattern
                .trim_start_matches('*')
                .trim_matches('.')
                .to_ascii_lowercase();
            format!(".{}", host.trim_end_matches('.')).ends_with(&format!(".{domain}"))
        }
    };
    covers_host && port.is_none_or(|port| port.parse() == Ok(address.port()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(address: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let env = variables.iter().copied().collect();
        Ok(choose(&Address::parse(address).unwrap(), &env)?.map(|chosen| chosen.variable))
    }

    #[test]
    fn the_variable_of_the_scheme_comes_first_and_this_machine_needs_none() {
        let variables = [
            ("https_proxy", ""),
            ("HTTPS_PROXY", "p"),
            ("ALL_PROXY", "socks5h://q"),
        ];
        let chosen = |address| chosen(address, &variables).unwrap();
        assert_eq!(chosen("https://a.invalid").as_deref(), Some("HTTPS_PROXY"));
        assert_eq!(chosen("http://a.invalid").as_deref(), Some("ALL_PROXY"));
        assert_eq!(chosen("https://127.0.0.1"), None);
    }

    #[test]
    fn no_proxy_takes_domains_addresses_networks_and_ports() {
        for (list, exempt, proxied) in [
            ("a.invalid", "https://x.a.invalid", "https://aa.invalid"),
            (
                "b.invalid, .A.invalid",
                "https://a.invalid.",
                "https://c.invalid",
            ),
            (
                "b.invalid *.a.invalid,",
                "https://x.y.a.invalid",
                "https://xa.invalid",
            ),
            (
                "a.invalid:8443",
                "https://a.invalid:8443",
                "https://a.invalid",
            ),
            (
                "a.invalid:443",
                "https://u:1@a.invalid/x:1",
                "http://a.invalid",
            ),
            ("*:80", "http://a.invalid", "https://a.invalid"),
            (
                "192.0.2.0/25",
                "http://192.0.2.127:81",
                "http://192.0.2.128",
            ),
            ("192.0.2.1,2.2", "http://192.0.2.1", "http://192.0.2.2"),
            (
                "2001:db8::/48",
                "http://[2001:db8::7]",
                "http://[2001:db8:1::7]",
            ),
            (
                "2001:db8:0::80",
                "http://[2001:db8::80]:81",
                "http://[2001:db8::]",
            ),
            (
                "[2001:db8::1]:81,[2001:db8::2]",
                "http://[2001:db8::1]:81",
                "http://[2001:db8::1]",
            ),
        ] {
            let is_proxied = |address| {
                chosen(address, &[("ALL_PROXY", "p"), ("NO_PROXY", list)])
                    .unwrap()
                    .is_some()
            };
            assert_eq!([exempt, proxied].map(is_proxied), [false, true], "{list}");
        }
        assert_eq!(
            chosen("http://192.0.2.1", &[("ALL_PROXY", "p"), ("no_proxy", "*")]),
            Ok(None)
        );
    }

    #[test]
    fn a_wrong_address_is_named_but_not_shown() {
        let error =
            chosen("http://a.invalid", &[("http_proxy", "ftp://ann:secret@p")]).unwrap_err();
        assert!(
            error.starts_with("http_proxy is not") && !error.contains("secret"),
            "{error}"
        );
    }
}
