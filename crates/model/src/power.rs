//! What the committee or the operator can do to a run.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::subject::VoteSubject;
use crate::{AttemptId, LaneId, Member, Oid, StoryId, VoteId};

/// Hands the macro `$make` a row for each power: its module and type in `ralph-executor`'s `decide::powers`,
/// its [`Particulars`], and what members are told that it does.
#[macro_export]
macro_rules! powers {
    ($make:ident) => {
        $make! {
            pause::Pause { review_at: Option<Timestamp> } => "Freezes the run until it is looked at again";
            resume::Resume { retry: Option<StoryId> } => "Lifts a pause that the committee voted for";
            kill::Kill => "Ends the current attempt; a fresh agent goes on from its files";
            stop::Stop => "Ends the run until the owner is back";
            rollback::Rollback { to: Target } => "Undoes the current attempt, or all that came after the story `to`";
            repair::Repair { instructions: String } => "Has an agent follow `instructions` before the next story";
            drop::Drop { story: StoryId, criterion: Option<String> } => "Gives up `story`, and reverts it if it was done";
            restart::Restart => "Kills a wedged executor, and starts it again";
        }
    };
}

macro_rules! vocabulary {
    ($($name:ident::$variant:ident $({ $($field:ident: $type:ty),* })? => $summary:literal;)*) => {
        /// An [`Action`] with its particulars.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "action", rename_all = "snake_case")]
        pub enum Power {
            $(#[doc = $summary] $variant $({ $($field: $type),* })?),*
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Action {
            $($variant),*
        }

        impl Power {
            /// `action` with what it needs of `given`, or what is missing.
            pub fn new(action: Action, given: &Particulars) -> Result<Self, String> {
                Ok(match action {
                    $(Action::$variant => Self::$variant $({ $($field: given.$field()?),* })?),*
                })
            }

            pub fn action(&self) -> Action {
                match self {
                    $(Self::$variant { .. } => Action::$variant),*
                }
            }
        }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($name)),*
                }
            }

            pub fn summary(self) -> &'static str {
                match self {
                    $(Self::$variant => $summary),*
                }
            }
        }
    };
}

powers!(vocabulary);

impl Power {
    /// Whether it acts on one attempt, and so must name it.
    pub fn needs_attempt(&self) -> bool {
        matches!(
            self,
            Self::Kill
                | Self::Rollback {
                    to: Target::Attempt
                }
        )
    }

    /// The story that it acts on, if it names one.
    pub fn story(&self) -> Option<&StoryId> {
        match self {
            Self::Drop { story, .. } | Self::Resume { retry: Some(story) } => Some(story),
            Self::Resume { retry: None }
            | Self::Pause { .. }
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
pub enum Target {
    /// Undo the attempt in flight.
    Attempt,
    /// A story's id, else a commit.
    Checkpoint(String),
    /// Take back what this rollback or drop did. Only a person can ask for it.
    Before(VoteId),
}

/// What came with a proposal. Each field of a power is read by the method of its name.
#[derive(Clone, Debug, Default)]
pub struct Particulars {
    pub story: Option<StoryId>,
    /// A blocked or dropped story to reopen.
    pub retry: Option<StoryId>,
    pub to: Option<String>,
    pub instructions: String,
}

impl Particulars {
    /// The committee says when its own pause is looked at again; an operator's never is.
    fn review_at(&self) -> Result<Option<Timestamp>, String> {
        Ok(None)
    }

    fn retry(&self) -> Result<Option<StoryId>, String> {
        Ok(self.retry.clone())
    }

    fn to(&self) -> Result<Target, String> {
        Ok(self.to.clone().map_or(Target::Attempt, Target::Checkpoint))
    }

    fn instructions(&self) -> Result<String, String> {
        Ok(self.instructions.clone())
    }

    fn story(&self) -> Result<StoryId, String> {
        self.story
            .clone()
            .ok_or_else(|| "it names no story".to_owned())
    }

    /// A proposal drops a whole story. Only a plan review or an override names one criterion.
    fn criterion(&self) -> Result<Option<String>, String> {
        Ok(None)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Action {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .iter()
            .copied()
            .find(|action| action.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let names: Vec<_> = Self::ALL.iter().map(|action| action.name()).collect();
                format!("`{name}` is no action; they are {}", names.join(", "))
            })
    }
}

/// On whose word something is done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    Operator {
        user: String,
    },
    Committee,
    /// One member, who may give guidance but holds no power.
    Member(Member),
    /// The executor, which pauses a run that it cannot write for.
    Executor,
}

impl fmt::Display for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator { user } => f.write_str(user),
            Self::Committee => f.write_str("the committee"),
            Self::Member(member) => member.fmt(f),
            Self::Executor => f.write_str("the executor"),
        }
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<VoteSubject>,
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

/// What a check has found of an order that can be carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clearance {
    /// The tip of the branch as the journal had it. Once that moves, the order is checked again.
    pub base: Option<Oid>,
    pub scope: Scope,
    /// The commit that a rollback goes to.
    pub target: Option<Oid>,
    /// The tree that the gates have passed for it.
    pub passed: Option<Oid>,
}

/// How much of a run an order needs to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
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
