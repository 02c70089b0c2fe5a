//! Reads the prompts that a project has in place of Ralph's own.

use std::collections::BTreeMap;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;
use std::{fs, io};

use ralph_briefing::{NAMES, check};

use crate::error::{Error, Location, Result, suggestion};
use crate::{PROMPTS_DIR, files};

/// Prompts are kept small, since each is recorded with the run's settings and sent with every turn.
const MAX_PROMPT_BYTES: u64 = 64 << 10;

/// Returns the project's own prompts, by name.
pub fn read(root: &Path, warnings: &mut Vec<String>) -> Result<BTreeMap<String, String>> {
    let listed = fs::read_dir(root.join(PROMPTS_DIR)).and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()
    });
    let mut paths = match listed {
        Ok(paths) => paths,
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Vec::new(),
        Err(error) => {
            return Err(Location::new(PROMPTS_DIR).error(format!("cannot be read: {error}")));
        }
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
        let place = Location::new(format!("{PROMPTS_DIR}/{file}"));
        if !NAMES.contains(&name) {
            let remedy = suggestion(name, &NAMES);
            warnings.push(place.warning(format!(
                "not used, since Ralph has no prompt of this name; {remedy}"
            )));
            continue;
        }
        let text = files::read(&path, MAX_PROMPT_BYTES).map_err(|cause| place.error(cause))?;
        if text.trim().is_empty() {
            return Err(
                place.error("is empty; write the prompt, or remove the file to use Ralph's own")
            );
        }
        check(name, &text).map_err(Error::new)?;
        if prompts.insert(name.to_owned(), text).is_some() {
            return Err(
                place.error("differs from another file's name only in letter case; keep one")
            );
        }
    }
    Ok(prompts)
}
