//! A run's targets, and how far delivery to each has got, on disk. Every call blocks.
//!
//! Targets are secret, so they are kept here and not in the journal, and only until the last notice is sent.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ralph_files::json;
use ralph_ipc::{DaemonKind, Home};
use ralph_model::notify::NotifyTarget;
use ralph_model::{Env, RunId};
use ring::digest::{SHA256, digest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const RECIPIENTS_FILE: &str = "audience.json";

/// The targets of a run's notices, with what sending to them needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipients {
    pub targets: Vec<NotifyTarget>,
    pub project: PathBuf,
    /// For commands, and for finding a proxy.
    pub env: Env,
    /// A new target gets notices for the records after this one.
    pub since: u64,
    /// How long a daemon may be silent.
    pub silence: Duration,
}

/// One run's folder of recipients and bookmarks.
#[derive(Clone, Debug)]
pub struct DeliveryState {
    pub run: RunId,
    dir: PathBuf,
}

impl DeliveryState {
    pub fn of(home: &Home, run: &RunId) -> Self {
        Self {
            run: run.clone(),
            dir: Self::folder(home).join(run.as_str()),
        }
    }

    fn folder(home: &Home) -> PathBuf {
        home.root().join("notify")
    }

    /// The state of every run that has recipients.
    pub fn all(home: &Home) -> Vec<(Self, Recipients)> {
        let entries = fs::read_dir(Self::folder(home))
            .into_iter()
            .flatten()
            .flatten();
        let load = |entry: fs::DirEntry| {
            let state = Self::of(home, &entry.file_name().to_str()?.into());
            let recipients = state.load_recipients()?;
            Some((state, recipients))
        };
        entries.filter_map(load).collect()
    }

    pub fn load_recipients(&self) -> Option<Recipients> {
        json::load(&self.dir.join(RECIPIENTS_FILE)).ok()
    }

    pub fn save_recipients(&self, recipients: &Recipients) -> io::Result<()> {
        fs::create_dir_all(&self.dir)?;
        json::save_private(&self.dir.join(RECIPIENTS_FILE), recipients)
    }

    pub fn remove(&self) -> io::Result<()> {
        match fs::remove_dir_all(&self.dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// How far delivery to `target` has got.
    pub fn bookmark<T: DeserializeOwned>(&self, target: &NotifyTarget) -> Option<T> {
        json::load(&self.bookmark_file(target)).ok()
    }

    pub fn set_bookmark(&self, target: &NotifyTarget, bookmark: &impl Serialize) -> io::Result<()> {
        json::save_private(&self.bookmark_file(target), bookmark)
    }

    /// Named for the target itself, so that an edit to the rest of the list repeats nothing.
    fn bookmark_file(&self, target: &NotifyTarget) -> PathBuf {
        let hash = digest(&SHA256, serde_json::json!(target).to_string().as_bytes());
        self.dir.join(format!(
            "told-{}.json",
            URL_SAFE_NO_PAD.encode(&hash.as_ref()[..12])
        ))
    }

    /// The file that exists once the run's recipients have been told that `daemon` is down.
    pub(crate) fn down_marker(&self, daemon: DaemonKind) -> PathBuf {
        self.dir.join(format!("missing-{daemon}"))
    }
}
