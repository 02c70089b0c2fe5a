//! Reading runs' histories, with their secrets masked, since an earlier release stored text as it came.

use std::collections::HashMap;

use anyhow::Result;
use ralph_model::RunId;
use ralph_model::mask::Mask;
use ralph_model::status::RunStatus;

use super::Client;
use crate::report::RunHistory;

impl Client {
    /// Returns each run's history, and the mask for whatever else is shown of those runs.
    pub async fn histories(
        &self,
        runs: &[RunStatus],
    ) -> Result<(HashMap<RunId, RunHistory>, Mask)> {
        let mut secrets = self
            .blocking(|client| Ok(client.home.secrets(&client.env)))
            .await?;
        let mut mask = Mask::from_iter(secrets.clone());
        let mut histories = HashMap::<_, RunHistory>::new();
        self.replay_all(runs, 0, |record| {
            for secret in record.event.secrets() {
                if !secrets.contains(&secret) {
                    secrets.push(secret);
                    mask = Mask::from_iter(secrets.clone());
                }
            }
            let history = histories.entry(record.run.clone()).or_default();
            history.apply(&mask.record(record));
        })
        .await?;
        Ok((histories, mask))
    }

    pub async fn history(&self, run: &RunStatus) -> Result<RunHistory> {
        Ok(self.masked_with_history(run).await?.1)
    }

    /// Returns the run with its secrets masked, and its history.
    pub async fn masked_with_history(&self, run: &RunStatus) -> Result<(RunStatus, RunHistory)> {
        let (mut histories, mask) = self.histories(std::slice::from_ref(run)).await?;
        let history = histories.remove(&run.id).unwrap_or_default();
        Ok((mask.record(run.clone()), history))
    }
}
