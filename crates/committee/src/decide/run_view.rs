//! What the committee knows of a run: the fold of its journal records.

mod fold;
mod recent;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::event::Launch;
use ralph_model::final_review::ReviewRound;
use ralph_model::goal::Goal;
use ralph_model::power::{Authority, Power};
use ralph_model::revisions::Revisions;
use ralph_model::settings::{CommitteeSettings, Gate, ResourceLimits, SandboxSettings};
use ralph_model::standing_guidance::StandingGuidance;
use ralph_model::status::Ending;
use ralph_model::subject::{ShownAttempt, VoteSubject};
use ralph_model::test_results::TestSummary;
use ralph_model::turn::{Step, Usage};
use ralph_model::verify::{CommandFailure, HoldReason};
use ralph_model::vote::Proposal;
use ralph_model::work::WorkItem;
use ralph_model::{AttemptId, LaneId, Oid, Record, RunId, StepId, StoryId, VoteId};
use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::plan_summary::PlanSummary;
use super::readings::ActivityHistory;
use crate::time::{Jump, after, doubled};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunView {
    pub run: RunId,
    /// The last record folded in.
    pub seq: u64,
    pub phase: RunPhase,
    pub settings: CommitteeSettings,
    /// What members are confined to, as the run's steps are.
    #[serde(default)]
    pub sandbox: Option<SandboxSettings>,
    #[serde(default)]
    pub resources: ResourceLimits,
    pub prompts: BTreeMap<String, String>,
    pub gates: Vec<Gate>,
    /// Patterns of the untracked files that members' clones get.
    #[serde(default)]
    pub copy: Vec<String>,
    #[serde(default)]
    pub guardrails: Vec<String>,
    #[serde(default)]
    pub guidance: StandingGuidance,
    /// The file with the stories or the task, and a planned project's documents.
    #[serde(default)]
    pub task_file: Option<PathBuf>,
    #[serde(default)]
    pub documents: Vec<PathBuf>,
    #[serde(rename = "outline")]
    pub plan: PlanSummary,
    /// The run's checkout. Only `watch` and `member` read it.
    pub dir: PathBuf,
    /// The user's checkout, which is not `dir` if the run has a worktree of its own. Only `member` reads it.
    #[serde(default)]
    pub project: Option<PathBuf>,
    /// The commit that the run started from.
    pub origin: Option<Oid>,
    /// The last checkpoint.
    pub base: Option<Oid>,
    pub lanes: BTreeMap<LaneId, LaneView>,
    /// The stories blocked since work was last accepted or the run resumed, with the reasons.
    pub blocked_in_a_row: Vec<(StoryId, String)>,
    /// Voted pauses since work was last accepted.
    pub fruitless_pauses: u32,
    /// When something last happened that calls for a new measurement.
    #[serde(rename = "stirred_at")]
    pub remeasure_at: Timestamp,
    pub usage: Usage,
    #[serde(default)]
    pub budget: Budget,
    pub worked: Duration,
    /// The latest events, a line each.
    pub recent: VecDeque<String>,
    /// What the subjects of votes are checked against.
    #[serde(default)]
    pub revisions: Revisions,
    /// The vote that the executor has been told cannot end for now.
    #[serde(default)]
    pub waiting_vote: Option<VoteId>,
    /// The round of the final review that the run waits for, and the record that began it.
    #[serde(default)]
    pub final_review: Option<(u64, ReviewRound)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunPhase {
    Running,
    /// Every agent has an outage.
    Waiting,
    Paused {
        by: Authority,
        reason: String,
        review_at: Option<Timestamp>,
    },
    Ending,
    Ended(Ending),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LaneView {
    /// What `tree` is on top of, in a lane beside the checkout.
    pub base: Option<Oid>,
    pub attempt: Option<AttemptView>,
    pub turn: Option<TurnView>,
    /// The work as it was last seen.
    pub tree: Option<Oid>,
    /// The latest agent's turn, which may be over.
    pub last_turn: Option<StepId>,
    #[serde(default)]
    pub last_turn_was_review: bool,
    pub last_failure: Option<CommandFailure>,
    /// What the tests did on the latest claim.
    #[serde(default)]
    pub tests: Option<Box<TestSummary>>,
    pub gate_failures_in_a_row: u32,
    pub crashes_in_a_row: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptView {
    pub id: AttemptId,
    pub subject: WorkItem,
    pub number: u32,
    /// The attempt's folder. Only `watch` and `member` read it.
    pub dir: PathBuf,
    pub hold: Option<Hold>,
}

/// Work that waits for a vote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    #[serde(rename = "doubt")]
    pub hold_reason: HoldReason,
    pub base: Oid,
    pub tree: Oid,
}

/// A running turn of an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnView {
    pub id: StepId,
    pub step: Step,
    #[serde(rename = "signs")]
    pub activity: ActivityHistory,
    pub repeat: Option<Repeat>,
    /// Whether an order to end the turn has been accepted.
    #[serde(rename = "doomed")]
    pub is_being_killed: bool,
}

/// One tool call that an agent has made many times in a row, with one result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repeat {
    pub call: String,
    pub times: u32,
    /// When the first of the calls was made.
    pub since: Timestamp,
    /// When the latest twenty calls began. Only a file changed after that shows progress.
    pub stretch_from: Timestamp,
    pub reported_at: Timestamp,
}

impl Repeat {
    /// Follows a jump of the clock. `since` stays, because the executor identifies these calls by it.
    pub fn shift(&mut self, jump: Jump) {
        jump.shift(&mut self.stretch_from);
        jump.shift(&mut self.reported_at);
    }
}

impl RunView {
    pub fn new(created: &Record, launch: &Launch) -> Self {
        let (task_file, documents) = match &launch.goal {
            Goal::Planned(goal) => (Some(&goal.workspace.tasks), goal.workspace.documents()),
            goal => (goal.file(), Vec::new()),
        };
        Self {
            run: created.run.clone(),
            seq: created.seq,
            phase: RunPhase::Running,
            settings: launch.settings.committee.clone(),
            sandbox: launch.settings.sandbox.clone(),
            resources: launch.settings.limits.resources(),
            prompts: launch.settings.prompts.clone(),
            gates: launch.settings.gates.clone(),
            copy: launch.settings.copy.clone(),
            guardrails: launch.settings.guardrails.clone(),
            guidance: StandingGuidance::default(),
            task_file: task_file.cloned(),
            documents,
            plan: PlanSummary::of(&launch.goal),
            dir: launch.project.clone(),
            project: Some(launch.project.clone()),
            origin: None,
            base: None,
            lanes: BTreeMap::new(),
            blocked_in_a_row: Vec::new(),
            fruitless_pauses: 0,
            remeasure_at: created.at,
            usage: Usage::default(),
            budget: Budget::new(&launch.settings.limits),
            worked: Duration::ZERO,
            recent: VecDeque::new(),
            revisions: Revisions::new(&launch.goal),
            waiting_vote: None,
            final_review: None,
        }
    }

    pub fn project(&self) -> &Path {
        self.project.as_ref().unwrap_or(&self.dir)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, RunPhase::Ended(_))
    }

    pub fn is_paused_by_operator(&self) -> bool {
        matches!(
            self.phase,
            RunPhase::Paused {
                by: Authority::Operator { .. },
                ..
            }
        )
    }

    /// Returns why there is nothing left to vote on, if the run is ending or has ended.
    pub fn why_over(&self) -> Option<&'static str> {
        matches!(self.phase, RunPhase::Ending | RunPhase::Ended(_)).then_some("the run has ended")
    }

    /// Returns why the committee may not change the run, if it may not.
    pub fn why_uncontrollable(&self) -> Option<&'static str> {
        let paused = "an operator has paused the run, and only `ralph resume` lifts that";
        self.why_over()
            .or(self.is_paused_by_operator().then_some(paused))
    }

    /// Returns why the run is not expected to make progress, if it is not.
    pub fn why_halted(&self) -> Option<&'static str> {
        self.why_over()
            .or(matches!(self.phase, RunPhase::Paused { .. }).then_some("the run is paused"))
    }

    pub fn attempts(&self) -> impl Iterator<Item = &AttemptView> {
        self.lanes.values().filter_map(|lane| lane.attempt.as_ref())
    }

    pub fn attempt(&self, id: AttemptId) -> Option<&AttemptView> {
        self.attempts().find(|attempt| attempt.id == id)
    }

    /// Returns the subject of a vote on `attempt` as it is now, or else on the run as a whole.
    pub fn subject(&self, attempt: Option<AttemptId>) -> VoteSubject {
        let mut subject = VoteSubject::at(self.seq);
        for (&lane_id, lane) in &self.lanes {
            if let Some(shown) = &lane.attempt
                && Some(shown.id) == attempt
            {
                subject.story = shown.subject.serves().cloned();
                subject.attempt = Some(ShownAttempt {
                    id: shown.id,
                    number: shown.number,
                    lane: lane_id,
                    tree: lane.tree.clone(),
                    held: false,
                });
            }
        }
        subject
    }

    /// Returns the subject of a vote on the run as a whole, which a new checkpoint changes.
    pub fn subject_at_checkpoint(&self) -> VoteSubject {
        VoteSubject {
            checkpoint: self.base.clone(),
            ..self.subject(None)
        }
    }

    /// Returns the turns that are expected to make progress.
    pub fn turns(&self) -> impl Iterator<Item = (&AttemptView, &TurnView)> {
        let lanes = self.lanes.values();
        let all = lanes.filter_map(|lane| lane.attempt.as_ref().zip(lane.turn.as_ref()));
        all.filter(|(_, turn)| !turn.is_being_killed && self.why_halted().is_none())
    }

    pub fn turn(&self, id: StepId) -> Option<&TurnView> {
        let mut turns = self.turns().map(|(_, turn)| turn);
        turns.find(|turn| turn.id == id)
    }

    pub fn turns_mut(&mut self) -> impl Iterator<Item = &mut TurnView> {
        self.lanes.values_mut().flat_map(|lane| &mut lane.turn)
    }

    /// Returns a pause that starts now.
    pub fn pause(&self, now: Timestamp) -> Power {
        let review_at = Some(self.review_time(now));
        Power::Pause { review_at }
    }

    /// Returns when a pause that starts now is reviewed. Each pause in a row that leads to nothing lasts longer.
    pub fn review_time(&self, now: Timestamp) -> Timestamp {
        let settings = &self.settings;
        let first = settings.stall.saturating_mul(3).min(settings.patrol_max);
        let span = doubled(first.max(Duration::from_secs(5)), self.fruitless_pauses);
        after(now, span)
    }

    /// Ends the hold that `proposal` decides, once the executor has the decision.
    pub fn release(&mut self, proposal: &Proposal) {
        for attempt in self.lanes.values_mut().flat_map(|lane| &mut lane.attempt) {
            attempt
                .hold
                .take_if(|_| proposal.decides_hold_of(attempt.id));
        }
    }
}
