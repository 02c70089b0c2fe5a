//! What the bot needs of a chat service. Another service is one more [`Channel`].

use jiff::Timestamp;
use ralph_notify::Failure;

/// A chat service. Every call blocks, and leaves waiting and trying again to its caller.
pub trait Channel: Send + Sync {
    /// The most bytes that one message holds.
    fn capacity(&self) -> usize;

    /// Checks the credentials, and gives the name that people find the bot by.
    fn sign_in(&self) -> Result<String, Failure>;

    /// Waits a while for what people have written. No message comes twice, not even to another process.
    fn receive(&self) -> Result<Vec<Message>, Failure>;

    /// Sends `text` so that nothing in it formats or mentions, and gives the id of the message in its room.
    fn send(&self, room: &str, text: &str) -> Result<String, Failure>;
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
    /// The message of the bot's that it is a reply to.
    pub replies_to: Option<Sent>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sent {
    pub id: String,
    pub at: Timestamp,
}

/// `text` in pieces of at most `capacity` bytes, cut at the ends of lines where there are any.
pub fn pieces(text: &str, capacity: usize) -> impl Iterator<Item = &str> {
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
