//! Freezing and cancelling a job, whichever tree is doing its work at the time.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::{self, Instant};
use tokio_util::sync::CancellationToken;

use crate::outcome::{Interruption, SpawnError};
use crate::process::Process;
use crate::signals;

/// Controls the trees that one job runs. Clones control the same job.
#[derive(Clone, Debug, Default)]
pub struct JobControl(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    clock: watch::Sender<Clock>,
    shims: watch::Sender<Vec<Process>>,
    /// How many of its steps are running, unfrozen, on other machines.
    remote: watch::Sender<usize>,
    cancel: CancellationToken,
    interruption: OnceLock<Interruption>,
    /// Held while freezing, thawing or starting a tree, so that none starts unseen by a freeze.
    lock: Arc<Mutex<()>>,
}

/// How long a freeze waits to hear that a step on another machine is frozen.
const REMOTE_FREEZE: Duration = Duration::from_secs(3);

/// Stands for a step that is running, unfrozen, on another machine.
#[derive(Debug)]
pub struct RunningElsewhere(JobControl);

impl Drop for RunningElsewhere {
    fn drop(&mut self) {
        self.0.0.remote.send_modify(|count| *count -= 1);
    }
}

/// Counts the time that the job was not frozen.
#[derive(Clone, Copy, Debug)]
enum Clock {
    Running { since: Instant, before: Duration },
    Frozen { at: Duration },
}

impl Default for Clock {
    fn default() -> Self {
        Self::Running {
            since: Instant::now(),
            before: Duration::ZERO,
        }
    }
}

impl Clock {
    fn now(self) -> Duration {
        match self {
            Self::Running { since, before } => before + since.elapsed(),
            Self::Frozen { at } => at,
        }
    }

    fn is_running(&self) -> bool {
        matches!(self, Self::Running { .. })
    }
}

impl JobControl {
    /// Returns once every process is stopped. A later spawn waits for [`thaw`](Self::thaw).
    pub async fn freeze(&self) {
        let lock = self.lock().await;
        self.0
            .clock
            .send_modify(|clock| *clock = Clock::Frozen { at: clock.now() });
        self.signal_trees(lock, |this| drop(signals::freeze(|| this.processes())))
            .await;
        let mut remote = self.0.remote.subscribe();
        time::timeout(REMOTE_FREEZE, remote.wait_for(|count| *count == 0))
            .await
            .ok();
    }

    /// Has a freeze wait until the result is dropped.
    pub fn running_elsewhere(&self) -> RunningElsewhere {
        self.0.remote.send_modify(|count| *count += 1);
        RunningElsewhere(self.clone())
    }

    /// Waits until [`Self::is_frozen`] gives `is_frozen`.
    pub async fn until_frozen_is(&self, is_frozen: bool) {
        let mut clock = self.0.clock.subscribe();
        clock.wait_for(|it| it.is_running() != is_frozen).await.ok();
    }

    pub async fn thaw(&self) {
        let lock = self.lock().await;
        if !self.is_frozen() {
            return;
        }
        self.0.clock.send_modify(|clock| {
            *clock = Clock::Running {
                since: Instant::now(),
                before: clock.now(),
            }
        });
        self.signal_trees(lock, |this| signals::thaw(&this.processes()))
            .await;
    }

    /// Calls `signal` off the runtime. The lock is held until it returns, even if this future is dropped.
    async fn signal_trees(&self, lock: OwnedMutexGuard<()>, signal: fn(&Self)) {
        let this = self.clone();
        let signalled = spawn_blocking(move || {
            signal(&this);
            drop(lock);
        });
        if let Err(Ok(panic)) = signalled.await.map_err(JoinError::try_into_panic) {
            std::panic::resume_unwind(panic);
        }
    }

    /// Refuses every later spawn, and ends the trees that are running.
    pub fn cancel(&self) {
        self.0.cancel.cancel();
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.cancel.is_cancelled()
    }

    pub async fn cancelled(&self) {
        self.0.cancel.cancelled().await;
    }

    /// Why a program was interrupted in its [`scope`](Self::scope), if one was.
    pub fn interruption(&self) -> Option<&Interruption> {
        self.0.interruption.get()
    }

    pub(crate) fn set_interruption(&self, interruption: Interruption) {
        self.0.interruption.get_or_init(|| interruption);
    }

    pub fn is_frozen(&self) -> bool {
        !self.0.clock.borrow().is_running()
    }

    /// Sleeps for a span in which frozen time does not count.
    pub async fn sleep(&self, unfrozen: Duration) {
        let mut changes = self.0.clock.subscribe();
        let deadline = changes.borrow().now().saturating_add(unfrozen);
        loop {
            let clock = *changes.borrow_and_update();
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = time::sleep(deadline.saturating_sub(clock.now())), if clock.is_running() => return,
            }
        }
    }

    /// The pid of the shim that runs now, for [`sample`](crate::sample).
    pub fn shim(&self) -> Option<u32> {
        self.0.shims.borrow().last().map(|shim| shim.pid)
    }

    /// Waits until a tree may start, or files may be changed. No freeze begins while the guard lives.
    pub async fn admit(&self) -> Result<OwnedMutexGuard<()>, SpawnError> {
        let thawed = async {
            let mut changes = self.0.clock.subscribe();
            loop {
                let lock = self.lock().await;
                if changes.borrow_and_update().is_running() {
                    return lock;
                }
                drop(lock);
                changes.changed().await.ok();
            }
        };
        tokio::select! {
            biased;
            () = self.cancelled() => Err(SpawnError::Cancelled),
            lock = thawed => Ok(lock),
        }
    }

    pub(crate) fn attach(&self, shim: Process) {
        self.0.shims.send_modify(|shims| shims.push(shim));
    }

    pub(crate) fn detach(&self, shim: Process) {
        self.0
            .shims
            .send_modify(|shims| shims.retain(|other| *other != shim));
    }

    async fn lock(&self) -> OwnedMutexGuard<()> {
        Arc::clone(&self.0.lock).lock_owned().await
    }

    /// The processes of its trees, without the shims, which must stay awake to see their daemon die.
    fn processes(&self) -> Vec<Process> {
        let shims = self.0.shims.borrow().clone();
        shims
            .into_iter()
            .flat_map(Process::live_descendants)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test(start_paused = true)]
    async fn frozen_time_does_not_count() {
        let job_control = JobControl::default();
        let start = Instant::now();
        let pause_twice = async {
            for _ in 0..2 {
                time::sleep(HOUR).await;
                job_control.freeze().await;
                time::sleep(10 * HOUR).await;
                job_control.thaw().await;
            }
        };
        tokio::join!(job_control.sleep(3 * HOUR), pause_twice);
        assert_eq!(start.elapsed().as_secs(), (23 * HOUR).as_secs());
    }
}
