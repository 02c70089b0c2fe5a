//! Shortening a line of JSON as it streams by, so that it stays valid and keeps its shape.
//!
//! A string keeps its end, where a claim or an error is, after an ellipsis. An array keeps its start.
//!
//! A JSON parser would hold each string whole, and a line that is skipped may be a turn's result, or the result that
//! ends a tool's timeout.

use ralph_model::text::ELLIPSIS;

const STRING_BYTES: usize = 256 << 10;
const ARRAY_BYTES: usize = 512 << 10;
const ARRAY_ITEMS: usize = 1000;
/// What is left may be this long, and nested this deep.
const LINE_BYTES: usize = 4 << 20;
const DEPTH: usize = 128;

#[derive(Default)]
pub struct Shrinker {
    kept: Vec<u8>,
    open: Vec<Container>,
    /// Where in `kept` the contents of the open string start.
    string: Option<usize>,
    escaped: bool,
    /// The depth of the array whose remaining items are being dropped.
    dropping: Option<usize>,
    is_too_large: bool,
}

enum Container {
    Object,
    Array { start: usize, items: usize },
}

impl Shrinker {
    pub fn push(&mut self, mut bytes: &[u8]) {
        while let [first, rest @ ..] = bytes
            && !self.is_too_large
        {
            bytes = match self.string {
                Some(start) => self.push_string(start, bytes),
                None => {
                    self.push_structure(*first);
                    rest
                }
            };
            self.is_too_large = self.kept.len() > LINE_BYTES || self.open.len() > DEPTH;
        }
    }

    pub fn finish(self) -> Option<Vec<u8>> {
        (!self.is_too_large).then_some(self.kept)
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.dropping.is_none() {
            self.kept.extend_from_slice(bytes);
        }
    }

    fn push_structure(&mut self, byte: u8) {
        let depth = self.open.len();
        match (byte, self.open.last_mut()) {
            (b'"', _) => self.string = Some(self.kept.len() + 1),
            (b'{', _) => self.open.push(Container::Object),
            (b'[', _) => self.open.push(Container::Array {
                start: self.kept.len(),
                items: 0,
            }),
            (b'}' | b']', _) => {
                self.open.pop();
                self.dropping.take_if(|array| *array == depth);
            }
            (b',', Some(Container::Array { start, items })) if self.dropping.is_none() => {
                *items += 1;
                if *items == ARRAY_ITEMS || self.kept.len() - *start > ARRAY_BYTES {
                    self.dropping = Some(depth);
                }
            }
            _ => {}
        }
        self.keep(&[byte]);
    }

    /// Takes the open string up to its end or its next escape, and returns what follows.
    fn push_string<'a>(&mut self, start: usize, bytes: &'a [u8]) -> &'a [u8] {
        let skip = usize::from(std::mem::take(&mut self.escaped));
        let stop = memchr::memchr2(b'"', b'\\', &bytes[skip..]).map(|at| at + skip);
        let (piece, rest) = bytes.split_at(stop.map_or(bytes.len(), |at| at + 1));
        match stop.map(|at| bytes[at]) {
            Some(b'"') => self.string = None,
            Some(_) => self.escaped = true,
            None => {}
        }
        self.keep(piece);
        let slack = if self.string.is_some() {
            STRING_BYTES
        } else {
            0
        };
        if self.kept.len() > start + STRING_BYTES + slack {
            let excess = self.kept.len() - start - STRING_BYTES + ELLIPSIS.len();
            let cut = start + boundary(&self.kept[start..], excess);
            self.kept.splice(start..cut, ELLIPSIS.bytes());
        }
        rest
    }
}

/// Returns the first place at or after `least` in a string's contents that is not inside an escape or a character.
fn boundary(contents: &[u8], least: usize) -> usize {
    let mut at = 0;
    while let Some(escape) = contents
        .get(at..least)
        .and_then(|before| memchr::memchr(b'\\', before))
    {
        let is_unicode = contents.get(at + escape + 1) == Some(&b'u');
        at += escape + if is_unicode { 6 } else { 2 };
    }
    let at = at.max(least);
    let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
    let rest = contents[at..].iter().take(3);
    at + rest.take_while(is_continuation).count()
}
