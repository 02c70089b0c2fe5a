//! The notes that agents write for the people who follow a run.

use serde::{Deserialize, Serialize};

/// An agent's reasoning at one point of its turn. Any part may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    pub weighing: String,
    pub options: Vec<String>,
    pub choice: String,
    pub why: String,
    pub next: String,
}

impl Note {
    const MAX_BYTES: usize = 8_000;
    const MAX_OPTIONS: usize = 20;

    /// Summarises the note in one line.
    pub fn gist(&self) -> String {
        let parts = [
            ("", &self.weighing),
            ("chose ", &self.choice),
            ("why: ", &self.why),
            ("next: ", &self.next),
        ];
        let filled = parts
            .into_iter()
            .filter(|(_, words)| !words.trim().is_empty());
        let gist = filled
            .map(|(label, words)| format!("{label}{}", crate::text::line(words, 200)))
            .collect::<Vec<_>>();
        if gist.is_empty() {
            self.options.join(" or ")
        } else {
            gist.join("; ")
        }
    }

    /// Checks that the note is neither empty nor too large. The error is addressed to its author.
    pub fn check(&self) -> Result<(), String> {
        let parts = || {
            [&self.weighing, &self.choice, &self.why, &self.next]
                .into_iter()
                .chain(&self.options)
        };
        let bytes = parts().map(String::len).sum::<usize>();
        let limit = Self::MAX_BYTES;
        if parts().all(|part| part.trim().is_empty()) {
            Err("the note is empty; say what you are weighing".to_owned())
        } else if bytes > limit {
            Err(format!(
                "the note has {bytes} bytes, and the limit is {limit}; shorten it, or name a file"
            ))
        } else if self.options.len() > Self::MAX_OPTIONS {
            Err(format!(
                "a note takes {} options; list the serious ones",
                Self::MAX_OPTIONS
            ))
        } else {
            Ok(())
        }
    }
}
