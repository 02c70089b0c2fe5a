//! Unstructured output: keeping its end, and telling work from retry notices.

use ralph_model::text;

const LAST_WORDS_BYTES: usize = 16 << 10;

/// The last `KEEP` bytes of a stream of any length.
#[derive(Default)]
pub struct Tail<const KEEP: usize> {
    bytes: Vec<u8>,
}

impl<const KEEP: usize> Tail<KEEP> {
    pub fn push(&mut self, more: &[u8]) {
        // Letting it grow to twice its size first means that a byte is moved at most once.
        if self.bytes.len() > 2 * KEEP {
            self.bytes.drain(..self.bytes.len() - KEEP);
        }
        self.bytes.extend_from_slice(more);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    pub fn text(&self) -> String {
        text::tail(&String::from_utf8_lossy(&self.bytes), KEEP).into_owned()
    }
}

/// One stream that follows no protocol.
#[derive(Default)]
pub struct PlainOutput {
    pub tail: Tail<LAST_WORDS_BYTES>,
    in_notice: bool,
}

impl PlainOutput {
    /// Whether the stream's next `bytes` are more than a CLI saying that it will try again.
    pub fn is_work(&mut self, bytes: &[u8]) -> bool {
        bytes.split_inclusive(|&byte| byte == b'\n').any(|line| {
            // A notice may bring a stack trace or an error's body along.
            let continues = matches!(line, [b' ' | b'\t' | b'\r' | b'\n' | b'}' | b']', ..]);
            self.in_notice = (self.in_notice && continues) || is_retry_notice(line);
            !self.in_notice
        })
    }
}

fn is_retry_notice(line: &[u8]) -> bool {
    const SIGNS: [&str; 11] = [
        "reconnecting...",
        "reconnecting…",
        "retrying...",
        "retrying…",
        "retrying in ",
        "retrying after ",
        "retrying with backoff",
        "retrying (",
        "; retrying ",
        "will retry in ",
        "\"api_retry\"",
    ];
    let line = String::from_utf8_lossy(&line[..line.len().min(400)]).to_ascii_lowercase();
    SIGNS.iter().any(|sign| line.contains(sign))
        || (line.starts_with("attempt ") && line.contains(" failed"))
}
