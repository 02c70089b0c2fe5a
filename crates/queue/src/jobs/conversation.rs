//! Reading what people have asked for on a forge, and asking them. Every call blocks.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use ralph_forge::{CommitState, ErrorKind, PullState};
use ralph_model::Oid;

use super::{Scope, set_status};
use crate::decide::{LabelledIssue, Outcome, PullNews, Remark};
use crate::executor::Executor;
use crate::item::{Asked, Reply};
use crate::texts;

/// How many issues one poll reads, so that a long backlog is taken in steps that each fit a rate limit.
const ISSUES_AT_ONCE: usize = 50;
const NOT_DONE: &str = "Ralph's follow-up did not get done";

impl<E: Executor> Scope<E> {
    pub(super) fn tell(
        &self,
        number: u64,
        is_pull: bool,
        key: String,
        text: &str,
        awaits_reply: bool,
    ) -> Result<Outcome> {
        let forge = self.forge()?;
        if is_pull {
            let head = forge.pull(number)?.head;
            set_status(&forge, &head, CommitState::Failure, NOT_DONE)?;
        }
        let at = forge.comment_once(number, &key, &self.public(text))?;
        let reply = if awaits_reply {
            Reply::Awaited
        } else {
            Reply::Over
        };
        Ok(Outcome::Told(Asked { key, at, reply }))
    }

    pub(super) fn poll_reply(&self, issue: u64, since: Timestamp) -> Result<Outcome> {
        let forge = self.forge()?;
        let mut replies = None;
        if forge.issue(issue)?.is_open {
            let remarks = forge.remarks(issue, false, &BTreeSet::new())?.into_iter();
            let later =
                remarks.filter(|remark| remark.at >= since && !remark.text.trim().is_empty());
            replies = Some(later.map(|it| self.remark(it)).collect());
        }
        Ok(Outcome::Replies(replies))
    }

    pub(super) fn poll_label(
        &self,
        name: &str,
        known: &BTreeMap<u64, Timestamp>,
    ) -> Result<Outcome> {
        let forge = self.forge()?;
        let listed = forge.labelled_issues(name)?;
        let mask = self.keyed.mask();
        let mut changed = Vec::new();
        let unread = listed
            .iter()
            .filter(|it| known.get(&it.number) != Some(&it.updated));
        for issue in unread.take(ISSUES_AT_ONCE) {
            let vetted = match forge.vet(issue.number, name) {
                // It was deleted or moved since it was listed.
                Err(error) if error.kind == ErrorKind::NotFound => continue,
                vetted => vetted?,
            };
            changed.push(LabelledIssue {
                number: issue.number,
                updated: issue.updated,
                labelled_at: vetted.labelled_at,
                text: vetted.verdict.map(|it| mask.record((it.title, it.body))),
            });
        }
        let open = listed.iter().map(|issue| issue.number).collect();
        Ok(Outcome::Issues { open, changed })
    }

    pub(super) fn poll_pull(
        &self,
        number: u64,
        seen: &BTreeSet<String>,
        checked: Option<&Oid>,
        spent: Option<u32>,
        is_abandoned: bool,
    ) -> Result<Outcome> {
        let forge = self.forge()?;
        let pull = forge.pull(number)?;
        match pull.state {
            PullState::Merged => return Ok(Outcome::Withdrawn(format!("{} is merged", pull.url))),
            PullState::Closed => return Ok(Outcome::Pull(None)),
            PullState::Open if is_abandoned => {
                set_status(&forge, &pull.head, CommitState::Failure, NOT_DONE)?
            }
            PullState::Open => {}
        }
        let remarks = forge.remarks(number, true, seen)?.into_iter();
        let checks = (checked != Some(&pull.head)).then(|| forge.failed_checks(&pull.head));
        let checks = checks.transpose()?.into_iter().flatten();
        let news = PullNews {
            remarks: remarks.map(|it| self.remark(it)).collect(),
            failed_checks: self
                .keyed
                .mask()
                .record(checks.map(|it| (it.name, it.text)).collect()),
            head: pull.head,
        };
        if let Some(count) =
            spent.filter(|_| !(news.remarks.is_empty() && news.failed_checks.is_empty()))
        {
            forge.comment_once(
                number,
                &format!("follow-ups-{count}"),
                &texts::follow_ups_spent(count),
            )?;
        }
        Ok(Outcome::Pull(Some(news)))
    }

    fn remark(&self, remark: ralph_forge::Remark) -> Remark {
        Remark {
            text: self.keyed.mask().text(&remark.text).into_owned(),
            id: remark.id,
            author: remark.author,
        }
    }
}
