//! The workflow that turns a request into an approved plan, and then carries the plan out.
//!
//! ```text
//! Asking → Asked → Drafting → Proposed → Approved
//!                      └───←─────┘ a revision
//! ```
//!
//! Once it is approved, the plan's files say what comes next, so a person's edits, a rollback and a
//! roadmap that was begun elsewhere all work the same way.

mod progress;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use ralph_model::planning::{
    PlanFiles, PlanPart, PlanProgress, PlanRequest, PlanResponse, PlanningGoal, PlanningStart,
    Question,
};
use ralph_model::query::{Query, QueryAnswer};
use ralph_model::settings::Gate;
use ralph_model::status::{Ending, RunState, RunStatus};
use ralph_model::work::WorkItem;
use ralph_model::{Event, StepId, planning, text};
use serde::{Deserialize, Serialize};

pub use self::progress::Progress;
use super::{Amendment, Backlog, Want, ending};

/// An answer goes into every prompt of the plan.
const LONGEST_ANSWER: usize = 32_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Planning {
    pub workspace: PlanFiles,
    pub interview: Arc<Interview>,
    pub progress: Progress,
    phase: Phase,
    /// A person's response, until the order that resumes the run with it has succeeded or failed.
    response: Option<PlanResponse>,
    /// An agent's answer that is yet to be written into the project.
    unwritten: Option<PlanWrite>,
    /// Why no agent gave what the plan needs next.
    stuck: Option<String>,
}

/// The person's request, answer and revisions. It is empty for a roadmap that existed already.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interview {
    pub request: Option<PlanRequest>,
    pub questions: Vec<Question>,
    pub answer: Option<String>,
    pub revisions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Phase {
    Asking,
    Asked,
    Drafting(PlanPart),
    Proposed,
    Approved,
}

/// A change that Ralph makes to a plan's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PlanWrite {
    /// What an agent gave as `part`.
    Answer { part: PlanPart, answer: StepId },
    /// The current PRD is finished.
    Archive { prd: String },
    /// The milestone is finished, and no agent would review the roadmap.
    Unreviewed { milestone: String },
    /// The roadmap is finished, and there is no vision to hold it against.
    Conclusion,
}

fn ask(part: PlanPart) -> Vec<Want> {
    super::ask(Query::Planning(part))
}

fn write(change: PlanWrite) -> Vec<Want> {
    vec![Want::Write(Amendment::Planning(change))]
}

impl Planning {
    pub fn new(goal: &PlanningGoal) -> Self {
        let mut progress = Progress::default();
        let (phase, request) = match &goal.start {
            PlanningStart::Request(request) => (Phase::Asking, Some(request.clone())),
            PlanningStart::Roadmap(snapshot) => {
                progress.read(snapshot);
                (Phase::Approved, None)
            }
        };
        Self {
            workspace: goal.workspace.clone(),
            interview: Arc::new(Interview {
                request,
                ..Interview::default()
            }),
            progress,
            phase,
            response: None,
            unwritten: None,
            stuck: None,
        }
    }

    pub fn backlog(&self) -> Option<&Backlog> {
        self.progress.backlog.as_ref()
    }

    pub fn is_approved(&self) -> bool {
        self.phase == Phase::Approved
    }

    /// Whether every file of the plan is written. Until then, some may be an older plan's.
    pub fn is_drafted(&self) -> bool {
        matches!(self.phase, Phase::Proposed | Phase::Approved) || self.is_revising()
    }

    pub fn is_revising(&self) -> bool {
        matches!(self.phase, Phase::Drafting(_)) && !self.interview.revisions.is_empty()
    }

    pub fn wants(&self, active: &[&WorkItem], parallel: usize) -> Vec<Want> {
        match (&self.unwritten, &self.phase) {
            (Some(change), _) => write(change.clone()),
            _ if self.stuck.is_some() => Vec::new(),
            (None, Phase::Asking) => ask(PlanPart::Questions),
            (None, Phase::Drafting(part)) => ask(part.clone()),
            (None, Phase::Asked | Phase::Proposed) => Vec::new(),
            (None, Phase::Approved) => self.progress.wants(active, parallel),
        }
    }

    pub fn ending(&self) -> Ending {
        match (&self.stuck, &self.phase) {
            (Some(why), _) => ending(RunState::Blocked, why),
            (None, Phase::Approved) => self.progress.ending(),
            (None, Phase::Asking | Phase::Asked) => {
                let asked = text::count(self.interview.questions.len(), "question", "questions");
                let reason = format!("{asked} before the plan is written");
                ending(RunState::NeedsAnswers, reason)
            }
            (None, Phase::Drafting(_) | Phase::Proposed) => {
                let reason = "the plan is written, and no code has been touched";
                ending(RunState::NeedsApproval, reason)
            }
        }
    }

    /// Checks that a run that waits for a person can go on with `response`.
    pub fn validate_response(&self, response: Option<&PlanResponse>) -> Result<(), String> {
        let refuse = |why: &str| Err(why.to_owned());
        match (response, &self.phase) {
            (Some(PlanResponse::Words(words)), _) if words.is_empty() => {
                refuse("the answer is empty; give letters such as \"1A 2B\", or words")
            }
            (Some(PlanResponse::Words(words)), _) if words.len() > LONGEST_ANSWER => refuse(
                "the answer is over 32 kB; commit the rest as a file, and name it in the answer",
            ),
            (Some(PlanResponse::Words(words)), Phase::Asked) => {
                planning::chosen(&self.interview.questions, words).map(drop)
            }
            (_, Phase::Asked) => refuse(
                "there is no plan yet, because its questions are open; `ralph status` shows them, and \
                 `ralph answer \"1A 2B\"` or `ralph answer defaults` goes on",
            ),
            (None, _) => refuse(
                "the plan is not approved yet; `ralph approve` begins the work, and `ralph answer TEXT` has it revised",
            ),
            (Some(_), _) => Ok(()),
        }
    }

    /// Adds to `status` the whole plan's progress, and what the run needs from a person.
    pub fn add_to_status(&self, status: &mut RunStatus, gates: &[Gate]) {
        self.progress.add_to_status(status);
        match status.state {
            RunState::NeedsAnswers => status.questions.clone_from(&self.interview.questions),
            RunState::NeedsApproval => {
                let file = |part: &PlanPart| self.workspace.file_of(part);
                status.to_approve = self.parts().iter().filter_map(file).collect();
                status.gates_to_approve = gates.to_vec();
            }
            _ => {}
        }
        // A new project's gates come with its plan, and no work is done before that.
        status.verified |= !self.is_drafted() && self.workspace.roadmap.is_some();
    }

    pub fn apply(&mut self, event: &Event, finished: Option<&WorkItem>) {
        self.progress.apply(event, finished);
        match event {
            Event::PlanResponded { response } => self.response = Some(response.clone()),
            Event::OrderFailed { .. } => self.response = None,
            Event::RunResumed { .. } => self.resume(),
            Event::QueryAnswered {
                query: Query::Planning(part),
                answer,
                ..
            } => self.apply_answer(part, answer),
            Event::PlanAdvanced { progress } => {
                self.unwritten = None;
                if let PlanProgress::Written(part) = progress {
                    self.draft_after(part);
                }
            }
            Event::RunRewound { from, base, .. } if from != base => {
                self.unwritten = None;
                if matches!(self.phase, Phase::Drafting(_)) {
                    self.start_drafting();
                }
            }
            _ => {}
        }
    }

    fn resume(&mut self) {
        self.stuck = None;
        match (self.response.take(), &self.phase) {
            (Some(PlanResponse::Approval), Phase::Proposed) => self.phase = Phase::Approved,
            (Some(PlanResponse::Words(words)), Phase::Asked) => {
                Arc::make_mut(&mut self.interview).answer = Some(words);
                self.start_drafting();
            }
            (Some(PlanResponse::Words(words)), Phase::Proposed) => {
                Arc::make_mut(&mut self.interview).revisions.push(words);
                self.start_drafting();
            }
            _ => {}
        }
    }

    fn apply_answer(&mut self, part: &PlanPart, answer: &QueryAnswer) {
        match (answer, part) {
            (QueryAnswer::Questions(questions), _) => {
                Arc::make_mut(&mut self.interview).questions = questions.clone();
                self.phase = Phase::Asked;
                if self.is_unattended() {
                    self.start_drafting();
                }
            }
            (QueryAnswer::Document(step), _) => {
                self.unwritten = Some(PlanWrite::Answer {
                    part: part.clone(),
                    answer: *step,
                });
            }
            (QueryAnswer::Unchanged, _) => self.draft_after(part),
            // A review is advice, and the vision check still stands between the roadmap and "done".
            (QueryAnswer::Nothing { .. }, PlanPart::Review { milestone }) => {
                self.unwritten = Some(PlanWrite::Unreviewed {
                    milestone: milestone.clone(),
                });
            }
            (QueryAnswer::Nothing { reason }, _) => {
                self.stuck = Some(format!("{}: {reason}", part.title()))
            }
            _ => {}
        }
    }

    /// The parts that a person approves, in the order in which they are written.
    fn parts(&self) -> Vec<PlanPart> {
        match self.workspace.roadmap {
            Some(_) => vec![PlanPart::Vision, PlanPart::Architecture, PlanPart::Roadmap],
            None => vec![PlanPart::Stories { prd: None }],
        }
    }

    fn start_drafting(&mut self) {
        self.draft(self.parts().into_iter().next());
    }

    fn draft_after(&mut self, written: &PlanPart) {
        if self.phase == Phase::Drafting(written.clone()) {
            let mut rest = self.parts().into_iter().skip_while(|part| part != written);
            self.draft(rest.nth(1));
        }
    }

    fn draft(&mut self, next: Option<PlanPart>) {
        self.phase = match next {
            Some(part) => Phase::Drafting(part),
            None if self.is_unattended() => Phase::Approved,
            None => Phase::Proposed,
        };
    }

    fn is_unattended(&self) -> bool {
        self.interview
            .request
            .as_ref()
            .is_some_and(|request| request.unattended)
    }
}
