//! The members' turns in `ralph logs`. They are not in the journal, and are found by their files.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use anyhow::{Context, Result};
use ralph_ipc::member_turn::MemberTurn;
use ralph_model::{RunId, VoteId};

use super::{LogsCommand, Printer, StepFilter, StepLog};
use crate::client::Client;
use crate::log_tail::LogTail;
use crate::render::Clock;

/// Nothing marks a turn's end, so this many of the latest are followed.
const MAX_FOLLOWED: usize = 32;

pub struct Members<'a> {
    flags: &'a LogsCommand,
    client: &'a Client,
    run: &'a RunId,
    seen: BTreeSet<PathBuf>,
    open: VecDeque<StepLog>,
}

impl<'a> Members<'a> {
    pub fn new(flags: &'a LogsCommand, client: &'a Client, run: &'a RunId) -> Self {
        Self {
            flags,
            client,
            run,
            seen: BTreeSet::new(),
            open: VecDeque::new(),
        }
    }

    /// Returns the selected turns that have begun since the last call, oldest first.
    pub async fn new_turns(&mut self, clock: &Clock) -> Result<Vec<StepLog>> {
        let home = &self.client.home;
        let mut turns = MemberTurn::all(home, self.run)
            .with_context(|| format!("cannot read {}", home.member_logs(self.run).display()))?;
        let step = self.flags.step;
        turns.retain(|turn| step.is_none_or(|step| step == StepFilter::Kind(turn.step())));
        turns.retain(|turn| self.seen.insert(turn.log.clone()));
        if self.flags.story.is_some() && !turns.is_empty() {
            let mut votes = self.client.votes_of(self.run).await?;
            votes.retain(|vote| vote.story == self.flags.story);
            let is_on_story = |(id, _): &(VoteId, _)| votes.iter().any(|vote| vote.id == *id);
            turns.retain(|turn| turn.ballot.as_ref().is_some_and(is_on_story));
        }
        let section = |turn: MemberTurn| {
            let purpose = match &turn.ballot {
                Some((vote, round)) => format!("ballot on {vote}, round {round}"),
                None => "patrol".to_owned(),
            };
            let date = clock.date(turn.at);
            let heading = format!("== member {}: {purpose}, {date} ==", turn.member);
            let path = if self.flags.prompts {
                turn.prompt()
            } else {
                turn.log
            };
            StepLog {
                step: None,
                at: turn.at,
                heading,
                tail: LogTail::new(path),
            }
        };
        Ok(turns.into_iter().map(section).collect())
    }

    pub fn keep_open(&mut self, section: StepLog) {
        self.open.push_front(section);
        self.open.truncate(MAX_FOLLOWED);
    }

    /// Prints what members have written since the last call.
    pub async fn follow(&mut self, printer: &mut Printer, clock: &Clock) -> Result<()> {
        for section in self.new_turns(clock).await? {
            self.keep_open(section);
        }
        let mut oldest_first = self.open.iter_mut().rev();
        oldest_first.try_for_each(|section| printer.print(section, false))
    }
}
