//! The reasons to open a vote. Each is a type that implements [`Alert`], and a variant of [`Cause`].

mod blocked_stories;
mod full_disk;
mod growing_plan;
mod held_attempt;
mod pause_review;
mod requested_action;
mod silent_executor;
mod stall;
mod tool_loop;

use std::time::Duration;

use jiff::Timestamp;
use ralph_model::power::Power;
use ralph_model::reply::BallotReply;
use ralph_model::subject::VoteSubject;

use ralph_model::{AttemptId, StepId};
use serde::{Deserialize, Serialize};

use self::blocked_stories::BlockedStories;
use self::full_disk::FullDisk;
use self::growing_plan::GrowingPlan;
use self::held_attempt::Held;
use self::pause_review::PauseReview;
pub use self::requested_action::RequestedAction;
use self::silent_executor::Silence;
use self::stall::Stall;
use self::tool_loop::ToolLoop;
use super::readings::{Disk, Measurement, Reading};
use super::run_view::RunView;
use crate::time::Jump;

/// Why a vote was opened. It is stored with the vote, under its variant's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    BlockedStories(BlockedStories),
    FullDisk(FullDisk),
    GrowingPlan(GrowingPlan),
    Held(Held),
    PauseReview(PauseReview),
    #[serde(rename = "claim")]
    Requested(RequestedAction),
    Silence(Silence),
    Stall(Stall),
    ToolLoop(ToolLoop),
}

impl Cause {
    /// Returns every alert that the facts support: the candidates that have not cleared.
    pub fn detect(facts: &Facts) -> Vec<Self> {
        let mut causes = vec![Self::BlockedStories(BlockedStories)];
        causes.extend(facts.disk().map(|_| Self::FullDisk(FullDisk)));
        causes.push(Self::GrowingPlan(GrowingPlan));
        causes.extend(Held::candidates(facts).map(Self::Held));
        causes.extend(PauseReview::candidate(facts).map(Self::PauseReview));
        causes.push(Self::Silence(Silence));
        causes.extend(Stall::candidates(facts).map(Self::Stall));
        causes.extend(ToolLoop::candidates(facts).map(Self::ToolLoop));
        causes.retain(|cause| cause.alert().why_cleared(facts).is_none());
        causes
    }

    pub fn alert(&self) -> &dyn Alert {
        match self {
            Self::BlockedStories(alert) => alert,
            Self::FullDisk(alert) => alert,
            Self::GrowingPlan(alert) => alert,
            Self::Held(alert) => alert,
            Self::PauseReview(alert) => alert,
            Self::Requested(alert) => alert,
            Self::Silence(alert) => alert,
            Self::Stall(alert) => alert,
            Self::ToolLoop(alert) => alert,
        }
    }

    /// Moves the times that the alert holds, if it holds any, with a jump of the clock.
    pub fn shift(&mut self, jump: Jump) {
        match self {
            Self::PauseReview(alert) => jump.shift_due(&mut alert.review_at),
            Self::Stall(alert) => jump.shift(&mut alert.quiet_since),
            Self::ToolLoop(alert) => alert.repeat.shift(jump),
            _ => {}
        }
    }
}

pub trait Alert {
    /// Returns the alert's name in the vote log.
    fn trigger(&self) -> &'static str;

    /// Returns the attempt that the alert is about, if there is one.
    fn attempt(&self) -> Option<AttemptId> {
        None
    }

    /// Returns what the members are shown. The vote is withdrawn if that changes, and applies to nothing else.
    fn subject(&self, view: &RunView) -> VoteSubject {
        view.subject(self.attempt())
    }

    /// Returns what to put to the vote.
    fn remedy(&self, facts: &Facts) -> Remedy;

    /// Returns why the vote is no longer needed, if it is not.
    fn why_cleared(&self, facts: &Facts) -> Option<&'static str>;

    /// Returns the ballot by rule. The run has been measured again, and the alert has not cleared.
    fn rule_ballot(&self, facts: &Facts) -> BallotReply;

    /// Returns how long the alert is suppressed after a vote. Each failed vote doubles that, up to a limit.
    fn back_off(&self, view: &RunView) -> Duration {
        view.settings.stall
    }

    /// Returns whether a member waits out an outage of its agent, instead of voting by rule.
    fn waits_for_agents(&self) -> bool {
        false
    }

    /// Returns whether no measurement can show that a pause for this alert may be lifted.
    fn needs_judgement(&self) -> bool {
        false
    }
}

/// What an alert puts to the vote.
pub struct Remedy {
    pub power: Power,
    pub reason: String,
    /// A JSON object.
    pub evidence: serde_json::Value,
}

/// Everything that an alert may be based on.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub now: Timestamp,
    pub view: &'a RunView,
    pub measurement: Option<&'a Measurement>,
    /// How long the executor has been silent, if that is too long and this run votes on it.
    pub silent_for: Option<Duration>,
    /// Whether the last voted pause rested on judgement rather than on a measurement.
    pub paused_on_judgement: bool,
}

impl<'a> Facts<'a> {
    /// Returns when the latest reading of `turn` was taken, and the reading.
    pub fn reading(&self, turn: StepId) -> Option<(Timestamp, &'a Reading)> {
        let measurement = self.measurement?;
        Some((measurement.at, measurement.turns.as_ref()?.get(&turn)?))
    }

    /// Returns the fuller disk as it was last measured.
    pub fn disk(&self) -> Option<Disk> {
        self.measurement?.disk
    }
}
