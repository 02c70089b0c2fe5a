//! The goal of a planned run: where it starts, what is written on the way, and how far it has come.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::roadmap::Roadmap;
use crate::plan::Plan;
use crate::text;
use crate::turn::Step;

pub const ARCHITECTURE: &str = "project.architecture.md";

/// The goal of a run that plans its own work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanningGoal {
    pub workspace: PlanFiles,
    pub start: PlanningStart,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanningStart {
    Request(PlanRequest),
    /// A roadmap that is there already, and so needs no approval.
    Roadmap(Box<PlanSnapshot>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanRequest {
    pub text: String,
    /// Take the default answers, and approve the plan.
    pub unattended: bool,
}

impl PlanningGoal {
    pub fn roadmap(&self) -> Option<&Roadmap> {
        match &self.start {
            PlanningStart::Request(_) => None,
            PlanningStart::Roadmap(snapshot) => snapshot.roadmap.as_ref(),
        }
    }

    /// Whether its vision, architecture and roadmap are yet to be written.
    pub fn is_new_project(&self) -> bool {
        matches!(self.start, PlanningStart::Request(_)) && self.workspace.roadmap.is_some()
    }

    /// The text that the run and its branch are named after.
    pub fn name(&self) -> String {
        let name = match &self.start {
            PlanningStart::Request(request) => request
                .text
                .trim_start_matches(['#', ' ', '\n'])
                .lines()
                .next(),
            PlanningStart::Roadmap(_) => self.roadmap().and_then(|roadmap| roadmap.name.as_deref()),
        };
        name.unwrap_or("roadmap").to_owned()
    }
}

impl fmt::Display for PlanningGoal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.start {
            PlanningStart::Request(request) if self.is_new_project() => {
                write!(f, "a project: {}", request.text)
            }
            PlanningStart::Request(request) => write!(f, "a feature: {}", request.text),
            PlanningStart::Roadmap(snapshot) => {
                write!(
                    f,
                    "{}, with {snapshot}",
                    self.workspace.main_file().display()
                )
            }
        }
    }
}

/// Where a plan's files are, relative to the project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanFiles {
    pub tasks: PathBuf,
    /// A feature has none, and no vision or architecture either.
    pub roadmap: Option<PathBuf>,
}

impl PlanFiles {
    pub fn for_feature() -> Self {
        Self {
            tasks: "prd.json".into(),
            roadmap: None,
        }
    }

    /// The file that says what is to be done.
    pub fn main_file(&self) -> &PathBuf {
        self.roadmap.as_ref().unwrap_or(&self.tasks)
    }

    pub fn vision(&self) -> Option<PathBuf> {
        self.beside_roadmap("project.vision.md")
    }

    pub fn architecture(&self) -> Option<PathBuf> {
        self.beside_roadmap(ARCHITECTURE)
    }

    /// The report of how the result met the vision.
    pub fn vision_check(&self) -> Option<PathBuf> {
        self.beside_roadmap("project.vision-check.md")
    }

    /// The documents that make up a project's plan.
    pub fn documents(&self) -> Vec<PathBuf> {
        [self.vision(), self.architecture(), self.roadmap.clone()]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The file that `part` is written to.
    pub fn file_of(&self, part: &PlanPart) -> Option<PathBuf> {
        match part {
            PlanPart::Questions => None,
            PlanPart::Vision => self.vision(),
            PlanPart::Architecture => self.architecture(),
            PlanPart::Roadmap | PlanPart::Review { .. } => self.roadmap.clone(),
            PlanPart::Stories { .. } => Some(self.tasks.clone()),
            PlanPart::VisionCheck => self.vision_check(),
        }
    }

    /// The folder for finished PRDs, and for copies of the files that a plan replaces.
    pub fn archive(&self) -> PathBuf {
        self.tasks.with_file_name("archive")
    }

    fn beside_roadmap(&self, name: &str) -> Option<PathBuf> {
        Some(self.roadmap.as_ref()?.with_file_name(name))
    }
}

/// The contents of a plan's files, as last read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanSnapshot {
    pub roadmap: Option<Roadmap>,
    /// The current stories: a feature's, or those of the roadmap's open PRD `prd`.
    pub plan: Option<Plan>,
    pub prd: Option<String>,
    /// Whether there is a vision with success criteria to check the result against.
    pub has_criteria: bool,
}

/// `1 of 3 PRDs done, 4 stories in hand`
impl fmt::Display for PlanSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stories =
            |plan: &Plan| text::count(plan.stories.len(), "story", "stories") + " in hand";
        let parts = [
            self.roadmap.as_ref().map(Roadmap::to_string),
            self.plan.as_ref().map(stories),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// What a planning agent is asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanPart {
    Questions,
    Vision,
    Architecture,
    Roadmap,
    /// The task file of one of a roadmap's PRDs, or of a feature.
    Stories {
        prd: Option<String>,
    },
    Review {
        milestone: String,
    },
    VisionCheck,
}

impl PlanPart {
    pub fn step(&self) -> Step {
        match self {
            Self::Questions => Step::Questions,
            Self::Vision => Step::Vision,
            Self::Architecture => Step::Architecture,
            Self::Roadmap => Step::Roadmap,
            Self::Stories { .. } => Step::Prd,
            Self::Review { .. } => Step::RoadmapReview,
            Self::VisionCheck => Step::VisionCheck,
        }
    }

    /// What is being done, for people.
    pub fn title(&self) -> String {
        match self {
            Self::Questions => "finding what to ask".to_owned(),
            Self::Vision | Self::Architecture | Self::Roadmap => {
                format!("writing the {}", self.step())
            }
            Self::Stories { prd: None } => "writing the stories".to_owned(),
            Self::Stories { prd: Some(prd) } => format!("writing the stories of {prd}"),
            Self::Review { milestone } => format!("reviewing the roadmap after {milestone}"),
            Self::VisionCheck => "holding the result against the vision".to_owned(),
        }
    }
}

/// How far a plan has come, once Ralph has committed what says so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum PlanProgress {
    #[display("finished {}", _0.title())]
    Written(PlanPart),
    #[display("the PRD {_0} is finished")]
    PrdDone(String),
    #[display("the milestone {_0} is finished")]
    MilestoneDone(String),
    /// `missing` are the success criteria that are not met, and that no further PRD is planned for.
    #[display("{}", vision_check_summary(missing))]
    VisionChecked { missing: Vec<String> },
}

fn vision_check_summary(missing: &[String]) -> String {
    match missing {
        [] => "the vision was checked".to_owned(),
        _ => format!("still missing: {}", text::first_few(missing)),
    }
}

/// A person's response to a run that waits for one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum PlanResponse {
    /// The answer to its questions, or what is to change in its plan.
    #[display("the answer is: {_0}")]
    Words(String),
    #[display("the plan is approved")]
    Approval,
}
