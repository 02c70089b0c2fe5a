//! A working tree, and the one piece of work that goes on in it.

use std::path::PathBuf;

use jiff::Timestamp;
use ralph_model::test_results::TestSummary;
use ralph_model::train::{GatedTree, TrainProgress};
use ralph_model::turn::{Step, TurnResult};
use ralph_model::verify::RetryReason;
use ralph_model::work::WorkItem;
use ralph_model::{AttemptId, Event, LaneId, Oid, Record, Settings, StepId, StoryId};
use serde::{Deserialize, Serialize};

use super::stage::StageContext;
use super::{Attempts, Stage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    /// Beside the checkout, it is empty until the first attempt.
    pub dir: PathBuf,
    /// The commit that the lane's work is on top of. In the checkout, it is the tip of the branch.
    pub base: Oid,
    /// The files as last seen: a tree, or `base` itself until the lane's worktree is created.
    pub tree: Oid,
    pub worktree_state: WorktreeState,
    pub work: Option<Work>,
    pub step: Option<RunningStep>,
}

/// The files `tree`, on top of the commit `base`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub base: Oid,
    pub tree: Oid,
}

/// Whether a lane's folder holds its `base` and `tree`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorktreeState {
    /// There is no worktree.
    Absent,
    /// The worktree holds what earlier work left there.
    Stale,
    Ready,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningStep {
    pub id: StepId,
    pub step: Step,
    pub agent: Option<String>,
    pub since: Timestamp,
    /// How many notes its agent has written.
    pub notes: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub subject: WorkItem,
    /// The latest attempt.
    pub attempt: AttemptId,
    /// The tree that the attempt started from.
    pub start_tree: Oid,
    pub stage: Stage,
    /// Attempts that have ended with a setback.
    pub turns: u32,
    pub failures: u32,
    /// How many of those attempts only conflicted with another lane's work.
    pub conflicts: u32,
    /// How many of the latest turns changed nothing.
    pub idle: u32,
    pub setback: Option<RetryReason>,
    /// Whether the attempt's latest turn ended in an outage, so that the attempt does not count.
    pub met_outage: bool,
    /// How often a reviewer has died or the worktree was removed, since the last attempt that
    /// counted.
    pub losses: u32,
    /// The trees of the latest attempts that a gate has refused, unless they were undone.
    pub refused: Vec<Oid>,
    /// What the tests did on the latest claim.
    pub tests: Option<Box<TestSummary>>,
    /// The tree with which the attempt last passed the gates, other than on a guess.
    pub passed: Option<Box<GatedTree>>,
    pub attempts: Attempts,
    pub unheard: UnheardGuidance,
}

/// What the owner has said about the work since its latest turn began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum UnheardGuidance {
    None,
    /// It is for the next turn, and the reviewer gets it already.
    Later,
    /// The attempt is to start again.
    Now,
}

/// How many refused attempts later ones are compared with.
const REFUSED_KEPT: usize = 3;

impl Work {
    /// Work whose first attempt begins from `start_tree`.
    pub fn new(subject: WorkItem, attempt: AttemptId, start_tree: Oid) -> Self {
        Self {
            stage: Stage::first_of(&subject),
            subject,
            attempt,
            start_tree,
            turns: 0,
            failures: 0,
            conflicts: 0,
            idle: 0,
            setback: None,
            met_outage: false,
            losses: 0,
            refused: Vec::new(),
            tests: None,
            passed: None,
            attempts: Attempts::default(),
            unheard: UnheardGuidance::None,
        }
    }

    /// Whether the attempt is to start again for the owner's guidance. A vote on it, or its failure, comes first.
    pub fn must_restart(&self) -> bool {
        self.unheard == UnheardGuidance::Now
            && !matches!(
                self.stage,
                Stage::HoldDue { .. } | Stage::Held { .. } | Stage::Over(_)
            )
    }

    /// The number of the attempt in flight, or else of the next.
    pub fn number(&self) -> u32 {
        self.turns + 1
    }

    /// Whether the work changes files, unlike a query.
    pub fn has_tree(&self) -> bool {
        !matches!(self.subject, WorkItem::Query(_))
    }
}

impl Lane {
    pub fn new(dir: PathBuf, base: &Oid, tree: &Oid, worktree_state: WorktreeState) -> Self {
        Self {
            dir,
            base: base.clone(),
            tree: tree.clone(),
            worktree_state,
            work: None,
            step: None,
        }
    }

    pub fn change(&self) -> Change {
        Change {
            base: self.base.clone(),
            tree: self.tree.clone(),
        }
    }

    /// Folds in `record`. `tip` is the branch's commit before it.
    pub fn apply(&mut self, id: LaneId, record: &Record, settings: &Settings, tip: &Oid) {
        let event = &record.event;
        if event.ends_step(id) {
            self.step = None;
        }
        let is_checkout = id == LaneId::CHECKOUT;
        let is_ours = event.lane().is_none_or(|lane| lane == id);
        let edited_by_person = is_checkout
            && matches!(event, Event::CheckoutAdopted { base, tree, .. } if *base != self.base || *tree != self.tree);
        // The checkout also follows the whole run, and whichever lane's work is accepted.
        let is_shared = event.lane().is_none() || matches!(event, Event::WorkAccepted { .. });
        if event.lane() == Some(id) || (is_checkout && is_shared) {
            self.apply_to_files(event);
        }
        if is_ours {
            self.apply_to_work(id, record, tip);
            self.apply_to_stage(event, is_checkout, edited_by_person, settings);
        }
    }

    /// Updates `base` and `tree` to where the event leaves them. The match has no wildcard, since a
    /// new event that changed files unnoticed would have the wrong tree checked and committed.
    fn apply_to_files(&mut self, event: &Event) {
        let (base, tree) = match event {
            Event::WorkAccepted {
                commit: base, tree, ..
            }
            | Event::CheckoutAdopted { base, tree, .. }
            | Event::ProjectAmended { base, tree, .. }
            | Event::StoryDropped { base, tree, .. }
            | Event::WorktreeCreated { base, tree, .. }
            | Event::WorkRebased { base, tree, .. }
            | Event::RunRewound { base, tree, .. } => (base, tree),
            Event::TrainAdvanced { progress, .. } => match progress {
                TrainProgress::Placed { base, tree, .. } | TrainProgress::Left { base, tree } => {
                    (base, tree)
                }
                TrainProgress::Gated(gated) => (&self.base, &gated.tree),
                TrainProgress::Joined { .. } | TrainProgress::Conflicted { .. } => return,
            },
            Event::BaselineRan { tree, .. }
            | Event::WorkBlocked { tree, .. }
            | Event::GatesRan { tree, .. }
            | Event::AttemptSnapshotted { tree, .. }
            | Event::DraftRestored { tree, .. }
            | Event::WorkUndone { tree, .. } => (&self.base, tree),
            Event::RunCreated(_)
            | Event::RunPrepared { .. }
            | Event::RunConfigured { .. }
            | Event::PlanChanged { .. }
            | Event::PlanEdited(_)
            | Event::RunPaused { .. }
            | Event::RunResumed { .. }
            | Event::CheckoutReleased { .. }
            | Event::RunInterrupted
            | Event::RunCrashed
            | Event::ClockSetBack { .. }
            | Event::RunEnding(_)
            | Event::RunEnded(_)
            | Event::Notice { .. }
            | Event::ResumeSkipped {}
            | Event::FinishAdvanced { .. }
            | Event::AttemptBegun { .. }
            | Event::StepStarted { .. }
            | Event::TurnEnded { .. }
            | Event::TurnSpending { .. }
            | Event::StepDispatched { .. }
            | Event::TurnRepeating { .. }
            | Event::TurnNoted { .. }
            | Event::TestsAudited { .. }
            | Event::ReviewLost { .. }
            | Event::AttemptHeld { .. }
            | Event::CommitRefused { .. }
            | Event::CommitDeferred { .. }
            | Event::AttemptEnded { .. }
            | Event::RepairQueued { .. }
            | Event::WorktreeRemoved { .. }
            | Event::WorktreeRebuilt { .. }
            | Event::ApproachBuilt { .. }
            | Event::QueryAnswered { .. }
            | Event::HatEmitted { .. }
            | Event::HatTookNotes
            | Event::HatHandedOn { .. }
            | Event::HatPublished { .. }
            | Event::HooksRan { .. }
            | Event::PlanResponded { .. }
            | Event::PlanRead(_)
            | Event::PlanAdvanced { .. }
            | Event::AgentOut { .. }
            | Event::RunWaiting { .. }
            | Event::VoteClosed(_)
            | Event::VoteRequested { .. }
            | Event::VoteWaiting { .. }
            | Event::MemberOut { .. }
            | Event::OrderAccepted(_)
            | Event::OrderRefused { .. }
            | Event::OrderChecked { .. }
            | Event::OrderUndone { .. }
            | Event::OrderObeyed { .. }
            | Event::OrderFailed { .. }
            | Event::GuidanceGiven(_)
            | Event::GuidanceRemoved { .. }
            | Event::StoryAdded { .. }
            | Event::StorySplit { .. }
            | Event::StoryReopened { .. }
            | Event::FinalReviewBegun(_)
            | Event::FinalReviewEnded { .. }
            | Event::FinalReviewCancelled {}
            | Event::MemberBack { .. }
            | Event::MemberSpent { .. }
            | Event::PauseStuck { .. } => return,
        };
        self.base = base.clone();
        self.tree = tree.clone();
    }

    fn apply_to_work(&mut self, id: LaneId, record: &Record, tip: &Oid) {
        match &record.event {
            Event::AttemptBegun { subject, dir, .. } => {
                self.dir.clone_from(dir);
                self.begin(id, subject, AttemptId(record.seq), tip);
            }
            Event::StepStarted { step, agent, .. } => {
                // From here on there may be a worktree to remove.
                if *step == Step::Setup {
                    self.worktree_state = WorktreeState::Stale;
                }
                self.step = Some(RunningStep {
                    id: StepId(record.seq),
                    step: *step,
                    agent: agent.clone(),
                    since: record.at,
                    notes: 0,
                });
            }
            Event::GuidanceGiven(guidance) if guidance.is_owners() => {
                self.note_guidance(guidance.now, |story| guidance.is_for(story));
            }
            Event::GuidanceRemoved { .. } => self.note_guidance(false, |_| true),
            Event::TurnNoted { .. } => self.step.iter_mut().for_each(|step| step.notes += 1),
            Event::WorktreeCreated { tree, .. } => {
                self.worktree_state = WorktreeState::Ready;
                if let Some(work) = &mut self.work {
                    work.start_tree = tree.clone();
                }
            }
            Event::DraftRestored { tree, .. } if let Some(work) = &mut self.work => {
                work.start_tree = tree.clone();
            }
            Event::WorktreeRemoved { .. } => self.worktree_state = WorktreeState::Absent,
            Event::StoryDropped { story, .. } => {
                self.work
                    .take_if(|work| work.subject.story_id() == Some(story));
            }
            Event::GatesRan { gates, tree, .. } if let Some(work) = &mut self.work => {
                work.tests.clone_from(&gates.tests);
                work.passed = gates.failure.is_none().then(|| {
                    let (tree, gates) = (tree.clone(), gates.clone());
                    Box::new(GatedTree { tree, gates })
                });
                if gates.failure.is_some() && !work.refused.contains(tree) {
                    work.refused.insert(0, tree.clone());
                    work.refused.truncate(REFUSED_KEPT);
                }
            }
            // The next attempt starts afresh, or on another base, so it owes those trees nothing.
            Event::WorkUndone { .. } | Event::WorkRebased { .. }
                if let Some(work) = &mut self.work =>
            {
                work.refused.clear();
                work.tests
                    .take_if(|_| matches!(record.event, Event::WorkUndone { .. }));
            }
            event if event.ends_work(id) => self.work = None,
            _ => {}
        }
    }

    fn apply_to_stage(
        &mut self,
        event: &Event,
        in_checkout: bool,
        edited_by_person: bool,
        settings: &Settings,
    ) {
        let Some(work) = &mut self.work else { return };
        let changed = self.tree != work.start_tree;
        if let Event::TurnEnded { result, .. } = event {
            work.met_outage = matches!(result, TurnResult::Out(_));
        }
        if let Event::AttemptEnded {
            setback: Some(setback),
            failed,
            ..
        } = event
            && (*failed || !work.met_outage)
        {
            work.turns += 1;
            work.failures += u32::from(*failed);
            work.conflicts += u32::from(matches!(setback, RetryReason::Conflict { .. }));
            work.idle = if changed { 0 } else { work.idle + 1 };
            work.setback = Some(setback.clone());
            work.losses = 0;
            work.attempts.end(Some(setback.clone()), changed);
        } else if matches!(event, Event::AttemptEnded { .. }) {
            work.attempts.interrupt(changed);
        }
        work.attempts.apply(event, work.attempt);
        work.losses += u32::from(matches!(
            event,
            Event::ReviewLost { .. } | Event::WorktreeRebuilt { .. }
        ));
        let context = StageContext {
            subject: &work.subject,
            attempt: work.attempt,
            changed,
            edited_by_person,
            in_checkout,
            losses: work.losses,
            settings,
        };
        work.stage = std::mem::replace(&mut work.stage, Stage::Between).after(event, &context);
    }

    fn begin(&mut self, id: LaneId, subject: &WorkItem, attempt: AttemptId, tip: &Oid) {
        let earlier = self.work.take().filter(|work| work.subject.is(subject));
        if earlier.is_none() && id != LaneId::CHECKOUT {
            self.base = tip.clone();
            self.tree = tip.clone();
            if let WorkItem::Winner { entry, .. } = subject {
                self.base = entry.base.clone();
                self.tree = entry.tree.clone();
            }
            if self.worktree_state == WorktreeState::Ready {
                self.worktree_state = WorktreeState::Stale;
            }
        }
        let new = Work::new(subject.clone(), attempt, self.tree.clone());
        self.work = Some(match earlier {
            Some(earlier) => Work {
                subject: new.subject,
                attempt,
                start_tree: new.start_tree,
                stage: new.stage,
                met_outage: false,
                passed: None,
                unheard: UnheardGuidance::None,
                ..earlier
            },
            None => new,
        });
    }

    fn note_guidance(&mut self, now: bool, is_for: impl Fn(Option<&StoryId>) -> bool) {
        let Some(work) = &mut self.work else { return };
        let is_turn_to_come = matches!(work.stage, Stage::Restoring(_) | Stage::Working)
            && self.step.as_ref().is_none_or(|step| step.agent.is_none());
        // No agent takes another turn at a winner.
        let takes_turns = !matches!(work.subject, WorkItem::Winner { .. });
        if is_for(work.subject.serves()) && takes_turns && !is_turn_to_come {
            work.unheard = work.unheard.max(match now {
                true => UnheardGuidance::Now,
                false => UnheardGuidance::Later,
            });
        }
    }
}
