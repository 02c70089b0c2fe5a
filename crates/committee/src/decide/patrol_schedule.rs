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
pub struct Calendar {
    pub diaries: BTreeMap<Member, Diary>,
    daily: Timestamp,
}

/// One member's patrols of one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diary {
    pub next: Timestamp,
    pub last: Option<Timestamp>,
    /// The patrol under way. There is never a second behind it.
    pub errand: Option<Errand>,
    /// What it found on its latest patrols.
    pub notes: VecDeque<String>,
    topics_covered: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Errand {
    pub trigger: Trigger,
    pub topic: String,
    /// The member looks once the run has been measured at or after this time.
    pub from: Timestamp,
    /// Why its agent is not being asked.
    pub excuse: Option<String>,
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

impl Calendar {
    pub fn new(settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) -> Self {
        let diaries = Member::ALL.map(|member| {
            let next = draw(settings, now, rng);
            (
                member,
                Diary {
                    next,
                    last: None,
                    errand: None,
                    notes: VecDeque::new(),
                    topics_covered: 0,
                },
            )
        });
        Self {
            diaries: diaries.into(),
            daily: after(now, DAY),
        }
    }

    pub fn redraw(&mut self, settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) {
        self.diaries
            .values_mut()
            .for_each(|diary| diary.next = draw(settings, now, rng));
        self.daily = after(now, DAY);
    }

    pub fn shift(&mut self, jump: Jump) {
        jump.shift_due(&mut self.daily);
        for diary in self.diaries.values_mut() {
            jump.shift_due(&mut diary.next);
            diary
                .errand
                .iter_mut()
                .for_each(|errand| jump.shift(&mut errand.from));
        }
    }

    /// Puts nothing further off than a draw could.
    pub fn cap(&mut self, settings: &CommitteeSettings, now: Timestamp) {
        let latest = after(now, settings.patrol_max.max(settings.patrol_min));
        self.diaries
            .values_mut()
            .for_each(|diary| diary.next = diary.next.min(latest));
        self.daily = self.daily.min(after(now, DAY));
    }

    pub fn next(&self) -> Timestamp {
        self.diaries
            .values()
            .map(|diary| diary.next)
            .fold(self.daily, Timestamp::min)
    }

    /// Starts what is due. The next time is drawn from now, so however many were missed, one is made up.
    pub fn fire(&mut self, settings: &CommitteeSettings, now: Timestamp, rng: &mut StdRng) {
        for member in Member::ALL {
            if let Some(diary) = self
                .diaries
                .get_mut(&member)
                .filter(|diary| diary.next <= now)
            {
                diary.next = draw(settings, now, rng);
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
        let Some(diary) = self
            .diaries
            .get_mut(&member)
            .filter(|diary| diary.errand.is_none())
        else {
            return;
        };
        let topic = trigger.topic().unwrap_or_else(|| {
            let topics = topics(member);
            diary.topics_covered += 1;
            topics[(diary.topics_covered - 1) % topics.len()]
        });
        diary.errand = Some(Errand {
            trigger,
            topic: topic.to_owned(),
            from: now,
            excuse: None,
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
        if self.errands().any(|(_, errand)| errand.trigger == trigger) {
            return;
        }
        let free = self
            .diaries
            .iter()
            .filter(|(_, diary)| diary.errand.is_none())
            .map(|(member, _)| *member);
        if let Some(member) =
            free.max_by_key(|m| (settings.members.contains_key(m), *m == chartered))
        {
            self.send(member, trigger, now);
        }
    }

    pub fn errands(&self) -> impl Iterator<Item = (Member, &Errand)> {
        self.diaries
            .iter()
            .filter_map(|(member, diary)| Some((*member, diary.errand.as_ref()?)))
    }

    pub fn errand(&mut self, member: Member) -> Option<&mut Errand> {
        self.diaries.get_mut(&member)?.errand.as_mut()
    }

    pub fn come_back(&mut self, entry: &PatrolEntry) {
        let Some(diary) = self.diaries.get_mut(&entry.member) else {
            return;
        };
        diary.errand = None;
        diary.last = Some(entry.at);
        diary.notes.push_back(format!(
            "{:.0}, on {}: {}",
            entry.at,
            entry.topic,
            text::line(&entry.findings, 1000)
        ));
        if diary.notes.len() > NOTES_KEPT {
            diary.notes.pop_front();
        }
    }
}
