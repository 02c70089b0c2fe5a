//! What members' agents cost, and stopping them at the run's budget.

use ralph_ipc::request::CommitteeUpdate;
use ralph_model::power::Authority;
use ralph_model::turn::Usage;

use super::SupervisedRun;
use crate::decide::budget::MemberTurnId;
use crate::decide::run_view::RunPhase;

impl SupervisedRun {
    /// Returns why no member's agent is asked, if the budget is spent.
    pub(super) fn out_of_budget(&self) -> Option<String> {
        let why = self.view.budget.exceeded_budget(self.view.usage)?;
        Some(format!("the run's budget is spent: {why}"))
    }

    pub(super) fn bill(&mut self, member_turn: &MemberTurnId, total: Usage) {
        if let Some(usage) = self.view.budget.bill(member_turn, total) {
            let run = self.view.run.clone();
            let member = member_turn.member;
            self.send(CommitteeUpdate::Spent { run, member, usage });
        }
    }

    /// Bills the members' turns that were running when the last committee stopped.
    pub fn bill_lost_turns(&mut self) {
        for member_turn in Vec::from_iter(self.view.budget.member_turns().cloned()) {
            self.bill(&member_turn, Usage::default());
        }
    }

    /// Reports, once, a pause that rules do not lift and that members have no budget left to review.
    pub(super) fn report_stuck_pause(&mut self) {
        let is_paused = matches!(
            &self.view.phase,
            RunPhase::Paused {
                by: Authority::Committee,
                ..
            }
        );
        let needs_judgement =
            is_paused && self.paused_on_judgement && !self.view.settings.members.is_empty();
        let reason = self.out_of_budget().filter(|_| needs_judgement);
        let was_reported = std::mem::replace(&mut self.reported_stuck_pause, reason.is_some());
        if !was_reported && let Some(reason) = reason {
            let run = self.view.run.clone();
            self.send(CommitteeUpdate::PauseStuck { run, reason });
        }
    }
}
