//! Ralph's HTTP client, which makes one request at a time. Addresses hold tokens, so no error quotes a request or a response.

mod proxy;
#[cfg(test)]
mod tests;
mod trust;

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::time::Duration;

use ralph_model::Env;
use ralph_model::notify::Address;
use ureq::{Agent, Error, ProxyProtocol, RequestBuilder};

use self::proxy::NamedProxy;

const MAX_BODY_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Sends no body.
    Get,
    Post,
}

pub struct Request {
    pub address: Address,
    /// What follows the address, such as more of its query.
    pub suffix: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

pub struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    /// The headers that are text, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn new(address: &Address, content_type: &str, body: Vec<u8>) -> Self {
        Self {
            address: address.clone(),
            suffix: String::new(),
            headers: vec![("Content-Type", content_type.to_owned())],
            body,
        }
    }

    pub fn json(address: &Address, body: &serde_json::Value) -> Self {
        let body = body.to_string().into_bytes();
        Self::new(address, "application/json; charset=utf-8", body)
    }

    pub fn post(&self, env: &Env, timeout: Duration) -> Result<Response, String> {
        self.send(Method::Post, env, timeout)
    }

    /// Sends the request, and blocks. `env` may name a proxy and certificates. A redirect is not followed, since
    /// the token would go with it.
    pub fn send(&self, method: Method, env: &Env, timeout: Duration) -> Result<Response, String> {
        let via = proxy::choose(&self.address, env)?;
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(timeout))
            .user_agent(concat!("ralph/", env!("CARGO_PKG_VERSION")))
            .proxy(via.as_ref().map(|via| via.proxy.clone()));
        let needs_tls = self.address.is_https()
            || via
                .as_ref()
                .is_some_and(|via| via.proxy.protocol() == ProxyProtocol::Https);
        if needs_tls {
            config = config.tls_config(trust::tls(env));
        }
        let url = format!("{}{}", self.address.reveal(), self.suffix);
        let agent = config.build().new_agent();
        let response = match method {
            Method::Get => self.with_headers(agent.get(url)).call(),
            Method::Post => self.with_headers(agent.post(url)).send(&self.body[..]),
        };
        let response = response.map_err(|error| match &via {
            Some(NamedProxy { variable, .. }) => {
                format!("through the proxy in {variable}, {}", explain(error, env))
            }
            None => explain(error, env),
        });
        let (head, content) = response?.into_parts();
        if let (407, Some(NamedProxy { variable, .. })) = (head.status.as_u16(), &via) {
            return Err(format!(
                "the proxy in {variable} asks for a login; check its user and password"
            ));
        }

        let headers = head.headers.iter();
        let headers: BTreeMap<_, _> = headers
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
            .collect();
        let retry_after = headers
            .get("retry-after")
            .and_then(|value| parse_retry_after(value, jiff::Timestamp::now()));
        // The status has been given, and stands even if the rest is cut off.
        let mut body = Vec::new();
        content
            .into_reader()
            .take(MAX_BODY_BYTES)
            .read_to_end(&mut body)
            .ok();
        Ok(Response {
            status: head.status.as_u16(),
            retry_after,
            headers,
            body,
        })
    }

    fn with_headers<T>(&self, request: RequestBuilder<T>) -> RequestBuilder<T> {
        let headers = self.headers.iter();
        headers.fold(request, |request, (name, value)| {
            request.header(*name, value)
        })
    }
}

/// Runs `work` on a thread of its own, so that a slow server takes no thread that a run needs.
pub async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().spawn(move || drop(done.send(work())));
    thread.map_err(|error| format!("no thread can be started: {error}"))?;
    outcome.await.map_err(|_| "its thread failed".to_owned())
}

/// The wait in a `Retry-After` header, which is seconds or a date.
fn parse_retry_after(header: &str, now: jiff::Timestamp) -> Option<Duration> {
    match header.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => now
            .duration_until(jiff::fmt::rfc2822::parse(header).ok()?.timestamp())
            .try_into()
            .ok(),
    }
}

fn explain(error: Error, env: &Env) -> String {
    let untrusted = || {
        format!(
            "no trusted TLS connection could be made; {}",
            trust::remedy(env)
        )
    };
    match error {
        Error::Timeout(_) => "it did not answer in time",
        Error::HostNotFound => "its host was not found",
        Error::BadUri(_) | Error::Http(_) => {
            "its address or secret has a character that HTTP does not allow"
        }
        Error::ConnectProxyFailed(_) => {
            "the connection was refused; check the proxy's login and rules"
        }
        Error::Tls(_) | Error::Rustls(_) => return untrusted(),
        Error::Io(error)
            if error
                .get_ref()
                .is_some_and(|cause| cause.is::<rustls::Error>()) =>
        {
            return untrusted();
        }
        // A SOCKS proxy's refusal, in ureq's fixed words.
        Error::Io(error) if error.kind() == ErrorKind::Other => {
            return format!("it cannot be reached ({error})");
        }
        Error::Io(error) => return format!("it cannot be reached ({})", error.kind()),
        _ => "it gave no HTTP answer",
    }
    .to_owned()
}
