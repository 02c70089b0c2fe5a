//! A run's pushes and fetches, a few at a time.

use std::time::Duration;

use ralph_process::{JobControl, blocking};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

/// An ssh server begins to refuse connections once ten are logging in.
const AT_ONCE: usize = 8;

pub struct Transfers {
    slots: Semaphore,
    /// Is told of each transfer that succeeds.
    done: watch::Sender<()>,
}

impl Transfers {
    pub fn new() -> Self {
        Self {
            slots: Semaphore::new(AT_ONCE),
            done: watch::Sender::default(),
        }
    }

    /// Runs `work` in its turn. A job's freeze would end its git, and only dropping the future does.
    pub async fn run<T: Send + 'static, E: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let _slot = self.slots.acquire().await;
        let result = JobControl::default().scope(blocking(work)).await;
        result.inspect(|_| self.done.send_replace(()))
    }

    /// Returns `grace` after all the transfers that wait now have begun, or once none has succeeded for as long.
    pub async fn allow(&self, grace: Duration) {
        let mut done = self.done.subscribe();
        let stuck = async { while timeout(grace, done.changed()).await.is_ok() {} };
        tokio::select! {
            slot = self.slots.acquire() => drop(slot),
            () = stuck => return,
        }
        sleep(grace).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    const GRACE: Duration = Duration::from_secs(4);

    #[tokio::test(start_paused = true)]
    async fn the_wait_for_a_turn_does_not_count_unless_nothing_moves() {
        let transfers = Transfers::new();
        let taken = transfers.slots.acquire_many(AT_ONCE as u32).await;
        let began = Instant::now();
        transfers.allow(GRACE).await;
        assert_eq!(began.elapsed(), GRACE);

        let move_on = async {
            for _ in 0..10 {
                sleep(GRACE / 2).await;
                transfers.done.send_replace(());
            }
            drop(taken);
        };
        let began = Instant::now();
        tokio::join!(transfers.allow(GRACE), move_on);
        assert_eq!(began.elapsed(), GRACE * 6);
    }
}
