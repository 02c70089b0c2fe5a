//! What a run's state tells an agent. The module `jobs::prompts` adds what files and git say.

use ralph_model::guidance::Guidance;
use ralph_model::plan::Story;
use ralph_model::settings::Judge;
use ralph_model::test_results::TestSummary;
use ralph_model::text;
use ralph_model::verify::{CommandFailure, RetryReason, Tampering};
use ralph_model::work::WorkItem;

use crate::run::{Baseline, PastAttempt, Review, Run, Work};
use crate::workflow::HatContext;

/// How many other stories a prompt names, before and after its own.
const NEIGHBOURS: usize = 12;

/// What every agent is told of the run.
#[derive(Clone, Debug, PartialEq)]
pub struct RunContext {
    /// The plan's description, or the task.
    pub goal: String,
    /// The guidance that is for this work, oldest first.
    pub guidance: Vec<Guidance>,
    pub is_agents_story: bool,
}

/// What the agent that does the work, or answers a query, is told.
#[derive(Clone, Debug, PartialEq)]
pub struct PromptContext {
    pub run: RunContext,
    /// The titles of the latest stories that are done, and of the next that are not.
    pub done: Vec<String>,
    pub later: Vec<String>,
    /// How many more failures the work can take, where that is limited.
    pub failures_left: Option<u32>,
    pub setback: Option<RetryReason>,
    pub attempts: Vec<PastAttempt>,
    /// The gate that failed before the run, unless the work so far makes it pass.
    pub red_baseline: Option<CommandFailure>,
    /// The tests that the work so far has turned from red to green.
    pub fixed_tests: Vec<String>,
    /// Set for a hat's turn.
    pub hat_context: Option<Box<HatContext>>,
}

/// What a reviewer is asked to judge.
#[derive(Clone, Debug, PartialEq)]
pub struct ReviewContext {
    pub run: RunContext,
    /// What the implementers have said of the work.
    pub summary: String,
    pub objections: Vec<String>,
    pub tampering: Option<Tampering>,
    pub tests: Option<Box<TestSummary>>,
    /// The gate that is a judge, or `None` for the reviewer, who judges the whole work.
    pub judge: Option<Judge>,
}

impl RunContext {
    fn of(run: &Run, work: &Work) -> Self {
        let story = work.subject.serves();
        let guidance = run.guidance.iter().map(|given| &given.guidance);
        let backlog = run.workflow.backlog();
        Self {
            goal: run.workflow.goal().to_owned(),
            guidance: guidance.filter(|it| it.is_for(story)).cloned().collect(),
            is_agents_story: backlog
                .zip(story)
                .is_some_and(|(all, id)| all.is_agents(id)),
        }
    }
}

impl PromptContext {
    pub fn of(run: &Run, work: &Work) -> Self {
        let title = |story: &Story| text::line(&format!("{}: {}", story.id, story.title), 160);
        let mut done = Vec::new();
        let mut later = Vec::new();
        if let Some(backlog) = run.workflow.backlog() {
            done.extend(backlog.done().rev().take(NEIGHBOURS).map(title));
            done.reverse();
            let open = backlog
                .open()
                .filter(|story| Some(&story.id) != work.subject.serves());
            later.extend(open.take(NEIGHBOURS).map(title));
        }
        let is_passed = |gate: &CommandFailure| work.attempts.passed_gates.contains(&gate.name);
        let fixed_tests = work.tests.iter().flat_map(|tests| &tests.fixed.first);
        Self {
            run: RunContext::of(run, work),
            done,
            later,
            failures_left: (work.subject != WorkItem::Task)
                .then(|| run.settings.limits.attempts.saturating_sub(work.failures)),
            setback: work.setback.clone(),
            attempts: work.attempts.past.clone(),
            red_baseline: match &run.baseline {
                Baseline::Red { failure, .. } if !is_passed(failure) => Some(failure.clone()),
                _ => None,
            },
            fixed_tests: fixed_tests.cloned().collect(),
            hat_context: run.workflow.hat_context(&work.subject).map(Box::new),
        }
    }
}

impl ReviewContext {
    pub fn of(run: &Run, work: &Work, review: &Review) -> Self {
        let mut context = RunContext::of(run, work);
        // Members advise the implementer. The work is not held to that.
        context.guidance.retain(Guidance::is_owners);
        Self {
            run: context,
            summary: work.attempts.summaries(&review.claim.summary),
            objections: work.attempts.objections(),
            tampering: review.tampering.clone(),
            tests: work.tests.clone(),
            judge: run.settings.judges.get(review.judged).cloned(),
        }
    }
}
