//! One POST. Addresses hold tokens, so no error repeats anything of a request or its answer.

mod proxy;
#[cfg(test)]
mod tests;
mod trust;

use std::io::{ErrorKind, Read};
use std::time::Duration;

use ralph_model::Env;
use ralph_model::notify::Address;
use ureq::{Agent, Error, ProxyProtocol};

use self::proxy::Chosen;

const MAX_ANSWER_BYTES: u64 = 16 << 20;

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
    pub body: Vec<u8>,
}

impl Request {
    pub fn json(address: &Address, body: &serde_json::Value) -> Self {
        let headers = vec![("Content-Type", "application/json; charset=utf-8".to_owned())];
        Self {
            address: address.clone(),
            suffix: String::new(),
            headers,
            body: body.to_string().into_bytes(),
        }
    }

    /// Blocking. `env` may name a proxy and certificates. A redirect is an answer like any other, since a
    /// token would follow it.
    pub fn post(&self, env: &Env, timeout: Duration) -> Result<Response, String> {
        let via = proxy::choose(&self.address, env)?;
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(timeout))
            .user_agent(concat!("ralph/", env!("CARGO_PKG_VERSION")))
            .proxy(via.as_ref().map(|via| via.proxy.clone()));
        let needs_tls = self.address.is_https()
            || via
                .as_ref()
                .is_some_and(|via| via.proxy.protocol() == ProxyProtocol::Https);
        let config = if needs_tls {
            config.tls_config(trust::tls(env))
        } else {
            config
        };
        let request =
            config
                .build()
                .new_agent()
                .post(format!("{}{}", self.address.reveal(), self.suffix));
        let request = self.headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, value)
        });
        let response = request.send(&self.body[..]).map_err(|error| match &via {
            Some(Chosen { variable, .. }) => {
                format!("through the proxy in {variable}, {}", explain(error, env))
            }
            None => explain(error, env),
        });
        let (head, answer) = response?.into_parts();
        if let (407, Some(Chosen { variable, .. })) = (head.status.as_u16(), &via) {
            return Err(format!(
                "the proxy in {variable} asks for a login; check its user and password"
            ));
        }

        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let retry_after =
            header("retry-after").and_then(|value| wait_in(value, jiff::Timestamp::now()));
        // The status has been given, and stands even if the rest is cut off.
        let mut body = Vec::new();
        answer
            .into_reader()
            .take(MAX_ANSWER_BYTES)
            .read_to_end(&mut body)
            .ok();
        Ok(Response {
            status: head.status.as_u16(),
            retry_after,
            body,
        })
    }
}

/// Waits for a server on a thread of its own, so that a slow one takes no thread that a run needs.
pub async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().spawn(move || drop(done.send(work())));
    thread.map_err(|error| format!("no thread can be started: {error}"))?;
    outcome.await.map_err(|_| "its thread failed".to_owned())
}

/// `Retry-After`, which is seconds or a date.
fn wait_in(header: &str, now: jiff::Timestamp) -> Option<Duration> {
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
