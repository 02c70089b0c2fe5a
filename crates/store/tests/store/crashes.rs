//! Tests that need a process to kill or to limit. It is this binary, running the same test.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use nix::sys::signal::{SigSet, Signal};
use ralph_store::{Error, Store};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::tempdir;

use crate::{open, read_all};

const CHILD: &str = "STORE_TEST_DIR";

fn child(test: &str, dir: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", &format!("crashes::{test}"), "--nocapture"])
        .env(CHILD, dir);
    command
}

fn text(seq: u64) -> String {
    "x".repeat(if seq.is_multiple_of(23) {
        40_000
    } else {
        seq as usize % 900
    })
}

fn stream(seq: u64) -> &'static str {
    ["even", "odd"][seq as usize % 2]
}

/// A record, and then the same in a table.
fn step(store: &Store) -> Result<u64, Error> {
    let record = store.append(stream(store.last_seq() + 1), |seq| (seq, text(seq)))?;
    store.table("t").put("last", &record)?;
    Ok(record.0)
}

/// Checks that the store holds a prefix of the steps, and finishes a step that was cut in two.
fn check(store: &Store) {
    let records = read_all::<String>(store, None);
    assert!(
        records
            .iter()
            .cloned()
            .eq((1..=store.last_seq()).map(|seq| (seq, text(seq))))
    );
    assert!(
        read_all::<String>(store, Some("odd"))
            .iter()
            .eq(records.iter().step_by(2))
    );
    let table = store.table::<(u64, String)>("t");
    let (seq, kept) = table.get("last").unwrap().unwrap_or_default();
    assert!(
        [seq, seq + 1].contains(&store.last_seq()),
        "{seq} and {}",
        store.last_seq()
    );
    assert!(seq == 0 || kept == text(seq));
    records
        .last()
        .inspect(|last| table.put("last", last).unwrap());
}

#[test]
fn a_kill_at_any_instant_loses_nothing_synced() {
    if let Some(dir) = env::var_os(CHILD).map(PathBuf::from) {
        println!("\nsynced 0");
        let store = open(&dir);
        loop {
            let seq = step(&store).unwrap();
            if seq.is_multiple_of(7) {
                store.sync().unwrap();
                println!("synced {seq}");
            }
        }
    }
    let rounds = env::var("STORE_TEST_KILLS").map_or(30, |rounds| rounds.parse().unwrap());
    let mut dir = tempdir().unwrap();
    for round in 0..rounds {
        if round % 15 == 0 {
            dir = tempdir().unwrap();
        }
        let mut command = child("a_kill_at_any_instant_loses_nothing_synced", dir.path());
        let mut writer = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let mut synced =
            lines.filter_map(|line| line.unwrap().strip_prefix("synced ")?.parse::<u64>().ok());
        // Every third kill falls in the opening. The sleep waits for nothing: it moves the instant.
        let early = synced.by_ref().take(1 + round % 3 * 8).last().unwrap();
        thread::sleep(Duration::from_micros(round as u64 * 7919 % 9000));
        writer.kill().unwrap();
        assert_eq!(
            writer.wait().unwrap().code(),
            None,
            "the writer failed by itself"
        );

        let store = open(dir.path());
        assert!(store.last_seq() >= synced.last().unwrap_or(early));
        check(&store);
    }
}

#[test]
fn a_full_disk_loses_nothing_and_passes() {
    let Some(dir) = env::var_os(CHILD).map(PathBuf::from) else {
        let dir = tempdir().unwrap();
        let output = child("a_full_disk_loses_nothing_and_passes", dir.path())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let store = open(dir.path());
        assert!(store.last_seq() > 100);
        return check(&store);
    };
    // A limit on the size of files stands in for the disk. sled's threads inherit the mask.
    SigSet::from(Signal::SIGXFSZ).thread_block().unwrap();
    let unlimited = getrlimit(Resource::Fsize);
    let store = open(&dir);
    for (limit, sync_every) in [
        (200_000, 1),
        (1 << 20, 5),
        (1_700_000, 1000),
        (4_000_000, 50),
    ] {
        setrlimit(
            Resource::Fsize,
            Rlimit {
                current: Some(limit),
                ..unlimited
            },
        )
        .unwrap();
        let write = || {
            step(&store).and_then(|seq| {
                if seq % sync_every == 0 {
                    store.sync()
                } else {
                    Ok(())
                }
            })
        };
        let error = std::iter::repeat_with(write).find_map(Result::err).unwrap();
        assert!(
            error.is_disk_full() && error.to_string().contains("free some space"),
            "{error}"
        );

        setrlimit(Resource::Fsize, unlimited).unwrap();
        store.sync().unwrap();
        check(&store);
    }
}
