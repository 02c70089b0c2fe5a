//! When each member next looks at a run, and at what.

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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberSchedule {
    pub next: Timestamp,
    pub last: Option<Timestamp>,
    /// The patrol under way. There is never a second behind it.
    #[serde(rename = "errand")]
    pub patrol: Option<Patrol>,
    /// What it found on its latest patrols.
    pub notes: VecDeque<String>,
    topics_covered: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Patrol {
    pub trigger: Trigger,
    pub topic: String,
    /// The member looks once the run has been measured at or after this time.
    pub from: Timestamp,
    /// Why its agent is not being asked.
    #[serde(rename = "excuse")]
    pub agent_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    Timer,
    Wake,
    Daily,
    GatesFailing,
    Crash,
    Finished,
    Milestone,
}

impl Trigger {
    pub fn name(self) -> &'static str {
        match self {
            Self::Timer => "timer",
            Self::Wake => "wake",
            Self::Daily => "daily",
            Self::GatesFailing => "gates-failing",
            Self::Crash => "crash",
            Self::Finished => "finished",
            Self::Milestone => "milestone",
        }
    }

    /// `None` where the member's own rotation decides.
    fn topic(self) -> Option<&'static str> {
        match self {
            Self::Timer | Self::Wake => None,
            Self::Daily => Some("what the last day achieved, and what it cost"),
            Self::GatesFailing => Some("why the gates have failed twice on the same work"),
            Self::Crash => Some("why the agent crashed, and whether it will again"),
            Self::Finished => Some("whether the finished work is what the plan asked for"),
            Self::Milestone => {
                Some("whether the roadmap still leads to the project's vision, at a sane cost")
            }
        }
    }
}

fn topics(member: Member) -> [&'static str; 3] {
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
    after(
        now,
        rng.random_range(settings.patrol_min..=settings.patrol_max.max(settings.patrol_min)),
    )
}

impl PatrolSchedule {
    pub fn new(settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) -> Self {
        let members = Member::ALL.map(|member| {
            let next = draw(settings, now, rng);
            (
                member,
                MemberSchedule {
                    next,
                    last: None,
                    patrol: None,
                    notes: VecDeque::new(),
                    topics_covered: 0,
                },
            )
        });
        Self {
            members: members.into(),
            daily: after(now, DAY),
        }
    }

    pub fn redraw(&mut self, settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) {
        self.members
            .values_mut()
            .for_each(|schedule| schedule.next = draw(settings, now, rng));
        self.daily = after(now, DAY);
    }

    pub fn shift(&mut self, jump: Jump) {
        jump.shift_due(&mut self.daily);
        for schedule in self.members.values_mut() {
            jump.shift_due(&mut schedule.next);
            schedule
                .patrol
                .iter_mut()
                .for_each(|patrol| jump.shift(&mut patrol.from));
        }
    }

    /// Puts nothing further off than a draw could.
    pub fn cap(&mut self, settings: &CommitteeSettings, now: Timestamp) {
        let latest = after(now, settings.patrol_max.max(settings.patrol_min));
        self.members
            .values_mut()
            .for_each(|schedule| schedule.next = schedule.next.min(latest));
        self.daily = self.daily.min(after(now, DAY));
    }

    pub fn next(&self) -> Timestamp {
        self.members
            .values()
            .map(|schedule| schedule.next)
            .fold(self.daily, Timestamp::min)
    }

    /// Starts what is due. The next time is drawn from now, so however many were missed, one is made up.
    pub fn fire(&mut self, settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) {
        for member in Member::ALL {
            if let Some(schedule) = self
                .members
                .get_mut(&member)
                .filter(|schedule| schedule.next <= now)
            {
                schedule.next = draw(settings, now, rng);
                self.send(member, Trigger::Timer, now);
            }
        }
        if self.daily <= now {
            self.daily = after(now, DAY);
            self.send_one(Member::Gamma, Trigger::Daily, settings, now);
        }
    }

    /// Sends `member` on patrol, unless it is out already.
    pub fn send(&mut self, member: Member, trigger: Trigger, now: Timestamp) {
        let Some(schedule) = self
            .members
            .get_mut(&member)
            .filter(|schedule| schedule.patrol.is_none())
        else {
            return;
        };
        let topic = trigger.topic().unwrap_or_else(|| {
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

    /// Sends the member whose charter it is, or another if that one is out or only the other has an agent.
    pub fn send_one(
        &mut self,
        chartered: Member,
        trigger: Trigger,
        settings: &CommitteeSettings,
        now: Timestamp,
    ) {
        if self.patrols().any(|(_, patrol)| patrol.trigger == trigger) {
            return;
        }
        let free = self
            .members
            .iter()
            .filter(|(_, schedule)| schedule.patrol.is_none())
            .map(|(member, _)| *member);
        if let Some(member) =
            free.max_by_key(|m| (settings.members.contains_key(m), *m == chartered))
        {
            self.send(member, trigger, now);
        }
    }

    pub fn patrols(&self) -> impl Iterator<Item = (Member, &Patrol)> {
        self.members
            .iter()
            .filter_map(|(member, schedule)| Some((*member, schedule.patrol.as_ref()?)))
    }

    pub fn patrol(&mut self, member: Member) -> Option<&mut Patrol> {
        self.members.get_mut(&member)?.patrol.as_mut()
    }

    pub fn finish(&mut self, entry: &PatrolEntry) {
        let Some(schedule) = self.members.get_mut(&entry.member) else {
            return;
        };
        schedule.patrol = None;
        schedule.last = Some(entry.at);
        schedule.notes.push_back(format!(
            "{:.0}, on {}: {}",
            entry.at,
            entry.topic,
            text::line(&entry.findings, 1000)
        ));
        if schedule.notes.len() > NOTES_KEPT {
            schedule.notes.pop_front();
        }
    }
}
