//! What the committee or the operator can do to a run.
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumDiscriminants, IntoStaticStr, VariantArray};

use crate::subject::VoteSubject;
use crate::{AttemptId, LaneId, Member, Oid, StoryId, VoteId, text};

/// An action with its arguments. [`Action`] is derived from it, and has the same variants without them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[derive(EnumDiscriminants)]
#[strum_discriminants(
    name(Action),
    derive(Serialize, Deserialize, Display, IntoStaticStr, VariantArray),
    serde(rename_all = "snake_case"),
    strum(serialize_all = "snake_case")
)]
pub enum Power {
    Pause {
        review_at: Option<Timestamp>,
    },
    Resume {
        retry: Option<StoryId>,
    },
    Kill,
    Stop,
    Rollback {
        to: RollbackTarget,
    },
    Repair {
        instructions: String,
    },
    Drop {
        story: StoryId,
        criterion: Option<String>,
    },
    Restart,
    /// Reopens a blocked story with its draft. The order's reason is the answer.
    Answer {
        story: StoryId,
    },
    /// Takes a story's work that was held over its tests, if the gates pass.
    Accept {
        story: StoryId,
    },
    /// A person's guidance, as the vote log lists it. No order has it.
    Guide {
        story: Option<StoryId>,
    },
}

impl Action {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Whether the committee can vote for it. The others are a person's alone.
    pub fn is_votable(self) -> bool {
        !matches!(self, Self::Answer | Self::Accept | Self::Guide)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What members are told that the action does.
    pub fn summary(self) -> &'static str {
        match self {
            Self::Pause => "Freezes the run until it is looked at again",
            Self::Resume => "Lifts a pause that the committee voted for",
            Self::Kill => "Ends the current attempt; a fresh agent goes on from its files",
            Self::Stop => "Ends the run until the owner is back",
            Self::Rollback => "Undoes the current attempt, or all that came after the story `to`",
            Self::Repair => "Has an agent follow `instructions` before the next story",
            Self::Drop => "Gives up `story`, and reverts it if it was done",
            Self::Restart => "Kills a wedged executor, and starts it again",
            Self::Answer => "Reopens a blocked story with the owner's answer",
            Self::Accept => "Takes work that was held over its tests",
            Self::Guide => "Tells the next turns something",
        }
    }
}

impl Power {
    /// Makes the power that a proposal asks for, or says which argument is missing.
    pub fn new(action: Action, args: &PowerArgs) -> Result<Self, String> {
        let PowerArgs {
            story,
            retry,
            to,
            instructions,
        } = args.clone();
        Ok(match action {
            // The committee says when its own pause is reviewed; an operator's never is.
            Action::Pause => Self::Pause { review_at: None },
            Action::Resume => Self::Resume { retry },
            Action::Kill => Self::Kill,
            Action::Stop => Self::Stop,
            Action::Rollback => Self::Rollback {
                to: to.map_or(RollbackTarget::Attempt, RollbackTarget::Checkpoint),
            },
            Action::Repair => Self::Repair { instructions },
            // A proposal drops a whole story. Only a plan review or an override names one criterion.
            Action::Drop => Self::Drop {
                story: story.ok_or("it names no story")?,
                criterion: None,
            },
            Action::Restart => Self::Restart,
            Action::Answer | Action::Accept | Action::Guide => {
                return Err(format!(
                    "there is no vote on it: only a person can `ralph {action}`"
                ));
            }
        })
    }

    pub fn action(&self) -> Action {
        self.into()
    }

    /// Whether it makes a run that has ended go on.
    pub fn continues_run(&self) -> bool {
        matches!(
            self,
            Self::Resume { .. } | Self::Answer { .. } | Self::Accept { .. }
        )
    }

    /// Whether it acts on one attempt, and so must name it.
    pub fn needs_attempt(&self) -> bool {
        matches!(
            self,
            Self::Kill
                | Self::Rollback {
                    to: RollbackTarget::Attempt
                }
        )
    }

    /// The story that it acts on, if it names one.
    pub fn story(&self) -> Option<&StoryId> {
        match self {
            Self::Drop { story, .. } | Self::Answer { story } | Self::Accept { story } => {
                Some(story)
            }
            Self::Resume { retry: story } | Self::Guide { story } => story.as_ref(),
            Self::Pause { .. }
            | Self::Kill
            | Self::Stop
            | Self::Rollback { .. }
            | Self::Repair { .. }
            | Self::Restart => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RollbackTarget {
    /// Undo the attempt in flight.
    Attempt,
    /// A story's id, else a commit.
    Checkpoint(String),
    /// Take back what this rollback or drop did. Only a person can ask for it.
    Before(VoteId),
}

/// The arguments that came with a proposal, of which each action takes those that it needs.
#[derive(Clone, Debug, Default)]
pub struct PowerArgs {
    pub story: Option<StoryId>,
    /// A blocked or dropped story to reopen.
    pub retry: Option<StoryId>,
    pub to: Option<String>,
    pub instructions: String,
}

impl FromStr for Action {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        text::parse_name(name, Self::ALL, "action")
    }
}

/// Who ordered something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    #[display("{user}")]
    Operator { user: String },
    #[display("the committee")]
    Committee,
    /// One member, who may give guidance but holds no power.
    Member(Member),
    /// The executor, which pauses a run that it cannot write for.
    #[display("the executor")]
    Executor,
}

impl Authority {
    /// The operator `user`, with how they reached Ralph unless that was by a command.
    pub fn operator(user: &str, via: Option<&str>) -> Self {
        let user = via.map_or(user.to_owned(), |via| format!("{user} ({via})"));
        Self::Operator { user }
    }
}

/// A power that the executor has accepted and will carry out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub id: VoteId,
    pub power: Power,
    pub attempt: Option<AttemptId>,
    pub by: Authority,
    pub reason: String,
    /// `None` for an order that is meant for the run however it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<VoteSubject>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<ResponseKind>,
}

/// What a person gave a planner, in resuming its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ResponseKind {
    Answer,
    Revise,
    Approve,
}

impl Order {
    /// Who gave it, and why: `by pat (too slow)`.
    pub fn signature(&self) -> String {
        match self.reason.as_str() {
            "" => format!("by {}", self.by),
            reason => format!("by {} ({reason})", self.by),
        }
    }
}

/// The result of checking an order that can be carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrderCheck {
    /// The tip of the branch as the journal had it. Once that moves, the order is checked again.
    pub base: Option<Oid>,
    pub scope: OrderScope,
    /// The commit that a rollback goes to.
    pub target: Option<Oid>,
    /// The tree that the gates have passed for it.
    pub passed: Option<Oid>,
}

/// The part of a run that an order needs exclusive use of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderScope {
    /// The checkout, to run the gates in. It is then checked again.
    Trial,
    /// One lane's uncommitted files.
    Lane(LaneId),
    /// The tip of the branch. Work in flight goes on from its files.
    Branch,
    /// The branch and every lane. Work in flight is saved and given up.
    Run,
}

/// What carrying out an order did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub done: String,
    /// The shell command that takes it back, if one can.
    pub undo: Option<String>,
}
