//! The goal of a run that plans its own work.

use std::path::Path;

use anyhow::{Result, ensure};
use ralph_model::Settings;
use ralph_model::goal::Goal;
use ralph_model::plan::Layout;
use ralph_model::planning::{PlanFiles, PlanRequest, PlanningGoal, PlanningStart};
use ralph_model::settings::RunInput;
use ralph_tasks::roadmap::{self, RoadmapFile};

use crate::guarded_files::GuardedFiles;
use crate::run::{GuardedPaths, InputFile};

/// Returns the goal of planning a `whole` project, if that is asked for or there is no code yet, and else a feature.
pub fn request(project: &Path, text: &str, whole: bool, unattended: bool) -> Result<Goal> {
    ensure!(
        !text.trim().is_empty(),
        "the request is empty; say what is to be built, or name a file"
    );
    let workspace = match whole || !roadmap::has_code(project) {
        true => roadmap::workspace_around(project, Path::new(roadmap::FILE)),
        false => PlanFiles::for_feature(),
    };
    // What cannot be read cannot be copied before it is replaced.
    for file in workspace.documents().iter().chain([&workspace.tasks]) {
        let path = project.join(file);
        ensure!(
            path.symlink_metadata().is_err()
                || (path.is_file() && std::fs::File::open(&path).is_ok()),
            "{} is in the plan's way, and is no file that Ralph can read; move it",
            file.display()
        );
    }
    let start = PlanningStart::Request(PlanRequest {
        text: text.trim().to_owned(),
        unattended,
    });
    Ok(Goal::Planned(Box::new(PlanningGoal { workspace, start })))
}

/// Returns the goal of going on with the roadmap in `file`.
pub fn existing(project: &Path, file: &Path, warnings: &mut Vec<String>) -> Result<Goal> {
    let is_marked_completed = RoadmapFile::read(project, file)?.roadmap().done;
    let workspace = roadmap::workspace_around(project, file);
    let guarded = read_plan(project, InputFile::Planned(workspace.clone()))?;
    let snapshot = guarded.plan_snapshot()?;
    if let Some(stories) = guarded.task_file().filter(|_| snapshot.plan.is_some()) {
        warnings.extend_from_slice(stories.warnings());
    } else if guarded.task_file().is_some() {
        let tasks = workspace.tasks.display();
        warnings.push(format!(
            "{tasks} has no `prdId` of an open PRD, so the roadmap does not run it; `ralph run {tasks}` does"
        ));
    }
    if snapshot
        .roadmap
        .as_ref()
        .is_some_and(|roadmap| roadmap.done)
    {
        warnings.push(format!(
            "{} is marked completed, so nothing is built or checked; remove its top-level `status` to have the \
             project held against its vision again, or `ralph plan` the next feature",
            file.display()
        ));
    } else if is_marked_completed {
        warnings.push(
            "the vision has changed since the roadmap was completed, so it is checked again"
                .to_owned(),
        );
    }
    if let Some(vision) = workspace.vision().filter(|_| !snapshot.has_criteria) {
        warnings.push(format!(
            "there are no success criteria in {} to check the result by",
            vision.display()
        ));
    }
    Ok(Goal::Planned(Box::new(PlanningGoal {
        workspace,
        start: PlanningStart::Roadmap(Box::new(snapshot)),
    })))
}

/// Gives `settings` the gates of an architecture that is there already.
pub fn apply_planned_gates(settings: &mut Settings, goal: &Goal, project: &Path) -> Result<()> {
    if matches!(goal, Goal::Planned(goal) if goal.roadmap().is_some()) {
        read_plan(project, InputFile::of(goal))?.apply_planned_gates(settings)?;
    }
    Ok(())
}

/// Gives `settings` the gates of the architecture in `root`, if there is a roadmap in its usual place.
pub fn apply_roadmaps_gates(settings: &mut Settings, root: &Path) -> Result<()> {
    if root.join(roadmap::FILE).is_file() {
        let workspace = roadmap::workspace_around(root, Path::new(roadmap::FILE));
        read_plan(root, InputFile::Planned(workspace))?.apply_planned_gates(settings)?;
    }
    Ok(())
}

fn read_plan(project: &Path, input: InputFile) -> Result<GuardedFiles> {
    let scope = GuardedPaths {
        input,
        layout: Layout::Plain,
        config: None,
    };
    GuardedFiles::read(project, &scope)
}

/// Returns the file that a request was read from.
pub fn source(input: &RunInput) -> Option<&Path> {
    match input {
        RunInput::Plan { source, .. } => source.as_deref(),
        _ => None,
    }
}
