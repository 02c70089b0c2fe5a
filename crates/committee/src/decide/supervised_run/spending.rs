//! What members' agents cost, and stopping them at the run's budget.

use ralph_ipc::request::CommitteeUpdate;
use ralph_model::power::Authority;
use ralph_model::turn::Usage;

use super::{SupervisedRun, Unsaved};
use crate::decide::budget::MemberTurnId;
use crate::decide::run_view::Phase;

impl SupervisedRun {
    /// Why no member's agent is asked, if none is.
    pub(super) fn out_of_budget(&self) -> Option<String> {
        self.view
            .budget
            .overspent(self.view.usage)
            .map(|why| format!("the run's budget is spent: {why}"))
    }

    pub(super) fn spend(&mut self, member_turn: MemberTurnId, usage: Usage) {
        self.view.budget.spend(member_turn, usage);
        self.touch(Unsaved::Decisions);
    }

    pub(super) fn bill(&mut self, member_turn: &MemberTurnId, total: Usage) {
        if let Some(usage) = self.view.budget.bill(member_turn, total) {
            let run = self.view.run.clone();
            let member = member_turn.member;
            self.outbox
                .push_back(CommitteeUpdate::Spent { run, member, usage });
            self.touch(Unsaved::Decisions);
        }
    }

    /// For a case from the store: the turns that were running have gone with the last committee.
    pub fn bill_lost_turns(&mut self) {
        for member_turn in Vec::from_iter(self.view.budget.member_turns().cloned()) {
            self.bill(&member_turn, Usage::default());
        }
    }

    /// Tells a person, once, of a pause that rules do not lift and members can no longer look at.
    pub(super) fn report_stuck_pause(&mut self) {
        let needs_judgement = matches!(
            self.view.phase,
            Phase::Paused {
                by: Authority::Committee,
                ..
            }
        ) && self.paused_on_judgement
            && !self.view.settings.members.is_empty();
        let reason = self.out_of_budget().filter(|_| needs_judgement);
        if std::mem::replace(&mut self.reported_stuck_pause, reason.is_some()) {
            return;
        }
        if let Some(reason) = reason {
            self.outbox.push_back(CommitteeUpdate::PauseStuck {
                run: self.view.run.clone(),
                reason,
            });
            self.touch(Unsaved::Decisions);
        }
    }
}
