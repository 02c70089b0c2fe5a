//! The fold of a run's records into steps, waits and checkpoints.

mod steps;
mod test_changes;
mod waits;
mod work;

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use ralph_model::accounts::Account;
use ralph_model::plan::Plan;
use ralph_model::planning::Roadmap;
use ralph_model::turn::{Outage, OutageKind, Usage};
use ralph_model::{Event, LaneId, Member, Oid, Record, RunId, Settings, StoryId};
use serde::Serialize;

pub use self::steps::TimedStep;
pub use self::test_changes::{ChangeState, TestChange};
pub use self::waits::{TimedWait, WaitKind};
pub use self::work::DoneWork;
use super::Lanes;
use super::claims::Claims;
use super::diffs::Diffs;
use super::test_history::TestHistory;

#[derive(Default)]
pub struct RunHistory {
    /// The last record that has been applied.
    pub seq: u64,
    /// The plan, with each story marked done or not as of `seq`.
    pub plan: Plan,
    pub roadmap: Option<Roadmap>,
    pub steps: Vec<TimedStep>,
    pub waits: Vec<TimedWait>,
    pub checkpoints: Vec<DoneWork>,
    pub test_changes: Vec<TestChange>,
    pub tests: TestHistory,
    pub claims: Claims,
    pub diffs: Diffs,
    pub notices: Vec<TimedNotice>,
    pub member_costs: Vec<(Timestamp, Usage)>,
    /// The indices in `member_costs` of each member's turns.
    pub member_turns: BTreeMap<Member, Vec<usize>>,
    /// Every account that the run has used, since a resume may change them.
    pub accounts: Vec<Account>,
    pub lanes: Lanes,
    /// The runs before this one whose checkpoints are on its branch.
    pub earlier_runs: Vec<RunId>,
    /// The last commit of the run's own. What a person commits on top of it meets no gate.
    pub checked_tip: Option<Oid>,
    /// The commit that the latest rollback was to go back to.
    rollback_target: Option<Oid>,
    /// The agents of which a notice has said that they need a person.
    logged_out: HashSet<String>,
    agent_stories: HashSet<StoryId>,
    /// The stories whose accepted work has yet to be put back into a lane.
    accepted_by_hand: HashSet<StoryId>,
    last_at: Timestamp,
    /// The index in `steps` of each lane's running step.
    running: BTreeMap<LaneId, usize>,
    /// The indices in `test_changes` of each lane's pending changes.
    pending_changes: BTreeMap<LaneId, Vec<usize>>,
}

#[derive(Debug, Serialize)]
pub struct TimedNotice {
    pub at: Timestamp,
    pub text: String,
}

impl RunHistory {
    /// Applies the next record, and returns the story that it is about.
    pub fn apply(&mut self, record: &Record) -> Option<StoryId> {
        let story = self.lanes.observe(&record.event);
        self.time_steps(record, story.as_ref());
        self.time_waits(record);
        self.follow_tests(record, story.as_ref());
        self.tests.apply(record);
        self.claims.apply(record, story.as_ref());
        self.diffs.apply(record, story.as_ref());
        self.follow_work(record);
        match &record.event {
            Event::RunCreated(launch) => {
                self.add_accounts(&launch.settings);
                self.earlier_runs
                    .extend(launch.earlier.iter().flat_map(|it| it.runs.clone()));
            }
            Event::OrderChecked { clearance, .. } => {
                self.rollback_target.clone_from(&clearance.target)
            }
            Event::AgentOut {
                agent,
                outage:
                    Outage {
                        kind: OutageKind::NeedsPerson,
                        message,
                    },
                ..
            }
            | Event::MemberOut { agent, message, .. }
                if self.logged_out.insert(agent.clone()) =>
            {
                let text = format!("{agent} needed a person: {message}");
                self.notices.push(TimedNotice {
                    at: record.at,
                    text,
                });
            }
            Event::RunConfigured { settings } => self.add_accounts(settings),
            Event::TurnSpending { lane, usage } if let Some(&index) = self.running.get(lane) => {
                self.steps[index].usage = *usage;
            }
            Event::MemberSpent { member, usage } => {
                let turns = self.member_turns.entry(*member).or_default();
                turns.push(self.member_costs.len());
                self.member_costs.push((record.at, *usage));
            }
            Event::StoryDropped { .. } | Event::OrderUndone { .. } | Event::RunRewound { .. } => {
                self.follow_kept_checkpoints();
            }
            Event::Notice { text } => self.notices.push(TimedNotice {
                at: record.at,
                text: text.clone(),
            }),
            _ => {}
        }
        if let Event::WorkAccepted { commit: tip, .. }
        | Event::ProjectAmended { base: tip, .. }
        | Event::StoryDropped { base: tip, .. }
        | Event::RunRewound { base: tip, .. } = &record.event
        {
            self.checked_tip = Some(tip.clone());
        }
        self.seq = record.seq;
        self.last_at = record.at;
        story
    }

    /// Passes on which checkpoints are on the branch, once that may have changed.
    fn follow_kept_checkpoints(&mut self) {
        let kept = self.checkpoints.iter().filter(|done| done.kept);
        let kept: HashSet<_> = kept.map(|done| &done.commit).collect();
        self.diffs.mark_checkpoints(|commit| kept.contains(commit));
        for change in &mut self.test_changes {
            change.state = match &change.checkpoint {
                Some(commit) if kept.contains(commit) => ChangeState::Committed(commit.clone()),
                Some(_) => ChangeState::Undone,
                None => continue,
            };
        }
    }

    fn add_accounts(&mut self, settings: &Settings) {
        for account in settings.accounts() {
            if !self.accounts.contains(&account) {
                self.accounts.push(account);
            }
        }
    }
}
