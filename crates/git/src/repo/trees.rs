//! Reading commits, trees and the differences between them.

use ralph_model::{Oid, text};

use super::Repo;
use crate::error::Result;
use crate::path::{GitPath, fields};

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

    /// `path` as a tree would have it, if one could. It may be any word of a gate's script.
    pub(crate) fn tree_path(&self, path: &str) -> Option<GitPath> {
        const LONGEST: usize = 4096;
        let path = GitPath::parse(path);
        GitPath::inside(&self.root, path.as_ref())
            .filter(|it| it.bytes().len() <= LONGEST && !it.bytes().contains(&0))
    }

    /// Whether `git gc` has spared `tree`.
    pub fn has_tree(&self, tree: &Oid) -> Result<bool> {
        Ok(self.git("cat-file -e").oids([tree]).answer()?.is_some())
    }
}

/// How one file differs between two trees. A rename is a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// With `\xNN` for each byte that is not printable UTF-8. What takes a path as text reads that back.
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}
