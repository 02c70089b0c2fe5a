//! A project's memory in a run: what a prompt gets of it, and keeping it whole while agents work around it.
//!
//! Every lane shares the one file in the project itself. A run goes on without a memory that it cannot read.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use ralph_config::prompt::Template;
use ralph_files::state_files::{AGENDA, MEMORIES};
use ralph_git::Repo;
use ralph_model::memory::Inject;
use ralph_model::{Event, LaneId, text};
use ralph_tasks::agent_tasks::{Agenda, Status};
use ralph_tasks::memory;
use ralph_tasks::memory::Memories;
use serde_json::json;

use super::{Context, notices, report_unread};
use crate::decide::Brief;
use crate::thoughts::Lesson;

const TEMPLATE: Template = Template {
    name: "memory",
    text: include_str!("prompts/memory.md"),
};
const TASKS_SHOWN: usize = 15;

fn memories(cx: &Context) -> Memories {
    Memories::of(&cx.origin.project).with_spare(cx.shared.home.spare_memories(&cx.run))
}

/// The part of a prompt that has the entries that bear most on `work`, and says how to write things down.
pub fn for_prompt(cx: &Context, brief: &Brief, work: &str) -> Result<String> {
    let settings = &cx.settings.memories;
    let is_offered = settings.enabled && settings.inject != Inject::None;
    memories(cx).refresh_spare().ok();
    let entries = (is_offered && settings.inject == Inject::Auto).then(|| recall(cx, brief, work));
    let particulars = json!({ "offered": is_offered, "entries": entries, "tasks": open_tasks(cx) });
    Ok(TEMPLATE
        .render(&BTreeMap::new(), &particulars)?
        .trim()
        .to_owned())
}

fn recall(cx: &Context, brief: &Brief, work: &str) -> String {
    let mut known = memories(cx).list().unwrap_or_else(|error| {
        cx.noted
            .send(Event::Notice {
                text: format!("this turn goes without memories: {error}"),
            })
            .ok();
        Vec::new()
    });
    let settings = &cx.settings.memories;
    let today = memory::today();
    known.retain(|memory| memory.passes(&settings.filter, today));
    // Hats share one task, so a failure that one has mended would look to the next like a present one.
    if brief.cue.is_some() && brief.setback.is_none() {
        known.retain(|memory| {
            !(memory.is_lesson() && memory.tags.iter().any(|tag| tag == Lesson::GATE))
        });
    }
    memory::recall(&known, work, settings.budget as usize)
}

fn open_tasks(cx: &Context) -> String {
    let (tasks, _) = Agenda::of(&cx.origin.project)
        .list()
        .inspect_err(|error| report_unread(cx, AGENDA.as_ref(), error))
        .unwrap_or_default();
    let open = tasks
        .iter()
        .filter(|task| !task.status.is_over() && task.belongs_to(cx.run.as_str()));
    let lines = open.take(TASKS_SHOWN).map(|task| {
        let is_waiting = task.status == Status::Open && !task.is_ready(&tasks);
        let status = if is_waiting {
            "blocked"
        } else {
            task.status.name()
        };
        text::line(&format!("{} ({status}): {}", task.id, task.title), 200) + "\n"
    });
    lines.collect()
}

/// After a turn: brings back a memory that the agent cleaned away, and takes in what it wrote to a worktree's copy.
pub fn mend(cx: &Context, repo: &Repo) -> Vec<Event> {
    let committed = || {
        repo.blob_up_to(cx.base.as_ref()?, MEMORIES, memory::LARGEST as usize)
            .ok()?
    };
    let memories = memories(cx);
    let mend = || -> Result<bool> {
        if cx.dir == cx.origin.project {
            return Ok(memories.recover(committed)?);
        }
        let mut written = Memories::of(&cx.dir).list()?;
        if !written.is_empty() {
            let inherited = memory::parse_file(&committed().unwrap_or_default());
            let shared = memories.list()?;
            written.retain(|new| {
                inherited
                    .iter()
                    .chain(&shared)
                    .all(|old| old.content != new.content)
            });
        }
        memories.merge(written)?;
        Ok(false)
    };
    notices(match mend() {
        Ok(is_back) => {
            is_back.then(|| format!("put {MEMORIES} back, which the turn had removed or reset"))
        }
        Err(error) => Some(format!("cannot check the memory after the turn: {error:#}")),
    })
}

/// A person has had the project, so the memory is right as it is, even if it has gone.
pub fn adopt(cx: &Context) {
    fs::remove_file(cx.shared.home.spare_memories(&cx.run)).ok();
    memories(cx).refresh_spare().ok();
}

/// The files that go into a checkpoint if the project tracks them. A run with a worktree of its own leaves
/// them to the project's checkout, where they change.
pub fn for_checkpoint(cx: &Context) -> Vec<PathBuf> {
    let is_up_to_date = |file: &PathBuf| {
        let shared = cx.origin.project.join(file);
        let own = cx.dir.join(file);
        let is_plain = |path: &PathBuf| path.symlink_metadata().is_ok_and(|found| found.is_file());
        is_plain(&own)
            && (cx.lane == LaneId::CHECKOUT || (is_plain(&shared) && fs::copy(shared, own).is_ok()))
    };
    let files = [MEMORIES, AGENDA].into_iter().map(PathBuf::from);
    files
        .filter(|file| !cx.origin.options.worktree && is_up_to_date(file))
        .collect()
}
