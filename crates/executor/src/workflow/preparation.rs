//! What comes before a story is built: research, exploration, and then one review of the plan.

use ralph_model::Event;
use ralph_model::inquiry::{Answer, Contest, Inquiry};
use ralph_model::plan::{Story, Subject, Topic};
use serde::{Deserialize, Serialize};

use super::{Amendment, Exploration, Want};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Study {
    researched: bool,
    /// The questions that have been explored, and the one that is being.
    explored: Vec<String>,
    exploring: Option<Exploration>,
    reviewed: bool,
    /// An answer that is yet to be written into the project.
    unwritten: Option<Amendment>,
}

impl Study {
    pub const NEW: Self = Self {
        researched: false,
        explored: Vec::new(),
        exploring: None,
        reviewed: false,
        unwritten: None,
    };

    /// Nothing, once the story can be built.
    pub fn wants(&self, story: &Story) -> Vec<Want> {
        let ask = |inquiry| vec![Want::Work(Subject::Inquiry(inquiry))];
        let is_last = self.open_topics(story).count() <= 1;
        if let Some(amendment) = &self.unwritten {
            vec![Want::Write(amendment.clone())]
        } else if !self.researched && !story.research.is_empty() {
            ask(Inquiry::Research {
                story: story.id.clone(),
            })
        } else if let Some(exploration) = self
            .exploring
            .clone()
            .or_else(|| self.next_exploration(story))
        {
            exploration.wants(is_last)
        } else if !self.reviewed && (self.researched || !self.explored.is_empty()) {
            ask(Inquiry::PlanReview {
                story: story.id.clone(),
            })
        } else {
            Vec::new()
        }
    }

    pub fn apply(&mut self, story: &Story, event: &Event, subject: Option<&Subject>) {
        let document = |answer: &Answer| {
            if let Answer::Document(step) = answer {
                Some(*step)
            } else {
                None
            }
        };
        match event {
            Event::QueryAnswered {
                inquiry: Inquiry::Research { story },
                answer,
                ..
            } => {
                self.researched = true;
                self.unwritten = document(answer).map(|report| Amendment::Research {
                    story: story.clone(),
                    report,
                });
            }
            Event::QueryAnswered {
                inquiry: Inquiry::PlanReview { story },
                answer,
                ..
            } => {
                self.reviewed = true;
                self.unwritten = document(answer).map(|changes| Amendment::Revision {
                    story: story.clone(),
                    changes,
                });
            }
            Event::ProjectAmended { .. } if self.unwritten.is_some() => self.unwritten = None,
            Event::ProjectAmended { .. } => {
                self.explored.extend(
                    self.exploring
                        .take()
                        .map(|exploration| exploration.contest.question),
                );
            }
            Event::QueryAnswered { .. }
            | Event::ApproachBuilt { .. }
            | Event::WorkAccepted { .. }
            | Event::WorkBlocked { .. } => {
                self.exploring = self
                    .exploring
                    .take()
                    .or_else(|| self.next_exploration(story));
                self.exploring
                    .iter_mut()
                    .for_each(|exploration| exploration.apply(event, subject));
            }
            _ => {}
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
        let contest = Contest {
            story: Some(story.id.clone()),
            question: topic.question.clone(),
        };
        Some(Exploration::new(contest, &topic.approaches))
    }
}
