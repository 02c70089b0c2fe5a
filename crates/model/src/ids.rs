//! Names for things, each a type of its own so that one cannot stand in for another.
use std::str::FromStr;

use derive_more::{Display, From};
use serde::{Deserialize, Serialize};

use crate::text;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(Display, From)]
        #[serde(transparent)]
        #[from(String, &str)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }
    };
}

macro_rules! number_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(Display)]
        #[serde(transparent)]
        pub struct $name(pub u64);
    };
}

text_id!(
    /// One run.
    RunId
);
text_id!(
    /// A story, as its task file names it. It may hold any characters: see [`crate::text::slug`].
    StoryId
);
text_id!(
    /// A vote or an operator's override.
    VoteId
);
text_id!(
    /// An item of the queue, or a pull request that it follows.
    ItemId
);
text_id!(
    /// A git commit or tree.
    Oid
);
number_id!(
    /// One working turn with its verification: the sequence number of the record that began it.
    AttemptId
);
number_id!(
    /// One turn, gate run or commit: the sequence number of the record that started it.
    StepId
);
number_id!(
    /// One piece of guidance: the sequence number of the record that gave it.
    GuidanceId
);
number_id!(
    /// A working tree in which one piece of work goes on at a time.
    LaneId
);

impl Oid {
    /// The abbreviation that people are shown.
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

impl VoteId {
    /// Makes an id from the high bits of a random number.
    pub fn from_random(bits: u64) -> Self {
        Self(format!("v-{:010x}", bits >> 24))
    }
}

impl LaneId {
    /// The run's own checkout.
    pub const CHECKOUT: Self = Self(0);
}

/// A member of the committee. A ballot that names any other member does not parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Member {
    Alpha,
    Beta,
    Gamma,
}

impl Member {
    pub const ALL: [Self; 3] = [Self::Alpha, Self::Beta, Self::Gamma];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Member {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        text::parse_name(name, &Self::ALL, "member")
    }
}
