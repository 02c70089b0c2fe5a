//! A scripted executor. It writes the journal, and keeps the world as it stood at every record.

use ralph_model::power::RollbackTarget;
use ralph_model::revisions::Revisions;
use ralph_model::subject::VoteSubject;

use super::world::{STORIES, Work, World, story_id, story_index};
use crate::decide::tests::*;

pub struct Executor {
    pub world: World,
    /// By record, from 1.
    history: Vec<World>,
    /// What the real executor checks subjects against.
    revisions: Revisions,
    pub harness: Harness,
}

impl Executor {
    pub fn new(harness: Harness) -> Self {
        let Event::RunCreated(launch) = &harness.journal[0].event else {
            panic!("no run")
        };
        let revisions = Revisions::new(&launch.goal);
        let mut executor = Self {
            world: World::default(),
            history: vec![World::default()],
            revisions,
            harness,
        };
        executor.record(Event::RunPrepared {
            dir: "/".into(),
            base: "c".into(),
            tree: "t".into(),
        });
        executor
    }

    pub fn seq(&self) -> u64 {
        self.history.len() as u64
    }

    pub fn world_at(&self, seq: u64) -> &World {
        &self.history[seq as usize - 1]
    }

    pub fn admits(&self, subject: &VoteSubject, power: &Power, attempt: Option<AttemptId>) -> bool {
        self.revisions.check(subject, power, attempt).is_ok()
    }

    /// `self.world` is as the event leaves it. The committee hears of it later.
    pub fn record(&mut self, event: Event) {
        self.revisions.apply(&self.harness.journal(event));
        self.history.push(self.world.clone());
    }

    fn fresh(&self) -> ralph_model::Oid {
        format!("{:040}", self.seq()).into()
    }

    /// Moves the work in `lane` on, in the way that `roll`, from 0 to 9, picks.
    pub fn progress(&mut self, lane: usize, roll: u32) {
        let id = LaneId(lane as u64);
        let tree = self.fresh();
        let seq = self.seq() + 1;
        match (&mut self.world.lanes[lane], roll) {
            _ if self.world.is_paused => {}
            (None, _) => self.begin(lane),
            (Some(Work { hold: Some(_), .. }), _) => {}
            (Some(work), 0..=3) => {
                work.edits += 1;
                self.record(Event::AttemptSnapshotted {
                    lane: id,
                    tree,
                    marked_done: false,
                    hold_reason: None,
                    needs_only_gates: false,
                });
            }
            (Some(work), 4..=5) => {
                work.edits += 1;
                work.hold = Some(seq);
                let Event::AttemptHeld {
                    attempt,
                    hold_reason,
                    base,
                    ..
                } = held(work.attempt, None)
                else {
                    return;
                };
                self.record(Event::AttemptHeld {
                    lane: id,
                    attempt,
                    hold_reason,
                    base,
                    tree,
                });
            }
            (Some(_), 6..=7) => self.end_attempt(lane),
            (Some(work), _) => {
                let story = work.story;
                self.world.stories[story].set(true, false);
                self.world.lanes[lane] = None;
                self.world.commits += 1;
                let story = Some(story_id(story));
                let commit = tree.clone();
                self.record(Event::WorkAccepted {
                    lane: id,
                    story,
                    commit,
                    tree,
                    empty: false,
                });
            }
        }
    }

    fn begin(&mut self, lane: usize) {
        let World { stories, lanes, .. } = &self.world;
        let is_free = |index: &usize| {
            !stories[*index].done
                && !stories[*index].dropped
                && lanes.iter().flatten().all(|w| w.story != *index)
        };
        let Some(story) = (0..STORIES).find(is_free) else {
            return self.rewind();
        };
        self.world.lanes[lane] = Some(Work {
            attempt: AttemptId(self.seq() + 1),
            story,
            edits: 0,
            hold: None,
        });
        let lane = LaneId(lane as u64);
        let subject = WorkItem::Story(Story::new(story_id(story), "A story"));
        self.record(Event::AttemptBegun {
            lane,
            subject,
            number: 1,
            dir: "/".into(),
        });
        self.record(Event::StepStarted {
            lane,
            step: Step::Implement,
            agent: Some("model".into()),
        });
    }

    pub fn end_attempt(&mut self, lane: usize) {
        self.world.lanes[lane] = None;
        self.record(Event::AttemptEnded {
            lane: LaneId(lane as u64),
            setback: None,
            failed: true,
        });
    }

    pub fn reword(&mut self, story: usize) {
        self.world.stories[story].rewordings += 1;
        let stories = self
            .world
            .stories
            .iter()
            .enumerate()
            .map(|(index, state)| Story {
                done: state.done,
                ..Story::new(
                    story_id(index),
                    format!("A story{}", "!".repeat(state.rewordings as usize)),
                )
            });
        self.record(Event::PlanChanged {
            plan: Plan {
                stories: stories.collect(),
                ..Plan::default()
            },
        });
    }

    /// A person commits in the checkout.
    pub fn edit_by_hand(&mut self) {
        self.world.commits += 1;
        self.world.lanes[0]
            .iter_mut()
            .for_each(|work| (work.edits, work.hold) = (work.edits + 1, None));
        self.record(Event::CheckoutAdopted {
            base: self.fresh(),
            tree: self.fresh(),
            changed: vec!["a.py".into()],
        });
    }

    fn rewind(&mut self) {
        self.world
            .stories
            .iter_mut()
            .filter(|story| story.done)
            .for_each(|story| story.set(false, false));
        self.world.lanes = [None; 2];
        self.world.commits += 1;
        let from = self.fresh();
        let base = self.fresh();
        let tree = self.fresh();
        self.record(Event::RunRewound {
            from,
            base,
            tree,
            done: Vec::new(),
            saved: None,
            theirs: Vec::new(),
        });
    }

    pub fn carry_out(&mut self, power: &Power, attempt: Option<AttemptId>, by: Authority) {
        match power {
            Power::Kill
            | Power::Rollback {
                to: RollbackTarget::Attempt,
            } => {
                self.end_attempt(self.world.lane_of(attempt).unwrap());
            }
            Power::Rollback {
                to: RollbackTarget::Checkpoint(_),
            } => self.rewind(),
            Power::Drop { story, .. } => {
                let index = story_index(story);
                let lane = self
                    .world
                    .lanes
                    .iter()
                    .position(|work| work.is_some_and(|w| w.story == index));
                // The revert is made in the checkout.
                lane.into_iter()
                    .chain([0])
                    .for_each(|lane| self.end_attempt(lane));
                self.world.stories[index].set(false, true);
                self.world.commits += 1;
                let story = story.clone();
                let base = self.fresh();
                let tree = self.fresh();
                self.record(Event::StoryDropped {
                    story,
                    reason: String::new(),
                    base,
                    tree,
                    saved: None,
                });
            }
            Power::Pause { review_at } => {
                self.world.is_paused = true;
                self.world.pauses += 1;
                self.record(Event::RunPaused {
                    by,
                    reason: String::new(),
                    review_at: *review_at,
                });
            }
            Power::Resume { .. } => {
                self.world.is_paused = false;
                self.world.resumes += 1;
                self.record(Event::RunResumed {
                    reopened: Vec::new(),
                });
            }
            // The run is soon resumed, so that the rest of the moves have something to act on.
            Power::Stop => {
                self.world.pauses += 1;
                self.record(Event::RunEnded(Ending {
                    state: RunState::Stopped,
                    reason: String::new(),
                }));
                self.carry_out(&Power::Resume { retry: None }, None, operator());
            }
            Power::Repair { .. }
            | Power::Restart
            | Power::Answer { .. }
            | Power::Accept { .. }
            | Power::Guide { .. }
            | Power::Rollback {
                to: RollbackTarget::Before(_),
            } => {}
        }
    }
}
