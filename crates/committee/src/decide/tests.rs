//! The mind on a bench: a scripted run, a scripted world, and a clock that moves only when told.

mod alerts;
mod clock_jumps;
mod interleavings;
mod members;
mod patrols;
mod stuck_votes;
mod subject_property;
mod subjects;
mod votes;

use std::collections::BTreeMap;

use ralph_model::decision::Decision;
use ralph_model::event::Launch;
use ralph_model::goal::Goal;
use ralph_model::plan::{Plan, Story};
use ralph_model::power::Authority;
use ralph_model::settings::{AgentSpec, Protocol, RunOptions};
use ralph_model::status::{Ending, PatrolEntry, State};
use ralph_model::turn::{Step, Usage, Verdict};
use ralph_model::verify::{Bend, Doubt};
use ralph_model::vote::{Choice, Outcome, VoteEntry};
use ralph_model::work::Subject;
use ralph_model::{AttemptId, LaneId, Settings};
use rand::SeedableRng;

use super::ballot_count::Stage;
use super::job::{Absence, Answer, BallotReply};
use super::readings::{Disk, Reading, Vitals};
use super::*;

pub const LANE: LaneId = LaneId::CHECKOUT;
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
const STALL: Duration = Duration::from_mins(10);
const SECOND: Duration = Duration::from_secs(1);
const ROOMY: Disk = Disk {
    free_bytes: 50 << 30,
    total_bytes: 100 << 30,
};

/// What every agent is doing.
#[derive(Clone, Copy, PartialEq)]
enum Doing {
    Talking,
    Nothing,
    Writing,
    /// Using this share of a core.
    Computing(f64),
    Starting,
}

pub struct Bench {
    mind: Mind,
    now: Timestamp,
    run: RunId,
    doing: Doing,
    reading: Reading,
    disk: Disk,
    executor_beats: bool,
    executor_takes_decisions: bool,
    journal: Vec<Record>,
    /// The cursor and the case, as JSON.
    stored: (u64, Option<String>),
    votes: Vec<VoteEntry>,
    patrols: Vec<PatrolEntry>,
    /// What the executor was handed.
    decisions: Vec<Decision>,
}

impl Bench {
    /// A run of five stories, whose members go by rule unless they are among `agents`.
    pub fn new(agents: &[Member]) -> Self {
        let mut settings = Settings::default();
        let agent = AgentSpec::named("model", Protocol::Text);
        settings.committee.members = agents
            .iter()
            .map(|member| (*member, agent.clone()))
            .collect();
        let stories = (1..=5)
            .map(|n| Story::new(format!("US-{n}"), "A story"))
            .collect();
        let mut bench = Self {
            mind: Mind::new(0, Vec::new(), START, StdRng::seed_from_u64(1)),
            now: START,
            run: "r-1".into(),
            doing: Doing::Talking,
            reading: Reading {
                last_change: Some(START),
                ..Reading::default()
            },
            disk: ROOMY,
            executor_beats: true,
            executor_takes_decisions: true,
            journal: Vec::new(),
            stored: (0, None),
            votes: Vec::new(),
            patrols: Vec::new(),
            decisions: Vec::new(),
        };
        bench.connect();
        bench.happen(Event::RunCreated(Box::new(Launch {
            project: "/project".into(),
            branch: "work".into(),
            options: RunOptions::default(),
            settings,
            goal: Goal::Stories {
                file: "prd.json".into(),
                plan: Plan {
                    stories,
                    ..Plan::default()
                },
            },
            warnings: Vec::new(),
            nothing_to_do: false,
        })));
        bench
    }

    pub fn case(&self) -> &Case {
        self.mind.case(&self.run).unwrap()
    }

    fn connect(&mut self) {
        self.mind.follow(News::Found(7), self.now);
        for record in self
            .journal
            .clone()
            .into_iter()
            .skip(self.mind.cursor() as usize)
        {
            self.mind.follow(News::Record(Box::new(record)), self.now);
            self.settle();
        }
        self.mind.follow(News::Beat, self.now);
        self.settle();
    }

    /// Loses all that was not stored.
    fn crash(&mut self) {
        let cases = Vec::from_iter(
            self.stored
                .1
                .iter()
                .map(|json| serde_json::from_str(json).unwrap()),
        );
        self.mind = Mind::new(
            self.stored.0,
            cases,
            self.now,
            StdRng::seed_from_u64(self.stored.0),
        );
    }

    fn restart(&mut self) {
        self.crash();
        self.connect();
    }

    /// Adds to the journal without the committee's hearing of it.
    fn journal(&mut self, event: Event) -> Record {
        let seq = self.journal.len() as u64 + 1;
        self.journal.push(Record {
            seq,
            at: self.now,
            run: self.run.clone(),
            worked_ms: 0,
            event,
        });
        self.journal[self.journal.len() - 1].clone()
    }

    pub fn happen(&mut self, event: Event) -> u64 {
        self.now = after(self.now, Duration::from_millis(1));
        let record = self.journal(event);
        self.mind
            .follow(News::Record(Box::new(record.clone())), self.now);
        self.settle();
        record.seq
    }

    /// Begins an attempt and its turn.
    pub fn begin(&mut self, story: Story) -> AttemptId {
        let begun = Event::AttemptBegun {
            lane: LANE,
            subject: Subject::Story(story),
            number: 1,
            dir: "/".into(),
        };
        let attempt = self.happen(begun);
        self.reading.cpu = Duration::ZERO;
        self.happen(Event::StepStarted {
            lane: LANE,
            step: Step::Implement,
            agent: Some("model".into()),
        });
        AttemptId(attempt)
    }

    fn work(&mut self) -> AttemptId {
        self.begin(Story::new("US-1", "A story"))
    }

    fn pause(&mut self, by: Authority, review_at: Option<Timestamp>) {
        self.happen(Event::RunPaused {
            by,
            reason: "a reason".into(),
            review_at,
        });
    }

    fn end(&mut self, state: State) {
        self.happen(Event::RunEnded(Ending {
            state,
            reason: String::new(),
        }));
    }

    fn propose(&mut self, power: Power) -> Result<VoteId, String> {
        let run = self.run.clone();
        let user = "ann".to_owned();
        let reason = "it has stalled".to_owned();
        let vote = self.mind.propose(
            Question {
                run,
                user,
                power,
                story: None,
                reason,
            },
            self.now,
        );
        self.settle();
        vote
    }

    fn hear(&mut self, report: Report) {
        self.now = after(self.now, Duration::from_millis(1));
        self.mind.hear(&self.run, report, self.now);
        self.settle();
    }

    fn jobs(&self) -> Vec<Job> {
        self.mind
            .jobs(self.now)
            .into_iter()
            .map(|(_, job)| job)
            .collect()
    }

    /// The members whose agents are being asked for a ballot, with the round.
    fn asked(&self) -> Vec<(Member, u8)> {
        let ballot = |job| {
            if let Job::Ballot { member, round, .. } = job {
                Some((member, round))
            } else {
                None
            }
        };
        self.jobs().into_iter().filter_map(ballot).collect()
    }

    fn answer(&mut self, who: Member, reply: Result<Choice, Absence>) {
        let is_its = |job: &Job| matches!(job, Job::Ballot { member, .. } if *member == who);
        let Some(Job::Ballot {
            vote,
            member,
            round,
        }) = self.jobs().into_iter().find(is_its)
        else {
            panic!("{who} is not being asked");
        };
        self.hear(ballot(vote, member, round, reply));
    }

    /// Lets time pass, waking the mind only when it has asked for that.
    fn wait(&mut self, span: Duration) {
        let end = after(self.now, span);
        while self.now < end {
            let patrol = self.mind.next_patrol().filter(|due| *due > self.now);
            let next = self
                .mind
                .next_deadline(self.now)
                .into_iter()
                .chain(patrol)
                .fold(end, Timestamp::min);
            match self.doing {
                Doing::Talking => self.reading.last_output = Some(next),
                Doing::Writing => self.reading.last_change = Some(next),
                Doing::Computing(share) => {
                    self.reading.cpu += between(self.now, next).mul_f64(share)
                }
                Doing::Nothing | Doing::Starting => {}
            }
            self.now = next;
            if self.executor_beats {
                self.mind.follow(News::Beat, self.now);
            }
            self.settle();
        }
    }

    /// Plays the driver until only members' agents, or time, could change anything.
    fn settle(&mut self) {
        loop {
            self.mind.advance(self.now);
            if self.mind.unsaved() == Unsaved::Decisions {
                self.store();
            }
            let Some(report) = self.jobs().into_iter().find_map(|job| self.perform(job)) else {
                return;
            };
            self.now = after(self.now, Duration::from_millis(1));
            self.mind.hear(&self.run, report, self.now);
        }
    }

    fn perform(&mut self, job: Job) -> Option<Report> {
        match job {
            Job::Measure => {
                let turns = self
                    .case()
                    .view
                    .lanes
                    .values()
                    .filter_map(|lane| lane.turn.as_ref());
                let turns = turns.filter(|_| self.doing != Doing::Starting);
                let readings: BTreeMap<_, _> =
                    turns.map(|turn| (turn.id, self.reading.clone())).collect();
                let turns = self.executor_beats.then_some(readings);
                Some(Report::Measured(Vitals {
                    at: self.now,
                    turns,
                    disk: Some(self.disk),
                }))
            }
            Job::Deliver(vote) if self.executor_takes_decisions => {
                self.take_decision(&vote);
                Some(Report::Delivered {
                    vote,
                    refusal: None,
                })
            }
            _ => None,
        }
    }

    fn take_decision(&mut self, vote: &VoteId) {
        let Stage::Delivering(decision) = &self.case().sitting(vote).unwrap().stage else {
            panic!("still open")
        };
        self.decisions.push(decision.clone());
    }

    fn store(&mut self) {
        let changes = self.mind.hand_over();
        for minute in changes.minutes {
            match minute {
                Minute::Vote(entry) => match self.votes.iter_mut().find(|old| old.id == entry.id) {
                    Some(old) => *old = *entry,
                    None => self.votes.push(*entry),
                },
                Minute::Patrol(entry) => self.patrols.push(entry),
                Minute::Order(_) => {}
            }
        }
        let case = changes
            .cases
            .first()
            .map(|case| serde_json::to_string(case).unwrap());
        self.stored = (changes.cursor, case.or(self.stored.1.take()));
    }

    /// The vote log in brief.
    fn log(&self) -> Vec<(&str, Outcome)> {
        self.votes
            .iter()
            .map(|entry| (entry.trigger.as_str(), entry.outcome))
            .collect()
    }
}

fn ballot(vote: VoteId, member: Member, round: u8, reply: Result<Choice, Absence>) -> Report {
    let reply = reply.map(|vote| BallotReply {
        vote,
        reason: format!("says {member}"),
    });
    Report::Voted {
        vote,
        member,
        round,
        answer: Answer {
            reply,
            usage: Usage::default(),
        },
    }
}

fn operator() -> Authority {
    Authority::Operator { user: "ann".into() }
}

fn held(attempt: AttemptId, review: Option<Verdict>) -> Event {
    let bend = Bend {
        files: vec!["tests/a.py".into()],
        findings: vec!["1 test fewer".into()],
        failure: None,
    };
    let doubt = Doubt::BentTests { bend, review };
    Event::AttemptHeld {
        lane: LANE,
        attempt,
        doubt,
        base: "b".into(),
        tree: "t".into(),
    }
}
