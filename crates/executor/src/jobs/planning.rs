//! A plan's files: reading them here, asking agents for them in `ask`, and committing them in `write`.

mod ask;
mod write;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use ralph_model::planning::{Chart, Workspace};
use ralph_model::{Event, Settings};
use ralph_tasks::roadmap::RoadmapFile;
use ralph_tasks::{TaskFile, roadmap};

pub use self::ask::{Reply, check, hear, prompt};
pub use self::write::write;
use super::Context;
use crate::guarded_files::GuardedFiles;
use crate::workflow::Planning;

/// What a written plan's files say, or what is wrong with one.
pub fn chart_of(guarded: &GuardedFiles) -> Result<Chart> {
    let workspace = workspace(guarded)?;
    let tasks = &workspace.tasks;
    let stories = guarded
        .file(tasks)
        .map(|bytes| TaskFile::parse(tasks, bytes.to_vec()))
        .transpose()?;
    if workspace.roadmap.is_none() {
        ensure!(
            stories.is_some(),
            "{} is missing; put it back, or plan again",
            tasks.display()
        );
        return Ok(Chart {
            plan: stories.map(|file| file.plan().clone()),
            ..Chart::default()
        });
    }
    let file = roadmap_of(guarded)?;
    let prd = stories
        .as_ref()
        .and_then(|stories| file.in_hand(stories.bytes()))
        .map(|prd| prd.id.clone());
    let mut roadmap = file.roadmap().clone();
    roadmap.done &= !file.has_outlived(&vision_of(guarded)?);
    Ok(Chart {
        plan: stories
            .filter(|_| prd.is_some())
            .map(|stories| stories.plan().clone()),
        prd,
        has_criteria: !criteria_of(guarded)?.is_empty(),
        roadmap: Some(roadmap),
    })
}

/// Tells the journal of a plan whose files say something else than it does.
pub fn news(cx: &Context, guarded: &GuardedFiles) -> Result<Option<Event>> {
    let Some(planning) = cx
        .planning
        .as_ref()
        .filter(|planning| planning.is_drafted())
    else {
        return Ok(None);
    };
    let chart = chart_of(guarded)?;
    Ok((chart != planning.progress.chart()).then(|| Event::PlanRead(Box::new(chart))))
}

/// `settings` with the gates of the project's architecture, if it lists some and none are configured.
pub fn with_planned_gates(mut settings: Settings, guarded: &GuardedFiles) -> Result<Settings> {
    let file = guarded
        .workspace()
        .and_then(Workspace::architecture)
        .filter(|_| !settings.gates_configured);
    if let Some((file, architecture)) = file.clone().zip(text_of(guarded, file)?) {
        let gates = roadmap::gates(&file, &architecture)?;
        if !gates.is_empty() {
            settings.gates = gates;
            settings.gates_detected = false;
        }
    }
    Ok(settings)
}

fn planning(cx: &Context) -> Result<&Planning> {
    cx.planning.as_deref().context("the run has no plan")
}

fn workspace(guarded: &GuardedFiles) -> Result<&Workspace> {
    guarded.workspace().context("the run has no plan")
}

fn roadmap_of(guarded: &GuardedFiles) -> Result<RoadmapFile> {
    let file = workspace(guarded)?.main_file();
    let gone = || format!("{} is missing; put it back, or plan again", file.display());
    Ok(RoadmapFile::parse(
        file,
        guarded.file(file).with_context(gone)?,
    )?)
}

fn criteria_of(guarded: &GuardedFiles) -> Result<Vec<String>> {
    Ok(roadmap::success_criteria(&vision_of(guarded)?))
}

/// Empty if there is none.
fn vision_of(guarded: &GuardedFiles) -> Result<String> {
    Ok(text_of(guarded, workspace(guarded)?.vision())?.unwrap_or_default())
}

fn text_of(guarded: &GuardedFiles, file: Option<PathBuf>) -> Result<Option<String>> {
    Ok(file
        .and_then(|file| Some(roadmap::document_text(&file, guarded.file(&file)?)))
        .transpose()?)
}
