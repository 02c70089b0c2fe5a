//! Following symbolic links, since a mount needs a real path and the sandbox needs the links that lead there.

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

pub struct Followed {
    /// It need not exist.
    pub real: PathBuf,
    pub exists: bool,
    /// Each link on the way, with its target as written.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// Follows the links in the absolute `path`. Blocking.
pub fn follow(path: &Path) -> Followed {
    let reversed = |path: &Path| Vec::from_iter(path.iter().rev().map(OsString::from));
    let mut pending = reversed(path);
    let mut found = Followed {
        real: PathBuf::new(),
        exists: true,
        links: Vec::new(),
    };
    while let Some(name) = pending.pop() {
        if name == ".." {
            found.real.pop();
            continue;
        }
        found.real.extend((name != ".").then_some(name));
        if !found.exists {
            continue;
        }
        match fs::read_link(&found.real) {
            Ok(target) if found.links.len() < MAX_LINKS => {
                pending.extend(reversed(&target));
                found.links.push((found.real.clone(), target));
                found.real.pop();
            }
            Err(error) if error.kind() == ErrorKind::InvalidInput => {}
            _ => found.exists = false,
        }
    }
    found
}

/// Returns the absolute `path` without links, whether or not it exists. Blocking.
pub fn real_path(path: &Path) -> PathBuf {
    follow(path).real
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn every_link_on_the_way_is_found() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("store/v1")).unwrap();
        symlink("./v1", root.join("store/current")).unwrap();
        symlink(root.join("store/v1/../current"), root.join("tool")).unwrap();
        symlink("loop", root.join("loop")).unwrap();

        let found = follow(&root.join("tool"));
        assert_eq!((found.real, found.exists), (root.join("store/v1"), true));
        let links = Vec::from_iter(found.links.into_iter().map(|(at, _)| at));
        assert_eq!(links, [root.join("tool"), root.join("store/current")]);

        let missing = follow(&root.join("tool/a/b"));
        assert_eq!(missing.real, root.join("store/v1/a/b"));
        assert!(!missing.exists && !follow(&root.join("loop")).exists);
    }
}
