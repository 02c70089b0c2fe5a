//! Pull requests.

use std::thread;
use std::time::{Duration, Instant};

use ralph_model::Oid;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Forge;
use crate::error::{Error, ErrorKind, Result};
use crate::{text, wire};

/// Gitea takes 255 characters.
const MAX_TITLE: usize = 250;
/// How long after a repository's first push Gitea may still take it for empty, and so for one without pull requests.
const FIRST_PUSH: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub description: String,
    pub head: Oid,
    pub branch: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewPull {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    /// The issue that merging it closes.
    pub closes: Option<u64>,
}

impl Forge {
    /// Fails if the repository has pull requests turned off.
    pub fn require_pulls(&self) -> Result<()> {
        let url = self.client.url("pulls?state=open");
        let deadline = Instant::now() + FIRST_PUSH;
        loop {
            match self.client.get::<IgnoredAny>(&url) {
                Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
                Err(_) if Instant::now() < deadline => thread::sleep(FIRST_PUSH / 20),
                Err(_) => break,
                Ok(_) => return Ok(()),
            }
        }
        let site = &self.client.site;
        Err(Error::refused(format!(
            "{}/{} takes no pull requests. Turn them on in its settings, or use `finish: merge`",
            site.owner, site.name
        )))
    }

    pub fn pull(&self, number: u64) -> Result<Pull> {
        let pull = self
            .client
            .get(&self.client.url(&format!("pulls/{number}")))?;
        Ok(self.describe(&pull))
    }

    /// Returns the open pull request from this repository's `branch`, even if someone has changed its base, or else
    /// the latest closed or merged one.
    pub fn find_pull(&self, branch: &str, base: &str) -> Result<Option<Pull>> {
        if let Some(open) = self.find_open_pull(branch, base)? {
            return Ok(Some(open));
        }
        let closed = self.adapter.closed_pulls(&self.client, branch, base)?;
        Ok(self.best(&closed, branch, base))
    }

    /// Opens a pull request, or returns the open one that the branch has already.
    pub fn open_pull(&self, new: &NewPull) -> Result<Pull> {
        if let Some(open) = self.find_open_pull(&new.branch, &new.base)? {
            return Ok(open);
        }
        let mask = &self.client.mask;
        let closes = new.closes.map(|issue| format!("Closes #{issue}\n\n"));
        let title = text::outgoing_line(&new.title, MAX_TITLE, mask);
        let title = match title.is_empty() {
            true => text::outgoing_line(&new.branch, MAX_TITLE, mask),
            false => title,
        };
        let request = json!({
            "head": new.branch,
            "base": new.base,
            "title": title,
            "body": closes.unwrap_or_default() + &text::outgoing(&new.body, mask),
        });
        match self.client.post(&self.client.url("pulls"), &request) {
            Ok(pull) => Ok(self.describe(&pull)),
            // Only the reply may have been lost, or another request may have come first.
            Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Refused) => {
                self.find_open_pull(&new.branch, &new.base)?.ok_or(error)
            }
            Err(error) => Err(error),
        }
    }

    fn find_open_pull(&self, branch: &str, base: &str) -> Result<Option<Pull>> {
        let open = self.adapter.open_pulls(&self.client, branch)?;
        Ok(self.best(&open, branch, base))
    }

    fn best(&self, pulls: &[wire::Pull], branch: &str, base: &str) -> Option<Pull> {
        let pulls = pulls.iter();
        let own = pulls.filter(|it| it.is_internal() && self.adapter.branch_of(it) == branch);
        let best = own.max_by_key(|it| (it.is_open(), it.base.branch == base, it.number));
        best.map(|it| self.describe(it))
    }

    fn describe(&self, pull: &wire::Pull) -> Pull {
        Pull {
            number: pull.number,
            url: ralph_model::text::line(&pull.html_url, 2048),
            state: match pull.merged_at {
                _ if pull.is_open() => PullState::Open,
                Some(_) => PullState::Merged,
                None => PullState::Closed,
            },
            description: pull.body.clone(),
            head: pull.head.sha.as_str().into(),
            branch: self.adapter.branch_of(pull).to_owned(),
        }
    }
}
