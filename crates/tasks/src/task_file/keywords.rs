//! Comparing keys and status words in any letter case, and which words mean done.

/// A word in lower case without its separators, so that `depends_on` is `dependsOn`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Folded {
    bytes: [u8; 24],
    len: usize,
}

impl Folded {
    /// Folds `word`. A word that is longer than any known one, or in another script, matches nothing.
    pub fn new(word: &str) -> Self {
        let mut folded = Self {
            bytes: [0; 24],
            len: 0,
        };
        let letters = word.chars().filter(|c| c.is_alphanumeric());
        for (slot, letter) in folded.bytes.iter_mut().zip(letters) {
            *slot = if letter.is_ascii() {
                letter.to_ascii_lowercase() as u8
            } else {
                b'?'
            };
            folded.len += 1;
        }
        folded
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).unwrap_or_default()
    }
}

/// Words for work that has not begun, each with its usual opposite. The first pair with a word counts.
pub const OPPOSITES: [(&str, &str); 14] = [
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("0", "1"),
    ("todo", "done"),
    ("pending", "completed"),
    ("incomplete", "complete"),
    ("failing", "passing"),
    ("pending", "passed"),
    ("open", "done"),
    ("open", "closed"),
    ("notstarted", "completed"),
    ("planned", "completed"),
    ("backlog", "done"),
];

pub fn means_done(word: &str) -> Option<bool> {
    let folded = Folded::new(word);
    match folded.as_str() {
        "" if word.is_empty() => Some(false),
        "pass" | "finished" | "implemented" | "verified" | "resolved" | "shipped" | "merged" => {
            Some(true)
        }
        "active" | "inprogress" | "doing" | "wip" | "started" | "running" | "new" | "ready"
        | "queued" | "draft" | "blocked" | "failed" | "fail" | "review" | "inreview"
        | "notdone" | "unstarted" | "hooked" => Some(false),
        word if OPPOSITES.iter().any(|pair| pair.0 == word) => Some(false),
        word => OPPOSITES.iter().any(|pair| pair.1 == word).then_some(true),
    }
}

/// Returns the runs of letters in `text`.
pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
}
