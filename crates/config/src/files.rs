//! Reading configuration and prompt files, within limits.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use ralph_files::encoding;
use regex::{Captures, Regex};

use super::error::{Error, Place, suggestion};
use crate::prompt;

const MAX_BYTES: u64 = 1 << 20;
/// A prompt is recorded with the run's settings, and sent with every turn.
const MAX_PROMPT_BYTES: u64 = 64 << 10;

pub(super) struct File {
    /// What messages call it.
    pub shown: String,
    pub text: String,
}

/// The first of `names` that is in `dir`, which messages call `shown_dir`.
pub(super) fn first(
    dir: &Path,
    shown_dir: &Path,
    names: [&str; 2],
    warnings: &mut Vec<String>,
) -> Result<Option<File>, Error> {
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
            warnings.push(Place::new(shown(&other)).warning(format!("not read{why}")));
        }
    }
    let Some(name) = found else { return Ok(None) };
    open(&dir.join(name), shown(name)).map(Some)
}

/// The file that `--config` names.
pub(super) fn named(path: &Path, root: &Path) -> Result<File, Error> {
    let shown = path
        .strip_prefix(root)
        .unwrap_or(path)
        .display()
        .to_string();
    if path.symlink_metadata().is_err() {
        return Err(
            Place::new("--config").error(format!("there is no file {shown}; check the name"))
        );
    }
    open(path, shown)
}

fn open(path: &Path, shown: String) -> Result<File, Error> {
    let text = read(path, MAX_BYTES).map_err(|cause| Place::new(&shown).error(cause))?;
    Ok(File {
        shown,
        text: unpasted(&text),
    })
}

/// `text` without what copying from a web page adds: a Markdown fence around it, and no-break spaces
/// before a key or after its colon. Every line keeps its number.
fn unpasted(text: &str) -> String {
    static LEAD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^[ \u{a0}-]*(\w+:\u{a0}+)?").expect("the pattern is valid")
    });
    static FENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)\A(\s*)```\w* *(\n.*\n)```\s*\z").expect("the pattern is valid")
    });
    let text = FENCE.replace(text, "$1$2");
    LEAD.replace_all(&text, |lead: &Captures| lead[0].replace('\u{a0}', " "))
        .into_owned()
}

/// A file's text, with `\n` for every line end.
pub(super) fn read(path: &Path, limit: u64) -> Result<String, String> {
    let unreadable = |error: io::Error| format!("cannot be read: {error}; mend or remove it");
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

/// The project's own prompts, by name.
pub(super) fn prompts(
    root: &Path,
    warnings: &mut Vec<String>,
) -> Result<BTreeMap<String, String>, Error> {
    let listed = fs::read_dir(root.join(prompt::DIR)).and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()
    });
    let mut paths = match listed {
        Ok(paths) => paths,
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Vec::new()
        }
        Err(error) => return Err(Place::new(prompt::DIR).error(format!("cannot be read: {error}"))),
    };
    paths.sort();

    let mut prompts = BTreeMap::new();
    for path in paths {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let lowercase = file.to_lowercase();
        let Some(name) = lowercase
            .strip_suffix(".md")
            .filter(|name| !name.starts_with('.'))
        else {
            continue;
        };
        let place = Place::new(format!("{}/{file}", prompt::DIR));
        if !prompt::NAMES.contains(&name) {
            let remedy = suggestion(name, &prompt::NAMES);
            warnings.push(place.warning(format!(
                "not used, since Ralph has no prompt of this name; {remedy}"
            )));
            continue;
        }
        let text = read(&path, MAX_PROMPT_BYTES).map_err(|cause| place.error(cause))?;
        if text.trim().is_empty() {
            return Err(
                place.error("is empty; write the prompt, or remove the file to use Ralph's own")
            );
        }
        prompt::check(name, &text).map_err(Error::new)?;
        if prompts.insert(name.to_owned(), text).is_some() {
            return Err(
                place.error("differs from another file's name only in letter case; keep one")
            );
        }
    }
    Ok(prompts)
}
