//! The members' turns in `ralph logs`. They are in no journal, and are found by their files.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use anyhow::{Context, Result};
use ralph_ipc::member_turn::MemberTurn;
use ralph_model::RunId;
use ralph_model::vote::VoteFilter;

use super::{Logs, Printer, Section, WantedStep};
use crate::client::Client;
use crate::log_tail::Tail;
use crate::render::Clock;

/// Nothing marks a turn's end, so this many of the latest are followed.
const FOLLOWED: usize = 32;

pub struct Members<'a> {
    wanted: &'a Logs,
    client: &'a Client,
    run: &'a RunId,
    seen: BTreeSet<PathBuf>,
    open: VecDeque<Section>,
}

impl<'a> Members<'a> {
    pub fn new(wanted: &'a Logs, client: &'a Client, run: &'a RunId) -> Self {
        Self {
            wanted,
            client,
            run,
            seen: BTreeSet::new(),
            open: VecDeque::new(),
        }
    }

    /// The turns that were asked for and have begun since the last call, oldest first.
    pub async fn new_turns(&mut self, clock: &Clock) -> Result<Vec<Section>> {
        let home = &self.client.home;
        let mut turns = MemberTurn::all(home, self.run)
            .with_context(|| format!("cannot read {}", home.member_logs(self.run).display()))?;
        turns.retain(|turn| {
            self.wanted
                .step
                .is_none_or(|step| step == WantedStep::Kind(turn.step()))
                && self.seen.insert(turn.log.clone())
        });
        if self.wanted.story.is_some() && !turns.is_empty() {
            let mut votes = self
                .client
                .votes(VoteFilter {
                    runs: Some(vec![self.run.clone()]),
                    ..VoteFilter::default()
                })
                .await?;
            votes.retain(|vote| vote.story == self.wanted.story);
            turns.retain(|turn| {
                turn.ballot
                    .as_ref()
                    .is_some_and(|(id, _)| votes.iter().any(|vote| vote.id == *id))
            });
        }
        let section = |turn: MemberTurn| {
            let occasion = match &turn.ballot {
                Some((vote, round)) => format!("ballot on {vote}, round {round}"),
                None => "patrol".to_owned(),
            };
            let heading = format!(
                "== member {}: {occasion}, {} ==",
                turn.member,
                clock.date(turn.at)
            );
            let path = if self.wanted.prompts {
                turn.prompt()
            } else {
                turn.log
            };
            Section {
                step: None,
                at: turn.at,
                heading,
                tail: Tail::new(path),
            }
        };
        Ok(turns.into_iter().map(section).collect())
    }

    pub fn keep_open(&mut self, section: Section) {
        self.open.push_front(section);
        self.open.truncate(FOLLOWED);
    }

    /// Prints what members have said since the last call.
    pub async fn follow(&mut self, printer: &mut Printer, clock: &Clock) -> Result<()> {
        self.new_turns(clock)
            .await?
            .into_iter()
            .for_each(|section| self.keep_open(section));
        self.open
            .iter_mut()
            .rev()
            .try_for_each(|section| printer.print(section, false))
    }
}
