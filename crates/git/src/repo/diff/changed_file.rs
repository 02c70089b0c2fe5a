//! One file of a change, read from what git prints.

use std::collections::BTreeSet;
use std::ops::Range;

use super::attributes::Attributes;
use super::role::{self, Role};
use crate::path::{GitPath, fields};

pub struct ChangedFile {
    pub path: GitPath,
    pub renamed_from: Option<GitPath>,
    pub is_new: bool,
    pub is_deleted: bool,
    keeps_mode: bool,
    /// How many were added and removed, unless git takes the file for a binary.
    pub lines: Option<(usize, usize)>,
    pub role: Role,
    pub patch: Option<Patch>,
}

pub struct Patch {
    pub text: String,
    /// Of a huge one, only the start is read.
    pub is_whole: bool,
}

impl Patch {
    /// Each run of control characters and of bytes that are not UTF-8 becomes one `�`.
    pub fn new(bytes: &[u8], is_whole: bool) -> Self {
        const ODD: char = char::REPLACEMENT_CHARACTER;
        let mut text = String::with_capacity(bytes.len());
        let lossy = String::from_utf8_lossy(bytes);
        let mut chars = lossy.trim_end_matches('\n').chars().peekable();
        while let Some(c) = chars.next() {
            let ends_line = c == '\n' || (c == '\r' && matches!(chars.peek(), None | Some('\n')));
            if ends_line || c == '\t' || !(c.is_control() || c == ODD) {
                text.push(c);
            } else if !text.ends_with(ODD) {
                text.push(ODD);
            }
        }
        Self { text, is_whole }
    }
}

impl ChangedFile {
    pub fn paths(&self) -> impl Iterator<Item = &GitPath> {
        self.renamed_from.iter().chain([&self.path])
    }

    pub fn changed_lines(&self) -> usize {
        self.lines.map_or(0, |(added, removed)| added + removed)
    }

    pub fn classify(&mut self, first: &BTreeSet<GitPath>, attributes: &Attributes) {
        let role_at = |path| attributes.role_of(path).unwrap_or_else(|| Role::of(path));
        let is_first = |path: &GitPath| {
            first.contains(path) || path.folders().any(|folder| first.contains(&folder))
        };
        // One NUL in a comment makes git call a script binary.
        self.role = if self.lines.is_none() && !role::is_code(&self.path) {
            Role::Binary
        } else if self.paths().any(is_first) {
            Role::First
        } else if self.is_deleted {
            Role::Deleted
        } else if self.renamed_from.is_some() && self.keeps_mode && self.lines == Some((0, 0)) {
            Role::Moved
        } else {
            // Source is not hidden by moving it to where generated files are.
            self.paths().map(role_at).min().unwrap_or(Role::Source)
        };
    }

    /// Returns the first line of the file's patch.
    pub fn patch_heading(&self) -> Vec<u8> {
        let old = quoted(b"a/", self.renamed_from.as_ref().unwrap_or(&self.path));
        [HEADING, &old, b" ", &quoted(b"b/", &self.path)].concat()
    }
}

const HEADING: &[u8] = b"diff --git ";

/// Writes a path as git does in a patch, with `core.quotePath` off.
fn quoted(prefix: &[u8], path: &GitPath) -> Vec<u8> {
    let mut text = prefix.to_vec();
    for &byte in path.bytes() {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            7..=13 => text.extend([b'\\', b"abtnvfr"[usize::from(byte - 7)]]),
            _ if byte.is_ascii_control() => text.extend(format!("\\{byte:03o}").bytes()),
            _ => text.push(byte),
        }
    }
    match text.contains(&b'\\') {
        true => [b"\"", &text[..], b"\""].concat(),
        false => text,
    }
}

/// Reads the output of `-z --raw --numstat`, which has all of the first kind of entry and then all of the second.
pub fn parse(output: &[u8]) -> Vec<ChangedFile> {
    let mut fields = fields(output).peekable();
    let mut files = Vec::new();
    while let Some(entry) = fields.next_if(|field| field.starts_with(b":")) {
        let words = Vec::from_iter(entry[1..].split(|&byte| byte == b' '));
        let [old_mode, new_mode, _, _, status] = words[..] else {
            break;
        };
        let mut next_path = || fields.next().map(GitPath::new).unwrap_or_default();
        let renamed_from = status.starts_with(b"R").then(&mut next_path);
        files.push(ChangedFile {
            path: next_path(),
            renamed_from,
            is_new: status == b"A",
            is_deleted: status == b"D",
            keeps_mode: old_mode == new_mode,
            lines: None,
            role: Role::Source,
            patch: None,
        });
    }
    for file in &mut files {
        let mut counts = fields.next().unwrap_or_default().split(|&it| it == b'\t');
        let mut count = || str::from_utf8(counts.next()?).ok()?.parse().ok();
        file.lines = count().zip(count());
        if file.renamed_from.is_some() {
            fields.nth(1);
        }
    }
    files
}

/// Returns the first line of each file's patch in `output`, and the place of that patch.
pub fn split_patches(output: &[u8]) -> Vec<(&[u8], Range<usize>)> {
    let mut patches: Vec<(&[u8], Range<usize>)> = Vec::new();
    let mut at = 0;
    for line in output.split_inclusive(|&byte| byte == b'\n') {
        let text = line.strip_suffix(b"\n").unwrap_or(line);
        // A file that became a link has two patches with one heading.
        if text.starts_with(HEADING) && patches.last().is_none_or(|(last, _)| *last != text) {
            patches.push((text, at..at));
        }
        at += line.len();
        if let Some((_, place)) = patches.last_mut() {
            place.end = at;
        }
    }
    patches
}
