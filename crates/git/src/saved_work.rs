//! Saving work under `refs/ralph/`, where it is on no branch and `git gc` keeps it.

mod secret_commits;
pub mod unmerged;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use jiff::Timestamp;
use ralph_model::{Oid, text};

use self::secret_commits::Rescue;
use crate::disk;
use crate::error::{At, Result};
use crate::repo::Repo;
use crate::repo::locks::{self, LOCK_TIMEOUT};
use crate::repo::ref_names::is_valid_branch;

const PREFIX: &str = "refs/ralph/";

/// The folder, in the git folder, for files and commits that no ref may hold.
const WITHHELD: &str = "ralph/withheld";
/// The folder, in the git folder, for the `.git` of each repository that an agent made.
pub const ABSORBED: &str = "ralph/repositories";

impl Repo {
    /// Returns every ref under `refs/ralph/`, in full, and when it was made.
    pub fn rescue_refs(&self) -> Result<Vec<(String, Timestamp)>> {
        let refs = self.list_refs("%(creatordate:unix)", [PREFIX])?;
        let dated = |(name, date): (String, String)| {
            Some((name, Timestamp::from_second(date.parse().ok()?).ok()?))
        };
        Ok(refs.into_iter().filter_map(dated).collect())
    }

    /// Saves `tree` on top of `parents`, and returns the ref. If `name` holds something else, a number is added to it.
    pub(crate) fn save(
        &self,
        name: &str,
        tree: &Oid,
        parents: &[Oid],
        message: &str,
    ) -> Result<String> {
        let mut rescue = Rescue {
            tree: tree.clone(),
            parents: parents.to_vec(),
            message: message.to_owned(),
        };
        self.withhold_secret_commits(&mut rescue)?;
        let taken = self.list_refs("%(tree) %(parent)", [PREFIX])?;
        let ids = [&rescue.tree].into_iter().chain(&rescue.parents);
        let content = ids.map(Oid::as_str).collect::<Vec<_>>().join(" ");
        let is_under = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}/"));

        let name = name.strip_prefix(PREFIX).unwrap_or(name);
        let mut stem = format!("{PREFIX}{name}");
        // A ref is a file, so it cannot be the folder of another.
        if !is_valid_branch(&stem) || taken.iter().any(|(other, _)| is_under(&stem, other)) {
            stem = format!("{PREFIX}{}", text::slug(name));
        }
        let mut name = stem.clone();
        for number in 2.. {
            let clashes = |(other, _): &&(String, String)| *other == name || is_under(other, &name);
            match taken.iter().find(clashes) {
                Some((other, held)) if *other == name && *held == content => return Ok(name),
                Some(_) => name = format!("{stem}-{number}"),
                None => break,
            }
        }
        let lock = self.common_dir.join(format!("{name}.lock"));
        locks::require_free(self, &lock, LOCK_TIMEOUT)?;
        let commit = self.commit_tree(&rescue.tree, &rescue.parents, &rescue.message)?;
        let git = self.git("update-ref --no-deref");
        git.args([&name, commit.as_str(), ""]).run()?;
        Ok(name)
    }

    /// Saves a commit that is about to lose its branch.
    pub(crate) fn save_commit(&self, name: &str, commit: &Oid, message: &str) -> Result<String> {
        self.save_tree(name, &self.tree_of(commit)?, commit, message)
    }

    /// Saves a detached `HEAD` that has commits which no branch or tag has, and returns a note about it.
    pub fn save_detached_head(&self) -> Result<Option<String>> {
        let (None, Some(head)) = (self.current_branch()?, self.head()?) else {
            return Ok(None);
        };
        let git = self.git("rev-list --count").oids([&head]);
        let git = git.args(["--not", "--branches", "--tags", "--remotes", "--"]);
        let commits = match git.text()?.as_str() {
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

    /// Makes a private folder, named after the day, for files that no ref may hold.
    pub(crate) fn new_quarantine_folder(&self) -> Result<PathBuf> {
        let parent = self.common_dir.join(WITHHELD);
        disk::create_folder(&parent)?;
        let prefix = format!("{}-", jiff::ZonedDateTime::now().date());
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(&prefix)
            .permissions(Permissions::from_mode(0o700));
        Ok(builder.tempdir_in(&parent).at(&parent)?.keep())
    }

    /// Returns the folders of the saved work that is under no ref. They need not exist.
    pub fn folders_of_saved_work(&self) -> [PathBuf; 2] {
        [WITHHELD, ABSORBED].map(|folder| self.common_dir.join(folder))
    }
}
