//! Whether a step is sent out again after a try that gave no result. It is pure.

use std::collections::BTreeMap;

use crate::WorkerInfo;

/// A step that loses so many workers may well be what ends them.
const MAX_LOSSES: u32 = 8;
/// A worker's trouble may pass, so even the only one is asked this often.
const MIN_REFUSALS: u32 = 3;

const WORKERS_NAMED: usize = 3;

/// Why no worker will run a step. It is the set-up's failure, and names the remedy.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct GaveUp(String);

#[derive(Default)]
pub struct Tries {
    losses: u32,
    refusals: u32,
    /// Why each worker that has refused did so.
    unfit: BTreeMap<String, String>,
}

impl Tries {
    pub fn lost(&mut self, worker: &str) -> Result<(), GaveUp> {
        self.losses += 1;
        match self.losses < MAX_LOSSES {
            true => Ok(()),
            false => Err(GaveUp(format!(
                "one step has lost its worker {MAX_LOSSES} times, last {worker}; see that worker's log. If the step \
                 exhausts the machine, set `limits.memory`, and if the network is slow, raise `fleet.lost_after`"
            ))),
        }
    }

    /// Fails once every one of the `pool` that could take the step has refused it.
    pub fn refused(&mut self, worker: &str, why: &str, pool: &[WorkerInfo]) -> Result<(), GaveUp> {
        self.refusals += 1;
        self.unfit.insert(worker.to_owned(), why.to_owned());
        let is_untried = |it: &WorkerInfo| it.fits() && !self.unfit.contains_key(&it.name);
        if self.refusals < MIN_REFUSALS || pool.iter().any(is_untried) {
            return Ok(());
        }
        let named = self.unfit.iter().take(WORKERS_NAMED);
        let named = Vec::from_iter(named.map(|(worker, why)| format!("Worker {worker} {why}")));
        Err(GaveUp(format!(
            "no worker can run the step. {}",
            named.join(". ")
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::VERSION;

    #[test]
    fn a_step_is_given_up_only_when_every_worker_has_refused_it() {
        let pool =
            [("a", VERSION), ("b", VERSION), ("old", "0")].map(|(name, version)| WorkerInfo {
                name: name.into(),
                version: version.into(),
                slots: 1,
                busy: 0,
            });
        let mut tries = Tries::default();
        for _ in 0..10 {
            assert_eq!(tries.refused("a", "lacks x", &pool), Ok(()));
        }
        let error = tries
            .refused("b", "lacks y", &pool)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("a lacks x") && error.contains("b lacks y"),
            "{error}"
        );

        let mut alone = Tries::default();
        let goes_on = [(); 3].map(|()| alone.refused("a", "lacks x", &pool[..1]).is_ok());
        assert_eq!(goes_on, [true, true, false]);
    }

    #[test]
    fn a_step_does_not_lose_workers_for_ever() {
        let mut tries = Tries::default();
        assert_eq!((0..20).position(|_| tries.lost("a").is_err()), Some(7));
    }
}
