//! The part of `ralph doctor` that checks the fleet.

use anyhow::Result;
use ralph_git::Repo;
use ralph_model::Settings;

use super::Checkup;
use crate::render;

impl Checkup<'_> {
    pub async fn fleet(&mut self, settings: &Settings) -> Result<()> {
        let Some(fleet) = &settings.fleet else {
            return Ok(());
        };
        let project = self.root.to_owned();
        let obstacle = self
            .client
            .blocking(move |client| Ok(Repo::open(&project, &client.env)?.why_it_cannot_travel()?));
        // A project that is no repository is reported already.
        if let Ok(Some(why)) = obstacle.await {
            self.problem("fleet", &format!("this project cannot run on one: {why}"));
        }
        let workers =
            match ralph_fleet::check(fleet, self.root, &self.client.env_with_keys().await?).await {
                Ok(workers) => workers,
                Err(error) => {
                    self.check("fleet", Err(error));
                    return Ok(());
                }
            };
        self.ok(
            "fleet",
            &format!(
                "Temporal at {}, and the exchange {}",
                fleet.temporal, fleet.exchange
            ),
        );
        for worker in &workers {
            let finding = format!("{}: {}", worker.name, render::fleet::worker(worker));
            match worker.fits() {
                true => self.ok("worker", &finding),
                false => self.warn("worker", &finding),
            }
        }
        if let Some(why) = ralph_fleet::why_none_fits(&workers, &fleet.temporal) {
            self.problem("worker", &why);
        }
        Ok(())
    }
}
