//! Which story or approach each event is about.

use std::collections::BTreeMap;

use ralph_model::turn::Step;
use ralph_model::work::WorkItem;
use ralph_model::{Event, LaneId, StoryId};

/// What each lane is working on, which only the record that begins an attempt says.
#[derive(Default)]
pub struct Lanes(BTreeMap<LaneId, WorkItem>);

impl Lanes {
    /// Observes the next event, and returns the story that it is about.
    pub fn observe(&mut self, event: &Event) -> Option<StoryId> {
        use Event as E;
        match event {
            E::AttemptBegun { lane, subject, .. } => _ = self.0.insert(*lane, subject.clone()),
            E::WorkAccepted { story, .. } | E::WorkBlocked { story, .. } if story.is_some() => {
                return story.clone();
            }
            E::StoryDropped { story, .. } | E::StoryReopened { story, .. } => {
                return Some(story.clone());
            }
            E::ProjectAmended { story, .. } => return story.clone(),
            E::StepStarted {
                step: Step::Baseline,
                ..
            }
            | E::WorktreeRemoved { .. } => return None,
            _ => {}
        }
        self.0.get(&event.lane()?)?.serves().cloned()
    }

    /// Returns the title of what `lane` is working on.
    pub fn title(&self, lane: LaneId) -> Option<String> {
        let work = self.0.get(&lane)?;
        Some(work.title().unwrap_or_else(|| work.name().to_owned()))
    }

    /// Returns the role of the agent that takes `step` in `lane`, or `None` for a step that no agent takes.
    pub fn role(&self, lane: LaneId, step: Step) -> Option<String> {
        let role = match step {
            Step::Implement | Step::Explore | Step::Hat => {
                let work = self.0.get(&lane);
                let named = work.and_then(|it| it.hat().or_else(|| it.story()?.role.as_deref()));
                return Some(named.map_or("implementer".to_owned(), |role| {
                    format!("implementer ({role})")
                }));
            }
            Step::Questions
            | Step::Vision
            | Step::Architecture
            | Step::Roadmap
            | Step::Prd
            | Step::RoadmapReview
            | Step::VisionCheck
            | Step::Approaches
            | Step::PlanReview => "planner",
            Step::Research => "researcher",
            Step::Review => "reviewer",
            Step::Judge => "judge",
            Step::Baseline
            | Step::Setup
            | Step::Hook
            | Step::Gates
            | Step::Audit
            | Step::Vote
            | Step::Train
            | Step::Commit
            | Step::Patrol
            | Step::Ballot => return None,
        };
        Some(role.to_owned())
    }

    /// Like [`Self::observe`], but names the approach too, since rivals work on one story at once.
    pub fn label(&mut self, event: &Event) -> Option<String> {
        let story = self.observe(event);
        let subject = match event {
            // Their sentences name the approach already.
            Event::AttemptBegun { .. } | Event::ApproachBuilt { .. } => None,
            _ => event.lane().and_then(|lane| self.0.get(&lane)),
        };
        let Some(WorkItem::Approach { name, .. }) = subject else {
            return story.map(|story| story.to_string());
        };
        Some(story.map_or(name.clone(), |story| format!("{story}, {name}")))
    }
}
