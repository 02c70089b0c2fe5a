//! Reading and making commits.

use jiff::Timestamp;
use ralph_model::{Oid, text};

use super::Repo;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
    /// The committer date.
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
        let seconds = fields.next()?.parse().unwrap_or_default();
        let at = Timestamp::from_second(seconds).unwrap_or_default();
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

    /// Returns the first value of the trailer `key`.
    pub fn trailer(&self, key: &str) -> Option<&str> {
        let (_, value) = self.trailers.iter().find(|(other, _)| other == key)?;
        Some(value)
    }
}

impl Repo {
    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        if let Some(tree) = self.objects.known_tree(commit) {
            return Ok(tree);
        }
        let git = self.git("rev-parse --verify --end-of-options");
        let tree = git.arg(format!("{commit}^{{tree}}")).oid()?;
        self.objects.remember_tree(commit, &tree);
        Ok(tree)
    }

    pub fn is_ancestor(&self, old: &Oid, new: &Oid) -> Result<bool> {
        let git = || self.git("merge-base --is-ancestor").oids([old, new]);
        Ok(old == new || git().answer()?.is_some())
    }

    pub(crate) fn parent_of(&self, commit: &Oid) -> Result<Option<Oid>> {
        self.resolve(&format!("{commit}^"))
    }

    /// Returns each value of the trailer `key` in a range such as `a..b` or `b^!`, newest first.
    pub fn trailers(&self, range: &str, key: &str) -> Result<Vec<(Oid, String)>> {
        let format = format!("%H%x00%(trailers:key={key},valueonly,unfold,separator=%x00)");
        let listed = self.log(&format, range)?;
        let mut trailers = Vec::new();
        for (commit, values) in listed.lines().filter_map(|line| line.split_once('\0')) {
            let values = values.split('\0').filter(|value| !value.is_empty());
            trailers.extend(values.map(|value| (commit.into(), value.to_owned())));
        }
        Ok(trailers)
    }

    /// Returns the commits in a range, each before its parents.
    pub fn commits(&self, range: &str) -> Result<Vec<Commit>> {
        let format = "%H%x00%P%x00%ct%x00%s%x00%(trailers:only,unfold,separator=%x00)";
        let listed = self.log(format, range)?;
        Ok(listed.lines().filter_map(Commit::parse).collect())
    }

    fn log(&self, format: &str, range: &str) -> Result<String> {
        let git = self.git("rev-list --topo-order --no-commit-header");
        let format = format!("--format={format}");
        git.args([&format, "--end-of-options", range, "--"]).text()
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        let found = self.git("merge-base").oids([one, other]).answer()?;
        Ok(found.map(Oid::from))
    }

    /// Makes a commit that no ref points at yet, without hooks or a signature.
    pub(crate) fn commit_tree<'a>(
        &self,
        tree: &Oid,
        parents: impl IntoIterator<Item = &'a Oid>,
        message: &str,
    ) -> Result<Oid> {
        let git = self
            .git_with_identity("commit-tree --no-gpg-sign")?
            .oids([tree]);
        let git = git.args(
            parents
                .into_iter()
                .flat_map(|parent| ["-p", parent.as_str()]),
        );
        git.input(clean_message(message)).oid()
    }

    pub(crate) fn message_of(&self, commit: &Oid) -> Result<String> {
        let git = self.git("rev-list -1 --no-commit-header --format=%B");
        Ok(format!("{}\n", git.oids([commit]).text()?.trim_end()))
    }

    /// Like [`Self::commit_tree`], but the commit has the author of `original`, and a signature if it is to be `signed`.
    pub(crate) fn commit_like(
        &self,
        original: &Oid,
        tree: &Oid,
        parent: &Oid,
        message: &str,
        signed: bool,
    ) -> Result<Oid> {
        let git = self.git("rev-list -1 --no-commit-header --format=%an%n%ae%n%aI");
        let author = git.oids([original]).text()?;
        let mut git = self.git_with_identity("-c i18n.commitEncoding=UTF-8 commit-tree")?;
        for (part, value) in ["NAME", "EMAIL", "DATE"].iter().zip(author.lines()) {
            git = git.env(&format!("GIT_AUTHOR_{part}"), value);
        }
        let git = git.args([if signed { "-S" } else { "--no-gpg-sign" }, "-p"]);
        git.oids([parent, tree]).input(message).oid()
    }
}

pub fn clean_message(message: &str) -> String {
    format!("{}\n", text::printable(message).trim())
}

/// Returns the name of the hash function that made `oid`, for `git init --object-format`.
pub fn object_format(oid: &Oid) -> &'static str {
    match oid.as_str().len() {
        64 => "sha256",
        _ => "sha1",
    }
}
