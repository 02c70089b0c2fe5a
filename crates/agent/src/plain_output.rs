//! Unstructured output: keeping its end, and telling work from retry notices.

use ralph_model::text;

/// The last bytes of a stream of any length.
pub struct Tail {
    bytes: Vec<u8>,
    keep: usize,
}

impl Tail {
    pub fn new(keep: usize) -> Self {
        Self {
            bytes: Vec::new(),
            keep,
        }
    }

    pub fn push(&mut self, more: &[u8]) {
        // Letting it grow to twice its size first means that a byte is moved at most once.
        if self.bytes.len() > 2 * self.keep {
            self.bytes.drain(..self.bytes.len() - self.keep);
        }
        self.bytes.extend_from_slice(more);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    pub fn text(&self) -> String {
        text::tail(&String::from_utf8_lossy(&self.bytes), self.keep).into_owned()
    }
}

/// Follows one stream to tell whether a piece of it is more than a CLI saying that it will try again.
#[derive(Default)]
pub struct RetryFilter {
    in_notice: bool,
}

impl RetryFilter {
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
