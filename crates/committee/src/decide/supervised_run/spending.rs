//! What members' agents cost, and stopping them at the run's budget.

use ralph_ipc::request::CommitteeUpdate;
use ralph_model::power::Authority;
use ralph_model::turn::Usage;

use super::{Case, Unsaved};
use crate::decide::budget::Spender;
use crate::decide::run_view::Phase;

impl Case {
    /// Why no member's agent is asked, if none is.
    pub(super) fn out_of_budget(&self) -> Option<String> {
        self.view
            .budget
            .overspent(self.view.usage)
            .map(|why| format!("the run's budget is spent: {why}"))
    }

    pub(super) fn spend(&mut self, spender: Spender, usage: Usage) {
        self.view.budget.spend(spender, usage);
        self.touch(Unsaved::Decisions);
    }

    pub(super) fn bill(&mut self, spender: &Spender, total: Usage) {
        if let Some(usage) = self.view.budget.bill(spender, total) {
            let run = self.view.run.clone();
            let member = spender.member;
            self.outbox
                .push_back(CommitteeUpdate::Spent { run, member, usage });
            self.touch(Unsaved::Decisions);
        }
    }

    /// For a case from the store: the turns that were running have gone with the last committee.
    pub fn bill_lost_turns(&mut self) {
        for spender in Vec::from_iter(self.view.budget.spenders().cloned()) {
            self.bill(&spender, Usage::default());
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
        if std::mem::replace(&mut self.told_of_budget, reason.is_some()) {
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
