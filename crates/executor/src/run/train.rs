//! The merge train: the order in which finished work in worktrees lands, and what each piece stands on.
//!
//! Each car goes on top of those ahead of it, and its gates run on that guess. Nothing else happens on a guess: only
//! the front car is put on the real tip, where it is committed, audited or sent back to its agent. Git then compares
//! the trees, so a wrong guess costs time and never lets a tree through that has not passed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ralph_model::train::{GatedTree, Guess, TrainProgress};
use ralph_model::{Event, LaneId, Oid, Record};
use serde::{Deserialize, Serialize};

use super::{Change, Lane, Work};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Train {
    /// The front car first.
    cars: Vec<Car>,
    /// The commit of the last car to land, and the id of the guess that it has made true.
    landed: Option<(Oid, Oid)>,
    /// Whether the run's gates have been seen to change files, which spoils any guess that is made before they run.
    pub gates_write: bool,
}

/// One lane's work in the train.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Car {
    pub lane: LaneId,
    pub since: Timestamp,
    /// The work as it joined, for as long as the lane's folder may hold a guess instead.
    pub own: Option<Change>,
    place: Place,
    /// The latest run of the gates on a guess.
    pub gated: Option<GatedTree>,
}

/// Where a car was last put. `on` and `makes` are the ids of guesses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Place {
    Placed { on: Oid, makes: Oid },
    Conflicted { on: Oid },
}

/// What a car is to be put on.
#[derive(Clone, Debug, PartialEq)]
pub struct Ground {
    pub guess: Guess,
    /// Its files, unless it is the tip of the branch.
    pub tree: Option<Oid>,
}

/// How a car stands, given those ahead of it.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// Nothing is ahead. `is_placed` says that the lane has the files of the tip under its work.
    Front { is_placed: bool },
    /// It is not on what is ahead of it now.
    Misplaced(Ground),
    /// A car ahead has yet to be placed.
    Unknown,
    /// It is on the right guess, and the gates have yet to run there.
    Untried,
    /// It has passed, failed or met a conflict on the right guess.
    Tried,
    /// Its attempt is no longer a claim, and its lane is yet to be taken off the guess.
    Leaving,
}

impl Car {
    /// What the gates made of the files that `lane` has now, if they have seen them.
    fn result<'a>(&'a self, lane: &'a Lane) -> Option<&'a GatedTree> {
        let passed = lane.work.as_ref().and_then(|work| work.passed.as_deref());
        let mut known = passed.into_iter().chain(&self.gated);
        known.find(|gated| gated.tree == lane.tree)
    }
}

impl Train {
    pub fn cars(&self) -> &[Car] {
        &self.cars
    }

    pub fn car(&self, lane: LaneId) -> Option<&Car> {
        self.cars.iter().find(|car| car.lane == lane)
    }

    /// The id of the guess that has the files of the commit `tip`.
    fn id_of<'a>(&'a self, tip: &'a Oid) -> &'a Oid {
        match &self.landed {
            Some((commit, id)) if commit == tip => id,
            _ => tip,
        }
    }

    /// How each car stands. Those behind a car that has failed or met a conflict stand on what is ahead of that.
    pub fn standings(&self, lanes: &BTreeMap<LaneId, Lane>) -> BTreeMap<LaneId, Standing> {
        let mut standings = BTreeMap::new();
        let mut ground = lanes.get(&LaneId::CHECKOUT).map(|checkout| Ground {
            guess: Guess {
                id: self.id_of(&checkout.base).clone(),
                work: None,
            },
            tree: None,
        });
        for (index, car) in self.cars.iter().enumerate() {
            let Some((lane, work)) = claim_in(lanes, car.lane) else {
                standings.insert(car.lane, Standing::Leaving);
                continue;
            };
            let is_ground = |on: &Oid| ground.as_ref().is_some_and(|it| it.guess.id == *on);
            let standing = match &car.place {
                Place::Conflicted { on } if is_ground(on) => Standing::Tried,
                Place::Placed { on, makes } if is_ground(on) => {
                    let result = car.result(lane);
                    if result.is_none_or(|it| it.gates.failure.is_none()) {
                        ground = Some(Ground {
                            guess: Guess {
                                id: makes.clone(),
                                work: Some(work.subject.name().to_owned()),
                            },
                            tree: Some(lane.tree.clone()),
                        });
                    }
                    result.map_or(Standing::Untried, |_| Standing::Tried)
                }
                _ => ground.take().map_or(Standing::Unknown, Standing::Misplaced),
            };
            let is_placed = matches!(standing, Standing::Untried | Standing::Tried);
            let standing = match index {
                0 => Standing::Front { is_placed },
                _ => standing,
            };
            standings.insert(car.lane, standing);
        }
        standings
    }

    /// Folds in `record`. `lanes` are as they were before it.
    pub fn apply(&mut self, record: &Record, lanes: &BTreeMap<LaneId, Lane>) {
        let lane = record.event.lane();
        let Some((&id, lane)) = lane.and_then(|id| lanes.get_key_value(&id)) else {
            return;
        };
        match &record.event {
            Event::TrainAdvanced { progress, .. } => match progress {
                TrainProgress::Joined { .. } => self.join(id, lanes, record.at),
                TrainProgress::Placed { on, tree, .. } => {
                    let (on, makes) = (on.id.clone(), tree.clone());
                    self.change(id, |car| car.place = Place::Placed { on, makes });
                }
                TrainProgress::Conflicted { on, .. } => {
                    let on = on.id.clone();
                    self.change(id, |car| car.place = Place::Conflicted { on });
                }
                TrainProgress::Gated(gated) => {
                    self.follow_gates(id, lane, &gated.tree);
                    self.change(id, |car| car.gated = Some(gated.clone()));
                }
                TrainProgress::Left { .. } => self.cars.retain(|car| car.lane != id),
            },
            Event::GatesRan { tree, .. } => self.follow_gates(id, lane, tree),
            Event::WorkRebased {
                base,
                tree,
                has_same_files,
                ..
            } => {
                let on = self.id_of(base).clone();
                self.change(id, |car| {
                    let makes = match &car.place {
                        Place::Placed { makes, .. } if *has_same_files => makes.clone(),
                        _ => tree.clone(),
                    };
                    car.place = Place::Placed { on, makes };
                    car.own = None;
                    car.gated = None;
                });
            }
            Event::WorkAccepted { commit, .. }
                if let Some(Place::Placed { makes, .. }) = self.car(id).map(|it| &it.place) =>
            {
                self.landed = Some((commit.clone(), makes.clone()));
            }
            _ => {}
        }
    }

    /// Takes out the cars whose work is over, or is no claim any more and is on no guess.
    pub fn drop_finished(&mut self, lanes: &BTreeMap<LaneId, Lane>) {
        self.cars.retain(|car| {
            let has_work = lanes.get(&car.lane).is_some_and(|it| it.work.is_some());
            claim_in(lanes, car.lane).is_some() || (has_work && car.own.is_some())
        });
    }

    /// Forgets what the gates made of any guess, since they are other gates now.
    pub fn forget_results(&mut self) {
        self.cars.iter_mut().for_each(|car| car.gated = None);
    }

    fn join(&mut self, id: LaneId, lanes: &BTreeMap<LaneId, Lane>, since: Timestamp) {
        let Some(lane) = lanes.get(&id) else {
            return;
        };
        self.cars.push(Car {
            lane: id,
            since,
            own: (!self.cars.is_empty()).then(|| lane.change()),
            place: Place::Placed {
                on: self.id_of(&lane.base).clone(),
                makes: lane.tree.clone(),
            },
            gated: None,
        });
    }

    /// Notes that the gates have left the files of `lane` as `tree`.
    fn follow_gates(&mut self, id: LaneId, lane: &Lane, tree: &Oid) {
        if lane.tree != *tree {
            self.gates_write = true;
            self.change(id, |car| {
                if let Place::Placed { makes, .. } = &mut car.place {
                    makes.clone_from(tree);
                }
            });
        }
    }

    fn change(&mut self, lane: LaneId, change: impl FnOnce(&mut Car)) {
        if let Some(car) = self.cars.iter_mut().find(|car| car.lane == lane) {
            change(car);
        }
    }
}

/// The lane `id` and its work, if that is a claim on its way through the gates or to its commit.
fn claim_in(lanes: &BTreeMap<LaneId, Lane>, id: LaneId) -> Option<(&Lane, &Work)> {
    let lane = lanes.get(&id)?;
    let work = lane.work.as_ref()?;
    work.stage.landing_claim().map(|_| (lane, work))
}
