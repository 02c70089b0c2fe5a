//! Git LFS in throwaway clones. It finds the project's objects through git's alternates.

use std::fs;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::error::{At, Result};
use crate::path::joined;
use crate::repo::Repo;

/// Of content in one clone. The largest files beyond it stay pointers.
const MOST_BYTES: u64 = 1 << 30;
/// From the specification of the format.
const LARGEST_POINTER: u64 = 1024;

impl Repo {
    pub(crate) fn has_lfs_objects(&self) -> bool {
        self.lfs_objects().is_dir()
    }

    /// Replaces the pointers in `clone` with their content, where this repository has it. Downloads nothing.
    pub(crate) fn fill_lfs_files(&self, clone: &Self) -> Result<()> {
        if !self.has_lfs_objects() {
            return Ok(());
        }
        let listing = clone
            .git("ls-files -z -- :(attr:filter=lfs)")
            .env("GIT_LITERAL_PATHSPECS", "0");
        let mut available = Vec::new();
        for path in listing.paths()? {
            let object =
                object_name(&clone.root.join(&path))?.map(|name| self.lfs_objects().join(name));
            available.extend(
                object
                    .as_deref()
                    .and_then(disk::metadata)
                    .map(|meta| (meta.len(), path)),
            );
        }
        available.sort();
        let mut total = 0;
        available.retain(|(size, _)| {
            total += size;
            total <= MOST_BYTES
        });
        let paths = || available.iter().map(|(_, path)| path);
        // Git does not write a file that it takes to be up to date.
        paths().try_for_each(|path| disk::remove(&clone.root.join(path)))?;
        clone
            .git("checkout-index -u -z --stdin")
            .input(joined(paths()))
            .run()
    }

    fn lfs_objects(&self) -> PathBuf {
        self.common_dir.join("lfs/objects")
    }
}

/// Where in the store the content of `file` is, if the file is a pointer.
fn object_name(file: &Path) -> Result<Option<String>> {
    if !disk::metadata(file).is_some_and(|meta| meta.is_file() && meta.len() <= LARGEST_POINTER) {
        return Ok(None);
    }
    let pointer = fs::read(file).at(file)?;
    let pointer = String::from_utf8_lossy(&pointer);
    let oid = pointer
        .lines()
        .find_map(|line| line.strip_prefix("oid sha256:"));
    let oid = oid.filter(|oid| oid.len() == 64 && oid.bytes().all(|byte| byte.is_ascii_hexdigit()));
    Ok(oid.map(|oid| format!("{}/{}/{oid}", &oid[..2], &oid[2..4])))
}
