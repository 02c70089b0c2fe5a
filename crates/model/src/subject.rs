//! What a vote or an order is about, and whether that still stands.
//!
//! A subject holds the number of the last record that was seen. The committee and the executor each fold the
//! journal into [`Revisions`], so both find the same changes since, including one that was undone again.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::plan::{Goal, Plan, Story};
use crate::planning::Start;
use crate::power::{Power, Target};
use crate::{AttemptId, Event, LaneId, Oid, Record, StoryId};

/// What the members, or a person, were shown of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VoteSubject {
    /// The last record that they saw.
    pub seq: u64,
    pub story: Option<StoryId>,
    pub attempt: Option<ShownAttempt>,
    /// The last checkpoint, if the question is about the work up to it.
    pub checkpoint: Option<Oid>,
    /// The digest of the files of a plan that is up for approval. No record tells of an edit to those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShownAttempt {
    pub id: AttemptId,
    /// From 1 for each story, as `ralph status` counts.
    pub number: u32,
    pub lane: LaneId,
    /// The work as of the last finished turn, or `None` if that is the checkpoint itself.
    pub tree: Option<Oid>,
    /// Whether this is the vote that the attempt is held for. No other vote releases it.
    pub held: bool,
}

impl VoteSubject {
    /// The run as it stood at the record `seq`. The power alone says which changes matter.
    pub fn at(seq: u64) -> Self {
        Self {
            seq,
            story: None,
            attempt: None,
            checkpoint: None,
            plan: None,
        }
    }

    pub fn is_hold(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.held)
    }
}

/// Why a subject no longer stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Change {
    #[error("the story has been finished, dropped, reopened or replaced")]
    StoryStatus,
    #[error("the story has been reworded or blocked")]
    StoryDetails,
    #[error("the attempt has ended")]
    AttemptEnded,
    #[error("the attempt has moved on")]
    Tree,
    #[error("the branch has moved")]
    Checkpoint,
    #[error("the run has been resumed")]
    Resumed,
    #[error("the run has been paused or ended")]
    Halted,
}

/// For each part of a run that a subject can name, the last record that changed it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revisions {
    resumed: u64,
    halted: u64,
    checkpoint: u64,
    lanes: BTreeMap<LaneId, LaneRevisions>,
    /// The PRD that the stories belong to. The next may use the same ids.
    prd: Option<String>,
    stories: BTreeMap<StoryId, StoryRevisions>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct LaneRevisions {
    attempt: u64,
    work: u64,
    tree: Option<Oid>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct StoryRevisions {
    status: u64,
    details: u64,
    done: bool,
    /// `None` while the story is not in the plan.
    digest: Option<u64>,
}

impl Revisions {
    pub fn new(goal: &Goal) -> Self {
        let mut revisions = Self::default();
        if let Goal::Planned(venture) = goal
            && let Start::Roadmap(chart) = &venture.start
        {
            revisions.prd.clone_from(&chart.prd);
        }
        revisions.replan(goal.plan(), 0);
        revisions
    }

    /// Whether `power` would still act on what was seen. `attempt` is the one that it would act on. Of several
    /// changes, it names the one that goes furthest.
    pub fn check(
        &self,
        subject: &VoteSubject,
        power: &Power,
        attempt: Option<AttemptId>,
    ) -> Result<(), Change> {
        let unchanged = |changed_at: u64, change| {
            if changed_at > subject.seq {
                Err(change)
            } else {
                Ok(())
            }
        };
        let story = power.story().and_then(|id| self.stories.get(id));
        if let Some(story) = story {
            unchanged(story.status, Change::StoryStatus)?;
        }
        if let Some(AttemptId(begun)) = attempt {
            unchanged(begun, Change::AttemptEnded)?;
        }
        if matches!(power, Power::Resume { .. }) {
            unchanged(self.halted, Change::Halted)?;
        }
        if matches!(
            power,
            Power::Resume { .. } | Power::Pause { .. } | Power::Stop
        ) {
            unchanged(self.resumed, Change::Resumed)?;
        }
        if let Some(lane) = subject
            .attempt
            .as_ref()
            .and_then(|shown| self.lanes.get(&shown.lane))
        {
            unchanged(lane.attempt, Change::AttemptEnded)?;
            unchanged(lane.work, Change::Tree)?;
        }
        if subject.checkpoint.is_some()
            || matches!(
                power,
                Power::Rollback {
                    to: Target::Checkpoint(_)
                }
            )
        {
            unchanged(self.checkpoint, Change::Checkpoint)?;
        }
        match (story, power) {
            // A criterion is named word for word, and dropping one must not void the vote on the next.
            (None, _)
            | (
                _,
                Power::Drop {
                    criterion: Some(_), ..
                },
            ) => Ok(()),
            (Some(story), _) => unchanged(story.details, Change::StoryDetails),
        }
    }

    pub fn apply(&mut self, record: &Record) {
        self.apply_to_run(&record.event, record.seq);
        self.apply_to_lanes(&record.event, record.seq);
        self.apply_to_stories(&record.event, record.seq);
    }

    fn apply_to_run(&mut self, event: &Event, seq: u64) {
        match event {
            Event::RunResumed { .. } => self.resumed = seq,
            Event::RunPaused { .. } | Event::RunEnded(_) => self.halted = seq,
            Event::CheckoutAdopted { changed, .. } if changed.is_empty() => {}
            Event::WorkAccepted { .. }
            | Event::CheckoutAdopted { .. }
            | Event::ProjectAmended { .. }
            | Event::StoryDropped { .. }
            | Event::RunRewound { .. } => self.checkpoint = seq,
            _ => {}
        }
    }

    fn apply_to_lanes(&mut self, event: &Event, seq: u64) {
        let lane = self
            .lanes
            .entry(event.lane().unwrap_or(LaneId::CHECKOUT))
            .or_default();
        match event {
            Event::CheckoutAdopted { changed, .. } if changed.is_empty() => {}
            Event::ReviewLost { .. } => lane.work = seq,
            Event::GatesRan { tree, .. } if lane.tree.as_ref() == Some(tree) => {}
            Event::CheckoutAdopted { tree, .. }
            | Event::ProjectAmended { tree, .. }
            | Event::GatesRan { tree, .. }
            | Event::AttemptHeld { tree, .. }
            | Event::WorkRebased { tree, .. }
            | Event::AttemptSnapshotted { tree, .. }
            | Event::WorkUndone { tree, .. } => (lane.work, lane.tree) = (seq, Some(tree.clone())),
            _ => {}
        }
        for (_, lane) in self
            .lanes
            .iter_mut()
            .filter(|(id, _)| event.ends_attempt(**id))
        {
            lane.attempt = seq;
        }
    }

    fn apply_to_stories(&mut self, event: &Event, seq: u64) {
        match event {
            Event::PlanChanged { plan } => self.replan(Some(plan), seq),
            Event::PlanEdited(edit) => {
                let stories = edit
                    .changed
                    .iter()
                    .chain(edit.added.iter().map(|new| &new.story));
                stories.for_each(|story| self.story(&story.id).update(story, seq));
                edit.removed
                    .iter()
                    .for_each(|id| *self.story(id) = StoryRevisions::removed(seq));
            }
            Event::PlanRead(chart) => {
                if self.prd != chart.prd {
                    self.prd.clone_from(&chart.prd);
                    self.replan(None, seq);
                }
                self.replan(chart.plan.as_ref(), seq);
            }
            Event::WorkAccepted {
                story: Some(id), ..
            } => self.story(id).set_status(true, seq),
            Event::StoryDropped { story: id, .. } => self.story(id).set_status(false, seq),
            Event::OrderUndone {
                story: Some(id), ..
            } => self.story(id).status = seq,
            Event::WorkBlocked {
                story: Some(id), ..
            } => self.story(id).details = seq,
            Event::RunResumed { reopened } => reopened
                .iter()
                .for_each(|id| self.story(id).set_status(false, seq)),
            Event::RunRewound { done, .. } => {
                let mut was_done = Vec::from_iter(done);
                was_done.sort_unstable();
                for (id, story) in &mut self.stories {
                    if story.done != was_done.binary_search(&id).is_ok() {
                        story.set_status(!story.done, seq);
                    }
                }
            }
            _ => {}
        }
    }

    fn story(&mut self, id: &StoryId) -> &mut StoryRevisions {
        self.stories.entry(id.clone()).or_default()
    }

    fn replan(&mut self, plan: Option<&Plan>, seq: u64) {
        let mut earlier = std::mem::take(&mut self.stories);
        for story in plan.iter().flat_map(|plan| &plan.stories) {
            let mut known = earlier.remove(&story.id).unwrap_or_default();
            known.update(story, seq);
            self.stories.insert(story.id.clone(), known);
        }
        self.stories.extend(
            earlier
                .into_keys()
                .map(|id| (id, StoryRevisions::removed(seq))),
        );
    }
}

impl StoryRevisions {
    fn removed(seq: u64) -> Self {
        Self {
            status: seq,
            ..Self::default()
        }
    }

    /// Takes in the story as the task file now has it.
    fn update(&mut self, story: &Story, seq: u64) {
        if self.done != story.done {
            self.set_status(story.done, seq);
        }
        let digest = Some(digest(story));
        if self.digest != digest {
            self.details = seq;
            self.digest = digest;
        }
    }

    fn set_status(&mut self, done: bool, seq: u64) {
        self.done = done;
        self.status = seq;
    }
}

/// Of what a story asks for. Should another build hash differently, a vote is at worst asked again.
fn digest(story: &Story) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&story.title, &story.description, &story.criteria).hash(&mut hasher);
    hasher.finish()
}
