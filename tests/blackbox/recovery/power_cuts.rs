//! A power cut keeps only what has reached the disk. Here the disk is a file, and a cut is a copy
//! of it.
//!
//! These tests need root and a loop device: `cargo test --test blackbox power_cuts -- --ignored`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use crate::support::*;

const STORIES: usize = 40;

/// An ext4 file system in the file `image`, mounted at `mounted`.
struct Disk(TempDir);

impl Disk {
    fn new() -> Self {
        let disk = Self(TempDir::new().unwrap());
        File::create(disk.0.path().join("image"))
            .unwrap()
            .set_len(128 << 20)
            .unwrap();
        fs::create_dir(disk.path("")).unwrap();
        disk.shell("mke2fs -q -t ext4 image && mount -o loop image mounted");
        disk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("mounted").join(name)
    }

    fn shell(&self, script: &str) {
        let status = Command::new("sh")
            .args(["-c", script])
            .current_dir(self.0.path())
            .status()
            .unwrap();
        assert!(status.success() || thread::panicking(), "{script}");
    }

    fn lose_what_is_not_synced(&self) {
        self.shell(
            "cp image cut && umount --lazy mounted && mv cut image && mount -o loop image mounted",
        );
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.shell("umount --lazy mounted");
    }
}

/// Cuts the power again and again during a run. `SOAK_SEED` changes the moments.
fn survives_cuts(parallel: usize) {
    let mut rng = StdRng::seed_from_u64(soak_seed());
    let disk = Disk::new();
    let mut p = Project::at(disk.path("project"), disk.path("state"));
    p.env.remove("GIT_TEST_FSYNC");
    p.stories(STORIES).set("parallel", parallel);
    p.agent(&format!(
        r#"echo "$RALPH_STORY" > "$RALPH_STORY.txt"
        case $RALPH_STORY in *[0-4]) git add "$RALPH_STORY.txt" ;; esac
        on S{STORIES} && linger; claim"#
    ));
    // What the turn in flight wrote may be lost. That is for the gates to see.
    p.gate(r#"[ -z "$RALPH_STORY" ] || [ -s "$RALPH_STORY.txt" ]"#)
        .commit("Start");
    p.write("mine.txt", "untracked");
    disk.shell("sync --file-system mounted");
    p.ok(&["run", "--detach"]);

    while p.noted("lingering").is_none() {
        let before = p.turns().len();
        until("another turn", || {
            p.turns().len() > before || p.noted("lingering").is_some()
        });
        thread::sleep(Duration::from_millis(rng.random_range(0..300)));
        p.end_everything();
        disk.lose_what_is_not_synced();
        p.git(&["log", "--stat"]);
        p.ok(&["resume"]);
    }
    p.finish().exits(DONE);

    let mut checkpoints = p.checkpoints();
    checkpoints.sort_by_key(|id| id[1..].parse::<usize>().unwrap());
    assert_eq!(
        checkpoints,
        (1..=STORIES).map(|n| format!("S{n}")).collect::<Vec<_>>()
    );
    for id in checkpoints {
        assert_eq!(p.git(&["show", &format!("HEAD:{id}.txt")]), id);
        assert_eq!(
            p.git(&["log", "--oneline", "--", &format!("{id}.txt")])
                .lines()
                .count(),
            1
        );
    }
    assert_eq!(p.uncommitted().len(), 1);
    assert_eq!(p.read("mine.txt"), "untracked");
    p.git(&["fsck", "--strict"]);
    p.assert_no_worktrees();
}

#[test]
#[ignore = "needs root and a loop device"]
fn in_the_checkout() {
    survives_cuts(1);
}

#[test]
#[ignore = "needs root and a loop device"]
fn in_parallel_lanes() {
    survives_cuts(3);
}
