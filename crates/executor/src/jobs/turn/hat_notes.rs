//! Tells whether a hat's turn has written to its scratchpad or its other notes.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use ralph_files::state_files::MEMORIES;
use ralph_files::state_files::NOTES_DIR;

use crate::jobs::context::{LaneHandle, Workdir};

/// The size of each file of notes, and when it was last written.
#[derive(PartialEq)]
pub struct HatNotes(BTreeMap<PathBuf, (u64, Option<SystemTime>)>);

impl HatNotes {
    /// Keeps the scratchpads out of snapshots, makes their folders, and reads how the notes stand.
    pub fn prepare(lane: &LaneHandle, workdir: &mut Workdir) -> Result<Self> {
        let scratchpads = lane.run.settings.scratchpads();
        workdir.checkout.treat_as_ignored(&scratchpads)?;
        for folder in scratchpads.iter().filter_map(|file| file.parent()) {
            fs::create_dir_all(lane.dir.join(folder)).ok();
        }
        Ok(Self::read(lane))
    }

    pub fn read(lane: &LaneHandle) -> Self {
        let entries = fs::read_dir(lane.dir.join(NOTES_DIR)).into_iter().flatten();
        let stamps = entries
            .filter_map(|entry| Some(entry.ok()?.path()))
            // Hats that only remember things have not moved the work on.
            .filter(|path| !path.ends_with(MEMORIES))
            .chain(
                lane.run
                    .settings
                    .scratchpads()
                    .into_iter()
                    .map(|it| lane.dir.join(it)),
            )
            .filter_map(|path| {
                let file = path.metadata().ok()?;
                Some((path, (file.len(), file.modified().ok())))
            });
        Self(stamps.collect())
    }
}
