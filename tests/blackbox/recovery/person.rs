//! A scripted person commits, edits, stashes, switches and tags at random, around kills of
//! everything. All that they made stays where they put it, and every checkpoint passes its gates in
//! a fresh clone.
//!
//! More seeds run on demand:
//! `PERSON_SEEDS=0..500 cargo test --test blackbox person::over -- --ignored --nocapture`.

mod actions;

use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use ralph_ipc::DaemonKind;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::actions::Person;
use crate::support::*;

const BRANCH: &str = "ralph/work";
const STORIES: [&str; 3] = ["S1", "S2", "S3"];
const INTERRUPTIONS: usize = 2;
/// The least time that a user takes to start editing after a crash. Ralph relies on this delay.
const TIME_TO_RETURN: Duration = Duration::from_millis(2_200);

/// Waits, if the test has asked for a halt at this place.
const HALT: &str = r#"halt() { while [ -e "$SCRATCH/halt.$1" ]; do touch "$SCRATCH/halted.$1"; sleep 0.2; done; }"#;

/// A story is a script, which needs a helper that an earlier turn may have written, and a line in a
/// tracked file.
const AGENT: &str = r#"
    [ -s $RALPH_STORY.lib ] || echo true > $RALPH_STORY.lib
    echo built > parts/$RALPH_STORY
    on S2 && git add S2.lib && git commit -qm 'Begin S2' S2.lib
    halt turn
    echo ". ./$RALPH_STORY.lib && grep -q built parts/$RALPH_STORY" > $RALPH_STORY.sh
    claim"#;
const GATE: &str = r#"for script in S*.sh; do [ ! -e "$script" ] || sh "$script" || exit 1; done"#;

#[derive(Clone, Copy, Debug)]
enum Moment {
    At(&'static str),
    After(Duration),
}

#[derive(Clone, Copy, Debug)]
enum Interruption {
    /// Everything is killed, and stays down.
    Crash,
    /// Everything is killed, and the daemons are started again after the person's work, as at a
    /// boot.
    Reboot,
    Stop,
    Pause,
}

impl Interruption {
    const ALL: [Self; 6] = [
        Self::Crash,
        Self::Crash,
        Self::Reboot,
        Self::Reboot,
        Self::Stop,
        Self::Pause,
    ];
}

fn project(parallel: usize) -> Project {
    let p = Project::new();
    p.stories(STORIES.len())
        .set("parallel", parallel)
        .gate(&format!("{HALT}; halt gate; {GATE}"));
    for story in STORIES {
        p.write(format!("parts/{story}"), "planned\n");
    }
    Person::write_tracked_files(&p);
    p.agent(&format!("{HALT}{AGENT}"));
    p.commit("Set the project up");
    p.hook(
        "pre-commit",
        &format!("{HALT}; [ \"$RALPH_STEP\" != commit ] || halt commit"),
    );
    p
}

fn run_seed(seed: u64) {
    let mut rng = StdRng::seed_from_u64(seed);
    let has_lanes = !seed.is_multiple_of(2);
    let p = project(if has_lanes { 2 } else { 1 });
    let mut person = Person::new(&p, StdRng::seed_from_u64(rng.random()));

    for round in 0..INTERRUPTIONS {
        let moment = match ["turn", "turn", "gate", "commit"].get(rng.random_range(0..6)) {
            Some(place) => Moment::At(place),
            None => Moment::After(Duration::from_millis(rng.random_range(0..1500))),
        };
        let how = *Interruption::ALL.choose(&mut rng).unwrap();
        p.add_to_transcript(&format!("Seed {seed}: {how:?} {moment:?}"));
        if let Moment::At(place) = moment {
            ask_for_halt(&p, place);
        }
        if round == 0 {
            p.ok(&["run", "--detach"]);
        } else {
            resume(&p, &mut person);
        }
        person.work_beside_the_run();
        await_moment(&p, &mut person, moment);
        // Later on a lane may be landing, and git would refuse whichever commit came second.
        let lanes_are_halted = has_lanes && round == 0 && matches!(moment, Moment::At("turn"));
        if lanes_are_halted && rng.random() {
            person.work_in_the_checkout();
        }
        interrupt(&p, how, moment);
        person.check();

        if let Interruption::Crash | Interruption::Reboot = how {
            thread::sleep(TIME_TO_RETURN);
            clear_locks(&p);
        }
        person.work_in_the_checkout();
        if let Interruption::Reboot = how {
            boot(&p);
            person.check();
        }
    }
    resume(&p, &mut person);
    await_moment(&p, &mut person, Moment::At("the end"));
    assert_eq!(p.run_state(), "done");
    person.check();
    check_checkpoints(&p);
}

/// Resumes the run, and does as Ralph asks if it will not go on with the checkout as it is.
fn resume(p: &Project, person: &mut Person<'_>) {
    if p.ralph(&["resume"]).code != Some(DONE) {
        person.check();
        person.return_to_run_branch();
        p.ok(&["resume"]);
    }
}

fn await_moment(p: &Project, person: &mut Person<'_>, moment: Moment) {
    let place = match moment {
        Moment::At(place) => place,
        Moment::After(time) => return thread::sleep(time),
    };
    let mut pauses = 0;
    until("a halt, or the end", || {
        if has_halted(p, place) {
            return true;
        }
        let state = p.run_state();
        if state == "paused" {
            pauses += 1;
            assert!(pauses <= 2, "the run pauses again and again");
            person.check();
            resume(p, person);
        }
        !["paused", "running"].contains(&state.as_str())
    });
}

fn interrupt(p: &Project, how: Interruption, moment: Moment) {
    match how {
        Interruption::Crash | Interruption::Reboot => p.end_everything(),
        // The run may have ended by itself.
        Interruption::Stop => drop(p.ralph(&["stop"])),
        Interruption::Pause => {
            // An agent that is frozen inside git keeps its lock, and git refuses the person.
            until("a pause with no lock held", || {
                let is_locked = p.ralph(&["pause"]).code == Some(DONE) && has_locks(p);
                if is_locked {
                    p.ok(&["resume"]);
                }
                !is_locked
            });
        }
    }
    if let Moment::At(place) = moment {
        p.remove(p.scratch(&format!("halt.{place}")));
    }
}

fn has_locks(p: &Project) -> bool {
    !p.command("find")
        .args([".git", "-name", "*.lock"])
        .output()
        .unwrap()
        .stdout
        .is_empty()
}

/// A git that was killed leaves its lock, and git tells the person to remove it.
fn clear_locks(p: &Project) {
    assert!(
        p.command("find")
            .args([".git", "-name", "*.lock", "-delete"])
            .status()
            .unwrap()
            .success()
    );
}

/// Starts the daemons with nobody asking for the run, and ends them once it has paused or is at
/// work again.
fn boot(p: &Project) {
    const PLACES: [&str; 2] = ["turn", "gate"];
    PLACES.iter().for_each(|place| ask_for_halt(p, place));
    let daemons =
        DaemonKind::BOTH.map(|kind| p.spawn(&mut p.ralph_command(&["daemon", &kind.to_string()])));
    until("the run to pause or go on", || {
        PLACES.iter().any(|place| has_halted(p, place))
            || !["interrupted", "running"].contains(&p.run_state().as_str())
    });
    p.ok(&["shutdown"]);
    drop(daemons);
    for place in PLACES {
        p.remove(p.scratch(&format!("halt.{place}")));
    }
}

fn ask_for_halt(p: &Project, place: &str) {
    std::fs::remove_file(p.scratch(&format!("halted.{place}"))).ok();
    p.note(&format!("halt.{place}"));
}

fn has_halted(p: &Project, place: &str) -> bool {
    p.noted(&format!("halted.{place}")).is_some()
}

fn check_checkpoints(p: &Project) {
    let trailers = p.git(&[
        "log",
        "--format=%(trailers:key=Ralph-Story,valueonly)",
        BRANCH,
    ]);
    let mut stories: Vec<_> = trailers.split_whitespace().collect();
    stories.sort();
    // A crash can leave the index behind a checkpoint. The person's next commit then reverts it,
    // and it is made again.
    stories.dedup();
    assert_eq!(stories, STORIES);
    for story in STORIES {
        p.git(&["cat-file", "-e", &format!("{BRANCH}:{story}.sh")]);
    }

    let clone = p.scratch("clone");
    p.git(&["clone", "--quiet", ".", clone.to_str().unwrap()]);
    for commit in p.git(&["rev-list", "--grep=^Ralph-Story:", BRANCH]).lines() {
        let script = format!("git checkout -q --detach {commit} && {GATE}");
        let gate = p
            .command("sh")
            .args(["-c", &script])
            .current_dir(&clone)
            .output()
            .unwrap();
        assert!(
            gate.status.success(),
            "{commit} fails in a clone: {}",
            String::from_utf8_lossy(&gate.stderr)
        );
    }
}

#[test]
fn in_the_checkout() {
    [0, 2, 4].into_iter().for_each(run_seed);
}

#[test]
fn in_lanes() {
    [1, 3, 5].into_iter().for_each(run_seed);
}

#[test]
#[ignore = "takes minutes"]
fn over_many_seeds() {
    /// Most of a seed's time is spent waiting.
    const AT_ONCE: usize = 8;
    let range = env::var("PERSON_SEEDS").unwrap_or_else(|_| "0..500".to_owned());
    let (first, end) = range.split_once("..").expect("PERSON_SEEDS=FIRST..END");
    let seeds = Mutex::new(first.parse::<u64>().unwrap()..end.parse().unwrap());
    let next = || seeds.lock().unwrap().next();
    let failed: Vec<_> = thread::scope(|scope| {
        let failures = || {
            let fails = |seed: &u64| std::panic::catch_unwind(|| run_seed(*seed)).is_err();
            std::iter::from_fn(next)
                .filter(fails)
                .inspect(|seed| eprintln!("seed {seed} FAILED"))
                .collect::<Vec<_>>()
        };
        let threads: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(failures)).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    assert_eq!(failed, [0; 0], "seeds that failed");
    println!("seeds {range} passed");
}
