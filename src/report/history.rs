//! The fold of a run's records into steps, waits and checkpoints.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use ralph_model::accounts::Account;
use ralph_model::goal::Goal;
use ralph_model::plan::{Plan, PlanUpdate};
use ralph_model::planning::{Chart, Roadmap, Start};
use ralph_model::status::State;
use ralph_model::turn::{Step, TurnResult, Usage};
use ralph_model::verify::Bend;
use ralph_model::{Event, LaneId, Oid, Record, Settings, StepId, StoryId, text};
use serde::Serialize;

use super::Lanes;

#[derive(Default)]
pub struct History {
    /// The last record that has been taken in.
    pub seq: u64,
    /// With the markers that the task file has by now.
    pub plan: Plan,
    pub roadmap: Option<Roadmap>,
    pub steps: Vec<Stretch>,
    pub waits: Vec<Wait>,
    pub checkpoints: Vec<Checkpoint>,
    pub test_changes: Vec<TestChange>,
    pub notices: Vec<Notice>,
    pub member_costs: Vec<(Timestamp, Usage)>,
    /// All that the run has had, since a resume may change them.
    pub accounts: Vec<Account>,
    last_at: Timestamp,
    lanes: Lanes,
    titles: BTreeMap<LaneId, String>,
    /// Where each lane's running step is in `steps`.
    running: BTreeMap<LaneId, usize>,
    /// Where the changes to tests that are still in each lane are in `test_changes`.
    unjudged: BTreeMap<LaneId, Vec<usize>>,
}

/// One step, from its start to its end.
#[derive(Debug, Serialize)]
pub struct Stretch {
    pub id: StepId,
    pub step: Step,
    pub story: Option<StoryId>,
    /// What its lane was working on: a story's title, a hat, an approach.
    pub title: Option<String>,
    pub from: Timestamp,
    pub to: Option<Timestamp>,
    pub usage: Usage,
    /// Whether an agent took it.
    pub is_turn: bool,
    pub failed: bool,
    /// The run's working time at either end.
    #[serde(skip)]
    worked: (u64, Option<u64>),
}

#[derive(Debug, Serialize)]
pub struct Wait {
    pub kind: WaitKind,
    pub from: Timestamp,
    pub to: Option<Timestamp>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitKind {
    /// For an agent's limit or outage to pass.
    Agent,
    Person,
    Pause,
    /// For the executor to come back.
    Downtime,
}

#[derive(Debug, Serialize)]
pub struct Checkpoint {
    pub at: Timestamp,
    pub story: Option<StoryId>,
    pub title: String,
    pub commit: Oid,
    /// False once it has been rolled back or dropped.
    #[serde(skip)]
    pub kept: bool,
}

/// An attempt changed or deleted existing tests, or what defines a gate.
#[derive(Debug, Serialize)]
pub struct TestChange {
    pub at: Timestamp,
    pub story: Option<StoryId>,
    /// `None` if the change hid nothing.
    pub suspicion: Option<Bend>,
    #[serde(flatten)]
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "fate", content = "commit", rename_all = "lowercase")]
pub enum Fate {
    Pending,
    Committed(Oid),
    Undone,
}

#[derive(Debug, Serialize)]
pub struct Notice {
    pub at: Timestamp,
    pub text: String,
}

impl Stretch {
    /// Its length without pauses. A step that is running has lasted until the run had worked `so_far`.
    pub fn worked_ms(&self, so_far: u64) -> u64 {
        self.worked
            .1
            .unwrap_or(so_far)
            .saturating_sub(self.worked.0)
    }
}

impl History {
    /// Takes in the next record, and returns the story that it is about.
    pub fn apply(&mut self, record: &Record) -> Option<StoryId> {
        let story = self.lanes.observe(&record.event);
        self.time_steps(record, story.as_ref());
        self.time_waits(record);
        self.follow_tests(record, story.as_ref());
        self.follow_work(record);
        match &record.event {
            Event::RunCreated(launch) => self.add_accounts(&launch.settings),
            Event::RunConfigured { settings } => self.add_accounts(settings),
            Event::TurnSpending { lane, usage } => {
                self.running
                    .get(lane)
                    .into_iter()
                    .for_each(|&place| self.steps[place].usage = *usage);
            }
            Event::MemberSpent { usage, .. } => self.member_costs.push((record.at, *usage)),
            Event::Notice { text } => self.notices.push(Notice {
                at: record.at,
                text: text.clone(),
            }),
            _ => {}
        }
        self.seq = record.seq;
        self.last_at = record.at;
        story
    }

    fn add_accounts(&mut self, settings: &Settings) {
        for account in settings.accounts() {
            if !self.accounts.contains(&account) {
                self.accounts.push(account);
            }
        }
    }

    fn time_steps(&mut self, record: &Record, story: Option<&StoryId>) {
        let event = &record.event;
        let begun = match event {
            Event::StepStarted { lane, step, .. } => Some((*lane, *step)),
            Event::AttemptHeld { lane, .. } => Some((*lane, Step::Vote)),
            _ => None,
        };
        let is_over =
            |lane: LaneId| event.ends_step(lane) || begun.is_some_and(|(next, _)| next == lane);
        for (_, place) in self.running.extract_if(.., |&lane, _| is_over(lane)) {
            let step = &mut self.steps[place];
            // An interruption is recorded only once the executor is back.
            step.to = Some(if *event == Event::RunInterrupted {
                self.last_at
            } else {
                record.at
            });
            step.worked.1 = Some(record.worked_ms);
            step.failed = is_failure(event);
            if let Event::TurnEnded { usage, .. } = event {
                step.usage = *usage;
            }
        }
        if let Some((lane, step)) = begun {
            self.running.insert(lane, self.steps.len());
            self.steps.push(Stretch {
                id: StepId(record.seq),
                step,
                story: story.cloned(),
                title: self
                    .titles
                    .get(&lane)
                    .filter(|_| step != Step::Baseline)
                    .map(|title| text::line(title, 120)),
                from: record.at,
                to: None,
                usage: Usage::default(),
                is_turn: matches!(event, Event::StepStarted { agent: Some(_), .. }),
                failed: false,
                worked: (record.worked_ms, None),
            });
        }
    }

    fn time_waits(&mut self, record: &Record) {
        let open = self
            .waits
            .last()
            .filter(|wait| wait.to.is_none())
            .map(|wait| wait.kind);
        let mut from = record.at;
        let mut to = None;
        let next = match &record.event {
            Event::RunWaiting {
                reason,
                needs_person,
                ..
            } => Some((
                if *needs_person {
                    WaitKind::Person
                } else {
                    WaitKind::Agent
                },
                reason.clone(),
            )),
            Event::RunPaused { by, reason, .. } if reason.is_empty() => {
                Some((WaitKind::Pause, format!("by {by}")))
            }
            Event::RunPaused { by, reason, .. } => {
                Some((WaitKind::Pause, format!("by {by}: {reason}")))
            }
            Event::RunEnded(ending) if ending.state != State::Done => {
                Some((WaitKind::Person, ending.reason.clone()))
            }
            Event::RunInterrupted if open.is_none() => {
                from = self.last_at;
                to = Some(record.at);
                Some((WaitKind::Downtime, "the executor was down".to_owned()))
            }
            Event::StepStarted { .. } if open != Some(WaitKind::Pause) => None,
            Event::RunResumed { .. } | Event::RunEnded(_) => None,
            _ => return,
        };
        if let Some(wait) = self.waits.last_mut() {
            wait.to.get_or_insert(record.at);
        }
        self.waits.extend(next.map(|(kind, reason)| Wait {
            kind,
            from,
            to,
            reason,
        }));
    }

    fn follow_tests(&mut self, record: &Record, story: Option<&StoryId>) {
        let (lane, fate) = match &record.event {
            Event::TestsAudited { lane, bend } => {
                self.unjudged
                    .entry(*lane)
                    .or_default()
                    .push(self.test_changes.len());
                let story = story.cloned();
                let suspicion = bend.clone();
                return self.test_changes.push(TestChange {
                    at: record.at,
                    story,
                    suspicion,
                    fate: Fate::Pending,
                });
            }
            Event::WorkAccepted { lane, commit, .. } => {
                (Some(*lane), Fate::Committed(commit.clone()))
            }
            Event::WorkBlocked { lane, .. }
            | Event::WorkUndone { lane, .. }
            | Event::WorktreeRemoved { lane, .. } => (Some(*lane), Fate::Undone),
            Event::RunRewound { .. } => (None, Fate::Undone),
            _ => return,
        };
        let judged = self
            .unjudged
            .extract_if(.., |held, _| lane.is_none_or(|lane| lane == *held));
        for place in judged.flat_map(|(_, places)| places) {
            self.test_changes[place].fate = fate.clone();
        }
    }

    fn follow_work(&mut self, record: &Record) {
        match &record.event {
            Event::RunCreated(launch) => match &launch.goal {
                Goal::Stories { plan, .. } => self.plan = plan.clone(),
                Goal::Planned(venture) if let Start::Roadmap(chart) = &venture.start => {
                    self.chart(chart)
                }
                _ => {}
            },
            Event::PlanRead(chart) => self.chart(chart),
            Event::PlanChanged(PlanUpdate::Whole { plan }) => self.replan(Some(plan)),
            Event::PlanChanged(PlanUpdate::Edit(edit)) => self.plan.edit(edit),
            Event::AttemptBegun { lane, subject, .. } => {
                self.titles.insert(
                    *lane,
                    subject.title().unwrap_or_else(|| subject.name().to_owned()),
                );
            }
            Event::WorkAccepted {
                lane,
                story,
                commit,
                ..
            } => {
                story.iter().for_each(|story| self.mark(story, true));
                let title = self.titles.get(lane).cloned().unwrap_or_default();
                let story = story.clone();
                let commit = commit.clone();
                self.checkpoints.push(Checkpoint {
                    at: record.at,
                    story,
                    title,
                    commit,
                    kept: true,
                });
            }
            Event::StoryDropped { story, .. } => {
                self.mark(story, false);
                let of_story = self
                    .checkpoints
                    .iter_mut()
                    .filter(|done| done.story.as_ref() == Some(story));
                of_story.for_each(|done| done.kept = false);
            }
            Event::OrderUndone {
                story: Some(story), ..
            } => {
                let is_done = self
                    .plan
                    .stories
                    .iter()
                    .any(|listed| listed.id == *story && listed.done);
                let latest = self
                    .checkpoints
                    .iter_mut()
                    .rfind(|done| done.story.as_ref() == Some(story));
                latest.into_iter().for_each(|done| done.kept = is_done);
            }
            Event::RunRewound { base, done, .. } => self.rewind(base, done),
            _ => {}
        }
    }

    fn chart(&mut self, chart: &Chart) {
        self.roadmap.clone_from(&chart.roadmap);
        self.replan(chart.plan.as_ref());
    }

    /// A roadmap's task file holds one PRD at a time, so the finished stories of earlier ones are kept.
    fn replan(&mut self, in_hand: Option<&Plan>) {
        let earlier =
            std::mem::replace(&mut self.plan, in_hand.cloned().unwrap_or_default()).stories;
        if self.roadmap.is_some() {
            let listed: HashSet<_> = self
                .plan
                .stories
                .iter()
                .map(|story| story.id.clone())
                .collect();
            let finished = earlier
                .into_iter()
                .filter(|story| story.done && !listed.contains(&story.id));
            self.plan.stories.splice(0..0, finished);
        }
    }

    fn mark(&mut self, id: &StoryId, done: bool) {
        if let Some(story) = self.plan.stories.iter_mut().find(|story| story.id == *id) {
            story.done = done;
        }
    }

    /// A rollback can itself be rolled back, so a checkpoint that was lost may return.
    fn rewind(&mut self, base: &Oid, done: &[StoryId]) {
        self.plan
            .stories
            .iter_mut()
            .for_each(|story| story.done = done.contains(&story.id));
        let tip = self
            .checkpoints
            .iter()
            .rposition(|checkpoint| checkpoint.commit == *base);
        let mut unplaced: Vec<_> = done.iter().collect();
        for (place, checkpoint) in self.checkpoints.iter_mut().enumerate().rev() {
            let is_later = tip.map_or(done.is_empty(), |tip| place > tip);
            checkpoint.kept = !is_later
                && match &checkpoint.story {
                    Some(story) => unplaced.extract_if(.., |id| *id == story).count() > 0,
                    None => checkpoint.kept || tip == Some(place),
                };
        }
    }
}

/// Whether the step that `event` ends went wrong.
fn is_failure(event: &Event) -> bool {
    match event {
        Event::TurnEnded {
            result: TurnResult::Reviewed(verdict),
            ..
        } => !verdict.pass,
        Event::TurnEnded { result, .. } => matches!(
            result,
            TurnResult::GaveUp { .. }
                | TurnResult::NoVerdict { .. }
                | TurnResult::Crashed { .. }
                | TurnResult::TimedOut
                | TurnResult::Cancelled
        ),
        Event::BaselineRan { gates, .. } | Event::GatesRan { gates, .. } => gates.failure.is_some(),
        Event::TestsAudited { bend, .. } => bend.is_some(),
        Event::CommitRefused { .. } => true,
        _ => false,
    }
}
