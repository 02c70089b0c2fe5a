//! The committee in a harness: a scripted run, scripted readings, and a clock that moves only when told.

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
use ralph_model::power::{Authority, Power};
use ralph_model::reply::BallotReply;
use ralph_model::settings::{AgentSpec, Protocol, RunOptions};
use ralph_model::status::{Ending, PatrolEntry, RunState};
use ralph_model::turn::{Step, Usage, Verdict};
use ralph_model::verify::{HoldReason, Tampering};
use ralph_model::vote::{Choice, VoteEntry, VoteOutcome};
use ralph_model::work::WorkItem;
use ralph_model::{AttemptId, LaneId, Settings};
use rand::SeedableRng;

use super::ballot_count::VoteStage;
use super::job::{MemberAnswer, NoAnswer};
use super::readings::{Disk, Measurement, Reading};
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
enum Behaviour {
    Talking,
    Nothing,
    Writing,
    /// Using this share of a core.
    Computing(f64),
    Starting,
}

pub struct Harness {
    committee: Committee,
    now: Timestamp,
    run: RunId,
    /// How often the committee has started. It seeds each start, so that vote ids do not repeat.
    starts: u64,
    behaviour: Behaviour,
    reading: Reading,
    disk: Disk,
    executor_beats: bool,
    executor_takes_decisions: bool,
    journal: Vec<Record>,
    /// The cursor, and the run as JSON.
    stored: (u64, Option<String>),
    votes: Vec<VoteEntry>,
    patrols: Vec<PatrolEntry>,
    /// What the executor was handed.
    decisions: Vec<Decision>,
}

impl Harness {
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
        let mut harness = Self {
            committee: Committee::new(0, Vec::new(), START, StdRng::seed_from_u64(1)),
            now: START,
            run: "r-1".into(),
            starts: 1,
            behaviour: Behaviour::Talking,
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
        harness.connect();
        harness.emit(Event::RunCreated(Box::new(Launch {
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
            earlier: None,
            base: None,
            start: None,
        })));
        harness
    }

    pub fn supervised(&self) -> &SupervisedRun {
        self.committee.run(&self.run).unwrap()
    }

    fn connect(&mut self) {
        self.committee
            .handle_feed(FeedEvent::Found(ExecutorId(7)), self.now);
        for record in self
            .journal
            .clone()
            .into_iter()
            .skip(self.committee.cursor() as usize)
        {
            self.committee
                .handle_feed(FeedEvent::Record(Box::new(record)), self.now);
            self.settle();
        }
        self.committee.handle_feed(FeedEvent::Heartbeat, self.now);
        self.settle();
    }

    /// Loses all that was not stored.
    fn crash(&mut self) {
        self.starts += 1;
        let runs = Vec::from_iter(
            self.stored
                .1
                .iter()
                .map(|json| serde_json::from_str(json).unwrap()),
        );
        self.committee = Committee::new(
            self.stored.0,
            runs,
            self.now,
            StdRng::seed_from_u64(self.starts),
        );
    }

    fn restart(&mut self) {
        self.crash();
        self.connect();
    }

    /// Adds to the journal without telling the committee.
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

    pub fn emit(&mut self, event: Event) -> u64 {
        self.now = after(self.now, Duration::from_millis(1));
        let record = self.journal(event);
        self.committee
            .handle_feed(FeedEvent::Record(Box::new(record.clone())), self.now);
        self.settle();
        record.seq
    }

    /// Begins an attempt and its turn.
    pub fn begin(&mut self, story: Story) -> AttemptId {
        let begun = Event::AttemptBegun {
            lane: LANE,
            subject: WorkItem::Story(story),
            number: 1,
            dir: "/".into(),
        };
        let attempt = self.emit(begun);
        self.reading.cpu = Duration::ZERO;
        self.emit(Event::StepStarted {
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
        self.emit(Event::RunPaused {
            by,
            reason: "a reason".into(),
            review_at,
        });
    }

    fn end(&mut self, state: RunState) {
        self.emit(Event::RunEnded(Ending {
            state,
            reason: String::new(),
        }));
    }

    fn propose(&mut self, power: Power) -> Result<VoteId, String> {
        let run = self.run.clone();
        let reason = "it has stalled".to_owned();
        let vote = self.committee.propose(
            ProposeVote {
                run,
                power,
                story: None,
                reason,
            },
            "ann",
            self.now,
        );
        self.settle();
        vote
    }

    fn handle_report(&mut self, report: JobReport) {
        self.now = after(self.now, Duration::from_millis(1));
        self.committee.handle_report(&self.run, report, self.now);
        self.settle();
    }

    fn jobs(&self) -> Vec<Job> {
        self.committee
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

    fn answer(&mut self, who: Member, reply: Result<Choice, NoAnswer>) {
        let is_its = |job: &Job| matches!(job, Job::Ballot { member, .. } if *member == who);
        let Some(Job::Ballot {
            vote,
            member,
            round,
        }) = self.jobs().into_iter().find(is_its)
        else {
            panic!("{who} is not being asked");
        };
        self.handle_report(ballot(vote, member, round, reply));
    }

    /// Lets time pass, waking the committee only when it has asked for that.
    fn wait(&mut self, span: Duration) {
        let end = after(self.now, span);
        while self.now < end {
            let deadline = self.committee.next_deadline(self.now);
            let next = deadline.map_or(end, |deadline| deadline.min(end));
            match self.behaviour {
                Behaviour::Talking => self.reading.last_output = Some(next),
                Behaviour::Writing => self.reading.last_change = Some(next),
                Behaviour::Computing(share) => {
                    self.reading.cpu += between(self.now, next).mul_f64(share)
                }
                Behaviour::Nothing | Behaviour::Starting => {}
            }
            self.now = next;
            if self.executor_beats {
                self.committee.handle_feed(FeedEvent::Heartbeat, self.now);
            }
            self.settle();
        }
    }

    /// Plays the driver until only members' agents, or time, could change anything.
    fn settle(&mut self) {
        loop {
            self.committee.advance(self.now);
            if self.committee.unsaved() == Unsaved::Decisions {
                self.store();
            }
            let Some(report) = self.jobs().into_iter().find_map(|job| self.perform(job)) else {
                return;
            };
            self.now = after(self.now, Duration::from_millis(1));
            self.committee.handle_report(&self.run, report, self.now);
        }
    }

    fn perform(&mut self, job: Job) -> Option<JobReport> {
        match job {
            Job::Measure => {
                let turns = self
                    .supervised()
                    .view
                    .lanes
                    .values()
                    .filter_map(|lane| lane.turn.as_ref());
                let turns = turns.filter(|_| self.behaviour != Behaviour::Starting);
                let readings: BTreeMap<_, _> =
                    turns.map(|turn| (turn.id, self.reading.clone())).collect();
                let turns = self.executor_beats.then_some(readings);
                Some(JobReport::Measured(Measurement {
                    at: self.now,
                    turns,
                    disk: Some(self.disk),
                }))
            }
            Job::Deliver(vote) if self.executor_takes_decisions => {
                self.take_decision(&vote);
                Some(JobReport::Delivered {
                    vote,
                    refusal: None,
                })
            }
            _ => None,
        }
    }

    fn take_decision(&mut self, vote: &VoteId) {
        let VoteStage::Delivering(decision) = &self.supervised().active_vote(vote).unwrap().stage
        else {
            panic!("still open")
        };
        self.decisions.push(decision.clone());
    }

    fn store(&mut self) {
        let changes = self.committee.take_changes();
        for log_entry in changes.log_entries {
            match log_entry {
                LogEntry::Vote(entry) => match self.votes.iter_mut().find(|old| old.id == entry.id)
                {
                    Some(old) => *old = *entry,
                    None => self.votes.push(*entry),
                },
                LogEntry::Patrol(entry) => self.patrols.push(entry),
                LogEntry::Order(_) => {}
            }
        }
        let supervised = changes
            .runs
            .first()
            .map(|supervised| serde_json::to_string(supervised).unwrap());
        self.stored = (changes.cursor, supervised.or(self.stored.1.take()));
    }

    /// The vote log in brief.
    fn log(&self) -> Vec<(&str, VoteOutcome)> {
        self.votes
            .iter()
            .map(|entry| (entry.trigger.as_str(), entry.outcome))
            .collect()
    }
}

fn ballot(vote: VoteId, member: Member, round: u8, reply: Result<Choice, NoAnswer>) -> JobReport {
    let reply = reply.map(|vote| BallotReply {
        vote,
        reason: format!("says {member}"),
    });
    JobReport::Voted {
        vote,
        member,
        round,
        answer: MemberAnswer {
            reply,
            usage: Usage::default(),
        },
    }
}

fn operator() -> Authority {
    Authority::Operator { user: "ann".into() }
}

fn held(attempt: AttemptId, review: Option<Verdict>) -> Event {
    let tampering = Tampering {
        files: vec!["tests/a.py".into()],
        findings: vec!["1 test fewer".into()],
        failure: None,
        strength: Default::default(),
    };
    let hold_reason = HoldReason::BentTests {
        tampering: Box::new(tampering),
        review,
    };
    Event::AttemptHeld {
        lane: LANE,
        attempt,
        hold_reason,
        base: "b".into(),
        tree: "t".into(),
    }
}
