//! The jobs that a run can start, as plain data. The module `jobs` runs them.

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use ralph_model::hooks::HookPoint;
use ralph_model::settings::AgentSpec;
use ralph_model::status::Ending;
use ralph_model::train::GatedTree;
use ralph_model::turn::Step;
use ralph_model::verify::{CommandFailure, RetryReason, Symptom};
use ralph_model::work::{Draft, WorkItem};
use ralph_model::{AttemptId, LaneId, Oid, StoryId};

use super::{PromptContext, ReviewContext, Rule, wait};
use crate::run::{Change, Ground, Lane, RemoteStep, Run, Stage};
use crate::workflow::{Amendment, FinishStep};

/// Where a job runs. A slot holds one job at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// The run as a whole. Nothing else is started until its job is over.
    Run,
    Lane(LaneId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// Take the checkout, on the run's branch.
    Prepare,
    /// Note how the checkout is left for a person. `own` is the story being worked on.
    Release {
        own: Option<StoryId>,
        /// Whether a worktree of the run's own is then removed.
        vacate: bool,
    },
    /// Take the checkout back, with what a person has done since it was left at `head` and `tree`.
    Adopt {
        head: Oid,
        tree: Oid,
        consent: Consent,
    },
    /// Find out whether anyone changed the checkout while the executor was down.
    Recover,
    /// Read the configuration as the operator has left it.
    Configure,
    /// Read the configuration, unless an agent has changed it.
    Reload,
    /// Find out, changing nothing, whether the run's current order can be carried out.
    CheckOrder(Arc<Run>),
    /// Take work off the branch or put it back, as the run's current order says.
    RewriteHistory(Arc<Run>),

    /// Write documents or change the plan, and commit that.
    Amend(Amendment),
    /// Replay another run's work, or deliver it.
    Finish(FinishStep),

    Hooks(HookContext),
    /// Run the gates without any work.
    Baseline {
        before_any_turn: bool,
    },
    /// Make the lane's worktree if it is `absent`, and put its work there.
    CreateWorktree {
        work: Change,
        absent: bool,
        /// Whether the gates are then tried in it, before any turn relies on them.
        trial: Option<Trial>,
    },
    /// Save the lane's work, and remove its worktree.
    RemoveWorktree,
    /// Run an agent's turn, which changes files or answers a query.
    Turn {
        agent: AgentSpec,
        work: Assignment,
        prompt_context: PromptContext,
    },
    /// End a turn on a worker that no job follows, and fetch its work so far.
    Recall(Box<RemoteStep>),
    /// Repair the lane's folder after a turn, and record its tree.
    Snapshot(Assignment),
    /// Run the gates on the work.
    Verify(Assignment),
    /// Check whether the work has tampered with the tests.
    Audit(Assignment),
    Review {
        agent: AgentSpec,
        work: Assignment,
        review_context: ReviewContext,
    },
    Commit {
        work: Assignment,
        commit_context: CommitContext,
    },
    /// Put the lane's own work on top of what is ahead of it in the merge train.
    Place(Change, Ground),
    /// Run the gates on work that is on a guess.
    VerifyGuess(Assignment),
    /// Rebase the work at the front of the train onto the tip of the branch.
    Rebase(Landing),
    /// Take the lane off its guess, back to this work.
    LeaveTrain(Change),
    /// Save an approach for its judges.
    SaveApproach {
        work: Assignment,
        green: bool,
        report: String,
    },
    /// Save the lane's work and go back to the last checkpoint.
    Undo {
        work: Assignment,
        setback: Option<RetryReason>,
        failed: bool,
    },
    /// Save the lane's work, and put a reopened story's draft in its place.
    Restore {
        work: Assignment,
        draft: Draft,
    },
    /// Save the lane's work, go back to the last checkpoint, and give the work up.
    Block {
        work: Assignment,
        reason: String,
    },
}

/// When the gates are tried in a run's first worktree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trial {
    /// They may be red in the checkout too, so a failure only calls for another trial.
    BesideBaseline,
    AfterGreenBaseline,
}

/// Whether a person has asked for the checkout to be taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    /// A wait is over, or a vote has passed. Someone may still be at work there.
    None,
    Given,
    /// After a pause for changes that may be either theirs or an agent's.
    AfterDispute,
}

/// The attempt that a job belongs to.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub subject: WorkItem,
    pub attempt: AttemptId,
    pub number: u32,
    /// The work so far is `tree`, on top of the commit `base`.
    pub base: Oid,
    pub tree: Oid,
    /// The trees that hats have handed on since `base`, unchecked. Their tests count like committed
    /// ones.
    pub handed_on: Vec<Oid>,
    /// The trees of the latest attempts that a gate has refused.
    pub refused: Vec<Oid>,
}

/// Work at the front of the merge train.
#[derive(Clone, Debug, PartialEq)]
pub struct Landing {
    /// What the lane holds, which may be on a guess.
    pub work: Assignment,
    pub own: Change,
    /// What the gates have made of the work so far. They are not run again on the same files.
    pub known: Vec<GatedTree>,
    /// Whether the work is past its audit and its review.
    pub is_checked: bool,
}

/// What a commit needs to know of the checks that came before it.
#[derive(Clone, Debug, PartialEq)]
pub struct CommitContext {
    /// What the agents say of the whole change.
    pub summary: String,
    /// Whether the work has been verified again because its tree changed at the commit.
    pub deferred: bool,
    /// How a hook refused the attempt before this one.
    pub refused_before: Option<Symptom>,
    pub is_last_attempt: bool,
}

impl CommitContext {
    /// Whether the agent has been shown this `refusal` already, or has no attempt left for it.
    pub fn is_last_chance(&self, refusal: &CommandFailure) -> bool {
        self.is_last_attempt || self.refused_before == refusal.symptom
    }
}

/// The input of lifecycle hooks.
#[derive(Clone, Debug, PartialEq)]
pub struct HookContext {
    pub moment: HookPoint,
    /// The working turn that is about to be taken, or else the last that was.
    pub iteration: u32,
    pub hat: Option<String>,
    pub ending: Option<Ending>,
}

/// What a pause does to a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// An agent or the gates, which a pause freezes.
    Process(Step),
    /// An audit, a commit or another change to the checkout. It must not be seen half done, so a
    /// pause ends it.
    Git,
}

impl Job {
    /// The step that the job is recorded as, and the agent that takes it.
    pub fn step(&self) -> Option<(Step, Option<&AgentSpec>)> {
        match self {
            Self::Hooks(_) => Some((Step::Hook, None)),
            Self::Baseline { .. } => Some((Step::Baseline, None)),
            Self::CreateWorktree { absent: true, .. }
            | Self::CreateWorktree { trial: Some(_), .. } => Some((Step::Setup, None)),
            Self::Turn { agent, work, .. } => Some((working_step(&work.subject), Some(agent))),
            Self::Verify(_) | Self::VerifyGuess(_) => Some((Step::Gates, None)),
            Self::Audit(_) => Some((Step::Audit, None)),
            Self::Review { agent, .. } => Some((Step::Review, Some(agent))),
            Self::Commit { .. } => Some((Step::Commit, None)),
            _ => None,
        }
    }

    pub fn kind(&self) -> JobKind {
        match self.step() {
            Some((Step::Audit | Step::Commit, _)) | None => JobKind::Git,
            Some((step, _)) => JobKind::Process(step),
        }
    }
}

/// The latest attempt in `lane`.
pub fn assignment(run: &Run, lane: LaneId) -> Rule<Assignment> {
    let Some(Lane {
        base,
        tree,
        work: Some(work),
        ..
    }) = run.lanes.get(&lane)
    else {
        return wait();
    };
    Continue(Assignment {
        subject: work.subject.clone(),
        attempt: work.attempt,
        number: work.number(),
        base: base.clone(),
        tree: tree.clone(),
        handed_on: run.workflow.handed_on(),
        refused: work.refused.clone(),
    })
}

/// The job that recalls the turn in `lane`, if that is out on a worker and no job follows it.
pub fn recall(run: &Run, lane: LaneId) -> Option<Job> {
    let is_working = run
        .work_in(lane)
        .is_some_and(|it| it.stage == Stage::Working && it.has_tree());
    let turn = run
        .remote_steps
        .interrupted_turn(lane)
        .filter(|_| is_working && run.unready_lane(lane).is_none())?;
    Some(Job::Recall(Box::new(turn.clone())))
}

/// The step in which an agent works on `subject`.
pub fn working_step(subject: &WorkItem) -> Step {
    match subject {
        WorkItem::Query(query) => query.step(),
        WorkItem::Approach { .. } => Step::Explore,
        WorkItem::Hat(_) => Step::Hat,
        _ => Step::Implement,
    }
}
