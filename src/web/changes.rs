//! The two ends of each diff that the page can show, folded from a run's journal.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ralph_model::{Event, LaneId, Oid, Record, StoryId};
use serde::Serialize;

#[derive(Default)]
pub struct Diffs {
    /// Keyed by the record that last added to each change.
    pub all: BTreeMap<u64, Diff>,
    /// The tip of the run's branch.
    tip: Option<Oid>,
    /// What each lane beside the checkout builds on.
    bases: BTreeMap<LaneId, Oid>,
    /// Which of `all` each lane is working on.
    drafts: BTreeMap<LaneId, u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub at: Timestamp,
    pub story: Option<StoryId>,
    pub stage: DiffStage,
    pub from: Oid,
    pub to: Oid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DiffStage {
    /// As the latest turn left it.
    Draft,
    Committed,
    /// One of the approaches that judges chose from.
    Rival,
    Blocked,
    Undone,
}

impl Diffs {
    pub fn apply(&mut self, record: &Record, story: Option<&StoryId>) {
        let change = |stage, from: &Oid, to: &Oid| Diff {
            at: record.at,
            story: story.cloned(),
            stage,
            from: from.clone(),
            to: to.clone(),
        };
        match &record.event {
            Event::RunPrepared { base, .. }
            | Event::CheckoutAdopted { base, .. }
            | Event::ProjectAmended { base, .. }
            | Event::StoryDropped { base, .. } => self.tip = Some(base.clone()),
            Event::RunRewound { base, .. } => {
                self.tip = Some(base.clone());
                while let Some((&lane, _)) = self.drafts.first_key_value() {
                    self.close(lane, DiffStage::Undone);
                }
            }
            Event::WorktreeCreated { lane, base, .. } | Event::WorkRebased { lane, base, .. }
                if *lane != LaneId::CHECKOUT =>
            {
                self.bases.insert(*lane, base.clone());
            }
            Event::AttemptSnapshotted { lane, tree, .. } => {
                self.forget(*lane);
                if let Some(base) = self.bases.get(lane).or(self.tip.as_ref()) {
                    let draft = change(DiffStage::Draft, base, tree);
                    self.all.insert(record.seq, draft);
                    self.drafts.insert(*lane, record.seq);
                }
            }
            Event::WorkAccepted { lane, commit, .. } => {
                self.forget(*lane);
                if let Some(tip) = self.tip.replace(commit.clone()) {
                    self.all
                        .insert(record.seq, change(DiffStage::Committed, &tip, commit));
                }
            }
            Event::WorkBlocked { lane, .. } => self.close(*lane, DiffStage::Blocked),
            Event::ApproachBuilt { lane, .. } => self.close(*lane, DiffStage::Rival),
            Event::WorkUndone { lane, .. } | Event::WorktreeRemoved { lane, .. } => {
                self.close(*lane, DiffStage::Undone)
            }
            _ => {}
        }
    }

    fn forget(&mut self, lane: LaneId) {
        if let Some(seq) = self.drafts.remove(&lane) {
            self.all.remove(&seq);
        }
    }

    fn close(&mut self, lane: LaneId, stage: DiffStage) {
        let seq = self.drafts.remove(&lane);
        if let Some(change) = seq.and_then(|seq| self.all.get_mut(&seq)) {
            change.stage = stage;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::tests::journal;

    #[test]
    fn a_draft_gives_way_to_its_commit_and_outlives_its_undoing() {
        let lane = LaneId::CHECKOUT;
        let snapshot = |tree: &str| Event::AttemptSnapshotted {
            lane,
            tree: tree.into(),
            marked_done: false,
            hold_reason: None,
        };
        let mut changes = Diffs::default();
        for record in journal(vec![
            Event::RunPrepared {
                dir: "/".into(),
                base: "c0".into(),
                tree: "t0".into(),
            },
            snapshot("t1"),
            Event::WorkAccepted {
                lane,
                story: None,
                commit: "c1".into(),
                tree: "t1".into(),
                empty: false,
            },
            snapshot("t2"),
            Event::WorkUndone {
                lane,
                saved: None,
                tree: "t1".into(),
            },
            snapshot("t3"),
            snapshot("t4"),
        ]) {
            changes.apply(&record, None);
        }
        let all: Vec<_> = changes
            .all
            .values()
            .map(|c| (c.stage, c.from.as_str(), c.to.as_str()))
            .collect();
        assert_eq!(
            all,
            [
                (DiffStage::Committed, "c0", "c1"),
                (DiffStage::Undone, "c1", "t2"),
                (DiffStage::Draft, "c1", "t4")
            ]
        );
    }
}
