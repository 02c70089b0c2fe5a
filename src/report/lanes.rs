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
            E::StoryDropped { story, .. } => return Some(story.clone()),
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
