//! Telling a crash from a shutdown or a reboot, by a file that holds the boot's id while an
//! executor is up.

use std::fs;
use std::path::PathBuf;

use ralph_ipc::daemon::{self, RestartedBy};
use ralph_ipc::{DaemonKind, Home};

fn file(home: &Home) -> PathBuf {
    home.root().join("executor.boot")
}

/// Notes this executor's start, and returns whether it was started automatically after a crash.
/// Blocking.
pub fn note_start(home: &Home, restarted_by: RestartedBy) -> bool {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let crashed = fs::read_to_string(file(home)).is_ok_and(|last| last == boot);
    if !crashed && let Err(error) = fs::write(file(home), boot) {
        tracing::warn!("a crash of this executor may pass for a reboot: {error}");
    }
    // With the committee dead too, it takes a person to start a self-started executor again.
    crashed
        && (restarted_by != RestartedBy::Peer || daemon::pid(home, DaemonKind::Committee).is_some())
}

pub fn note_clean_exit(home: &Home) {
    fs::remove_file(file(home)).ok();
}
