//! What a run was started with: its project, its input file and its title.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use ralph_model::event::Launch;
use ralph_model::finish::FinishRequest;
use ralph_model::goal::Goal;
use ralph_model::plan::Layout;
use ralph_model::planning::PlanFiles;
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::{Oid, Record, text};
use serde::{Deserialize, Serialize};

/// What never changes about a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub project: PathBuf,
    pub branch: String,
    pub base: Option<String>,
    pub start: Option<Oid>,
    pub title: String,
    pub options: RunOptions,
    pub input: InputFile,
    pub layout: Layout,
    pub started: Timestamp,
    pub first_seq: u64,
}

/// The file that the goal is in, relative to the project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputFile {
    Stories(PathBuf),
    Task(PathBuf),
    /// A plan's files, any of which may be yet to be written.
    Planned(PlanFiles),
    None,
}

/// The files that a run protects from its agents, in addition to those that every run protects.
#[derive(Clone, Debug)]
pub struct GuardedPaths {
    pub input: InputFile,
    pub layout: Layout,
    /// The file that `--config` named, if it is in the project.
    pub config: Option<PathBuf>,
}

impl Origin {
    pub(super) fn new(record: &Record, launch: &Launch) -> Self {
        Self {
            project: launch.project.clone(),
            branch: launch.branch.clone(),
            base: launch.base.clone(),
            start: launch.start.clone(),
            title: title_of(&launch.goal),
            options: launch.options.clone(),
            input: InputFile::of(&launch.goal),
            layout: layout_of(&launch.goal),
            started: record.at,
            first_seq: record.seq,
        }
    }

    /// What the run is asked for, if it finishes another.
    pub fn finish(&self) -> Option<&FinishRequest> {
        match &self.options.input {
            RunInput::Finish(request) => Some(request),
            _ => None,
        }
    }

    pub fn guarded(&self) -> GuardedPaths {
        GuardedPaths::new(
            self.input.clone(),
            self.layout.clone(),
            &self.project,
            &self.options,
        )
    }
}

impl GuardedPaths {
    /// The protected files of a run on `goal` that has not begun yet.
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
            Goal::Explore(_) | Goal::Review(_) | Goal::Finish(_) => Self::None,
            Goal::Planned(goal) => Self::Planned(goal.workspace.clone()),
        }
    }

    pub fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::Stories(path) | Self::Task(path) => Some(path),
            Self::Planned(workspace) => Some(&workspace.tasks),
            Self::None => None,
        }
    }

    /// The roadmap, or else the task file.
    pub fn main_file(&self) -> Option<&PathBuf> {
        self.workspace().map(PlanFiles::main_file).or(self.path())
    }

    pub fn workspace(&self) -> Option<&PlanFiles> {
        match self {
            Self::Planned(workspace) => Some(workspace),
            _ => None,
        }
    }
}

/// The title of a run with this goal.
pub fn title_of(goal: &Goal) -> String {
    let title = match goal {
        Goal::Stories { file, plan } => plan
            .name
            .clone()
            .unwrap_or_else(|| file.display().to_string()),
        Goal::Task { text, .. } => text.trim_start_matches(['#', ' ', '\n']).to_owned(),
        Goal::Explore(topic) => topic.question.clone(),
        Goal::Planned(goal) => goal.name(),
        Goal::Review(review) => format!("Review of {}", review.branch),
        Goal::Finish(finish) => format!("Finish: {}", finish.request.title),
    };
    text::line(title.lines().next().unwrap_or_default(), 72)
}
