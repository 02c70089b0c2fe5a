//! Keeps two state folders out of one checkout.
//!
//! The repository names the run that took the checkout last. That run holds it until it has ended, even while it is
//! paused or its daemons are down, since it will come back. So nothing has to be unlocked, and no lock goes stale.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ralph_git::Repo;
use ralph_ipc::Home;
use ralph_model::{RunId, text};
use serde::{Deserialize, Serialize};

use crate::failure::SetupError;

const RECORD: &str = "holder.json";

#[derive(PartialEq, Serialize, Deserialize)]
struct Holder {
    /// The state folder's path, which need not be UTF-8.
    home: Vec<u8>,
    run: RunId,
    /// A digest of the checkout's path. A copy of the project has the record too, and is held by nobody.
    checkout: u64,
}

impl Holder {
    fn read(repo: &Repo) -> Result<Option<Self>> {
        let file = repo.record_file(RECORD);
        match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            // A record that a crash has torn was being written by a run that had yet to take the checkout.
            read => {
                let json = read.with_context(|| format!("cannot read {}", file.display()))?;
                Ok(serde_json::from_slice(&json).ok())
            }
        }
    }

    fn home(&self) -> Home {
        Home::at(std::ffi::OsString::from_vec(self.home.clone()))
    }

    /// Whether the run has yet to end, which is just as long as its environment is kept. If that cannot be seen, it
    /// may be there.
    fn is_live(&self) -> bool {
        self.home().run_env(&self.run).try_exists().unwrap_or(true)
    }
}

/// Returns the run, of any state folder, that has the checkout and has not ended.
pub fn live_holder(repo: &Repo) -> Result<Option<RunId>> {
    let holder = Holder::read(repo)?.filter(|it| it.checkout == digest(repo) && it.is_live());
    Ok(holder.map(|it| it.run))
}

/// Fails if a run of another state folder has the checkout.
pub fn require_free(repo: &Repo, home: &Home) -> Result<()> {
    let Some(holder) = Holder::read(repo)? else {
        return Ok(());
    };
    let other = holder.home();
    if real_path(other.root()) == real_path(home.root())
        || holder.checkout != digest(repo)
        || !holder.is_live()
    {
        return Ok(());
    }
    let run = &holder.run;
    let path = other.root().to_string_lossy();
    let variable = format!("RALPH_HOME={}", shlex::try_quote(&path)?);
    bail!(SetupError(format!(
        "run {run}, whose state is in {path}, has this checkout and has not ended, and two state folders cannot share \
         one; `{variable} ralph status` shows it, and `{variable} ralph stop --run {run}` ends it, even after a \
         crash. `ralph run --worktree` starts another beside it"
    )))
}

/// Names `run` as the checkout's holder, unless another state folder's run has it.
pub fn lock_checkout(repo: &Repo, home: &Home, run: &RunId) -> Result<()> {
    let path = repo.record_file(RECORD);
    let failed = || format!("cannot write {}", path.display());
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .with_context(failed)?;
    let file = File::options()
        .append(true)
        .create(true)
        .open(&path)
        .with_context(failed)?;
    // Locked until it is closed, so that of two runs that start at once, one sees the other.
    file.lock().with_context(failed)?;
    require_free(repo, home)?;
    let home = real_path(home.root()).into_os_string().into_vec();
    let holder = Holder {
        home,
        run: run.clone(),
        checkout: digest(repo),
    };
    if Holder::read(repo)?.as_ref() != Some(&holder) {
        fs::write(&path, serde_json::to_vec(&holder)?)
            .and_then(|()| file.sync_data())
            .with_context(failed)?;
    }
    Ok(())
}

pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn digest(repo: &Repo) -> u64 {
    text::digest(repo.root().as_os_str().as_encoded_bytes())
}
