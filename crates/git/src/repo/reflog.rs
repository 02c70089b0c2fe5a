//! Who moved a ref: a turn, Ralph, or someone else.
//!
//! Turns have a committer address of their own, and Ralph's moves have a message of their own. The reflog keeps both.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ralph_model::policy::TurnIdentity;
use ralph_model::{Oid, text};

use super::Repo;
use super::refs::{branch_ref, parse_oid};
use crate::checkout::Checkout;
use crate::disk;
use crate::error::{At, Result};

/// The first word of the reflog's message for each move that Ralph makes.
pub(crate) const OWN_ACTION: &str = "ralph";
pub(crate) const TURN_DOMAIN: &str = "@turn.ralph.invalid";
/// Says in which repository the other file applies.
const SCOPE_FILE: &str = "turn.gitconfig";
const IDENTITY_FILE: &str = "turn-identity.gitconfig";
/// How much of a reflog is read.
const MOST_MOVES: usize = 200;

/// The committer of the turns in the checkout that has this `state_dir`.
pub fn turn_identity(state_dir: &Path) -> TurnIdentity {
    TurnIdentity {
        settings_file: state_dir.join(SCOPE_FILE),
        address: turn_address(state_dir),
    }
}

/// Each checkout has its own, so that no lane undoes what another's turn is still working on.
fn turn_address(state_dir: &Path) -> String {
    let run_and_lane: Vec<_> = state_dir
        .iter()
        .rev()
        .take(3)
        .map(OsStrExt::as_bytes)
        .collect();
    format!("{:016x}{TURN_DOMAIN}", text::digest(&run_and_lane.concat()))
}

/// One entry of a reflog.
struct Move {
    to: Oid,
    address: String,
    message: String,
}

impl Move {
    fn is_a_turns(&self) -> bool {
        self.address.ends_with(TURN_DOMAIN)
    }

    fn is_ralphs(&self) -> bool {
        self.message.split([' ', ':']).next() == Some(OWN_ACTION)
    }

    /// The branch or commit that `HEAD` was switched to.
    fn switched_to(&self) -> Option<&str> {
        Some(
            self.message
                .strip_prefix("checkout: moving from ")?
                .rsplit_once(" to ")?
                .1,
        )
    }
}

/// Where a branch was before the moves that turns have made last, if there are any.
enum BeforeTurns {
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
    fn moves(&self, name: &str) -> Result<(Vec<Move>, usize)> {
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

    fn before_turns(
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

impl Checkout {
    /// Writes the settings that [`turn_identity`] names.
    pub(crate) fn write_turn_identity(&self) -> Result<()> {
        // A turn's commits reach no checkpoint, and no key is in that address's name.
        let identity = format!(
            "[committer]\nemail = {}\n[core]\nlogAllRefUpdates = true\n[commit]\ngpgSign = false\n",
            turn_address(&self.state_dir)
        );
        let repository = literal_pattern(self.repo.common_dir.as_os_str().as_bytes());
        let mut scope = Vec::new();
        for below in ["", "/worktrees/*"] {
            let rest = format!("{below}\"]\npath = {IDENTITY_FILE}\n");
            scope.extend([b"[includeIf \"gitdir:", &repository[..], rest.as_bytes()].concat());
        }
        for (name, text) in [(IDENTITY_FILE, identity.into_bytes()), (SCOPE_FILE, scope)] {
            let file = self.state_dir.join(name);
            if disk::read_if_present(&file)?.as_ref() != Some(&text) {
                fs::write(&file, text).at(&file)?;
            }
        }
        Ok(())
    }

    /// Where someone other than Ralph and the turns last put the run's branch, unless that is `base`.
    pub(crate) fn foreign_tip(&self, base: &Oid) -> Result<Option<Oid>> {
        let Some(tip) = self.repo.tip(&self.branch)? else {
            return Ok(None);
        };
        let found = match self
            .repo
            .before_turns(&self.branch, &tip, Move::is_a_turns)?
        {
            BeforeTurns::Absent | BeforeTurns::MovedByRalph(_) => return Ok(None),
            BeforeTurns::MovedByOthers(commit) => commit,
            BeforeTurns::Unlogged(commit) => {
                // The commits themselves may tell, as after `git reflog expire`.
                let made = self.repo.made_by_turns(base, &commit)?;
                if !made.is_empty()
                    && !made.contains(&false)
                    && self.repo.is_ancestor(base, &commit)?
                {
                    return Ok(None);
                }
                commit
            }
        };
        let is_superseded = found != tip && self.state.superseded.as_ref() == Some(&found);
        Ok((found != *base && !is_superseded).then_some(found))
    }

    /// A person has handed the branch over at `base`, so no earlier move of theirs is news.
    pub(crate) fn accept_branch(&mut self, base: &Oid) -> Result<()> {
        let earlier = self.state.superseded.take();
        self.state.superseded = self.foreign_tip(base)?;
        if self.state.superseded == earlier {
            Ok(())
        } else {
            self.save()
        }
    }

    /// Whether the last move of the run's branch was Ralph's own.
    pub(crate) fn was_last_moved_by_ralph(&self, tip: &Oid) -> Result<bool> {
        Ok(matches!(
            self.repo.before_turns(&self.branch, tip, |_| false)?,
            BeforeTurns::MovedByRalph(_)
        ))
    }

    /// Whether `HEAD` is off the run's branch, and a turn cannot be shown to have taken it there.
    pub(crate) fn is_head_foreign(&self, base: &Oid) -> Result<bool> {
        if self.is_on_branch()? {
            return Ok(false);
        }
        let Some(head) = self.head()? else {
            return Ok(true);
        };
        let (moves, _) = self.repo.moves("HEAD")?;
        if !moves
            .first()
            .is_some_and(|last| last.to == head && last.is_a_turns())
        {
            return Ok(true);
        }
        let left_it_on_branch = |entry: &Move| match entry.switched_to() {
            Some(target) => target == self.branch,
            None => entry.is_ralphs() || entry.to == *base,
        };
        Ok(moves
            .iter()
            .find(|entry| !entry.is_a_turns())
            .is_some_and(|entry| !left_it_on_branch(entry)))
    }

    /// Whether the reflog shows that someone else has switched away from the run's branch. Unlike the lack of a
    /// turn's entry, that can be relied on while a turn's git is at work.
    pub fn was_switched_by_others(&self) -> Result<bool> {
        if self.is_on_branch()? || self.head()?.is_none() {
            return Ok(false);
        }
        let (moves, _) = self.repo.moves("HEAD")?;
        let last = moves.iter().find(|entry| entry.switched_to().is_some());
        Ok(last.is_some_and(|last| !last.is_a_turns() && last.switched_to() != Some(&self.branch)))
    }

    /// Where another branch was before this checkout's turns took it to `tip`. None unless they did. `noted` is
    /// where it was last seen.
    pub(crate) fn moved_by_turns_from(
        &self,
        branch: &str,
        tip: &Oid,
        noted: &Oid,
    ) -> Result<Option<Oid>> {
        let address = turn_address(&self.state_dir);
        let is_since_noted = |entry: &Move| entry.address == address && entry.to != *noted;
        let before = match self.repo.before_turns(branch, tip, is_since_noted)? {
            BeforeTurns::Absent => noted.clone(),
            BeforeTurns::MovedByRalph(commit)
            | BeforeTurns::MovedByOthers(commit)
            | BeforeTurns::Unlogged(commit) => commit,
        };
        Ok((before != *tip).then_some(before))
    }
}

/// `path` as a pattern that matches it, inside a quoted section name of git's configuration.
fn literal_pattern(path: &[u8]) -> Vec<u8> {
    let escaped = |byte: &u8| match byte {
        b'*' | b'?' | b'[' => vec![b'\\', b'\\', *byte],
        b'\\' => vec![b'\\'; 4],
        b'"' => vec![b'\\', b'"'],
        // A section's name cannot hold one.
        b'\n' => vec![b'?'],
        _ => vec![*byte],
    };
    path.iter().flat_map(escaped).collect()
}
