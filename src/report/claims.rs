//! The fold of a run's records into what was claimed, what refused it, and what speaks for the work that was taken.

use std::collections::HashMap;

use jiff::Timestamp;
use ralph_model::test_results::TestNames;
use ralph_model::turn::TurnResult;
use ralph_model::verify::{HoldReason, RetryReason};
use ralph_model::work::WorkItem;
use ralph_model::{Event, LaneId, Record, StoryId};
use serde::Serialize;

use super::assumptions;

/// The most assumptions that are kept of one piece of work.
const MAX_ASSUMPTIONS: usize = 50;

/// What speaks for a checkpoint, and what was said against it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Evidence {
    /// The implementer's last message.
    pub summary: String,
    /// The gates that passed.
    pub gates: Vec<String>,
    /// The reason of the reviewer, and of each judge gate, that passed it.
    pub reviews: Vec<String>,
    pub concerns: Vec<String>,
    /// What its implementers said that they assumed, or left undone.
    pub assumptions: Vec<String>,
    /// Whether a person took it after it had been set aside.
    pub accepted_by_hand: bool,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct RefusedClaim {
    pub at: Timestamp,
    pub story: Option<StoryId>,
    /// The implementer's last message.
    pub claim: String,
    pub reason: String,
    #[serde(skip_serializing_if = "TestNames::is_empty")]
    pub failed_tests: TestNames,
}

#[derive(Default)]
pub struct Claims {
    pub refused: Vec<RefusedClaim>,
    /// Whose work each lane has.
    owners: HashMap<LaneId, Owner>,
    drafts: HashMap<Owner, Draft>,
    attempts: HashMap<StoryId, u32>,
}

/// A story's draft outlives its lane, since it may be reopened.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Owner {
    Story(StoryId),
    Lane(LaneId),
}

#[derive(Default)]
struct Draft {
    evidence: Evidence,
    /// That of the work that the story would reopen with.
    put_away: Evidence,
    /// That of the latest attempt that was held for a vote, which a person may accept.
    held: Evidence,
    /// The message of the attempt's turn, if that said that it was done.
    claim: Option<String>,
    /// The number of the attempt that is under way. A turn that is cut short begins again with the same.
    attempt: Option<u32>,
}

impl Claims {
    /// Returns how many attempts a story has had in the whole run.
    pub fn attempts(&self, story: &StoryId) -> u32 {
        self.attempts.get(story).copied().unwrap_or_default()
    }

    pub fn apply(&mut self, record: &Record, story: Option<&StoryId>) {
        match &record.event {
            Event::AttemptBegun {
                lane,
                subject,
                number,
                ..
            } => self.begin(*lane, subject, *number),
            Event::StoryReopened {
                story,
                accepted: Some(_),
                ..
            } => {
                let draft = self.drafts.entry(Owner::Story(story.clone())).or_default();
                draft.put_away = Evidence {
                    accepted_by_hand: true,
                    ..draft.held.clone()
                };
            }
            Event::RunRewound { .. } => {
                for (_, owner) in self.owners.drain() {
                    self.drafts.remove(&owner);
                }
            }
            Event::ApproachBuilt { lane, .. } | Event::QueryAnswered { lane, .. } => {
                self.take(*lane);
            }
            event => {
                let owner = event.lane().and_then(|lane| self.owners.get(&lane));
                let Some(draft) = owner.and_then(|owner| self.drafts.get_mut(owner)) else {
                    return;
                };
                self.refused.extend(draft.refusal(record, story));
                draft.apply(event);
            }
        }
    }

    /// Returns the evidence for the work that `lane` has just ended, and forgets that work.
    pub fn take(&mut self, lane: LaneId) -> Evidence {
        let owner = self.owners.remove(&lane);
        let draft = owner.and_then(|owner| self.drafts.remove(&owner));
        draft.unwrap_or_default().evidence
    }

    fn begin(&mut self, lane: LaneId, subject: &WorkItem, number: u32) {
        let story = subject.story_id();
        let owner = story.map_or(Owner::Lane(lane), |id| Owner::Story(id.clone()));
        self.owners.insert(lane, owner.clone());
        let draft = self.drafts.entry(owner).or_default();
        draft.claim = None;
        if draft.attempt.replace(number) != Some(number)
            && !draft.put_away.accepted_by_hand
            && let Some(story) = story
        {
            *self.attempts.entry(story.clone()).or_default() += 1;
        }
        if let WorkItem::Winner { entry, .. } = subject {
            draft.end_turn(&entry.report);
        }
    }
}

impl Draft {
    fn apply(&mut self, event: &Event) {
        match event {
            Event::TurnEnded { result, .. } => match result {
                TurnResult::Claimed { summary } => {
                    self.claim = Some(summary.clone());
                    self.end_turn(summary);
                }
                TurnResult::Unfinished { summary } => self.end_turn(summary),
                TurnResult::Reviewed(verdict) if verdict.pass => {
                    self.evidence.reviews.push(verdict.reason.clone());
                    add_new(&mut self.evidence.concerns, verdict.concerns.clone());
                }
                _ => {}
            },
            Event::TurnNoted { note, .. } => {
                for part in [&note.weighing, &note.choice, &note.why] {
                    self.find_assumptions(part);
                }
            }
            Event::AttemptSnapshotted {
                marked_done: true, ..
            } => self.claim = Some(self.evidence.summary.clone()),
            Event::AttemptHeld {
                hold_reason: HoldReason::BentTests { review, .. },
                ..
            } => {
                self.held = self.evidence.clone();
                let failed = review.iter().filter(|it| !it.pass);
                self.held.concerns.extend(
                    failed.map(|it| format!("the reviewer failed this work: {}", it.reason)),
                );
            }
            Event::GatesRan { gates, .. } => self.evidence.gates.clone_from(&gates.passed),
            Event::WorkUndone { .. } => self.evidence = Evidence::default(),
            Event::WorkBlocked { .. } => {
                self.attempt = None;
                self.put_away = std::mem::take(&mut self.evidence);
            }
            Event::DraftRestored { is_lost: false, .. } => self.evidence = self.put_away.clone(),
            _ => {}
        }
    }

    /// Earlier checks were of other files. The assumptions stay, as the work goes on from those files.
    fn end_turn(&mut self, summary: &str) {
        self.evidence = Evidence {
            summary: summary.to_owned(),
            assumptions: std::mem::take(&mut self.evidence.assumptions),
            ..Evidence::default()
        };
        self.find_assumptions(summary);
    }

    fn find_assumptions(&mut self, message: &str) {
        let known = &mut self.evidence.assumptions;
        add_new(known, assumptions::find(message));
        known.drain(..known.len().saturating_sub(MAX_ASSUMPTIONS));
    }

    /// Returns the claim that `record` refuses, if it refuses one.
    fn refusal(&self, record: &Record, story: Option<&StoryId>) -> Option<RefusedClaim> {
        let Event::AttemptEnded {
            setback: Some(setback),
            ..
        } = &record.event
        else {
            return None;
        };
        match setback {
            RetryReason::RolledBack { .. }
            | RetryReason::GateFailed(_)
            | RetryReason::HookRefused(_)
            | RetryReason::ReviewFailed { .. }
            | RetryReason::JudgeRefused { .. }
            | RetryReason::Undecided { .. }
            | RetryReason::Unstable { .. }
            | RetryReason::NoChange { .. } => {}
            RetryReason::Unfinished { .. }
            | RetryReason::Crashed { .. }
            | RetryReason::TimedOut { .. }
            | RetryReason::Killed { .. }
            | RetryReason::Conflict { .. } => return None,
        }
        Some(RefusedClaim {
            at: record.at,
            story: story.cloned(),
            claim: self.claim.clone()?,
            reason: setback.to_string(),
            failed_tests: (setback.failure().map(|it| it.tests.clone())).unwrap_or_default(),
        })
    }
}

fn add_new(known: &mut Vec<String>, found: Vec<String>) {
    for text in found {
        if !known.contains(&text) {
            known.push(text);
        }
    }
}
