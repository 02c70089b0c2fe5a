//! Each step of a run, from its start to its end.

use jiff::Timestamp;
use ralph_model::train::TrainProgress;
use ralph_model::turn::{Step, TurnResult, Usage};
use ralph_model::verify::Tampering;
use ralph_model::{Event, LaneId, Record, StepId, StoryId, text};
use serde::Serialize;

use super::RunHistory;

/// One step, from its start to its end.
#[derive(Debug, Serialize)]
pub struct TimedStep {
    pub id: StepId,
    pub step: Step,
    pub story: Option<StoryId>,
    /// What its lane was working on: a story's title, a hat, an approach.
    pub title: Option<String>,
    pub from: Timestamp,
    pub to: Option<Timestamp>,
    pub usage: Usage,
    /// Whether an agent did the step.
    pub is_turn: bool,
    /// Such as `reviewer` or `implementer (qa)`, for the kinds of step that agents take.
    pub role: Option<String>,
    pub failed: bool,
    /// The run's working time when the step started.
    #[serde(skip)]
    started_ms: u64,
    #[serde(skip)]
    ended_ms: Option<u64>,
}

impl TimedStep {
    /// Returns the length without pauses. A running step lasts until `now_ms` of working time.
    pub fn worked_ms(&self, now_ms: u64) -> u64 {
        let ended_ms = self.ended_ms.unwrap_or(now_ms);
        ended_ms.saturating_sub(self.started_ms)
    }
}

impl RunHistory {
    pub(super) fn time_steps(&mut self, record: &Record, story: Option<&StoryId>) {
        let event = &record.event;
        let begun = match event {
            Event::StepStarted { lane, step, .. } => Some((*lane, *step)),
            Event::AttemptHeld { lane, .. } => Some((*lane, Step::Vote)),
            _ => None,
        };
        let is_over =
            |lane: LaneId| event.ends_step(lane) || begun.is_some_and(|(next, _)| next == lane);
        for (_, index) in self.running.extract_if(.., |&lane, _| is_over(lane)) {
            let step = &mut self.steps[index];
            // An interruption is recorded only once the executor is back.
            step.to = Some(match event {
                Event::RunInterrupted => self.last_at,
                _ => record.at,
            });
            step.ended_ms = Some(record.worked_ms);
            step.failed = is_failure(event);
            if let Event::TurnEnded { usage, .. } = event {
                step.usage = *usage;
            }
        }
        if let Some((lane, step)) = begun {
            self.running.insert(lane, self.steps.len());
            let title = self.lanes.title(lane).filter(|_| step != Step::Baseline);
            self.steps.push(TimedStep {
                id: StepId(record.seq),
                step,
                story: story.cloned(),
                title: title.map(|title| text::line(&title, 120)),
                from: record.at,
                to: None,
                usage: Usage::default(),
                is_turn: matches!(event, Event::StepStarted { agent: Some(_), .. }),
                role: self.lanes.role(lane, step),
                failed: false,
                started_ms: record.worked_ms,
                ended_ms: None,
            });
        }
    }
}

/// Whether the step that `event` ends went wrong.
fn is_failure(event: &Event) -> bool {
    match event {
        Event::TurnEnded { result, .. } => match result {
            TurnResult::Reviewed(verdict) => !verdict.pass,
            TurnResult::GaveUp { .. }
            | TurnResult::NoVerdict { .. }
            | TurnResult::Crashed { .. }
            | TurnResult::TimedOut
            | TurnResult::Cancelled => true,
            _ => false,
        },
        Event::BaselineRan { gates, .. } | Event::GatesRan { gates, .. } => gates.failure.is_some(),
        Event::TrainAdvanced {
            progress: TrainProgress::Gated(gated),
            ..
        } => gated.gates.failure.is_some(),
        Event::TestsAudited { tampering, .. } => {
            tampering.as_ref().is_some_and(Tampering::is_suspect)
        }
        Event::CommitRefused { .. } => true,
        _ => false,
    }
}
