use std::sync::Barrier;
use std::thread;

use super::*;

fn package(name: &str) -> Release {
    Release::new(Ecosystem::Pip, name, "1").unwrap()
}

/// Gets a package of 10 bytes. `meanwhile` runs if it has to be made.
fn get(cache: &SourceCache, name: &str, meanwhile: impl FnOnce()) -> PathBuf {
    let fill = |_: &Path, target: &Path, _| {
        fs::create_dir(target).unwrap();
        meanwhile();
        fs::write(target.join("file"), name).unwrap();
        Ok(10)
    };
    cache.get_or_fill(&package(name), fill).unwrap()
}

fn names(cache: &SourceCache) -> Vec<String> {
    cache
        .list()
        .unwrap()
        .iter()
        .map(|cached| cached.package.name().to_owned())
        .collect()
}

#[test]
fn the_least_recently_used_makes_room() {
    let root = project(&[]);
    let cache = SourceCache::at(root.path().join("cache"), 25);
    let [_, b] = ["a", "b"].map(|name| get(&cache, name, || ()));
    get(&cache, "a", || panic!("fetched again"));
    get(&cache, "c", || ());
    assert_eq!(names(&cache), ["c", "a"]);
    assert!(!b.exists());
}

#[test]
fn callers_at_once_all_get_one_whole_copy() {
    let root = project(&[]);
    let cache = SourceCache::at(root.path().to_owned(), 25);
    let all_fetching = Barrier::new(6);
    thread::scope(|scope| {
        for name in ["a", "b"].repeat(3) {
            let cache = &cache;
            let all_fetching = &all_fetching;
            scope.spawn(move || {
                let folder = get(cache, name, || _ = all_fetching.wait());
                assert_eq!(fs::read_to_string(folder.join("file")).unwrap(), name);
            });
        }
    });
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 2);
}

#[test]
fn what_failed_or_was_killed_leaves_nothing() {
    let root = project(&[(".tmp1/download/half", ""), ("pip-a@1/source/half", "")]);
    let cache = SourceCache::at(root.path().to_owned(), 25);
    assert!(
        cache
            .get_or_fill(&package("b"), |_, _, _| anyhow::bail!("it failed"))
            .is_err()
    );
    assert!(!get(&cache, "a", || ()).join("half").exists());
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
}

#[test]
fn cleaning_keeps_a_download_in_flight() {
    let root = project(&[]);
    let cache = SourceCache::at(root.path().join("cache"), 25);
    assert!(cache.clean().unwrap().is_empty());
    get(&cache, "a", || ());
    get(&cache, "b", || assert_eq!(cache.clean().unwrap().len(), 1));
    assert_eq!(names(&cache), ["b"]);
}
