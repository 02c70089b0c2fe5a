//! Sending the bot's messages in order, each in as many pieces as the channel needs.

use std::sync::Arc;

use jiff::Timestamp;
use ralph_model::text;
use tokio::sync::mpsc;

use super::channel::{Channel, with_retries};
use super::sent_messages::{SentMessages, ShownRun};
use crate::output;

/// With the back-off between them, these take about ten minutes.
const TRIES: u32 = 15;

pub struct Outbox(mpsc::UnboundedSender<Outgoing>);

#[derive(Clone)]
struct Outgoing {
    room: String,
    text: String,
    shows: Option<ShownRun>,
}

impl Outbox {
    /// Returns the outbox, and the task that sends what is pushed to it.
    pub fn new(
        channel: &Arc<dyn Channel>,
        sent: &SentMessages,
    ) -> (Self, impl Future<Output = ()>) {
        let (sender, mut queue) = mpsc::unbounded_channel::<Outgoing>();
        let sending = async move {
            while let Some(outgoing) = queue.recv().await {
                outgoing.send(channel, sent).await;
            }
        };
        (Self(sender), sending)
    }

    pub fn push(&self, room: &str, text: &str, shows: Option<ShownRun>) {
        let room = room.to_owned();
        let text = text::printable(text);
        self.0.send(Outgoing { room, text, shows }).ok();
    }
}

impl Outgoing {
    async fn send(self, channel: &Arc<dyn Channel>, sent: &SentMessages) {
        for piece in pieces(&self.text, channel.max_bytes()) {
            let Self { room, shows, .. } = self.clone();
            let piece = piece.to_owned();
            let sent = sent.clone();
            let send = move |channel: &dyn Channel| match shows {
                Some(run) => {
                    sent.track(&room, run, Timestamp::now(), || channel.send(&room, &piece))
                }
                None => channel.send(&room, &piece),
            };
            if let Err(failure) = with_retries(channel, TRIES, send).await {
                output::warning(format!("a message was not sent: {failure}"));
            }
        }
    }
}

/// Cuts `text` into pieces of at most `capacity` bytes, at the ends of lines where there are any.
fn pieces(text: &str, capacity: usize) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let fits = &rest[..rest.floor_char_boundary(capacity)];
        let end = fits
            .rfind('\n')
            .filter(|_| fits.len() < rest.len())
            .unwrap_or(fits.len());
        let (piece, after) = rest.split_at(end);
        rest = after.trim_start();
        (!piece.is_empty()).then_some(piece)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_between_lines_or_else_characters() {
        let cut: Vec<_> = pieces("ab\ncd\nefg\n\n\n任務完成\n", 7).collect();
        assert_eq!(cut, ["ab\ncd", "efg\n\n", "任務", "完成"]);
        assert_eq!(pieces(" \n", 7).count(), 0);
    }
}
