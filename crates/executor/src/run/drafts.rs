//! The uncommitted work that a person can have a story go on with, or accept.

use std::collections::BTreeMap;

use ralph_model::status::SetAsideWork;
use ralph_model::verify::HoldReason;
use ralph_model::work::{Draft, WorkItem};
use ralph_model::{Event, Oid, Record, StoryId, text};
use serde::{Deserialize, Serialize};

use super::Lane;
use super::stage::Reopening;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Drafts(BTreeMap<StoryId, StoryDrafts>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct StoryDrafts {
    /// What was in its lane when it was last blocked.
    blocked: Option<Draft>,
    /// The trees that a gate had refused by then. Their red tests stay guarded once the draft is back.
    refused: Vec<Oid>,
    held: Option<HeldWork>,
    reopening: Option<Reopening>,
}

/// The latest work that passed the gates, and was held over its changes to tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldWork {
    pub draft: Draft,
    /// What its agents said of it.
    pub summary: String,
    /// What it does to the tests.
    pub why: String,
    /// Why the reviewer failed it, if it did.
    pub objection: Option<String>,
    /// The record that held it.
    pub seq: u64,
    /// Whether a person has accepted it, and it was refused all the same.
    pub was_refused: bool,
}

impl Drafts {
    pub fn blocked(&self, story: &StoryId) -> Option<&Draft> {
        self.0.get(story)?.blocked.as_ref()
    }

    pub fn refused(&self, subject: &WorkItem) -> &[Oid] {
        let drafts = subject.story_id().and_then(|id| self.0.get(id));
        drafts.map_or(&[], |it| &it.refused)
    }

    pub fn held(&self, story: &StoryId) -> Option<&HeldWork> {
        self.0.get(story)?.held.as_ref()
    }

    pub fn reopening(&self, subject: &WorkItem) -> Option<&Reopening> {
        self.0.get(subject.story_id()?)?.reopening.as_ref()
    }

    pub fn is_accepted(&self, story: &StoryId) -> bool {
        self.0.get(story).is_some_and(StoryDrafts::is_accepted)
    }

    /// The work that a person can accept.
    pub fn set_aside(&self) -> Vec<SetAsideWork> {
        let describe = |(story, drafts): (&StoryId, &StoryDrafts)| {
            let held = drafts.held.as_ref().filter(|_| !drafts.is_accepted())?;
            Some(SetAsideWork {
                story: story.clone(),
                base: held.draft.base.clone(),
                tree: held.draft.tree.clone(),
                objection: held.objection.clone(),
            })
        };
        self.0.iter().filter_map(describe).collect()
    }

    pub fn retain(&mut self, is_open: impl Fn(&StoryId) -> bool) {
        self.0.retain(|story, _| is_open(story));
    }

    /// Folds in `record`. `lane` is the one that it is about, as it was before.
    pub fn apply(&mut self, record: &Record, lane: Option<&Lane>) {
        if let Event::StoryReopened {
            story,
            draft,
            accepted,
        } = &record.event
        {
            let accepted = accepted.clone();
            self.of(story).reopening = draft.clone().map(|draft| Reopening { draft, accepted });
        }
        let Some((lane, work)) = lane.and_then(|lane| Some((lane, lane.work.as_ref()?))) else {
            return;
        };
        let Some(story) = work.subject.story_id() else {
            return;
        };
        let draft = |saved: &Option<String>| Draft {
            saved: saved.clone(),
            base: lane.base.clone(),
            tree: lane.tree.clone(),
        };
        if let Event::WorkUndone { saved, .. } | Event::WorkBlocked { saved, .. } = &record.event
            && let Some(held) = self.0.get_mut(story).and_then(|it| it.held.as_mut())
            && held.draft == draft(&None)
        {
            held.draft = draft(saved);
        }
        match &record.event {
            Event::AttemptHeld {
                hold_reason: HoldReason::BentTests { tampering, review },
                ..
            } => {
                self.of(story).held = Some(HeldWork {
                    draft: draft(&None),
                    summary: work.attempts.describe_change(""),
                    why: match tampering.files.as_slice() {
                        [] => tampering.to_string(),
                        files => format!("{tampering} (in {})", text::first_few(files)),
                    },
                    objection: review
                        .as_ref()
                        .filter(|it| !it.pass)
                        .map(|it| it.reason.clone()),
                    seq: record.seq,
                    was_refused: false,
                });
            }
            Event::WorkBlocked { saved, .. } => {
                let drafts = self.of(story);
                match drafts.reopening.as_ref().filter(|it| it.accepted.is_some()) {
                    // The lane may have only a part of the accepted work.
                    Some(accepted) => {
                        drafts.blocked = Some(accepted.draft.clone());
                        drafts.held.iter_mut().for_each(|it| it.was_refused = true);
                    }
                    None => {
                        drafts.blocked = saved.as_ref().map(|_| draft(saved));
                        drafts.refused.clone_from(&work.refused);
                    }
                }
                drafts.reopening = None;
            }
            // Accepted work is put back after each interruption, so that nothing else is committed in its name.
            Event::DraftRestored { .. } if self.is_accepted(story) => {}
            Event::DraftRestored { .. }
            | Event::WorkUndone { .. }
            | Event::AttemptEnded {
                setback: Some(_), ..
            } if let Some(drafts) = self.0.get_mut(story) => {
                drafts.reopening = None;
            }
            _ => {}
        }
    }

    fn of(&mut self, story: &StoryId) -> &mut StoryDrafts {
        self.0.entry(story.clone()).or_default()
    }
}

impl StoryDrafts {
    fn is_accepted(&self) -> bool {
        self.reopening
            .as_ref()
            .is_some_and(|it| it.accepted.is_some())
    }
}
