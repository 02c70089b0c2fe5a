//! Deciding whether the sandbox is why a step has failed.
//!
//! Tools look for many things that they can do without. So a run remembers what its passing steps were refused, and
//! blames the sandbox only for something else.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Mutex;

use anyhow::{Context, Result};
use ralph_files::json;
use ralph_model::failure::{Failure, FailureOwner};
use ralph_model::sandbox::SandboxRefusal;
use ralph_model::step::{StepEnding, StepResult};
use serde::{Deserialize, Serialize};

use super::Runner;
use crate::failure::SetupError;
use crate::jobs::context::RunFacts;
use crate::{blocking, lock};

/// The most that a run remembers of each kind.
const MAX_KNOWN: usize = 200;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Known {
    /// What commands have passed without, and what the operator has resumed the run without.
    harmless: BTreeSet<SandboxRefusal>,
    /// What the run has stopped for since it was last resumed.
    reported: BTreeSet<SandboxRefusal>,
    /// The hosts that the operator has been told of.
    hosts: BTreeSet<String>,
}

/// Blocking.
fn update<T>(run: &RunFacts, change: impl FnOnce(&mut Known) -> T) -> Result<T> {
    static WRITING: Mutex<()> = Mutex::new(());
    let _writing = lock(&WRITING);
    let file = run.home.run(&run.id).join("refusals.json");
    let before = match json::load(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Known::default()),
        other => other,
    };
    let before = before.with_context(|| format!("cannot read {}", file.display()))?;
    let mut known = before.clone();
    let result = change(&mut known);
    if known != before {
        let saved = json::save_private(&file, &known);
        saved.with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(result)
}

/// Lets a run that is resumed go on without what it has stopped for. Blocking.
pub fn waive_refusals(run: &RunFacts) -> Result<()> {
    update(run, |known| known.harmless.append(&mut known.reported))
}

impl Runner {
    /// Remembers what a step was refused, and returns a notice for each host that is new. Blocking.
    pub(super) fn record_refusals(&self, result: &StepResult) -> Result<Vec<String>> {
        if result.refusals.is_empty() {
            return Ok(Vec::new());
        }
        // A command has no message. An agent that has finished may still have failed.
        let has_passed =
            matches!(&result.ending, StepEnding::Finished { message } if message.is_empty());
        update(&self.run, |known| {
            let mut notices = Vec::new();
            for refusal in &result.refusals {
                if has_passed && known.harmless.len() < MAX_KNOWN {
                    known.harmless.insert(refusal.clone());
                }
                if let SandboxRefusal::Host(host) = refusal
                    && known.hosts.len() < MAX_KNOWN
                    && known.hosts.insert(host.clone())
                {
                    notices.push(SandboxRefusal::explain(std::slice::from_ref(refusal)));
                }
            }
            notices
        })
    }

    /// Returns the error that stops the run, if `refusals` may be why a step has failed. `failure` says how it did.
    pub async fn blame_sandbox(
        &self,
        mut refusals: Vec<SandboxRefusal>,
        failure: &str,
    ) -> Result<Option<SetupError>> {
        if refusals.is_empty() {
            return Ok(None);
        }
        let run = self.run.clone();
        let new = blocking(move || {
            update(&run, |known| {
                refusals.retain(|refusal| !known.harmless.contains(refusal));
                known.reported.extend(refusals.iter().cloned());
                refusals
            })
        });
        let new = new.await?;
        let is_known_harmless = new.is_empty();
        let is_setups = Failure::Refused { is_known_harmless }.owner() == FailureOwner::Setup;
        Ok(is_setups.then(|| {
            let why = SandboxRefusal::explain(&new);
            SetupError(format!(
                "{failure}, and {why}. Then resume; if you allow nothing, the run goes on without it"
            ))
        }))
    }
}
