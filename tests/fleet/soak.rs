//! A long plan on many workers, while workers, the server and the executor are killed at random.
//!
//! It runs on demand: `cargo test --features fleet --test fleet -- --ignored --nocapture`. `SOAK_SEED` changes what is
//! killed, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use ralph_ipc::DaemonKind;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const STORIES: usize = 200;
const WORKERS: usize = 8;
const KILLS: [(Target, usize); 3] = [
    (Target::Worker, 24),
    (Target::Server, 6),
    (Target::Executor, 12),
];
/// Only a run that is stuck lands nothing for so long.
const PATIENCE: Duration = Duration::from_mins(4);

/// It writes its file in two halves, so half a turn's work fails the gate, and so does a turn's work that is made twice.
const AGENT: &str =
    "echo begun > $RALPH_STORY.txt; sleep 0.3; echo ended >> $RALPH_STORY.txt; claim";
/// It notes each set of stories that it has passed.
const GATE: &str = r#"awk 'FNR > 2 { exit 1 } /ended/ { n++ } END { if (n != ARGC - 1) exit 1 }' S*.txt &&
echo S*.txt > "$(mktemp "$SCRATCH/passed.XXXXXXXX")""#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Worker,
    Server,
    Executor,
}

/// Returns what to kill, each with the number of stories that land before.
fn schedule(rng: &mut StdRng) -> Vec<(usize, Target)> {
    let mut targets = Vec::from_iter(KILLS.iter().flat_map(|(it, times)| vec![*it; *times]));
    targets.shuffle(rng);
    let mut moments = Vec::from_iter(
        targets
            .iter()
            .map(|_| rng.random_range(1..STORIES - 3 * WORKERS)),
    );
    moments.sort_unstable();
    moments.into_iter().zip(targets).collect()
}

fn await_landed(p: &Project, count: usize) {
    let (mut landed, mut since) = (0, Instant::now());
    loop {
        let now = p.checkpoints().len();
        if now >= count {
            return;
        }
        if std::mem::replace(&mut landed, now) != now {
            since = Instant::now();
        }
        let is_late = since.elapsed() > PATIENCE / 10;
        assert!(
            since.elapsed() < PATIENCE
                && (!is_late || ["running", "waiting", "interrupted"].contains(&&*p.run_state())),
            "stuck after {landed} stories:\n{}",
            p.ok(&["status"])
        );
        sleep(Duration::from_millis(if is_late { 1_000 } else { 200 }));
    }
}

fn assert_each_landed_once_and_passed(p: &Project) {
    let landed = p.checkpoints();
    let all = BTreeSet::from_iter((1..=STORIES).map(|n| format!("S{n}")));
    assert_eq!(landed.len(), STORIES);
    assert_eq!(BTreeSet::from_iter(landed.clone()), all);
    assert_eq!(BTreeSet::from_iter(p.marked()), all);
    assert_eq!(p.events("work.accepted").len(), STORIES);
    assert_eq!(p.outcomes(), [""; 0]);
    assert_eq!(p.uncommitted(), [""; 0]);
    p.assert_no_worktrees();

    let files = |list: &str| BTreeSet::from_iter(list.split_whitespace().map(str::to_owned));
    let notes = std::fs::read_dir(p.scratch("")).unwrap().flatten();
    let notes = notes.filter(|it| it.file_name().to_string_lossy().starts_with("passed."));
    let passed = BTreeSet::from_iter(notes.map(|it| files(&p.read(it.path()))));
    let commits = p.git(&["rev-list", "--reverse", "main..HEAD"]);
    assert_eq!(commits.lines().count(), STORIES);
    for (commit, story) in commits.lines().zip(&landed) {
        let changes = p.git(&["show", "--format=", "--name-status", commit, "--", "S*"]);
        assert_eq!(changes, format!("A\t{story}.txt"));
        assert_eq!(p.read(format!("{story}.txt")), "begun\nended\n");
        let mut tree = files(&p.git(&["ls-tree", "--name-only", commit]));
        tree.retain(|name| name.starts_with('S'));
        assert!(passed.contains(&tree), "no gate passed {story}'s commit");
    }
}

#[test]
#[ignore = "takes minutes"]
fn two_hundred_stories_land_once_each_whatever_is_killed() {
    let seed = soak_seed();
    let mut rng = StdRng::seed_from_u64(seed);
    let began = Instant::now();
    let p = Project::with_one_attempt(STORIES);
    let fleet = p.fleet();
    let mut workers = Vec::from_iter((0..WORKERS).map(|n| Some(fleet.worker(&n.to_string()))));
    p.write("S0.txt", "begun\nended\n").set("parallel", WORKERS);
    p.gate(GATE).agent(AGENT).start();

    let mut kills = BTreeMap::<Target, usize>::new();
    for (landed, target) in schedule(&mut rng) {
        await_landed(&p, landed);
        // Otherwise every kill would come just after a commit.
        sleep(Duration::from_millis(rng.random_range(0..500)));
        let is_at_work = p.checkpoints().len() < STORIES;
        match target {
            Target::Worker => {
                let n = rng.random_range(0..WORKERS);
                let mut worker = workers[n].take().unwrap();
                assert!(!worker.has_ended(), "{}", worker.wait());
                drop(worker);
                workers[n] = Some(fleet.worker(&n.to_string()));
            }
            Target::Server => {
                // A worker that starts waits for the server only briefly.
                for worker in workers.iter().flatten() {
                    until("a worker to connect", || {
                        worker.stderr().contains("takes steps")
                    });
                }
                fleet.server.kill();
                // Some absences are longer than `lost_after`.
                sleep(Duration::from_millis(rng.random_range(0..10_000)));
                fleet.server.restart();
            }
            Target::Executor => {
                let restarts = p.events("run.interrupted").len();
                p.crash(&[DaemonKind::Executor]);
                p.daemon(DaemonKind::Executor);
                until("the restart", || {
                    p.events("run.interrupted").len() > restarts
                });
            }
        }
        *kills.entry(target).or_default() += usize::from(is_at_work);
    }
    await_landed(&p, STORIES);
    p.finish().exits(DONE);
    assert_each_landed_once_and_passed(&p);

    let lost = p.dispatches().matches("was lost").count();
    let crashes = p.events("run.crashed").len();
    println!(
        "seed {seed}: {STORIES} stories landed once each, in {} turns and {:.0?}\n\
         kills: {kills:?}; {lost} steps lost their worker, and the journal has {crashes} crashes",
        p.turns().len(),
        began.elapsed(),
    );
    assert!(kills.values().all(|times| *times >= 5) && lost >= 5 && crashes >= 5);
    for mut worker in workers.into_iter().flatten() {
        assert!(!worker.has_ended(), "{}", worker.wait());
        assert_lacks(&worker.stderr(), &["panicked"]);
    }
}
