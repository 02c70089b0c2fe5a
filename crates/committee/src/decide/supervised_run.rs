//! One supervised run: what is known of it, and its votes and patrols.

mod clock_jumps;
mod final_review;
mod patrol_proposals;
mod patrols;
mod rule_ballots;
mod spending;
mod stuck_votes;
mod votes;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::request::CommitteeUpdate;
use ralph_model::event::Launch;
use ralph_model::status::{Ending, MemberStatus, RunState};
use ralph_model::{Event, Member, Record, VoteId, text};
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use super::alerts::{Cause, Facts, RequestedAction};
use super::ballot_count::{ActiveVote, ExecutorId, VoteStage};
use super::budget::MemberTurnId;
use super::job::{Job, JobReport, MeasureSpec, MemberAnswer, NoAnswer};
use super::patrol_schedule::PatrolSchedule;
use super::readings::Measurement;
use super::run_view::{RunPhase, RunView, TurnView};
use super::vote_log::LogEntry;
use crate::time::{after, between};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SupervisedRun {
    pub view: RunView,
    /// Open votes, and closed ones that the executor does not have yet.
    #[serde(rename = "sittings")]
    pub votes: Vec<ActiveVote>,
    #[serde(rename = "calendar")]
    pub schedule: PatrolSchedule,
    /// Updates that the executor does not have yet.
    pub outbox: VecDeque<CommitteeUpdate>,
    /// Alerts that have had a vote, and are suppressed for a while.
    #[serde(rename = "lulls")]
    backoffs: Vec<votes::Backoff>,
    /// What was wrong with each member's agent, the last time it was tried.
    unreachable: BTreeMap<Member, String>,
    /// The members whose agents need a person, who has been told so.
    #[serde(default)]
    need_a_person: BTreeSet<Member>,
    paused_on_judgement: bool,
    /// Whether a person has been told that the budget leaves the run paused.
    #[serde(default, rename = "told_of_budget")]
    reported_stuck_pause: bool,
    /// What the members have done in the latest round of the final review.
    #[serde(default)]
    final_review: Option<final_review::RoundProgress>,
    /// What the clock read at the last advance.
    #[serde(default)]
    advanced_at: Option<Timestamp>,
    /// The run as each member on patrol was shown it. After a restart the patrol begins again.
    #[serde(skip)]
    shown: BTreeMap<Member, RunView>,
    #[serde(skip)]
    pub measurement: Option<Measurement>,
    #[serde(skip)]
    pub(super) log_entries: Vec<LogEntry>,
    #[serde(skip)]
    pub(super) unsaved: Unsaved,
}

/// What would be lost in a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unsaved {
    #[default]
    Nothing,
    /// What the journal or a new measurement would bring back.
    Recoverable,
    /// What the committee itself decided, which must be on disk before anyone is told.
    Decisions,
}

/// What a decision needs from outside the run.
pub struct Context<'a> {
    pub now: Timestamp,
    /// Whether the whole journal has been read, so that the view shows the present.
    pub caught_up: bool,
    pub executor: Option<ExecutorId>,
    pub silent_for: Option<Duration>,
    /// The source of vote ids, patrol times and jitter. The driver seeds it.
    pub rng: &'a mut StdRng,
}

impl SupervisedRun {
    pub fn new(created: &Record, launch: &Launch, now: Timestamp, rng: &mut StdRng) -> Self {
        let view = RunView::new(created, launch);
        Self {
            schedule: PatrolSchedule::new(&view.settings, now, rng),
            view,
            votes: Vec::new(),
            outbox: VecDeque::new(),
            backoffs: Vec::new(),
            unreachable: BTreeMap::new(),
            need_a_person: BTreeSet::new(),
            paused_on_judgement: false,
            reported_stuck_pause: false,
            final_review: None,
            advanced_at: None,
            shown: BTreeMap::new(),
            measurement: None,
            log_entries: Vec::new(),
            unsaved: Unsaved::Decisions,
        }
    }

    pub fn facts(&self, cx: &Context) -> Facts<'_> {
        Facts {
            now: cx.now,
            view: &self.view,
            measurement: self.measurement.as_ref(),
            silent_for: cx.silent_for,
            paused_on_judgement: self.paused_on_judgement,
        }
    }

    /// Applies a record of the run. If it asks for a vote that cannot be opened, returns why.
    pub fn apply(&mut self, record: &Record, cx: &mut Context) -> Option<String> {
        let patrol_range = |view: &RunView| {
            (!view.has_ended()).then_some(view.settings.patrol_min..=view.settings.patrol_max)
        };
        let before = patrol_range(&self.view);
        self.view.fold(record, cx.now);
        self.unsaved = self.unsaved.max(Unsaved::Recoverable);
        if before != patrol_range(&self.view) && !self.view.has_ended() {
            self.schedule.redraw(&self.view.settings, cx.now, cx.rng);
            self.must_save();
        }
        match &record.event {
            Event::VoteClosed(decision) => self.delivered(&decision.proposal().id, None, cx.now),
            Event::VoteRequested { power, reason } => {
                match RequestedAction::new(&self.facts(cx), None, power.clone(), None, reason) {
                    Ok(requested) => _ = self.open(Cause::Requested(requested), "plan review", cx),
                    Err(why) => return Some(why),
                }
            }
            Event::RunResumed { .. } => {
                self.backoffs.clear();
                self.retry_members(cx.now);
            }
            Event::FinalReviewCancelled {} => self.cancel_final_review(cx.now),
            event => self.patrol_after(event, cx),
        }
        None
    }

    /// Closes a run whose records have gone.
    pub fn abandon(&mut self, now: Timestamp) {
        let reason = "the executor's journal was replaced";
        self.view.phase = RunPhase::Ended(Ending {
            state: RunState::Failed,
            reason: reason.to_owned(),
        });
        self.view.seq = 0;
        self.cancel_patrols(reason, now);
        self.must_save();
    }

    pub fn handle_report(&mut self, report: JobReport, cx: &mut Context) {
        match report {
            JobReport::Measured(measurement) => self.observe(measurement),
            JobReport::Spending { member_turn, usage } => {
                self.view.budget.spend(member_turn, usage);
                self.must_save();
            }
            JobReport::Unclear { vote, member } => self.note_unclear_reply(&vote, member),
            JobReport::Voted {
                vote,
                member,
                round,
                answer,
            } => {
                self.account(member, Some(&vote), &answer);
                self.handle_ballot(&vote, member, round, answer.reply, cx);
            }
            JobReport::Patrolled { member, answer } => {
                self.account(member, None, &answer);
                self.handle_patrol_reply(member, answer.reply, cx);
                self.shown.remove(&member);
            }
            JobReport::Restarted { vote, result } => self.restarted(&vote, result),
            JobReport::Delivered { vote, refusal } => self.delivered(&vote, refusal, cx.now),
            JobReport::UpdateSent => {
                self.outbox.pop_front();
                self.must_save();
            }
        }
    }

    /// Makes every decision that the facts and the time call for.
    pub fn advance(&mut self, cx: &mut Context) {
        self.cap_due_times(cx.now);
        self.withdraw_outdated(cx);
        self.open_votes_for_alerts(cx);
        self.vote_by_rule(cx);
        self.start_final_review(cx);
        self.advance_patrols(cx);
        self.end_final_review();
        self.report_stuck_pause();
        self.remember_views_shown(cx.now);
        self.report_wait(cx.now);
    }

    fn observe(&mut self, measurement: Measurement) {
        let stall = self.view.settings.stall;
        if let Some(readings) = &measurement.turns {
            for turn in self.view.turns_mut() {
                let reading = readings.get(&turn.id);
                turn.activity.observe(measurement.at, reading, stall);
                turn.repeat.take_if(|repeat| {
                    repeat.reported_at <= measurement.at
                        && reading.is_none_or(|now| now.repeats < repeat.times)
                });
            }
        }
        self.measurement = Some(measurement);
    }

    /// Records whether the member's agent could be reached, and bills its turn.
    fn account<T>(&mut self, member: Member, vote: Option<&VoteId>, answer: &MemberAnswer<T>) {
        match answer.reply.as_ref().map_err(NoAnswer::fault) {
            Ok(_) => _ = self.unreachable.remove(&member),
            Err(Some(fault)) => _ = self.unreachable.insert(member, text::line(fault, 300)),
            Err(None) => {}
        }
        self.report_outage(member, answer.reply.as_ref().err());
        let vote = vote.cloned();
        self.bill(&MemberTurnId { member, vote }, answer.usage);
        self.must_save();
    }

    /// Has the run stored before anything is done about what has just changed.
    fn must_save(&mut self) {
        self.unsaved = Unsaved::Decisions;
    }

    /// Queues `update` for the executor.
    fn send(&mut self, update: CommitteeUpdate) {
        self.outbox.push_back(update);
        self.must_save();
    }

    fn log(&mut self, log_entry: LogEntry) {
        self.log_entries.push(log_entry);
        self.must_save();
    }

    fn was_measured_since(&self, time: Timestamp) -> bool {
        matches!(&self.measurement, Some(measurement) if measurement.at >= time)
    }

    /// Returns whether the member's agent can be asked.
    fn has_agent(&self, member: Member, agent_error: Option<&String>) -> bool {
        agent_error.is_none()
            && self.view.settings.members.contains_key(&member)
            && self.out_of_budget().is_none()
    }

    /// Returns whether a vote, a patrol or an update is under way.
    pub fn is_busy(&self) -> bool {
        let is_patrolling = self.schedule.patrols().next().is_some();
        is_patrolling || !self.votes.is_empty() || !self.outbox.is_empty()
    }

    pub fn is_closed(&self) -> bool {
        self.view.has_ended() && !self.is_busy()
    }

    fn stall_deadlines(&self) -> impl Iterator<Item = Timestamp> {
        self.view
            .turns()
            .map(|(_, turn)| after(turn.activity.quiet_since, self.view.settings.stall))
    }

    /// Returns when the run is next measured. Every wait ends with a measurement, so this is its only deadline.
    pub fn next_measurement(&self) -> Option<Timestamp> {
        if self.is_closed() {
            return None;
        }
        let Some(Measurement { at: last, .. }) = self.measurement else {
            return Some(Timestamp::MIN);
        };
        let period = (self.view.settings.stall / 8)
            .clamp(Duration::from_millis(250), Duration::from_secs(30));
        let review = match self.view.phase {
            RunPhase::Paused { review_at, .. } => review_at,
            _ => None,
        };
        let ballots = self.votes.iter().flat_map(ActiveVote::pending);
        self.stall_deadlines()
            .chain(ballots.map(|(.., pending)| pending.from))
            .chain(self.schedule.patrols().map(|(_, patrol)| patrol.from))
            .chain(self.backoffs.iter().map(|backoff| backoff.until))
            .chain(review)
            .chain([self.view.remeasure_at, after(last, period)])
            .filter(|time| *time > last)
            .min()
    }

    pub fn measure_spec(&self, now: Timestamp) -> MeasureSpec {
        let is_in_doubt = self.stall_deadlines().any(|deadline| deadline <= now)
            || self.view.turns().any(|(_, turn)| turn.repeat.is_some());
        // The scan that led to a vote a moment ago is not repeated.
        let just_scanned = self.votes.iter().any(|active| {
            active.entry.proposer == votes::WATCHER
                && now.duration_since(active.entry.at).unsigned_abs() < Duration::from_millis(200)
        });
        let thorough = is_in_doubt && !just_scanned;
        // Files matter only once an agent is quiet. Starting halfway leaves nothing to do at the deadline.
        let files_matter = |turn: &&TurnView| {
            thorough || between(turn.activity.quiet_since, now) >= self.view.settings.stall / 2
        };
        let turns = self.view.lanes.values().flat_map(|lane| &lane.turn);
        MeasureSpec {
            at: now,
            thorough,
            check_files: turns.filter(files_matter).map(|turn| turn.id).collect(),
        }
    }

    /// Returns the jobs that should be running.
    pub fn jobs(&self, now: Timestamp) -> Vec<Job> {
        let mut jobs = Vec::new();
        if self.next_measurement().is_some_and(|due| due <= now) {
            jobs.push(Job::Measure);
        }
        let can_ask = |member, agent_error, from| {
            self.has_agent(member, agent_error) && self.was_measured_since(from)
        };
        for active in &self.votes {
            let vote = &active.proposal.id;
            match active.stage {
                VoteStage::Restarting(_) => jobs.push(Job::Restart(vote.clone())),
                VoteStage::Delivering(_) => jobs.push(Job::Deliver(vote.clone())),
                VoteStage::Voting { .. } => {}
            }
            for (round, member, pending) in active.pending() {
                if can_ask(member, pending.agent_error.as_ref(), pending.from) {
                    jobs.push(Job::Ballot {
                        vote: vote.clone(),
                        member,
                        round,
                    });
                }
            }
        }
        for (member, patrol) in self.schedule.patrols() {
            if can_ask(member, patrol.agent_error.as_ref(), patrol.from) {
                jobs.push(Job::Patrol(member));
            }
        }
        jobs.extend(self.outbox.front().map(|_| Job::SendUpdate));
        jobs
    }

    pub fn members(&self) -> Vec<MemberStatus> {
        let is_live = !self.view.has_ended();
        let status = self.schedule.members.iter().map(|(&member, schedule)| {
            let agent = self.view.settings.members.get(&member);
            let error = self.unreachable.get(&member);
            MemberStatus {
                name: member,
                backend: agent.map_or("rules", |agent| &agent.name).to_owned(),
                unreachable: if is_live {
                    self.why_by_rule(member, error)
                } else {
                    error.cloned()
                },
                last_patrol: schedule.last,
                next_patrol: is_live.then_some(schedule.next),
            }
        });
        status.collect()
    }
}
