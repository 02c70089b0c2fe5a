//! A roadmap: milestones, each with the outlines of its task files.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// The contents of a roadmap file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[display(
    "{} of {} done",
    self.prds().filter(|prd| prd.done).count(),
    crate::text::count(self.prds().count(), "PRD", "PRDs")
)]
#[serde(default)]
pub struct Roadmap {
    pub name: Option<String>,
    pub branch: Option<String>,
    pub milestones: Vec<Milestone>,
    /// Whether the result has been checked against the vision, and nothing was missing.
    pub done: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Milestone {
    pub id: String,
    pub title: String,
    pub description: String,
    pub prds: Vec<Prd>,
    /// Whether it is finished, and the roadmap has been reviewed since.
    pub done: bool,
    /// The step that added it to a roadmap that was under way.
    pub added_by: Option<AddedBy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AddedBy {
    RoadmapReview,
    VisionCheck,
}

/// A roadmap's outline of one task file, which is written when its turn comes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prd {
    pub id: String,
    pub title: String,
    pub description: String,
    pub depends_on: Vec<String>,
    pub research: Vec<String>,
    /// A document that says more about it.
    pub file: Option<String>,
    /// How many stories it has, or is expected to have.
    pub stories: usize,
    pub done: bool,
    /// The stories that it was finished without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<DroppedStory>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DroppedStory {
    pub id: String,
    pub title: String,
    pub reason: String,
}

impl Roadmap {
    pub fn prds(&self) -> impl Iterator<Item = &Prd> {
        self.milestones.iter().flat_map(|milestone| &milestone.prds)
    }

    pub fn prd(&self, id: &str) -> Option<&Prd> {
        self.prds().find(|prd| prd.id == id)
    }

    pub fn milestone(&self, id: &str) -> Option<&Milestone> {
        self.milestones.iter().find(|milestone| milestone.id == id)
    }

    /// The first open PRD whose dependencies are done.
    pub fn next_prd(&self) -> Option<&Prd> {
        let open: HashSet<_> = self
            .prds()
            .filter(|prd| !prd.done)
            .map(|prd| &prd.id)
            .collect();
        self.prds()
            .find(|prd| !prd.done && prd.depends_on.iter().all(|needed| !open.contains(needed)))
    }

    /// The first open milestone, if it lacks only its review.
    pub fn milestone_to_review(&self) -> Option<&Milestone> {
        let first_open = self.milestones.iter().find(|milestone| !milestone.done);
        first_open.filter(|milestone| milestone.prds.iter().all(|prd| prd.done))
    }

    /// Whether a vision check has added a milestone already, for what was missing.
    pub fn has_gap_milestone(&self) -> bool {
        self.milestones
            .iter()
            .any(|milestone| milestone.added_by == Some(AddedBy::VisionCheck))
    }
}
