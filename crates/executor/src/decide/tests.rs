//! A simulated run: the real fold and the real rules, with made-up results for the jobs.

mod budgets;
mod hats;
mod interleavings;
mod shared_limits;
mod stories;
mod subjects;
mod train;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::Home;
use ralph_model::decision::Decision;
use ralph_model::event::Launch;
use ralph_model::goal::Goal;
use ralph_model::plan::{Plan, Story};
use ralph_model::power::{OrderCheck, OrderScope, Power};
use ralph_model::settings::{Gate, RunOptions};
use ralph_model::status::RunState;
use ralph_model::subject::{ShownAttempt, VoteSubject};
use ralph_model::train::{GatedTree, TrainProgress};
use ralph_model::turn::{TurnResult, Usage, Verdict};
use ralph_model::verify::{CommandFailure, GateRun, Symptom, Tampering};
use ralph_model::vote::{Ballot, Choice, DecidedBy, Proposal};
use ralph_model::{
    AttemptId, Event, LaneId, Member, Oid, Record, Settings, StepId, StoryId, VoteId,
};

use super::{
    Action, Job, JobKind, Override, Situation, Slot, decide, validate_decision, validate_override,
};
use crate::run::{Run, Stage};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// How a job turns out. A job to which it does not apply goes well.
#[derive(Clone, Debug, PartialEq)]
enum JobResult {
    Good,
    Turn(TurnResult),
    RedGate,
    BentTests,
    BadReview,
    Conflict,
}

struct Simulation {
    run: Run,
    now: Situation,
    jobs: BTreeMap<Slot, Job>,
    /// The jobs that were running at the last freeze. One that an order starts later runs on.
    frozen: Vec<Slot>,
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

fn deleted_test() -> Tampering {
    Tampering {
        files: Vec::new(),
        findings: vec!["a test is gone".into()],
        failure: None,
        strength: Default::default(),
    }
}

fn gates(green: bool) -> GateRun {
    let failure = (!green).then(|| CommandFailure {
        name: "test".into(),
        command: "true".into(),
        how: "failed".into(),
        hint: None,
        log: StepId(0),
        symptom: Some(Symptom::Output { digest: 1 }),
        tests: Default::default(),
        was_red_before: false,
    });
    GateRun {
        passed: Vec::new(),
        failure,
        elapsed: Duration::ZERO,
        tests: Default::default(),
    }
}

impl Simulation {
    fn new(goal: Goal, settings: Settings) -> Self {
        let launch = Launch {
            project: "/project".into(),
            branch: "ralph/work".into(),
            options: RunOptions::default(),
            settings,
            goal,
            warnings: Vec::new(),
            nothing_to_do: false,
            earlier: None,
            base: None,
            start: None,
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
        let mut sim = Self {
            run,
            now: situation(),
            jobs: BTreeMap::new(),
            frozen: Vec::new(),
            journal,
        };
        sim.decide();
        sim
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
                    self.frozen.retain(|earlier| *earlier != slot);
                    assert_eq!(self.jobs.insert(slot, *job), None, "{slot:?} is taken")
                }
                Action::Freeze => self.frozen = self.jobs.keys().copied().collect(),
                Action::Thaw => self.frozen.clear(),
                Action::Cancel(_) => {}
            }
        }
        panic!(
            "the rules never run out of actions: {:#?}",
            self.journal.last()
        );
    }

    /// The jobs that can end: a frozen process cannot, unless it is cancelled.
    fn unfrozen_jobs(&self) -> Vec<Slot> {
        let is_frozen = |slot, job: &super::RunningJob| {
            self.frozen.contains(slot) && matches!(job.kind, JobKind::Process(_)) && !job.cancelled
        };
        self.now
            .jobs
            .iter()
            .filter(|(slot, job)| !is_frozen(*slot, job))
            .map(|(slot, _)| *slot)
            .collect()
    }

    fn finish(&mut self, slot: Slot, result: &JobResult) {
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
            job if slot == Slot::Run => vec![self.result_of_run_job(job)],
            job => self.result_of_lane_job(lane, job, result),
        };
        events.into_iter().for_each(|event| self.record(event));
        self.decide();
    }

    /// An object id that no earlier record has.
    fn fresh(&self, kind: &str) -> Oid {
        Oid::from(format!("{kind}{}", self.run.seq).as_str())
    }

    fn tip(&self) -> Oid {
        let checkout = self.run.checkout();
        checkout.map_or_else(|| self.fresh("commit"), |checkout| checkout.base.clone())
    }

    fn result_of_run_job(&self, job: Job) -> Event {
        match job {
            Job::Prepare => Event::RunPrepared {
                dir: "/project".into(),
                base: self.tip(),
                tree: self.fresh("tree"),
            },
            Job::Release { .. } => Event::CheckoutReleased {
                head: self.tip(),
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
            Job::CheckOrder(run) => {
                let order = run.orders.current_order().unwrap().order.id.clone();
                let clearance = OrderCheck {
                    base: Some(self.tip()),
                    scope: OrderScope::Branch,
                    target: None,
                    passed: None,
                };
                Event::OrderChecked { order, clearance }
            }
            job => panic!("the simulation has no result for {job:?}"),
        }
    }

    fn result_of_train_job(&self, job: Job, result: &JobResult) -> TrainProgress {
        match job {
            Job::Place(_, ground) => TrainProgress::Placed {
                on: ground.guess,
                base: self.fresh("commit"),
                tree: self.fresh("tree"),
            },
            Job::VerifyGuess(work) => TrainProgress::Gated(GatedTree {
                tree: work.tree,
                gates: gates(*result != JobResult::RedGate),
            }),
            Job::LeaveTrain(own) => TrainProgress::Left {
                base: own.base,
                tree: own.tree,
            },
            job => panic!("the simulation has no result for {job:?}"),
        }
    }

    fn result_of_lane_job(&self, lane: LaneId, job: Job, result: &JobResult) -> Vec<Event> {
        let tree = self.fresh("tree");
        let saved = Some("refs/ralph/saved".to_owned());
        vec![match job {
            Job::Baseline { .. } => Event::BaselineRan {
                gates: gates(*result != JobResult::RedGate),
                tree,
                is_replay: false,
            },
            Job::CreateWorktree { work, .. } => Event::WorktreeCreated {
                lane,
                base: work.base,
                tree: work.tree,
            },
            Job::RemoveWorktree => Event::WorktreeRemoved { lane, saved },
            Job::Turn { .. } if let JobResult::Turn(result) = result => turn(lane, result.clone()),
            Job::Turn { .. } => {
                let summary = String::new();
                turn(lane, TurnResult::Claimed { summary })
            }
            Job::Snapshot(_) => Event::AttemptSnapshotted {
                lane,
                tree,
                marked_done: false,
                hold_reason: None,
                needs_only_gates: false,
            },
            Job::Verify(work) => Event::GatesRan {
                lane,
                gates: gates(*result != JobResult::RedGate),
                tree: work.tree,
                touches_tests: *result == JobResult::BentTests,
            },
            Job::Audit(_) => {
                let tampering = (*result == JobResult::BentTests).then(deleted_test);
                Event::TestsAudited { lane, tampering }
            }
            Job::Review { .. } => {
                let pass = *result != JobResult::BadReview;
                let reason = String::new();
                turn(lane, TurnResult::Reviewed(Verdict::new(pass, reason)))
            }
            Job::Place(..) | Job::VerifyGuess(_) | Job::LeaveTrain(_) => Event::TrainAdvanced {
                lane,
                progress: self.result_of_train_job(job, result),
            },
            Job::Rebase(_) => Event::WorkRebased {
                has_same_files: false,
                lane,
                base: self.tip(),
                tree,
                conflicts: Vec::from_iter(
                    (*result == JobResult::Conflict).then(|| "list".to_owned()),
                ),
                saved,
            },
            Job::Commit { work, .. } => {
                assert_eq!(work.base, self.tip(), "a commit that is not on the tip");
                let story = work.subject.story_id().cloned();
                Event::WorkAccepted {
                    lane,
                    story,
                    commit: self.fresh("commit"),
                    tree: work.tree,
                    empty: false,
                }
            }
            Job::Restore { .. } => Event::DraftRestored {
                lane,
                tree,
                conflicts: Vec::from_iter(
                    (*result == JobResult::Conflict).then(|| "list".to_owned()),
                ),
                is_lost: false,
            },
            Job::Block { work, reason } => Event::WorkBlocked {
                lane,
                story: work.subject.story_id().cloned(),
                reason,
                saved,
                tree,
            },
            Job::Undo {
                setback, failed, ..
            } => {
                let undone = Event::WorkUndone { lane, saved, tree };
                let ended = Event::AttemptEnded {
                    lane,
                    setback,
                    failed,
                };
                return vec![undone, ended];
            }
            job => panic!("the simulation has no result for {job:?}"),
        }]
    }

    /// Finishes one job after another with the result that `result` gives, until that is `None` or
    /// no job can end.
    fn play(&mut self, mut result: impl FnMut(&Job) -> Option<JobResult>) -> &mut Self {
        for _ in 0..10_000 {
            let next = self
                .unfrozen_jobs()
                .into_iter()
                .find_map(|slot| Some((slot, result(&self.jobs[&slot])?)));
            let Some((slot, result)) = next else {
                return self;
            };
            self.finish(slot, &result);
        }
        panic!("the run never ends");
    }

    fn play_to_end(&mut self) -> &mut Self {
        self.play(|_| Some(JobResult::Good))
    }

    /// Plays until only agents' working turns are left running.
    fn until_turn(&mut self) -> &mut Self {
        self.play(|job| (!matches!(job, Job::Turn { .. })).then_some(JobResult::Good))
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

    /// The decision that `choices` give, one for each member in both rounds.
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
                by: DecidedBy::Agent,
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
        validate_decision(&self.run, decision, self.now.time).map_err(|why| why.to_string())?;
        self.record(Event::VoteClosed(Box::new(decision.clone())));
        self.decide();
        Ok(())
    }

    fn command(&mut self, power: Power) -> Result<VoteId, String> {
        let id = VoteId::from(format!("o-{}", self.run.seq).as_str());
        let request = Override {
            via: None,
            id: id.clone(),
            reason: if matches!(power, Power::Answer { .. }) {
                "B"
            } else {
                ""
            }
            .into(),
            power,
            story: None,
            user: "pat".into(),
            response: None,
            subject: None,
        };
        validate_override(&self.run, request)?
            .into_iter()
            .for_each(|order| self.record(Event::OrderAccepted(order)));
        self.decide();
        Ok(id)
    }

    fn state(&self) -> RunState {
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
        quota_usage: None,
    }
}
