//! Whose fault a failed turn was, and when to try again.
//!
//! The evidence is whether a model answered, and what the agent reported: its structured fields first, and its
//! wording only where that is its own error. An error that is not understood needs no entry anywhere, since a turn
//! that no model answered is an outage whatever it says.

mod error_phrases;
mod evidence;
pub mod file_changes;
pub mod regexes;
mod reset_time;
mod retry;

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use ralph_model::failure::{Failure, FailureOwner, ReportedCause};
use ralph_model::step::StepEnding;
use ralph_model::text;
use ralph_model::turn::{Outage, OutageKind};
use serde_json::Value;

pub use self::evidence::{ApparentEnding, Evidence};
pub use self::reset_time::from_epoch;
pub use self::retry::retry_at;

/// A stated wait up to this long is what backing off does anyway.
const SHORT_WAIT: SignedDuration = SignedDuration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    UsageLimit,
    Transient,
    NeedsPerson,
    /// The same turn would fail the same way at any other time.
    Work,
}

impl Cause {
    /// Returns the meaning of an agent's or a provider's error code, in any letter case.
    ///
    /// Codes for a rate limit have none: they are used for a second's wait and for a week's.
    pub fn of_code(code: &str) -> Option<Self> {
        Some(match code.replace('_', "").to_ascii_lowercase().as_str() {
            "usagelimitreached" | "usagelimitexceeded" | "terminalquotaerror" => Self::UsageLimit,
            "overloaded"
            | "overloadederror"
            | "serveroverloaded"
            | "servererror"
            | "internalservererror"
            | "requesttimeout" => Self::Transient,
            "nocredential"
            | "authenticationfailed"
            | "authenticationerror"
            | "unauthorized"
            | "billingerror"
            | "accountonhold"
            | "verificationrequired"
            | "oauthorgnotallowed"
            | "orgdisabledcredential"
            | "cloudcredentialerror"
            | "insufficientquota"
            | "modelnotfound"
            | "providerautherror"
            | "providermodelnotfounderror"
            | "fatalauthenticationerror" => Self::NeedsPerson,
            "maxturns"
            | "prompttoolong"
            | "blockinglimit"
            | "contextlengthexceeded"
            | "maxoutputtokens"
            | "contextwindowexceeded"
            | "contextoverflowerror"
            | "fatalturnlimitederror" => Self::Work,
            _ => return None,
        })
    }

    /// Returns the meaning of the first known code among these `keys` of `error`.
    pub fn in_fields(error: &Value, keys: &[&str]) -> Option<Self> {
        keys.iter()
            .find_map(|key| Self::of_code(error[key].as_str()?))
    }
}

/// What an agent reported about its own failure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentError {
    pub message: String,
    pub cause: Option<Cause>,
    /// The provider's HTTP status.
    pub status: Option<u16>,
    pub resets_at: Option<Timestamp>,
    pub retry_after: Option<Duration>,
}

impl AgentError {
    pub fn new(message: &str) -> Self {
        Self {
            message: text::head(message.trim(), 4096).into_owned(),
            ..Self::default()
        }
    }

    pub fn of(cause: Cause, message: &str) -> Self {
        Self {
            cause: Some(cause),
            ..Self::new(message)
        }
    }

    /// Returns how the turn ends. `answered` is whether a model did. A time of day that names no zone is taken to be in `zone`.
    pub fn classify(&self, answered: bool, now: Timestamp, zone: &TimeZone) -> StepEnding {
        let cause = self.cause.or_else(|| self.likely_cause());
        self.ending(cause, answered, now, zone)
    }

    fn ending(
        &self,
        cause: Option<Cause>,
        answered: bool,
        now: Timestamp,
        zone: &TimeZone,
    ) -> StepEnding {
        let message = text::line(&self.message, 600);
        let reported = cause.map(|cause| match cause {
            Cause::Work => ReportedCause::Request,
            _ => ReportedCause::Service,
        });
        if (Failure::Turn { reported, answered }).owner() == FailureOwner::Work {
            return StepEnding::failed(message);
        }
        let resets_at = self
            .resets_at
            .or_else(|| now.checked_add(self.retry_after?).ok())
            .or_else(|| reset_time::stated_in(&self.message, now, zone));
        let long_wait = resets_at.is_some_and(|reset| now.duration_until(reset) > SHORT_WAIT);
        let kind = match cause {
            Some(Cause::Transient) if !long_wait => OutageKind::Transient,
            Some(Cause::Transient | Cause::UsageLimit) => OutageKind::UsageLimit { resets_at },
            _ => OutageKind::NeedsPerson,
        };
        StepEnding::Out(Outage { kind, message })
    }

    fn likely_cause(&self) -> Option<Cause> {
        let status = self
            .status
            .or_else(|| error_phrases::status_in(&self.message));
        match (status, error_phrases::cause_of(&self.message)) {
            (Some(401), _) => Some(Cause::NeedsPerson),
            (Some(413), _) | (Some(400 | 422), Some(Cause::Work)) => Some(Cause::Work),
            (Some(408 | 500..), _) => Some(Cause::Transient),
            // Providers send limits and unpaid bills under any of these.
            (Some(400..=403 | 429), cause @ Some(Cause::UsageLimit | Cause::NeedsPerson)) => cause,
            (Some(402..=404 | 407), _) => Some(Cause::NeedsPerson),
            (Some(429), _) => Some(Cause::Transient),
            (None, cause) => cause,
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests;
