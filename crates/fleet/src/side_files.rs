//! The files that travel beside a step's tree, as they are on disk: the plan, the notes and the memory. A snapshot has
//! them only as they were last committed, if at all.
//!
//! A step may have left links among them, so none is followed out of its folder. Everything here blocks.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ralph_files::atomic::AtomicFile;

use crate::Files;

const MAX_FILES: usize = 500;
const MAX_BYTES: u64 = 100 << 20;

/// Reads the files at or under `paths`, which are relative to `root`.
pub fn read(root: &Path, paths: &[PathBuf]) -> Result<Files> {
    let (mut files, mut bytes) = (Files::new(), 0);
    let mut pending = paths.to_vec();
    while let Some(path) = pending.pop() {
        let file = root.join(&path);
        let cannot_read = || format!("cannot read {}", file.display());
        let Some(found) = file.metadata().ok().filter(|_| stays_inside(root, &path)) else {
            continue;
        };
        if found.is_file() {
            bytes += found.len();
            ensure!(
                files.len() < MAX_FILES && bytes <= MAX_BYTES,
                "the plan and the notes are over {MAX_FILES} files or {} MiB with {}; move out what is neither",
                MAX_BYTES >> 20,
                path.display()
            );
            files.insert(path, fs::read(&file).with_context(cannot_read)?);
        } else if found.is_dir() && !file.is_symlink() {
            for entry in fs::read_dir(&file).with_context(cannot_read)? {
                pending.push(path.join(entry.with_context(cannot_read)?.file_name()));
            }
        }
    }
    Ok(files)
}

/// Gives the file at `path` this `content`, or removes it.
pub fn write(root: &Path, path: &Path, content: Option<&[u8]>) -> Result<()> {
    let file = root.join(path);
    ensure!(
        stays_inside(root, path),
        "a link leads {} out of {}",
        path.display(),
        root.display()
    );
    let written = match content {
        Some(content) => {
            let made = file.parent().map_or(Ok(()), fs::create_dir_all);
            made.and_then(|()| AtomicFile::at(&file).write(content))
        }
        None => match fs::remove_file(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        },
    };
    written.with_context(|| format!("cannot write {}", file.display()))
}

/// Whether as much of `path` as exists is in `root`, and not in its git folder.
fn stays_inside(root: &Path, path: &Path) -> bool {
    let is_plain = |path: &Path| {
        path.components()
            .all(|it| matches!(it, Component::Normal(name) if name != ".git"))
    };
    let file = root.join(path);
    let existing = file.ancestors().find(|it| it.symlink_metadata().is_ok());
    let real = existing.and_then(|it| it.canonicalize().ok());
    let below = real
        .as_ref()
        .zip(root.canonicalize().ok())
        .and_then(|(real, root)| real.strip_prefix(root).ok());
    is_plain(path) && below.is_some_and(is_plain)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_leads_out_of_the_folder() {
        let dir = tempfile::tempdir().unwrap();
        let (root, outside) = (dir.path().join("work"), dir.path().join("outside"));
        for folder in [&root.join("notes"), &root.join(".git"), &outside] {
            fs::create_dir_all(folder).unwrap();
        }
        fs::write(outside.join("key"), "made-up").unwrap();
        fs::write(root.join("notes/a"), "mine").unwrap();
        symlink(outside.join("key"), root.join("notes/b")).unwrap();
        symlink(&outside, root.join("away")).unwrap();
        symlink(".git", root.join("git")).unwrap();

        let found = read(
            &root,
            &["notes", "away", "away/key", "absent"].map(PathBuf::from),
        )
        .unwrap();
        assert_eq!(found, Files::from([("notes/a".into(), b"mine".to_vec())]));
        for path in [
            "notes/b",
            "away/new",
            "../outside/key",
            "git/config",
            ".git/config",
            "/key",
        ] {
            assert!(write(&root, path.as_ref(), Some(b"x")).is_err(), "{path}");
        }
        write(&root, "new/deep".as_ref(), Some(b"x")).unwrap();
        assert_eq!(fs::read(root.join("new/deep")).unwrap(), b"x");
    }
}
