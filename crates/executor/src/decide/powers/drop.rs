//! Giving up a story, or one of its criteria.

use ralph_model::power::{Effect, Order};
use ralph_model::{Event, RunId, StoryId, VoteId, text};

use super::{Deed, cleared, kept, rewrite, seize_all, undo_command};
use crate::decide::{Job, Rule, Situation, Slot, assignment, handover, record, start, wait};
use crate::run::{Lane, Pending, Run};
use crate::workflow::{Amendment, Board};

pub struct Drop<'a> {
    pub story: &'a StoryId,
    pub criterion: &'a Option<String>,
}

impl Deed for Drop<'_> {
    fn check(&self, run: &Run, _: &Order) -> Result<(), String> {
        let story = self.story;
        let board = run.workflow.board();
        match (board.and_then(|board| board.story(story)), self.criterion) {
            (Some(listed), Some(criterion))
                if !listed.done && listed.criteria.contains(criterion) =>
            {
                Ok(())
            }
            (_, Some(_)) => Err(format!(
                "`{story}` is no open story with that criterion; give its exact words"
            )),
            (None, None) => Err(format!("this run has no story `{story}`")),
            (Some(_), None) if board.is_some_and(|board| board.is_dropped(story)) => {
                Err(format!("{story} has been dropped already"))
            }
            (Some(_), None) => {
                let done = board.into_iter().flat_map(Board::done);
                match &done
                    .filter(|other| other.depends_on.contains(story))
                    .map(|other| other.id.as_str())
                    .collect::<Vec<_>>()[..]
                {
                    [] => Ok(()),
                    others => Err(format!(
                        "done work needs {story}: drop {} first, or use `ralph rollback --to`",
                        text::some_of(others)
                    )),
                }
            }
        }
    }

    fn carry_out(&self, run: &Run, now: &Situation, pending: &Pending) -> Rule {
        let Some(criterion) = self.criterion.clone() else {
            return drop_story(run, now, pending, self.story);
        };
        cleared(run, pending)?;
        // An agent in the checkout is working to the old criteria, and starts again from its own work.
        seize_all(run, now)?;
        let story = self.story.clone();
        let reason = pending.order.signature();
        start(
            Slot::Run,
            Job::Amend(Amendment::DropCriterion {
                story,
                criterion,
                reason,
            }),
        )
    }

    fn effect(&self, event: &Event, run: &RunId, order: &VoteId) -> Option<Effect> {
        match event {
            Event::ProjectAmended { summary, .. } if self.criterion.is_some() => Some(Effect {
                done: summary.clone(),
                undo: undo_command(order, run),
            }),
            Event::StoryDropped { story, saved, .. } => Some(Effect {
                done: format!("dropped {story}{}", kept(saved.as_deref())),
                undo: undo_command(order, run),
            }),
            _ => None,
        }
    }
}

fn drop_story(run: &Run, now: &Situation, pending: &Pending, story: &StoryId) -> Rule {
    let reason = format!("dropped {}", pending.order.signature());
    if run
        .workflow
        .board()
        .and_then(|board| board.story(story))
        .is_some_and(|story| story.done)
    {
        return rewrite(run, now, cleared(run, pending)?);
    }
    if let Some((lane, work)) = run
        .work()
        .find(|(_, work)| work.subject.story_id() == Some(story))
    {
        let has_files = handover::take_lane_with_files(run, now, lane)?;
        let work = assignment(run, lane, work)?;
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
    let saved = run
        .workflow
        .board()
        .and_then(|board| board.saved(story))
        .cloned();
    record(Event::StoryDropped {
        story: story.clone(),
        reason,
        base,
        tree,
        saved,
    })
}
