//! A request to the proxy, and what is sent on for it.

use std::io::{self, ErrorKind};

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use ralph_model::Env;

const MAX_HEADERS: usize = 128;

pub struct Request {
    pub host: String,
    pub port: u16,
    method: String,
    target: Uri,
    /// The lines of the headers that are meant for the server.
    headers: Vec<u8>,
}

/// The operator's own HTTP proxy.
pub struct Upstream {
    pub host: String,
    pub port: u16,
    authorization: Option<String>,
}

impl Request {
    /// Returns the request and the length of its head, or `None` if that is not complete yet.
    pub fn parse(bytes: &[u8]) -> io::Result<Option<(Self, usize)>> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = parsed.parse(bytes).map_err(io::Error::other)?
        else {
            return Ok(None);
        };
        let target = parsed.path.unwrap_or_default().parse::<Uri>();
        let target = target.map_err(io::Error::other)?;
        let mut headers = Vec::new();
        for header in parsed.headers.iter() {
            let name = header.name.to_lowercase();
            let ends_with_request =
                name == "connection" && !header.value.eq_ignore_ascii_case(b"upgrade");
            if !name.starts_with("proxy-") && !ends_with_request {
                headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        let request = Self {
            host: target.host().ok_or(ErrorKind::InvalidData)?.to_lowercase(),
            port: target.port_u16().unwrap_or(80),
            method: parsed.method.unwrap_or_default().to_owned(),
            target,
            headers,
        };
        Ok(Some((request, length)))
    }

    fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    /// Returns the head to send to the server or to `upstream`. A tunnel straight to its server needs none.
    pub fn head_for(&self, upstream: Option<&Upstream>) -> Option<Vec<u8>> {
        let target = match upstream {
            Some(_) => self.target.to_string(),
            None if self.is_tunnel() => return None,
            None => self.target.path_and_query()?.to_string(),
        };
        let mut head = format!("{} {target} HTTP/1.1\r\n", self.method);
        if let Some(value) = upstream.and_then(|it| it.authorization.as_ref()) {
            head += &format!("Proxy-Authorization: {value}\r\n");
        }
        // The client's next request may be for another host, and must be checked.
        if !self.is_tunnel() {
            head += "Connection: close\r\n";
        }
        Some([head.as_bytes(), &self.headers, b"\r\n"].concat())
    }
}

impl Upstream {
    /// Returns the proxy that the operator's own programs would use for `request`.
    pub fn for_request(request: &Request, env: &Env) -> Option<Self> {
        let variable = |name: &str| {
            let value = env.get(name).or(env.get(&name.to_uppercase()));
            value.unwrap_or_default().to_owned()
        };
        let matcher = Matcher::builder()
            .all(variable("all_proxy"))
            .http(variable("http_proxy"))
            .https(variable("https_proxy"))
            .no(variable("no_proxy"))
            .build();
        let scheme = if request.is_tunnel() { "https" } else { "http" };
        let server = format!("{scheme}://{}:{}", request.host, request.port);
        let proxy = matcher.intercept(&server.parse().ok()?)?;
        let address = Some(proxy.uri()).filter(|it| it.scheme_str() == Some("http"))?;
        let authorization = proxy.basic_auth().and_then(|it| it.to_str().ok());
        Some(Self {
            host: address.host()?.to_owned(),
            port: address.port_u16().unwrap_or(80),
            authorization: authorization.map(str::to_owned),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent_on(head: &str, env: &[(&str, &str)]) -> Option<String> {
        let (request, length) = Request::parse(head.as_bytes()).unwrap().unwrap();
        assert_eq!(length, head.len());
        let upstream = Upstream::for_request(&request, &env.iter().copied().collect());
        let head = request.head_for(upstream.as_ref())?;
        Some(String::from_utf8(head).unwrap())
    }

    #[test]
    fn a_plain_request_goes_on_as_the_last_of_its_connection() {
        let head = "GET http://example.com/a?b HTTP/1.1\r\nHost: example.com\r\nConnection: keep-alive\r\n\
                    Proxy-Connection: keep-alive\r\n\r\n";
        assert_eq!(
            sent_on(head, &[]).unwrap(),
            "GET /a?b HTTP/1.1\r\nConnection: close\r\nHost: example.com\r\n\r\n"
        );
        assert!(Request::parse(&head.as_bytes()[..40]).unwrap().is_none());
        assert!(Request::parse(b"GET /a HTTP/1.1\r\n\r\n").is_err());
    }

    #[test]
    fn a_tunnel_goes_through_the_operators_own_proxy() {
        let head = "CONNECT example.com:443 HTTP/1.1\r\n\r\n";
        let proxy = ("HTTPS_PROXY", "http://ada:pw@proxy:3128");
        assert_eq!(
            sent_on(head, &[proxy]).unwrap(),
            "CONNECT example.com:443 HTTP/1.1\r\nProxy-Authorization: Basic YWRhOnB3\r\n\r\n"
        );
        assert_eq!(sent_on(head, &[proxy, ("no_proxy", "example.com")]), None);
    }
}
