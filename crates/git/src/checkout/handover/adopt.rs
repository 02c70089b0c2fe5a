//! Taking the checkout back from a person, and telling their work from an unfinished attempt's.

use std::collections::BTreeSet;

use ralph_model::{Oid, text};

use crate::checkout::Checkout;
use crate::checkout::ignored::Ignored;
use crate::checkout::run_branch::Refs;
use crate::error::{Error, Result};
use crate::path::{GitPath, names};
use crate::repo::index::Index;
use crate::repo::locks;
use crate::repo::status::Survey;
use crate::repo::tree_editor::merge::Prefer;
use crate::unfinished_work::Unfinished;

const MESSAGE: &str = "chore: keep changes made by hand";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Adopted {
    pub base: Oid,
    /// The snapshot: the new base, with what remains of the attempt.
    pub tree: Oid,
    /// The files that differ from the tree that was left.
    pub changed: Vec<String>,
    /// Sentences for the operator.
    pub notes: Vec<String>,
}

impl Checkout {
    /// A person has had the checkout since it was left at `left_head` with the snapshot `left_tree`. Their
    /// commits and their edits to tracked files become the base, and their new files are theirs.
    pub fn adopt(&mut self, base: &Oid, left_head: &Oid, left_tree: &Oid) -> Result<Adopted> {
        let mut notes = Vec::new();
        locks::clear_stale(&self.repo, &self.branch)?;
        // No ref holds a snapshot, so `git gc` may have taken it. Everything is then the person's.
        let left_tree = &match self.repo.object(&format!("{left_tree}^{{tree}}"))? {
            Some(tree) => tree,
            None => self.repo.tree_of(left_head)?,
        };
        self.screen_edits_by_hand()?;
        let is_unmoved = self.head()?.as_ref() == Some(left_head);
        if let Some(operation) = self.repo.operation_in_progress()? {
            // With nothing else changed it is a frozen agent's, which may yet finish it.
            if is_unmoved && self.snapshot()? == *left_tree {
                self.note_what_is_theirs(Survey::of(&self.index)?)?;
                return Ok(Adopted {
                    base: base.clone(),
                    tree: left_tree.clone(),
                    changed: Vec::new(),
                    notes,
                });
            }
            return Err(Error::InProgress(operation));
        }
        // Likewise, a frozen agent that had wandered off is left for the repair after its turn.
        let is_agents_doing = is_unmoved
            && !self.is_head_foreign(base)?
            && (left_head != base || !self.is_on_branch()?);
        if !is_agents_doing && !self.is_on_branch()? {
            notes.push(self.come_back(base, left_head, left_tree)?);
        }

        let head = if is_agents_doing {
            left_head.clone()
        } else {
            self.require_branch()?
        };
        let mut new_base = base.clone();
        let mut expected = left_tree.clone();
        if head != *left_head {
            notes.extend(self.describe_commits(base, &head)?);
            let fork = if self.repo.is_ancestor(left_head, &head)? {
                left_head
            } else {
                base
            };
            expected = self.merge(fork, &head, left_tree, Prefer::Ours)?.tree;
            notes.extend(self.describe_swept_up([left_head, left_tree], [&head, &expected])?);
            new_base = head;
        }
        let expected = self.with_unfinished(expected)?;
        let now = self.survey_from(&expected, left_tree)?;
        let theirs = self.merge(&expected, &new_base, &now, Prefer::Theirs)?;
        let by_hand = self.repo.edits(&new_base, &theirs.tree)?;
        if !by_hand.is_empty() {
            new_base = self.commit_by_hand(&new_base, &theirs.tree)?;
            let files = text::some_of(&names(by_hand.iter().map(|edit| &edit.path)));
            notes.push(format!(
                "Your changes to {files} are committed as {}.",
                new_base.short()
            ));
        }
        if !theirs.conflicts.is_empty() {
            let files = text::some_of(&names(&theirs.conflicts));
            notes.push(format!(
                "The agent's changes to {files} cannot be told from yours, and are kept with them."
            ));
        }

        if new_base != *base && self.is_on_branch()? {
            self.settle(&new_base)?;
        }
        let tree = self.snapshot()?;
        let changed: Vec<_> = self
            .repo
            .changes(left_tree, &tree)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        if !changed.is_empty() {
            self.narrow_swap()?;
        }
        self.accept_branch(&new_base)?;
        self.heartbeat().stop()?;
        Ok(Adopted {
            base: new_base,
            tree,
            changed,
            notes,
        })
    }

    /// What keeps the checkout from being taken back unless a person asks for that.
    pub fn obstacle_to_adopting(&self, base: &Oid, left_head: &Oid) -> Result<Option<String>> {
        let is_unmoved = self.head()?.as_ref() == Some(left_head);
        Ok(match self.whose_refs(base)? {
            Refs::Moved(what) if !is_unmoved || self.is_head_foreign(base)? => Some(what),
            _ => None,
        })
    }

    /// Returns to the run's branch, unless that would bring along edits that were meant for another.
    fn come_back(&mut self, base: &Oid, left_head: &Oid, left_tree: &Oid) -> Result<String> {
        let head = self.head()?;
        let target = match (self.repo.tip(&self.branch)?, &head) {
            (Some(tip), _) => tip,
            (None, Some(head)) if self.repo.is_ancestor(base, head)? => head.clone(),
            (None, _) => base.clone(),
        };
        let attempt: BTreeSet<_> = self
            .repo
            .edits(left_head, left_tree)?
            .into_iter()
            .map(|edit| edit.path)
            .collect();
        let mut dirty = self.repo.dirty_paths()?;
        dirty.retain(|path| !self.is_guarded(path) && !attempt.contains(path));
        if !dirty.is_empty() {
            return Err(Error::InTheWay {
                branch: self.branch.clone(),
                files: names(&dirty),
            });
        }
        let mut note = format!(
            "The checkout had left the branch {}, and is back on it.",
            self.branch
        );
        if head.as_ref() != Some(&target) {
            note.extend(
                self.repo
                    .save_detached_head()?
                    .map(|saved| format!(" {saved}")),
            );
        }
        self.switch(Some(&target))?;
        Ok(note)
    }

    fn describe_commits(&self, base: &Oid, head: &Oid) -> Result<Option<String>> {
        if head == base {
            return Ok(None);
        }
        let mut note = format!("The run goes on from your commit {}.", head.short());
        if !self.repo.is_ancestor(base, head)? {
            let saved = self.repo.save_commit(
                "rewritten",
                base,
                "Save the branch from before it was rewritten",
            )?;
            note.push_str(&format!(
                " The branch's earlier history is saved in {saved}."
            ));
        }
        Ok(Some(note))
    }

    /// `git commit -a` takes the attempt's work along, past the gates and the review. Each pair is a commit
    /// and the attempt's tree on it.
    fn describe_swept_up(&self, before: [&Oid; 2], after: [&Oid; 2]) -> Result<Option<String>> {
        let paths = |[from, to]: [&Oid; 2]| -> Result<BTreeSet<GitPath>> {
            Ok(self
                .repo
                .edits(from, to)?
                .into_iter()
                .map(|edit| edit.path)
                .collect())
        };
        let swept_up = names(paths(before)?.difference(&paths(after)?));
        Ok((!swept_up.is_empty()).then(|| {
            let files = text::some_of(&swept_up);
            format!(
                "You committed the agent's unchecked changes to {files}, which now count as yours."
            )
        }))
    }

    /// Notes that what is outside `expected` is the person's, and returns a snapshot of the rest.
    fn survey_from(&mut self, expected: &Oid, left_tree: &Oid) -> Result<Oid> {
        let real = Index::real(&self.repo);
        let added = real
            .git("diff-index --cached -z --name-only --diff-filter=A HEAD --")
            .paths()?;
        self.known = Default::default();
        self.index.copy_from(&real)?;
        self.index.read(expected)?;
        self.index.refresh()?;

        // Only the person's own edit to a `.gitignore` lifts a protection.
        let modified = self.index.git("ls-files -z -m").paths()?;
        let committed = self
            .repo
            .edits(left_tree, expected)?
            .into_iter()
            .map(|edit| edit.path);
        if committed.chain(modified).any(|path| path.is_ignore_file()) {
            self.state.ignored = Ignored::default();
        }
        // A new file that they have added is an edit like any other.
        let added: BTreeSet<GitPath> = added
            .into_iter()
            .filter(|path| !self.state.personal.contains(path))
            .collect();
        let mut survey = Survey::of(&self.index)?;
        survey.untracked.retain(|path| !added.contains(path));
        self.note_what_is_theirs(survey)?;
        self.snapshot()
    }

    fn commit_by_hand(&self, parent: &Oid, tree: &Oid) -> Result<Oid> {
        let tip = self.repo.tip(&self.branch)?;
        if let Some(tip) = tip.as_ref().filter(|tip| *tip != parent) {
            self.repo
                .save_commit("agent-commits", tip, "Save the commits that an agent made")?;
        }
        let commit = self
            .repo
            .commit_tree(tree, std::slice::from_ref(parent), MESSAGE)?;
        self.repo.move_branch(&self.branch, tip.as_ref(), &commit)?;
        Ok(commit)
    }

    /// `tree`, with the unfinished work that a later run has left in the files.
    pub(crate) fn with_unfinished(&self, tree: Oid) -> Result<Oid> {
        let Some(Unfinished { intact, .. }) = self.repo.unfinished()? else {
            return Ok(tree);
        };
        let scratch = self.scratch_index()?;
        scratch.read(&tree)?;
        scratch.add(&Vec::from_iter(
            intact.into_iter().filter(|path| !self.is_beyond_git(path)),
        ))?;
        scratch.write_tree()
    }
}
