//! Wakes the loop when a patrol is due.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};

use super::Message;
use crate::time::between;

/// The scheduler follows the wall clock through a suspension, but is right only to a second or two. So it
/// is set early, and a plain timer does the last stretch.
const LAST_STRETCH: Duration = Duration::from_secs(4);

/// Rings once for each time that it is set to. Whatever wakes it, it checks the clock first.
pub async fn ring(mut setting: watch::Receiver<Option<Timestamp>>, post: mpsc::Sender<Message>) {
    let mut scheduler = Scheduler::default();
    let mut due = *setting.borrow_and_update();
    loop {
        let left = due.map(|due| between(Timestamp::now(), due));
        if left == Some(Duration::ZERO) {
            post.send(Message::Alarm).await.ok();
            due = None;
            continue;
        }
        let (bell, mut fired) = mpsc::channel(1);
        let early = left
            .filter(|left| *left > LAST_STRETCH)
            .map(|left| left - LAST_STRETCH / 2);
        if let Err(error) = scheduler.book(early, bell).await {
            tracing::warn!("the patrol scheduler failed, so a plain timer is used: {error}");
        }
        tokio::select! {
            Some(()) = fired.recv() => {}
            () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => {}
            changed = setting.changed() => match changed {
                Ok(()) => due = *setting.borrow_and_update(),
                Err(_) => return,
            },
        }
    }
}

/// Holds at most one one-shot. The scheduler polls, so it is not started until one is needed.
#[derive(Default)]
struct Scheduler {
    running: Option<JobScheduler>,
    booked: Option<Job>,
}

impl Scheduler {
    async fn book(
        &mut self,
        delay: Option<Duration>,
        bell: mpsc::Sender<()>,
    ) -> Result<(), JobSchedulerError> {
        if let (Some(scheduler), Some(job)) = (&self.running, self.booked.take()) {
            scheduler.remove(&job.guid()).await?;
        }
        let Some(delay) = delay else { return Ok(()) };
        let scheduler = match &self.running {
            Some(scheduler) => scheduler,
            None => {
                let scheduler = JobScheduler::new().await?;
                scheduler.start().await?;
                self.running.insert(scheduler)
            }
        };
        let job = Job::new_one_shot(delay, move |_, _| bell.try_send(()).unwrap_or_default())?;
        scheduler.add(job.clone()).await?;
        self.booked = Some(job);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::after;

    #[tokio::test]
    async fn it_rings_at_the_latest_setting_and_not_before() {
        let setting = watch::Sender::new(Some(after(Timestamp::now(), Duration::from_hours(2))));
        let (post, mut inbox) = mpsc::channel(1);
        tokio::spawn(ring(setting.subscribe(), post));
        tokio::task::yield_now().await;
        let due = after(Timestamp::now(), Duration::from_millis(50));
        setting.send_replace(Some(due));
        assert!(matches!(inbox.recv().await, Some(Message::Alarm)) && Timestamp::now() >= due);
    }

    #[tokio::test]
    async fn a_one_shot_replaces_the_one_before() {
        let mut scheduler = Scheduler::default();
        let (old_bell, mut old) = mpsc::channel(1);
        let (new_bell, mut new) = mpsc::channel(1);
        scheduler
            .book(Some(Duration::from_hours(2)), old_bell)
            .await
            .unwrap();
        let first = scheduler.booked.clone().unwrap().guid();
        scheduler
            .book(Some(Duration::ZERO), new_bell)
            .await
            .unwrap();
        assert_eq!(new.recv().await, Some(()));
        assert_eq!(old.try_recv().ok(), None);
        assert_eq!(
            scheduler
                .running
                .unwrap()
                .next_tick_for_job(first)
                .await
                .unwrap(),
            None
        );
    }
}
