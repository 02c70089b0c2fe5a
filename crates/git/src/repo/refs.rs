//! Reading and moving refs. `HEAD` and loose branches are read from their files, which saves a process each time.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use ralph_model::Oid;

use super::ref_names::{REFTABLE, branch_ref};
use super::{Repo, locks};
use crate::disk;
use crate::error::{Error, Result};
use crate::path::{GitPath, split_path};

/// The first word of the reflog's message for each move that Ralph makes.
pub const OWN_ACTION: &str = "ralph";

pub fn parse_oid(text: &str) -> Option<Oid> {
    let text = text.trim_end();
    (matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| text.into())
}

pub struct Branch {
    pub tip: Oid,
    /// The other working tree that has the branch checked out.
    pub elsewhere: Option<PathBuf>,
}

impl Repo {
    /// Returns the branch that `HEAD` is on, or None if it is detached.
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

    /// Returns the commit that `rev` names.
    pub fn resolve(&self, rev: &str) -> Result<Option<Oid>> {
        match self.object(&format!("{rev}^{{commit}}")) {
            // Git fails on an `@{upstream}` or a `main@{99}` that does not exist, and does not just exit with 1.
            Err(Error::Failed { .. }) if rev.contains("@{") => Ok(None),
            other => other,
        }
    }

    pub(crate) fn object(&self, rev: &str) -> Result<Option<Oid>> {
        let git = self.git("rev-parse -q --verify --end-of-options");
        Ok(git.arg(rev).answer()?.as_deref().and_then(parse_oid))
    }

    pub fn head(&self) -> Result<Option<Oid>> {
        match self.current_branch()? {
            Some(branch) => self.tip(&branch),
            None => self.resolve("HEAD"),
        }
    }

    pub fn tip(&self, branch: &str) -> Result<Option<Oid>> {
        self.read_ref(&branch_ref(branch))
    }

    pub(crate) fn read_ref(&self, name: &str) -> Result<Option<Oid>> {
        match parse_oid(&self.read_shared(name)) {
            Some(tip) => Ok(Some(tip)),
            None => self.resolve(name),
        }
    }

    /// Returns the text of a file in the common folder, or nothing if git itself has to be asked.
    fn read_shared(&self, name: &str) -> String {
        fs::read_to_string(self.common_dir.join(name)).unwrap_or_default()
    }

    pub(crate) fn branches(&self) -> Result<BTreeMap<String, Branch>> {
        let format = "--format=%(refname:lstrip=2)%00%(objectname)%00%(HEAD)%00%(worktreepath)%00";
        let git = self.git("for-each-ref").args([format, "refs/heads/"]);
        let listed = git.text()?;
        let fields: Vec<_> = listed.split('\0').collect();
        let parse = |&[name, tip, here, place]: &[&str; 4]| {
            let tip = tip.into();
            let elsewhere = (here != "*" && !place.is_empty()).then(|| place.into());
            (
                name.trim_start_matches('\n').to_owned(),
                Branch { tip, elsewhere },
            )
        };
        Ok(fields.as_chunks().0.iter().map(parse).collect())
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
            None => self.head()?.as_ref().map_or("", Oid::as_str).to_owned(),
        };
        // `git switch -` looks for these words in the reflog.
        let reason = format!("checkout: moving from {from} to {branch}");
        self.git("-c core.logAllRefUpdates=true symbolic-ref -m")
            .args([&reason, "HEAD", &branch_ref(branch)])
            .run()
    }

    /// Points the ref `name` at `object`, wherever it was.
    pub(crate) fn set_ref(&self, name: &str, object: &Oid) -> Result<()> {
        locks::clear_for_ref(self, name)?;
        let git = self.git("update-ref --no-deref");
        git.args([name, object.as_str()]).run()
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        locks::clear_for_ref(self, name)?;
        self.git("update-ref --no-deref -d --").arg(name).run()
    }

    /// Deletes those of these refs that are there, with one process.
    pub(crate) fn delete_refs(&self, names: &[String]) -> Result<()> {
        let mut commands = String::new();
        for name in names {
            locks::clear_for_ref(self, name)?;
            commands += &format!("delete {name}\0\0");
        }
        let git = self.git("update-ref --no-deref -z --stdin");
        git.input(commands).run()
    }

    /// Deletes a branch of Ralph's own, if it is there.
    pub fn delete_branch(&self, name: &str) -> Result<()> {
        self.delete_ref(&branch_ref(name))
    }

    /// Returns each shared ref with its commit, or with `ref: ` and its target.
    pub(crate) fn all_refs(&self) -> Result<BTreeMap<GitPath, String>> {
        let parse = |listed: &[u8]| {
            let entry = |line: &[u8]| {
                let (value, name) = split_path(line, b' ')?;
                Some((name, str::from_utf8(value).ok()?.replace(':', ": ")))
            };
            let lines = listed.split(|&byte| byte == b'\n');
            BTreeMap::from_iter(lines.filter(|it| !it.starts_with(b"#")).filter_map(entry))
        };
        if disk::exists(&self.common_dir.join(REFTABLE)) {
            let format =
                "--format=%(if)%(symref)%(then)ref:%(symref)%(else)%(objectname)%(end) %(refname)";
            return Ok(parse(&self.git("for-each-ref").arg(format).bytes()?));
        }
        // The loose refs first, as git reads them, so that none is missed while they are being packed.
        let mut loose = Vec::new();
        let mut pending = vec![self.common_dir.join("refs")];
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(disk::entries(&path).unwrap_or_default());
            } else if path.extension().is_none_or(|it| it != "lock")
                && let Ok(value) = fs::read_to_string(&path)
            {
                let name = GitPath::inside(&self.common_dir, &path);
                loose.extend(name.map(|name| (name, value.trim_end().to_owned())));
            }
        }
        let packed = disk::read_if_present(&self.common_dir.join("packed-refs"))?;
        let mut refs = parse(&packed.unwrap_or_default());
        refs.extend(loose);
        Ok(refs)
    }

    /// Returns each ref that matches one of the `patterns`, with what `format` says of it.
    pub(crate) fn list_refs(
        &self,
        format: &str,
        patterns: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<(String, String)>> {
        let format = format!("--format=%(refname) {format}");
        let listed = self.git("for-each-ref").arg(format).args(patterns).text()?;
        let lines = listed.lines().filter_map(|line| line.split_once(' '));
        let owned = |(name, rest): (&str, &str)| (name.to_owned(), rest.trim_end().to_owned());
        Ok(lines.map(owned).collect())
    }
}
