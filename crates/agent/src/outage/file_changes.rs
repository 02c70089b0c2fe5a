//! Whether a turn changed a file, which shows that a model answered when the agent's output does not.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;

/// Whether a file in `dir` that git does not ignore, other than `log`, was written or renamed after `start`.
///
/// Folders' times are left out, since an agent that only starts may make an ignored file of its own. Blocking.
pub fn any_since(start: Timestamp, dir: &Path, log: &Path) -> bool {
    let is_newer = |file: &Metadata| {
        (file.ctime(), file.ctime_nsec()) > (start.as_second(), start.subsec_nanosecond().into())
    };
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.hidden(false)
        .ignore(false)
        .filter_entry(|entry| entry.file_name() != ".git");
    let entries = walk.build().flatten().filter(|entry| entry.path() != log);
    entries
        .filter_map(|entry| entry.metadata().ok())
        .any(|file| !file.is_dir() && is_newer(&file))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_newer_file_of_the_project_is_a_change() {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path();
        let log = folder.path().join("log");
        fs::create_dir(dir.join(".git")).unwrap();
        for (name, text) in [
            (".git/index", ""),
            (".gitignore", ".gitignore\ncache"),
            ("cache", ""),
            ("log", ""),
        ] {
            fs::write(dir.join(name), text).unwrap();
        }
        assert!(!any_since(Timestamp::UNIX_EPOCH, dir, &log));

        fs::write(dir.join(".editorconfig"), "").unwrap();
        assert!(any_since(Timestamp::UNIX_EPOCH, dir, &log));
        assert!(!any_since(Timestamp::now(), dir, &log));
    }
}
