//! A run's state: the fold of its events.

mod attempts;
mod attention;
mod baseline;
mod crashes;
mod drafts;
mod final_review;
mod fold;
mod hooks;
mod lane;
mod needs;
mod order_effect;
mod orders;
mod origin;
mod outages;
mod remote_steps;
mod spent;
mod stage;
mod status;
mod train;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub use attempts::{Attempts, PastAttempt, split_summary};
use attention::{Attention, Block};
pub use baseline::{Baseline, RedState};
use crashes::Crashes;
use drafts::Drafts;
use final_review::FinalReview;
use hooks::Hooks;
use jiff::Timestamp;
pub use lane::{Change, Lane, UnheardGuidance, Work, WorktreeState};
pub use orders::{Orders, PendingOrder};
pub use origin::{GuardedPaths, InputFile, Origin, title_of};
pub use outages::{Outages, Waiting};
use ralph_model::event::{Dispute, Launch};
use ralph_model::power::Authority;
use ralph_model::standing_guidance::StandingGuidance;
use ralph_model::status::Ending;
use ralph_model::{LaneId, Oid, Record, RunId, Settings, VoteId};
pub use remote_steps::RemoteStep;
use remote_steps::RemoteSteps;
use serde::{Deserialize, Serialize};
pub use spent::Spent;
pub use stage::{ClaimedWork, Review, Stage};
use train::Train;
pub use train::{Ground, Standing};

use crate::workflow::Workflow;

/// Everything that is known of a run. Snapshots store it, and are remade when its shape changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub origin: Arc<Origin>,
    pub settings: Arc<Settings>,
    pub workflow: Workflow,
    pub lifecycle: Lifecycle,
    /// The run was done until an order took work from it. If that order is undone, it is done again.
    pub is_reopened: bool,
    pub ownership: CheckoutOwnership,
    pub dispute: Option<Dispute>,
    /// The order that was in progress when the dispute arose, and so was given without knowing of
    /// it.
    pub disputed_order: Option<VoteId>,
    pub baseline: Baseline,
    /// Whether a worktree has been made in which the gates can pass.
    pub worktrees_work: bool,
    pub lanes: BTreeMap<LaneId, Lane>,
    pub train: Train,
    pub remote_steps: RemoteSteps,
    pub outages: Outages,
    pub orders: Orders,
    pub hooks: Hooks,
    /// Instructions for repairs, which come before the next story.
    pub repairs: VecDeque<String>,
    pub failed_repairs: Vec<FailedRepair>,
    pub guidance: StandingGuidance,
    /// The attempts at blocked work, by its name, for when it is reopened.
    pub blocked_attempts: BTreeMap<String, Attempts>,
    pub drafts: Drafts,
    pub attention: Attention,
    pub final_review: FinalReview,
    pub spent: Spent,
    pub crashes: Crashes,
    /// The last record folded in, and its time.
    pub seq: u64,
    pub updated: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Lifecycle {
    Live,
    Paused {
        by: Authority,
        reason: String,
        review_at: Option<Timestamp>,
    },
    Ending(Ending),
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedRepair {
    pub instructions: String,
    pub reason: String,
    pub saved: Option<String>,
    pub block: Block,
}

/// Who may change the checkout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CheckoutOwnership {
    /// The run has not taken the checkout yet, or its worktree is gone.
    Unprepared,
    /// The run may change the checkout.
    Owned,
    /// A person may change the checkout. The run left it at `head` and `tree`.
    Released { head: Oid, tree: Oid },
}

impl Run {
    /// The run that `record` created.
    pub fn new(record: &Record, launch: &Launch) -> Self {
        let workflow = Workflow::new(&launch.goal, &launch.settings);
        Self {
            id: record.run.clone(),
            origin: Arc::new(Origin::new(record, launch)),
            settings: Arc::new(launch.settings.clone()),
            lifecycle: if launch.nothing_to_do {
                Lifecycle::Ending(workflow.ending())
            } else {
                Lifecycle::Live
            },
            workflow,
            is_reopened: false,
            ownership: CheckoutOwnership::Unprepared,
            dispute: None,
            disputed_order: None,
            baseline: Baseline::Due,
            worktrees_work: false,
            lanes: BTreeMap::new(),
            train: Train::default(),
            remote_steps: RemoteSteps::default(),
            outages: Outages::default(),
            orders: Orders::new(&launch.goal),
            hooks: Hooks::default(),
            repairs: VecDeque::new(),
            failed_repairs: Vec::new(),
            guidance: StandingGuidance::default(),
            blocked_attempts: BTreeMap::new(),
            drafts: Drafts::default(),
            attention: Attention::default(),
            final_review: FinalReview::new(launch),
            spent: Spent::default(),
            crashes: Crashes::default(),
            seq: record.seq,
            updated: record.at,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Ended(_))
    }

    /// Whether the run needs no driver until someone gives it an order.
    pub fn is_inactive(&self) -> bool {
        self.has_ended() && self.orders.is_empty()
    }

    /// A lane's files as last seen, if its folder should have them.
    pub fn tree_in(&self, id: LaneId) -> Option<&Oid> {
        let lane = self
            .lanes
            .get(&id)
            .filter(|lane| lane.worktree_state == WorktreeState::Ready)?;
        match &self.ownership {
            CheckoutOwnership::Released { tree, .. } if id == LaneId::CHECKOUT => Some(tree),
            _ => Some(&lane.tree),
        }
    }

    /// The lane `id`, if its folder does not hold its work yet.
    pub fn unready_lane(&self, id: LaneId) -> Option<&Lane> {
        self.lanes
            .get(&id)
            .filter(|lane| lane.worktree_state != WorktreeState::Ready)
    }

    /// The run's own lane, whose base is the tip of the branch: the last checkpoint, or a person's
    /// commit.
    pub fn checkout(&self) -> Option<&Lane> {
        self.lanes.get(&LaneId::CHECKOUT)
    }

    /// The work of every lane that has any.
    pub fn work(&self) -> impl Iterator<Item = (LaneId, &Work)> {
        self.lanes
            .iter()
            .filter_map(|(id, lane)| Some((*id, lane.work.as_ref()?)))
    }

    pub fn work_in(&self, lane: LaneId) -> Option<&Work> {
        self.lanes.get(&lane)?.work.as_ref()
    }
}
