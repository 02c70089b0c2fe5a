use std::{fs, thread};

use ralph_store::{Error, Store};
use tempfile::tempdir;

use crate::{open, read_all};

#[test]
fn records_are_numbered_across_streams_and_reopenings() {
    let dir = tempdir().unwrap();
    for stream in ["a", "ab", "a", "", "a"] {
        open(dir.path()).append(stream, |seq| seq).unwrap();
    }
    let store = open(dir.path());
    let read = |stream, after, limit| store.read::<u64>(stream, after, limit).unwrap();
    assert_eq!(store.last_seq(), 5);
    assert_eq!(
        ["a", "ab", "b"].map(|stream| store.first_seq(stream).unwrap()),
        [1, 2, 0]
    );
    assert_eq!(read(None, 0, 9), [1, 2, 3, 4, 5]);
    assert_eq!(read(None, 2, 2), [3, 4]);
    assert_eq!(read(Some("a"), 0, 9), [1, 3, 5]);
    assert_eq!(read(Some("a"), 1, 1), [3]);
    assert_eq!(read(Some(""), 0, 9), [4]);
    for (stream, after) in [
        (None, 5),
        (Some("b"), 0),
        (None, u64::MAX),
        (Some("a"), u64::MAX),
    ] {
        assert!(read(stream, after, 9).is_empty());
    }
}

#[test]
fn threads_leave_no_gaps() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..100 {
                    store.append("a", |seq| seq).unwrap();
                }
            });
        }
    });
    assert_eq!(
        store.read::<u64>(Some("a"), 0, 999).unwrap(),
        Vec::from_iter(1..=400)
    );
}

#[test]
fn large_records_come_in_pages_and_make_no_blobs() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    let text = |seq: u64| seq.to_string().repeat(1_500_000);
    for _ in 0..4 {
        store.append("a", |seq| (seq, text(seq))).unwrap();
    }
    assert_eq!(store.read::<(u64, String)>(None, 0, 9).unwrap().len(), 1);
    assert!(read_all(&store, Some("a")) == Vec::from_iter((1..=4).map(|seq| (seq, text(seq)))));
    assert_eq!(
        fs::read_dir(dir.path().join("sled/blobs")).unwrap().count(),
        0
    );
}

#[test]
fn tables_are_ordered_and_apart() {
    let dir = tempdir().unwrap();
    let large = "é".repeat(50_000);
    {
        let store = open(dir.path());
        let table = store.table::<String>("t");
        for (key, value) in [
            ("b/2", &*large),
            ("a", &large),
            ("b/1", "one"),
            ("c", &large),
            ("a", "small"),
        ] {
            table.put(key, &value.to_owned()).unwrap();
        }
        table.remove("c").unwrap();
        table.remove("never there").unwrap();
        store.table("tb").put("/3", &3).unwrap();
    }
    let table = open(dir.path()).table::<String>("t");
    assert_eq!(table.keys("").unwrap(), ["a", "b/1", "b/2"]);
    assert_eq!(table.get("a").unwrap().unwrap(), "small");
    assert_eq!(table.get("c").unwrap(), None);
    assert_eq!(table.values("").unwrap().len(), 3);
    assert!(table.values("b/").unwrap() == ["one", &large]);
}

#[test]
fn keys_long_enough_to_make_blobs_are_kept() {
    let dir = tempdir().unwrap();
    let keys = Vec::from_iter((10..50).map(|n| n.to_string().repeat(10_000)));
    let store = open(dir.path());
    for key in &keys {
        store.table("t").put(key, &()).unwrap();
        store.sync().unwrap();
    }
    drop(store);
    assert_ne!(
        fs::read_dir(dir.path().join("sled/blobs")).unwrap().count(),
        0
    );
    assert!(open(dir.path()).table::<()>("t").keys("").unwrap() == keys);
}

#[test]
fn a_record_of_another_shape_is_named() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    store.append("a", |_| "text").unwrap();
    let error = store.read::<u64>(None, 0, 1).unwrap_err();
    assert!(
        matches!(&error, Error::Undecodable { what, .. } if what == "record 1"),
        "{error}"
    );
}

#[test]
fn looking_creates_nothing() {
    let dir = tempdir().unwrap();
    assert!(
        Store::open_existing(&dir.path().join("absent"))
            .unwrap()
            .is_none()
    );
    assert!(Store::open_existing(dir.path()).unwrap().is_none());
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    open(dir.path()).append("a", |seq| seq).unwrap();
    assert_eq!(
        Store::open_existing(dir.path())
            .unwrap()
            .unwrap()
            .last_seq(),
        1
    );
}

#[test]
fn a_store_has_one_user_at_a_time() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    assert!(matches!(Store::open(dir.path()), Err(Error::Busy)));
    thread::scope(|scope| {
        let waiter = scope.spawn(|| open(dir.path()).last_seq());
        store.append("a", |seq| seq).unwrap();
        drop(store);
        assert_eq!(waiter.join().unwrap(), 1);
    });
}

#[test]
fn only_a_writer_raises_the_format() {
    let dir = tempdir().unwrap();
    let file = dir.path().join("format");
    open(dir.path()).append("a", |seq| seq).unwrap();
    let current = fs::read(&file).unwrap();
    fs::write(&file, "ralph store format 1\n").unwrap();
    // A crash while the format was being raised leaves this.
    fs::write(dir.path().join("creating"), "ralph st").unwrap();

    drop(Store::open_existing(dir.path()).unwrap().unwrap());
    assert_ne!(fs::read(&file).unwrap(), current);
    assert_eq!(open(dir.path()).last_seq(), 1);
    assert_eq!(fs::read(&file).unwrap(), current);
}

#[test]
fn a_digest_holds_only_while_the_store_is_as_it_was_left() {
    let dir = tempdir().unwrap();
    let digest = || ralph_store::read_digest::<u64>(dir.path());
    let store = open(dir.path());
    store.append("a", |seq| seq).unwrap();
    store.leave_digest(&7).unwrap();
    drop(store);
    assert_eq!(digest(), Some(7));

    let store = open(dir.path());
    store.append("a", |seq| seq).unwrap();
    store.sync().unwrap();
    assert_eq!(digest(), None);
    store.leave_digest(&8).unwrap();
    assert_eq!(digest(), Some(8));
    fs::write(dir.path().join("sled/db"), "garbled").unwrap();
    assert_eq!(digest(), None);
}
