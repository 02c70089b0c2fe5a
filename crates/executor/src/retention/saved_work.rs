//! Whether a ref under `refs/ralph/` is the only copy of work that nobody refused.
//!
//! Refs are named after stories, which may be called anything. What one holds shows in its commits, and in the
//! subject under which Ralph saved it.

use ralph_git::UnmergedCommit;
use ralph_model::status::{RunState, RunStatus};

/// The subjects of the saved work that somebody has refused. Refs outlive releases, so these never change.
pub const ROLLED_BACK: &str = "Keep an attempt that was rolled back";
pub const APPROACH: &str = "Keep one of an exploration's approaches";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SavedWorkKind {
    /// The branches have all of it.
    Redundant,
    /// A vote, the user or an exploration's judges turned it down.
    Refused,
    /// The work on this story or repair, which is still blocked.
    Blocked(String),
    /// Anything else, with the subject that it was saved under.
    Unique(String),
}

impl SavedWorkKind {
    /// Classifies the ref `name`, which alone leads to `commits`. Their trailers name runs.
    pub fn of(name: &str, commits: &[UnmergedCommit], run: Option<&RunStatus>) -> Self {
        let mut given_up = run.iter().flat_map(|run| &run.blocked);
        if let Some(work) = given_up.find(|work| work.saved.as_deref() == Some(name)) {
            let story = work.story.as_ref().map(ToString::to_string);
            return Self::Blocked(story.unwrap_or_else(|| work.title.clone()));
        }
        let Some((saved, below)) = commits.split_first() else {
            return Self::Redundant;
        };
        let is_refused = |run: &RunStatus| {
            // Approaches are saved before they are judged.
            let is_judged = saved.subject == APPROACH && run.state == RunState::Done;
            (saved.subject == ROLLED_BACK || is_judged)
                && below.iter().all(|commit| commit.trailer == run.id.as_str())
        };
        if run.is_some_and(is_refused) {
            Self::Refused
        } else {
            Self::Unique(saved.subject.clone())
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::*;

    /// Classifies a ref of the run `r-1`, whose commits have these subjects and runs.
    fn kind(name: &str, state: &str, commits: &[(&str, &str)]) -> SavedWorkKind {
        let at = Timestamp::UNIX_EPOCH;
        let run = json!({
            "id": "r-1", "project": "/p", "branch": "b", "title": "", "state": state, "reason": "", "active": [],
            "stories": {"total": 0, "done": 0, "blocked": 0},
            "blocked": [{"story": "S2", "title": "", "reason": "", "saved": "parked"}],
            "verified": true, "turns": 0, "usage": ralph_model::turn::Usage::default(),
            "started": at, "updated": at, "worked_ms": 0, "seq": 1,
            "in_worktree": false, "questions": [], "to_approve": [], "gates_to_approve": [],
        });
        let commit = |&(subject, run): &(&str, &str)| UnmergedCommit {
            subject: subject.into(),
            trailer: run.into(),
        };
        let commits: Vec<_> = commits.iter().map(commit).collect();
        SavedWorkKind::of(name, &commits, Some(&serde_json::from_value(run).unwrap()))
    }

    #[test]
    fn only_what_was_turned_down_is_refused() {
        let rolled_back = ("Keep an attempt that was rolled back", "");
        assert_eq!(
            kind("x", "stopped", &[rolled_back, ("feat: S1", "r-1")]),
            SavedWorkKind::Refused
        );
        assert_eq!(
            kind(
                "x",
                "done",
                &[("Keep one of an exploration's approaches", "")]
            ),
            SavedWorkKind::Refused
        );
        assert_eq!(kind("x", "done", &[]), SavedWorkKind::Redundant);
        assert_eq!(
            kind("parked", "blocked", &[rolled_back]),
            SavedWorkKind::Blocked("S2".into())
        );
    }

    #[test]
    fn anything_else_is_unique_whatever_its_name() {
        for commits in [
            &[("Keep the work that was in a worktree", "")][..],
            &[("A kind of a later release", "")],
            &[(APPROACH, "")],
            &[(ROLLED_BACK, ""), ("A person's fix", "")],
            &[(ROLLED_BACK, ""), ("feat: S9", "r-2")],
        ] {
            assert_eq!(
                kind("s1-undone-3", "stopped", commits),
                SavedWorkKind::Unique(commits[0].0.into())
            );
        }
    }
}
