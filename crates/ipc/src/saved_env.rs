//! The files that keep a run's environment, which must stay out of the journal.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use ralph_model::Env;

/// Writes `env`, whole or not at all, to a file that only its owner can read.
pub fn save(path: &Path, env: &Env) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = fs::File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&draft)?;
    file.write_all(&serde_json::to_vec(env)?)?;
    file.sync_data()?;
    fs::rename(draft, path)
}

pub fn load(path: &Path) -> io::Result<Env> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}
