//! The run's branch, and who has moved it.

use ralph_model::Oid;

use super::Checkout;
use crate::disk::Stamp;
use crate::error::{Error, Result};
use crate::repo::ref_names::branch_ref;
use crate::repo::reflog::{BeforeTurns, Move};

impl Checkout {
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

    /// The branch's commit, if a plain commit can be made on it.
    pub(crate) fn require_branch(&self) -> Result<Oid> {
        self.repo.require_no_operation()?;
        let head = if self.is_on_branch()? {
            self.repo.tip(&self.branch)?
        } else {
            None
        };
        head.ok_or_else(|| Error::OffBranch(self.branch.clone()))
    }

    pub(crate) fn is_on_branch(&self) -> Result<bool> {
        Ok(self.repo.current_branch()?.as_ref() == Some(&self.branch))
    }

    /// Fails if someone else has moved `HEAD` or the run's branch, and from now on so does whatever would move
    /// them back. Starts no process while the branch stays where it was.
    pub fn require_own_refs(&mut self, base: &Oid) -> Result<()> {
        if self.is_head_damaged() {
            return Ok(());
        }
        let logs = [
            format!("logs/{}", branch_ref(&self.branch)),
            "reftable/tables.list".to_owned(),
        ];
        let reflog = logs.map(|file| Stamp::of(&self.repo.common_dir.join(file)));
        let now = Some(Checked {
            base: base.clone(),
            tip: self.repo.tip(&self.branch)?,
            reflog,
        });
        if self.is_head_foreign(base)?
            || (self.known.checked != now && self.foreign_tip(base)?.is_some())
        {
            return Err(Error::ChangedByOthers);
        }
        self.known.checked = now;
        Ok(())
    }

    /// The same check again, in a checkout that has had it.
    pub(crate) fn recheck_refs(&mut self) -> Result<()> {
        let base = self
            .known
            .checked
            .as_ref()
            .map(|checked| checked.base.clone());
        base.map_or(Ok(()), |base| self.require_own_refs(&base))
    }

    pub fn whose_refs(&self, base: &Oid) -> Result<Refs> {
        let branch = &self.branch;
        if self.is_head_damaged() {
            return Ok(Refs::Own);
        } else if self.is_head_foreign(base)? {
            let place = self
                .repo
                .current_branch()?
                .map_or("a detached HEAD".to_owned(), |it| {
                    format!("the branch {it}")
                });
            return Ok(Refs::Moved(format!("the checkout was switched to {place}")));
        }
        let Some(theirs) = self.foreign_tip(base)? else {
            return Ok(Refs::Own);
        };
        let obstacle = if !self.repo.is_ancestor(base, &theirs)? {
            format!("which lacks the run's last commit, {}", base.short())
        } else if self.heartbeat().last().is_none() {
            "perhaps by an agent, whose commits the previous release did not mark".to_owned()
        } else if self.repo.made_by_turns(base, &theirs)?.contains(&true) {
            "on top of an agent's unchecked commits".to_owned()
        } else if let Some(operation) = self.repo.operation_in_progress()? {
            format!("with a {operation} unfinished")
        } else if !self.is_on_branch()? {
            "while an agent had left it".to_owned()
        } else {
            return Ok(Refs::Extended(theirs));
        };
        Ok(Refs::Moved(format!(
            "the branch {branch} was moved to {}, {obstacle}",
            theirs.short()
        )))
    }
}

/// Who has moved `HEAD` and the run's branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refs {
    /// Ralph and its turns, or nobody.
    Own,
    /// Someone else has added commits, up to this one, and the run can go on from there.
    Extended(Oid),
    /// Someone else has done more than that. The text says what.
    Moved(String),
}

/// The refs as they were when they were last found to be the run's own.
#[derive(PartialEq)]
pub(crate) struct Checked {
    base: Oid,
    tip: Option<Oid>,
    reflog: [Option<Stamp>; 2],
}
