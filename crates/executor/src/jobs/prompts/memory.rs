//! What a prompt says of the project's memory, and of the tasks that agents have listed for themselves.

use std::collections::BTreeMap;

use anyhow::Result;
use ralph_config::prompt::Template;
use ralph_files::state_files::AGENT_TASKS;
use ralph_model::memory::Inject;
use ralph_model::text;
use ralph_tasks::agent_tasks::{AgentTasks, Status};
use serde_json::json;

use super::Prompts;
use crate::decide::PromptContext;
use crate::jobs::context::{RunFacts, StepHandle, notice};
use crate::jobs::memory;
use crate::thoughts::Lesson;

const TEMPLATE: Template = Template {
    name: "memory",
    text: include_str!("memory.md"),
};
const TASKS_SHOWN: usize = 15;

impl Prompts {
    /// Returns the part of a prompt that has the entries that bear most on `topic`, and says how to add more.
    pub(super) fn memory(&self, prompt_context: &PromptContext, topic: &str) -> Result<String> {
        let run = &self.lane.run;
        let settings = &run.settings.memories;
        let is_offered = settings.enabled && settings.inject != Inject::None;
        memory::of(run).refresh_backup().ok();
        let is_injected = is_offered && settings.inject == Inject::Auto;
        let variables = json!({
            "offered": is_offered,
            "entries": is_injected.then(|| self.recall(prompt_context, topic)),
            "tasks": open_tasks(run, &self.step),
        });
        let text = TEMPLATE.render(&BTreeMap::new(), &variables)?;
        Ok(text.trim().to_owned())
    }

    fn recall(&self, prompt_context: &PromptContext, topic: &str) -> String {
        let mut known = memory::of(&self.lane.run).list().unwrap_or_else(|error| {
            let text = format!("this turn goes without memories: {error}");
            self.step.events.send([notice(&text)]);
            Vec::new()
        });
        let settings = &self.lane.run.settings.memories;
        let today = ralph_tasks::memory::today();
        known.retain(|memory| memory.passes(&settings.filter, today));
        // Hats share one task, so a failure that one has fixed would look to the next like a present one.
        if prompt_context.hat_context.is_some() && prompt_context.setback.is_none() {
            known.retain(|it| !(it.is_lesson() && it.tags.iter().any(|tag| tag == Lesson::GATE)));
        }
        ralph_tasks::memory::recall(&known, topic, settings.budget as usize)
    }
}

fn open_tasks(run: &RunFacts, step: &StepHandle) -> String {
    let (tasks, _) = AgentTasks::of(&run.origin.project)
        .list()
        .inspect_err(|error| step.report_unread(AGENT_TASKS.as_ref(), error))
        .unwrap_or_default();
    let open = tasks
        .iter()
        .filter(|task| !task.status.is_over() && task.belongs_to(run.id.as_str()));
    let lines = open.take(TASKS_SHOWN).map(|task| {
        let status = match task.status {
            Status::Open if !task.is_ready(&tasks) => "blocked",
            _ => task.status.name(),
        };
        text::line(&format!("{} ({status}): {}", task.id, task.title), 200) + "\n"
    });
    lines.collect()
}
