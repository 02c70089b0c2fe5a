//! Whatever the order of alerts, patrols, late ballots, late decisions, overrides, crashes and the run's progress,
//! no action is applied to a subject other than the one voted on.

mod executor;
mod world;

use std::collections::BTreeSet;

use ralph_model::power::RollbackTarget;
use ralph_model::reply::{PatrolProposal, PatrolReply};
use ralph_model::subject::VoteSubject;
use rand::RngExt;
use rand::seq::IndexedRandom;

use self::executor::Executor;
use self::world::{STORIES, World, story_id, story_index};
use super::*;

const SEEDS: u64 = 30;
const MOVES: usize = 250;
const UNDO: Power = Power::Rollback {
    to: RollbackTarget::Attempt,
};

/// What the seeds must come across between them, or the test would prove little.
const SITUATIONS: &[&str] = &[
    "applied: bent-tests rollback",
    "applied: operator drop",
    "applied: operator kill",
    "applied: operator pause",
    "applied: operator rollback",
    "applied: operator stop",
    "applied: patrol drop",
    "applied: patrol kill",
    "applied: pause-review resume",
    "applied: stall kill",
    "asked again",
    "ballot on a withdrawn vote",
    "hold kept through another vote",
    "hold released",
    "override applied",
    "override refused",
    "patrol outdated",
    "refused: bent-tests rollback",
    "refused: operator drop",
    "refused: operator kill",
    "refused: operator rollback",
    "restart in mid-vote",
];

struct Game {
    executor: Executor,
    rng: StdRng,
    /// The last record that the committee had read as each vote opened, and as each member was asked in it.
    shown: BTreeMap<VoteId, BTreeSet<u64>>,
    /// Every ballot ever asked for, so that an answer may be late.
    ballots: Vec<Job>,
    /// The last record that each member on patrol was shown.
    patrols: BTreeMap<Member, u64>,
    reached: BTreeSet<String>,
}

impl Game {
    fn new(seed: u64) -> Self {
        let mut harness = Harness::new(&Member::ALL);
        harness.executor_takes_decisions = false;
        harness.behaviour = Behaviour::Nothing;
        let (shown, ballots, patrols, reached) = Default::default();
        Self {
            executor: Executor::new(harness),
            rng: StdRng::seed_from_u64(seed),
            shown,
            ballots,
            patrols,
            reached,
        }
    }

    fn harness(&mut self) -> &mut Harness {
        &mut self.executor.harness
    }

    fn reach(&mut self, situation: impl Into<String>) {
        self.reached.insert(situation.into());
    }

    fn play_one(&mut self) {
        match self.rng.random_range(0..100) {
            0..16 if self.executor.world.is_paused => self.harness().wait(STALL),
            0..16 => self
                .executor
                .progress(self.rng.random_range(0..2), self.rng.random_range(0..10)),
            16 => self.executor.reword(self.rng.random_range(0..STORIES)),
            17 => self.executor.edit_by_hand(),
            18..25 => self.propose(),
            25..28 => self.give_order(),
            28..31 => self.wake(),
            31..37 => self.report_patrol(),
            37..39 => self.harness().wait(STALL + SECOND),
            39 => self.restart(),
            40..50 => self.deliver(),
            50..65 => self.catch_up(),
            _ => self.answer(),
        }
        self.observe();
    }

    /// Notes what members are being shown, and checks that none is still asked about what the committee knows
    /// to have changed.
    fn observe(&mut self) {
        let harness = &self.executor.harness;
        let cursor = harness.committee.cursor();
        let jobs = harness.jobs();
        for entry in &harness.votes {
            self.shown
                .entry(entry.id.clone())
                .or_insert_with(|| [cursor].into());
        }
        self.patrols
            .retain(|member, _| jobs.contains(&Job::Patrol(*member)));
        for job in jobs {
            match &job {
                Job::Patrol(member) => _ = self.patrols.entry(*member).or_insert(cursor),
                Job::Ballot { vote, .. } if !self.ballots.contains(&job) => {
                    self.shown.get_mut(vote).unwrap().insert(cursor);
                    self.ballots.push(job);
                }
                _ => {}
            }
        }
        for active in harness
            .supervised()
            .votes
            .iter()
            .filter(|active| active.is_open())
        {
            self.assert_as_shown(self.executor.world_at(cursor), &active.proposal);
        }
    }

    fn assert_as_shown(&self, world: &World, proposal: &ralph_model::vote::Proposal) {
        for shown in self.shown[&proposal.id]
            .iter()
            .map(|seq| self.executor.world_at(*seq))
        {
            let is_same = world.is_as_shown(shown, &proposal.power, proposal.attempt);
            assert!(
                is_same,
                "{proposal:?}\nwas about {shown:?}\nand met {world:?}"
            );
        }
    }

    fn catch_up(&mut self) {
        let harness = self.harness();
        for record in harness
            .journal
            .split_at(harness.committee.cursor() as usize)
            .1
            .to_vec()
        {
            let harness = self.harness();
            harness
                .committee
                .handle_feed(FeedEvent::Record(Box::new(record)), harness.now);
            harness.settle();
            self.observe();
        }
    }

    fn restart(&mut self) {
        if !self.harness().asked().is_empty() {
            self.reach("restart in mid-vote");
        }
        self.harness().restart();
        self.patrols.clear();
    }

    fn any_power(&mut self) -> Power {
        let drop = Power::Drop {
            story: story_id(self.rng.random_range(0..STORIES)),
            criterion: None,
        };
        let rewind = Power::Rollback {
            to: RollbackTarget::Checkpoint("c".into()),
        };
        let pause = Power::Pause { review_at: None };
        let resume = Power::Resume { retry: None };
        [
            Power::Kill,
            Power::Kill,
            UNDO,
            UNDO,
            drop.clone(),
            drop,
            rewind,
            pause,
            resume,
            Power::Stop,
        ]
        .choose(&mut self.rng)
        .unwrap()
        .clone()
    }

    fn propose(&mut self) {
        let power = self.any_power();
        let lane = self.rng.random_range(0..2);
        let story = self.executor.world.lanes[lane].map(|work| story_id(work.story));
        let harness = self.harness();
        let run = harness.run.clone();
        let reason = "it seems slow".into();
        harness
            .committee
            .propose(
                ProposeVote {
                    run,
                    power,
                    story,
                    reason,
                },
                "ann",
                harness.now,
            )
            .ok();
        harness.settle();
    }

    /// A person confirms a dialog that has been open for a few records.
    fn give_order(&mut self) {
        let seen = self
            .executor
            .seq()
            .saturating_sub(self.rng.random_range(0..6))
            .max(1);
        let shown = self.executor.world_at(seen).clone();
        let now = self.executor.world.clone();
        let power = if now.is_paused {
            Power::Resume { retry: None }
        } else {
            self.any_power()
        };
        let lane = self.rng.random_range(0..2);
        let attempt_in = |world: &World| world.lanes[lane].map(|work| work.attempt);
        let attempt = attempt_in(&now).filter(|_| power.needs_attempt());
        if power.needs_attempt() && attempt.is_none() {
            return;
        }
        if !self
            .executor
            .admits(&VoteSubject::at(seen), &power, attempt)
        {
            return self.reach("override refused");
        }
        // A person is shown an attempt, and not its tree.
        let is_same = attempt.map_or_else(
            || now.is_as_shown(&shown, &power, None),
            |_| attempt == attempt_in(&shown),
        );
        assert!(
            is_same,
            "{power:?}\nwas ordered on {shown:?}\nand met {now:?}"
        );
        self.executor.carry_out(&power, attempt, operator());
        self.reach("override applied");
    }

    fn wake(&mut self) {
        let member = *Member::ALL.choose(&mut self.rng).unwrap();
        let harness = self.harness();
        harness
            .committee
            .wake(&harness.run, &[member], harness.now)
            .unwrap();
        harness.settle();
    }

    /// A member proposes something about an attempt that it was shown, naming the story only if it has to.
    fn report_patrol(&mut self) {
        let Some((member, seen)) = self.patrols.pop_first() else {
            return;
        };
        let shown = self.executor.world_at(seen).clone();
        let works = Vec::from_iter(shown.lanes.iter().flatten().copied());
        let work = works.choose(&mut self.rng).copied();
        let proposal = work.map(|work| PatrolProposal {
            action: (*["kill", "rollback", "drop"].choose(&mut self.rng).unwrap()).into(),
            story: (works.len() > 1).then(|| story_id(work.story)),
            ..PatrolProposal::default()
        });
        let answer = MemberAnswer {
            reply: Ok(PatrolReply {
                proposal,
                ..PatrolReply::default()
            }),
            usage: Usage::default(),
        };
        self.harness()
            .handle_report(JobReport::Patrolled { member, answer });

        let harness = &self.executor.harness;
        let patrol = harness
            .patrols
            .iter()
            .rfind(|patrol| patrol.member == member)
            .unwrap();
        let (Some(work), Some(vote)) = (work, &patrol.vote) else {
            self.reached.extend(
                patrol
                    .findings
                    .contains("since the patrol began")
                    .then(|| "patrol outdated".into()),
            );
            return;
        };
        let proposal = &harness.supervised().active_vote(vote).unwrap().proposal;
        if let Some(story) = proposal.power.story().map(story_index) {
            let known = self.executor.world_at(harness.committee.cursor());
            assert_eq!(story, work.story);
            assert_eq!(
                known.stories[story].transitions,
                shown.stories[story].transitions
            );
        } else {
            assert_eq!(proposal.attempt, Some(work.attempt));
        }
    }

    fn answer(&mut self) {
        let wanted = Vec::from_iter(
            self.harness()
                .jobs()
                .into_iter()
                .filter(|job| matches!(job, Job::Ballot { .. })),
        );
        let among = if self.rng.random_bool(0.9) {
            &wanted
        } else {
            &self.ballots
        };
        let Some(Job::Ballot {
            vote,
            member,
            round,
        }) = among.choose(&mut self.rng).cloned()
        else {
            return;
        };
        if self.entry(&vote).outcome == VoteOutcome::Withdrawn {
            self.reach("ballot on a withdrawn vote");
        }
        let reply = match self.rng.random_range(0..20) {
            0..12 => Ok(Choice::Approve),
            12..18 => Ok(Choice::Reject),
            18 => Ok(Choice::Abstain),
            _ => Err(NoAnswer::Failed("down".into())),
        };
        self.harness()
            .handle_report(ballot(vote, member, round, reply));
    }

    fn entry(&self, vote: &VoteId) -> &VoteEntry {
        self.executor
            .harness
            .votes
            .iter()
            .find(|entry| entry.id == *vote)
            .unwrap()
    }

    /// A decision reaches the executor, which may be well ahead of what the committee has read.
    fn deliver(&mut self) {
        let waiting = Vec::from_iter(
            self.harness()
                .jobs()
                .into_iter()
                .filter(|job| matches!(job, Job::Deliver(_))),
        );
        let Some(Job::Deliver(vote)) = waiting.choose(&mut self.rng).cloned() else {
            return;
        };
        self.harness().take_decision(&vote);
        let decision = self.harness().decisions.pop().unwrap();
        let proposal = decision.proposal();
        let passed = decision.outcome() == VoteOutcome::Passed;
        let trigger = self.entry(&vote).trigger.clone();
        let subject = proposal.subject.as_ref().unwrap();
        let name = format!("{trigger} {}", proposal.power.action());
        if (passed || subject.is_hold())
            && !self
                .executor
                .admits(subject, &proposal.power, proposal.attempt)
        {
            self.reach(format!("refused: {name}"));
            return self.harness().handle_report(JobReport::Delivered {
                vote,
                refusal: Some("out of date".into()),
            });
        }

        let world = self.executor.world.clone();
        if let Some(work) = world
            .work(proposal.attempt)
            .filter(|work| work.hold.is_some())
        {
            if proposal.decides_hold_of(work.attempt) {
                let hold_at = |seq: &u64| self.executor.world_at(*seq).work(proposal.attempt)?.hold;
                assert!(
                    trigger == "bent-tests"
                        && self.shown[&vote]
                            .iter()
                            .all(|seq| hold_at(seq) == work.hold)
                );
                self.executor.world.lanes[world.lane_of(proposal.attempt).unwrap()]
                    .as_mut()
                    .unwrap()
                    .hold = None;
                self.reach("hold released");
            } else if proposal.power == UNDO && !passed {
                self.reach("hold kept through another vote");
            }
        }
        self.executor
            .record(Event::VoteClosed(Box::new(decision.clone())));
        if passed {
            self.assert_as_shown(&world, proposal);
            self.executor
                .carry_out(&proposal.power, proposal.attempt, Authority::Committee);
            self.reach(format!("applied: {name}"));
        }
        self.harness().handle_report(JobReport::Delivered {
            vote,
            refusal: None,
        });
    }

    /// Once the run stands still and the members answer, every vote ends and every hold is decided.
    fn finish(&mut self) {
        for _ in 0..500 {
            if self.executor.world.is_paused {
                self.executor
                    .carry_out(&Power::Resume { retry: None }, None, operator());
            }
            self.catch_up();
            let is_held = self
                .executor
                .world
                .lanes
                .iter()
                .flatten()
                .any(|work| work.hold.is_some());
            if !is_held && self.harness().supervised().votes.is_empty() {
                return;
            }
            self.harness().wait(SECOND);
            self.observe();
            self.answer();
            self.observe();
            self.deliver();
            self.observe();
        }
        panic!(
            "still open: {:#?}",
            self.executor.harness.supervised().votes
        );
    }
}

#[test]
fn no_action_is_applied_to_a_subject_other_than_the_one_voted_on() {
    let mut reached = BTreeSet::new();
    for seed in 0..SEEDS {
        eprintln!("seed {seed}");
        let mut game = Game::new(seed);
        (0..MOVES).for_each(|_| game.play_one());
        game.finish();
        if game.harness().votes.iter().any(|entry| {
            entry
                .note
                .as_ref()
                .is_some_and(|note| note.contains("asked again"))
        }) {
            game.reach("asked again");
        }
        reached.append(&mut game.reached);
    }
    let missed = Vec::from_iter(
        SITUATIONS
            .iter()
            .filter(|situation| !reached.contains(**situation)),
    );
    assert!(missed.is_empty(), "never reached: {missed:?}");
}
