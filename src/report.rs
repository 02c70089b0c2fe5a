//! A run's report: one pure fold of its records and votes, for `ralph report` and the web page.

mod assumptions;
pub mod checks;
pub mod claims;
pub mod diffs;
pub mod history;
mod lanes;
pub mod stories;
mod test_history;
#[cfg(test)]
pub mod tests;

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use jiff::Timestamp;
use ralph_model::accounts::Account;
use ralph_model::status::{PatrolEntry, RunState, RunStatus};
use ralph_model::test_results::TestNames;
use ralph_model::turn::Usage;
use ralph_model::vote::VoteEntry;
use ralph_model::{Oid, StoryId};
use serde::Serialize;

use self::checks::Check;
use self::claims::RefusedClaim;
pub use self::history::RunHistory;
use self::history::{DoneWork, TestChange, TimedNotice, TimedWait, WaitKind};
pub use self::lanes::Lanes;
use crate::inbox::Item;

/// Lists are oldest first. `run`, `inbox` and `checks` are the present ones, whatever the period.
#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    pub run: &'a RunStatus,
    pub needs_decision: bool,
    /// That of the run's usage. See [`Usage::cached_share`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_share: Option<f64>,
    /// The run's items in the inbox, the most urgent first.
    pub inbox: Vec<Item>,
    pub done: Vec<&'a DoneWork>,
    pub refused: Vec<&'a RefusedClaim>,
    /// What to check by hand, the weightiest first.
    pub checks: Vec<Check<'a>>,
    pub test_changes: Vec<&'a TestChange>,
    /// The tests that are red on the branch, and those that have failed and passed on one tree.
    pub still_red: &'a TestNames,
    pub flaky: &'a BTreeSet<String>,
    pub votes: Vec<&'a VoteEntry>,
    pub waits: Vec<&'a TimedWait>,
    pub notices: Vec<&'a TimedNotice>,
    pub accounts: &'a [Account],
    /// Work for no story, such as the committee's, is under `None`.
    pub by_story: Vec<Share<Option<&'a StoryId>>>,
    pub by_step: Vec<Share<&'static str>>,
    /// Agents' turns alone: by implementers, reviewers, planners and each member.
    pub by_role: Vec<Share<&'a str>>,
    /// The whole run's, whatever the period.
    #[serde(skip)]
    pub history: &'a RunHistory,
}

/// The time and money that went to one story, role or kind of step.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Share<K> {
    pub name: K,
    pub steps: usize,
    pub worked_ms: u64,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_share: Option<f64>,
}

/// What the members' patrols and ballots are listed as, among the steps.
const COMMITTEE: &str = "committee";

impl<'a> Report<'a> {
    /// A step or wait belongs to the period if any of it does.
    pub fn new(
        run: &'a RunStatus,
        history: &'a RunHistory,
        votes: &'a [VoteEntry],
        since: Option<Timestamp>,
    ) -> Self {
        let is_recent = |at: Timestamp| since.is_none_or(|since| since <= at);
        let mut by_story = Shares::default();
        let mut by_step = Shares::default();
        let mut by_role = Shares::default();
        for step in filtered(&history.steps, |step| step.to.is_none_or(is_recent)) {
            let worked_ms = step.worked_ms(run.worked_ms);
            by_story.add(step.story.as_ref(), worked_ms, step.usage);
            by_step.add(step.step.name(), worked_ms, step.usage);
            if let Some(role) = &step.role {
                by_role.add(role.as_str(), worked_ms, step.usage);
            }
        }
        for (member, turns) in &history.member_turns {
            let costs = turns.iter().map(|&index| history.member_costs[index]);
            for (_, usage) in costs.filter(|(at, _)| is_recent(*at)) {
                by_story.add(None, 0, usage);
                by_step.add(COMMITTEE, 0, usage);
                by_role.add(member.name(), 0, usage);
            }
        }
        Self {
            run,
            needs_decision: needs_decision(run, history),
            cached_share: run.usage.cached_share(),
            done: filtered(&history.checkpoints, |done| done.kept && is_recent(done.at)),
            inbox: Vec::new(),
            refused: filtered(&history.claims.refused, |claim| is_recent(claim.at)),
            checks: checks::doubts(run, history, votes),
            test_changes: filtered(&history.test_changes, |change| is_recent(change.at)),
            still_red: &history.tests.still_red,
            flaky: &history.tests.flaky,
            votes: filtered(votes, |vote| vote.closed_at.is_none_or(is_recent)),
            waits: filtered(&history.waits, |wait| wait.to.is_none_or(is_recent)),
            notices: filtered(&history.notices, |notice| is_recent(notice.at)),
            accounts: &history.accounts,
            by_story: by_story.list,
            by_step: by_step.list,
            by_role: by_role.list,
            history,
        }
    }

    /// Adds what the members found on the run's `patrols`.
    pub fn with_patrols(mut self, patrols: &'a [PatrolEntry]) -> Self {
        self.checks.extend(checks::findings(patrols));
        self.checks.sort_by_key(|check| check.kind);
        self
    }

    /// Compares the `tip` that the run's branch has now, if it is known, with what the run has checked.
    pub fn with_tip(mut self, tip: Option<&Oid>) -> Self {
        self.checks
            .extend(tip.and_then(|tip| checks::moved_branch(self.run, self.history, tip)));
        self.checks.sort_by_key(|check| check.kind);
        self
    }

    /// Takes those of the inbox's `items` that are the run's.
    pub fn with_inbox(mut self, items: &[Item]) -> Self {
        let own = items.iter().filter(|item| item.is_about(&self.run.id));
        self.inbox = own.cloned().collect();
        self
    }
}

fn filtered<T>(items: &[T], keep: impl Fn(&T) -> bool) -> Vec<&T> {
    items.iter().filter(|item| keep(item)).collect()
}

/// Whether some of the work cannot go on until a person does something.
fn needs_decision(run: &RunStatus, history: &RunHistory) -> bool {
    let last_wait = history.waits.last().map(|wait| wait.kind);
    match run.state {
        RunState::Done => false,
        RunState::Running => !run.blocked.is_empty(),
        RunState::Waiting => !run.blocked.is_empty() || last_wait == Some(WaitKind::Person),
        _ => true,
    }
}

/// Costs summed by name, in the order in which the names first come.
#[derive(Default)]
struct Shares<K> {
    list: Vec<Share<K>>,
    indices: HashMap<K, usize>,
}

impl<K: Copy + Default + Eq + Hash> Shares<K> {
    fn add(&mut self, name: K, worked_ms: u64, usage: Usage) {
        let index = *self.indices.entry(name).or_insert(self.list.len());
        if index == self.list.len() {
            self.list.push(Share::default());
        }
        let share = &mut self.list[index];
        share.name = name;
        share.steps += 1;
        share.worked_ms += worked_ms;
        share.usage += usage;
        share.cached_share = share.usage.cached_share();
    }
}
