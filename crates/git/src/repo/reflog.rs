//! Reading from the reflog who moved a ref: a turn, Ralph, or someone else.
//!
//! Turns have a committer address of their own, and Ralph's moves have a message of their own.

use ralph_model::Oid;

use super::Repo;
use super::ref_names::branch_ref;
use super::refs::{OWN_ACTION, parse_oid};
use crate::error::Result;

pub const TURN_DOMAIN: &str = "@turn.ralph.invalid";
/// How much of a reflog is read.
const MAX_MOVES: usize = 200;

/// One entry of a reflog.
pub struct Move {
    pub to: Oid,
    pub address: String,
    message: String,
}

impl Move {
    pub fn is_by_turn(&self) -> bool {
        self.address.ends_with(TURN_DOMAIN)
    }

    pub fn is_by_ralph(&self) -> bool {
        self.message.split([' ', ':']).next() == Some(OWN_ACTION)
    }

    /// Returns the branch or commit that `HEAD` was switched to.
    pub fn switched_to(&self) -> Option<&str> {
        let switch = self.message.strip_prefix("checkout: moving from ")?;
        switch.rsplit_once(" to ").map(|(_, to)| to)
    }
}

/// Where a branch was before the latest moves by turns, and who had put it there.
#[derive(Clone)]
pub enum BeforeTurns {
    /// The turns made the branch.
    Absent,
    MovedByRalph(Oid),
    MovedByOthers(Oid),
    /// The reflog does not say how the branch came to this commit.
    Unlogged(Oid),
}

impl Repo {
    /// Returns the entries, newest first, and how many were read. It leaves out those by others that changed
    /// nothing, as `git stash` makes.
    pub(crate) fn moves(&self, name: &str) -> Result<(Vec<Move>, usize)> {
        let git = self.git("log --walk-reflogs --no-show-signature --format=%H%x00%ge%x00%gs");
        let limit = format!("--max-count={MAX_MOVES}");
        let listed = git.args([&limit, name, "--"]).text()?;
        let parse = |line: &str| {
            let mut fields = line.splitn(3, '\0');
            Some(Move {
                to: parse_oid(fields.next()?)?,
                address: fields.next()?.to_owned(),
                message: fields.next()?.to_owned(),
            })
        };
        let mut all = listed.lines().filter_map(parse).peekable();
        let mut moves = Vec::new();
        while let Some(entry) = all.next() {
            let is_change = all.peek().is_none_or(|earlier| earlier.to != entry.to);
            let is_the_runs = entry.is_by_turn() || entry.is_by_ralph();
            if is_change || is_the_runs || entry.switched_to().is_some() {
                moves.push(entry);
            }
        }
        Ok((moves, listed.lines().count()))
    }

    pub(crate) fn before_turns(
        &self,
        branch: &str,
        tip: &Oid,
        is_turn: impl Fn(&Move) -> bool,
    ) -> Result<BeforeTurns> {
        let name = branch_ref(branch);
        let (moves, entries) = self.moves(&name)?;
        if moves.first().is_none_or(|last| last.to != *tip) {
            return Ok(BeforeTurns::Unlogged(tip.clone()));
        }
        Ok(match moves.into_iter().find(|entry| !is_turn(entry)) {
            Some(entry) if entry.is_by_ralph() => BeforeTurns::MovedByRalph(entry.to),
            Some(entry) => BeforeTurns::MovedByOthers(entry.to),
            // One past the oldest entry is what that entry moved the branch from.
            None => self
                .resolve(&format!("{name}@{{{entries}}}"))?
                .map_or(BeforeTurns::Absent, BeforeTurns::Unlogged),
        })
    }

    /// Returns, for each commit that `to` has and `from` lacks, whether a turn made it.
    pub(crate) fn made_by_turns(&self, from: &Oid, to: &Oid) -> Result<Vec<bool>> {
        let git = self.git("rev-list --no-commit-header --format=%ce");
        let addresses = git.args([&format!("{from}..{to}"), "--"]).text()?;
        Ok(addresses
            .lines()
            .map(|it| it.ends_with(TURN_DOMAIN))
            .collect())
    }
}
