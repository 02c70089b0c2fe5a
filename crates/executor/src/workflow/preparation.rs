//! What comes before a story is built: research, exploration, and then one review of the plan.

use ralph_model::plan::{Story, Topic};
use ralph_model::query::{ExplorationQuestion, Query, QueryAnswer};
use ralph_model::work::WorkItem;
use ralph_model::{Event, StepId};
use serde::{Deserialize, Serialize};

use super::{Amendment, Exploration, Want, ask};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    researched: bool,
    /// The questions that have been explored.
    explored: Vec<String>,
    exploring: Option<Exploration>,
    reviewed: bool,
    /// An answer that is yet to be written into the project.
    unwritten: Option<Amendment>,
}

impl Preparation {
    /// What must be done before `story` is built. Empty once it can be.
    pub fn wants(&self, story: &Story) -> Vec<Want> {
        let id = story.id.clone();
        let exploration = || {
            self.exploring
                .clone()
                .or_else(|| self.next_exploration(story))
        };
        let is_last = self.open_topics(story).count() <= 1;
        if let Some(amendment) = &self.unwritten {
            vec![Want::Write(amendment.clone())]
        } else if !self.researched && !story.research.is_empty() {
            ask(Query::Research { story: id })
        } else if let Some(exploration) = exploration() {
            exploration.wants(is_last)
        } else if !self.reviewed && (self.researched || !self.explored.is_empty()) {
            ask(Query::PlanReview { story: id })
        } else {
            Vec::new()
        }
    }

    pub fn apply(&mut self, story: &Story, event: &Event, finished: Option<&WorkItem>) {
        match event {
            Event::QueryAnswered { query, answer, .. } => match query.clone() {
                Query::Research { story } => {
                    self.researched = true;
                    self.unwritten =
                        document(answer).map(|report| Amendment::Research { story, report });
                }
                Query::PlanReview { story } => {
                    self.reviewed = true;
                    self.unwritten =
                        document(answer).map(|changes| Amendment::Revision { story, changes });
                }
                _ => self.explore(story, event, finished),
            },
            Event::ProjectAmended { .. } if self.unwritten.is_some() => self.unwritten = None,
            Event::ProjectAmended { .. } => {
                let question = self.exploring.take().map(|it| it.contest.question);
                self.explored.extend(question);
            }
            Event::ApproachBuilt { .. }
            | Event::WorkAccepted { .. }
            | Event::WorkBlocked { .. } => self.explore(story, event, finished),
            _ => {}
        }
    }

    /// Folds `event` into the current exploration, and begins the next one if there is none.
    fn explore(&mut self, story: &Story, event: &Event, finished: Option<&WorkItem>) {
        if self.exploring.is_none() {
            self.exploring = self.next_exploration(story);
        }
        if let Some(exploration) = &mut self.exploring {
            exploration.apply(event, finished);
        }
    }

    fn open_topics<'a>(&self, story: &'a Story) -> impl Iterator<Item = &'a Topic> {
        story
            .exploration
            .iter()
            .filter(|topic| !self.explored.contains(&topic.question))
    }

    fn next_exploration(&self, story: &Story) -> Option<Exploration> {
        let topic = self.open_topics(story).next()?;
        let contest = ExplorationQuestion {
            story: Some(story.id.clone()),
            question: topic.question.clone(),
        };
        Some(Exploration::new(contest, &topic.approaches))
    }
}

/// The step whose answer is a document, if `answer` is one.
fn document(answer: &QueryAnswer) -> Option<StepId> {
    match answer {
        QueryAnswer::Document(step) => Some(*step),
        _ => None,
    }
}
