//! A run told for people: what its agents weighed, what came of it, and who stepped in.
//!
//! A [`Narrator`] is fed a run's records in order and gives back [`Thought`]s. It does no I/O, and keeps only
//! what each lane is working on, so a record costs the same however long the run has been.

mod hats;
mod lesson;
mod markdown;
#[cfg(test)]
mod tests;
mod votes;

use std::collections::BTreeMap;

use jiff::Timestamp;
pub(crate) use lesson::Lesson;
use ralph_model::inquiry::Answer;
use ralph_model::notes::Note;
use ralph_model::plan::{Goal, Subject};
use ralph_model::power::{Order, Power};
use ralph_model::turn::{Step, TurnResult};
use ralph_model::verify::Setback;
use ralph_model::{Event, LaneId, Record, text};
use serde::{Deserialize, Serialize};

/// One entry of the thought log. Its texts are other people's, and not yet escaped for any format.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Thought {
    /// Of the record that it tells of.
    pub seq: u64,
    pub at: Timestamp,
    /// A story's id, or the run's title.
    pub task: String,
    /// A step's name (`hat builder`, for a hat), or `run`, `checkpoint`, `setback`, `committee` or `operator`.
    pub phase: String,
    /// The agent, member or user whose words these are; `None` for Ralph's own.
    pub by: Option<String>,
    #[serde(flatten)]
    pub note: Note,
    /// What happened.
    pub outcome: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Narrator {
    title: String,
    lanes: BTreeMap<LaneId, Thread>,
    /// Those that have been accepted and not yet carried out.
    orders: Vec<Order>,
}

/// What a lane is working on.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Thread {
    task: String,
    title: String,
    attempt: u64,
    step: Step,
    hat: Option<String>,
    agent: Option<String>,
    /// The end of what the attempt's worker said.
    last_words: String,
}

impl Thread {
    fn phase(&self) -> String {
        self.hat
            .as_deref()
            .filter(|_| self.step == Step::Hat)
            .map_or_else(|| self.step.to_string(), hats::phase)
    }
}

/// A thought before it is placed in the run.
#[derive(Default)]
struct Telling {
    /// Unless it is the lane's, or else the run's.
    task: Option<String>,
    /// Unless it is the lane's step.
    phase: Option<String>,
    by: Option<String>,
    note: Note,
    outcome: String,
}

impl Telling {
    fn of(outcome: impl Into<String>) -> Self {
        Self {
            outcome: outcome.into(),
            ..Self::default()
        }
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
        let thread = event.lane().and_then(|lane| self.lanes.get(&lane));
        let told = hats::telling(event, thread)
            .or_else(|| in_a_lane(event, thread))
            .or_else(|| of_the_run(record))
            .or_else(|| self.oversight(event));
        if let Event::OrderObeyed { order, .. } | Event::OrderFailed { order, .. } = event {
            self.orders.retain(|pending| pending.id != *order);
        }
        let Telling {
            task,
            phase,
            by,
            note,
            outcome,
        } = told?;
        Some(Thought {
            seq: record.seq,
            at: record.at,
            task: task.unwrap_or_else(|| thread.map_or(&self.title, |thread| &thread.task).clone()),
            phase: phase
                .or_else(|| thread.map(Thread::phase))
                .unwrap_or_else(|| "run".to_owned()),
            by,
            note,
            outcome,
        })
    }

    fn follow(&mut self, record: &Record) {
        match &record.event {
            Event::RunCreated(launch) => self.title = crate::run::title_of(&launch.goal),
            Event::AttemptBegun { lane, subject, .. } => {
                let thread = Thread {
                    task: self.task_of(subject),
                    title: text::line(&subject.title().unwrap_or_default(), 120),
                    attempt: record.seq,
                    step: Step::Implement,
                    hat: subject.hat().map(str::to_owned),
                    agent: None,
                    last_words: String::new(),
                };
                self.lanes.insert(*lane, thread);
            }
            Event::StepStarted { lane, step, agent } => {
                if let Some(thread) = self.lanes.get_mut(lane) {
                    thread.step = *step;
                    thread.agent = agent.clone();
                }
            }
            Event::TurnEnded {
                lane,
                result: TurnResult::Claimed { summary } | TurnResult::Unfinished { summary },
                ..
            } => {
                if let Some(thread) = self.lanes.get_mut(lane) {
                    thread.last_words = text::tail(summary, 300).into_owned();
                }
            }
            Event::OrderAccepted(order) => self.orders.push(order.clone()),
            _ => {}
        }
    }

    fn task_of(&self, subject: &Subject) -> String {
        subject.serves().map_or_else(
            || self.title.clone(),
            |story| text::line(story.as_str(), 120),
        )
    }

    /// The task that a power is used on, if it is used on one.
    fn target(&self, power: &Power, attempt: Option<ralph_model::AttemptId>) -> Option<String> {
        if let Power::Drop { story, .. } = power {
            return Some(text::line(story.as_str(), 120));
        }
        let thread = self
            .lanes
            .values()
            .find(|thread| attempt.is_some_and(|id| id.0 == thread.attempt));
        thread.map(|thread| thread.task.clone())
    }
}

fn in_a_lane(event: &Event, thread: Option<&Thread>) -> Option<Telling> {
    let agent = || thread.and_then(|thread| thread.agent.clone());
    Some(match event {
        Event::TurnNoted { note, .. } => Telling {
            by: agent(),
            note: note.clone(),
            ..Telling::default()
        },
        Event::TurnEnded { agent, result, .. } => Telling {
            by: Some(agent.clone()),
            ..turn(result)?
        },
        Event::QueryAnswered { answer, .. } => Telling {
            by: agent(),
            ..answered(answer)
        },
        Event::GatesRan { gates, .. } if gates.failure.is_none() && !gates.passed.is_empty() => {
            Telling::of(format!(
                "The gates passed: {}.",
                text::some_of(&gates.passed)
            ))
        }
        Event::AttemptHeld { doubt, .. } => {
            Telling::of(format!("The attempt is held, because {doubt}."))
                .in_phase(Step::Vote.name())
                .then("The committee votes on rolling it back.")
        }
        // The turn's own entry, or the order's, says these.
        Event::AttemptEnded {
            setback:
                Some(
                    Setback::Unfinished { .. }
                    | Setback::Crashed { .. }
                    | Setback::TimedOut { .. }
                    | Setback::ReviewFailed { .. }
                    | Setback::JudgeRefused { .. }
                    | Setback::Killed { .. }
                    | Setback::RolledBack { .. },
                ),
            ..
        } => return None,
        Event::AttemptEnded {
            setback: Some(setback),
            ..
        } => Telling::of(sentence(&setback.to_string()))
            .in_phase("setback")
            .then(ANOTHER_TURN),
        Event::WorkAccepted { commit, .. } => Telling::of(format!(
            "The work is accepted, in commit {}.",
            commit.short()
        ))
        .in_phase("checkpoint"),
        Event::WorkBlocked { reason, saved, .. } => {
            let kept = saved
                .as_ref()
                .map(|saved| format!(" The work is saved as {saved}."));
            Telling::of(sentence(&format!("blocked: {reason}")) + &kept.unwrap_or_default())
                .in_phase("setback")
                .then("It waits for a person.")
        }
        Event::ApproachBuilt { entry, .. } if entry.green => {
            Telling::of(format!("The approach {} is built.", entry.name))
                .then("The judges compare it with its rivals.")
        }
        Event::ApproachBuilt { entry, .. } => Telling::of(sentence(&format!(
            "the approach {} is given up: {}",
            entry.name, entry.report
        ))),
        _ => return None,
    })
}

const ANOTHER_TURN: &str = "Another turn goes on from here, if the limits allow.";

fn turn(result: &TurnResult) -> Option<Telling> {
    Some(match result {
        TurnResult::Claimed { summary } => Telling::of("The agent claims that it is done.")
            .weighing(summary)
            .then("Ralph checks the claim."),
        TurnResult::Unfinished { summary } => Telling::of("The turn ended without a claim.")
            .weighing(summary)
            .then(ANOTHER_TURN),
        TurnResult::GaveUp { reason } => Telling::of("The agent gave up.").weighing(reason),
        TurnResult::Reviewed(verdict) => {
            let (choice, next) = if verdict.pass {
                ("pass", "")
            } else {
                ("fail", ANOTHER_TURN)
            };
            let choice = choice.to_owned();
            let why = verdict.reason.clone();
            let next = next.to_owned();
            Telling {
                note: Note {
                    choice,
                    why,
                    next,
                    ..Note::default()
                },
                ..Telling::default()
            }
        }
        TurnResult::Answered => return None,
        TurnResult::NoVerdict { reason } => {
            Telling::of(sentence(&format!("no usable answer: {reason}")))
        }
        TurnResult::Crashed { reason } => {
            Telling::of(sentence(&format!("the agent failed: {reason}"))).then(ANOTHER_TURN)
        }
        TurnResult::TimedOut => Telling::of("The turn ran out of time.").then(ANOTHER_TURN),
        TurnResult::Out(outage) => {
            Telling::of(sentence(&format!("the agent is out: {}", outage.message)))
                .then("The turn is taken again once an agent is there.")
        }
        TurnResult::Cancelled => Telling::of("The turn was cut short."),
    })
}

fn answered(answer: &Answer) -> Telling {
    let decided = |note| Telling {
        note,
        ..Telling::default()
    };
    match answer {
        Answer::Document(step) => Telling::of(format!(
            "The agent answered at length: `ralph logs --step {step}` shows it."
        )),
        Answer::Approaches(names) => decided(Note {
            options: names.clone(),
            ..Note::default()
        })
        .then("Each is built, and then judged."),
        Answer::Ranking { ranking, reason } => decided(Note {
            options: ranking.clone(),
            choice: ranking.first().cloned().unwrap_or_default(),
            why: reason.clone(),
            ..Note::default()
        }),
        Answer::Questions(questions) => {
            let asked: String = questions
                .iter()
                .map(|question| format!("- {}\n", question.text))
                .collect();
            Telling::of(format!(
                "The agent has {}.",
                text::count(questions.len(), "question", "questions")
            ))
            .weighing(&asked)
        }
        Answer::Unchanged => Telling::of("The draft needs no change."),
        Answer::Nothing { reason } => {
            Telling::of(sentence(&format!("the question is given up: {reason}")))
        }
    }
}

fn of_the_run(record: &Record) -> Option<Telling> {
    let run = &record.run;
    let outcome = match &record.event {
        Event::RunCreated(launch) => {
            let aim = match &launch.goal {
                Goal::Stories { plan, .. } => {
                    let open = plan.stories.iter().filter(|story| !story.done).count();
                    format!(", with {} to do", text::count(open, "story", "stories"))
                }
                _ => String::new(),
            };
            format!("run {run} began on the branch {}{aim}", launch.branch)
        }
        Event::BaselineRan { gates, .. } => {
            format!("before any work, gate {}", gates.failure.as_ref()?)
        }
        Event::CheckoutAdopted { changed, .. } if !changed.is_empty() => {
            format!(
                "the run adopted a person's changes to {}",
                text::some_of(changed)
            )
        }
        Event::PlanResponded { response } => response.to_string(),
        Event::PlanAdvanced { landmark } => landmark.to_string(),
        Event::RunInterrupted => "the executor went away, and has come back".to_owned(),
        Event::Notice { text: told } | Event::ProjectAmended { summary: told, .. } => told.clone(),
        Event::RunEnded(ending) => because(
            format!("run {run} ended ({})", ending.state),
            &ending.reason,
        ),
        _ => return None,
    };
    Some(Telling::of(sentence(&outcome)).in_phase("run"))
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
