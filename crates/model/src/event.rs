//! The journal's records. A run's state is the fold of its events.
//!
//! Events record what happened and what was decided, never what is to be worked out from them, so newer
//! code reads an old journal the same way.

mod scope;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::decision::Decision;
use crate::final_review::{DisputedProposal, ReviewRound};
use crate::finish::FinishProgress;
use crate::fleet::DispatchState;
use crate::goal::Goal;
use crate::guidance::Guidance;
use crate::hats::{HatEvent, PublishedEvent, Routing};
use crate::hooks::HookPoint;
use crate::notes::Note;
use crate::plan::{Plan, PlanEdit};
use crate::planning::{PlanProgress, PlanResponse, PlanSnapshot};
use crate::power::{Authority, Effect, Order, OrderCheck, Power};
use crate::query::{BuiltApproach, ExplorationQuestion, Query, QueryAnswer};
use crate::settings::RunOptions;
use crate::status::Ending;
use crate::train::TrainProgress;
use crate::turn::{Outage, QuotaUsage, Step, TurnResult, Usage};
use crate::verify::{CommandFailure, GateRun, HoldReason, RetryReason, Tampering};
use crate::vote::VoteWait;
use crate::work::{Draft, WorkItem};
use crate::{AttemptId, GuidanceId, LaneId, Member, Oid, RunId, Settings, StepId, StoryId, VoteId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The record's number, counted from 1 over all runs.
    pub seq: u64,
    pub at: Timestamp,
    pub run: RunId,
    /// How long the run has worked so far. Waits, pauses and downtime do not count.
    pub worked_ms: u64,
    pub event: Event,
}

/// Everything that a run starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The root of the project's checkout.
    pub project: PathBuf,
    pub branch: String,
    /// The name of what the run began on, and is finished onto by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The commit after which the branch has this work, with that of earlier runs which the base lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Oid>,
    pub options: RunOptions,
    pub settings: Settings,
    pub goal: Goal,
    pub warnings: Vec<String>,
    /// The plan is finished already, so the run ends without taking the checkout or making its branch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nothing_to_do: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<EarlierWork>,
}

/// The checkpoints that a run's branch has from earlier runs, and the trunk lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlierWork {
    /// The commit before the first of them.
    pub fork: Oid,
    /// Oldest first.
    pub runs: Vec<RunId>,
}

/// Someone else has changed the checkout, so the run takes it back only when a person says so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispute {
    /// What was found, and what a person can do.
    pub reason: String,
    /// The first of the files that may be either theirs or an agent's.
    pub files: Vec<String>,
}

/// Something that happened in a run. Its name in the journal and in `ralph events` is its `topic`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "topic", content = "data")]
pub enum Event {
    // The run as a whole.
    #[serde(rename = "run.created")]
    RunCreated(Box<Launch>),
    /// The branch is checked out in `dir` at `base`, and the run owns that checkout.
    #[serde(rename = "run.prepared")]
    RunPrepared { dir: PathBuf, base: Oid, tree: Oid },
    #[serde(rename = "run.baseline")]
    BaselineRan {
        gates: GateRun,
        tree: Oid,
        /// Whether they ran on another run's replayed work.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_replay: bool,
    },
    #[serde(rename = "run.configured")]
    RunConfigured { settings: Box<Settings> },
    /// The task file was read again, because a person or an agent changed it.
    #[serde(rename = "plan.changed")]
    PlanChanged { plan: Plan },
    /// Stands for [`Self::PlanChanged`] where an edit can express the change. Whatever handles one must handle both.
    #[serde(rename = "plan.edited")]
    PlanEdited(PlanEdit),
    /// The `story` that the plan has just gained is an agent's. A plan review may have put it before one that needs it.
    #[serde(rename = "story.added")]
    StoryAdded {
        story: StoryId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        needed_by: Option<StoryId>,
    },
    /// A plan review has split `story`. The first of the `parts` may have its id.
    #[serde(rename = "story.split")]
    StorySplit { story: StoryId, parts: Vec<StoryId> },
    #[serde(rename = "run.paused")]
    RunPaused {
        by: Authority,
        reason: String,
        review_at: Option<Timestamp>,
    },
    #[serde(rename = "run.resumed")]
    RunResumed { reopened: Vec<StoryId> },
    /// A `resume` found no work left, so the run stays as it ended.
    #[serde(rename = "resume.skipped")]
    ResumeSkipped {},
    /// The checkout is a person's from here on; this is how it was left.
    #[serde(rename = "run.released")]
    CheckoutReleased {
        head: Oid,
        tree: Oid,
        #[serde(skip_serializing_if = "Option::is_none")]
        dispute: Option<Dispute>,
    },
    /// The checkout is the run's again, and `changed` are the files that a person changed meanwhile.
    #[serde(rename = "run.adopted")]
    CheckoutAdopted {
        base: Oid,
        tree: Oid,
        changed: Vec<String>,
    },
    /// The executor went away. Every step that was running has ended.
    #[serde(rename = "run.interrupted")]
    RunInterrupted,
    /// The executor that went away had crashed, and this run's work may be why.
    #[serde(rename = "run.crashed")]
    RunCrashed,
    /// The wall clock went back by this much, and the times at which agents are tried again go with it.
    #[serde(rename = "run.clock-set-back")]
    ClockSetBack { by_ms: u64 },
    /// The run will end once its processes have gone and its checkout is released.
    #[serde(rename = "run.ending")]
    RunEnding(Ending),
    #[serde(rename = "run.ended")]
    RunEnded(Ending),
    /// Something that the operator should know, such as a repair to the checkout.
    #[serde(rename = "run.notice")]
    Notice { text: String },

    // One piece of work, from its first turn to its checkpoint.
    /// `number` counts from 1 for each subject; a turn that an outage or a crash cut short keeps its number.
    #[serde(rename = "attempt.begun")]
    AttemptBegun {
        lane: LaneId,
        subject: WorkItem,
        number: u32,
        dir: PathBuf,
    },
    /// `agent` is set for an agent's turn. The step is over at the next event that [ends it](Event::ends_step).
    #[serde(rename = "step.started")]
    StepStarted {
        lane: LaneId,
        step: Step,
        agent: Option<String>,
    },
    /// The step that is running in `lane` has reached a worker, has come back from one, or waits.
    #[serde(rename = "step.dispatched")]
    StepDispatched {
        lane: LaneId,
        dispatch: DispatchState,
    },
    #[serde(rename = "turn.ended")]
    TurnEnded {
        lane: LaneId,
        agent: String,
        result: TurnResult,
        usage: Usage,
        #[serde(rename = "allowance")]
        quota_usage: Option<QuotaUsage>,
    },
    /// What the turn that is running in `lane` has used so far. Its `turn.ended` has all of it.
    #[serde(rename = "turn.spending")]
    TurnSpending { lane: LaneId, usage: Usage },
    /// The agent has made one tool call, with one result, `times` times in a row.
    #[serde(rename = "turn.repeating")]
    TurnRepeating {
        lane: LaneId,
        turn: StepId,
        call: String,
        times: u32,
        since: Timestamp,
    },
    /// The agent in `lane` has written a note for the thought log. Its turn goes on.
    #[serde(rename = "turn.noted")]
    TurnNoted { lane: LaneId, note: Note },
    /// The checkout was put in order after a turn, and `tree` is the work so far.
    #[serde(rename = "attempt.settled")]
    AttemptSnapshotted {
        lane: LaneId,
        tree: Oid,
        marked_done: bool,
        #[serde(rename = "doubt")]
        hold_reason: Option<HoldReason>,
        /// Whether no audit, judge or reviewer is expected, so that a claim can join the merge train before its gates.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        needs_only_gates: bool,
    },
    #[serde(rename = "gates.ran")]
    GatesRan {
        lane: LaneId,
        gates: GateRun,
        tree: Oid,
        touches_tests: bool,
    },
    #[serde(rename = "tests.audited")]
    TestsAudited {
        lane: LaneId,
        #[serde(rename = "bend")]
        tampering: Option<Tampering>,
    },
    /// A reviewer died before it gave a verdict, or was `ordered` to be killed.
    #[serde(rename = "review.lost")]
    ReviewLost {
        lane: LaneId,
        reason: String,
        ordered: bool,
    },
    /// The attempt waits for a vote on rolling it back. The work is `tree`, on top of the commit `base`.
    #[serde(rename = "attempt.held")]
    AttemptHeld {
        lane: LaneId,
        attempt: AttemptId,
        #[serde(rename = "doubt")]
        hold_reason: HoldReason,
        base: Oid,
        tree: Oid,
    },
    #[serde(rename = "commit.refused")]
    CommitRefused {
        lane: LaneId,
        failure: CommandFailure,
    },
    /// The tree that would have been committed is not the one that was verified.
    #[serde(rename = "commit.deferred")]
    CommitDeferred { lane: LaneId, files: Vec<String> },
    /// The attempt is over, and its work goes on in the next. `failed` says whether it counts as a failure.
    #[serde(rename = "attempt.ended")]
    AttemptEnded {
        lane: LaneId,
        setback: Option<RetryReason>,
        failed: bool,
    },
    #[serde(rename = "work.accepted")]
    WorkAccepted {
        lane: LaneId,
        story: Option<StoryId>,
        commit: Oid,
        tree: Oid,
        empty: bool,
    },
    /// The lane's work was given up. It is under the ref `saved`, and the lane now holds `tree`.
    #[serde(rename = "work.blocked")]
    WorkBlocked {
        lane: LaneId,
        story: Option<StoryId>,
        reason: String,
        saved: Option<String>,
        tree: Oid,
    },
    /// The lane's work was taken back to the last checkpoint, and is under the ref `saved`.
    #[serde(rename = "work.undone")]
    WorkUndone {
        lane: LaneId,
        saved: Option<String>,
        tree: Oid,
    },
    /// The branch was moved from `from` to `base`. Of this run's stories, exactly `done` are on it.
    #[serde(rename = "run.rewound")]
    RunRewound {
        from: Oid,
        base: Oid,
        tree: Oid,
        done: Vec<StoryId>,
        saved: Option<String>,
        /// The commits that others made after the rollback's target, oldest first: `5be1f0a (Subject)`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        theirs: Vec<String>,
    },
    #[serde(rename = "story.dropped")]
    StoryDropped {
        story: StoryId,
        reason: String,
        base: Oid,
        tree: Oid,
        saved: Option<String>,
    },
    /// A person has answered the story, or has accepted its work. Its next attempt begins with `draft`.
    #[serde(rename = "story.reopened")]
    StoryReopened {
        story: StoryId,
        draft: Option<Draft>,
        /// The description for the commit of an accepted draft, which needs only to pass the gates.
        accepted: Option<String>,
    },
    /// The lane has the draft of a reopened story, but for the files in `conflicts`, or `is_lost` if git has not kept it.
    #[serde(rename = "draft.restored")]
    DraftRestored {
        lane: LaneId,
        tree: Oid,
        conflicts: Vec<String>,
        is_lost: bool,
    },
    #[serde(rename = "repair.queued")]
    RepairQueued { instructions: String },

    // Work beside the checkout.
    /// The lane's worktree is ready, with `tree` on top of the commit `base`.
    #[serde(rename = "lane.furnished")]
    WorktreeCreated { lane: LaneId, base: Oid, tree: Oid },
    /// The lane's worktree is gone. Work that was in it is under the ref `saved`.
    #[serde(rename = "lane.dismantled")]
    WorktreeRemoved { lane: LaneId, saved: Option<String> },
    /// Something else removed the lane's worktree. It is back, with the work as it was last seen.
    #[serde(rename = "lane.rebuilt")]
    WorktreeRebuilt { lane: LaneId },
    /// The lane's work was carried onto the tip of the branch, but for the files in `conflicts`.
    #[serde(rename = "work.rebased")]
    WorkRebased {
        lane: LaneId,
        base: Oid,
        tree: Oid,
        conflicts: Vec<String>,
        saved: Option<String>,
        /// Whether the lane has the same files as before, apart from Ralph's own.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_same_files: bool,
    },
    #[serde(rename = "train.advanced")]
    TrainAdvanced {
        lane: LaneId,
        progress: TrainProgress,
    },
    #[serde(rename = "approach.built")]
    ApproachBuilt {
        lane: LaneId,
        contest: ExplorationQuestion,
        entry: BuiltApproach,
    },
    #[serde(rename = "inquiry.answered")]
    QueryAnswered {
        lane: LaneId,
        #[serde(rename = "inquiry")]
        query: Query,
        answer: QueryAnswer,
    },
    /// Ralph wrote documents or changed the plan, for `story` if it names one, and committed that.
    #[serde(rename = "project.amended")]
    ProjectAmended {
        story: Option<StoryId>,
        summary: String,
        base: Oid,
        tree: Oid,
    },

    // Hats and hooks.
    /// A hat has emitted an event. No other hat gets it until the turn has passed its checks.
    #[serde(rename = "hat.emitted")]
    HatEmitted { hat: String, signal: HatEvent },
    /// A hat wrote to its scratchpad, or to the other notes that are no part of the work.
    #[serde(rename = "hat.took-notes")]
    HatTookNotes,
    /// A hat's turn has ended without a checkpoint: it has nothing to commit, or it skips the gates.
    #[serde(rename = "hat.handed-on")]
    HatHandedOn { lane: LaneId },
    /// A hat's event was routed. `ralph events` lists this under that event's own topic.
    #[serde(rename = "hat.published")]
    HatPublished {
        message: PublishedEvent,
        #[serde(rename = "fate")]
        routing: Routing,
    },
    #[serde(rename = "hooks.ran")]
    HooksRan {
        lane: LaneId,
        moment: HookPoint,
        blocker: Option<CommandFailure>,
    },

    // Planning.
    /// A person's response to the questions or the plan. It applies once the run has been resumed with it.
    #[serde(rename = "plan.responded")]
    PlanResponded { response: PlanResponse },
    /// The plan's files were read again, because Ralph or a person changed them.
    #[serde(rename = "plan.charted")]
    PlanRead(Box<PlanSnapshot>),
    #[serde(rename = "plan.advanced")]
    PlanAdvanced {
        #[serde(rename = "landmark")]
        progress: PlanProgress,
    },

    // Finishing another run.
    #[serde(rename = "finish.advanced")]
    FinishAdvanced { progress: FinishProgress },

    // Agents' availability.
    #[serde(rename = "agent.out")]
    AgentOut {
        agent: String,
        outage: Outage,
        retry_at: Timestamp,
    },
    /// Every agent is out. The wait is over at the next step.
    #[serde(rename = "run.waiting")]
    RunWaiting {
        reason: String,
        until: Timestamp,
        needs_person: bool,
        /// Whether it waits because `queue.daily` is reached, so that members must spend nothing either.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        day_spent: bool,
    },

    // Supervision.
    #[serde(rename = "vote.closed")]
    VoteClosed(Box<Decision>),
    /// The run asks for an action that needs a vote.
    #[serde(rename = "vote.requested")]
    VoteRequested { power: Power, reason: String },
    /// The vote that cannot end for now, or `None` once no vote waits any more.
    #[serde(rename = "vote.waiting")]
    VoteWaiting { wait: Option<VoteWait> },
    /// A member's agent needs a person, as for a login. The member votes by rule meanwhile.
    #[serde(rename = "member.out")]
    MemberOut {
        member: Member,
        agent: String,
        message: String,
    },
    /// That agent works again, or is about to be tried again.
    #[serde(rename = "member.back")]
    MemberBack { member: Member },
    #[serde(rename = "order.accepted")]
    OrderAccepted(Order),
    /// A person's order was refused on arrival.
    #[serde(rename = "order.refused")]
    OrderRefused {
        order: VoteId,
        power: Power,
        user: String,
        reason: String,
        why: String,
    },
    /// The current order can be carried out. Nothing has been changed for it yet.
    #[serde(rename = "order.checked")]
    OrderChecked {
        order: VoteId,
        clearance: OrderCheck,
    },
    /// The earlier `order` was taken back. If it had dropped a `story`, that is no longer dropped.
    #[serde(rename = "order.undone")]
    OrderUndone {
        order: VoteId,
        summary: String,
        story: Option<StoryId>,
    },
    #[serde(rename = "order.obeyed")]
    OrderObeyed { order: VoteId, effect: Effect },
    /// An accepted order could not be carried out.
    #[serde(rename = "order.failed")]
    OrderFailed { order: VoteId, why: String },
    #[serde(rename = "guidance.given")]
    GuidanceGiven(Guidance),
    #[serde(rename = "guidance.removed")]
    GuidanceRemoved { id: GuidanceId, by: Authority },
    /// No work is left. The run starts none, and does not end, until the members have read its branch.
    #[serde(rename = "final-review.begun")]
    FinalReviewBegun(ReviewRound),
    #[serde(rename = "final-review.ended")]
    FinalReviewEnded {
        /// The members whose agents have read the branch.
        readers: Vec<Member>,
        disputed: Vec<DisputedProposal>,
    },
    /// A person has moved the branch or reopened work, so the round is given up, and does not count.
    #[serde(rename = "final-review.cancelled")]
    FinalReviewCancelled {},
    #[serde(rename = "member.spent")]
    MemberSpent { member: Member, usage: Usage },
    /// Members can no longer review a voted pause, and rules do not lift it.
    #[serde(rename = "pause.stuck")]
    PauseStuck { reason: String },
}

impl Record {
    pub fn worked(&self) -> Duration {
        Duration::from_millis(self.worked_ms)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_whole_plan_and_an_edit_keep_their_own_topics() {
        let plan = json!({"name": null, "description": "", "branch": null, "stories": []});
        for stored in [
            json!({"topic": "plan.changed", "data": {"plan": plan}}),
            json!({"topic": "plan.edited", "data": {"removed": ["S1"]}}),
        ] {
            let event: Event = serde_json::from_str(&stored.to_string()).unwrap();
            assert_eq!(json!(event).to_string(), stored.to_string());
        }
        let damaged = json!({"topic": "plan.changed", "data": {"plan": {"stories": 7}}});
        assert!(serde_json::from_value::<Event>(damaged).is_err());
    }
}
