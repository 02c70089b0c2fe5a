//! When a run was last active in its checkout. No turn can have made a change that is later.
//!
//! The time is that of a file, so it comes from the same clock as the times that it is compared with.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::disk::changed_at;
use crate::error::{At, Result};

const WORKING: &[u8] = b"working";
/// Has the length of [`WORKING`], so that it can be written on a full disk.
const STOPPED: &[u8] = b"stopped";
/// A job that follows another within this time does not check every file for the user's changes.
const SHORTEST_GAP: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct HeartbeatFile {
    file: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastActive {
    /// The last job ended at this time.
    Stopped(SystemTime),
    /// A job was running at this time. Unless it still is, it died soon after.
    Working(SystemTime),
}

impl LastActive {
    /// Returns the latest time at which the run can have changed a file.
    pub fn until(self) -> SystemTime {
        match self {
            Self::Stopped(at) => at,
            Self::Working(at) => at + 2 * HeartbeatFile::INTERVAL,
        }
    }

    /// Whether someone else can have changed files before a job that starts at `now`. After a crash they always can.
    pub fn leaves_a_gap_before(self, now: SystemTime) -> bool {
        match self {
            Self::Stopped(at) => now > at + SHORTEST_GAP,
            Self::Working(_) => true,
        }
    }
}

impl HeartbeatFile {
    pub const INTERVAL: Duration = Duration::from_secs(1);

    pub fn of(state_dir: &Path) -> Self {
        let file = state_dir.join("heartbeat");
        Self { file }
    }

    /// Returns the heartbeat's file. Touching that counts as a beat.
    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn start(&self) -> Result<()> {
        self.write(WORKING).map(drop)
    }

    /// Records that the run is active, in a way that outlasts a power cut.
    pub fn beat(&self) -> Result<()> {
        self.write(WORKING)?.sync_all().at(&self.file)
    }

    pub fn stop(&self) -> Result<()> {
        self.write(STOPPED).map(drop)
    }

    /// Returns None for a checkout that was taken by a release which kept no heartbeat.
    pub fn last(&self) -> Option<LastActive> {
        let at = changed_at(&self.file)?;
        Some(match fs::read(&self.file) {
            Ok(word) if word == STOPPED => LastActive::Stopped(at),
            _ => LastActive::Working(at),
        })
    }

    fn write(&self, word: &[u8]) -> Result<File> {
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        let mut file = options.open(&self.file).at(&self.file)?;
        file.write_all(word).at(&self.file).map(|()| file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_leaves_a_gap_however_soon_the_run_goes_on() {
        let at = SystemTime::UNIX_EPOCH;
        let crashed = LastActive::Working(at);
        assert!(crashed.leaves_a_gap_before(crashed.until() + SHORTEST_GAP / 2));
        assert!(!LastActive::Stopped(at).leaves_a_gap_before(at + SHORTEST_GAP / 2));
        assert!(LastActive::Stopped(at).leaves_a_gap_before(at + SHORTEST_GAP * 2));
    }
}
