//! What a run has spent beyond its finished turns, and the limits that apply to members and implementers.

use std::collections::{BTreeMap, VecDeque};

use ralph_model::settings::Limits;
use ralph_model::turn::Usage;
use ralph_model::{Event, LaneId, Member, VoteId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Budget {
    limits: Limits,
    /// The usage of implementers' running turns.
    #[serde(rename = "workers")]
    implementers: BTreeMap<LaneId, Usage>,
    /// The usage of members' running turns.
    members: Vec<(MemberTurnId, Usage)>,
    /// The usage of members' ended turns, until the journal has it.
    billed: VecDeque<Usage>,
    /// Whether the run waits because all runs together have spent the day's budget.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    day_spent: bool,
}

/// A member's turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberTurnId {
    pub member: Member,
    /// `None` for a patrol.
    pub vote: Option<VoteId>,
}

impl Budget {
    pub fn new(limits: &Limits) -> Self {
        Self {
            limits: limits.clone(),
            ..Self::default()
        }
    }

    /// Applies `event`. A turn that ends with no `turn.ended`, as in a crash, is added to `finished`.
    pub fn fold(&mut self, event: &Event, finished: &mut Usage) {
        self.day_spent = match event {
            Event::RunWaiting { day_spent, .. } => *day_spent,
            Event::StepStarted { .. }
            | Event::FinalReviewBegun(_)
            | Event::RunPaused { .. }
            | Event::RunResumed { .. } => false,
            _ => self.day_spent,
        };
        match event {
            Event::RunConfigured { settings } => self.limits = settings.limits.clone(),
            Event::TurnSpending { lane, usage } => _ = self.implementers.insert(*lane, *usage),
            Event::TurnEnded { lane, .. } => _ = self.implementers.remove(lane),
            Event::MemberSpent { .. } => _ = self.billed.pop_front(),
            _ => self
                .implementers
                .extract_if(.., |lane, _| event.ends_step(*lane))
                .for_each(|(_, usage)| *finished += usage),
        }
    }

    /// Returns the limit that has been reached, if one has.
    pub fn exceeded_budget(&self, finished: Usage) -> Option<String> {
        let mut all = finished;
        let members = self.members.iter().map(|(_, usage)| usage);
        for usage in self
            .implementers
            .values()
            .chain(members)
            .chain(&self.billed)
        {
            all += *usage;
        }
        let by_day = || "today's runs have reached queue.daily".to_owned();
        let own = self.limits.exceeded_budget(all);
        own.or_else(|| self.day_spent.then(by_day))
    }

    /// Notes what a member's turn has used so far.
    pub fn spend(&mut self, member_turn: MemberTurnId, usage: Usage) {
        self.members.retain(|(other, _)| *other != member_turn);
        self.members.push((member_turn, usage));
    }

    pub fn member_turns(&self) -> impl Iterator<Item = &MemberTurnId> {
        self.members.iter().map(|(member_turn, _)| member_turn)
    }

    /// Ends a member's turn, and returns what it is billed. One that gives no `total` has used what it last reported.
    pub fn bill(&mut self, member_turn: &MemberTurnId, total: Usage) -> Option<Usage> {
        let running = self.members.extract_if(.., |(turn, _)| turn == member_turn);
        let so_far = running.last().map(|(_, usage)| usage);
        let bill = (total != Usage::default()).then_some(total).or(so_far);
        self.billed.extend(bill);
        bill
    }
}
