//! Finds and reads configuration files, within limits.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use ralph_files::encoding;
use regex::{Captures, regex};

use crate::error::{Location, Result};

const MAX_BYTES: u64 = 1 << 20;
pub struct FileText {
    /// The file's name in messages.
    pub shown: String,
    pub text: String,
}

/// Returns the first of `names` that is in `dir`, which messages call `shown_dir`.
pub fn first(
    dir: &Path,
    shown_dir: &Path,
    names: [&str; 2],
    warnings: &mut Vec<String>,
) -> Result<Option<FileText>> {
    let shown = |name: &str| shown_dir.join(name).display().to_string();
    let found = names
        .into_iter()
        .find(|name| dir.join(name).symlink_metadata().is_ok());
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let other = entry.file_name().to_string_lossy().into_owned();
        if names.contains(&other.to_lowercase().as_str()) && found != Some(&other) {
            let why = found.map_or(format!("; rename it {}", names[0]), |name| {
                format!(", since {name} is")
            });
            warnings.push(Location::new(shown(&other)).warning(format!("not read{why}")));
        }
    }
    let Some(name) = found else { return Ok(None) };
    open(&dir.join(name), shown(name)).map(Some)
}

/// Returns the file that `--config` names.
pub fn named(path: &Path, root: &Path) -> Result<FileText> {
    let shown = path
        .strip_prefix(root)
        .unwrap_or(path)
        .display()
        .to_string();
    if path.symlink_metadata().is_err() {
        return Err(
            Location::new("--config").error(format!("there is no file {shown}; check the name"))
        );
    }
    open(path, shown)
}

fn open(path: &Path, shown: String) -> Result<FileText> {
    let text = read(path, MAX_BYTES).map_err(|cause| Location::new(&shown).error(cause))?;
    Ok(FileText {
        shown,
        text: strip_paste_artifacts(&text),
    })
}

/// Returns `text` without what copying from a web page adds: a Markdown fence around it, and
/// no-break spaces before a key or after its colon. Every line keeps its number.
fn strip_paste_artifacts(text: &str) -> String {
    let text = regex!(r"(?s)\A(\s*)```\w* *(\n.*\n)```\s*\z").replace(text, "$1$2");
    regex!(r"(?m)^[ \u{a0}-]*(\w+:\u{a0}+)?")
        .replace_all(&text, |lead: &Captures| lead[0].replace('\u{a0}', " "))
        .into_owned()
}

/// Returns a file's text, with `\n` for every line end.
pub fn read(path: &Path, limit: u64) -> Result<String, String> {
    let unreadable = |error: io::Error| format!("cannot be read: {error}; fix or remove it");
    // Opening a pipe would wait for ever.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err("is not a regular file; remove or rename it".to_owned());
    }
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if bytes.len() as u64 > limit {
        return Err(format!(
            "is over the limit of {} KiB; shorten it",
            limit >> 10
        ));
    }
    let text = encoding::decode(&bytes).map_err(|error| error.to_string())?;
    Ok(encoding::normalize_newlines(&text))
}
