//! Gathers what the prompt templates need. The templates bound each part, to stay well under 100 kB.

mod hat;
mod memory;
mod planning;

use anyhow::Result;
use ralph_config::prompt::Template;
use ralph_files::encoding;
use ralph_git::Repo;
use ralph_model::mask::Mask;
use ralph_model::plan::Story;
use ralph_model::planning::PlanFiles;
use ralph_model::query::{BuiltApproach, Query};
use ralph_model::settings::Gate;
use ralph_model::test_results::TestNames;
use ralph_model::verify::{CommandFailure, RetryReason, Strength};
use ralph_model::work::WorkItem;
use ralph_model::{Settings, text};
use ralph_tasks::progress;
use serde_json::{Value, json};

pub use self::planning::is_prose;
use super::command::output_of;
use super::context::{LaneHandle, RecordedPlan, Runner, StepHandle, Workdir};
use super::gates::expected;
use super::research_files::{self, ResearchFile};
use crate::decide::{Assignment, PromptContext, ReviewContext};
use crate::guarded_files::notes_path;
use crate::run::InputFile;
use crate::write_file;

macro_rules! template {
    ($name:literal) => {
        Template {
            name: $name,
            text: include_str!(concat!("prompts/", $name, ".md")),
        }
    };
}

/// The instructions of the roles that need no configuration.
const ROLES: [(&str, &str); 6] = [
    ("debugger", include_str!("prompts/roles/debugger.md")),
    ("devops", include_str!("prompts/roles/devops.md")),
    ("engineer", include_str!("prompts/roles/engineer.md")),
    ("qa", include_str!("prompts/roles/qa.md")),
    ("researcher", include_str!("prompts/roles/researcher.md")),
    ("writer", include_str!("prompts/roles/writer.md")),
];

const PATTERNS_BYTES: usize = 8_000;
const DIFF_BYTES: usize = 40_000;

/// Writes the prompt of one step. Each prompt is masked, and a copy is kept beside the step's log.
pub struct Prompts {
    pub lane: LaneHandle,
    /// The run's own lane, which has the research and the plan's documents.
    pub main: LaneHandle,
    pub plan: RecordedPlan,
    step: StepHandle,
    mask: Mask,
}

impl Prompts {
    pub fn new(lane: &LaneHandle, main: LaneHandle, plan: RecordedPlan, runner: &Runner) -> Self {
        Self {
            lane: lane.clone(),
            main,
            plan,
            step: runner.step.clone(),
            mask: runner.operator_env.mask(),
        }
    }

    pub fn implement(
        &self,
        workdir: &Workdir,
        work: &Assignment,
        prompt_context: &PromptContext,
    ) -> Result<String> {
        let run = &self.lane.run;
        let settings = &run.settings;
        let checkout = &workdir.checkout;
        let failure = match &prompt_context.setback {
            Some(RetryReason::GateFailed(failure) | RetryReason::HookRefused(failure)) => {
                Some(failure)
            }
            _ => None,
        };
        // After a refusal, the gate's latest output says more than its first.
        let red_baseline = prompt_context
            .red_baseline
            .as_ref()
            .filter(|red| !red.was_red_before || work.subject.serves().is_none())
            .map(|red| match failure {
                Some(_) => json!(red),
                None => self.with_output(red),
            });
        let hat = settings
            .hats
            .as_ref()
            .zip(prompt_context.hat_context.as_deref());
        let hat = hat
            .map(|(all, hat_context)| hat::variables(&self.lane.dir, &self.step, all, hat_context));
        let notes_file = notes_path(&run.origin.input);
        let notes = encoding::decode(workdir.guarded.notes.as_deref().unwrap_or_default())
            .inspect_err(|error| self.step.report_unread(&notes_file, error));
        let variables = json!({
            "hat": hat,
            "guardrails": settings.guardrails,
            "attempt": work.number,
            "failures_left": prompt_context.failures_left,
            "done": prompt_context.done,
            "later": prompt_context.later,
            "setback": prompt_context.setback,
            "setback_text": prompt_context.setback.as_ref().map(RetryReason::to_string),
            "failure": failure.map(|failure| self.with_output(failure)),
            "red_baseline": red_baseline,
            "red_tests": self.red_tests(checkout.repo(), work)?,
            "guidance": prompt_context.guidance,
            "has_work": work.number > 1 || checkout.repo().tree_of(self.lane.base()?)? != work.tree,
            "withheld": text::first_few(&checkout.withheld()),
            "personal": text::first_few(&checkout.user_files()),
            "left_out": text::first_few(&checkout.left_out()),
            "confined": settings.sandbox.is_some(),
            "notes_file": notes_file,
            "patterns": progress::patterns(&notes.unwrap_or_default(), PATTERNS_BYTES),
            "review": settings.review,
            "judges": settings.judges,
            "role": work.subject.story().and_then(|story| self.role(story.role.as_deref()?)),
            "papers": self.research(work),
            "promise": settings.promise,
            "memory": self.memory(prompt_context, &self.search_text(work, prompt_context))?,
        });
        let template = match hat {
            Some(_) => template!("hat"),
            None => template!("implement"),
        };
        self.render(&template, work, &prompt_context.goal, variables)
    }

    pub fn review(
        &self,
        repo: &Repo,
        work: &Assignment,
        review_context: &ReviewContext,
    ) -> Result<String> {
        let tampering = review_context.tampering.as_ref();
        let changed_tests = tampering.map(|it| it.files.as_slice()).unwrap_or_default();
        let variables = json!({
            "summary": review_context.summary,
            "diff": repo.diff(self.lane.base()?, &work.tree, changed_tests, DIFF_BYTES)?,
            "bend": tampering.filter(|it| it.strength != Strength::Remark && review_context.judge.is_none()),
            "tests": review_context.tests.as_ref().map(ToString::to_string),
            "judge": review_context.judge,
            "failure": tampering.and_then(|it| it.failure.as_ref()).map(|it| self.with_output(it)),
        });
        self.render(&template!("review"), work, &review_context.goal, variables)
    }

    pub fn query(
        &self,
        repo: &Repo,
        work: &Assignment,
        query: &Query,
        prompt_context: &PromptContext,
    ) -> Result<String> {
        let mut variables = json!({
            "papers": self.research(work),
            "guidance": prompt_context.guidance,
            "complaint": prompt_context.setback.as_ref().map(RetryReason::to_string),
        });
        let template = match query {
            Query::Planning(part) => return self.save(&self.planning(part, prompt_context)?),
            Query::Research { .. } => template!("research"),
            Query::Approaches(contest) => {
                variables["question"] = json!(contest.question);
                template!("approaches")
            }
            Query::Judge {
                contest, entries, ..
            } => {
                let shown = |entry: &BuiltApproach| {
                    let diff =
                        repo.diff(&entry.base, &entry.tree, &[], DIFF_BYTES / entries.len())?;
                    Ok(
                        json!({ "name": entry.name, "report": entry.report, "tree": entry.tree, "diff": diff }),
                    )
                };
                variables["entries"] = entries.iter().map(shown).collect::<Result<_>>()?;
                variables["question"] = json!(contest.question);
                template!("judge")
            }
            Query::PlanReview { .. } => {
                let open = self.plan.stories().iter().filter(|story| !story.done);
                variables["open_stories"] = json!(open.map(json_line).collect::<String>());
                variables["done"] = json!(prompt_context.done);
                template!("plan-review")
            }
        };
        // A judge gets no memory, since its candidates' builders write that.
        if !matches!(query, Query::Judge { .. }) {
            variables["memory"] =
                json!(self.memory(prompt_context, &self.search_text(work, prompt_context))?);
        }
        self.render(&template, work, &prompt_context.goal, variables)
    }

    /// Returns what a turn is about, for finding the memories that bear on it.
    fn search_text(&self, work: &Assignment, prompt_context: &PromptContext) -> String {
        let run = &self.lane.run;
        let mut parts = Vec::from_iter(work.subject.title());
        match self.story(work) {
            Some(story) => parts.extend([
                story.id.to_string(),
                story.title.clone(),
                story.description.clone(),
                story.criteria.join(" "),
                story.research.join(" "),
            ]),
            None => parts.push(prompt_context.goal.clone()),
        }
        if let Some((hats, hat_context)) = run
            .settings
            .hats
            .as_ref()
            .zip(prompt_context.hat_context.as_deref())
        {
            parts.extend(hats.get(&hat_context.hat).description.clone());
            parts.extend(
                hat_context
                    .messages
                    .iter()
                    .map(|it| it.signal.payload.clone()),
            );
        }
        parts.extend(
            prompt_context
                .setback
                .as_ref()
                .map(|setback| match setback {
                    RetryReason::Unfinished { summary } | RetryReason::NoChange { summary } => {
                        summary.clone()
                    }
                    RetryReason::GateFailed(failure) | RetryReason::HookRefused(failure) => {
                        output_of(&run.home, &run.id, failure)
                    }
                    other => other.to_string(),
                }),
        );
        parts.join("\n")
    }

    fn story(&self, work: &Assignment) -> Option<&Story> {
        self.plan.story(work.subject.serves()?)
    }

    fn role(&self, name: &str) -> Option<Value> {
        let configured = self.lane.run.settings.roles.get(name);
        let configured = configured.and_then(|role| role.instructions.as_deref());
        let built_in = ROLES.iter().find(|(role, _)| *role == name);
        let instructions = configured.or(built_in.map(|(_, text)| *text))?;
        Some(json!({ "name": name, "instructions": instructions.trim() }))
    }

    fn research(&self, work: &Assignment) -> Vec<ResearchFile> {
        let read = |story| research_files::read(&self.main, &self.step, story);
        work.subject.serves().map(read).unwrap_or_default()
    }

    /// Lists the tests that were red before the run and still are, if `work` may leave them so.
    fn red_tests(&self, repo: &Repo, work: &Assignment) -> Result<Option<String>> {
        if work.subject.serves().is_none() {
            return Ok(None);
        }
        let expected = expected::stored(&self.lane, repo)?.0;
        let report = expected.before.report(&self.lane.run.settings.gates);
        let red = report
            .red()
            .filter(|name| expected.known.red_at_start.contains(*name));
        Ok(Some(listed(&red.collect())))
    }

    fn with_output(&self, failure: &CommandFailure) -> Value {
        let run = &self.lane.run;
        let mut described = json!(failure);
        described["failed_tests"] = json!(listed(&failure.tests));
        described["output"] = json!(output_of(&run.home, &run.id, failure));
        described
    }

    /// Renders `template` with its own `variables` and those that every prompt has, and saves the prompt.
    fn render(
        &self,
        template: &Template,
        work: &Assignment,
        goal: &str,
        mut variables: Value,
    ) -> Result<String> {
        let run = &self.lane.run;
        let input = &run.origin.input;
        // The user may have reworded the task during a pause. Agents cannot have, since the file is guarded.
        let reworded = match input {
            InputFile::Task(file) => ralph_tasks::read_text(&self.lane.dir.join(file)).ok(),
            _ => None,
        };
        variables["goal"] = json!(reworded.as_deref().unwrap_or(goal));
        variables["story"] = json!(self.story(work));
        match &work.subject {
            WorkItem::Repair { instructions } => variables["repair"] = json!(instructions),
            WorkItem::Approach { contest, name }
            | WorkItem::Winner {
                contest,
                entry: BuiltApproach { name, .. },
            } => variables["approach"] = json!({ "question": contest.question, "name": name }),
            _ => {}
        }
        variables["has_hidden_gates"] = json!(run.settings.gates.iter().any(|gate| gate.hidden));
        variables["task_file"] = json!(input.path());
        let mut documents = input
            .workspace()
            .map(PlanFiles::documents)
            .unwrap_or_default();
        documents.retain(|file| self.main.dir.join(file).is_file());
        variables["documents"] = json!(documents);
        variables["gates"] = json!(shown_gates(&run.settings));
        self.save(&template.render(&run.settings.prompts, &variables)?)
    }

    /// Masks `prompt`, which may quote any file, and keeps a copy.
    fn save(&self, prompt: &str) -> Result<String> {
        let run = &self.lane.run;
        let prompt = self.mask.prompt(prompt);
        write_file(&run.home.step_prompt(&run.id, self.step.id), &prompt)?;
        Ok(prompt)
    }
}

/// Returns a line for each name.
fn listed(tests: &TestNames) -> String {
    let more = (tests.count > tests.first.len())
        .then(|| format!("and {} more", tests.count - tests.first.len()));
    Vec::from_iter(tests.first.iter().cloned().chain(more)).join("\n")
}

/// Returns the gates whose commands agents may know.
fn shown_gates(settings: &Settings) -> Vec<&Gate> {
    settings.gates.iter().filter(|gate| !gate.hidden).collect()
}

fn json_line(story: &Story) -> String {
    let object = json!({
        "id": story.id,
        "title": story.title,
        "description": story.description,
        "acceptanceCriteria": story.criteria,
        "dependsOn": story.depends_on,
    });
    format!("{object}\n")
}
