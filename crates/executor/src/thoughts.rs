//! The thought log's entries: what a run's agents considered, what came of it, and who intervened.
//!
//! A [`Narrator`] is fed a run's records in order and gives back [`Thought`]s. It does no I/O, and
//! keeps only what each lane is working on, so a record costs the same however long the run has
//! been.

mod hats;
mod lesson;
mod markdown;
#[cfg(test)]
mod tests;
mod votes;

use std::collections::BTreeMap;

use jiff::Timestamp;
pub(crate) use lesson::Lesson;
use ralph_model::goal::Goal;
use ralph_model::notes::Note;
use ralph_model::power::{Order, Power};
use ralph_model::query::QueryAnswer;
use ralph_model::turn::{Step, TurnResult};
use ralph_model::verify::RetryReason;
use ralph_model::{AttemptId, Event, LaneId, Record, StoryId, text};
use serde::{Deserialize, Serialize};

/// One entry of the thought log. Its texts are other people's, and not yet escaped for any format.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Thought {
    /// The number of the record that the entry is about.
    pub seq: u64,
    pub at: Timestamp,
    /// A story's id, or the run's title.
    pub task: String,
    /// A step's name (`hat builder`, for a hat), or `run`, `checkpoint`, `setback`, `committee` or
    /// `operator`.
    pub phase: String,
    /// The agent, member or user whose words these are; `None` for Ralph's own.
    pub by: Option<String>,
    #[serde(flatten)]
    pub note: Note,
    /// What happened.
    pub outcome: String,
}

/// Turns one run's records into thoughts. The thought log's bookmark stores it by field name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Narrator {
    title: String,
    lanes: BTreeMap<LaneId, LaneTask>,
    /// The orders that have been accepted and not yet carried out.
    orders: Vec<Order>,
    /// The lessons from each lane's refused claims, which wait for their cures.
    #[serde(default)]
    refusals: BTreeMap<LaneId, Vec<Lesson>>,
}

/// What a lane is working on.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct LaneTask {
    task: String,
    title: String,
    attempt: u64,
    step: Step,
    hat: Option<String>,
    agent: Option<String>,
    /// What the attempt's agent has said of its turn, on one line.
    last_words: String,
}

impl LaneTask {
    fn phase(&self) -> String {
        self.hat
            .as_deref()
            .filter(|_| self.step == Step::Hat)
            .map_or_else(|| self.step.to_string(), hats::phase)
    }
}

/// A thought without the fields that come from its record and its lane.
#[derive(Default)]
struct ThoughtDraft {
    /// Replaces the lane's task, or the run's title.
    task: Option<String>,
    /// Replaces the lane's step.
    phase: Option<String>,
    by: Option<String>,
    note: Note,
    outcome: String,
}

impl ThoughtDraft {
    fn of(outcome: impl Into<String>) -> Self {
        Self {
            outcome: outcome.into(),
            ..Self::default()
        }
    }

    /// A decision between options, with no outcome.
    fn choosing(choice: &str, why: &str) -> Self {
        let mut draft = Self::default();
        choice.clone_into(&mut draft.note.choice);
        why.clone_into(&mut draft.note.why);
        draft
    }

    fn among(mut self, options: &[String]) -> Self {
        self.note.options = options.to_vec();
        self
    }

    fn in_phase(self, phase: &str) -> Self {
        Self {
            phase: Some(phase.to_owned()),
            ..self
        }
    }

    fn weighing(mut self, words: &str) -> Self {
        words.clone_into(&mut self.note.weighing);
        self
    }

    fn then(mut self, next: &str) -> Self {
        next.clone_into(&mut self.note.next);
        self
    }
}

impl Narrator {
    /// Takes in a run's next record, and returns the entry that it makes, if any.
    pub fn observe(&mut self, record: &Record) -> Option<Thought> {
        let event = &record.event;
        self.follow(record);
        let current = event.lane().and_then(|lane| self.lanes.get(&lane));
        let draft = hats::describe(event, current)
            .or_else(|| describe_lane_event(event, current))
            .or_else(|| describe_run_event(record))
            .or_else(|| self.describe_intervention(event));
        if let Event::OrderObeyed { order, .. } | Event::OrderFailed { order, .. } = event {
            self.orders.retain(|pending| pending.id != *order);
        }
        let draft = draft?;
        let task = current.map_or(&self.title, |current| &current.task);
        let phase = draft.phase.or_else(|| current.map(LaneTask::phase));
        Some(Thought {
            seq: record.seq,
            at: record.at,
            task: draft.task.unwrap_or_else(|| task.clone()),
            phase: phase.unwrap_or_else(|| "run".to_owned()),
            by: draft.by,
            note: draft.note,
            outcome: draft.outcome,
        })
    }

    fn follow(&mut self, record: &Record) {
        match &record.event {
            Event::RunCreated(launch) => self.title = crate::run::title_of(&launch.goal),
            Event::AttemptBegun { lane, subject, .. } => {
                let current = LaneTask {
                    task: subject
                        .serves()
                        .map_or_else(|| self.title.clone(), task_name),
                    title: text::line(&subject.title().unwrap_or_default(), 120),
                    attempt: record.seq,
                    step: Step::Implement,
                    hat: subject.hat().map(str::to_owned),
                    agent: None,
                    last_words: String::new(),
                };
                self.lanes.insert(*lane, current);
            }
            Event::StepStarted { lane, step, agent } => {
                if let Some(current) = self.lanes.get_mut(lane) {
                    current.step = *step;
                    current.agent = agent.clone();
                }
            }
            Event::TurnEnded {
                lane,
                result: TurnResult::Claimed { summary } | TurnResult::Unfinished { summary },
                ..
            } => {
                if let Some(current) = self.lanes.get_mut(lane) {
                    current.last_words = text::line(crate::run::split_summary(summary).0, 350);
                }
            }
            Event::OrderAccepted(order) => self.orders.push(order.clone()),
            _ => {}
        }
    }

    /// The task that a power is used on, if it is used on one.
    fn target(&self, power: &Power, attempt: Option<AttemptId>) -> Option<String> {
        if let Power::Drop { story, .. } = power {
            return Some(task_name(story));
        }
        let id = attempt?.0;
        let current = self.lanes.values().find(|current| current.attempt == id)?;
        Some(current.task.clone())
    }
}

fn task_name(story: &StoryId) -> String {
    text::line(story.as_str(), 120)
}

fn describe_lane_event(event: &Event, current: Option<&LaneTask>) -> Option<ThoughtDraft> {
    let agent = || current.and_then(|current| current.agent.clone());
    Some(match event {
        Event::TurnNoted { note, .. } => ThoughtDraft {
            by: agent(),
            note: note.clone(),
            ..ThoughtDraft::default()
        },
        Event::TurnEnded { agent, result, .. } => ThoughtDraft {
            by: Some(agent.clone()),
            ..describe_turn(result)?
        },
        Event::QueryAnswered { answer, .. } => ThoughtDraft {
            by: agent(),
            ..describe_answer(answer)
        },
        Event::GatesRan { gates, .. } if gates.failure.is_none() && !gates.passed.is_empty() => {
            let gates = text::first_few(&gates.passed);
            ThoughtDraft::of(format!("The gates passed: {gates}."))
        }
        Event::AttemptHeld { hold_reason, .. } => {
            ThoughtDraft::of(format!("The attempt is held, because {hold_reason}."))
                .in_phase(Step::Vote.name())
                .then("The committee votes on rolling it back.")
        }
        Event::AttemptEnded { setback, .. } => match setback.as_ref()? {
            // The entry of the turn or the order reports these already.
            RetryReason::Unfinished { .. }
            | RetryReason::Crashed { .. }
            | RetryReason::TimedOut { .. }
            | RetryReason::ReviewFailed { .. }
            | RetryReason::JudgeRefused { .. }
            | RetryReason::Killed { .. }
            | RetryReason::RolledBack { .. } => return None,
            setback => ThoughtDraft::of(sentence(&setback.to_string()))
                .in_phase("setback")
                .then(ANOTHER_TURN),
        },
        Event::WorkAccepted { commit, .. } => ThoughtDraft::of(format!(
            "The work is accepted, in commit {}.",
            commit.short()
        ))
        .in_phase("checkpoint"),
        Event::WorkBlocked { reason, saved, .. } => {
            let kept = saved
                .as_ref()
                .map(|saved| format!(" The work is saved as {saved}."));
            ThoughtDraft::of(sentence(&format!("blocked: {reason}")) + &kept.unwrap_or_default())
                .in_phase("setback")
                .then("It waits for a person.")
        }
        Event::ApproachBuilt { entry, .. } if entry.green => {
            ThoughtDraft::of(format!("The approach {} is built.", entry.name))
                .then("The judges compare it with its rivals.")
        }
        Event::ApproachBuilt { entry, .. } => ThoughtDraft::of(sentence(&format!(
            "the approach {} is given up: {}",
            entry.name, entry.report
        ))),
        _ => return None,
    })
}

const ANOTHER_TURN: &str = "Another turn goes on from here, if the limits allow.";

fn describe_turn(result: &TurnResult) -> Option<ThoughtDraft> {
    Some(match result {
        TurnResult::Claimed { summary } => ThoughtDraft::of("The agent claims that it is done.")
            .weighing(summary)
            .then("Ralph checks the claim."),
        TurnResult::Unfinished { summary } => ThoughtDraft::of("The turn ended without a claim.")
            .weighing(summary)
            .then(ANOTHER_TURN),
        TurnResult::GaveUp { reason, .. } => {
            ThoughtDraft::of("The agent gave up.").weighing(reason)
        }
        TurnResult::Reviewed(verdict) if verdict.pass => {
            ThoughtDraft::choosing("pass", &verdict.reason)
        }
        TurnResult::Reviewed(verdict) => {
            ThoughtDraft::choosing("fail", &verdict.reason).then(ANOTHER_TURN)
        }
        TurnResult::Answered => return None,
        TurnResult::NoVerdict { reason } => {
            ThoughtDraft::of(sentence(&format!("no usable answer: {reason}")))
        }
        TurnResult::Crashed { reason } => {
            ThoughtDraft::of(sentence(&format!("the agent failed: {reason}"))).then(ANOTHER_TURN)
        }
        TurnResult::TimedOut => ThoughtDraft::of("The turn ran out of time.").then(ANOTHER_TURN),
        TurnResult::Out(outage) => {
            ThoughtDraft::of(sentence(&format!("the agent is out: {}", outage.message)))
                .then("The turn is taken again once an agent is available.")
        }
        TurnResult::Cancelled => ThoughtDraft::of("The turn was cut short."),
    })
}

fn describe_answer(answer: &QueryAnswer) -> ThoughtDraft {
    match answer {
        QueryAnswer::Document(step) => ThoughtDraft::of(format!(
            "The agent answered at length: `ralph logs --step {step}` shows it."
        )),
        QueryAnswer::Approaches(names) => ThoughtDraft::default()
            .among(names)
            .then("Each is built, and then judged."),
        QueryAnswer::Ranking { ranking, reason } => {
            ThoughtDraft::choosing(ranking.first().map_or("", String::as_str), reason)
                .among(ranking)
        }
        QueryAnswer::Questions(questions) => {
            let list = String::from_iter(questions.iter().map(|it| format!("- {}\n", it.text)));
            let count = text::count(questions.len(), "question", "questions");
            ThoughtDraft::of(format!("The agent has {count}.")).weighing(&list)
        }
        QueryAnswer::Unchanged => ThoughtDraft::of("The draft needs no change."),
        QueryAnswer::Nothing { reason } => {
            ThoughtDraft::of(sentence(&format!("the question is given up: {reason}")))
        }
    }
}

fn describe_run_event(record: &Record) -> Option<ThoughtDraft> {
    let run = &record.run;
    let outcome = match &record.event {
        Event::RunCreated(launch) => {
            let stories_left = match &launch.goal {
                Goal::Stories { plan, .. } => {
                    let open = plan.stories.iter().filter(|story| !story.done).count();
                    format!(", with {} to do", text::count(open, "story", "stories"))
                }
                _ => String::new(),
            };
            format!(
                "run {run} began on the branch {}{stories_left}",
                launch.branch
            )
        }
        Event::BaselineRan {
            gates,
            is_replay: true,
            ..
        } => format!("on the replayed work, gate {}", gates.failure.as_ref()?),
        Event::BaselineRan { gates, .. } => {
            format!("before any work, gate {}", gates.failure.as_ref()?)
        }
        Event::CheckoutAdopted { changed, .. } if !changed.is_empty() => {
            let files = text::first_few(changed);
            format!("the run adopted a person's changes to {files}")
        }
        Event::PlanResponded { response } => response.to_string(),
        Event::PlanAdvanced { progress } => progress.to_string(),
        Event::FinishAdvanced { progress } => progress.to_string(),
        Event::RunInterrupted => "the executor stopped, and has been started again".to_owned(),
        Event::Notice { text } | Event::ProjectAmended { summary: text, .. } => text.clone(),
        Event::RunEnded(ending) => because(
            format!("run {run} ended ({})", ending.state),
            &ending.reason,
        ),
        _ => return None,
    };
    Some(ThoughtDraft::of(sentence(&outcome)).in_phase("run"))
}

fn because(fact: String, reason: &str) -> String {
    if reason.trim().is_empty() {
        fact
    } else {
        format!("{fact}: {reason}")
    }
}

/// `clause` with a capital and a full stop.
fn sentence(clause: &str) -> String {
    let mut sentence = clause.trim().to_owned();
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    if !sentence.ends_with(['.', '!', '?', '…']) {
        sentence.push('.');
    }
    sentence
}
