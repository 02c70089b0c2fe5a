//! Sending a notice to one target, and deciding when to retry.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use ralph_model::notify::{NotifyTarget, Webhook};
use ralph_model::policy::Policy;
use ralph_process::{Finish, JobControl, ProcessTree, Program, TreeOwner};
use tokio::io::{self, AsyncWriteExt};

use crate::{Notice, Recipients, SendError, http, webhook};

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(15);
/// How often a command is tried. A webhook is tried at least as often.
const MIN_TRIES: u32 = 3;
/// For how long after its event a webhook is tried. Self-started daemons stay for that.
const RETRY_WINDOW: Duration = Duration::from_mins(15);
const MAX_BACK_OFF: Duration = Duration::from_mins(2);

impl Recipients {
    /// Sends `notice` once. A command runs as a process of `owner`.
    pub async fn send(
        &self,
        target: &NotifyTarget,
        notice: &Notice,
        owner: &TreeOwner,
    ) -> Result<(), SendError> {
        match target {
            NotifyTarget::Command(line) => self.run_command(line.reveal(), notice, owner).await,
            NotifyTarget::Webhook(webhook) => self.post(webhook, notice).await,
        }
    }

    async fn post(&self, webhook: &Webhook, notice: &Notice) -> Result<(), SendError> {
        let request = webhook::request(webhook, notice, Timestamp::now());
        let env = self.env.clone();
        let response = http::on_own_thread(move || request.post(&env, WEBHOOK_TIMEOUT))
            .await
            .flatten();
        webhook::check_response(webhook.format, &response.map_err(SendError::transient)?)
    }

    /// Runs `line` with the notice on its stdin. Its output is dropped, as it may hold a token.
    async fn run_command(
        &self,
        line: &str,
        notice: &Notice,
        owner: &TreeOwner,
    ) -> Result<(), SendError> {
        // A run may have ended because its project is gone.
        let dir = if self.project.is_dir() {
            &self.project
        } else {
            Path::new("/")
        };
        let program = Program::shell(line, dir, Policy::notifier(), &self.env);
        let spawned = ProcessTree::spawn(owner, &program, &JobControl::default()).await;
        let mut tree = spawned.map_err(|error| SendError::transient(error.to_string()))?;
        let stdin = tree.stdin.take();
        let stdout = tree.stdout.take();
        let feed = async {
            stdin?
                .write_all(format!("{}\n", serde_json::json!(notice)).as_bytes())
                .await
                .ok()
        };
        let drain = async { io::copy(&mut stdout?, &mut io::sink()).await.ok() };
        let pipes = async {
            tokio::join!(feed, drain);
            std::future::pending().await
        };
        let finish = tokio::select! {
            finish = tree.wait() => finish,
            never = pipes => never,
        };
        tree.end().await;
        match finish {
            Finish::Exited(exit) if exit.success() => Ok(()),
            Finish::Exited(exit) => Err(SendError::transient(format!("it {exit}"))),
            // It may well have done its work, so it is not run again.
            Finish::TimedOut | Finish::Cancelled => Err(SendError::Permanent(format!(
                "it was ended after {:?}",
                program.policy.deadline.total
            ))),
        }
    }
}

/// The failed tries of one notice at one target.
#[derive(Default)]
pub struct Retries {
    count: u32,
    /// When the first failed.
    first: Option<Instant>,
    /// How old the notice was then.
    first_age: Duration,
}

impl Retries {
    /// Logs a failure, and says how long to wait before the next try, if there is to be one.
    pub fn failed(
        &mut self,
        target: &NotifyTarget,
        notice: &Notice,
        failure: &SendError,
    ) -> Option<Duration> {
        self.count += 1;
        let first = *self.first.get_or_insert_with(|| {
            let age = Timestamp::now().duration_since(notice.at);
            self.first_age = age.try_into().unwrap_or_default();
            Instant::now()
        });
        let wait = back_off(
            self.count,
            self.first_age + first.elapsed(),
            target,
            failure,
        );
        let then = wait.map_or("giving up".into(), |wait| {
            format!("next try in {}", ralph_model::text::duration(wait))
        });
        tracing::warn!(
            "cannot send \"{}\" to {target}: {failure}; {then}",
            notice.title
        );
        wait
    }
}

fn back_off(
    tries: u32,
    age: Duration,
    target: &NotifyTarget,
    failure: &SendError,
) -> Option<Duration> {
    let SendError::Transient { after, .. } = failure else {
        return None;
    };
    let doubled = Duration::from_secs(1 << (tries - 1).min(16)).min(MAX_BACK_OFF);
    let wait = doubled.max(after.unwrap_or_default());
    let is_in_window = matches!(target, NotifyTarget::Webhook(_)) && age < RETRY_WINDOW;
    (wait <= RETRY_WINDOW && (tries < MIN_TRIES || is_in_window)).then_some(wait)
}

#[cfg(test)]
mod tests {
    use ralph_model::notify::{Address, Secret, WebhookFormat};

    use super::*;

    /// The seconds between tries, for a notice that is `age` seconds old at the first.
    fn waits(target: &NotifyTarget, mut age: u64, failure: &SendError) -> Vec<u64> {
        let next = |tries| {
            let wait = back_off(tries, Duration::from_secs(age), target, failure)?.as_secs();
            age += wait;
            Some(wait)
        };
        (1..).map_while(next).collect()
    }

    #[test]
    fn waits_double_yield_to_the_service_and_come_to_an_end() {
        let address = Address::parse("http://127.0.0.1").unwrap();
        let webhook = NotifyTarget::Webhook(Webhook {
            format: WebhookFormat::Json,
            address,
            secret: None,
        });
        let asking = |seconds| SendError::Transient {
            why: String::new(),
            after: Some(Duration::from_secs(seconds)),
        };
        assert_eq!(
            waits(&webhook, 0, &asking(0)),
            [1, 2, 4, 8, 16, 32, 64, 120, 120, 120, 120, 120, 120, 120]
        );
        assert_eq!(waits(&webhook, 0, &asking(400)), [400; 3]);
        assert_eq!(waits(&webhook, 86_400, &asking(0)), [1, 2]);
        assert_eq!(
            waits(&NotifyTarget::Command(Secret::new("false")), 0, &asking(0)),
            [1, 2]
        );
        for hopeless in [asking(u64::MAX), SendError::Permanent(String::new())] {
            assert!(waits(&webhook, 0, &hopeless).is_empty());
        }
    }
}
