//! A run as `ralph status` shows it.

use ralph_model::power::Authority;
use ralph_model::status::{Active, RunStatus, State};
use ralph_model::text;
use ralph_model::turn::Step;

use super::{Lane, Life, Room, Run, Stage};
use crate::workflow::Board;

impl Run {
    pub fn status(&self) -> RunStatus {
        let (state, reason) = self.state();
        let board = self.workflow.board();
        let mut blocked = board.map(Board::blocked_work).unwrap_or_default();
        blocked.extend(self.failed_repairs.iter().cloned());
        let mut status = RunStatus {
            id: self.id.clone(),
            project: self.origin.project.clone(),
            in_worktree: self.origin.options.worktree,
            worktree: self
                .checkout()
                .filter(|lane| self.origin.options.worktree && lane.room == Room::Ready)
                .map(|lane| lane.dir.clone()),
            branch: self.origin.branch.clone(),
            title: self.origin.title.clone(),
            state,
            reason,
            active: self
                .lanes
                .values()
                .filter(|_| !self.has_ended())
                .filter_map(|l| self.active(l))
                .collect(),
            stories: board.map(Board::counts).unwrap_or_default(),
            prds: None,
            blocked,
            questions: Vec::new(),
            to_approve: Vec::new(),
            gates_to_approve: Vec::new(),
            verified: !(self.settings.gates.is_empty() && self.settings.judges.is_empty()),
            turns: self.spent.turns,
            usage: self.spent.usage(),
            started: self.origin.started,
            updated: self.updated,
            worked_ms: u64::try_from(self.spent.worked.as_millis()).unwrap_or(u64::MAX),
            first_seq: self.origin.first_seq,
            seq: self.seq,
        };
        if let Some(planning) = self.workflow.planning() {
            planning.report(&mut status, &self.settings.gates);
        }
        status
    }

    fn state(&self) -> (State, String) {
        match (&self.life, &self.agents.waiting) {
            (Life::Ended(ending), _) => (ending.state, ending.reason.clone()),
            (Life::Ending(ending), _) => (State::Running, format!("ending: {}", ending.reason)),
            (
                Life::Paused {
                    by: Authority::Executor,
                    reason,
                    ..
                },
                _,
            ) => (State::Paused, reason.clone()),
            (
                Life::Paused {
                    by,
                    reason,
                    review_at,
                },
                _,
            ) => {
                let why = if reason.is_empty() {
                    String::new()
                } else {
                    format!(": {reason}")
                };
                let review = review_at
                    .map(|at| format!("; looked at again at {at:.0}"))
                    .unwrap_or_default();
                (State::Paused, format!("paused by {by}{why}{review}"))
            }
            (Life::Live, Some((reason, until))) => {
                (State::Waiting, format!("{reason}; next try at {until:.0}"))
            }
            (Life::Live, None) if let Some(wait) = &self.orders.wait => {
                let is_working = self.lanes.values().any(|lane| lane.step.is_some());
                (
                    if is_working {
                        State::Running
                    } else {
                        State::Waiting
                    },
                    wait.to_string(),
                )
            }
            (Life::Live, None) => (State::Running, String::new()),
        }
    }

    fn active(&self, lane: &Lane) -> Option<Active> {
        let work = lane.work.as_ref();
        let (step, since, agent, log) = match (&lane.step, work.map(|work| &work.stage)) {
            (_, Some(Stage::Held { .. })) => (Step::Vote, self.updated, None, None),
            (Some(started), _) => (
                started.step,
                started.since,
                started.agent.clone(),
                Some(started.id),
            ),
            (None, _) => return None,
        };
        let title = work.and_then(|work| work.subject.title());
        let title = title.map_or_else(
            || self.origin.title.clone(),
            |title| text::line(&title, 200),
        );
        let story = work.and_then(|work| work.subject.serves()).cloned();
        let role = work.and_then(|work| work.subject.story()?.role.clone());
        Some(Active {
            story,
            title,
            step,
            since,
            role,
            attempt: work.map(super::Work::number),
            agent,
            log,
        })
    }
}
