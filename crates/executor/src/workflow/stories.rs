//! A plan's stories, and how each stands.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use ralph_model::plan::{Plan, Story, Subject};
use ralph_model::planning::DroppedStory;
use ralph_model::status::{BlockedWork, Ending, State, StoryCounts};
use ralph_model::{Event, StoryId, text};
use serde::{Deserialize, Serialize};

use super::Want;
use super::preparation::Study;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub plan: Arc<Plan>,
    given_up: BTreeMap<StoryId, GivenUp>,
    /// For the open stories whose research or exploration has begun.
    studies: BTreeMap<StoryId, Study>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct GivenUp {
    reason: String,
    saved: Option<String>,
    /// A dropped story stays out when the run is resumed; a blocked one is tried again.
    dropped: bool,
}

/// The open stories whose dependencies are done, in the order of work.
fn ready(plan: &Plan) -> impl Iterator<Item = &Story> {
    let open = || plan.stories.iter().filter(|story| !story.done);
    let mut unfinished = None;
    open().filter(move |story| {
        story.depends_on.iter().all(|needed| {
            !unfinished
                .get_or_insert_with(|| open().map(|s| &s.id).collect::<HashSet<_>>())
                .contains(needed)
        })
    })
}

impl Board {
    pub fn new(plan: Plan) -> Self {
        Self {
            plan: Arc::new(plan),
            given_up: BTreeMap::new(),
            studies: BTreeMap::new(),
        }
    }

    /// Stories that have begun keep their places; the rest of the `parallel` go to those that are next.
    pub fn wants(&self, in_hand: &[&Subject], parallel: usize) -> Vec<Want> {
        let mut active: Vec<&Story> = Vec::new();
        let begun = in_hand
            .iter()
            .filter_map(|subject| self.open_story(subject.serves()?))
            .map(|s| (s, true));
        let mut next = ready(&self.plan)
            .filter(|story| !self.is_given_up(&story.id))
            .peekable();
        let batch = next.peek().map(|story| story.batch);
        let next = next
            .filter(|story| Some(story.batch) == batch)
            .map(|story| (story, false));
        for (story, has_begun) in begun.chain(next) {
            if !has_begun && active.len() >= parallel {
                break;
            }
            if active.iter().all(|other| other.id != story.id) {
                active.push(story);
            }
        }
        let wants_of = |story: &Story| {
            let is_being_built = in_hand
                .iter()
                .any(|subject| subject.story_id() == Some(&story.id));
            let study = self.studies.get(&story.id).unwrap_or(const { &Study::NEW });
            match study.wants(story) {
                wants if !wants.is_empty() && !is_being_built => wants,
                _ => vec![Want::Work(Subject::Story(story.clone()))],
            }
        };
        active.into_iter().flat_map(wants_of).collect()
    }

    pub fn story(&self, id: &StoryId) -> Option<&Story> {
        self.plan.stories.iter().find(|story| story.id == *id)
    }

    /// The story, if it is neither done nor given up.
    fn open_story(&self, id: &StoryId) -> Option<&Story> {
        self.story(id)
            .filter(|story| !story.done && !self.is_given_up(id))
    }

    pub fn is_given_up(&self, id: &StoryId) -> bool {
        self.given_up.contains_key(id)
    }

    pub fn is_dropped(&self, id: &StoryId) -> bool {
        self.given_up.get(id).is_some_and(|story| story.dropped)
    }

    /// The ref that holds the work of a story that was given up.
    pub fn saved(&self, id: &StoryId) -> Option<&String> {
        self.given_up.get(id)?.saved.as_ref()
    }

    pub fn dropped(&self) -> Vec<DroppedStory> {
        let describe = |story: &Story| {
            let GivenUp { reason, .. } =
                self.given_up.get(&story.id).filter(|story| story.dropped)?;
            Some(DroppedStory {
                id: story.id.to_string(),
                title: story.title.clone(),
                reason: reason.clone(),
            })
        };
        self.plan.stories.iter().filter_map(describe).collect()
    }

    /// The stories that are blocked, and not dropped.
    pub fn blocked(&self) -> impl Iterator<Item = &StoryId> {
        self.given_up
            .iter()
            .filter(|(_, story)| !story.dropped)
            .map(|(id, _)| id)
    }

    pub fn done(&self) -> impl DoubleEndedIterator<Item = &Story> {
        self.plan.stories.iter().filter(|story| story.done)
    }

    pub fn counts(&self) -> StoryCounts {
        StoryCounts {
            total: self.plan.stories.len(),
            done: self.done().count(),
            blocked: self.given_up.len(),
        }
    }

    /// What was given up, and the stories that need one of those.
    pub fn blocked_work(&self) -> Vec<BlockedWork> {
        let describe = |story: &Story| {
            let (reason, saved) = match self.given_up.get(&story.id) {
                Some(GivenUp {
                    reason,
                    saved,
                    dropped: true,
                }) => (
                    format!("{reason}; only `ralph resume --retry` reopens it"),
                    saved.clone(),
                ),
                Some(given_up) => (given_up.reason.clone(), given_up.saved.clone()),
                None => (
                    format!(
                        "it needs {}",
                        story.depends_on.iter().find(|id| self.is_given_up(id))?
                    ),
                    None,
                ),
            };
            Some(BlockedWork {
                story: Some(story.id.clone()),
                title: story.title.clone(),
                reason,
                saved,
            })
        };
        self.plan
            .stories
            .iter()
            .filter(|story| !story.done)
            .filter_map(describe)
            .collect()
    }

    pub fn ending(&self) -> Ending {
        let StoryCounts {
            total,
            done,
            blocked,
        } = self.counts();
        let progress = format!("{done} of {} done", text::count(total, "story", "stories"));
        match total - done {
            0 => Ending {
                state: State::Done,
                reason: progress,
            },
            open if open == blocked => Ending {
                state: State::Blocked,
                reason: format!("{progress}, {blocked} blocked"),
            },
            open => Ending {
                state: State::Blocked,
                reason: format!(
                    "{progress}, {blocked} blocked, {} waiting for those",
                    open - blocked
                ),
            },
        }
    }

    pub fn apply(&mut self, event: &Event, subject: Option<&Subject>) {
        let served = match event {
            Event::ProjectAmended { story, .. } => story.as_ref(),
            _ => subject
                .filter(|subject| subject.story().is_none())
                .and_then(Subject::serves),
        };
        if let Some(story) =
            served.and_then(|id| self.plan.stories.iter().find(|story| story.id == *id))
        {
            self.studies
                .entry(story.id.clone())
                .or_default()
                .apply(story, event, subject);
        }
        match event {
            Event::PlanChanged { plan } => self.plan = Arc::new(plan.clone()),
            Event::PlanEdited(edit) => Arc::make_mut(&mut self.plan).edit(edit),
            Event::WorkAccepted {
                story: Some(id), ..
            } => self.mark(id, true),
            Event::WorkBlocked {
                story: Some(id),
                reason,
                saved,
                ..
            } => self.give_up(id, reason, saved, false),
            Event::StoryDropped {
                story,
                reason,
                saved,
                ..
            } => {
                self.mark(story, false);
                self.give_up(story, reason, saved, true);
            }
            Event::RunResumed { reopened } => self.given_up.retain(|id, _| !reopened.contains(id)),
            Event::OrderUndone {
                story: Some(story), ..
            } => _ = self.given_up.remove(story),
            Event::RunRewound { done, .. } => {
                self.studies.clear();
                let done: HashSet<_> = done.iter().collect();
                Arc::make_mut(&mut self.plan)
                    .stories
                    .iter_mut()
                    .for_each(|story| story.done = done.contains(&story.id));
            }
            _ => return,
        }
        let stories = &self.plan.stories;
        self.given_up
            .retain(|id, _| stories.iter().any(|story| story.id == *id && !story.done));
        self.studies
            .retain(|id, _| stories.iter().any(|story| story.id == *id && !story.done));
    }

    fn mark(&mut self, id: &StoryId, done: bool) {
        if let Some(story) = Arc::make_mut(&mut self.plan)
            .stories
            .iter_mut()
            .find(|story| story.id == *id)
        {
            story.done = done;
        }
    }

    fn give_up(&mut self, id: &StoryId, reason: &str, saved: &Option<String>, dropped: bool) {
        self.given_up.insert(
            id.clone(),
            GivenUp {
                reason: reason.to_owned(),
                saved: saved.clone(),
                dropped,
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_batch_is_built_at_a_time_and_a_blocked_story_holds_up_no_other() {
        let stories = [("A", 1), ("B", 2), ("C", 2), ("D", 3)].map(|(id, batch)| Story {
            batch,
            ..Story::new(id, id)
        });
        let mut board = Board::new(Plan {
            stories: stories.into(),
            ..Plan::default()
        });
        let wanted = |board: &Board| -> String {
            let wants = board.wants(&[], 3);
            wants
                .iter()
                .map(|want| {
                    if let Want::Work(subject) = want {
                        subject.name()
                    } else {
                        "?"
                    }
                })
                .collect()
        };
        assert_eq!(wanted(&board), "A");
        board.give_up(&"A".into(), "stuck", &None, false);
        assert_eq!(wanted(&board), "BC");
        board.mark(&"C".into(), true);
        assert_eq!(wanted(&board), "B");
    }
}
