//! What the bot needs of a chat service. Another service is one more [`Channel`].

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::text;
use ralph_notify::{SendError, http};

use crate::output;

const MAX_BACK_OFF: Duration = Duration::from_mins(1);

/// A chat service. Every call blocks, and leaves waiting and trying again to its caller.
pub trait Channel: Send + Sync {
    /// Returns the size limit of one message.
    fn max_bytes(&self) -> usize;

    /// Checks the credentials, and returns the name that people find the bot by.
    fn sign_in(&self) -> Result<String, SendError>;

    /// Waits a while for new messages. No message comes twice, not even to another process.
    fn receive(&self) -> Result<Vec<Message>, SendError>;

    /// Sends `text` so that nothing in it formats or mentions, and returns the id of the message in its room.
    fn send(&self, room: &str, text: &str) -> Result<String, SendError>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The service's id for the writer, which nobody can choose for themselves.
    pub user: String,
    /// Where a reply goes.
    pub room: String,
    /// Whether only the writer and the bot are in that room.
    pub is_private: bool,
    pub at: Timestamp,
    pub text: String,
    /// The bot's message that this one replies to.
    pub replies_to: Option<Sent>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sent {
    pub id: String,
    pub at: Timestamp,
}

/// Makes a call, off the runtime, until it succeeds, is refused, or has used up its `tries`.
pub async fn with_retries<T: Send + 'static>(
    channel: &Arc<dyn Channel>,
    mut tries: u32,
    call: impl FnOnce(&dyn Channel) -> Result<T, SendError> + Clone + Send + 'static,
) -> Result<T, SendError> {
    let mut back_off = Duration::from_secs(1);
    loop {
        let channel = channel.clone();
        let call = call.clone();
        tries -= 1;
        let outcome = http::on_own_thread(move || call(&*channel)).await;
        match outcome.map_err(SendError::transient).flatten() {
            Err(SendError::Transient { why, after }) if tries > 0 => {
                let wait = back_off.max(after.unwrap_or_default());
                output::warning(format!("{why}; next try in {}", text::duration(wait)));
                tokio::time::sleep(wait).await;
                back_off = (back_off * 2).min(MAX_BACK_OFF);
            }
            outcome => return outcome,
        }
    }
}
