use std::fs;
use std::time::{Duration, Instant};

use super::*;

struct Project {
    dir: tempfile::TempDir,
    watcher: Arc<FileWatcher>,
}

impl Project {
    /// With `packages` folders in `node_modules`.
    fn new(ignored: &str, packages: usize) -> Self {
        let project = Self {
            dir: tempfile::tempdir().unwrap(),
            watcher: FileWatcher::new(Path::new("/none")),
        };
        project.write(".git/HEAD");
        project.write("src/main.rs");
        fs::write(project.path(".gitignore"), ignored).unwrap();
        for n in 0..packages {
            fs::create_dir_all(project.path(&format!("node_modules/{}/{n}", n / 100))).unwrap();
        }
        project
    }

    fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join(file)
    }

    fn write(&self, file: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), "text").unwrap();
    }

    fn watches(&self) -> usize {
        self.watcher
            .inotify()
            .map_or(0, |inotify| lock(inotify).watched_paths().unwrap().len())
    }

    /// Returns once the file system's coarse clock has moved past everything written so far.
    fn tick(&self) {
        let stamp = || {
            self.write(".git/clock");
            fs::metadata(self.path(".git/clock"))
                .unwrap()
                .modified()
                .unwrap()
        };
        let before = stamp();
        until(|| stamp() > before);
    }
}

fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn every_kind_of_change_is_seen_in_old_and_new_folders() {
    let project = Project::new("", 0);
    let mut tree = project.watcher.tree(project.dir.path());
    let changes: [&dyn Fn(); 7] = [
        &|| project.write("src/main.rs"),
        &|| project.write("new/deep/file"),
        &|| project.write("new/deep/file"),
        &|| fs::rename(project.path("new"), project.path("moved")).unwrap(),
        &|| project.write("moved/deep/file"),
        &|| fs::remove_file(project.path("moved/deep/file")).unwrap(),
        &|| fs::remove_dir_all(project.path("moved")).unwrap(),
    ];
    for change in changes {
        let before = tree.last_change(false, ScanInput::default).unwrap();
        project.tick();
        change();
        until(|| tree.last_change(false, ScanInput::default).unwrap() > before);
    }
    assert_eq!(project.watches(), 2);
}

#[test]
fn reading_git_and_ignored_files_are_no_change() {
    let project = Project::new("node_modules\n*.log\n", 1);
    let mut tree = project.watcher.tree(project.dir.path());
    let before = tree.last_change(true, ScanInput::default);
    project.tick();
    fs::read(project.path("src/main.rs")).unwrap();
    ["node_modules/0/index.js", ".git/index", "src/server.log"]
        .into_iter()
        .for_each(|file| project.write(file));
    until(|| tree.is_dirty.load(Ordering::SeqCst));
    assert_eq!(tree.last_change(true, ScanInput::default), before);
}

#[test]
fn a_big_ignored_tree_costs_no_watch() {
    let project = Project::new("node_modules\n", WATCHES_IN_ALL + 1);
    let mut tree = project.watcher.tree(project.dir.path());
    assert!(tree.last_change(false, ScanInput::default).is_some());
    assert_eq!(project.watches(), 2);
    drop(tree);
    assert_eq!(project.watches(), 0);
    assert_eq!(project.watcher.watches.load(Ordering::Relaxed), 0);
}

#[test]
fn a_tree_too_big_to_watch_is_searched_when_it_matters() {
    let project = Project::new("", WATCHES_PER_TREE);
    let mut tree = project.watcher.tree(project.dir.path());
    assert_eq!(tree.last_change(false, ScanInput::default), None);
    assert_eq!(project.watches(), 0);
    let before = tree.last_change(true, ScanInput::default).unwrap();
    project.tick();
    project.write("node_modules/9/999/index.js");
    assert!(tree.last_change(true, ScanInput::default).unwrap() > before);
    assert_eq!(project.watches(), 0);
}

#[test]
fn a_tracked_file_counts_whatever_git_would_ignore() {
    let project = Project::new("*.gen\n.cache\n", 0);
    let tracked = ["src/table.gen", ".cache/deep/lru.rs"];
    tracked.into_iter().for_each(|file| project.write(file));
    let input = || ScanInput {
        tracked: tracked.map(|file| project.path(file)).into(),
        ..ScanInput::default()
    };
    let mut tree = project.watcher.tree(project.dir.path());
    for file in tracked {
        let before = tree.last_change(false, input).unwrap();
        project.tick();
        project.write(file);
        until(|| tree.last_change(false, input).unwrap() > before);
    }
    let before = tree.last_change(false, input);
    project.tick();
    project.write(".cache/deep/untracked");
    until(|| tree.is_dirty.load(Ordering::SeqCst));
    assert_eq!(tree.last_change(false, input), before);
}

#[test]
fn a_file_that_is_open_counts_only_if_the_agent_has_it() {
    let project = Project::new("", 0);
    let root = project.dir.path().canonicalize().unwrap();
    for (agent, counts) in [(vec![], false), (vec![std::process::id()], true)] {
        let input = || ScanInput {
            writers: Writers::of(&root, &agent),
            ..ScanInput::default()
        };
        let mut tree = project.watcher.tree(&root);
        let before = tree.last_change(true, input);
        project.tick();
        let _open = fs::File::create(root.join("requests.txt")).unwrap();
        until(|| tree.is_dirty.load(Ordering::SeqCst));
        assert_eq!(tree.last_change(true, input) != before, counts);
        fs::remove_file(root.join("requests.txt")).unwrap();
    }
}
