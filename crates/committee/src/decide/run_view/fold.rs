//! How each journal record changes the view.

use jiff::Timestamp;
use ralph_model::plan::PlanUpdate;
use ralph_model::power::{Authority, Order, Power, Target};
use ralph_model::turn::TurnResult;
use ralph_model::{AttemptId, Event, LaneId, Oid, Record, StepId, StoryId, text};

use super::{Attempt, Hold, Lane, Phase, Repeat, RunView, Turn};
use crate::decide::plan_summary::{Growth, StoryStatus};
use crate::decide::readings::ActivityHistory;

const RECENT_EVENTS: usize = 30;

impl RunView {
    /// Waits count from `now`, since the clock may have jumped since the record was stamped.
    pub fn fold(&mut self, record: &Record, now: Timestamp) {
        self.seq = record.seq;
        self.worked = record.worked();
        self.revisions.apply(record);
        for (&id, lane) in &mut self.lanes {
            lane.turn.take_if(|_| record.event.ends_step(id));
            lane.attempt.take_if(|_| record.event.ends_attempt(id));
        }
        self.budget.fold(&record.event, &mut self.usage);
        self.fold_run(record, now);
        self.fold_attempt(record, now);
        self.fold_progress(&record.event);
        self.recent.extend(describe(record));
        if self.recent.len() > RECENT_EVENTS {
            self.recent.pop_front();
        }
    }

    fn fold_run(&mut self, record: &Record, now: Timestamp) {
        match &record.event {
            Event::RunConfigured { settings } => {
                self.settings = settings.committee.clone();
                self.prompts = settings.prompts.clone();
                self.gates = settings.gates.clone();
                self.copy = settings.copy.clone();
            }
            Event::RunPaused {
                by,
                reason,
                review_at,
            } => {
                self.fruitless_pauses += u32::from(*by == Authority::Committee);
                self.phase = Phase::Paused {
                    by: by.clone(),
                    reason: reason.clone(),
                    review_at: *review_at,
                };
            }
            Event::RunResumed { reopened } => {
                self.phase = Phase::Running;
                self.blocked_in_a_row.clear();
                self.plan.growth = Growth::default();
                reopened
                    .iter()
                    .for_each(|story| self.plan.mark(story, StoryStatus::Open));
                self.restart_clocks(now);
            }
            Event::RunWaiting { .. } if self.phase == Phase::Running => self.phase = Phase::Waiting,
            Event::StepStarted { .. } if self.phase == Phase::Waiting => {
                self.phase = Phase::Running
            }
            Event::RunEnding(_) => self.phase = Phase::Ending,
            Event::RunEnded(ending) => self.phase = Phase::Ended(ending.clone()),
            Event::VoteClosed(decision) => self.release(decision.proposal()),
            Event::VoteWaiting { wait } => {
                self.waiting_vote = wait.as_ref().map(|wait| wait.vote.clone())
            }
            Event::OrderAccepted(order) => self.mark_being_killed(order),
            Event::OrderFailed { .. } => self
                .turns_mut()
                .for_each(|turn| turn.is_being_killed = false),
            Event::TurnEnded { usage, .. } | Event::MemberSpent { usage, .. } => {
                self.usage += *usage
            }
            _ => {}
        }
    }

    fn fold_attempt(&mut self, record: &Record, now: Timestamp) {
        match &record.event {
            Event::AttemptBegun {
                lane,
                subject,
                number,
                dir,
            } => {
                let id = AttemptId(record.seq);
                let subject = subject.clone();
                let dir = dir.clone();
                self.lane(lane).attempt = Some(Attempt {
                    id,
                    subject,
                    number: *number,
                    dir,
                    hold: None,
                });
            }
            Event::StepStarted {
                lane,
                step,
                agent: Some(_),
            } => {
                let id = StepId(record.seq);
                let activity = ActivityHistory::of_new_turn(now);
                self.lane(lane).turn = Some(Turn {
                    id,
                    step: *step,
                    activity,
                    repeat: None,
                    is_being_killed: false,
                });
                self.lane(lane).last_turn = Some(id);
            }
            Event::TurnRepeating {
                lane,
                turn,
                call,
                times,
                since,
            } => {
                self.remeasure_at = now;
                if let Some(turn) = self
                    .lane(lane)
                    .turn
                    .as_mut()
                    .filter(|running| running.id == *turn)
                {
                    let earlier = turn.repeat.take().filter(|repeat| repeat.since == *since);
                    turn.repeat = Some(Repeat {
                        call: text::line(call, 300),
                        times: *times,
                        since: *since,
                        stretch_from: earlier.map_or(
                            if *since <= now {
                                *since
                            } else {
                                Timestamp::MIN
                            },
                            |repeat| repeat.reported_at,
                        ),
                        reported_at: now,
                    });
                }
            }
            Event::TurnEnded { lane, result, .. } => {
                let crashes = &mut self.lane(lane).crashes_in_a_row;
                *crashes = if matches!(result, TurnResult::Crashed { .. }) {
                    *crashes + 1
                } else {
                    0
                };
            }
            Event::AttemptSnapshotted { lane, tree, .. } | Event::WorkUndone { lane, tree, .. } => {
                self.lane(lane).work_is(tree, None);
            }
            Event::WorktreeCreated { lane, base, tree }
            | Event::WorkRebased {
                lane, base, tree, ..
            } => {
                self.lane(lane).base = Some(base.clone());
                self.lane(lane).work_is(tree, None);
            }
            Event::AttemptHeld {
                lane,
                doubt,
                base,
                tree,
                ..
            } => {
                let hold = Hold {
                    doubt: doubt.clone(),
                    base: base.clone(),
                    tree: tree.clone(),
                };
                self.lane(lane).work_is(tree, Some(hold));
            }
            // Held work that a person has changed is checked again.
            Event::CheckoutAdopted { base, tree, .. } => {
                if let Some(attempt) = &mut self.lane(&LaneId::CHECKOUT).attempt {
                    attempt
                        .hold
                        .take_if(|hold| (&hold.base, &hold.tree) != (base, tree));
                }
            }
            Event::GatesRan {
                lane, gates, tree, ..
            } => {
                let lane = self.lane(lane);
                lane.tree = Some(tree.clone());
                lane.last_failure = gates.failure.clone();
                let failures = &mut lane.gate_failures_in_a_row;
                *failures = if gates.failure.is_some() {
                    *failures + 1
                } else {
                    0
                };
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
            Event::PlanChanged(PlanUpdate::Whole { plan }) => self.plan.amend(plan),
            Event::PlanChanged(PlanUpdate::Edit(edit)) => self.plan.edit(edit),
            Event::PlanRead(chart) => {
                chart.plan.iter().for_each(|plan| self.plan.replan(plan));
                self.plan.growth = Growth::default();
            }
            Event::AttemptBegun { subject, .. } => self.mark(subject.story_id(), StoryStatus::Open),
            Event::WorkAccepted {
                lane,
                story,
                commit,
                ..
            } => {
                self.mark(story.as_ref(), StoryStatus::Accepted);
                self.base = Some(commit.clone());
                self.lanes.remove(lane);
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
                self.blocked_in_a_row
                    .extend(story.clone().map(|story| (story, text::line(reason, 300))));
            }
            Event::ApproachBuilt { lane, .. } | Event::QueryAnswered { lane, .. } => {
                _ = self.lanes.remove(lane)
            }
            Event::CheckoutAdopted { base, tree, .. }
            | Event::ProjectAmended { base, tree, .. } => self.check_out(base, tree),
            Event::RunRewound {
                base, tree, done, ..
            } => {
                self.plan.rewind(done);
                self.check_out(base, tree);
            }
            Event::OrderUndone {
                story: Some(story), ..
            } => {
                let dropped = self
                    .plan
                    .stories
                    .iter_mut()
                    .filter(|item| item.status == StoryStatus::Blocked);
                dropped
                    .filter(|item| item.id == *story)
                    .for_each(|item| item.status = StoryStatus::Open);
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

    /// Time up to `now` counts towards no stall.
    pub fn restart_clocks(&mut self, now: Timestamp) {
        self.turns_mut().for_each(|turn| turn.activity.restart(now));
        self.remeasure_at = now;
    }

    /// An agent may take seconds to die, and is not to be voted on again meanwhile.
    fn mark_being_killed(&mut self, order: &Order) {
        if matches!(
            order.power,
            Power::Kill
                | Power::Rollback {
                    to: Target::Attempt
                }
        ) {
            for lane in self.lanes.values_mut() {
                if let (Some(attempt), Some(turn)) = (&lane.attempt, &mut lane.turn) {
                    turn.is_being_killed |= order.attempt == Some(attempt.id);
                }
            }
        }
    }

    fn lane(&mut self, id: &LaneId) -> &mut Lane {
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

impl Lane {
    fn work_is(&mut self, tree: &Oid, hold: Option<Hold>) {
        self.tree = Some(tree.clone());
        if let Some(attempt) = &mut self.attempt {
            attempt.hold = hold;
        }
    }
}

/// A record as one line of a dossier, unless it would only be noise there.
fn describe(record: &Record) -> Option<String> {
    let what = match &record.event {
        Event::RunCreated(_)
        | Event::RunPrepared { .. }
        | Event::RunConfigured { .. }
        | Event::PlanRead(_)
        | Event::StepStarted { .. }
        | Event::AttemptSnapshotted { .. }
        | Event::HatEmitted { .. }
        | Event::HatHandedOn { .. }
        | Event::HatTookNotes
        | Event::VoteWaiting { .. }
        | Event::TurnSpending { .. }
        | Event::MemberSpent { .. } => return None,
        Event::PlanChanged(_) => "the plan was changed".to_owned(),
        Event::AttemptBegun {
            subject, number, ..
        } => {
            format!("attempt {number} at {} began", subject.name())
        }
        // Without its ballots, which would sway the next blind round.
        Event::VoteClosed(decision) => {
            format!(
                "a vote on `{}` closed: {}",
                decision.proposal().power.action(),
                decision.outcome()
            )
        }
        event => {
            let json = serde_json::to_value(event).ok()?;
            format!("{} {}", json["topic"].as_str()?, json["data"])
        }
    };
    Some(format!("{:.0} {}", record.at, text::line(&what, 400)))
}
