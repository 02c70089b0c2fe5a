//! Telling whether a piece of a reply was copied from somewhere.

use std::fs;
use std::path::Path;

use ralph_model::text;

use crate::turn::Turn;

/// No agent reads a larger file whole.
const FILE_BYTES: u64 = 1 << 20;

/// Text to look for quotations in, whatever their layout, escapes, and marks of a diff or a comment.
pub struct Haystack(String);

impl Haystack {
    pub fn new(text: &str) -> Self {
        Self(squeezed(text))
    }

    pub fn contains(&self, piece: &str) -> bool {
        self.0.contains(&squeezed(piece))
    }
}

fn squeezed(text: &str) -> String {
    let mut text = text::printable(text)
        .replace("\\n", "")
        .replace("\\t", "")
        .replace("\\r", "");
    text.retain(|c| !c.is_whitespace() && !"\\\"'`+->#/*".contains(c));
    text
}

/// Whether `reply` has nothing but `piece`, with or without a fence.
fn is_whole_of(reply: &str, piece: &str) -> bool {
    let reply = squeezed(reply);
    reply.strip_prefix("json").unwrap_or(&reply) == squeezed(piece)
}

/// Whether each of the `pieces` of `reply` is in a tool's output or in a file of the turn's folder. Blocking.
pub fn quoted(turn: &Turn, tool_output: &str, reply: &str, pieces: &[&str]) -> Vec<bool> {
    let mut found = vec![false; pieces.len()];
    if pieces.is_empty() {
        return found;
    }
    let needles = Vec::from_iter(pieces.iter().map(|piece| squeezed(piece)));
    // An agent that is a script has its answers in its command line or in its file.
    let command = Vec::from_iter(turn.agent.words().cloned()).join(" ");
    let scripted = squeezed(&command);
    // Any fixture may hold a short answer by chance, and a reply that says nothing else is not showing a file.
    let is_bare = matches!(pieces, [only] if is_whole_of(reply, only));
    let files = (!is_bare)
        .then(|| files(&turn.dir, &command))
        .into_iter()
        .flatten();
    for text in std::iter::once(tool_output.to_owned()).chain(files) {
        // The reply is masked, so its sources must be too.
        let text = squeezed(&turn.mask.text(&text));
        for (is_found, needle) in found.iter_mut().zip(&needles) {
            *is_found |= text.contains(needle) && !scripted.contains(needle);
        }
    }
    found
}

/// Returns the text of the folder's files that could hold JSON, less those that `command` names.
fn files(dir: &Path, command: &str) -> impl Iterator<Item = String> {
    let named = Vec::from_iter(command.split_whitespace().map(|word| dir.join(word)));
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.hidden(false)
        .ignore(false)
        .max_filesize(Some(FILE_BYTES));
    walk.filter_entry(move |entry| {
        entry.file_name() != ".git" && !named.iter().any(|path| path == entry.path())
    });
    let files = walk
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let contents = files.filter_map(|file| fs::read(file.path()).ok());
    contents
        .filter(|bytes| bytes.contains(&b'{'))
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
