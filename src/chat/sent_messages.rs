//! What each room has been shown of which run, and so what a message from it is about.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use ralph_model::RunId;
use ralph_model::status::RunStatus;
use ralph_model::subject::VoteSubject;

use super::channel::Message;
use crate::client::Client;

/// For a message before these, the journal says how the run stood at its time.
const MESSAGES_KEPT: usize = 1_000;

/// The run that a notice or a status tells of, as it stood.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub run: RunId,
    pub subject: VoteSubject,
}

impl View {
    /// Of `run` as of the record `seq`, with its plan's files as they are.
    pub async fn of(client: &Client, run: &RunStatus, seq: u64) -> Result<Self> {
        let status = run.clone();
        let plan = client
            .blocking(move |_| Ok(ralph_executor::plan_digest(&status)))
            .await?;
        Ok(Self {
            run: run.id.clone(),
            subject: VoteSubject {
                plan,
                ..VoteSubject::at(seq)
            },
        })
    }
}

struct Entry {
    room: String,
    /// `None` while it is being sent.
    id: Option<String>,
    at: Timestamp,
    view: View,
}

/// The bot's latest messages that showed a run, oldest first.
#[derive(Clone, Default)]
pub struct Shown(Arc<Mutex<VecDeque<Entry>>>);

impl Shown {
    /// Notes `view` before `send` is called, since an answer may come before that returns. One at a time.
    pub fn sending<E>(
        &self,
        room: &str,
        view: View,
        at: Timestamp,
        send: impl FnOnce() -> Result<String, E>,
    ) -> Result<String, E> {
        self.entries().push_back(Entry {
            room: room.to_owned(),
            id: None,
            at,
            view,
        });
        let sent = send();
        let mut entries = self.entries();
        if let (Some(entry), Ok(id)) = (entries.pop_back(), &sent) {
            entries.push_back(Entry {
                id: Some(id.clone()),
                ..entry
            });
        }
        if entries.len() > MESSAGES_KEPT {
            entries.pop_front();
        }
        sent
    }

    /// What `message` replies to. An answer to a plan that replies to nothing is about the last that its room was shown.
    fn view_for(&self, message: &Message, is_answer: bool) -> Option<View> {
        let is_it = |entry: &&Entry| match &message.replies_to {
            Some(sent) => entry.id.as_ref() == Some(&sent.id),
            None => is_answer && entry.at.as_second() <= message.at.as_second(),
        };
        let entries = self.entries();
        entries
            .iter()
            .filter(|entry| entry.room == message.room)
            .rfind(is_it)
            .map(|entry| entry.view.clone())
    }

    /// How `newest` stood for the writer of `message`. Fails if they had another run in mind.
    pub async fn subject(
        &self,
        client: &Client,
        newest: &RunStatus,
        message: &Message,
        is_answer: bool,
    ) -> Result<VoteSubject> {
        const REMEDY: &str = "`ralph status` shows that one, and you can then say it again";
        let id = &newest.id;
        if let Some(View { run, subject }) = self.view_for(message, is_answer) {
            ensure!(
                run == *id,
                "that was about run {run}, and run {id} has begun since; {REMEDY}"
            );
            return Ok(subject);
        }
        // A message's time is in whole seconds.
        let then = message
            .replies_to
            .as_ref()
            .map_or(message.at, |sent| sent.at)
            .as_second();
        ensure!(
            newest.started.as_second() <= then,
            "run {id} has begun since; {REMEDY}"
        );
        let mut seq = newest.seq;
        if newest.updated.as_second() > then {
            client
                .replay(newest, 0, |record| {
                    if record.at.as_second() <= then {
                        seq = record.seq
                    }
                })
                .await?;
        }
        Ok(VoteSubject::at(seq))
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::channel::Sent;

    #[test]
    fn a_message_is_about_what_it_replies_to_or_what_its_room_had_been_shown() {
        let shown = Shown::default();
        let time = |second| Timestamp::from_second(second).unwrap();
        for (room, seq, sent) in [
            ("a", 1, Ok("m1")),
            ("a", 2, Ok("m2")),
            ("b", 3, Ok("m3")),
            ("a", 4, Err(())),
        ] {
            let view = View {
                run: "r-1".into(),
                subject: VoteSubject::at(seq),
            };
            shown
                .sending(room, view, time(10 * seq as i64), || {
                    sent.map(str::to_owned)
                })
                .ok();
        }
        let seen = |second, reply: Option<&str>, is_answer| {
            let replies_to = reply.map(|id| Sent {
                id: id.to_owned(),
                at: time(0),
            });
            let user = String::new();
            let room = "a".to_owned();
            let text = String::new();
            let message = Message {
                user,
                room,
                is_private: true,
                at: time(second),
                text,
                replies_to,
            };
            shown
                .view_for(&message, is_answer)
                .map(|view| view.subject.seq)
        };
        assert_eq!(
            [9, 19, 20, 50].map(|second| seen(second, None, true)),
            [None, Some(1), Some(2), Some(2)]
        );
        assert_eq!(
            [Some("m1"), Some("m3"), None].map(|reply| seen(50, reply, false)),
            [Some(1), None, None]
        );
    }
}
