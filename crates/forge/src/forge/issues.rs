//! Labels and issues.

use jiff::Timestamp;
use ralph_model::text::{first_few, line};
use serde::{Deserialize, Serialize};

use super::Forge;
use crate::client::escape;
use crate::error::{Error, ErrorKind, Result};
use crate::{text, trust, wire};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub number: u64,
    pub title: String,
    pub updated: Timestamp,
}

/// An issue, with only the text that a reader of it sees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub url: String,
    pub is_open: bool,
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vetted {
    /// When the label was last put on. It is the Unix epoch if the forge has no record of that.
    pub labelled_at: Timestamp,
    /// The issue, or why it is not to be worked on and what to do about that.
    pub verdict: Result<Issue, String>,
}

impl From<wire::Issue> for Issue {
    fn from(issue: wire::Issue) -> Self {
        Self {
            number: issue.number,
            title: text::visible_title(&issue.title),
            body: text::visible(&issue.body),
            url: line(&issue.html_url, 2048),
            is_open: issue.is_open(),
            labels: issue.labels.into_iter().map(|it| it.name).collect(),
        }
    }
}

impl Forge {
    /// Fails unless the repository has a label with exactly this name.
    pub fn require_label(&self, label: &str) -> Result<()> {
        let labels = self.adapter.labels(&self.client)?;
        let mut names = Vec::from_iter(labels.into_iter().map(|it| it.name));
        if names.iter().any(|name| name == label) {
            return Ok(());
        }
        let label = line(label, 200);
        let wanted = label.to_lowercase();
        names.sort_by_cached_key(|name| strsim::levenshtein(&name.to_lowercase(), &wanted));
        let others = match names.is_empty() {
            true => String::new(),
            false => format!(", or use one that it has: {}", first_few(&names)),
        };
        let site = &self.client.site;
        let message = format!(
            "{}/{} has no label `{label}`. Create it there{others}",
            site.owner, site.name
        );
        Err(Error::new(ErrorKind::NotFound, message))
    }

    /// Returns the open issues that have `label`, oldest first. Nothing about them is checked yet.
    pub fn labelled_issues(&self, label: &str) -> Result<Vec<Listed>> {
        let mut path = format!("issues?{}", self.adapter.open_issues());
        // In the filter, a comma would part two labels.
        if !label.contains(',') {
            path = format!("{path}&labels={}", escape(label));
        }
        let mut issues: Vec<wire::Issue> = self.client.list(&self.client.url(&path))?;
        issues.retain(|it| it.pull_request.is_none() && it.is_open() && it.has_label(label));
        issues.sort_by_key(|it| it.number);
        // The pages shift if an issue is labelled while they are read.
        issues.dedup_by_key(|it| it.number);
        let listed = |issue: wire::Issue| Listed {
            number: issue.number,
            title: text::visible_title(&issue.title),
            updated: issue.updated_at,
        };
        Ok(issues.into_iter().map(listed).collect())
    }

    pub fn issue(&self, number: u64) -> Result<Issue> {
        self.read_issue(number).map(Issue::from)
    }

    /// Decides whether someone with write access has asked, with `label`, for the issue as it now reads.
    pub fn vet(&self, number: u64, label: &str) -> Result<Vetted> {
        let issue = self.read_issue(number)?;
        let changes = self.adapter.changes(&self.client, number)?;
        let labelling = trust::last_labelling(&changes, label);
        let (labeller, labelled_at) = labelling.unwrap_or((None, Timestamp::UNIX_EPOCH));
        let author = issue.author.login();
        let again = format!(
            "To have Ralph work on it, someone with write access must read it, take the label `{label}` off, and put it on again"
        );
        let objection = if !issue.is_open() {
            Some("it is closed. Reopen it to have Ralph work on it".to_owned())
        } else if !issue.has_label(label) {
            Some(format!(
                "it does not have the label `{label}`. Put it on to have Ralph work on it"
            ))
        } else if !self.can_write(labeller)? {
            let who = labeller.unwrap_or("an unknown user");
            Some(format!(
                "its label was put on by {who}, who has no write access. {again}"
            ))
        } else if author == labeller || self.can_write(author)? {
            None
        } else {
            self.doubt(&issue, &changes, labelled_at)?.map(|doubt| {
                format!("its author has no write access, and {doubt} after the label was put on. {again}")
            })
        };
        Ok(Vetted {
            labelled_at,
            verdict: objection.map_or_else(|| Ok(issue.into()), Err),
        })
    }

    /// Says why `issue` may not have the text that was labelled, if so.
    fn doubt(
        &self,
        issue: &wire::Issue,
        changes: &[trust::Change],
        labelled_at: Timestamp,
    ) -> Result<Option<&'static str>> {
        let edit = self.adapter.last_body_edit(&self.client, issue.number)?;
        // The label may be newer than the first reading, and so have been put on other text.
        let now = self.read_issue(issue.number)?;
        if (&now.title, &now.body) != (&issue.title, &issue.body) {
            let message = format!(
                "issue {} was edited while it was read. Try again",
                issue.number
            );
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(trust::doubt(changes, edit, now.updated_at, labelled_at))
    }

    fn read_issue(&self, number: u64) -> Result<wire::Issue> {
        let issue: wire::Issue = self
            .client
            .get(&self.client.url(&format!("issues/{number}")))?;
        if issue.pull_request.is_some() {
            return Err(Error::refused(format!(
                "{number} is the number of a pull request. Give that of an issue"
            )));
        }
        if issue.number != number {
            let message = format!(
                "issue {number} has been moved to {}",
                line(&issue.html_url, 200)
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok(issue)
    }
}
