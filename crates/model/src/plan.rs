//! What a run is asked to achieve.

mod edit;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::edit::{Addition, PlanEdit, PlanUpdate};
use crate::StoryId;
use crate::hats::Activation;
use crate::inquiry::{Contest, Entry, Inquiry};
use crate::planning::{Start, Venture};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// The stories of a task file, whose path is relative to the project's root.
    Stories { file: PathBuf, plan: Plan },
    /// One task, worked on until the agent keeps its promise.
    Task { text: String, file: Option<PathBuf> },
    /// One question, settled by building rival approaches.
    Explore(Topic),
    /// A plan that is to be written and then run, or a roadmap that is there already.
    Planned(Box<Venture>),
}

impl Goal {
    /// The file that the goal came from, relative to the project's root.
    pub fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::Stories { file, .. } => Some(file),
            Self::Task { file, .. } => file.as_ref(),
            Self::Explore(_) => None,
            Self::Planned(venture) => Some(venture.workspace.main_file()),
        }
    }

    /// The stories that it starts with.
    pub fn plan(&self) -> Option<&Plan> {
        match self {
            Self::Stories { plan, .. } => Some(plan),
            Self::Planned(venture) if let Start::Roadmap(chart) = &venture.start => {
                chart.plan.as_ref()
            }
            Self::Planned(_) | Self::Task { .. } | Self::Explore(_) => None,
        }
    }
}

/// A task file's meaning, whatever its shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub name: Option<String>,
    pub description: String,
    pub branch: Option<String>,
    /// In the order of work: by priority, then as listed.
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
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub notes: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<StoryId>,
    /// What the task file's marker says.
    pub done: bool,
    /// In lower case. It picks the story's instructions and, if one is configured, its agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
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

/// A question that is settled by building rival answers to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub question: String,
    /// No two are the same. With none, an agent proposes them.
    pub approaches: Vec<String>,
}

impl Story {
    /// An open story with nothing but a title.
    pub fn new(id: impl Into<StoryId>, title: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            title: title.into(),
            description: String::new(),
            criteria: Vec::new(),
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

/// What a lane works on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Story(Story),
    /// The run's one task.
    Task,
    /// One hat's part of that task.
    Hat(Activation),
    /// Work that the committee or the operator asked for.
    Repair {
        instructions: String,
    },
    /// One of an exploration's rivals.
    Approach {
        contest: Contest,
        name: String,
    },
    /// The rival that won, to be merged.
    Winner {
        contest: Contest,
        entry: Entry,
    },
    Inquiry(Inquiry),
}

impl Subject {
    /// The story, if the work is the story itself.
    pub fn story(&self) -> Option<&Story> {
        let Self::Story(story) = self else {
            return None;
        };
        Some(story)
    }

    pub fn story_id(&self) -> Option<&StoryId> {
        self.story().map(|story| &story.id)
    }

    /// The id of the hat whose turn it is.
    pub fn hat(&self) -> Option<&str> {
        if let Self::Hat(activation) = self {
            Some(&activation.hat)
        } else {
            None
        }
    }

    /// The story that the work is, or prepares.
    pub fn serves(&self) -> Option<&StoryId> {
        match self {
            Self::Approach { contest, .. } | Self::Winner { contest, .. } => contest.story.as_ref(),
            Self::Inquiry(inquiry) => inquiry.story(),
            Self::Story(story) => Some(&story.id),
            Self::Task | Self::Hat(_) | Self::Repair { .. } => None,
        }
    }

    /// Whether both are the same piece of work, though a story's wording may have changed.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Story(ours), Self::Story(theirs)) => ours.id == theirs.id,
            // One hat works at a time, and a rollback may hand its work back to an earlier one.
            (Self::Hat(_), Self::Hat(_)) => true,
            _ => self == other,
        }
    }

    /// How messages name it.
    pub fn name(&self) -> &str {
        match self {
            Self::Story(story) => story.id.as_str(),
            Self::Task => "the task",
            Self::Hat(activation) => &activation.hat,
            Self::Repair { .. } => "the repair",
            Self::Approach { name, .. }
            | Self::Winner {
                entry: Entry { name, .. },
                ..
            } => name,
            Self::Inquiry(inquiry) => inquiry.step().name(),
        }
    }

    /// What is being done, for people; a task's title is its run's.
    pub fn title(&self) -> Option<String> {
        Some(match self {
            Self::Story(story) => story.title.clone(),
            Self::Task => return None,
            Self::Hat(Activation { hat, topics }) => {
                format!("{hat}, on {}", crate::text::some_of(topics))
            }
            Self::Repair { instructions } => format!("repair: {instructions}"),
            Self::Approach { contest, name } => format!("{}: building {name}", contest.question),
            Self::Winner { contest, entry } => {
                format!("{}: merging {}", contest.question, entry.name)
            }
            Self::Inquiry(inquiry) => inquiry.title(),
        })
    }
}
