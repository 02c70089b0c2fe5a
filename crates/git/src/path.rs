//! Paths as git has them: bytes, relative to the top of the working tree.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use ralph_model::text;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Latin1", into = "Latin1")]
pub struct GitPath(Vec<u8>);

impl GitPath {
    pub fn new(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }

    /// Returns the path that is [displayed](fmt::Display) as `text`.
    pub fn parse(text: &str) -> Self {
        let mut parts = text.split("\\x");
        let mut bytes = Vec::from(parts.next().unwrap_or_default());
        for part in parts {
            let escaped = part
                .split_at_checked(2)
                .and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
            match escaped {
                Some((byte, rest)) => bytes.extend([byte].iter().chain(rest.as_bytes())),
                None => bytes.extend(b"\\x".iter().chain(part.as_bytes())),
            }
        }
        Self(bytes)
    }

    /// Returns `path` relative to `root`, without `.` and `..`. None if it is `root` itself or leads out of it.
    pub fn inside(root: &Path, path: &Path) -> Option<Self> {
        let mut parts = Vec::new();
        for component in path.strip_prefix(root).unwrap_or(path).components() {
            match component {
                Component::Normal(part) => parts.push(part.as_bytes()),
                Component::CurDir => {}
                Component::ParentDir => drop(parts.pop()?),
                Component::RootDir | Component::Prefix(_) => return None,
            }
        }
        (!parts.is_empty()).then(|| Self(parts.join(&b'/')))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn join(&self, below: &[u8]) -> Self {
        if self.0.is_empty() {
            Self::new(below)
        } else {
            Self([self.bytes(), b"/", below].concat())
        }
    }

    /// Returns the folders above the path, innermost first.
    pub fn folders(&self) -> impl Iterator<Item = Self> {
        (0..self.0.len())
            .rev()
            .filter(|&at| self.0[at] == b'/')
            .map(|at| Self::new(&self.0[..at]))
    }

    /// Returns the folder that this is, if git has listed it with a slash at its end.
    pub fn as_folder(&self) -> Option<Self> {
        self.0.strip_suffix(b"/").map(Self::new)
    }

    /// Whether this path is `other` or lies under it.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0
            .strip_prefix(other.bytes())
            .is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
    }

    pub fn file_name(&self) -> &[u8] {
        self.0
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or_default()
    }

    pub fn is_ignore_file(&self) -> bool {
        self.file_name() == b".gitignore"
    }
}

/// Splits git's `-z` output into its fields.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
}

/// Splits each entry of `ls-files -t` or `-v` into its tag and its path.
pub fn tagged(listed: &[GitPath]) -> impl Iterator<Item = (u8, GitPath)> {
    listed.iter().filter_map(|entry| match entry.bytes() {
        [tag, b' ', path @ ..] => Some((*tag, GitPath::new(path))),
        _ => None,
    })
}

/// Joins paths as input for git's `-z --stdin`.
pub fn joined<'a>(paths: impl IntoIterator<Item = &'a GitPath>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| path.0.iter().copied().chain([0]))
        .collect()
}

pub fn names<'a>(paths: impl IntoIterator<Item = &'a GitPath>) -> Vec<String> {
    paths.into_iter().map(GitPath::to_string).collect()
}

/// Names the first few paths, for a message.
pub fn summary<'a>(paths: impl IntoIterator<Item = &'a GitPath>) -> String {
    text::first_few(&names(paths))
}

impl AsRef<OsStr> for GitPath {
    fn as_ref(&self) -> &OsStr {
        OsStr::from_bytes(&self.0)
    }
}

impl AsRef<Path> for GitPath {
    fn as_ref(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }
}

/// Writes one line that no other path has: control characters and bytes that are not UTF-8 are written as `\xNN`.
impl fmt::Display for GitPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for (at, c) in chunk.valid().char_indices() {
                match c.is_ascii_control() || chunk.valid()[at..].starts_with("\\x") {
                    true => write!(f, "\\x{:02X}", u32::from(c))?,
                    false => write!(f, "{c}")?,
                }
            }
            for byte in chunk.invalid() {
                write!(f, "\\x{byte:02X}")?;
            }
        }
        Ok(())
    }
}

/// A path with one character for each byte, so that JSON can hold any.
#[derive(Serialize, Deserialize)]
struct Latin1(String);

impl From<GitPath> for Latin1 {
    fn from(path: GitPath) -> Self {
        Self(path.0.into_iter().map(char::from).collect())
    }
}

impl From<Latin1> for GitPath {
    fn from(text: Latin1) -> Self {
        Self(text.0.chars().map(|c| c as u8).collect())
    }
}

/// Splits an entry of git's output at the first `separator`, which a path follows.
pub fn split_path(entry: &[u8], separator: u8) -> Option<(&[u8], GitPath)> {
    let at = memchr::memchr(separator, entry)?;
    Some((&entry[..at], GitPath::new(&entry[at + 1..])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_is_read_back_from_its_text() {
        for (bytes, text) in [
            ("-a \"é\" b\\c".as_bytes(), "-a \"é\" b\\c"),
            (b"caf\xe9\n.py", r"caf\xE9\x0A.py"),
            (br"caf\xE9", r"caf\x5CxE9"),
            (b"\\\xe9x", r"\\xE9x"),
        ] {
            assert_eq!(GitPath::new(bytes).to_string(), text);
            assert_eq!(GitPath::parse(text).bytes(), bytes);
        }
    }
}
