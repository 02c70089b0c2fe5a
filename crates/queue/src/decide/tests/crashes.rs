//! Crashes, failures and changes of the clock at random points.

use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const TASKS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

#[test]
fn whatever_happens_each_task_has_one_run_and_one_pull_request() {
    for seed in 0..100 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut sim = Sim::new();
        sim.finish = Some(FinishMode::Pr);
        sim.world.limits.runs = random.random_range(1..4);
        TASKS
            .iter()
            .for_each(|id| sim.save(add(&sim.state, &sim.world, sim.item(id, waiting())).unwrap()));
        let is_over = (0..20_000).any(|_| {
            happen(&mut sim, &mut random);
            let live = sim.world.runs.values().filter(|run| !run.state.has_ended());
            assert!(live.count() <= sim.world.limits.runs, "seed {seed}");
            sim.status().pull_requests.len() == TASKS.len()
        });
        assert!(is_over, "seed {seed}: {:?}", sim.rows());
        for id in TASKS {
            let runs = sim.made.iter().filter(|(_, item, _)| item.as_str() == id);
            assert_eq!(
                runs.count(),
                2,
                "seed {seed}: one run works on {id}, and one finishes it"
            );
        }
    }
}

fn happen(sim: &mut Sim, random: &mut StdRng) {
    let jobs = sim.world.jobs.iter().filter(|(_, job)| !job.is_poll());
    let job = jobs.map(|(id, _)| id.to_string()).choose(random);
    let made = sim.made.iter().map(|(run, ..)| run.clone()).choose(random);
    match (random.random_range(0..10), job, made) {
        (0, Some(id), _) => {
            // The job has had its effect, or has not, and the daemon dies.
            if random.random() {
                sim.do_job(&id);
            }
            sim.world.jobs.clear();
        }
        (1, Some(id), _) => {
            if random.random() {
                sim.do_job(&id);
            }
            sim.fail_job(&id);
        }
        (2 | 3, Some(id), _) => sim.succeed(&id),
        (4 | 5, _, Some(run)) => sim.world.runs.get_mut(&run).unwrap().state = RunState::Done,
        (6, ..) => sim.world.now += SECOND * random.random_range(0..600),
        (7, ..) => sim.world.now -= SECOND * random.random_range(0..300),
        _ => _ = sim.step(),
    }
}
