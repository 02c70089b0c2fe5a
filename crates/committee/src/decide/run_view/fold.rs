//! How each journal record changes the view.

use jiff::Timestamp;
use ralph_model::final_review::ReviewRound;
use ralph_model::power::{Authority, Order};
use ralph_model::turn::{Step, TurnResult};
use ralph_model::{AttemptId, Event, LaneId, Oid, Record, Settings, StepId, StoryId, text};

use super::recent::describe;
use super::{AttemptView, Hold, LaneView, Repeat, RunPhase, RunView, TurnView};
use crate::decide::plan_summary::{Growth, StoryStatus};
use crate::decide::readings::ActivityHistory;

const RECENT_EVENTS: usize = 20;

impl RunView {
    /// Applies `record`. Waits count from `now`, since the clock may have jumped since the record was stamped.
    pub fn fold(&mut self, record: &Record, now: Timestamp) {
        self.seq = record.seq;
        self.worked = record.worked();
        self.revisions.apply(record);
        self.guidance.apply(record);
        for (&id, lane) in &mut self.lanes {
            lane.turn.take_if(|_| record.event.ends_step(id));
            lane.attempt.take_if(|_| record.event.ends_attempt(id));
        }
        self.budget.fold(&record.event, &mut self.usage);
        self.fold_event(&record.event, now);
        self.recent.extend(describe(record));
        self.recent
            .drain(..self.recent.len().saturating_sub(RECENT_EVENTS));
    }

    /// Every event is named here, so that a new one does not compile until someone decides what it means.
    fn fold_event(&mut self, event: &Event, now: Timestamp) {
        match event {
            Event::RunConfigured { settings } => self.configure(settings),
            Event::RunPaused {
                by,
                reason,
                review_at,
            } => self.fold_pause(by, reason, *review_at),
            Event::RunResumed { reopened } => self.resume(reopened, now),
            Event::RunWaiting { .. } if self.phase == RunPhase::Running => {
                self.phase = RunPhase::Waiting
            }
            Event::RunEnding(_) => self.phase = RunPhase::Ending,
            Event::RunEnded(ending) => {
                self.phase = RunPhase::Ended(ending.clone());
                self.final_review = None;
            }
            Event::FinalReviewBegun(round) => self.begin_final_review(round),
            Event::FinalReviewEnded { .. } | Event::FinalReviewCancelled {} => {
                self.final_review = None
            }
            Event::VoteClosed(decision) => self.release(decision.proposal()),
            Event::VoteWaiting { wait } => self.waiting_vote = wait.clone().map(|wait| wait.vote),
            Event::OrderAccepted(order) => self.mark_being_killed(order),
            Event::OrderFailed { .. } => self
                .turns_mut()
                .for_each(|turn| turn.is_being_killed = false),
            Event::StoryAdded { story, .. } => _ = self.plan.by_agents.insert(story.clone()),
            Event::MemberSpent { usage, .. } => self.usage += *usage,
            Event::AttemptBegun { .. }
            | Event::StepStarted { .. }
            | Event::StepDispatched { .. }
            | Event::TurnRepeating { .. }
            | Event::TurnEnded { .. }
            | Event::AttemptSnapshotted { .. }
            | Event::WorkUndone { .. }
            | Event::DraftRestored { .. }
            | Event::WorktreeCreated { .. }
            | Event::WorkRebased { .. }
            | Event::AttemptHeld { .. }
            | Event::GatesRan { .. } => self.fold_attempt(event, now),
            Event::RunPrepared { .. }
            | Event::PlanChanged { .. }
            | Event::PlanEdited(_)
            | Event::PlanRead(_)
            | Event::WorkAccepted { .. }
            | Event::WorkBlocked { .. }
            | Event::ApproachBuilt { .. }
            | Event::QueryAnswered { .. }
            | Event::CheckoutAdopted { .. }
            | Event::ProjectAmended { .. }
            | Event::RunRewound { .. }
            | Event::OrderUndone { .. }
            | Event::StoryReopened { .. }
            | Event::StorySplit { .. }
            | Event::StoryDropped { .. } => self.fold_progress(event),
            // These matter at most for the turns and attempts that they end, and for the budget.
            Event::RunCreated(_)
            | Event::BaselineRan { .. }
            | Event::CheckoutReleased { .. }
            | Event::RunInterrupted
            | Event::RunCrashed
            | Event::ClockSetBack { .. }
            | Event::Notice { .. }
            | Event::ResumeSkipped {}
            | Event::FinishAdvanced { .. }
            | Event::TurnSpending { .. }
            | Event::TurnNoted { .. }
            | Event::TestsAudited { .. }
            | Event::ReviewLost { .. }
            | Event::CommitRefused { .. }
            | Event::CommitDeferred { .. }
            | Event::AttemptEnded { .. }
            | Event::RepairQueued { .. }
            | Event::WorktreeRemoved { .. }
            | Event::WorktreeRebuilt { .. }
            // Members are shown a story's own change, and never a guess.
            | Event::TrainAdvanced { .. }
            | Event::HatEmitted { .. }
            | Event::HatTookNotes
            | Event::HatHandedOn { .. }
            | Event::HatPublished { .. }
            | Event::HooksRan { .. }
            | Event::PlanResponded { .. }
            | Event::PlanAdvanced { .. }
            | Event::AgentOut { .. }
            | Event::VoteRequested { .. }
            | Event::MemberOut { .. }
            | Event::MemberBack { .. }
            | Event::OrderRefused { .. }
            | Event::OrderChecked { .. }
            | Event::OrderObeyed { .. }
            | Event::GuidanceGiven(_)
            | Event::GuidanceRemoved { .. }
            | Event::PauseStuck { .. }
            | Event::RunWaiting { .. } => {}
        }
    }

    fn fold_attempt(&mut self, event: &Event, now: Timestamp) {
        match event {
            Event::AttemptBegun {
                lane,
                subject,
                number,
                dir,
            } => {
                self.mark(subject.story_id(), StoryStatus::Open);
                self.lane(lane).attempt = Some(AttemptView {
                    id: AttemptId(self.seq),
                    subject: subject.clone(),
                    number: *number,
                    dir: dir.clone(),
                    hold: None,
                });
            }
            Event::StepStarted { lane, step, agent } => {
                if self.phase == RunPhase::Waiting {
                    self.phase = RunPhase::Running;
                }
                if agent.is_some() {
                    let id = StepId(self.seq);
                    let lane = self.lane(lane);
                    lane.last_turn = Some(id);
                    lane.last_turn_was_review = *step == Step::Review;
                    lane.turn = Some(TurnView {
                        id,
                        step: *step,
                        activity: ActivityHistory::of_new_turn(now),
                        repeat: None,
                        is_being_killed: false,
                    });
                }
            }
            Event::TurnRepeating {
                lane,
                turn,
                call,
                times,
                since,
            } => {
                self.remeasure_at = now;
                if let Some(running) = &mut self.lane(lane).turn
                    && running.id == *turn
                {
                    running.note_repeat(call, *times, *since, now);
                }
            }
            Event::TurnEnded {
                lane,
                result,
                usage,
                ..
            } => {
                self.usage += *usage;
                let has_crashed = matches!(result, TurnResult::Crashed { .. });
                count_in_a_row(&mut self.lane(lane).crashes_in_a_row, has_crashed);
            }
            Event::AttemptSnapshotted { lane, tree, .. }
            | Event::WorkUndone { lane, tree, .. }
            | Event::DraftRestored { lane, tree, .. } => {
                self.lane(lane).set_work(tree, None);
            }
            // A spare worktree has nothing to show.
            Event::WorktreeCreated { lane, .. } if !self.lanes.contains_key(lane) => {}
            Event::WorktreeCreated { lane, base, tree }
            | Event::WorkRebased {
                lane, base, tree, ..
            } => {
                self.lane(lane).base = Some(base.clone());
                self.lane(lane).set_work(tree, None);
            }
            Event::AttemptHeld {
                lane,
                hold_reason,
                base,
                tree,
                ..
            } => {
                let hold = Hold {
                    hold_reason: hold_reason.clone(),
                    base: base.clone(),
                    tree: tree.clone(),
                };
                self.lane(lane).set_work(tree, Some(hold));
            }
            Event::GatesRan {
                lane, gates, tree, ..
            } => {
                let lane = self.lane(lane);
                lane.tree = Some(tree.clone());
                lane.last_failure = gates.failure.clone();
                lane.tests = gates.tests.clone();
                count_in_a_row(&mut lane.gate_failures_in_a_row, gates.failure.is_some());
            }
            _ => {}
        }
    }

    fn fold_progress(&mut self, event: &Event) {
        match event {
            Event::RunPrepared { dir, base, .. } => {
                self.dir = dir.clone();
                self.origin.get_or_insert_with(|| base.clone());
                self.base = Some(base.clone());
            }
            Event::StorySplit { story, parts } if self.plan.by_agents.remove(story) => {
                self.plan.by_agents.extend(parts.iter().cloned());
            }
            Event::PlanChanged { plan } => self.plan.change(plan),
            Event::PlanEdited(edit) => self.plan.edit(edit),
            Event::PlanRead(snapshot) => {
                snapshot.plan.iter().for_each(|plan| self.plan.replan(plan));
                self.plan.growth = Growth::default();
            }
            Event::WorkAccepted {
                lane,
                story,
                commit,
                ..
            } => {
                self.mark(story.as_ref(), StoryStatus::Accepted);
                self.base = Some(commit.clone());
                self.lanes.remove(lane);
                // The checkout has moved to the commit too, whichever lane made it.
                self.lanes.remove(&LaneId::CHECKOUT);
                self.blocked_in_a_row.clear();
                self.fruitless_pauses = 0;
            }
            Event::WorkBlocked {
                lane,
                story,
                reason,
                ..
            } => {
                self.mark(story.as_ref(), StoryStatus::Blocked);
                self.lanes.remove(lane);
                let blocked = story.clone().map(|story| (story, text::line(reason, 300)));
                self.blocked_in_a_row.extend(blocked);
            }
            Event::StoryReopened { story, .. } => {
                self.plan.mark(story, StoryStatus::Open);
                self.blocked_in_a_row
                    .retain(|(blocked, _)| blocked != story);
            }
            Event::ApproachBuilt { lane, .. } | Event::QueryAnswered { lane, .. } => {
                self.lanes.remove(lane);
            }
            Event::CheckoutAdopted { base, tree, .. } => {
                self.check_out(base, tree);
                // Held work that a person has changed is checked again.
                if let Some(attempt) = &mut self.lane(&LaneId::CHECKOUT).attempt {
                    let has_changed = |hold: &mut Hold| hold.base != *base || hold.tree != *tree;
                    attempt.hold.take_if(has_changed);
                }
            }
            Event::ProjectAmended { base, tree, .. } => self.check_out(base, tree),
            Event::RunRewound {
                base, tree, done, ..
            } => {
                self.plan.rewind(done);
                self.check_out(base, tree);
            }
            Event::OrderUndone {
                story: Some(story), ..
            } if self.plan.status(story) == Some(StoryStatus::Blocked) => {
                self.plan.mark(story, StoryStatus::Open);
            }
            Event::StoryDropped {
                story, base, tree, ..
            } => {
                self.plan.mark(story, StoryStatus::Blocked);
                self.check_out(base, tree);
            }
            _ => {}
        }
    }

    fn configure(&mut self, settings: &Settings) {
        self.settings = settings.committee.clone();
        self.sandbox = settings.sandbox.clone();
        self.resources = settings.limits.resources();
        self.prompts = settings.prompts.clone();
        self.gates = settings.gates.clone();
        self.copy = settings.copy.clone();
        self.guardrails = settings.guardrails.clone();
    }

    /// Members are shown the branch alone, and nothing that its lanes once held.
    pub fn begin_final_review(&mut self, round: &ReviewRound) {
        self.origin = Some(round.base.clone());
        self.base = Some(round.tip.clone());
        self.lanes.clear();
        self.final_review = Some((self.seq, round.clone()));
    }

    fn fold_pause(&mut self, by: &Authority, reason: &str, review_at: Option<Timestamp>) {
        self.fruitless_pauses += u32::from(*by == Authority::Committee);
        self.phase = RunPhase::Paused {
            by: by.clone(),
            reason: reason.to_owned(),
            review_at,
        };
    }

    fn resume(&mut self, reopened: &[StoryId], now: Timestamp) {
        self.phase = RunPhase::Running;
        self.blocked_in_a_row.clear();
        self.plan.growth = Growth::default();
        for story in reopened {
            self.plan.mark(story, StoryStatus::Open);
        }
        self.restart_clocks(now);
    }

    /// Starts every turn's quiet time again at `now`.
    pub fn restart_clocks(&mut self, now: Timestamp) {
        self.turns_mut().for_each(|turn| turn.activity.restart(now));
        self.remeasure_at = now;
    }

    /// Marks the turn that `order` ends. An agent may take seconds to exit, and is not voted on again
    /// meanwhile.
    fn mark_being_killed(&mut self, order: &Order) {
        if order.power.needs_attempt() {
            for lane in self.lanes.values_mut() {
                if let (Some(attempt), Some(turn)) = (&lane.attempt, &mut lane.turn) {
                    turn.is_being_killed |= order.attempt == Some(attempt.id);
                }
            }
        }
    }

    fn lane(&mut self, id: &LaneId) -> &mut LaneView {
        self.lanes.entry(*id).or_default()
    }

    fn mark(&mut self, story: Option<&StoryId>, status: StoryStatus) {
        if let Some(story) = story {
            self.plan.mark(story, status);
        }
    }

    fn check_out(&mut self, base: &Oid, tree: &Oid) {
        self.base = Some(base.clone());
        self.lane(&LaneId::CHECKOUT).tree = Some(tree.clone());
    }
}

impl TurnView {
    fn note_repeat(&mut self, call: &str, times: u32, since: Timestamp, now: Timestamp) {
        let stretch_from = match &self.repeat {
            Some(earlier) if earlier.since == since => earlier.reported_at,
            _ if since <= now => since,
            _ => Timestamp::MIN,
        };
        self.repeat = Some(Repeat {
            call: text::line(call, 300),
            times,
            since,
            stretch_from,
            reported_at: now,
        });
    }
}

fn count_in_a_row(count: &mut u32, has_happened: bool) {
    *count = if has_happened { *count + 1 } else { 0 };
}

impl LaneView {
    fn set_work(&mut self, tree: &Oid, hold: Option<Hold>) {
        self.tree = Some(tree.clone());
        if let Some(attempt) = &mut self.attempt {
            attempt.hold = hold;
        }
    }
}
