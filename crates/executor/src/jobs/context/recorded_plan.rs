//! The plan as the journal has it, and the events that bring the journal up to date with the plan's files.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use ralph_model::plan::{Detail, Plan, Story};
use ralph_model::{Event, StoryId};

use crate::guarded_files::GuardedFiles;
use crate::run::Run;
use crate::workflow::Planning;

#[derive(Clone)]
pub struct RecordedPlan {
    plan: Option<Arc<Plan>>,
    /// How far planning has come, in a run that plans its own work.
    pub planning: Option<Arc<Planning>>,
    /// The stories that were being worked on when the job began, in any lane.
    pub in_flight: Arc<[StoryId]>,
}

impl RecordedPlan {
    pub fn of(run: &Run) -> Self {
        Self {
            plan: run.workflow.backlog().map(|backlog| backlog.plan.clone()),
            planning: run.workflow.planning().cloned().map(Arc::new),
            in_flight: run
                .work()
                .filter_map(|(_, work)| work.subject.story_id().cloned())
                .collect(),
        }
    }

    pub fn stories(&self) -> &[Story] {
        self.plan.as_ref().map_or(&[], |plan| &plan.stories)
    }

    pub fn details(&self) -> &[Detail] {
        self.plan.as_ref().map_or(&[], |plan| &plan.details)
    }

    pub fn story(&self, id: &StoryId) -> Option<&Story> {
        self.stories().iter().find(|story| story.id == *id)
    }

    pub fn require_planning(&self) -> Result<&Planning> {
        self.planning.as_deref().context("the run has no plan")
    }

    /// Returns the state of planning, once all of the plan's documents have been written.
    pub fn drafted(&self) -> Option<&Planning> {
        self.planning.as_deref().filter(|it| it.is_drafted())
    }

    /// Returns the event that records the task file in `guarded`, if that differs from the journal's.
    pub fn stories_changed(&self, guarded: &GuardedFiles) -> Option<Event> {
        let recorded = self.plan.as_deref()?;
        let found = guarded.plan().filter(|plan| *plan != recorded)?;
        let plan = found.clone();
        Some(Event::PlanChanged { plan })
    }

    /// Returns that event for a task file that only agents have changed, and one for each story that they have added.
    pub fn changed_by_agents(&self, guarded: &GuardedFiles) -> Vec<Event> {
        let Some(changed) = self.stories_changed(guarded) else {
            return Vec::new();
        };
        let known: HashSet<_> = self.stories().iter().map(|story| &story.id).collect();
        let new = guarded
            .stories()
            .iter()
            .filter(|it| !known.contains(&it.id));
        let added = new.map(|story| Event::StoryAdded {
            story: story.id.clone(),
            needed_by: None,
        });
        [changed].into_iter().chain(added).collect()
    }

    /// Returns the event that records a drafted plan's documents, if they differ from the journal's.
    pub fn documents_changed(&self, guarded: &GuardedFiles) -> Result<Option<Event>> {
        let Some(planning) = self.drafted() else {
            return Ok(None);
        };
        let found = guarded.plan_snapshot()?;
        Ok((found != planning.progress.snapshot()).then(|| Event::PlanRead(Box::new(found))))
    }

    /// Returns the events of both kinds of change.
    pub fn changes(&self, guarded: &GuardedFiles) -> Result<Vec<Event>> {
        let stories = self.stories_changed(guarded).into_iter();
        Ok(stories.chain(self.documents_changed(guarded)?).collect())
    }
}
