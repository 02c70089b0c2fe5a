//! The stories of a task file, and the order in which they run.

mod edit;

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

pub use self::edit::{AddedStory, PlanEdit};
use crate::StoryId;

/// The contents of a task file, whatever its format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub name: Option<String>,
    pub description: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Detail>,
    pub branch: Option<String>,
    /// The stories in the order of work: by priority, then as listed.
    pub stories: Vec<Story>,
    #[serde(skip_serializing_if = "is_default")]
    pub layout: Layout,
}

impl Plan {
    /// The open stories in the order in which they run, if they go one at a time and none is given up.
    pub fn schedule(&self) -> Vec<&Story> {
        let open: Vec<_> = self.stories.iter().filter(|story| !story.done).collect();
        let place: HashMap<_, _> = open
            .iter()
            .enumerate()
            .map(|(n, story)| (&story.id, n))
            .collect();
        let mut awaited = vec![0_usize; open.len()];
        let mut dependants = vec![Vec::new(); open.len()];
        for (n, story) in open.iter().enumerate() {
            for &other in story.depends_on.iter().filter_map(|other| place.get(other)) {
                awaited[n] += 1;
                dependants[other].push(n);
            }
        }
        let mut ready: BTreeSet<_> = (0..open.len()).filter(|&n| awaited[n] == 0).collect();
        let mut schedule = Vec::with_capacity(open.len());
        while let Some(next) = ready.pop_first() {
            schedule.push(open[next]);
            for &n in &dependants[next] {
                awaited[n] -= 1;
                ready.extend((awaited[n] == 0).then_some(n));
            }
        }
        schedule
    }
}

/// Which parts of a task file are its stories. A run keeps the one that it began with, whatever becomes of the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// The file's list, or every checkbox.
    #[default]
    Plain,
    /// The checkboxes that are work, by the priority of their headings.
    Checklist,
    /// Checkboxes whose numbers are their ids and their order.
    Numbered,
    /// The same, with Kiro's signs in the boxes.
    Kiro,
    /// Headings, whose checkboxes are their criteria.
    Sections,
    /// The list of one of Task Master's tags.
    Tag(String),
}

impl Layout {
    pub fn tag(&self) -> Option<&str> {
        if let Self::Tag(tag) = self {
            Some(tag)
        } else {
            None
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Story {
    pub id: StoryId,
    pub title: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Detail>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub notes: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<StoryId>,
    /// Whether the task file marks the story as done.
    pub done: bool,
    /// The role in lower case. It picks the story's instructions and, if one is configured, its agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// What is still to be researched, and explored, before the story is built.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub research: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exploration: Vec<Topic>,
    /// Only stories of one batch are built side by side.
    #[serde(default, skip_serializing_if = "is_default")]
    pub batch: u32,
}

/// A field of a plan or a story that means nothing to Ralph, such as `constraints`. Agents are told it as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    /// The key or the heading, as the task file spells it.
    pub name: String,
    /// The value as plain text, with a line for each item of a list.
    pub text: String,
}

/// A question that is settled by building rival answers to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub question: String,
    /// No two are the same. With none, an agent proposes them.
    pub approaches: Vec<String>,
}

impl Story {
    /// Returns what the story asks for: its title, its description and its criteria.
    pub fn text(&self) -> String {
        format!(
            "{}\n{}\n{}",
            self.title,
            self.description,
            self.criteria.join("\n")
        )
    }

    /// An open story with nothing but a title.
    pub fn new(id: impl Into<StoryId>, title: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            title: title.into(),
            description: String::new(),
            criteria: Vec::new(),
            details: Vec::new(),
            notes: String::new(),
            depends_on: Vec::new(),
            done: false,
            role: None,
            research: Vec::new(),
            exploration: Vec::new(),
            batch: 0,
        }
    }
}
