//! A run as `ralph status` shows it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use ralph_model::power::Authority;
use ralph_model::status::{ActiveStep, BlockedKind, BlockedWork, RunState, RunStatus};
use ralph_model::turn::Step;
use ralph_model::{LaneId, text};

use super::outages::Waiting;
use super::{Lane, Lifecycle, Run, Stage, Work, WorktreeState};
use crate::workflow::{Backlog, Finishing};

impl Run {
    pub fn status(&self) -> RunStatus {
        let (state, reason) = self.state_and_reason();
        let backlog = self.workflow.backlog();
        let mut blocked = backlog.map(Backlog::blocked_work).unwrap_or_default();
        blocked.extend(self.failed_repairs.iter().map(|it| BlockedWork {
            story: None,
            title: format!("Repair: {}", text::line(&it.instructions, 64)),
            reason: it.reason.clone(),
            saved: it.saved.clone(),
            kind: BlockedKind::Blocked,
        }));
        let in_worktree = self.origin.options.worktree;
        let worktree = self
            .checkout()
            .filter(|lane| in_worktree && lane.worktree_state == WorktreeState::Ready);
        let mut status = RunStatus {
            id: self.id.clone(),
            project: self.origin.project.clone(),
            in_worktree,
            worktree: worktree.map(|lane| lane.dir.clone()),
            branch: self.origin.branch.clone(),
            base: self.origin.base.clone(),
            start: self.origin.start.clone(),
            task_file: self.origin.input.path().cloned(),
            finish: self.workflow.finishing().map(Finishing::status),
            title: self.origin.title.clone(),
            state,
            reason,
            active: self.all_active(),
            stories: backlog.map(Backlog::counts).unwrap_or_default(),
            prds: None,
            blocked,
            needs: Vec::new(),
            set_aside: self.drafts.set_aside(),
            final_review: self.final_review.status(),
            is_review: self.workflow.review().is_some(),
            finish_by: self
                .settings
                .finish
                .filter(|_| self.origin.options.input.is_own_work()),
            only_reads: self.workflow.only_reads(),
            added_by_agents: backlog.map(Backlog::agent_stories).unwrap_or_default(),
            questions: Vec::new(),
            to_approve: Vec::new(),
            gates_to_approve: Vec::new(),
            verified: !(self.settings.gates.is_empty() && self.settings.judges.is_empty()),
            sandbox: self.settings.sandbox_kind(),
            turns: self.spent.turns,
            usage: self.spent.usage(),
            started: self.origin.started,
            updated: self.updated,
            worked_ms: u64::try_from(self.spent.worked.as_millis()).unwrap_or(u64::MAX),
            first_seq: self.origin.first_seq,
            seq: self.seq,
        };
        if let Some(planning) = self.workflow.planning() {
            planning.add_to_status(&mut status, &self.settings.gates);
        }
        status.needs = self.needs(&status);
        status
    }

    fn state_and_reason(&self) -> (RunState, String) {
        match &self.lifecycle {
            Lifecycle::Ended(ending) => (ending.state, ending.reason.clone()),
            Lifecycle::Ending(ending) => (RunState::Running, format!("ending: {}", ending.reason)),
            Lifecycle::Paused {
                by,
                reason,
                review_at,
            } => {
                let mut text = match by {
                    Authority::Executor => return (RunState::Paused, reason.clone()),
                    _ if reason.is_empty() => format!("paused by {by}"),
                    _ => format!("paused by {by}: {reason}"),
                };
                text.extend(review_at.map(|at| format!("; looked at again at {at:.0}")));
                (RunState::Paused, text)
            }
            Lifecycle::Live if let Some(Waiting { reason, until, .. }) = &self.outages.waiting => (
                RunState::Waiting,
                format!("{reason}; next try at {until:.0}"),
            ),
            Lifecycle::Live if let Some(why) = self.remote_steps.why_all_wait() => {
                (RunState::Waiting, why.to_owned())
            }
            Lifecycle::Live => match &self.orders.wait {
                Some(wait) if self.lanes.values().all(|lane| lane.step.is_none()) => {
                    (RunState::Waiting, wait.to_string())
                }
                Some(wait) => (RunState::Running, wait.to_string()),
                None if self.final_review.open.is_some() => {
                    let round = self.final_review.rounds;
                    (
                        RunState::Running,
                        format!("the committee's final review, round {round}"),
                    )
                }
                None => (RunState::Running, String::new()),
            },
        }
    }

    /// What is going on in each lane, with the merge train last and in its order.
    fn all_active(&self) -> Vec<ActiveStep> {
        if self.has_ended() {
            return Vec::new();
        }
        let cars = self.train.cars();
        let in_train = BTreeSet::from_iter(cars.iter().map(|car| car.lane));
        let others = self.lanes.iter().filter(|(id, _)| !in_train.contains(id));
        let mut all = Vec::from_iter(others.filter_map(|(id, lane)| self.active(*id, lane, None)));
        let mut ahead = None;
        for car in cars {
            let Some(lane) = self.lanes.get(&car.lane) else {
                continue;
            };
            let name = lane.work.as_ref().map(|it| it.subject.name().to_owned());
            let behind = std::mem::replace(&mut ahead, name);
            let active = self.active(car.lane, lane, Some(car.since));
            all.extend(active.map(|active| ActiveStep { behind, ..active }));
        }
        all
    }

    /// What is going on in `lane`: a vote on its held attempt, its running step, or its wait in the train that it
    /// has `joined`.
    fn active(&self, id: LaneId, lane: &Lane, joined: Option<Timestamp>) -> Option<ActiveStep> {
        let work = lane.work.as_ref();
        let is_held = work.is_some_and(|work| matches!(work.stage, Stage::Held { .. }));
        let running = lane.step.as_ref().filter(|_| !is_held);
        let (step, since) = match running {
            Some(running) => (running.step, running.since),
            None if is_held => (Step::Vote, self.updated),
            None => (Step::Train, joined?),
        };
        let title = work.and_then(|work| work.subject.title());
        Some(ActiveStep {
            story: work.and_then(|work| work.subject.serves()).cloned(),
            title: title.map_or_else(|| self.origin.title.clone(), |it| text::line(&it, 200)),
            step,
            since,
            role: work.and_then(|work| work.subject.story()?.role.clone()),
            attempt: work.map(Work::number),
            agent: running.and_then(|step| step.agent.clone()),
            log: running.map(|step| step.id),
            behind: None,
            dispatch: running
                .and(self.remote_steps.of(id))
                .and_then(|it| it.dispatch.clone()),
        })
    }
}
