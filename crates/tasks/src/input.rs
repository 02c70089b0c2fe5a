//! Reading and decoding files within a limit on their size.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use ralph_files::encoding::{self, normalize_newlines};

use crate::error::{Error, Problem, Result};

/// The size of the largest task in a text file. All of it goes into every prompt.
const MAX_TASK_BYTES: usize = 1 << 20;

/// Returns the one task that a text file holds.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let task = text(path, MAX_TASK_BYTES).and_then(|text| {
        if text.trim().is_empty() {
            return Err(Problem::new("the file is empty", "Describe the task in it"));
        }
        Ok(normalize_newlines(&text))
    });
    task.map_err(|problem| problem.in_file(path, ""))
}

pub fn text(path: &Path, limit: usize) -> Result<String> {
    decode(&read(path, limit)?, limit)
}

pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Problem::new("there is no such file", "Check the path"),
        _ => Problem::new(
            format!("the file cannot be read: {error}"),
            "Check the path and its permissions",
        ),
    };
    // Asked before opening, since opening a named pipe would wait for a writer.
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(Problem::new(
            "this is not a regular file",
            "Name the task file itself",
        ));
    }
    if metadata.len() > limit as u64 {
        return Err(too_large(limit));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    Ok(bytes)
}

fn too_large(limit: usize) -> Problem {
    Problem::new(
        format!("the file is over the limit of {} MiB", limit >> 20),
        "Split it, or move long passages to files that it names",
    )
}

pub fn decode(bytes: &[u8], limit: usize) -> Result<String> {
    if bytes.len() > limit {
        return Err(too_large(limit));
    }
    Ok(encoding::decode(bytes)?.into_owned())
}
