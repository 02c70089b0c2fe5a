//! What came of a run: one pure fold of its records and votes, for `ralph report` and the web page.

pub mod history;
mod lanes;
#[cfg(test)]
pub mod tests;

use std::collections::HashMap;
use std::hash::Hash;

use jiff::Timestamp;
use ralph_model::StoryId;
use ralph_model::accounts::Account;
use ralph_model::status::{RunStatus, State};
use ralph_model::turn::Usage;
use ralph_model::vote::VoteEntry;
use serde::Serialize;

pub use self::history::History;
use self::history::{Checkpoint, Notice, Stretch, TestChange, Wait, WaitKind};
pub use self::lanes::Lanes;

/// Lists are oldest first. `run` is how things stand now, whatever the period.
#[derive(Debug, Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    pub run: &'a RunStatus,
    pub needs_decision: bool,
    pub done: Vec<&'a Checkpoint>,
    pub test_changes: Vec<&'a TestChange>,
    pub votes: Vec<&'a VoteEntry>,
    pub waits: Vec<&'a Wait>,
    pub notices: Vec<&'a Notice>,
    pub accounts: &'a [Account],
    /// Work for no story, such as the committee's, is under `None`.
    pub by_story: Vec<Share<Option<&'a StoryId>>>,
    pub by_step: Vec<Share<&'static str>>,
}

/// The time and money that went to one story, or one kind of step.
#[derive(Debug, PartialEq, Serialize)]
pub struct Share<K> {
    pub name: K,
    pub steps: usize,
    pub worked_ms: u64,
    pub usage: Usage,
}

/// What the members' patrols and ballots are listed as, among the steps.
const COMMITTEE: &str = "committee";

impl<'a> Report<'a> {
    /// A step or wait belongs to the period if any of it does.
    pub fn new(
        run: &'a RunStatus,
        history: &'a History,
        votes: &'a [VoteEntry],
        since: Option<Timestamp>,
    ) -> Self {
        let is_recent = |at: Timestamp| since.is_none_or(|since| since <= at);
        let steps = || {
            history
                .steps
                .iter()
                .filter(move |step| step.to.is_none_or(is_recent))
        };
        let members = || {
            history
                .member_costs
                .iter()
                .filter(move |(at, _)| is_recent(*at))
        };
        let cost = |step: &Stretch| (step.worked_ms(run.worked_ms), step.usage);
        let stories = steps().map(|step| (step.story.as_ref(), cost(step)));
        let kinds = steps().map(|step| (step.step.name(), cost(step)));
        Self {
            run,
            needs_decision: needs_decision(run, history),
            done: history
                .checkpoints
                .iter()
                .filter(|done| done.kept && is_recent(done.at))
                .collect(),
            test_changes: history
                .test_changes
                .iter()
                .filter(|change| is_recent(change.at))
                .collect(),
            votes: votes
                .iter()
                .filter(|vote| vote.closed_at.is_none_or(is_recent))
                .collect(),
            waits: history
                .waits
                .iter()
                .filter(|wait| wait.to.is_none_or(is_recent))
                .collect(),
            notices: history
                .notices
                .iter()
                .filter(|notice| is_recent(notice.at))
                .collect(),
            accounts: &history.accounts,
            by_story: shares(stories.chain(members().map(|&(_, usage)| (None, (0, usage))))),
            by_step: shares(kinds.chain(members().map(|&(_, usage)| (COMMITTEE, (0, usage))))),
        }
    }
}

/// Whether some of the work cannot go on until a person does something.
fn needs_decision(run: &RunStatus, history: &History) -> bool {
    match run.state {
        State::Done => false,
        State::Running => !run.blocked.is_empty(),
        State::Waiting => {
            !run.blocked.is_empty()
                || history
                    .waits
                    .last()
                    .is_some_and(|wait| wait.kind == WaitKind::Person)
        }
        _ => true,
    }
}

/// Sums costs by name, in the order in which the names first come.
fn shares<K: Copy + Eq + Hash>(costs: impl Iterator<Item = (K, (u64, Usage))>) -> Vec<Share<K>> {
    let mut shares = Vec::new();
    let mut places = HashMap::new();
    for (name, (worked_ms, usage)) in costs {
        let place = *places.entry(name).or_insert_with(|| {
            shares.push(Share {
                name,
                steps: 0,
                worked_ms: 0,
                usage: Usage::default(),
            });
            shares.len() - 1
        });
        let share = &mut shares[place];
        share.steps += 1;
        share.worked_ms += worked_ms;
        share.usage += usage;
    }
    shares
}
