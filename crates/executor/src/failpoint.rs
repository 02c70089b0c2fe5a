//! Crashes on demand, so that tests can try every boundary between recording and acting.
//!
//! In a debug build, a number N in `$RALPH_HOME/failpoint` makes the next executor kill itself at
//! the Nth boundary that it passes, whose name it leaves in `failpoint.hit`. A release build has
//! none of this.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::sys::signal::{Signal, raise};
use ralph_ipc::Home;

static ARMED: OnceLock<(PathBuf, AtomicU64)> = OnceLock::new();

pub fn arm(home: &Home) {
    let file = home.root().join("failpoint");
    if cfg!(debug_assertions)
        && let Some(count) = fs::read_to_string(&file)
            .ok()
            .and_then(|text| text.trim().parse().ok())
    {
        fs::remove_file(&file).ok();
        ARMED.get_or_init(|| (file.with_extension("hit"), AtomicU64::new(count)));
    }
}

pub fn pass(boundary: &str) {
    if cfg!(debug_assertions)
        && let Some((hit, left)) = ARMED.get()
        && left.fetch_sub(1, Ordering::Relaxed) == 1
    {
        fs::write(hit, boundary).ok();
        raise(Signal::SIGKILL).ok();
    }
}
