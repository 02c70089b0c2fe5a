//! Files that git stores in another form than they have on disk.

use super::Repo;
use crate::error::Result;
use crate::path::{GitPath, joined};

impl Repo {
    /// Returns those of `paths` that have a filter, such as LFS or git-crypt.
    pub(crate) fn filtered<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a GitPath>,
    ) -> Result<Vec<GitPath>> {
        let git = self.git("check-attr -z --stdin filter");
        let listed = git.input(joined(paths)).bytes()?;
        let fields: Vec<_> = listed.split(|&byte| byte == 0).collect();
        let with_filter = |[path, _, filter]: &[&[u8]; 3]| {
            (!matches!(*filter, b"unspecified" | b"unset")).then(|| GitPath::new(path))
        };
        Ok(fields
            .as_chunks()
            .0
            .iter()
            .filter_map(with_filter)
            .collect())
    }

    /// Returns what git would write at `path` for the stored `content`.
    pub(crate) fn smudge(&self, path: &GitPath, content: &[u8]) -> Result<Vec<u8>> {
        let blob = self.write_blob(content)?;
        let git = self.git("cat-file --filters --path").arg(path);
        git.oids([&blob]).bytes()
    }

    /// Whether a commit would hold only a pointer for `path`. Without Git LFS set up, git ignores the attribute.
    pub(crate) fn stores_in_lfs(&self, path: &GitPath) -> Result<bool> {
        let attribute = self.git("check-attr -z filter --").arg(path).bytes()?;
        let filter = self.git(r"config --get-regexp ^filter\.lfs\.(clean|process)$");
        Ok(attribute.ends_with(b"\0lfs\0") && filter.answer()?.is_some())
    }
}
