//! Saving work under `refs/ralph/`, where no branch sees it and `git gc` keeps it.

mod secret_commits;
pub(crate) mod unmerged;

use jiff::Timestamp;
use ralph_model::{Oid, text};

use self::secret_commits::Rescue;
use crate::disk;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::locks::{self, PATIENCE};
use crate::repo::ref_names::is_valid_branch;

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

    /// Saves a detached `HEAD` that has commits which no branch or tag has, and says so.
    pub fn save_detached_head(&self) -> Result<Option<String>> {
        let (None, Some(head)) = (self.current_branch()?, self.head()?) else {
            return Ok(None);
        };
        let alone = self.git("rev-list --count").oids([&head]).args([
            "--not",
            "--branches",
            "--tags",
            "--remotes",
            "--",
        ]);
        let commits = match alone.text()?.as_str() {
            "0" => return Ok(None),
            "1" => "1 commit".to_owned(),
            count => format!("{count} commits"),
        };
        let saved = self.save_commit("detached", &head, "Save a detached HEAD")?;
        Ok(Some(format!(
            "The detached HEAD had {commits} that no branch has. It is saved in {saved}; `git branch NAME {}` gives it a branch.",
            head.short()
        )))
    }

    /// Saves `tree` as work on top of `parent`, and returns the ref.
    pub fn save_tree(&self, name: &str, tree: &Oid, parent: &Oid, message: &str) -> Result<String> {
        self.save(name, tree, std::slice::from_ref(parent), message)
    }
}

/// In the git folder.
pub(crate) const WITHHELD: &str = "ralph/withheld";

/// Where, in the git folder, the `.git` of each repository that an agent made goes.
pub(crate) const ABSORBED: &str = "ralph/repositories";
