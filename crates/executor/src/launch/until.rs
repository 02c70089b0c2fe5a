//! The instant of `limits.until`, when a run starts and when its configuration is read again.

use anyhow::{Error, Result, ensure};
use jiff::{Timestamp, ZonedDateTime};
use ralph_model::settings::Limits;
use ralph_model::{Env, text, when};

/// Why a run's configuration is read again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rereading {
    /// A person has asked the run to go on.
    Resume,
    Reload,
}

pub fn require_time_left(limits: &Limits, now: Timestamp) -> Result<()> {
    ensure!(
        !limits.has_until_passed(now),
        "limits.until is {}, which has passed; set it to a later time, or to `none`",
        text::shown(limits.until_as_written.as_deref().unwrap_or_default())
    );
    Ok(())
}

/// Gives `new` the instant of `old`, unless the words have changed or a person resumes the run after it. Blocking.
pub fn carry_until_over(old: &Limits, new: &mut Limits, why: Rereading, env: &Env) -> Result<()> {
    let now = Timestamp::now();
    let is_renewed = why == Rereading::Resume && old.has_until_passed(now);
    if new.until_as_written == old.until_as_written && !is_renewed {
        new.until = old.until;
    } else if let Some(written) = &new.until_as_written {
        let here = ZonedDateTime::new(now, ralph_config::zone(env)?);
        new.until = Some(when::parse(written, &here).map_err(Error::msg)?);
        require_time_left(new, now)?;
    }
    Ok(())
}
