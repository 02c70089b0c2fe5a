//! Reading the files in which a project says how it is to be worked on.

use std::fs;
use std::path::Path;

use ralph_files::encoding;
use ralph_model::Oid;
use ralph_model::tree::Conventions;

use crate::disk;
use crate::error::Result;
use crate::path::{fields, split_path};
use crate::repo::Repo;

/// In the order in which they are shown. A commit's files match in any letter case.
const FILES: [&str; 8] = [
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "CONTRIBUTING.md",
    "CONTRIBUTING.rst",
    ".github/CONTRIBUTING.md",
    "docs/CONTRIBUTING.md",
    "docs/CONTRIBUTING.rst",
];
/// The most that is read of one. A prompt shows far less.
const LARGEST: usize = 1 << 20;

impl Repo {
    /// Copies the conventions at the top of the project that git does not track into a new folder `into`, unless that
    /// is there already. Work could change them unseen later.
    pub fn keep_untracked_conventions(&self, base: &Oid, into: &Path) -> Result<()> {
        if disk::exists(into) {
            return Ok(());
        }
        disk::create_private_folder(into)?;
        for name in FILES {
            if let Some(text) = untracked_text(&self.root, name)
                && !self.holds(base, name)?
            {
                disk::write(&into.join(name), text)?;
            }
        }
        Ok(())
    }

    /// Returns the conventions as the commit `base` has them, so that work cannot change what it is held to. Those that
    /// it lacks come from the folder `untracked`. A link is never followed.
    pub fn conventions(&self, base: &Oid, untracked: &Path) -> Result<Vec<Conventions>> {
        let git = self.git("ls-tree -z").oids([base]);
        let listed = git
            .args(["--", ".", ".claude/", ".github/", "docs/"])
            .bytes()?;
        let entries = Vec::from_iter(fields(&listed).filter_map(|it| split_path(it, b'\t')));
        let mut found: Vec<Conventions> = Vec::new();
        for name in FILES {
            let mut entries = entries.iter();
            let entry =
                entries.find(|(_, path)| path.bytes().eq_ignore_ascii_case(name.as_bytes()));
            let (path, text) = match entry {
                Some((header, path)) => (path.to_string(), self.committed_text(header)?),
                None => (name.to_owned(), untracked_text(untracked, name)),
            };
            let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
                continue;
            };
            let same = found.iter().find(|earlier| earlier.text == text);
            let text = same.map_or(text, |it| format!("[The same as {}.]", it.path));
            found.push(Conventions { path, text });
        }
        Ok(found)
    }

    /// `header` is the mode, the type and the object of a tree's entry.
    fn committed_text(&self, header: &[u8]) -> Result<Option<String>> {
        let header = String::from_utf8_lossy(header);
        let [mode, "blob", object] = Vec::from_iter(header.split(' '))[..] else {
            return Ok(None);
        };
        let bytes = self.git("cat-file blob").arg(object).head(LARGEST)?;
        let text = encoding::decode_lossy(&bytes);
        Ok(Some(match mode {
            "120000" => format!("[A link to {text}.]"),
            _ => encoding::normalize_newlines(&text),
        }))
    }
}

fn untracked_text(folder: &Path, name: &str) -> Option<String> {
    let file = folder.join(name);
    let is_plain = fs::symlink_metadata(&file).is_ok_and(|it| it.is_file());
    (is_plain && !name.contains('/')).then(|| match encoding::read_head(&file, LARGEST) {
        Ok(text) => encoding::normalize_newlines(&text),
        Err(error) => format!("[It cannot be read: {error}.]"),
    })
}
