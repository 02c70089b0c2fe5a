//! Refs. `HEAD` and loose branches are read straight from their files, which saves a process each time.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use ralph_model::Oid;

use super::ref_names::branch_ref;
use super::{Repo, locks};
use crate::error::{Error, Result};

pub(crate) fn parse_oid(text: &str) -> Option<Oid> {
    let text = text.trim_end();
    (matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| text.into())
}

pub(crate) struct Branch {
    pub tip: Oid,
    /// The other working tree that has it checked out.
    pub elsewhere: Option<PathBuf>,
}

impl Repo {
    /// None when `HEAD` is detached.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let head = fs::read_to_string(self.git_dir.join("HEAD")).unwrap_or_default();
        let target = match head.trim_end().strip_prefix("ref: ") {
            // That name stands in the file when the refs are kept in a reftable.
            Some(target) if target != "refs/heads/.invalid" => Some(target.to_owned()),
            _ if parse_oid(&head).is_some() => None,
            _ => self.git("symbolic-ref -q HEAD").answer()?,
        };
        Ok(target.and_then(|target| Some(target.strip_prefix("refs/heads/")?.to_owned())))
    }

    /// The commit that `rev` names.
    pub fn resolve(&self, rev: &str) -> Result<Option<Oid>> {
        match self.object(&format!("{rev}^{{commit}}")) {
            // Git gives up on `@{upstream}` and `main@{99}` where it would otherwise just say no.
            Err(Error::Failed { .. }) if rev.contains("@{") => Ok(None),
            other => other,
        }
    }

    pub(crate) fn object(&self, rev: &str) -> Result<Option<Oid>> {
        let found = self
            .git("rev-parse -q --verify --end-of-options")
            .arg(rev)
            .answer()?;
        Ok(found.as_deref().and_then(parse_oid))
    }

    pub(crate) fn head(&self) -> Result<Option<Oid>> {
        match self.current_branch()? {
            Some(branch) => self.tip(&branch),
            None => self.resolve("HEAD"),
        }
    }

    pub(crate) fn tip(&self, branch: &str) -> Result<Option<Oid>> {
        self.read_ref(&branch_ref(branch))
    }

    pub(crate) fn has_ref(&self, name: &str) -> Result<bool> {
        let is_packed = || {
            let packed =
                fs::read_to_string(self.common_dir.join("packed-refs")).unwrap_or_default();
            packed.contains(&format!(" {name}\n"))
        };
        Ok(self.common_dir.join(name).is_file() || is_packed() || self.resolve(name)?.is_some())
    }

    pub(crate) fn read_ref(&self, name: &str) -> Result<Option<Oid>> {
        match fs::read_to_string(self.common_dir.join(name))
            .ok()
            .as_deref()
            .and_then(parse_oid)
        {
            Some(tip) => Ok(Some(tip)),
            None => self.resolve(name),
        }
    }

    pub(crate) fn branches(&self) -> Result<BTreeMap<String, Branch>> {
        let format = "--format=%(refname:lstrip=2)%00%(objectname)%00%(HEAD)%00%(worktreepath)%00";
        let listed = self
            .git("for-each-ref")
            .args([format, "refs/heads/"])
            .text()?;
        let fields: Vec<_> = listed.split('\0').collect();
        let branches = fields
            .as_chunks()
            .0
            .iter()
            .map(|&[name, tip, here, place]| {
                let elsewhere = (here != "*" && !place.is_empty()).then(|| place.into());
                (
                    name.trim_start_matches('\n').to_owned(),
                    Branch {
                        tip: tip.into(),
                        elsewhere,
                    },
                )
            });
        Ok(branches.collect())
    }

    /// Moves `branch` to `to`, provided that it is still at `from`.
    pub(crate) fn move_branch(&self, branch: &str, from: Option<&Oid>, to: &Oid) -> Result<()> {
        if from == Some(to) {
            return Ok(());
        }
        locks::clear_for_ref(self, &branch_ref(branch))?;
        let git = self
            .git("update-ref --no-deref --create-reflog -m")
            .args([OWN_ACTION, &branch_ref(branch)]);
        git.args([to.as_str(), from.map_or("", Oid::as_str)]).run()
    }

    /// Points `HEAD` at `branch`. The index and the files stay as they are.
    pub(crate) fn attach_head(&self, branch: &str) -> Result<()> {
        let from = match self.current_branch()? {
            Some(current) if current == branch => return Ok(()),
            Some(current) => current,
            None => self
                .head()?
                .map(|head| head.to_string())
                .unwrap_or_default(),
        };
        // In these words, so that `git switch -` finds the way back.
        let reason = format!("checkout: moving from {from} to {branch}");
        self.git("-c core.logAllRefUpdates=true symbolic-ref -m")
            .args([&reason, "HEAD", &branch_ref(branch)])
            .run()
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        locks::clear_for_ref(self, name)?;
        self.git("update-ref --no-deref -d --").arg(name).run()
    }

    /// Deletes a branch of Ralph's own, if it is there.
    pub fn delete_branch(&self, name: &str) -> Result<()> {
        self.delete_ref(&branch_ref(name))
    }
}

/// The first word of the reflog's message for each move that Ralph makes.
pub(crate) const OWN_ACTION: &str = "ralph";
