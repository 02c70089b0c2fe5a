//! Notices a full disk in time to say so.

mod out_of_space;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use nix::fcntl::posix_fallocate;
use nix::sys::statvfs::statvfs;
use ralph_ipc::Home;

pub use self::out_of_space::{DiskWatch, OutOfSpace};

/// The bytes that are held back so that the pause can still be recorded when something else fills the disk.
const RESERVE: u64 = 4 << 20;
/// What must be free. The state folder needs more than the reserve,
/// so that giving that up does not look like room to go on.
const HOME_NEEDS: u64 = 2 * RESERVE;
const PROJECT_NEEDS: u64 = 1 << 20;

/// Says which disk is too full for a run to go on, if one is.
pub fn check(home: &Home, project: &Path) -> Option<String> {
    if is_short(home.root(), HOME_NEEDS) {
        free_reserve(home);
        return Some(full(home.root()));
    }
    if !reserve(home).exists() && !is_short(home.root(), HOME_NEEDS + 2 * RESERVE) {
        // Without it a full disk is only noticed less gracefully.
        File::create(reserve(home))
            .map(|file| posix_fallocate(file, 0, RESERVE.cast_signed()))
            .ok();
    }
    is_short(project, PROJECT_NEEDS).then(|| full(project))
}

pub fn free_reserve(home: &Home) {
    fs::remove_file(reserve(home)).ok();
}

fn reserve(home: &Home) -> PathBuf {
    home.root().join("reserve")
}

fn full(path: &Path) -> String {
    format!(
        "the disk that holds {} is full: free some space",
        path.display()
    )
}

fn is_short(path: &Path, bytes: u64) -> bool {
    Space::at(path).is_some_and(|space| space.free < bytes)
}

/// The size of one file system, and what is free, in bytes.
struct Space {
    size: u64,
    /// Zero if it has run out of inodes.
    free: u64,
}

impl Space {
    fn at(path: &Path) -> Option<Self> {
        let disk = statvfs(path).ok()?;
        // Some file systems count no blocks or no inodes at all.
        let bytes = |blocks: u64| match disk.blocks() {
            0 => u64::MAX,
            _ => blocks.saturating_mul(disk.fragment_size()),
        };
        let has_inodes = disk.files() == 0 || disk.files_available() >= 16;
        Some(Self {
            size: bytes(disk.blocks()),
            free: if has_inodes {
                bytes(disk.blocks_available())
            } else {
                0
            },
        })
    }
}
