//! What happens to finished work in the merge train.
//!
//! A guess is a tree that the branch will have if all the work ahead lands. Nothing that is found on a guess counts
//! until then, when it is recorded again as an ordinary rebase and run of the gates.

use serde::{Deserialize, Serialize};

use crate::Oid;
use crate::verify::GateRun;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TrainProgress {
    /// `behind` names the work that was last in the train, if any.
    Joined { behind: Option<String> },
    /// The work was put `on` a guess, and is now `tree` on top of the commit `base`.
    Placed { on: Guess, base: Oid, tree: Oid },
    /// The work does not fit `on` a guess. Its files were left as they were.
    Conflicted { on: Guess, files: Vec<String> },
    /// The gates ran on a guess.
    Gated(GatedTree),
    /// The work is off its guess, and is `tree` on top of the commit `base`, as it was when it joined.
    Left { base: Oid, tree: Oid },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guess {
    /// The tree or commit that first had its files. It stays the same when only Ralph's own files change.
    pub id: Oid,
    /// Names the last work that it holds, unless it is the tip of the branch.
    pub work: Option<String>,
}

/// A tree, and what the gates made of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GatedTree {
    pub tree: Oid,
    pub gates: GateRun,
}
