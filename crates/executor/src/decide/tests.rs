//! A run on the bench: the real fold and the real rules, in a world that is only a table of answers.

mod budgets;
mod hats;
mod interleavings;
mod stories;
mod subjects;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::Home;
use ralph_model::decision::Decision;
use ralph_model::event::Launch;
use ralph_model::goal::Goal;
use ralph_model::plan::{Plan, Story};
use ralph_model::power::{Clearance, Power, Scope};
use ralph_model::settings::{Gate, RunOptions};
use ralph_model::status::State;
use ralph_model::subject::{ShownAttempt, VoteSubject};
use ralph_model::turn::{TurnResult, Usage, Verdict};
use ralph_model::verify::{Bend, CommandFailure, GateRun, Symptom};
use ralph_model::vote::{Ballot, Choice, Proposal, Voice};
use ralph_model::{
    AttemptId, Event, LaneId, Member, Oid, Record, Settings, StepId, StoryId, VoteId,
};

use super::{
    Action, Job, JobKind, Request, Situation, Slot, admit_decision, admit_override, decide,
};
use crate::run::{Run, Stage};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// How a job turns out. A job to which it does not apply goes well.
#[derive(Clone, Debug, PartialEq)]
enum Luck {
    Good,
    Turn(TurnResult),
    RedGate,
    BentTests,
    BadReview,
    Conflict,
}

struct Bench {
    run: Run,
    now: Situation,
    jobs: BTreeMap<Slot, Job>,
    journal: Vec<Event>,
}

fn settings() -> Settings {
    Settings {
        gates: vec![Gate::new("test", "true")],
        ..Settings::default()
    }
}

fn stories(count: usize) -> Vec<Story> {
    (1..=count)
        .map(|n| Story::new(format!("S{n}").as_str(), "A part"))
        .collect()
}

fn situation() -> Situation {
    Situation {
        time: NOW,
        supervised: true,
        ..Situation::new(Home::at("/state"))
    }
}

fn gates(green: bool) -> GateRun {
    let name = "test".into();
    let command = "true".into();
    let how = "failed".into();
    let symptom = Some(Symptom::Output { digest: 1 });
    let failure = (!green).then_some(CommandFailure {
        name,
        command,
        how,
        hint: None,
        log: StepId(0),
        symptom,
    });
    GateRun {
        passed: Vec::new(),
        failure,
        elapsed: Duration::ZERO,
    }
}

impl Bench {
    fn new(goal: Goal, settings: Settings) -> Self {
        let project = "/project".into();
        let branch = "ralph/work".into();
        let options = RunOptions::default();
        let launch = Launch {
            project,
            branch,
            options,
            settings,
            goal,
            warnings: Vec::new(),
            nothing_to_do: false,
        };
        let event = Event::RunCreated(Box::new(launch.clone()));
        let record = Record {
            seq: 1,
            at: NOW,
            run: "r-1".into(),
            worked_ms: 0,
            event,
        };
        let run = Run::new(&record, &launch);
        let journal = vec![record.event];
        let mut bench = Self {
            run,
            now: situation(),
            jobs: BTreeMap::new(),
            journal,
        };
        bench.decide();
        bench
    }

    fn of(stories: Vec<Story>, settings: Settings) -> Self {
        Self::new(
            Goal::Stories {
                file: "prd.json".into(),
                plan: Plan {
                    stories,
                    ..Plan::default()
                },
            },
            settings,
        )
    }

    fn record(&mut self, event: Event) {
        self.now.apply_event(&event);
        let record = Record {
            seq: self.run.seq + 1,
            at: self.now.time,
            run: self.run.id.clone(),
            worked_ms: 0,
            event,
        };
        self.run.apply(&record);
        self.journal.push(record.event);
    }

    fn decide(&mut self) {
        for _ in 0..1_000 {
            let Some(action) = decide(&self.run, &self.now) else {
                return;
            };
            action
                .announcement()
                .into_iter()
                .for_each(|event| self.record(event));
            self.now.apply(&action);
            match action {
                Action::Record(event) => self.record(*event),
                Action::Start(slot, job) => {
                    assert_eq!(self.jobs.insert(slot, *job), None, "{slot:?} is taken")
                }
                Action::Cancel(_) | Action::Freeze | Action::Thaw => {}
            }
        }
        panic!("the rules never come to rest: {:#?}", self.journal.last());
    }

    /// The jobs that can end: a frozen process cannot, unless it is cancelled.
    fn movable(&self) -> Vec<Slot> {
        let is_frozen = |job: &super::RunningJob| {
            self.now.frozen && matches!(job.kind, JobKind::Process(_)) && !job.cancelled
        };
        self.now
            .jobs
            .iter()
            .filter(|(_, job)| !is_frozen(job))
            .map(|(slot, _)| *slot)
            .collect()
    }

    fn finish(&mut self, slot: Slot, luck: &Luck) {
        let job = self.jobs.remove(&slot).unwrap();
        let running = self.now.jobs.remove(&slot).unwrap();
        let lane = if let Slot::Lane(lane) = slot {
            lane
        } else {
            LaneId::CHECKOUT
        };
        let events = match job {
            Job::Turn { .. } | Job::Review { .. } if running.cancelled => {
                vec![turn(lane, TurnResult::Cancelled)]
            }
            _ if running.cancelled && running.kind != JobKind::Git => Vec::new(),
            Job::Recover => Vec::new(),
            job => self.answer(lane, job, luck),
        };
        events.into_iter().for_each(|event| self.record(event));
        self.decide();
    }

    fn answer(&self, lane: LaneId, job: Job, luck: &Luck) -> Vec<Event> {
        let fresh = |kind: &str| Oid::from(format!("{kind}{}", self.run.seq).as_str());
        let tip = self
            .run
            .checkout()
            .map_or_else(|| fresh("commit"), |checkout| checkout.base.clone());
        let saved = Some("refs/ralph/saved".to_owned());
        vec![match job {
            Job::Prepare => Event::RunPrepared {
                dir: "/project".into(),
                base: tip,
                tree: fresh("tree"),
            },
            Job::Release { .. } => Event::CheckoutReleased {
                head: tip,
                tree: self.run.checkout().unwrap().tree.clone(),
                dispute: None,
            },
            Job::Adopt { head, tree, .. } => Event::CheckoutAdopted {
                base: head,
                tree,
                changed: Vec::new(),
            },
            Job::Configure => Event::RunConfigured {
                settings: Box::new((*self.run.settings).clone()),
            },
            Job::Baseline { .. } => Event::BaselineRan {
                gates: gates(*luck != Luck::RedGate),
                tree: fresh("tree"),
            },
            Job::CreateWorktree { work, .. } => Event::WorktreeCreated {
                lane,
                base: work.base,
                tree: work.tree,
            },
            Job::CheckOrder(run) => {
                let order = run.orders.in_hand().unwrap().order.id.clone();
                let clearance = Clearance {
                    base: Some(tip),
                    scope: Scope::Branch,
                    target: None,
                    passed: None,
                };
                Event::OrderChecked { order, clearance }
            }
            Job::RemoveWorktree => Event::WorktreeRemoved { lane, saved },
            Job::Turn { .. } => match luck {
                Luck::Turn(result) => turn(lane, result.clone()),
                _ => turn(
                    lane,
                    TurnResult::Claimed {
                        summary: String::new(),
                    },
                ),
            },
            Job::Snapshot(_) => Event::AttemptSnapshotted {
                lane,
                tree: fresh("tree"),
                marked_done: false,
                doubt: None,
            },
            Job::Verify(work) => {
                let gates = gates(*luck != Luck::RedGate);
                let touches_tests = *luck == Luck::BentTests;
                Event::GatesRan {
                    lane,
                    gates,
                    tree: work.tree,
                    touches_tests,
                }
            }
            Job::Audit(_) => {
                let bend = Bend {
                    files: Vec::new(),
                    findings: vec!["a test is gone".into()],
                    failure: None,
                };
                Event::TestsAudited {
                    lane,
                    bend: (*luck == Luck::BentTests).then_some(bend),
                }
            }
            Job::Review { .. } => turn(
                lane,
                TurnResult::Reviewed(Verdict {
                    pass: *luck != Luck::BadReview,
                    reason: String::new(),
                }),
            ),
            Job::Rebase(_) => {
                let conflicts =
                    Vec::from_iter((*luck == Luck::Conflict).then(|| "list".to_owned()));
                Event::WorkRebased {
                    lane,
                    base: tip,
                    tree: fresh("tree"),
                    conflicts,
                    saved,
                }
            }
            Job::Commit { work, .. } => {
                assert_eq!(work.base, tip, "a commit that is not on the tip");
                let story = work.subject.story_id().cloned();
                Event::WorkAccepted {
                    lane,
                    story,
                    commit: fresh("commit"),
                    tree: work.tree,
                    empty: false,
                }
            }
            Job::Block { work, reason } => Event::WorkBlocked {
                lane,
                story: work.subject.story_id().cloned(),
                reason,
                saved,
                tree: fresh("tree"),
            },
            Job::Undo {
                setback, failed, ..
            } => {
                let undone = Event::WorkUndone {
                    lane,
                    saved,
                    tree: fresh("tree"),
                };
                return vec![
                    undone,
                    Event::AttemptEnded {
                        lane,
                        setback,
                        failed,
                    },
                ];
            }
            job => panic!("the bench has no answer to {job:?}"),
        }]
    }

    /// Finishes one job after another, each as `luck` has it, until it says `None` or nothing moves.
    fn play(&mut self, mut luck: impl FnMut(&Job) -> Option<Luck>) -> &mut Self {
        for _ in 0..10_000 {
            let next = self
                .movable()
                .into_iter()
                .find_map(|slot| Some((slot, luck(&self.jobs[&slot])?)));
            let Some((slot, luck)) = next else {
                return self;
            };
            self.finish(slot, &luck);
        }
        panic!("the run never ends");
    }

    fn play_well(&mut self) -> &mut Self {
        self.play(|_| Some(Luck::Good))
    }

    /// Plays until only agents' working turns are left running.
    fn until_turn(&mut self) -> &mut Self {
        self.play(|job| (!matches!(job, Job::Turn { .. })).then_some(Luck::Good))
    }

    /// The executor dies, and the next one starts from the run's snapshot.
    fn crash(&mut self) {
        self.run = serde_json::from_value(serde_json::to_value(&self.run).unwrap()).unwrap();
        self.now = situation();
        self.jobs = BTreeMap::new();
        self.record(Event::RunInterrupted);
        self.decide();
    }

    fn attempt(&self) -> Option<AttemptId> {
        self.run.work().map(|(_, work)| work.attempt).next()
    }

    /// What `choices`, one for each member in both rounds, come to.
    fn vote(&self, power: Power, attempt: Option<AttemptId>, choices: [Choice; 3]) -> Decision {
        let id = format!("v-{}", self.run.seq).as_str().into();
        let run = self.run.id.clone();
        let shown = self
            .run
            .work()
            .find(|(_, work)| Some(work.attempt) == attempt)
            .map(|(lane, work)| {
                let tree = Some(self.run.lanes[&lane].tree.clone());
                let held = matches!(work.stage, Stage::Held { .. });
                ShownAttempt {
                    id: work.attempt,
                    number: work.number(),
                    lane,
                    tree,
                    held,
                }
            });
        let subject = Some(VoteSubject {
            attempt: shown,
            ..VoteSubject::at(self.run.seq)
        });
        let proposal = Proposal {
            id,
            run,
            attempt,
            power,
            reason: "a reason".into(),
            subject,
        };
        let round = |round| {
            let ballot = move |(member, vote)| Ballot {
                member,
                round,
                vote,
                reason: String::new(),
                by: Voice::Agent,
            };
            Member::ALL.into_iter().zip(choices).map(ballot)
        };
        Decision::reach(
            &proposal,
            &round(1).chain(round(2)).collect::<Vec<_>>(),
            self.now.time,
        )
        .unwrap()
    }

    fn deliver(&mut self, decision: &Decision) -> Result<(), String> {
        admit_decision(&self.run, decision, self.now.time).map_err(|why| why.to_string())?;
        self.record(Event::VoteClosed(Box::new(decision.clone())));
        self.decide();
        Ok(())
    }

    fn command(&mut self, power: Power) -> Result<VoteId, String> {
        let id = VoteId::from(format!("o-{}", self.run.seq).as_str());
        let request = Request {
            id: id.clone(),
            power,
            story: None,
            user: "pat".into(),
            reason: String::new(),
            response: None,
            subject: None,
        };
        admit_override(&self.run, request)?
            .into_iter()
            .for_each(|order| self.record(Event::OrderAccepted(order)));
        self.decide();
        Ok(id)
    }

    fn state(&self) -> State {
        self.run.status().state
    }

    fn accepted(&self) -> Vec<&str> {
        let stories = self.journal.iter().filter_map(|event| match event {
            Event::WorkAccepted { story, .. } => story.as_ref(),
            _ => None,
        });
        stories.map(StoryId::as_str).collect()
    }

    fn count(&self, is_it: impl Fn(&Event) -> bool) -> usize {
        self.journal.iter().filter(|event| is_it(event)).count()
    }
}

fn turn(lane: LaneId, result: TurnResult) -> Event {
    Event::TurnEnded {
        lane,
        agent: "claude".into(),
        result,
        usage: Usage::default(),
        allowance: None,
    }
}
