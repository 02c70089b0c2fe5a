//! Fetching and pushing, and what git's failures mean.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, Timestamp};
use ralph_git::HttpLogin;
use ralph_model::{Oid, text};

use super::{Forge, require_id};
use crate::error::{Error, ErrorKind, Result};
use crate::site::have_same_origin;

/// Words in git's output, what they mean, and the remedy. The first row that matches counts. Any other failure is
/// taken for one that will pass.
const FAILURES: [(&[&str], ErrorKind, &str); 6] = [
    (
        &["(non-fast-forward)", "(fetch first)"],
        ErrorKind::Behind,
        "The branch there has other commits, and Ralph never forces a push",
    ),
    (
        &[
            "could not read username",
            "authentication failed",
            "credentials for",
            "error: 401",
        ],
        ErrorKind::Login,
        "Check that the token is right and has not expired",
    ),
    (
        &["permission denied (", "host key verification failed"],
        ErrorKind::Login,
        "ssh must work without a prompt: load your key into an agent and connect once by hand, or use an https remote",
    ),
    (
        &[
            "internal server",
            "internal error",
            "cannot lock ref",
            "failed to update ref",
            "unpacker error",
        ],
        ErrorKind::Unavailable,
        "Try again later",
    ),
    (
        &[
            "' not found",
            "repository not found",
            "does not appear to be a git repository",
            "error: 30",
        ],
        ErrorKind::NotFound,
        "Check the remote's address, and that the token may see the repository",
    ),
    (
        &[
            "rejected]",
            "error: 403",
            "error: 413",
            " denied",
            "not allowed",
            "bad object",
            "not a git command",
            "missing or corrupt",
        ],
        ErrorKind::Refused,
        "Check the token's access, and the rules that protect the branch",
    ),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetched {
    /// The full name of the remote-tracking ref.
    pub name: String,
    pub commit: Oid,
}

impl Forge {
    /// Fetches `branch` to its remote-tracking ref. Returns None if the remote has no such branch.
    pub fn fetch(&self, branch: &str) -> Result<Option<Fetched>> {
        let login = self.login_for(std::slice::from_ref(&self.remote.fetch_url));
        let fetched = self.repo.fetch_branch(&self.remote, branch, login.as_ref());
        let fetched = fetched.map_err(|error| self.explain("fetched", branch, error))?;
        Ok(fetched.map(|(name, commit)| Fetched { name, commit }))
    }

    /// Moves the remote's `branch` forward to `commit`, and no other ref. It succeeds if the branch has the commit.
    pub fn push(&self, commit: &Oid, branch: &str) -> Result<()> {
        require_id(commit)?;
        let explain = |error| self.explain("pushed", branch, error);
        let login = self.login_for(&self.remote.push_urls);
        let pushed = self
            .repo
            .push_branch(&self.remote, commit, branch, login.as_ref());
        let pushed = pushed.map_err(explain);
        if pushed
            .as_ref()
            .is_err_and(|it| it.kind == ErrorKind::Behind)
            && let Some(tip) = self.fetch(branch)?
            && self
                .repo
                .is_ancestor(commit, &tip.commit)
                .map_err(explain)?
        {
            return Ok(());
        }
        pushed
    }

    /// Returns the token for a git that talks only to the forge's own origin. Any other uses the user's credentials.
    fn login_for(&self, urls: &[String]) -> Option<HttpLogin> {
        let origin = self.client.site.origin();
        let is_the_forge = urls.iter().all(|url| have_same_origin(url, &origin));
        is_the_forge.then(|| HttpLogin {
            origin,
            authorization: format!("Basic {}", self.basic_login()),
        })
    }

    fn basic_login(&self) -> String {
        STANDARD.encode(format!("x-access-token:{}", self.client.token.reveal()))
    }

    fn explain(&self, verb: &str, branch: &str, error: ralph_git::Error) -> Error {
        let (kind, said) = match error {
            ralph_git::Error::Failed { stderr, .. } => {
                let (kind, remedy) = classify(&stderr);
                (
                    kind,
                    format!(
                        "{}. {remedy}",
                        text::line(&stderr, 2000).trim_end_matches('.')
                    ),
                )
            }
            ralph_git::Error::Hung { hang, .. } => (
                ErrorKind::Unavailable,
                format!("git {hang}. Try again later"),
            ),
            ralph_git::Error::InvalidBranch(_) => (ErrorKind::Refused, error.to_string()),
            _ => (ErrorKind::Unavailable, error.to_string()),
        };
        let said = said.replace(&self.basic_login(), "REDACTED");
        let message = format!("{}/{branch} cannot be {verb}: {said}", self.remote.name);
        Error::new(kind, self.client.mask.text(&message))
    }
}

fn classify(stderr: &str) -> (ErrorKind, &'static str) {
    let stderr = stderr.to_lowercase();
    if stderr.contains("error: 429") {
        let until = Timestamp::now() + SignedDuration::from_mins(1);
        return (ErrorKind::RateLimited { until }, "Wait for the rate limit");
    }
    let mut rows = FAILURES.into_iter();
    let row = rows.find(|(signs, ..)| signs.iter().any(|it| stderr.contains(it)));
    row.map_or(
        (ErrorKind::Unavailable, "Try again later"),
        |(_, kind, remedy)| (kind, remedy),
    )
}
