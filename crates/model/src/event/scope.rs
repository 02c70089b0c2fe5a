//! Which lane an event belongs to, and what it ends there.

use super::Event;
use crate::LaneId;

enum Scope {
    /// The run as a whole. Whatever goes on in the lanes is left alone.
    Run,
    /// The run as a whole, whose step in the checkout is over.
    Baseline,
    EveryLane(Ends),
    Lane(LaneId, Ends),
}

/// What is over in a lane after an event. Each includes those before it.
#[derive(PartialEq, PartialOrd)]
enum Ends {
    Nothing,
    Step,
    Attempt,
    Work,
}

impl Event {
    /// The lane that the event happened in, if it is about one.
    pub fn lane(&self) -> Option<LaneId> {
        match self.scope() {
            Scope::Lane(lane, _) => Some(lane),
            Scope::Run | Scope::Baseline | Scope::EveryLane(_) => None,
        }
    }

    /// Whether the step that was running in `lane`, if any, is over once this has happened.
    pub fn ends_step(&self, lane: LaneId) -> bool {
        self.ends(lane) >= Ends::Step
    }

    /// Whether the attempt in `lane`, if any, is over once this has happened.
    pub fn ends_attempt(&self, lane: LaneId) -> bool {
        self.ends(lane) >= Ends::Attempt
    }

    /// Whether `lane` is free for other work once this has happened.
    pub fn ends_work(&self, lane: LaneId) -> bool {
        self.ends(lane) >= Ends::Work
    }

    fn ends(&self, lane: LaneId) -> Ends {
        match self.scope() {
            Scope::EveryLane(ends) => ends,
            Scope::Lane(own, ends) if own == lane => ends,
            Scope::Baseline if lane == LaneId::CHECKOUT => Ends::Step,
            Scope::Run | Scope::Baseline | Scope::Lane(..) => Ends::Nothing,
        }
    }

    fn scope(&self) -> Scope {
        match self {
            Self::StepDispatched { lane, .. }
            | Self::TurnSpending { lane, .. }
            | Self::TurnRepeating { lane, .. }
            | Self::TurnNoted { lane, .. } => Scope::Lane(*lane, Ends::Nothing),
            Self::StepStarted { lane, .. }
            | Self::TurnEnded { lane, .. }
            | Self::AttemptSnapshotted { lane, .. }
            | Self::GatesRan { lane, .. }
            | Self::TestsAudited { lane, .. }
            | Self::ReviewLost { lane, .. }
            | Self::AttemptHeld { lane, .. }
            | Self::CommitRefused { lane, .. }
            | Self::CommitDeferred { lane, .. }
            | Self::WorkUndone { lane, .. }
            | Self::DraftRestored { lane, .. }
            | Self::WorktreeCreated { lane, .. }
            | Self::WorktreeRemoved { lane, .. }
            | Self::WorktreeRebuilt { lane }
            | Self::WorkRebased { lane, .. }
            | Self::TrainAdvanced { lane, .. }
            | Self::HooksRan { lane, .. } => Scope::Lane(*lane, Ends::Step),
            Self::AttemptBegun { lane, .. } | Self::AttemptEnded { lane, .. } => {
                Scope::Lane(*lane, Ends::Attempt)
            }
            Self::WorkAccepted { lane, .. }
            | Self::WorkBlocked { lane, .. }
            | Self::HatHandedOn { lane }
            | Self::ApproachBuilt { lane, .. }
            | Self::QueryAnswered { lane, .. } => Scope::Lane(*lane, Ends::Work),
            Self::RunInterrupted | Self::RunEnded(_) => Scope::EveryLane(Ends::Step),
            Self::RunRewound { .. } => Scope::EveryLane(Ends::Work),
            Self::BaselineRan { .. } => Scope::Baseline,
            Self::RunCreated(_)
            | Self::RunPrepared { .. }
            | Self::RunConfigured { .. }
            | Self::PlanChanged { .. }
            | Self::PlanEdited(_)
            | Self::RunPaused { .. }
            | Self::RunResumed { .. }
            | Self::CheckoutReleased { .. }
            | Self::CheckoutAdopted { .. }
            | Self::RunCrashed
            | Self::ClockSetBack { .. }
            | Self::RunEnding(_)
            | Self::Notice { .. }
            | Self::ResumeSkipped {}
            | Self::FinishAdvanced { .. }
            | Self::StoryDropped { .. }
            | Self::RepairQueued { .. }
            | Self::ProjectAmended { .. }
            | Self::HatEmitted { .. }
            | Self::HatTookNotes
            | Self::HatPublished { .. }
            | Self::PlanResponded { .. }
            | Self::PlanRead(_)
            | Self::PlanAdvanced { .. }
            | Self::AgentOut { .. }
            | Self::RunWaiting { .. }
            | Self::VoteClosed(_)
            | Self::VoteRequested { .. }
            | Self::VoteWaiting { .. }
            | Self::MemberOut { .. }
            | Self::OrderAccepted(_)
            | Self::OrderRefused { .. }
            | Self::OrderChecked { .. }
            | Self::OrderUndone { .. }
            | Self::OrderObeyed { .. }
            | Self::OrderFailed { .. }
            | Self::GuidanceGiven(_)
            | Self::GuidanceRemoved { .. }
            | Self::StoryAdded { .. }
            | Self::StorySplit { .. }
            | Self::StoryReopened { .. }
            | Self::FinalReviewBegun(_)
            | Self::FinalReviewEnded { .. }
            | Self::FinalReviewCancelled {}
            | Self::MemberBack { .. }
            | Self::MemberSpent { .. }
            | Self::PauseStuck { .. } => Scope::Run,
        }
    }
}
