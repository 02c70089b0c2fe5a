//! Gathers from files and git what a step's prompt needs. `ralph_briefing` writes it.

mod failures;
mod hat;
mod memory;
mod planning;

use std::path::PathBuf;

use anyhow::Result;
use ralph_briefing::Background;
use ralph_files::encoding;
use ralph_git::Repo;
use ralph_model::finish::FinishWork;
use ralph_model::guidance::Occasion;
use ralph_model::mask::Mask;
use ralph_model::plan::Story;
use ralph_model::planning::PlanFiles;
use ralph_model::query::{BuiltApproach, Query};
use ralph_model::test_results::TestNames;
use ralph_model::verify::{RetryReason, Strength};
use ralph_model::work::WorkItem;
use ralph_model::{Oid, text};
use ralph_tasks::progress;
use serde_json::{Value, json};

pub use self::failures::{logs_for_implementer, logs_for_reviewer};
pub use self::planning::is_prose;
use super::context::{LaneHandle, RecordedPlan, StepHandle, Workdir};
use super::gates::expected;
use super::research_files::{self, ResearchFile};
use crate::decide::{Assignment, PromptContext, ReviewContext, RunContext};
use crate::guarded_files::notes_path;
use crate::run::InputFile;
use crate::write_file;

const PATTERNS_BYTES: usize = 8_000;
const DIFF_BYTES: usize = 48_000;

/// Writes the prompt of one step, with secrets masked. Blocking.
pub struct Prompts {
    pub lane: LaneHandle,
    /// The run's own lane, which has the research and the plan's documents.
    pub main: LaneHandle,
    pub plan: RecordedPlan,
    step: StepHandle,
    mask: Mask,
    /// What could not be copied into the step's clone.
    missing: Vec<String>,
}

/// What an implementer is told of the files in its folder.
#[derive(Default)]
pub struct FolderFacts {
    pub notes: Vec<u8>,
    withheld: Vec<String>,
    personal: Vec<String>,
    left_out: Vec<String>,
}

impl FolderFacts {
    pub fn of(
        Workdir {
            checkout, guarded, ..
        }: &Workdir,
    ) -> Self {
        Self {
            notes: guarded.notes.clone().unwrap_or_default(),
            withheld: checkout.withheld(),
            personal: checkout.user_files(),
            left_out: checkout.left_out(),
        }
    }
}

impl Prompts {
    pub fn new(
        lane: LaneHandle,
        main: LaneHandle,
        plan: RecordedPlan,
        step: StepHandle,
        mask: Mask,
    ) -> Self {
        Self {
            lane,
            main,
            plan,
            step,
            mask,
            missing: Vec::new(),
        }
    }

    pub fn for_clone_without(self, missing: Vec<String>) -> Self {
        Self { missing, ..self }
    }

    pub fn implement(
        &self,
        repo: &Repo,
        folder: &FolderFacts,
        work: &Assignment,
        context: &PromptContext,
    ) -> Result<String> {
        let run = &self.lane.run;
        let settings = &run.settings;
        let failure = context.setback.as_ref().and_then(RetryReason::failure);
        // After a refusal by the same gate, its latest output says more than its first.
        let red_baseline = context
            .red_baseline
            .as_ref()
            .filter(|red| !red.was_red_before || work.subject.serves().is_none())
            .map(|red| match failure {
                Some(latest) if latest.name == red.name => json!(red),
                _ => failures::whole(run, red),
            });
        let hat = settings.hats.as_ref().zip(context.hat_context.as_deref());
        let hat = hat
            .map(|(all, hat_context)| hat::variables(&self.lane.dir, &self.step, all, hat_context));
        let notes = encoding::decode(&folder.notes).inspect_err(|error| {
            self.step
                .report_unread(&notes_path(&run.origin.input), error)
        });
        let variables = json!({
            "hat": hat,
            "attempt": work.number,
            "attempts": failures::attempts(run, &context.attempts),
            "failures_left": context.failures_left,
            "done": context.done,
            "later": context.later,
            "setback": context.setback,
            "setback_text": context.setback.as_ref().map(RetryReason::to_string),
            "failure": failure.map(|failure| failures::whole(run, failure)),
            "red_baseline": red_baseline,
            "red_tests": self.red_tests(repo, work, &context.fixed_tests)?,
            "has_work": self.has_work(repo, work)?,
            "withheld": text::first_few(&folder.withheld),
            "personal": text::first_few(&folder.personal),
            "left_out": text::first_few(&folder.left_out),
            "confined": settings.sandbox.is_some(),
            "patterns": progress::patterns(&notes.unwrap_or_default(), PATTERNS_BYTES),
            "review": settings.review,
            "judges": settings.judges,
            "role": work.subject.story().and_then(|story| self.role(story.role.as_deref()?)),
            "papers": self.research(work),
            "promise": settings.promise,
            "memories": self.memories(work, context, || self.search_text(work, context)),
        });
        let name = if hat.is_some() { "hat" } else { "implement" };
        self.brief(name, repo, work, &context.run, variables)
    }

    pub fn review(
        &self,
        repo: &Repo,
        work: &Assignment,
        context: &ReviewContext,
    ) -> Result<String> {
        let tampering = context.tampering.as_ref();
        let changed_tests = tampering.map(|it| it.files.as_slice()).unwrap_or_default();
        let failure = tampering.and_then(|it| it.failure.as_ref());
        let variables = json!({
            "summary": context.summary,
            "objections": context.objections,
            "diff": repo.diff(&work.base, &work.tree, changed_tests, DIFF_BYTES)?,
            "bend": tampering.filter(|it| it.strength != Strength::Remark && context.judge.is_none()),
            "tests": context.tests.as_ref().map(ToString::to_string),
            "judge": context.judge,
            "failure": failure.map(|failure| failures::whole(&self.lane.run, failure)),
        });
        self.brief("review", repo, work, &context.run, variables)
    }

    pub fn query(
        &self,
        repo: &Repo,
        work: &Assignment,
        query: &Query,
        context: &PromptContext,
    ) -> Result<String> {
        let mut variables = json!({
            "papers": self.research(work),
            "complaint": context.setback.as_ref().map(RetryReason::to_string),
        });
        match query {
            Query::Planning(part) => variables = self.planning(part, work, context)?,
            Query::Research { .. } => {}
            Query::Approaches(contest) => variables["question"] = json!(contest.question),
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
            }
            Query::PlanReview { .. } => {
                let open = self.plan.stories().iter().filter(|story| !story.done);
                variables["open_stories"] = json!(open.map(json_line).collect::<String>());
                variables["done"] = json!(context.done);
            }
        }
        // A judge gets no memory, since its candidates' builders write that. A planner's depends on its step.
        if !matches!(query, Query::Judge { .. } | Query::Planning(_)) {
            variables["memories"] =
                self.memories(work, context, || self.search_text(work, context));
        }
        self.brief(query.step().name(), repo, work, &context.run, variables)
    }

    /// Keeps a copy of `prompt` beside the step's log, and of the memory as the step finds it.
    pub fn keep(&self, prompt: String) -> Result<String> {
        let run = &self.lane.run;
        super::memory::of(run).refresh_backup().ok();
        write_file(&run.home.step_prompt(&run.id, self.step.id), &prompt)?;
        Ok(prompt)
    }

    fn story(&self, work: &Assignment) -> Option<&Story> {
        self.plan.story(work.subject.serves()?)
    }

    fn has_work(&self, repo: &Repo, work: &Assignment) -> Result<bool> {
        let is_same = |tree: &Oid| *tree == work.tree;
        Ok(!is_same(&work.base) && !is_same(&repo.tree_of(&work.base)?))
    }

    fn role(&self, name: &str) -> Option<Value> {
        let configured = self.lane.run.settings.roles.get(name);
        let configured = configured.and_then(|role| role.instructions.as_deref());
        let instructions = configured.or(ralph_briefing::role(name))?;
        Some(json!({ "name": name, "instructions": instructions.trim() }))
    }

    fn research(&self, work: &Assignment) -> Vec<ResearchFile> {
        let read = |story| research_files::read(&self.main, &self.step, story);
        work.subject.serves().map(read).unwrap_or_default()
    }

    /// Lists the tests that were red before the run and are not `fixed`, if `work` may leave them so.
    fn red_tests(
        &self,
        repo: &Repo,
        work: &Assignment,
        fixed: &[String],
    ) -> Result<Option<String>> {
        if work.subject.serves().is_none() {
            return Ok(None);
        }
        let expected = expected::stored(&self.lane, repo)?.0;
        let report = expected.before.report(&self.lane.run.settings.gates);
        let red = report.red().filter(|name| {
            expected.known.red_at_start.contains(*name) && !fixed.iter().any(|it| it == name)
        });
        Ok(Some(TestNames::from_iter(red).lines()))
    }

    fn documents(&self) -> Vec<PathBuf> {
        let workspace = self.lane.run.origin.input.workspace();
        let mut documents = workspace.map(PlanFiles::documents).unwrap_or_default();
        documents.retain(|file| self.main.dir.join(file).is_file());
        documents
    }

    /// Writes the prompt `name` with its own `variables` and with what every step is told.
    fn brief(
        &self,
        name: &str,
        repo: &Repo,
        work: &Assignment,
        context: &RunContext,
        mut variables: Value,
    ) -> Result<String> {
        let run = &self.lane.run;
        let input = &run.origin.input;
        // The user may have reworded the task during a pause. Agents cannot have, since the file is guarded.
        let reworded = match input {
            InputFile::Task(file) => ralph_tasks::read_text(&self.lane.dir.join(file)).ok(),
            _ => None,
        };
        variables["missing"] = json!(self.missing);
        variables["notes_file"] = json!(notes_path(input));
        match &work.subject {
            WorkItem::Repair { instructions } => variables["repair"] = json!(instructions),
            WorkItem::Finish(FinishWork::Conflict(it)) => variables["conflict"] = json!(it),
            WorkItem::Finish(FinishWork::RedGates) => variables["is_replayed"] = json!(true),
            WorkItem::Approach { contest, name }
            | WorkItem::Winner {
                contest,
                entry: BuiltApproach { name, .. },
            } => variables["approach"] = json!({ "question": contest.question, "name": name }),
            _ => {}
        }
        // Until a plan is approved, its prompts have the answers beside their questions.
        let has_answers = self
            .plan
            .planning
            .as_ref()
            .is_some_and(|it| !it.is_approved());
        let guidance = context.guidance.iter();
        let guidance =
            guidance.filter(|it| !has_answers || it.occasion() != Some(Occasion::Answer));
        let untracked = run.home.conventions_or(&run.id, &run.origin.project);
        let background = Background {
            goal: reworded.as_deref().unwrap_or(&context.goal),
            details: self.plan.details(),
            task_file: input.path().map(PathBuf::as_path),
            documents: self.documents(),
            conventions: repo.conventions(&work.base, &untracked)?,
            guardrails: &run.settings.guardrails,
            gates: planning::gates_for(&work.subject, &run.settings),
            story: self.story(work),
            is_agents_story: context.is_agents_story,
            guidance: guidance.collect(),
        };
        let prompt = ralph_briefing::brief(name, &run.settings.prompts, &background, variables)?;
        Ok(self.mask.prompt(&prompt))
    }
}

fn json_line(story: &Story) -> String {
    let mut object = json!({
        "id": story.id,
        "title": story.title,
        "description": story.description,
        "acceptanceCriteria": story.criteria,
        "dependsOn": story.depends_on,
    });
    for detail in &story.details {
        object[&detail.name] = json!(detail.text);
    }
    format!("{object}\n")
}
