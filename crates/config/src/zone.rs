//! The user's time zone.

use jiff::tz::TimeZone;
use ralph_model::Env;
use ralph_model::text::shown;

use crate::error::{Error, Result};

/// Returns the zone that `TZ` names in `env`, else the system's, else UTC. This process's own `TZ` does not count,
/// since a daemon's may differ from its caller's. Blocking.
pub fn zone(env: &Env) -> Result<TimeZone> {
    let named = env.get("TZ");
    let found = TimeZone::try_system_with_tz_env(named.map(str::as_bytes));
    match (found, named) {
        (Ok(zone), _) => Ok(zone),
        (Err(_), None) => Ok(TimeZone::UTC),
        (Err(_), Some(name)) => Err(Error::new(format!(
            "TZ is {}, which is no time zone that this machine knows; set it to one such as `Europe/Berlin`, or \
             unset it",
            shown(name)
        ))),
    }
}
