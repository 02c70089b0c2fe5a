//! How each job uses its lane's folder. That decides which precautions are taken around the job.

use ralph_model::work::WorkItem;

use crate::decide::Job;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorkdirUse {
    /// The job leaves the files alone, or deals with the user's changes itself.
    Unwatched,
    /// The job reads the files and then works elsewhere.
    Reads,
    /// Ralph itself may change the files.
    Writes,
    /// An agent changes the files. Its step lasts until [`Self::EndsTurn`].
    RunsAgent,
    EndsTurn,
    /// Gates or hooks run among the files.
    RunsCommands,
    /// The job leaves the folder to the user, perhaps in the middle of a frozen step.
    HandsOver,
    /// The job removes the worktree, so a missing one is not rebuilt first.
    Removes,
}

impl WorkdirUse {
    pub fn of(job: &Job) -> Self {
        match job {
            Job::Prepare
            | Job::Adopt { .. }
            | Job::Configure
            | Job::Reload
            | Job::CheckOrder(_) => Self::Unwatched,
            Job::Review { .. } => Self::Reads,
            // A query's agent works in a clone.
            Job::Turn { work, .. } if matches!(work.subject, WorkItem::Query(_)) => Self::Writes,
            Job::Turn { .. } => Self::RunsAgent,
            Job::Snapshot(_) => Self::EndsTurn,
            Job::Baseline { .. }
            | Job::Verify(_)
            | Job::VerifyGuess(_)
            | Job::Audit(_)
            | Job::Commit { .. }
            | Job::Hooks(_) => Self::RunsCommands,
            Job::Release { vacate: false, .. } => Self::HandsOver,
            Job::Release { vacate: true, .. } | Job::RemoveWorktree => Self::Removes,
            Job::Recover
            | Job::RewriteHistory(_)
            | Job::Amend(_)
            | Job::Finish(_)
            | Job::Recall(_)
            | Job::CreateWorktree { .. }
            | Job::Place(..)
            | Job::Rebase(_)
            | Job::LeaveTrain(_)
            | Job::SaveApproach { .. }
            | Job::Undo { .. }
            | Job::Restore { .. }
            | Job::Block { .. } => Self::Writes,
        }
    }
}
