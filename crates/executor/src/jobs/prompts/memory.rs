//! What a prompt says of the project's memory, and of the tasks that agents have listed for themselves.

use ralph_files::state_files::AGENT_TASKS;
use ralph_model::memory::Inject;
use ralph_model::text;
use ralph_model::verify::RetryReason;
use ralph_tasks::agent_tasks::{AgentTasks, Status};
use serde_json::{Value, json};

use super::Prompts;
use super::failures::output_of;
use crate::decide::{Assignment, PromptContext};
use crate::jobs::context::{RunFacts, StepHandle, notice};
use crate::jobs::memory;
use crate::thoughts::Lesson;

const TASKS_SHOWN: usize = 15;
/// How much of a failure's output memories are matched against.
const SEARCHED_OUTPUT: usize = 4_000;

impl Prompts {
    /// Returns the template variable `memories`, with the entries that bear most on `topic`. That may read a log, so it is
    /// called only if entries are shown.
    pub(super) fn memories(
        &self,
        work: &Assignment,
        context: &PromptContext,
        topic: impl FnOnce() -> String,
    ) -> Value {
        let run = &self.lane.run;
        let settings = &run.settings.memories;
        let is_offered = settings.enabled && settings.inject != Inject::None;
        let is_injected = is_offered && settings.inject == Inject::Auto;
        json!({
            "offered": is_offered,
            "entries": is_injected.then(|| self.recall(work, context, &topic())),
            "tasks": open_tasks(run, &self.step),
        })
    }

    fn recall(&self, work: &Assignment, context: &PromptContext, topic: &str) -> String {
        let mut known = memory::of(&self.lane.run).list().unwrap_or_else(|error| {
            let text = format!("this turn goes without memories: {error}");
            self.step.events.send([notice(&text)]);
            Vec::new()
        });
        let settings = &self.lane.run.settings.memories;
        let today = ralph_tasks::memory::today();
        known.retain(|memory| memory.passes(&settings.filter, today));
        let own = work.subject.serves().map(|id| text::slug(id.as_str()));
        let is_failing = context
            .setback
            .as_ref()
            .is_some_and(|it| it.failure().is_some());
        known.retain(|memory| {
            let has_tag = |tag: &str| memory.tags.iter().any(|it| it == tag);
            match own.as_deref().is_some_and(has_tag) {
                _ if !memory.is_lesson() => true,
                // The prompt has the attempts themselves.
                true => context.attempts.is_empty(),
                // Elsewhere, a failure that has been fixed would look like a present one.
                false => is_failing || !has_tag(Lesson::GATE),
            }
        });
        ralph_tasks::memory::recall(&known, topic, settings.budget as usize)
    }

    /// Returns what a turn is about, for finding the memories that bear on it.
    pub(super) fn search_text(&self, work: &Assignment, context: &PromptContext) -> String {
        let run = &self.lane.run;
        let mut parts = Vec::from_iter(work.subject.title());
        match self.story(work) {
            Some(story) => {
                parts.extend([story.id.to_string(), story.text(), story.research.join(" ")]);
            }
            None => parts.push(context.run.goal.clone()),
        }
        if let Some((hats, hat)) = run
            .settings
            .hats
            .as_ref()
            .zip(context.hat_context.as_deref())
        {
            parts.extend(hats.get(&hat.hat).description.clone());
            parts.extend(hat.messages.iter().map(|it| it.signal.payload.clone()));
        }
        parts.extend(context.setback.as_ref().map(|setback| match setback {
            RetryReason::Unfinished { summary } | RetryReason::NoChange { summary } => {
                summary.clone()
            }
            RetryReason::GateFailed(failure) | RetryReason::HookRefused(failure) => {
                output_of(run, failure, SEARCHED_OUTPUT)
            }
            other => other.to_string(),
        }));
        parts.join("\n")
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
