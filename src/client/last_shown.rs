//! Which of a run's questions or plans a terminal last showed.
//!
//! Someone on the page or in chat may answer or have the plan revised meanwhile, and `ralph approve` is then about a
//! plan that its user has not seen.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result};
use ralph_files::json;
use ralph_model::status::RunStatus;
use ralph_model::subject::VoteSubject;

use super::Client;
use crate::output;

impl Client {
    /// Records that the questions or plans of these runs are being shown.
    pub async fn note_shown(&self, runs: &[RunStatus]) {
        for run in runs.iter().filter(|run| run.state.needs_a_person()) {
            let file = self.shown_file(run);
            let seq = run.seq;
            let noted = self.blocking(move |_| {
                file.parent().map_or(Ok(()), fs::create_dir_all)?;
                Ok(json::save_private(&file, &seq)?)
            });
            if let Err(error) = noted.await {
                output::warning(format!(
                    "cannot note that the plan of run {} was shown: {error:#}",
                    run.id
                ));
            }
        }
    }

    /// Returns the run as a terminal last showed it, or else as it is now.
    pub async fn last_shown(&self, run: &RunStatus) -> Result<VoteSubject> {
        let file = self.shown_file(run);
        let seq = run.seq;
        self.blocking(move |_| match json::load(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(seq),
            shown => shown.with_context(|| {
                format!(
                    "cannot read {}; `ralph status` writes it again",
                    file.display()
                )
            }),
        })
        .await
        .map(VoteSubject::at)
    }

    /// Forgets what was shown, once the user has responded and so expects a new plan.
    pub async fn forget_shown(&self, run: &RunStatus) -> Result<()> {
        let file = self.shown_file(run);
        self.blocking(move |_| match fs::remove_file(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", file.display())),
        })
        .await
    }

    /// Returns the digest of the files that `run` has up for approval, as they are now.
    pub async fn plan_digest(&self, run: &RunStatus) -> Result<Option<u64>> {
        let run = run.clone();
        self.blocking(move |_| Ok(ralph_executor::plan_digest(&run)))
            .await
    }

    fn shown_file(&self, run: &RunStatus) -> PathBuf {
        self.home.run(&run.id).join("shown.json")
    }
}
