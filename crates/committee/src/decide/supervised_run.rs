//! One run under supervision: what is known of it, and the votes and patrols that it has going.

mod clock_jumps;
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
use ralph_model::status::{Ending, MemberStatus, State};
use ralph_model::{Event, Member, Record, VoteId, text};
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use super::alerts::{Cause, Claim, Scene};
use super::ballot_count::{Sitting, Stage};
use super::budget::Spender;
use super::job::{Answer, Job, Look, Report};
use super::patrol_schedule::Calendar;
use super::readings::Vitals;
use super::run_view::{Phase, View};
use super::vote_log::Minute;
use crate::time::after;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub view: View,
    /// Open votes, and closed ones that the executor does not have yet.
    pub sittings: Vec<Sitting>,
    pub calendar: Calendar,
    /// Guidance, bills and news for the executor.
    pub outbox: VecDeque<CommitteeUpdate>,
    /// Alerts that have had a vote and keep quiet for a while.
    lulls: Vec<votes::Lull>,
    /// What was wrong with each member's agent, the last time it was tried.
    unreachable: BTreeMap<Member, String>,
    /// The members whose agents need a person, who has been told so.
    #[serde(default)]
    need_a_person: BTreeSet<Member>,
    paused_on_judgement: bool,
    /// Whether a person has been told that the budget leaves the run paused.
    #[serde(default)]
    told_of_budget: bool,
    /// What the clock read when it last advanced.
    #[serde(default)]
    advanced_at: Option<Timestamp>,
    /// The run as each member on patrol was shown it. After a restart the patrol begins again.
    #[serde(skip)]
    shown: BTreeMap<Member, View>,
    #[serde(skip)]
    pub vitals: Option<Vitals>,
    #[serde(skip)]
    pub(super) minutes: Vec<Minute>,
    #[serde(skip)]
    pub(super) unsaved: Unsaved,
}

/// What would be lost in a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unsaved {
    #[default]
    Nothing,
    /// What the journal or a new look would bring back.
    Knowledge,
    /// What the committee itself decided, which must be on disk before anyone hears of it.
    Decisions,
}

/// How things stand beyond the run.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub now: Timestamp,
    /// Whether the view is of the present rather than of history.
    pub caught_up: bool,
    pub executor: Option<u32>,
    pub silent_for: Option<Duration>,
}

impl Case {
    pub fn new(created: &Record, launch: &Launch, now: Timestamp, rng: &mut StdRng) -> Self {
        let view = View::new(created, launch);
        Self {
            calendar: Calendar::new(&view.settings, now, rng),
            view,
            sittings: Vec::new(),
            outbox: VecDeque::new(),
            lulls: Vec::new(),
            unreachable: BTreeMap::new(),
            need_a_person: BTreeSet::new(),
            paused_on_judgement: false,
            told_of_budget: false,
            advanced_at: None,
            shown: BTreeMap::new(),
            vitals: None,
            minutes: Vec::new(),
            unsaved: Unsaved::Decisions,
        }
    }

    pub fn scene(&self, moment: &Moment) -> Scene<'_> {
        Scene {
            now: moment.now,
            view: &self.view,
            vitals: self.vitals.as_ref(),
            silent_for: moment.silent_for,
            paused_on_judgement: self.paused_on_judgement,
        }
    }

    pub fn take_in(&mut self, record: &Record, moment: &Moment, rng: &mut StdRng) {
        let patrol_span = |view: &View| {
            (
                view.has_ended(),
                view.settings.patrol_min,
                view.settings.patrol_max,
            )
        };
        let before = patrol_span(&self.view);
        self.view.fold(record, moment.now);
        self.touch(Unsaved::Knowledge);
        if before != patrol_span(&self.view) && !self.view.has_ended() {
            self.calendar.redraw(&self.view.settings, moment.now, rng);
            self.touch(Unsaved::Decisions);
        }
        match &record.event {
            Event::VoteClosed(decision) => {
                self.delivered(&decision.proposal().id, None, moment.now)
            }
            Event::VoteRequested { power, reason } => {
                match Claim::new(&self.scene(moment), None, power.clone(), None, reason) {
                    Ok(claim) => _ = self.open(Cause::Claim(claim), "plan review", moment),
                    Err(why) => tracing::info!("no vote on what a plan review asked for: {why}"),
                }
            }
            Event::RunResumed { .. } => {
                self.lulls.clear();
                self.retry_members(moment.now);
            }
            _ => {}
        }
        self.patrol_after(&record.event, moment);
    }

    /// Closes the case of a run whose records have gone.
    pub fn abandon(&mut self, now: Timestamp) {
        let reason = "the executor's journal was replaced";
        self.view.phase = Phase::Ended(Ending {
            state: State::Failed,
            reason: reason.to_owned(),
        });
        self.view.seq = 0;
        self.call_back(reason, now);
        self.touch(Unsaved::Decisions);
    }

    pub fn hear(&mut self, report: Report, moment: &Moment, rng: &mut StdRng) {
        match report {
            Report::Measured(vitals) => self.observe(vitals),
            Report::Spending { spender, usage } => self.spend(spender, usage),
            Report::Unclear { vote, member } => self.spoke_unclearly(&vote, member),
            Report::Voted {
                vote,
                member,
                round,
                answer,
            } => {
                self.account(member, Some(&vote), &answer);
                self.voted(&vote, member, round, answer.reply, moment, rng);
            }
            Report::Patrolled { member, answer } => {
                self.account(member, None, &answer);
                self.patrolled(member, answer.reply, moment);
                self.shown.remove(&member);
            }
            Report::Restarted { vote, result } => self.restarted(&vote, result),
            Report::Delivered { vote, refusal } => self.delivered(&vote, refusal, moment.now),
            Report::Posted => {
                self.outbox.pop_front();
                self.touch(Unsaved::Decisions);
            }
        }
    }

    /// Does all that the facts and the time call for.
    pub fn advance(&mut self, moment: &Moment, rng: &mut StdRng) {
        self.keep_time(moment.now);
        self.withdraw_outdated(moment);
        self.raise_alerts(moment);
        self.vote_by_rule(moment);
        self.advance_patrols(moment, rng);
        self.report_stuck_pause();
        self.note_what_patrols_see(moment.now);
        self.report_wait(moment.now);
    }

    fn observe(&mut self, vitals: Vitals) {
        let stall = self.view.settings.stall;
        if let Some(readings) = &vitals.turns {
            for turn in self.view.turns_mut() {
                let reading = readings.get(&turn.id);
                turn.signs.observe(vitals.at, reading, stall);
                turn.repeat.take_if(|repeat| {
                    repeat.reported_at <= vitals.at
                        && reading.is_none_or(|now| now.repeats < repeat.times)
                });
            }
        }
        self.vitals = Some(vitals);
    }

    fn account<T>(&mut self, member: Member, vote: Option<&VoteId>, answer: &Answer<T>) {
        match answer.reply.as_ref().map_err(|absence| absence.fault()) {
            Ok(_) => drop(self.unreachable.remove(&member)),
            Err(Some(fault)) => drop(self.unreachable.insert(member, text::line(fault, 300))),
            Err(None) => {}
        }
        self.report_outage(member, answer.reply.as_ref().err());
        self.bill(
            &Spender {
                member,
                vote: vote.cloned(),
            },
            answer.usage,
        );
        self.touch(Unsaved::Decisions);
    }

    fn touch(&mut self, unsaved: Unsaved) {
        self.unsaved = self.unsaved.max(unsaved);
    }

    fn minute(&mut self, minute: Minute) {
        self.minutes.push(minute);
        self.touch(Unsaved::Decisions);
    }

    fn was_measured_since(&self, time: Timestamp) -> bool {
        self.vitals.as_ref().is_some_and(|vitals| vitals.at >= time)
    }

    fn has_agent(&self, member: Member, excuse: Option<&String>) -> bool {
        excuse.is_none()
            && self.view.settings.members.contains_key(&member)
            && self.out_of_budget().is_none()
    }

    /// Whether a vote or patrol is live.
    pub fn is_busy(&self) -> bool {
        !self.sittings.is_empty()
            || !self.outbox.is_empty()
            || self.calendar.errands().next().is_some()
    }

    pub fn is_closed(&self) -> bool {
        self.view.has_ended() && !self.is_busy()
    }

    fn stall_deadlines(&self) -> impl Iterator<Item = Timestamp> {
        self.view
            .turns()
            .map(|(_, turn)| after(turn.signs.quiet_since, self.view.settings.stall))
    }

    /// When the run is next measured. Every wait in a case ends with a look, so this is its only deadline.
    pub fn next_look(&self) -> Option<Timestamp> {
        if self.is_closed() {
            return None;
        }
        let Some(Vitals { at: last, .. }) = self.vitals else {
            return Some(Timestamp::MIN);
        };
        let period = (self.view.settings.stall / 8)
            .clamp(Duration::from_millis(250), Duration::from_secs(30));
        let review = match self.view.phase {
            Phase::Paused { review_at, .. } => review_at,
            _ => None,
        };
        self.stall_deadlines()
            .chain(
                self.sittings
                    .iter()
                    .flat_map(Sitting::seats)
                    .map(|(.., seat)| seat.from),
            )
            .chain(self.calendar.errands().map(|(_, errand)| errand.from))
            .chain(self.lulls.iter().map(|lull| lull.until))
            .chain(review)
            .chain([self.view.stirred_at, after(last, period)])
            .filter(|time| *time > last)
            .min()
    }

    pub fn look(&self, now: Timestamp) -> Look {
        let is_in_doubt = self.stall_deadlines().any(|deadline| deadline <= now)
            || self.view.turns().any(|(_, turn)| turn.repeat.is_some());
        // The search that led to a vote a moment ago is not made twice.
        let just_searched = self.sittings.iter().any(|sitting| {
            sitting.entry.proposer == votes::WATCHER
                && now.duration_since(sitting.entry.at).unsigned_abs() < Duration::from_millis(200)
        });
        Look {
            at: now,
            thorough: is_in_doubt && !just_searched,
        }
    }

    /// All that should be under way.
    pub fn jobs(&self, now: Timestamp) -> Vec<Job> {
        let mut jobs = Vec::from_iter(
            self.next_look()
                .filter(|due| *due <= now)
                .map(|_| Job::Measure),
        );
        for sitting in &self.sittings {
            let vote = || sitting.proposal.id.clone();
            match sitting.stage {
                Stage::Restarting(_) => jobs.push(Job::Restart(vote())),
                Stage::Delivering(_) => jobs.push(Job::Deliver(vote())),
                Stage::Voting { .. } => {}
            }
            for (round, member, seat) in sitting.seats() {
                if self.has_agent(member, seat.excuse.as_ref())
                    && self.was_measured_since(seat.from)
                {
                    jobs.push(Job::Ballot {
                        vote: vote(),
                        member,
                        round,
                    });
                }
            }
        }
        for (member, errand) in self.calendar.errands() {
            if self.has_agent(member, errand.excuse.as_ref())
                && self.was_measured_since(errand.from)
            {
                jobs.push(Job::Patrol(member));
            }
        }
        jobs.extend(self.outbox.front().map(|_| Job::Post));
        jobs
    }

    pub fn members(&self) -> Vec<MemberStatus> {
        let backend = |member| {
            self.view
                .settings
                .members
                .get(member)
                .map_or("rules", |agent| &agent.name)
        };
        let status = self
            .calendar
            .diaries
            .iter()
            .map(|(member, diary)| MemberStatus {
                name: *member,
                backend: backend(member).to_owned(),
                unreachable: match self.view.has_ended() {
                    true => self.unreachable.get(member).cloned(),
                    false => self.excuse(*member, self.unreachable.get(member)),
                },
                last_patrol: diary.last,
                next_patrol: (!self.view.has_ended()).then_some(diary.next),
            });
        status.collect()
    }
}
