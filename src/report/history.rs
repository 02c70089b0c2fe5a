//! The fold of a run's records into steps, waits and checkpoints.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use ralph_model::accounts::Account;
use ralph_model::goal::Goal;
use ralph_model::plan::Plan;
use ralph_model::planning::{PlanSnapshot, PlanningStart, Roadmap};
use ralph_model::status::RunState;
use ralph_model::test_results::TestSummary;
use ralph_model::turn::{Outage, OutageKind, Step, TurnResult, Usage};
use ralph_model::verify::Tampering;
use ralph_model::{Event, LaneId, Member, Oid, Record, RunId, Settings, StepId, StoryId, text};
use serde::Serialize;

use super::Lanes;
use super::claims::{Claims, Evidence};
use super::diffs::Diffs;
use super::test_history::TestHistory;

#[derive(Default)]
pub struct RunHistory {
    /// The last record that has been applied.
    pub seq: u64,
    /// The plan, with each story marked done or not as of `seq`.
    pub plan: Plan,
    pub roadmap: Option<Roadmap>,
    pub steps: Vec<TimedStep>,
    pub waits: Vec<TimedWait>,
    pub checkpoints: Vec<DoneWork>,
    pub test_changes: Vec<TestChange>,
    pub tests: TestHistory,
    pub claims: Claims,
    pub diffs: Diffs,
    pub notices: Vec<TimedNotice>,
    pub member_costs: Vec<(Timestamp, Usage)>,
    /// The indices in `member_costs` of each member's turns.
    pub member_turns: BTreeMap<Member, Vec<usize>>,
    /// Every account that the run has used, since a resume may change them.
    pub accounts: Vec<Account>,
    pub lanes: Lanes,
    /// The runs before this one whose checkpoints are on its branch.
    pub earlier_runs: Vec<RunId>,
    /// The last commit of the run's own. What a person commits on top of it meets no gate.
    pub checked_tip: Option<Oid>,
    /// The commit that the latest rollback was to go back to.
    rollback_target: Option<Oid>,
    /// The agents of which a notice has said that they need a person.
    logged_out: HashSet<String>,
    agent_stories: HashSet<StoryId>,
    /// The stories whose accepted work has yet to be put back into a lane.
    accepted_by_hand: HashSet<StoryId>,
    last_at: Timestamp,
    /// The index in `steps` of each lane's running step.
    running: BTreeMap<LaneId, usize>,
    /// The indices in `test_changes` of each lane's pending changes.
    pending_changes: BTreeMap<LaneId, Vec<usize>>,
}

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
    /// Such as `reviewer` or `worker (qa)`, for the kinds of step that agents take.
    pub role: Option<String>,
    pub failed: bool,
    /// The run's working time when the step started.
    #[serde(skip)]
    started_ms: u64,
    #[serde(skip)]
    ended_ms: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct TimedWait {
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
pub struct DoneWork {
    pub at: Timestamp,
    pub story: Option<StoryId>,
    pub title: String,
    pub commit: Oid,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub added_by_agent: bool,
    /// What the tests did, compared with the checkpoint before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<Box<TestSummary>>,
    #[serde(flatten)]
    pub evidence: Evidence,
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
    #[serde(rename = "suspicion")]
    pub tampering: Option<Tampering>,
    #[serde(flatten)]
    pub state: ChangeState,
    /// The checkpoint that it went into, which may leave the branch and return.
    #[serde(skip)]
    checkpoint: Option<Oid>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "fate", content = "commit", rename_all = "lowercase")]
pub enum ChangeState {
    Pending,
    Committed(Oid),
    Undone,
}

#[derive(Debug, Serialize)]
pub struct TimedNotice {
    pub at: Timestamp,
    pub text: String,
}

impl TimedStep {
    /// Returns the length without pauses. A running step lasts until `now_ms` of working time.
    pub fn worked_ms(&self, now_ms: u64) -> u64 {
        let ended_ms = self.ended_ms.unwrap_or(now_ms);
        ended_ms.saturating_sub(self.started_ms)
    }
}

impl RunHistory {
    /// Applies the next record, and returns the story that it is about.
    pub fn apply(&mut self, record: &Record) -> Option<StoryId> {
        let story = self.lanes.observe(&record.event);
        self.time_steps(record, story.as_ref());
        self.time_waits(record);
        self.follow_tests(record, story.as_ref());
        self.tests.apply(record);
        self.claims.apply(record, story.as_ref());
        self.diffs.apply(record, story.as_ref());
        self.follow_work(record);
        match &record.event {
            Event::RunCreated(launch) => {
                self.add_accounts(&launch.settings);
                self.earlier_runs
                    .extend(launch.earlier.iter().flat_map(|it| it.runs.clone()));
            }
            Event::OrderChecked { clearance, .. } => {
                self.rollback_target.clone_from(&clearance.target)
            }
            Event::AgentOut {
                agent,
                outage:
                    Outage {
                        kind: OutageKind::NeedsPerson,
                        message,
                    },
                ..
            }
            | Event::MemberOut { agent, message, .. }
                if self.logged_out.insert(agent.clone()) =>
            {
                let text = format!("{agent} needed a person: {message}");
                self.notices.push(TimedNotice {
                    at: record.at,
                    text,
                });
            }
            Event::RunConfigured { settings } => self.add_accounts(settings),
            Event::TurnSpending { lane, usage } if let Some(&index) = self.running.get(lane) => {
                self.steps[index].usage = *usage;
            }
            Event::MemberSpent { member, usage } => {
                let turns = self.member_turns.entry(*member).or_default();
                turns.push(self.member_costs.len());
                self.member_costs.push((record.at, *usage));
            }
            Event::StoryDropped { .. } | Event::OrderUndone { .. } | Event::RunRewound { .. } => {
                self.follow_kept_checkpoints();
            }
            Event::Notice { text } => self.notices.push(TimedNotice {
                at: record.at,
                text: text.clone(),
            }),
            _ => {}
        }
        if let Event::WorkAccepted { commit: tip, .. }
        | Event::ProjectAmended { base: tip, .. }
        | Event::StoryDropped { base: tip, .. }
        | Event::RunRewound { base: tip, .. } = &record.event
        {
            self.checked_tip = Some(tip.clone());
        }
        self.seq = record.seq;
        self.last_at = record.at;
        story
    }

    /// Passes on which checkpoints are on the branch, once that may have changed.
    fn follow_kept_checkpoints(&mut self) {
        let kept = self.checkpoints.iter().filter(|done| done.kept);
        let kept: HashSet<_> = kept.map(|done| &done.commit).collect();
        self.diffs.mark_checkpoints(|commit| kept.contains(commit));
        for change in &mut self.test_changes {
            change.state = match &change.checkpoint {
                Some(commit) if kept.contains(commit) => ChangeState::Committed(commit.clone()),
                Some(_) => ChangeState::Undone,
                None => continue,
            };
        }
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
                needs_person: true,
                ..
            } => Some((WaitKind::Person, reason.clone())),
            Event::RunWaiting { reason, .. } => Some((WaitKind::Agent, reason.clone())),
            Event::RunPaused { by, reason, .. } if reason.is_empty() => {
                Some((WaitKind::Pause, format!("by {by}")))
            }
            Event::RunPaused { by, reason, .. } => {
                Some((WaitKind::Pause, format!("by {by}: {reason}")))
            }
            Event::RunEnded(ending) if ending.state != RunState::Done => {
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
        self.waits.extend(next.map(|(kind, reason)| TimedWait {
            kind,
            from,
            to,
            reason,
        }));
    }

    fn follow_tests(&mut self, record: &Record, story: Option<&StoryId>) {
        let (lane, state) = match &record.event {
            Event::TestsAudited { lane, tampering } => {
                let pending = self.pending_changes.entry(*lane).or_default();
                pending.push(self.test_changes.len());
                return self.test_changes.push(TestChange {
                    at: record.at,
                    story: story.cloned(),
                    tampering: tampering.clone(),
                    state: ChangeState::Pending,
                    checkpoint: None,
                });
            }
            // The work that a person has accepted brings its changes back, with no new audit.
            Event::StoryReopened {
                story,
                accepted: Some(_),
                ..
            } => {
                self.accepted_by_hand.insert(story.clone());
                return;
            }
            Event::DraftRestored { lane, .. }
                if story.is_some_and(|it| self.accepted_by_hand.remove(it)) =>
            {
                let is_held = |it: &TestChange| {
                    it.story.as_ref() == story
                        && it.tampering.as_ref().is_some_and(Tampering::is_suspect)
                };
                let held = self.test_changes.iter().rposition(is_held);
                return self.pending_changes.entry(*lane).or_default().extend(held);
            }
            Event::WorkAccepted { lane, commit, .. } => {
                (Some(*lane), ChangeState::Committed(commit.clone()))
            }
            Event::WorkBlocked { lane, .. }
            | Event::WorkUndone { lane, .. }
            | Event::WorktreeRemoved { lane, .. } => (Some(*lane), ChangeState::Undone),
            Event::RunRewound { .. } => (None, ChangeState::Undone),
            _ => return,
        };
        let is_affected = |other: &LaneId, _: &mut _| lane.is_none_or(|lane| lane == *other);
        for (_, indices) in self.pending_changes.extract_if(.., is_affected) {
            for index in indices {
                let change = &mut self.test_changes[index];
                change.state = state.clone();
                if let ChangeState::Committed(commit) = &state {
                    change.checkpoint = Some(commit.clone());
                }
            }
        }
    }

    fn follow_work(&mut self, record: &Record) {
        match &record.event {
            Event::RunCreated(launch) => match &launch.goal {
                Goal::Stories { plan, .. } => self.plan = plan.clone(),
                Goal::Planned(planned) if let PlanningStart::Roadmap(snapshot) = &planned.start => {
                    self.load_plan(snapshot)
                }
                _ => {}
            },
            Event::PlanRead(snapshot) => self.load_plan(snapshot),
            Event::PlanChanged { plan } => self.replan(Some(plan)),
            Event::StoryAdded { story, .. } => _ = self.agent_stories.insert(story.clone()),
            Event::StorySplit { story, parts } if self.agent_stories.contains(story) => {
                self.agent_stories.extend(parts.iter().cloned());
            }
            Event::PlanEdited(edit) => self.plan.edit(edit),
            Event::WorkAccepted {
                lane,
                story,
                commit,
                ..
            } => {
                story.iter().for_each(|story| self.mark(story, true));
                self.checkpoints.push(DoneWork {
                    at: record.at,
                    story: story.clone(),
                    title: self.lanes.title(*lane).unwrap_or_default(),
                    commit: commit.clone(),
                    added_by_agent: story
                        .as_ref()
                        .is_some_and(|it| self.agent_stories.contains(it)),
                    tests: self.tests.take_claim(*lane),
                    evidence: self.claims.take(*lane),
                    kept: true,
                });
            }
            Event::StoryDropped { story, .. } => {
                self.mark(story, false);
                self.checkpoints_of(story)
                    .for_each(|done| done.kept = false);
            }
            Event::OrderUndone {
                story: Some(story), ..
            } => {
                let mut stories = self.plan.stories.iter();
                let is_done = stories.any(|listed| listed.id == *story && listed.done);
                if let Some(latest) = self.checkpoints_of(story).last() {
                    latest.kept = is_done;
                }
            }
            Event::RunRewound { base, done, .. } => self.rewind(base, done),
            _ => {}
        }
    }

    fn checkpoints_of(&mut self, story: &StoryId) -> impl Iterator<Item = &mut DoneWork> {
        let all = self.checkpoints.iter_mut();
        all.filter(move |done| done.story.as_ref() == Some(story))
    }

    fn load_plan(&mut self, snapshot: &PlanSnapshot) {
        self.roadmap.clone_from(&snapshot.roadmap);
        self.replan(snapshot.plan.as_ref());
    }

    /// A roadmap's task file holds one PRD at a time, so the finished stories of earlier ones are kept.
    fn replan(&mut self, current: Option<&Plan>) {
        let current = current.cloned().unwrap_or_default();
        let mut earlier = std::mem::replace(&mut self.plan, current).stories;
        if self.roadmap.is_some() {
            let listed: HashSet<_> = self.plan.stories.iter().map(|story| &story.id).collect();
            earlier.retain(|story| story.done && !listed.contains(&story.id));
            self.plan.stories.splice(0..0, earlier);
        }
    }

    fn mark(&mut self, id: &StoryId, done: bool) {
        if let Some(story) = self.plan.stories.iter_mut().find(|story| story.id == *id) {
            story.done = done;
        }
    }

    /// A rollback can itself be rolled back, so a checkpoint that was lost may return.
    fn rewind(&mut self, base: &Oid, done: &[StoryId]) {
        for story in &mut self.plan.stories {
            story.done = done.contains(&story.id);
        }
        let place_of = |commit: &Oid| self.checkpoints.iter().rposition(|it| it.commit == *commit);
        // Beside a person's commits, a rollback reverts, and so ends at a new commit.
        let tip = place_of(base).or_else(|| place_of(self.rollback_target.as_ref()?));
        let mut unmatched: Vec<_> = done.iter().collect();
        for (index, checkpoint) in self.checkpoints.iter_mut().enumerate().rev() {
            let is_later = tip.map_or(done.is_empty(), |tip| index > tip);
            checkpoint.kept = !is_later
                && match &checkpoint.story {
                    Some(story) => unmatched.extract_if(.., |id| *id == story).count() > 0,
                    None => checkpoint.kept || tip == Some(index),
                };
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
        Event::TestsAudited { tampering, .. } => {
            tampering.as_ref().is_some_and(Tampering::is_suspect)
        }
        Event::CommitRefused { .. } => true,
        _ => false,
    }
}
