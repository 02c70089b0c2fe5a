//! The workflows. Each says what there is to work on, and when its run is over. How work is done
//! and checked is the same for all of them.

mod exploration;
mod finishing;
mod hats;
mod planning;
mod preparation;
mod stories;

pub use exploration::{Comparison, Exploration};
pub use finishing::{FinishStep, Finishing, ReplayFrom};
pub use hats::HatContext;
use hats::HatsState;
pub use planning::{PlanWrite, Planning};
use ralph_model::final_review::BranchReview;
use ralph_model::goal::Goal;
use ralph_model::query::{ExplorationQuestion, Query};
use ralph_model::status::{Ending, RunState};
use ralph_model::verify::RetryReason;
use ralph_model::work::WorkItem;
use ralph_model::{Event, Oid, Settings, StepId, StoryId};
use serde::{Deserialize, Serialize};
pub use stories::Backlog;

/// The state of a run's workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Workflow {
    Stories(Backlog),
    Task {
        text: String,
        ending: Option<Ending>,
    },
    Hats(Box<HatsState>),
    Explore(Exploration),
    Planned(Box<Planning>),
    /// It wants no work, so its run goes straight to the final review.
    Review(Box<BranchReview>),
    Finish(Box<Finishing>),
}

/// What a workflow asks of its run.
#[derive(Clone, Debug, PartialEq)]
pub enum Want {
    Work(WorkItem),
    Write(Amendment),
    Finish(FinishStep),
}

/// A point in the checkout's work at which no job runs, and a workflow may step in.
#[derive(Clone, Copy, Debug)]
pub enum Boundary<'a> {
    /// The workflow's next attempt is about to begin, after this setback of the last one.
    BeforeAttempt(Option<&'a RetryReason>),
    BeforeGates(&'a WorkItem),
    /// The work has passed the gates, and has yet to be reviewed or committed.
    AfterGates(&'a WorkItem),
}

/// Something that Ralph itself writes into the project, and commits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Amendment {
    Research {
        story: StoryId,
        report: StepId,
    },
    /// The outcome of an exploration. `settles` says that the story has no other question left.
    Comparison {
        comparison: Box<Comparison>,
        settles: bool,
    },
    /// A plan review's changes.
    Revision {
        story: StoryId,
        changes: StepId,
    },
    DropCriterion {
        story: StoryId,
        criterion: String,
        reason: String,
    },
    Planning(PlanWrite),
}

impl Workflow {
    pub fn new(goal: &Goal, settings: &Settings) -> Self {
        match goal {
            Goal::Stories { plan, .. } => Self::Stories(Backlog::new(plan.clone())),
            Goal::Task { text, .. } if settings.hats.is_some() => {
                Self::Hats(Box::new(HatsState::new(text)))
            }
            Goal::Task { text, .. } => Self::Task {
                text: text.clone(),
                ending: None,
            },
            Goal::Planned(goal) => Self::Planned(Box::new(Planning::new(goal))),
            Goal::Review(review) => Self::Review(review.clone()),
            Goal::Finish(goal) => Self::Finish(Box::new(Finishing::new(goal))),
            Goal::Explore(topic) => {
                let contest = ExplorationQuestion {
                    story: None,
                    question: topic.question.clone(),
                };
                Self::Explore(Exploration::new(contest, &topic.approaches))
            }
        }
    }

    pub fn backlog(&self) -> Option<&Backlog> {
        match self {
            Self::Stories(backlog) => Some(backlog),
            Self::Planned(planning) => planning.backlog(),
            Self::Task { .. }
            | Self::Hats(_)
            | Self::Explore(_)
            | Self::Review(_)
            | Self::Finish(_) => None,
        }
    }

    /// The stories that are blocked, and not dropped.
    pub fn blocked(&self) -> impl Iterator<Item = &StoryId> {
        self.backlog().into_iter().flat_map(Backlog::blocked)
    }

    pub fn planning(&self) -> Option<&Planning> {
        match self {
            Self::Planned(planning) => Some(planning),
            _ => None,
        }
    }

    pub fn review(&self) -> Option<&BranchReview> {
        match self {
            Self::Review(review) => Some(review),
            _ => None,
        }
    }

    pub fn finishing(&self) -> Option<&Finishing> {
        match self {
            Self::Finish(finishing) => Some(finishing),
            _ => None,
        }
    }

    /// Whether the run changes nothing, and so never takes a checkout.
    pub fn only_reads(&self) -> bool {
        self.review().is_some_and(|review| !review.fix)
    }

    /// False until a plan is approved. Until then no gate is run and no repair is made.
    pub fn may_touch_code(&self) -> bool {
        self.planning().is_none_or(Planning::is_approved)
    }

    /// The run's goal, as prompts give it.
    pub fn goal(&self) -> &str {
        match self {
            Self::Task { text, .. } => text,
            Self::Hats(state) => &state.task,
            Self::Review(review) => &review.purpose,
            Self::Finish(finishing) => &finishing.purpose,
            Self::Stories(_) | Self::Explore(_) | Self::Planned(_) => self
                .backlog()
                .map_or("", |backlog| &backlog.plan.description),
        }
    }

    /// All that should be going on now, given the `active` work and room for `parallel` stories.
    /// The workflow is over when this is empty.
    pub fn wants(&self, active: &[&WorkItem], parallel: usize) -> Vec<Want> {
        match self {
            Self::Stories(backlog) => backlog.wants(active, parallel),
            Self::Task { ending, .. } => {
                Vec::from_iter(ending.is_none().then_some(Want::Work(WorkItem::Task)))
            }
            Self::Hats(state) => state.wants(),
            Self::Explore(exploration) => exploration.wants(true),
            Self::Planned(planning) => planning.wants(active, parallel),
            Self::Review(_) => Vec::new(),
            Self::Finish(finishing) => Vec::from_iter(finishing.wants()),
        }
    }

    /// How the run ends, given that it [wants](Self::wants) nothing.
    pub fn ending(&self) -> Ending {
        match self {
            Self::Stories(backlog) => backlog.ending(),
            Self::Task { ending, .. } => ending.clone().unwrap_or_else(task_done),
            Self::Hats(state) => state.ending(),
            Self::Explore(exploration) => exploration.ending(),
            Self::Planned(planning) => planning.ending(),
            Self::Review(_) => ending(RunState::Done, "the branch is reviewed"),
            Self::Finish(finishing) => finishing.ending(),
        }
    }

    /// An event that the workflow needs recorded before any work goes on.
    pub fn next_event(&self, at: Option<Boundary<'_>>, settings: &Settings) -> Option<Event> {
        self.hats()?.next_event(at, settings)
    }

    /// The uncommitted trees that earlier work has handed on since the last checkpoint.
    pub fn handed_on(&self) -> Vec<Oid> {
        self.hats().map(HatsState::handed_on).unwrap_or_default()
    }

    /// What the prompt for `subject` says of the events, if that is a hat's turn.
    pub fn hat_context(&self, subject: &WorkItem) -> Option<HatContext> {
        subject.hat().and_then(|_| self.hats()?.hat_context())
    }

    pub fn hats(&self) -> Option<&HatsState> {
        match self {
            Self::Hats(state) => Some(state),
            _ => None,
        }
    }

    /// Folds in `event`. `subject` is the work that the event's lane had before it.
    pub fn apply(&mut self, event: &Event, subject: Option<&WorkItem>, settings: &Settings) {
        let finished = subject.filter(|_| event.lane().is_some_and(|lane| event.ends_work(lane)));
        match self {
            Self::Stories(backlog) => backlog.apply(event, finished),
            Self::Task { ending, .. } => {
                apply_to_task(ending, event, finished == Some(&WorkItem::Task))
            }
            Self::Hats(state) => state.apply(event, subject, settings),
            Self::Explore(exploration) => exploration.apply(event, finished),
            Self::Planned(planning) => planning.apply(event, finished),
            Self::Review(_) => {}
            Self::Finish(finishing) => finishing.apply(event, subject, settings),
        }
    }
}

fn apply_to_task(result: &mut Option<Ending>, event: &Event, is_about_the_task: bool) {
    match event {
        Event::WorkAccepted { .. } if is_about_the_task => *result = Some(task_done()),
        Event::WorkBlocked { reason, .. } if is_about_the_task => {
            *result = Some(ending(RunState::Blocked, reason));
        }
        Event::RunResumed { .. } => _ = result.take_if(|it| it.state == RunState::Blocked),
        Event::RunRewound { from, base, .. } if from != base => *result = None,
        _ => {}
    }
}

fn task_done() -> Ending {
    ending(RunState::Done, "the task is done")
}

pub fn ending(state: RunState, reason: impl Into<String>) -> Ending {
    let reason = reason.into();
    Ending { state, reason }
}

/// What a workflow wants when it needs an agent's answer.
fn ask(query: Query) -> Vec<Want> {
    vec![Want::Work(WorkItem::Query(query))]
}
