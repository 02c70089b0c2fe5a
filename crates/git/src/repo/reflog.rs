//! Who moved a ref: a turn, Ralph, or someone else.
//!
//! Turns have a committer address of their own, and Ralph's moves have a message of their own. The reflog keeps both.

use ralph_model::Oid;

use super::Repo;
use super::ref_names::branch_ref;
use super::refs::{OWN_ACTION, parse_oid};
use crate::error::Result;

pub(crate) const TURN_DOMAIN: &str = "@turn.ralph.invalid";
/// How much of a reflog is read.
const MOST_MOVES: usize = 200;

/// One entry of a reflog.
pub(crate) struct Move {
    pub to: Oid,
    pub address: String,
    message: String,
}

impl Move {
    pub fn is_a_turns(&self) -> bool {
        self.address.ends_with(TURN_DOMAIN)
    }

    pub fn is_ralphs(&self) -> bool {
        self.message.split([' ', ':']).next() == Some(OWN_ACTION)
    }

    /// The branch or commit that `HEAD` was switched to.
    pub fn switched_to(&self) -> Option<&str> {
        Some(
            self.message
                .strip_prefix("checkout: moving from ")?
                .rsplit_once(" to ")?
                .1,
        )
    }
}

/// Where a branch was before the moves that turns have made last, if there are any.
pub(crate) enum BeforeTurns {
    /// They made the branch.
    Absent,
    MovedByRalph(Oid),
    MovedByOthers(Oid),
    /// The reflog does not say how it came there.
    Unlogged(Oid),
}

impl Repo {
    /// The entries, newest first, and how many were read. Others' that changed nothing, as `git stash` makes, are
    /// left out.
    pub(crate) fn moves(&self, name: &str) -> Result<(Vec<Move>, usize)> {
        let git = self.git("log --walk-reflogs --no-show-signature --format=%H%x00%ge%x00%gs");
        let listed = git
            .args([&format!("--max-count={MOST_MOVES}"), name, "--"])
            .text()?;
        let parse = |line: &str| {
            let mut fields = line.splitn(3, '\0');
            let to = parse_oid(fields.next()?)?;
            Some(Move {
                to,
                address: fields.next()?.to_owned(),
                message: fields.next()?.to_owned(),
            })
        };
        let mut all = listed.lines().filter_map(parse).peekable();
        let mut moves = Vec::new();
        while let Some(entry) = all.next() {
            let is_still = all.peek().is_some_and(|earlier| earlier.to == entry.to);
            if !is_still || entry.is_a_turns() || entry.is_ralphs() || entry.switched_to().is_some()
            {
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
            Some(entry) if entry.is_ralphs() => BeforeTurns::MovedByRalph(entry.to),
            Some(entry) => BeforeTurns::MovedByOthers(entry.to),
            // One past the oldest entry is what that entry moved the branch from.
            None => self
                .resolve(&format!("{name}@{{{entries}}}"))?
                .map_or(BeforeTurns::Absent, BeforeTurns::Unlogged),
        })
    }

    /// For each commit that `to` has and `from` lacks, whether a turn made it.
    pub(crate) fn made_by_turns(&self, from: &Oid, to: &Oid) -> Result<Vec<bool>> {
        let git = self
            .git("rev-list --no-commit-header --format=%ce")
            .arg(format!("{from}..{to}"))
            .arg("--");
        Ok(git
            .text()?
            .lines()
            .map(|address| address.ends_with(TURN_DOMAIN))
            .collect())
    }
}
