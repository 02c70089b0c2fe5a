//! Requests to a forge's API. The token goes only to the API's own origin.

use std::ops::ControlFlow;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ralph_model::mask::Mask;
use ralph_model::notify::{Address, Secret};
use ralph_model::secrets::FORGE_TOKEN;
use ralph_model::{Env, text};
use ralph_notify::http::{Method, Request, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::site::{Site, have_same_origin};

const TIMEOUT: Duration = Duration::from_mins(1);
const MAX_PAGES: u32 = 100;
const MAX_REDIRECTS: u32 = 3;
/// The wait for a rate limit that names none, and the longest wait.
const USUAL_WAIT: SignedDuration = SignedDuration::from_mins(1);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);

/// How a forge splits a list.
#[derive(Clone, Copy)]
pub enum Paging {
    /// Each page has a `Link` to the next.
    Linked,
    /// Pages are asked for by number, until one is empty. Some of Gitea's lists have no `Link`, and short pages.
    Numbered,
}

pub struct Client {
    pub site: Site,
    pub token: Secret,
    /// Hides the token, and the operator's other secrets.
    pub mask: Mask,
    paging: Paging,
    env: Env,
}

/// Returns `text` as one part of a path, or one value of a query.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Client {
    pub fn new(site: Site, token: Secret, paging: Paging, env: &Env) -> Self {
        let mut secrets = env.clone();
        secrets.set(FORGE_TOKEN, token.reveal());
        Self {
            site,
            token,
            mask: secrets.mask(),
            paging,
            env: env.clone(),
        }
    }

    /// Returns the address of `path` in the repository's part of the API.
    pub fn url(&self, path: &str) -> String {
        let Site {
            api, owner, name, ..
        } = &self.site;
        format!("{api}/repos/{owner}/{name}/{path}")
    }

    pub fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T> {
        self.read(url, &self.accepted(url, None)?)
    }

    pub fn post<T: DeserializeOwned>(&self, url: &str, body: &Value) -> Result<T> {
        self.read(url, &self.accepted(url, Some(body))?)
    }

    /// Returns a list that has no pages.
    pub fn unpaged<T: DeserializeOwned>(&self, url: &str) -> Result<Vec<T>> {
        self.get(url).map(Option::unwrap_or_default)
    }

    /// Returns all pages of a list.
    pub fn list<T: DeserializeOwned>(&self, url: &str) -> Result<Vec<T>> {
        let mut all = Vec::new();
        // Gitea may give null for an empty list.
        self.pages(url, |page: Option<Vec<T>>| {
            let page = page.unwrap_or_default();
            let is_empty = page.is_empty();
            all.extend(page);
            if is_empty {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        Ok(all)
    }

    /// Gives each page to `take`, until it breaks or the last is reached. It must break at an empty page.
    pub fn pages<P: DeserializeOwned>(
        &self,
        url: &str,
        mut take: impl FnMut(P) -> ControlFlow<()>,
    ) -> Result<()> {
        let start = format!("{url}{}", if url.contains('?') { '&' } else { '?' });
        let numbered = |page: u32| format!("{start}limit=50&page={page}");
        let mut next = match self.paging {
            Paging::Linked => format!("{start}per_page=100"),
            Paging::Numbered => numbered(1),
        };
        for page in 1..=MAX_PAGES {
            let response = self.accepted(&next, None)?;
            if take(self.read(url, &response)?).is_break() {
                return Ok(());
            }
            next = match (self.paging, next_link(&response)) {
                (Paging::Numbered, _) => numbered(page + 1),
                (Paging::Linked, Some(link)) => link.to_owned(),
                (Paging::Linked, None) => return Ok(()),
            };
        }
        Err(Error::refused(format!(
            "{} has more than the {MAX_PAGES} pages that Ralph reads. Close or split what is listed there",
            self.shown(url)
        )))
    }

    /// Returns the response, whatever its status, after any redirects within the API's origin.
    pub fn send(&self, url: &str, body: Option<&Value>) -> Result<Response> {
        let mut url = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            if !have_same_origin(&url, &self.site.api) {
                return Err(Error::refused(format!(
                    "{} leads on to {}, where the token is not sent. If the forge has moved, correct the remote and forge.url",
                    self.site.api,
                    self.shown(&url)
                )));
            }
            let response = self.send_once(&url, body, Some(&self.token))?;
            // Any other redirect would turn a POST into a GET.
            let is_followed = matches!(response.status, 307 | 308)
                || (matches!(response.status, 301 | 302) && body.is_none());
            match response.headers.get("location").filter(|_| is_followed) {
                Some(path) if path.starts_with('/') => {
                    let origin = Vec::from_iter(url.split('/').take(3)).join("/");
                    url = format!("{origin}{path}");
                }
                Some(location) => url.clone_from(location),
                None => return Ok(response),
            }
        }
        Err(Error::refused(format!(
            "{} is redirected again and again. Check the remote and forge.url",
            self.shown(&url)
        )))
    }

    /// Sends one request, and follows no redirect.
    pub fn send_once(
        &self,
        url: &str,
        body: Option<&Value>,
        token: Option<&Secret>,
    ) -> Result<Response> {
        let address = Address::parse(url)
            .ok_or_else(|| Error::refused(format!("{} is not an address", self.shown(url))))?;
        let mut request = Request::json(&address, body.unwrap_or(&Value::Null));
        request
            .headers
            .push(("Accept", "application/json".to_owned()));
        let login = token.map(|it| ("Authorization", format!("Bearer {}", it.reveal())));
        request.headers.extend(login);
        let method = body.map_or(Method::Get, |_| Method::Post);
        request.send(method, &self.env, TIMEOUT).map_err(|why| {
            let message = format!(
                "the forge at {} is not available: {why}",
                self.site.authority()
            );
            Error::new(ErrorKind::Unavailable, message)
        })
    }

    fn accepted(&self, url: &str, body: Option<&Value>) -> Result<Response> {
        let response = self.send(url, body)?;
        match response.status {
            200..300 => Ok(response),
            _ => Err(self.failure(url, &response)),
        }
    }

    fn read<T: DeserializeOwned>(&self, url: &str, response: &Response) -> Result<T> {
        serde_json::from_slice(&response.body).map_err(|error| {
            let message = format!(
                "the answer from {} cannot be read ({}). If that goes on, check forge.kind and forge.url",
                self.shown(url),
                text::line(&self.mask.text(&error.to_string()), 200)
            );
            Error::new(ErrorKind::Unavailable, message)
        })
    }

    /// Says what a response with an error's status means.
    pub fn failure(&self, url: &str, response: &Response) -> Error {
        let said = text::line(&self.mask.text(&reason(&response.body)), 400);
        let limit = rate_limit(response, &said, Timestamp::now());
        let (kind, remedy) = match (response.status, limit) {
            (_, Some(until)) => (
                ErrorKind::RateLimited { until },
                format!("Its rate limit lasts until {until:.0}"),
            ),
            (401, _) => (
                ErrorKind::Login,
                format!("The token is wrong or has expired: put a new one in {FORGE_TOKEN}"),
            ),
            (404 | 410, _) => (
                ErrorKind::NotFound,
                format!(
                    "Check that it exists, that the token may see it, and that the forge is of the kind {}",
                    self.site.kind
                ),
            ),
            (408 | 500.., _) => (ErrorKind::Unavailable, "Try again later".to_owned()),
            (300..=399, _) => (
                ErrorKind::Refused,
                "If the repository has moved, correct the remote".to_owned(),
            ),
            (403, _) => (
                ErrorKind::Refused,
                "Check the token's scopes, and its user's access".to_owned(),
            ),
            _ => (ErrorKind::Refused, "Nothing was changed".to_owned()),
        };
        let answer = format!("{} {said}", response.status);
        let answer = answer.trim_end_matches([' ', '.']);
        Error::new(
            kind,
            format!("{} answered {answer}. {remedy}", self.shown(url)),
        )
    }

    fn shown(&self, url: &str) -> String {
        let url = url.split('?').next().unwrap_or(url);
        text::line(&self.mask.text(url), 200)
    }
}

/// Returns the messages in an error's body.
fn reason(body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let details = body["errors"].as_array().into_iter().flatten();
    let details = details.filter_map(|it| {
        it["message"]
            .as_str()
            .or(it["field"].as_str())
            .or(it.as_str())
    });
    Vec::from_iter(body["message"].as_str().into_iter().chain(details)).join(": ")
}

/// Returns when to ask again, if the response is that of a rate limit.
fn rate_limit(response: &Response, said: &str, now: Timestamp) -> Option<Timestamp> {
    let number = |name: &str| response.headers.get(name)?.parse::<i64>().ok();
    let is_used_up = number("x-ratelimit-remaining") == Some(0);
    let is_limit = is_used_up || response.retry_after.is_some() || said.contains("rate limit");
    if !(response.status == 429 || (response.status == 403 && is_limit)) {
        return None;
    }
    let reset = number("x-ratelimit-reset").filter(|_| is_used_up);
    let reset = reset.and_then(|it| Timestamp::from_second(it).ok());
    let wait = response.retry_after.and_then(|it| it.try_into().ok());
    let wait = wait.or(reset.map(|it| now.duration_until(it)));
    let shortest = SignedDuration::from_secs(1);
    Some(now + wait.unwrap_or(USUAL_WAIT).clamp(shortest, LONGEST_WAIT))
}

fn next_link(response: &Response) -> Option<&str> {
    response.headers.get("link")?.split('<').find_map(|link| {
        let (url, parameters) = link.split_once('>')?;
        parameters.contains("rel=\"next\"").then_some(url)
    })
}
