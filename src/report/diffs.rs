//! The two ends of each diff that can be shown, folded from a run's records.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use ralph_model::turn::Step;
use ralph_model::{Event, LaneId, Oid, Record, StoryId};
use serde::Serialize;

#[derive(Default)]
pub struct Diffs {
    /// Keyed by the record that last added to each diff.
    pub all: BTreeMap<u64, Diff>,
    /// From where the run, or the branch that it reviews, began to the tip of its branch.
    whole: Option<Diff>,
    /// What each lane beside the checkout builds on.
    bases: BTreeMap<LaneId, Oid>,
    /// Which of `all` each lane is working on.
    drafts: BTreeMap<LaneId, u64>,
    /// The lanes in which an implementer has begun a turn since the last snapshot.
    changing: BTreeSet<LaneId>,
    /// The story of the work in the checkout, while there is any.
    in_checkout: Option<StoryId>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    pub at: Timestamp,
    pub story: Option<StoryId>,
    pub stage: DiffStage,
    pub from: Oid,
    pub to: Oid,
    /// The ref that holds the work, if it was put away. It outlasts `git gc`, but also has Ralph's own files that
    /// git does not track, so `to` is better.
    #[serde(skip)]
    pub saved: Option<String>,
    /// Whether a turn was cut short after `to`, so that only `saved` has all the work.
    #[serde(skip)]
    pub is_outdated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffStage {
    /// As the latest turn left it.
    Draft,
    Committed,
    /// A checkpoint that a rollback or a drop has taken off the branch.
    RolledBack,
    /// One of the approaches that judges chose from.
    Rival,
    Blocked,
    Undone,
}

impl Diffs {
    /// Returns the whole run's diff, once the run has a branch.
    pub fn of_run(&self) -> Option<&Diff> {
        self.whole.as_ref()
    }

    pub fn apply(&mut self, record: &Record, story: Option<&StoryId>) {
        let event = &record.event;
        match event {
            Event::RunCreated(launch) if let Some(review) = launch.goal.review() => {
                self.move_tip(record, &review.base);
                self.move_tip(record, &review.tip);
            }
            Event::RunCreated(launch) if let Some(earlier) = &launch.earlier => {
                self.move_tip(record, &earlier.fork)
            }
            Event::RunPrepared { base, .. }
            | Event::CheckoutAdopted { base, .. }
            | Event::ProjectAmended { base, .. }
            | Event::StoryDropped { base, .. } => self.move_tip(record, base),
            Event::RunRewound { base, saved, .. } => {
                if let Some(story) = self.in_checkout.clone() {
                    let lane = LaneId::CHECKOUT;
                    self.close(record, lane, Some(&story), DiffStage::Undone, saved);
                }
                while let Some((&lane, _)) = self.drafts.first_key_value() {
                    self.close(record, lane, None, DiffStage::Undone, &None);
                }
                self.move_tip(record, base);
            }
            Event::WorktreeCreated { lane, base, .. } if *lane != LaneId::CHECKOUT => {
                self.bases.insert(*lane, base.clone());
            }
            Event::WorkRebased {
                lane, base, tree, ..
            } if *lane != LaneId::CHECKOUT => {
                self.bases.insert(*lane, base.clone());
                self.draft(record, *lane, story, tree);
            }
            Event::AttemptBegun { lane, .. } if *lane == LaneId::CHECKOUT => {
                self.in_checkout = story.cloned();
            }
            Event::StepStarted {
                lane,
                step: Step::Implement | Step::Explore | Step::Hat,
                ..
            } => _ = self.changing.insert(*lane),
            Event::AttemptSnapshotted { lane, tree, .. }
            | Event::DraftRestored { lane, tree, .. } => self.draft(record, *lane, story, tree),
            // A run that is paused or stopped in mid-turn has more than its last snapshot.
            Event::CheckoutReleased { tree, .. } if let Some(story) = self.in_checkout.clone() => {
                self.draft(record, LaneId::CHECKOUT, Some(&story), tree);
            }
            Event::WorkAccepted { lane, commit, .. } => {
                self.forget(*lane);
                if let Some(tip) = self.base(LaneId::CHECKOUT) {
                    let diff = Diff::new(record, story, DiffStage::Committed, tip, commit);
                    self.all.insert(record.seq, diff);
                }
                self.move_tip(record, commit);
            }
            Event::WorkBlocked { lane, saved, .. } => {
                self.close(record, *lane, story, DiffStage::Blocked, saved);
            }
            Event::ApproachBuilt { lane, entry, .. } => {
                self.close(record, *lane, story, DiffStage::Rival, &entry.saved);
            }
            Event::WorkUndone { lane, saved, .. } | Event::WorktreeRemoved { lane, saved } => {
                self.close(record, *lane, story, DiffStage::Undone, saved);
            }
            _ => {}
        }
        if event.ends_work(LaneId::CHECKOUT) {
            self.in_checkout = None;
        }
    }

    /// Says of each checkpoint's diff whether its commit is on the branch.
    pub fn mark_checkpoints(&mut self, is_kept: impl Fn(&Oid) -> bool) {
        for diff in self.all.values_mut() {
            if let DiffStage::Committed | DiffStage::RolledBack = diff.stage {
                diff.stage = match is_kept(&diff.to) {
                    true => DiffStage::Committed,
                    false => DiffStage::RolledBack,
                };
            }
        }
    }

    fn move_tip(&mut self, record: &Record, tip: &Oid) {
        let start = self.whole.as_ref().map_or(tip, |whole| &whole.from);
        self.whole = Some(Diff::new(record, None, DiffStage::Committed, start, tip));
    }

    fn base(&self, lane: LaneId) -> Option<&Oid> {
        let tip = self.whole.as_ref().map(|whole| &whole.to);
        self.bases.get(&lane).or(tip)
    }

    fn draft(&mut self, record: &Record, lane: LaneId, story: Option<&StoryId>, tree: &Oid) {
        self.forget(lane);
        if let Some(base) = self.base(lane) {
            let draft = Diff::new(record, story, DiffStage::Draft, base, tree);
            self.all.insert(record.seq, draft);
            self.drafts.insert(lane, record.seq);
        }
    }

    fn forget(&mut self, lane: LaneId) {
        self.changing.remove(&lane);
        if let Some(seq) = self.drafts.remove(&lane) {
            self.all.remove(&seq);
        }
    }

    fn close(
        &mut self,
        record: &Record,
        lane: LaneId,
        story: Option<&StoryId>,
        stage: DiffStage,
        saved: &Option<String>,
    ) {
        let is_outdated = self.changing.remove(&lane) && saved.is_some();
        if is_outdated
            && !self.drafts.contains_key(&lane)
            && let Some(base) = self.base(lane).cloned()
        {
            self.draft(record, lane, story, &base);
        }
        let seq = self.drafts.remove(&lane);
        if let Some(diff) = seq.and_then(|seq| self.all.get_mut(&seq)) {
            diff.stage = stage;
            diff.saved.clone_from(saved);
            diff.is_outdated = is_outdated;
        }
    }
}

impl Diff {
    fn new(
        record: &Record,
        story: Option<&StoryId>,
        stage: DiffStage,
        from: &Oid,
        to: &Oid,
    ) -> Self {
        Self {
            at: record.at,
            story: story.cloned(),
            stage,
            from: from.clone(),
            to: to.clone(),
            saved: None,
            is_outdated: false,
        }
    }
}
