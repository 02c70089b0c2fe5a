//! Asks the project's fleet for its workers.

use std::time::Duration;

use ralph_fleet::FleetStatus;

use super::Client;

const TIMEOUT: Duration = Duration::from_secs(2);

impl Client {
    /// Returns `None` unless the project's configuration has a fleet. Other commands report its mistakes.
    pub async fn fleet_status(&self) -> Option<FleetStatus> {
        // A step has none of what would let it in.
        if self.turn().is_some() {
            return None;
        }
        let root = self.project().await.ok()?;
        let settings =
            self.blocking(move |client| Ok(client.config(&root)?.fleet(&root, &client.env)?));
        let temporal = settings.await.ok()??.temporal;
        let env = self.env_with_keys().await.ok()?;
        let (workers, problem) =
            match tokio::time::timeout(TIMEOUT, ralph_fleet::workers(&temporal, &env)).await {
                Ok(Ok(workers)) => {
                    let problem = ralph_fleet::why_none_fits(&workers, &temporal);
                    (workers, problem)
                }
                Ok(Err(error)) => (Vec::new(), Some(error.to_string())),
                Err(_) => (
                    Vec::new(),
                    Some(format!("the Temporal server at {temporal} does not answer")),
                ),
            };
        Some(FleetStatus {
            temporal,
            workers,
            problem,
        })
    }
}
