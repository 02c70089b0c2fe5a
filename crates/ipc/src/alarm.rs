//! Wakes a daemon's loop at a time of the wall clock, which runs on while the machine is suspended.
//!
//! The scheduler is right only to a second or two. The loop checks the time on waking, and waits out the rest.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};

const PRECISION: Duration = Duration::from_secs(2);

/// Calls `wake` at about each time that `due` is set to.
pub async fn run(
    mut due: watch::Receiver<Option<Timestamp>>,
    wake: impl Fn() + Clone + Send + Sync + 'static,
) {
    let mut timer = Timer::default();
    while due.changed().await.is_ok() {
        let delay = due
            .borrow()
            .and_then(|due| Duration::try_from(Timestamp::now().duration_until(due)).ok());
        let delay = delay.filter(|delay| *delay > PRECISION);
        if let Err(error) = timer.set(delay, wake.clone()).await {
            tracing::warn!("cannot set an alarm, so a suspension may delay what is due: {error}");
        }
    }
}

/// Holds at most one job. The scheduler polls, so it is not started until a job is needed.
#[derive(Default)]
struct Timer {
    scheduler: Option<JobScheduler>,
    job: Option<Job>,
}

impl Timer {
    async fn set(
        &mut self,
        delay: Option<Duration>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<(), JobSchedulerError> {
        if let Some(job) = self.job.take()
            && let Some(scheduler) = &self.scheduler
        {
            scheduler.remove(&job.guid()).await?;
        }
        let Some(delay) = delay else { return Ok(()) };
        let scheduler = match &self.scheduler {
            Some(scheduler) => scheduler,
            None => {
                let scheduler = JobScheduler::new().await?;
                scheduler.start().await?;
                self.scheduler.insert(scheduler)
            }
        };
        let job = Job::new_one_shot(delay, move |_, _| wake())?;
        scheduler.add(job.clone()).await?;
        self.job = Some(job);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_new_setting_replaces_the_one_before() {
        let mut timer = Timer::default();
        let (old_sender, mut old) = mpsc::channel(1);
        let (new_sender, mut new) = mpsc::channel(1);
        timer
            .set(Some(Duration::from_hours(2)), move || {
                _ = old_sender.try_send(())
            })
            .await
            .unwrap();
        let first = timer.job.as_ref().unwrap().guid();
        timer
            .set(Some(Duration::ZERO), move || _ = new_sender.try_send(()))
            .await
            .unwrap();
        assert_eq!(new.recv().await, Some(()));
        assert!(old.try_recv().is_err());
        let mut scheduler = timer.scheduler.unwrap();
        assert_eq!(scheduler.next_tick_for_job(first).await.unwrap(), None);
    }
}
