//! Carrying out an approved plan: one PRD at a time, a review after each milestone, and at last the
//! vision check.

use std::sync::Arc;

use ralph_model::plan::Plan;
use ralph_model::planning::{DroppedStory, PlanPart, PlanProgress, PlanSnapshot, Roadmap};
use ralph_model::status::{BlockedKind, BlockedWork, Ending, PrdCounts, RunState, RunStatus};
use ralph_model::work::WorkItem;
use ralph_model::{Event, text};
use serde::{Deserialize, Serialize};

use super::{PlanWrite, ask, write};
use crate::workflow::{Backlog, Want, ending};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    roadmap: Option<Arc<Roadmap>>,
    /// The current stories, and the PRD that they belong to.
    pub backlog: Option<Backlog>,
    prd: Option<String>,
    has_criteria: bool,
    /// The stories that were dropped from finished PRDs, each with its PRD.
    dropped: Vec<(String, BlockedWork)>,
    shortfall: Shortfall,
}

/// What the vision asks for and the project lacks, after one more PRD has tried to make up for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Shortfall {
    #[default]
    None,
    Reported(Vec<String>),
    /// A person has resumed the run since, which allows another PRD.
    Retried,
}

impl Progress {
    /// The plan's files as the journal has them.
    pub fn snapshot(&self) -> PlanSnapshot {
        PlanSnapshot {
            roadmap: self.roadmap.as_deref().cloned(),
            plan: self
                .backlog
                .as_ref()
                .map(|backlog| Plan::clone(&backlog.plan)),
            prd: self.prd.clone(),
            has_criteria: self.has_criteria,
        }
    }

    /// Whether what the vision check finds missing becomes a PRD. Without a bound a run might never
    /// end.
    pub fn may_make_up_for_gaps(&self) -> bool {
        let roadmap = self.roadmap.as_deref();
        self.shortfall == Shortfall::Retried || !roadmap.is_some_and(Roadmap::has_gap_milestone)
    }

    pub fn wants(&self, active: &[&WorkItem], parallel: usize) -> Vec<Want> {
        if let Some(backlog) = &self.backlog {
            let is_finished = backlog.open().all(|story| backlog.is_dropped(&story.id));
            return match &self.prd {
                Some(prd) if is_finished => write(PlanWrite::Archive { prd: prd.clone() }),
                _ => backlog.wants(active, parallel),
            };
        }
        let Some(roadmap) = &self.roadmap else {
            return Vec::new();
        };
        if let Some(milestone) = roadmap.milestone_to_review().filter(|_| !roadmap.done) {
            ask(PlanPart::Review {
                milestone: milestone.id.clone(),
            })
        } else if let Some(prd) = roadmap.next_prd() {
            ask(PlanPart::Stories {
                prd: Some(prd.id.clone()),
            })
        } else if roadmap.done || matches!(self.shortfall, Shortfall::Reported(_)) {
            Vec::new()
        } else if self.has_criteria {
            ask(PlanPart::VisionCheck)
        } else {
            write(PlanWrite::Conclusion)
        }
    }

    pub fn ending(&self) -> Ending {
        let prds = self.roadmap.as_deref().map(Roadmap::to_string);
        let prds = prds.unwrap_or_default();
        let reason = match (&self.backlog, &self.prd, &self.shortfall) {
            (Some(backlog), None, _) => return backlog.ending(),
            (Some(backlog), Some(prd), _) => {
                format!("{prds}; in {prd}, {}", backlog.ending().reason)
            }
            (None, _, Shortfall::Reported(missing)) => {
                let missing = text::first_few(missing);
                format!("{prds}, but this is still missing: {missing}")
            }
            _ if !self.dropped.is_empty() => {
                let dropped = text::count(self.dropped.len(), "story", "stories");
                format!("{prds}, with {dropped} dropped")
            }
            _ => return ending(RunState::Done, prds),
        };
        ending(RunState::Blocked, reason)
    }

    /// Adds the finished PRDs to a status that has only the current one.
    pub fn add_to_status(&self, status: &mut RunStatus) {
        let Some(roadmap) = &self.roadmap else { return };
        let finished = || roadmap.prds().filter(|prd| prd.done);
        let stories: usize = finished().map(|prd| prd.stories).sum();
        status.stories.done += stories;
        status.stories.blocked += self.dropped.len();
        status.stories.total += stories + self.dropped.len();
        status.prds = Some(PrdCounts {
            total: roadmap.prds().count(),
            done: finished().count(),
            current: self.prd.clone(),
        });
        let blocked = &mut status.blocked;
        blocked.extend(self.dropped.iter().map(|(_, story)| story.clone()));
        if let Shortfall::Reported(missing) = &self.shortfall {
            blocked.extend(missing.iter().map(|criterion| BlockedWork {
                kind: BlockedKind::Blocked,
                story: None,
                title: criterion.clone(),
                reason: "not met; project.vision-check.md says why".to_owned(),
                saved: None,
            }));
        }
    }

    pub fn apply(&mut self, event: &Event, finished: Option<&WorkItem>) {
        if let Some(backlog) = &mut self.backlog {
            backlog.apply(event, finished);
        }
        match event {
            Event::PlanRead(snapshot) => self.read(snapshot),
            Event::PlanAdvanced {
                progress: PlanProgress::VisionChecked { missing },
            } => {
                self.shortfall = if missing.is_empty() {
                    Shortfall::None
                } else {
                    Shortfall::Reported(missing.clone())
                };
            }
            Event::RunResumed { .. } if self.shortfall != Shortfall::None => {
                self.shortfall = Shortfall::Retried
            }
            Event::RunRewound { from, base, .. } if from != base => {
                self.shortfall = Shortfall::None
            }
            _ => {}
        }
    }

    /// Takes in the plan's files as they are now.
    pub fn read(&mut self, snapshot: &PlanSnapshot) {
        let mut backlog = self.backlog.take();
        if let Some(left) = self.prd.take_if(|prd| Some(&*prd) != snapshot.prd.as_ref()) {
            let given_up = backlog.take().into_iter().flat_map(|it| it.blocked_work());
            self.dropped
                .extend(given_up.map(|story| (left.clone(), story)));
        }
        self.backlog = snapshot.plan.clone().map(|plan| match backlog {
            Some(mut backlog) => {
                backlog.apply(&Event::PlanChanged { plan }, None);
                backlog
            }
            None => Backlog::new(plan),
        });
        self.prd = snapshot.prd.clone();
        self.has_criteria = snapshot.has_criteria;
        self.roadmap = snapshot.roadmap.clone().map(Arc::new);
        let prds = snapshot.roadmap.iter().flat_map(Roadmap::prds);
        let finished: Vec<_> = prds.filter(|prd| prd.done).collect();
        self.dropped
            .retain(|(id, _)| finished.iter().any(|prd| prd.id == *id));
        // The roadmap also lists those of earlier runs, and its reason does not offer to reopen
        // the story.
        for prd in finished {
            for DroppedStory { id, title, reason } in prd.dropped.iter().cloned() {
                let story = Some(id.into());
                let known = self
                    .dropped
                    .extract_if(.., |(of, work)| *of == prd.id && work.story == story)
                    .last();
                let saved = known.and_then(|(_, work)| work.saved);
                let work = BlockedWork {
                    kind: BlockedKind::Dropped,
                    story,
                    title,
                    reason,
                    saved,
                };
                self.dropped.push((prd.id.clone(), work));
            }
        }
    }
}
