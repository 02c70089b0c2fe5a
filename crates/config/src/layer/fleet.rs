//! What one source says about the fleet. The highest source that has one counts, whole.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ralph_model::Env;
use ralph_model::fleet::{FleetSettings, ServerAddress};
use ralph_model::sandbox::place;

use crate::error::{Placed, Result};

#[derive(Clone, Debug)]
pub struct FleetConfig {
    pub temporal: ServerAddress,
    /// As it was written.
    pub exchange: Placed<String>,
    pub lost_after: Option<Duration>,
}

impl FleetConfig {
    pub fn settings(self, root: &Path, env: &Env) -> Result<FleetSettings> {
        let Placed { value, place: at } = self.exchange;
        // As for git, a colon before the first slash makes it an address.
        let is_address = value
            .split('/')
            .next()
            .is_some_and(|start| start.contains(':'));
        let exchange = match is_address {
            true => value,
            false => {
                let unset = "`fleet.exchange` has a variable that is not set to a full path; write the path out";
                let path = place(&value, env).ok_or_else(|| at.error(unset))?;
                let path: PathBuf = root.join(path).components().collect();
                path.to_string_lossy().into_owned()
            }
        };
        Ok(FleetSettings {
            temporal: self.temporal,
            exchange,
            lost_after: self.lost_after.unwrap_or(FleetSettings::DEFAULT_LOST_AFTER),
        })
    }
}
