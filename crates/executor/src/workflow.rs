//! What there is to work on, and when a run is over. How work is done and checked is the same for all.

mod exploration;
mod hats;
mod planning;
mod preparation;
mod stories;

pub use exploration::{Comparison, Exploration};
pub use hats::Cue;
use hats::Relay;
pub use planning::{Planning, Writing};
use ralph_model::hats::Signal;
use ralph_model::inquiry::Contest;
use ralph_model::plan::{Goal, Subject};
use ralph_model::status::{Ending, State};
use ralph_model::verify::Setback;
use ralph_model::{Event, Oid, Settings, StepId, StoryId};
use serde::{Deserialize, Serialize};
pub use stories::Board;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Workflow {
    Stories(Board),
    Task {
        text: String,
        ending: Option<Ending>,
    },
    Hats(Box<Relay>),
    Explore(Exploration),
    Planned(Box<Planning>),
}

/// What a workflow asks of its run.
#[derive(Clone, Debug, PartialEq)]
pub enum Want {
    Work(Subject),
    Write(Amendment),
}

/// A point in the checkout's work at which no job runs, and a workflow may step in.
#[derive(Clone, Copy, Debug)]
pub enum Boundary<'a> {
    /// The workflow's next attempt is about to begin, after this setback of the last one.
    BeforeAttempt(Option<&'a Setback>),
    BeforeGates(&'a Subject),
    /// The work has passed the gates, and has yet to be reviewed or committed.
    AfterGates(&'a Subject),
}

/// Something that Ralph itself writes into the project, and commits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Amendment {
    Research {
        story: StoryId,
        report: StepId,
    },
    /// `settles` says that the story has no other question left to explore.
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
    Planning(Writing),
}

impl Workflow {
    pub fn new(goal: &Goal, settings: &Settings) -> Self {
        match goal {
            Goal::Stories { plan, .. } => Self::Stories(Board::new(plan.clone())),
            Goal::Task { text, .. } if settings.hats.is_some() => {
                Self::Hats(Box::new(Relay::new(text)))
            }
            Goal::Task { text, .. } => Self::Task {
                text: text.clone(),
                ending: None,
            },
            Goal::Planned(venture) => Self::Planned(Box::new(Planning::new(venture))),
            Goal::Explore(topic) => {
                let contest = Contest {
                    story: None,
                    question: topic.question.clone(),
                };
                Self::Explore(Exploration::new(contest, &topic.approaches))
            }
        }
    }

    pub fn board(&self) -> Option<&Board> {
        match self {
            Self::Stories(board) => Some(board),
            Self::Planned(planning) => planning.board(),
            Self::Task { .. } | Self::Hats(_) | Self::Explore(_) => None,
        }
    }

    pub fn planning(&self) -> Option<&Planning> {
        if let Self::Planned(planning) = self {
            Some(planning)
        } else {
            None
        }
    }

    /// False until a plan is approved. Till then no gate is run and no repair is made.
    pub fn may_touch_code(&self) -> bool {
        self.planning().is_none_or(Planning::is_approved)
    }

    /// What it is all for, as agents are told.
    pub fn goal(&self) -> &str {
        match self {
            Self::Stories(board) => &board.plan.description,
            Self::Task { text, .. } => text,
            Self::Hats(relay) => &relay.task,
            Self::Explore(_) => "",
            Self::Planned(planning) => planning.board().map_or("", |board| &board.plan.description),
        }
    }

    /// All that should be going on now, given the work that is `in_hand` and room for `parallel` stories.
    /// When it is nothing, the workflow is over.
    pub fn wants(&self, in_hand: &[&Subject], parallel: usize) -> Vec<Want> {
        match self {
            Self::Stories(board) => board.wants(in_hand, parallel),
            Self::Task { ending, .. } => {
                Vec::from_iter(ending.is_none().then_some(Want::Work(Subject::Task)))
            }
            Self::Hats(relay) => relay.wants(),
            Self::Explore(exploration) => exploration.wants(true),
            Self::Planned(planning) => planning.wants(in_hand, parallel),
        }
    }

    /// How the run ends, given that it [wants](Self::wants) nothing.
    pub fn ending(&self) -> Ending {
        match self {
            Self::Stories(board) => board.ending(),
            Self::Task { ending, .. } => ending.clone().unwrap_or_else(task_done),
            Self::Hats(relay) => relay.ending(),
            Self::Explore(exploration) => exploration.ending(),
            Self::Planned(planning) => planning.ending(),
        }
    }

    /// An event that the workflow needs recorded before any work goes on.
    pub fn next_event(&self, at: Option<Boundary<'_>>, settings: &Settings) -> Option<Event> {
        self.hats()?.next_event(at, settings)
    }

    /// Checks an event that an agent emitted. `turn` is the work of the agent's turn, and `claimed`
    /// the hat that the sender takes itself for.
    pub fn validate_emit(
        &self,
        turn: Option<&Subject>,
        claimed: Option<&str>,
        signal: Signal,
        settings: &Settings,
    ) -> Result<Event, String> {
        match self.hats().zip(settings.hats.as_ref()) {
            Some((state, hats)) => state.validate_emit(hats, turn, claimed, signal),
            None => Err(format!(
                "this run has no hats, so nothing listens for events; once the work is done, end \
                 your final message with <promise>{}</promise>",
                settings.promise
            )),
        }
    }

    /// The uncommitted trees that earlier work has handed on since the last checkpoint.
    pub fn handed_on(&self) -> Vec<Oid> {
        self.hats().map(Relay::handed_on).unwrap_or_default()
    }

    /// What the prompt for `subject` says of the events, if that is a hat's turn.
    pub fn cue(&self, subject: &Subject) -> Option<Cue> {
        subject.hat().and_then(|_| self.hats()?.cue())
    }

    fn hats(&self) -> Option<&Relay> {
        match self {
            Self::Hats(state) => Some(state),
            _ => None,
        }
    }

    /// Folds in `event`. `subject` is the work that the event's lane had before it.
    pub fn apply(&mut self, event: &Event, subject: Option<&Subject>, settings: &Settings) {
        let finished = subject.filter(|_| event.lane().is_some_and(|lane| event.ends_work(lane)));
        match self {
            Self::Stories(board) => board.apply(event, finished),
            Self::Task { ending, .. } => {
                apply_to_task(ending, event, finished == Some(&Subject::Task))
            }
            Self::Hats(state) => state.apply(event, subject, settings),
            Self::Explore(exploration) => exploration.apply(event, finished),
            Self::Planned(planning) => planning.apply(event, finished),
        }
    }
}

fn apply_to_task(ending: &mut Option<Ending>, event: &Event, is_about_the_task: bool) {
    match event {
        Event::WorkAccepted { .. } if is_about_the_task => *ending = Some(task_done()),
        Event::WorkBlocked { reason, .. } if is_about_the_task => {
            *ending = Some(Ending {
                state: State::Blocked,
                reason: reason.clone(),
            });
        }
        Event::RunResumed { .. } => _ = ending.take_if(|ending| ending.state == State::Blocked),
        Event::RunRewound { from, base, .. } if from != base => *ending = None,
        _ => {}
    }
}

fn task_done() -> Ending {
    Ending {
        state: State::Done,
        reason: "the task is done".to_owned(),
    }
}
