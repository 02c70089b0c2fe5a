//! When each member next patrols a run, and on which topic.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::settings::CommitteeSettings;
use ralph_model::status::PatrolEntry;
use ralph_model::{Member, text};
use rand::RngExt;
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use crate::time::{Jump, after};

const DAY: Duration = Duration::from_hours(24);
const NOTES_KEPT: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PatrolSchedule {
    #[serde(rename = "diaries")]
    pub members: BTreeMap<Member, MemberSchedule>,
    daily: Timestamp,
}

/// One member's patrols of one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MemberSchedule {
    pub next: Timestamp,
    pub last: Option<Timestamp>,
    /// The patrol under way. No other is queued behind it.
    #[serde(rename = "errand")]
    pub patrol: Option<Patrol>,
    /// What the member found on its latest patrols.
    pub notes: VecDeque<String>,
    topics_covered: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Patrol {
    pub trigger: PatrolTrigger,
    pub topic: String,
    /// The patrol begins once the run has been measured at or after this time.
    pub from: Timestamp,
    /// How the member's agent failed, if it did. The member then patrols by rule.
    #[serde(rename = "excuse")]
    pub agent_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PatrolTrigger {
    Timer,
    Wake,
    Daily,
    GatesFailing,
    Crash,
    Finished,
    Milestone,
    FinalReview,
}

impl PatrolTrigger {
    /// Returns the patrol's topic, or `None` if the member takes the next of its own.
    pub fn topic(self, member: Member) -> Option<&'static str> {
        match self {
            Self::Timer | Self::Wake => None,
            Self::Daily => Some("what the last day achieved, and what it cost"),
            Self::GatesFailing => Some("why the gates have failed twice on the same work"),
            Self::Crash => Some("why the agent crashed, and whether it will again"),
            Self::Finished => Some("whether the finished work is what the plan asked for"),
            Self::Milestone => {
                Some("whether the roadmap still leads to the project's vision, at a sane cost")
            }
            Self::FinalReview => Some(match member {
                Member::Alpha => {
                    "whether the parts work together when they are run: start-up, errors, hangs and leftovers"
                }
                Member::Beta => {
                    "whether the code is correct, and whether its tests would notice if it were not"
                }
                Member::Gamma => {
                    "whether the branch does all that the plan asks, and nothing that it rules out"
                }
            }),
        }
    }
}

pub fn topics(member: Member) -> [&'static str; 3] {
    match member {
        Member::Alpha => [
            "whether attempts move the work forward or go in circles",
            "processes, memory and disk",
            "crashes, outages and timeouts",
        ],
        Member::Beta => [
            "whether the tests would notice if the new code were wrong",
            "whether accepted stories meet their criteria",
            "stubs, hard-coded results, swallowed errors and committed secrets",
        ],
        Member::Gamma => [
            "whether the work so far adds up to the goal",
            "what progress costs, in turns and money",
            "needless scope and complexity",
        ],
    }
}

fn draw(settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) -> Timestamp {
    let longest = settings.patrol_max.max(settings.patrol_min);
    after(now, rng.random_range(settings.patrol_min..=longest))
}

impl PatrolSchedule {
    pub fn new(settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) -> Self {
        let members = Member::ALL.map(|member| (member, MemberSchedule::default()));
        let mut schedule = Self {
            members: members.into(),
            daily: now,
        };
        schedule.redraw(settings, now, rng);
        schedule
    }

    pub fn redraw(&mut self, settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) {
        for schedule in self.members.values_mut() {
            schedule.next = draw(settings, now, rng);
        }
        self.daily = after(now, DAY);
    }

    pub fn shift(&mut self, jump: Jump) {
        jump.shift_due(&mut self.daily);
        for schedule in self.members.values_mut() {
            jump.shift_due(&mut schedule.next);
            if let Some(patrol) = &mut schedule.patrol {
                jump.shift(&mut patrol.from);
            }
        }
    }

    /// Brings forward every due time that is later than any that could be drawn now.
    pub fn cap(&mut self, settings: &CommitteeSettings, now: Timestamp) {
        let latest = after(now, settings.patrol_max.max(settings.patrol_min));
        for schedule in self.members.values_mut() {
            schedule.next = schedule.next.min(latest);
        }
        self.daily = self.daily.min(after(now, DAY));
    }

    pub fn next(&self) -> Timestamp {
        let timers = self.members.values().map(|schedule| schedule.next);
        timers.fold(self.daily, Timestamp::min)
    }

    /// Starts the patrols that are due. The next time is drawn from now, so many missed patrols lead to one.
    pub fn start_due(&mut self, settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) {
        for member in Member::ALL {
            let schedule = self.members.entry(member).or_default();
            if schedule.next <= now {
                schedule.next = draw(settings, now, rng);
                self.start(member, PatrolTrigger::Timer, now);
            }
        }
        if self.daily <= now {
            self.daily = after(now, DAY);
            self.start_one(Member::Gamma, PatrolTrigger::Daily, settings, now);
        }
    }

    /// Starts a patrol by `member`, unless the member is on one.
    pub fn start(&mut self, member: Member, trigger: PatrolTrigger, now: Timestamp) {
        let schedule = self.members.entry(member).or_default();
        if schedule.patrol.is_some() {
            return;
        }
        let topic = trigger.topic(member).unwrap_or_else(|| {
            let topics = topics(member);
            schedule.topics_covered += 1;
            topics[(schedule.topics_covered - 1) % topics.len()]
        });
        schedule.patrol = Some(Patrol {
            trigger,
            topic: topic.to_owned(),
            from: now,
            agent_error: None,
        });
    }

    /// Starts one patrol: by `preferred`, unless that member is busy or only another has an agent.
    pub fn start_one(
        &mut self,
        preferred: Member,
        trigger: PatrolTrigger,
        settings: &CommitteeSettings,
        now: Timestamp,
    ) {
        if self.patrols().any(|(_, patrol)| patrol.trigger == trigger) {
            return;
        }
        let is_free = |member: &Member| self.patrols().all(|(busy, _)| busy != *member);
        let fitness =
            |member: &Member| (settings.members.contains_key(member), *member == preferred);
        if let Some(member) = Member::ALL.into_iter().filter(is_free).max_by_key(fitness) {
            self.start(member, trigger, now);
        }
    }

    pub fn patrols(&self) -> impl Iterator<Item = (Member, &Patrol)> {
        self.members
            .iter()
            .filter_map(|(member, schedule)| Some((*member, schedule.patrol.as_ref()?)))
    }

    pub fn patrol_mut(&mut self, member: Member) -> Option<&mut Patrol> {
        self.members.get_mut(&member)?.patrol.as_mut()
    }

    /// Ends the patrol that `entry` records, and keeps its findings as a note for the next.
    pub fn finish(&mut self, entry: &PatrolEntry) {
        let schedule = self.members.entry(entry.member).or_default();
        schedule.patrol = None;
        schedule.last = Some(entry.at);
        let findings = text::line(&entry.findings, 1000);
        let note = format!("{:.0}, on {}: {findings}", entry.at, entry.topic);
        schedule.notes.push_back(note);
        if schedule.notes.len() > NOTES_KEPT {
            schedule.notes.pop_front();
        }
    }
}
