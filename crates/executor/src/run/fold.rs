//! How each event changes a run.

use std::sync::Arc;

use ralph_model::plan::Subject;
use ralph_model::status::BlockedWork;
use ralph_model::turn::TurnResult;
use ralph_model::{Event, LaneId, Record, text};

use super::{Custody, Lane, Life, Room, Run, guidance};
use crate::workflow::Workflow;

impl Run {
    pub fn apply(&mut self, record: &Record) {
        let event = &record.event;
        self.seq = record.seq;
        self.updated = record.at;
        self.spent.worked = record.worked();
        self.orders.apply(record);
        self.agents.apply(event, self.settings.limits.quota);
        self.hooks.apply(event);
        self.spent.count_usage(event);
        self.crashes.apply(event);
        self.apply_to_work(event);
        self.apply_to_baseline(event);
        self.apply_to_lanes(record);
        self.apply_to_whole(event);
    }

    /// What becomes of a subject. This looks at the lanes as they were before the event.
    fn apply_to_work(&mut self, event: &Event) {
        let finished = event.lane().filter(|lane| event.ends_work(*lane));
        let subject =
            finished.and_then(|lane| Some(&self.lanes.get(&lane)?.work.as_ref()?.subject));
        self.workflow.apply(event, subject);
        if let Workflow::Hats(relay) = &mut self.workflow {
            let work = self
                .lanes
                .get(&LaneId::CHECKOUT)
                .and_then(|lane| lane.work.as_ref());
            relay.apply(event, work.map(|work| &work.subject), &self.settings);
        }
        let repair = match subject {
            Some(Subject::Repair { instructions }) => Some(instructions),
            _ => None,
        };
        if let Some(instructions) = repair {
            self.repairs.pop_front();
            if let Event::WorkBlocked { reason, saved, .. } = event {
                let title = format!("Repair: {}", text::line(instructions, 64));
                let reason = reason.clone();
                let saved = saved.clone();
                self.failed_repairs.push(BlockedWork {
                    story: None,
                    title,
                    reason,
                    saved,
                });
            }
        }
    }

    fn apply_to_baseline(&mut self, event: &Event) {
        let tip = self
            .lanes
            .get(&LaneId::CHECKOUT)
            .map(|checkout| &checkout.base);
        let setback = event
            .lane()
            .and_then(|lane| self.lanes.get(&lane)?.work.as_ref()?.setback.as_ref());
        self.baseline.apply(event, tip, setback);
    }

    fn apply_to_lanes(&mut self, record: &Record) {
        if let Event::RunPrepared { dir, base, tree } = &record.event {
            self.lanes.insert(
                LaneId::CHECKOUT,
                Lane::new(dir.clone(), base, tree, Room::Ready),
            );
        }
        let Some(tip) = self.checkout().map(|checkout| checkout.base.clone()) else {
            return;
        };
        if let Event::AttemptBegun { lane, dir, .. } = &record.event {
            self.lanes
                .entry(*lane)
                .or_insert_with(|| Lane::new(dir.clone(), &tip, &tip, Room::Absent));
        }
        for (id, lane) in &mut self.lanes {
            lane.apply(*id, record, &self.settings, &tip);
        }
    }

    fn apply_to_whole(&mut self, event: &Event) {
        match event {
            Event::RunPrepared { .. } | Event::CheckoutAdopted { .. } => {
                (self.custody, self.dispute) = (Custody::Owned, None)
            }
            Event::WorktreeRemoved {
                lane: LaneId::CHECKOUT,
                ..
            } => self.custody = Custody::Unprepared,
            Event::CheckoutReleased {
                head,
                tree,
                dispute,
            } => {
                let in_hand = self.orders.in_hand().filter(|_| dispute.is_some());
                self.disputed_order = in_hand.map(|pending| pending.order.id.clone());
                self.dispute.clone_from(dispute);
                self.custody = Custody::Released {
                    head: head.clone(),
                    tree: tree.clone(),
                };
            }
            Event::WorktreeCreated { .. } => self.worktrees_work = true,
            Event::RunConfigured { settings } => self.settings = Arc::new((**settings).clone()),
            Event::RunPaused {
                by,
                reason,
                review_at,
            } => {
                self.life = Life::Paused {
                    by: by.clone(),
                    reason: reason.clone(),
                    review_at: *review_at,
                };
            }
            Event::RunResumed { .. } => self.resume(),
            Event::RunEnding(ending) => self.life = Life::Ending(ending.clone()),
            Event::RunEnded(ending) => self.life = Life::Ended(ending.clone()),
            Event::TurnEnded { result, .. } => {
                self.spent.turns += u32::from(is_working_turn(result))
            }
            Event::RepairQueued { instructions } => self.repairs.push_back(instructions.clone()),
            Event::GuidanceGiven { by, text } => guidance::add(&mut self.guidance, by, text),
            _ => {}
        }
    }

    fn resume(&mut self) {
        if self.has_ended() {
            self.spent.turns_before = self.spent.turns;
            self.spent.worked_before = self.spent.worked;
            self.failed_repairs.clear();
            self.lanes
                .values_mut()
                .filter_map(|lane| lane.work.as_mut())
                .for_each(|work| work.idle = 0);
        }
        self.life = Life::Live;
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
