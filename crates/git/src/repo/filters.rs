//! Files that git stores in another form than they have on disk.

use super::Repo;
use crate::error::Result;
use crate::path::{GitPath, joined};

impl Repo {
    /// Those of `paths` that git stores in another form than they have on disk, as LFS and git-crypt do.
    pub(crate) fn filtered<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a GitPath>,
    ) -> Result<Vec<GitPath>> {
        let listed = self
            .git("check-attr -z --stdin filter")
            .input(joined(paths))
            .bytes()?;
        let fields: Vec<_> = listed.split(|&byte| byte == 0).collect();
        let has_filter =
            |[_, _, filter]: &&[&[u8]; 3]| !matches!(*filter, b"unspecified" | b"unset");
        Ok(fields
            .as_chunks()
            .0
            .iter()
            .filter(has_filter)
            .map(|[path, ..]| GitPath::new(path))
            .collect())
    }

    /// What git would write at `path` for the stored `content`.
    pub(crate) fn smudge(&self, path: &GitPath, content: &[u8]) -> Result<Vec<u8>> {
        let blob = self
            .git("hash-object -w --no-filters --stdin")
            .input(content)
            .oid()?;
        self.git("cat-file --filters --path")
            .arg(path)
            .oids([&blob])
            .bytes()
    }
}
