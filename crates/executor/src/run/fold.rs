//! How each event changes a run.

use std::path::PathBuf;
use std::sync::Arc;

use ralph_model::power::Power;
use ralph_model::status::RunState;
use ralph_model::turn::TurnResult;
use ralph_model::work::WorkItem;
use ralph_model::{Event, LaneId, Record, text};

use super::attempts::Blocked;
use super::{CheckoutOwnership, FailedRepair, Lane, Lifecycle, Run, Stage, WorktreeState};

impl Run {
    pub fn apply(&mut self, record: &Record) {
        let event = &record.event;
        self.seq = record.seq;
        self.updated = record.at;
        self.spent.worked = record.worked();
        let order = self.orders.current_order().map(|pending| &pending.order);
        self.attention.apply(record, order);
        self.orders.apply(record);
        self.outages
            .apply(event, record.seq, self.settings.limits.quota);
        self.hooks.apply(event);
        self.spent.count_usage(event);
        self.crashes.apply(event);
        self.remote_steps
            .apply(record, self.settings.fleet.is_some());
        self.guidance.apply(record);
        self.final_review.apply(record);
        self.keep_attempts(event);
        let lane = event.lane().and_then(|lane| self.lanes.get(&lane));
        self.drafts.apply(record, lane);
        self.apply_to_work(event);
        self.forget_drafts(event);
        self.train.apply(record, &self.lanes);
        self.apply_to_lanes(record);
        self.train.drop_finished(&self.lanes);
        self.apply_to_run(event);
    }

    /// Keeps the attempts at a story or a task that is given up.
    fn keep_attempts(&mut self, event: &Event) {
        if let Event::WorkBlocked {
            lane,
            story,
            reason,
            saved,
            ..
        } = event
            && let Some(work) = self.work_in(*lane)
            && matches!(work.subject, WorkItem::Story(_) | WorkItem::Task)
        {
            let mut attempts = work.attempts.clone();
            // Work that a person has accepted is no agent's attempt.
            let reopening = self.drafts.reopening(&work.subject);
            let accepted = reopening.filter(|it| it.accepted.is_some());
            if work.stage != Stage::Between && accepted.is_none() {
                attempts.end(None, true);
            }
            let blocked = Blocked {
                reason: reason.clone(),
                saved: accepted.map_or(saved, |it| &it.draft.saved).clone(),
                restored_without: None,
            };
            attempts.block(blocked, story.is_some());
            let name = work.subject.name().to_owned();
            self.blocked_attempts.insert(name, attempts);
        }
    }

    /// Gives work that begins what is kept of it from before it was blocked.
    fn restore_work(&mut self, lane: LaneId, subject: &WorkItem) {
        let Some(work) = self.lanes.get_mut(&lane).and_then(|it| it.work.as_mut()) else {
            return;
        };
        if matches!(subject, WorkItem::Story(_) | WorkItem::Task)
            && let Some(attempts) = self.blocked_attempts.remove(subject.name())
        {
            work.attempts = attempts;
        }
        if let Some(reopening) = self.drafts.reopening(subject) {
            work.stage = Stage::Restoring(reopening.clone());
            work.refused = self.drafts.refused(subject).to_vec();
        }
    }

    /// Forgets the drafts of the stories that `event` has finished, dropped or removed.
    fn forget_drafts(&mut self, event: &Event) {
        let may_close_story = matches!(
            event,
            Event::WorkAccepted { .. }
                | Event::StoryDropped { .. }
                | Event::RunRewound { .. }
                | Event::PlanChanged { .. }
                | Event::PlanEdited(_)
                | Event::PlanRead(_)
        );
        if may_close_story && let Some(backlog) = self.workflow.backlog() {
            self.drafts.retain(|id| {
                backlog.story(id).is_some_and(|it| !it.done) && !backlog.is_dropped(id)
            });
        }
    }

    /// Updates all that needs to see the lanes as they were before the event.
    fn apply_to_work(&mut self, event: &Event) {
        let lane = event.lane();
        let work = lane.and_then(|lane| self.lanes.get(&lane)?.work.as_ref());
        let subject = work.map(|work| &work.subject);
        self.workflow.apply(event, subject, &self.settings);

        let tip = self.lanes.get(&LaneId::CHECKOUT).map(|lane| &lane.base);
        let setback = work.and_then(|work| work.setback.as_ref());
        self.baseline.apply(event, tip, setback);

        if let Some(WorkItem::Repair { instructions }) = subject
            && lane.is_some_and(|lane| event.ends_work(lane))
        {
            self.repairs.pop_front();
            if let Event::WorkBlocked { reason, saved, .. } = event {
                let block = self.attention.blocked_other.take();
                self.failed_repairs.extend(block.map(|block| FailedRepair {
                    instructions: instructions.clone(),
                    reason: reason.clone(),
                    saved: saved.clone(),
                    block,
                }));
            }
        }
    }

    fn apply_to_lanes(&mut self, record: &Record) {
        if let Event::RunPrepared { dir, base, tree } = &record.event {
            self.lanes.insert(
                LaneId::CHECKOUT,
                Lane::new(dir.clone(), base, tree, WorktreeState::Ready),
            );
        }
        let Some(tip) = self.checkout().map(|checkout| checkout.base.clone()) else {
            return;
        };
        // A spare worktree is made before its lane has had any attempt.
        if let Event::AttemptBegun { lane, .. } | Event::StepStarted { lane, .. } = &record.event {
            self.lanes
                .entry(*lane)
                .or_insert_with(|| Lane::new(PathBuf::new(), &tip, &tip, WorktreeState::Absent));
        }
        for (id, lane) in &mut self.lanes {
            lane.apply(*id, record, &self.settings, &tip);
        }
    }

    fn apply_to_run(&mut self, event: &Event) {
        match event {
            Event::RunPrepared { .. } | Event::CheckoutAdopted { .. } => {
                self.ownership = CheckoutOwnership::Owned;
                self.dispute = None;
            }
            Event::WorktreeRemoved {
                lane: LaneId::CHECKOUT,
                ..
            } => self.ownership = CheckoutOwnership::Unprepared,
            Event::CheckoutReleased {
                head,
                tree,
                dispute,
            } => {
                let current_order = self.orders.current_order().filter(|_| dispute.is_some());
                self.disputed_order = current_order.map(|pending| pending.order.id.clone());
                self.dispute.clone_from(dispute);
                self.ownership = CheckoutOwnership::Released {
                    head: head.clone(),
                    tree: tree.clone(),
                };
            }
            Event::WorktreeCreated { .. } => self.worktrees_work = true,
            Event::RunConfigured { settings } => {
                if settings.gates != self.settings.gates {
                    self.train.forget_results();
                }
                self.settings = Arc::new((**settings).clone());
            }
            Event::RunPaused {
                by,
                reason,
                review_at,
            } => {
                self.lifecycle = Lifecycle::Paused {
                    by: by.clone(),
                    reason: reason.clone(),
                    review_at: *review_at,
                };
            }
            Event::RunResumed { .. } => self.resume(),
            Event::RunEnding(ending) => self.lifecycle = Lifecycle::Ending(ending.clone()),
            Event::RunEnded(ending) => {
                self.is_reopened = matches!(&self.lifecycle, Lifecycle::Ended(last) if last.state == RunState::Done);
                self.lifecycle = Lifecycle::Ended(ending.clone());
            }
            Event::TurnEnded { result, .. } => {
                self.spent.turns += u32::from(is_working_turn(result))
            }
            Event::RepairQueued { instructions } => {
                self.failed_repairs
                    .retain(|it| !text::has_same_words(&it.instructions, instructions));
                self.repairs.push_back(instructions.clone());
            }
            Event::AttemptBegun { lane, subject, .. } => self.restore_work(*lane, subject),
            _ => {}
        }
    }

    fn resume(&mut self) {
        if self.has_ended() {
            self.spent.turns_before = self.spent.turns;
            self.spent.worked_before = self.spent.worked;
            // `resume` has queued them again by now, unless 0.1.0 recorded it, which gave them up.
            let order = self
                .orders
                .queue
                .front()
                .map(|pending| &pending.order.power);
            if matches!(order, Some(Power::Resume { .. })) {
                self.failed_repairs.clear();
            }
            for work in self.lanes.values_mut().flat_map(|lane| &mut lane.work) {
                work.idle = 0;
            }
        }
        self.lifecycle = Lifecycle::Live;
    }
}

fn is_working_turn(result: &TurnResult) -> bool {
    !matches!(
        result,
        TurnResult::Reviewed(_)
            | TurnResult::Answered
            | TurnResult::NoVerdict { .. }
            | TurnResult::Out(_)
            | TurnResult::Cancelled
    )
}
