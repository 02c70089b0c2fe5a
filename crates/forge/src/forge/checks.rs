//! What checks say of a commit, and Ralph's own status on it.

use std::collections::BTreeMap;

use ralph_model::Oid;
use ralph_model::fit::{self, Keep};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Forge, require_id};
use crate::adapter::Check;
use crate::error::Result;
use crate::{text, wire};

/// The name of Ralph's own status.
const CONTEXT: &str = "ralph";
/// GitHub takes 140 characters.
const MAX_DESCRIPTION: usize = 140;
const MAX_TEXT: usize = 8 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCheck {
    pub name: String,
    /// Its address, and what it says of itself. No person has vouched for it.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommitState {
    Pending,
    Success,
    Failure,
}

impl Forge {
    /// Returns the statuses and check runs of `commit` whose latest result is a failure, except Ralph's own.
    pub fn failed_checks(&self, commit: &Oid) -> Result<Vec<FailedCheck>> {
        require_id(commit)?;
        let url = self.client.url(&format!("commits/{commit}/statuses"));
        let statuses: Vec<wire::Status> = self.client.list(&url)?;
        let others = statuses.into_iter().filter(|it| it.context != CONTEXT);
        let statuses = others.map(|status| Check {
            id: status.id,
            name: status.context,
            has_failed: matches!(&*status.state, "failure" | "error"),
            details: vec![status.target_url, status.description],
        });
        let mut failed = latest_failures(statuses.collect());
        failed.extend(latest_failures(
            self.adapter.check_runs(&self.client, commit)?,
        ));
        Ok(failed)
    }

    pub fn set_status(&self, commit: &Oid, state: CommitState, description: &str) -> Result<()> {
        require_id(commit)?;
        let description = text::outgoing_line(description, MAX_DESCRIPTION, &self.client.mask);
        // GitHub refuses a description with a character of four bytes.
        let description = description.replace(|c: char| c.len_utf8() == 4, "?");
        let status = json!({"state": state, "context": CONTEXT, "description": description});
        let url = self.client.url(&format!("statuses/{commit}"));
        self.client.post::<IgnoredAny>(&url, &status).map(drop)
    }
}

fn latest_failures(mut checks: Vec<Check>) -> Vec<FailedCheck> {
    checks.sort_by_key(|it| it.id);
    let mut latest = BTreeMap::new();
    latest.extend(checks.into_iter().map(|it| (it.name.clone(), it)));
    let failed = |check: Check| {
        let details = check.details.into_iter().flatten();
        let details = Vec::from_iter(details.filter(|it| !it.is_empty())).join("\n");
        FailedCheck {
            name: text::visible_title(&check.name),
            text: fit::cut(&text::plain(&details), MAX_TEXT, Keep::Start, ""),
        }
    };
    let failures = latest.into_values().filter(|it| it.has_failed);
    failures.map(failed).collect()
}
