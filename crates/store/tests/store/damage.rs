use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ralph_store::{Error, Store};
use tempfile::{TempDir, tempdir};

use crate::{open, read_all};

const SEGMENT: u64 = 512 << 10;

/// Written in two sessions, so that there is a snapshot, and a log to replay after it.
fn store_of(records: u64) -> TempDir {
    let dir = tempdir().unwrap();
    for _ in 0..2 {
        let store = open(dir.path());
        for _ in 0..records / 2 {
            store.append("a", |seq| (seq, "x".repeat(1000))).unwrap();
        }
        store.table("t").put("key", &store.last_seq()).unwrap();
    }
    dir
}

fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            found.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    found
}

fn db(dir: &Path) -> File {
    File::options()
        .write(true)
        .open(dir.join("sled/db"))
        .unwrap()
}

fn snapshot(dir: &Path) -> PathBuf {
    files(dir)
        .into_keys()
        .find(|path| path.to_string_lossy().contains("/snap."))
        .unwrap()
}

#[track_caller]
fn assert_refused_untouched(dir: &Path) {
    let before = files(dir);
    for error in [
        Store::open(dir).err().unwrap(),
        Store::open_existing(dir).err().unwrap(),
    ] {
        assert!(matches!(error, Error::Damaged { .. }), "{error}");
        assert!(error.to_string().contains(dir.to_str().unwrap()), "{error}");
    }
    assert!(files(dir) == before, "it was changed");
}

#[test]
fn a_missing_empty_or_garbled_file_is_refused() {
    for name in ["format", "synced", "sled/db"] {
        let dir = store_of(10);
        let path = dir.path().join(name);
        let garbled = Vec::from_iter(fs::read(&path).unwrap().iter().map(|byte| byte ^ 0x55));
        for content in [&garbled[..], b""] {
            fs::write(&path, content).unwrap();
            assert_refused_untouched(dir.path());
        }
        fs::remove_file(path).unwrap();
        assert_refused_untouched(dir.path());
    }
}

#[test]
fn a_garbled_snapshot_is_refused_and_a_missing_one_is_made_again() {
    let dir = store_of(10);
    let snapshot = snapshot(dir.path());
    fs::write(&snapshot, [7; 100]).unwrap();
    assert_refused_untouched(dir.path());
    fs::remove_file(snapshot).unwrap();
    assert_eq!(open(dir.path()).last_seq(), 10);
}

#[test]
fn a_few_bad_bytes_are_refused_wherever_they_are() {
    let dir = store_of(600);
    let intact = fs::read(dir.path().join("sled/db")).unwrap();
    let used = (0..intact.len() - 8)
        .step_by(49_999)
        .filter(|&at| intact[at..at + 8] == *b"xxxxxxxx");
    let places = Vec::from_iter(used.chain([2, SEGMENT as usize + 9]));
    assert!(places.len() > 10);
    for at in places {
        db(dir.path())
            .write_all_at(&[!intact[at]], at as u64)
            .unwrap();
        assert_refused_untouched(dir.path());
        db(dir.path())
            .write_all_at(&[intact[at]], at as u64)
            .unwrap();
    }
    assert_eq!(open(dir.path()).last_seq(), 600);
}

#[test]
fn a_file_cut_short_is_refused() {
    let dir = store_of(600);
    for length in [SEGMENT + 1000, SEGMENT, SEGMENT / 2, 30, 5] {
        db(dir.path()).set_len(length).unwrap();
        assert_refused_untouched(dir.path());
    }
}

#[test]
fn a_lost_write_to_a_table_is_noticed() {
    let dir = store_of(10);
    let earlier = files(&dir.path().join("sled"));
    open(dir.path()).table("t").put("key", &0).unwrap();
    fs::remove_file(snapshot(dir.path())).unwrap();
    earlier
        .iter()
        .for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    assert_refused_untouched(dir.path());
}

#[test]
fn a_zeroed_segment_is_refused_unless_nothing_in_it_was_needed() {
    let intact = store_of(800);
    let mut refusals = 0;
    for offset in (0..db(intact.path()).metadata().unwrap().len()).step_by(SEGMENT as usize) {
        let dir = store_of(800);
        db(dir.path())
            .write_all_at(&vec![0; SEGMENT as usize], offset)
            .unwrap();
        let before = files(dir.path());
        if let Ok(store) = Store::open(dir.path()) {
            assert_eq!(read_all::<String>(&store, Some("a")).len(), 800);
            assert_eq!(store.table("t").get("key").unwrap(), Some(800));
        } else {
            assert!(files(dir.path()) == before);
            assert_refused_untouched(dir.path());
            refusals += 1;
        }
    }
    assert!(refusals > 1);
}

#[test]
fn a_newer_store_is_left_alone() {
    let dir = tempdir().unwrap();
    drop(open(dir.path()));
    fs::write(dir.path().join("format"), "ralph store format 77\n").unwrap();
    let before = files(dir.path());
    let error = Store::open(dir.path()).err().unwrap();
    assert!(matches!(error, Error::Newer { found: 77, .. }), "{error}");
    assert!(files(dir.path()) == before);
}

#[test]
fn an_interrupted_creation_is_no_damage() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("sled")).unwrap();
    for name in ["creating", "synced", "sled/conf", "sled/db"] {
        fs::write(dir.path().join(name), "half").unwrap();
    }
    assert!(Store::open_existing(dir.path()).unwrap().is_none());
    assert_eq!(open(dir.path()).append("a", |seq| seq).unwrap(), 1);
}

#[test]
fn an_interrupted_snapshot_is_no_damage() {
    let dir = store_of(10);
    fs::write(
        dir.path().join("sled/snap.00000000000FFFFF.generating"),
        "half",
    )
    .unwrap();
    assert_eq!(open(dir.path()).last_seq(), 10);
}
