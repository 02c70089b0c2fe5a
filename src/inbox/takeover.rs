//! Whether a newer run has taken over what an ended run still needs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ralph_model::need::{Need, NeedKind};
use ralph_model::status::RunStatus;
use ralph_model::{RunId, StoryId};

/// The ids and titles of a run's done stories. Plans often use the same ids, so the title must match too.
pub type Stories = Arc<HashSet<(StoryId, String)>>;

/// The done stories of the runs that [`runs_to_read`] names, which a status only counts.
pub type DoneStories = HashMap<RunId, Stories>;

pub fn is_taken_over(
    run: &RunStatus,
    need: &Need,
    newer: &[RunStatus],
    done: &DoneStories,
) -> bool {
    let has_done_the_story = |other: &RunStatus| {
        let (story, title) = need.story.clone().zip(super::story_title(run, need))?;
        Some(done.get(&other.id)?.contains(&(story, title.to_owned())))
    };
    // The older run may have been resumed since, and then its need is the newer.
    let mut later = newer.iter().filter(|other| need.since <= other.updated);
    later.any(|other| {
        // The disputed work is still on that branch.
        continues_branch(run, other) && (need.kind != NeedKind::Disputed || run.is_review)
            || shares_plan(run, other) && has_done_the_story(other) == Some(true)
    })
}

/// Returns those of `runs`, which are newest first, that may have done a story for which an older run needs a person.
pub fn runs_to_read(runs: &[RunStatus]) -> Vec<&RunStatus> {
    let mut found = HashMap::new();
    for (place, run) in runs.iter().enumerate() {
        let newer = &runs[..place];
        if run.needs.iter().any(|need| need.story.is_some())
            && !newer.iter().any(|other| continues_branch(run, other))
        {
            let sharing = newer.iter().filter(|other| shares_plan(run, other));
            found.extend(sharing.map(|other| (&other.id, other)));
        }
    }
    found.into_values().collect()
}

/// A review stands in for nothing but an earlier review.
fn follows(run: &RunStatus, newer: &RunStatus) -> bool {
    run.state.has_ended() && (run.is_review || !newer.is_review) && newer.project == run.project
}

/// A task on a plan's branch does nothing for the plan's stories. Each finishing run has a branch of its own.
fn continues_branch(run: &RunStatus, newer: &RunStatus) -> bool {
    (newer.branch == run.branch || run.finish.is_some() && newer.finishes() == run.finishes())
        && (newer.stories.total > 0 || run.stories.total == 0)
        && follows(run, newer)
}

/// A run in a worktree of its own marks nothing as done in the checkout.
fn shares_plan(run: &RunStatus, newer: &RunStatus) -> bool {
    !newer.in_worktree && newer.stories.done > 0 && newer.title == run.title && follows(run, newer)
}
