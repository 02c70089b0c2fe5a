//! Reading commits, trees and the differences between them.

use jiff::Timestamp;
use ralph_model::{Oid, text};

use super::Repo;
use crate::error::Result;
use crate::path::{GitPath, fields};
use crate::{Change, ChangeKind};

const LARGEST_BLOB: usize = 8 << 20;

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

/// What a tree holds at one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub mode: u32,
    pub oid: Oid,
}

impl Entry {
    fn parse(mode: &str, oid: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8)
            .ok()
            .filter(|&mode| mode != 0)?;
        Some(Self {
            mode,
            oid: oid.into(),
        })
    }

    pub fn is_file(&self) -> bool {
        matches!(self.mode, 0o100_644 | 0o100_755)
    }

    pub fn is_link(&self) -> bool {
        self.mode == 0o120_000
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }
}

/// One path's way from one tree to another.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub path: GitPath,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl From<Edit> for Change {
    fn from(edit: Edit) -> Self {
        let kind = match (edit.old, edit.new) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        Self {
            path: edit.path.to_string(),
            kind,
        }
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

    pub(crate) fn empty_tree(&self) -> Result<Oid> {
        self.git("mktree").oid()
    }

    /// Between two commits or trees.
    pub fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        Ok(self
            .edits(from, to)?
            .into_iter()
            .map(Change::from)
            .collect())
    }

    pub(crate) fn edits(&self, from: &Oid, to: &Oid) -> Result<Vec<Edit>> {
        self.memo.edits(from, to, || self.compare(from, to))
    }

    fn compare(&self, from: &Oid, to: &Oid) -> Result<Vec<Edit>> {
        let git = self.git("diff-tree -r -z --raw --no-renames --ignore-submodules=none");
        let output = git.oids([from, to]).arg("--").bytes()?;
        let fields: Vec<_> = fields(&output).collect();
        let edits = fields.as_chunks().0.iter().filter_map(|[header, path]| {
            let words: Vec<_> = str::from_utf8(header)
                .ok()?
                .trim_start_matches(':')
                .split(' ')
                .collect();
            let [old_mode, new_mode, old, new, _] = words[..] else {
                return None;
            };
            let old = Entry::parse(old_mode, old);
            let new = Entry::parse(new_mode, new);
            Some(Edit {
                path: GitPath::new(path),
                old,
                new,
            })
        });
        Ok(edits.collect())
    }

    pub(crate) fn entry(&self, treeish: &Oid, path: &GitPath) -> Result<Option<Entry>> {
        let listed = self
            .git("ls-tree -z")
            .oids([treeish])
            .arg("--")
            .arg(path)
            .text()?;
        let mut words = listed.split([' ', '\t']);
        Ok(words
            .next()
            .zip(words.nth(1))
            .and_then(|(mode, oid)| Entry::parse(mode, oid)))
    }

    /// Whether there is a file or a folder at `path`.
    pub fn holds(&self, treeish: &Oid, path: &str) -> Result<bool> {
        self.tree_path(path)
            .map_or(Ok(false), |path| Ok(self.entry(treeish, &path)?.is_some()))
    }

    /// A summary and then the patch, with the `first` paths first, in at most `bytes` bytes.
    pub fn diff(&self, from: &Oid, to: &Oid, first: &[String], bytes: usize) -> Result<String> {
        const CUT: &str = "\n[The rest is left out.]\n";
        const MOST_FIRST: usize = 200;
        let part =
            |format: &[&str], magic: &str, paths: &[String], room: usize| -> Result<String> {
                let git = self
                    .git("diff-tree -r -M --no-color --no-ext-diff --no-textconv")
                    .args(format);
                let git = git
                    .env("GIT_LITERAL_PATHSPECS", "0")
                    .oids([from, to])
                    .arg("--");
                let output = git
                    .args(
                        paths
                            .iter()
                            .map(|path| GitPath::parse(&format!(":({magic}){path}"))),
                    )
                    .head(room.saturating_add(1))?;
                let mut part = String::from_utf8_lossy(&output).into_owned();
                if part.len() > room {
                    part.truncate(part.floor_char_boundary(room.saturating_sub(CUT.len())));
                    part.push_str(CUT);
                }
                Ok(part)
            };
        let first = &first[..first.len().min(MOST_FIRST)];
        let mut diff = part(&["--stat=160"], "", &[], bytes / 4)?;
        let sections = if first.is_empty() {
            &["literal"][..]
        } else {
            &["literal", "literal,exclude"]
        };
        for magic in sections {
            let patch = part(&["--patch"], magic, first, bytes.saturating_sub(diff.len()))?;
            diff.push_str(&patch);
            if patch.ends_with(CUT) {
                break;
            }
        }
        Ok(text::head(&diff, bytes).into_owned())
    }

    /// A file's content. None if it is absent or over 8 MiB. One that git lists and cannot read is an error.
    pub fn blob(&self, treeish: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        self.blob_up_to(treeish, path, LARGEST_BLOB)
    }

    /// The same, with a limit of `bytes`.
    pub fn blob_up_to(&self, treeish: &Oid, path: &str, bytes: usize) -> Result<Option<Vec<u8>>> {
        Ok(self.read_blob(treeish, path, bytes)?.content())
    }

    /// `path` as a tree would have it, if one could. It may be any word of a gate's script.
    pub(crate) fn tree_path(&self, path: &str) -> Option<GitPath> {
        const LONGEST: usize = 4096;
        let path = GitPath::parse(path);
        GitPath::inside(&self.root, path.as_ref())
            .filter(|it| it.bytes().len() <= LONGEST && !it.bytes().contains(&0))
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
