//! Settling a question by building rival approaches, having them judged, and merging the best.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ralph_model::query::{BuiltApproach, ExplorationQuestion, Query, QueryAnswer};
use ralph_model::status::{Ending, RunState};
use ralph_model::work::WorkItem;
use ralph_model::{Event, text};
use serde::{Deserialize, Serialize};

use super::{Amendment, Want, ending};

const JUDGES: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exploration {
    pub contest: ExplorationQuestion,
    /// The approaches' names, once the user or an agent has given them.
    approaches: Option<Vec<String>>,
    built: Vec<BuiltApproach>,
    /// Each judge's opinion, by seat. A judge who gave no usable answer has an empty ranking.
    opinions: BTreeMap<usize, Opinion>,
    /// The green approaches that the reviewer refused or that failed on the tip, and why.
    unmerged: BTreeMap<String, String>,
    winner: Option<String>,
    written: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    pub ranking: Vec<String>,
    pub reason: String,
}

/// An exploration's outcome, for people and for the steps after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub contest: ExplorationQuestion,
    pub winner: Option<String>,
    /// The green approaches first, and among them the best first.
    pub standings: Vec<Standing>,
    pub opinions: Vec<Opinion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub entry: BuiltApproach,
    pub points: usize,
    pub unmerged: Option<String>,
}

impl Exploration {
    pub fn new(contest: ExplorationQuestion, approaches: &[String]) -> Self {
        Self {
            contest,
            approaches: Some(approaches.to_vec()).filter(|named| !named.is_empty()),
            built: Vec::new(),
            opinions: BTreeMap::new(),
            unmerged: BTreeMap::new(),
            winner: None,
            written: false,
        }
    }

    /// `is_last` says that no other question of its story follows.
    pub fn wants(&self, is_last: bool) -> Vec<Want> {
        let work = self.work();
        if !work.is_empty() || self.written {
            return work.into_iter().map(Want::Work).collect();
        }
        let comparison = Comparison {
            contest: self.contest.clone(),
            winner: self.winner.clone(),
            standings: self.standings(),
            opinions: self.opinions.values().cloned().collect(),
        };
        vec![Want::Write(Amendment::Comparison {
            comparison: Box::new(comparison),
            settles: is_last,
        })]
    }

    fn work(&self) -> Vec<WorkItem> {
        let contest = || self.contest.clone();
        let Some(approaches) = &self.approaches else {
            return vec![WorkItem::Query(Query::Approaches(contest()))];
        };
        let unbuilt = approaches.iter().filter(|name| self.entry(name).is_none());
        let builds: Vec<_> = unbuilt
            .map(|name| WorkItem::Approach {
                contest: contest(),
                name: name.clone(),
            })
            .collect();
        if !builds.is_empty() {
            return builds;
        }
        let green: Vec<_> = self
            .in_order()
            .filter(|entry| entry.green)
            .cloned()
            .collect();
        let judge = |seat| Query::Judge {
            contest: contest(),
            seat,
            entries: as_seen_from(seat, green.clone()),
        };
        let seats = (0..JUDGES).filter(|seat| green.len() > 1 && !self.opinions.contains_key(seat));
        let judges: Vec<_> = seats.map(judge).map(WorkItem::Query).collect();
        if !judges.is_empty() || self.winner.is_some() {
            return judges;
        }
        let best = self
            .standings()
            .into_iter()
            .find(|standing| standing.entry.green && standing.unmerged.is_none());
        Vec::from_iter(best.map(|standing| WorkItem::Winner {
            contest: contest(),
            entry: standing.entry,
        }))
    }

    fn entry(&self, name: &str) -> Option<&BuiltApproach> {
        self.built.iter().find(|entry| entry.name == name)
    }

    /// The built approaches, in the order in which they were listed.
    fn in_order(&self) -> impl Iterator<Item = &BuiltApproach> {
        self.approaches
            .iter()
            .flatten()
            .filter_map(|name| self.entry(name))
    }

    /// A Borda count: from each judge, an approach gets a point for every green one that it is
    /// ranked above. A tie goes to the one with more first places, and then to the one listed
    /// first.
    fn standings(&self) -> Vec<Standing> {
        let green = self.built.iter().filter(|entry| entry.green).count();
        let places = |name: &str| {
            let place =
                |opinion: &Opinion| opinion.ranking.iter().position(|ranked| ranked == name);
            self.opinions.values().filter_map(place).collect::<Vec<_>>()
        };
        let standing = |entry: &BuiltApproach| Standing {
            entry: entry.clone(),
            points: places(&entry.name)
                .iter()
                .map(|place| green.saturating_sub(place + 1))
                .sum(),
            unmerged: self.unmerged.get(&entry.name).cloned(),
        };
        let mut standings: Vec<_> = self.in_order().map(standing).collect();
        standings.sort_by_key(|Standing { entry, points, .. }| {
            let first_places = places(&entry.name).into_iter().filter(|place| *place == 0);
            Reverse((entry.green, *points, first_places.count()))
        });
        standings
    }

    pub fn ending(&self) -> Ending {
        let is_unranked =
            !self.opinions.is_empty() && self.opinions.values().all(|it| it.ranking.is_empty());
        match &self.winner {
            Some(winner) if is_unranked => ending(
                RunState::Done,
                format!("no judge gave a ranking, so `{winner}`, the first that passed, is merged"),
            ),
            Some(winner) => ending(RunState::Done, format!("`{winner}` won, and is merged")),
            None if self.unmerged.is_empty() => {
                ending(RunState::Blocked, "no approach passed the gates")
            }
            None => {
                let describe =
                    |(name, why): (_, &String)| format!("`{name}`: {}", text::line(why, 300));
                let why = text::first_few(&Vec::from_iter(self.unmerged.iter().map(describe)));
                ending(
                    RunState::Blocked,
                    format!("no approach could be merged. {why}"),
                )
            }
        }
    }

    /// Folds in `event`. `finished` is the work that the event ends, if any.
    pub fn apply(&mut self, event: &Event, finished: Option<&WorkItem>) {
        match (event, finished) {
            (Event::QueryAnswered { query, answer, .. }, _) => self.apply_answer(query, answer),
            (Event::ApproachBuilt { entry, .. }, _) => self.built.push(entry.clone()),
            (Event::WorkAccepted { .. }, Some(WorkItem::Winner { entry, .. })) => {
                self.winner = Some(entry.name.clone())
            }
            (Event::WorkBlocked { reason, .. }, Some(WorkItem::Winner { entry, .. })) => {
                self.unmerged.insert(entry.name.clone(), reason.clone());
            }
            (Event::ProjectAmended { .. }, _) => self.written = true,
            (Event::RunResumed { .. }, _) if self.written && self.winner.is_none() => {
                self.start_again()
            }
            (Event::RunRewound { from, base, .. }, _) if from != base => self.start_again(),
            _ => {}
        }
    }

    fn apply_answer(&mut self, query: &Query, answer: &QueryAnswer) {
        match (query, answer.clone()) {
            (Query::Approaches(_), QueryAnswer::Approaches(names)) => self.approaches = Some(names),
            (Query::Approaches(_), _) => self.approaches = Some(Vec::new()),
            (Query::Judge { seat, .. }, answer) => {
                let (ranking, reason) = match answer {
                    QueryAnswer::Ranking { ranking, reason } => (ranking, reason),
                    QueryAnswer::Nothing { reason } => (Vec::new(), reason),
                    _ => Default::default(),
                };
                self.opinions.insert(*seat, Opinion { ranking, reason });
            }
            _ => {}
        }
    }

    fn start_again(&mut self) {
        *self = Self::new(
            self.contest.clone(),
            self.approaches.as_deref().unwrap_or_default(),
        );
    }
}

/// Models favour what they read first or last, so each seat gets the approaches in another order.
fn as_seen_from(seat: usize, mut entries: Vec<BuiltApproach>) -> Vec<BuiltApproach> {
    let shift = seat % entries.len().max(1);
    entries.rotate_left(shift);
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The standings of the green approaches `a`, `b` and `c`, whose judges ranked them like this.
    fn standings(rankings: [&str; JUDGES]) -> String {
        let names = |letters: &str| letters.chars().map(String::from).collect::<Vec<_>>();
        let mut exploration = Exploration::new(
            ExplorationQuestion {
                story: None,
                question: "q".into(),
            },
            &names("abc"),
        );

        let entry = |name| BuiltApproach {
            name,
            green: true,
            report: String::new(),
            base: "base".into(),
            tree: "tree".into(),
            saved: None,
        };
        exploration.built = names("cba").into_iter().map(entry).collect();
        let opinion = |ranking| Opinion {
            ranking: names(ranking),
            reason: String::new(),
        };
        exploration.opinions = rankings.into_iter().map(opinion).enumerate().collect();
        exploration
            .standings()
            .into_iter()
            .map(|standing| standing.entry.name)
            .collect()
    }

    #[test]
    fn points_decide_then_first_places_then_the_order_of_listing() {
        assert_eq!(standings(["abc", "cba", "bca"]), "bca");
        assert_eq!(standings(["cab", "cab", "abc"]), "cab");
        assert_eq!(standings(["abc", "bca", "cab"]), "abc");
        assert_eq!(standings(["", "", "c"]), "cab");
    }
}
