//! Git LFS in throwaway clones. LFS finds the project's objects through git's alternates.

use std::path::Path;

use crate::disk;
use crate::error::Result;
use crate::path::joined;
use crate::repo::Repo;

/// The most LFS content in one clone. The largest files beyond that stay pointers.
const MAX_BYTES: u64 = 1 << 30;
/// The limit in the specification of LFS pointers.
const LARGEST_POINTER: u64 = 1024;

impl Repo {
    /// Replaces the pointers in `clone` with their content, where this repository has it. Downloads nothing.
    pub(super) fn fill_lfs_files(&self, clone: &Self) -> Result<()> {
        if !self.has_lfs_objects() {
            return Ok(());
        }
        let git = clone.git("ls-files -z -- :(attr:filter=lfs)");
        let mut available = Vec::new();
        for path in git.env("GIT_LITERAL_PATHSPECS", "0").paths()? {
            if let Some(name) = object_name(&clone.file(&path))?
                && let Some(meta) = disk::metadata(&self.lfs_objects().join(name))
            {
                available.push((meta.len(), path));
            }
        }
        available.sort();
        let mut total = 0;
        available.retain(|(size, _)| {
            total += size;
            total <= MAX_BYTES
        });
        let paths = || available.iter().map(|(_, path)| path);
        // Git does not write a file that it takes to be up to date.
        paths().try_for_each(|path| disk::remove(&clone.file(path)))?;
        let git = clone.git("checkout-index -u -z --stdin");
        git.input(joined(paths())).run()
    }
}

/// Returns where the LFS store has the content of `file`, if the file is a pointer.
fn object_name(file: &Path) -> Result<Option<String>> {
    if !disk::metadata(file).is_some_and(|meta| meta.is_file() && meta.len() <= LARGEST_POINTER) {
        return Ok(None);
    }
    let pointer = disk::read_text(file)?;
    let oid = pointer
        .lines()
        .find_map(|line| line.strip_prefix("oid sha256:"))
        .filter(|oid| oid.len() == 64 && oid.bytes().all(|byte| byte.is_ascii_hexdigit()));
    Ok(oid.map(|oid| format!("{}/{}/{oid}", &oid[..2], &oid[2..4])))
}
