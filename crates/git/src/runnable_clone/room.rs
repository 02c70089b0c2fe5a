//! The limits on what is copied into one clone.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::statvfs::statvfs;

use crate::error::{At, Result};

const MAX_FILES: u64 = 200_000;
const MAX_BYTES: u64 = 2 << 30;
/// Three members and a reviewer may copy at once, and the run needs the disk too.
const SHARE_OF_DISK: u64 = 8;
/// What a file takes on the disk at least.
const BLOCK: u64 = 4096;

pub const FULL: &str = "it is too large to copy";
const LATE: &str = "copying it takes too long";

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub files: u64,
    pub bytes: u64,
}

impl Size {
    pub fn add_file(&mut self, bytes: u64) {
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes.max(BLOCK));
    }
}

pub struct Room {
    left: Size,
    until: Instant,
}

impl Room {
    /// Returns the room for a clone at `folder`.
    pub fn at(folder: &Path, time: Duration) -> Result<Self> {
        let disk = statvfs(folder).map_err(io::Error::from).at(folder)?;
        let free = disk.blocks_available().saturating_mul(disk.fragment_size());
        let left = Size {
            files: MAX_FILES,
            bytes: MAX_BYTES.min(free / SHARE_OF_DISK),
        };
        let until = Instant::now() + time;
        Ok(Self { left, until })
    }

    pub fn require_time(&self) -> io::Result<()> {
        match Instant::now() < self.until {
            true => Ok(()),
            false => Err(io::Error::other(LATE)),
        }
    }

    pub fn require(&self, size: Size) -> io::Result<()> {
        match size.files <= self.left.files && size.bytes <= self.left.bytes {
            true => self.require_time(),
            false => Err(io::Error::other(FULL)),
        }
    }

    pub fn take(&mut self, size: Size) -> io::Result<()> {
        self.require(size)?;
        self.left.files -= size.files;
        self.left.bytes -= size.bytes;
        Ok(())
    }
}
