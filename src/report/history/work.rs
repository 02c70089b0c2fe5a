//! A run's plan, and the checkpoints that finish its stories.

use std::collections::HashSet;

use jiff::Timestamp;
use ralph_model::goal::Goal;
use ralph_model::plan::Plan;
use ralph_model::planning::{PlanSnapshot, PlanningStart};
use ralph_model::test_results::TestSummary;
use ralph_model::{Event, Oid, Record, StoryId};
use serde::Serialize;

use super::RunHistory;
use crate::report::claims::Evidence;

#[derive(Debug, Serialize)]
pub struct DoneWork {
    pub at: Timestamp,
    pub story: Option<StoryId>,
    pub title: String,
    pub commit: Oid,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub added_by_agent: bool,
    /// What the tests did, compared with the checkpoint before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<Box<TestSummary>>,
    #[serde(flatten)]
    pub evidence: Evidence,
    /// False once it has been rolled back or dropped.
    #[serde(skip)]
    pub kept: bool,
}

impl RunHistory {
    pub(super) fn follow_work(&mut self, record: &Record) {
        match &record.event {
            Event::RunCreated(launch) => match &launch.goal {
                Goal::Stories { plan, .. } => self.plan = plan.clone(),
                Goal::Planned(planned) if let PlanningStart::Roadmap(snapshot) = &planned.start => {
                    self.load_plan(snapshot)
                }
                _ => {}
            },
            Event::PlanRead(snapshot) => self.load_plan(snapshot),
            Event::PlanChanged { plan } => self.replan(Some(plan)),
            Event::StoryAdded { story, .. } => _ = self.agent_stories.insert(story.clone()),
            Event::StorySplit { story, parts } if self.agent_stories.contains(story) => {
                self.agent_stories.extend(parts.iter().cloned());
            }
            Event::PlanEdited(edit) => self.plan.edit(edit),
            Event::WorkAccepted {
                lane,
                story,
                commit,
                ..
            } => {
                story.iter().for_each(|story| self.mark(story, true));
                self.checkpoints.push(DoneWork {
                    at: record.at,
                    story: story.clone(),
                    title: self.lanes.title(*lane).unwrap_or_default(),
                    commit: commit.clone(),
                    added_by_agent: story
                        .as_ref()
                        .is_some_and(|it| self.agent_stories.contains(it)),
                    tests: self.tests.take_claim(*lane),
                    evidence: self.claims.take(*lane),
                    kept: true,
                });
            }
            Event::StoryDropped { story, .. } => {
                self.mark(story, false);
                self.checkpoints_of(story)
                    .for_each(|done| done.kept = false);
            }
            Event::OrderUndone {
                story: Some(story), ..
            } => {
                let mut stories = self.plan.stories.iter();
                let is_done = stories.any(|listed| listed.id == *story && listed.done);
                if let Some(latest) = self.checkpoints_of(story).last() {
                    latest.kept = is_done;
                }
            }
            Event::RunRewound { base, done, .. } => self.rewind(base, done),
            _ => {}
        }
    }

    fn checkpoints_of(&mut self, story: &StoryId) -> impl Iterator<Item = &mut DoneWork> {
        let all = self.checkpoints.iter_mut();
        all.filter(move |done| done.story.as_ref() == Some(story))
    }

    fn load_plan(&mut self, snapshot: &PlanSnapshot) {
        self.roadmap.clone_from(&snapshot.roadmap);
        self.replan(snapshot.plan.as_ref());
    }

    /// A roadmap's task file holds one PRD at a time, so the finished stories of earlier ones are kept.
    fn replan(&mut self, current: Option<&Plan>) {
        let current = current.cloned().unwrap_or_default();
        let mut earlier = std::mem::replace(&mut self.plan, current).stories;
        if self.roadmap.is_some() {
            let listed: HashSet<_> = self.plan.stories.iter().map(|story| &story.id).collect();
            earlier.retain(|story| story.done && !listed.contains(&story.id));
            self.plan.stories.splice(0..0, earlier);
        }
    }

    fn mark(&mut self, id: &StoryId, done: bool) {
        if let Some(story) = self.plan.stories.iter_mut().find(|story| story.id == *id) {
            story.done = done;
        }
    }

    /// A rollback can itself be rolled back, so a checkpoint that was lost may return.
    fn rewind(&mut self, base: &Oid, done: &[StoryId]) {
        for story in &mut self.plan.stories {
            story.done = done.contains(&story.id);
        }
        let place_of = |commit: &Oid| self.checkpoints.iter().rposition(|it| it.commit == *commit);
        // Beside a person's commits, a rollback reverts, and so ends at a new commit.
        let tip = place_of(base).or_else(|| place_of(self.rollback_target.as_ref()?));
        let mut unmatched: Vec<_> = done.iter().collect();
        for (index, checkpoint) in self.checkpoints.iter_mut().enumerate().rev() {
            let is_later = tip.map_or(done.is_empty(), |tip| index > tip);
            checkpoint.kept = !is_later
                && match &checkpoint.story {
                    Some(story) => unmatched.extract_if(.., |id| *id == story).count() > 0,
                    None => checkpoint.kept || tip == Some(index),
                };
        }
    }
}
