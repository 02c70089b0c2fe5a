//! What goes through the exchange, and under which names.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ralph_git::{Exchange, Parcel};
use ralph_model::{Oid, RunId, StepId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Files' contents, by path.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

const MANIFEST: &str = "manifest.json";
const LOG: &str = "log";

/// Names one program of a job. An executor that has restarted comes to the same name, and so finds it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepName {
    pub run: RunId,
    /// The journal's entry that first announced the job.
    pub step: StepId,
    /// Which of the job's programs it is.
    pub part: String,
}

impl StepName {
    /// The id of the activity that is try `number`.
    pub fn activity(&self, number: u32) -> String {
        format!("{self}/{number}")
    }

    /// Returns the journal's entry in the id of one of the activities of `run`.
    pub(crate) fn step_in(activity: &str, run: &RunId) -> Option<StepId> {
        let rest = activity.strip_prefix(run.as_str())?.strip_prefix('/')?;
        rest.split('/').next()?.parse().ok().map(StepId)
    }

    /// The start of the refs of the step's parcels.
    pub(crate) fn refs(&self) -> String {
        format!("refs/ralph/steps/{self}")
    }

    /// The start of the refs of all the parcels of `run`.
    pub(crate) fn refs_of(run: &RunId) -> String {
        format!("refs/ralph/steps/{run}")
    }

    /// The start of the exchange's names for the project's tags and base branch, which last as long as the run does.
    pub fn project_refs(&self) -> String {
        format!("{}/refs", Self::refs_of(&self.run))
    }

    /// The ref of the parcel that the executor sends.
    pub fn input_ref(&self) -> String {
        format!("{}/input", self.refs())
    }

    /// The ref of the parcel that a worker returns. Each try has its own, so a late one replaces nothing.
    pub fn result_ref(activity: &str) -> String {
        format!("refs/ralph/steps/{activity}")
    }
}

impl fmt::Display for StepName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.run, self.step, self.part)
    }
}

/// What a parcel holds.
pub struct Contents<T> {
    pub message: T,
    pub tree: Oid,
    /// Side files, by their paths in the project, and files that a prompt names, by their full paths.
    pub files: Files,
    pub log: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Manifest<T> {
    message: T,
    /// The path of each file, which the parcel has under its number.
    paths: Vec<PathBuf>,
}

impl<T: Serialize + DeserializeOwned> Contents<T> {
    /// Blocking.
    pub fn pack(self, exchange: &Exchange, parents: &[Oid]) -> Result<Oid> {
        let manifest = Manifest {
            message: self.message,
            paths: self.files.keys().cloned().collect(),
        };
        let numbered = self.files.into_values().enumerate();
        let mut files = BTreeMap::from_iter(numbered.map(|(number, it)| (number.to_string(), it)));
        files.insert(MANIFEST.to_owned(), serde_json::to_vec(&manifest)?);
        if !self.log.is_empty() {
            files.insert(LOG.to_owned(), self.log);
        }
        let tree = self.tree;
        Ok(exchange.pack(&Parcel { tree, files }, parents)?)
    }

    /// Blocking.
    pub fn unpack(exchange: &Exchange, commit: &Oid) -> Result<Self> {
        let Parcel { tree, mut files } = exchange.unpack(commit)?;
        let log = files.remove(LOG).unwrap_or_default();
        let mut take = |name: &str| {
            files
                .remove(name)
                .with_context(|| format!("the parcel {commit} lacks {name}"))
        };
        let Manifest { message, paths } = serde_json::from_slice(&take(MANIFEST)?)?;
        let numbered = paths.into_iter().enumerate();
        let files = numbered.map(|(number, path)| Ok((path, take(&number.to_string())?)));
        Ok(Self {
            message,
            tree,
            files: files.collect::<Result<_>>()?,
            log,
        })
    }
}
