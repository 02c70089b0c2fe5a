//! Giving up a story, or one of its criteria.

use ralph_model::{Event, StoryId, text};

use super::{checked, rewrite_history, take_all_lanes};
use crate::decide::{Job, Rule, Situation, Slot, assignment, handover, record, start, wait};
use crate::run::{Lane, PendingOrder, Run};
use crate::workflow::{Amendment, Backlog};

pub fn validate(run: &Run, story: &StoryId, criterion: Option<&String>) -> Result<(), String> {
    let backlog = run.workflow.backlog();
    match (backlog.and_then(|backlog| backlog.story(story)), criterion) {
        (Some(listed), Some(criterion)) if !listed.done && listed.criteria.contains(criterion) => {
            Ok(())
        }
        (_, Some(_)) => Err(format!(
            "`{story}` is no open story with that criterion; give its exact words"
        )),
        (None, None) => Err(format!("this run has no story `{story}`")),
        (Some(_), None) if backlog.is_some_and(|backlog| backlog.is_dropped(story)) => {
            Err(format!("{story} has been dropped already"))
        }
        (Some(_), None) => {
            let done = backlog.into_iter().flat_map(Backlog::done);
            let dependents = done.filter(|other| other.depends_on.contains(story));
            match &Vec::from_iter(dependents.map(|other| other.id.as_str()))[..] {
                [] => Ok(()),
                others => Err(format!(
                    "done work needs {story}: drop {} first, or use `ralph rollback --to`",
                    text::first_few(others)
                )),
            }
        }
    }
}

pub fn drop_criterion(
    run: &Run,
    now: &Situation,
    pending: &PendingOrder,
    story: &StoryId,
    criterion: &str,
) -> Rule {
    checked(run, pending)?;
    // An agent in the checkout is working to the old criteria, and starts again from its own work.
    take_all_lanes(run, now)?;
    let amendment = Amendment::DropCriterion {
        story: story.clone(),
        criterion: criterion.to_owned(),
        reason: pending.order.signature(),
    };
    start(Slot::Run, Job::Amend(amendment))
}

pub fn drop_story(run: &Run, now: &Situation, pending: &PendingOrder, story: &StoryId) -> Rule {
    let reason = format!("dropped {}", pending.order.signature());
    let backlog = run.workflow.backlog();
    if backlog
        .and_then(|it| it.story(story))
        .is_some_and(|it| it.done)
    {
        return rewrite_history(run, now, checked(run, pending)?);
    }
    if let Some((lane, _)) = run
        .work()
        .find(|(_, it)| it.subject.story_id() == Some(story))
    {
        let has_files = handover::take_lane_with_files(run, now, lane)?;
        let work = assignment(run, lane)?;
        return match has_files {
            true => start(Slot::Lane(lane), Job::Block { work, reason }),
            false => record(Event::WorkBlocked {
                lane,
                story: Some(story.clone()),
                reason,
                saved: None,
                tree: work.tree,
            }),
        };
    }
    handover::take(run)?;
    let Some(Lane { base, tree, .. }) = run.checkout().cloned() else {
        return wait();
    };
    let saved = backlog.and_then(|backlog| backlog.saved(story)).cloned();
    record(Event::StoryDropped {
        story: story.clone(),
        reason,
        base,
        tree,
        saved,
    })
}
