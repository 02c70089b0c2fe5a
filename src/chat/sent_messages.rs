//! Which run each of the bot's messages showed, and so what a user's message is about.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use ralph_model::status::RunStatus;
use ralph_model::subject::VoteSubject;
use ralph_model::{Record, RunId, StoryId};

use super::channel::Message;
use crate::client::Client;

/// For an older message, the journal gives the run's state at the time.
const MESSAGES_KEPT: usize = 1_000;

/// What a user's message asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum MessageIntent {
    Order,
    /// To answer a plan's questions, or to approve it.
    Answer,
}

/// A run as a notice or a status showed it.
#[derive(Clone, Debug, PartialEq)]
pub struct ShownRun {
    pub run: RunId,
    pub subject: VoteSubject,
}

impl ShownRun {
    /// Describes `run` as of the record `seq`, with its plan's files as they are.
    pub async fn of(client: &Client, run: &RunStatus, seq: u64) -> Result<Self> {
        let mut subject = VoteSubject::at(seq);
        subject.plan = client.plan_digest(run).await?;
        let run = run.id.clone();
        Ok(Self { run, subject })
    }
}

struct SentMessage {
    room: String,
    /// `None` while the message is being sent.
    id: Option<String>,
    at: Timestamp,
    view: ShownRun,
}

/// The bot's latest messages that showed a run, oldest first.
#[derive(Clone, Default)]
pub struct SentMessages(Arc<Mutex<VecDeque<SentMessage>>>);

impl SentMessages {
    /// Records `view` before calling `send`, since a reply may arrive before `send` returns. Calls
    /// must not overlap.
    pub fn track<E>(
        &self,
        room: &str,
        view: ShownRun,
        at: Timestamp,
        send: impl FnOnce() -> Result<String, E>,
    ) -> Result<String, E> {
        self.entries().push_back(SentMessage {
            room: room.to_owned(),
            id: None,
            at,
            view,
        });
        let sent = send();
        let mut entries = self.entries();
        if let Some(mut entry) = entries.pop_back()
            && let Ok(id) = &sent
        {
            entry.id = Some(id.clone());
            entries.push_back(entry);
        }
        if entries.len() > MESSAGES_KEPT {
            entries.pop_front();
        }
        sent
    }

    /// Returns what `message` replies to. An answer that is no reply is about the last run that its
    /// room was shown.
    fn shown_before(&self, message: &Message, intent: MessageIntent) -> Option<ShownRun> {
        let matches = |entry: &&SentMessage| match &message.replies_to {
            Some(sent) => entry.id.as_ref() == Some(&sent.id),
            None => {
                intent == MessageIntent::Answer && entry.at.as_second() <= message.at.as_second()
            }
        };
        let entries = self.entries();
        let mut in_room = entries.iter().filter(|entry| entry.room == message.room);
        Some(in_room.rfind(matches)?.view.clone())
    }

    /// Returns the story whose notice `message` replies to.
    pub fn story_replied_to(&self, message: &Message) -> Option<StoryId> {
        self.shown_before(message, MessageIntent::Order)?
            .subject
            .story
    }

    /// Returns `newest` as the writer of `message` saw it. Fails if they saw another run.
    pub async fn subject(
        &self,
        client: &Client,
        newest: &RunStatus,
        message: &Message,
        intent: MessageIntent,
    ) -> Result<VoteSubject> {
        const REMEDY: &str = "`ralph status` shows that one, and you can then say it again";
        let id = &newest.id;
        if let Some(ShownRun { run, subject }) = self.shown_before(message, intent) {
            ensure!(
                run == *id,
                "that was about run {run}, and run {id} has begun since; {REMEDY}"
            );
            return Ok(subject);
        }
        // A message's time is in whole seconds.
        let replied_at = message.replies_to.as_ref().map(|sent| sent.at);
        let then = replied_at.unwrap_or(message.at).as_second();
        ensure!(
            newest.started.as_second() <= then,
            "run {id} has begun since; {REMEDY}"
        );
        let mut seq = newest.seq;
        if newest.updated.as_second() > then {
            let visit = |record: Record| {
                if record.at.as_second() <= then {
                    seq = record.seq;
                }
            };
            client.replay(newest, 0, visit).await?;
        }
        Ok(VoteSubject::at(seq))
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<SentMessage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::channel::Sent;

    #[test]
    fn a_message_is_about_what_it_replies_to_or_what_its_room_had_been_shown() {
        let shown = SentMessages::default();
        let time = |second| Timestamp::from_second(second).unwrap();
        for (room, seq, sent) in [
            ("a", 1, Ok("m1")),
            ("a", 2, Ok("m2")),
            ("b", 3, Ok("m3")),
            ("a", 4, Err(())),
        ] {
            let view = ShownRun {
                run: "r-1".into(),
                subject: VoteSubject::at(seq),
            };
            shown
                .track(room, view, time(10 * seq as i64), || {
                    sent.map(str::to_owned)
                })
                .ok();
        }
        let seen = |second, reply: Option<&str>, intent| {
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
                .shown_before(&message, intent)
                .map(|view| view.subject.seq)
        };
        assert_eq!(
            [9, 19, 20, 50].map(|second| seen(second, None, MessageIntent::Answer)),
            [None, Some(1), Some(2), Some(2)]
        );
        assert_eq!(
            [Some("m1"), Some("m3"), None].map(|reply| seen(50, reply, MessageIntent::Order)),
            [Some(1), None, None]
        );
    }
}
