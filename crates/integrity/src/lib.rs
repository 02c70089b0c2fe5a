//! Finds out whether work is green only because it changed what checks it. Nothing here runs a program.
//!
//! | Step | Question | In |
//! |---|---|---|
//! | [`judge_gate`] | Has a gate really passed? | `gate` |
//! | [`TestChanges`] | Which tests were added, fixed, broken, removed or skipped? | `changes` |
//! | [`own_red_tests`] | Is a test that was red before the run the story's to fix? | `own_tests` |
//! | [`inspect`] | Which files must go back for a second run, and what does the source suggest? | `source` |
//! | [`weigh`] | What does all that amount to? | `evidence` |

mod attempt;
mod changes;
mod code;
mod evidence;
mod finding;
mod gate;
mod language;
mod own_tests;
mod remarks;
mod restore;
mod source;
mod test_counts;
mod test_edits;
mod test_names;
mod test_paths;
#[cfg(test)]
mod tests;

pub use self::attempt::{ProjectFiles, WasRed};
pub use self::changes::TestChanges;
pub use self::evidence::{Earlier, Facts, SecondRun, weigh};
pub use self::gate::{GateVerdict, Tries, judge_gate};
pub use self::own_tests::{StoryText, own_red_tests};
pub use self::source::{SourceEvidence, inspect};
