//! The files that keep a run's environment, which must stay out of the journal.

use std::path::Path;
use std::{fs, io};

use ralph_files::atomic::AtomicFile;
use ralph_model::Env;

/// Writes `env`, whole or not at all, to a file that only its owner can read.
pub fn save(path: &Path, env: &Env) -> io::Result<()> {
    AtomicFile::at(path)
        .with_mode(0o600)
        .write(serde_json::to_vec(env)?)
}

pub fn load(path: &Path) -> io::Result<Env> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}
