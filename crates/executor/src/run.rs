//! A run's state: the fold of its events.

mod baseline;
mod crashes;
mod fold;
mod guidance;
mod hooks;
mod lane;
mod orders;
mod outages;
mod spent;
mod stage;
mod status;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use baseline::{Baseline, Outlook};
use crashes::Crashes;
pub use guidance::Guidance;
use hooks::Hooks;
use jiff::Timestamp;
pub use lane::{Lane, Room, Work};
pub use orders::{Orders, Pending};
pub use outages::Agents;
use ralph_model::event::{Dispute, Launch};
use ralph_model::hats::Hats;
use ralph_model::plan::{Goal, Layout};
use ralph_model::planning::Workspace;
use ralph_model::power::Authority;
use ralph_model::settings::RunOptions;
use ralph_model::status::{BlockedWork, Ending};
use ralph_model::{LaneId, Oid, Record, RunId, Settings, VoteId, text};
use serde::{Deserialize, Serialize};
pub use spent::Spent;
pub use stage::{Claim, Stage};

use crate::workflow::{Relay, Workflow};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub origin: Arc<Origin>,
    pub settings: Arc<Settings>,
    pub workflow: Workflow,
    pub life: Life,
    pub custody: Custody,
    #[serde(default)]
    pub dispute: Option<Dispute>,
    /// The order that was being carried out when the dispute arose. Whoever gave it did not know of that.
    #[serde(default)]
    pub disputed_order: Option<VoteId>,
    pub baseline: Baseline,
    /// Whether a worktree has been made in which the gates can pass.
    #[serde(default)]
    pub worktrees_work: bool,
    pub lanes: BTreeMap<LaneId, Lane>,
    pub agents: Agents,
    pub orders: Orders,
    pub hooks: Hooks,
    /// Instructions for repairs, which come before the next story.
    pub repairs: VecDeque<String>,
    pub failed_repairs: Vec<BlockedWork>,
    pub guidance: VecDeque<Guidance>,
    pub spent: Spent,
    #[serde(default)]
    pub crashes: Crashes,
    /// The last record folded in, and its time.
    pub seq: u64,
    pub updated: Timestamp,
}

/// What never changes about a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub project: PathBuf,
    pub branch: String,
    pub title: String,
    pub options: RunOptions,
    pub input: InputFile,
    #[serde(default)]
    pub layout: Layout,
    pub started: Timestamp,
    #[serde(default)]
    pub first_seq: u64,
}

/// The file that the goal is in, relative to the project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputFile {
    Stories(PathBuf),
    Task(PathBuf),
    /// A plan's files, any of which may be yet to be written.
    Planned(Workspace),
    None,
}

/// The files that a run keeps from its agents, beside those that every run does.
#[derive(Clone, Debug)]
pub struct Guarded {
    pub input: InputFile,
    pub layout: Layout,
    /// What `--config` named, if that is in the project.
    pub config: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Life {
    Live,
    Paused {
        by: Authority,
        reason: String,
        review_at: Option<Timestamp>,
    },
    Ending(Ending),
    Ended(Ending),
}

/// Whose the checkout is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Custody {
    Unprepared,
    Owned,
    /// A person's, since it was left like this.
    Released {
        head: Oid,
        tree: Oid,
    },
}

impl Origin {
    pub fn guarded(&self) -> Guarded {
        Guarded::new(
            self.input.clone(),
            self.layout.clone(),
            &self.project,
            &self.options,
        )
    }
}

impl Guarded {
    /// Of a run on `goal` that is yet to begin.
    pub fn of(goal: &Goal, project: &Path, options: &RunOptions) -> Self {
        Self::new(InputFile::of(goal), layout_of(goal), project, options)
    }

    fn new(input: InputFile, layout: Layout, project: &Path, options: &RunOptions) -> Self {
        let config = options
            .config
            .as_deref()
            .and_then(|file| file.strip_prefix(project).ok());
        Self {
            input,
            layout,
            config: config.map(Path::to_owned),
        }
    }
}

fn layout_of(goal: &Goal) -> Layout {
    goal.plan()
        .map(|plan| plan.layout.clone())
        .unwrap_or_default()
}

impl InputFile {
    pub fn of(goal: &Goal) -> Self {
        match goal {
            Goal::Stories { file, .. } => Self::Stories(file.clone()),
            Goal::Task { file, .. } => file.clone().map_or(Self::None, Self::Task),
            Goal::Explore(_) => Self::None,
            Goal::Planned(venture) => Self::Planned(venture.workspace.clone()),
        }
    }

    pub fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::Stories(path) | Self::Task(path) => Some(path),
            Self::Planned(workspace) => Some(&workspace.tasks),
            Self::None => None,
        }
    }

    pub fn workspace(&self) -> Option<&Workspace> {
        if let Self::Planned(workspace) = self {
            Some(workspace)
        } else {
            None
        }
    }
}

/// What people call a run with this goal.
pub fn title_of(goal: &Goal) -> String {
    let title = match goal {
        Goal::Stories { file, plan } => plan
            .name
            .clone()
            .unwrap_or_else(|| file.display().to_string()),
        Goal::Task { text, .. } => text.trim_start_matches(['#', ' ', '\n']).to_owned(),
        Goal::Explore(topic) => topic.question.clone(),
        Goal::Planned(venture) => venture.name(),
    };
    text::line(title.lines().next().unwrap_or_default(), 72)
}

impl Run {
    /// The run that `record` created.
    pub fn new(record: &Record, launch: &Launch) -> Self {
        let workflow = Workflow::new(&launch.goal, &launch.settings);
        Self {
            id: record.run.clone(),
            origin: Arc::new(Origin {
                project: launch.project.clone(),
                branch: launch.branch.clone(),
                title: title_of(&launch.goal),
                options: launch.options.clone(),
                input: InputFile::of(&launch.goal),
                layout: layout_of(&launch.goal),
                started: record.at,
                first_seq: record.seq,
            }),
            settings: Arc::new(launch.settings.clone()),
            life: if launch.nothing_to_do {
                Life::Ending(workflow.ending())
            } else {
                Life::Live
            },
            workflow,
            custody: Custody::Unprepared,
            dispute: None,
            disputed_order: None,
            baseline: Baseline::Due,
            worktrees_work: false,
            lanes: BTreeMap::new(),
            agents: Agents::default(),
            orders: Orders::new(&launch.goal),
            hooks: Hooks::default(),
            repairs: VecDeque::new(),
            failed_repairs: Vec::new(),
            guidance: VecDeque::new(),
            spent: Spent::default(),
            crashes: Crashes::default(),
            seq: record.seq,
            updated: record.at,
        }
    }

    /// How the hats stand and who they are, in a hat loop.
    pub fn hats(&self) -> Option<(&Relay, &Hats)> {
        let Workflow::Hats(relay) = &self.workflow else {
            return None;
        };
        Some((relay, self.settings.hats.as_ref()?))
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.life, Life::Ended(_))
    }

    /// Whether the run needs no driver until someone gives it an order.
    pub fn is_at_rest(&self) -> bool {
        self.has_ended() && self.orders.is_empty()
    }

    /// A lane's files as last seen, if its folder should have them.
    pub fn tree_in(&self, id: LaneId) -> Option<&Oid> {
        let lane = self
            .lanes
            .get(&id)
            .filter(|lane| lane.room == Room::Ready)?;
        match &self.custody {
            Custody::Released { tree, .. } if id == LaneId::CHECKOUT => Some(tree),
            _ => Some(&lane.tree),
        }
    }

    /// The run's own lane, whose base is the tip of the branch: the last checkpoint, or a person's commit.
    pub fn checkout(&self) -> Option<&Lane> {
        self.lanes.get(&LaneId::CHECKOUT)
    }

    /// The work in each lane that has some.
    pub fn work(&self) -> impl Iterator<Item = (LaneId, &Work)> {
        self.lanes
            .iter()
            .filter_map(|(id, lane)| Some((*id, lane.work.as_ref()?)))
    }

    pub fn work_in(&self, lane: LaneId) -> Option<&Work> {
        self.lanes.get(&lane)?.work.as_ref()
    }
}
