//! Keeps a run's way to its fleet between jobs.

use std::sync::{Arc, Mutex};

use ralph_fleet::{Fleet, Project};
use ralph_model::Env;

use super::context::RunFacts;
use crate::lock;

#[derive(Clone, Default)]
pub struct FleetLink(Arc<Mutex<Option<Arc<Fleet>>>>);

impl FleetLink {
    /// Returns the fleet of `run`, if it has one. It is reached afresh if the settings or the keys in `env` have changed.
    pub fn get(&self, run: &RunFacts, env: &Env) -> Option<Arc<Fleet>> {
        let settings = run.settings.fleet.as_ref()?;
        let mut known = lock(&self.0);
        known.take_if(|it| it.settings != *settings || it.env != *env);
        let new = || {
            let project = Project {
                dir: run.origin.project.clone(),
                base_branch: run
                    .origin
                    .base
                    .clone()
                    .filter(|it| *it != run.origin.branch),
            };
            let scratch = run.home.parcels(&run.id);
            Fleet::new(
                settings.clone(),
                env.clone(),
                run.id.clone(),
                project,
                scratch,
            )
        };
        Some(known.get_or_insert_with(new).clone())
    }

    /// Returns the fleet that jobs have last been given.
    pub fn used(&self) -> Option<Arc<Fleet>> {
        lock(&self.0).clone()
    }
}
