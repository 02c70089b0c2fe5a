//! Whether the subject of a vote or an order still stands.
//!
//! A subject holds the number of the last record that was seen. The committee and the executor each fold the
//! journal into [`Revisions`], so both find the same changes since, including one that was undone again.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};

use crate::goal::Goal;
use crate::plan::{Plan, PlanEdit, Story};
use crate::planning::{PlanSnapshot, PlanningStart};
use crate::power::{Power, RollbackTarget};
use crate::subject::VoteSubject;
use crate::{AttemptId, Event, LaneId, Oid, Record, StoryId};

/// Why a subject no longer stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SubjectChange {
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
        if let Goal::Planned(planning) = goal
            && let PlanningStart::Roadmap(snapshot) = &planning.start
        {
            revisions.prd.clone_from(&snapshot.prd);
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
    ) -> Result<(), SubjectChange> {
        let unchanged = |changed_at: u64, change| {
            if changed_at > subject.seq {
                Err(change)
            } else {
                Ok(())
            }
        };
        let story = power.story().and_then(|id| self.stories.get(id));
        if let Some(story) = story {
            unchanged(story.status, SubjectChange::StoryStatus)?;
        }
        if let Some(AttemptId(begun)) = attempt {
            unchanged(begun, SubjectChange::AttemptEnded)?;
        }
        if matches!(power, Power::Resume { .. }) {
            unchanged(self.halted, SubjectChange::Halted)?;
        }
        if matches!(
            power,
            Power::Resume { .. } | Power::Pause { .. } | Power::Stop
        ) {
            unchanged(self.resumed, SubjectChange::Resumed)?;
        }
        if let Some(lane) = subject
            .attempt
            .as_ref()
            .and_then(|shown| self.lanes.get(&shown.lane))
        {
            unchanged(lane.attempt, SubjectChange::AttemptEnded)?;
            unchanged(lane.work, SubjectChange::Tree)?;
        }
        if subject.checkpoint.is_some()
            || matches!(
                power,
                Power::Rollback {
                    to: RollbackTarget::Checkpoint(_)
                }
            )
        {
            unchanged(self.checkpoint, SubjectChange::Checkpoint)?;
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
            (Some(story), _) => unchanged(story.details, SubjectChange::StoryDetails),
        }
    }

    pub fn apply(&mut self, Record { event, seq, .. }: &Record) {
        self.note_changes(event, *seq);
        for (&id, lane) in &mut self.lanes {
            if event.ends_attempt(id) {
                lane.attempt = *seq;
            }
        }
    }

    fn note_changes(&mut self, event: &Event, seq: u64) {
        let lane = event.lane().unwrap_or(LaneId::CHECKOUT);
        let lane = self.lanes.entry(lane).or_default();
        match event {
            Event::RunPaused { .. } | Event::RunEnded(_) => self.halted = seq,
            Event::RunResumed { reopened } => self.resume(reopened, seq),
            Event::CheckoutAdopted { changed, .. } if changed.is_empty() => {}
            Event::CheckoutAdopted { tree, .. } | Event::ProjectAmended { tree, .. } => {
                lane.set_tree(tree, seq);
                self.checkpoint = seq;
            }
            Event::ReviewLost { .. } => lane.work = seq,
            Event::GatesRan { tree, .. } if lane.tree.as_ref() == Some(tree) => {}
            Event::GatesRan { tree, .. }
            | Event::AttemptHeld { tree, .. }
            | Event::WorkRebased { tree, .. }
            | Event::DraftRestored { tree, .. }
            | Event::AttemptSnapshotted { tree, .. }
            | Event::WorkUndone { tree, .. } => lane.set_tree(tree, seq),
            Event::WorkAccepted { story, .. } => {
                self.checkpoint = seq;
                if let Some(id) = story {
                    self.story(id).set_status(true, seq);
                }
            }
            Event::StoryDropped { story, .. } => {
                self.checkpoint = seq;
                self.story(story).set_status(false, seq);
            }
            Event::RunRewound { done, .. } => self.rewind(done, seq),
            Event::PlanChanged { plan } => self.replan(Some(plan), seq),
            Event::PlanEdited(edit) => self.edit_plan(edit, seq),
            Event::PlanRead(snapshot) => self.read_plan(snapshot, seq),
            Event::OrderUndone {
                story: Some(id), ..
            }
            | Event::StoryReopened { story: id, .. } => self.story(id).status = seq,
            Event::WorkBlocked {
                story: Some(id), ..
            } => self.story(id).details = seq,
            Event::OrderUndone { story: None, .. }
            | Event::WorkBlocked { story: None, .. }
            | Event::RunCreated(_)
            | Event::RunPrepared { .. }
            | Event::BaselineRan { .. }
            | Event::RunConfigured { .. }
            | Event::CheckoutReleased { .. }
            | Event::RunInterrupted
            | Event::RunCrashed
            | Event::ClockSetBack { .. }
            | Event::RunEnding(_)
            | Event::Notice { .. }
            | Event::ResumeSkipped {}
            | Event::FinishAdvanced { .. }
            | Event::AttemptBegun { .. }
            | Event::StepStarted { .. }
            | Event::TurnEnded { .. }
            | Event::TurnSpending { .. }
            | Event::StepDispatched { .. }
            | Event::TurnRepeating { .. }
            | Event::TurnNoted { .. }
            | Event::TestsAudited { .. }
            | Event::CommitRefused { .. }
            | Event::CommitDeferred { .. }
            | Event::AttemptEnded { .. }
            | Event::RepairQueued { .. }
            | Event::WorktreeCreated { .. }
            | Event::WorktreeRemoved { .. }
            | Event::WorktreeRebuilt { .. }
            | Event::TrainAdvanced { .. }
            | Event::ApproachBuilt { .. }
            | Event::QueryAnswered { .. }
            | Event::HatEmitted { .. }
            | Event::HatTookNotes
            | Event::HatHandedOn { .. }
            | Event::HatPublished { .. }
            | Event::HooksRan { .. }
            | Event::PlanResponded { .. }
            | Event::PlanAdvanced { .. }
            | Event::AgentOut { .. }
            | Event::RunWaiting { .. }
            | Event::VoteClosed(_)
            | Event::VoteRequested { .. }
            | Event::VoteWaiting { .. }
            | Event::MemberOut { .. }
            | Event::OrderAccepted(_)
            | Event::OrderRefused { .. }
            | Event::OrderChecked { .. }
            | Event::OrderObeyed { .. }
            | Event::OrderFailed { .. }
            | Event::GuidanceGiven(_)
            | Event::GuidanceRemoved { .. }
            | Event::StoryAdded { .. }
            | Event::StorySplit { .. }
            | Event::FinalReviewBegun(_)
            | Event::FinalReviewEnded { .. }
            | Event::FinalReviewCancelled {}
            | Event::MemberBack { .. }
            | Event::MemberSpent { .. }
            | Event::PauseStuck { .. } => {}
        }
    }

    fn resume(&mut self, reopened: &[StoryId], seq: u64) {
        self.resumed = seq;
        for id in reopened {
            self.story(id).set_status(false, seq);
        }
    }

    fn edit_plan(&mut self, edit: &PlanEdit, seq: u64) {
        let added = edit.added.iter().map(|new| &new.story);
        for story in edit.changed.iter().chain(added) {
            self.story(&story.id).update(story, seq);
        }
        for id in &edit.removed {
            *self.story(id) = StoryRevisions::removed(seq);
        }
    }

    fn read_plan(&mut self, snapshot: &PlanSnapshot, seq: u64) {
        if self.prd != snapshot.prd {
            self.prd.clone_from(&snapshot.prd);
            self.replan(None, seq);
        }
        self.replan(snapshot.plan.as_ref(), seq);
    }

    fn rewind(&mut self, done: &[StoryId], seq: u64) {
        self.checkpoint = seq;
        let done = BTreeSet::from_iter(done);
        for (id, story) in &mut self.stories {
            if story.done != done.contains(id) {
                story.set_status(!story.done, seq);
            }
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

impl LaneRevisions {
    fn set_tree(&mut self, tree: &Oid, seq: u64) {
        self.tree = Some(tree.clone());
        self.work = seq;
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

/// Hashes what a story asks for. Should another build hash differently, a vote is at worst asked again.
fn digest(story: &Story) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((
        &story.title,
        &story.description,
        &story.criteria,
    ))
}
