//! Reading one file of a tree.

use std::ffi::OsString;

use ralph_model::Oid;
use ralph_model::tree::Blob;

use super::Repo;
use crate::error::Result;

const LARGEST_BLOB: usize = 8 << 20;

impl Repo {
    /// Returns the file at `path`, if it has at most `limit` bytes. One that git lists and cannot read is an error.
    pub fn read_blob(&self, treeish: &Oid, path: &str, limit: usize) -> Result<Blob> {
        let Some(path) = self.tree_path(path) else {
            return Ok(Blob::Absent);
        };
        let mut name = OsString::from(format!("{treeish}:"));
        name.push(&path);
        match self.git("cat-file blob").arg(name).head(limit + 1) {
            Ok(content) if content.len() > limit => Ok(Blob::TooLarge),
            Ok(content) => Ok(Blob::Content(content)),
            Err(error) => match self.entry(treeish, &path)? {
                Some(entry) if entry.is_file() || entry.is_link() => Err(error),
                _ => Ok(Blob::Absent),
            },
        }
    }

    /// Returns a file's content, or None if it is absent or over 8 MiB.
    pub fn blob(&self, treeish: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        self.blob_up_to(treeish, path, LARGEST_BLOB)
    }

    /// Returns a file's content, or None if it is absent or longer than `bytes`.
    pub fn blob_up_to(&self, treeish: &Oid, path: &str, bytes: usize) -> Result<Option<Vec<u8>>> {
        Ok(self.read_blob(treeish, path, bytes)?.content())
    }

    /// Returns the lines of `treeish` that have any of `texts`, each after its file's path, up to 1 MiB in all.
    pub fn search(&self, treeish: &Oid, texts: &[&str]) -> Result<Vec<(String, String)>> {
        let patterns = texts
            .iter()
            .filter(|it| !it.contains('\0'))
            .flat_map(|text| ["-e", text]);
        let git = self.git("grep -I -F -z --no-color --no-line-number --no-column --no-textconv");
        let found = git
            .args(patterns)
            .oids([treeish])
            .arg("--")
            .matches(1 << 20)?;
        let prefix = format!("{treeish}:");
        let split = |line: &str| {
            let (path, text) = line.strip_prefix(&prefix)?.split_once('\0')?;
            Some((path.to_owned(), text.to_owned()))
        };
        Ok(String::from_utf8_lossy(&found)
            .lines()
            .filter_map(split)
            .collect())
    }

    /// Stores `content` as it is, without filters.
    pub(crate) fn write_blob(&self, content: &[u8]) -> Result<Oid> {
        let git = self.git("hash-object -w --no-filters --stdin");
        git.input(content).oid()
    }
}
