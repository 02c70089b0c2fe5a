//! When a run was last at work in its checkout. A file that changed later is no turn's.
//!
//! The time is that of a file, so it comes from the same clock as the times that it is compared with.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::disk::change_time::changed_at;
use crate::error::{At, Result};

const WORKING: &[u8] = b"working";
/// As long as the other word, so that a full disk cannot refuse it.
const STOPPED: &[u8] = b"stopped";
/// One job follows another within this, which is too soon to be worth a look at every file.
const SHORTEST_GAP: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Heartbeat {
    file: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastActive {
    /// The last job ended then.
    Stopped(SystemTime),
    /// A job was running then. Unless it still is, it died soon after.
    Working(SystemTime),
}

impl LastActive {
    /// The latest time at which the run can have changed a file.
    pub fn until(self) -> SystemTime {
        match self {
            Self::Stopped(at) => at,
            Self::Working(at) => at + 2 * Heartbeat::INTERVAL,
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

impl Heartbeat {
    pub const INTERVAL: Duration = Duration::from_secs(1);

    pub fn of(state_dir: &Path) -> Self {
        Self {
            file: state_dir.join("heartbeat"),
        }
    }

    /// Touching it counts as a beat.
    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn start(&self) -> Result<()> {
        self.write(WORKING).map(drop)
    }

    /// Outlasts a power cut.
    pub fn beat(&self) -> Result<()> {
        self.write(WORKING)?.sync_all().at(&self.file)
    }

    pub fn stop(&self) -> Result<()> {
        self.write(STOPPED).map(drop)
    }

    /// None for a checkout that was taken by a release which kept no heartbeat.
    pub fn last(&self) -> Option<LastActive> {
        let at = changed_at(&self.file)?;
        let has_stopped = fs::read(&self.file).is_ok_and(|word| word == STOPPED);
        Some(if has_stopped {
            LastActive::Stopped(at)
        } else {
            LastActive::Working(at)
        })
    }

    fn write(&self, word: &[u8]) -> Result<File> {
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&self.file)
            .at(&self.file)?;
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
