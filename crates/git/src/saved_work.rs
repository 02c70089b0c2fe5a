//! Saving work under `refs/ralph/`, where no branch sees it and `git gc` keeps it.

mod secret_commits;
pub(crate) mod unmerged;

use std::collections::BTreeMap;

use jiff::Timestamp;
use ralph_model::{Oid, text};

use self::secret_commits::Rescue;
use crate::checkout::Checkout;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::locks::{self, PATIENCE};
use crate::{disk, is_valid_branch};

const PREFIX: &str = "refs/ralph/";

impl Repo {
    /// Every ref under `refs/ralph/`, in full, and when it was made.
    pub fn rescue_refs(&self) -> Result<Vec<(String, Timestamp)>> {
        let refs = self.rescues("%(creatordate:unix)")?.into_iter();
        Ok(refs
            .filter_map(|(name, date)| {
                Some((name, Timestamp::from_second(date.parse().ok()?).ok()?))
            })
            .collect())
    }

    fn rescues(&self, format: &str) -> Result<Vec<(String, String)>> {
        let listed = self
            .git("for-each-ref")
            .arg(format!("--format=%(refname) {format}"))
            .arg(PREFIX)
            .text()?;
        let lines = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(lines
            .map(|(name, rest)| (name.to_owned(), rest.trim_end().to_owned()))
            .collect())
    }

    /// Saves `tree` on top of `parents`, and returns the ref. If `name` holds something else, it gets a number.
    pub(crate) fn save(
        &self,
        name: &str,
        tree: &Oid,
        parents: &[Oid],
        message: &str,
    ) -> Result<String> {
        let rescue = Rescue {
            tree: tree.clone(),
            parents: parents.to_vec(),
            message: message.to_owned(),
        };
        let Rescue {
            tree,
            parents,
            message,
        } = &self.without_tainted_commits(rescue)?;
        let taken = self.rescues("%(tree) %(parent)")?;
        let content = [tree]
            .into_iter()
            .chain(parents)
            .map(Oid::as_str)
            .collect::<Vec<_>>()
            .join(" ");
        let is_under = |inner: &str, outer: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.starts_with('/'))
        };

        let name = name.strip_prefix(PREFIX).unwrap_or(name);
        let mut stem = format!("{PREFIX}{name}");
        // Refs are files, so one cannot be another's folder.
        if !is_valid_branch(&stem) || taken.iter().any(|(other, _)| is_under(&stem, other)) {
            stem = format!("{PREFIX}{}", text::slug(name));
        }
        let mut name = stem.clone();
        for number in 2.. {
            match taken
                .iter()
                .find(|(other, _)| *other == name || is_under(other, &name))
            {
                Some((other, held)) if *other == name && *held == content => return Ok(name),
                Some(_) => name = format!("{stem}-{number}"),
                None => break,
            }
        }
        locks::require_free(
            self,
            &disk::with_suffix(&self.common_dir.join(&name), ".lock"),
            PATIENCE,
        )?;
        let commit = self.commit_tree(tree, parents, message)?;
        self.git("update-ref --no-deref")
            .args([&name, commit.as_str(), ""])
            .run()?;
        Ok(name)
    }

    /// Saves a commit that is about to lose its branch.
    pub(crate) fn save_commit(&self, name: &str, commit: &Oid, message: &str) -> Result<String> {
        self.save(
            name,
            &self.tree_of(commit)?,
            std::slice::from_ref(commit),
            message,
        )
    }
}

impl Checkout {
    /// Saves the tree as it is, guarded files included, on top of `HEAD`, and returns the full ref. If
    /// `HEAD` has left the run's branch, that is a second parent.
    pub fn rescue(&mut self, name: &str, message: &str) -> Result<String> {
        self.snapshot()?;
        let scratch = self.scratch_index()?;
        // Ralph may overwrite these even where git ignores them.
        let mut files = scratch.list("ls-files -z -m -o", &self.guarded)?;
        files.retain(|path| !path.bytes().ends_with(b"/") && !self.is_beyond_git(path));
        let (folders, mut files): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|path| disk::is_folder(&self.repo.root.join(path)));
        scratch.set(folders.iter().map(|path| (path, None)))?;
        self.withhold_from_rescue(&mut files)?;
        scratch.add(&files)?;

        let mut parents: Vec<_> = self
            .head()?
            .into_iter()
            .chain(self.repo.tip(&self.branch)?)
            .collect();
        parents.dedup();
        let saved = self
            .repo
            .save(name, &scratch.write_tree()?, &parents, message)?;
        self.state.saved.extend(
            self.repo
                .read_ref(&saved)?
                .map(|commit| (saved.clone(), commit)),
        );
        self.save().map(|()| saved)
    }

    /// Makes again the refs to saved work that an agent has deleted, and returns a sentence for each.
    pub(crate) fn restore_rescues(&mut self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for (name, commit) in self.deleted_rescues()? {
            if self.repo.resolve(commit.as_str())?.is_some() {
                locks::clear_for_ref(&self.repo, &name)?;
                self.repo
                    .git("update-ref --no-deref")
                    .arg(&name)
                    .oids([&commit])
                    .run()?;
                notes.push(format!("The saved work {name} was deleted. It is back."));
            } else {
                notes.push(format!(
                    "The saved work {name} was deleted, and {} is lost.",
                    commit.short()
                ));
                self.state.saved.remove(&name);
                self.save()?;
            }
        }
        Ok(notes)
    }

    pub(crate) fn deleted_rescues(&self) -> Result<BTreeMap<String, Oid>> {
        let mut deleted = BTreeMap::new();
        for (name, commit) in &self.state.saved {
            if !self.repo.has_ref(name)? {
                deleted.insert(name.clone(), commit.clone());
            }
        }
        Ok(deleted)
    }
}
