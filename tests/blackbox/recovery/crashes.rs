//! Either daemon may die at any instant: no story is lost or committed twice, no decision is lost,
//! and no process is orphaned.
//!
//! The long ones run on demand: `cargo test --test blackbox crashes -- --ignored --nocapture`.

use std::thread;
use std::time::{Duration, Instant};

use ralph_ipc::DaemonKind;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::*;

/// The agent's behaviour depends only on the story and `RALPH_ATTEMPT`, which a crash does not
/// advance. Each turn first notes any earlier turn that is still alive.
const AGENT: &str = r#"
    for pid in $(cut -f1 "$SCRATCH/calls" | tail -n 3); do
        [ $pid != $$ ] && grep -qsF "$SCRATCH" /proc/$pid/environ && note overlap $pid
    done
    work
    case $RALPH_STORY-$RALPH_ATTEMPT in
        *0-1) touch broken ;;
        *0-2) rm -f broken ;;
        *1-1) rm -f tests/test_it.sh ;;
        *2-1) give_up 'it cannot be done'; exit ;;
        last-1) linger ;;
    esac
    claim"#;

/// A run of stories named `ids`. By its last digit, each has a claim refused (0), an attempt rolled
/// back by vote (1), or is blocked (2); the story `last` waits to be released.
fn with_scripted_failures(ids: &[String]) -> Project {
    let p = Project::new();
    p.write("tests/test_it.sh", "test_it() {\n  true\n}\n")
        .set("limits.attempts", 2)
        .agent(AGENT);
    let stories = ids
        .iter()
        .map(|id| serde_json::json!({"id": id, "title": "A part", "passes": false}));
    p.write(
        "prd.json",
        serde_json::json!({"userStories": stories.collect::<Vec<_>>()}).to_string(),
    );
    p
}

fn assert_intact(p: &Project, ids: &[String]) {
    let ending_in = |digit| ids.iter().filter(move |id| id.ends_with(digit));
    let done: Vec<_> = ids
        .iter()
        .filter(|id| !id.ends_with('2'))
        .cloned()
        .collect();
    assert_eq!(p.checkpoints(), done);
    assert_eq!(p.marked(), done);
    assert_eq!(p.events("work.accepted").len(), done.len());
    assert_eq!(
        p.read("progress.txt").matches("\n## 2").count(),
        done.len(),
        "entries in progress.txt"
    );
    assert_eq!(p.uncommitted(), [""; 0]);
    assert!(done.iter().all(|id| p.has(format!("{id}.txt"))));
    assert!(
        ending_in('2')
            .map(|id| format!("{id}.txt"))
            .all(|file| p.is_saved(&file) && !p.has(&file))
    );
    assert!(p.has("tests/test_it.sh") && !p.ever_committed("broken"));
    assert_eq!(p.noted("overlap"), None, "a turn began beside an orphan");

    until("every rollback to be in the vote log, once", || {
        let applied = p
            .votes()
            .into_iter()
            .filter(|vote| vote.action == "rollback" && vote.applied);
        applied.count() == ending_in('1').count()
    });
    assert_eq!(p.events("work.undone").len(), ending_in('1').count());
}

/// Runs four stories and an override, while the executor dies at the `n`th boundary between
/// recording and acting. Returns that boundary's name, or `None` if the run has fewer.
fn crash_at(n: usize) -> Option<String> {
    let ids = ["S0", "S1", "S2", "last"].map(String::from);
    let p = with_scripted_failures(&ids);
    p.fail_at(n).start_lingering();
    // An executor that has just died leaves no attempt in flight, but a stop always applies.
    p.ok(&["stop"]);
    p.ok(&["resume"]);
    p.finish().exits(BLOCKED);

    assert_intact(&p, &ids);
    p.await_applied("resume");
    assert_eq!(
        p.outcomes(),
        ["rollback passed", "stop override", "resume override"]
    );
    p.failed_at()
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build has no fail points")]
fn at_a_sample_of_boundaries() {
    let hit = sweep(7, 23, crash_at);
    assert!(hit.len() >= 4, "{hit:?}");
}

#[test]
#[ignore = "takes minutes"]
fn at_every_boundary() {
    let hit = sweep(1, 1, crash_at);
    println!("survived a crash at each of {} boundaries", hit.len());
    assert!(
        ["written", "synced", "acted", "staged", "committed"]
            .iter()
            .all(|name| hit.iter().any(|found| found == name))
    );
}

/// Waits until the daemons have connected, and so can restart each other. A run that has ended
/// because too many kills hit one step is resumed, as its user would do.
fn await_both_at_work(p: &Project) {
    until("both daemons to be at work", || {
        let status = p.status();
        let run = &status["runs"][0];
        if run["state"] == "limit" {
            assert!(p.run_reason().contains("the executor crashed"), "{run}");
            p.ok(&["resume"]);
        }
        status["committee"].is_object() && run["reason"] == ""
    });
}

/// `SOAK_SEED` changes which daemons are killed, and when.
#[test]
#[ignore = "takes minutes"]
fn soak_of_200_random_kills() {
    const KILLS: usize = 200;
    const TARGETS: [&[DaemonKind]; 3] = [
        &[DaemonKind::Executor],
        &[DaemonKind::Committee],
        &DaemonKind::BOTH,
    ];
    let seed = soak_seed();
    let mut rng = StdRng::seed_from_u64(seed);
    let began = Instant::now();
    let ids: Vec<_> = (0..150)
        .map(|n| format!("S{n}"))
        .chain(["last".to_owned()])
        .collect();
    let p = with_scripted_failures(&ids);
    p.start();

    let mut kills = [0; 3];
    let mut in_mid_plan = 0;
    for _ in 0..KILLS {
        let choice = rng.random_range(0..TARGETS.len());
        await_both_at_work(&p);
        thread::sleep(Duration::from_millis(rng.random_range(0..400)));
        p.crash(TARGETS[choice]);
        kills[choice] += 1;
        in_mid_plan += usize::from(p.noted("lingering").is_none());
        if TARGETS[choice] == DaemonKind::BOTH {
            p.ok(&["resume"]);
        }
    }
    await_both_at_work(&p);
    let progress = || p.newest()["stories"]["done"].clone();
    while p.noted("lingering").is_none() {
        let before = progress();
        until("another story", || {
            progress() != before || p.noted("lingering").is_some()
        });
    }
    p.finish().exits(BLOCKED);
    assert_intact(&p, &ids);

    let [executor, committee, both] = kills;
    println!(
        "seed {seed}: {KILLS} kills ({executor} executor, {committee} committee, {both} both), {in_mid_plan} of \
         them before the last story, in {:.0?}\n\
         {} stories: {} accepted once each, {} blocked as scripted, {} rolled back once each by vote; {} turns\n\
         no story lost or repeated, no decision lost, no orphan",
        began.elapsed(),
        ids.len(),
        p.checkpoints().len(),
        p.events("work.blocked").len(),
        p.events("work.undone").len(),
        p.turns().len(),
    );
}
