//! The merge train, over a small model of git in which a tree is the set of changes that it holds.

use std::collections::{BTreeSet, HashMap};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use ralph_model::power::RollbackTarget;
use ralph_model::turn::Step;
use ralph_model::verify::RetryReason;

use super::*;
use crate::decide::{Assignment, Landing};
use crate::run::{Change, Ground, WorktreeState};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    None,
    /// The gates fail on it.
    Red,
    /// The gates fail on any two of these together.
    Clashes,
    /// Any two of these conflict.
    Overlaps,
    /// A git hook refuses it.
    Refused,
    /// A git hook changes it, once.
    Reformatted,
}

/// What each story has done to the project.
type Files = BTreeMap<String, Flaw>;

fn count(files: &Files, flaw: Flaw) -> usize {
    files.values().filter(|it| **it == flaw).count()
}

fn is_green(files: &Files) -> bool {
    count(files, Flaw::Red) == 0 && count(files, Flaw::Clashes) < 2
}

struct World {
    sim: Simulation,
    /// The files of each tree and commit. One that is not listed is from before any work.
    objects: HashMap<Oid, Files>,
    stand_ins: BTreeSet<Oid>,
    /// The files on which the gates have run to the end, in order.
    gated: Vec<Files>,
}

impl World {
    fn new(plan: Vec<Story>, parallel: usize, review: bool) -> Self {
        let mut settings = Settings {
            parallel,
            review,
            ..settings()
        };
        settings.limits.attempts = 2;
        Self {
            sim: Simulation::of(plan, settings),
            objects: HashMap::new(),
            stand_ins: BTreeSet::new(),
            gated: Vec::new(),
        }
    }

    fn files(&self, object: &Oid) -> Files {
        self.objects.get(object).cloned().unwrap_or_default()
    }

    fn store(&mut self, name: String, files: Files) -> Oid {
        let id = Oid::from(name.as_str());
        self.objects.insert(id.clone(), files);
        id
    }

    /// As in git, a tree's id follows from its files. Ralph's own are among them, and change with each commit.
    fn tree(&mut self, files: Files) -> Oid {
        self.store(format!("{files:?} {}", self.sim.tip()), files)
    }

    fn commit(&mut self, files: Files) -> Oid {
        self.store(self.sim.fresh("commit").to_string(), files)
    }

    /// Applies `change` to `onto`. Returns `None` on a conflict.
    fn merge(&self, change: &Change, onto: &Oid) -> Option<Files> {
        let (base, mut files) = (self.files(&change.base), self.files(onto));
        let own = self.files(&change.tree).into_iter();
        files.extend(own.filter(|(story, _)| !base.contains_key(story)));
        (count(&files, Flaw::Overlaps) < 2).then_some(files)
    }

    fn run_gates(&mut self, tree: &Oid) -> GateRun {
        let files = self.files(tree);
        let run = gates(is_green(&files));
        self.gated.push(files);
        run
    }

    /// Ends the job in `slot`. If that records the work of a turn, the work has `flaw`.
    fn finish(&mut self, slot: Slot, flaw: Flaw) {
        let running = self.sim.now.jobs[&slot];
        let events = match slot {
            Slot::Lane(lane) if !running.cancelled || running.kind == JobKind::Git => {
                self.result(lane, self.sim.jobs[&slot].clone(), flaw)
            }
            _ => None,
        };
        match events {
            Some(events) => {
                self.sim.jobs.remove(&slot);
                self.sim.now.jobs.remove(&slot);
                events.into_iter().for_each(|event| self.sim.record(event));
                self.sim.decide();
            }
            None => self.sim.finish(slot, &JobResult::Good),
        }
        self.check_jobs();
    }

    /// The events of a job that depends on the files.
    fn result(&mut self, lane: LaneId, job: Job, flaw: Flaw) -> Option<Vec<Event>> {
        let advanced = |progress| Event::TrainAdvanced { lane, progress };
        Some(vec![match job {
            Job::Snapshot(work) => Event::AttemptSnapshotted {
                lane,
                tree: self.after_turn(&work, flaw),
                marked_done: false,
                hold_reason: None,
                needs_only_gates: !self.sim.run.settings.review,
            },
            Job::Verify(work) => Event::GatesRan {
                lane,
                gates: self.run_gates(&work.tree),
                tree: work.tree,
                touches_tests: false,
            },
            Job::VerifyGuess(work) => advanced(TrainProgress::Gated(GatedTree {
                gates: self.run_gates(&work.tree),
                tree: work.tree,
            })),
            Job::Place(own, ground) => advanced(self.place(&own, ground)),
            Job::Rebase(landing) => return Some(self.rebase(lane, landing)),
            Job::Commit {
                work,
                commit_context,
            } => self.land(lane, work, commit_context.deferred),
            Job::Undo {
                work,
                setback,
                failed,
            } => {
                let tree = self.tree(self.files(&work.base));
                let saved = None;
                let ended = Event::AttemptEnded {
                    lane,
                    setback,
                    failed,
                };
                return Some(vec![Event::WorkUndone { lane, saved, tree }, ended]);
            }
            _ => return None,
        }])
    }

    fn after_turn(&mut self, work: &Assignment, mut flaw: Flaw) -> Oid {
        let mut files = self.files(&work.base);
        // An agent that has seen the other change works around it.
        if flaw == Flaw::Overlaps && count(&files, flaw) > 0 {
            flaw = Flaw::None;
        }
        files.insert(work.subject.name().to_owned(), flaw);
        self.tree(files)
    }

    fn place(&mut self, own: &Change, Ground { guess: on, tree }: Ground) -> TrainProgress {
        let mut base = self.sim.tip();
        if let Some(tree) = tree {
            base = self.commit(self.files(&tree));
            self.stand_ins.insert(base.clone());
        }
        match self.merge(own, &base) {
            Some(files) => {
                let tree = self.tree(files);
                TrainProgress::Placed { on, base, tree }
            }
            None => TrainProgress::Conflicted {
                on,
                files: vec!["list".to_owned()],
            },
        }
    }

    fn rebase(&mut self, lane: LaneId, landing: Landing) -> Vec<Event> {
        let base = self.sim.tip();
        let merged = self.merge(&landing.own, &base);
        let files = merged.clone().unwrap_or_else(|| self.files(&base));
        let tree = self.tree(files.clone());
        let rebased = Event::WorkRebased {
            lane,
            base,
            tree: tree.clone(),
            conflicts: Vec::from_iter(merged.is_none().then(|| "list".to_owned())),
            saved: None,
            has_same_files: files == self.files(&landing.work.tree),
        };
        let mut known = landing.known.into_iter();
        let seen = known.find(|it| Some(self.files(&it.tree)) == merged);
        let gated = seen.map(|seen| Event::GatesRan {
            lane,
            gates: seen.gates,
            tree,
            touches_tests: false,
        });
        [rebased].into_iter().chain(gated).collect()
    }

    fn land(&mut self, lane: LaneId, work: Assignment, was_deferred: bool) -> Event {
        let files = self.files(&work.tree);
        let mut others = files.clone();
        let flaw = others.remove(work.subject.name()).unwrap();
        assert_eq!(work.base, self.sim.tip(), "a commit that is not on the tip");
        assert_eq!(
            others,
            self.files(&work.base),
            "a commit with the work of others"
        );
        assert!(
            is_green(&files) && self.gated.contains(&files),
            "{files:?} has not passed"
        );
        match flaw {
            Flaw::Refused => Event::CommitRefused {
                lane,
                failure: gates(false).failure.unwrap(),
            },
            Flaw::Reformatted if !was_deferred => Event::CommitDeferred {
                lane,
                files: Vec::new(),
            },
            _ => Event::WorkAccepted {
                lane,
                story: work.subject.story_id().cloned(),
                commit: self.commit(files),
                tree: work.tree,
                empty: false,
            },
        }
    }

    /// No agent sees a guess or starts without what its story needs, and the limits hold.
    fn check_jobs(&self) {
        let parallel = self.sim.run.settings.parallel;
        let mut turns = 0;
        for job in self.sim.jobs.values() {
            turns += usize::from(matches!(job, Job::Turn { .. }));
            if let Job::Turn { work, .. }
            | Job::Review { work, .. }
            | Job::Undo { work, .. }
            | Job::Block { work, .. }
            | Job::Snapshot(work)
            | Job::Verify(work) = job
            {
                assert!(
                    !self.stand_ins.contains(&work.base),
                    "{job:?} is on a guess"
                );
                let (base, story) = (self.files(&work.base), work.subject.story().unwrap());
                assert!(
                    story
                        .depends_on
                        .iter()
                        .all(|it| base.contains_key(it.as_str()))
                );
                let mut others = self.files(&work.tree);
                others.remove(story.id.as_str());
                assert_eq!(others, base, "{job:?} has the work of others");
            }
        }
        assert!(turns <= parallel && self.sim.run.lanes.len() <= 2 * parallel + 1);
    }

    /// Finishes each job for which `flaw_of` gives the flaw, until none is left. It gets the job's story.
    fn play(&mut self, flaw_of: impl Fn(&str, &Job) -> Option<Flaw>) -> &mut Self {
        for _ in 0..10_000 {
            let next = self.sim.unfrozen_jobs().into_iter().find_map(|slot| {
                let work = match slot {
                    Slot::Lane(lane) => self.sim.run.work_in(lane),
                    Slot::Run => None,
                };
                let story = work.map_or("", |work| work.subject.name());
                Some((slot, flaw_of(story, &self.sim.jobs[&slot])?))
            });
            let Some((slot, flaw)) = next else {
                return self;
            };
            self.finish(slot, flaw);
        }
        panic!("the run never ends");
    }

    fn play_to_end(&mut self) -> &mut Self {
        self.play(|_, _| Some(Flaw::None))
    }

    /// Plays until only gates on claims are left running. The first turn of each story in `flaws` has that flaw.
    fn until_gates(&mut self, flaws: &[(&str, Flaw)]) -> &mut Self {
        self.play(|story, job| {
            let flaw = flaws.iter().find(|(flawed, _)| *flawed == story);
            (!is_gates(job)).then(|| flaw.map_or(Flaw::None, |it| it.1))
        })
    }

    /// Ends the running gates of `story`, and nothing else.
    fn end_gates_of(&mut self, story: &str) -> &mut Self {
        let mut work = self.sim.run.work();
        let (lane, _) = work.find(|(_, it)| it.subject.name() == story).unwrap();
        drop(work);
        assert!(is_gates(&self.sim.jobs[&Slot::Lane(lane)]));
        self.finish(Slot::Lane(lane), Flaw::None);
        self
    }

    /// The stories that each running gate sees, such as `S1 S2`.
    fn at_gates(&self) -> Vec<String> {
        let trees = self.sim.jobs.values().filter_map(|job| match job {
            Job::Verify(work) | Job::VerifyGuess(work) => Some(self.files(&work.tree)),
            _ => None,
        });
        trees
            .map(|files| Vec::from_iter(files.into_keys()).join(" "))
            .collect()
    }

    fn setbacks(&self) -> usize {
        self.sim.count(|it| {
            matches!(
                it,
                Event::AttemptEnded {
                    setback: Some(_),
                    ..
                }
            )
        })
    }

    /// Gives `power` over the attempt of one of the stories in flight, by a vote.
    fn vote_on(&mut self, which: Index, power: Power) {
        let attempts = Vec::from_iter(self.sim.run.work().map(|(_, work)| work.attempt));
        if !attempts.is_empty() {
            let attempt = Some(*which.get(&attempts));
            let vote = self.sim.vote(power, attempt, [Choice::Approve; 3]);
            self.sim.deliver(&vote).ok();
        }
    }
}

fn is_gates(job: &Job) -> bool {
    matches!(job, Job::Verify(_) | Job::VerifyGuess(_))
}

#[test]
fn gates_run_side_by_side_and_once_for_each_story() {
    let mut world = World::new(stories(3), 3, false);
    assert_eq!(
        world.until_gates(&[]).at_gates(),
        ["S1", "S1 S2", "S1 S2 S3"]
    );
    world.end_gates_of("S3");
    let last = world.sim.run.status().active.pop().unwrap();
    assert_eq!(
        (last.step, last.behind.as_deref()),
        (Step::Train, Some("S2"))
    );

    world.sim.crash();
    assert_eq!(world.play_to_end().sim.accepted(), ["S1", "S2", "S3"]);
    assert_eq!(world.gated.len(), 3);
}

#[test]
fn a_slot_is_free_once_its_story_is_in_the_train_until_that_is_full() {
    let mut plan = stories(6);
    plan[2].depends_on = vec!["S1".into()];
    let mut world = World::new(plan, 2, false);
    let at_gates = world.until_gates(&[]).at_gates();
    assert_eq!(at_gates, ["S1", "S1 S2", "S1 S2 S4", "S1 S2 S4 S5"]);
    assert_eq!(world.sim.jobs.len(), 4);
    assert_eq!(world.play_to_end().sim.state(), RunState::Done);
}

#[test]
fn those_behind_a_failure_are_tried_again_without_it_and_are_not_blamed() {
    let mut world = World::new(stories(4), 4, false);
    world.until_gates(&[("S2", Flaw::Red)]).end_gates_of("S3");
    world.end_gates_of("S2");
    assert!(world.sim.now.jobs[&Slot::Lane(LaneId(4))].cancelled);
    world.finish(Slot::Lane(LaneId(4)), Flaw::None);
    assert_eq!(
        world.until_gates(&[]).at_gates(),
        ["S1", "S1 S3", "S1 S3 S4"]
    );
    assert_eq!(world.setbacks(), 0);

    assert_eq!(world.play_to_end().sim.state(), RunState::Done);
    assert_eq!(world.setbacks(), 1);
}

#[test]
fn a_clash_or_a_conflict_with_work_that_never_lands_costs_nothing() {
    let mut world = World::new(stories(3), 3, false);
    let flaws = [("S1", Flaw::Clashes), ("S2", Flaw::Clashes)];
    world.until_gates(&flaws).end_gates_of("S2");
    let drop_first = Power::Drop {
        story: "S1".into(),
        criterion: None,
    };
    world.sim.command(drop_first.clone()).unwrap();
    assert_eq!(world.play_to_end().sim.accepted(), ["S2", "S3"]);
    assert_eq!(world.setbacks(), 0);

    let mut world = World::new(stories(3), 3, false);
    world.until_gates(&[("S1", Flaw::Overlaps), ("S2", Flaw::Overlaps)]);
    assert_eq!(world.at_gates(), ["S1", "S1 S3"]);
    world.sim.command(drop_first).unwrap();
    assert_eq!(world.play_to_end().sim.accepted(), ["S2", "S3"]);
    assert_eq!(world.setbacks(), 0);
}

#[derive(Clone, Debug)]
enum Move {
    Finish(Index, Flaw),
    Crash,
    Vote(Index, Power),
    Override(Power),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    use Flaw::{Clashes, Overlaps, Red, Reformatted, Refused};
    let flaw = select(vec![
        Red,
        Clashes,
        Clashes,
        Overlaps,
        Overlaps,
        Refused,
        Reformatted,
    ]);
    let flaw = prop_oneof![Just(Flaw::None), flaw];
    let to = RollbackTarget::Attempt;
    let on_attempt = select(vec![Power::Kill, Power::Rollback { to }]);
    let resume = Power::Resume { retry: None };
    let pause = Power::Pause { review_at: None };
    let on_run = select(vec![
        pause,
        Power::Stop,
        resume.clone(),
        resume.clone(),
        resume,
    ]);
    let one = prop_oneof![
        60 => (any::<Index>(), flaw).prop_map(|(job, flaw)| Move::Finish(job, flaw)),
        2 => Just(Move::Crash),
        1 => (any::<Index>(), on_attempt).prop_map(|(which, power)| Move::Vote(which, power)),
        2 => on_run.prop_map(Move::Override),
    ];
    prop::collection::vec(one, 250)
}

/// Each failure of the gates and each conflict that ended an attempt was met on a real commit, and is the story's own.
fn check_blame(world: &World) {
    let mut run = None::<Run>;
    for (seq, event) in (1..).zip(&world.sim.journal) {
        let record = Record {
            seq,
            at: NOW,
            run: world.sim.run.id.clone(),
            worked_ms: 0,
            event: event.clone(),
        };
        match (&mut run, event) {
            (Some(run), _) => run.apply(&record),
            (None, Event::RunCreated(launch)) => run = Some(Run::new(&record, launch)),
            (None, _) => panic!("the journal begins with {event:?}"),
        }
        if let Event::AttemptEnded {
            lane,
            setback: Some(setback @ (RetryReason::GateFailed(_) | RetryReason::Conflict { .. })),
            ..
        } = event
        {
            let lane = &run.as_ref().unwrap().lanes[lane];
            assert!(
                !world.stand_ins.contains(&lane.base),
                "{setback} on a guess"
            );
            let files = world.files(&lane.tree);
            assert!(match setback {
                RetryReason::GateFailed(_) => !is_green(&files),
                _ => count(&files, Flaw::Overlaps) == 1,
            });
        }
    }
    assert_eq!(
        run.as_ref(),
        Some(&world.sim.run),
        "the journal folds to another run"
    );
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(19), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn every_commit_has_passed_and_every_story_lands_once(moves in moves(), parallel in 2..5_usize, review: bool) {
        let mut plan = stories(9);
        plan[4].depends_on = vec!["S2".into()];
        plan[7].depends_on = vec!["S5".into(), "S6".into()];
        let mut world = World::new(plan, parallel, review);
        for step in moves {
            let jobs = world.sim.unfrozen_jobs();
            match step {
                Move::Finish(job, flaw) if !jobs.is_empty() => world.finish(*job.get(&jobs), flaw),
                Move::Finish(..) => _ = world.sim.command(Power::Resume { retry: None }),
                Move::Crash => world.sim.crash(),
                Move::Vote(which, power) => world.vote_on(which, power),
                Move::Override(power) => _ = world.sim.command(power),
            }
        }
        for _ in 0..10 {
            if world.play_to_end().sim.state() != RunState::Done {
                world.sim.command(Power::Resume { retry: None }).ok();
            }
        }

        prop_assert_eq!(world.sim.state(), RunState::Done);
        let mut accepted = world.sim.accepted();
        accepted.sort_unstable();
        prop_assert_eq!(&accepted, &["S1", "S2", "S3", "S4", "S5", "S6", "S7", "S8", "S9"]);
        prop_assert_eq!(Vec::from_iter(world.files(&world.sim.tip()).into_keys()), accepted);
        check_blame(&world);
        let mut lanes = world.sim.run.lanes.values().skip(1);
        prop_assert!(lanes.all(|lane| lane.worktree_state == WorktreeState::Absent));
        prop_assert!(world.sim.run.train.cars().is_empty());
    }
}

#[test]
fn worktrees_are_made_before_their_stories_begin_and_removed_after_the_last_has() {
    let worktrees = |world: &World| {
        let lanes = world.sim.run.lanes.values().skip(1);
        lanes
            .filter(|it| it.worktree_state != WorktreeState::Absent)
            .count()
    };
    let mut world = World::new(stories(5), 2, false);
    world.play(|_, job| (!matches!(job, Job::Baseline { .. })).then_some(Flaw::None));
    assert!(world.sim.run.worktrees_work && world.sim.run.work().count() == 0);

    world.play(|_, job| (!matches!(job, Job::Turn { .. })).then_some(Flaw::None));
    assert_eq!((world.sim.jobs.len(), worktrees(&world)), (2, 4));

    world.play(|story, job| {
        (story != "S5" || !matches!(job, Job::Turn { .. })).then_some(Flaw::None)
    });
    assert_eq!((world.sim.accepted().len(), worktrees(&world)), (4, 2));
}
