//! Reading and making commits.

use jiff::Timestamp;
use ralph_model::{Oid, text};

use super::Repo;
use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
    /// When it was committed.
    pub at: Timestamp,
    pub subject: String,
    /// Each key with its value.
    pub trailers: Vec<(String, String)>,
}

impl Commit {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split('\0');
        let id = fields.next()?.into();
        let parents = fields.next()?.split_whitespace().map(Oid::from).collect();
        // Git lets a commit have any date, or none.
        let at = fields
            .next()?
            .parse()
            .ok()
            .and_then(|at| Timestamp::from_second(at).ok())
            .unwrap_or_default();
        let subject = fields.next()?.to_owned();
        let trailers = fields.filter_map(|trailer| trailer.split_once(": "));
        let trailers = trailers
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        Some(Self {
            id,
            parents,
            at,
            subject,
            trailers,
        })
    }

    /// The first value of the trailer `key`.
    pub fn trailer(&self, key: &str) -> Option<&str> {
        self.trailers
            .iter()
            .find(|(other, _)| other == key)
            .map(|(_, value)| value.as_str())
    }
}

impl Repo {
    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        let ask = || {
            self.git("rev-parse --verify --end-of-options")
                .arg(format!("{commit}^{{tree}}"))
                .oid()
        };
        self.memo.tree(commit, ask)
    }

    pub fn is_ancestor(&self, old: &Oid, new: &Oid) -> Result<bool> {
        Ok(old == new
            || self
                .git("merge-base --is-ancestor")
                .oids([old, new])
                .answer()?
                .is_some())
    }

    pub(crate) fn parent_of(&self, commit: &Oid) -> Result<Option<Oid>> {
        self.resolve(&format!("{commit}^"))
    }

    /// Each value of the trailer `key` in a range such as `a..b` or `b^!`, newest first.
    pub fn trailers(&self, range: &str, key: &str) -> Result<Vec<(Oid, String)>> {
        let format =
            format!("--format=%H%x00%(trailers:key={key},valueonly,unfold,separator=%x00)");
        let git = self.git("rev-list --topo-order --no-commit-header");
        let listed = git
            .args([&format, "--end-of-options", range, "--"])
            .text()?;
        let commits = listed.lines().filter_map(|line| line.split_once('\0'));
        let trailers = commits.flat_map(|(commit, values)| {
            values
                .split('\0')
                .filter(|value| !value.is_empty())
                .map(move |value| (commit.into(), value.to_owned()))
        });
        Ok(trailers.collect())
    }

    /// The commits in a range, each before its parents.
    pub fn commits(&self, range: &str) -> Result<Vec<Commit>> {
        let format = "--format=%H%x00%P%x00%ct%x00%s%x00%(trailers:only,unfold,separator=%x00)";
        let git = self.git("rev-list --topo-order --no-commit-header");
        Ok(git
            .args([format, "--end-of-options", range, "--"])
            .text()?
            .lines()
            .filter_map(Commit::parse)
            .collect())
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        Ok(self
            .git("merge-base")
            .oids([one, other])
            .answer()?
            .map(Oid::from))
    }

    /// Makes a commit that no ref points at yet, without hooks or a signature.
    pub(crate) fn commit_tree(&self, tree: &Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        let git = self
            .with_identity(self.git("commit-tree --no-gpg-sign"))?
            .oids([tree]);
        let git = git.args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        git.input(commit_message(message)).oid()
    }
}

pub(crate) fn commit_message(message: &str) -> String {
    format!("{}\n", text::printable(message).trim())
}
