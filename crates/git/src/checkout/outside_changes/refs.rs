//! Detecting that the user has moved `HEAD` or the run's branch.

use ralph_model::Oid;

use crate::checkout::Checkout;
use crate::disk::Stamp;
use crate::error::{Error, Result};
use crate::repo::ref_names::{REFTABLE, branch_ref};
use crate::repo::reflog::{BeforeTurns, Move};

/// Who has moved `HEAD` and the run's branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RefState {
    /// Ralph and its turns, or nobody.
    Own,
    /// The user has added commits, up to this one, and the run can go on from there.
    Extended(Oid),
    /// The user has done more than that. The text says what.
    Moved(String),
}

/// The refs as they were when they were last found to be the run's own.
pub struct CheckedRefs {
    base: Oid,
    stamp: BranchStamp,
    history: Option<History>,
}

/// Changes whenever the run's branch is moved.
#[derive(PartialEq)]
struct BranchStamp {
    tip: Option<Oid>,
    reflog: [Option<Stamp>; 2],
}

/// Where the run's branch is, and what its reflog says of that.
#[derive(Clone)]
struct History {
    tip: Oid,
    before_turns: BeforeTurns,
}

impl Checkout {
    /// Fails if the user has moved `HEAD` or the run's branch. From now on, whatever would move them back checks
    /// again first. The branch's reflog is read only once after each move.
    pub fn require_own_refs(&mut self, base: &Oid) -> Result<()> {
        if self.is_head_damaged() {
            return Ok(());
        }
        let logs = [&format!("logs/{}", branch_ref(&self.branch.name)), REFTABLE];
        let stamp = BranchStamp {
            reflog: logs.map(|file| Stamp::of(&self.repo.common_dir.join(file))),
            tip: self.branch.tip()?,
        };
        if self.branch.may_be_left_by_user(base)? {
            return Err(Error::ChangedByOthers);
        }
        let history = match self.cache.checked.as_ref().filter(|it| it.stamp == stamp) {
            Some(checked) if checked.base == *base => return Ok(()),
            Some(checked) => checked.history.clone(),
            None => self.history()?,
        };
        if self.users_tip_in(history.clone(), base)?.is_some() {
            return Err(Error::ChangedByOthers);
        }
        let base = base.clone();
        self.cache.checked = Some(CheckedRefs {
            base,
            stamp,
            history,
        });
        Ok(())
    }

    /// Repeats [`Self::require_own_refs`], if that has been called.
    pub(crate) fn recheck_refs(&mut self) -> Result<()> {
        let base = self.cache.checked.as_ref().map(|it| it.base.clone());
        base.map_or(Ok(()), |base| self.require_own_refs(&base))
    }

    pub fn ref_state(&self, base: &Oid) -> Result<RefState> {
        if self.is_head_damaged() {
            return Ok(RefState::Own);
        } else if self.branch.may_be_left_by_user(base)? {
            let place = match self.repo.current_branch()? {
                Some(other) => format!("the branch {other}"),
                None => "a detached HEAD".to_owned(),
            };
            return Ok(RefState::Moved(format!(
                "the checkout was switched to {place}"
            )));
        }
        let Some(tip) = self.users_tip(base)? else {
            return Ok(RefState::Own);
        };
        let obstacle = if !self.repo.is_ancestor(base, &tip)? {
            format!("which lacks the run's last commit, {}", base.short())
        } else if self.heartbeat().last().is_none() {
            "perhaps by an agent, whose commits Ralph 0.1.0 did not mark".to_owned()
        } else if self.repo.made_by_turns(base, &tip)?.contains(&true) {
            "on top of an agent's unchecked commits".to_owned()
        } else if let Some(operation) = self.repo.operation_in_progress()? {
            format!("with a {operation} unfinished")
        } else if !self.branch.is_checked_out()? {
            "while an agent had left it".to_owned()
        } else {
            return Ok(RefState::Extended(tip));
        };
        let moved = format!(
            "the branch {} was moved to {}",
            self.branch.name,
            tip.short()
        );
        Ok(RefState::Moved(format!("{moved}, {obstacle}")))
    }

    /// Whether the reflog shows that the user has switched away from the run's branch. Unlike the lack of a turn's
    /// entry, that can be relied on while a turn's git is running.
    pub fn was_switched_by_user(&self) -> Result<bool> {
        self.branch.was_left_by_user()
    }

    /// Records that the user has handed the branch over at `base`, so that their earlier moves are not reported again.
    pub(crate) fn accept_branch(&mut self, base: &Oid) -> Result<()> {
        let earlier = self.state.superseded.take();
        self.state.superseded = self.users_tip(base)?;
        self.save_if(self.state.superseded != earlier)
    }

    /// Returns where someone other than Ralph and the turns last put the run's branch, unless that is `base`.
    pub(crate) fn users_tip(&self, base: &Oid) -> Result<Option<Oid>> {
        self.users_tip_in(self.history()?, base)
    }

    fn users_tip_in(&self, history: Option<History>, base: &Oid) -> Result<Option<Oid>> {
        let Some(History { tip, before_turns }) = history else {
            return Ok(None);
        };
        let found = match before_turns {
            BeforeTurns::Absent | BeforeTurns::MovedByRalph(_) => return Ok(None),
            BeforeTurns::MovedByOthers(commit) => commit,
            BeforeTurns::Unlogged(commit) => {
                // The commits themselves may show who made them, as after `git reflog expire`.
                let made = self.repo.made_by_turns(base, &commit)?;
                let are_all_by_turns = !made.is_empty() && !made.contains(&false);
                if are_all_by_turns && self.repo.is_ancestor(base, &commit)? {
                    return Ok(None);
                }
                commit
            }
        };
        let is_superseded = found != tip && self.state.superseded.as_ref() == Some(&found);
        Ok((found != *base && !is_superseded).then_some(found))
    }

    /// Returns None if the run's branch has been deleted.
    fn history(&self) -> Result<Option<History>> {
        let Some(tip) = self.branch.tip()? else {
            return Ok(None);
        };
        let name = &self.branch.name;
        let before_turns = self.repo.before_turns(name, &tip, Move::is_by_turn)?;
        Ok(Some(History { tip, before_turns }))
    }
}
