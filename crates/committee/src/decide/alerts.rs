//! The reasons for which a vote is called. Each is a file that implements [`Alert`], and a line below.

use std::time::Duration;

use jiff::Timestamp;
use ralph_model::power::Power;
use ralph_model::subject::VoteSubject;
use ralph_model::vote::Choice;
use ralph_model::{AttemptId, StepId};
use serde::{Deserialize, Serialize};

use super::readings::{Disk, Measurement, Reading};
use super::run_view::RunView;
use crate::time::Jump;

mod blocked_stories;
mod full_disk;
mod growing_plan;
mod held_attempt;
mod pause_review;
mod requested_action;
mod silent_executor;
mod stall;
mod tool_loop;

pub use requested_action::RequestedAction;

macro_rules! causes {
    ($($(#[$pin:meta])* $module:ident::$name:ident),* $(,)?) => {
        /// Why a vote was called. It is stored with the vote.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Cause { $($(#[$pin])* $name($module::$name)),* }

        impl Cause {
            /// Every alert that the facts bear out.
            pub fn raised(facts: &Facts) -> Vec<Self> {
                let mut raised = Vec::new();
                $(raised.extend($module::$name::raise(facts).into_iter().map(Self::$name));)*
                raised
            }

            pub fn alert(&self) -> &dyn Alert {
                match self { $(Self::$name(alert) => alert),* }
            }

            pub fn alert_mut(&mut self) -> &mut dyn Alert {
                match self { $(Self::$name(alert) => alert),* }
            }
        }
    };
}

causes![
    blocked_stories::BlockedStories,
    #[serde(rename = "claim")]
    requested_action::RequestedAction,
    full_disk::FullDisk,
    growing_plan::GrowingPlan,
    held_attempt::Held,
    pause_review::PauseReview,
    silent_executor::Silence,
    stall::Stall,
    tool_loop::ToolLoop,
];

pub trait Alert {
    fn raise(facts: &Facts) -> Vec<Self>
    where
        Self: Sized;

    /// What the vote log calls it.
    fn trigger(&self) -> &'static str;

    /// The attempt that it is about, if it is about one.
    fn attempt(&self) -> Option<AttemptId> {
        None
    }

    /// What the members are shown. The vote is withdrawn if that changes, and its outcome applies to nothing else.
    fn subject(&self, view: &RunView) -> VoteSubject {
        view.subject(self.attempt())
    }

    fn remedy(&self, facts: &Facts) -> Remedy;

    /// Why the question no longer needs an answer, if that is so.
    fn cleared(&self, facts: &Facts) -> Option<&'static str>;

    /// The ballot of a member who goes by rule, on fresh measurements in which the cause has not cleared.
    fn rule_ballot(&self, facts: &Facts) -> (Choice, String);

    /// Moves the times that it holds with the clock.
    fn shift(&mut self, _: Jump) {}

    /// How long it keeps quiet after its first vote. Each further vote doubles that, up to a point.
    fn back_off(&self, view: &RunView) -> Duration {
        view.settings.stall
    }

    /// Whether a member whose agent is out waits for it rather than go by rule.
    fn waits_for_agents(&self) -> bool {
        false
    }

    /// Whether no measurement can show that a pause for it may be lifted.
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

/// All that an alert may go by.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub now: Timestamp,
    pub view: &'a RunView,
    pub measurement: Option<&'a Measurement>,
    /// How long the executor has been silent, if that is too long and this is the run that asks.
    pub silent_for: Option<Duration>,
    /// Whether the last voted pause was somebody's judgement rather than a watcher's measurement.
    pub paused_on_judgement: bool,
}

impl<'a> Facts<'a> {
    /// The latest reading of a turn, and when it was taken.
    pub fn reading(&self, turn: StepId) -> Option<(Timestamp, &'a Reading)> {
        let measurement = self.measurement?;
        Some((measurement.at, measurement.turns.as_ref()?.get(&turn)?))
    }

    pub fn disk(&self) -> Option<Disk> {
        self.measurement?.disk
    }
}
